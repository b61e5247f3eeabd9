"""Requests that make a new dataset from stored ones."""

from typing import Annotated, Literal

from pydantic import Field

from modelsieve.schemas.base import DatasetId, Request

Columns = Annotated[list[str], Field(max_length=20_000)]
Keys = Annotated[list[str], Field(min_length=1, max_length=20)]
NewName = Annotated[str, Field(min_length=1, max_length=200, pattern=r"\S")]


class Reshape(Request):
    """Turn one column a period into one row a unit and period, or back."""

    to: Literal["long", "wide"] = "long"
    """`long` stacks columns into rows; `wide` spreads rows into columns."""
    keys: Columns | None = None
    """The columns that identify a row, such as the region. The default is all that are not
    stacked or spread."""
    columns: Columns | None = None
    """For `long`, the columns to stack. The default is those named for a period (`2024`,
    `2024年`, `gdp_2024`), or else every numeric column that is not a key or a code."""
    names: NewName | None = None
    """The column of former (`long`) or future (`wide`) column names. For `long` the default is
    `year`, `period` or `variable`; `wide` needs it."""
    values: NewName | None = None
    """The column of values. For `long` the default is `value`; for `wide` it is every column
    that is neither a key nor `names`, or the last column if `keys` is not given either."""
    drop_missing: bool = False
    """For `long`, leave out the rows that have no value."""
    name: str | None = Field(None, max_length=200)
    """The new dataset's name."""


class Join(Request):
    """Add the columns of another dataset, matching rows on their keys."""

    dataset: DatasetId
    on: Keys | None = None
    """The key columns. The default is the columns that both datasets have, periods always among
    them."""
    right_on: Keys | None = None
    """The other dataset's key columns, in the order of `on`, where their names differ."""
    how: Literal["left", "inner", "full"] = "left"
    """Keep every row of this dataset, only the rows that match, or every row of both."""
    suffix: NewName = "_2"
    """Added to a column of the other dataset whose name is taken."""
    name: str | None = Field(None, max_length=200)
    """The new dataset's name."""
