"""The time and memory of a `train` job. The rates are measured, in seconds on one core."""

import numpy as np

from modelsieve.kinds.base import Cost
from modelsieve.kinds.select.evidence import evidence_cost
from modelsieve.kinds.train.plan import INNER_FOLDS, Plan
from modelsieve.schemas.train import Method
from modelsieve.stats.additive.fitting import (
    AVERAGED_ROWS,
    MOST_TERMS,
    SEARCHED_ROWS,
    TERMS_AT_ONCE,
)
from modelsieve.stats.additive.rows import BINNED_ROWS
from modelsieve.stats.features import LARGE_FACTOR
from modelsieve.stats.penalised.folds import condensed_rows
from modelsieve.stats.penalised.problem import is_pooled
from modelsieve.stats.penalised.tuning import Penalty
from modelsieve.stats.resampling import Independent

_MULTIPLY_ADD = 6e-11
_CELL = 4e-9
"""Copying, scaling or binning one cell of X."""


def job_cost(plan: Plan) -> Cost:
    design, fits = plan.design, plan.n_splits + 1
    costs = [method_cost(plan, method) for method in plan.methods]
    if plan.methods != ("additive",):
        costs.append(_additive(plan, curved=False))
    cells = design.n_rows * _entries(plan)
    shared = fits * (2 * _CELL * cells + 2e-6 * design.n_columns) + 5e-6 * design.n_columns + 0.015
    if design.absorbed:
        sweeps = len(design.absorbed.sizes) * (1 if plan.family.name == "gaussian" else 8)
        shared += fits * (len(plan.methods) + 2) * sweeps * (1e-3 + 2e-7 * design.n_rows)
    seconds = shared + sum(cost.seconds for cost in costs)
    return Cost(seconds, 24 * cells + 400 * design.n_rows + max(cost.bytes for cost in costs))


def method_cost(plan: Plan, method: Method) -> Cost:
    """On all the rows, and in every fold."""
    if method == "subset":
        once = evidence_cost(plan.design)
        return Cost(once.seconds * (1 + plan.n_splits) / 2, once.bytes)
    if penalty := plan.penalty(method):
        whole, inner = (
            _tuning(plan, penalty, k) for k in (plan.folds, min(plan.folds, INNER_FOLDS))
        )
        return Cost(whole.seconds + 0.8 * plan.n_splits * inner.seconds, whole.bytes)
    once = _additive(plan, curved=True)
    return Cost(once.seconds * (1 + 0.8 * plan.n_splits), once.bytes)


def _entries(plan: Plan) -> int:
    """The dense cells that a row of X is worth. A sparse one costs about three."""
    widths = np.diff(plan.design.encoding.starts)
    return int(3 * np.where(plan.coded, 1, widths).sum() if plan.coded.any() else widths.sum())


def _tuning(plan: Plan, penalty: Penalty, folds: int) -> Cost:
    n, p, fits, entries = plan.design.n_rows, plan.design.n_columns, folds + 1, _entries(plan)
    points = 0.6 * penalty.points if penalty.lambdas is None else len(penalty.lambdas)
    seconds, memory = 4 * _CELL * n * entries, 24.0 * n * entries + 40 * n * fits
    if not plan.coded.any() and (few := condensed_rows(n, p, folds, plan.family)) < n:
        seconds, n = seconds + _MULTIPLY_ADD * n * p**2, few
    if not penalty.alpha and not plan.coded.any():
        seconds += _MULTIPLY_ADD * (2 * n * p * min(n, p) + 5 * min(n, p) ** 3)
        memory += 32 * min(n, p) ** 2 + 24 * p * penalty.points
        p = entries = min(n, p)
    pooled, linear = is_pooled(n, p, plan.family), plan.family.name == "gaussian"
    working = p if pooled or not penalty.alpha or plan.coded.any() else min(p, 100 + n // 20)
    seconds += _MULTIPLY_ADD * n * min(working, entries) ** 2 * (1 if pooled else 3 * fits)
    readings = 0.0 if pooled and linear else 1.0 if linear else 2.0
    step = 1.5e-5 * (1 + 2 * readings) + readings * n * (2e-9 + 1.5e-10 * entries)
    step += (2e-9 if plan.coded.any() else 5e-10) * (1 + readings) * working**2 + 5e-9 * p
    if 0 < penalty.alpha < 1 and p > n:  # The elastic net keeps more columns than there are rows.
        step += 4e-4
    return Cost(seconds + points * fits * (step + 1e-9 * n), memory + 16 * fits * working**2)


def _additive(plan: Plan, *, curved: bool) -> Cost:
    """One fit. Without curves it is the one that gives the linear methods their bands."""
    design = plan.design
    n, terms, widths = design.n_rows, len(design.labels), np.diff(design.encoding.starts)
    lines = terms if terms <= TERMS_AT_ONCE else min(terms, n // 4, MOST_TERMS)
    modes = curved * min(20, n // 5 + 5) * min(terms, 20)
    functions = lines + design.n_columns - terms + modes
    large = plan.factors & (widths + 1 >= LARGE_FACTOR) & (design.absorbed is None)
    read = functions - int(widths @ large)
    if (
        n >= BINNED_ROWS
        and isinstance(plan.splitter, Independent)
        and not (large.any() or design.absorbed)
    ):
        read -= modes // 2 if plan.spec.interactions else 4 * modes // 5
    searched = n if design.absorbed else min(n, SEARCHED_ROWS)
    passes = (2.5 if curved else 1) * (1 if plan.family.name == "gaussian" else 2)
    kept = 0.7 if curved else 2  # Most curves are gone before all the rows are read.
    reading = read * (_CELL + _MULTIPLY_ADD * read / 2)
    seconds = curved * (0.014 + 5e-4 * min(terms, 100))
    if seeks_pairs := curved and plan.spec.interactions > 0:
        seconds += 3e-6 * min(n, 2000) * min(terms, 15)
    seconds += (passes * searched + (n > searched) * kept * n) * reading
    seconds += 5 * _MULTIPLY_ADD * functions**3 + 3 * _CELL * n * _entries(plan)
    if seeks_pairs and design.clusters is not None and design.times is not None:
        seconds *= 3.5  # A panel's columns trend smoothly within its units, so many pairs enter.
    held = searched if design.absorbed else min(n, 8192)
    memory = 40 * held * read + 64 * functions**2 + 8 * n * lines
    return Cost(seconds * (2 if curved and n <= AVERAGED_ROWS else 1), memory)
