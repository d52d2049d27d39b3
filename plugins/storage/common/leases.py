"""Partitions, and the leases of a process that shares them with nobody."""

import zlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import trio

from hubbub.schemas import Batch, Chat, HubbubError, Lease, Store, Table, new_id

PARTITIONS = tuple(map(str, range(32)))  # part of the stored format: queues are keyed by partition
WATCH_SECONDS = 5

LEASES = Table("store", "leases", str)  # (partition,): its holder


@lru_cache(1024)
def partition_of(chat: Chat) -> str:
    """Threads go with their channel, whose caps they share."""
    return PARTITIONS[zlib.crc32(chat.scope.id.encode()) % len(PARTITIONS)]


@dataclass(eq=False)
class Tenure:
    partition: str
    epoch: int | None
    """The version of the partition's record. A private partition has none."""
    drain_seconds: float = 0.0

    @property
    def transient(self) -> bool:
        return self.epoch is None

    def fence(self, batch: Batch) -> None:
        if self.epoch is not None:
            batch.expect(LEASES, (self.partition,), self.epoch)


@dataclass(frozen=True)
class FixedLeases:
    """With none, as on a gateway, it only tells a chat's partition."""

    _held: Sequence[Tenure] = ()
    _private: str = ""

    @classmethod
    def private(cls) -> "FixedLeases":
        return cls([Tenure(partition := f"private-{new_id()}", None)], partition)

    @classmethod
    async def take_all(cls, store: Store) -> "FixedLeases":
        batch, holder = Batch(), new_id()
        for partition in PARTITIONS:
            batch.put(LEASES, (partition,), holder)
        epoch = await store.commit(batch)
        return cls([Tenure(partition, epoch) for partition in PARTITIONS])

    def partition(self, chat: Chat) -> str:
        return self._private or partition_of(chat)

    async def hold(self, work: Callable[[Lease], Awaitable[None]]) -> None:
        async with trio.open_nursery() as nursery:
            for lease in self._held:
                nursery.start_soon(work, lease)
            await trio.sleep_forever()

    async def watch(self, store: Store) -> None:
        """Fail if another process has taken over, as it can when the lock file is deleted."""
        while True:
            await trio.sleep(WATCH_SECONDS)
            record = await store.get(LEASES, (self._held[0].partition,))
            if not record or record.version != self._held[0].epoch:
                raise HubbubError("another process has taken over this data folder's chats")
