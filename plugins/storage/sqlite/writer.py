"""Group commit: all batches that are waiting share one transaction and one flush."""

import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import trio
from msgspec.structs import astuple

from hubbub.plugins.storage.common.keys import name_of, pack, pack_provenance
from hubbub.plugins.storage.common.portable import PORTABLE, Row
from hubbub.plugins.storage.common.stores import call_back
from hubbub.plugins.storage.sqlite.layout import BUSY_SECONDS, explained, is_busy
from hubbub.schemas import ABSENT, Batch, Log, StoreError

T = TypeVar("T")
Place = tuple[str, str]  # a collection and a key

MAX_JOBS = 512
QUICK_SECONDS = 0.005

_VERSION = "SELECT version FROM rows WHERE collection = ? AND key = ? AND position = 0"
_DELETE = "DELETE FROM rows WHERE collection = ? AND key = ? AND position = ?"
_PUT = """INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (collection, key, position) DO UPDATE SET
    version = excluded.version, scope = excluded.scope, sources = excluded.sources,
    due = excluded.due, expires = excluded.expires, data = excluded.data"""


@dataclass
class _Job:
    batches: Sequence[Batch]
    durable: bool
    revisions: list[int | None] = field(default_factory=list)
    error: str = "the store is closed"
    over: bool = False
    waiter: trio.lowlevel.Task | None = None

    async def wait(self) -> None:
        """As an event under a shielded cancel scope would, but more cheaply."""
        if not self.over:
            self.waiter = trio.lowlevel.current_task()
            await trio.lowlevel.wait_task_rescheduled(lambda _: trio.lowlevel.Abort.FAILED)

    def end(self) -> None:
        waiter, self.waiter, self.over = self.waiter, None, True
        if waiter:
            trio.lowlevel.reschedule(waiter)


class Writer:
    """Statements run on the event loop: each takes microseconds, but a thread would wait for the GIL after it.

    The flush goes to a thread if the loop has other work, or the disk has been slow.
    """

    def __init__(self, db: sqlite3.Connection, path: Path, *, in_memory: bool = False) -> None:
        self._db, self._path, self._in_memory = db, path, in_memory
        self._send, self._jobs = trio.open_memory_channel[_Job](MAX_JOBS)
        self._lock = trio.Lock()
        self._syncing, self._busy, self._flush_seconds = True, False, 0.0
        self._flushing = trio.CapacityLimiter(1)  # its own, so that slow tools in threads delay no commit
        db.execute("PRAGMA busy_timeout = 0")

    async def commit(self, batches: Sequence[Batch], durable: bool) -> list[int | None]:
        job = _Job(batches, durable)
        await trio.lowlevel.checkpoint_if_cancelled()
        with suppress(trio.BrokenResourceError):
            try:
                self._send.send_nowait(job)
            except trio.WouldBlock:
                await self._send.send(job)
            await job.wait()
        if job.error:
            raise StoreError(job.error)
        return job.revisions

    def read_if_idle(self, query: str, values: Sequence[object]) -> list[Any] | None:
        """This connection keeps its cache of pages over a commit, which empties that of every other."""
        try:
            return None if self._busy else self._db.execute(query, values).fetchall()
        except sqlite3.OperationalError as error:
            if is_busy(error):  # it waits for no lock
                return None
            raise

    async def delete(self, where: str, values: Sequence[object]) -> int:
        """Delete in bulk, in a thread."""
        async with self._transaction(durable=True):
            return await self._slow(lambda: self._db.execute(f"DELETE FROM rows WHERE {where}", values).rowcount)

    async def replace_all(self, rows: Iterable[Row], revision: int) -> None:
        def load() -> None:
            self._db.execute(f"DELETE FROM rows WHERE {PORTABLE}")
            self._db.executemany(_PUT, map(astuple, rows))
            self._db.execute("UPDATE counter SET revision = max(revision, ?)", (revision,))

        async with self._transaction(durable=True):
            await self._slow(load)

    async def empty_log(self) -> None:
        """The write-ahead log holds old pages, with what was deleted from them. Another process may be reading it."""
        deadline = trio.current_time() + BUSY_SECONDS
        while not self._in_memory:
            async with self._alone():
                busy, *_ = await self._slow(lambda: self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone())
            if not busy:
                return
            if trio.current_time() > deadline:
                raise StoreError(f"erased data stays in the log of {self._path} while another process keeps it open")
            await trio.sleep(0.01)

    async def run(self) -> None:
        group: list[_Job] = []
        try:
            async for first in self._jobs:
                group = [first, *self._waiting()]
                with trio.CancelScope(shield=True):
                    await self._commit_group(group)
        finally:
            for job in (*group, *self._waiting()):
                job.end()
            self._jobs.close()

    def _waiting(self) -> list[_Job]:
        return [self._jobs.receive_nowait() for _ in range(self._jobs.statistics().current_buffer_used)]

    async def _commit_group(self, group: list[_Job]) -> None:
        error = ""
        try:
            async with self._transaction(any(job.durable for job in group)):
                (last,) = self._db.execute("SELECT revision FROM counter").fetchone()
                versions: dict[Place, int] = {}
                for job in group:
                    for batch in job.batches:
                        applied = self._apply(batch, last + 1, versions)
                        job.revisions.append(last + 1 if applied else None)
                        last += max(1, len(batch.writes))
                self._db.execute("UPDATE counter SET revision = ?", (last,))
        except StoreError as failure:
            error = str(failure)
        for job in group:
            job.error = error
            job.end()
            if not error:
                call_back(job.batches, job.revisions)

    def _apply(self, batch: Batch, revision: int, versions: dict[Place, int]) -> bool:
        """`versions` are those that this transaction has looked up: most batches check one of a few leases."""
        for table, key, version in batch.conditions:
            if (place := (name_of(table), pack(key))) not in versions:
                (versions[place],) = self._db.execute(_VERSION, place).fetchone() or (ABSENT,)
            if versions[place] != version:
                return False
        appended: dict[Place, int] = {}
        for write in batch.writes:
            place, position = (name_of(write.collection), pack(write.key)), write.position
            versions.pop(place, None)
            if write.data is None:
                self._db.execute(_DELETE, (*place, position))
                continue
            if isinstance(write.collection, Log) and not position:
                position = appended[place] = appended.get(place, revision - 1) + 1
            details = *pack_provenance(write.provenance), write.due, write.expires, write.data
            self._db.execute(_PUT, (*place, position, position or revision, *details))
        return True

    @asynccontextmanager
    async def _transaction(self, durable: bool) -> AsyncIterator[None]:
        async with self._alone():
            if durable != self._syncing:
                self._db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                self._syncing = durable
            await self._begin()
            try:
                yield
                await self._flush()
            finally:
                self._db.rollback()

    @asynccontextmanager
    async def _alone(self) -> AsyncIterator[None]:
        async with self._lock:
            self._busy = True
            try:
                with explained(self._path):
                    yield
            finally:
                self._busy = False

    async def _flush(self) -> None:
        def commit() -> None:
            began = time.perf_counter()
            self._db.commit()
            self._flush_seconds += (time.perf_counter() - began - self._flush_seconds) / 8

        if self._flush_seconds < QUICK_SECONDS and not trio.lowlevel.current_statistics().tasks_runnable:
            commit()
        else:
            await self._slow(commit)

    async def _slow(self, work: Callable[[], T]) -> T:
        """In memory, reads share the connection, so nothing else may run within a transaction."""
        return work() if self._in_memory else await trio.to_thread.run_sync(work, limiter=self._flushing)

    async def _begin(self) -> None:
        """Another process may be writing. Wait for it without blocking the loop."""
        deadline = trio.current_time() + BUSY_SECONDS
        while True:
            try:
                self._db.execute("BEGIN IMMEDIATE")
                return
            except sqlite3.OperationalError as error:
                if not is_busy(error) or trio.current_time() > deadline:
                    raise
            await trio.sleep(0.002)
