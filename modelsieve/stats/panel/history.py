"""Summaries of the past. Periods run along the first axis, and NaN is a missing value.

Entry t of whatever these return depends on entries up to t alone. That is what lets one pass
make the forecasts of every origin without seeing the future.
"""

import math

import numpy as np
from numba import f8, i8, types

from modelsieve.stats.kernel import Bools, Floats, Ints, kernel


def any_floats(dimensions: int) -> types.Array:
    """Return the type of a kernel's argument that takes any view, a broadcast one too."""
    return types.Array(f8, dimensions, "A", readonly=True)


def lagged(values: Floats, lag: int = 1) -> Floats:
    """Return what came `lag` periods earlier."""
    shifted = np.empty(values.shape)
    shifted[:lag] = np.nan
    shifted[lag:] = values[: max(len(values) - lag, 0)]
    return shifted


def led(values: Floats, lead: int) -> Floats:
    """Return what came `lead` periods later. This alone sees the future, to score forecasts."""
    return lagged(values[::-1], lead)[::-1]


def filled(values: Floats, otherwise: Floats | float = 0.0) -> Floats:
    """Return the values, with `otherwise` where they are missing."""
    return np.where(np.isnan(values), otherwise, values)


def last_seen(values: Floats) -> Ints:
    """Return the latest period with a value, or −1."""
    periods = np.arange(len(values)).reshape(-1, *[1] * (values.ndim - 1))
    return np.maximum.accumulate(np.where(np.isnan(values), -1, periods))


def latest(values: Floats) -> Floats:
    """Return the values, each carried on through the gap that follows it."""
    return np.take_along_axis(values, np.maximum(last_seen(values), 0), axis=0)


def unit_median(values: Floats) -> Floats:
    """Return the median along the second axis, of the values that are there."""
    ordered = np.sort(values, axis=1)
    count = np.count_nonzero(~np.isnan(values), axis=1, keepdims=True)
    low, high = (np.take_along_axis(ordered, at, 1) for at in ((count - 1) // 2, count // 2))
    return np.asarray((low + high)[:, 0] / 2)


def unit_mean(values: Floats) -> Floats:
    """Return the mean along the second axis, of the values that are there."""
    (periods, units), others = values.shape[:2], values.shape[2:]
    means = np.empty((periods, math.prod(others)))
    _fill_means(values.reshape(periods, units, means.shape[1]), means)
    return means.reshape(periods, *others)


@kernel((any_floats(3), f8[:, ::1]), exact=True)
def _fill_means(values: Floats, means: Floats) -> None:
    for t in range(len(values)):
        for j in range(values.shape[2]):
            total = count = 0.0
            for unit in range(values.shape[1]):
                if not math.isnan(values[t, unit, j]):
                    total, count = total + values[t, unit, j], count + 1
            means[t, j] = total / count


def discounted_sum(values: Floats, keep: float, lag: int = 1) -> Floats:
    """Return sₜ = vₜ + keep · sₜ₋ₗ, in which a missing v counts as zero."""
    sums = np.zeros(values.shape)
    _accumulate(values.reshape(len(values), -1), keep, lag, sums.reshape(len(values), -1))
    return sums


def discounted_count(values: Floats, keep: float, lag: int = 1) -> Floats:
    """Return the discounted sum of 1 for each value that is there."""
    return discounted_sum((~np.isnan(values)).astype(float), keep, lag)


@kernel((any_floats(2), f8, i8, f8[:, ::1]), exact=True)
def _accumulate(values: Floats, keep: float, lag: int, sums: Floats) -> None:
    for t in range(len(sums)):
        for i in range(values.shape[1]):
            if not math.isnan(values[t, i]):
                sums[t, i] = values[t, i]
            if t >= lag:
                sums[t, i] += keep * sums[t - lag, i]


def discounted_mean(
    values: Floats, keep: float, prior: Floats | float = 0.0, strength: float = 0.0, lag: int = 1
) -> Floats:
    """Return the mean with weights keepᵃᵍᵉ, and `prior` as a further value of weight `strength`.

    Before there is any value it is `prior`, whatever its strength.
    """
    total, count = discounted_sum(values, keep, lag), discounted_count(values, keep, lag)
    if strength:
        return np.asarray((total + strength * prior) / (count + strength))
    return np.where(count > 1e-200, total / np.maximum(count, 1e-200), prior)


def same_season(values: Floats, horizon: int, cycle: int) -> Floats:
    """Return the latest entry in the season of each step ahead, as (steps, origins, ...)."""
    return np.stack([lagged(values, -step % cycle) for step in range(1, horizon + 1)])


def seasons_ahead(seasonal: Floats, step: int, cycle: int) -> Floats:
    """Return the sum over the next `step` periods of the latest value in each one's season."""
    known, total = filled(seasonal), np.zeros(seasonal.shape)
    for ahead in range(1, step + 1):
        lag = -ahead % cycle
        total[lag:] += known[: max(len(known) - lag, 0)]
    return total


def never_negative(y: Floats) -> Bools:
    """Return whether no unit has had a value below zero so far, as (periods, 1)."""
    return np.asarray(np.cumsum((y < 0).any(axis=1)) == 0)[:, None]


def often_zero(y: Floats) -> Bools:
    """Return where a unit has never been negative, and has lately been zero 1 time in 10."""
    zeros = discounted_mean(np.where(np.isnan(y), np.nan, y == 0), 0.98)
    return np.asarray((zeros > 0.1) & (np.cumsum(y < 0, axis=0) == 0))


def intermittent(y: Floats, cycle: int) -> Bools:
    """Return where a unit is often zero, and not just in its empty seasons.

    Such a unit's median is often zero, so it is forecast by its mean and judged by squared errors.
    """
    sparse = often_zero(y)
    if not sparse.any():
        return sparse
    before = lagged(y, cycle)
    foreseen, unforeseen = (discounted_sum(y * was, 0.98) for was in (before > 0, before == 0))
    return np.asarray(sparse & (unforeseen >= 0.1 * foreseen))


def in_logs(y: Floats) -> Bools:
    """Return where a unit is modelled in logs.

    That is where it is not often zero, its latest three values are positive, and the panel has
    had few negative ones.
    """
    negative, seen = (np.cumsum(cells.sum(axis=1))[:, None] for cells in (y < 0, ~np.isnan(y)))
    last_below = last_seen(np.where(y <= 0, 0.0, np.nan))
    positive = (last_below < 0) | (last_seen(y) - last_below >= 3)
    return np.asarray(positive & (negative <= 0.1 * seen) & ~often_zero(y))


def sum_of_alike(values: Floats, marked: Bools) -> Floats:
    """Return for each unit the sum over those that are `marked` as it is. Units run last."""
    if not marked.any():
        return np.asarray(values.sum(axis=-1, keepdims=True))
    some, others = ((values * alike).sum(axis=-1, keepdims=True) for alike in (marked, ~marked))
    return np.asarray(np.where(marked, some, others))


def floored(y: Floats, forecasts: Floats) -> Floats:
    """Raise negative forecasts to 0, if the response has never been negative."""
    return np.asarray(np.maximum(forecasts, np.where(never_negative(y), 0.0, -np.inf)))


def levels_and_logs(y: Floats) -> Floats:
    """Return y beside its log, as twice the units, so that the two share their filters' gains."""
    return np.hstack((y, log(y)))


def on_own_scale(y: Floats, forecasts: Floats) -> tuple[Floats, Floats]:
    """Split forecasts of `levels_and_logs` into two of y. The logs' is NaN where unsuited."""
    levels, logs = np.split(forecasts, 2, axis=2)
    return floored(y, levels), np.where(in_logs(y), np.exp(logs), np.nan)


def magnitude(y: Floats) -> Floats:
    """Return the size of each unit's recent values, or the other units' if they are all zero."""
    own = discounted_mean(np.abs(y), 0.95, np.nan)
    return np.where(own > 0, own, unit_mean(own)[:, None])


def log(values: Floats) -> Floats:
    """Return the logarithm, or NaN where a value is not positive."""
    return np.log(np.where(values > 0, values, np.nan))


def share(top: Floats, bottom: Floats) -> Floats:
    """Return top / bottom, or 0 where the bottom is not positive."""
    return top / np.where(bottom > 0, bottom, np.inf)
