"""Between the connections and the bus: events in, parts out, and the state of the whole."""

import itertools
from typing import Any

import trio

from hubbub.kernel import Instance
from hubbub.plugins.adapters.common import Link
from hubbub.plugins.adapters.common.names import PATIENCE_SECONDS
from hubbub.plugins.adapters.onebot.account import Account
from hubbub.plugins.adapters.onebot.config import Config
from hubbub.plugins.adapters.onebot.connection import Connection
from hubbub.plugins.adapters.onebot.directory import Directory
from hubbub.plugins.adapters.onebot.frames import Frame, number, read_frame, table, text
from hubbub.plugins.adapters.onebot.inbound import read_event
from hubbub.plugins.adapters.onebot.outbound import read_answer, write_call
from hubbub.schemas import HubbubError, Inbound, Media, Receipt, SendRequest

CLOSE_SECONDS = 1
REFUSALS = 1401, 1403
WRONG_TOKEN = "the OneBot server refused our token. Set `access_token` to the one in its settings"


class CallFailed(HubbubError):
    """The text is fit for a model."""


class OneBot:
    def __init__(self, config: Config, link: Link, instance: Instance) -> None:
        self.id, self.account = instance.id, Account(config.account, instance)
        self._config, self._link, self._log = config, link, instance.log
        self._connections: list[Connection] = []  # oldest first
        self._attempts = itertools.count()
        self._callable = trio.Event()  # set once any connection has taken calls
        self.directory = Directory(link, self.account, self._call_once_connected)

    async def serve(self, connection: Connection) -> str:
        """Use a connection until it ends, and say why it did."""
        self._connections.append(connection)
        ending = "the connection ended"
        try:
            if connection.account:
                self._greet(connection)
            ending = await connection.run(self._take)
            return ending
        finally:
            self._connections.remove(connection)
            self.report(ending)

    async def hang_up(self) -> None:
        with trio.move_on_after(CLOSE_SECONDS):
            async with trio.open_nursery() as nursery:
                for connection in self._connections:
                    nursery.start_soon(connection.close)

    def report(self, trouble: str) -> None:
        """Tell the bus whether we can send. If we cannot, `trouble` is why."""
        connected = self._outlet() is not None
        self._link.report(connected=connected, detail=f"account {self.account.number}" if connected else trouble)

    async def send(self, request: SendRequest) -> Receipt:
        stored = [segment for segment in request.segments if isinstance(segment, Media) and segment.hash]
        contents = {media.hash: await self._link.attachments.read(media) for media in stored}
        if sum(map(len, contents.values())) * 4 // 3 > self._config.max_frame_bytes:
            return Receipt(status="rejected", reason="in base64, its content is larger than `max_frame_bytes`")
        try:
            program = text(table(await self.call("get_version_info")).get("app_name")) if request.reaction else ""
        except CallFailed as error:
            return Receipt(status="rejected" if self._outlet() else "retry", reason=str(error))
        try:
            action, params = write_call(request, contents, program)
            if not (connection := self._outlet()):
                return Receipt(status="retry", reason="QQ is not connected")
            answer = await connection.call(action, params, f"{next(self._attempts)}:{request.part_id}")
        except ValueError as error:
            return Receipt(status="rejected", reason=str(error))
        if answer is None:
            return Receipt(status="unknown", reason="no answer came before the connection or the time ran out")
        return read_answer(answer)

    async def call(self, action: str, **params: Any) -> Any:
        """The `data` of the answer. Raises `CallFailed`."""
        if not (connection := self._outlet()):
            raise CallFailed("QQ is not connected")
        answer = await connection.call(action, params, f"{next(self._attempts)}:")
        if answer is None or (receipt := read_answer(answer)).status == "unknown":
            raise CallFailed("QQ gave no answer in time, and may or may not have done it")
        if receipt.status != "sent":
            raise CallFailed(f"QQ refused: {receipt.reason}")
        return answer.data

    async def _call_once_connected(self, action: str, **params: Any) -> Any:
        """Of a pair of connections, the one for events can be the first."""
        with trio.move_on_after(PATIENCE_SECONDS):
            await self._callable.wait()
        return await self.call(action, **params)

    def _outlet(self) -> Connection | None:
        """The newest takes over. An older one is read until it fails a ping, so that nothing in it is lost."""
        return next((connection for connection in reversed(self._connections) if connection.can_send), None)

    def _greet(self, connection: Connection) -> None:
        self._log.info("connected", extra={"account": connection.account, "role": connection.role})
        self.report("only an Event connection is open, and sending needs an API or a Universal one")
        if connection.can_send:
            self._callable.set()
            self.directory.connected()

    async def _take(self, connection: Connection, raw: str | bytes) -> None:
        try:
            frame = read_frame(raw)
            if frame.post_type is None:
                self._take_answer(connection, frame)
                return
            if not self._is_ours(connection, frame):
                return
            self._note_presence(connection, frame)
            if frame.post_type == "notice":
                self.directory.note(frame)
            event = read_event(frame, connection.account or self.account.number, pokes=self._config.pokes)
        except ValueError as error:
            self._log.warning("skipped a malformed frame", extra={"error": error, "size": len(raw)})
            return
        if event and self._is_allowed(event):
            await self._link.receive(event)

    def _take_answer(self, connection: Connection, frame: Frame) -> None:
        if echo := text(frame.echo):
            # A late answer can come on another connection, or after a restart, so the echo itself names the part.
            late = not connection.settle(echo, frame) and echo.partition(":")[2]
            if late and (receipt := read_answer(frame)).status == "sent":
                self._link.remember(late, receipt)
        elif frame.retcode in REFUSALS and not connection.account:
            connection.drop(WRONG_TOKEN)  # NapCat's server completes the handshake first
        else:
            raise ValueError("it has neither a post_type nor an echo")

    def _is_ours(self, connection: Connection, frame: Frame) -> bool:
        claimant = number(frame.self_id)
        if not claimant or claimant == connection.account:
            return True
        refusal = self.account.claim(claimant)
        if refusal is None:
            connection.account = claimant
            self._greet(connection)
        elif connection.account:
            self._log.warning("skipped an event: %s", refusal)
        else:
            connection.drop(refusal)
        return refusal is None

    def _note_presence(self, connection: Connection, frame: Frame) -> None:
        """QQ can log an account out while its client stays connected. Replies then wait."""
        online = True if frame.post_type == "message" else table(frame.status).get("online")
        if isinstance(online, bool) and online != connection.online:
            connection.online = online
            self._log.warning("the account is online again" if online else "the account is offline. Log it in to QQ")
            self.report("the account is offline")

    def _is_allowed(self, event: Inbound) -> bool:
        group = "" if event.private else event.chat_id.removeprefix("group:")
        return self._config.allowed.admit(event.chat_id, group, event.sender.id, self._log)
