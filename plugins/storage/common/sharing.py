"""Leases that several processes share. It needs only the store, and compares no two machines' clocks.

Each process rewrites its own record every second. One whose record has not changed for as long as a lease lasts,
by the watcher's own clock, is dead, and its partitions are free. If it was only paused, the epochs fence it out.
"""

import logging
import os
import socket
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field

import trio

from hubbub.plugins.storage.common.leases import LEASES, PARTITIONS, Tenure, partition_of
from hubbub.schemas import ABSENT, Batch, Chat, HubbubError, Lease, Store, Stored, StoreError, Table, Value, new_id

BEAT_SECONDS = 1
LEAVE_SECONDS = 2
MAX_WORKERS = 1000

Work = Callable[[Lease], Awaitable[None]]

log = logging.getLogger("hubbub.store")


class Worker(Value, frozen=True, kw_only=True):
    place: str
    alone: bool = False
    """Its bus is its own, so it cannot share."""
    leaving: bool = False
    time: float = 0.0
    """By its own clock, and only to be shown."""


WORKERS = Table("store", "workers", Worker)


def share(workers: Sequence[str], worker: str) -> int:
    """How many partitions it should hold."""
    if worker not in workers:
        return 0
    each, rest = divmod(len(PARTITIONS), len(workers))
    return each + (sorted(workers).index(worker) < rest)


@dataclass(eq=False)
class _Held:
    lease: Tenure
    ending: bool = False
    runs: dict[trio.CancelScope, trio.Event] = field(default_factory=dict)


class SharedLeases:
    def __init__(
        self, store: Store, nursery: trio.Nursery, *, alone: bool, lease_seconds: float, drain_seconds: float
    ) -> None:
        self._store, self._nursery, self._alone = store, nursery, alone
        self._lease_seconds, self._drain_seconds = lease_seconds, 0.0 if alone else drain_seconds
        self._id, self._leaving = new_id(), False
        self._held: dict[str, _Held] = {}
        self._holders: dict[trio.Nursery, Work] = {}
        self._silent: dict[tuple[str, int], float] = {}  # for how long a record has had this version
        self._looked = trio.current_time()
        self._changed, self._looking = trio.Event(), trio.Lock()

    def partition(self, chat: Chat) -> str:
        return partition_of(chat)

    async def hold(self, work: Work) -> None:
        async with trio.open_nursery() as nursery:
            self._holders[nursery] = work
            try:
                for held in self._held.values():
                    if not held.ending:
                        _begin(held, nursery, work)
                await trio.sleep_forever()
            finally:
                del self._holders[nursery]

    async def join(self) -> None:
        """A process that cannot share waits out a dead predecessor, and refuses a living one."""
        first: dict[str, int] = {}
        while rivals := self._rivals(await self._living()):
            for rival in rivals:
                if first.setdefault(rival.key[0], rival.version) != rival.version and not rival.value.leaving:
                    remedy = "Stop it first. To run several, give all of them the same `url` in [bus]."
                    raise HubbubError(f"another `hubbub run` is serving this store, on {rival.value.place}. {remedy}")
            await trio.sleep(BEAT_SECONDS / 4)
        await self._round()
        self._nursery.start_soon(self._keep)

    async def drain(self) -> None:
        """Each partition goes as soon as its own turns have ended. With no successor there is nothing to hand over."""
        if self._alone:
            return
        self._leaving = True
        for held in self._held.values():
            self._end(held)
        while self._held:
            await self._changed.wait()

    async def leave(self) -> None:
        """So that nobody need wait for its leases to lapse."""
        self._leaving = True
        with trio.move_on_after(LEAVE_SECONDS, shield=True):
            async with self._looking:
                self._nursery.cancel_scope.cancel()
                await self._forget([self._id])

    async def _keep(self) -> None:
        while True:
            await trio.sleep(BEAT_SECONDS)
            try:
                async with self._looking:
                    await self._round()
            except StoreError as error:
                log.error("cannot renew the leases", extra={"error": error})

    async def _round(self) -> None:
        place = f"{socket.gethostname()} as process {os.getpid()}"
        worker = Worker(place=place, alone=self._alone, leaving=self._leaving, time=time.time())
        (batch := Batch()).put(WORKERS, (self._id,), worker)
        await self._store.commit(batch)
        living = await self._living()
        if any(rival.key[0] < self._id for rival in self._rivals(living)):  # it came during a pause, or at once
            raise HubbubError("another `hubbub run`, with a bus of its own, is serving this store")
        leases = {found.key[0]: found for found in await self._store.scan(LEASES)}
        for partition, held in self._held.items():
            if not held.ending and (partition not in leases or leases[partition].version != held.lease.epoch):
                log.warning("lost a lease", extra={"partition": partition})
                held.lease.drain_seconds = 0.0
                self._end(held)
        staying = [name for name, found in living.items() if not found.value.leaving]
        kept, most = [held for held in self._held.values() if not held.ending], share(staying, self._id)
        for held in kept[most:]:
            self._end(held)
        taken = {partition for partition, found in leases.items() if found.value in living.keys() - {self._id}}
        free = [partition for partition in PARTITIONS if partition not in taken and partition not in self._held]
        if len(kept) < most and not self._leaving:
            await self._claim(free[: most - len(kept)], leases)

    def _rivals(self, living: Mapping[str, Stored[Worker]]) -> list[Stored[Worker]]:
        return [found for name, found in living.items() if name != self._id and (self._alone or found.value.alone)]

    async def _living(self) -> dict[str, Stored[Worker]]:
        """Time in which this process could not look, as during a restart of the database, counts against nobody."""
        found = {worker.key[0]: worker for worker in await self._store.scan(WORKERS, limit=MAX_WORKERS)}
        passed, self._looked = min(trio.current_time() - self._looked, 2 * BEAT_SECONDS), trio.current_time()
        beats = [(name, worker.version) for name, worker in found.items()]
        self._silent = {beat: self._silent[beat] + passed if beat in self._silent else 0.0 for beat in beats}
        if dead := [name for (name, _), silence in self._silent.items() if silence >= self._lease_seconds]:
            log.warning("a worker has gone silent", extra={"on": ", ".join(found[name].value.place for name in dead)})
            await self._forget(dead)
        return {name: worker for name, worker in found.items() if name not in dead}

    async def _forget(self, workers: Sequence[str]) -> None:
        batch = Batch()
        for name in workers:
            batch.delete(WORKERS, (name,))
        try:
            await self._store.commit(batch)
        except StoreError as error:
            log.error("cannot note that a worker has gone", extra={"error": error})

    async def _claim(self, partitions: Sequence[str], leases: Mapping[str, Stored[str]]) -> None:
        batches = [Batch() for _ in partitions]
        for partition, batch in zip(partitions, batches, strict=True):
            batch.expect(LEASES, (partition,), leases[partition].version if partition in leases else ABSENT)
            batch.put(LEASES, (partition,), self._id)
        for partition, epoch in zip(partitions, await self._store.commit_each(batches) if batches else (), strict=True):
            if epoch and not self._leaving:
                held = self._held[partition] = _Held(Tenure(partition, epoch, self._drain_seconds))
                for nursery, work in self._holders.items():
                    _begin(held, nursery, work)
        if batches:
            log.info("holding partitions", extra={"count": sum(not held.ending for held in self._held.values())})

    def _end(self, held: _Held) -> None:
        if not held.ending:
            held.ending = True
            for scope in held.runs:
                scope.cancel()
            self._nursery.start_soon(self._release, held)

    async def _release(self, held: _Held) -> None:
        for over in [*held.runs.values()]:
            await over.wait()
        held.lease.fence(batch := Batch())
        batch.delete(LEASES, (held.lease.partition,))
        while True:
            try:
                await self._store.commit_each([batch])
                break
            except StoreError:  # others leave it alone for as long as it has our name
                await trio.sleep(BEAT_SECONDS)
        del self._held[held.lease.partition]
        self._changed.set()
        self._changed = trio.Event()


def _begin(held: _Held, nursery: trio.Nursery, work: Work) -> None:
    async def run() -> None:
        try:
            with scope:
                await work(held.lease)
        finally:
            held.runs.pop(scope).set()

    held.runs[scope := trio.CancelScope()] = trio.Event()
    nursery.start_soon(run)
