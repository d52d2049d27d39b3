"""Vectors, compared by pgvector. Each that the reader may see is compared, so no result is missed."""

from array import array
from collections.abc import Sequence

import psycopg

from hubbub.plugins.storage.postgres.collection import Collection, short, shorts
from hubbub.plugins.storage.postgres.indexing import passage_of
from hubbub.plugins.storage.postgres.layout import has_table, lock_schema, quoted
from hubbub.plugins.storage.postgres.pool import Connection
from hubbub.plugins.storage.postgres.settings import Config
from hubbub.schemas import OPERATOR, EmbeddingError, Entry, Hit, Vector, Where

_COSINE = "coalesce(nullif(1 - (vector <=> %s::vector), 'NaN'), 0)"


def prepare(db: Connection, config: Config) -> None:
    """Only an index with vectors needs the extension."""
    with db.transaction():
        lock_schema(db, config)
        if has_table(db, config, "vectors"):
            return
        try:
            db.execute("CREATE EXTENSION IF NOT EXISTS vector")
        except (psycopg.NotSupportedError, psycopg.ProgrammingError, psycopg.errors.UndefinedFile):
            remedy = "Install it on the server, and run `CREATE EXTENSION vector` there as a superuser."
            raise EmbeddingError(f"Searching by meaning needs pgvector in {config.place}. {remedy}") from None
        entry = f"number bigint PRIMARY KEY REFERENCES {quoted(config)}.entries ON DELETE CASCADE"
        db.execute(f"CREATE TABLE {quoted(config)}.vectors ({entry}, vector vector NOT NULL)")


def unembedded(collection: Collection, model: str, limit: int) -> list[Entry]:
    missing = "AND NOT embedded" if model.encode() == collection.model else ""
    return collection.select(Where(OPERATOR), f"{missing} LIMIT %s", limit)


def embed(collection: Collection, model: str, vectors: Sequence[tuple[Entry, Vector]]) -> None:
    run, own = collection.rows, collection.id
    if model.encode() != collection.model:
        run("DELETE FROM $.vectors WHERE number IN (SELECT number FROM $.entries WHERE collection = %s)", own)
        run("UPDATE $.entries SET embedded = false WHERE collection = %s AND embedded", own)
        run("UPDATE $.collections SET model = %s WHERE id = %s", model.encode(), own)
    statement = """
        WITH same AS (
            UPDATE $.entries SET embedded = true WHERE (collection, id, passage) = (%s, %s, %s) RETURNING number
        ) INSERT INTO $.vectors SELECT number, %s::vector FROM same
        ON CONFLICT (number) DO UPDATE SET vector = excluded.vector"""
    for entry, vector in vectors:
        run(statement, own, short(entry.id), passage_of(entry), _literal(vector))


def nearest(collection: Collection, model: str, vector: Vector, where: Where, limit: int) -> list[Hit]:
    if model.encode() != collection.model:
        return []
    test, values = collection.sees(where)
    source = f"$.entries JOIN $.vectors USING (number) WHERE {test}"
    return collection.hits(source, _COSINE, _literal(vector), *values, limit)


def similarity(collection: Collection, model: str, vector: Vector, ids: Sequence[str]) -> dict[str, float]:
    if model.encode() != collection.model:
        return {}
    query = f"SELECT id, {_COSINE} FROM $.entries JOIN $.vectors USING (number) WHERE collection = %s"
    found = dict(collection.rows(f"{query} AND id = ANY(%s::bytea[])", _literal(vector), collection.id, shorts(ids)))
    return {name: found[short(name)] for name in ids if short(name) in found}


def _literal(vector: Vector) -> str:
    return str(array("f", vector).tolist())
