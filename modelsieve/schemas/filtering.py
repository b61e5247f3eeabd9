"""A filter asks for some of a dataset's rows."""

from typing import Self

from pydantic import model_validator

from modelsieve.schemas.base import Request
from modelsieve.schemas.forms import ANY, option

Value = bool | int | float | str
"""A date is written as text: `2024-01-31`."""


class Condition(Request):
    """A column's values to keep: a list, all but a list, or a range with its ends."""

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
    not_in: list[Value | None] | None = option(
        "Is none of",
        None,
        min_length=1,
        max_length=100_000,
        values_of="column",
        group="main",
        layout="All but listed values",
    )
    """The values to leave out. A row with an empty cell stays, unless null is among them."""
    lower: Value | None = option(
        "From", None, values_of="column", group="main", unset="No limit", layout="A range"
    )
    upper: Value | None = option(
        "To", None, values_of="column", group="main", unset="No limit", layout="A range"
    )

    @model_validator(mode="after")
    def _of_one_form(self) -> Self:
        is_range = self.lower is not None or self.upper is not None
        if (self.in_ is not None) + (self.not_in is not None) + is_range != 1:
            raise ValueError("give either `in`, or `not_in`, or one or both of `lower` and `upper`")
        return self


class Filter(Request):
    """Keep the rows that meet every condition."""

    where: list[Condition] = option("Conditions", min_length=1, max_length=100)
    name: str | None = option("Name of the new table", None, max_length=200, unset="Automatic")
    """The new dataset's name."""
