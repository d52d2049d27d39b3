"""Leases that several workers share, on a store in memory and a mock clock."""

from contextlib import asynccontextmanager

import pytest
import trio

from hubbub.contrib.testing import Provider
from hubbub.plugins.storage.common.leases import PARTITIONS
from hubbub.plugins.storage.common.sharing import SharedLeases, share
from hubbub.schemas import Batch, Conflict, Store, StoreError

pytestmark = pytest.mark.slow


class Line:
    """One worker's way to the store, which can be frozen or cut."""

    def __init__(self, store):
        self._store, self.frozen, self.cut = store, False, False

    def __getattr__(self, name):
        async def call(*arguments, **options):
            while self.frozen:
                await trio.sleep(0.1)
            if self.cut:
                raise StoreError("cut")
            return await getattr(self._store, name)(*arguments, **options)

        return call


class Worker:
    def __init__(self, store, winding_down=0):
        self.line, self.held, self.gains, self._winding_down = Line(store), {}, 0, winding_down

    @asynccontextmanager
    async def running(self):
        async with trio.open_nursery() as nursery:
            self.leases = SharedLeases(self.line, nursery, alone=False, lease_seconds=8, drain_seconds=10)
            await self.leases.join()
            nursery.start_soon(self.leases.hold, self._work)
            yield self
            nursery.cancel_scope.cancel()

    async def _work(self, lease):
        self.held[lease.partition], self.gains = lease, self.gains + 1
        try:
            await trio.sleep_forever()
        finally:
            with trio.CancelScope(shield=True):
                await trio.sleep(self._winding_down)
            del self.held[lease.partition]


@pytest.fixture
async def store(tmp_path, autojump_clock):
    async with Provider({"use": "sqlite", "in_memory": True}, tmp_path).open(Store) as store:
        yield store


def sizes(*workers):
    assert sorted(partition for worker in workers for partition in worker.held) == sorted(PARTITIONS)
    return [len(worker.held) for worker in workers]


@pytest.mark.parametrize("count", [1, 3, 32, 40])
def test_the_shares_add_up(count):
    names = [f"w{n}" for n in range(count)]
    assert sum(share(names, name) for name in names) == len(PARTITIONS)


async def test_workers_even_out_as_they_join_and_leave(store):
    async with Worker(store).running() as one, Worker(store).running() as two:
        await trio.sleep(3)
        assert sizes(one, two) == [16, 16]
        async with Worker(store).running() as three:
            await trio.sleep(3)
            assert sizes(one, two, three) == [11, 11, 10]
            await three.leases.drain()
            await trio.sleep(2.1)
            assert sizes(one, two) == [16, 16]


async def test_a_partition_moves_only_once_its_work_has_wound_down(store):
    async with Worker(store, winding_down=6).running() as one, Worker(store).running() as two:
        await trio.sleep(6)
        assert sizes(one, two) == [32, 0]
        await trio.sleep(3)
        assert sizes(one, two) == [16, 16]


async def test_a_paused_worker_is_fenced_out_and_then_joins_again(store):
    async with Worker(store).running() as one, Worker(store).running() as two:
        await trio.sleep(3)
        two.line.frozen = True
        next(iter(two.held.values())).fence(stale := Batch())
        await trio.sleep(7)
        assert len(one.held) == 16
        await trio.sleep(3)
        assert len(one.held) == 32
        with pytest.raises(Conflict):
            await store.commit(stale)
        two.line.frozen = False
        await trio.sleep(4)
        assert sizes(one, two) == [16, 16]


async def test_an_outage_of_the_store_moves_nothing(store):
    async with Worker(store).running() as one, Worker(store).running() as two:
        await trio.sleep(3)
        before = one.gains, two.gains
        one.line.cut = two.line.cut = True
        await trio.sleep(60)
        one.line.cut = False
        await trio.sleep(2)
        two.line.cut = False
        await trio.sleep(20)
        assert (one.gains, two.gains) == before
