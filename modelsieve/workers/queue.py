"""Every step in a queued job's life, each one atomic change of its record.

Jobs take turns by weighted fair queuing. A job's `turn` is a virtual start time: that of the
job at the head, plus its own task length for every job that its owner already has open. The
job that would finish first goes first, and each claim moves its turn on by one task. So one
owner's backlog never stands before another's job, nor a long job's parts before a short job.
"""

import logging
import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile

from modelsieve.errors import QueueFullError, StorageError, WorkerLostError
from modelsieve.settings import Settings
from modelsieve.storage.batches import BatchRecord
from modelsieve.storage.jobs import JobRecord, Task
from modelsieve.storage.store import Store
from modelsieve.workers.dispatch import Dispatch
from modelsieve.workers.steps import Lease, Step, end, requeue

log = logging.getLogger(__name__)

MAX_DEATHS = 3
# Outages are not a job's fault, unless it is what brings the whole service down each time.
MAX_OUTAGES = 25

_MOST_BUNDLED = 48


class Queue:
    def __init__(self, store: Store, dispatch: Dispatch, settings: Settings) -> None:
        self._jobs, self._batches, self._blobs = store.jobs, store.batches, store.blobs
        self._dispatch, self._settings = dispatch, settings

    def add(self, job: JobRecord) -> JobRecord:
        """Store a job and return its record. If that is open, the caller offers it."""
        self._give_turns(job.owner, [job])
        return self._jobs.add(job)

    def add_batch(self, batch: BatchRecord, jobs: Sequence[JobRecord]) -> BatchRecord:
        """Store a batch and its jobs, or those that an earlier attempt did not get to."""
        begun = self._batches.find(batch.id)
        written = begun.size - begun.unwritten if begun and not begun.deleted else 0
        self._give_turns(batch.owner, jobs[written:])
        return self._batches.add_with_jobs(batch, jobs)

    def head(self) -> JobRecord | None:
        return next(self._jobs.listed("waiting", 1), None)

    def claim(self, worker: str, most: int = _MOST_BUNDLED) -> list[Lease]:
        """Lease the first task in the queue, and with a batch's new job up to `most` such jobs."""

        def take(job: JobRecord) -> Lease | None:
            if not (claimable := job.claimable()) or (bundled and not _may_be_bundled(job)):
                return None
            task = job.tasks[claimable[0]]
            task.state, task.worker = "running", worker
            task.attempts.append(secrets.token_hex(6))
            task.lease_until = time.time() + self._settings.lease_seconds
            job.status, job.started_at = "running", job.started_at or time.time()
            job.turn += job.task_seconds
            return Lease(job, claimable[0])

        while head := self.head():
            jobs = [head]
            if bundled := _may_be_bundled(head):
                # Bundles shrink as the queue does, so that the workers end together.
                share = self._jobs.count("waiting") // (2 * self._settings.workers)
                first = self._jobs.listed("waiting", min(share + 1, most, _MOST_BUNDLED))
                jobs = list(takewhile(_may_be_bundled, first))
            taken = self._jobs.update_all({job.id: take for job in jobs})
            if leases := list(filter(None, taken.values())):
                return leases
        return []

    def renew(self, lease: Lease, progress: tuple[int, int]) -> bool:
        """Extend a lease. Return False if the job has ended, or another attempt has the task."""

        def extend(job: JobRecord) -> bool:
            if not lease.holds(job):
                return False
            task, length = job.tasks[lease.index], self._settings.lease_seconds
            if task.progress != progress or task.lease_until < time.time() + 0.8 * length:
                task.progress, task.lease_until = progress, time.time() + length
            return True

        return bool(self._jobs.update(lease.job.id, extend))

    def record(self, *steps: Step) -> None:
        """Write the steps, each of another job, in one swap."""

        def guarded(step: Step) -> Callable[[JobRecord], None]:
            return lambda job: step.edit(job) if step.lease.holds(job) else None

        jobs = self._apply({step.lease.job.id: guarded(step) for step in steps})
        for step in steps:
            job, lease = jobs.get(step.lease.job.id), step.lease
            counted = job and lease.is_latest(job) and job.tasks[lease.index].state == "done"
            if step.wrote_blob and not counted:
                self._discard([lease.blob_key])
        handed_back = [jobs.get(step.lease.job.id) for step in steps if not step.wrote_blob]
        if tasks := [job.id for job in handed_back if job for _ in job.claimable()]:
            self._dispatch.offer(tasks[0], min(len(tasks), self._settings.workers))

    def cancel(self, *job_ids: str) -> None:
        def stop(job: JobRecord) -> None:
            if job.is_open:
                end(job, "cancelled")

        self._apply(dict.fromkeys(job_ids, stop))

    def cancel_batch(self, batch_id: str) -> None:
        """Cancel a batch's jobs. The wish is recorded first, so that a sweeper can finish this."""

        def mark(batch: BatchRecord) -> BatchRecord:
            batch.cancelled = batch.cancelled or batch.is_open
            return batch

        if (batch := self._batches.update(batch_id, mark)) and batch.is_open:
            for ids in batch.job_ids_in_runs():
                self.cancel(*ids)
            self.close_batch(batch_id)

    def close_batch(self, batch_id: str) -> None:
        if self._batches.close(batch_id, time.time()):
            self._dispatch.announce(batch_id)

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
                    requeue(task)
                    if task.deaths >= MAX_DEATHS:
                        end(job, "failed", WorkerLostError(_WORKER_LOST))
                    elif task.outages >= MAX_OUTAGES:
                        end(job, "failed", WorkerLostError(_SERVICE_LOST))

        if (job := self._apply({job_id: bury}).get(job_id)) and (tasks := job.claimable()):
            log.warning("A dead worker's task was requeued", extra={"fields": {"job_id": job_id}})
            self._dispatch.offer(job_id, len(tasks))

    def _give_turns(self, owner: str, jobs: Sequence[JobRecord]) -> None:
        backlog, limit = self._jobs.count(f"open:{owner}"), self._settings.max_queued_jobs
        if backlog + len(jobs) > limit:
            raise QueueFullError(
                f"You have {backlog} jobs queued or running, and the limit is {limit} "
                "(MODELSIEVE_MAX_QUEUED_JOBS). Retry when some have ended, or cancel some."
            )
        head = self.head()
        for ahead, job in enumerate(jobs, backlog):
            job.turn = (head.turn if head else 0) + ahead * job.task_seconds
            if job.member:
                job.member.backlog = ahead

    def _apply(self, edits: Mapping[str, Callable[[JobRecord], None]]) -> dict[str, JobRecord]:
        def apply(job: JobRecord) -> tuple[JobRecord, bool]:
            was_open = job.is_open
            edits[job.id](job)
            return job, was_open and not job.is_open

        applied = self._jobs.update_all(dict.fromkeys(edits, apply))
        ended = [job for job, has_ended in applied.values() if has_ended]
        for job in ended:
            self._dispatch.announce(job.id)
            log_end(job)
            kept = job.outcome_key if job.output else None
            self._discard([key for key in job.blob_keys() if key != kept])
        for batch_id in {job.member.batch for job in ended if job.member}:
            self.close_batch(batch_id)
        return {id: job for id, (job, _) in applied.items()}

    def _discard(self, keys: list[str]) -> None:
        """Delete blobs if that can be done now. Otherwise they go with their job."""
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


def _may_be_bundled(job: JobRecord) -> bool:
    """Return whether a job is a batch's and untried. One that was tried may kill its worker."""
    return not job.appraised and not job.tasks[0].attempts


def log_end(job: JobRecord) -> None:
    fields = {
        "job_id": job.id,
        "request_id": job.request_id,
        "kind": job.spec["kind"],
        "status": job.status,
        "seconds": round(job.spent_seconds, 4),
    }
    log.info("Job ended", extra={"fields": fields})
