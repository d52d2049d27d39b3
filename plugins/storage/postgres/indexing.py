"""Putting and deleting entries, with their postings and links. Each function runs in one transaction."""

from collections.abc import Iterable, Mapping, Sequence
from hashlib import blake2b

from hubbub.plugins.storage.common.analysis import counted
from hubbub.plugins.storage.common.bm25 import MAX_COUNT, MAX_LENGTH
from hubbub.plugins.storage.common.keys import pack
from hubbub.plugins.storage.common.scopes import pack_scope
from hubbub.plugins.storage.postgres.collection import COLUMNS, Collection, short, shorts
from hubbub.plugins.storage.postgres.pool import Connection
from hubbub.schemas import Entry, Key, decode, encode

_FILTERS = "part_of, place, time, readers, labels, sources, entry"
_VALUES = "%s, %s, %s, %s::bytea[], %s::bytea[], %s::bytea[], %s"


def passage_of(entry: Entry) -> bytes:
    return blake2b(encode([entry.title, entry.text]), digest_size=16).digest()


def write(
    db: Connection,
    schema: str,
    key: Key,
    entries: Sequence[Entry],
    delete: Sequence[str],
    delete_groups: Sequence[str],
    marks: Mapping[str, str],
) -> None:
    making = f"INSERT INTO {schema}.collections (name, key) VALUES (%s, %s) ON CONFLICT DO NOTHING"
    while not (collection := Collection.at(db, schema, key, locked=True)).id:
        db.execute(making, (short(pack(key)), pack(key).encode()))
    new, removed = {short(entry.id): entry for entry in entries}, []
    query = "SELECT number, id, passage FROM $.entries WHERE collection = %s"
    query += " AND (id = ANY(%s::bytea[]) OR part_of = ANY(%s::bytea[]))"
    for number, name, passage in collection.rows(query, collection.id, [*shorts(delete), *new], shorts(delete_groups)):
        if name in new and passage_of(new[name]) == passage:
            _amend(collection, number, new.pop(name))
        else:
            removed.append(number)
    if removed:
        _remove(collection, "number = ANY(%s::bigint[])", removed)
    for entry in new.values():
        _insert(collection, entry)
    collection.marks = encode(
        {k: mark for k, mark in {**decode(collection.marks, dict[str, str]), **marks}.items() if mark}
    )
    _save(collection)


def drop(db: Connection, schema: str, prefix: Key) -> None:
    for collection in _under(db, schema, prefix):
        _remove(collection, "true")
        collection.rows("DELETE FROM $.collections WHERE id = %s", collection.id)


def erase(db: Connection, schema: str, prefix: Key, user: str) -> int:
    total = 0
    for collection in _under(db, schema, prefix):
        if count := _remove(collection, "%s = ANY(sources)", short(user)):
            _save(collection)
        total += count
    return total


def _under(db: Connection, schema: str, prefix: Key) -> list[Collection]:
    query = f"SELECT {COLUMNS} FROM {schema}.collections WHERE position(%s IN key) = 1 ORDER BY id FOR UPDATE"
    return [Collection(db, schema, *row) for row in db.execute(query, (pack(prefix).encode(),)).fetchall()]


def _insert(collection: Collection, entry: Entry) -> None:
    counts = counted(entry)
    length = min(counts.total(), MAX_LENGTH)
    terms = {collection.term(term): min(count, MAX_COUNT) for term, count in counts.items()}
    statement = f"""
        WITH made AS (
            INSERT INTO $.entries (collection, id, passage, length, terms, {_FILTERS})
            VALUES (%s, %s, %s, %s, %s::bigint[], {_VALUES}) RETURNING number, length, terms
        ), posted AS (
            INSERT INTO $.postings
            SELECT term, number, count, length FROM made, unnest(terms, %s::smallint[]) AS counted (term, count)
        ) SELECT number FROM made"""
    given = collection.id, short(entry.id), passage_of(entry), length, _array(terms), *_filters(entry)
    ((number,),) = collection.rows(statement, *given, _array(terms.values()))
    _link(collection, number, entry)
    collection.size, collection.length = collection.size + 1, collection.length + length


def _amend(collection: Collection, number: int, entry: Entry) -> None:
    statement = f"UPDATE $.entries SET ({_FILTERS}) = ({_VALUES}) WHERE number = %s AND entry != %s RETURNING 1"
    if collection.rows(statement, *_filters(entry), number, encode(entry)):
        collection.rows("DELETE FROM $.links WHERE number = %s", number)
        _link(collection, number, entry)


def _remove(collection: Collection, where: str, *values: object) -> int:
    statement = f"""
        WITH gone AS (DELETE FROM $.entries WHERE collection = %s AND {where} RETURNING number, length, terms),
        unposted AS (DELETE FROM $.postings WHERE (term, number) IN (SELECT unnest(terms), number FROM gone))
        SELECT count(*), coalesce(sum(length), 0) FROM gone"""
    ((count, length),) = collection.rows(statement, collection.id, *values)
    collection.size, collection.length = collection.size - count, collection.length - length
    return int(count)


def _link(collection: Collection, number: int, entry: Entry) -> None:
    if ends := {(short(name), short(link.kind)) for link in entry.links for name in (link.name, link.target) if name}:
        statement = "INSERT INTO $.links SELECT %s, unnest(%s::bytea[]), unnest(%s::bytea[]), %s"
        collection.rows(statement, collection.id, *map(list, zip(*ends, strict=True)), number)


def _save(collection: Collection) -> None:
    values = collection.size, collection.length, collection.marks, collection.id
    collection.rows("UPDATE $.collections SET size = %s, length = %s, marks = %s WHERE id = %s", *values)


def _filters(entry: Entry) -> tuple[object, ...]:
    lists = shorts(map(pack_scope, entry.readers)), shorts(entry.labels), shorts(entry.sources)
    return short(entry.group), entry.place, entry.time, *lists, encode(entry)


def _array(numbers: Iterable[int]) -> str:
    """Several times quicker than the driver's conversion of a list."""
    return f"{{{','.join(map(str, numbers))}}}"
