"""These models describe a stored table, as callers see it."""

from datetime import datetime
from typing import Any

from pydantic import Field

from modelsieve.schemas.base import Request, Result
from modelsieve.schemas.deriving import Derivation
from modelsieve.schemas.forms import ColumnType as ColumnType
from modelsieve.schemas.forms import option


class Column(Result):
    name: str
    type: ColumnType
    n_missing: int
    levels: list[str] | None = Field(None, exclude_if=lambda levels: levels is None)
    """The order of its labels, where the file declares one."""
    unit: str | None = Field(None, exclude_if=lambda unit: unit is None)
    """What the reader took off its numbers, such as `%`."""


class Upload(Result):
    """How a dataset was read from a file."""

    name: str
    """The name that it was uploaded under."""
    options: dict[str, Any]
    """The reader's options that were not left at their defaults."""
    sheets: list[str]
    """All the sheets of a workbook."""
    earlier: list[str]
    """The datasets that it `rereads`, the latest first."""


class Dataset(Result):
    id: str
    name: str
    n_rows: int
    columns: list[Column]
    notes: list[str]
    """What the reader decided: skipped title rows, a decimal comma, which sheet."""
    derived: list[Derivation] = Field([], exclude_if=lambda derived: not derived)
    """How the columns that `derive` added were made."""
    created_at: datetime | None = None
    upload: Upload | None = Field(None, exclude_if=lambda upload: upload is None)
    """Absent for a table that was made from others, and for an example."""


class Rename(Request):
    """Give a dataset a new name. Jobs that were made from it keep the old one."""

    name: str = option("Name", min_length=1, max_length=200, pattern=r"\S")


class DatasetPage(Result):
    items: list[Dataset]
    """Newest first."""
    next: str | None
    """Pass it as `cursor` for the next page."""


class Rows(Result):
    rows: list[dict[str, Any]]


class Values(Result):
    values: list[Any]
    """A column's different values in rising order, without null. Of too many, the commonest."""
    n_distinct: int


class ExampleDataset(Result):
    id: str
    """Works wherever a dataset's id does."""
    name: str
    description: str
    credit: str
    specs: list[dict[str, Any]]
    """Jobs to try on it."""


class ExampleList(Result):
    items: list[ExampleDataset]
