"""Exponential smoothing from every origin in one pass, with nothing to optimise.

Fitting a model at each origin would take a search over its weights and its starting state. A grid
of models stands in for the first, averaged by how well each has predicted the series. A Kalman
filter does the second exactly: its state is what smoothing would give from the best start for the
data so far. Its gains depend on which periods are missing but not on the values, so units with the
same gaps share them.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numba import f8, i8

from modelsieve.stats.kernel import Bools, Floats, Ints, Progress, kernel, lean, record
from modelsieve.stats.panel.history import (
    discounted_mean,
    filled,
    lagged,
    last_seen,
    latest,
    same_season,
)
from modelsieve.stats.panel.smoothing_models import (
    LEVEL,
    SEASONS,
    TRANSIENT,
    TREND,
    ModelGrid,
    model_grid,
)

LONGEST_CYCLE = 60
"""The filter's work grows with the square of the cycle."""

# What each period keeps of a model's log likelihood, and of its errors' variance.
MEMORY, VARIANCE_MEMORY = 0.99, 0.97
# The power on the likelihood. It is under 1, since none of the models is true.
TEMPERING = 0.7
# An error beyond this many sds moves the state as one of that size would.
OUTLIER = 2.0
# But this many in a row on one side are a shift, which is followed.
SHIFT = 3
_DEGREES_OF_FREEDOM = 5
_UNITS_AT_ONCE = _PERIODS_AT_ONCE = 128

SQUARES, LIKELIHOOD, OUTLIERS = range(3)
"""The rows of a tally of each model's errors: their discounted squares and log likelihood, and the
length of the present run of outliers on one side, with that side's sign."""


class UnitBatch(NamedTuple):
    """A UnitBatch is some `units` of `z` with the same gaps, over a stretch of their lives.

    A unit's `age` counts from its period in `starts`. For each period of the stretch, `variance` is
    that of the error in units of e's, and `gain` is what the error adds to the state. Each unit has
    a `state`, a `tally` and a count of the values seen. `ahead[h]` is what the trend and the
    transient are multiplied by in the forecast h + 1 steps ahead. The last axis runs over models.
    """

    z: Floats
    units: Ints
    starts: Ints
    age: int
    variance: Floats
    gain: Floats
    state: Floats
    tally: Floats
    n_seen: Ints
    ahead: Floats
    log_prior: Floats


BATCH = record(
    UnitBatch,
    z=f8[:, ::1],
    units=i8[::1],
    starts=i8[::1],
    age=i8,
    variance=f8[:, ::1],
    gain=f8[:, :, ::1],
    state=f8[:, :, ::1],
    tally=f8[:, :, ::1],
    n_seen=i8[::1],
    ahead=f8[:, :, ::1],
    log_prior=f8[::1],
)


def filtered_cycle(cycle: int) -> int:
    """Return the number of seasons that the filter follows, which is 1 in a long cycle."""
    return cycle if cycle <= LONGEST_CYCLE else 1


def smoothed(z: Floats, horizon: int, cycle: int, progress: Progress) -> Floats:
    """Forecast (periods, units) as (steps, origins, units), from each unit's first value on."""
    if cycle <= LONGEST_CYCLE:
        return averaged(z, horizon, model_grid(cycle), progress)
    return filled(
        against_earlier_cycles(z, horizon, cycle, 1, progress), smoothed(z, horizon, 1, progress)
    )


def against_earlier_cycles(
    z: Floats, horizon: int, cycle: int, inner_cycle: int, progress: Progress
) -> Floats:
    """Forecast z as its course in earlier cycles, plus its smoothed departure from that.

    The departure has the seasons of the `inner_cycle`, such as a day's within the week.
    """
    # Changes are averaged, not values, so that growth leaves no step where a cycle begins.
    usual = discounted_mean(latest(z) - lagged(latest(z)), 0.8, np.nan, lag=cycle)
    expected = lagged(usual, cycle)
    course = np.where(np.isnan(expected), np.nan, np.nancumsum(expected, axis=0))
    ahead = course + np.cumsum(same_season(usual, horizon, cycle), axis=0)
    return np.asarray(ahead + smoothed(z - course, horizon, inner_cycle, progress))


def averaged(z: Floats, horizon: int, models: ModelGrid, progress: Progress) -> Floats:
    """Return the models' forecasts, each weighted by its prior and its recent likelihood."""
    forecasts, scratch = empty_forecasts(z, horizon), np.empty(len(models.log_prior))
    for batch in batches(z, models, horizon, progress):
        _filter(batch, forecasts, scratch)
    return forecasts


def empty_forecasts(z: Floats, horizon: int) -> Floats:
    """Return (steps, origins, units) zeros to add forecasts to, and NaN before a unit starts."""
    return np.tile(np.where(last_seen(z) < 0, np.nan, 0.0), (horizon, 1, 1)).copy()


def batches(
    z: Floats, models: ModelGrid, horizon: int, progress: Progress, most_units: int = _UNITS_AT_ONCE
) -> Iterator[UnitBatch]:
    """Yield the work of filtering z, in order. A batch of age 0 has new units."""
    z, starts = np.ascontiguousarray(z), np.isnan(z).argmin(axis=0)
    size, _, count = models.covariance.shape
    powers = np.arange(horizon + 1)[:, None]
    trends = np.cumsum(models.damping**powers, axis=0) - 1
    ahead = np.stack([trends, models.fading**powers], axis=1)
    done = 0
    for units, seen in _same_gaps(z.T, starts, most_units):
        covariance = models.covariance.copy()
        state = np.zeros((len(units), size, count))
        state[:, LEVEL] = z[starts[units], units, None]
        tally, n_seen = np.zeros((len(units), 3, count)), np.zeros(len(units), np.int64)
        for age in range(0, len(seen), _PERIODS_AT_ONCE):
            progress(done, z.shape[1])
            stretch = seen[age : age + _PERIODS_AT_ONCE].copy()
            variance, gain = np.ones((len(stretch), count)), np.zeros((len(stretch), size, count))
            _fill_gains(models.shocks, ahead, covariance, stretch, age, variance, gain)
            yield UnitBatch(
                z,
                units,
                starts[units],
                age,
                variance,
                gain,
                state,
                tally,
                n_seen,
                ahead,
                models.log_prior,
            )
        done += len(units)


def _same_gaps(series: Floats, starts: Ints, most: int) -> Iterator[tuple[Ints, Bools]]:
    """Yield units that miss the same periods after their first, and the periods that they have."""
    seen, groups = ~np.isnan(series), defaultdict(list)
    for unit in np.flatnonzero(seen.any(axis=1)).tolist():
        groups[np.flatnonzero(~seen[unit, starts[unit] :]).tobytes()].append(unit)
    for group in groups.values():
        for first in range(0, len(group), most):
            units = np.array(group[first : first + most])
            oldest = units[starts[units].argmin()]
            yield units, seen[oldest, starts[oldest] :]


@lean()
def _advance(ahead: Floats, state: Floats) -> None:
    """Move each model's state on by a period with no error."""
    for m in range(state.shape[1]):
        state[TREND, m] *= ahead[1, 0, m]
        state[LEVEL, m] += state[TREND, m]
        state[TRANSIENT, m] *= ahead[1, 1, m]


@kernel("(f8[:, ::1], f8[:, :, ::1], f8[:, :, ::1], b1[::1], i8, f8[:, ::1], f8[:, :, ::1])")
def _fill_gains(
    shocks: Floats,
    ahead: Floats,
    covariance: Floats,
    seen: Bools,
    first_age: int,
    variances: Floats,
    gains: Floats,
) -> None:
    """Run the Riccati recursion, from `variances` of 1 and `gains` of 0.

    With F the transition, h the design and g the shocks:

        f = h'Ph + 1,   k = (FPh + g) / f,   P ← FPF' + gg' − f·kk'
    """
    size, _, count = covariance.shape
    for i in range(len(seen)):
        season = SEASONS + (first_age + i) % (size - SEASONS)
        variance, gain = variances[i], gains[i]
        for j in range(size):
            row = covariance[j]
            for m in range(count):
                gain[j, m] = row[LEVEL, m] + row[TRANSIENT, m] + row[season, m]
            _advance(ahead, row)
        for m in range(count):
            variance[m] += gain[LEVEL, m] + gain[TRANSIENT, m] + gain[season, m]
        _advance(ahead, gain)
        for j in range(size):
            for m in range(count):
                covariance[TREND, j, m] *= ahead[1, 0, m]
                covariance[LEVEL, j, m] += covariance[TREND, j, m]
                covariance[TRANSIENT, j, m] *= ahead[1, 1, m]
        for j in range(len(shocks)):
            a = season if j == SEASONS else j
            for m in range(count):
                gain[a, m] += shocks[j, m]
            for k in range(len(shocks)):
                b = season if k == SEASONS else k
                for m in range(count):
                    covariance[a, b, m] += shocks[j, m] * shocks[k, m]
        if seen[i]:
            for j in range(size):
                for m in range(count):
                    gain[j, m] /= variance[m]
            for j in range(size):
                for k in range(size):
                    for m in range(count):
                        covariance[j, k, m] -= variance[m] * gain[j, m] * gain[k, m]


@lean()
def predict(ahead: Floats, state: Floats, age: int, value: float, errors: Floats) -> None:
    """Fill `errors` with each model's miss of the value at this age, and move on a period."""
    season = SEASONS + age % (len(state) - SEASONS)
    for m in range(len(errors)):
        errors[m] = value - state[LEVEL, m] - state[TRANSIENT, m] - state[season, m]
    _advance(ahead, state)


@lean()
def correct(state: Floats, gain: Floats, errors: Floats) -> None:
    """Move each model's state by its error."""
    for j in range(len(state)):
        for m in range(len(errors)):
            state[j, m] += gain[j, m] * errors[m]


@lean()
def count_of_errors(n: int) -> float:
    """Return what n errors count for in the discounted sum of their squares."""
    return (1 - math.pow(VARIANCE_MEMORY, 1.0 * n)) / (1 - VARIANCE_MEMORY)


@lean()
def score(tally: Floats, n_seen: int, size: int, errors: Floats, variance: Floats) -> None:
    """Add each model's error to its tally by Student's t, and trim it if it is an outlier.

    `n_seen` values came before this one, and the state has `size` rows.
    """
    if n_seen == 0:  # The first value only sets the level.
        return
    squares, likelihood, outliers = tally[SQUARES], tally[LIKELIHOOD], tally[OUTLIERS]
    count, df = count_of_errors(n_seen - 1), min(n_seen - 1, _DEGREES_OF_FREEDOM)
    # Until every season has been seen, a large error is a lesson and no outlier.
    settled = n_seen > size
    for m in range(len(errors)):
        surprise = errors[m] * errors[m] / variance[m]
        if df > 0:
            # The floor lets a series that has been constant start to move.
            scale = max(max(squares[m] / count, surprise / 400), 1e-300)
            tail = (1 + surprise / (scale * df)) ** (df + 1)
            likelihood[m] = MEMORY * likelihood[m] - math.log(variance[m] * scale * tail) / 2
            if settled:
                surprise = min(surprise, 16 * scale)
        squares[m] = VARIANCE_MEMORY * squares[m] + surprise
    if settled:
        for m in range(len(errors)):
            bound = OUTLIER * math.sqrt(variance[m] * squares[m] / (VARIANCE_MEMORY * count + 1))
            side = 0.0 if abs(errors[m]) <= bound else math.copysign(1.0, errors[m])
            outliers[m] = outliers[m] + side if outliers[m] * side > 0 else side
            if 0 < abs(outliers[m]) < SHIFT:
                errors[m] = side * bound


@lean()
def weigh_models(log_prior: Floats, tally: Floats, weights: Floats) -> None:
    """Fill `weights` with each model's prior times its tempered likelihood, to sum to 1."""
    best, whole = -math.inf, 0.0
    for m in range(len(weights)):
        weights[m] = TEMPERING * tally[LIKELIHOOD, m] + log_prior[m]
        best = max(best, weights[m])
    for m in range(len(weights)):
        weights[m] = math.exp(weights[m] - best)
        whole += weights[m]
    for m in range(len(weights)):
        weights[m] /= whole


@lean()
def add_forecasts(
    ahead: Floats,
    state: Floats,
    weights: Floats,
    age: int,
    factor: float,
    forecasts: Floats,
    t: int,
    unit: int,
) -> None:
    """Add `factor` times the models' weighted forecasts to `forecasts[:, t, unit]`."""
    for step in range(len(forecasts)):
        season, total = SEASONS + (age + 1 + step) % (len(state) - SEASONS), 0.0
        for m in range(len(weights)):
            moved = ahead[step, 0, m] * state[TREND, m] + ahead[step, 1, m] * state[TRANSIENT, m]
            total += weights[m] * (state[LEVEL, m] + moved + state[season, m])
        forecasts[step, t, unit] += factor * total


@kernel((BATCH, f8[:, :, ::1], f8[::1]))
def _filter(batch: UnitBatch, forecasts: Floats, scratch: Floats) -> None:
    """Take the batch through its ages, and forecast from each."""
    errors = weights = scratch
    for row in range(len(batch.units)):
        unit, state, tally = batch.units[row], batch.state[row], batch.tally[row]
        first = batch.starts[row] + batch.age
        for t in range(first, min(first + len(batch.gain), len(batch.z))):
            age = t - batch.starts[row]
            predict(batch.ahead, state, age, batch.z[t, unit], errors)
            if not math.isnan(batch.z[t, unit]):
                score(tally, batch.n_seen[row], len(state), errors, batch.variance[t - first])
                batch.n_seen[row] += 1
                correct(state, batch.gain[t - first], errors)
            weigh_models(batch.log_prior, tally, weights)
            add_forecasts(batch.ahead, state, weights, age, 1.0, forecasts, t, unit)
