"""One attempt to get a part to its adapter, and what the adapters say of themselves."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import trio
from msgspec.structs import replace

from hubbub.kernel import Extensions, Instance
from hubbub.plugins.conversation.send_queue.settings import Config
from hubbub.plugins.conversation.send_queue.shape import Shaper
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
    plain_text,
)

STATUS_SECONDS = 15  # an adapter reports every ten
TYPING_SECONDS = 2

_FITS_ANYWHERE = re.compile(r"[^\n*_`#\[<]{0,100}")


@dataclass
class Courier:
    config: Config
    instance: Instance
    agents: Sequence[Extensions]
    bus: Bus
    clock: Clock

    def __post_init__(self) -> None:
        self.reconnected = trio.Event()
        self._statuses: dict[str, AdapterStatus] = {}
        self._heard, self._patient_until = trio.Event(), trio.current_time() + STATUS_SECONDS

    def capabilities(self, chat: Chat) -> Capabilities:
        status = self._statuses.get(chat.adapter)
        return status.capabilities if status else Capabilities()

    def knows(self, chat: Chat) -> bool:
        return chat.adapter in self._statuses

    def shaper(self, chat: Chat) -> Shaper:
        """For an adapter that has said nothing, nothing is cut, so no guess is ever stored."""
        config = self.config if self.knows(chat) else self.config.model_copy(update={"segments": False})
        return Shaper(config, self.capabilities(chat))

    async def await_status(self, part: Part) -> None:
        """After a start, wait to hear how the part must be shaped, unless it is the same on every platform."""
        if self.knows(part.chat) or (part.chat.private and _FITS_ANYWHERE.fullmatch(plain_text(part.segments))):
            return
        with trio.move_on_at(self._patient_until):
            while not self.knows(part.chat):
                await self._heard.wait()

    async def hear(self, subject: str, status: AdapterStatus) -> None:
        adapter = subject.split(".")[1]
        if any(adapter in extensions.agent.plugins for extensions in self.agents):
            before, self._statuses[adapter] = self._statuses.get(adapter), status
            if not before:
                self._heard.set()
                self._heard = trio.Event()
            if status.connected and not (before and before.connected):
                self.reconnected.set()
                self.reconnected = trio.Event()

    async def attempt(self, part: Part) -> Receipt:
        try:
            # It may have left the config since it spoke.
            extensions = next((found for found in self.agents if found.agent.id == part.agent), None)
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

    async def show_typing(self, coming: Part) -> None:
        """Best effort. It has no content, so it passes no middleware."""
        if "typing" in self.capabilities(coming.chat).operations:
            with trio.move_on_after(TYPING_SECONDS):
                await self._request(
                    replace(coming, id=f"{coming.id}/typing", operation="typing", segments=(), final=False)
                )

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
