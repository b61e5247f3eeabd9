"""A job's way in: check it, estimate it, then run it at once or queue it."""

import hashlib
import json
import secrets
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from modelsieve import logs
from modelsieve.errors import (
    InputError,
    LimitError,
    MissingBlobError,
    ModelsieveError,
    NotFoundError,
    StorageFullError,
)
from modelsieve.kinds import registry
from modelsieve.kinds.base import Cost, Prepared
from modelsieve.schemas.limits import GIB
from modelsieve.settings import Settings
from modelsieve.storage.datasets import DatasetRecord
from modelsieve.storage.jobs import JobRecord
from modelsieve.storage.store import Store
from modelsieve.workers.dispatch import NoDispatch
from modelsieve.workers.queue import Queue, end, log_end
from modelsieve.workers.runner import as_failure
from modelsieve.workers.tasks import compute, divide
from modelsieve.workers.watchdog import Interrupted

# An inline job that takes this many times the inline limit was misjudged, and moves to the queue.
_INLINE_PATIENCE = 4
# So does one that reports no progress for this much longer, or that takes this much memory.
_INLINE_GRACE_SECONDS = 8
_INLINE_BYTES = GIB

Limit = Callable[[float, float], AbstractContextManager[None]]
"""Takes bytes and seconds, and ends the process if the block needs more."""


@dataclass(frozen=True)
class Submission:
    owner: str
    idempotency_key: str | None = None
    always_queue: bool = False
    fresh_id: str = field(default_factory=lambda: secrets.token_hex(12))
    """The job's id where there is no key, so that submitting this twice still makes one job."""


class Intake:
    """It wakes no worker: whoever gets back a job that is open offers it."""

    def __init__(self, store: Store, settings: Settings, limit: Limit) -> None:
        self._store, self._settings, self._limit = store, settings, limit
        self._queue = Queue(store, NoDispatch(), settings)
        self._inline_bytes = min(_INLINE_BYTES, settings.max_job_bytes)

    def submit(self, submission: Submission, spec: Mapping[str, Any]) -> JobRecord:
        fingerprint = "" if submission.idempotency_key is None else _digest(spec)
        id, job = self._earlier(submission)
        try:
            job = job or self._accept(submission, spec, id, fingerprint)
        except NotFoundError as error:
            # A racing retry may have been accepted just before the dataset was deleted.
            if not (job := self._earlier(submission)[1]):
                raise InputError(f"dataset: {error} Upload it to /v1/datasets first.") from error
        if job.fingerprint != fingerprint:
            raise InputError(
                f"Idempotency-Key: this key was used for job {job.id}, which has another spec. "
                "Use a new key for a new job."
            )
        return job

    def _earlier(self, submission: Submission) -> tuple[str, JobRecord | None]:
        """The job's id, and the job if it is there.

        An idempotency key fixes the id, so that two racing retries make one record. With no key,
        looking tells of an outage before any blob is written.
        """
        owner, key, jobs = submission.owner, submission.idempotency_key, self._store.jobs
        ids = [submission.fresh_id]
        if key is not None:
            ids = [
                _digest([name, key]) for name in (*self._store.owners.predecessors(owner), owner)
            ]
        for id in ids:
            # A job keeps its id when it is given to another owner.
            while (job := jobs.find(id)) and job.owner != owner:
                id = _digest(id)
            if job and not job.deleted:
                return id, job
        return id, None

    def _accept(
        self, submission: Submission, given: Mapping[str, Any], id: str, fingerprint: str
    ) -> JobRecord:
        name = registry.name_of(given)
        kind = registry.kind(name)
        spec = kind.spec.model_validate(given)
        dataset, table = self._dataset(submission.owner, spec.dataset_id)
        prepared = kind.prepare(spec, table, self._settings)
        spec, cost = prepared.spec, prepared.cost
        self._refuse_past_limits(cost)
        quick = cost.seconds < self._settings.inline_seconds and cost.bytes < self._inline_bytes
        inline = quick and not (cost.queue or submission.always_queue)
        job = JobRecord(
            id=id,
            owner=submission.owner,
            analysis=name,
            spec=spec.model_dump(mode="json"),
            fingerprint=fingerprint,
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
        with self._store.datasets.held(job.owner, job.dataset):
            return self._queue.add(job)

    def _dataset(self, owner: str, id: str | None) -> tuple[DatasetRecord | None, pl.DataFrame]:
        datasets = self._store.datasets
        if id is None:
            return None, pl.DataFrame()
        try:
            return datasets.readable(owner, id), datasets.table(id)
        except MissingBlobError:
            datasets.readable(owner, id)  # Tells a deletion just now from a loss.
            raise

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
        patience = _INLINE_PATIENCE * self._settings.inline_seconds

        def progress(done: int, total: int) -> None:
            if time.time() > started + patience and 2 * done < total:
                raise Interrupted

        token = secrets.token_hex(6)
        try:
            with self._limit(self._inline_bytes, patience + _INLINE_GRACE_SECONDS):
                computed = compute(job, task, prepared, blobs, progress)
            job.output = computed.save(blobs, job.blob_key(token))
        except (Interrupted, MemoryError):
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


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]
