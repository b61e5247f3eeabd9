"""Summaries of the past. Periods run along the first axis, and NaN is a missing value.

Entry t of whatever these return depends on entries up to t alone. That is what lets one pass
make the forecasts of every origin without seeing the future.
"""

import math

import numpy as np
from numba import b1, f8, i8, types

from modelsieve.stats.kernel import Bools, Floats, Ints, kernel


def any_floats(dimensions: int) -> types.Array:
    """The type of a kernel's argument that takes any view, a broadcast one too."""
    return types.Array(f8, dimensions, "A", readonly=True)


def lagged(values: Floats, lag: int = 1) -> Floats:
    shifted = np.empty(values.shape)
    shifted[:lag] = np.nan
    shifted[lag:] = values[: max(len(values) - lag, 0)]
    return shifted


def led(values: Floats, lead: int) -> Floats:
    """What came that many periods later. It alone sees the future, to score forecasts."""
    return lagged(values[::-1], lead)[::-1]


def filled(values: Floats, otherwise: Floats | float = 0.0) -> Floats:
    return np.where(np.isnan(values), otherwise, values)


def last_seen(values: Floats) -> Ints:
    """The latest period with a value, or −1."""
    periods = np.arange(len(values)).reshape(-1, *[1] * (values.ndim - 1))
    return np.maximum.accumulate(np.where(np.isnan(values), -1, periods))


def latest(values: Floats) -> Floats:
    return np.take_along_axis(values, np.maximum(last_seen(values), 0), axis=0)


def unit_median(values: Floats) -> Floats:
    """The median along the second axis, over the values that are there."""
    ordered = np.sort(values, axis=1)
    count = np.count_nonzero(~np.isnan(values), axis=1, keepdims=True)
    low, high = (np.take_along_axis(ordered, at, 1) for at in ((count - 1) // 2, count // 2))
    return np.asarray((low + high)[:, 0] / 2)


def unit_mean(values: Floats) -> Floats:
    """The mean along the second axis, over the values that are there."""
    (periods, units), others = values.shape[:2], values.shape[2:]
    means = _means(values.reshape(periods, units, math.prod(others)))
    return means.reshape(periods, *others)


@kernel((any_floats(3),), exact=True)
def _means(values: Floats) -> Floats:
    means = np.empty((len(values), values.shape[2]))
    for t in range(len(values)):
        for j in range(values.shape[2]):
            total, count = 0.0, 0
            for value in values[t, :, j]:
                if not math.isnan(value):
                    total, count = total + value, count + 1
            means[t, j] = total / count
    return means


def discounted_sum(values: Floats, keep: float, lag: int = 1) -> Floats:
    """sₜ = vₜ + keep · sₜ₋ₗ, a missing v counting as zero."""
    return _accumulate(values.reshape(len(values), -1), keep, lag, False).reshape(values.shape)


def discounted_count(values: Floats, keep: float, lag: int = 1) -> Floats:
    """That sum, with 1 for each value that is there."""
    return _accumulate(values.reshape(len(values), -1), keep, lag, True).reshape(values.shape)


@kernel((any_floats(2), f8, i8, b1), exact=True)
def _accumulate(values: Floats, keep: float, lag: int, counting: bool) -> Floats:
    sums = np.zeros(values.shape)
    for t in range(len(sums)):
        for i in range(values.shape[1]):
            if not math.isnan(values[t, i]):
                sums[t, i] = 1.0 if counting else values[t, i]
            if t >= lag:
                sums[t, i] += keep * sums[t - lag, i]
    return sums


def discounted_mean(
    values: Floats, keep: float, prior: Floats | float = 0.0, strength: float = 0.0, lag: int = 1
) -> Floats:
    """The mean with weights keepᵃᵍᵉ, and `prior` as a further value of weight `strength`.

    Before there is any value it is `prior`, whatever its strength.
    """
    total, count = discounted_sum(values, keep, lag), discounted_count(values, keep, lag)
    if strength:
        return np.asarray((total + strength * prior) / (count + strength))
    return np.where(count > 1e-200, total / np.maximum(count, 1e-200), prior)


def same_season(values: Floats, horizon: int, cycle: int) -> Floats:
    """As (steps, origins, ...): the entry of the latest period in the season of each step ahead."""
    return np.stack([lagged(values, -step % cycle) for step in range(1, horizon + 1)])


def never_negative(y: Floats) -> Bools:
    """Whether no unit has had a value below zero so far, as (periods, 1)."""
    return np.asarray(np.cumsum((y < 0).any(axis=1)) == 0)[:, None]


def in_logs(y: Floats) -> Bools:
    """Where a unit is modelled in logs: its recent values are positive, as nearly all have been.

    Zeros in other units do not count against it, but negative values do.
    """
    seen, below = np.cumsum(~np.isnan(y), axis=0), np.cumsum(y <= 0, axis=0)
    in_panel = below.sum(axis=1, keepdims=True) <= 0.1 * seen.sum(axis=1, keepdims=True)
    in_unit = (below <= 0.1 * seen) & never_negative(y)
    last_below = last_seen(np.where(y <= 0, 0.0, np.nan))
    return np.asarray((in_panel | in_unit) & ((last_below < 0) | (last_seen(y) - last_below >= 3)))


def floored(y: Floats, forecasts: Floats) -> Floats:
    """A response that has never been negative gets no negative forecast."""
    return np.asarray(np.maximum(forecasts, np.where(never_negative(y), 0.0, -np.inf)))


def levels_and_logs(y: Floats) -> Floats:
    """Side by side, as twice the units, so that a unit's two series share their filters' gains."""
    return np.hstack((y, log(y)))


def on_own_scale(y: Floats, forecasts: Floats) -> tuple[Floats, Floats]:
    """Forecasts of `levels_and_logs` as two of y, the second NaN where logs do not suit."""
    levels, logs = np.split(forecasts, 2, axis=2)
    return floored(y, levels), np.where(in_logs(y), np.exp(logs), np.nan)


def magnitude(y: Floats) -> Floats:
    """The size of each unit's recent values; where they are all zero, that of the other units."""
    own = discounted_mean(np.abs(y), 0.95, np.nan)
    return np.where(own > 0, own, unit_mean(own)[:, None])


def log(values: Floats) -> Floats:
    """NaN where there is none."""
    return np.log(np.where(values > 0, values, np.nan))


def share(top: Floats, bottom: Floats) -> Floats:
    """top / bottom, or 0 where the bottom is not positive."""
    return top / np.where(bottom > 0, bottom, np.inf)
