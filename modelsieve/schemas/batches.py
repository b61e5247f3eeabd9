"""A batch is many jobs under one id."""

from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from modelsieve.schemas.base import Request, Result
from modelsieve.schemas.forms import ANY, option
from modelsieve.schemas.jobs import Progress, Status
from modelsieve.schemas.problems import Problem

Values = Annotated[list[Any], Field(min_length=1)]


class BatchRequest(Request):
    """A list of specs, or one spec with `by`, `each` or both."""

    jobs: list[dict[str, Any]] | None = option("Jobs", None, min_length=1)
    """Specs of any kinds."""
    spec: dict[str, Any] | None = option("Job", None)
    by: str | None = option(
        "One job for each value of",
        None,
        max_length=1000,
        columns=ANY,
        group="main",
        unset="No column",
    )
    """A column. Each job gets the rows that have one of its values."""
    each: dict[str, Values] | None = option(
        "One job for each setting of", None, min_length=1, max_length=20, group="main"
    )
    """Options of the spec, each with the values to try. Several give every combination."""

    @model_validator(mode="after")
    def _of_one_form(self) -> Self:
        varied = self.by is not None or self.each is not None
        if not (self.jobs is None) == (self.spec is not None) == varied:
            raise ValueError("give either `jobs`, or `spec` with `by` or `each`")
        return self


class Failure(Result):
    job: str
    labels: dict[str, Any]
    error: Problem


class Batch(Result):
    id: str
    status: Status
    """Once every job has ended: `cancelled` if the batch was, `succeeded` if any job did, and
    otherwise `failed`."""
    counts: dict[Status, int]
    """How many jobs have each status. One that no job has is left out."""
    progress: Progress
    """How many jobs have ended."""
    jobs: list[str]
    """Ids for `/v1/jobs/{id}`, in the order asked for. Lists of batches leave it empty."""
    failures: list[Failure]
    """The first ten jobs that failed, once the batch has ended."""
    tables: list[str]
    """Names for `/v1/batches/{id}/tables/{name}.csv`, `.json` and `.parquet`."""
    request: dict[str, Any] | None = None
    """Its `spec`, `by` and `each` as they were sent. Null for a list of `jobs`."""
    dataset: str | None = None
    """The one that all its jobs share, if they do."""
    dataset_name: str | None = None
    created_at: datetime
    finished_at: datetime | None


class Headings(Result):
    headings: dict[str, str]
    """What a report calls each column of a table. One that the user named is left out."""


class BatchPage(Result):
    items: list[Batch]
    """Newest first."""
    next: str | None
    """Pass it as `cursor` for the next page."""
