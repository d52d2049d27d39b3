"""A server's list of tools: read page by page, within bounds, and past the entries that are broken."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

import pydantic
import trio
from mcp import ClientSession, MCPError, types
from mcp.types.methods import validate_server_result

from hubbub.plugins.tools.mcp.settings import Server

MAX_PAGES = 1000


@dataclass
class Listing:
    tools: dict[str, types.Tool] = field(default_factory=dict)
    """Those on the allow-list."""
    problems: list[str] = field(default_factory=list)


@dataclass
class Lister:
    """For one session, which must have `sift` as middleware."""

    server: Server
    max_tools: int
    _malformed: list[str] = field(default_factory=list)

    async def read(self, session: ClientSession, seconds: float) -> Listing:
        """Raises `TooSlowError` if a page takes more than `seconds`."""
        listing, cursor, cursors = Listing(), None, set[str]()
        self._malformed = listing.problems
        while True:
            try:
                with trio.fail_after(seconds):
                    page = await session.list_tools(params=types.PaginatedRequestParams(cursor=cursor))
            except MCPError as error:
                offered = session.server_capabilities and session.server_capabilities.tools
                if offered or error.code != types.METHOD_NOT_FOUND:
                    raise
                return Listing(problems=["it offers no tools"])
            for tool in page.tools:
                if not self._allows(tool.name) or tool.name in listing.tools:
                    continue
                if len(listing.tools) == self.max_tools:
                    listing.problems.append(f"it has more than `max_tools` ({self.max_tools}). Choose with `tools`")
                    return listing
                listing.tools[tool.name] = tool
            if not (cursor := page.next_cursor):
                break
            if cursor in cursors or len(cursors) == MAX_PAGES:
                listing.problems.append("its list of tools does not end")
                return listing
            cursors.add(cursor)
        for pattern in self.server.tools:
            if pattern != "*" and not any(fnmatchcase(name, pattern) for name in listing.tools):
                listing.problems.append(f"`tools` names `{pattern}`, which it does not have")
        return listing

    async def sift(self, message: Any, call_next: Callable[[Any], Awaitable[dict[str, Any]]]) -> dict[str, Any]:
        """The SDK refuses a whole page for one bad entry."""
        result = await call_next(message)
        if message.method != "tools/list" or not isinstance(entries := result.get("tools"), list):
            return result
        sound = []
        for entry in (_essentials(entry) for entry in entries if isinstance(entry, dict)):
            try:
                validate_server_result("tools/list", message.context.protocol_version, result | {"tools": [entry]})
                sound.append(entry)
            except pydantic.ValidationError as error:
                fault, name = error.errors()[0], str(entry.get("name"))
                if self._allows(name) and len(self._malformed) < self.max_tools:
                    place = ".".join(map(str, fault["loc"][2:]))
                    self._malformed.append(f"`{name[:100]}` is left out: {place}: {fault['msg']}")
        return result | {"tools": sound}

    def _allows(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.server.tools)


def _essentials(entry: dict[str, Any]) -> dict[str, Any]:
    """Annotations such as `readOnlyHint` are the server's own claims, so they go no further than this."""
    kept = {key: entry[key] for key in ("name", "title", "description", "execution") if entry.get(key) is not None}
    if isinstance(schema := entry.get("inputSchema") or {}, dict):
        schema = {"type": "object"} | {key: value for key, value in schema.items() if value is not None}
    return kept | {"inputSchema": schema}
