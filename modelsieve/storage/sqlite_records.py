"""Records in one SQLite file, shared by the API and its local workers."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf
from pathlib import Path

from modelsieve.errors import StorageFullError, UnavailableError
from modelsieve.storage.records import Change

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA fullfsync = ON;
CREATE TABLE IF NOT EXISTS records (key TEXT PRIMARY KEY, version INTEGER, body TEXT);
CREATE TABLE IF NOT EXISTS listings (
    key TEXT, listing TEXT, score REAL, PRIMARY KEY (key, listing)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS listings_by_score ON listings (listing, score);
CREATE TABLE IF NOT EXISTS tallies (name TEXT PRIMARY KEY, value REAL) WITHOUT ROWID;
"""
_BUSY_SECONDS = 10
_PROBE_SECONDS = 2


class _Connection:
    def __init__(self, path: Path, timeout: float) -> None:
        self._timeout, self._lock = timeout, threading.Lock()
        with _reaching_sqlite():
            self._db = sqlite3.connect(
                path, timeout=timeout, isolation_level=None, check_same_thread=False
            )
            self._db.executescript(_SCHEMA)

    @contextmanager
    def use(self) -> Iterator[sqlite3.Connection]:
        if not self._lock.acquire(timeout=self._timeout):
            raise UnavailableError("The database cannot be used: it is busy.")
        try:
            with _reaching_sqlite(), self._db:
                yield self._db
        finally:
            self._lock.release()


@contextmanager
def _reaching_sqlite() -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
            raise StorageFullError("The disk is full. Free some space, then retry.") from error
        raise UnavailableError(f"The database cannot be used: {error}.") from error


def _write(db: sqlite3.Connection, change: Change) -> None:
    key = change.key
    db.execute("DELETE FROM listings WHERE key = ?", (key,))
    if change.body is None:
        db.execute("DELETE FROM records WHERE key = ?", (key,))
    else:
        row = (key, change.next_version(), change.body)
        db.execute("REPLACE INTO records VALUES (?, ?, ?)", row)
    db.executemany(
        "INSERT INTO listings VALUES (?, ?, ?)",
        [(key, *entry) for entry in change.listings.items()],
    )
    db.executemany(
        "INSERT INTO tallies VALUES (?, ?)"
        " ON CONFLICT (name) DO UPDATE SET value = value + excluded.value",
        change.tallies.items(),
    )


class SqliteRecords:
    def __init__(self, path: Path) -> None:
        # A connection each, so that reads never queue behind a write.
        self._reader, self._writer = (_Connection(path, _BUSY_SECONDS) for _ in range(2))
        self._prober = _Connection(path, _PROBE_SECONDS)

    def get(self, key: str) -> tuple[str, int] | None:
        with self._reader.use() as db:
            rows = db.execute("SELECT body, version FROM records WHERE key = ?", (key,)).fetchall()
        return rows[0] if rows else None

    def swap(self, *changes: Change) -> bool:
        with self._writer.use() as db:
            db.execute("BEGIN IMMEDIATE")
            version = "SELECT total(version) FROM records WHERE key = ?"
            if any(db.execute(version, (c.key,)).fetchone()[0] != c.version for c in changes):
                return False
            for change in changes:
                _write(db, change)
        return True

    def scan(self, listing: str, limit: int, above: float = -inf, below: float = inf) -> list[str]:
        with self._reader.use() as db:
            rows = db.execute(
                "SELECT key FROM listings WHERE listing = ? AND score > ? AND score < ?"
                " ORDER BY score LIMIT ?",
                (listing, above, below, limit),
            )
            return [key for (key,) in rows]

    def count(self, listing: str) -> int:
        with self._reader.use() as db:
            rows = db.execute("SELECT count(*) FROM listings WHERE listing = ?", (listing,))
            return int(rows.fetchall()[0][0])

    def tallies(self) -> dict[str, float]:
        with self._reader.use() as db:
            return dict(db.execute("SELECT name, value FROM tallies"))

    def probe(self) -> None:
        with self._prober.use() as db:
            # A write that changes no byte would not reach the disk.
            db.execute("REPLACE INTO records VALUES ('probe', 1, random())")
