"""The `sqlite` plugin: a `Store` and its `Leases` in the data folder."""

from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, closing

import trio

from hubbub.kernel import Instance, Manifest, hookimpl
from hubbub.plugins.storage.sqlite.layout import connect, explained
from hubbub.plugins.storage.sqlite.leases import LocalLeases
from hubbub.plugins.storage.sqlite.store import SqliteStore
from hubbub.plugins.storage.sqlite.writer import Writer
from hubbub.schemas import Clock, HubbubError, Leases, Store, StoreError

SWEEP_SECONDS = 600


@asynccontextmanager
async def open_store(instance: Instance, clock: Clock) -> AsyncIterator[Store]:
    path = instance.data_dir / f"{instance.id}.db"

    async def sweep() -> None:
        while True:
            try:
                await store.sweep(clock.now())
            except StoreError as error:
                instance.log.error("cannot delete expired data", extra={"error": error})
            await trio.sleep(SWEEP_SECONDS)

    with ExitStack() as stack:
        with explained(path):
            writing = stack.enter_context(closing(await trio.to_thread.run_sync(connect, path)))
            reading = stack.enter_context(closing(await trio.to_thread.run_sync(connect, path)))
        writer = Writer(writing, path)
        store = SqliteStore(path, reading, writer)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(writer.run)
            if instance.serving:
                nursery.start_soon(sweep)
            yield store
            nursery.cancel_scope.cancel()


@asynccontextmanager
async def take_leases(instance: Instance, store: Store, nursery: trio.Nursery) -> AsyncIterator[Leases]:
    if not instance.serving:
        yield LocalLeases.private()
        return
    import filelock

    lock = filelock.FileLock(instance.data_dir / f"{instance.id}.lock", blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        remedy = "Stop it first, or give this one another `data_dir`."
        raise HubbubError(f"another `hubbub run` is serving {instance.data_dir}. {remedy}") from None
    try:
        leases = await LocalLeases.take_all(store)
        nursery.start_soon(leases.watch, store)
        yield leases
    finally:
        lock.release()


@hookimpl
def manifest() -> Manifest:
    return Manifest(scope="process")


@hookimpl
def services() -> list[object]:
    return [open_store, take_leases]
