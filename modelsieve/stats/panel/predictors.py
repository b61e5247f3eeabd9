"""Forecasts that use each unit's own predictors, and the weight that the backtest gives them.

A future value that is given for the forecast proper is known to the backtest too, at the same step.
Any other is forecast from the predictor's past. So the backtest's errors, and the intervals made of
them, are those of a forecast that knew as much as this one.
"""

from typing import NamedTuple

import numpy as np

from modelsieve.stats.kernel import Bools, Floats, Progress
from modelsieve.stats.linear.tolerances import ROUNDING
from modelsieve.stats.panel.auto import pooled_prior
from modelsieve.stats.panel.combination import Candidate, combined_by_step
from modelsieve.stats.panel.dynamic_regression import DynamicFits, fit_with_errors
from modelsieve.stats.panel.history import (
    filled,
    lagged,
    latest,
    led,
    levels_and_logs,
    never_negative,
    on_own_scale,
    share,
)
from modelsieve.stats.panel.smoothing import filtered_cycle, smoothed
from modelsieve.stats.panel.smoothing_models import model_grid
from modelsieve.stats.progress import stages

# A regression's work grows with the square of its columns.
MOST_COLUMNS = 50
# The |z| that keeps a column. Its lags, which are only guesses, need more.
LEAST_Z, LEAST_Z_OF_LAG = 2.0, 3.0
# Beside 1 for the forecast without predictors, each regression's prior weight rises from the first
# of these to the second with the evidence for the columns whose values it knows.
LEAST_PRIOR, MOST_PRIOR = 0.3, 10.0


class WithPredictors(NamedTuple):
    """The `forecasts` with predictors and those `without`, both (steps, origins, units).

    The other fields are of the last origin. `weight` is the regressions' share in each (step,
    unit). A unit has a regression in levels and one in logs. `in_logs` says which weighs more, and
    that one has these (units, lags, columns) `slopes` and standard `errors`.
    """

    forecasts: Floats
    without: Floats
    weight: Floats
    in_logs: Bools
    slopes: Floats
    errors: Floats


def n_lags(columns: int) -> int:
    """Return how many periods of each column are tried, the present one among them."""
    return 4 if columns <= 3 else 3 if columns == 4 else 2 if columns <= 16 else 1


@np.errstate(all="ignore")
def with_predictors(
    y: Floats, x: Floats, future: Floats, without: Floats, cycle: int, progress: Progress
) -> WithPredictors:
    """Combine the forecasts made `without` predictors with each unit's own regressions.

    `x` is (periods, units, columns). `future` goes on from it for each step, and is NaN where it is
    not given.
    """
    (periods, units, columns), horizon = x.shape, len(future)
    lags, seasons = n_lags(columns), filtered_cycle(cycle)
    fitting, forecasting, combining = stages(progress, 3)
    moves, given = _moves(np.concatenate((x, future))), ~np.isnan(future)
    least_z = np.array([LEAST_Z] + [LEAST_Z_OF_LAG] * (lags - 1))
    forecasts, slopes, errors = _fits(y, moves[:periods], least_z, horizon, seasons, fitting)
    # Half the log likelihood ratio, since a kept slope is the best of several.
    evidence = np.maximum(share(slopes, errors) ** 2 - least_z[:, None] ** 2, 0) / 4

    log_prior = np.zeros_like(forecasts)
    for j, report in enumerate(stages(forecasting, columns)):
        if not slopes[..., j].any():
            continue
        ahead = _ahead(moves[:, :, j], given[:, :, j], seasons, report)
        for step, lag in np.ndindex(horizon, lags):
            if lag > step:
                values = filled(lagged(moves[:periods, :, j], lag - step - 1))
            else:
                values = ahead[step - lag]
            known = lag > step or given[step - lag, :, j]
            forecasts[step] += slopes[..., lag, j] * values[:, None]
            log_prior[step] += evidence[..., lag, j] * known
    forecasts[:, ~slopes.any(axis=(3, 4))] = np.nan

    priors = np.minimum(LEAST_PRIOR * np.exp(log_prior), MOST_PRIOR)
    levels, logs = on_own_scale(y, forecasts.reshape(horizon, periods, -1))
    candidates = [
        # Many short series say more together than each does alone.
        Candidate(without, np.maximum(pooled_prior(y, cycle), 1.0)),
        Candidate(levels, priors[:, :, 0]),
        # What has been negative does not multiply.
        Candidate(np.where(never_negative(y), logs, np.nan), priors[:, :, 1]),
    ]
    steps = combined_by_step(y, cycle, candidates, combining)
    combination, last = map(np.stack, zip(*steps, strict=True))
    in_logs = last[:, 2].sum(axis=0) > last[:, 1].sum(axis=0)
    at = (-1, in_logs.astype(int), np.arange(units))
    combination[np.isnan(without)] = np.nan
    weight = last[:, 1:].sum(axis=1)
    return WithPredictors(combination, without, weight, in_logs, slopes[at], errors[at])


def _fits(
    y: Floats, x: Floats, least_z: Floats, horizon: int, cycle: int, progress: Progress
) -> DynamicFits:
    """Regress each unit's levels and its logs on x and its lags.

    In the result, (2, units) stands for the units and (lags, columns) for the columns. Lags use up
    values and blur the other slopes, so the fit with them stands only where it keeps one.
    """
    periods, units, columns = x.shape
    first, second = stages(progress, 2)
    z = levels_and_logs(y)

    def fit(lags: int, progress: Progress) -> DynamicFits:
        design = np.concatenate([filled(lagged(x, lag)) for lag in range(lags)], axis=2)
        least = np.repeat(least_z[:lags], columns)
        rest, *others = fit_with_errors(z, design, least, horizon, model_grid(cycle), progress)
        shape = periods, 2, units, lags, columns
        return DynamicFits(
            rest.reshape(horizon, *shape[:3]), *(own.reshape(shape) for own in others)
        )

    fits = fit(len(least_z), first)
    if len(least_z) > 1:
        plain, no_lag = fit(1, second), ~fits.slopes[..., 1:, :].any(axis=(3, 4))
        fits.rest[:, no_lag] = plain.rest[:, no_lag]
        fits.slopes[no_lag, :1] = plain.slopes[no_lag]
        fits.errors[no_lag, :1] = plain.errors[no_lag]
    return fits


def _moves(x: Floats) -> Floats:
    """Return each value less its column's first. A gap has the latest, and 0 comes before the
    first.
    """
    first = np.take_along_axis(x, np.isnan(x).argmin(axis=0)[None], axis=0)
    moves = latest(x) - first
    return np.where(np.abs(moves) > ROUNDING * np.abs(first), moves, 0.0)


def _ahead(moves: Floats, given: Bools, cycle: int, progress: Progress) -> Floats:
    """Return one column as (steps, origins, units): as it came where `given`, and else forecast."""
    horizon = len(given)
    values = np.stack([led(moves, step)[:-horizon] for step in range(1, horizon + 1)])
    if (units := ~given.all(axis=0)).any():
        guesses = smoothed(moves[:-horizon, units], horizon, cycle, progress)
        values[:, :, units] = np.where(given[:, None, units], values[:, :, units], guesses)
    return values
