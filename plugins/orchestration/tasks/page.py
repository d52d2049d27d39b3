"""The dashboard's page of the tasks that chats have asked for."""

from collections.abc import Sequence
from dataclasses import dataclass

from hubbub.plugins.common import paging
from hubbub.plugins.orchestration.tasks.records import TASKS
from hubbub.schemas import Page, Phrase, Store, Stored, Task, Tasks
from hubbub.schemas import pages as ui


@dataclass(frozen=True)
class TasksPage(Page):
    name = "tasks"
    title = Phrase("Chats' tasks", "聊天任务")
    section = "work"
    refresh_seconds = 3

    store: Store
    tasks: Tasks

    async def show(self, visit: ui.Visit) -> Sequence[ui.Widget]:
        found, more = await paging.scanned(self.store, TASKS, (), visit, reverse=True)
        columns: list[ui.Words] = [paging.TIME, paging.TEXT, paging.CHAT, paging.STATUS, ""]
        return [ui.Listing("", columns, [*map(_row, found)], Phrase("No task yet.", "还没有任务。"), more)]

    async def act(self, visit: ui.Visit, deed: ui.Deed) -> ui.Done:
        await self.tasks.update((await paging.found_at(self.store, TASKS, (), deed["key"])).value, status="CANCELLED")
        return ui.Done(Phrase("Cancelled.", "已取消。"))


def _row(stored: Stored[Task]) -> Sequence[ui.Cell]:
    task = stored.value
    return [
        ui.When(task.created_at),
        f"{task.agent_name}: {paging.short(task.text)}",
        task.chat.scope.id,
        [paging.badge(task.status), paging.short(task.reason or task.result)],
        ui.Act(paging.CANCEL, "cancel", {"key": paging.written(stored.key)}, tone="bad") if task.is_open else "",
    ]
