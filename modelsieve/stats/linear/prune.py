"""Prune a regression: rows by Cook's distance, then terms by VIF, then terms by |t|.

The rows are reduced once, and again if some are removed. None of the three measures depends on
the columns' scales.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from modelsieve.stats.kernel import Bools, Floats, Ints, Progress, no_progress
from modelsieve.stats.linear.basis import FitBasis
from modelsieve.stats.linear.data import Data
from modelsieve.stats.linear.diagnostics import cooks_distance, residuals
from modelsieve.stats.linear.elimination import DroppedTerm, Elimination
from modelsieve.stats.linear.least_squares import Solution, Triangle, reduce

MIN_ROWS = 3


@dataclass(frozen=True)
class Rules:
    """The thresholds of the three steps. None turns a step off."""

    max_cook: float | None = 1.0
    max_vif: float | None = 10.0
    min_t: float | None = 1.0


class Screening(NamedTuple):
    """The fit that rows are judged by: their leverages and weighted residuals, and its variance."""

    leverage: Floats
    errors: Floats
    df: int
    dispersion: float

    @property
    def cook(self) -> Floats:
        rank = len(self.errors) - self.df
        return cooks_distance(self.errors, self.leverage, rank, self.dispersion * self.df)


class Refits(Protocol):
    """A model that its triangle does not settle: another family, or other errors."""

    def screen(self, terms: Ints) -> Screening:
        """Fit these terms, to judge the rows by."""

    def remove(self, rows: Ints) -> tuple[Triangle, Ints, Floats | None] | None:
        """Drop these rows if the rest can be fitted. Return their triangle, owners and centring."""

    def t(self, terms: Ints) -> Floats:
        """Return each term's √F in the fit of these terms, or NaN where there is none."""


@dataclass(frozen=True)
class Pruned:
    """The `terms` that stay, and their least-squares `solution` without the `removed` rows.

    `screening` is None if that step is off. `vif_first` says that the full model had too few rows.
    `triangle` has every column, and the rows that stay.
    """

    terms: Ints
    steps: list[DroppedTerm]
    removed: Ints
    screening: Screening | None
    vif_first: bool
    triangle: Triangle
    solution: Solution


def needs_log(values: Floats, log_ratio: float | None) -> Bools:
    """Mark the columns, or the one vector, that are positive with max/min above the ratio."""
    low, high = values.min(axis=0), values.max(axis=0)
    return np.asarray((low > 0) & (high / (log_ratio or np.inf) > low))


def prune(
    data: Data,
    rules: Rules,
    owners: Ints | None = None,
    parents: Sequence[Sequence[int]] = (),
    progress: Progress = no_progress,
    *,
    refits: Refits | None = None,
    absorbed_df: int = 0,
    spared: Sequence[int] = (),
    centring: Floats | None = None,
) -> Pruned:
    """Prune a regression that has no missing value, and whose logs are already taken.

    `owners` gives each column's term, where they differ, and a term outstays those that have it
    among their `parents`. The model has an intercept. With `refits`, `data` gives only the VIFs.
    The `spared` terms stay whatever their VIF and |t|.
    """
    owners = np.arange(data.n_columns) if owners is None else owners
    triangle = reduce(data, lambda _, __: progress(0, 1))
    triangle = replace(triangle, n_rows=data.n_rows - absorbed_df)
    model = Elimination(triangle, owners, parents, progress, centring)
    model.spared = spared
    vif_first = model.solved().df < 1
    if vif_first:
        model.drop_inflated(rules.max_vif)

    removed, screening = np.empty(0, np.int64), None
    if rules.max_cook is not None:
        screening = refits.screen(np.flatnonzero(model.alive)) if refits else _screen(data, model)
        rows = np.flatnonzero(screening.cook > rules.max_cook)
        if 0 < len(rows) <= data.n_rows - MIN_ROWS:
            rest = (
                refits.remove(rows) if refits else (_without(data, rows, model), owners, centring)
            )
            if rest is not None:
                model.use(*rest)
                removed = rows

    model.drop_inflated(rules.max_vif)
    if rules.min_t is not None:
        model.drop_weak(rules.min_t, refits.t if refits else None)
    return Pruned(
        terms=np.flatnonzero(model.alive),
        steps=model.steps,
        removed=removed,
        screening=screening,
        vif_first=vif_first,
        triangle=model.triangle,
        solution=model.solved(),
    )


def _screen(data: Data, model: Elimination) -> Screening:
    solution = model.solved()
    kept = np.zeros(data.n_columns + 1, bool)
    kept[np.append(0, model.columns + 1)[solution.kept]] = True
    rows = residuals(
        FitBasis(data, replace(solution, kept=kept)), progress=lambda _, __: model.report()
    )
    return Screening(rows.leverage, rows.weighted, solution.df, solution.rss / max(solution.df, 1))


def _without(data: Data, removed: Ints, model: Elimination) -> Triangle:
    weights = np.ones(data.n_rows) if data.weights is None else data.weights.copy()
    weights[removed] = 0.0
    triangle = reduce(replace(data, weights=weights), lambda _, __: model.report())
    return replace(triangle, n_rows=data.n_rows - len(removed))
