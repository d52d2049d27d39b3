"""The dashboard's page of the audit log."""

from collections.abc import Sequence
from dataclasses import dataclass

from hubbub.plugins.common.paging import NO_MATCH, ROWS, TIME, WHO, scanned, search_form, short, written
from hubbub.plugins.tools.sandbox.audit.log import ENTRIES, StoredAudit
from hubbub.schemas import Audit, AuditEntry, Page, Phrase
from hubbub.schemas import pages as ui

SEARCHED = 2000  # entries for each page of a search

_KINDS = {
    "": Phrase("all", "全部"),
    "call": Phrase("call", "调用"),
    "denial": Phrase("denial", "拒绝"),
    "approval": Phrase("approval", "审批"),
    "config": Phrase("config", "配置"),
    "dashboard": Phrase("dashboard", "控制台"),
}
_TONES: dict[str, ui.Tone] = {"ok": "good", "approved": "good", "asked": "busy", "new": "", "changed": ""}


@dataclass(frozen=True)
class AuditPage(Page):
    name = "audit"
    title = Phrase("Audit log", "审计日志")
    section = "safety"

    log: StoredAudit
    _opened: Audit

    async def show(self, visit: ui.Visit) -> Sequence[ui.Widget]:
        kind, word = visit["kind"], visit["q"].strip().casefold()
        found, more = await scanned(
            self.log.store, ENTRIES, (), visit, reverse=True, rows=SEARCHED if kind or word else ROWS
        )
        entries = [
            entry
            for entry in (stored.value for stored in found)
            if kind in ("", entry.kind) and word in f"{entry.user} {entry.tool} {entry.chat} {entry.code}".casefold()
        ]
        more = {"after": written((entries[ROWS - 1].id,))} if len(entries) > ROWS else more
        rows = [_row(await self.log.whole(entry)) for entry in entries[:ROWS]]
        columns = [TIME, Phrase("What", "事件"), WHO, Phrase("Details", "详情")]
        kinds = ui.Field("kind", Phrase("Kind", "类型"), kind, "choice", [*_KINDS.items()])
        hint = Phrase("A user, a tool, a chat or a code", "用户、工具、聊天或编号")
        return [search_form(visit, hint, kinds), ui.Listing("", columns, rows, NO_MATCH, more)]


def _row(entry: AuditEntry) -> Sequence[ui.Cell]:
    return [
        ui.When(entry.time),
        [_KINDS.get(entry.kind, entry.kind), ui.Badge(entry.outcome, _TONES.get(entry.outcome, "bad"))],
        ", ".join([entry.user, *entry.others]),
        short(" ".join([entry.tool, entry.arguments, entry.detail]), 1000),
    ]
