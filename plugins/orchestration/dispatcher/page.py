"""The dashboard's page of dispatched tasks."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from hubbub.plugins.common import paging
from hubbub.plugins.orchestration.dispatcher.records import BY_AGE, DEAD
from hubbub.schemas import Dispatcher, InputError, Page, Phrase, Store, TaskReport
from hubbub.schemas import pages as ui

LONGEST = 20_000

_TRIES = Phrase("Attempts", "尝试次数")


@dataclass(frozen=True)
class DispatchedPage(Page):
    name = "dispatched"
    title = Phrase("Dispatched tasks", "分派任务")
    section = "work"
    refresh_seconds = 2

    store: Store
    dispatcher: Dispatcher

    async def show(self, visit: ui.Visit) -> Sequence[ui.Widget]:
        if visit["task"]:
            if not (task := await self.dispatcher.get(visit["task"])):
                raise InputError(paging.GONE)
            facts: list[tuple[ui.Words, ui.Cell]] = [*zip(_COLUMNS, _row(task), strict=True)]
            data = {Phrase("Inputs", "输入"): task.input_data, Phrase("Outputs", "输出"): task.outputs}
            shown = (
                ui.Code(name, json.dumps(value, ensure_ascii=False, indent=2)[:LONGEST]) for name, value in data.items()
            )
            return [ui.Toolbar([paging.BACK]), ui.Facts(task.task_id, facts), *shown]
        found, more = await paging.scanned(self.store, DEAD if visit["dead"] else BY_AGE, (), visit, reverse=True)
        rows = [_row(task) for stored in found if (task := await self.dispatcher.get(stored.key[1]))]
        other = (
            paging.BACK
            if visit["dead"]
            else ui.Goto(Phrase("Only those that used up their tries", "只看重试耗尽的任务"), {"dead": "1"})
        )
        return [ui.Toolbar([other]), ui.Listing("", _COLUMNS, rows, Phrase("No task.", "没有任务。"), more)]

    async def act(self, visit: ui.Visit, deed: ui.Deed) -> ui.Done:
        task = await (self.dispatcher.retry if deed.action == "retry" else self.dispatcher.cancel)(deed["task"])
        return ui.Done(paging.badge(task.status).text)


_COLUMNS: list[ui.Words] = [paging.TIME, Phrase("Task", "任务"), paging.STATUS, _TRIES, ""]


def _row(task: TaskReport) -> Sequence[ui.Cell]:
    which, gist = (
        {"task": task.task_id},
        " ".join(each[:200] for each in task.input_data.values() if isinstance(each, str)),
    )
    retry = ui.Act(paging.RETRY, "retry", which) if task.status == "FAILED" else ""
    return [
        ui.When(task.created_at),
        [ui.Goto(": ".join(filter(None, [task.agent_name, task.task_type])), which), paging.short(gist, 80)],
        [paging.badge(task.status), paging.short(task.error)],
        str(task.attempts),
        ui.Act(paging.CANCEL, "cancel", which, tone="bad") if task.is_open else retry,
    ]
