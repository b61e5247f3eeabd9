"""Every spec and result is built from these classes."""

from difflib import get_close_matches
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic_core import PydanticCustomError

from modelsieve.schemas.forms import option

Number = float | None
"""A value that may not exist. NaN and infinities are written as null."""

DatasetId = Annotated[str, Field(description="The id of an uploaded dataset.", max_length=100)]
Confidence = Annotated[float, Field(ge=0.5, le=0.999999, json_schema_extra={"x-percent": True})]
Seed = Annotated[int, Field(ge=0, lt=2**63, description="The same seed gives the same result.")]


class Request(BaseModel):
    """Input from a caller. A field's docstring is its description in the API reference."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    @model_validator(mode="before")
    @classmethod
    def _name_the_nearest_field(cls, given: Any) -> Any:
        known = _field_names(cls)
        for name in given if isinstance(given, dict) else ():
            if name not in known:
                nearest = get_close_matches(str(name)[:80], known, n=1)
                hint = f"did you mean `{nearest[0]}`" if nearest else "/docs lists those that exist"
                context = {"field": str(name)[:80], "hint": hint + "?" * len(nearest)}
                raise PydanticCustomError(
                    "unknown_field", "there is no such field; {hint}", context
                )
        return given


@cache
def _field_names(model: type[BaseModel]) -> set[str]:
    return {field.alias or name for name, field in model.model_fields.items()}


class Result(BaseModel):
    """Output to a caller."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class Spec(Request):
    """A job's request. Each kind narrows `kind` to its own name."""

    kind: str

    @property
    def dataset_id(self) -> str | None:
        return None


class DatasetSpec(Spec):
    dataset: DatasetId = option("Table", id_of="dataset")

    @property
    def dataset_id(self) -> str:
        return self.dataset


class Spread(Result):
    """A quantity over replicates."""

    mean: Number
    sd: Number
    se: Number
    """The standard error of the mean."""


class PredictOptions(Request):
    """How to predict from a job's model."""

    model: str | None = option("Model", None, max_length=100, unset="The job's own")
    """For a `select` job, a criterion whose winner to use, or `average`. By default, its
    `default_model`."""
    confidence: Confidence | None = option(
        "Confidence level", None, group="main", unset="The job's own"
    )
    """The intervals' coverage. By default, the job's own."""
    interval: Literal["prediction", "mean"] = option(
        "Interval for",
        "prediction",
        group="main",
        labels={"prediction": "A new response", "mean": "The mean response"},
    )
    """Whether the interval is for a new response, or for the mean of such responses. That of a
    yes-or-no response is always for its probability."""
    horizon: float | None = option(
        "Event by", None, gt=0, group="main", unset="The median follow-up"
    )
    """For a time to an event, the time by which its chance is predicted."""


class Predictions(Result):
    """One value per row, in order; null where an input is missing."""

    predictions: list[Number] | list[int | None] | list[str | None]
    """For a rating or a class, the likeliest."""
    lower: list[Number]
    """Null for classes, unless they are ordered numbers."""
    upper: list[Number]
    mean: list[Number] | None = None
    """Where you asked for a log response, `predictions` are medians and these are the means. For a
    rating, the mean of its numbers."""
    probabilities: dict[str, list[Number]] | None = None
    """For a rating or a class, each class's probability in each row."""
    ids: list[str | int | float] | None = None
    """For curves in long form, the curve that each value belongs to."""
    warnings: list[str] = []
