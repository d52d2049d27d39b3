"""A chat platform in memory, which speaks the adapter protocol."""

from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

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
        self.capabilities = capabilities or Capabilities()
        self.requests: list[SendRequest] = []
        """Each request that reached the platform, refused ones too."""
        self.sent: list[Sent] = []
        self.receipts: deque[Receipt] = deque()
        """Receipts to give in place of sending, one for each request."""
        self._done: dict[str, Receipt] = {}
        self._link: tuple[Bus, str] | None = None

    def texts(self, chat_id: str | None = None) -> list[str]:
        return [message.text for message in self.sent if chat_id in (None, message.chat_id)]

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
            async with bus.respond(f"{subject}.send", SendRequest, self._send):
                bus.emit(f"{subject}.status", AdapterStatus(connected=True, capabilities=self.capabilities))
                yield self
        finally:
            self._link = None

    async def _send(self, _: str, request: SendRequest) -> Receipt:
        if known := self._done.get(request.part_id):
            return known
        self.requests.append(request)
        if self.receipts:
            return self.receipts.popleft()
        target = next((message for message in self.sent if message.id == request.target_id), None)
        if request.operation not in self.capabilities.operations:
            return Receipt(status="rejected", reason=f"cannot {request.operation}")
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
