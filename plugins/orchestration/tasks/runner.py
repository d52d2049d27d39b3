"""Running tasks. Each round compares a partition's queue with the store, so a restart needs no other recovery."""

import math
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass

import trio
from msgspec.structs import replace

from hubbub.plugins.orchestration.tasks import policy
from hubbub.plugins.orchestration.tasks.crew import Crew, attempt_id
from hubbub.plugins.orchestration.tasks.notices import notice
from hubbub.plugins.orchestration.tasks.records import QUEUE, Records, lane_of
from hubbub.schemas import TASK_SIGNAL, Batch, Chat, Conflict, Inbox, Lane, Lease, Outbox, Stored, Task, TurnRecord

POLL_SECONDS = 1.0  # only while a partition has tasks
CLUSTER_POLL_SECONDS = 10.0  # for a task that another process added
START_SECONDS = 60  # for an agent to come up
CLOSE_SECONDS = 2
PAGE = 500


@dataclass
class Runner:
    records: Records
    crew: Crew
    inbox: Inbox
    outbox: Outbox

    def __post_init__(self) -> None:
        self._news: dict[str, trio.Event] = {}

    def nudge(self, chat: Chat) -> None:
        if (news := self._news.get(self.records.leases.partition(chat))) is not None:
            news.set()

    async def work(self, lease: Lease) -> None:
        shift = _Shift(self.records, self.crew, self.inbox, self.outbox, lease, self.records.clock.now())
        try:
            while True:
                news = self._news[lease.partition] = trio.Event()
                with trio.move_on_after(await shift.round()):
                    await news.wait()
        finally:
            del self._news[lease.partition]
            if lease.transient:
                with trio.move_on_after(CLOSE_SECONDS, shield=True):
                    await shift.abandon()


@dataclass(frozen=True)
class _Shift:
    records: Records
    crew: Crew
    inbox: Inbox
    outbox: Outbox
    lease: Lease
    since: float

    async def round(self) -> float:
        """Move each task on, and give the seconds until the next round."""
        queued: dict[str, Stored[Task]] = {}
        ready: list[Task] = []
        pause = CLUSTER_POLL_SECONDS if self.records.instance.clustered else math.inf
        async for lane in self._lanes():
            pause = POLL_SECONDS
            try:
                if stored := await self._advance(lane):
                    queued[lane.chat.aside] = stored
                    ready += [stored.value] if await self._is_ready(stored.value) else []
            except Exception:  # one task must not hold up the others
                self.records.instance.log.exception("a task is stuck; trying again", extra={"task": lane.chat.aside})
        tasks, per_chat = [stored.value for stored in queued.values()], self.records.config.max_running_per_chat
        for task in policy.next_up(ready, tasks, per_chat, self.records.clock.now()):
            await self._start(queued[task.task_id])
        return pause

    async def abandon(self) -> None:
        """Nobody takes over a command's tasks."""
        async for lane in self._lanes():
            if (stored := await self.records.get(lane.chat, lane.chat.aside)) and stored.value.is_open:
                await self._change(stored, replace(stored.value, status="CANCELLED", reason="stopped"))

    async def _lanes(self) -> AsyncIterator[Lane]:
        after = None
        while page := await self.records.store.scan(QUEUE, (self.lease.partition,), after=after, limit=PAGE):
            for entry in page:
                yield entry.value
            after = page[-1].key

    async def _advance(self, lane: Lane) -> Stored[Task] | None:
        """The task, if it is still open."""
        while (stored := await self.records.get(lane.chat, lane.chat.aside)) and stored.value.is_open:
            if not (changed := await self._review(stored.value)):
                return stored
            if not await self._change(stored, changed):
                return stored
        await self._close(lane, stored)
        return None

    async def _review(self, task: Task) -> Task | None:
        """What an open task has become, if anything."""
        now, lane, worker = self.records.clock.now(), lane_of(task), self.crew.workers.get(task.agent_name)
        if not worker:
            gone = now > self.since + START_SECONDS and not self.crew.takes_tasks(task.agent_name)
            return replace(task, status="FAILED", reason="no_agent") if gone else None
        if task.status == "RUNNING":
            if now >= max(task.changed_at, self.since) + task.timeout_seconds:  # downtime is not the task's fault
                await worker.turns.cancel(lane.chat, lane.sender_id)
            if fate := await self.inbox.fate(lane.agent, lane.chat, attempt_id(task)):  # stored with its turn's end
                turn = await worker.archive.get(fate.turn_id) if fate.turn_id else None
                return policy.after_attempt(task, fate, turn, self.records.config)
        if await self._is_called_off(task):
            return replace(task, status="CANCELLED", reason="stopped")
        if task.status == "PENDING" and {"FAILED", "CANCELLED"} & await self._statuses(task.chat, task.needs):
            return replace(task, status="FAILED", reason="dependency")
        return None

    async def _is_called_off(self, task: Task) -> bool:
        """With a task that it is part of, or with the turn that waits for it."""
        waiter = await self._waiter(task)
        stopped = bool(waiter and waiter.outcome and waiter.outcome.status == "CANCELLED")
        return stopped or "CANCELLED" in await self._statuses(task.chat, task.lineage)

    async def _is_ready(self, task: Task) -> bool:
        if task.status == "RUNNING" or task.agent_name not in self.crew.workers:
            return False
        if task.status == "RETRY":
            return self.records.clock.now() >= policy.retry_at(task, self.records.config)
        return await self._statuses(task.chat, task.needs) <= {"COMPLETED"}

    async def _statuses(self, chat: Chat, task_ids: tuple[str, ...]) -> set[str]:
        """One that was erased, or has expired, counts as failed."""
        found = [await self.records.get(chat, task_id) for task_id in task_ids]
        return {stored.value.status if stored else "FAILED" for stored in found}

    async def _waiter(self, task: Task) -> TurnRecord | None:
        worker = self.crew.workers.get(task.via[-1])
        return await worker.archive.get(task.awaited_by) if worker and task.awaited_by else None

    async def _start(self, stored: Stored[Task]) -> None:
        """The claim and the turn's message are one commit."""
        task = replace(stored.value, status="RUNNING", attempts=stored.value.attempts + 1)
        if worker := self.crew.workers.get(task.agent_name):
            worker.turns.submit(batch := Batch(), self.crew.message(task))
            await self._change(stored, task, batch)

    async def _change(self, stored: Stored[Task], task: Task, batch: Batch | None = None) -> bool:
        self.records.change(batch := batch or Batch(), stored, task)
        return await self._commit(batch)

    async def _close(self, lane: Lane, stored: Stored[Task] | None) -> None:
        """Stop the turn of a task that has ended or was erased, and pass on its result, once."""
        task, batch = stored.value if stored else None, Batch()
        if not task or task.status == "CANCELLED":
            if worker := self.crew.workers.get(lane.agent):
                await worker.turns.cancel(lane.chat, lane.sender_id)
            elif self.crew.takes_tasks(lane.agent):
                return
        batch.delete(QUEUE, (self.lease.partition, lane.chat.aside))
        if task and await self._left_to_waiter(task, batch):
            return
        if stored and stored.provenance and stored.value.status != "CANCELLED":
            self.outbox.stage(batch, notice(stored.value, stored.provenance))
        await self._commit(batch)

    async def _left_to_waiter(self, task: Task, closing: Batch) -> bool:
        """True if the waiting turn has the result now, or has yet to begin its wait."""
        if not task.awaited_by:
            return False
        in_time = self.records.clock.now() < task.awaited_until
        if not (worker := self.crew.workers.get(task.via[-1])):
            return in_time
        self.lease.fence(fenced := Batch().extend(closing))
        if await worker.turns.wake(TASK_SIGNAL + task.task_id, task, fenced):
            return True
        waiter = await self._waiter(task)
        return in_time and waiter is not None and waiter.state != "ended"

    async def _commit(self, batch: Batch) -> bool:
        self.lease.fence(batch)
        with suppress(Conflict):
            await self.records.store.commit(batch)
            return True
        return False
