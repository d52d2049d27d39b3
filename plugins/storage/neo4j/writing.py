"""Writing the graph: an entry `HAS` its terms and `LINKS` to its names. Each node's key starts with its collection."""

from collections.abc import Mapping, Sequence
from typing import Any

from hubbub.plugins.storage.common.analysis import counted
from hubbub.plugins.storage.common.bm25 import MAX_COUNT, MAX_LENGTH
from hubbub.plugins.storage.common.scopes import pack_scope
from hubbub.plugins.storage.neo4j.server import Run
from hubbub.schemas import Entry, decode, encode

EACH = "UNWIND $keys AS key MATCH (e:HubbubEntry {key: key})"
_ENDS = {"HAS": "HubbubTerm", "LINKS": "HubbubName"}


def write(
    run: Run,
    collection: str,
    entries: Sequence[Entry],
    delete: Sequence[str],
    delete_groups: Sequence[str],
    marks: Mapping[str, str],
) -> None:
    # Setting a property locks the node, so writers of one collection take turns.
    opening = "MERGE (c:HubbubCollection {key: $key}) SET c.writes = coalesce(c.writes, 0) + 1 RETURN c.marks"
    ((held,),) = run(opening, key=collection)
    new = {collection + entry.id: entry for entry in entries}
    found = run(f"{EACH} RETURN e.key, e.body", keys=[*new, *(collection + name for name in delete)])
    grouped = "UNWIND $parts AS part MATCH (e:HubbubEntry {part: part}) RETURN e.key, e.body"
    found += run(grouped, parts=[collection + group for group in delete_groups])
    old = {key: decode(body.encode(), Entry) for key, body in found}
    kept = {key for key in old.keys() & new if (old[key].title, old[key].text) == (new[key].title, new[key].text)}
    changed = {key: entry for key, entry in new.items() if old.get(key) != entry}
    _remove(run, collection, [*old.keys() - kept])
    _cut(run, "LINKS", [*kept & changed.keys()])
    rows = [_properties(collection, key, entry) for key, entry in changed.items()]
    run("UNWIND $rows AS row MERGE (e:HubbubEntry {key: row.key}) SET e += row", rows=rows)
    _add_terms(run, collection, {key: entry for key, entry in changed.items() if key not in kept})
    _join(run, "LINKS", {key: _names(collection, entry) for key, entry in changed.items()})
    marks = {name: mark for name, mark in {**marks_in(held), **marks}.items() if mark}
    run("MATCH (c:HubbubCollection {key: $key}) SET c.marks = $marks", key=collection, marks=encode(marks).decode())


def marks_in(held: str | None) -> dict[str, str]:
    return decode(held.encode(), dict[str, str]) if held else {}


def clear(run: Run, prefix: str, user: str | None) -> int:
    """Remove what came from a user, or with none, whole collections."""
    count, under = 0, "MATCH (c:HubbubCollection) WHERE c.key STARTS WITH $prefix"
    theirs = "MATCH (e:HubbubEntry {collection: $key}) WHERE $user IS NULL OR $user IN e.sources RETURN e.key"
    for (collection,) in run(f"{under} RETURN c.key", prefix=prefix):
        _remove(run, collection, keys := [key for (key,) in run(theirs, key=collection, user=user)])
        count += len(keys)
    if user is None:
        run(f"{under} DELETE c", prefix=prefix)
    return count


def _properties(collection: str, key: str, entry: Entry) -> dict[str, Any]:
    return {
        "key": key,
        "collection": collection,
        "id": entry.id,
        "part": collection + entry.group,
        "place": entry.place,
        "time": float(entry.time),
        "readers": [*map(pack_scope, entry.readers)],
        "labels": [*entry.labels],
        "sources": [*entry.sources],
        "body": encode(entry).decode(),
    }


def _names(collection: str, entry: Entry) -> list[tuple[str, object]]:
    return [*{(collection + name, link.kind) for link in entry.links for name in (link.name, link.target) if name}]


def _add_terms(run: Run, collection: str, entries: Mapping[str, Entry]) -> None:
    counts = {key: counted(entry) for key, entry in entries.items()}
    lengths = [(key, min(terms.total(), MAX_LENGTH)) for key, terms in counts.items()]
    run("UNWIND $rows AS row MATCH (e:HubbubEntry {key: row[0]}) SET e.length = row[1]", rows=lengths)
    edges = {key: [(collection + term, min(n, MAX_COUNT)) for term, n in one.items()] for key, one in counts.items()}
    _join(run, "HAS", edges)
    _grow(run, collection, len(lengths), sum(length for _, length in lengths))


def _join(run: Run, edge: str, ends: Mapping[str, Sequence[tuple[str, object]]]) -> None:
    """An edge's `value` is a term's count, or a link's kind."""
    keys = [*{key for each in ends.values() for key, _ in each}]
    run(f"UNWIND $keys AS key MERGE (:{_ENDS[edge]} {{key: key}})", keys=keys)
    run(
        "UNWIND $rows AS row MATCH (e:HubbubEntry {key: row[0]}) UNWIND row[1] AS other "
        f"MATCH (n:{_ENDS[edge]} {{key: other[0]}}) CREATE (e)-[:{edge} {{value: other[1]}}]->(n)",
        rows=[*ends.items()],
    )


def _cut(run: Run, edge: str, keys: Sequence[str]) -> None:
    """A term or a name that nothing has any more goes too, or it would outlive an erasure."""
    if keys:
        ends = [key for (key,) in run(f"{EACH}-[:{edge}]->(n) RETURN DISTINCT n.key", keys=keys)]
        run(f"{EACH}-[r:{edge}]->() DELETE r", keys=keys)
        run(f"UNWIND $keys AS key MATCH (n:{_ENDS[edge]} {{key: key}}) WHERE NOT (n)<--() DELETE n", keys=ends)


def _remove(run: Run, collection: str, keys: Sequence[str]) -> None:
    if keys:
        for edge in _ENDS:
            _cut(run, edge, keys)
        lengths = [length for (length,) in run(f"{EACH} RETURN e.length", keys=keys)]
        run(f"{EACH} DELETE e", keys=keys)
        _grow(run, collection, -len(lengths), -sum(lengths))


def _grow(run: Run, collection: str, size: int, length: int) -> None:
    grown = "c.size = coalesce(c.size, 0) + $size, c.length = coalesce(c.length, 0) + $length"
    run(f"MATCH (c:HubbubCollection {{key: $key}}) SET {grown}", key=collection, size=size, length=length)
