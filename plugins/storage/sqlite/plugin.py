"""The `sqlite` plugin: a `Store`, its `Leases` and an `Index`, in the data folder, or in memory."""

from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, closing
from pathlib import Path

import trio

from hubbub.kernel import Instance, Manifest, Settings, hookimpl
from hubbub.plugins.storage.common.leases import FixedLeases
from hubbub.plugins.storage.common.portable import Portable
from hubbub.plugins.storage.common.stores import keep_sweeping
from hubbub.plugins.storage.sqlite.index.service import SqliteIndex
from hubbub.plugins.storage.sqlite.layout import connect, connect_in_memory, explained
from hubbub.plugins.storage.sqlite.store import SqliteStore
from hubbub.plugins.storage.sqlite.writer import Writer
from hubbub.schemas import Clock, HubbubError, Index, Leases, Store


class Config(Settings):
    in_memory: bool = False


@asynccontextmanager
async def open_file(config: Config, instance: Instance, clock: Clock) -> AsyncIterator[SqliteStore]:
    path = Path(":memory:") if config.in_memory else instance.data_dir / f"{instance.id}.db"

    with ExitStack() as stack:
        with explained(path):
            if config.in_memory:
                writing = reading = stack.enter_context(closing(connect_in_memory()))
            else:
                if not path.exists():  # an index that was made from another store would not follow this one
                    for stale in instance.data_dir.glob(f"{instance.id}.index.db*"):
                        stale.unlink(missing_ok=True)
                writing = stack.enter_context(closing(await trio.to_thread.run_sync(connect, path)))
                reading = stack.enter_context(closing(await trio.to_thread.run_sync(connect, path)))
        writer = Writer(writing, path, in_memory=config.in_memory)
        store = SqliteStore(path, reading, writer)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(writer.run)
            if instance.serving or config.in_memory:
                nursery.start_soon(keep_sweeping, store, clock)
            yield store
            nursery.cancel_scope.cancel()


@asynccontextmanager
async def open_store(store: SqliteStore) -> AsyncIterator[Store]:
    yield store


@asynccontextmanager
async def open_rows(store: SqliteStore) -> AsyncIterator[Portable]:
    yield store.rows


@asynccontextmanager
async def take_leases(config: Config, instance: Instance, store: Store, nursery: trio.Nursery) -> AsyncIterator[Leases]:
    if not instance.serving:
        yield FixedLeases.private()
        return
    if instance.role == "gateway":
        yield FixedLeases()
        return
    if config.in_memory:  # no other process can reach it
        yield await FixedLeases.take_all(store)
        return
    import filelock

    lock = filelock.FileLock(instance.data_dir / f"{instance.id}.lock", blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        remedy = "Stop it first, or give this one another `data_dir`."
        remedy = 'Several workers need `use = "postgres"`.' if instance.role == "worker" else remedy
        raise HubbubError(f"another `hubbub run` is serving {instance.data_dir}. {remedy}") from None
    try:
        leases = await FixedLeases.take_all(store)
        nursery.start_soon(leases.watch, store)
        yield leases
    finally:
        lock.release()


@asynccontextmanager
async def open_index(config: Config, instance: Instance, _opened: Store) -> AsyncIterator[Index]:
    index = SqliteIndex(instance.name, None if config.in_memory else instance.data_dir / f"{instance.id}.index.db")
    try:
        yield index
    finally:
        with trio.CancelScope(shield=True):
            await index.close()


@hookimpl
def manifest() -> Manifest:
    return Manifest(scope="process", config=Config)


@hookimpl
def services() -> list[object]:
    return [open_file, open_store, open_rows, take_leases, open_index]
