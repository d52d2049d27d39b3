"""The `Store` on PostgreSQL."""

from collections.abc import Sequence
from typing import Any, TypeVar

from hubbub.plugins.storage.common.keys import name_of, pack, page, span, unpack, unpack_provenance
from hubbub.plugins.storage.common.stores import migrate, readable, revision_of
from hubbub.plugins.storage.postgres.layout import HEAD_BYTES, as_text, quoted, split
from hubbub.plugins.storage.postgres.pool import Pool
from hubbub.plugins.storage.postgres.writer import Writer
from hubbub.schemas import Audience, Batch, Key, Log, Namespace, Stored, Table, decode

T = TypeVar("T")
_Condition = tuple[str, list[object]]

_SWEEP_ROWS = 1000


class PostgresStore:
    def __init__(self, pool: Pool, writer: Writer) -> None:
        self._pool, self._writer, self._schema = pool, writer, quoted(pool.config)
        self._rows = f"{self._schema}.rows"

    async def open(self, namespace: Namespace) -> None:
        await migrate(self, namespace, self._pool.config.place)

    async def get(self, table: Table[T], key: Key, *, audience: Audience | None = None) -> Stored[T] | None:
        return next(iter(await self._select(table, _at(key, -1, 1), audience, "position", 1)), None)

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
        order = "head DESC, tail DESC" if reverse else "head, tail"
        return await self._select(table, _between(*page(prefix, after, reverse)), audience, order, limit)

    async def due(
        self, table: Table[T], prefix: Key, until: float, *, limit: int = 100, audience: Audience | None = None
    ) -> list[Stored[T]]:
        where, values = _between(*span(prefix))
        return await self._select(table, (f"{where} AND due <= %s", [*values, float(until)]), audience, "due", limit)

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
        entries = _at(key, after, 2**62 if before is None else before)
        return await self._select(log, entries, audience, "position DESC" if reverse else "position", limit)

    async def keys(self, log: Log[Any], prefix: Key, *, after: Key | None = None, limit: int = 100) -> list[Key]:
        where, values = _between(*page(prefix, after))
        query = f"SELECT DISTINCT head, tail FROM {self._rows} WHERE collection = %s AND {where} ORDER BY head, tail"
        rows = await self._fetch(f"{query} LIMIT %s", [name_of(log), *values, limit])
        return [unpack((head + tail).decode()) for head, tail in rows]

    async def commit(self, batch: Batch, *, durable: bool = True) -> int:
        return revision_of(await self._writer.commit([batch]))

    async def commit_each(self, batches: Sequence[Batch]) -> list[int | None]:
        return await self._writer.commit(batches)

    async def erase(self, collection: Table[Any] | Log[Any], prefix: Key, user: str) -> int:
        where, values = _between(*span(prefix))
        where = f"collection = %s AND {where} AND position(%s IN sources) > 0"
        return await self._delete(where, [name_of(collection), *values, pack(("", user)).encode()])

    async def sweep(self, now: float) -> None:
        expired = f"SELECT ctid FROM {self._rows} WHERE expires <= %s LIMIT {_SWEEP_ROWS}"
        while await self._delete(f"ctid = ANY(ARRAY({expired}))", [float(now)]):
            pass
        gone = f"DELETE FROM {self._schema}.writers WHERE at < now() - interval '30 days'"
        await self._pool.run(lambda db: db.execute(gone).rowcount)

    async def _delete(self, where: str, values: Sequence[object]) -> int:
        """Under the writers' lock: two statements that lock rows in different orders could deadlock."""
        locked = f"(SELECT true FROM {self._schema}.counter FOR UPDATE)"
        statement = f"DELETE FROM {self._rows} WHERE {locked} AND {where}"
        return await self._pool.run(lambda db: db.execute(statement, values).rowcount)

    async def _select(
        self, collection: Table[T] | Log[T], condition: _Condition, audience: Audience | None, order: str, limit: int
    ) -> list[Stored[T]]:
        where, values = condition
        if (scopes := readable(collection, audience)) is not None:
            where += " AND (scope IS NULL OR scope = ANY(%s::bytea[]))"
            values = [*values, [scope.encode() for scope in scopes]]
        query = f"SELECT head || tail, data, version, scope, sources, due FROM {self._rows} WHERE collection = %s"
        rows = await self._fetch(
            f"{query} AND {where} ORDER BY {order} LIMIT %s", [name_of(collection), *values, limit]
        )
        return [
            Stored(
                unpack(key.decode()),
                decode(data, collection.kind),
                version,
                unpack_provenance(as_text(scope), as_text(sources) or ""),
                due,
            )
            for key, data, version, scope, sources, due in rows
        ]

    async def _fetch(self, query: str, values: Sequence[object]) -> list[Any]:
        return await self._pool.run(lambda db: db.execute(query, values, binary=True).fetchall())


def _at(key: Key, after: int, before: int) -> _Condition:
    return "head = %s AND digest = %s AND position > %s AND position < %s", [*split(pack(key))[:2], after, before]


def _between(start: str, end: str | bytes) -> _Condition:
    """The heads narrow it down in the index, and the whole keys decide."""
    low, high = start.encode(), end.encode() if isinstance(end, str) else b"\xff"
    if max(len(low), len(high)) < HEAD_BYTES:
        return "head >= %s AND head < %s", [low, high]
    where = "head >= %s AND head <= %s AND head || tail >= %s AND head || tail < %s"
    return where, [low[:HEAD_BYTES], high[:HEAD_BYTES], low, high]
