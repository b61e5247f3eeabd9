"""A table's rows, grouped by the values of one column."""

from dataclasses import dataclass

import polars as pl

from modelsieve.tables.columns import unnamed


@dataclass(frozen=True)
class Groups:
    """`values` rise, with the missing one last. `rows` has a list of row numbers for each."""

    values: pl.Series
    rows: pl.Series

    def take(self, table: pl.DataFrame, group: int) -> pl.DataFrame:
        rows: pl.Series = self.rows[group]
        return table[rows]


def grouped(column: pl.Series) -> Groups:
    numbered = unnamed(column).alias("value").to_frame().with_row_index("row")
    groups = numbered.group_by("value").agg("row").sort("value", nulls_last=True)
    return Groups(groups["value"], groups["row"])
