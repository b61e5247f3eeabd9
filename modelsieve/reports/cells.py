"""A column's values as text."""

import math
from collections.abc import Callable, Sequence
from statistics import median

import polars as pl

from modelsieve import words
from modelsieve.reports.base import Column

NO_VALUE = "–"
_MOST_DECIMALS = 4


def cells(values: pl.Series, column: Column, peers: Sequence[pl.Series] = ()) -> list[str]:
    """Write each value of a column as the page shows it.

    `peers` are columns of the same quantity, which get the same decimals.
    """
    if not values.dtype.is_numeric():
        return [_word(value, column) for value in values]
    write = _writer(values, column, peers)
    return [NO_VALUE if value is None else write(value).replace("-", "−") for value in values]


def _word(value: object, column: Column) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return NO_VALUE if value is None else column.names.get(str(value), str(value))


def _writer(
    values: pl.Series, column: Column, peers: Sequence[pl.Series]
) -> Callable[[float], str]:
    """Return the function that writes this column's numbers."""
    if column.form == "percent":
        return _percent
    if column.form == "p":
        return lambda p: "<0.001" if p < 0.001 else f"{p:.3f}"
    if column.form == "count":
        return "{:,.0f}".format
    if values.dtype.is_integer():  # No comma, since it may be a year or an id.
        return str
    sizes = [
        abs(value) for own in peers or [values] for value in own if value and math.isfinite(value)
    ]
    if column.form == "figure" or (decimals := _shared_decimals(sizes)) is None:
        return _own_figures
    may_be_years = all(size.is_integer() and size < 10_000 for size in sizes)
    pattern = f"z.{decimals}f" if may_be_years else f"z,.{decimals}f"
    rounding_error = 1e-13 * max(sizes)

    def write(value: float) -> str:
        has_one_figure = rounding_error < abs(value) < 10 ** (1 - decimals)
        if has_one_figure and round(value, decimals) != value:
            return words.number(value, 2)
        return format(value, pattern)

    return write


def _own_figures(value: float) -> str:
    """Write a number to its own significant figures: 0.0123, 12.35, 1,234.6."""
    if abs(value) < 1:
        return words.number(value, 3)
    return words.number(value, 4 if abs(value) < 100 else 5)


def _percent(share: float) -> str:
    """Write a percentage with one decimal even if it is whole, so that a column lines up."""
    text = words.percent(share)
    return text if "." in text else text.replace("%", ".0%")


def _shared_decimals(sizes: list[float]) -> int | None:
    """Return the decimals that give a typical value three figures and small ones two.

    Return None if no few decimals suit them all. `sizes` are absolute values above zero.
    """
    if not sizes or max(sizes) >= 1e12:
        return None
    sizes = sorted(sizes)
    # In a long column a few values pass close by zero. They get decimals of their own.
    typical, least = (math.floor(math.log10(s)) for s in (median(sizes), sizes[len(sizes) // 12]))
    if typical < 0:
        usual = 3
    elif least >= 2 and sizes[-1] > sizes[0] + 1000:
        usual = 0
    else:  # Large values that lie close together, such as criteria, differ only in their decimals.
        usual = 2
    needed = max(usual, 2 - typical, 1 - least)
    exact = (n for n in range(min(needed, 7)) if all(round(size, n) == size for size in sizes))
    return next(exact, needed if needed <= _MOST_DECIMALS else None)
