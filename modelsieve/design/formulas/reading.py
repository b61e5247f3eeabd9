"""This module turns a spec's formula into the fields that it stands for."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import polars as pl

from modelsieve.design.formulas import calls
from modelsieve.design.formulas.algebra import DOT, Expansion
from modelsieve.design.formulas.syntax import parse
from modelsieve.errors import InputError
from modelsieve.schemas.terms import (
    Calendar,
    Duration,
    Factor,
    RegressionSpec,
    Spline,
    Term,
    column_of,
)

S = TypeVar("S", bound=RegressionSpec)

_MOST_STRATA = 10


def without_formula(spec: S, table: pl.DataFrame, defaults: Callable[[S], Sequence[Term]]) -> S:
    """Return the spec with `response`, `predictors` and the like in place of any formula.

    `defaults` gives the predictors of a spec that names none. Only a `.` beside other terms needs
    them: `y ~ . - x` leaves `predictors` open, and so is the same job as `exclude`.
    """
    if spec.formula is None:
        return spec
    left, right = parse(spec.formula)
    fields, side = calls.response(left, table), Expansion(right, table)
    spec = spec.model_copy(update={"formula": None, **_agreed(spec, fields | side.fields)})
    if not side.has_dot:
        return spec.model_copy(update={"predictors": side.terms})

    unwanted = [own[0] for own in side.removed if len(own) == 1 and isinstance(own[0], str)]
    if side.multiplies_dot:
        unwanted = []  # As in R, `.^2 - x` keeps the pairs of x.
    elif side.products == [(DOT,)] and len(unwanted) == len(side.removed):
        return _excluding(spec, unwanted)
    # A column that is listed as categories or a curve would only be aliased as a line too.
    unwanted += [column_of(term) for term in side.terms if isinstance(term, Factor | Spline)]
    dot = [t for t in defaults(_excluding(spec, unwanted)) if isinstance(t, str | Calendar)]
    return spec.model_copy(update={"predictors": Expansion(right, table, dot).terms})


def _excluding(spec: S, names: Sequence[str]) -> S:
    return spec.model_copy(update={"exclude": list(dict.fromkeys([*spec.exclude, *names]))})


def _agreed(spec: RegressionSpec, fields: dict[str, Any]) -> dict[str, Any]:
    """Return the fields that a formula sets, unless the spec has no such field or disagrees."""
    if not hasattr(spec, "intercept") and not fields.pop("intercept", True):
        raise InputError(f"formula: only `fit` can leave out the intercept, not `{spec.kind}`.")
    if "absorb" in fields:
        if not isinstance(fields["response"], Duration) and spec.family != "cox":
            raise InputError(
                "formula: strata() is for a time to an event. For fixed effects use `absorb`, "
                "and for a survey's strata the option `strata`."
            )
        fields["absorb"] = list(dict.fromkeys([*spec.absorb, *fields["absorb"]]))
        if len(fields["absorb"]) > _MOST_STRATA:
            raise InputError(f"formula: at most {_MOST_STRATA} columns can be strata.")
    for name in ("event", "exposure", "cluster"):
        if name in fields and getattr(spec, name) not in (None, fields[name]):
            raise InputError(f"{name}: the formula says {fields[name]!r}. Give it in one place.")
    return fields
