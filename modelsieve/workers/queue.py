"""Every step in a queued job's life, each one atomic change of its record.

Jobs take turns by weighted fair queuing. A job's `turn` is a virtual start time: that of the
job at the head, plus its own task length for every job that its owner already has open. The
job that would finish first goes first, and each claim moves its turn on by one task. So one
owner's backlog never stands before another's job, nor a long job's parts before a short job.
"""

import logging
import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from modelsieve.errors import ModelsieveError, QueueFullError, StorageError, WorkerLostError
from modelsieve.schemas.jobs import Status
from modelsieve.schemas.problems import Problem
from modelsieve.settings import Settings
from modelsieve.storage.jobs import JobRecord, Output, Task
from modelsieve.storage.store import Store
from modelsieve.workers.dispatch import Dispatch

log = logging.getLogger(__name__)

MAX_DEATHS = 3
# Outages are not a job's fault, unless it is what brings the whole service down each time.
MAX_OUTAGES = 25


@dataclass(frozen=True)
class Lease:
    """One attempt at one task. `job` is the record as it was claimed."""

    job: JobRecord
    index: int

    @property
    def task(self) -> Task:
        return self.job.tasks[self.index]

    @property
    def blob_key(self) -> str:
        return self.job.blob_key(self.task.attempts[-1])

    def is_latest(self, job: JobRecord) -> bool:
        tasks = job.tasks[self.index : self.index + 1]
        return any(task.attempts == self.task.attempts for task in tasks)

    def holds(self, job: JobRecord) -> bool:
        return job.is_open and self.is_latest(job) and job.tasks[self.index].state == "running"


class Queue:
    def __init__(self, store: Store, dispatch: Dispatch, settings: Settings) -> None:
        self._jobs, self._blobs = store.jobs, store.blobs
        self._dispatch, self._settings = dispatch, settings

    def add(self, job: JobRecord) -> JobRecord:
        backlog = self._jobs.count(f"open:{job.owner}")
        if backlog >= self._settings.max_queued_jobs:
            raise QueueFullError(
                f"You have {backlog} jobs queued or running, which is the limit "
                "(MODELSIEVE_MAX_QUEUED_JOBS). Retry when some have ended, or cancel some."
            )
        head = self.head()
        job.turn = (head.turn if head else 0) + backlog * job.task_seconds
        stored = self._jobs.add(job)
        self._dispatch.offer(stored.id, len(stored.claimable()))
        return stored

    def head(self) -> JobRecord | None:
        return next(self._jobs.listed("waiting", 1), None)

    def claim(self, worker: str) -> Lease | None:
        def take(job: JobRecord) -> Lease | None:
            if not (claimable := job.claimable()):
                return None
            task = job.tasks[claimable[0]]
            task.state, task.worker = "running", worker
            task.attempts.append(secrets.token_hex(6))
            task.lease_until = time.time() + self._settings.lease_seconds
            job.status, job.started_at = "running", job.started_at or time.time()
            job.turn += job.task_seconds
            return Lease(job, claimable[0])

        while head := self.head():
            if lease := self._jobs.update(head.id, take):
                return lease
        return None

    def renew(self, lease: Lease, progress: tuple[int, int]) -> bool:
        """False once the job was cancelled or deleted, or the task went to another attempt."""

        def extend(job: JobRecord) -> bool:
            if not lease.holds(job):
                return False
            task, length = job.tasks[lease.index], self._settings.lease_seconds
            if task.progress != progress or task.lease_until < time.time() + 0.8 * length:
                task.progress, task.lease_until = progress, time.time() + length
            return True

        return bool(self._jobs.update(lease.job.id, extend))

    def finish(
        self, lease: Lease, seconds: float, progress: tuple[int, int], output: Output | None
    ) -> None:
        """Mark the task done; with an `output`, the job too. An older attempt's blob is dropped."""

        def complete(job: JobRecord) -> None:
            if lease.holds(job):
                task = job.tasks[lease.index]
                task.state, task.progress = "done", progress
                job.spent_seconds += seconds
                if output:
                    job.output = output
                    end(job, "succeeded")

        job = self._step(lease.job.id, complete)
        if not (job and lease.is_latest(job) and job.tasks[lease.index].state == "done"):
            self._discard([lease.blob_key])

    def fail(self, lease: Lease, error: ModelsieveError) -> None:
        def give_up(job: JobRecord) -> None:
            if lease.holds(job):
                end(job, "failed", error)

        self._step(lease.job.id, give_up)

    def release(self, lease: Lease, redo: Sequence[int] = ()) -> None:
        """Hand a task back through no fault of the job, with any finished ones to `redo`."""

        def hand_back(job: JobRecord) -> None:
            if lease.holds(job):
                for index in (lease.index, *redo):
                    _requeue(job.tasks[index])

        self._step(lease.job.id, hand_back)
        self._dispatch.offer(lease.job.id, 1)

    def cancel(self, job_id: str) -> None:
        def stop(job: JobRecord) -> None:
            if job.is_open:
                end(job, "cancelled")

        self._step(job_id, stop)

    def reclaim(
        self,
        job_id: str,
        is_dead: Callable[[Task], bool],
        died_alone: Callable[[Task], bool] = lambda task: True,
    ) -> None:
        """Requeue the tasks whose worker died. The third death of one task fails the job.

        A worker that went down with the whole service does not count.
        """

        def bury(job: JobRecord) -> None:
            for task in job.tasks:
                if job.is_open and task.state == "running" and is_dead(task):
                    if died_alone(task):
                        task.deaths += 1
                    else:
                        task.outages += 1
                    _requeue(task)
                    if task.deaths >= MAX_DEATHS:
                        end(job, "failed", WorkerLostError(_WORKER_LOST))
                    elif task.outages >= MAX_OUTAGES:
                        end(job, "failed", WorkerLostError(_SERVICE_LOST))

        if (job := self._step(job_id, bury)) and (tasks := job.claimable()):
            log.warning("A dead worker's task was requeued", extra={"fields": {"job_id": job_id}})
            self._dispatch.offer(job_id, len(tasks))

    def _step(self, job_id: str, edit: Callable[[JobRecord], None]) -> JobRecord | None:
        def apply(job: JobRecord) -> tuple[JobRecord, bool]:
            was_open = job.is_open
            edit(job)
            return job, was_open and not job.is_open

        job, ended = self._jobs.update(job_id, apply) or (None, False)
        if job and ended:
            self._dispatch.announce(job_id)
            log_end(job)
            kept = job.outcome_key if job.output else None
            self._discard([key for key in job.blob_keys() if key != kept])
        return job

    def _discard(self, keys: list[str]) -> None:
        """A blob that cannot be deleted now goes with its job, and must not stop the queue."""
        with suppress(StorageError):
            for key in keys:
                self._blobs.delete(key)


_WORKER_LOST = (
    f"The worker died on each of {MAX_DEATHS} attempts at this job, most likely for want of "
    "memory. Make the job smaller, or give the workers more memory."
)
_SERVICE_LOST = (
    f"The whole service went down during each of {MAX_OUTAGES} attempts at this job, which may "
    "be the cause. Lower MODELSIEVE_MAX_JOB_BYTES to what the machine has."
)


def end(job: JobRecord, status: Status, error: ModelsieveError | None = None) -> None:
    job.status, job.finished_at = status, time.time()
    job.error = Problem.of(error) if error else None


def log_end(job: JobRecord) -> None:
    fields = {
        "job_id": job.id,
        "request_id": job.request_id,
        "kind": job.spec["kind"],
        "status": job.status,
        "seconds": round(job.spent_seconds, 4),
    }
    log.info("Job ended", extra={"fields": fields})


def _requeue(task: Task) -> None:
    task.state, task.progress = "waiting", (0, task.progress[1])
