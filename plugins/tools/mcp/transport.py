"""From a server's settings to the streams that a session runs on."""

import os
import shlex
import shutil
import sys
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx2
from mcp import StdioServerParameters, stdio_client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from hubbub.plugins.tools.mcp.child import MAX_MESSAGE_BYTES, spawn
from hubbub.plugins.tools.mcp.settings import Server
from hubbub.schemas import HubbubError

CONNECT_SECONDS = 10

_ADVICE = {401: "Check its `headers`", 403: "Check its `headers`", 404: "Check its `url`", 405: "Check its `type`"}


@asynccontextmanager
async def streams(
    server: Server, folder: Path, env: Mapping[str, str], said: Callable[[str], None]
) -> AsyncIterator[tuple[Any, Any]]:
    """`said` gets what may explain a failure: a child's log lines, and HTTP statuses, which the SDK drops."""

    async def note_status(response: httpx2.Response) -> None:
        if response.is_error and response.request.method == "POST":
            status = response.status_code
            said(f"HTTP {status} {httpx2.codes.get_reason_phrase(status)}. {_ADVICE.get(status, '')}".rstrip(". "))

    def client(*_: object, **__: object) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(
            headers={name: value.get_secret_value() for name, value in server.headers.items()},
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),  # each request has its own limit
            event_hooks={"response": [note_status]},
            trust_env=urlsplit(server.url or "").hostname not in ("localhost", "127.0.0.1", "::1"),  # for proxies
        )

    if not server.url:
        program = _program(server, folder, env)
        async with stdio_client(program) if sys.platform == "win32" else spawn(program, said) as pair:
            yield pair
    elif server.transport == "sse":
        async with sse_client(server.url, httpx_client_factory=client, max_sse_event_size=MAX_MESSAGE_BYTES) as pair:
            yield pair
    else:
        async with (
            client() as http,
            streamable_http_client(server.url, http_client=http, max_sse_event_size=MAX_MESSAGE_BYTES) as pair,
        ):
            yield pair


def _program(server: Server, folder: Path, extra: Mapping[str, str]) -> StdioServerParameters:
    env = {**{name: value.get_secret_value() for name, value in server.env.items()}, **extra}
    if not (cwd := folder / os.path.expanduser(server.cwd)).is_dir():
        raise HubbubError(f"its `cwd` is no folder: {cwd}")

    def find(name: str) -> str | None:
        name = os.path.expanduser(name)
        return shutil.which(cwd / name if os.path.dirname(name) else name, path=env.get("PATH"))

    command, args = (server.command or "").strip(), list(server.args)
    if not find(command):  # some clients take a whole command line here
        command, *leading = shlex.split(command, posix=sys.platform != "win32")
        args = leading + args
    if not (found := find(command)):
        raise HubbubError(f"there is no program `{command}`. Install it, or give its full path as `command`")
    return StdioServerParameters(command=str(found), args=args, env=env, cwd=cwd)
