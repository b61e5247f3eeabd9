"""A batch names its jobs, which are records like any other's."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, Literal, Self

from pydantic import Field

from modelsieve.schemas.batches import Batch, Failure
from modelsieve.schemas.jobs import Progress, Status
from modelsieve.storage.blobs import Blobs
from modelsieve.storage.callbacks import owed
from modelsieve.storage.collection import Collection, Record
from modelsieve.storage.jobs import JobRecord, Jobs, moment
from modelsieve.storage.records import Change, Records

_JOBS_AT_ONCE = 100
_MOST_FAILURES = 10
_ENDINGS: tuple[Status, ...] = ("succeeded", "failed", "cancelled")


class BatchRecord(Record):
    noun = "batch"

    format: Literal[1] = 1
    stem: str
    """Of its jobs' ids. Unlike its own id, which an idempotency key fixes, it is never reused."""
    size: int
    request: dict[str, Any] | None = None
    dataset: str | None = None
    """The one that all its jobs share, if they do."""
    dataset_name: str | None = None
    fingerprint: str = ""
    callback_url: str | None = None
    cancelled: bool = False

    finished_at: float | None = None
    counts: dict[Status, int] = Field(default_factory=dict)
    """As the batch ended. So are `failures` and `tables`."""
    failures: list[Failure] = Field(default_factory=list)
    tables: list[str] = Field(default_factory=list)

    @property
    def is_open(self) -> bool:
        return self.finished_at is None and not self.deleted

    @property
    def ending(self) -> Status:
        if self.cancelled or not (self.counts["succeeded"] or self.counts["failed"]):
            return "cancelled"
        return "succeeded" if self.counts["succeeded"] else "failed"

    def job_ids(self) -> list[str]:
        return [f"{self.stem}{index:06x}" for index in range(self.size)]

    def job_ids_in_runs(self) -> list[list[str]]:
        """Runs that are short enough to change at once, while workers change some too."""
        ids = self.job_ids()
        return [ids[start : start + _JOBS_AT_ONCE] for start in range(0, len(ids), _JOBS_AT_ONCE)]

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

    def listings(self) -> dict[str, float]:
        return {"aging": self.finished_at} if self.finished_at else {"waiting": self.created_at}

    def blob_keys(self) -> list[str]:
        return []

    def consequences(self, before: Self | None) -> list[Change]:
        if self.callback_url and self.finished_at and not (before and before.finished_at):
            return [owed(self.callback_url, self.noun, self.id, self.ending)]
        return []


class Batches(Collection[BatchRecord]):
    def __init__(self, records: Records, blobs: Blobs, jobs: Jobs) -> None:
        super().__init__(BatchRecord, records, blobs)
        self._jobs = jobs

    def members(self, batch: BatchRecord) -> Iterator[JobRecord]:
        found = map(self._jobs.find, batch.job_ids())
        return (job for job in found if job and not job.deleted)

    def close(self, id: str, now: float) -> bool:
        """Record the batch's end, if none of its jobs is open. True for whoever records it."""
        if self._jobs.count(f"batch:{id}:open"):
            return False

        def summarise(batch: BatchRecord) -> bool:
            if not batch.is_open or self._jobs.count(f"batch:{id}:open"):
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
        """They add up to its size even while jobs move on. At the end, deleted ones count too."""
        is_open = self._jobs.count(f"batch:{batch.id}:open")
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
