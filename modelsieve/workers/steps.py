"""What a worker has to record about a task. `Queue.record` writes any number of steps at once."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from modelsieve.errors import ModelsieveError
from modelsieve.schemas.jobs import Status
from modelsieve.schemas.problems import Problem
from modelsieve.storage.jobs import JobRecord, Output, Task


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


@dataclass(frozen=True)
class Step:
    """An edit to apply if the lease still holds. If not, a blob that it wrote is dropped."""

    lease: Lease
    edit: Callable[[JobRecord], None]
    wrote_blob: bool = False


@dataclass(frozen=True)
class Appraisal:
    """What preparing a job tells: its filled spec, its length and its tasks."""

    spec: dict[str, Any]
    seconds: float
    tasks: list[Task]

    def fill(self, job: JobRecord) -> None:
        job.spec, job.estimated_seconds, job.appraised = self.spec, self.seconds, True


def finished(
    lease: Lease,
    seconds: float,
    progress: tuple[int, int],
    output: Output | None,
    appraisal: Appraisal | None = None,
) -> Step:
    """Return the step that ends a task, and with an `output` its job too."""

    def complete(job: JobRecord) -> None:
        task = job.tasks[lease.index]
        task.state, task.progress = "done", progress
        job.spent_seconds += seconds
        if appraisal:
            appraisal.fill(job)
        if output:
            job.output = output
            end(job, "succeeded")

    return Step(lease, complete, wrote_blob=True)


def failed(lease: Lease, error: ModelsieveError) -> Step:
    return Step(lease, lambda job: end(job, "failed", error))


def released(lease: Lease, redo: Sequence[int] = ()) -> Step:
    """Return the step that hands a task back blamelessly, with finished ones to `redo`."""

    def hand_back(job: JobRecord) -> None:
        for index in (lease.index, *redo):
            requeue(job.tasks[index])

    return Step(lease, hand_back)


def unclaimed(lease: Lease) -> Step:
    """Return the step that puts a batch's job back as if it had never been claimed."""

    def undo(job: JobRecord) -> None:
        requeue(job.tasks[0])
        job.tasks[0].attempts.pop()
        job.status, job.started_at, job.turn = "queued", None, job.turn - job.task_seconds

    return Step(lease, undo)


def rescheduled(lease: Lease, appraisal: Appraisal) -> Step:
    """Return the step that gives a batch's long job the tasks and turn that it calls for."""

    def reschedule(job: JobRecord) -> None:
        assert job.member
        assumed = job.task_seconds
        unclaimed(lease).edit(job)
        appraisal.fill(job)
        earlier, job.tasks = job.tasks[0], [task.model_copy(deep=True) for task in appraisal.tasks]
        job.tasks[0].attempts = earlier.attempts
        job.turn += job.member.backlog * max(job.task_seconds - assumed, 0)

    return Step(lease, reschedule)


def end(job: JobRecord, status: Status, error: ModelsieveError | None = None) -> None:
    job.status, job.finished_at = status, time.time()
    job.error = Problem.of(error) if error else None


def requeue(task: Task) -> None:
    task.state, task.progress = "waiting", (0, task.progress[1])
