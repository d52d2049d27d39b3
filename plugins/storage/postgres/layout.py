"""The tables, and how a key lies in them."""

from hashlib import sha256
from importlib.resources import files

from hubbub.plugins.storage.postgres.pool import Connection
from hubbub.plugins.storage.postgres.settings import Config
from hubbub.schemas import StoreError

FORMAT = 1
HEAD_BYTES = 1000


def split(packed: str) -> tuple[bytes, bytes, bytes]:
    """Its head, digest and tail."""
    key = packed.encode()
    tail = key[HEAD_BYTES:]
    return key[:HEAD_BYTES], tail and sha256(tail).digest(), tail


def as_bytes(text: str | None) -> bytes | None:
    """PostgreSQL's text takes no NUL, and sorts by a locale."""
    return None if text is None else text.encode()


def as_text(data: bytes | None) -> str | None:
    return None if data is None else data.decode()


def quoted(config: Config) -> str:
    return f'"{config.db_schema}"'


def has_table(db: Connection, config: Config, table: str) -> bool:
    query = "SELECT 1 FROM pg_tables WHERE (schemaname, tablename) = (%s, %s)"
    return bool(db.execute(query, (config.db_schema, table)).fetchall())


def lock_schema(db: Connection, config: Config) -> None:
    """Until the transaction ends, so that processes which start together make each table once."""
    db.execute("SELECT pg_advisory_xact_lock(hashtext(%s))", (f"hubbub {config.db_schema}",))


def run_script(db: Connection, config: Config, name: str, version: int) -> None:
    script = (files(__package__) / name).read_text("utf-8")
    db.execute(script.format(s=quoted(config), format=version))


def prepare(db: Connection, config: Config) -> None:
    """Make the tables if they are missing."""
    with db.transaction():
        lock_schema(db, config)
        if not db.execute("SELECT 1 FROM pg_namespace WHERE nspname = %s", (config.db_schema,)).fetchall():
            db.execute(f"CREATE SCHEMA {quoted(config)}")  # IF NOT EXISTS would need the right even so
        if not has_table(db, config, "counter"):
            run_script(db, config, "store.sql", FORMAT)
        ((found,),) = db.execute(f"SELECT format FROM {quoted(config)}.counter").fetchall()
    if found > FORMAT:
        raise StoreError(f"{config.place} has format {found}, and this version reads {FORMAT}. Upgrade Hubbub.")
