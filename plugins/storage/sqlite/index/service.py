"""The `Index` on SQLite. Until it is used, it makes no file and imports no driver."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from hubbub.plugins.storage.common import analysis
from hubbub.plugins.storage.sqlite.index import words, writing
from hubbub.plugins.storage.sqlite.index.collection import Collection
from hubbub.plugins.storage.sqlite.index.vectors import embed, nearest, similarity, unembedded
from hubbub.schemas import Entry, Hit, Key, Vector, Where, decode

if TYPE_CHECKING:
    from hubbub.plugins.storage.sqlite.index.file import IndexFile

T = TypeVar("T")


class SqliteIndex:
    def __init__(self, name: str, path: Path | None) -> None:
        self.name, self._path = name, path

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
        await self._file.write(lambda db: writing.write(db, collection, entries, delete, delete_groups, marks or {}))

    async def marks(self, collection: Key) -> Mapping[str, str]:
        if self._unused:
            return {}
        return await self._read(collection, lambda found: decode(found.marks.encode(), dict[str, str]))

    async def drop(self, prefix: Key) -> None:
        await self._file.write(lambda db: writing.drop(db, prefix))

    async def erase(self, prefix: Key, user: str) -> int:
        if self._unused:
            return 0
        count = await self._file.write(lambda db: writing.erase(db, prefix, user))
        await self._file.empty_log()
        return count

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
        return await self._read(collection, lambda found: [found.around(one, distance, where) for one in entries])

    async def match(self, collection: Key, query: str, where: Where, limit: int) -> Sequence[Hit]:
        return await self._read(collection, lambda found: words.match(found, query, where, limit))

    async def rarity(self, collection: Key, terms: Sequence[str]) -> Mapping[str, float]:
        return await self._read(collection, lambda found: words.rarities(found, terms))

    async def shared(self, collection: Key, terms: Sequence[str], ids: Sequence[str]) -> Mapping[str, frozenset[str]]:
        return await self._read(collection, lambda found: words.shared(found, terms, ids))

    async def unembedded(self, collection: Key, model: str, limit: int) -> Sequence[Entry]:
        return await self._read(collection, lambda found: unembedded(found, model, limit))

    async def embed(self, collection: Key, model: str, vectors: Sequence[tuple[Entry, Vector]]) -> None:
        await self._file.write(lambda db: embed(Collection.at(db, collection), model, vectors))

    async def nearest(self, collection: Key, model: str, vector: Vector, where: Where, limit: int) -> Sequence[Hit]:
        return await self._read(collection, lambda found: nearest(found, model, vector, where, limit))

    async def similarity(self, collection: Key, model: str, vector: Vector, ids: Sequence[str]) -> Mapping[str, float]:
        return await self._read(collection, lambda found: similarity(found, model, vector, ids))

    async def linked(
        self, collection: Key, names: Sequence[str], where: Where, *, kinds: Sequence[str] = (), limit: int = 20
    ) -> Mapping[str, Sequence[Entry]]:
        return await self._read(collection, lambda found: found.linked(names, where, kinds, limit))

    async def close(self) -> None:
        if "_file" in vars(self):
            await self._file.close()

    @property
    def _unused(self) -> bool:
        return "_file" not in vars(self) and not (self._path and self._path.exists())

    @cached_property
    def _file(self) -> "IndexFile":
        from hubbub.plugins.storage.sqlite.index.file import IndexFile

        return IndexFile(self._path)

    async def _read(self, key: Key, work: Callable[[Collection], T]) -> T:
        return await self._file.read(lambda db: work(Collection.at(db, key)))
