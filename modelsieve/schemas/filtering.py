"""A filter asks for some of a dataset's rows."""

from typing import Self

from pydantic import model_validator

from modelsieve.schemas.base import Request
from modelsieve.schemas.forms import ANY, option

Value = bool | int | float | str
"""A date is written as text: `2024-01-31`."""


class Condition(Request):
    """A column's values to keep: a list of them, or a range that includes its ends."""

    column: str = option("Column", max_length=1000, columns=ANY)
    in_: list[Value | None] | None = option(
        "Is one of",
        None,
        alias="in",
        min_length=1,
        max_length=100_000,
        values_of="column",
        group="main",
        layout="Listed values",
    )
    """The values to keep, where null stands for an empty cell."""
    lower: Value | None = option(
        "From", None, values_of="column", group="main", unset="No limit", layout="A range"
    )
    upper: Value | None = option(
        "To", None, values_of="column", group="main", unset="No limit", layout="A range"
    )

    @model_validator(mode="after")
    def _of_one_form(self) -> Self:
        if (self.in_ is None) == (self.lower is None and self.upper is None):
            raise ValueError("give either in, or one or both of lower and upper")
        return self


class Filter(Request):
    """Keep the rows that meet every condition."""

    where: list[Condition] = option("Conditions", min_length=1, max_length=100)
    name: str | None = option("Name of the new table", None, max_length=200, unset="Automatic")
    """The new dataset's name."""
