"""Reading and replacing all of the store's rows."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from hubbub.plugins.storage.common.portable import PORTABLE, Row
from hubbub.plugins.storage.postgres.layout import as_bytes, as_text, quoted, split
from hubbub.plugins.storage.postgres.pool import Connection, Lost, Pool

T = TypeVar("T")


@dataclass(frozen=True)
class PostgresRows:
    pool: Pool

    async def is_empty(self) -> bool:
        rows = f"{quoted(self.pool.config)}.rows"
        query = f"SELECT 1 FROM {rows} WHERE {PORTABLE} AND collection != 'store/formats' LIMIT 1"
        return not await self.pool.run(lambda db: db.execute(query).fetchall())

    async def dump(self, take: Callable[[int, Iterator[Row]], T]) -> T:
        schema = quoted(self.pool.config)

        def read(db: Connection) -> T:
            with db.transaction(), db.cursor("dump", binary=True) as cursor:
                db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
                ((revision,),) = db.execute(f"SELECT revision FROM {schema}.counter").fetchall()
                columns = "collection, head || tail, position, version, scope, sources, due, expires, data"
                rows = (
                    Row(name, key.decode(), position, version, as_text(scope), as_text(sources), *rest)
                    for name, key, position, version, scope, sources, *rest in cursor.execute(
                        f"SELECT {columns} FROM {schema}.rows WHERE {PORTABLE}"
                    )
                )
                return take(revision, rows)

        return await self._once(read)

    async def load(self, revision: int, rows: Iterable[Row]) -> None:
        schema = quoted(self.pool.config)

        def write(db: Connection) -> None:
            with db.transaction(), db.cursor() as cursor:
                db.execute(f"UPDATE {schema}.counter SET revision = greatest(revision, %s)", (revision,))
                db.execute(f"DELETE FROM {schema}.rows WHERE {PORTABLE}")
                with cursor.copy(f"COPY {schema}.rows FROM STDIN") as copy:
                    for row in rows:
                        details = as_bytes(row.scope), as_bytes(row.sources), row.due, row.expires, row.data
                        copy.write_row((row.collection, *split(row.key), row.position, row.version, *details))
                db.execute(f"ANALYZE {schema}.rows")

        await self._once(write)

    async def _once(self, work: Callable[[Connection], T]) -> T:
        """Rows that have passed cannot be had again."""
        try:
            return await self.pool.once(work)
        except Lost as lost:
            raise self.pool.unreachable(lost) from None
