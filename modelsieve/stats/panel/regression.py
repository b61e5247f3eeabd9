"""The published method (Jia and Xie): a pruned regression across units on lagged predictors.

With a lag of h, the response at T − 1 is regressed on the predictors at T − 1 − h, and the
predictors at T forecast T + h. Each period's predictors are standardised by its own mean and sd.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from modelsieve.stats.kernel import Bools, Floats, Ints, Progress
from modelsieve.stats.linear.data import Data
from modelsieve.stats.linear.prune import MIN_ROWS, Rules, needs_log, prune
from modelsieve.stats.linear.tolerances import ROUNDING
from modelsieve.stats.panel.history import filled, log, share, unit_mean
from modelsieve.stats.progress import stages, stalled

# A term takes part where it has values for this share of the units, in each period that is used.
COVERAGE = 0.9


@dataclass(frozen=True)
class Recipe:
    """A Recipe says how to prune. `owners` are the columns' terms, and `loggable` ones may get
    logs.
    """

    rules: Rules
    log_ratio: float | None
    log_response: bool
    loggable: Bools
    owners: Ints
    parents: Sequence[Sequence[int]]


@dataclass(frozen=True)
class Equation:
    """An Equation is one origin's fit of the `offered` terms on the `fitted` units, and its
    forecasts.

    `correlation` and `weights` are those of the residuals at T − 1 and at T.
    """

    offered: Ints
    fitted: Ints
    removed: Ints
    regression: Floats
    common_residual: Floats
    correlation: float
    weights: Floats


def usable(y: Floats, x: Floats, owners: Ints, origin: int, lag: int) -> tuple[Bools, Bools] | None:
    """Return the columns and the units to fit, or None if this origin allows no regression."""
    if origin - 1 - lag < 0 or y.shape[1] < MIN_ROWS or np.isnan(y[origin]).all():
        return None
    units = ~np.isnan(y[origin - 1])
    empty = np.isnan(x[[origin - 1 - lag, origin - lag, origin]])
    # Units that join or leave say nothing about a predictor.
    present = ~(empty.all(axis=2) & np.isnan(y[[origin - 1 - lag, origin - lag, origin]]))
    gaps = (empty & present[:, :, None]).sum(axis=1)
    columns = (gaps <= (1 - COVERAGE) * present.sum(axis=1)[:, None] + 1e-9).all(axis=0)
    units &= present[0]
    if units.sum() < MIN_ROWS:
        return None
    holes = empty[0, units]
    while (~holes[:, columns].any(axis=1)).sum() < max(MIN_ROWS, units.sum() / 2):
        columns &= owners != owners[(holes.sum(axis=0) * columns).argmax()]
    return columns, units & ~empty[0][:, columns].any(axis=1)


def regression_forecasts(
    y: Floats, x: Floats, recipe: Recipe, horizon: int, progress: Progress
) -> tuple[Floats, Floats, Equation | None]:
    """Return the forecasts of `regression` and `common_residual`, and the last equation."""
    plain, adjusted = np.full((2, horizon, *y.shape), np.nan)
    equation = None
    for origin, report in enumerate(stages(progress, len(y))):
        # With no predictors to lag, one equation serves every step.
        for lag in range(horizon if x.shape[2] else 1, 0, -1):
            report(0, 1)
            if equation := _fit_equation(y, x, recipe, origin, lag, stalled(report)):
                at = lag - 1 if x.shape[2] else slice(origin - 1), origin
                plain[at], adjusted[at] = equation.regression, equation.common_residual
    return plain, adjusted, equation


def _fit_equation(
    y: Floats, x: Floats, recipe: Recipe, origin: int, lag: int, progress: Progress
) -> Equation | None:
    """Prune one origin's regression. `y` is (periods, units), and `x` has columns too."""
    if (found := usable(y, x, recipe.owners, origin, lag)) is None:
        return None
    columns, units = found
    x = x[[origin - 1 - lag, origin - lag, origin]][:, :, columns]
    y = y[origin - 1 : origin + 1]
    logs = needs_log(x[0, units], recipe.log_ratio) & recipe.loggable[columns]
    x[:, :, logs] = log(x[:, :, logs])
    logged = recipe.log_response or bool(needs_log(y[0, units], recipe.log_ratio))
    y = log(y) if logged else y

    offered, owners = np.unique(recipe.owners[columns], return_inverse=True)
    place = {term: i for i, term in enumerate(offered.tolist())}
    parents = [[place[p] for p in recipe.parents[term] if p in place] for term in place]
    pruned = prune(Data.of(x[0, units], y[0, units]), recipe.rules, owners, parents, progress)

    x = x[:, :, np.flatnonzero(np.isin(owners, pruned.terms))[pruned.solution.kept[1:]]]
    mean = unit_mean(x)
    centred = x - mean[:, None]
    count = np.count_nonzero(~np.isnan(x), axis=1)
    sd = np.sqrt(filled(centred**2).sum(axis=1) / np.maximum(count - 1, 1))
    z = share(centred, np.where(sd > ROUNDING * np.abs(mean), sd, 0.0)[:, None])
    solution = pruned.solution
    slopes = solution.shifted[1:]
    intercept = solution.shift[-1] + solution.shifted[0] + slopes @ (mean[0] - solution.shift[1:-1])
    values = intercept + z @ (slopes * sd[0])

    fitted = np.flatnonzero(units)
    residuals = y - values[:2]
    correlation, weights = _first_component(residuals[:, np.delete(fitted, pruned.removed)])
    # A unit with one residual has it stand for both.
    level = weights @ filled(filled(residuals, residuals[::-1]))
    plain, adjusted = (np.exp(v) if logged else v for v in (values[2], values[2] + level))
    return Equation(offered, fitted, fitted[pruned.removed], plain, adjusted, correlation, weights)


def _first_component(residuals: Floats) -> tuple[float, Floats]:
    """Return two rows' correlation, and their covariance's first eigenvector, of positive sum."""
    both = residuals[:, ~np.isnan(residuals).any(axis=0)]
    if both.shape[1] < MIN_ROWS or not both.any():
        return np.nan, np.full(2, np.sqrt(0.5))
    centred = both - both.mean(axis=1, keepdims=True)
    covariance = centred @ centred.T
    weights = np.linalg.eigh(covariance)[1][:, 1]
    correlation = covariance[0, 1] / (np.prod(np.sqrt(covariance.diagonal())) or np.nan)
    return float(np.clip(correlation, -1, 1)), weights * (1 if weights.sum() >= 0 else -1)
