"""These are the operators and functions whose arguments have fixed types."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sqlglot import exp

from modelsieve.schemas.forms import ColumnType

Floats = NDArray[np.float64]


class Function(NamedTuple):
    """A Function takes arguments of these types, of which the last `optional` may be left out.

    One of numbers alone takes NumPy's arrays, and any other polars' expressions. polars divides by
    a constant through its reciprocal, so that its 3 / 10 is not 0.3, and its log10(1000) is not 3.
    """

    types: tuple[ColumnType, ...]
    apply: Callable[..., Any]
    optional: int = 0


def _round(x: Floats, places: Floats | int = 0) -> Floats:
    """Round as SQL does, with halves away from zero."""
    up, down = 10.0 ** np.floor(places).clip(0), 10.0 ** (-np.floor(places)).clip(0)
    fraction, whole = np.modf(x * up / down)
    return np.asarray((whole + np.trunc(2 * fraction)) * down / up)


def _log(first: Floats, second: Floats | None = None) -> Floats:
    return np.asarray(np.log(first) if second is None else np.log2(second) / np.log2(first))


def _count(n: pl.Expr) -> pl.Expr:
    return n.clip(0, 2**31 - 1).cast(pl.Int64)


def _substring(text: pl.Expr, start: pl.Expr, length: pl.Expr | None = None) -> pl.Expr:
    if length is None:
        return text.str.slice(_count(start - 1))
    return text.str.slice(_count(start - 1), _count(length + (start - 1).clip(upper_bound=0)))


_NUMBER: tuple[ColumnType, ...] = ("number",)
_TEXT: tuple[ColumnType, ...] = ("text",)

DATE_PARTS: dict[str, Callable[[pl.Expr], pl.Expr]] = {
    "year": lambda date: date.dt.year(),
    "quarter": lambda date: date.dt.quarter(),
    "month": lambda date: date.dt.month(),
    "week": lambda date: date.dt.week(),
    "day": lambda date: date.dt.day(),
    "doy": lambda date: date.dt.ordinal_day(),
    "dow": lambda date: date.dt.weekday() % 7,
    "isodow": lambda date: date.dt.weekday(),
    "hour": lambda date: date.cast(pl.Datetime).dt.hour(),
    "minute": lambda date: date.cast(pl.Datetime).dt.minute(),
}

FUNCTIONS = {
    "abs": Function(_NUMBER, np.abs),
    "sign": Function(_NUMBER, np.sign),
    "sqrt": Function(_NUMBER, np.sqrt),
    "exp": Function(_NUMBER, np.exp),
    "ln": Function(_NUMBER, np.log),
    "log": Function(_NUMBER * 2, _log, optional=1),
    "log10": Function(_NUMBER, np.log10),
    "log2": Function(_NUMBER, np.log2),
    "log1p": Function(_NUMBER, np.log1p),
    "power": Function(_NUMBER * 2, operator.pow),
    "mod": Function(_NUMBER * 2, np.fmod),
    "round": Function(_NUMBER * 2, _round, optional=1),
    "floor": Function(_NUMBER, np.floor),
    "ceil": Function(_NUMBER, np.ceil),
    "sin": Function(_NUMBER, np.sin),
    "cos": Function(_NUMBER, np.cos),
    "tan": Function(_NUMBER, np.tan),
    "pi": Function((), lambda: np.array([np.pi])),
    "lower": Function(_TEXT, lambda text: text.str.to_lowercase()),
    "upper": Function(_TEXT, lambda text: text.str.to_uppercase()),
    "trim": Function(_TEXT, lambda text: text.str.strip_chars()),
    "length": Function(_TEXT, lambda text: text.str.len_chars()),
    "left": Function(_TEXT + _NUMBER, lambda text, n: text.str.head(_count(n))),
    "right": Function(_TEXT + _NUMBER, lambda text, n: text.str.tail(_count(n))),
    "substr": Function(_TEXT + _NUMBER * 2, _substring, optional=1),
    **{name: Function(("date",), part) for name, part in DATE_PARTS.items()},
}
SYNONYMS = {"pow": "power", "ceiling": "ceil", "substring": "substr", "ifnull": "coalesce"}

OPERATORS: dict[type[exp.Expr], Function] = {
    exp.Neg: Function(_NUMBER, operator.neg),
    exp.Add: Function(_NUMBER * 2, operator.add),
    exp.Sub: Function(_NUMBER * 2, operator.sub),
    exp.Mul: Function(_NUMBER * 2, operator.mul),
    exp.Div: Function(_NUMBER * 2, operator.truediv),
    exp.Mod: FUNCTIONS["mod"],
    exp.Pow: FUNCTIONS["power"],
    exp.Not: Function(("boolean",), operator.invert),
    exp.And: Function(("boolean", "boolean"), operator.and_),
    exp.Or: Function(("boolean", "boolean"), operator.or_),
}

COMPARISONS: dict[type[exp.Expr], Callable[[pl.Expr, pl.Expr], pl.Expr]] = {
    exp.EQ: operator.eq,
    exp.NEQ: operator.ne,
    exp.LT: operator.lt,
    exp.LTE: operator.le,
    exp.GT: operator.gt,
    exp.GTE: operator.ge,
    exp.Is: pl.Expr.eq_missing,
    exp.NullSafeEQ: pl.Expr.eq_missing,
    exp.NullSafeNEQ: pl.Expr.ne_missing,
}
"""Each takes two values of any one type."""
