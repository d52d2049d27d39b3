"""A WebSocket client whose failures are all one kind, with a text that never quotes the address."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

import trio
from trio_websocket import ConnectionClosed, ConnectionRejected, HandshakeError, WebSocketConnection, wrap_client_stream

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
    deadline = trio.current_time() + timeout
    stream, host, resource = await _dial(url, deadline)
    try:
        async with trio.open_nursery() as nursery:
            try:
                with trio.fail_at(deadline):
                    connection = await wrap_client_stream(
                        nursery,
                        stream,
                        host,
                        resource,
                        message_queue_size=MAX_QUEUED_FRAMES,
                        max_message_size=MAX_FRAME_BYTES,
                    )
            except ConnectionRejected as error:
                raise Disconnected(f"{host} answered HTTP {error.status_code} to the WebSocket handshake") from None
            except (HandshakeError, ConnectionClosed, trio.TooSlowError):
                raise Disconnected(f"{host} did not complete the WebSocket handshake. Check the network") from None
            yield Socket(connection, timeout)
            nursery.cancel_scope.cancel()
    finally:
        await trio.aclose_forcefully(stream)


async def _dial(url: str, deadline: float) -> tuple[trio.SocketStream | trio.SSLStream[trio.SocketStream], str, str]:
    """The stream, the `Host` header and the resource to ask for."""
    stream: trio.SocketStream | trio.SSLStream[trio.SocketStream]
    try:
        parts = urlsplit(url)
        if parts.scheme not in ("ws", "wss") or not (host := parts.hostname):
            raise ValueError
        with trio.fail_at(deadline):
            if parts.scheme == "ws":
                stream = await trio.open_tcp_stream(host, parts.port or 80)
            else:
                stream = await trio.open_ssl_over_tcp_stream(host, parts.port or 443, https_compatible=True)
                await stream.do_handshake()
    except (OSError, trio.BrokenResourceError, trio.TooSlowError) as error:
        cause = str(error.__cause__ if isinstance(error, trio.BrokenResourceError) else error) or "no answer in time"
        raise Disconnected(f"cannot reach {host}: {cause}. Check the network") from None
    except ValueError:
        raise Disconnected("the platform gave no usable WebSocket address") from None
    return stream, parts.netloc.rpartition("@")[2], (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
