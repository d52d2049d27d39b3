"""The `Index` in plain Cypher. The server's own full-text and vector indexes would rank before they filter."""

import struct
from collections.abc import Mapping, Sequence
from typing import Any

from hubbub.plugins.storage.common import analysis, bm25
from hubbub.plugins.storage.common.scopes import pack_scope
from hubbub.plugins.storage.neo4j import writing
from hubbub.plugins.storage.neo4j.server import Run, Server
from hubbub.plugins.storage.neo4j.writing import EACH
from hubbub.schemas import OPERATOR, Entry, Hit, Key, Vector, Where, decode, encode

_ALL = "MATCH (e:HubbubEntry {collection: $collection})"
_SEEN = """($anyone OR any(reader IN e.readers WHERE reader IN $readers))
AND all(label IN $labels WHERE label IN e.labels)
AND ($since IS NULL OR e.time >= $since) AND ($until IS NULL OR e.time < $until)"""
_COSINE = "vector.similarity.cosine(e.vector, $vector)"
_MATCH = f"""UNWIND $terms AS term MATCH (:HubbubTerm {{key: term[0]}})<-[has:HAS]-(e:HubbubEntry) WHERE {_SEEN}
WITH e, sum(term[1] * has.value / (has.value + $floor + $slope * e.length)) AS score
RETURN e.body, score ORDER BY score DESC, e.id LIMIT $limit"""


class GraphIndex:
    def __init__(self, name: str, owner: str, server: Server) -> None:
        self.name, self._owner, self._server = name, owner, server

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
        key = self._key(collection)
        await self._server.write(lambda run: writing.write(run, key, entries, delete, delete_groups, marks or {}))

    async def marks(self, collection: Key) -> Mapping[str, str]:
        rows = await self._rows("MATCH (c:HubbubCollection {key: $collection}) RETURN c.marks", collection)
        return writing.marks_in(rows[0][0] if rows else None)

    async def drop(self, prefix: Key) -> None:
        await self._server.write(lambda run: writing.clear(run, self._prefix(prefix), None))

    async def erase(self, prefix: Key, user: str) -> int:
        return await self._server.write(lambda run: writing.clear(run, self._prefix(prefix), user))

    async def count(self, collection: Key, where: Where) -> int:
        return sum(count for (count,) in await self._rows(f"{_ALL} WHERE {_SEEN} RETURN count(e)", collection, where))

    async def get(self, collection: Key, ids: Sequence[str], where: Where) -> Sequence[Entry]:
        keys = self._keys(collection, ids)
        found = dict(await self._rows(f"{EACH} WHERE {_SEEN} RETURN e.id, e.body", collection, where, keys=keys))
        return [_entry(found[name]) for name in ids if name in found]

    async def browse(
        self, collection: Key, where: Where, *, group: str | None = None, after: Entry | None = None, limit: int = 100
    ) -> Sequence[Entry]:
        key, start = self._key(collection), _ALL if group is None else "MATCH (e:HubbubEntry {part: $group})"
        later = f"AND (e.part > $part OR (e.part = $part AND {_beyond('>')}))" if after else ""
        statement = f"{start} WHERE {_SEEN} {later} RETURN e.body ORDER BY e.part, e.place, e.id LIMIT $limit"
        values = {"group": key + (group or ""), "limit": limit, **(_place(key, after) if after else {})}
        return [_entry(body) for (body,) in await self._rows(statement, collection, where, **values)]

    async def around(
        self, collection: Key, entries: Sequence[Entry], distance: int, where: Where
    ) -> Sequence[Sequence[Entry]]:
        def side(run: Run, entry: Entry, sign: str, order: str) -> list[Entry]:
            found = f"MATCH (e:HubbubEntry {{part: $part}}) WHERE {_SEEN} AND {_beyond(sign)}"
            statement = f"{found} RETURN e.body ORDER BY e.place {order}, e.id {order} LIMIT $limit"
            rows = run(statement, **_filter(where), **_place(self._key(collection), entry), limit=distance)
            return [_entry(body) for (body,) in rows]

        return await self._server.read(
            lambda run: [[*reversed(side(run, e, "<", "DESC")), e, *side(run, e, ">", "ASC")] for e in entries]
        )

    async def match(self, collection: Key, query: str, where: Where, limit: int) -> Sequence[Hit]:
        asked, key = analysis.weighted(query), self._key(collection)
        size, length, having = await self._statistics(collection, [*asked])
        terms = [(key + term, asked[term] * bm25.weight(size, count)) for term, count in having.items()]
        values = {"terms": terms, "floor": bm25.FLOOR, "slope": bm25.slope(size, length), "limit": limit}
        return [Hit(_entry(body), score) for body, score in await self._rows(_MATCH, collection, where, **values)]

    async def rarity(self, collection: Key, terms: Sequence[str]) -> Mapping[str, float]:
        size, _, having = await self._statistics(collection, terms)
        return {term: bm25.rarity(size, count) for term, count in having.items()}

    async def shared(self, collection: Key, terms: Sequence[str], ids: Sequence[str]) -> Mapping[str, frozenset[str]]:
        entries = await self.get(collection, ids, Where(OPERATOR))
        return {entry.id: frozenset(analysis.counted(entry).keys() & terms) for entry in entries}

    async def unembedded(self, collection: Key, model: str, limit: int) -> Sequence[Entry]:
        statement = f"{_ALL} WHERE e.model IS NULL OR e.model <> $model RETURN e.body LIMIT $limit"
        return [_entry(body) for (body,) in await self._rows(statement, collection, model=model, limit=limit)]

    async def embed(self, collection: Key, model: str, vectors: Sequence[tuple[Entry, Vector]]) -> None:
        key = self._key(collection)

        def write(run: Run) -> None:
            changing = "MATCH (c:HubbubCollection {key: $key}) WHERE coalesce(c.model, '') <> $model"
            if run(f"{changing} SET c.model = $model RETURN c.key", key=key, model=model):
                run(f"{_ALL} REMOVE e.vector, e.model", collection=key)
            held = run(f"{EACH} RETURN e.id, e.body", keys=[key + entry.id for entry, _ in vectors])
            passages = {name: _entry(body).passage for name, body in held}
            rows = [(key + e.id, _numbers(vector)) for e, vector in vectors if passages.get(e.id) == e.passage]
            each = "UNWIND $rows AS row MATCH (e:HubbubEntry {key: row[0]})"
            run(f"{each} SET e.vector = row[1], e.model = $model", rows=rows, model=model)

        await self._server.write(write)

    async def nearest(self, collection: Key, model: str, vector: Vector, where: Where, limit: int) -> Sequence[Hit]:
        ranked = f"WITH e, {_COSINE} AS score ORDER BY score DESC, e.id LIMIT $limit RETURN e.body, e.vector"
        asked, statement = _numbers(vector), f"{_ALL} WHERE e.model = $model AND {_SEEN} {ranked}"
        rows = await self._rows(statement, collection, where, model=model, vector=asked, limit=limit)
        return [Hit(_entry(body), _cosine(asked, held)) for body, held in rows]

    async def similarity(self, collection: Key, model: str, vector: Vector, ids: Sequence[str]) -> Mapping[str, float]:
        asked, statement = _numbers(vector), f"{EACH} WHERE e.model = $model RETURN e.id, e.vector"
        rows = await self._rows(statement, collection, keys=self._keys(collection, ids), model=model)
        return {name: _cosine(asked, held) for name, held in rows}

    async def linked(
        self, collection: Key, names: Sequence[str], where: Where, *, kinds: Sequence[str] = (), limit: int = 20
    ) -> Mapping[str, Sequence[Entry]]:
        statement = f"""UNWIND $names AS name MATCH (:HubbubName {{key: $collection + name}})<-[link:LINKS]-(e)
        WHERE (size($kinds) = 0 OR link.value IN $kinds) AND {_SEEN}
        WITH name, collect(DISTINCT e.body) AS bodies WHERE size(bodies) <= $limit RETURN name, bodies"""
        rows = await self._rows(statement, collection, where, names=[*names], kinds=[*kinds], limit=limit)
        return {name: [*map(_entry, bodies)] for name, bodies in rows}

    async def _statistics(self, collection: Key, terms: Sequence[str]) -> tuple[int, int, dict[str, int]]:
        """The number of entries, their total length, and how many have each term."""
        totals = await self._rows("MATCH (c:HubbubCollection {key: $collection}) RETURN c.size, c.length", collection)
        having = "UNWIND $terms AS term MATCH (:HubbubTerm {key: $collection + term})<-[:HAS]-() RETURN term, count(*)"
        size, length = totals[0] if totals else (0, 0)
        return size, length, dict(await self._rows(having, collection, terms=[*{*terms}]))

    async def _rows(self, statement: str, collection: Key, where: Where | None = None, **values: object) -> list[Any]:
        values |= {"collection": self._key(collection), **_filter(where or Where(OPERATOR))}
        return await self._server.read(lambda run: run(statement, **values))

    def _prefix(self, key: Key) -> str:
        return "".join(encode(part).decode() for part in (self._owner, *key))

    def _key(self, collection: Key) -> str:
        """No collection's key starts with another's."""
        return f"{self._prefix(collection)}/"

    def _keys(self, collection: Key, ids: Sequence[str]) -> list[str]:
        return [self._key(collection) + name for name in ids]


def _filter(where: Where) -> dict[str, object]:
    readers = {"anyone": where.audience.unrestricted, "readers": [*map(pack_scope, where.audience.scopes)]}
    return {**readers, "labels": [*where.labels], "since": where.since, "until": where.until}


def _place(collection: str, entry: Entry) -> dict[str, Any]:
    return {"part": collection + entry.group, "place": entry.place, "id": entry.id}


def _beyond(sign: str) -> str:
    return f"(e.place {sign} $place OR (e.place = $place AND e.id {sign} $id))"


def _entry(body: str) -> Entry:
    return decode(body.encode(), Entry)


def _numbers(vector: Vector) -> list[float]:
    return [number for (number,) in struct.iter_unpack("<f", vector)]


def _cosine(one: Sequence[float], other: Sequence[float]) -> float:
    """Servers agree on the order of their own cosines, but Neo4j scales its from 0 to 1, and ArcadeDB does not."""
    return sum(a * b for a, b in zip(one, other, strict=True))
