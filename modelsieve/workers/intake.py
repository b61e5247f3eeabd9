"""A job's way in: check it, estimate it, then run it at once or queue it."""

import secrets
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import polars as pl

from modelsieve import logs
from modelsieve.errors import (
    MissingBlobError,
    ModelsieveError,
    NotFoundError,
    StorageFullError,
)
from modelsieve.kinds import registry
from modelsieve.kinds.base import Prepared
from modelsieve.schemas.limits import GIB
from modelsieve.settings import Settings
from modelsieve.storage.datasets import DatasetRecord
from modelsieve.storage.jobs import JobRecord
from modelsieve.storage.store import Store
from modelsieve.storage.strays import RECORDING_SECONDS
from modelsieve.workers.dispatch import NoDispatch
from modelsieve.workers.preparation import prepare, refuse_past_limits, source_of
from modelsieve.workers.queue import Queue, log_end
from modelsieve.workers.runner import as_failure
from modelsieve.workers.steps import end
from modelsieve.workers.submission import Submission, no_dataset
from modelsieve.workers.tasks import appraise, compute
from modelsieve.workers.watchdog import Interrupted

# An inline job that takes this many times the inline limit was misjudged, and moves to the queue.
_INLINE_PATIENCE = 4
# So does one that reports no progress for this much longer, or that takes this much memory.
_INLINE_GRACE_SECONDS = 8
_INLINE_BYTES = GIB

Limit = Callable[[float, float], AbstractContextManager[None]]
"""Takes bytes and seconds, and ends the process if the block needs more."""


class Intake:
    def __init__(self, store: Store, settings: Settings, limit: Limit) -> None:
        self._store, self._settings, self._limit = store, settings, limit
        self._queue = Queue(store, NoDispatch(), settings)
        self._inline_bytes = min(_INLINE_BYTES, settings.max_job_bytes)

    def submit(self, submission: Submission, spec: Mapping[str, Any]) -> JobRecord:
        accept = partial(self._accept, submission, spec)
        return submission.once(spec, self._store.jobs, self._store.owners, accept)

    def check(self, owner: str, spec: Mapping[str, Any]) -> JobRecord:
        """Return the job that this spec would be. Nothing is run or stored."""
        try:
            return self._prepare(owner, spec, id="")[0]
        except NotFoundError as error:
            raise no_dataset(error) from error

    def _accept(
        self, submission: Submission, given: Mapping[str, Any], id: str, fingerprint: str
    ) -> JobRecord:
        job, prepared = self._prepare(submission.owner, given, id)
        job.fingerprint, job.callback_url = fingerprint, submission.callback_url
        cost = prepared.cost
        quick = cost.seconds < self._settings.inline_seconds and cost.bytes < self._inline_bytes
        inline = quick and not (cost.queue or submission.always_queue)
        logs.job_id.set(job.id)
        if inline and len(job.tasks) == 1 and (finished := self._run_inline(job, prepared)):
            return finished
        with self._store.datasets.held(job.owner, job.dataset):
            return self._queue.add(job)

    def _prepare(
        self, owner: str, given: Mapping[str, Any], id: str
    ) -> tuple[JobRecord, Prepared[Any, Any]]:
        name = registry.name_of(given)
        spec = registry.kind(name).spec.model_validate(given)
        source = source_of(spec, owner, self._store)
        dataset, table = self._dataset(owner, spec.dataset_id)
        prepared = prepare(name, spec, table, self._store, self._settings)
        refuse_past_limits(prepared.cost, self._settings)
        appraisal = appraise(prepared, self._settings.part_seconds)
        job = JobRecord(
            id=id,
            owner=owner,
            analysis=name,
            spec=appraisal.spec,
            request=dict(given),
            request_id=logs.request_id.get(),
            dataset=spec.dataset_id,
            dataset_name=dataset.name if dataset else None,
            dataset_notes=dataset.notes if dataset else [],
            source=source,
            estimated_seconds=appraisal.seconds,
            tasks=appraisal.tasks,
        )
        return job, prepared

    def _dataset(self, owner: str, id: str | None) -> tuple[DatasetRecord | None, pl.DataFrame]:
        datasets = self._store.datasets
        if id is None:
            return None, pl.DataFrame()
        try:
            return datasets.readable(owner, id), datasets.table(id)
        except MissingBlobError:
            datasets.readable(owner, id)  # Tells a deletion just now from a loss.
            raise

    def _run_inline(self, job: JobRecord, prepared: Prepared[Any, Any]) -> JobRecord | None:
        """Run a job here and return its record, or None if it must go to the queue after all.

        It is recorded once, at its end: until the caller is answered, nothing was promised.
        """
        started, task, blobs = time.time(), job.tasks[0], self._store.blobs
        patience = _INLINE_PATIENCE * self._settings.inline_seconds

        def progress(done: int, total: int) -> None:
            if time.time() > started + patience and 2 * done < total:
                raise Interrupted

        token = secrets.token_hex(6)
        try:
            with self._limit(self._inline_bytes, patience + _INLINE_GRACE_SECONDS):
                computed = compute(job, task, prepared, blobs, progress)
            saving_since = time.time()
            job.output = computed.save(self._store, job.blob_key(token))
            if time.time() > saving_since + RECORDING_SECONDS:
                return None  # The blob may soon be swept as a stray.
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
