"""Streamable HTTP, behind a bearer token."""

import logging
import re
import socket
from collections.abc import Mapping
from typing import Any

import click
import hypercorn.config
import hypercorn.trio
from mcp.server import Server
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse

from hubbub.plugins.common.wire import bears
from hubbub.schemas import HubbubError, InputError

TOKEN = "HUBBUB_MCP_TOKEN"
SHORTEST_TOKEN = 16
MAX_SESSIONS = 256

_ADDRESS = re.compile(r"(?:(?:\[(?P<v6>[0-9a-fA-F:.]+)\]|(?P<host>[\w.-]*)):)?(?P<port>[0-9]{1,5})")


def address_of(given: str) -> tuple[str, int]:
    if not (found := _ADDRESS.fullmatch(given.strip())) or int(found["port"]) >= 2**16:
        raise InputError("--http should be a port, or a host and a port such as 127.0.0.1:8765.")
    return found["v6"] or found["host"] or "127.0.0.1", int(found["port"])


def token_in(env: Mapping[str, str]) -> str:
    if not re.fullmatch(rf"[!-~]{{{SHORTEST_TOKEN},}}", token := env.get(TOKEN, "").strip()):
        raise InputError(
            f"--http needs a token. Export {TOKEN}, or put it in .env: at least {SHORTEST_TOKEN} ASCII characters "
            "with no space, as `openssl rand -hex 24` prints."
        )
    return token


async def serve_http(server: Server[Any], host: str, port: int, token: str) -> None:
    app = server.streamable_http_app(host=host, max_sessions=MAX_SESSIONS)  # on loopback it checks Host and Origin

    async def guarded(scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] == "lifespan" or bears(Headers(scope=scope), token):
            return await app(scope, receive, send)
        refusal = PlainTextResponse("Send `Authorization: Bearer TOKEN`.", 401, {"WWW-Authenticate": "Bearer"})
        await refusal(scope, receive, send)

    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise HubbubError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    click.echo(
        f"Serving MCP at http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/mcp", err=True
    )
    config = hypercorn.config.Config()
    config.bind, config.errorlog = [f"fd://{listener.detach()}"], logging.getLogger("hypercorn")
    await hypercorn.trio.serve(guarded, config, mode="asgi")
