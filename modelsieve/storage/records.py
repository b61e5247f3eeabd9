"""The one interface that SQLite and Redis both provide.

A record is a JSON document under a key, changed only by compare-and-swap. It can stand in any
number of listings, which are sets of keys ordered by a score. Every rule about datasets, jobs
and leases is written once, on top of that.
"""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf
from typing import Protocol


@dataclass(frozen=True)
class Change:
    """A write of one record. Version 0 expects no record, and a `body` of None removes it."""

    key: str
    version: int
    body: str | None
    listings: Mapping[str, float] = field(default_factory=dict)
    tallies: Mapping[str, float] = field(default_factory=dict)

    def next_version(self) -> int:
        """Return the version to write. A new record's is random, since keys are used again."""
        return self.version + 1 if self.version else 1 + secrets.randbits(40)


class Records(Protocol):
    """A store of records. Its methods raise a `StorageError` when it cannot serve."""

    def get(self, key: str) -> tuple[str, int] | None:
        """Return the record's body and version."""

    def swap(self, *changes: Change) -> bool:
        """Replace the records and their listings and add to the tallies, if every version holds.

        All of it is on the disk before anyone is told of it, or none. A full store refuses a swap
        that opens with a new record, and takes any other, so that work can end and be deleted.
        """

    def scan(self, listing: str, limit: int, above: float = -inf, below: float = inf) -> list[str]:
        """Return keys by rising score, both bounds excluded."""

    def count(self, listing: str) -> int: ...

    def tallies(self) -> dict[str, float]: ...

    def compact(self) -> None:
        """Give back the room of deleted records, now and from now on. Called as the API starts."""

    def probe(self) -> None:
        """Raise unless a new record could be written now."""
