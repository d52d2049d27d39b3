"""The dashboard's page of the messages that could not be sent."""

from collections.abc import Sequence
from dataclasses import dataclass

from hubbub.plugins.common.paging import (
    CHAT,
    DELETE,
    DELETED,
    RETRY,
    SURE,
    TEXT,
    TIME,
    badge,
    found_at,
    scanned,
    short,
    written,
)
from hubbub.plugins.conversation.send_queue.dead import settle
from hubbub.plugins.conversation.send_queue.records import DEAD, DeadLetter
from hubbub.schemas import Outbox, Page, Phrase, Store, Stored, plain_text
from hubbub.schemas import pages as ui


@dataclass(frozen=True)
class UnsentPage(Page):
    name = "dead-letters"
    title = Phrase("Dead letters", "死信")
    section = "work"
    refresh_seconds = 3

    store: Store
    _opened: Outbox

    async def show(self, visit: ui.Visit) -> Sequence[ui.Widget]:
        found, more = await scanned(self.store, DEAD, (), visit)
        columns: list[ui.Words] = [TIME, CHAT, TEXT, Phrase("Why it was not sent", "未发送的原因"), ""]
        empty = Phrase("Every message got through.", "所有消息都已送达。")
        return [ui.Listing("", columns, [*map(_row, sorted(found, key=lambda each: each.value.time))], empty, more)]

    async def act(self, visit: ui.Visit, deed: ui.Deed) -> ui.Done:
        await settle(self.store, await found_at(self.store, DEAD, (), deed["key"]), retry=deed.action == "retry")
        return ui.Done(Phrase("It is queued again.", "已重新排队。") if deed.action == "retry" else DELETED)


def _row(stored: Stored[DeadLetter]) -> Sequence[ui.Cell]:
    letter, which = stored.value, {"key": written(stored.key)}
    buttons = [ui.Act(RETRY, "retry", which), ui.Act(DELETE, "delete", which, SURE, "bad")]
    return [
        ui.When(letter.time),
        letter.part.chat.scope.id,
        short(plain_text(letter.part.segments)) or letter.part.operation,
        letter.receipt.reason or letter.receipt.status,
        buttons if stored.due is None else badge("retry"),
    ]
