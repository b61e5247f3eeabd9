"""Requests that make a new dataset from stored ones."""

from typing import Annotated, Literal

from pydantic import Field

from modelsieve.schemas.base import DatasetId, Request
from modelsieve.schemas.forms import ANY, Columns, option

Names = Annotated[list[str], Field(max_length=20_000)]
Keys = Annotated[list[str], Field(min_length=1, max_length=20)]
NewName = Annotated[str, Field(min_length=1, max_length=200, pattern=r"\S")]


class Reshape(Request):
    """Turn one column a period into one row a unit and period, or back."""

    to: Literal["long", "wide"] = option(
        "Direction",
        "long",
        group="main",
        labels={"long": "Stack columns into rows", "wide": "Spread rows into columns"},
    )
    """`long` stacks columns into rows; `wide` spreads rows into columns."""
    keys: Names | None = option(
        "Columns that identify a row",
        None,
        columns=ANY,
        group="main",
        unset="All that are not moved",
    )
    """The columns that identify a row, such as the region. The default is all that are not
    stacked or spread."""
    columns: Names | None = option(
        "Columns to stack",
        None,
        columns=ANY,
        group="main",
        unset="Those named for a period",
        when={"to": ["long"]},
    )
    """For `long`, the columns to stack. The default is those named for a period (`2024`,
    `2024年`, `gdp_2024`), or else every numeric column that is not a key or a code."""
    names: NewName | None = option(
        "Column of names", None, columns=Columns(new=True), group="main", unset="Automatic"
    )
    """The column of former (`long`) or future (`wide`) column names. For `long` the default is
    `year`, `period` or `variable`; `wide` needs it."""
    values: NewName | None = option(
        "Column of values", None, columns=Columns(new=True), group="main", unset="Automatic"
    )
    """The column of values. For `long` the default is `value`; for `wide` it is every column
    that is neither a key nor `names`, or the last column if `keys` is not given either."""
    drop_missing: bool = option("Leave out rows with no value", False, when={"to": ["long"]})
    """For `long`, leave out the rows that have no value."""
    name: str | None = option("Name of the new table", None, max_length=200, unset="Automatic")
    """The new dataset's name."""


class Join(Request):
    """Add the columns of another dataset, matching rows on their keys."""

    dataset: DatasetId = option("Other table", id_of="dataset")
    on: Keys | None = option(
        "Match on",
        None,
        columns=Columns(order="chosen"),
        group="main",
        unset="The columns that both have",
    )
    """The key columns. The default is the columns that both datasets have, periods always among
    them."""
    right_on: Keys | None = option(
        "Match in the other table on",
        None,
        columns=Columns(table="other", order="chosen"),
        group="main",
        unset="The same names",
    )
    """The other dataset's key columns, in the order of `on`, where their names differ."""
    how: Literal["left", "inner", "full"] = option(
        "Rows to keep",
        "left",
        group="main",
        labels={
            "left": "All of this table",
            "inner": "Only those that match",
            "full": "All of both tables",
        },
    )
    """Keep every row of this dataset, only the rows that match, or every row of both."""
    suffix: NewName = option("Ending for a repeated name", "_2")
    """Added to a column of the other dataset whose name is taken."""
    name: str | None = option("Name of the new table", None, max_length=200, unset="Automatic")
    """The new dataset's name."""
