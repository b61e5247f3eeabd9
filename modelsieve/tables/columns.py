"""Finding a spec's columns in a table."""

from collections import Counter
from difflib import get_close_matches

import numpy as np
import polars as pl

from modelsieve.errors import InputError
from modelsieve.schemas.datasets import ColumnType
from modelsieve.stats.kernel import Floats, Ints
from modelsieve.words import shown

_MOST_SUGGESTIONS = 8


def column_type(column: pl.Series) -> ColumnType:
    if column.dtype == pl.Boolean:
        return "boolean"
    if column.dtype.is_numeric():
        return "number"
    return "date" if column.dtype.is_temporal() else "text"


def match_column(table: pl.DataFrame, name: str) -> pl.Series | None:
    """Return the named column, or the only one that differs from it in case or outer spaces."""
    exact: pl.Series | None = table.get_column(name, default=None)
    if exact is not None:
        return exact
    alike = _alike(table, name)
    return table.get_column(alike[0]) if len(alike) == 1 else None


def find_column(table: pl.DataFrame, name: str, field: str) -> pl.Series:
    """Return the column that matches a name, or refuse the option `field`, which gave it."""
    if (column := match_column(table, name)) is not None:
        return column
    if alike := _alike(table, name):
        raise InputError(f"{field}: {name!r} could be any of {alike}. Spell it exactly.")
    by_folded = {_folded(other): other for other in table.columns}
    wanted = _folded(name)[:200]
    nearest = get_close_matches(wanted, by_folded, n=_MOST_SUGGESTIONS, cutoff=0)
    names = [repr(by_folded[other]) for other in nearest]
    hint = f" The nearest name is {names[0]}." if names else ""
    if len(names) > 1 and not get_close_matches(wanted, nearest[:1]):
        rest = table.width - len(names)
        hint += f" Others are {', '.join(names[1:])}{f' and {rest:,} more' if rest else ''}."
    raise InputError(f"{field}: there is no column {name!r}.{hint}")


def find_columns(table: pl.DataFrame, names: list[str], field: str) -> list[pl.Series]:
    columns = [find_column(table, name, field) for name in names]
    for name, count in Counter(column.name for column in columns).items():
        if count > 1:
            raise InputError(f"{field}: {shown(name)} is named twice.")
    return columns


def unnamed(column: pl.Series) -> pl.Series:
    """Return the column with no name, which makes it safe to compute on.

    Most of polars' methods take a name like `^a$` for a pattern.
    """
    return column.alias("")


def require_numeric(column: pl.Series, field: str) -> pl.Series:
    """Return a column of numbers or booleans. Refuse any other, naming a cell at fault."""
    kind = column_type(column)
    if kind in ("number", "boolean"):
        return column
    cells = unnamed(column).cast(pl.String)
    words = cells.cast(pl.Float64, strict=False).is_null() & cells.is_not_null()
    where = ""
    if words.any():
        row = words.arg_true()[0]
        where = f" (row {row + 1} holds {str(column[row])!r})"
    elif cells.count():
        where = " (its digits are in quotation marks, or have leading zeros)"
    raise InputError(f"{field}: column {column.name!r} is {kind}{where}, but numbers are needed.")


def numbers(column: pl.Series, field: str) -> Floats:
    """Return a numeric or boolean column as floats, NaN where missing.

    The array may be read-only.
    """
    return np.asarray(require_numeric(column, field).cast(pl.Float64).to_numpy())


def require_dates(column: pl.Series, field: str) -> pl.Series:
    if column.dtype not in (pl.Date, pl.Datetime):
        raise InputError(f"{field}: column {column.name!r} needs dates, such as 2024-01-31.")
    return column


def as_numbers(column: pl.Series, rows: Ints) -> Floats:
    """Return the values in these rows as floats, a date as its days since 1970.

    The rows must rise, and none of their values may be missing.
    """
    if not len(rows):
        return np.empty(0)
    first = int(rows[0])
    span = int(rows[-1]) + 1 - first
    values = (column if span == len(column) else column.slice(first, span)).to_numpy()
    if span > len(rows):
        values = values[rows - first]
    if values.dtype.kind == "M":
        values = (values - np.datetime64(0, "D")) / np.timedelta64(1, "D")
    return np.asarray(values, np.float64)


def _alike(table: pl.DataFrame, name: str) -> list[str]:
    return [other for other in table.columns if _folded(other) == _folded(name)]


def _folded(name: str) -> str:
    return name.strip().casefold()
