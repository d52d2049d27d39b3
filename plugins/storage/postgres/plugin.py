"""The `postgres` plugin: a `Store`, its `Leases` and an `Index`, which several machines can share."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING

import trio

from hubbub.kernel import Instance, Manifest, hookimpl
from hubbub.plugins.storage.common.leases import FixedLeases
from hubbub.plugins.storage.common.portable import Portable
from hubbub.plugins.storage.common.sharing import SharedLeases
from hubbub.plugins.storage.common.stores import keep_sweeping
from hubbub.plugins.storage.postgres.settings import Config
from hubbub.plugins.storage.postgres.workers import Workers
from hubbub.schemas import Clock, Draining, Finding, HubbubError, Index, Leases, Probe, Store

if TYPE_CHECKING:
    from hubbub.plugins.storage.postgres.pool import Pool


@dataclass(frozen=True)
class _Database:
    pool: "Pool"


@asynccontextmanager
async def connect(config: Config) -> AsyncIterator[_Database]:
    if not find_spec("psycopg"):
        raise HubbubError('The postgres plugin needs an extra: run `pip install ".[postgres]"` in the checkout.')
    from hubbub.plugins.storage.postgres.layout import prepare
    from hubbub.plugins.storage.postgres.pool import Pool

    with closing(Pool(config, config.pool_size - 1)) as pool:
        await pool.run(lambda db: prepare(db, config))
        yield _Database(pool)


@asynccontextmanager
async def open_store(config: Config, instance: Instance, database: _Database, clock: Clock) -> AsyncIterator[Store]:
    from hubbub.plugins.storage.postgres.pool import Pool
    from hubbub.plugins.storage.postgres.store import PostgresStore
    from hubbub.plugins.storage.postgres.writer import Writer

    with closing(Pool(config, 1)) as own:  # so that no commit, and no heartbeat, waits behind reads
        store = PostgresStore(database.pool, writer := Writer(own))
        async with trio.open_nursery() as nursery:
            nursery.start_soon(writer.run)
            if instance.serving:
                nursery.start_soon(keep_sweeping, store, clock)
            yield store
            nursery.cancel_scope.cancel()


@asynccontextmanager
async def open_rows(database: _Database) -> AsyncIterator[Portable]:
    from hubbub.plugins.storage.postgres.portable import PostgresRows

    yield PostgresRows(database.pool)


@asynccontextmanager
async def take_leases(config: Config, instance: Instance, store: Store) -> AsyncIterator[Leases]:
    if not instance.serving or instance.role == "gateway":
        yield FixedLeases() if instance.serving else FixedLeases.private()
        return
    async with trio.open_nursery() as nursery:
        times = {"lease_seconds": config.lease_seconds, "drain_seconds": config.drain_seconds}
        leases = SharedLeases(store, nursery, alone=not instance.clustered, **times)
        try:
            await leases.join()
            yield leases
        finally:
            await leases.leave()
            nursery.cancel_scope.cancel()


@dataclass(frozen=True)
class _Handover(Draining):
    config: Config
    leases: Leases

    async def drain(self) -> None:
        if isinstance(self.leases, SharedLeases):
            with trio.move_on_after(self.config.drain_seconds + self.config.lease_seconds):
                await self.leases.drain()


@asynccontextmanager
async def open_index(instance: Instance, database: _Database) -> AsyncIterator[Index]:
    from hubbub.plugins.storage.postgres.index import PostgresIndex

    yield PostgresIndex(instance.name, database.pool)


@dataclass(frozen=True)
class Check(Probe):
    config: Config

    async def probe(self) -> Sequence[Finding]:
        """It does not wait for the server, as a start would."""
        async with connect(self.config.model_copy(update={"wait_seconds": 0})):
            return [Finding(ok=True, text=f"{self.config.place} answers")]


@hookimpl
def manifest() -> Manifest:
    return Manifest(scope="process", config=Config)


@hookimpl
def services() -> list[object]:
    return [connect, open_store, open_rows, take_leases, _Handover, open_index, Workers, Check]
