"""Leases on one machine. Whoever holds the data folder's lock takes every partition at once."""

import zlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

import trio

from hubbub.schemas import Batch, Chat, HubbubError, Lease, Store, Table, new_id

PARTITIONS = 32  # part of the stored format: queues are keyed by partition
WATCH_SECONDS = 5

_LEASES = Table("store", "leases", str)


@dataclass(frozen=True)
class _Lease:
    partition: str
    epoch: int | None
    """The version of the partition's record. A private partition has none."""

    @property
    def transient(self) -> bool:
        return self.epoch is None

    def fence(self, batch: Batch) -> None:
        if self.epoch is not None:
            batch.expect(_LEASES, (self.partition,), self.epoch)


class LocalLeases:
    def __init__(self, held: Sequence[_Lease]) -> None:
        self._held = held

    @classmethod
    def private(cls) -> "LocalLeases":
        return cls([_Lease(f"private-{new_id()}", None)])

    @classmethod
    async def take_all(cls, store: Store) -> "LocalLeases":
        batch, holder = Batch(), new_id()
        for number in range(PARTITIONS):
            batch.put(_LEASES, (str(number),), holder)
        epoch = await store.commit(batch)
        return cls([_Lease(str(number), epoch) for number in range(PARTITIONS)])

    def partition(self, chat: Chat) -> str:
        """Threads go with their channel, whose caps they share."""
        return self._held[zlib.crc32(chat.scope.id.encode()) % len(self._held)].partition

    async def hold(self, work: Callable[[Lease], Awaitable[None]]) -> None:
        async with trio.open_nursery() as nursery:
            for lease in self._held:
                nursery.start_soon(work, lease)
            await trio.sleep_forever()

    async def watch(self, store: Store) -> None:
        """Fail if another process has taken over, as it can when the lock file is deleted."""
        while True:
            await trio.sleep(WATCH_SECONDS)
            record = await store.get(_LEASES, (self._held[0].partition,))
            if not record or record.version != self._held[0].epoch:
                raise HubbubError("another process has taken over this data folder's chats")
