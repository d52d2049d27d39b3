"""One collection of the index, and reading its entries by id, by order, by link or by word."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, Self

from hubbub.plugins.storage.common import bm25
from hubbub.plugins.storage.common.analysis import weighted
from hubbub.plugins.storage.common.keys import pack
from hubbub.plugins.storage.common.scopes import pack_scope
from hubbub.plugins.storage.postgres.layout import split
from hubbub.plugins.storage.postgres.pool import Connection
from hubbub.schemas import Entry, Hit, Key, Where, decode

COLUMNS = "id, size, length, model, marks"


def short(name: str) -> bytes:
    """It sorts as the name does, but among names that share their first thousand bytes."""
    head, digest, _ = split(name)
    return head + digest


def shorts(names: Iterable[str]) -> list[bytes]:
    return [*map(short, names)]


@dataclass
class Collection:
    db: Connection
    schema: str
    id: int = 0
    """0 if nothing was ever written to it."""
    size: int = 0
    length: int = 0
    model: bytes = b""
    marks: bytes = b"{}"

    @classmethod
    def at(cls, db: Connection, schema: str, key: Key, *, locked: bool = False) -> Self:
        query = f"SELECT {COLUMNS} FROM {schema}.collections WHERE name = %s {'FOR UPDATE' * locked}"
        return cls(db, schema, *db.execute(query, (short(pack(key)),)).fetchone() or ())

    def rows(self, query: str, *values: object) -> list[Any]:
        """`$.` stands for the schema. No plan is kept, as the best depends on the collection's size."""
        cursor = self.db.execute(query.replace("$.", f"{self.schema}."), values, prepare=False, binary=True)
        return cursor.fetchall() if cursor.description else []

    def term(self, text: str) -> int:
        digest = blake2b(f"{self.id} {text}".encode(errors="replace"), digest_size=8).digest()
        return int.from_bytes(digest, signed=True)

    def sees(self, where: Where) -> tuple[str, list[object]]:
        """A condition on `entries`, and its values."""
        audience = where.audience
        tests: dict[str, object] = {
            "entries.collection = %s": self.id,
            "readers && %s::bytea[]": None if audience.unrestricted else shorts(map(pack_scope, audience.scopes)),
            "labels @> %s::bytea[]": shorts(where.labels) or None,
            "time >= %s": where.since,
            "time < %s": where.until,
        }
        tests = {test: value for test, value in tests.items() if value is not None}
        return " AND ".join(tests), [*tests.values()]

    def select(self, where: Where, rest: str, *values: object) -> list[Entry]:
        test, given = self.sees(where)
        found = self.rows(f"SELECT entry FROM $.entries WHERE {test} {rest}", *given, *values)
        return [decode(data, Entry) for (data,) in found]

    def count(self, where: Where) -> int:
        test, values = self.sees(where)
        return int(self.rows(f"SELECT count(*) FROM $.entries WHERE {test}", *values)[0][0])

    def get(self, ids: Sequence[str], where: Where) -> list[Entry]:
        by_id = {entry.id: entry for entry in self.select(where, "AND id = ANY(%s::bytea[])", shorts(ids))}
        return [by_id[name] for name in ids if name in by_id]

    def browse(self, where: Where, group: str | None, after: Entry | None, limit: int) -> list[Entry]:
        rest, values = ("", []) if group is None else ("AND part_of = %s", list[object]([short(group)]))
        if after:
            rest += " AND (part_of, place, id) > (%s, %s, %s)"
            values += [short(after.group), after.place, short(after.id)]
        return self.select(where, f"{rest} ORDER BY part_of, place, id LIMIT %s", *values, limit)

    def around(self, entry: Entry, distance: int, where: Where) -> list[Entry]:
        side = "AND part_of = %s AND (place, id) {} (%s, %s) ORDER BY place {order}, id {order} LIMIT %s"
        values = short(entry.group), entry.place, short(entry.id), distance
        before = self.select(where, side.format("<", order="DESC"), *values)
        return [*reversed(before), entry, *self.select(where, side.format(">", order="ASC"), *values)]

    def linked(self, names: Sequence[str], where: Where, kinds: Sequence[str], limit: int) -> dict[str, list[Entry]]:
        test, values = self.sees(where)
        links = "SELECT number FROM $.links WHERE collection = %s AND name = asked AND (%s OR kind = ANY(%s::bytea[]))"
        ends = f"SELECT entry FROM $.entries WHERE number IN ({links}) AND {test} ORDER BY number LIMIT %s"
        query = f"SELECT asked, ARRAY({ends}) FROM unnest(%s::bytea[]) AS asked"
        found = dict(self.rows(query, self.id, not kinds, shorts(kinds), *values, limit + 1, shorts(names)))
        held = {name: found[short(name)] for name in names}
        return {name: [decode(data, Entry) for data in each] for name, each in held.items() if 0 < len(each) <= limit}

    def having(self, terms: Iterable[str]) -> dict[str, int]:
        """How many entries have each term, for those that any has."""
        asked = {self.term(term): term for term in terms}
        query = "SELECT term, count(*) FROM $.postings WHERE term = ANY(%s::bigint[]) GROUP BY term"
        return {asked[term]: count for term, count in self.rows(query, [*asked])}

    def shared(self, terms: Sequence[str], ids: Sequence[str]) -> dict[str, frozenset[str]]:
        query = "SELECT id, terms FROM $.entries WHERE collection = %s AND id = ANY(%s::bytea[])"
        held = {name: set(found) for name, found in self.rows(query, self.id, shorts(ids))}
        asked = {term: self.term(term) for term in terms}
        found = {name: held[short(name)] for name in ids if short(name) in held}
        return {name: frozenset(term for term in asked if asked[term] in has) for name, has in found.items()}

    def match(self, query: str, where: Where, limit: int) -> list[Hit]:
        shares = weighted(query)
        weights = {self.term(term): shares[term] * bm25.weight(self.size, n) for term, n in self.having(shares).items()}
        scored = f"""SELECT number, sum(weight * count / (count + {bm25.FLOOR} + %s * length)) AS score
            FROM unnest(%s::bigint[], %s::float8[]) AS asked (term, weight) JOIN $.postings USING (term) GROUP BY 1"""
        test, values = self.sees(where)
        given = bm25.slope(self.size, self.length), [*weights], [*weights.values()], *values, limit
        return self.hits(f"({scored}) AS scored JOIN $.entries USING (number) WHERE {test}", "score", *given)

    def hits(self, source: str, score: str, *values: object) -> list[Hit]:
        """The last value is the limit."""
        best = f"SELECT number, {score} AS score, id FROM {source} ORDER BY score DESC, id LIMIT %s"
        query = f"SELECT entry, score FROM ({best}) AS best JOIN $.entries USING (number) ORDER BY score DESC, best.id"
        return [Hit(decode(data, Entry), score) for data, score in self.rows(query, *values)]
