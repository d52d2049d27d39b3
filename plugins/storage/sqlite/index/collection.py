"""One collection within a transaction, and reading its entries by id, by order or by link."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from hubbub.plugins.storage.common.keys import pack
from hubbub.plugins.storage.common.scopes import pack_scope
from hubbub.schemas import Entry, Key, Where, decode, encode

if TYPE_CHECKING:
    import apsw


def listed(items: Iterable[str]) -> str:
    """Such that `instr` finds `listed([item])` in it for each item, and for no other."""
    return pack(("", *items))


def as_json(value: object) -> str:
    return encode(value).decode()


@dataclass
class Collection:
    db: "apsw.Connection"
    id: int = 0
    """0 if nothing was ever written to it."""
    size: int = 0
    length: int = 0
    model: str = ""
    marks: str = "{}"

    @classmethod
    def at(cls, db: "apsw.Connection", key: Key) -> Self:
        found = db.execute("SELECT id, size, length, model, marks FROM collections WHERE key = ?", (pack(key),))
        return cls(db, *next(found, ()))

    def rows(self, query: str, *values: Any) -> list[Any]:
        return self.db.execute(query, values).fetchall()

    def sees(self, where: Where) -> tuple[str, list[Any]]:
        """A condition on `entries`, and its values."""
        tests, values = ["entries.collection = ?"], list[Any]([self.id])
        if not where.audience.unrestricted:
            tests.append(f"({' OR '.join(['instr(readers, ?)'] * len(where.audience.scopes)) or 0})")
            values += [listed([pack_scope(scope)]) for scope in where.audience.scopes]
        bounds = [("time >= ?", where.since), ("time < ?", where.until)]
        for test, value in (*(("instr(labels, ?)", listed([label])) for label in where.labels), *bounds):
            if value is not None:
                tests.append(test)
                values.append(value)
        return " AND ".join(tests), values

    def select(self, where: Where, rest: str, *values: Any, tables: str = "entries") -> list[Entry]:
        test, given = self.sees(where)
        query = f"SELECT entry FROM {tables} CROSS JOIN bodies ON bodies.row = entries.row WHERE {test} {rest}"
        return [decode(data, Entry) for (data,) in self.rows(query, *given, *values)]

    def visible(self, rows: Sequence[int], where: Where) -> set[int]:
        test, values = self.sees(where)
        query = f"SELECT row FROM json_each(?) CROSS JOIN entries ON row = value WHERE {test}"
        return {row for (row,) in self.rows(query, as_json(rows), *values)}

    def entries(self, rows: Sequence[int]) -> dict[int, Entry]:
        found = self.rows("SELECT row, entry FROM json_each(?) CROSS JOIN bodies ON row = value", as_json(rows))
        return {row: decode(data, Entry) for row, data in found}

    def count(self, where: Where) -> int:
        test, values = self.sees(where)
        return int(self.rows(f"SELECT count(*) FROM entries WHERE {test}", *values)[0][0])

    def get(self, ids: Sequence[str], where: Where) -> list[Entry]:
        found = self.select(where, "AND entries.id IN (SELECT value FROM json_each(?))", as_json(ids))
        by_id = {entry.id: entry for entry in found}
        return [by_id[name] for name in ids if name in by_id]

    def browse(self, where: Where, group: str | None, after: Entry | None, limit: int) -> list[Entry]:
        rest, values = ("", []) if group is None else ("AND part_of = ?", list[Any]([group]))
        if after:
            rest, values = f"{rest} AND (part_of, place, id) > (?, ?, ?)", [*values, after.group, after.place, after.id]
        return self.select(where, f"{rest} ORDER BY part_of, place, id LIMIT ?", *values, limit)

    def around(self, entry: Entry, distance: int, where: Where) -> list[Entry]:
        side = "AND part_of = ? AND (place, id) {} (?, ?) ORDER BY place {order}, id {order} LIMIT ?"
        values = entry.group, entry.place, entry.id, distance
        before = self.select(where, side.format("<", order="DESC"), *values)
        return [*reversed(before), entry, *self.select(where, side.format(">", order="ASC"), *values)]

    def linked(self, names: Sequence[str], where: Where, kinds: Sequence[str], limit: int) -> dict[str, list[Entry]]:
        test, values = self.sees(where)
        of_kind = f"AND kind IN ({','.join('?' * len(kinds))})" if kinds else ""
        links = f"links.collection = {self.id} AND name = ? {of_kind}"
        query = f"SELECT DISTINCT row FROM links CROSS JOIN entries USING (row) WHERE {links} AND {test} LIMIT ?"
        known = (
            "SELECT value FROM json_each(?) WHERE EXISTS (SELECT 1 FROM links WHERE collection = ? AND name = value)"
        )
        found = {
            name: [row for (row,) in self.rows(query, name, *kinds, *values, limit + 1)]
            for (name,) in self.rows(known, as_json(names), self.id)
        }
        rows = {name: held for name, held in found.items() if 0 < len(held) <= limit}
        entries = self.entries([*{row for held in rows.values() for row in held}])
        return {name: [entries[row] for row in held] for name, held in rows.items()}
