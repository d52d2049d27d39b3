"""One server: keeping a session to it, following its tools, and calling them."""

import logging
import math
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from typing import Any

import httpx2
import pydantic
import trio
from mcp import ClientSession, MCPError, types
from mcp.client.subscriptions import listen
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from hubbub.kernel import Instance, backoff
from hubbub.plugins.tools.mcp.arguments import Arguments
from hubbub.plugins.tools.mcp.listing import Lister, Listing
from hubbub.plugins.tools.mcp.names import tool_names
from hubbub.plugins.tools.mcp.results import as_text, shortened
from hubbub.plugins.tools.mcp.settings import Config, Server
from hubbub.plugins.tools.mcp.status import Status
from hubbub.plugins.tools.mcp.transport import streams
from hubbub.schemas import HubbubError, Tool, ToolError, ToolSpec, Turn

REFRESH_SECONDS = 60  # it also shows that the server is alive, and finds changes that were not announced
PAUSE_SECONDS = 0.5  # between two readings of the list
STEADY_SECONDS = 30  # a session that lasted this long starts the back-off afresh
RENEW_SECONDS = 5
GOODBYE_SECONDS = 5
MAX_DESCRIPTION = 2000
MAX_LINE = 1000
MAX_LINES_PER_MINUTE = 200
SILENT = "it stopped answering"

# The SDK logs what it cannot parse, secrets and all. Each such failure also reaches us, and is logged clean.
for _name in ("mcp.client", "client"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)


class Link:
    def __init__(self, status: Status, prefix: str, config: Config, instance: Instance, env: Mapping[str, str]) -> None:
        self._status, self._prefix, self._config, self._instance, self._env = status, prefix, config, instance, env
        self._server: Server = status.server
        self._log = logging.LoggerAdapter(instance.log, {"server": status.name})
        self._session: ClientSession | None = None
        self._listing: Listing | None = None
        self._since = math.inf
        self._next_session = trio.Event()
        self._doubt = trio.Event()  # the list may have changed, or the server may be gone
        self._calls = self._lines = self._minute = 0
        self._last_line = ""

    async def keep(self) -> None:
        failures = 0
        while True:
            self._since, self._last_line = math.inf, ""
            try:
                await self._hold()
            except Exception as error:
                self._report(error)
            failures = 1 if trio.current_time() - self._since > STEADY_SECONDS else failures + 1
            await trio.sleep(backoff(failures))

    async def _hold(self) -> None:
        server, lister = self._server, Lister(self._server, self._config.max_tools)
        with trio.move_on_after(server.connect_seconds) as limit:
            async with (
                streams(server, self._instance.folder, self._env, self._hear) as (incoming, outgoing),
                ClientSession(
                    incoming,
                    outgoing,
                    client_info=types.Implementation(name="hubbub", version=version("hubbub")),
                    message_handler=self._notice,
                    middleware=[lister.sift],
                    validate_tool_results=False,  # by then the call has had its effect, and the model should know
                ) as session,
                trio.open_nursery() as nursery,
            ):
                await _greet(session)
                self._doubt = trio.Event()
                nursery.start_soon(self._subscribe, session)
                await self._take(await lister.read(session, server.connect_seconds))
                limit.deadline = math.inf
                try:
                    self._begin(session)
                    await self._follow(session, lister)
                finally:  # closing the session must not wait for a server that hangs
                    self._session, limit.deadline = None, trio.current_time() + GOODBYE_SECONDS
        raise HubbubError(
            f"it did not answer within {server.connect_seconds:g} s" if self._since == math.inf else SILENT
        )

    def _begin(self, session: ClientSession) -> None:
        self._session, self._since, self._last_line = session, trio.current_time(), ""
        self._next_session.set()
        self._next_session = trio.Event()
        self._status.settle("connected")
        self._log.info("connected, with %d tools", len(self._status.tools))

    async def _follow(self, session: ClientSession, lister: Lister) -> None:
        patience = min(self._server.timeout_seconds, self._server.connect_seconds)
        while True:
            with trio.move_on_after(REFRESH_SECONDS):
                await self._doubt.wait()
            self._doubt = trio.Event()
            try:
                await self._take(await lister.read(session, patience))
            except trio.TooSlowError:
                if not self._calls:
                    raise HubbubError(SILENT) from None
                self._doubt.set()  # some servers do one thing at a time
            await trio.sleep(PAUSE_SECONDS)

    async def _subscribe(self, session: ClientSession) -> None:
        """Since protocol 2026-07-28, a server announces changes only to those who ask."""
        offered = session.server_capabilities and session.server_capabilities.tools
        while session.protocol_version in MODERN_PROTOCOL_VERSIONS and offered and offered.list_changed:
            with suppress(Exception):
                async with listen(session, tools_list_changed=True) as changes:
                    self._doubt.set()
                    async for _ in changes:
                        self._doubt.set()
            self._doubt.set()
            await trio.sleep(RENEW_SECONDS)

    async def _notice(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification | Exception):
            self._doubt.set()

    def _hear(self, line: str) -> None:
        minute = int(trio.current_time() // 60)
        self._lines, self._minute = self._lines + 1 if minute == self._minute else 1, minute
        if self._lines <= MAX_LINES_PER_MINUTE:
            self._log.info("%s", line := self._server.scrub(line)[:MAX_LINE])
            if "error" in line.lower() or "error" not in self._last_line.lower():  # Node ends a crash with its version
                self._last_line = line

    def _report(self, error: BaseException) -> None:
        problem = self._explain(error) + (f" (it said: {self._last_line})" if self._last_line else "")
        if problem != self._status.error:
            self._log.warning("the server is unavailable, and will be tried again: %s", problem)
        self._status.settle("unavailable", problem)

    def _explain(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = max(error.exceptions, key=lambda one: not isinstance(one, ConnectionClosedError))
        if isinstance(error, pydantic.ValidationError):
            text = f"its answer breaks the protocol: {error.errors()[0]['msg']}"
        elif isinstance(error, httpx2.ConnectError):
            text = f"cannot connect: {error}"
        else:
            text = str(error) if isinstance(error, HubbubError | MCPError) else f"{type(error).__name__}: {error}"
        return self._server.scrub(text)[:MAX_LINE].rstrip(".: ")

    async def _take(self, listing: Listing) -> None:
        if listing == self._listing:
            return
        tools, problems = [], list(listing.problems)
        for own_name, name in sorted(tool_names(self._prefix, listing.tools).items()):
            try:
                tools.append(self._tool(name, listing.tools[own_name]))
            except Exception as error:
                problems.append(f"`{own_name[:100]}` is left out: {error}")
            await trio.lowlevel.checkpoint()
        problems = list(map(self._server.scrub, problems))
        for problem in problems:
            if problem not in self._status.problems:
                self._log.warning("%s", problem)
        self._listing, self._status.tools, self._status.problems = listing, tuple(tools), tuple(problems)

    def _tool(self, name: str, offered: types.Tool) -> Tool:
        if offered.execution and offered.execution.task_support == "required":
            raise ValueError("it runs only as an MCP task")
        arguments = Arguments(offered.input_schema)
        description = shortened((offered.description or offered.title or offered.name).strip(), MAX_DESCRIPTION)
        return Tool(
            spec=ToolSpec(name=name, description=description, parameters=arguments.schema),
            validate=arguments.validate,
            run=partial(self._run, offered.name),
            action="mcp",
            permission=self._server.permission,
            timeout_seconds=self._server.timeout_seconds,
        )

    async def _run(self, name: str, arguments: Mapping[str, Any], _turn: Turn) -> str:
        server, limit = self._status.name, self._config.max_result_characters
        self._calls += 1
        try:
            result = await self._call(name, dict(arguments))
        except BaseException as error:
            self._doubt.set()  # a time-out is a cancellation here
            if not isinstance(error, MCPError | pydantic.ValidationError):
                raise
            problem = self._explain(error)
            if isinstance(error, MCPError) and error.code == types.INVALID_PARAMS:
                raise ToolError(problem) from None
            unsure = "The call is not repeated, and may or may not have taken effect."
            raise HubbubError(f"The MCP server `{server}` gave no result: {problem}. {unsure}") from None
        finally:
            self._calls -= 1
        if result.is_error:
            raise ToolError(shortened(self._server.scrub(as_text(result)), limit) or "It failed, and gave no reason.")
        return shortened(as_text(result), limit)

    async def _call(self, name: str, arguments: dict[str, Any]) -> types.CallToolResult:
        session, renewed, self._last_line = self._current(), self._next_session, ""
        try:
            return await session.call_tool(name, arguments)
        except SessionNotFoundError:  # the server restarted, and turned the call away unread
            self._doubt.set()
            with trio.move_on_after(RENEW_SECONDS):
                await renewed.wait()
            return await self._current().call_tool(name, arguments)

    def _current(self) -> ClientSession:
        if not self._session:
            # No breaker is needed for this, and an open one would outlast the outage.
            raise ToolError(f"Not run: the MCP server `{self._status.name}` is unavailable. Try again later.")
        return self._session


async def _greet(session: ClientSession) -> None:
    """The older handshake first: some servers crash on the newer one, or never answer it."""
    try:
        await session.initialize()
    except MCPError as refusal:
        try:
            await session.discover()
        except MCPError:
            raise refusal from None
