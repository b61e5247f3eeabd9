"""Regression with exponential smoothing errors, y = x'β + u, from every origin in one pass.

u follows one of the models in `smoothing_models.py`. Its filter is linear, so the filter of
y − x'β is that of y less β times that of x, for any β. Each column of x is therefore filtered like
y, and the errors of y are regressed on theirs by recursive least squares, which is exact GLS (de
Jong's augmented filter). Trend and seasons are thus never mistaken for a predictor's effect.

At each origin the models' slopes are averaged by likelihood, and the weakest are dropped in turn.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import f8, i8

from modelsieve.stats.kernel import Floats, Ints, Progress, kernel, record
from modelsieve.stats.panel.smoothing import (
    BATCH,
    MODELS,
    Batch,
    average,
    batches,
    correct,
    count_of_errors,
    model_weights,
    predict,
    score,
)
from modelsieve.stats.panel.smoothing_models import LEVEL, SEASONS, Models

# The prior sd of a column's effect over its range, in sds of the error.
PRIOR_EFFECT = 20.0
# No slope is kept on fewer degrees of freedom. Seasons count for no more than the second of these,
# since their prior ties each to its neighbours.
LEAST_DF, MOST_SEASONS = 5, 12
_WORK_A_CALL = 500_000


class Fits(NamedTuple):
    """From each origin: the forecasts of u as (steps, origins, units), and the slopes and their
    standard errors as (origins, units, columns), both 0 where a column is dropped."""

    rest: Floats
    slopes: Floats
    errors: Floats


class Regressions(NamedTuple):
    """Per unit: each column's filter, and the range that its prior was last scaled to. Then, per
    model, the slopes and their covariance in units of the error's variance. `n_fixed` counts the
    values that went to fix a slope."""

    state: Floats
    reach: Floats
    slopes: Floats
    covariance: Floats
    n_fixed: Ints


_FITS = record(Fits, rest=f8[:, :, ::1], slopes=f8[:, :, ::1], errors=f8[:, :, ::1])
_REGRESSIONS = record(
    Regressions,
    state=f8[:, :, :, ::1],
    reach=f8[:, ::1],
    slopes=f8[:, :, ::1],
    covariance=f8[:, :, :, ::1],
    n_fixed=i8[::1],
)


def fit_with_errors(
    z: Floats, x: Floats, least_z: Floats, horizon: int, models: Models, progress: Progress
) -> Fits:
    """`z` is (periods, units). `x` has columns too, with no gaps, and each is 0 until it moves.

    A column is kept while its t is as rare as a normal `least_z`. Where `z` has a multiple of the
    units of `x`, they repeat.
    """
    columns, (size, _, count) = x.shape[2], models.covariance.shape
    fits = Fits(np.full((horizon, *z.shape), np.nan), *np.zeros((2, *z.shape, columns)))
    most = max(1, _WORK_A_CALL // (count * columns * (columns + size)))
    for batch in batches(z, models, progress, most):
        n, starts = len(batch.units), batch.starts
        if batch.age == 0:
            state = np.zeros((n, columns, size, count))
            state[:, :, LEVEL] = x[starts[batch.units], batch.units % x.shape[1], :, None]
            regressions = Regressions(
                state,
                reach=np.zeros((n, columns)),
                slopes=np.zeros((n, columns, count)),
                covariance=np.zeros((n, columns, columns, count)),
                n_fixed=np.zeros(n, np.int64),
            )
        _filter(models, batch, regressions, x, least_z, fits)
    return fits


@kernel()
def _spread(covariance: Floats, x: Floats, variance: Floats, moves: Floats) -> None:
    """For each model, sets `moves` to Px and adds x'Px to `variance`."""
    moves[:] = 0.0
    for j in range(len(x)):
        for k in range(len(x)):
            for m in range(len(variance)):
                moves[j, m] += covariance[j, k, m] * x[k, m]
        for m in range(len(variance)):
            variance[m] += x[j, m] * moves[j, m]


@kernel()
def _learn(
    slopes: Floats, covariance: Floats, moves: Floats, variance: Floats, errors: Floats
) -> None:
    """One step of recursive least squares: β += Px·e / v and P −= Pxx'P / v."""
    gain = np.empty(len(errors))
    for j in range(len(moves)):
        for m in range(len(errors)):
            gain[m] = moves[j, m] / variance[m]
            slopes[j, m] += gain[m] * errors[m]
        for k in range(len(moves)):
            for m in range(len(errors)):
                covariance[j, k, m] -= gain[m] * moves[k, m]


@kernel()
def _rescale(slopes: Floats, covariance: Floats, reach: Floats, x: Floats) -> None:
    """Narrows a column's prior whenever its range doubles, so that its unit does not matter."""
    for j in range(len(x)):
        if abs(x[j]) > 2.001 * reach[j]:
            variance = PRIOR_EFFECT**2 / (x[j] ** 2 - reach[j] ** 2)
            if reach[j] == 0:
                covariance[j, j] = variance
            else:  # as an observation that the slope is 0
                moves = covariance[j].copy()
                _learn(slopes, covariance, moves, moves[j] + variance, -slopes[j])
            reach[j] = abs(x[j])


@kernel()
def _select(
    slopes: Floats, covariance: Floats, weights: Floats, scale: Floats, least_z: Floats, df: int
) -> tuple[Floats, Floats]:
    """The models' mean slopes and their sds, given that those which fall short are 0."""
    columns = len(slopes)
    mean, joint = np.zeros(columns), np.zeros((columns, columns))
    for j in range(columns):
        for m in range(len(weights)):
            mean[j] += weights[m] * slopes[j, m]
        for k in range(j + 1):
            total = 0.0
            for m in range(len(weights)):
                between = (slopes[j, m] - mean[j]) * (slopes[k, m] - mean[k])
                total += weights[m] * (scale[m] * covariance[j, k, m] + between)
            joint[j, k] = joint[k, j] = total
    # Wallace's approximation to the quantiles of Student's t.
    least_squared_t = np.empty(columns)
    for j in range(columns):
        least_squared_t[j] = df * math.expm1(least_z[j] ** 2 / (df - 0.5))
    while True:
        weakest, least = -1, 1.0
        for j in range(columns):
            ratio = mean[j] ** 2 / joint[j, j] / least_squared_t[j]
            if joint[j, j] > 0 and ratio < least:
                weakest, least = j, ratio
        if weakest < 0:
            break
        shared, slope = joint[weakest].copy(), mean[weakest]
        for j in range(columns):
            mean[j] -= shared[j] / shared[weakest] * slope
            for k in range(columns):
                joint[j, k] -= shared[j] / shared[weakest] * shared[k]
        joint[weakest] = joint[:, weakest] = 0.0
    sds = np.zeros(columns)
    for j in range(columns):
        if joint[j, j] > 0:
            sds[j] = math.sqrt(joint[j, j])
        else:
            mean[j] = 0.0
    return mean, sds


@kernel((MODELS, BATCH, _REGRESSIONS, f8[:, :, ::1], f8[::1], _FITS))
def _filter(
    models: Models, batch: Batch, regressions: Regressions, x: Floats, least_z: Floats, fits: Fits
) -> None:
    """Takes the batch through its ages, and fits and forecasts from each."""
    filters, gains = batch.filters, batch.gains
    _, columns, size, count = regressions.state.shape
    errors, x_errors, moves = (
        np.empty(count),
        np.empty((columns, count)),
        np.empty((columns, count)),
    )
    for row, unit in enumerate(batch.units):
        state, x_state = filters.state[row], regressions.state[row]
        slopes, covariance = regressions.slopes[row], regressions.covariance[row]
        first = batch.starts[unit] + batch.age
        for i, value in enumerate(batch.series[unit, first : first + len(gains.gain)]):
            age, t = batch.age + i, first + i
            now = x[t, unit % x.shape[1]]
            predict(models, state, age, value, errors)
            for j in range(columns):
                predict(models, x_state[j], age, now[j], x_errors[j])
            if not math.isnan(value):
                _rescale(slopes, covariance, regressions.reach[row], now)
                explained, variance = np.zeros(count), gains.variance[i].copy()
                for j in range(columns):
                    for m in range(count):
                        explained[m] += slopes[j, m] * x_errors[j, m]
                _spread(covariance, x_errors, variance, moves)
                errors -= explained
                # Each new slope fits one value exactly, which says nothing of the errors' size.
                if age and regressions.n_fixed[row] < np.count_nonzero(regressions.reach[row]):
                    regressions.n_fixed[row] += 1
                else:
                    score(filters, row, errors, variance)
                _learn(slopes, covariance, moves, variance, errors)
                errors += explained
                correct(state, gains.gain[i], errors)
                for j in range(columns):
                    correct(x_state[j], gains.gain[i], x_errors[j])
            weights, rest = model_weights(models, filters.likelihood[row]), state.copy()
            df = filters.n_seen[row] - 2 - min(size - SEASONS, MOST_SEASONS)
            if df >= LEAST_DF:
                scale = filters.squares[row] / count_of_errors(filters.n_seen[row] - 1)
                kept, sds = _select(slopes, covariance, weights, scale, least_z, df)
                for j in range(columns):
                    fits.slopes[t, unit, j], fits.errors[t, unit, j] = kept[j], sds[j]
                    for k in range(size if kept[j] else 0):
                        for m in range(count):
                            rest[k, m] -= kept[j] * x_state[j, k, m]
            average(models, rest, weights, age, fits.rest[:, t, unit])
