"""Deleting the blobs that no record names.

A quick job's blob is written before its record, and any writer may be killed half way. What they
leave behind is a user's data, which no deletion or retention would ever reach.

Other records may use the same blobs: those of a second deployment, or SQLite's after a move to
Redis. Their blobs would all look like strays. So each set of records leaves a mark among the blobs,
and nothing is deleted while there is another's.
"""

import json
import logging
import re
import secrets
import time
from contextlib import suppress
from typing import Any

from modelsieve.errors import StorageFullError
from modelsieve.storage.blobs import STORE_MARKS, Blobs
from modelsieve.storage.collection import Collection
from modelsieve.storage.records import Change, Records

log = logging.getLogger(__name__)

RECORDING_SECONDS = 60
"""How long a writer may take from starting a blob to recording it. A slower one must give up."""

# A blob must be this old to count as a stray, and one sweep follows another this much later.
_SWEEP_SECONDS = 5 * RECORDING_SECONDS
# A store with millions of blobs is swept less often: for this share of the time at most.
_MOST_SHARE_OF_TIME = 0.01
_SCHEDULE = "strays"
# Any other file in these folders is not ours.
_BLOB_NAME = re.compile(r"[0-9a-f]{24}(\.arrow|\.written|\.[0-9a-f]{12})?")


class Strays:
    """The sweep for stray blobs. Any number of processes may share it."""

    def __init__(
        self, records: Records, blobs: Blobs, datasets: Collection[Any], jobs: Collection[Any]
    ) -> None:
        self._records, self._blobs, self._datasets, self._jobs = records, blobs, datasets, jobs

    def sweep_if_due(self) -> None:
        """Sweep, unless this process or another has done so lately."""
        body, version = self._records.get(_SCHEDULE) or ("{}", 0)
        schedule, started = (
            {"store": secrets.token_hex(12), "due": 0} | json.loads(body),
            time.time(),
        )

        def postpone(seconds: float, version: int) -> bool:
            body = json.dumps(schedule | {"due": time.time() + max(seconds, _SWEEP_SECONDS)})
            return self._records.swap(Change(_SCHEDULE, version, body))

        if schedule["due"] <= started and postpone(_SWEEP_SECONDS, version):
            self._sweep(f"{STORE_MARKS}/{schedule['store']}")
            if stored := self._records.get(_SCHEDULE):
                postpone((time.time() - started) / _MOST_SHARE_OF_TIME, stored[1])

    def _sweep(self, own_mark: str) -> None:
        is_first_use = not dict(self._blobs.listed(STORE_MARKS))
        if is_first_use and self._holds_only_unknown_blobs():
            # An earlier release left no mark, so one is left for it.
            self._mark(f"{STORE_MARKS}/unknown")
        # Written anew, the mark also tells the time by the blob store's clock.
        with suppress(StorageFullError):
            self._mark(own_mark)
        marks = dict(self._blobs.listed(STORE_MARKS))
        now = marks.pop(own_mark, 0)
        if marks:
            log.warning(
                "Blobs that no record names are kept, since other records use this blob store too. "
                f"If those are gone for good, delete {' and '.join(marks)} from it."
            )
            return
        for key, written_at in self._our_blobs().items():
            if written_at < now - _SWEEP_SECONDS and not self._is_named(key):
                self._blobs.delete(key)
                log.info(f"Deleted the blob {key}, which no record names")

    def _holds_only_unknown_blobs(self) -> bool:
        """Return whether there are blobs from before just now, and the records name none."""
        settled_at = time.time() - RECORDING_SECONDS
        earlier = [key for key, written_at in self._our_blobs().items() if written_at < settled_at]
        return bool(earlier) and not any(map(self._is_named, earlier))

    def _our_blobs(self) -> dict[str, float]:
        return {
            key: written_at
            for folder in ("datasets", "jobs", "partial")
            for key, written_at in self._blobs.listed(folder)
            if _BLOB_NAME.fullmatch(key.partition("/")[2])
        }

    def _is_named(self, key: str) -> bool:
        """Return whether a record names this blob, or the blob that this partial file will be."""
        name = key.partition("/")[2]
        id, _, ending = name.partition(".")
        record = (self._datasets if ending in ("arrow", "written") else self._jobs).find(id)
        return record is not None and any(own.endswith(f"/{name}") for own in record.blob_keys())

    def _mark(self, key: str) -> None:
        with self._blobs.writer(key) as file:
            file.write(b"A set of modelsieve's records keeps its blobs here.\n")
