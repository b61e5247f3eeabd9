"""Typed records that belong to an owner: what datasets, jobs and batches have in common."""

import json
import logging
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from math import inf
from typing import ClassVar, Generic, Self, TypeVar

from pydantic import BaseModel, Field

from modelsieve.errors import NotFoundError, StorageError, StorageFullError, UnavailableError
from modelsieve.storage.blobs import Blobs
from modelsieve.storage.records import Change, Records

log = logging.getLogger(__name__)

RECORDS_AT_ONCE = 100
"""So many are changed in one swap at most, which holds up every other writer meanwhile."""

NONE = "none"
"""The value of a filter for the records that have no dataset, or no batch."""

_PAGE_BYTES = 2**23
_PURGE_RETRY_SECONDS = 10


class Record(BaseModel):
    noun: ClassVar[str]

    format: int
    id: str
    owner: str
    created_at: float = Field(default_factory=time.time)
    deleted: bool = False
    """Gone for its owner. The record stays until its blobs are gone too."""
    purge_after: float = 0

    def listings(self) -> dict[str, float]:
        """Return the listings in which a live record stands, beyond its owner's lists."""
        raise NotImplementedError

    def filters(self) -> tuple[str, ...]:
        """Return the values by which its owner can narrow a list."""
        return ()

    def blob_keys(self) -> list[str]:
        raise NotImplementedError

    def tallies(self, before: Self | None) -> dict[str, float]:
        """Return what the step from `before` adds to the metrics."""
        return {}

    def consequences(self, before: Self | None) -> list[Change]:
        """Return new records that are written with the step from `before`, or not at all."""
        return []


T = TypeVar("T", bound=Record)
V = TypeVar("V")


class Collection(Generic[T]):
    def __init__(self, model: type[T], records: Records, blobs: Blobs) -> None:
        self._model, self._records, self._blobs = model, records, blobs
        self._prefix = f"{model.noun}/"

    def find(self, id: str) -> T | None:
        stored = self._records.get(self._prefix + id)
        return self._model.model_validate_json(stored[0]) if stored else None

    def owned(self, owner: str, id: str) -> T:
        """Return an owner's record. Another's is as unknown as one that never existed."""
        record = self.find(id)
        if record is None or record.deleted or record.owner != owner:
            raise NotFoundError(f"There is no {self._model.noun} with the id {id!r}.")
        return record

    def listed(
        self, listing: str, limit: int, above: float = -inf, below: float = inf
    ) -> Iterator[T]:
        for key in self._records.scan(self._prefix + listing, limit, above, below):
            if record := self.find(key.removeprefix(self._prefix)):
                yield record

    def count(self, listing: str) -> int:
        return self._records.count(self._prefix + listing)

    def every(self) -> Iterator[T]:
        """Yield every live record, some of them twice."""
        for listing in ("waiting", "leased", "aging", "batched"):
            yield from self.listed(listing, sys.maxsize)

    def page(
        self, owner: str, cursor: float | None, limit: int, filters: Sequence[str | None] = ()
    ) -> tuple[list[T], str | None]:
        """Return an owner's records, newest first, and the cursor of the page after them.

        `filters` holds one value or None for each of `Record.filters`. A page of large records
        ends before `limit`.
        """
        above = -inf if cursor is None else -cursor
        found: list[T] = []
        size = 0
        keys = self._records.scan(self._prefix + _owners_list(owner, filters), limit + 1, above)
        for position, key in enumerate(keys):
            if found and (position == limit or size > _PAGE_BYTES):
                return found, repr(found[-1].created_at)
            if stored := self._records.get(key):
                found.append(self._model.model_validate_json(stored[0]))
                size += len(stored[0])
        return found, None

    def list_again(self) -> None:
        """Write every record as it is, so that it stands in all the listings of this release."""
        ids = list(dict.fromkeys(record.id for record in self.every()))
        for start in range(0, len(ids), RECORDS_AT_ONCE):
            edits = dict.fromkeys(ids[start : start + RECORDS_AT_ONCE], lambda record: None)
            self.update_all(edits, even_unchanged=True)

    def add(self, record: T) -> T:
        """Store a new record. If its id is taken, the one that was there comes back."""
        while not self._records.swap(*self.changes(record)):
            if existing := self.find(record.id):
                if not existing.deleted:
                    return existing
                if not self.purge(existing):
                    raise UnavailableError(
                        f"The deleted {record.noun} of this id is still in use. Retry shortly."
                    )
        return record

    def update(self, id: str, edit: Callable[[T], V]) -> V | None:
        """Apply `edit` to the record in place, again if another writer came between."""
        return self.update_all({id: edit}).get(id)

    def update_all(
        self, edits: Mapping[str, Callable[[T], V]], even_unchanged: bool = False
    ) -> dict[str, V]:
        """Apply several edits in one write. Ids that have no record are left out of the answer."""
        while True:
            answers, changes = {}, []
            for id, edit in edits.items():
                if stored := self._records.get(self._prefix + id):
                    before, after = (self._model.model_validate_json(stored[0]) for _ in range(2))
                    answers[id] = edit(after)
                    if even_unchanged or after != before:
                        changes += self.changes(after, before, stored[1])
            if not changes or self._records.swap(*changes):
                return answers

    def delete(self, *ids: str) -> None:
        def mark(record: T) -> T:
            record.deleted = True
            return record

        try:
            marked = self.update_all(dict.fromkeys(ids, mark))
        except StorageFullError:
            # On a full disk even the mark needs the room that the blobs give back.
            for record in filter(None, map(self.find, ids)):
                self._drop_blobs(record)
            marked = self.update_all(dict.fromkeys(ids, mark))
        self._purge_or_postpone(*marked.values())

    def purge(self, *records: T) -> bool:
        """Remove deleted records' blobs, and then the records. False if some must stay for now."""
        emptied, removals = [record for record in records if self._drop_blobs(record)], []
        for record in emptied:
            stored = self._records.get(self._prefix + record.id)
            if stored and self._model.model_validate_json(stored[0]) == record:
                removals.append(Change(self._prefix + record.id, stored[1], None))
        if removals:
            self._records.swap(*removals)
        return len(emptied) == len(records)

    def empty_trash(self, limit: int) -> None:
        """Finish the deletions that had to wait, or that a crash cut short."""
        for record in self.listed("deleted", limit, below=time.time()):
            if record.deleted:
                self._purge_or_postpone(record)

    def _purge_or_postpone(self, *records: T) -> None:
        """Purge records. If their blobs cannot be deleted, they go to the back of the trash."""

        def postpone(stored: T) -> None:
            if stored.deleted:
                stored.purge_after = time.time() + _PURGE_RETRY_SECONDS

        try:
            self.purge(*records)
        except StorageError as error:
            ids = [record.id for record in records]
            log.warning(f"The blobs of {self._model.noun} {', '.join(ids)} stay for now. {error}")
            self.update_all(dict.fromkeys(ids, postpone))

    def _drop_blobs(self, record: T) -> bool:
        """Delete a record's blobs, or return False where they must stay for now."""
        for key in record.blob_keys():
            self._blobs.delete(key)
        return True

    def changes(self, record: T, before: T | None = None, version: int = 0) -> list[Change]:
        """Return the changes that write `record` in place of `before`, which has `version`."""
        if record.deleted:
            listings = {"deleted": record.purge_after}
        else:
            asked = product(*((None, value) for value in record.filters()))
            listings = {_owners_list(record.owner, some): -record.created_at for some in asked}
            listings |= record.listings()
        change = Change(
            self._prefix + record.id,
            version,
            record.model_dump_json(),
            {self._prefix + name: score for name, score in listings.items()},
            record.tallies(before),
        )
        return [change, *record.consequences(before)]


def _owners_list(owner: str, filters: Sequence[str | None]) -> str:
    """Return the name of the listing that has an owner's records with these values."""
    is_narrowed = any(value is not None for value in filters)
    return f"where:{json.dumps([owner, *filters])}" if is_narrowed else f"of:{owner}"
