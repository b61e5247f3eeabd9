"""Prune a regression: rows by Cook's distance, then terms by VIF, then terms by |t|.

The rows are reduced once, and again if some are removed. None of the three measures depends on
the columns' scales.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from modelsieve.stats.kernel import Bools, Floats, Ints, Progress, no_progress
from modelsieve.stats.linear.diagnostics import cooks_distance, residuals
from modelsieve.stats.linear.elimination import Elimination, Step
from modelsieve.stats.linear.least_squares import (
    Data,
    Solution,
    Triangle,
    reduce,
)

MIN_ROWS = 3


@dataclass(frozen=True)
class Rules:
    """None turns a step off."""

    max_cook: float | None = 1.0
    max_vif: float | None = 10.0
    min_t: float | None = 1.0


@dataclass(frozen=True)
class Pruned:
    """`terms` stay, and `solution` is their fit without the `removed` rows.

    `cook`, `leverage` and `errors` (weighted residuals) are per row, from the fit
    `screened` that the rows were judged by; they are empty if that step is off. `vif_first`
    says that the full model had too few rows. `triangle` has every column, and the rows that stay.
    """

    terms: Ints
    steps: list[Step]
    removed: Ints
    cook: Floats
    leverage: Floats
    errors: Floats
    screened: Solution
    vif_first: bool
    triangle: Triangle
    solution: Solution


def needs_log(values: Floats, log_ratio: float | None) -> Bools:
    """Which columns (or whether one vector) are positive, with max/min above the ratio."""
    low, high = values.min(axis=0), values.max(axis=0)
    return np.asarray((low > 0) & (high / (log_ratio or np.inf) > low))


def prune(
    data: Data,
    rules: Rules,
    owners: Ints | None = None,
    parents: Sequence[Sequence[int]] = (),
    progress: Progress = no_progress,
) -> Pruned:
    """For arrays with no missing value, call `prune(Data.of(x, y), Rules())`, logs already taken.

    `owners` gives each column's term, where they differ, and a term outstays those that have it
    among their `parents`. The model has an intercept.
    """
    owners = np.arange(data.n_columns) if owners is None else owners
    model = Elimination(reduce(data, lambda _, __: progress(0, 1)), owners, parents, progress)
    vif_first = model.solved().df < 1
    if vif_first:
        model.drop_inflated(rules.max_vif)

    removed = np.empty(0, np.int64)
    cook = leverage = errors = np.empty(0)
    screened = model.solved()
    if rules.max_cook is not None:
        kept = np.zeros(data.n_columns + 1, bool)
        kept[np.append(0, model.columns + 1)[screened.kept]] = True
        rows = residuals(data, replace(screened, kept=kept), progress=lambda _, __: model.report())
        leverage, errors = rows.leverage, rows.weighted
        cook = cooks_distance(errors, leverage, screened.rank, screened.rss)
        if data.n_rows - np.count_nonzero(cook > rules.max_cook) >= MIN_ROWS:
            removed = np.flatnonzero(cook > rules.max_cook)
    if len(removed):
        weights = np.ones(data.n_rows) if data.weights is None else data.weights.copy()
        weights[removed] = 0.0
        triangle = reduce(replace(data, weights=weights), lambda _, __: model.report())
        model.use(replace(triangle, n_rows=data.n_rows - len(removed)))

    model.drop_inflated(rules.max_vif)
    if rules.min_t is not None:
        model.drop_weak(rules.min_t)
    return Pruned(
        terms=np.flatnonzero(model.alive),
        steps=model.steps,
        removed=removed,
        cook=cook,
        leverage=leverage,
        errors=errors,
        screened=screened,
        vif_first=vif_first,
        triangle=model.triangle,
        solution=model.solved(),
    )
