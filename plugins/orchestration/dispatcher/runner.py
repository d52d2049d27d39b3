"""Claiming tasks and running them. Every worker does so, and the store's versions decide who gets which."""

from collections.abc import AsyncIterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

import trio
from msgspec.structs import replace

from hubbub.kernel import Instance, redact
from hubbub.plugins.orchestration.common import Performers
from hubbub.plugins.orchestration.dispatcher import life
from hubbub.plugins.orchestration.dispatcher.life import Entry
from hubbub.plugins.orchestration.dispatcher.records import CLAIM_SECONDS, QUEUES, TIMERS, Records, Ticket
from hubbub.plugins.orchestration.dispatcher.service import Desk
from hubbub.schemas import (
    ActionFailed,
    Batch,
    Denied,
    Draining,
    HubbubError,
    InputError,
    Key,
    Stored,
    StoreError,
    encode,
    well_formed,
)

POLL_SECONDS = 1.0
DRAIN_SECONDS = 10
HAND_BACK_SECONDS = 3
PAGE = 500


@dataclass
class Runner(Draining):
    instance: Instance
    records: Records
    desk: Desk
    crew: Performers

    def __post_init__(self) -> None:
        self._attempts: dict[str, trio.Event] = {}  # each with what makes it look at its record now
        self._draining = False

    def hear(self, task_id: str) -> None:
        """Some process has changed the task."""
        self.records.notify()
        if task_id in self._attempts:
            self._attempts[task_id].set()

    async def drain(self) -> None:
        self._draining = True
        with trio.move_on_after(DRAIN_SECONDS if self.instance.clustered else 0):
            while self._attempts:
                await self.records.changed.wait()

    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            while True:
                changed, pause = self.records.changed, POLL_SECONDS
                try:
                    if self.instance.serving or self.desk.awaited:
                        pause = await self._ring_timers()
                        await (self._take_best if self.instance.serving else self._take_awaited)(nursery)
                except StoreError as error:  # what is running goes on
                    self.instance.log.error("cannot look for tasks", extra={"error": error})
                with trio.move_on_after(pause):
                    await changed.wait()

    async def _ring_timers(self) -> float:
        """The seconds until the next round."""
        store, now = self.records.store, self.records.clock.now()
        for timer in await store.due(TIMERS, (), now + POLL_SECONDS, limit=PAGE):
            if (due := timer.due or 0) > now:
                return max(due - now, 0.001)
            (batch := Batch()).expect(TIMERS, timer.key, timer.version)
            if not (stored := await self.records.get(timer.key[0])):
                batch.delete(TIMERS, timer.key)
                await store.commit_each([batch])
            elif stored.value.task.status != "RUNNING":
                await self.records.change(stored, replace(stored.value, queued=True), batch)
            elif timer.key[0] not in self._attempts:
                await self.records.change(stored, life.interrupted(stored.value, crashed=True), batch)
        return POLL_SECONDS

    async def _take_best(self, nursery: trio.Nursery) -> None:
        """Each queue is first in, first out, so only their heads compete."""
        heads = {key: await self._head(key) async for key in self._queues() if self._performer(key)}
        while ready := [head for key, head in heads.items() if head and self._performer(key)]:
            best = min(ready, key=lambda head: life.rank(int(head.key[2]), head.value.since))
            stored = await self.records.get(best.value.task_id)
            if stored and stored.version == best.version:
                await self._claim(stored, nursery)
            else:
                (batch := Batch()).remove(QUEUES, best.key, best.version)
                await self.records.store.commit(batch, durable=False)
            heads[best.key] = await self._head(best.key, best.version)

    async def _take_awaited(self, nursery: trio.Nursery) -> None:
        """A command would leave others' tasks half done."""
        found = [await self.records.get(task_id) for task_id in [*self.desk.awaited] if task_id not in self._attempts]
        queued = (stored for stored in found if stored and stored.value.queued)
        for stored in sorted(queued, key=lambda s: life.rank(s.value.task.priority, s.value.task.changed_at)):
            await self._claim(stored, nursery)

    async def _queues(self) -> AsyncIterator[Key]:
        after = None
        while page := await self.records.store.keys(QUEUES, (), after=after, limit=PAGE):
            for key in page:
                yield key
            after = page[-1]

    async def _head(self, queue: Key, after: int = 0) -> Stored[Ticket] | None:
        return next(iter(await self.records.store.read(QUEUES, queue, after=after, limit=1)), None)

    def _performer(self, queue: Key) -> str | None:
        return None if self._draining else self.crew.free(*queue[:2])

    async def _claim(self, stored: Stored[Entry], nursery: trio.Nursery) -> None:
        task_id = stored.key[0]
        if task_id in self._attempts or not (agent := self._performer(stored.value.queue)):
            return
        if claim := await self.records.change(stored, life.started(stored.value, agent)):
            self._attempts[task_id], held = trio.Event(), ExitStack()
            held.callback(self.records.notify)
            held.callback(self._attempts.pop, task_id)
            held.enter_context(self.crew.slot(agent))
            nursery.start_soon(self._attempt, claim, held)

    async def _attempt(self, claim: Stored[Entry], held: ExitStack) -> None:
        with held:
            try:
                ending = None
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(self._keep, claim, nursery.cancel_scope)
                    ending = await self._outcome(claim.value)
                    nursery.cancel_scope.cancel()
                await (self._end(claim, ending) if ending else self._let_go(claim))
            except* trio.Cancelled:
                with trio.move_on_after(HAND_BACK_SECONDS, shield=True), suppress(HubbubError):
                    if not self.instance.serving:  # nobody will come back to a command's turn
                        await self._abandon(claim.value)
                    await self.records.change(claim, ending or life.interrupted(claim.value, crashed=False))
                raise

    async def _keep(self, claim: Stored[Entry], attempt: trio.CancelScope) -> None:
        """Renew the claim, and end the attempt once the task is cancelled, erased or someone else's."""
        task_id, renewed = claim.key[0], trio.current_time()
        while True:
            with trio.move_on_after(POLL_SECONDS):
                await self._attempts[task_id].wait()
            self._attempts[task_id] = trio.Event()
            with suppress(StoreError):
                if not (stored := await self.records.get(task_id)) or stored.version != claim.version:
                    return attempt.cancel()
                if trio.current_time() > renewed + CLAIM_SECONDS / 4 and await self.records.renew(claim):
                    renewed = trio.current_time()

    async def _outcome(self, entry: Entry) -> Entry:
        task = entry.task
        try:
            with trio.move_on_after(task.timeout_seconds):
                return life.completed(entry, self._checked(await self.crew.perform(task)))
            final = await self._abandon(entry)
            return life.failed(entry, f"it took longer than its {task.timeout_seconds:g} s", final=final)
        except Exception as error:
            if not isinstance(error, HubbubError):
                self.instance.log.exception("an action raised an exception", extra={"task": task.task_id})
            why = str(error) if isinstance(error, HubbubError) else f"{type(error).__name__}: {error}"
            final = isinstance(error, InputError | ActionFailed | Denied)
            return life.failed(entry, redact(well_formed(why)), final=final)

    def _checked(self, outputs: dict[str, Any]) -> dict[str, Any]:
        try:
            size, most = len(encode(outputs)), self.records.config.max_data_bytes
        except (TypeError, ValueError, RecursionError) as error:
            raise ActionFailed(f"its outputs are no JSON: {error}") from None
        if size > most:
            raise ActionFailed(f"its outputs have {size:,} bytes, and the dispatcher's max_data_bytes is {most:,}")
        return outputs

    async def _abandon(self, entry: Entry) -> bool:
        """True if it must not be tried again."""
        try:
            await self.crew.abandon(entry.task)
        except HubbubError:
            return True
        return False

    async def _end(self, claim: Stored[Entry], ending: Entry) -> None:
        while True:
            with suppress(StoreError):
                if await self.records.change(claim, ending) and ending.dead:
                    details = {"task": claim.key[0], "error": ending.task.reason}
                    self.instance.log.error("gave up a task; see `hubbub tasks list --dead`", extra=details)
                return
            await trio.sleep(POLL_SECONDS)

    async def _let_go(self, claim: Stored[Entry]) -> None:
        with suppress(StoreError):
            if not (stored := await self.records.get(claim.key[0])) or not stored.value.task.is_open:
                await self._abandon(claim.value)
