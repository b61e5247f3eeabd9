"""Typed records that belong to an owner: what datasets, jobs and batches have in common."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from math import inf
from typing import ClassVar, Generic, Self, TypeVar

from pydantic import BaseModel, Field

from modelsieve.errors import NotFoundError, StorageError, StorageFullError, UnavailableError
from modelsieve.storage.blobs import Blobs
from modelsieve.storage.records import Change, Records

log = logging.getLogger(__name__)

_PAGE_BYTES = 2**23
_PAGE_RECORDS = 2000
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
        """Where a live record stands, beyond its owner's list."""
        raise NotImplementedError

    def blob_keys(self) -> list[str]:
        raise NotImplementedError

    def tallies(self, before: Self | None) -> dict[str, float]:
        """What the step from `before` adds to the metrics."""
        return {}

    def consequences(self, before: Self | None) -> list[Change]:
        """New records that are written with the step from `before`, or not at all."""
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
        """Another owner's record is as unknown as one that never existed."""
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

    def page(
        self,
        owner: str,
        cursor: float | None,
        limit: int,
        wanted: Callable[[T], bool] | None = None,
        since: float = -inf,
    ) -> tuple[list[T], str | None]:
        """An owner's `wanted` records, newest first, and the cursor of the page after them.

        A page ends before `limit` once it has looked through many records, or large ones.
        """
        above = -inf if cursor is None else -cursor
        most = max(limit, _PAGE_RECORDS) if wanted else limit
        found: list[T] = []
        last, size = None, 0
        keys = self._records.scan(f"{self._prefix}of:{owner}", most + 1, above, -since)
        for position, key in enumerate(keys):
            if last and (position == most or len(found) == limit or size > _PAGE_BYTES):
                return found, repr(last.created_at)
            if stored := self._records.get(key):
                last, size = self._model.model_validate_json(stored[0]), size + len(stored[0])
                if wanted is None or wanted(last):
                    found.append(last)
        return found, None

    def add(self, record: T, along: Sequence[Change] = ()) -> T:
        """Store a new record. If its id is taken, the one that was there comes back."""
        while not self._records.swap(*self.changes(record), *along):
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

    def update_all(self, edits: Mapping[str, Callable[[T], V]]) -> dict[str, V]:
        """As `update`, in one write. Ids that have no record are left out of the answer."""
        while True:
            answers, changes = {}, []
            for id, edit in edits.items():
                if stored := self._records.get(self._prefix + id):
                    before, after = (self._model.model_validate_json(stored[0]) for _ in range(2))
                    answers[id] = edit(after)
                    if after != before:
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
        """A blob that cannot be deleted goes to the back of the trash, and holds up no other."""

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
        """False where they must stay for now."""
        for key in record.blob_keys():
            self._blobs.delete(key)
        return True

    def changes(self, record: T, before: T | None = None, version: int = 0) -> list[Change]:
        listings = (
            {"deleted": record.purge_after}
            if record.deleted
            else {f"of:{record.owner}": -record.created_at, **record.listings()}
        )
        change = Change(
            self._prefix + record.id,
            version,
            record.model_dump_json(),
            {self._prefix + name: score for name, score in listings.items()},
            record.tallies(before),
        )
        return [change, *record.consequences(before)]
