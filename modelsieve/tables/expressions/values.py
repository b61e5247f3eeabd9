"""A value is an unnamed series: a cell for each row, or one cell for all of them."""

import operator
from collections.abc import Callable

import polars as pl
from sqlglot import exp

from modelsieve.schemas.forms import ColumnType
from modelsieve.tables.columns import column_type, unnamed
from modelsieve.tables.expressions.parsing import ExpressionError, name_of, start_of
from modelsieve.words import shown

_DTYPES = {"number": pl.Float64, "text": pl.String, "boolean": pl.Boolean, "date": pl.Date}
_WORDS = {"number": "a number", "text": "text", "boolean": "true or false", "date": "a date"}
_FIRST_DAY, _LAST_DAY, _DAY_MICROSECONDS = -719_162, 2_932_896, 86_400e6


def mistake(node: exp.Expr, message: str) -> ExpressionError:
    return ExpressionError(start_of(node), message)


def computed(function: Callable[..., pl.Expr], *values: pl.Series) -> pl.Series:
    """Apply a function of polars' expressions to values."""
    cells = (pl.lit(value).first() if len(value) == 1 else pl.lit(value) for value in values)
    return unnamed(pl.select(function(*cells)).to_series())


def as_type(value: pl.Series, wanted: ColumnType, node: exp.Expr) -> pl.Series:
    """Return a node's value in a type, or refuse it.

    True and false count as 1 and 0, a date may be written as text, and missing cells fit any type.
    """
    found = column_type(value)
    if not value.count():
        return pl.repeat(None, len(value), dtype=_DTYPES[wanted], eager=True).alias("")
    if found == wanted:
        return value
    if (found, wanted) == ("boolean", "number"):
        return value.cast(pl.Int64)
    if wanted == "date" and node.is_string and (date := dates_of(value)).count():
        return date
    subject = f"column {shown(name_of(node))}" if isinstance(node, exp.Column) else "the value"
    advice = {
        "text": " Put text in single quotes, or write CAST(... AS TEXT).",
        "boolean": " Compare it with something.",
        "date": " Write one as '2024-01-31'.",
    }
    message = f"{subject} is {_WORDS[found]}, but {_WORDS[wanted]} is needed."
    raise mistake(node, message + advice.get(wanted, ""))


def alike(first: pl.Series, second: pl.Series, *nodes: exp.Expr) -> tuple[pl.Series, pl.Series]:
    """Return two nodes' values in one type, which is the first's unless the second's is wider."""
    types = [column_type(value) for value in (first, second) if value.count()] or ["number"]
    wanted = types[-1] if types in (["boolean", "number"], ["text", "date"]) else types[0]
    first, second = as_type(first, wanted, nodes[0]), as_type(second, wanted, nodes[1])
    if first.dtype == second.dtype:
        return first, second
    wide = pl.Float64() if wanted == "number" else pl.Datetime("us")
    dtype = first.dtype if not second.count() else second.dtype if not first.count() else wide
    return first.cast(dtype), second.cast(dtype)


def dates_of(text: pl.Series) -> pl.Series:
    """Read ISO dates and times. Anything else is missing."""
    text = text.str.replace("T", " ", literal=True)
    days = text.str.to_date("%Y-%m-%d", strict=False)
    times = [
        text.str.to_datetime(f"%Y-%m-%d {clock}", time_unit="us", strict=False)
        for clock in ("%H:%M:%S%.f", "%H:%M")
    ]
    if not any(own.count() for own in times):
        return days
    return computed(pl.coalesce, *times, days.cast(pl.Datetime("us")))


def days_between(later: pl.Series, earlier: pl.Series) -> pl.Series:
    """Return a difference in days, with a time of day as a fraction."""
    span = computed(operator.sub, _microseconds(later), _microseconds(earlier)).to_numpy()
    return pl.Series(span / _DAY_MICROSECONDS, nan_to_null=True)


def moved(date: pl.Series, days: pl.Series) -> pl.Series:
    """Return the dates so many days later, or missing outside the years 1 to 9999."""

    def later(start: pl.Expr, step: pl.Expr) -> pl.Expr:
        shift = (step * _DAY_MICROSECONDS).round().cast(pl.Int64, strict=False)
        day = (start / _DAY_MICROSECONDS + step).floor()
        return pl.when(day.is_between(_FIRST_DAY, _LAST_DAY)).then(start + shift)

    end = computed(later, _microseconds(date), days.cast(pl.Float64))
    return end.cast(pl.Datetime("us")).cast(date.dtype)


def _microseconds(date: pl.Series) -> pl.Series:
    return date.cast(pl.Datetime("us")).to_physical()
