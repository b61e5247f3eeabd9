"""This module finds the columns that name or number the rows, and so are no indicators."""

from collections.abc import Collection
from contextlib import suppress

import numpy as np
import polars as pl

from modelsieve.design.candidates import is_row_id
from modelsieve.errors import InputError
from modelsieve.tables.columns import column_type, unnamed
from modelsieve.tables.keys import read_keys
from modelsieve.tables.periods import as_periods, read_periods

# So many first columns may be a panel's keys.
_LEADING = 5


def id_columns(table: pl.DataFrame) -> list[str]:
    """Return the columns of numbers that are ids: of the rows, or up front of a panel's units."""
    return [
        column.name
        for at, column in enumerate(table)
        if is_row_id(_distinct(column) if at < _LEADING else column)
    ]


def find_keys(
    table: pl.DataFrame, label: str | None, period: str | None, taken: Collection[str]
) -> tuple[str | None, str | None]:
    """Return the label and the period. Those not given are sought in the columns not `taken`."""
    if label is not None and period is not None:
        return label, period
    ids = id_columns(table)
    leading = [column for column in table.get_columns()[:_LEADING] if column.name not in taken]
    leading = [column for column in leading if column.name not in (label, period)]
    years = [column.name for column in leading if _holds_years(column)]
    periods = years + [column.name for column in leading if _holds_shared_periods(column)]
    if label is not None:
        return label, None if _all_differ(table, label) else _period_of(table, label, periods)

    # Years further on may be an indicator, such as the year in which a firm was founded.
    first = next((name for name in table.columns if name not in ids), None)
    names = [
        column.name
        for column in leading
        if column_type(column) == "text"
        or (column.name == first and (column_type(column) == "date" or first in years))
    ]
    candidates = names + [column.name for column in leading if column.name in ids]
    if period is not None:
        if _all_differ(table, period):  # One series: a column of remarks holds no units.
            candidates = [name for name in candidates if len(_distinct(table[name])) == 1]
        units = (name for name in candidates if _period_of(table, name, [period]))
        return next(units, None), period
    for name in candidates:
        if _all_differ(table, name):
            return name, None
        if found := _period_of(table, name, periods):
            return name, found
    # A label that repeats is kept, so that a warning can ask for its periods.
    return first if first in names and len(_distinct(table[first])) > 1 else None, None


def _distinct(column: pl.Series) -> pl.Series:
    return unnamed(column).unique(maintain_order=True).alias(column.name)


def _all_differ(table: pl.DataFrame, name: str) -> bool:
    return len(_distinct(table[name])) == table.height


def _period_of(table: pl.DataFrame, unit: str, periods: list[str]) -> str | None:
    """Return the first of the `periods` that tells each unit's rows apart."""
    for name in periods:
        if name != unit:
            with suppress(InputError):
                found = read_periods(table.get_column(name), "period")
                read_keys(table.get_column(unit), found, "label")
                return name
    return None


def _holds_shared_periods(column: pl.Series) -> bool:
    """Say whether a column holds dates, or text such as 2019Q3, that several rows have each."""
    if column_type(column) not in ("text", "date") or 2 * len(_distinct(column)) > len(column):
        return False
    return as_periods(column) is not None


def _holds_years(column: pl.Series) -> bool:
    if not column.dtype.is_integer() or column.null_count() or column.len() < 3:
        return False
    years = np.unique(column.to_numpy())
    if not 1800 <= years[0] < years[-1] <= 2200:
        return False
    return (len(years) == 2 and column.len() > 3) or np.median(np.diff(years)) in (1, 5, 10)
