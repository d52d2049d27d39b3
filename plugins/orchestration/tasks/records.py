"""What `tasks` stores."""

from dataclasses import dataclass

from msgspec.structs import replace

from hubbub.kernel import Instance
from hubbub.plugins.common.spans import DAY
from hubbub.plugins.orchestration.tasks.settings import Config
from hubbub.schemas import (
    OPERATOR,
    Batch,
    Chat,
    Clock,
    Key,
    Lane,
    Leases,
    Namespace,
    Provenance,
    Store,
    Stored,
    Table,
    Task,
)

NAMESPACE = Namespace("tasks")
TASKS = Table("tasks", "tasks", Task, personal=True)  # (chat, task)
QUEUE = Table("tasks", "queue", Lane)  # (partition, task): until its turn is over and its result passed on
LOAD = Table("tasks", "load", bool, personal=True)  # (a command's partition or "", user, task): while it is open


def lane_of(task: Task) -> Lane:
    """Each task has its own, so it holds up nobody, and stopping it stops nothing else."""
    return Lane(task.agent_name, replace(task.chat, aside=task.task_id), task.askers[0].id)


@dataclass(frozen=True)
class Records:
    config: Config
    instance: Instance
    store: Store
    leases: Leases
    clock: Clock

    async def get(self, chat: Chat, task_id: str) -> Stored[Task] | None:
        return await self.store.get(TASKS, (chat.scope.id, task_id), audience=OPERATOR)

    async def load(self, task: Task) -> int:
        """The open tasks of its busiest asker, counted up to the limit."""
        most = self.config.max_open_per_sender
        return max([len(await self.store.scan(LOAD, key, limit=most, audience=OPERATOR)) for key in self._askers(task)])

    def add(self, batch: Batch, task: Task, provenance: Provenance) -> None:
        self._put(batch, task, provenance)
        for asker in self._askers(task):
            batch.put(LOAD, (*asker, task.task_id), True, provenance=provenance, expires=self._expiry(task))
        if task.task_type != "todo":
            key = self.leases.partition(task.chat), task.task_id
            batch.put(QUEUE, key, lane_of(task), expires=self._expiry(task))

    def change(self, batch: Batch, stored: Stored[Task], task: Task) -> Task:
        """The batch fails if the task has been changed or erased since it was read."""
        task = task if task.status == stored.value.status else replace(task, changed_at=self.clock.now())
        batch.expect(TASKS, stored.key, stored.version)
        self._put(batch, task, stored.provenance)
        for asker in () if task.is_open else self._askers(task):
            batch.delete(LOAD, (*asker, task.task_id))
        return task

    def _put(self, batch: Batch, task: Task, provenance: Provenance | None) -> None:
        batch.put(TASKS, (task.chat.scope.id, task.task_id), task, provenance=provenance, expires=self._expiry(task))

    def _askers(self, task: Task) -> list[Key]:
        """What a killed command left open must not count against the next."""
        place = "" if self.instance.serving else self.leases.partition(task.chat)
        return [(place, f"{task.chat.adapter}:{asker.id}") for asker in task.askers]

    def _expiry(self, task: Task) -> float | None:
        return None if task.is_open and self.instance.serving else self.clock.now() + self.config.keep_days * DAY
