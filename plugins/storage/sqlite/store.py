"""The `Store` on SQLite. Reads never wait for a flush: during one, they use a connection of their own."""

import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import trio

from hubbub.plugins.storage.common.keys import name_of, pack, page, span, unpack, unpack_provenance
from hubbub.plugins.storage.common.stores import migrate, readable, revision_of
from hubbub.plugins.storage.sqlite.layout import failure
from hubbub.plugins.storage.sqlite.portable import SqliteRows
from hubbub.plugins.storage.sqlite.writer import Writer
from hubbub.schemas import (
    Audience,
    Batch,
    Key,
    Log,
    Namespace,
    Stored,
    Table,
    decode,
)

T = TypeVar("T")

_SWEEP_ROWS = 1000
_UNDER = "key >= ? AND key < ?"


class SqliteStore:
    def __init__(self, path: Path, reader: sqlite3.Connection, writer: Writer) -> None:
        self._path, self._reader, self._writer = path, reader, writer
        self.rows = SqliteRows(path, writer)

    async def open(self, namespace: Namespace) -> None:
        await migrate(self, namespace, str(self._path))

    async def get(self, table: Table[T], key: Key, *, audience: Audience | None = None) -> Stored[T] | None:
        found = await self._select(table, "key = ? AND position = 0", [pack(key)], audience, "key", 1)
        return found[0] if found else None

    async def scan(
        self,
        table: Table[T],
        prefix: Key = (),
        *,
        after: Key | None = None,
        limit: int = 100,
        reverse: bool = False,
        audience: Audience | None = None,
    ) -> list[Stored[T]]:
        order = "key DESC" if reverse else "key"
        return await self._select(table, _UNDER, page(prefix, after, reverse), audience, order, limit)

    async def due(
        self, table: Table[T], prefix: Key, until: float, *, limit: int = 100, audience: Audience | None = None
    ) -> list[Stored[T]]:
        where = "due <= ? AND +key >= ? AND +key < ?"  # `+` keeps the planner on the index of due times
        return await self._select(table, where, [until, *span(prefix)], audience, "due", limit)

    async def read(
        self,
        log: Log[T],
        key: Key,
        *,
        after: int = 0,
        before: int | None = None,
        limit: int = 100,
        reverse: bool = False,
        audience: Audience | None = None,
    ) -> list[Stored[T]]:
        where, values = (
            "key = ? AND position > ? AND position < ?",
            [pack(key), after, 2**62 if before is None else before],
        )
        return await self._select(log, where, values, audience, "position DESC" if reverse else "position", limit)

    async def keys(self, log: Log[Any], prefix: Key, *, after: Key | None = None, limit: int = 100) -> list[Key]:
        query = f"SELECT DISTINCT key FROM rows WHERE collection = ? AND {_UNDER} ORDER BY key LIMIT ?"
        return [unpack(key) for (key,) in await self._fetch(query, [name_of(log), *page(prefix, after), limit])]

    async def commit(self, batch: Batch, *, durable: bool = True) -> int:
        return revision_of(await self._writer.commit([batch], durable))

    async def commit_each(self, batches: Sequence[Batch]) -> list[int | None]:
        return await self._writer.commit(batches, durable=True)

    async def erase(self, collection: Table[Any] | Log[Any], prefix: Key, user: str) -> int:
        where = f"collection = ? AND {_UNDER} AND instr(sources, ?)"
        count = await self._writer.delete(where, [name_of(collection), *span(prefix), pack(("", user))])
        await self._writer.empty_log()
        return count

    async def sweep(self, now: float) -> None:
        """Delete what has expired, a little at a time."""
        expired = f"SELECT rowid FROM rows WHERE expires <= ? LIMIT {_SWEEP_ROWS}"
        while await self._fetch(expired, [now]):
            await self._writer.delete(f"rowid IN ({expired})", [now])

    async def _select(
        self,
        collection: Table[T] | Log[T],
        where: str,
        values: Sequence[object],
        audience: Audience | None,
        order: str,
        limit: int,
    ) -> list[Stored[T]]:
        if (scopes := readable(collection, audience)) is not None:
            where += f" AND (scope IS NULL OR scope IN ({','.join('?' * len(scopes))}))"
            values = [*values, *scopes]
        query = f"SELECT key, data, version, scope, sources, due FROM rows WHERE collection = ? AND {where}"
        rows = await self._fetch(f"{query} ORDER BY {order} LIMIT ?", [name_of(collection), *values, limit])
        return [
            Stored(unpack(key), decode(data, collection.kind), version, unpack_provenance(scope, sources), due)
            for key, data, version, scope, sources, due in rows
        ]

    async def _fetch(self, query: str, values: Sequence[object]) -> list[Any]:
        await trio.lowlevel.checkpoint_if_cancelled()  # no yield: it would cost more than the query
        try:
            rows = self._writer.read_if_idle(query, values)
            return self._reader.execute(query, values).fetchall() if rows is None else rows
        except sqlite3.Error as error:
            raise failure(self._path, error) from error
