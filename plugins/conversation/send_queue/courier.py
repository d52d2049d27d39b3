"""One attempt to get a part to its adapter, and what the adapters say of themselves."""

from collections.abc import Sequence
from dataclasses import dataclass

import trio

from hubbub.kernel import Extensions, Instance
from hubbub.plugins.conversation.send_queue.settings import Config
from hubbub.schemas import (
    SEND,
    AdapterStatus,
    Bus,
    BusRejected,
    BusTimeout,
    BusUnavailable,
    Capabilities,
    Chat,
    Clock,
    Denied,
    Part,
    PartSent,
    Receipt,
    SendRequest,
)


@dataclass
class Courier:
    config: Config
    instance: Instance
    agents: Sequence[Extensions]
    bus: Bus
    clock: Clock

    def __post_init__(self) -> None:
        self.reconnected = trio.Event()
        self._extensions = {extensions.agent.id: extensions for extensions in self.agents}
        self._statuses: dict[str, AdapterStatus] = {}

    def capabilities(self, chat: Chat) -> Capabilities:
        status = self._statuses.get(chat.adapter)
        return status.capabilities if status else Capabilities()

    async def hear(self, subject: str, status: AdapterStatus) -> None:
        adapter = subject.split(".")[1]
        if any(adapter in extensions.agent.plugins for extensions in self.agents):
            before, self._statuses[adapter] = self._statuses.get(adapter), status
            if status.connected and not (before and before.connected):
                self.reconnected.set()
                self.reconnected = trio.Event()

    async def attempt(self, part: Part) -> Receipt:
        try:
            extensions = self._extensions.get(part.agent)  # it may have left the config since it spoke
            receipt = await (extensions.through(SEND, part, self._request) if extensions else self._request(part))
            if not isinstance(receipt, Receipt):
                raise TypeError(f"it returned {receipt!r}, and no Receipt")
        except Denied as denial:
            receipt = Receipt(status="rejected", reason=str(denial))
        except Exception as error:
            self.instance.log.exception("send middleware failed", extra={"part": part.id})
            receipt = Receipt(status="rejected", reason=f"middleware failed: {error}")
        event = PartSent(correlation_id=part.turn_id, causation_id=receipt.id, part=part, receipt=receipt)
        self.bus.emit(f"send.{part.agent}.{receipt.status}", event)
        return receipt

    async def _request(self, part: Part) -> Receipt:
        chat, timeout = part.chat, self.config.timeout_seconds
        request = SendRequest(
            correlation_id=part.turn_id,
            part_id=part.id,
            deadline=self.clock.now() + timeout,
            chat_id=chat.id,
            thread=chat.thread,
            private=chat.private,
            operation=part.operation,
            segments=part.segments,
            target_id=part.target_id,
            reaction=part.reaction,
            draft=part.draft,
            final=part.final,
        )
        try:
            return await self.bus.request(f"adapter.{chat.adapter}.send", request, Receipt, timeout)
        except BusUnavailable as error:
            return Receipt(status="retry", reason=str(error))
        except BusTimeout as error:
            return Receipt(status="unknown", reason=str(error))
        except BusRejected as error:
            return Receipt(status="rejected", reason=str(error))
