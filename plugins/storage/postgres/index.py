"""The `Index` on PostgreSQL. Until it is used, it makes no table."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TypeVar

from hubbub.plugins.storage.common import analysis, bm25
from hubbub.plugins.storage.postgres import indexing
from hubbub.plugins.storage.postgres.collection import Collection
from hubbub.plugins.storage.postgres.layout import has_table, lock_schema, quoted, run_script
from hubbub.plugins.storage.postgres.pool import Connection, Pool
from hubbub.plugins.storage.postgres.settings import Config
from hubbub.plugins.storage.postgres.vectors import embed, nearest, prepare, similarity, unembedded
from hubbub.schemas import Entry, Hit, IndexUnavailable, Key, StoreError, Vector, Where, decode

T = TypeVar("T")

FORMAT = 1  # raise it when the tables, or the terms of a text, change
PAUSE_SECONDS = 10  # a process that halts this long within a write loses its locks


class PostgresIndex:
    def __init__(self, name: str, pool: Pool) -> None:
        self.name, self._pool, self._schema = name, pool, quoted(pool.config)
        self._made: set[Callable[[Connection, Config], None]] = set()

    def terms(self, text: str) -> Sequence[str]:
        return analysis.terms(text)

    async def write(
        self,
        collection: Key,
        entries: Sequence[Entry] = (),
        *,
        delete: Sequence[str] = (),
        delete_groups: Sequence[str] = (),
        marks: Mapping[str, str] | None = None,
    ) -> None:
        changes = entries, delete, delete_groups, marks or {}
        await self._write(lambda db: indexing.write(db, self._schema, collection, *changes))

    async def marks(self, collection: Key) -> Mapping[str, str]:
        return await self._read(collection, lambda found: decode(found.marks, dict[str, str]))

    async def drop(self, prefix: Key) -> None:
        await self._write(lambda db: indexing.drop(db, self._schema, prefix))

    async def erase(self, prefix: Key, user: str) -> int:
        return await self._write(lambda db: indexing.erase(db, self._schema, prefix, user))

    async def count(self, collection: Key, where: Where) -> int:
        return await self._read(collection, lambda found: found.count(where))

    async def get(self, collection: Key, ids: Sequence[str], where: Where) -> Sequence[Entry]:
        return await self._read(collection, lambda found: found.get(ids, where))

    async def browse(
        self, collection: Key, where: Where, *, group: str | None = None, after: Entry | None = None, limit: int = 100
    ) -> Sequence[Entry]:
        return await self._read(collection, lambda found: found.browse(where, group, after, limit))

    async def around(
        self, collection: Key, entries: Sequence[Entry], distance: int, where: Where
    ) -> Sequence[Sequence[Entry]]:
        return await self._read(collection, lambda found: [found.around(entry, distance, where) for entry in entries])

    async def match(self, collection: Key, query: str, where: Where, limit: int) -> Sequence[Hit]:
        return await self._read(collection, lambda found: found.match(query, where, limit))

    async def rarity(self, collection: Key, terms: Sequence[str]) -> Mapping[str, float]:
        size, having = await self._read(collection, lambda found: (found.size, found.having(terms)))
        return {term: bm25.rarity(size, count) for term, count in having.items()}

    async def shared(self, collection: Key, terms: Sequence[str], ids: Sequence[str]) -> Mapping[str, frozenset[str]]:
        return await self._read(collection, lambda found: found.shared(terms, ids))

    async def unembedded(self, collection: Key, model: str, limit: int) -> Sequence[Entry]:
        return await self._read(collection, lambda found: unembedded(found, model, limit), prepare)

    async def embed(self, collection: Key, model: str, vectors: Sequence[tuple[Entry, Vector]]) -> None:
        def store(db: Connection) -> None:
            embed(Collection.at(db, self._schema, collection, locked=True), model, vectors)

        await self._write(store, prepare)

    async def nearest(self, collection: Key, model: str, vector: Vector, where: Where, limit: int) -> Sequence[Hit]:
        return await self._read(collection, lambda found: nearest(found, model, vector, where, limit))

    async def similarity(self, collection: Key, model: str, vector: Vector, ids: Sequence[str]) -> Mapping[str, float]:
        return await self._read(collection, lambda found: similarity(found, model, vector, ids))

    async def linked(
        self, collection: Key, names: Sequence[str], where: Where, *, kinds: Sequence[str] = (), limit: int = 20
    ) -> Mapping[str, Sequence[Entry]]:
        return await self._read(collection, lambda found: found.linked(names, where, kinds, limit))

    async def _read(self, key: Key, work: Callable[[Collection], T], *needs: Callable[[Connection, Config], None]) -> T:
        return await self._run(lambda db: work(Collection.at(db, self._schema, key)), needs)

    async def _write(self, work: Callable[[Connection], T], *needs: Callable[[Connection, Config], None]) -> T:
        def transact(db: Connection) -> T:
            with db.transaction():
                db.execute(f"SET LOCAL idle_in_transaction_session_timeout = '{PAUSE_SECONDS}s'")
                return work(db)

        return await self._run(transact, needs)

    async def _run(self, work: Callable[[Connection], T], needs: Sequence[Callable[[Connection, Config], None]]) -> T:
        try:
            for make in (_prepare, *needs):
                if make not in self._made:
                    await self._pool.run(partial(self._make, make))
                    self._made.add(make)
            return await self._pool.run(work)
        except StoreError as error:
            raise IndexUnavailable(f"the index failed: {error}") from error

    def _make(self, make: Callable[[Connection, Config], None], db: Connection) -> None:
        make(db, self._pool.config)


def _prepare(db: Connection, config: Config) -> None:
    with db.transaction():
        lock_schema(db, config)
        if not has_table(db, config, "index_format"):
            run_script(db, config, "index.sql", FORMAT)
        ((found,),) = db.execute(f"SELECT format FROM {quoted(config)}.index_format").fetchall()
    if found > FORMAT:
        raise StoreError(f"it has format {found} in {config.place}, and this version reads {FORMAT}. Upgrade Hubbub.")
