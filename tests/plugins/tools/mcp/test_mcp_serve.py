import json
import re
import signal
import sys
from contextlib import asynccontextmanager

import httpx2
import pytest
import trio
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp_rig import eventually, lines, toy
from running import HUBBUB, Home, finish, json_lines, until

from hubbub.contrib.testing import open_bot

TOKEN = "a-token-of-some-length"
PLUGIN = '''
from pathlib import Path

import trio

from hubbub.kernel import hookimpl, tool
from hubbub.kernel import middleware as wraps
from hubbub.schemas import TOOL_CALL, TURN, Denied, Turn

print("noise at import")


def record(line):
    with Path(__file__).with_name("events").open("a") as file:
        print(line, file=file)


@tool
async def whoami(turn: Turn) -> str:
    """Say who asks."""
    print("noise in a tool", flush=True)
    return f"{turn.chat.scope.id} {sorted(turn.roles)}"


@tool
async def linger() -> None:
    """Never end."""
    record("began")
    try:
        await trio.sleep_forever()
    finally:
        record("cancelled")


@tool
async def risky() -> None:
    """Need approval."""
    record("risky")


@tool
async def banned() -> None:
    """Never be allowed."""
    record("banned")


@wraps(TOOL_CALL, "guard")
async def no_thirteen(request, call_next):
    if request.arguments.get("x") == 13:
        raise Denied("unlucky")
    await call_next(request)


@wraps(TURN, "guard")
async def no_666(turn, call_next):
    if "666" in turn.messages[0].text:
        raise Denied("beastly")
    await call_next(turn)


@hookimpl
def tools():
    return [whoami, linger, risky, banned]


@hookimpl
def middleware():
    return [no_thirteen, no_666]
'''
CONFIG = """
[plugins.model]
use = "scripted"
steps = [{ tool = "multiply", arguments = { x = 6, y = 7 } }, "It is 42."]
[plugins.more]
use = "./more.py"
[plugins.sandbox]
rules = [
    { tool = "multiply", permission = "allow" },
    { tool = "whoami", permission = "allow" },
    { tool = "linger", permission = "allow" },
    { tool = "banned", permission = "deny" },
]
"""
LINGER = {"jsonrpc": "2.0", "id": 3, "method": "tools/call", "params": {"name": "linger"}}
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


@pytest.fixture
def home(tmp_path):
    with Home(tmp_path, {"HUBBUB_MCP_TOKEN": TOKEN}) as home:
        (tmp_path / "more.py").write_text(PLUGIN)
        home.configure(CONFIG, plugins=["model", "more"])
        yield home


@asynccontextmanager
async def over_stdio(home, *flags, mode="legacy"):
    program = StdioServerParameters(command=str(HUBBUB), args=["mcp", "serve", *flags], cwd=home.folder)
    with (home.folder / "log").open("w") as log:
        async with Client(stdio_client(program, log), mode=mode) as client:
            yield client
    assert "Traceback" not in (home.folder / "log").read_text()


def listening(home):
    process = home.start("mcp", "serve", "--http", "0")
    return process, next(found[0] for line in process.stderr if (found := re.search(r"http://\S+", line)))


@asynccontextmanager
async def over_http(home, mode):
    process, url = listening(home)
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {TOKEN}"}, trust_env=False, timeout=30) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        yield client
    process.terminate()
    finish(process)


async def text(client, name, /, *, fails=False, **arguments):
    result = await client.call_tool(name, arguments)
    assert result.is_error == fails, result
    return result.content[0].text


@pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])
@pytest.mark.parametrize("connect", [over_stdio, over_http])
async def test_a_client_asks_the_agent_calls_its_tools_and_cancels(home, connect, mode):
    events = home.folder / "events"
    async with connect(home, mode=mode) as client:
        names = {tool.name for tool in (await client.list_tools()).tools}
        assert names >= {"ask_agent", "multiply", "whoami"}
        assert "banned" not in names
        assert await text(client, "ask_agent", message="What is 6 times 7?") == "It is 42."
        async with trio.open_nursery() as nursery:
            nursery.start_soon(client.call_tool, "linger")
            await eventually(lambda: lines(events) == ["began"])
            assert await text(client, "multiply", x=2, y=3) == "6"
            nursery.cancel_scope.cancel()
        await eventually(lambda: lines(events) == ["began", "cancelled"])
        assert await text(client, "whoami") == "mcp_server:client []"
    assert home.products == [42, 6]


async def test_calls_pass_the_sandbox_the_guards_and_the_audit_beside_a_running_bot(home):
    bot = home.start("run")
    async with over_stdio(home, "--owner") as client:
        assert await text(client, "whoami") == "mcp_server:client ['owner']"
        assert "approval" in await text(client, "risky", fails=True)
        await text(client, "banned", fails=True)
        assert "unlucky" in await text(client, "multiply", x=13, y=1, fails=True)
        assert "beastly" in await text(client, "multiply", x=666, y=1, fails=True)
        assert "arguments" in await text(client, "multiply", x="many", fails=True)
        assert "no tool" in await text(client, "nothing", fails=True)
        assert "message" in await text(client, "ask_agent", fails=True)
    assert (home.products, lines(home.folder / "events"), bot.poll()) == ([], [], None)
    audited = [row for row in home.run("audit", "--json").stdout.splitlines() if "mcp_server:client" in row]
    assert all(any(name in row for row in audited) for name in ("whoami", "risky", "banned"))


async def test_the_client_can_have_a_role(home):
    home.configure(CONFIG + '[roles]\neditor = ["mcp_server:client"]', plugins=["model", "more"])
    async with over_stdio(home) as client:
        assert await text(client, "whoami") == "mcp_server:client ['editor']"


async def test_only_a_named_conversation_has_a_history(home):
    (home.folder / "count.py").write_text(
        "from hubbub.kernel import hookimpl, middleware as wraps\n"
        "from hubbub.schemas import TURN, Outcome\n"
        "async def count(turn, call_next): return Outcome(text=str(len((await turn.context()).history)))\n"
        "@hookimpl\ndef middleware(): return [wraps(TURN, 'transform')(count)]"
    )
    home.configure(CONFIG + '[plugins.count]\nuse = "./count.py"', plugins=["model", "count"])
    async with over_stdio(home) as client:
        asked = [await text(client, "ask_agent", message="hi", conversation=name) for name in ("a", "a", "b", "", "")]
    assert asked == ["0", "1", "0", "0", "0"]


async def test_the_tools_of_the_agents_own_servers_are_offered_too(home):
    home.configure(CONFIG + toy() + 'permission = "allow"', plugins=["model", "mcp"])
    async with over_stdio(home) as client:
        assert await text(client, "toy__echo", text="relayed") == "relayed"


@pytest.mark.parametrize("leave", ["eof", "sigterm"])
def test_only_protocol_reaches_standard_output_and_leaving_stops_the_turns(home, leave):
    server = home.start("mcp", "serve")

    def send(**message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
        return "id" in message and json.loads(server.stdout.readline())

    assert send(id=1, method="initialize", params=HELLO)["result"]["serverInfo"]["name"] == "hubbub"
    send(method="notifications/initialized")
    assert not send(id=2, method="tools/call", params={"name": "whoami"})["result"]["isError"]
    print(json.dumps(LINGER), file=server.stdin, flush=True)
    until(lambda: lines(home.folder / "events"))
    if leave == "sigterm":
        server.send_signal(signal.SIGTERM)
        server.wait(30)
    done = finish(server)
    assert all("error" in message for message in json_lines(done.stdout))
    assert done.stderr.count("noise") == 2
    assert lines(home.folder / "events") == ["began", "cancelled"]


def test_http_is_on_loopback_and_needs_the_token(home):
    _, url = listening(home)
    assert url.startswith("http://127.0.0.1:")

    def status(**headers):
        body = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO}
        headers["Accept"] = "application/json, text/event-stream"
        return httpx2.post(url, json=body, headers=headers, trust_env=False, timeout=30).status_code

    assert [status(), status(Authorization="Bearer wrong"), status(Authorization=f"Bearer {TOKEN}")] == [401, 401, 200]
    assert status(Authorization=f"Bearer {TOKEN}", Origin="https://example.com") == 403
    del home.env["HUBBUB_MCP_TOKEN"]
    assert "HUBBUB_MCP_TOKEN" in home.run("mcp", "serve", "--http", "0", code=2).stderr


def test_an_agent_that_lists_itself_does_not_start_servers_without_end(home):
    home.configure(
        f"{CONFIG}[plugins.mcp.servers.me]\ncommand = '{HUBBUB}'\nargs = ['mcp', 'serve']", plugins=["model", "mcp"]
    )
    assert "one of its own MCP servers" in json_lines(home.run("mcp", "list", "--json", code=1).stdout)[0]["error"]


async def test_no_chat_message_is_a_direct_call(mock_clock):
    agent = '[agents.bot]\nextends = "standard"\nplugins = ["model", "chat", "mcp_server"]'
    async with open_bot(agent) as bot:
        assert await bot.ask('multiply {"x":1,"y":2}', sender="client") == 'echo: multiply {"x":1,"y":2}'


@pytest.mark.parametrize("command", [["mcp", "serve"], ["check"]])
def test_a_missing_extra_prints_its_install_command(tmp_path, command):
    without = "import sys; sys.modules['mcp'] = None; from hubbub.kernel.cli import main; main()"
    with Home(tmp_path, program=sys.executable) as home:
        home.configure('[plugins.model]\nuse = "scripted"', plugins=["model", "mcp"])
        assert 'pip install ".[mcp]"' in home.run("-c", without, *command, code=2).stderr
