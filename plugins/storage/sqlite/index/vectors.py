"""Vectors, compared by sqlite-vec. A large collection is sifted by their signs first."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from hubbub.plugins.storage.sqlite.index import signs
from hubbub.plugins.storage.sqlite.index.collection import Collection, as_json
from hubbub.schemas import OPERATOR, EmbeddingError, Entry, Hit, Vector, Where

if TYPE_CHECKING:
    import apsw

EXACT = 2000  # entries, up to which every vector is compared
SIFTED = 400

_COSINE = "coalesce(1 - vec_distance_cosine(vector, ?), 0)"


def unembedded(collection: Collection, model: str, limit: int) -> list[Entry]:
    if not _loaded(collection.db):
        raise EmbeddingError('Searching by meaning needs an extra: run `pip install ".[vectors]"` in the checkout.')
    if model != collection.model:
        return collection.select(Where(OPERATOR), "LIMIT ?", limit)
    missing = "entries INDEXED BY entries_unembedded"
    return collection.select(Where(OPERATOR), "AND NOT embedded LIMIT ?", limit, tables=missing)


def embed(collection: Collection, model: str, vectors: Sequence[tuple[Entry, Vector]]) -> None:
    run, own = collection.rows, collection.id
    if model != collection.model:
        run("DELETE FROM vectors WHERE row IN (SELECT row FROM entries WHERE collection = ?)", own)
        run("DELETE FROM signs WHERE collection = ?", own)
        run("UPDATE entries SET embedded = 0 WHERE collection = ?", own)
        run("UPDATE collections SET model = ? WHERE id = ?", model, own)
        collection.model = model
    passages = {entry.id: entry.passage for entry in collection.get([e.id for e, _ in vectors], Where(OPERATOR))}
    rows = []
    for entry, vector in vectors:
        if passages.get(entry.id) == entry.passage:
            ((row,),) = run(
                "UPDATE entries SET embedded = 1 WHERE collection = ? AND id = ? RETURNING row", own, entry.id
            )
            run("INSERT OR REPLACE INTO vectors VALUES (?, ?)", row, vector)
            rows.append(row)
    signs.renew(collection, rows)


def nearest(collection: Collection, model: str, vector: Vector, where: Where, limit: int) -> list[Hit]:
    if model != collection.model or not _loaded(collection.db):
        return []
    test, values = collection.sees(where)
    rows = f"SELECT row FROM entries WHERE {test}"
    if collection.size > EXACT:
        rows, values = (
            "SELECT value AS row FROM json_each(?)",
            [as_json(signs.sifted(collection, vector, where, SIFTED + 2 * limit))],
        )
    query = f"SELECT row, {_COSINE} AS cosine FROM ({rows}) CROSS JOIN vectors USING (row) ORDER BY cosine DESC LIMIT ?"
    cosines = dict(collection.rows(query, vector, *values, limit))
    hits = (Hit(entry, cosines[row]) for row, entry in collection.entries([*cosines]).items())
    return sorted(hits, key=lambda hit: (-hit.score, hit.entry.id))


def similarity(collection: Collection, model: str, vector: Vector, ids: Sequence[str]) -> dict[str, float]:
    if model != collection.model or not _loaded(collection.db):
        return {}
    asked = "collection = ? AND id IN (SELECT value FROM json_each(?))"
    query = f"SELECT id, {_COSINE} FROM entries CROSS JOIN vectors USING (row) WHERE {asked}"
    return dict(collection.rows(query, vector, collection.id, as_json(ids)))


def _loaded(db: "apsw.Connection") -> bool:
    if db.execute("SELECT 1 FROM pragma_function_list WHERE name = 'vec_bit'").fetchall():
        return True
    try:
        import sqlite_vec  # type: ignore[import-untyped]
    except ImportError:
        return False
    db.enable_load_extension(True)
    db.load_extension(sqlite_vec.loadable_path())
    db.enable_load_extension(False)
    return True
