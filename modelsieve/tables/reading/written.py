"""Cells as their file spelled them, kept for rows that a model will predict.

A column's type is judged from all its cells, so a label such as `None` or `1E3` may be read as
missing or as a number in a file that holds few others. The model knows that the column is text.
"""

from collections.abc import Mapping

import polars as pl

from modelsieve.tables.cells import level_names
from modelsieve.tables.columns import unnamed
from modelsieve.tables.reading.spelling import MISSING_TEXT

Written = Mapping[str, pl.Series]
"""The earlier cells of each column in which reading changed any."""


def as_table(written: Written) -> pl.DataFrame:
    return pl.DataFrame([cells.alias(name) for name, cells in written.items()])


def from_table(table: pl.DataFrame) -> Written:
    return {cells.name: cells for cells in table}


def restored(column: pl.Series, written: pl.Series, labels: list[str]) -> pl.Series:
    """Return a column as text. A cell that was written as one of these `labels` is that label."""
    read, written = unnamed(column), level_names(unnamed(written))
    if read.dtype != pl.String:
        read = written.set(written.is_in(MISSING_TEXT).fill_null(False), None)
    return written.zip_with(written.is_in(labels).fill_null(False), read).alias(column.name)
