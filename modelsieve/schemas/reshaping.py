"""These requests make a new dataset from stored ones."""

from typing import Annotated, Literal

from pydantic import Field

from modelsieve.schemas.base import DatasetId, Request
from modelsieve.schemas.forms import ANY, Columns, option

Names = Annotated[list[str], Field(max_length=20_000)]
Keys = Annotated[list[str], Field(min_length=1, max_length=20)]
NewName = Annotated[str, Field(min_length=1, max_length=200, pattern=r"\S")]


class Reshape(Request):
    """Turn a column for each period into a row for each unit and period, or back."""

    to: Literal["long", "wide"] = option(
        "Direction",
        "long",
        group="main",
        labels={"long": "Stack columns into rows", "wide": "Spread rows into columns"},
    )
    """Most analyses need a long table, with one row for each unit and period."""
    keys: Names | None = option(
        "Columns that identify a row",
        None,
        columns=ANY,
        group="main",
        unset="All that are not moved",
    )
    """The columns that identify a row, such as the region. By default all that are not moved."""
    columns: Names | None = option(
        "Columns to stack",
        None,
        columns=ANY,
        group="main",
        unset="Those named for a period",
        when={"to": ["long"]},
    )
    """When stacking, by default the columns named for a period (`2024`, `2024年`, `gdp_2024`), or
    else every numeric column that is not a key or a code."""
    names: NewName | None = option(
        "Column of names", None, columns=Columns(new=True), group="main", unset="Automatic"
    )
    """Stacking puts the old columns' names here: by default in `year`, `period` or `variable`.
    Spreading needs it, and takes the new columns' names from it."""
    values: NewName | None = option(
        "Column of values", None, columns=Columns(new=True), group="main", unset="Automatic"
    )
    """Stacking puts the cells here: by default in `value`. Spreading takes them from it: by default
    from every column with no other role, or with no `keys` from the last."""
    drop_missing: bool = option("Leave out rows with no value", False, when={"to": ["long"]})
    """When stacking, leave out the rows that have no value."""
    name: str | None = option("Name of the new table", None, max_length=200, unset="Automatic")
    """By default, one made from the old name."""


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
    """By default, one made from both names."""
