"""A table's rows, grouped by the values of some columns."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from modelsieve.tables.columns import unnamed
from modelsieve.words import shown


@dataclass(frozen=True)
class Groups:
    """Groups holds a column's distinct `values`, and in `rows` a list of row numbers for each.

    The values rise, with the missing one last.
    """

    values: pl.Series
    rows: pl.Series

    def take(self, table: pl.DataFrame, group: int) -> pl.DataFrame:
        rows: pl.Series = self.rows[group]
        return table[rows]


def grouped(column: pl.Series) -> Groups:
    numbered = unnamed(column).alias("value").to_frame().with_row_index("row")
    groups = numbered.group_by("value").agg("row").sort("value", nulls_last=True)
    return Groups(groups["value"], groups["row"])


def group_numbers(keys: list[pl.Series], rows: int) -> NDArray[np.int64]:
    """Return, for each row, the position of the first row with the same keys."""
    if not keys:
        return np.zeros(rows, np.int64)
    frame = pl.DataFrame([key.alias(str(position)) for position, key in enumerate(keys)])
    first = frame.with_row_index().select(pl.col("index").first().over(frame.columns))
    return first.to_series().to_numpy().astype(np.int64)


def describe_key(keys: list[pl.Series], row: int) -> str:
    """Word one row's keys for a message: "firm 'A', year '2020'"."""
    values = ("missing" if key[row] is None else shown(key[row]) for key in keys[:6])
    return ", ".join(f"{key.name} {value}" for key, value in zip(keys, values, strict=False))
