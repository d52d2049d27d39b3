import json
import logging
import os
import shutil
import signal
import sys

import pytest
from mcp_rig import alive, eventually, lines, open_rig, toy
from running import Home, json_lines, until

from hubbub.plugins.tools.mcp.servers import Servers

ALLOW = 'permission = "allow"\n'
SCRIPTED = '[plugins.model]\nuse = "scripted"\n'


async def test_every_page_of_tools_reaches_the_model_on_the_first_turn(tmp_path):
    async with open_rig(tmp_path, toy() + ALLOW) as bot:
        assert await bot.use("toy__echo", text="你好") == "你好"
        offered = {tool.name for tool in bot.model.requests[0].tools}
        assert offered >= {f"toy__{name}" for name in ("echo", "hang", "crash", "fail", "env", "change")}
        assert await bot.use("toy__fail") == "No such city."


async def test_o5_a_server_is_absent_then_hangs_then_is_restarted(tmp_path):
    program = tmp_path / "python"
    async with open_rig(tmp_path, toy(command=program) + ALLOW + "timeout_seconds = 2") as bot:
        assert await bot.ask("I am up.") == "I am up."
        status = await bot.status()
        assert "there is no program" in status.error

        program.symlink_to(sys.executable)
        await eventually(lambda: status.state == "connected")
        assert "timed out" in await bot.use("toy__hang")

        hung = lines(tmp_path / "pids")
        await eventually(lambda: len(lines(tmp_path / "pids")) > len(hung) and status.state == "connected")
        assert await bot.use("toy__echo", text="back") == "back"
        assert not any(map(alive, hung))
    assert lines(tmp_path / "calls") == ["hang", "echo"]


async def test_o5_a_server_that_never_greets_holds_up_neither_the_bot_nor_other_servers(tmp_path):
    config = "[plugins.mcp]\nwait_seconds = 1\n" + toy("mute", name="mute") + toy() + ALLOW
    async with open_rig(tmp_path, config) as bot:
        assert await bot.ask("I am up.") == "I am up."
        await eventually(lambda: len(lines(tmp_path / "pids")) == 3)
        servers = await bot.app.get(Servers)
        await eventually(lambda: servers.statuses[1].tools)
        assert await bot.use("toy__echo", text="hi") == "hi"
    assert not any(map(alive, lines(tmp_path / "pids")))


async def test_a_greeting_has_a_time_limit(tmp_path):
    async with open_rig(tmp_path, toy("mute") + "connect_seconds = 0.5") as bot:
        assert "did not answer within 0.5 s" in (await bot.status()).error


async def test_a_call_that_a_crash_cuts_off_is_not_repeated_and_an_outage_fails_at_once(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    (program := tmp_path / "python").symlink_to(sys.executable)
    async with open_rig(tmp_path, toy(command=program) + ALLOW + 'env = { PASS_PHRASE = "open-sesame-1" }') as bot:
        status = await bot.status()
        program.unlink()
        assert "may or may not have taken effect" in await bot.use("toy__crash")
        await eventually(lambda: status.state == "unavailable")
        assert "`toy` is unavailable" in await bot.use("toy__echo", text="hi")
    assert lines(tmp_path / "calls") == ["crash"]
    assert "starting with ***" in caplog.text
    assert "exited with status 1 (it said: Error: the key *** is wrong)" in caplog.text
    assert "open-sesame" not in caplog.text + str(bot.model.requests)


async def test_a_server_that_dies_while_idle_is_started_again(tmp_path):
    async with open_rig(tmp_path, toy() + ALLOW) as bot:
        status = await bot.status()
        os.kill(int(lines(tmp_path / "pids")[0]), signal.SIGKILL)
        await eventually(lambda: len(lines(tmp_path / "pids")) == 2 and status.state == "connected")
        assert await bot.use("toy__echo", text="back") == "back"


async def test_a_changed_list_is_followed(tmp_path):
    async with open_rig(tmp_path, toy() + ALLOW) as bot:
        status = await bot.status()
        (tmp_path / "tools.json").write_text('[{"name": "fresh", "inputSchema": {"type": "object"}}]')
        await bot.use("toy__change")
        await eventually(lambda: len(status.tools) == 1)
        assert await bot.use("toy__fresh") == "fresh"
        assert await bot.names() == {"toy__fresh"}


@pytest.mark.parametrize(
    ("config", "count", "problem"),
    [
        (toy("endless"), 4, "does not end"),
        ("[plugins.mcp]\nmax_tools = 3\n" + toy(), 3, "more than `max_tools`"),
        (toy() + 'tools = ["e*", "fial"]', 2, "`fial`, which it does not have"),
    ],
    ids=["endless", "too many", "allow-list"],
)
async def test_a_list_is_bounded(tmp_path, config, count, problem):
    async with open_rig(tmp_path, config) as bot:
        status = await bot.status()
        assert len(status.tools) == count
        assert problem in status.problems[0]


async def test_a_tool_off_the_allow_list_cannot_be_called(tmp_path):
    async with open_rig(tmp_path, toy() + ALLOW + 'tools = ["echo"]') as bot:
        assert "no tool" in await bot.use("toy__env")
    assert lines(tmp_path / "calls") == []


async def test_a_bad_tool_harms_no_other(tmp_path):
    schemas = {
        "text": "none",
        "array": {"type": "array"},
        "typo": {"type": "object", "properties": {"a": {"type": "strnig"}}},
        "huge": {"type": "object", "description": "x" * 60_000},
        "bare": None,
        "a.b": {"type": "object", "required": None},
    }
    tools = [{"name": name, "description": "y" * 9000, "inputSchema": schema} for name, schema in schemas.items()]
    (tmp_path / "tools.json").write_text(json.dumps([*tools, {"inputSchema": {}}, 7]))
    async with open_rig(tmp_path, toy() + ALLOW) as bot:
        status = await bot.status()
        assert await bot.names() == {"toy__bare", "toy__a_b"}
        assert {problem.split("`")[1] for problem in status.problems} == {"text", "array", "typo", "huge", "None"}
        assert len(status.tools[0].spec.description) < 2100
        assert await bot.use("toy__a_b") == "a.b"


async def test_a_huge_result_is_cut_and_an_absurd_one_ends_the_session(tmp_path):
    async with open_rig(tmp_path, "[plugins.mcp]\nmax_result_characters = 10\n" + toy() + ALLOW) as bot:
        tool = next(tool for tool in (await bot.status()).tools if tool.spec.name == "toy__echo")
        assert await tool.run({"text": "x", "times": 10**6}, None) == "x" * 10 + "\n[999,990 more characters are cut]"
        with pytest.raises(Exception, match="gave no result"):
            await tool.run({"text": "x", "times": 2**25}, None)
        await eventually(lambda: len(lines(tmp_path / "pids")) == 2)


@pytest.mark.parametrize("setting", ["", 'permission = "ask"', 'permission = "deny"'])
async def test_a_read_only_hint_grants_nothing(tmp_path, setting):
    async with open_rig(tmp_path, toy() + setting) as bot:
        assert not any(tool.read_only or tool.idempotent for tool in (await bot.status()).tools)
        assert await bot.use("toy__echo", text="hi") != "hi"
    assert lines(tmp_path / "calls") == []


async def test_the_sandboxs_rules_come_after_a_servers_permission(tmp_path):
    rules = '[plugins.sandbox]\nrules = [{ tool = "toy__env", permission = "deny" }]\n'
    async with open_rig(tmp_path, rules + toy() + ALLOW) as bot:
        await bot.use("toy__env")
        await bot.use("toy__echo", text="hi")
    assert lines(tmp_path / "calls") == ["echo"]


async def test_a_child_gets_its_own_variables_and_none_of_the_bots(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-the-bots-own")
    async with open_rig(tmp_path, toy() + ALLOW + "env = { PORT = 8080 }", env={"FROM_DOTENV": "private"}) as bot:
        seen = json.loads(await bot.use("toy__env"))
    assert seen["PORT"] == "8080"
    assert "PATH" in seen
    assert not {"OPENAI_API_KEY", "FROM_DOTENV"} & seen.keys()


async def test_two_agents_have_different_servers(tmp_path):
    agents = "".join(
        f'[agents.{name}]\nextends = "standard"\nplugins = ["model", "chat", "mcp"]\n'
        + toy(name=f"{name}s", table=f"agents.{name}.settings.mcp")
        + 'tools = ["echo"]\n'
        for name in ("ann", "bob")
    )
    async with open_rig(tmp_path, "", agents=agents) as bot:
        assert (await bot.names("ann"), await bot.names("bob")) == ({"anns__echo"}, {"bobs__echo"})


def test_a_hung_server_and_its_children_die_with_a_killed_bot(tmp_path):
    with Home(tmp_path) as home:
        home.configure(SCRIPTED + toy("mute"), plugins=["model", "mcp"])
        bot = home.start("run")
        until(lambda: len(lines(tmp_path / "pids")) == 2)
        bot.kill()
        until(lambda: not any(map(alive, lines(tmp_path / "pids"))))


def test_the_terminal_shows_each_server(tmp_path):
    others = "[plugins.mcp.servers.gone]\ncommand = 'no-such-program'\n[plugins.mcp.servers.off]\ndisabled = true"
    with Home(tmp_path) as home:
        home.configure(f"{SCRIPTED}{toy()}tools = ['echo']\n{others}", plugins=["model", "mcp"])
        working, gone, off = json_lines(home.run("mcp", "list", "--json", code=1).stdout)
    assert working["tools"] == [{"name": "toy__echo", "description": "Say it back."}]
    assert [row["state"] for row in (working, gone, off)] == ["connected", "unavailable", "disabled"]
    assert "no program `no-such-program`" in gone["error"]


@pytest.mark.skipif(not shutil.which("mcp-server-everything"), reason="needs npm packages")
async def test_the_real_server_everything(tmp_path):
    entry = {"command": "mcp-server-everything", "args": ["stdio"], "env": {"GREETING": "${HELLO}"}}
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"all": entry}}))
    config = f'[plugins.mcp]\nfiles = ["mcp.json"]\n[plugins.mcp.servers.all]\n{ALLOW}timeout_seconds = 3'
    async with open_rig(tmp_path, config, env={"HELLO": "bonjour"}) as bot:
        assert (await bot.status()).state == "connected"
        assert await bot.use("all__echo", message="你好") == "Echo: 你好"
        assert "is 5" in await bot.use("all__get-sum", a="2", b=3)
        assert "[image: image/png, " in await bot.use("all__get-tiny-image")
        assert "[link: " in await bot.use("all__get-resource-links", count=2)
        assert "[resource: demo://" in await bot.use("all__get-resource-reference")
        assert "temperature" in json.loads(await bot.use("all__get-structured-content", location="Chicago"))
        assert json.loads(await bot.use("all__get-env"))["GREETING"] == "bonjour"
        assert "timed out" in await bot.use("all__trigger-long-running-operation", duration=20, steps=1)
        assert await bot.use("all__echo", message="still here") == "Echo: still here"
