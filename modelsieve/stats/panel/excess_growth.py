"""Forecasts of how much faster than the rest a unit will grow, by ridge regressions pooled over
units and past periods."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import f8, i8

from modelsieve.stats.kernel import Floats, Progress, kernel, record
from modelsieve.stats.panel.common_growth import ahead
from modelsieve.stats.panel.history import (
    discounted_mean,
    discounted_sum,
    filled,
    lagged,
    latest,
    log,
    share,
    unit_mean,
    unit_median,
)

# Each regression's penalties on the unit's own past and on the predictors, counted in rows.
PENALTIES = np.array([(40.0, 600.0), (20.0, 150.0), (5.0, 40.0)])
MEMORY = 0.9
WINSOR = 2.0
_BLOCK_CELLS, _WORK_A_CALL = 2_000_000, 10_000_000


@dataclass(frozen=True)
class Past:
    """What is known of each unit at each origin, as (periods, units) arrays.

    `level` is its latest value net of common growth, and `deviation` that less its recent mean.
    `volatility` is the typical size of its excess growth, and `spread`, one per period, that of
    all units.
    """

    level: Floats
    deviation: Floats
    volatility: Floats
    spread: Floats
    features: list[Floats]
    seasonal: list[Floats]

    @classmethod
    def of(cls, net: Floats, cycle: int) -> "Past":
        """`net` is the response less the common growth so far."""
        excess, level = net - lagged(net), latest(net)
        size = np.abs(excess)
        spread = discounted_mean((unit_median(size) + unit_mean(size)) / 2, 0.7)
        volatility = discounted_mean(size, 0.8, spread[:, None], 3)
        before = lagged(volatility)
        bound = WINSOR * np.where(before > 0, before, volatility)
        winsorised = np.clip(excess, -bound, bound)
        last = filled(winsorised)
        previous = filled(lagged(last))
        persistence = share(
            discounted_sum(last * previous, MEMORY),
            discounted_sum((last**2 + previous**2) / 2, MEMORY) + 3 * volatility**2,
        )
        standing = level - unit_median(level)[:, None]
        standing = np.clip(share(standing, unit_mean(np.abs(standing))[:, None]), -3, 3)
        deviation = net - discounted_mean(net, 0.85)
        features = [
            last,
            discounted_mean(winsorised, 0.85, 0, 1),
            deviation,
            net - unit_median(np.stack([lagged(net, lag) for lag in range(3)], axis=1)),
            previous,
            discounted_mean(winsorised, 0.97, 0, 3),
            excess - last,
            last * (persistence - unit_mean(np.where(np.isnan(net), np.nan, persistence))[:, None]),
            standing * spread[:, None],
        ]
        seasonal = []
        if cycle > 1:
            steps = np.nan_to_num(deviation - lagged(deviation))
            seasonal = [last, *(discounted_mean(v, 0.85, 0, 1, cycle) for v in (excess, steps))]
        return cls(level, deviation, volatility, spread, features, seasonal)


class Rows(NamedTuple):
    """By period and unit: the features, what scales them, and the excess growth up to then."""

    own: Floats
    predictors: Floats
    spread: Floats
    volatility: Floats
    target: Floats


class Ridges(NamedTuple):
    """The normal equations so far, about `prior`, and each regression's penalties and slopes."""

    prior: Floats
    penalties: Floats
    gram: Floats
    moments: Floats
    slopes: Floats


_ROWS = record(
    Rows,
    own=f8[:, :, ::1],
    predictors=f8[:, :, ::1],
    spread=f8[::1],
    volatility=f8[:, ::1],
    target=f8[:, ::1],
)
_RIDGES = record(
    Ridges, prior=f8[::1], penalties=f8[:, ::1], gram=f8[:, ::1], moments=f8[::1], slopes=f8[:, ::1]
)


def predictor_features(x: Floats, progress: Progress) -> Floats:
    """How each unit's change in each predictor, and its level, stand among the units' own.

    The change is 2(x − x′)/(|x| + |x′|), which is close to that of the log and serves any sign.
    """
    periods, units, columns = x.shape
    features = np.empty((periods, units, 2, columns))
    width = max(1, _BLOCK_CELLS // (periods * units))
    for start in range(0, columns, width):
        progress(0, 1)
        block = slice(start, start + width)
        now, before = x[:, :, block], lagged(x[:, :, block])
        features[:, :, 0, block] = _standing(share(2 * (now - before), abs(now) + abs(before)))
        features[:, :, 1, block] = _standing(log(now))
    return features.reshape(periods, units, 2 * columns)


def _standing(values: Floats) -> Floats:
    """Distances from the units' median, in typical distances and winsorised; 0 where unknown."""
    distance = values - unit_median(values)[:, None]
    typical = discounted_mean(unit_mean(np.abs(distance)), 0.7)
    # The floor keeps rounding noise in a value that all units share from counting.
    distance /= np.maximum(typical, 1e-9)[:, None]
    return np.clip(filled(distance), -WINSOR, WINSOR)


def excess_forecasts(
    past: Past, predictors: Floats, change: Floats, step: int, cycle: int, progress: Progress
) -> Floats:
    """Of the next `step` periods, as (origins, units, regressions).

    `change` is the growth over the `step` periods up to each period. Each period adds its rows to
    the normal equations once, weighted as in a step towards least absolute deviations.
    """
    own = filled(np.stack([*past.features, *(ahead(s, step, cycle) for s in past.seasonal)], 2))
    target = change - unit_median(change)[:, None]
    widths = own.shape[2], predictors.shape[2]
    prior = np.zeros(sum(widths))
    # Before any evidence: some growth carries on, and some of a deviation is undone.
    prior[:3] = 0.2, 0.25 * step, -0.15
    rows = Rows(*map(np.ascontiguousarray, (own, predictors, past.spread, past.volatility, target)))
    ridges = Ridges(
        prior,
        penalties=np.repeat(PENALTIES, widths, axis=1),
        gram=np.zeros((len(prior), len(prior))),
        moments=np.zeros(len(prior)),
        slopes=np.tile(prior, (len(PENALTIES), 1)),
    )
    periods, units = target.shape
    forecasts = np.empty((periods, units, len(PENALTIES)))
    stride = 1 + _WORK_A_CALL // (len(prior) ** 2 * (len(prior) + units))
    for first in range(0, periods, stride):
        progress(first, periods)
        _regress(rows, ridges, step, first, forecasts[first : first + stride])
    # However odd a unit's features, it is not sent far beyond its recent range of levels.
    reach = WINSOR * step * discounted_mean(np.abs(own[:, :, 0]), 0.8, past.spread[:, None], 3)
    back = -filled(past.deviation)
    low, high = np.minimum(back, 0) - reach, np.maximum(back, 0) + reach
    return np.clip(forecasts, low[:, :, None], high[:, :, None])


@kernel(exact=True)
def _features(rows: Rows, t: int) -> Floats:
    _, units, own = rows.own.shape
    features = np.empty((units, own + rows.predictors.shape[2]))
    for unit in range(units):
        for j in range(own):
            features[unit, j] = rows.own[t, unit, j]
        for j, value in enumerate(rows.predictors[t, unit]):
            features[unit, own + j] = value * rows.spread[t]
    return features


@kernel(exact=True)
def _weighted(x: Floats, y: Floats, scale: Floats, slopes: Floats) -> tuple[Floats, Floats]:
    """The rows with a y, each over its scale and times the root of a weight of 1 / |its miss|."""
    known = [unit for unit in range(len(y)) if not math.isnan(y[unit])]
    n, width = len(known), len(slopes)
    misses, weights = np.empty(n), np.empty(n)
    for i, unit in enumerate(known):
        fitted = 0.0
        for j in range(width):
            fitted += x[unit, j] * slopes[j]
        misses[i] = abs(y[unit] - fitted) / scale[unit]
    least, total, squares = max(1.5 * np.median(misses), 1e-3), 0.0, 0.0
    for i in range(n):
        weights[i] = 1 / max(misses[i], least)
        total += weights[i]
        squares += weights[i] * misses[i] ** 2
    rows, targets = np.empty((n, width)), np.empty(n)
    for i, unit in enumerate(known):
        # A period of upheaval, such as a change of definition, says little about the next.
        factor = math.sqrt(weights[i] * n / max(total, squares)) / scale[unit]
        targets[i] = y[unit] * factor
        for j in range(width):
            rows[i, j] = x[unit, j] * factor
    return rows, targets


@kernel((_ROWS, _RIDGES, i8, i8, f8[:, :, ::1]), exact=True)
def _regress(rows: Rows, ridges: Ridges, step: int, first: int, forecasts: Floats) -> None:
    """Takes the regressions through the periods from `first`, and forecasts from each."""
    prior, penalties, gram, moments, slopes = ridges
    for t in range(first, first + len(forecasts)):
        target, origin = rows.target[t], t - step
        if origin > 0 and rows.spread[origin] > 0 and np.isnan(target).sum() < len(target) - 1:
            x, y = _weighted(_features(rows, origin), target, rows.volatility[origin], slopes[1])
            gram *= MEMORY
            gram += x.T @ x
            moments *= MEMORY
            moments += (y - x @ prior) @ x
            for k, penalty in enumerate(penalties):
                system = gram.copy()
                for j in range(len(prior)):
                    # A share of the diagonal keeps it solvable whatever the features' sizes.
                    system[j, j] += 1e-9 * gram[j, j] + penalty[j]
                if math.isfinite(system.sum() + moments.sum()):
                    np.add(prior, np.linalg.solve(system, moments), slopes[k])
        np.dot(_features(rows, t), slopes.T, forecasts[t - first])
