"""`hubbub data`, through the installed command."""

import json
import zipfile

import pytest
from fake_openai import FakeOpenAI
from running import Home, json_lines, model_environment, until

pytestmark = pytest.mark.slow

AGENT = '[agents.helper]\nextends = "standard"\nplugins = ["knowledge"]\n'


@pytest.fixture
def model():
    with FakeOpenAI() as model:
        yield model


@pytest.fixture
def home(tmp_path, model):
    with Home(tmp_path, model_environment(model)) as home:
        (tmp_path / "plugins.toml").write_text(AGENT)
        (tmp_path / "other.toml").write_text(f'[hubbub]\ndata_dir = "other"\n{AGENT}')
        (tmp_path / "rows.jsonl").write_text('{"id": "d1", "title": "灯塔", "text": "灯塔在港口的北边。"}\n')
        home.run("knowledge", "add", "rows.jsonl")
        yield home


def found(home, config):
    return [hit["id"] for hit in json.loads(home.run("knowledge", "search", "港口", "--json", "-c", config).stdout)]


def rewritten(path, name, change):
    with zipfile.ZipFile(path) as old:
        members = {member: old.read(member) for member in old.namelist()}
    with zipfile.ZipFile(path, "w") as new:
        for member, content in (members | {name: change(members.get(name))}).items():
            new.writestr(member, content)


def test_a_running_bot_moves_to_postgres_and_back_with_its_turns_and_files(home, table):
    (asked,) = json_lines(home.run("ask", "hello", "--json").stdout)
    (script := home.folder / ".hubbub/workspaces/helper/run.sh").parent.mkdir(parents=True)
    script.write_text("echo")
    script.chmod(0o755)
    script.with_name("link").symlink_to(home.folder / "plugins.toml")
    store = "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items())
    (home.folder / "pg.toml").write_text(f'[hubbub]\ndata_dir = "pg"\n[plugins.store]\n{store}{AGENT}')
    bot = home.start("run")
    until(lambda: "running" in bot.stderr.readline())
    home.run("data", "copy", "--to", "pg.toml")
    home.run("data", "backup", "all.zip", "-c", "pg.toml")
    home.run("data", "restore", "all.zip", "-c", "other.toml")
    for config in ("pg.toml", "other.toml"):
        assert found(home, config) == ["d1"]
        assert asked["final_answer"] in home.run("trace", asked["task_id"], "-c", config).stdout
        home.run("ask", "again", "-c", config)
    assert [(f.name, f.stat().st_mode & 0o777) for f in (home.folder / "other/workspaces/helper").iterdir()] == [
        ("run.sh", 0o755)
    ]
    assert "another `hubbub run`" in home.run("data", "restore", "all.zip", "--replace", code=1).stderr


def test_a_url_is_enough_for_a_copy(home, postgres):
    assert "[plugins.store]" in home.run("data", "copy", "--to", postgres.url).stderr
    (home.folder / "pg.toml").write_text(f'[plugins.store]\nuse = "postgres"\nurl = "{postgres.url}"\n{AGENT}')
    assert found(home, "pg.toml") == ["d1"]
    assert "--replace" in home.run("data", "copy", "--to", postgres.url, code=2).stderr


def test_data_is_replaced_only_on_request_and_its_index_follows(home):
    home.run("data", "backup", "empty.zip", "-c", "other.toml")
    assert "exists" in home.run("data", "backup", "empty.zip", code=2).stderr
    assert "--replace" in home.run("data", "restore", "empty.zip", code=2).stderr
    assert found(home, "plugins.toml") == ["d1"]
    home.run("data", "restore", "empty.zip", "--replace")
    assert found(home, "plugins.toml") == []


def newer_plugin(manifest):
    return json.dumps(json.loads(manifest) | {"formats": {"knowledge": 99}})


def test_a_newer_or_damaged_backup_changes_nothing(home):
    home.run("data", "backup", "good.zip")
    for name, change, words in [
        ("manifest.json", lambda _: '{"format": 2, "rows": "elsewhere"}', "has format 2"),
        ("manifest.json", newer_plugin, "`knowledge` has format 99"),
        ("rows.msgpack", lambda rows: rows[:-9], "is damaged"),
        ("files/../../outside", lambda _: "x", "has no place"),
    ]:
        (bad := home.folder / "bad.zip").write_bytes((home.folder / "good.zip").read_bytes())
        rewritten(bad, name, change)
        assert words in home.run("data", "restore", "bad.zip", "--replace", code=2).stderr
    assert "is no backup" in home.run("data", "restore", "rows.jsonl", "--replace", code=2).stderr
    assert found(home, "plugins.toml") == ["d1"]
