"""Putting and deleting entries, with their postings, links and vectors."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from hubbub.plugins.storage.common.analysis import counted
from hubbub.plugins.storage.common.bm25 import MAX_LENGTH
from hubbub.plugins.storage.common.keys import pack, span, unpack
from hubbub.plugins.storage.common.scopes import pack_scope
from hubbub.plugins.storage.sqlite.index import signs
from hubbub.plugins.storage.sqlite.index.collection import Collection, as_json, listed
from hubbub.plugins.storage.sqlite.index.words import tokens
from hubbub.schemas import Entry, Key, decode, encode

if TYPE_CHECKING:
    import apsw

BULK = 50  # entries
REWRITES = 60  # of an entry's postings take as long as cutting them out once

_PAGE = 1000
_FILTERS = "part_of, place, time, readers, labels, sources"


def write(
    db: "apsw.Connection",
    key: Key,
    entries: Sequence[Entry],
    delete: Sequence[str],
    delete_groups: Sequence[str],
    marks: Mapping[str, str],
) -> None:
    db.execute("INSERT OR IGNORE INTO collections (key) VALUES (?)", (pack(key),))
    collection, new = Collection.at(db, key), {entry.id: entry for entry in entries}
    rows = {*_rows(collection, "id", [*delete, *new]), *_rows(collection, "part_of", delete_groups)}
    removed = {}
    for row, old in sorted(collection.entries([*rows]).items()):
        if (entry := new.get(old.id)) and (entry.title, entry.text) == (old.title, old.text):
            if new.pop(old.id) != old:
                _amend(collection, row, old, entry)
        else:
            removed[row] = old
    with _removing(db, len(removed)):
        for row, old in removed.items():
            _remove(collection, row, old)
    signs.renew(collection, removed)
    for entry in new.values():
        _insert(collection, entry)
    kept = {name: mark for name, mark in {**decode(collection.marks.encode(), dict[str, str]), **marks}.items() if mark}
    collection.marks = as_json(kept)
    _save(collection)


def drop(db: "apsw.Connection", prefix: Key) -> None:
    for collection in _under(db, prefix):
        _remove_all(collection, "")
        collection.rows("DELETE FROM collections WHERE id = ?", collection.id)


def erase(db: "apsw.Connection", prefix: Key, user: str) -> int:
    return sum(_remove_all(collection, listed([user])) for collection in _under(db, prefix))


def _under(db: "apsw.Connection", prefix: Key) -> list[Collection]:
    keys = db.execute("SELECT key FROM collections WHERE key >= ? AND key < ?", span(prefix)).fetchall()
    return [Collection.at(db, unpack(str(key))) for (key,) in keys]


def _rows(collection: Collection, column: str, values: Sequence[str]) -> Iterable[int]:
    query = f"SELECT row FROM entries WHERE collection = ? AND {column} IN (SELECT value FROM json_each(?))"
    return (row for (row,) in collection.rows(query, collection.id, as_json(values)))


def _insert(collection: Collection, entry: Entry) -> None:
    run, counts = collection.rows, counted(entry)
    length, words = min(counts.total(), MAX_LENGTH), tokens(collection.id, counts)
    row = (run("SELECT coalesce(max(row), 0) FROM entries")[0][0] | MAX_LENGTH) + 1 + length
    columns = f"row, collection, id, {_FILTERS}"
    run(f"INSERT INTO entries ({columns}) VALUES (?,?,?,?,?,?,?,?,?)", row, collection.id, entry.id, *_filters(entry))
    run("INSERT INTO bodies VALUES (?, ?, ?)", row, encode(entry), words)
    run("INSERT INTO words (rowid, tokens) VALUES (?, ?)", row, words)
    _link(collection, row, entry)
    collection.size, collection.length = collection.size + 1, collection.length + length


def _amend(collection: Collection, row: int, old: Entry, entry: Entry) -> None:
    collection.rows(f"UPDATE entries SET ({_FILTERS}) = (?,?,?,?,?,?) WHERE row = ?", *_filters(entry), row)
    collection.rows("UPDATE bodies SET entry = ? WHERE row = ?", encode(entry), row)
    _unlink(collection, row, old)
    _link(collection, row, entry)


@contextmanager
def _removing(db: "apsw.Connection", count: int) -> Iterator[None]:
    """FTS5 cuts postings out one by one. For many, it is quicker to write all the others anew, with as little trace."""
    if bulk := count >= BULK and count * REWRITES > next(db.execute("SELECT sum(size) FROM collections"))[0]:
        db.execute("INSERT INTO words (words, rank) VALUES ('secure-delete', 0)")
    yield
    if bulk:
        db.execute("INSERT INTO words (words) VALUES ('optimize')")
        db.execute("INSERT INTO words (words, rank) VALUES ('secure-delete', 1)")


def _remove(collection: Collection, row: int, entry: Entry) -> None:
    ((words,),) = collection.rows("DELETE FROM bodies WHERE row = ? RETURNING tokens", row)
    collection.rows("INSERT INTO words (words, rowid, tokens) VALUES ('delete', ?, ?)", row, words)
    collection.rows("DELETE FROM entries WHERE row = ?", row)
    collection.rows("DELETE FROM vectors WHERE row = ?", row)
    _unlink(collection, row, entry)
    collection.size, collection.length = collection.size - 1, collection.length - (row & MAX_LENGTH)


def _remove_all(collection: Collection, source: str) -> int:
    query = "SELECT row FROM entries WHERE collection = ? AND instr(sources, ?) ORDER BY row"
    rows = [row for (row,) in collection.rows(query, collection.id, source)]
    with _removing(collection.db, len(rows)):
        for start in range(0, len(rows), _PAGE):
            for row, entry in collection.entries(rows[start : start + _PAGE]).items():
                _remove(collection, row, entry)
    if rows:
        signs.renew(collection, rows)
        _save(collection)
    return len(rows)


def _save(collection: Collection) -> None:
    values = collection.size, collection.length, collection.marks, collection.id
    collection.rows("UPDATE collections SET size = ?, length = ?, marks = ? WHERE id = ?", *values)


def _filters(entry: Entry) -> tuple[str, int, float, str, str, str]:
    readers = listed(map(pack_scope, entry.readers))
    return entry.group, entry.place, entry.time, readers, listed(entry.labels), listed(entry.sources)


def _link(collection: Collection, row: int, entry: Entry) -> None:
    if entry.links:
        collection.db.executemany("INSERT INTO links VALUES (?, ?, ?, ?)", _ends(collection, row, entry))


def _unlink(collection: Collection, row: int, entry: Entry) -> None:
    if entry.links:
        statement = "DELETE FROM links WHERE (collection, name, kind, row) = (?, ?, ?, ?)"
        collection.db.executemany(statement, _ends(collection, row, entry))


def _ends(collection: Collection, row: int, entry: Entry) -> set[tuple[int, str, str, int]]:
    return {(collection.id, name, link.kind, row) for link in entry.links for name in (link.name, link.target) if name}
