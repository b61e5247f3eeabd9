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

from modelsieve.stats.kernel import Floats, Ints, Progress, kernel, lean, record
from modelsieve.stats.panel.smoothing import (
    BATCH,
    SQUARES,
    UnitBatch,
    add_forecasts,
    batches,
    correct,
    count_of_errors,
    empty_forecasts,
    predict,
    score,
    weigh_models,
)
from modelsieve.stats.panel.smoothing_models import LEVEL, SEASONS, ModelGrid

# The prior sd of a column's effect over its range, in sds of the error.
PRIOR_EFFECT = 20.0
# No slope is kept on fewer degrees of freedom. Seasons count for no more than the second of these,
# since their prior ties each to its neighbours.
LEAST_DF, MOST_SEASONS = 5, 12
_WORK_AT_ONCE = 500_000


class DynamicFits(NamedTuple):
    """The fits from each origin.

    `rest` holds the forecasts of u, as (steps, origins, units). The `slopes` and their standard
    `errors` are (origins, units, columns), and are 0 where a column is dropped.
    """

    rest: Floats
    slopes: Floats
    errors: Floats


class _Regressions(NamedTuple):
    """The regressions of a batch's units, which run along the first axis.

    `state` is each column's filter, and `reach` the range that its prior was last scaled to. Each
    model has its `slopes`, and their `covariance` in units of the error's variance. `n_fixed`
    counts the values that went to fix a slope.
    """

    state: Floats
    reach: Floats
    slopes: Floats
    covariance: Floats
    n_fixed: Ints


_MATRIX, _CUBE = f8[:, ::1], f8[:, :, ::1]
_FITS = record(DynamicFits, rest=_CUBE, slopes=_CUBE, errors=_CUBE)
_REGRESSIONS = record(
    _Regressions,
    state=f8[:, :, :, ::1],
    reach=_MATRIX,
    slopes=_CUBE,
    covariance=f8[:, :, :, ::1],
    n_fixed=i8[::1],
)


def fit_with_errors(
    z: Floats, x: Floats, least_z: Floats, horizon: int, models: ModelGrid, progress: Progress
) -> DynamicFits:
    """Regress each unit of `z`, which is (periods, units), on its columns of `x`.

    `x` has no gaps, and each column is 0 until it moves. A column is kept while its t is as rare as
    a normal `least_z`. Where `z` has a multiple of the units of `x`, they repeat.
    """
    columns, (size, _, count) = x.shape[2], models.covariance.shape
    fits = DynamicFits(empty_forecasts(z, horizon), *np.zeros((2, *z.shape, columns)))
    scratch = np.empty((2, columns, count)), np.empty((4, count)), np.empty((columns,) * 2)
    most = max(1, _WORK_AT_ONCE // (count * columns * (columns + size)))
    for batch in batches(z, models, horizon, progress, most):
        n = len(batch.units)
        if batch.age == 0:
            state = np.zeros((n, columns, size, count))
            state[:, :, LEVEL] = x[batch.starts, batch.units % x.shape[1], :, None]
            regressions = _Regressions(
                state,
                reach=np.zeros((n, columns)),
                slopes=np.zeros((n, columns, count)),
                covariance=np.zeros((n, columns, columns, count)),
                n_fixed=np.zeros(n, np.int64),
            )
        _filter(batch, regressions, x, least_z, fits, *scratch)
    return fits


@lean()
def _learn(
    slopes: Floats, covariance: Floats, moves: Floats, variance: Floats, errors: Floats
) -> None:
    """Take one step of recursive least squares: β += Px·e / v and P −= Pxx'P / v.

    `moves` is Px. `variance` is v, and is left inverted.
    """
    for m in range(len(errors)):
        variance[m] = 1 / variance[m]
    for j in range(len(slopes)):
        for m in range(len(errors)):
            slopes[j, m] += moves[j, m] * variance[m] * errors[m]
        for k in range(len(slopes)):
            for m in range(len(errors)):
                covariance[j, k, m] -= moves[j, m] * variance[m] * moves[k, m]


@lean()
def _narrow_priors(
    slopes: Floats, covariance: Floats, reach: Floats, x: Floats, moves: Floats, scratch: Floats
) -> int:
    """Narrow a column's prior whenever its range doubles, so that its unit does not matter.

    Return the number of columns that have moved so far.
    """
    errors, variance, moved = scratch[1], scratch[2], 0
    for j in range(len(x)):
        if abs(x[j]) > 2.001 * reach[j]:
            prior = PRIOR_EFFECT * PRIOR_EFFECT / (x[j] * x[j] - reach[j] * reach[j])
            for m in range(len(errors)):
                if reach[j] == 0:
                    covariance[j, j, m] = prior
                errors[m], variance[m] = -slopes[j, m], covariance[j, j, m] + prior
                for k in range(len(x)):
                    moves[k, m] = covariance[j, k, m]
            if reach[j] > 0:  # As an observation that the slope is 0.
                _learn(slopes, covariance, moves, variance, errors)
            reach[j] = abs(x[j])
        moved += reach[j] > 0
    return moved


@lean()
def _average_slopes(
    slopes: Floats,
    covariance: Floats,
    weights: Floats,
    squares: Floats,
    count: float,
    mean: Floats,
    joint: Floats,
) -> None:
    """Add the models' mean slopes to `mean`, and fill `joint` with the mixture's covariance.

    Each model's error has the variance `squares / count`.
    """
    for j in range(len(mean)):
        for m in range(len(weights)):
            mean[j] += weights[m] * slopes[j, m]
        for k in range(j + 1):
            total = 0.0
            for m in range(len(weights)):
                between = (slopes[j, m] - mean[j]) * (slopes[k, m] - mean[k])
                total += weights[m] * (squares[m] / count * covariance[j, k, m] + between)
            joint[j, k] = joint[k, j] = total


@lean()
def _drop_weak(mean: Floats, joint: Floats, least_z: Floats, df: int, sds: Floats) -> None:
    """Condition on the weakest slope being 0, until none falls short. Fill in the others' `sds`."""
    while True:
        weakest, least = -1, 1.0
        for j in range(len(mean)):
            if joint[j, j] > 0:
                sds[j] = math.sqrt(joint[j, j])
                # Wallace's approximation to the quantiles of Student's t.
                least_squared_t = df * math.expm1(least_z[j] * least_z[j] / (df - 0.5))
                ratio = mean[j] * mean[j] / joint[j, j] / least_squared_t
                if ratio < least:
                    weakest, least = j, ratio
            else:
                mean[j] = sds[j] = 0.0
        if weakest < 0:
            return
        variance, joint[weakest, weakest] = joint[weakest, weakest], 0.0
        for j in range(len(mean)):
            if joint[j, j] > 0:
                load = joint[weakest, j] / variance
                mean[j] -= load * mean[weakest]
                for k in range(len(mean)):
                    joint[j, k] -= load * joint[weakest, k]


@kernel((BATCH, _REGRESSIONS, _CUBE, f8[::1], _FITS, _CUBE, _MATRIX, _MATRIX))
def _filter(
    batch: UnitBatch,
    regressions: _Regressions,
    x: Floats,
    least_z: Floats,
    fits: DynamicFits,
    by_column: Floats,
    scratch: Floats,
    joint: Floats,
) -> None:
    """Take the batch through its ages, and fit and forecast from each.

    The last three arguments are scratch.
    """
    _, columns, size, count = regressions.state.shape
    x_errors, moves = by_column[0], by_column[1]
    errors, explained, variance, weights = scratch[0], scratch[1], scratch[2], scratch[3]
    for row in range(len(batch.units)):
        unit, state, tally = batch.units[row], batch.state[row], batch.tally[row]
        x_state, slopes = regressions.state[row], regressions.slopes[row]
        covariance, first = regressions.covariance[row], batch.starts[row] + batch.age
        for t in range(first, min(first + len(batch.gain), len(batch.z))):
            age, now = t - batch.starts[row], x[t, unit % x.shape[1]]
            predict(batch.ahead, state, age, batch.z[t, unit], errors)
            for j in range(columns):
                predict(batch.ahead, x_state[j], age, now[j], x_errors[j])
            if not math.isnan(batch.z[t, unit]):
                reach, gain = regressions.reach[row], batch.gain[t - first]
                moved = _narrow_priors(slopes, covariance, reach, now, moves, scratch)
                # With x the columns' errors: explained = β'x, moves = Px and variance += x'Px.
                for m in range(count):
                    explained[m], variance[m] = 0.0, batch.variance[t - first, m]
                for j in range(columns):
                    for m in range(count):
                        explained[m] += slopes[j, m] * x_errors[j, m]
                        moves[j, m] = 0.0
                    for k in range(columns):
                        for m in range(count):
                            moves[j, m] += covariance[j, k, m] * x_errors[k, m]
                    for m in range(count):
                        variance[m] += x_errors[j, m] * moves[j, m]
                    correct(x_state[j], gain, x_errors[j])
                for m in range(count):
                    errors[m] -= explained[m]
                # Each new slope fits one value exactly, which says nothing of the errors' size.
                if age > 0 and regressions.n_fixed[row] < moved:
                    regressions.n_fixed[row] += 1
                else:
                    score(tally, batch.n_seen[row], size, errors, variance)
                    batch.n_seen[row] += 1
                _learn(slopes, covariance, moves, variance, errors)
                for m in range(count):
                    errors[m] += explained[m]
                correct(state, gain, errors)
            weigh_models(batch.log_prior, tally, weights)
            add_forecasts(batch.ahead, state, weights, age, 1.0, fits.rest, t, unit)
            df = batch.n_seen[row] - 2 - min(size - SEASONS, MOST_SEASONS)
            if df >= LEAST_DF:
                kept, n_errors = fits.slopes[t, unit], count_of_errors(batch.n_seen[row] - 1)
                _average_slopes(slopes, covariance, weights, tally[SQUARES], n_errors, kept, joint)
                _drop_weak(kept, joint, least_z, df, fits.errors[t, unit])
                for j in range(columns):
                    if kept[j] != 0:
                        add_forecasts(
                            batch.ahead, x_state[j], weights, age, -kept[j], fits.rest, t, unit
                        )
