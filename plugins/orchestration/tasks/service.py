"""The `Tasks` service: what may be submitted, and what may be changed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from hubbub.plugins.orchestration.tasks.crew import Crew, Worker, attempt_id
from hubbub.plugins.orchestration.tasks.records import TASKS, Records
from hubbub.plugins.orchestration.tasks.runner import Runner
from hubbub.schemas import (
    Audience,
    Batch,
    Chat,
    InputError,
    Message,
    Provenance,
    Task,
    TaskStatus,
    TurnArchive,
    Turns,
)


@dataclass(frozen=True)
class StoredTasks:
    records: Records
    crew: Crew
    runner: Runner

    async def submit(self, batch: Batch, task: Task, provenance: Provenance) -> None:
        config = self.records.config
        _check_priority(task.priority)
        if not self.crew.takes_tasks(task.agent_name):
            raise InputError(f"The agent {task.agent_name} takes no tasks here.")
        if len(task.lineage) >= config.max_depth:
            raise InputError(f"Tasks nest at most {config.max_depth} deep. Do this yourself.")
        if await self.records.load(task) >= config.max_open_per_sender:
            raise InputError(
                f"The sender has {config.max_open_per_sender} open tasks, the most allowed. End one first."
            )
        await self._check_needs(task)
        if worker := self.crew.workers.get(task.agent_name):  # a dry run: what the inbox would refuse fails now
            worker.turns.submit(Batch(), self.crew.message(task))
        sources = [await self.records.get(task.chat, task_id) for task_id in (*task.needs, *task.lineage[-1:])]
        provenance = Provenance.derived([provenance, *(s.provenance for s in sources if s and s.provenance)])
        self.records.add(batch, replace(task, changed_at=task.created_at), provenance)
        batch.after_commit(partial(self.runner.nudge, task.chat))

    async def _check_needs(self, task: Task) -> None:
        """A task needs only older ones, so there is no cycle but through a turn that waits for it."""
        ahead, seen = list(task.needs), set(task.needs)
        while ahead:
            stored = await self.records.get(task.chat, task_id := ahead.pop())
            if task_id in task.needs and not stored:
                raise InputError(f"There is no task {task_id!r} in this chat.")
            if not stored or (need := stored.value).status == "COMPLETED":
                continue
            if not need.is_open:
                raise InputError(f"It needs the task {task_id}, which is {need.status}.")
            if task.awaited_by and (task_id in task.lineage or need.task_type == "todo"):
                raise InputError(f"It needs the task {task_id}, which cannot end while you wait.")
            ahead += set(need.needs) - seen
            seen |= set(need.needs)

    async def get(self, chat: Chat, task_id: str, audience: Audience) -> Task | None:
        stored = await self.records.store.get(TASKS, (chat.scope.id, task_id), audience=audience)
        return stored.value if stored else None

    async def recent(self, chat: Chat, audience: Audience, limit: int, before: str | None = None) -> Sequence[Task]:
        prefix = (chat.scope.id,)
        after = (*prefix, before) if before else None
        page = await self.records.store.scan(TASKS, prefix, after=after, limit=limit, reverse=True, audience=audience)
        return [stored.value for stored in page]

    async def update(
        self, task: Task, *, status: TaskStatus | None = None, priority: int | None = None, result: str = ""
    ) -> Task:
        while stored := await self.records.get(task.chat, task.task_id):
            if not (task := stored.value).is_open:
                if task.status == status:
                    return task
                raise InputError(f"The task has ended as {task.status}.")
            if status not in (None, "CANCELLED", *(("COMPLETED", "FAILED") if task.task_type == "todo" else ())):
                raise InputError("A task that an agent runs ends by itself. It can only be cancelled.")
            if priority is not None:
                task = replace(task, priority=_check_priority(priority))
            if status:
                task = replace(task, status=status, result=result, reason="")
            task = self.records.change(batch := Batch(), stored, task)
            if await self.records.store.commit_each([batch]) != [None]:
                self.runner.nudge(task.chat)
                return task
        raise InputError("The task is gone.")

    async def may_run(self, message: Message) -> bool:
        task_id = message.chat.aside
        if not task_id or not message.id.startswith(f"{task_id}/"):
            return True
        if not (stored := await self.records.get(message.chat, task_id)) or (task := stored.value).status != "RUNNING":
            return False
        return message.id == attempt_id(task) and message.asked_with == self.crew.roles(task)

    @contextmanager
    def worker(self, agent: str, turns: Turns, archive: TurnArchive) -> Iterator[None]:
        self.crew.workers[agent] = Worker(turns, archive)
        try:
            yield
        finally:
            del self.crew.workers[agent]


def _check_priority(priority: int) -> int:
    if not 0 <= priority <= 9:
        raise InputError("A priority is 0 to 9.")
    return priority
