"""A batch names its jobs, which are records like any other's."""

import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, Literal, Self

from pydantic import Field

from modelsieve.errors import ConflictError
from modelsieve.schemas.batches import Batch, Failure
from modelsieve.schemas.jobs import Progress, Status
from modelsieve.storage.blobs import Blobs
from modelsieve.storage.callbacks import owed
from modelsieve.storage.collection import NONE, RECORDS_AT_ONCE, Collection, Record
from modelsieve.storage.jobs import JobRecord, Jobs, moment
from modelsieve.storage.records import Change, Records

# A batch whose jobs have stopped arriving for this long has lost its caller.
_ABANDONED_SECONDS = 60
_MOST_FAILURES = 10
_ENDINGS: tuple[Status, ...] = ("succeeded", "failed", "cancelled")


class BatchRecord(Record):
    noun = "batch"

    format: Literal[1] = 1
    stem: str
    """How its jobs' ids begin. Unlike an id that an idempotency key fixes, it is never reused."""
    size: int
    unwritten: int = 0
    """How many of its jobs are still to be stored. Its caller is answered once none is."""
    written_at: float = 0
    request: dict[str, Any] | None = None
    dataset: str | None = None
    """The one that all its jobs share, if they do."""
    dataset_name: str | None = None
    fingerprint: str = ""
    callback_url: str | None = None
    cancelled: bool = False

    finished_at: float | None = None
    counts: dict[Status, int] = Field(default_factory=dict)
    """Its jobs by status, set when the batch ends. So are `failures` and `tables`."""
    failures: list[Failure] = Field(default_factory=list)
    tables: list[str] = Field(default_factory=list)

    @property
    def is_open(self) -> bool:
        return self.finished_at is None and not self.deleted

    @property
    def is_abandoned(self) -> bool:
        return self.unwritten > 0 and time.time() > self.written_at + _ABANDONED_SECONDS

    @property
    def ending(self) -> Status:
        if self.cancelled or not (self.counts["succeeded"] or self.counts["failed"]):
            return "cancelled"
        return "succeeded" if self.counts["succeeded"] else "failed"

    def job_id(self, index: int) -> str:
        return f"{self.stem}{index:06x}"

    def job_ids(self) -> list[str]:
        return [self.job_id(index) for index in range(self.size)]

    def job_ids_in_runs(self) -> list[list[str]]:
        """Return the ids in runs short enough to change at once, while workers change some too."""
        ids, length = self.job_ids(), RECORDS_AT_ONCE
        return [ids[start : start + length] for start in range(0, len(ids), length)]

    def public(self, counts: Mapping[Status, int], with_jobs: bool = True) -> Batch:
        counts = {status: count for status, count in counts.items() if count}
        so_far: Status = "queued" if counts.keys() == {"queued"} else "running"
        ended = sum(counts.get(status, 0) for status in _ENDINGS)
        return Batch(
            id=self.id,
            status=self.ending if self.finished_at else so_far,
            counts=counts,
            progress=Progress(done=ended, total=self.size),
            jobs=self.job_ids() if with_jobs else [],
            failures=self.failures,
            tables=self.tables,
            request=self.request,
            dataset=self.dataset,
            dataset_name=self.dataset_name,
            created_at=datetime.fromtimestamp(self.created_at, UTC),
            finished_at=moment(self.finished_at),
        )

    def filters(self) -> tuple[str, ...]:
        return (self.dataset or NONE,)

    def listings(self) -> dict[str, float]:
        return {"aging": self.finished_at} if self.finished_at else {"waiting": self.created_at}

    def blob_keys(self) -> list[str]:
        return []

    def consequences(self, before: Self | None) -> list[Change]:
        if self.callback_url and self.finished_at and not (before and before.finished_at):
            return [owed(self.owner, self.callback_url, self.noun, self.id, self.ending)]
        return []


class Batches(Collection[BatchRecord]):
    def __init__(self, records: Records, blobs: Blobs, jobs: Jobs) -> None:
        super().__init__(BatchRecord, records, blobs)
        self._jobs = jobs

    def add_with_jobs(self, batch: BatchRecord, jobs: Sequence[JobRecord]) -> BatchRecord:
        """Store a batch, and then its jobs a run at a time, so that other writers come between.

        Each run is written with the batch's count of it. So a retry carries on where the first
        attempt was cut short, or works beside it, and no job is stored twice.
        """
        batch.unwritten, batch.written_at = batch.size, time.time()
        self.add(batch)
        while True:
            body, version = self._records.get(self._prefix + batch.id) or ("", 0)
            if not body or (before := BatchRecord.model_validate_json(body)).deleted:
                raise ConflictError(f"Batch {batch.id} was deleted while it was being stored.")
            if not before.unwritten or before.fingerprint != batch.fingerprint:
                return before
            run, changes = range(before.size - before.unwritten, before.size)[:RECORDS_AT_ONCE], []
            for index in run:
                # Lists are paged by the time of creation, so no two jobs may share one.
                place = {"id": before.job_id(index), "created_at": before.created_at + index * 1e-6}
                changes += self._jobs.changes(jobs[index].model_copy(update=place))
            progress = {"unwritten": before.unwritten - len(run), "written_at": time.time()}
            after = before.model_copy(update=progress)
            self._records.swap(*changes, *self.changes(after, before, version))

    def delete_if_abandoned(self, id: str) -> None:
        """Put a batch in the trash, unless a retry has carried on with it since it was seen."""

        def mark(batch: BatchRecord) -> None:
            batch.deleted = batch.deleted or batch.is_abandoned

        self.update(id, mark)

    def members(self, batch: BatchRecord) -> Iterator[JobRecord]:
        found = map(self._jobs.find, batch.job_ids())
        return (job for job in found if job and not job.deleted)

    def close(self, id: str, now: float) -> bool:
        """Record the batch's end, if none of its jobs is open. True for whoever records it."""
        if self._jobs.count(f"batch:{id}:open"):
            return False

        def summarise(batch: BatchRecord) -> bool:
            if not batch.is_open or batch.unwritten or self._jobs.count(f"batch:{id}:open"):
                return False
            batch.finished_at, batch.counts = now, self._counts(batch)
            for job in self.members(batch):
                offered = job.output.tables if job.output else []
                batch.tables += [name for name in offered if name not in batch.tables]
                if job.error and job.member and len(batch.failures) < _MOST_FAILURES:
                    labels = job.member.labels
                    batch.failures.append(Failure(job=job.id, labels=labels, error=job.error))
            return True

        return bool(self.update(id, summarise))

    def public(self, batch: BatchRecord, with_jobs: bool = True) -> Batch:
        return batch.public(batch.counts or self._counts(batch), with_jobs)

    def _counts(self, batch: BatchRecord) -> dict[Status, int]:
        """Count jobs by status. The counts add up to the size, with deleted jobs as cancelled."""
        is_open = batch.unwritten or self._jobs.count(f"batch:{batch.id}:open")
        succeeded, failed, cancelled, running = (
            self._jobs.count(f"batch:{batch.id}:{status}") for status in (*_ENDINGS, "running")
        )
        if not is_open:
            cancelled = batch.size - succeeded - failed
        left = batch.size - succeeded - failed - cancelled
        return {
            "queued": max(left - running, 0),
            "running": min(running, left),
            "succeeded": succeeded,
            "failed": failed,
            "cancelled": cancelled,
        }

    def _drop_blobs(self, record: BatchRecord) -> bool:
        for ids in record.job_ids_in_runs():
            self._jobs.delete(*ids)
        return True
