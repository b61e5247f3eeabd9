"""Records in one SQLite file, shared by the API and its local workers.

SQLite needs room even to delete. So a reserve file holds some: no new record is taken without it,
and it is given up when any other write finds the disk full.
"""

import os
import shutil
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from math import inf
from pathlib import Path
from typing import TypeVar

from modelsieve.errors import StorageError, StorageFullError, UnavailableError
from modelsieve.storage.blobs import reserved_bytes
from modelsieve.storage.records import Change

V = TypeVar("V")

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA fullfsync = ON;
PRAGMA journal_size_limit = 8388608;
CREATE TABLE IF NOT EXISTS records (key TEXT PRIMARY KEY, version INTEGER, body TEXT);
CREATE TABLE IF NOT EXISTS listings (
    key TEXT, listing TEXT, score REAL, PRIMARY KEY (key, listing)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS listings_by_score ON listings (listing, score);
CREATE TABLE IF NOT EXISTS tallies (name TEXT PRIMARY KEY, value REAL) WITHOUT ROWID;
"""
_BUSY_SECONDS = 10
_PROBE_SECONDS = 2
# The second is how a full disk shows when the log's index cannot be made.
_FULL_CODES = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE)
_FULL = "The disk is full. Free some space, then retry."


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
        if getattr(error, "sqlite_errorcode", None) in _FULL_CODES:
            raise StorageFullError(_FULL) from error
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


class _Reserve:
    """A file that holds room on the database's disk."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def require(self) -> None:
        """Make the file if it is not there, and raise if that would leave little room."""
        try:
            size = reserved_bytes(self._path.parent)
            if self._path.exists() and self._path.stat().st_size >= size:
                return
            if shutil.disk_usage(self._path.parent).free < 2 * size:
                raise StorageFullError(_FULL)
            with self._path.open("wb") as file:
                try:
                    os.posix_fallocate(file.fileno(), 0, size)
                except (AttributeError, OSError):  # Not every system and disk has this shortcut.
                    file.write(bytes(size))
        except OSError as error:
            raise StorageFullError(f"The data folder is full ({error.strerror}).") from error

    def spend_on(self, write: Callable[[], V]) -> V:
        """Call `write`, and if the disk is full, call it again with the reserve's room."""
        try:
            return write()
        except StorageFullError:
            self._path.unlink(missing_ok=True)
            return write()


class SqliteRecords:
    def __init__(self, path: Path) -> None:
        self._reserve = _Reserve(path.with_suffix(".reserve"))
        # A connection each, so that reads never queue behind a write.
        self._writer = self._reserve.spend_on(lambda: _Connection(path, _BUSY_SECONDS))
        self._reader = _Connection(path, _BUSY_SECONDS)
        self._prober = _Connection(path, _PROBE_SECONDS)

    def get(self, key: str) -> tuple[str, int] | None:
        with self._reader.use() as db:
            rows = db.execute("SELECT body, version FROM records WHERE key = ?", (key,)).fetchall()
        return rows[0] if rows else None

    def swap(self, *changes: Change) -> bool:
        if changes[0].version:
            return self._reserve.spend_on(lambda: self._swap(changes))
        self._reserve.require()
        return self._swap(changes)

    def _swap(self, changes: Sequence[Change]) -> bool:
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

    def compact(self) -> None:
        # On a disk with no room for a copy of the database, this is left to the next start.
        with suppress(StorageError), self._writer.use() as db:
            if not db.execute("PRAGMA auto_vacuum").fetchall()[0][0]:
                db.executescript("PRAGMA auto_vacuum = FULL; VACUUM; PRAGMA wal_checkpoint")

    def probe(self) -> None:
        self._reserve.require()
        with self._prober.use() as db:
            # A write that changes no byte would not reach the disk.
            db.execute("REPLACE INTO records VALUES ('probe', 1, random())")
