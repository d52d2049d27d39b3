"""Reverse WebSocket: the OneBot client connects to us."""

import hmac
import logging
from collections.abc import Iterator
from urllib.parse import unquote_to_bytes

import trio
from trio_websocket import WebSocketRequest, wrap_server_stream

from hubbub.plugins.adapters.onebot.adapter import OneBot
from hubbub.plugins.adapters.onebot.config import Config
from hubbub.plugins.adapters.onebot.connection import Connection, socket_options
from hubbub.plugins.adapters.onebot.frames import number

REPEAT_SECONDS = 60  # a refused client redials every few seconds, and need not fill the log


class Listener:
    def __init__(self, adapter: OneBot, config: Config, log: logging.Logger) -> None:
        self._adapter, self._config, self._log = adapter, config, log
        self._handshakes: list[trio.CancelScope] = []  # oldest first
        self._clients = 0
        self._quiet_until: dict[int, float] = {}

    async def run(self, sockets: list[trio.SocketListener]) -> None:
        host, port, *_ = sockets[0].socket.getsockname()
        self._log.info("waiting for a OneBot client", extra={"host": host, "port": port})
        self._adapter.report("no OneBot client has connected yet")
        await trio.serve_listeners(self._attend, sockets)

    async def _attend(self, stream: trio.SocketStream) -> None:
        try:
            async with trio.open_nursery() as nursery:
                if connection := await self._handshake(nursery, stream):
                    self._clients += 1
                    try:
                        ending = await self._adapter.serve(connection)
                    finally:
                        self._clients -= 1
                    level = logging.INFO if ending == "stopped" else logging.WARNING
                    self._log.log(level, "disconnected: %s", ending)
                nursery.cancel_scope.cancel()
        except Exception as error:  # whatever one peer makes the WebSocket library raise, the others go on
            self._log.warning("a connection failed", extra={"error": repr(error)})

    async def _handshake(self, nursery: trio.Nursery, stream: trio.SocketStream) -> Connection | None:
        if len(self._handshakes) >= self._config.max_connections:
            self._handshakes.pop(0).cancel()  # the oldest goes, so that idle sockets cannot lock the client out
        with trio.move_on_after(self._config.timeout_seconds) as scope:
            self._handshakes.append(scope)
            try:
                request = await wrap_server_stream(nursery, stream, **socket_options(self._config))
                headers = {name: value.decode("latin-1") for name, value in request.headers}
                account, role = number(headers.get(b"x-self-id")), headers.get(b"x-client-role", "universal").lower()
                if refusal := self._refusal(request, account, role):
                    await self._refuse(request, *refusal)
                else:
                    return Connection(await request.accept(), self._config, account, role)
            finally:
                if scope in self._handshakes:
                    self._handshakes.remove(scope)
        return None

    def _refusal(self, request: WebSocketRequest, account: str, role: str) -> tuple[int, str] | None:
        token = self._config.access_token.get_secret_value().encode()
        if not (offered := [candidate for candidate in _tokens(request) if candidate]):
            return 401, "it sent no token. Put this adapter's `access_token` in the OneBot client's settings"
        if not any(hmac.compare_digest(candidate, token) for candidate in offered):
            return 403, "its token is wrong. Put this adapter's `access_token` in the OneBot client's settings"
        if role == "api" and not account:
            return 400, "an API connection must name its account in the X-Self-ID header"
        if account and (other := self._adapter.account.claim(account)):
            return 409, other
        if self._clients >= self._config.max_connections:
            return 503, "too many clients are connected; see `max_connections`"
        return None

    async def _refuse(self, request: WebSocketRequest, status: int, reason: str) -> None:
        if (now := trio.current_time()) >= self._quiet_until.get(status, now):
            self._quiet_until[status] = now + REPEAT_SECONDS
            peer = getattr(request.remote, "address", "")
            self._log.warning("refused a connection: %s", reason, extra={"status": status, "peer": peer})
        await request.reject(status, body=reason.encode())


def _tokens(request: WebSocketRequest) -> Iterator[bytes]:
    for name, value in request.headers:
        scheme, _, token = value.partition(b" ")
        if name == b"authorization" and scheme.lower() in (b"bearer", b"token"):
            yield token.strip()
    for pair in request.path.partition("?")[2].split("&"):
        key, _, given = pair.partition("=")
        if key == "access_token":
            yield unquote_to_bytes(given)  # a base64 token pasted into an address keeps its plus signs
            yield unquote_to_bytes(given.replace("+", " "))
