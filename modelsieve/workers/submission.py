"""Who submits a job or a batch, and how a retry finds the first attempt."""

import hashlib
import json
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from modelsieve.errors import InputError, NotFoundError
from modelsieve.storage.batches import BatchRecord
from modelsieve.storage.collection import Collection, T
from modelsieve.storage.jobs import JobRecord
from modelsieve.storage.owners import Owners

R = TypeVar("R", JobRecord, BatchRecord)


@dataclass(frozen=True)
class Submission:
    owner: str
    idempotency_key: str | None = None
    always_queue: bool = False
    callback_url: str | None = None
    fresh_id: str = field(default_factory=lambda: secrets.token_hex(12))
    """The id where there is no key, so that submitting this twice still makes one record."""

    def once(
        self,
        request: object,
        stored: Collection[R],
        owners: Owners,
        accept: Callable[[str, str], R],
    ) -> R:
        """Return the first attempt's record, or what `accept` makes of an id and a digest."""
        fingerprint = "" if self.idempotency_key is None else _digest(request)
        id, record = self._earlier(stored, owners)
        try:
            record = record or accept(id, fingerprint)
        except NotFoundError as error:
            # A racing retry may have been accepted just before the dataset was deleted.
            if not (record := self._earlier(stored, owners)[1]):
                raise no_dataset(error) from error
        self._require_same(record, fingerprint)
        return record

    def _earlier(self, collection: Collection[T], owners: Owners) -> tuple[str, T | None]:
        """Return the record's id, and the record if it is there and whole.

        An idempotency key fixes the id, so that two racing retries make one record. With no key,
        looking tells of an outage before any blob is written.
        """
        owner, key, ids = self.owner, self.idempotency_key, [self.fresh_id]
        if key is not None:
            ids = [_digest([name, key]) for name in (*owners.predecessors(owner), owner)]
        for id in ids:
            # A record keeps its id when it is given to another owner.
            while (record := collection.find(id)) and record.owner != owner:
                id = _digest(id)
            if record and not record.deleted:
                is_whole = not (isinstance(record, BatchRecord) and record.unwritten)
                return id, record if is_whole else None
        return id, None

    def _require_same(self, record: JobRecord | BatchRecord, fingerprint: str) -> None:
        if (record.fingerprint, record.callback_url) != (fingerprint, self.callback_url):
            other = "spec" if record.fingerprint != fingerprint else "Callback-Url"
            raise InputError(
                f"Idempotency-Key: this key was used for {record.noun} {record.id}, which has "
                f"another {other}. Use a new key for a new {record.noun}."
            )


def no_dataset(error: NotFoundError) -> InputError:
    return InputError(f"dataset: {error} Upload it to /v1/datasets first.")


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]
