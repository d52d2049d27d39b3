"""One connection to the gateway: identify or resume, keep the heartbeat, and hand over the events."""

import logging
import random
import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import trio

from hubbub.plugins.adapters.common import Link
from hubbub.plugins.adapters.common.calls import CallFailed
from hubbub.plugins.adapters.common.payloads import convert, parse
from hubbub.plugins.adapters.common.reconnect import Disconnected
from hubbub.plugins.adapters.common.websocket import Closed, Socket, open_socket
from hubbub.plugins.adapters.discord.api import WRONG_TOKEN, Api
from hubbub.plugins.adapters.discord.config import Config
from hubbub.plugins.adapters.discord.objects import Frame, GatewayInfo, Hello, Ready
from hubbub.plugins.adapters.discord.session import Cursor, Session

DISPATCH, HEARTBEAT, IDENTIFY, RESUME, RECONNECT, INVALID_SESSION, HELLO, HEARTBEAT_ACK = 0, 1, 2, 6, 7, 9, 10, 11
IDENTIFY_SECONDS = 5  # Discord allows one in that time
SPARE_STARTS = 10  # of 1,000 a day. Past the last, Discord resets the token
REFUSED_SECONDS = 300

_SESSION_OVER = 4003, 4007, 4009
_REFUSALS = {
    4004: WRONG_TOKEN,
    4010: "Discord refused the shard. This adapter uses none",
    4011: "the bot is in so many servers that Discord demands sharding, which this adapter lacks",
    4012: "Discord no longer serves version 10 of its gateway. Upgrade Hubbub",
    4013: "Discord does not know the intents that we asked for. Upgrade Hubbub",
    4014: "the bot may not read messages. Turn on Message Content Intent on the Bot page of the developer portal, "
    "or set `message_content = false`",
}


@dataclass
class Gateway:
    config: Config
    api: Api
    cursor: Cursor
    link: Link
    take: Callable[[str, object, str], Awaitable[None]]
    """Gets an event's name, its data and the bot's id."""
    log: logging.Logger

    def __post_init__(self) -> None:
        self._identify_at = float("-inf")
        self._own_address_failed = False
        self._acknowledged = self._handling = False

    async def connect(self) -> None:
        url = await self._address()
        async with (
            open_socket(f"{url.rstrip('/')}/?v=10&encoding=json", self.config.timeout_seconds) as socket,
            trio.open_nursery() as nursery,
        ):
            try:
                interval = await self._hello(socket)
                self._own_address_failed = False
                nursery.start_soon(self._beat, socket, interval)
                await self._introduce(socket)
                await self._read(socket)
            except Closed as closed:
                raise self._explain(closed) from None
            nursery.cancel_scope.cancel()

    async def _address(self) -> str:
        """A session whose own address fails is not given up: that and the usual address take turns."""
        if self.cursor.session and not self._own_address_failed:
            self._own_address_failed = True  # until it says hello
            return self.cursor.session.url
        self._own_address_failed = False
        try:
            info = await self.api.get(GatewayInfo, "GET /gateway/bot")
        except CallFailed as failed:
            raise Disconnected(f"cannot find the gateway: {failed}", failed.receipt.retry_after) from None
        if not self.cursor.session:
            if info.session_start_limit.remaining <= SPARE_STARTS:
                detail = "the day's sessions are nearly used up. Check that no other program uses this token"
                raise Disconnected(detail, info.session_start_limit.reset_after / 1000)
            await trio.sleep_until(self._identify_at)
        return info.url

    async def _hello(self, socket: Socket) -> float:
        try:
            with trio.fail_after(self.config.timeout_seconds):
                return convert(parse(await socket.receive(), Frame).d, Hello).heartbeat_interval / 1000
        except (trio.TooSlowError, ValueError):
            raise Disconnected("the gateway did not say hello") from None

    async def _introduce(self, socket: Socket) -> None:
        token = self.config.token.get_secret_value()
        if session := self.cursor.session:
            await socket.send({"op": RESUME, "d": {"token": token, "session_id": session.id, "seq": session.seq}})
            return
        self._identify_at = trio.current_time() + IDENTIFY_SECONDS
        properties = {"os": sys.platform, "browser": "hubbub", "device": "hubbub"}
        details = {"token": token, "intents": self.config.intents, "properties": properties}
        await socket.send({"op": IDENTIFY, "d": details})

    async def _beat(self, socket: Socket, interval: float) -> None:
        await trio.sleep(interval * random.random())
        while True:
            self._acknowledged = False
            try:
                await self._heartbeat(socket)
            except Closed:
                return  # the reader tells why, once it has taken what had arrived
            await trio.sleep(interval)
            if not (self._acknowledged or self._handling):  # while we hold up the reader, the silence is ours
                raise Disconnected("the gateway did not answer a heartbeat")

    async def _heartbeat(self, socket: Socket) -> None:
        """It names the last event that is stored, in case Discord forgets whatever a heartbeat confirms."""
        await socket.send({"op": HEARTBEAT, "d": self.cursor.session and self.cursor.session.seq})

    async def _read(self, socket: Socket) -> None:
        while True:
            raw = await socket.receive()
            try:
                frame = parse(raw, Frame)
            except ValueError as error:
                self.log.warning("skipped a malformed frame", extra={"error": error, "size": len(raw)})
                continue
            if frame.op == DISPATCH:
                await self._dispatch(frame)
            elif frame.op == HEARTBEAT:
                await self._heartbeat(socket)
            elif frame.op == HEARTBEAT_ACK:
                self._acknowledged = True
            elif frame.op == RECONNECT or (frame.op == INVALID_SESSION and frame.d is True):
                return
            elif frame.op == INVALID_SESSION:
                raise self._session_over()

    async def _dispatch(self, frame: Frame) -> None:
        self._handling = True
        try:
            if frame.t == "READY":
                self._begin(frame)
            if not (session := self.cursor.session):
                return
            if frame.t in ("READY", "RESUMED"):
                self.log.info("connected", extra={"account": session.bot_name, "resumed": frame.t == "RESUMED"})
                self.link.report(connected=True, detail=f"{session.bot_name} ({session.bot_id})")
            await self.take(frame.t or "", frame.d, session.bot_id)
        except ValueError as error:
            self.log.warning("skipped a malformed event", extra={"event": frame.t, "error": error})
        finally:
            self._handling = False
        self.cursor.passed(frame.s or 0)

    def _begin(self, frame: Frame) -> None:
        try:
            ready = convert(frame.d, Ready)
        except ValueError as error:
            raise Disconnected(f"the gateway's READY is unreadable: {error}") from None
        self.cursor.begin(
            Session(
                id=ready.session_id,
                url=ready.resume_gateway_url,
                seq=frame.s or 0,
                bot_id=ready.user.id,
                bot_name=ready.user.username,
                fingerprint=self.config.fingerprint,
            )
        )

    def _explain(self, closed: Closed) -> Disconnected:
        if refusal := _REFUSALS.get(closed.code):
            self.cursor.begin(None)
            return Disconnected(refusal, REFUSED_SECONDS)
        return self._session_over() if closed.code in _SESSION_OVER else closed

    def _session_over(self) -> Disconnected:
        self.cursor.begin(None)
        return Disconnected("Discord ended the session, so what was said since is lost. Starting a new one")
