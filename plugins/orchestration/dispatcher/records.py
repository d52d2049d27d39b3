"""What the dispatcher stores. Each change of a task is one batch, with all that follows from it."""

from dataclasses import dataclass, field
from functools import partial

import trio
from msgspec.structs import replace

from hubbub.plugins.common.spans import DAY
from hubbub.plugins.orchestration.dispatcher import life
from hubbub.plugins.orchestration.dispatcher.life import Entry
from hubbub.plugins.orchestration.dispatcher.settings import Config
from hubbub.schemas import (
    ABSENT,
    OPERATOR,
    Batch,
    Bus,
    Clock,
    Erasable,
    Key,
    Log,
    Namespace,
    Provenance,
    Store,
    Stored,
    Table,
    TaskChanged,
    Value,
)

CLAIM_SECONDS = 10


class Ticket(Value, frozen=True):
    """It is valid while its position is its task's version: the two are written in one batch."""

    task_id: str
    since: float


NAMESPACE = Namespace("dispatcher")
TASKS = Table("dispatcher", "tasks", Entry, personal=True)  # (task,)
QUEUES = Log("dispatcher", "queues", Ticket)  # (agent or "", action, priority)
TIMERS = Table("dispatcher", "timers", bool)  # (task,): due when a claim lapses, or a back-off ends
CALLBACKS = Table("dispatcher", "callbacks", int)  # (task,): attempts so far; due at the next
BY_AGE = Table("dispatcher", "by_age", bool)  # (when it was made, task)
DEAD = Table("dispatcher", "dead", bool)  # as BY_AGE


@dataclass
class Records(Erasable):
    config: Config
    store: Store
    bus: Bus
    clock: Clock
    changed: trio.Event = field(default_factory=trio.Event, init=False)
    """Set, and replaced, whenever this process hears of a change."""
    queued: trio.Event = field(default_factory=trio.Event, init=False)
    """Set once this process has put a task in a queue."""

    async def get(self, task_id: str) -> Stored[Entry] | None:
        return await self.store.get(TASKS, (task_id,), audience=OPERATOR)

    async def add(self, entry: Entry, provenance: Provenance) -> Stored[Entry] | None:
        return await self._commit(Batch(), entry, ABSENT, provenance)

    async def change(self, stored: Stored[Entry], entry: Entry, batch: Batch | None = None) -> Stored[Entry] | None:
        """None if it has changed since it was read."""
        batch = batch or Batch()
        if stored.value.queued:
            batch.remove(QUEUES, stored.value.queue, stored.version)
        if entry.task.status != stored.value.task.status:
            entry = replace(entry, task=replace(entry.task, changed_at=self.clock.now()))
            if entry.task.callback_url and not entry.task.is_open:
                entry = replace(entry, callback="pending")
                batch.put(CALLBACKS, stored.key, 0, due=self.clock.now())
        return await self._commit(batch, entry, stored.version, stored.provenance)

    async def renew(self, claim: Stored[Entry]) -> bool:
        batch = Batch()
        batch.expect(TASKS, claim.key, claim.version)
        batch.put(TIMERS, claim.key, True, due=self.clock.now() + CLAIM_SECONDS)
        return await self.store.commit_each([batch]) != [None]

    async def erase(self, user: str) -> int:
        """A worker then finds its task gone, and stops it."""
        return await self.store.erase(TASKS, (), user)

    def notify(self) -> None:
        self.changed.set()
        self.changed = trio.Event()

    async def _commit(
        self, batch: Batch, entry: Entry, version: int, provenance: Provenance | None
    ) -> Stored[Entry] | None:
        task, now = entry.task, self.clock.now()
        key, expires = (task.task_id,), None if task.is_open else task.changed_at + self.config.keep_days * DAY
        batch.expect(TASKS, key, version)
        batch.put(TASKS, key, entry, provenance=provenance, expires=expires)
        batch.put(BY_AGE, age := _age(entry), True, expires=expires)
        if entry.dead:
            batch.put(DEAD, age, True, expires=expires)
        else:
            batch.delete(DEAD, age)
        if entry.queued:
            batch.append(QUEUES, entry.queue, Ticket(task.task_id, now))
            batch.after_commit(lambda: self.queued.set())
        if task.is_open and not entry.queued:
            wait = CLAIM_SECONDS if task.status == "RUNNING" else life.pause(entry.failures, self.config.retry_seconds)
            batch.put(TIMERS, key, True, due=now + wait)
        else:
            batch.delete(TIMERS, key)
        event = TaskChanged(correlation_id=task.task_id, task_id=task.task_id, status=task.status)
        batch.after_commit(partial(self.bus.emit, f"task.changed.{task.status.lower()}", event))
        batch.after_commit(self.notify)
        (revision,) = await self.store.commit_each([batch])
        return Stored(key, entry, revision, provenance) if revision else None


def _age(entry: Entry) -> Key:
    return f"{entry.task.created_at:020.6f}", entry.task.task_id
