"""The dashboard's page of the calls that wait for approval."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from hubbub.plugins.common.paging import TIME, WHO, scanned
from hubbub.plugins.tools.sandbox.answers import APPROVED, NO_REQUEST, PENDING, REFUSED, Answers, Pending
from hubbub.plugins.tools.sandbox.asking import BUTTONS
from hubbub.schemas import AuditEntry, Clock, InputError, Page, Phrase, TurnArchive
from hubbub.schemas import pages as ui

AT_A_TIME = 200


@dataclass(frozen=True)
class ApprovalsPage(Page):
    name = "approvals"
    title = Phrase("Approvals", "审批")
    section = "safety"
    refresh_seconds = 2

    answers: Answers
    archive: TurnArchive
    clock: Clock

    async def show(self, visit: ui.Visit) -> Sequence[ui.Widget]:
        found, more = await scanned(self.answers.store, PENDING, (), visit, rows=AT_A_TIME)
        asked = [entry for stored in found if (entry := await self._waiting(stored.value))]
        rows = [_row(entry) for entry in sorted(asked, key=lambda entry: entry.time)]
        empty = Phrase("No call waits for approval.", "没有等待批准的调用。")
        log = ui.Goto(
            Phrase("Past decisions are in the audit log", "在审计日志中查看过往决定"), {"kind": "approval"}, "audit"
        )
        return [ui.Listing("", [TIME, WHO, Phrase("Call", "调用"), ""], rows, empty, more), ui.Toolbar([log])]

    async def _waiting(self, pending: Pending) -> AuditEntry | None:
        if pending.answered or pending.until < self.clock.now() or pending.entry.agent != self.answers.agent.id:
            return None
        turn = await self.archive.get(pending.entry.turn_id)
        return await self.answers.audit.get(pending.entry.id) if turn and not turn.outcome else None

    async def act(self, visit: ui.Visit, deed: ui.Deed) -> ui.Done:
        stored, approved = await self.answers.store.get(PENDING, (deed["code"],)), deed.action == "approve"
        if stored and await self._waiting(pending := stored.value):
            by = replace(pending.entry, user=visit.operator, others=())
            if await self.answers.decide(pending, by, approved):
                return ui.Done(APPROVED if approved else REFUSED)
        raise InputError(NO_REQUEST.to(visit.language))


def _row(entry: AuditEntry) -> Sequence[ui.Cell]:
    return [
        ui.When(entry.time),
        f"{', '.join([entry.user, *entry.others])}\n{entry.chat}",
        f"{entry.tool} {entry.arguments}\n{entry.detail}".strip(),
        [
            ui.Act(BUTTONS["approve"], "approve", {"code": entry.code}, tone="good"),
            ui.Act(BUTTONS["deny"], "deny", {"code": entry.code}, tone="bad"),
        ],
    ]
