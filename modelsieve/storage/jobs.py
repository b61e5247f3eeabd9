"""The job record: the only truth about a job."""

from bisect import bisect_left
from datetime import UTC, datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, model_validator

from modelsieve.errors import ConflictError
from modelsieve.schemas.jobs import Job, Progress, Status
from modelsieve.schemas.problems import Problem
from modelsieve.storage.callbacks import owed
from modelsieve.storage.collection import NONE, Collection, Record
from modelsieve.storage.migrations import upgraded_job
from modelsieve.storage.records import Change

SECONDS_BUCKETS = (0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, 300, 1800, float("inf"))
UNAPPRAISED_SECONDS = 0.25
"""What a batch's job counts for until it is prepared. One that proves longer is queued anew."""


class Task(BaseModel):
    """What one worker claims: a whole job, a range of its replicates, or their summary."""

    replicates: tuple[int, int] | None = None
    state: Literal["waiting", "running", "done"] = "waiting"
    attempts: list[str] = []
    """A token for each attempt, which also names its blob. Only the last may write."""
    deaths: int = 0
    outages: int = 0
    """Attempts that went down with the whole service."""
    worker: str = ""
    lease_until: float = 0
    progress: tuple[int, int] = (0, 1)
    weight: int = 0
    """What the last task of a divided job counts for in its progress, in replicates."""


class Output(BaseModel):
    """What a job that succeeded lists. Its blob opens with `result_bytes` of JSON."""

    result_bytes: int
    warnings: list[str]
    tables: list[str]
    charts: list[str]
    settled: dict[str, Any] = {}
    """The fields of its spec that only the run decided."""


class Member(BaseModel):
    """A job's place in its batch."""

    batch: str
    labels: dict[str, Any]
    group: tuple[str, int] | None = None
    """Its rows: a column, and which of that column's values in rising order."""
    backlog: int = 0
    """The open jobs of its owner that stood before it."""


class JobRecord(Record):
    noun = "job"

    format: Literal[3] = 3
    analysis: str
    spec: dict[str, Any]
    request: dict[str, Any] | None = None
    fingerprint: str = ""
    """Of the request as sent, where it had an idempotency key."""
    request_id: str | None = None
    dataset: str | None = None
    dataset_name: str | None = None
    dataset_notes: list[str]
    source: str | None = None
    """The job whose model it predicts with."""
    member: Member | None = None
    callback_url: str | None = None

    appraised: bool = True
    """False until its spec has been held against its table."""
    estimated_seconds: float
    spent_seconds: float = 0
    turn: float = 0
    """Its place in the queue; see `workers.queue`."""
    tasks: list[Task]
    """The last one makes the result, and waits for the others."""

    status: Status = "queued"
    started_at: float | None = None
    finished_at: float | None = None
    output: Output | None = None
    error: Problem | None = None

    _upgrade = model_validator(mode="before")(upgraded_job)

    @property
    def is_open(self) -> bool:
        return self.status in ("queued", "running") and not self.deleted

    @property
    def task_seconds(self) -> float:
        return self.estimated_seconds / max(len(self.tasks) - 1, 1)

    def require_output(self) -> Output:
        if self.output is None:
            advice = " Wait for it with `Prefer: wait=60`." if self.is_open else ""
            raise ConflictError(
                f"Job {self.id} has no result: its status is {self.status}.{advice}"
            )
        return self.output

    def claimable(self) -> list[int]:
        parts_done = all(task.state == "done" for task in self.tasks[:-1])
        ready = self.tasks if parts_done else self.tasks[:-1]
        return [i for i, task in enumerate(ready) if task.state == "waiting" and self.is_open]

    def blob_key(self, token: str) -> str:
        return f"jobs/{self.id}.{token}"

    def blob_keys(self) -> list[str]:
        return [self.blob_key(token) for task in self.tasks for token in task.attempts]

    @property
    def outcome_key(self) -> str:
        return self.blob_key(self.tasks[-1].attempts[-1])

    def filters(self) -> tuple[str, ...]:
        return self.dataset or NONE, self.member.batch if self.member else NONE

    def listings(self) -> dict[str, float]:
        listings = {}
        if self.member:
            states = [self.status, "open"] if self.is_open else [self.status]
            listings = {f"batch:{self.member.batch}:{state}": 0.0 for state in states}
        if not self.is_open:
            # A batch's jobs expire with it.
            age = self.finished_at or self.created_at
            return listings | {"batched" if self.member else "aging": age}
        listings[f"open:{self.owner}"] = self.created_at
        if self.source:
            listings[f"using-job:{self.source}"] = self.created_at
        if self.dataset:
            listings[f"using:{self.dataset}"] = self.created_at
        if self.claimable():
            listings["waiting"] = self.turn + self.task_seconds
        if leases := [task.lease_until for task in self.tasks if task.state == "running"]:
            listings["leased"] = min(leases)
        return listings

    def tallies(self, before: Self | None) -> dict[str, float]:
        """Count deaths and endings. Written with the record, each is counted exactly once."""
        tallies: dict[str, float] = {}
        if before and (died := _deaths(self) - _deaths(before)):
            tallies["deaths"] = died
        if self.finished_at is None or (before and before.finished_at is not None):
            return tallies
        tallies[f"ended/{self.spec['kind']}/{self.status}"] = 1
        if self.started_at is not None:
            waited, ran = self.started_at - self.created_at, self.finished_at - self.started_at
            for name, seconds in (("wait", waited), ("run", ran)):
                tallies[f"{name}/{bisect_left(SECONDS_BUCKETS, seconds)}"] = 1
                tallies[f"{name}/sum"] = round(seconds, 6)
        return tallies

    def consequences(self, before: Self | None) -> list[Change]:
        if self.callback_url and self.finished_at and not (before and before.finished_at):
            return [owed(self.owner, self.callback_url, self.noun, self.id, self.status)]
        return []

    def public(self) -> Job:
        output = self.output
        return Job(
            id=self.id,
            kind=self.spec["kind"],
            status=self.status,
            progress=self._progress(),
            spec=self.spec | (output.settled if output else {}),
            request=self.request,
            dataset_name=self.dataset_name,
            error=self.error,
            warnings=output.warnings if output else [],
            tables=output.tables if output else [],
            charts=output.charts if output else [],
            estimated_seconds=self.estimated_seconds,
            created_at=datetime.fromtimestamp(self.created_at, UTC),
            started_at=moment(self.started_at),
            finished_at=moment(self.finished_at),
            batch=self.member.batch if self.member else None,
            labels=self.member.labels if self.member else {},
        )

    def _progress(self) -> Progress:
        done = total = 0
        for task in self.tasks:
            size = len(range(*task.replicates)) if task.replicates else task.weight
            if len(self.tasks) == 1:
                size = task.progress[1]
            share = 1 if task.state == "done" else task.progress[0] / max(task.progress[1], 1)
            done, total = done + round(size * share), total + size
        return Progress(done=done, total=total)


class Jobs(Collection[JobRecord]):
    def _drop_blobs(self, record: JobRecord) -> bool:
        """Keep a deleted job's model until the predictions accepted on it have ended."""
        return not self.count(f"using-job:{record.id}") and super()._drop_blobs(record)


def _deaths(job: JobRecord) -> int:
    return sum(task.deaths for task in job.tasks)


def moment(timestamp: float | None) -> datetime | None:
    return None if timestamp is None else datetime.fromtimestamp(timestamp, UTC)
