"""This module reads the names and functions of a formula as terms, and as a response."""

from typing import Any, get_args

import polars as pl

from modelsieve.design.formulas.syntax import Node
from modelsieve.schemas.terms import (
    Calendar,
    CalendarPart,
    Duration,
    Event,
    Factor,
    Log,
    Missing,
    Power,
    SimpleTerm,
    Spline,
)
from modelsieve.tables.columns import find_column
from modelsieve.words import shown

Product = tuple[SimpleTerm, ...]

_LOGS = ("log", "ln", "np.log")
_FACTORS = ("C", "factor", "as.factor", "relevel")
_TRUTHS = {"TRUE": True, "True": True, "T": True, "FALSE": False, "False": False, "F": False}
_DERIVE = "Make it a column first, with `derive`"


def column(node: Node, table: pl.DataFrame) -> str:
    """Return the name of the column that a node names, as the table spells it."""
    if node.kind not in ("name", "word"):
        hint = "Put a name of digits between backticks" if node.kind == "number" else _DERIVE
        raise node.fault(f"only a column's name can stand here. {hint}")
    return find_column(table, node.text, node.place).name


def products(node: Node, table: pl.DataFrame) -> list[Product]:
    """Return the terms that a name or a function stands for. Only `poly` makes several."""
    if node.kind != "call":
        return [(column(node, table),)]
    if node.text == "I":
        return [_arithmetic(_arguments(node, "x")["x"], table)]
    if node.text == "poly":
        given = _arguments(node, "x", "degree", "raw")
        name, degree = column(given["x"], table), _whole(given.get("degree", node), 1, 20)
        return [(_power(name, own),) for own in range(1, degree + 1)]
    return [(_function(node, table),)]


def response(node: Node, table: pl.DataFrame) -> dict[str, Any]:
    """Return the fields of a spec that the left side of a formula sets."""
    if node.kind != "call":
        return {"response": column(node, table)}
    if node.text in _LOGS:
        return {"response": _function(node, table)}
    if node.text == "cbind":
        raise node.fault("name the column of successes here, and that of all `trials` beside it")
    if node.text != "Surv":
        raise node.fault(f"a response is a column, its log() or Surv(). {_DERIVE}")
    given = _arguments(node, "time", "time2", "event")
    if len(given) < 2:
        raise node.fault("write Surv(time, status) or Surv(start, stop, status)")
    *times, status = (given[name] for name in ("time", "time2", "event") if name in given)
    fields: dict[str, Any] = {}
    if status.joins("=="):
        status, fields["event"] = status.parts[0], _value(status.parts[1])
    *start, stop = (column(own, table) for own in times)
    timed = Duration(duration=stop, status=column(status, table), start=next(iter(start), None))
    return fields | {"response": timed}


def role(node: Node, table: pl.DataFrame) -> tuple[str, Any] | None:
    """Return the field and value that a function sets, if it is a role and no term."""
    if node.kind != "call" or node.text not in ("offset", "strata", "cluster"):
        return None
    if node.text == "strata":
        if len(node.parts) > 1:
            raise node.fault("give each column its own strata(), as in strata(a) + strata(b)")
        return "absorb", [column(node.parts[0], table)]
    inner = _arguments(node, "x")["x"]
    if node.text == "cluster":
        return "cluster", column(inner, table)
    if inner.kind != "call" or inner.text not in _LOGS:
        raise node.fault("an offset is the log of an exposure, as in offset(log(years))")
    return "exposure", column(_arguments(inner, "x")["x"], table)


def _function(node: Node, table: pl.DataFrame) -> SimpleTerm:
    if node.text in _FACTORS:
        return _factor(node, table)
    if node.text in ("s", "ns", "spline"):
        given = _arguments(node, "x", "df", "k")
        df = _whole(given["k"], 3, 31) - 1 if "k" in given else Spline.model_fields["df"].default
        df = _whole(given["df"], 2, 30) if "df" in given else df
        return Spline(spline=column(given["x"], table), df=df)
    if node.text not in (*_LOGS, "missing", "is.na", *get_args(CalendarPart)):
        raise node.fault(
            f"{shown(node.text)} is no function of a term. Those are log, I, poly, s, C, missing, "
            f"weekday, month and hour. {_DERIVE}"
        )
    name = column(_arguments(node, "x")["x"], table)
    if node.text in get_args(CalendarPart):
        return Calendar.model_validate({"calendar": name, "part": node.text})
    return Log(log=name) if node.text in _LOGS else Missing(missing=name)


def _factor(node: Node, table: pl.DataFrame) -> Factor:
    """Read `C(x, "a")`, R's `relevel(factor(x), ref="a")` or patsy's `C(x, Treatment("a"))`."""
    given = _arguments(node, "x", "ref")
    inner, baseline = given["x"], given.get("ref")
    if node.text == "relevel" and inner.kind == "call" and inner.text in _FACTORS:
        inner = _arguments(inner, "x")["x"]
    if baseline and baseline.kind == "call" and baseline.text == "Treatment":
        baseline = _arguments(baseline, "reference")["reference"]
    return Factor(factor=column(inner, table), baseline=_value(baseline) if baseline else None)


def _arithmetic(node: Node, table: pl.DataFrame) -> Product:
    """Read the inside of `I()`, which may be a product of powers."""
    if node.joins("^", "**"):
        return (_power(column(node.parts[0], table), _whole(node.parts[1], 1, 20)),)
    if node.kind != "chain":
        return (_function(node, table) if node.kind == "call" else column(node, table),)
    if set(node.operators) != {"", "*"}:
        raise node.fault(f"I() takes only powers and products, as in I(x^2). {_DERIVE}")
    product = tuple(own for part in node.parts for own in _arithmetic(part, table))
    if len(set(product)) < len(product):
        raise node.fault("write a column times itself as a power, as in I(x^2)")
    return product


def _power(name: str, degree: int) -> SimpleTerm:
    return Power(power=name, degree=degree) if degree > 1 else name


def _arguments(call: Node, *names: str) -> dict[str, Node]:
    """Match a call's arguments to their names, as R does. The first is needed."""
    named = [own.parts for own in call.parts if own.joins("=")]
    given = {name.text: value for name, value in named}
    free = (name for name in names if name not in given)
    given |= dict(zip(free, [own for own in call.parts if not own.joins("=")], strict=False))
    if len(given) < len(call.parts) or names[0] not in given or not set(given) <= set(names):
        raise call.fault(f"this function is written {call.text}({', '.join(names)})")
    return given


def _whole(node: Node, least: int, most: int) -> int:
    if node.kind != "number" or float(node.text) not in range(least, most + 1):
        raise node.fault(f"a whole number from {least} to {most} is needed")
    return int(float(node.text))


def _value(node: Node) -> Event:
    is_negative = list(node.operators) == ["-"]
    number = node.parts[0] if is_negative else node
    if number.kind == "number" and len(number.text) < 30:
        size = float(number.text) if "." in number.text else int(number.text)
        return -size if is_negative else size
    if node.kind == "word" and node.text in _TRUTHS:
        return _TRUTHS[node.text]
    if node.kind != "text" or len(node.text) > 10_000:
        raise node.fault("a number, or a label in quotation marks, is needed")
    return node.text
