import logging

from hubbub.kernel import Instance
from hubbub.plugins.tools.common.guarded import guarded_paths


def test_what_an_mcp_json_file_names_is_guarded(tmp_path):
    (tmp_path / "tools").mkdir()
    for name in ("secrets.env", "one.py", "tools/two.js", "notes.md"):
        (tmp_path / name).touch()
    (config := tmp_path / "plugins.toml").write_text('[plugins.mcp]\nfiles = ["mcp.json"]')
    (tmp_path / "mcp.json").write_text("""{"mcpServers": {
        "a": {"command": "python", "args": ["${workspaceFolder}/one.py"], "envFile": "secrets.env"},
        "b": {"command": "node", "args": ["two.js"], "cwd": "tools"}}}""")
    places = {"folder": tmp_path, "config_file": config, "data_dir": tmp_path / "data"}
    instance = Instance(name="files", id="files", env={}, serving=True, log=logging.getLogger(), **places)
    hidden = {guarded.path.name: guarded.hidden for guarded in guarded_paths(instance, None, (), ())}
    assert [hidden.get(name) for name in ("secrets.env", "one.py", "two.js", "notes.md")] == [True, False, False, None]
