"""These models ask for new columns, and record how a column was made."""

from typing import Annotated, Any

from pydantic import Field

from modelsieve.schemas.base import Request, Result
from modelsieve.schemas.forms import Columns, ColumnType, option

Name = Annotated[str, Field(min_length=1, max_length=200)]
Expression = Annotated[str, Field(min_length=1, max_length=20_000)]


class Derive(Request):
    """Add columns that are worked out from the other cells of each row."""

    columns: dict[Name, Expression] = option(
        "New columns", columns=Columns(new=True), min_length=1, max_length=100
    )
    """Each new column's name and its expression in SQL, such as `sales / staff`. An expression may
    use the columns before it."""
    name: str | None = option("Name of the new table", None, max_length=200, unset="Automatic")
    """The new dataset's name."""


class Derivation(Result):
    """How a column was made."""

    name: str
    expression: str
    inputs: list[str]
    """The columns that the expression uses."""


class PreviewedColumn(Result):
    name: str
    type: ColumnType
    n_missing: int


class Preview(Result):
    """What `derive` would make of the table's first rows."""

    n_rows: int
    """The rows that were worked out, which `n_missing` and `notes` are about."""
    columns: list[PreviewedColumn]
    """The new columns."""
    rows: list[dict[str, Any]]
    """The first rows of the new columns, after the columns that they use."""
    notes: list[str]
