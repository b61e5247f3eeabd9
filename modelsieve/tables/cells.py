"""This module reads a table's columns on a design's rows, as numbers or as levels."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.tables import calendar
from modelsieve.tables.columns import as_numbers, unnamed

ALL = slice(None)
MISSING_LEVEL = "(missing)"
_MOST_COPIED_ROWS = 4_096
"""Up to this many rows a column's numbers are kept, since asking polars costs more than a copy."""
_WIDE = 100
"""From this many columns, asking polars for them together is quicker than asking for each."""
_TALL = 200_000
"""From this many rows a sample gathers its own columns, so that no later step reads them whole."""


class Groups(NamedTuple):
    """Groups holds a column's sorted distinct `values`, and each row's code, or -1 if empty."""

    codes: Ints
    values: pl.Series

    @property
    def levels(self) -> list[str]:
        """Return the level that each code names. The last is that of an empty cell."""
        return [*level_names(self.values), MISSING_LEVEL]


class LazyColumns(Mapping[str, pl.Series]):
    """LazyColumns holds some of a table's columns, and fetches each only when it is read.

    Most of a wide table's columns are only ever read together, by `Cells.block`. A call to polars
    for each would make a lasso on 200 x 10,000 take over half as long again.
    """

    def __init__(self, table: pl.DataFrame, names: Iterable[str]) -> None:
        self._fetched: dict[str, pl.Series | None] = dict.fromkeys(names)
        self.table = table[list(self._fetched)]

    def __getitem__(self, name: str) -> pl.Series:
        if (column := self._fetched[name]) is None:
            column = self._fetched[name] = unnamed(self.table.get_column(name))
        return column

    def __iter__(self) -> Iterator[str]:
        return iter(self._fetched)

    def __len__(self) -> int:
        return len(self._fetched)

    @cached_property
    def full_numbers(self) -> set[str]:
        return full_numbers(self.table)


def full_numbers(table: pl.DataFrame) -> set[str]:
    """Return the columns of numbers that have no empty cell."""
    if not table.width:
        return set()
    facts = zip(table.columns, table.dtypes, table.null_count().row(0), strict=True)
    return {name for name, dtype, nulls in facts if not nulls and dtype.is_numeric()}


def known_full(columns: Mapping[str, pl.Series]) -> set[str]:
    """Return the columns that are known, with no look at each, to hold a number in every row."""
    return columns.full_numbers if isinstance(columns, LazyColumns) else set()


@dataclass(frozen=True)
class Cells:
    """Cells reads columns on some `rows`, which are rising positions in those columns.

    Any other position counts among these rows.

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
        """Return a column's numbers at rising positions, with NaN where a cell is empty.

        The array may be read-only.
        """
        if name not in self._numbers:
            if len(self.rows) > _MOST_COPIED_ROWS and not self._shares_memory(name):
                return as_numbers(self.columns[name], self.rows[at])
            self._numbers[name] = as_numbers(self.columns[name], self.rows)
            self._numbers[name].flags.writeable = False
        return self._numbers[name][at]

    @property
    def full_numbers(self) -> set[str]:
        return known_full(self.columns)

    @property
    def is_wide(self) -> bool:
        """Say whether the `full_numbers` are so many and so short that `block` reads them best."""
        return 0 < len(self.rows) <= _MOST_COPIED_ROWS and len(self.full_numbers) >= _WIDE

    def block(self, names: Sequence[str], at: slice = ALL) -> Floats:
        """Return some of the `full_numbers` with one call to polars, as rows by columns."""
        assert isinstance(self.columns, LazyColumns)
        rows = self.rows[at]
        span = self.columns.table[list(names)][rows[0] : rows[-1] + 1].to_numpy()
        return np.asarray(span if len(span) == len(rows) else span[rows - rows[0]], np.float64)

    def empty(self, name: str) -> Bools:
        if name not in self._empty:
            self._empty[name] = empty_cells(self.columns[name])[self.rows]
        return self._empty[name]

    def gaps(self, name: str) -> Ints:
        """Return the positions of a column's empty cells."""
        if name in self.full_numbers or not self.columns[name].has_nulls():
            return self.rows[:0]
        return np.flatnonzero(self.empty(name))

    def groups(self, name: str) -> Groups:
        """Group the rows by a column, or by a part of a date, named as in `weekday(date)`."""
        if name not in self._groups:
            is_column = name in self.columns
            self._groups[name] = groups_of(self.column(name)) if is_column else self._dated(name)
        return self._groups[name]

    def _dated(self, name: str) -> Groups:
        part = next(part for part in calendar.LEVELS if name.startswith(f"{part}("))
        codes = calendar.part_codes(self.column(name[len(part) + 1 : -1]), part)
        return _without_absent(Groups(codes, pl.Series(calendar.LEVELS[part])))

    def codes(self, name: str, levels: tuple[str, ...]) -> Ints:
        """Return each row's position among these levels, or -1 where it has none of them."""
        if (name, levels) not in self._codes:
            groups, position = self.groups(name), {level: i for i, level in enumerate(levels)}
            known = np.array([position.get(level, -1) for level in groups.levels])
            same = np.array_equal(known, np.append(np.arange(len(known) - 1), -1))
            self._codes[name, levels] = groups.codes if same else known[groups.codes]
        return self._codes[name, levels]

    def has_level(self, name: str, level: str, at: slice | Ints = ALL) -> Bools:
        groups = self.groups(name)
        return np.array([own == level for own in groups.levels])[groups.codes[at]]

    def reading(self, columns: Mapping[str, pl.Series]) -> "Cells":
        """Return other columns on the same rows, keeping the groups that are already known."""
        return Cells(columns, self.rows, dict(self._groups))

    def where(self, kept: Bools) -> "Cells":
        """Return some of these rows, keeping the groups that are already known."""
        return Cells(self.columns, self.rows[kept], self._groups_at(kept))

    def take(self, at: Ints) -> "Cells":
        """Return the rows at these rising positions."""
        if len(at) == len(self):
            return self
        if len(self) < _TALL:
            return Cells(self.columns, self.rows[at], self._groups_at(at))
        rows = pl.Series(self.rows[at], dtype=pl.get_index_type())
        columns = {name: column.gather(rows) for name, column in self.columns.items()}
        return Cells(columns, np.arange(len(at)), self._groups_at(at))

    def _groups_at(self, at: Bools | Ints) -> dict[str, Groups]:
        return {
            name: _without_absent(Groups(codes[at], values))
            for name, (codes, values) in self._groups.items()
        }

    def _shares_memory(self, name: str) -> bool:
        """Say whether a column's numbers on these rows are the table's own array."""
        column = self.columns[name]
        whole = len(column) == len(self.rows) and column.n_chunks() == 1
        return whole and column.dtype == pl.Float64 and not column.has_nulls()


def _without_absent(groups: Groups) -> Groups:
    """Drop the values that no row has, and number the others afresh."""
    codes, values = groups
    present = np.bincount(codes + 1, minlength=len(values) + 1)[1:] > 0
    renumbered = np.append(np.cumsum(present) - 1, -1)
    return Groups(renumbered[codes], values if present.all() else values.filter(present))


def empty_cells(column: pl.Series) -> Bools:
    if column.dtype.is_numeric():  # Many times quicker than a query, which a wide table feels.
        return np.asarray(np.isnan(column.to_numpy()))
    return column.is_null().to_numpy()


def level_names(values: pl.Series) -> pl.Series:
    """Return values as the text that names their level, so that 2, 2.0 and "2" are one level."""
    if values.dtype.is_float():
        return values.cast(pl.String).str.strip_suffix(".0").replace("-0", "0")
    return values.cast(pl.String)


def level_name(value: str | float) -> str:
    return str(level_names(pl.Series([value])).item())


def groups_of(column: pl.Series) -> Groups:
    if (counted := _counted(column)) is not None:
        return counted
    values = column.unique().drop_nulls().sort()
    if column.dtype == pl.String:
        coded = column.cast(pl.Enum(values)).to_physical()
    else:
        coded = column.replace_strict(values, np.arange(len(values)), default=None)
    if coded.has_nulls():
        coded = coded.cast(pl.Int64).fill_null(-1)
    return Groups(coded.to_numpy().astype(np.int64), values)


def _counted(column: pl.Series) -> Groups | None:
    """Group whole numbers in a narrow range by counting them, or return None for any others.

    On a million rows this takes 2 ms where sorting takes 28, and detection groups many columns.
    """
    if not column.dtype.is_numeric() or not len(column) or column.has_nulls():
        return None
    numbers = column.to_numpy()
    low, high = float(numbers.min()), float(numbers.max())
    if not (high - low < 4 * len(numbers) + 1_000 and -(2**53) < low <= high < 2**53):
        return None
    steps = numbers.astype(np.int64)
    if column.dtype.is_float() and not (steps == numbers).all():
        return None
    steps -= int(low)
    present = np.zeros(int(high - low) + 1, bool)
    present[steps] = True
    values = pl.Series(np.flatnonzero(present) + int(low)).cast(column.dtype)
    return Groups(steps if present.all() else (np.cumsum(present) - 1)[steps], values)


def spread_over(n: int, most: int) -> Ints:
    """Return all of n positions, or `most` of them: the same each time, and in no pattern."""
    if n <= most:
        return np.arange(n)
    return np.sort(np.random.default_rng(0).choice(n, most, replace=False))
