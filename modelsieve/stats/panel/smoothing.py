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

from modelsieve.stats.kernel import Bools, Floats, Ints, Progress, kernel, record
from modelsieve.stats.panel.history import discounted_mean, filled, lagged, latest, same_season
from modelsieve.stats.panel.smoothing_models import (
    LEVEL,
    SEASONS,
    TRANSIENT,
    TREND,
    Models,
    model_grid,
)

LONGEST_CYCLE = 60
"""The filter's work grows with the square of the cycle."""

# What each period keeps of a model's record, and of its errors' variance.
MEMORY, VARIANCE_MEMORY = 0.99, 0.97
# The power on the likelihood. It is under 1, since none of the models is true.
TEMPERING = 0.7
# An error beyond this many sds moves the state as one of that size would.
OUTLIER = 2.0
# But this many in a row on one side are a shift, which is followed.
SHIFT = 3
_DEGREES_OF_FREEDOM = 5
_UNITS_A_CALL = _PERIODS_A_CALL = 128


class Gains(NamedTuple):
    """Per period and model: the error's variance in units of e's, and its (state) multipliers."""

    variance: Floats
    gain: Floats


class Filters(NamedTuple):
    """Per unit and model: the state, the discounted squared errors and log likelihood, and the
    run of outliers on one side that has led up to now, with that side's sign."""

    state: Floats
    squares: Floats
    likelihood: Floats
    outliers: Floats
    n_seen: Ints


class Batch(NamedTuple):
    """Some `units` with the same gaps, and the gains for a stretch of their lives from `age` on.

    `series` is (all units, periods), and `starts` has each one's first period with a value.
    """

    series: Floats
    starts: Ints
    units: Ints
    age: int
    gains: Gains
    filters: Filters


MODELS = record(
    Models,
    shocks=f8[:, ::1],
    damping=f8[::1],
    fading=f8[::1],
    covariance=f8[:, :, ::1],
    log_prior=f8[::1],
)
_GAINS = record(Gains, variance=f8[:, ::1], gain=f8[:, :, ::1])
_FILTERS = record(
    Filters,
    state=f8[:, :, ::1],
    squares=f8[:, ::1],
    likelihood=f8[:, ::1],
    outliers=f8[:, ::1],
    n_seen=i8[::1],
)
BATCH = record(
    Batch,
    series=f8[:, ::1],
    starts=i8[::1],
    units=i8[::1],
    age=i8,
    gains=_GAINS,
    filters=_FILTERS,
)


def filtered_cycle(cycle: int) -> int:
    """The seasons that the filter follows."""
    return cycle if cycle <= LONGEST_CYCLE else 1


def smoothed(z: Floats, horizon: int, cycle: int, progress: Progress) -> Floats:
    """Forecasts of (periods, units) as (steps, origins, units), from each unit's first value on."""
    if cycle <= LONGEST_CYCLE:
        return averaged(z, horizon, model_grid(cycle), progress)
    return filled(
        against_earlier_cycles(z, horizon, cycle, progress), smoothed(z, horizon, 1, progress)
    )


def against_earlier_cycles(z: Floats, horizon: int, cycle: int, progress: Progress) -> Floats:
    """The course that z took in earlier cycles, plus a forecast of its departure from that."""
    # Changes are averaged, not values, so that growth leaves no step where a cycle begins.
    usual = discounted_mean(latest(z) - lagged(latest(z)), 0.6, np.nan, lag=cycle)
    expected = lagged(usual, cycle)
    course = np.where(np.isnan(expected), np.nan, np.nancumsum(expected, axis=0))
    ahead = course + np.cumsum(same_season(usual, horizon, cycle), axis=0)
    return np.asarray(ahead + smoothed(z - course, horizon, 1, progress))


def averaged(z: Floats, horizon: int, models: Models, progress: Progress) -> Floats:
    """The forecasts of these models, each weighted by its prior and its recent likelihood."""
    forecasts = np.full((horizon, *z.shape), np.nan)
    for batch in batches(z, models, progress):
        _filter(models, batch, forecasts)
    return forecasts


def batches(
    z: Floats, models: Models, progress: Progress, most_units: int = _UNITS_A_CALL
) -> Iterator[Batch]:
    """The work of filtering z, in order. A batch of age 0 has new filters."""
    series, starts = z.T.copy(), np.isnan(z).argmin(axis=0)
    size, _, count = models.covariance.shape
    done = 0
    for units, seen in _same_gaps(series, starts, most_units):
        covariance = models.covariance.copy()
        state = np.zeros((len(units), size, count))
        state[:, LEVEL] = series[units, starts[units], None]
        squares, likelihood, outliers = np.zeros((3, len(units), count))
        filters = Filters(state, squares, likelihood, outliers, np.zeros(len(units), np.int64))
        for age in range(0, len(seen), _PERIODS_A_CALL):
            progress(done, len(series))
            gains = _gains(models, covariance, seen[age : age + _PERIODS_A_CALL].astype(int), age)
            yield Batch(series, starts, units, age, gains, filters)
        done += len(units)


def count_gap_patterns(z: Floats) -> int:
    """How many times the gains will be computed."""
    return sum(1 for _ in _same_gaps(z.T, np.isnan(z).argmin(axis=0), _UNITS_A_CALL))


def _same_gaps(series: Floats, starts: Ints, most: int) -> Iterator[tuple[Ints, Bools]]:
    """Batches of units that miss the same periods after their first, and the periods they have."""
    seen, groups = ~np.isnan(series), defaultdict(list)
    for unit in np.flatnonzero(seen.any(axis=1)).tolist():
        groups[np.flatnonzero(~seen[unit, starts[unit] :]).tobytes()].append(unit)
    for group in groups.values():
        for first in range(0, len(group), most):
            units = np.array(group[first : first + most])
            oldest = units[starts[units].argmin()]
            yield units, seen[oldest, starts[oldest] :]


@kernel()
def _advance(models: Models, state: Floats) -> None:
    """Moves (state, models) on by a period with no error."""
    for m in range(state.shape[1]):
        state[TREND, m] *= models.damping[m]
        state[LEVEL, m] += state[TREND, m]
        state[TRANSIENT, m] *= models.fading[m]


@kernel((MODELS, f8[:, :, ::1], i8[::1], i8))
def _gains(models: Models, covariance: Floats, seen: Ints, first_age: int) -> Gains:
    """The Riccati recursion: with F the transition, h the design and g the shocks,

    f = h'Ph + 1,   k = (FPh + g) / f,   P ← FPF' + gg' − f·kk'.
    """
    size, _, count = covariance.shape
    variances, gains = np.ones((len(seen), count)), np.zeros((len(seen), size, count))
    for i in range(len(seen)):
        season = SEASONS + (first_age + i) % (size - SEASONS)
        places, variance, gain = (LEVEL, TREND, TRANSIENT, season), variances[i], gains[i]
        for place in (LEVEL, TRANSIENT, season):
            for j in range(size):
                for m in range(count):
                    gain[j, m] += covariance[place, j, m]
        for m in range(count):
            variance[m] += gain[LEVEL, m] + gain[TRANSIENT, m] + gain[season, m]
        _advance(models, gain)
        for j in range(size):
            _advance(models, covariance[j])
        for j in range(size):
            _advance(models, covariance[:, j])
        for j in range(4):
            for m in range(count):
                gain[places[j], m] += models.shocks[j, m]
            for k in range(4):
                for m in range(count):
                    covariance[places[j], places[k], m] += models.shocks[j, m] * models.shocks[k, m]
        if seen[i]:
            for j in range(size):
                for m in range(count):
                    gain[j, m] /= variance[m]
            for j in range(size):
                for k in range(size):
                    for m in range(count):
                        covariance[j, k, m] -= variance[m] * gain[j, m] * gain[k, m]
    return Gains(variances, gains)


@kernel()
def predict(models: Models, state: Floats, age: int, value: float, errors: Floats) -> None:
    """Fills `errors` with each model's miss of the value at this age, and moves on a period."""
    season = SEASONS + age % (len(state) - SEASONS)
    for m in range(len(errors)):
        errors[m] = value - state[LEVEL, m] - state[TRANSIENT, m] - state[season, m]
    _advance(models, state)


@kernel()
def correct(state: Floats, gain: Floats, errors: Floats) -> None:
    for j in range(len(state)):
        for m in range(len(errors)):
            state[j, m] += gain[j, m] * errors[m]


@kernel()
def count_of_errors(n: int) -> float:
    """What n errors count for in the discounted sum of their squares."""
    return (1 - VARIANCE_MEMORY**n) / (1 - VARIANCE_MEMORY)


@kernel()
def score(filters: Filters, row: int, errors: Floats, variance: Floats) -> None:
    """Adds each model's error to its record by Student's t, and trims it if it is an outlier."""
    squares, likelihood = filters.squares[row], filters.likelihood[row]
    earlier = filters.n_seen[row] - 1
    filters.n_seen[row] += 1
    # The first value only sets the level.
    if earlier < 0:
        return
    count = count_of_errors(earlier)
    df = min(earlier, _DEGREES_OF_FREEDOM)
    # Until every season has been seen, a large error is a lesson and no outlier.
    settled = earlier >= filters.state.shape[1]
    for m in range(len(errors)):
        surprise = errors[m] ** 2 / variance[m]
        if earlier:
            # The floor lets a series that has been constant start to move.
            scale = max(squares[m] / count, surprise / 400, 1e-300)
            tail = (1 + surprise / (scale * df)) ** (df + 1)
            likelihood[m] = MEMORY * likelihood[m] - math.log(variance[m] * scale * tail) / 2
            if settled:
                surprise = min(surprise, 16 * scale)
        squares[m] = VARIANCE_MEMORY * squares[m] + surprise
    if settled:
        outliers = filters.outliers[row]
        for m in range(len(errors)):
            bound = OUTLIER * math.sqrt(variance[m] * squares[m] / (VARIANCE_MEMORY * count + 1))
            side = 0.0 if abs(errors[m]) <= bound else math.copysign(1.0, errors[m])
            outliers[m] = outliers[m] + side if outliers[m] * side > 0 else side
            if 0 < abs(outliers[m]) < SHIFT:
                errors[m] = side * bound


@kernel()
def model_weights(models: Models, likelihood: Floats) -> Floats:
    weights, best, whole = np.empty(len(likelihood)), -np.inf, 0.0
    for m in range(len(weights)):
        weights[m] = TEMPERING * likelihood[m] + models.log_prior[m]
        best = max(best, weights[m])
    for m in range(len(weights)):
        weights[m] = math.exp(weights[m] - best)
        whole += weights[m]
    for m in range(len(weights)):
        weights[m] /= whole
    return weights


@kernel()
def average(models: Models, state: Floats, weights: Floats, age: int, ahead: Floats) -> None:
    """Fills `ahead` with the weighted forecasts from a state that has seen this age."""
    level, trend, transient = state[LEVEL].copy(), state[TREND].copy(), state[TRANSIENT].copy()
    for step in range(len(ahead)):
        season = state[SEASONS + (age + 1 + step) % (len(state) - SEASONS)]
        total = 0.0
        for m in range(len(weights)):
            total += weights[m] * (level[m] + transient[m] + season[m])
            trend[m] *= models.damping[m]
            level[m] += trend[m]
            transient[m] *= models.fading[m]
        ahead[step] = total


@kernel((MODELS, BATCH, f8[:, :, ::1]))
def _filter(models: Models, batch: Batch, forecasts: Floats) -> None:
    """Takes the batch through its ages, and forecasts from each."""
    filters, gains = batch.filters, batch.gains
    errors = np.empty(len(models.damping))
    for row, unit in enumerate(batch.units):
        state, first = filters.state[row], batch.starts[unit] + batch.age
        for i, value in enumerate(batch.series[unit, first : first + len(gains.gain)]):
            predict(models, state, batch.age + i, value, errors)
            if not math.isnan(value):
                score(filters, row, errors, gains.variance[i])
                correct(state, gains.gain[i], errors)
            weights = model_weights(models, filters.likelihood[row])
            average(models, state, weights, batch.age + i, forecasts[:, first + i, unit])
