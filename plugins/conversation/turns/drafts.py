"""Streaming a reply: one stored draft, and then edits that are coalesced and not stored."""

from collections.abc import Awaitable, Callable

import trio
from msgspec.structs import replace

from hubbub.schemas import Capabilities, Outbox, Part, Receipt, Text

EDIT_SECONDS = 5


class Draft:
    def __init__(self, outbox: Outbox, capabilities: Capabilities) -> None:
        self._outbox = outbox
        self._interval = capabilities.edit_interval_seconds if "edit" in capabilities.operations else None
        self._shows_tentative = capabilities.private_drafts
        self._text = ""
        self._changed = trio.Event()

    @property
    def wanted(self) -> bool:
        return self._interval is not None

    def update(self, text: str, tentative: bool) -> None:
        if text.strip() and text != self._text and (self._shows_tentative or not tentative):
            self._text = text
            self._changed.set()

    async def show(self, blank: Part, post: Callable[[Part], Awaitable[None]]) -> None:
        """Run until cancelled. `post` stores the draft, unless the turn did before it was resumed."""
        first = replace(blank, segments=await self._next(), draft=True)
        await post(first)
        while True:
            edit = replace(first, operation="edit", target_part=first.id, segments=await self._next())
            # Shielded, so that no edit is still on its way when the final text goes out.
            receipt = Receipt(status="unknown")
            with trio.move_on_after(EDIT_SECONDS, shield=True):
                receipt = await self._outbox.revise(edit)
            if receipt.status == "retry":
                self._changed.set()
                await trio.sleep(max(receipt.retry_after, 0))

    async def _next(self) -> tuple[Text]:
        """The pause comes first, so a quick reply needs no draft at all."""
        await self._changed.wait()
        await trio.sleep(self._interval or 0)
        self._changed = trio.Event()
        return (Text(self._text),)
