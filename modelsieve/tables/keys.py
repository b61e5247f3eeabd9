"""The (unit, period) key of each row."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from modelsieve.errors import InputError
from modelsieve.stats.kernel import Ints
from modelsieve.tables.periods import Periods


@dataclass(frozen=True)
class Keys:
    """Keys holds each row's unit and period.

    `unit` is each row's position in the sorted `units`. `order` sorts the rows by unit, then
    period.
    """

    units: pl.Series
    unit: Ints
    periods: Periods
    order: Ints

    def steps(self) -> tuple[Ints, Ints]:
        """Return the earlier and the later row of each pair of adjacent periods of one unit."""
        before, after = self.order[:-1], self.order[1:]
        position = self.periods.position
        adjacent = (self.unit[before] == self.unit[after]) & (
            position[after] == position[before] + 1
        )
        return before[adjacent], after[adjacent]


def read_keys(unit: pl.Series | None, periods: Periods, field: str) -> Keys:
    """Return the rows' keys, refusing an empty unit and a repeated key.

    With no `unit`, all rows are one unit's.
    """
    named = unit is not None
    if unit is None:
        unit = pl.Series(np.zeros(len(periods.position), dtype=np.int64))
    name, unit = unit.name, unit.alias("unit")
    if unit.null_count():
        row = unit.is_null().arg_true()[0] + 1
        raise InputError(f"{field}: column {name!r} is empty in row {row}. Fill it in.")
    units = unit.unique().sort()
    codes = unit.rank("dense").to_numpy().astype(np.int64) - 1
    order = np.lexsort((periods.position, codes))
    repeated = (np.diff(codes[order]) == 0) & (np.diff(periods.position[order]) == 0)
    if repeated.any():
        first, second = order[repeated.argmax() :][:2].tolist()
        whose = f"{str(unit[first])!r} in " if named else ""
        raise InputError(
            f"{field}: rows {first + 1} and {second + 1} are both {whose}period "
            f"{periods.spell(periods.position[first])}. Keep one row for each"
            f"{'' if named else ', or name the column of units'}."
        )
    return Keys(units, codes, periods, order)


def as_labels(column: pl.Series) -> pl.Series:
    """Return a column of names as JSON can hold them: numbers stay, and all else is text."""
    return (column if column.dtype.is_numeric() else column.cast(pl.String)).alias("label")
