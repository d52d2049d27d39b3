"""How records and log entries lie in the file: in one table."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hubbub.schemas import StoreError

FORMAT = 1
BUSY_SECONDS = 10

# A record is a row at position 0. A log entry's version is its position.
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS rows (
    collection TEXT NOT NULL, key TEXT NOT NULL, position INTEGER NOT NULL, version INTEGER NOT NULL,
    scope TEXT, sources TEXT, due REAL, expires REAL, data BLOB NOT NULL,
    UNIQUE (collection, key, position)
);
CREATE INDEX IF NOT EXISTS rows_due ON rows (collection, due) WHERE due IS NOT NULL;
CREATE INDEX IF NOT EXISTS rows_expires ON rows (expires) WHERE expires IS NOT NULL;
CREATE TABLE IF NOT EXISTS counter (id INTEGER PRIMARY KEY, revision INTEGER NOT NULL);
INSERT OR IGNORE INTO counter VALUES (1, 0);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


def is_busy(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn SQLite's and the system's errors into `StoreError`."""
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        raise failure(path, error) from error


def failure(path: Path, error: Exception) -> StoreError:
    remedy = _REMEDIES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, "Check its folder and the free space.")
    return StoreError(f"the store {path} failed: {error}. {remedy}")


_REMEDIES = {
    sqlite3.SQLITE_FULL: "Free some disk space.",
    sqlite3.SQLITE_IOERR: "Check that the disk is not full.",
    sqlite3.SQLITE_BUSY: "Another process keeps it locked.",
    sqlite3.SQLITE_NOTADB: "Move that file away, or choose another `data_dir`.",
    sqlite3.SQLITE_CORRUPT: "Restore it from a backup.",
}


def connect(path: Path) -> sqlite3.Connection:
    """Open the file, and make it if it is new. This blocks."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    db = sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False)
    try:
        (found,) = db.execute("PRAGMA user_version").fetchone()
        if found > FORMAT:
            raise StoreError(f"{path} has format {found}, and this version reads {FORMAT}. Upgrade Hubbub.")
        _use_wal(db)
        db.execute("PRAGMA synchronous = FULL")
        db.execute("PRAGMA fullfsync = ON")  # on macOS, a plain fsync does not reach the disk
        db.execute("PRAGMA secure_delete = ON")  # or a settled message would outlive its erasure, in a free page
        db.execute("PRAGMA journal_size_limit = 16777216")
        if found < FORMAT:
            db.executescript(_SCHEMA)
    except BaseException:
        db.close()
        raise
    return db


def connect_in_memory() -> sqlite3.Connection:
    db = sqlite3.connect(":memory:", isolation_level=None)
    db.execute("PRAGMA temp_store = MEMORY")
    db.executescript(_SCHEMA)
    return db


def _use_wal(db: sqlite3.Connection) -> None:
    """Two processes that make the file together collide here, and SQLite's busy time-out does not apply."""
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if not is_busy(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
