"""Whose data it is. An owner is a name, a lone key's hash, or the service without keys."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from modelsieve.settings import ApiKeys
from modelsieve.storage.collection import Collection, Record
from modelsieve.storage.records import Change, Records

KEYLESS = "local"

_BATCH = 200


def named(name: str) -> str:
    return f"named:{name}"


def key_hash(key: bytes) -> str:
    """Return what is stored and compared, in place of the key."""
    return hashlib.sha256(key).hexdigest()[:32]


def owners_by_hash(keys: ApiKeys) -> dict[str, str]:
    if isinstance(keys, dict):
        return {key_hash(key.encode()): named(name) for name in keys for key in keys[name]}
    return {owner: owner for owner in (key_hash(key.encode()) for key in keys)}


class Owners:
    def __init__(self, records: Records, collections: Sequence[Collection[Any]]) -> None:
        self._records, self._collections = records, collections

    def holdings(self) -> Mapping[str, Counter[str]]:
        """Count the datasets and jobs of each owner. It reads every record."""
        found: dict[str, Counter[str]] = defaultdict(Counter)
        for collection in self._collections:
            every = {record.id: (record.owner, record.noun) for record in collection.every()}
            for owner, noun in every.values():
                found[owner][noun] += 1
        return dict(found)

    def follow_keys(self, keys: ApiKeys) -> None:
        """Give each named owner what its keys stored before they were listed under it."""
        for lone, owner in owners_by_hash(keys).items():
            self.transfer(lone, owner)

    def transfer(self, former: str, owner: str) -> None:
        """Give one owner's records to another. It may be cut short, and run beside a service."""

        def give(record: Record, to: str) -> None:
            if record.owner == former:
                record.owner = to

        for collection in self._collections if former != owner else ():
            while records := list(collection.listed(f"of:{former}", _BATCH)):
                self._remember(owner, [former, *self.predecessors(former)])
                for record in records:
                    collection.update(record.id, partial(give, to=owner))

    def predecessors(self, owner: str) -> list[str]:
        """Return those whose data, and with it whose idempotency keys, this owner was given."""
        stored = self._records.get(f"owner/{owner}")
        return json.loads(stored[0]) if stored else []

    def _remember(self, owner: str, formers: list[str]) -> None:
        key = f"owner/{owner}"
        while True:
            body, version = self._records.get(key) or ("[]", 0)
            merged = json.dumps(sorted({*json.loads(body), *formers}))
            if merged == body or self._records.swap(Change(key, version, merged)):
                return
