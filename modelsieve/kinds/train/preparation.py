"""Checking a `train` spec, and what it will cost."""

from dataclasses import replace
from typing import Any, get_args

import numpy as np
import polars as pl

from modelsieve.design import Design, check_regression, rows_left
from modelsieve.errors import InputError
from modelsieve.kinds.base import Cost, Prepared
from modelsieve.kinds.train.draws import run_of
from modelsieve.kinds.train.plan import TrainingPlan
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.train import MOST_PAIRS, Method, Trained, TrainSpec

_LEAST_ROWS = 10
_FEW_ROWS = 300
"""With no more rows than this, ten folds are worth their time: each trains on more of them."""
_PENALISED = ("lasso", "elastic_net", "ridge")
_MOST_COLUMNS = 1200
"""Past about a thousand, `subset` and `ridge` take far longer than all the other methods."""
_MOST_RANK = 800
"""With more rows and columns, `subset` and the elastic net take a third of the job. The lasso and
its blend with ridge then stand in for them."""


def prepare(spec: TrainSpec, table: pl.DataFrame, limits: Limits) -> Prepared[TrainSpec, Trained]:
    spec, design = check_regression(spec, table, limits, searching=True)
    _check(spec, design)
    plan = TrainingPlan(spec, design, (), {})
    plan = _with_methods(replace(plan, spec=_filled(plan)))
    return Prepared(plan.spec, _cost(plan), run_of(plan))


def _check(spec: TrainSpec, design: Design) -> None:
    if design.n_rows < _LEAST_ROWS:
        raise InputError(
            f"dataset: {rows_left(design)}, and `train` needs {_LEAST_ROWS}, to hold some out. "
            "Use `fit`."
        )
    if not design.n_columns:
        raise InputError("predictors: there is no column to learn from. Name at least one.")
    if spec.lambdas and spec.method not in _PENALISED:
        raise InputError("lambdas: these need the method `lasso`, `elastic_net` or `ridge`.")
    needs = {"cluster": ("cluster", design.clusters), "hac": ("time", design.times)}
    if spec.standard_errors in needs and needs[spec.standard_errors][1] is None:
        field = needs[spec.standard_errors][0]
        raise InputError(f"standard_errors: `{spec.standard_errors}` needs a `{field}` column.")


def _filled(plan: TrainingPlan) -> TrainSpec:
    """Return the spec with its defaults filled in."""
    spec = plan.spec
    if (most := plan.splitter.most_folds) < 3:
        field, needed = ("cluster", "3 clusters") if spec.cluster else ("time", "6 periods")
        raise InputError(
            f"{field}: {getattr(spec, field)!r} has too few values to hold some out, which takes "
            f'{needed}. Choose another column, or send "{field}": false.'
        )
    is_tuned = spec.method in _PENALISED
    usual = 10 if is_tuned or plan.design.n_rows <= _FEW_ROWS else 5
    errors = "cluster" if spec.cluster else "hac" if spec.time else "hc3"
    filled: dict[str, Any] = {
        "folds": min(spec.folds or usual, most),
        "interactions": MOST_PAIRS if spec.interactions is True else int(spec.interactions),
        "validate_": spec.validate_ or spec.method == "auto",
        "lambdas": spec.lambdas and sorted(set(spec.lambdas), reverse=True),
        "standard_errors": errors if spec.standard_errors == "auto" else spec.standard_errors,
    }
    return spec.model_copy(update=filled)


def _with_methods(plan: TrainingPlan) -> TrainingPlan:
    if plan.spec.method != "auto":
        return replace(plan, methods=(plan.spec.method,))
    design = plan.design
    rank = min(design.n_columns, design.n_rows)
    too_slow: dict[Method, bool] = {
        "subset": rank > _MOST_RANK or design.n_columns > _MOST_COLUMNS,
        "elastic_net": _MOST_RANK < rank <= _MOST_COLUMNS,
        "ridge": rank > _MOST_COLUMNS,
    }
    reason = "on a table of this size it would cost too much for what it adds to the others"
    skipped = {method: reason for method, is_slow in too_slow.items() if is_slow}
    methods = tuple(method for method in get_args(Method) if method not in skipped)
    return replace(plan, methods=methods, skipped=skipped)


def _cost(plan: TrainingPlan) -> Cost:
    """Estimate coarsely: each method's fit in each fold has a fixed part, and one for each cell."""
    n, p = plan.design.n_lines, plan.design.n_columns
    cells = n * int(np.where(plan.coded, 1, np.diff(plan.design.encoding.starts)).sum())
    passes = 1 if plan.family.is_least_squares else 3
    # The additive model takes about as long as three of the others.
    fits = (plan.n_splits + 1) * (len(plan.methods) + 2 * ("additive" in plan.methods))
    # Every fold keeps a square matrix, which only the lasso and the elastic net can keep small.
    side = min(n, p) if {"ridge", "subset"} & set(plan.methods) else min(n, p, 1500)
    return Cost(fits * (0.02 + 6e-8 * passes * cells), 5e7 + 48 * cells + 800 * n + 150 * side**2)
