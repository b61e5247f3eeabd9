"""Typed records that belong to an owner: what datasets and jobs have in common."""

import logging
import time
from collections.abc import Callable, Iterator
from math import inf
from typing import ClassVar, Generic, Self, TypeVar

from pydantic import BaseModel, Field

from modelsieve.errors import NotFoundError, StorageError, StorageFullError
from modelsieve.storage.blobs import Blobs
from modelsieve.storage.records import Change, Records

log = logging.getLogger(__name__)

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
        """Where a live record stands, beyond its owner's list."""
        raise NotImplementedError

    def blob_keys(self) -> list[str]:
        raise NotImplementedError

    def tallies(self, before: Self | None) -> dict[str, float]:
        """What the step from `before` adds to the metrics."""
        return {}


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

    def page(self, owner: str, cursor: float | None, limit: int) -> tuple[list[T], str | None]:
        """An owner's records, newest first, and the cursor of the page after them.

        A page of large records ends before `limit`.
        """
        above = -inf if cursor is None else -cursor
        found: list[T] = []
        size = 0
        keys = self._records.scan(f"{self._prefix}of:{owner}", limit + 1, above)
        for position, key in enumerate(keys):
            if found and (position == limit or size > _PAGE_BYTES):
                return found, repr(found[-1].created_at)
            if stored := self._records.get(key):
                found.append(self._model.model_validate_json(stored[0]))
                size += len(stored[0])
        return found, None

    def add(self, record: T) -> T:
        """Store a new record. If its id is taken, the one that was there comes back."""
        while not self._records.swap(self._change(record, None, 0)):
            if existing := self.find(record.id):
                if not existing.deleted:
                    return existing
                self.purge(existing)
        return record

    def update(self, id: str, edit: Callable[[T], V]) -> V | None:
        """Apply `edit` to the record in place, again if another writer came between."""
        while stored := self._records.get(self._prefix + id):
            body, version = stored
            before, after = (self._model.model_validate_json(body) for _ in range(2))
            answer = edit(after)
            if after == before or self._records.swap(self._change(after, before, version)):
                return answer
        return None

    def delete(self, id: str) -> None:
        def mark(record: T) -> T:
            record.deleted = True
            return record

        try:
            record = self.update(id, mark)
        except StorageFullError:
            # On a full disk even the mark needs the room that the blobs give back.
            if record := self.find(id):
                self._drop_blobs(record)
            record = self.update(id, mark)
        if record:
            self._purge_or_postpone(record)

    def purge(self, record: T) -> None:
        """Remove a deleted record's blobs, and then the record."""
        if self._drop_blobs(record):
            stored = self._records.get(self._prefix + record.id)
            if stored and self._model.model_validate_json(stored[0]) == record:
                self._records.swap(Change(self._prefix + record.id, stored[1], None))

    def empty_trash(self, limit: int) -> None:
        """Finish the deletions that had to wait, or that a crash cut short."""
        for record in self.listed("deleted", limit, below=time.time()):
            if record.deleted:
                self._purge_or_postpone(record)

    def _purge_or_postpone(self, record: T) -> None:
        """A blob that cannot be deleted goes to the back of the trash, and holds up no other."""

        def postpone(stored: T) -> None:
            if stored.deleted:
                stored.purge_after = time.time() + _PURGE_RETRY_SECONDS

        try:
            self.purge(record)
        except StorageError as error:
            log.warning(f"The blobs of {record.noun} {record.id} stay for now. {error}")
            self.update(record.id, postpone)

    def _drop_blobs(self, record: T) -> bool:
        """False where they must stay for now."""
        for key in record.blob_keys():
            self._blobs.delete(key)
        return True

    def _change(self, record: T, before: T | None, version: int) -> Change:
        listings = (
            {"deleted": record.purge_after}
            if record.deleted
            else {f"of:{record.owner}": -record.created_at, **record.listings()}
        )
        return Change(
            self._prefix + record.id,
            version,
            record.model_dump_json(),
            {self._prefix + name: score for name, score in listings.items()},
            record.tallies(before),
        )
