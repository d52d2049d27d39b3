"""One open WebSocket: its frames in order, its calls, and whether it is still alive."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import trio
from trio_websocket import ConnectionClosed, WebSocketConnection

from hubbub.plugins.adapters.onebot.config import Config
from hubbub.plugins.adapters.onebot.frames import Frame
from hubbub.schemas import encode

GOING_AWAY, TOO_BIG = 1001, 1009  # WebSocket close codes


def socket_options(config: Config) -> dict[str, Any]:
    # With no queue, a pong proves that every frame before it was taken, which `Connection.close` relies on.
    return {"message_queue_size": 0, "max_message_size": config.max_frame_bytes, "receive_buffer_size": 2**16}


@dataclass
class _Call:
    over: trio.Event = field(default_factory=trio.Event)
    answer: Frame | None = None


class Connection:
    def __init__(self, socket: WebSocketConnection, config: Config, account: str = "", role: str = "universal") -> None:
        self.account = account
        """Empty until the handshake or an event names it."""
        self.role = role
        self.online = True
        """False while its heartbeats say that it is logged out of QQ."""
        self._socket, self._config = socket, config
        self._calls: dict[str, _Call] = {}
        self._scope, self._farewell = trio.CancelScope(), trio.CancelScope()
        self._ending = ""
        self._heard = self._handling = False

    @property
    def can_send(self) -> bool:
        return bool(self.account) and self.online and self.role != "event" and not (self._ending or self._socket.closed)

    async def run(self, handle: Callable[["Connection", str | bytes], Awaitable[None]]) -> str:
        """Hand over each frame until the connection ends, and say why it did."""
        try:
            with self._scope:
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(self._watch)
                    await self._read(handle)
        finally:
            self._farewell.cancel()
            for call in self._calls.values():
                call.over.set()
        return self._ending

    async def call(self, action: str, params: dict[str, Any], echo: str) -> Frame | None:
        """The answer, or None if the connection or the time ran out first."""
        frame = encode({"action": action, "params": params, "echo": echo}).decode()
        call = self._calls[echo] = _Call()
        written = False
        try:
            with trio.move_on_after(self._config.timeout_seconds):
                await self._socket.send_message(frame)
                written = True
                await call.over.wait()
        except ConnectionClosed:
            written = True  # the reader ends by itself, once it has taken what had arrived
        finally:
            del self._calls[echo]
            if not written:
                self.drop("a frame could not be written in time")  # half of one would garble the next
        return call.answer

    def settle(self, echo: str, answer: Frame) -> bool:
        """Give an answer to the call that waits for it. False if none does."""
        if call := self._calls.get(echo):
            call.answer = answer
            call.over.set()
        return call is not None

    def drop(self, reason: str) -> None:
        self._ending = self._ending or reason
        self._scope.cancel()

    async def close(self) -> None:
        """Take the frames that are on their way, since they will not come again, and then say goodbye."""
        self._ending = self._ending or "stopped"
        with self._farewell, suppress(ConnectionClosed):
            await self._socket.ping()
            await self._socket.aclose(GOING_AWAY)

    async def _read(self, handle: Callable[["Connection", str | bytes], Awaitable[None]]) -> None:
        try:
            while True:
                raw = await self._socket.get_message()
                self._heard = self._handling = True
                await handle(self, raw)
                self._handling = False
        except ConnectionClosed as closed:
            too_big = closed.reason and closed.reason.code == TOO_BIG
            self.drop("a frame was too large; see `max_frame_bytes`" if too_big else "the other side closed it")

    async def _watch(self) -> None:
        """Any frame is a sign of life: Lagrange never reads its Event connection, and so answers no ping on it."""
        seconds = self._config.ping_seconds
        while True:
            self._heard = self._handling  # while we hold up the reader, the silence is ours
            await trio.sleep(seconds)
            if self._heard:
                continue
            with trio.move_on_after(seconds), suppress(ConnectionClosed):
                await self._socket.ping()
                self._heard = True
            if not self._heard:
                self.drop(f"it answered no ping within {seconds:g} s")
