import logging
from contextlib import asynccontextmanager

import hypercorn.config
import hypercorn.trio
import pytest
import trio
from mcp import types
from mcp.server import Server
from mcp.server.mcpserver import MCPServer
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from mcp_rig import eventually, open_rig
from ports import free_port
from starlette.datastructures import Headers
from starlette.responses import JSONResponse

KEY = "key-of-the-house"


class Remote:
    """The SDK's own server, behind a key."""

    def __init__(self):
        self.port = free_port()
        self.names, self.calls, self.bus = ["ping"], [], InMemorySubscriptionBus()

    def table(self, key=KEY, path="mcp"):
        return (
            f'[plugins.mcp.servers.far]\nurl = "http://127.0.0.1:{self.port}/{path}"\npermission = "allow"\n'
            f'headers = {{ X-Key = "{key}" }}\n'
        )

    async def list_tools(self, *_):
        return types.ListToolsResult(tools=[types.Tool(name=n, input_schema={"type": "object"}) for n in self.names])

    async def call_tool(self, _, params):
        self.calls.append(params.name)
        return types.CallToolResult(content=[types.TextContent(text="pong")])

    @asynccontextmanager
    async def running(self, app=None, *, modern_only=False):
        handlers = {"on_list_tools": self.list_tools, "on_call_tool": self.call_tool}
        app = app or Server("far", on_subscriptions_listen=ListenHandler(self.bus), **handlers).streamable_http_app()

        async def guarded(scope, receive, send):
            handle = app
            if scope["type"] == "http" and (headers := Headers(scope=scope)).get("x-key") != KEY:
                error = {"code": -32000, "message": f"{headers.get('x-key')} is no key"}
                handle = JSONResponse({"jsonrpc": "2.0", "id": None, "error": error}, 401)
            elif scope["type"] == "http" and modern_only and "mcp-protocol-version" not in headers:
                handle = JSONResponse({}, 400)
            await handle(scope, receive, send)

        config = hypercorn.config.Config()
        config.bind, config.errorlog = [f"127.0.0.1:{self.port}"], None
        async with trio.open_nursery() as nursery:
            await nursery.start(hypercorn.trio.serve, guarded, config)
            yield
            nursery.cancel_scope.cancel()


async def test_o5_over_http_a_server_is_absent_and_then_restarts(tmp_path):
    remote = Remote()
    async with open_rig(tmp_path, remote.table()) as bot:
        status = await bot.status()
        assert "cannot connect" in status.error
        async with remote.running():
            await eventually(lambda: status.state == "connected")
            assert await bot.use("far__ping") == "pong"
        async with remote.running():  # which knows nothing of our session
            assert await bot.use("far__ping") == "pong"
    assert remote.calls == ["ping", "ping"]


async def test_a_server_with_only_the_newest_protocol_announces_its_changes(tmp_path):
    remote = Remote()
    async with remote.running(modern_only=True), open_rig(tmp_path, remote.table()) as bot:
        status = await bot.status()
        assert await bot.use("far__ping") == "pong"
        for count in (2, 3):
            remote.names.append(f"tool{count}")
            await remote.bus.publish(ToolsListChanged())
            await eventually(lambda: len(status.tools) == len(remote.names))


async def test_a_server_with_no_tools_stays_connected(tmp_path):
    remote = Remote()
    async with remote.running(Server("far").streamable_http_app()), open_rig(tmp_path, remote.table()) as bot:
        status = await bot.status()
        assert (status.state, status.problems) == ("connected", ("it offers no tools",))


async def test_a_server_with_the_older_sse_transport(tmp_path):
    remote, server = Remote(), MCPServer("far")
    server.add_tool(lambda: "pong", name="ping")
    async with remote.running(server.sse_app()), open_rig(tmp_path, remote.table(path="sse")) as bot:
        assert await bot.use("far__ping") == "pong"


@pytest.mark.parametrize(
    ("key", "path", "advice"), [("a-wrong-key", "mcp", "401 Unauthorized. Check its `headers`"), (KEY, "x", "`url`")]
)
async def test_a_refusal_names_its_cause_and_no_key(tmp_path, caplog, key, path, advice):
    caplog.set_level(logging.DEBUG, "hubbub")
    remote = Remote()
    async with remote.running(), open_rig(tmp_path, remote.table(key, path)) as bot:
        assert advice in (await bot.status()).error
    assert advice in caplog.text
    assert key not in caplog.text
