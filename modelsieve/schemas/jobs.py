"""These models are the envelope around every job's spec and result."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from modelsieve.schemas.base import DatasetId, PredictOptions, Result
from modelsieve.schemas.forms import option
from modelsieve.schemas.problems import Problem

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class Progress(Result):
    done: int
    total: int


class Job(Result):
    id: str
    kind: str
    status: Status
    progress: Progress
    spec: dict[str, Any]
    """The request, with every default filled in."""
    request: dict[str, Any] | None = None
    """The request as it was sent. Null in a batch, which has its own, and in older jobs."""
    dataset_name: str | None = None
    """Its dataset's name, which outlasts the dataset."""
    result: dict[str, Any] | None = None
    """Set once the job has succeeded. Lists of jobs leave it null."""
    error: Problem | None
    warnings: list[str]
    tables: list[str]
    """Names for `/v1/jobs/{id}/tables/{name}.csv`, `.json` and `.parquet`."""
    charts: list[str]
    """Names for `/v1/jobs/{id}/charts/{name}.svg` and `.png`."""
    estimated_seconds: float
    """The run time on one core that was expected at submission."""
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    batch: str | None = None
    """The batch that it belongs to."""
    labels: dict[str, Any] = Field(default_factory=dict)
    """Which job of its batch it is: its value of `by`, and of each field in `each`."""


class Check(Result):
    """What a spec would run as."""

    spec: dict[str, Any]
    """The request, with every default filled in."""
    estimated_seconds: float
    """The run time to expect on one core."""


class JobPage(Result):
    items: list[Job]
    """Newest first."""
    next: str | None
    """Pass it as `cursor` for the next page."""


class Summary(Result):
    sentences: list[str]
    """The answer in plain words, as the report opens."""


class PredictRequest(PredictOptions):
    """The rows to predict: given here, or a stored dataset."""

    rows: list[dict[str, Any]] | None = option("Rows", None)
    dataset: DatasetId | None = option("Table", None, id_of="dataset")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.rows is None) == (self.dataset is None):
            raise ValueError("give either `rows` or `dataset`")
        return self
