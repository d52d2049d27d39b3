"""A chat platform in memory, which speaks the adapter protocol."""

import math
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

import trio

from hubbub.kernel import Instance
from hubbub.schemas import AdapterStatus, Bus, Capabilities, Inbound, Receipt, Segment, SendRequest, plain_text


@dataclass
class Sent:
    """A message of the bot's, as it stands after its edits."""

    id: str
    chat_id: str
    segments: tuple[Segment, ...]
    draft: bool = False

    @property
    def text(self) -> str:
        return plain_text(self.segments)


class FakeChat:
    BOT_ID = "bot"

    def __init__(self, capabilities: Capabilities | None = None) -> None:
        self.capabilities = capabilities or Capabilities(quotes=True, mentions=True, private_chat="{id}")
        self.requests: list[SendRequest] = []
        """Each request that reached the platform, refused ones too."""
        self.sent: list[Sent] = []
        self.receipts: deque[Receipt | None] = deque()
        """Receipts to give in place of sending, one for each request. None lets its request through."""
        self._done: dict[str, Receipt] = {}
        self._link: tuple[Bus, str] | None = None

    def texts(self, chat_id: str | None = None) -> list[str]:
        return [message.text for message in self.sent if chat_id in (None, message.chat_id)]

    def announce(self) -> None:
        """Emit a status, as after a change to `capabilities`."""
        if self._link:
            bus, subject = self._link
            bus.emit(f"{subject}.status", AdapterStatus(connected=True, capabilities=self.capabilities))

    async def deliver(self, *events: Inbound) -> None:
        if not self._link:
            raise RuntimeError("the bot is not running, or no agent lists `chat`")
        bus, subject = self._link
        await bus.publish(f"{subject}.in", events)

    @asynccontextmanager
    async def connected(self, bus: Bus, instance: Instance) -> AsyncIterator["FakeChat"]:
        subject = f"adapter.{instance.id}"
        self._link, self._done = (bus, subject), {}  # as a real adapter, it forgets part ids when it restarts
        try:
            async with bus.respond(f"{subject}.send", SendRequest, self._send), trio.open_nursery() as nursery:
                self.announce()
                nursery.start_soon(self._announce_again)
                yield self
                nursery.cancel_scope.cancel()
        finally:
            self._link = None

    async def _announce_again(self) -> None:
        """For a queue that starts after us. A real adapter has its heartbeat, which would slow a mock clock."""
        await trio.sleep(1e-6)
        self.announce()

    def _too_long(self, text: str) -> bool:
        sizes = {"characters": len(text), "utf16": len(text.encode("utf-16-le")) // 2, "bytes": len(text.encode())}
        return sizes[self.capabilities.length_unit] > (self.capabilities.max_length or math.inf)

    async def _send(self, _: str, request: SendRequest) -> Receipt:
        if known := self._done.get(request.part_id):
            return known
        self.requests.append(request)
        if self.receipts and (scripted := self.receipts.popleft()):
            return scripted
        target = next((message for message in self.sent if message.id == request.target_id), None)
        if request.operation not in self.capabilities.operations:
            return Receipt(status="rejected", reason=f"cannot {request.operation}")
        if request.operation == "typing":
            return Receipt(status="sent")
        if self._too_long(plain_text(request.segments)):
            return Receipt(status="rejected", reason="the message is too long")
        if request.operation == "send":
            self.sent.append(
                target := Sent(f"sent-{len(self.requests)}", request.chat_id, request.segments, request.draft)
            )
        elif not target:
            return Receipt(status="rejected", reason="no such message")
        elif request.operation == "edit":
            target.segments, target.draft = request.segments, request.draft
        elif request.operation == "delete":
            self.sent.remove(target)
        receipt = self._done[request.part_id] = Receipt(status="sent", message_id=target.id)
        return receipt
