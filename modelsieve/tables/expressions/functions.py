"""These are the operators and functions whose arguments have fixed types."""

import operator
from collections.abc import Callable
from typing import NamedTuple

import polars as pl
from sqlglot import exp

from modelsieve.schemas.forms import ColumnType


class Function(NamedTuple):
    """A Function takes arguments of these types, of which the last `optional` may be left out."""

    types: tuple[ColumnType, ...]
    apply: Callable[..., pl.Expr]
    optional: int = 0


def _remainder(a: pl.Expr, b: pl.Expr) -> pl.Expr:
    """Return SQL's remainder, which has the sign of `a`."""
    return a.sign() * (a.abs() % b.abs())


def _round(x: pl.Expr, places: pl.Expr | None = None) -> pl.Expr:
    scale = 1.0 if places is None else 10.0 ** places.floor()
    return (x * scale).round(mode="half_away_from_zero") / scale


def _log(first: pl.Expr, second: pl.Expr | None = None) -> pl.Expr:
    return first.log() if second is None else second.log() / first.log()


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
    "abs": Function(_NUMBER, pl.Expr.abs),
    "sign": Function(_NUMBER, pl.Expr.sign),
    "sqrt": Function(_NUMBER, pl.Expr.sqrt),
    "exp": Function(_NUMBER, pl.Expr.exp),
    "ln": Function(_NUMBER, pl.Expr.log),
    "log": Function(_NUMBER * 2, _log, optional=1),
    "log10": Function(_NUMBER, pl.Expr.log10),
    "log2": Function(_NUMBER, lambda x: x.log(2)),
    "log1p": Function(_NUMBER, pl.Expr.log1p),
    "power": Function(_NUMBER * 2, operator.pow),
    "mod": Function(_NUMBER * 2, _remainder),
    "round": Function(_NUMBER * 2, _round, optional=1),
    "floor": Function(_NUMBER, pl.Expr.floor),
    "ceil": Function(_NUMBER, pl.Expr.ceil),
    "sin": Function(_NUMBER, pl.Expr.sin),
    "cos": Function(_NUMBER, pl.Expr.cos),
    "tan": Function(_NUMBER, pl.Expr.tan),
    "pi": Function((), lambda: pl.lit(-1.0).arccos()),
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
