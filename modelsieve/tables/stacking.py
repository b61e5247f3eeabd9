"""Tables one under another, with columns that say which is which."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from modelsieve.tables.columns import unnamed


def stack(tables: Sequence[pl.DataFrame], labels: Sequence[pl.Series]) -> pl.DataFrame:
    """Put tables one under another, after columns that say which is which.

    Each of `labels` has a value for each table. A column that a table lacks is null there. A label
    that has a column's name gains a `_`, unless that column says the same already.
    """
    body = pl.concat(tables, how="diagonal_relaxed")
    which = np.repeat(np.arange(len(tables)), [table.height for table in tables])
    columns = {column.name: column for column in body}
    leading: dict[str, pl.Series] = {}
    for label in labels:
        name, cells = label.name, unnamed(label).gather(which)
        if name in columns and unnamed(columns[name]).equals(cells):
            del columns[name]
        while name in columns or name in leading:
            name += "_"
        leading[name] = cells.alias(name)
    return pl.DataFrame([*leading.values(), *columns.values()])
