"""The index's file. It opens on first use, and one that cannot be read is made anew, as the store has all of it."""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import apsw
import trio

from hubbub.plugins.storage.sqlite.layout import BUSY_SECONDS
from hubbub.schemas import IndexUnavailable

T = TypeVar("T")

FORMAT = 1  # raise it when the tables, or the terms of a text, change
READERS = 2

log = logging.getLogger("hubbub.index")

_SCHEMA = f"""
CREATE TABLE collections (
    id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, size INTEGER NOT NULL DEFAULT 0,
    length INTEGER NOT NULL DEFAULT 0, model TEXT NOT NULL DEFAULT '', marks TEXT NOT NULL DEFAULT '{{}}'
);
CREATE TABLE entries (
    row INTEGER PRIMARY KEY, collection INTEGER NOT NULL, id TEXT NOT NULL, part_of TEXT NOT NULL,
    place INTEGER NOT NULL, time REAL NOT NULL, readers TEXT NOT NULL, labels TEXT NOT NULL, sources TEXT NOT NULL,
    embedded INTEGER NOT NULL DEFAULT 0, UNIQUE (collection, id)
);
CREATE INDEX entries_in_order ON entries (collection, part_of, place, id);
CREATE INDEX entries_unembedded ON entries (collection) WHERE NOT embedded;
CREATE TABLE bodies (row INTEGER PRIMARY KEY, entry BLOB NOT NULL, tokens TEXT NOT NULL);
CREATE TABLE links (collection INTEGER, name TEXT, kind TEXT, row INTEGER, PRIMARY KEY (collection, name, kind, row))
    WITHOUT ROWID;
CREATE TABLE vectors (row INTEGER PRIMARY KEY, vector BLOB NOT NULL);
CREATE TABLE signs (collection INTEGER NOT NULL, block INTEGER NOT NULL, data BLOB, UNIQUE (collection, block));
CREATE VIRTUAL TABLE words USING fts5(tokens, content='', detail=none, columnsize=0, tokenize=ascii);
CREATE VIRTUAL TABLE word_counts USING fts5vocab(words, row);
CREATE VIRTUAL TABLE postings USING fts5vocab(words, instance);
INSERT INTO words (words, rank) VALUES ('secure-delete', 1);
PRAGMA user_version = {FORMAT};
"""


class IndexFile:
    """Work runs in a thread, in one transaction. Reads have connections of their own, and wait for no write."""

    def __init__(self, path: Path | None) -> None:
        self._path, self._made = path, False
        self._idle: dict[bool, list[apsw.Connection]] = {False: [], True: []}
        self._turns = {False: trio.CapacityLimiter(READERS), True: trio.CapacityLimiter(1)}

    async def read(self, work: Callable[[apsw.Connection], T]) -> T:
        if not self._made:  # only the writer may make the file
            await self._run(lambda _: None, writing=True)
        return await self._run(lambda db: _within(db, "BEGIN", work), writing=self._path is None)

    async def write(self, work: Callable[[apsw.Connection], T]) -> T:
        return await self._run(lambda db: _within(db, "BEGIN IMMEDIATE", work), writing=True)

    async def empty_log(self) -> None:
        """The write-ahead log holds old pages, with what was deleted from them."""
        if self._path:
            await self._run(lambda db: db.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE), writing=True)

    async def close(self) -> None:
        for writing, turns in self._turns.items():
            turns.total_tokens = 1  # so that it waits for all who are at work
            async with turns:
                while self._idle[writing]:
                    self._idle[writing].pop().close()

    async def _run(self, work: Callable[[apsw.Connection], T], *, writing: bool) -> T:
        def run() -> T:
            try:
                db = self._idle[writing].pop()
            except IndexError:
                db, self._made = self._connect(), True
            try:
                return work(db)
            finally:
                self._idle[writing].append(db)

        try:
            return await trio.to_thread.run_sync(run, limiter=self._turns[writing])
        except (apsw.Error, OSError) as error:
            remedy = _REMEDIES.get(type(error), "Check its folder and the free disk space.")
            raise IndexUnavailable(f"the index {self._path or 'in memory'} failed: {error}. {remedy}") from error

    def _connect(self) -> apsw.Connection:
        if self._path:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            return _opened(self._path)
        except (apsw.NotADBError, apsw.CorruptError, apsw.FormatError) as error:
            log.warning("the index is made anew from the store", extra={"error": error})
            for suffix in ("", "-wal", "-shm"):
                Path(f"{self._path}{suffix}").unlink(missing_ok=True)
            return _opened(self._path)


_REMEDIES: dict[type, str] = {
    apsw.BusyError: "Another process keeps it locked.",
    apsw.CorruptError: "Stop the bot and delete that file: it is made anew from the store.",
}


def _opened(path: Path | None) -> apsw.Connection:
    db = apsw.Connection(str(path or ":memory:"))
    try:
        db.set_busy_timeout(BUSY_SECONDS * 1000)
        db.pragma("page_size", 16384)  # an entry or a vector would leave much of a smaller one empty
        with suppress(apsw.BusyError):  # another process is making the file, and does the same
            db.pragma("journal_mode", "WAL")
        settings = {"synchronous": "NORMAL", "secure_delete": "ON", "temp_store": "MEMORY", "cache_size": -16_000}
        for name, value in (settings | {"journal_size_limit": 2**24, "mmap_size": 2**30}).items():
            db.pragma(name, value)
        if not db.pragma("user_version"):
            _within(db, "BEGIN IMMEDIATE", lambda db: db.pragma("user_version") or db.execute(_SCHEMA))
        if (found := db.pragma("user_version")) != FORMAT:
            raise apsw.FormatError(f"it has format {found}, and this version writes {FORMAT}")
    except BaseException:
        db.close()
        raise
    return db


def _within(db: apsw.Connection, begin: str, work: Callable[[apsw.Connection], T]) -> T:
    db.execute(begin)
    try:
        result = work(db)
        db.execute("COMMIT")
        return result
    finally:
        if db.in_transaction:
            db.execute("ROLLBACK")
