"""A job's way in: check it, estimate it, then run it at once or queue it."""

import hashlib
import json
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from modelsieve import logs
from modelsieve.errors import (
    InputError,
    LimitError,
    ModelsieveError,
    NotFoundError,
    StorageFullError,
)
from modelsieve.kinds import registry
from modelsieve.kinds.base import Cost, Prepared
from modelsieve.settings import Settings
from modelsieve.storage.datasets import DatasetRecord
from modelsieve.storage.jobs import JobRecord
from modelsieve.storage.store import Store
from modelsieve.workers.queue import Queue, end, log_end
from modelsieve.workers.runner import as_failure
from modelsieve.workers.tasks import compute, divide
from modelsieve.workers.watchdog import Interrupted

# An inline job that takes this many times the inline limit was misjudged, and moves to the queue.
_INLINE_PATIENCE = 4


@dataclass(frozen=True)
class Submission:
    owner: str
    spec: Mapping[str, Any]
    idempotency_key: str | None = None
    always_queue: bool = False

    @cached_property
    def job_id(self) -> str:
        """An idempotency key fixes the id, so that two racing retries make one record."""
        if self.idempotency_key is None:
            return secrets.token_hex(12)
        return _digest([self.owner, self.idempotency_key])

    @cached_property
    def fingerprint(self) -> str:
        return "" if self.idempotency_key is None else _digest(self.spec)


class Intake:
    def __init__(self, store: Store, queue: Queue, settings: Settings) -> None:
        self._store, self._queue, self._settings = store, queue, settings

    def submit(self, submission: Submission) -> JobRecord:
        # With no key this finds nothing, but tells of an outage before any blob is written.
        job = self._store.jobs.find(submission.job_id)
        if job is None or job.deleted:
            job = self._accept(submission)
        if job.fingerprint != submission.fingerprint:
            raise InputError(
                f"Idempotency-Key: this key was used for job {job.id}, which has another spec. "
                "Use a new key for a new job."
            )
        return job

    def _accept(self, submission: Submission) -> JobRecord:
        name = registry.name_of(submission.spec)
        kind = registry.kind(name)
        spec = kind.spec.model_validate(submission.spec)
        dataset = self._dataset(submission.owner, spec.dataset_id)
        table = self._store.datasets.table(dataset.id) if dataset else pl.DataFrame()
        prepared = kind.prepare(spec, table, self._settings)
        spec, cost = prepared.spec, prepared.cost
        self._refuse_past_limits(cost)
        quick = cost.seconds < self._settings.inline_seconds
        inline = quick and not (cost.queue or submission.always_queue)
        job = JobRecord(
            id=submission.job_id,
            owner=submission.owner,
            analysis=name,
            spec=spec.model_dump(mode="json"),
            fingerprint=submission.fingerprint,
            request_id=logs.request_id.get(),
            dataset=spec.dataset_id,
            dataset_name=dataset.name if dataset else None,
            dataset_notes=dataset.notes if dataset else [],
            estimated_seconds=float(f"{cost.seconds:.3g}"),
            tasks=divide(prepared, self._settings.part_seconds),
        )
        logs.job_id.set(job.id)
        if inline and len(job.tasks) == 1 and (finished := self._run_inline(job, prepared)):
            return finished
        return self._enqueue(job)

    def _dataset(self, owner: str, id: str | None) -> DatasetRecord | None:
        try:
            return None if id is None else self._store.datasets.readable(owner, id)
        except NotFoundError as error:
            raise InputError(f"dataset: {error} Upload it to /v1/datasets first.") from error

    def _refuse_past_limits(self, cost: Cost) -> None:
        limits = self._settings
        if cost.seconds > limits.max_job_seconds:
            raise LimitError(
                f"This job would take about {cost.seconds:,.3g} s, and the limit is "
                f"{limits.max_job_seconds:g} s (MODELSIEVE_MAX_JOB_SECONDS). Use fewer "
                "replicates, columns or rows."
            )
        if cost.bytes > limits.max_job_bytes:
            raise LimitError(
                f"This job would need about {cost.bytes / 2**20:,.0f} MiB of memory, and the "
                f"limit is {limits.max_job_bytes / 2**20:,.0f} MiB (MODELSIEVE_MAX_JOB_BYTES). "
                "Use fewer columns, rows or replicates."
            )

    def _run_inline(self, job: JobRecord, prepared: Prepared[Any, Any]) -> JobRecord | None:
        """Recorded once, at its end: until the caller is answered, nothing was promised."""
        started, task, blobs = time.time(), job.tasks[0], self._store.blobs
        deadline = started + _INLINE_PATIENCE * self._settings.inline_seconds

        def progress(done: int, total: int) -> None:
            if time.time() > deadline and 2 * done < total:
                raise Interrupted

        token = secrets.token_hex(6)
        try:
            computed = compute(job, task, prepared, blobs, progress)
            job.output = computed.save(blobs, job.blob_key(token))
        except Interrupted:
            return None
        except ModelsieveError:
            raise
        except Exception as error:
            end(job, "failed", as_failure(error, self._settings))
        else:
            task.state = "done"
            end(job, "succeeded")
        task.attempts.append(token)
        job.started_at, job.spent_seconds = started, time.time() - started
        try:
            stored = self._store.jobs.add(job)
        except StorageFullError:
            blobs.delete(job.blob_key(token))
            raise
        if stored.tasks == job.tasks:
            log_end(job)
        else:
            blobs.delete(job.blob_key(token))
        return stored

    def _enqueue(self, job: JobRecord) -> JobRecord:
        stored = self._queue.add(job)
        try:
            # From here on a deletion waits for this job. One that came just before did not.
            self._dataset(job.owner, job.dataset)
        except InputError:
            self._store.jobs.delete(job.id)
            raise
        return stored


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]
