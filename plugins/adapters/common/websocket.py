"""A WebSocket client whose failures are all one kind, with a text that never quotes the address."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import httpx2
import trio
from trio_websocket import ConnectionClosed, ConnectionRejected, HandshakeError, WebSocketConnection, wrap_client_stream

from hubbub.plugins.adapters.common.dialling import dial
from hubbub.plugins.adapters.common.reconnect import Disconnected
from hubbub.schemas import encode

MAX_FRAME_BYTES = 16 * 2**20
MAX_QUEUED_FRAMES = 32


class Closed(Disconnected):
    def __init__(self, closed: ConnectionClosed) -> None:
        self.code: int = closed.reason.code if closed.reason else 1006
        super().__init__(f"the connection ended with code {self.code}")


@dataclass(frozen=True)
class Socket:
    """Each method raises `Disconnected`, and after that the socket is of no use."""

    _connection: WebSocketConnection
    _timeout: float

    async def receive(self) -> str | bytes:
        try:
            return await self._connection.get_message()
        except ConnectionClosed as closed:
            raise Closed(closed) from None

    async def send(self, value: object) -> None:
        """As JSON, in a text frame."""
        try:
            with trio.fail_after(self._timeout):
                await self._connection.send_message(encode(value).decode())
        except ConnectionClosed as closed:
            raise Closed(closed) from None
        except trio.TooSlowError:
            raise Disconnected("a frame could not be written in time") from None

    async def watch(self, seconds: float) -> None:
        """Ping that often, until a ping gets no answer in as long again."""
        try:
            while True:
                await trio.sleep(seconds)
                with trio.fail_after(seconds):
                    await self._connection.ping()
        except ConnectionClosed as closed:
            raise Closed(closed) from None
        except trio.TooSlowError:
            raise Disconnected(f"a ping got no answer within {seconds:g} s") from None


@asynccontextmanager
async def open_socket(url: str, timeout: float) -> AsyncIterator[Socket]:
    """Leaving cuts the connection. It sends no close frame, which to Discord would end the session."""
    address, deadline = _address(url), trio.current_time() + timeout
    host = address.netloc.decode()
    async with dial(address, deadline) as stream, trio.open_nursery() as nursery:
        try:
            with trio.fail_at(deadline):
                connection = await wrap_client_stream(
                    nursery,
                    stream,  # type: ignore[arg-type]  # any stream serves, as TLS within TLS must
                    host,
                    address.raw_path.decode(),
                    message_queue_size=MAX_QUEUED_FRAMES,
                    max_message_size=MAX_FRAME_BYTES,
                )
        except ConnectionRejected as error:
            raise Disconnected(f"{host} answered HTTP {error.status_code} to the WebSocket handshake") from None
        except (HandshakeError, ConnectionClosed, trio.TooSlowError):
            raise Disconnected(f"{host} did not complete the WebSocket handshake. Check the network") from None
        yield Socket(connection, timeout)
        nursery.cancel_scope.cancel()


def _address(url: str) -> httpx2.URL:
    with suppress(httpx2.InvalidURL, ValueError):
        if (address := httpx2.URL(url)).scheme in ("ws", "wss") and address.host and (address.port or 0) < 2**16:
            return address
    raise Disconnected("the platform gave no usable WebSocket address")
