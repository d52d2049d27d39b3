"""What the plugins on a message's way share: working under a lease, storing with patience, and erasing."""

import itertools
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import trio

from hubbub.kernel import backoff
from hubbub.schemas import Batch, Conflict, Key, Lease, Leases, Log, Store, StoreError, Table

GRACE_SECONDS = 3
SWEEP_SECONDS = 3
"""In a cluster: how soon work is found of which no word came, as when the process that stored it was killed."""
REMOTE_POLL_SECONDS = 0.1
"""In a cluster: how soon a process sees what another has done with a chat."""

log = logging.getLogger("hubbub.store")


async def commit_patiently(store: Store, batch: Batch, *, durable: bool = True) -> int:
    """Keep trying while the store fails, so that work which is done is not done again."""
    failures = 0
    while True:
        try:
            return await store.commit(batch, durable=durable)
        except StoreError as error:
            failures += 1
            if failures.bit_count() == 1:
                log.error("waiting for the store", extra={"error": error})
            await trio.sleep(backoff(failures, most=5))


async def keep_trying(work: Callable[[], Awaitable[None]], log: logging.Logger, what: str) -> None:
    """One lane or chat that fails starts again from the store, and harms no other."""
    for failures in itertools.count(1):
        try:
            return await work()
        except Conflict:
            log.warning("%s met a conflict; trying again", what)
        except Exception:
            log.exception("%s failed; trying again", what)
        await trio.sleep(backoff(failures, most=60))


async def all_keys(store: Store, queue: Log[Any], prefix: Key, after: Key | None = None) -> AsyncIterator[Key]:
    while page := await store.keys(queue, prefix, after=after, limit=1000):
        for key in page:
            yield key
        after = page[-1]


async def within_rate(
    store: Store, batch: Batch, table: Table[tuple[float, ...]], key: Key, now: float, most: int
) -> bool:
    """Count one more in the last minute, unless there are `most` already."""
    stored = await store.get(table, key)
    times = [time for time in stored.value if time > now - 60] if stored else []
    if len(times) < most:
        batch.put(table, key, (*times, now), expires=now + 60)
    return len(times) < most


@dataclass(frozen=True)
class Eraser:
    """An `Erasable` over collections, each under a key prefix."""

    store: Store
    places: Sequence[tuple[Table[Any] | Log[Any], Key]]

    async def erase(self, user: str) -> int:
        return sum([await self.store.erase(collection, prefix, user) for collection, prefix in self.places])


@dataclass
class Shift:
    """The work on one partition, for as long as its lease is held."""

    lease: Lease
    nursery: trio.Nursery
    draining: bool = False
    closing: bool = False
    turns: int = 0
    no_turns: trio.Event = field(default_factory=trio.Event)
    under_way: int = 0
    calm: trio.Event = field(default_factory=trio.Event)

    def batch(self) -> Batch:
        """A batch that commits only while the lease is ours."""
        self.lease.fence(batch := Batch())
        return batch

    async def permit(self) -> None:
        """Call before an effect. Once the shift is closing, this waits to be cancelled."""
        if self.closing:
            await trio.sleep_forever()

    @contextmanager
    def finishing(self) -> Iterator[None]:
        """The end of the shift waits a little for this, or each shutdown would leave unknown outcomes."""
        self.under_way += 1
        try:
            yield
        finally:
            self.under_way -= 1
            if self.closing and not self.under_way:
                self.calm.set()

    @contextmanager
    def turn(self) -> Iterator[None]:
        """A handover waits for this, so that the successor need not ask the model again."""
        self.turns += 1
        try:
            yield
        finally:
            self.turns -= 1
            if self.draining and not self.turns:
                self.no_turns.set()

    async def close(self) -> None:
        self.draining = True
        if self.turns:
            with trio.move_on_after(self.lease.drain_seconds, shield=True):
                await self.no_turns.wait()
        self.closing = True
        if self.under_way:
            with trio.move_on_after(GRACE_SECONDS, shield=True):
                await self.calm.wait()


class Shifts:
    """A shift for each lease that this process holds."""

    def __init__(self, leases: Leases) -> None:
        self._leases = leases
        self.held: dict[str, Shift] = {}

    async def run(self, recover: Callable[[str], Awaitable[None]]) -> None:
        """`recover` is called with each partition, once work can be started in it."""

        async def work(lease: Lease) -> None:
            scope = trio.CancelScope(shield=True)

            async def staff() -> None:
                with scope:
                    async with trio.open_nursery() as nursery:
                        self.held[lease.partition] = Shift(lease, nursery)
                        try:
                            await recover(lease.partition)
                            await trio.sleep_forever()
                        finally:  # before the nursery closes, so that nobody starts work in a closed one
                            del self.held[lease.partition]

            async with trio.open_nursery() as outer:
                outer.start_soon(staff)
                try:
                    await trio.sleep_forever()
                finally:
                    if shift := self.held.get(lease.partition):
                        await shift.close()
                    scope.cancel()

        await self._leases.hold(work)
