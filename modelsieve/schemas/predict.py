"""These are the spec and the result of `predict`, as a job over a whole dataset."""

from typing import Literal

from modelsieve.schemas.base import DatasetSpec, Number, PredictOptions, Result
from modelsieve.schemas.forms import option
from modelsieve.schemas.terms import Event

EXAMPLE_JOB = "example-fit"


class PredictSpec(PredictOptions, DatasetSpec):
    """Predict any number of rows from a finished job's model.

    The table `predictions` has the dataset's columns, then `prediction`, `lower` and `upper`. Each
    class of a rating or a class adds its probability, named as in `p(good)`.
    """

    kind: Literal["predict"]
    job: str = option("Model of job", max_length=100, id_of="job")
    """The id of the job whose model to use. `example-fit` is the example of `fit`."""


class Origin(Result):
    """The model that predicted."""

    kind: str
    """That of the job that made it."""
    dataset_name: str | None
    """The table that it was fitted to."""
    response: str
    """The column that is predicted. For a time to an event, that is its status."""
    event: Event | None
    """The value whose probability is predicted, for a yes-or-no response or a status."""
    duration: str | None = None
    """For a time to an event, the column of times, on whose scale `horizon` is."""
    curve_id: str | None = None
    """For curves with a row per reading, the column that names them. Each gets one prediction."""
    confidence: float
    """The intervals' coverage."""


class Predicted(Result):
    n_rows: int
    """Of the table `predictions`."""
    n_predicted: int
    """The rows whose prediction is not null."""
    mean: Number
    """Of the predictions, as are `min` and `max`."""
    min: Number
    max: Number
    counts: dict[str, int] | None = None
    """For a rating or a class, the rows in which each class is the likeliest."""
    origin: Origin | None = None
