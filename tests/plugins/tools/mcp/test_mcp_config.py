import json
import logging
import subprocess
import sys

import pytest

from hubbub.kernel import Instance
from hubbub.plugins.tools.mcp.files import configured
from hubbub.plugins.tools.mcp.settings import Config
from hubbub.schemas import InputError

ENTRY = {"command": "npx", "args": ["-y", "笔记"], "env": {"KEY": "${KEY}"}}
CLEAN = json.dumps({"mcpServers": {"notes": ENTRY}}, indent=2, ensure_ascii=False)


@pytest.fixture
def load(tmp_path):
    def load(content, *, file="mcp.json", **tables):
        text = content if isinstance(content, str | bytes) else json.dumps({"mcpServers": {"notes": content}})
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).write_bytes(text.encode() if isinstance(text, str) else text)
        where = {"folder": tmp_path, "data_dir": tmp_path, "log": logging.getLogger("hubbub.mcp")}
        instance = Instance(name="mcp", id="mcp", env={"KEY": "hush-hush"}, serving=False, **where)
        return configured(Config(files=[file], servers=tables), instance)

    return load


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        "// mine\n" + CLEAN.replace('"npx",', '"npx", /* node */').replace('"笔记"', '"笔记",'),
        json.dumps({"inputs": [], "servers": {"notes": ENTRY | {"type": "stdio", "env": {"KEY": "${env:KEY}"}}}}),
        json.dumps({"editor.fontSize": 12, "mcp": {"servers": {"notes": ENTRY}}}),
        ENTRY | {"env": {"KEY": "${UNSET:-hush-hush}"}, "url": None, "disabled": False, "autoApprove": ["read"]},
    ],
    ids=["clean", "bom", "utf-16", "comments", "vs code", "settings.json", "cline"],
)
def test_a_file_as_people_keep_it(load, content):
    server = load(content)["notes"]
    assert (server.command, server.args, server.permission) == ("npx", ("-y", "笔记"), None)
    assert server.env["KEY"].get_secret_value() == "hush-hush"


@pytest.mark.parametrize(
    ("entry", "transport"),
    [
        ({"url": "https://example.com/mcp"}, "http"),
        ({"url": "https://example.com/sse"}, "sse"),
        ({"url": "https://example.com/sse", "type": "streamable-http"}, "http"),
        ({"serverUrl": "https://example.com/", "transport": "streamableHttp"}, "http"),
    ],
)
def test_each_clients_word_for_a_transport(load, entry, transport):
    assert load(entry)["notes"].transport == transport


def test_a_table_adds_to_a_files_entry(load):
    entry = ENTRY | {"env": {"KEY": "${input:key}", "PORT": 80}}
    server = load(entry, notes={"permission": "allow", "env": {"KEY": "${mine}"}})["notes"]
    assert (server.command, server.permission) == ("npx", "allow")
    assert {name: value.get_secret_value() for name, value in server.env.items()} == {"KEY": "${mine}", "PORT": "80"}
    assert load(entry, notes={"disabled": True})["notes"].disabled


def test_an_editors_folder_and_env_file(load, tmp_path):
    (tmp_path / "notes.env").write_text("A=1\nKEY=loses")
    server = load(ENTRY | {"cwd": "${workspaceFolder}", "envFile": "notes.env"}, file=".vscode/mcp.json")["notes"]
    assert server.cwd == str(tmp_path)
    assert {name: value.get_secret_value() for name, value in server.env.items()} == {"A": "1", "KEY": "hush-hush"}


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        (ENTRY | {"args": "-y"}, "server `notes`: args: should be a list"),
        (ENTRY | {"env": {"KEY": "${UNSET}"}}, "server `notes`: env.KEY: the variable UNSET is not set"),
        (ENTRY | {"env": {"KEY": "${input:key}"}}, "server `notes`: env.KEY: nobody can be asked"),
        (ENTRY | {"type": "http"}, "server `notes`: has the `type` http, which needs `url`"),
        ({"url": "example.com"}, "server `notes`: url: should be an address"),
        ({"url": "http://example.com", "headers": {"X-Key": "hush-hush\nB: c"}}, "headers: the value of X-Key"),
        ({}, "server `notes`: needs either `command` or `url`"),
        ([], "server `notes`: should be an object"),
        ('{"mcpServers": {"a": {"command": "x"}, "a": {"command": "y"}}}', "`a` stands twice"),
        ('{\n"mcpServers": {“a”: 1}}', "line 2"),
        ("[" * 100_000, "nested too deeply"),
        ("[]", "has no servers"),
        ("", "has no servers"),
        (ENTRY | {"timeout_seconds": float("nan")}, "timeout_seconds: should be a finite number"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_fault_names_its_file_server_and_key(load, content, fault):
    with pytest.raises(InputError, match=r"mcp\.json: ") as caught:
        load(content)
    assert fault in str(caught.value)
    assert "hush" not in str(caught.value)


def test_misspelt_names_are_pointed_out(load, caplog):
    with pytest.raises(InputError, match="Did you mean `notes`"):
        load(ENTRY | {"permision": "deny"}, note={"permission": "deny"})
    assert "Did you mean `permission`" in caplog.text


def test_a_table_with_no_file_must_be_whole():
    with pytest.raises(ValueError, match=r"`servers\.notes` needs either"):
        Config(servers={"notes": {"permission": "allow"}})


def test_loading_the_plugin_imports_no_sdk():
    code = "import sys, hubbub.plugins.tools.mcp.plugin, hubbub.plugins.tools.mcp.commands; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"mcp", "jsonschema", "json5", "hypercorn"} & set(loaded)
