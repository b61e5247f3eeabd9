"""A request for some of a dataset's rows."""

from typing import Self

from pydantic import Field, model_validator

from modelsieve.schemas.base import Request

Value = bool | int | float | str
"""A date is written as text: `2024-01-31`."""


class Condition(Request):
    """A column's values to keep: a list of them, or a range that includes its ends."""

    column: str = Field(max_length=1000)
    in_: list[Value | None] | None = Field(None, alias="in", min_length=1, max_length=100_000)
    """`null` among them keeps the rows in which the column is missing."""
    lower: Value | None = None
    upper: Value | None = None

    @model_validator(mode="after")
    def _of_one_form(self) -> Self:
        if (self.in_ is None) == (self.lower is None and self.upper is None):
            raise ValueError("give either in, or one or both of lower and upper")
        return self


class Filter(Request):
    """Keep the rows that meet every condition."""

    where: list[Condition] = Field(min_length=1, max_length=100)
    name: str | None = Field(None, max_length=200)
    """The new dataset's name."""
