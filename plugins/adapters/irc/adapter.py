"""The adapter: it connects, and sends through whichever connection there is."""

import logging
from contextlib import suppress
from dataclasses import dataclass, field

import trio

from hubbub.plugins.adapters.common import Link
from hubbub.plugins.adapters.common.recent import Recent
from hubbub.plugins.adapters.common.reconnect import Disconnected
from hubbub.plugins.adapters.irc.config import Config
from hubbub.plugins.adapters.irc.inbound import PRIVATE, id_of
from hubbub.plugins.adapters.irc.lines import NICK, compose
from hubbub.plugins.adapters.irc.login import Login, dial
from hubbub.plugins.adapters.irc.network import Network
from hubbub.plugins.adapters.irc.outbound import room_for_text, texts_of
from hubbub.plugins.adapters.irc.people import People, is_still
from hubbub.plugins.adapters.irc.session import Session
from hubbub.schemas import Clock, Receipt, SendRequest, new_id

LINES_AT_ONCE = 4
TYPING_SECONDS = 3  # the least time between indicators in a chat
REMEMBERED = 1024

_BLOCKED = {"716"}  # by the recipient's modes
_TOO_FAST = {"263", "439", "707"}


@dataclass
class _Progress:
    lines: int = 0
    message_id: str = ""


@dataclass
class Irc:
    config: Config
    link: Link
    clock: Clock
    log: logging.Logger
    _session: Session | None = None
    _people: People = field(default_factory=People)
    _turn: trio.Lock = field(default_factory=trio.Lock)
    _unfinished: Recent[str, _Progress] = field(default_factory=lambda: Recent(REMEMBERED))
    _may_type_at: Recent[str, float] = field(default_factory=lambda: Recent(REMEMBERED))

    async def connect(self) -> None:
        connection = await dial(self.config)
        try:
            login = Login(connection, self.config)
            network = Network(await login.run(), login.enabled, self.config.keys)
            self._session = Session(connection, network, self._people, self.config, self.link, self.log)
            await self._session.run()
        finally:
            self._session = None
            await connection.close("stopped")

    async def quit(self) -> None:
        if self._session:
            with suppress(Disconnected):
                await self._session.connection.write(compose("QUIT", "stopped"))

    async def send(self, request: SendRequest) -> Receipt:
        if not (session := self._session) or not session.ready:
            return Receipt(status="retry", reason="not connected to the IRC server")
        try:
            if request.operation == "typing":
                return await self._type(session, request.chat_id)
            target = await self._target(session, request.chat_id)
        except Disconnected as lost:
            return Receipt(status="retry", reason=str(lost))
        if isinstance(target, Receipt):
            return target
        try:
            return await self._write(session, target, request)
        except Disconnected as lost:
            return Receipt(status="unknown", reason=str(lost))

    async def _target(self, session: Session, chat_id: str) -> str | Receipt:
        """A nick is looked up each time, since it may have passed to someone else."""
        network = session.network
        if not chat_id.startswith(PRIVATE):
            if not (chat := network.chat_of(chat_id)):
                return Receipt(status="rejected", reason=f"{chat_id} is not among `channels`")
            if chat not in network.joined:
                return Receipt(status="retry", retry_after=self.config.ping_seconds, reason=f"not in {chat} just now")
            return chat
        person = chat_id.removeprefix(PRIVATE)
        if NICK.fullmatch(nick := self._people.nick_of(person)):
            answers = await session.connection.exchange([compose("WHOIS", nick)])
            if any(line.command in _TOO_FAST for line in answers):
                return Receipt(status="retry", retry_after=5, reason="the server asks us to slow down")
            if is_still(person, [line for line in answers if network.fold(line.param(1)) == network.fold(nick)]):
                return nick
        return Receipt(status="rejected", reason=f"{person} is offline, logged out, or under a nick that is not known")

    async def _type(self, session: Session, chat_id: str) -> Receipt:
        """Only with what flood control can spare. It says nothing, so nobody's nick is looked up for it."""
        nick = self._people.nick_of(chat_id.removeprefix(PRIVATE)) if chat_id.startswith(PRIVATE) else ""
        target = nick if NICK.fullmatch(nick) else session.network.chat_of(chat_id)
        if target and session.connection.idle and trio.current_time() >= (self._may_type_at.get(target) or 0):
            self._may_type_at.put(target, trio.current_time() + TYPING_SECONDS)
            await session.connection.exchange([b"@+typing=active " + compose("TAGMSG", target)])
        return Receipt(status="sent")

    async def _write(self, session: Session, target: str, request: SendRequest) -> Receipt:
        """A few lines at a time, in turn with other chats. A retry goes on after the lines that were confirmed."""
        if not (texts := texts_of(request.segments, self._people, room_for_text([*self.config.keys, target]))):
            return Receipt(status="rejected", reason="there is no text to send")
        progress = self._unfinished.get(request.part_id) or self._unfinished.put(request.part_id, _Progress())
        stop_at = (self.clock.now() + request.deadline) / 2  # so that the receipt still comes in time
        while lines := [compose("PRIVMSG", target, text) for text in texts[progress.lines :][:LINES_AT_ONCE]]:
            async with self._turn:
                if self.clock.now() > stop_at:
                    return Receipt(status="retry", retry_after=0.1, reason="flood control holds back the rest")
                answers = await session.connection.exchange(lines)
            if errors := [line for line in answers if line.is_error or line.command in _BLOCKED | _TOO_FAST]:
                reason = f"{errors[0].last} ({errors[0].command})"
                if errors[0].command not in _TOO_FAST:
                    return Receipt(status="rejected", reason=reason)
                return Receipt(status="retry" if len(errors) >= len(lines) else "unknown", retry_after=5, reason=reason)
            echoes = [id_of(line) for line in answers if line.command == "PRIVMSG"]
            progress.lines += len(lines)
            progress.message_id = progress.message_id or next(iter(echoes), new_id())
        self._unfinished.forget(request.part_id)
        return Receipt(status="sent", message_id=progress.message_id)
