"""Reading and replacing all of the file's rows."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import starmap
from pathlib import Path
from typing import TypeVar

import trio

from hubbub.plugins.storage.common.portable import PORTABLE, Row
from hubbub.plugins.storage.sqlite.layout import connect, explained
from hubbub.plugins.storage.sqlite.writer import Writer
from hubbub.schemas import InputError

T = TypeVar("T")


@dataclass(frozen=True)
class SqliteRows:
    path: Path
    writer: Writer

    async def is_empty(self) -> bool:
        query = f"SELECT 1 FROM rows WHERE {PORTABLE} AND collection != 'store/formats' LIMIT 1"
        return not await self._reading(lambda db: db.execute(query).fetchall())

    async def dump(self, take: Callable[[int, Iterator[Row]], T]) -> T:
        def read(db: sqlite3.Connection) -> T:
            db.execute("BEGIN")
            (revision,) = db.execute("SELECT revision FROM counter").fetchone()
            return take(revision, starmap(Row, db.execute(f"SELECT * FROM rows WHERE {PORTABLE}")))

        return await self._reading(read)

    async def load(self, revision: int, rows: Iterable[Row]) -> None:
        await self.writer.replace_all(rows, revision)
        await self.writer.empty_log()

    async def _reading(self, read: Callable[[sqlite3.Connection], T]) -> T:
        def run() -> T:
            with explained(self.path), closing(connect(self.path)) as db:
                return read(db)

        if self.path == Path(":memory:"):
            raise InputError("a store with `in_memory = true` keeps nothing, so it has no data to move.")
        return await trio.to_thread.run_sync(run)
