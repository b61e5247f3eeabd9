"""A batch: many jobs under one id."""

from typing import Any

from modelsieve.client.connection import route
from modelsieve.client.jobs import AsyncJob
from modelsieve.client.work import AsyncWork, WorkFacts
from modelsieve.schemas.batches import Failure
from modelsieve.schemas.jobs import Status
from modelsieve.schemas.problems import Problem


class BatchFacts(WorkFacts):
    _noun = "batch"

    @property
    def counts(self) -> dict[Status, int]:
        """How many jobs have each status."""
        return dict(self.json["counts"])

    @property
    def job_ids(self) -> list[str]:
        """The ids of its jobs, in the order asked for."""
        return list(self.json["jobs"])

    @property
    def failures(self) -> list[Failure]:
        """The first ten jobs that failed, once the batch has ended."""
        return [Failure.model_validate(failure) for failure in self.json["failures"]]

    @property
    def error(self) -> Problem | None:
        """If no job succeeded, why the first failed."""
        return self.failures[0].error if self.status == "failed" and self.failures else None

    def __repr__(self) -> str:
        counts = ", ".join(f"{count:,} {status}" for status, count in self.counts.items() if count)
        return f"<batch {self.id}: {counts}>"


class AsyncBatch(BatchFacts, AsyncWork):
    _collection = "batches"

    async def jobs(self) -> list[AsyncJob[Any, Any]]:
        """Fetch every job with its result, in the order asked for, by a request for each."""
        answers = [await self._connection.json("GET", route("jobs", id)) for id in self.job_ids]
        return [AsyncJob(self._session, answer, self._origin.without_index()) for answer in answers]
