"""The dashboard's page of schedules."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

from hubbub.plugins.common import paging
from hubbub.plugins.social.scheduler.planner import Change, Refusal, changed_by
from hubbub.plugins.social.scheduler.records import SCHEDULES, Schedule, Schedules
from hubbub.schemas import InputError, Page, Phrase, Stored
from hubbub.schemas import pages as ui


@dataclass(frozen=True)
class SchedulesPage(Page):
    name = "schedules"
    title = Phrase("Schedules", "定时任务")
    section = "work"
    refresh_seconds = 5

    schedules: Schedules

    async def show(self, visit: ui.Visit) -> Sequence[ui.Widget]:
        found, more = await paging.scanned(self.schedules.store, SCHEDULES, (self.schedules.agent.id,), visit)
        columns: list[ui.Words] = [
            paging.TEXT,
            paging.CHAT,
            Phrase("Next run", "下次执行"),
            Phrase("Runs", "已执行"),
            "",
        ]
        empty = Phrase("Nobody has scheduled anything.", "还没有定时任务。")
        return [ui.Listing("", columns, [*map(_row, found)], empty, more)]

    async def act(self, visit: ui.Visit, deed: ui.Deed) -> ui.Done:
        own, now = self.schedules, self.schedules.clock.now()
        stored = await paging.found_at(own.store, SCHEDULES, (own.agent.id,), deed["key"])
        how: Change | None = next((each for each in get_args(Change) if each == deed.action), None)
        if not how:
            raise InputError(f"a schedule cannot {deed.action}.")
        try:
            await own.change(stored.value, lambda schedule: changed_by(schedule, how, now, now))
        except Refusal as refusal:
            raise InputError(refusal.phrase.to(visit.language)) from None
        return ui.Done(paging.DELETED if how == "delete" else paging.SAVED)


def _row(stored: Stored[Schedule]) -> Sequence[ui.Cell]:
    schedule, which = stored.value, {"key": paging.written(stored.key)}
    coming, buttons = schedule.timing.next, [ui.Act(Phrase("Run now", "立即执行"), "run", which)]
    if coming is not None:
        pause = ui.Act(Phrase("Pause", "暂停"), "pause", which)
        buttons.append(ui.Act(Phrase("Resume", "恢复"), "resume", which) if schedule.paused else pause)
    when = (
        paging.badge("completed") if coming is None else paging.badge("paused") if schedule.paused else ui.When(coming)
    )
    return [
        paging.short(schedule.text),
        f"{schedule.chat.scope.id}\n{', '.join(asker.name or asker.id for asker in schedule.askers)}",
        [when, schedule.timing.cron or ""],
        str(schedule.runs),
        [*buttons, ui.Act(paging.DELETE, "delete", which, paging.SURE, "bad")],
    ]
