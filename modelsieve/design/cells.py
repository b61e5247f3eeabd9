"""A table's columns on a design's rows, read as numbers or as levels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.tables.columns import as_numbers

ALL = slice(None)
MISSING_LEVEL = "(missing)"
_SHORT, _TALL = 4_096, 200_000


class Groups(NamedTuple):
    """Each row's position among a column's sorted distinct `values`, or -1 where it is empty."""

    codes: Ints
    values: pl.Series

    @property
    def levels(self) -> list[str]:
        """The level that each code names. The last is that of an empty cell."""
        return [*level_names(self.values), MISSING_LEVEL]


@dataclass(frozen=True)
class Cells:
    """`rows` are rising positions in the columns. Any other position is one among these rows.

    What is slow to work out is kept, since every fold of a design shares its cells.
    """

    columns: Mapping[str, pl.Series]
    rows: Ints
    _groups: dict[str, Groups] = field(default_factory=dict)
    _numbers: dict[str, Floats] = field(default_factory=dict, init=False)
    _codes: dict[tuple[str, tuple[str, ...]], Ints] = field(default_factory=dict, init=False)
    _empty: dict[str, Bools] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.rows)

    def column(self, name: str) -> pl.Series:
        column = self.columns[name]
        return column if len(self.rows) == len(column) else column.gather(self.rows)

    def numbers(self, name: str, at: slice | Ints = ALL) -> Floats:
        """NaN where a cell is empty. Positions must rise. The array may be read-only."""
        if name in self._numbers or self.short or self._shares_memory(self.columns[name]):
            return self._whole(name)[at]
        return as_numbers(self.columns[name], self.rows[at])

    @property
    def short(self) -> bool:
        """Whether a call for each column costs more than its rows do, so that blocks are best."""
        return len(self.rows) <= _SHORT

    def block(self, names: Sequence[str], at: slice = ALL) -> Floats:
        """Columns by rows, of a `short` table."""
        columns = [self._whole(name) for name in names]
        if len(self.rows[at]) < len(self.rows):
            columns = [column[at] for column in columns]
        return np.array(columns).reshape(len(names), len(self.rows[at]))

    def empty(self, name: str) -> Bools:
        if name not in self._empty:
            self._empty[name] = empty_cells(self.columns[name])[self.rows]
        return self._empty[name]

    def gaps(self, name: str) -> Ints:
        """The positions of a column's empty cells."""
        return np.flatnonzero(self.empty(name)) if self.columns[name].has_nulls() else self.rows[:0]

    def groups(self, name: str) -> Groups:
        if name not in self._groups:
            self._groups[name] = groups_of(self.column(name))
        return self._groups[name]

    def codes(self, name: str, levels: tuple[str, ...]) -> Ints:
        """Each row's position among these levels, or -1 where it has none of them."""
        if (name, levels) not in self._codes:
            groups, position = self.groups(name), {level: i for i, level in enumerate(levels)}
            known = np.array([position.get(level, -1) for level in groups.levels])
            self._codes[name, levels] = known[groups.codes]
        return self._codes[name, levels]

    def has_level(self, name: str, level: str, at: slice | Ints = ALL) -> Bools:
        groups = self.groups(name)
        return np.array([own == level for own in groups.levels])[groups.codes[at]]

    def reading(self, columns: Mapping[str, pl.Series]) -> "Cells":
        """Other columns of the same table, with the groups that are already known."""
        return Cells(columns, self.rows, dict(self._groups))

    def where(self, kept: Bools) -> "Cells":
        """Some of these rows, with the groups that are already known."""
        return Cells(self.columns, self.rows[kept], self._groups_at(kept))

    def take(self, at: Ints) -> "Cells":
        """These rising positions. Tall columns are cut down, since some are read whole."""
        if len(at) == len(self):
            return self
        if len(self) < _TALL:
            return Cells(self.columns, self.rows[at], self._groups_at(at))
        rows = pl.Series(self.rows[at], dtype=pl.get_index_type())
        columns = {name: column.gather(rows) for name, column in self.columns.items()}
        return Cells(columns, np.arange(len(at)), self._groups_at(at))

    def _groups_at(self, at: Bools | Ints) -> dict[str, Groups]:
        groups = {}
        for name, (codes, values) in self._groups.items():
            own = codes[at]
            present = np.bincount(own + 1, minlength=len(values) + 1)[1:] > 0
            renumbered = np.append(np.cumsum(present) - 1, -1)
            groups[name] = Groups(
                renumbered[own], values if present.all() else values.filter(present)
            )
        return groups

    def _shares_memory(self, column: pl.Series) -> bool:
        """Whether its numbers on these rows are the table's own array."""
        whole = len(column) == len(self.rows) and column.n_chunks() == 1
        return whole and column.dtype == pl.Float64 and not column.has_nulls()

    def _whole(self, name: str) -> Floats:
        if name not in self._numbers:
            self._numbers[name] = as_numbers(self.columns[name], self.rows)
            self._numbers[name].flags.writeable = False
        return self._numbers[name]


def empty_cells(column: pl.Series) -> Bools:
    if column.dtype.is_numeric():  # Many times quicker than a query, which a wide table feels.
        return np.asarray(np.isnan(column.to_numpy()))
    return column.is_null().to_numpy()


def level_names(values: pl.Series) -> pl.Series:
    """Values as the text that names their level, so that 2, 2.0 and "2" are one level."""
    if values.dtype.is_float():
        return values.cast(pl.String).str.strip_suffix(".0").replace("-0", "0")
    return values.cast(pl.String)


def level_name(value: str | float) -> str:
    return str(level_names(pl.Series([value])).item())


def groups_of(column: pl.Series) -> Groups:
    if column.dtype.is_numeric() and len(column) and not column.has_nulls():
        numbers = column.to_numpy()
        low, high = float(numbers.min()), float(numbers.max())
        if high - low < 4 * len(numbers) + 1_000 and -(2**53) < low <= high < 2**53:
            whole = numbers.astype(np.int64, copy=False)
            if (
                whole is numbers or (whole == numbers).all()
            ):  # Counting is far quicker than sorting.
                steps = whole - int(low)
                present = np.bincount(steps) > 0
                values = pl.Series(np.flatnonzero(present) + int(low)).cast(column.dtype)
                return Groups((np.cumsum(present) - 1)[steps], values)
    values = column.drop_nulls().unique().sort()
    if column.dtype == pl.String:
        coded = column.cast(pl.Enum(values)).to_physical()
    else:
        coded = column.replace_strict(values, np.arange(len(values)), default=None)
    return Groups(coded.cast(pl.Int64).fill_null(-1).to_numpy(writable=True), values)


def spread_over(n: int, most: int) -> Ints:
    """All of n positions, or `most` of them: the same ones each time, and in no pattern."""
    if n <= most:
        return np.arange(n)
    return np.sort(np.random.default_rng(0).choice(n, most, replace=False))
