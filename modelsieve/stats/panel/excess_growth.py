"""Forecasts of how much faster than the rest a unit will grow.

They come from a few ridge regressions, each pooled over the units and the past periods.
"""

import math
from dataclasses import dataclass

import numpy as np

from modelsieve.stats import lapack
from modelsieve.stats.kernel import Floats, Ints, Progress, kernel, lean
from modelsieve.stats.panel.history import (
    discounted_mean,
    discounted_sum,
    filled,
    lagged,
    latest,
    log,
    seasons_ahead,
    share,
    unit_mean,
    unit_median,
)

# Each regression's penalties on the unit's own past and on the predictors, counted in rows.
PENALTIES = np.array([(40.0, 600.0), (20.0, 150.0), (5.0, 40.0)])
# The share of the earlier rows' weight that each period keeps.
MEMORY = 0.9
# Features are clipped at this many times their typical size.
WINSOR = 2.0
_CELLS_AT_ONCE, _WORK_AT_ONCE = 2_000_000, 10_000_000


@dataclass(frozen=True)
class Past:
    """A Past holds what is known of each unit at each origin, as (periods, units) arrays.

    `level` is the unit's latest value net of common growth, and `deviation` is that less its recent
    mean. `volatility` is the typical size of its excess growth, and `spread`, one per period, is
    that of all units. `features` has a last axis: `n_own` columns from the unit's own past, and
    then the predictors'. The last of its own are set for each step from the `seasonal` series.
    """

    level: Floats
    deviation: Floats
    volatility: Floats
    spread: Floats
    seasonal: list[Floats]
    features: Floats
    n_own: int

    @classmethod
    def of(cls, net: Floats, x: Floats, cycle: int, progress: Progress) -> "Past":
        """Summarise `net`, the response less the common growth so far, and the predictors `x`."""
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
        own = [
            last,
            discounted_mean(winsorised, 0.85, 0, 1),  # Recent growth.
            deviation,
            net - unit_median(np.stack([lagged(net, lag) for lag in range(3)], axis=1)),  # A spike.
            previous,
            discounted_mean(winsorised, 0.97, 0, 3),  # Long-run growth.
            excess - last,  # What was clipped off the last growth.
            last * (persistence - unit_mean(np.where(np.isnan(net), np.nan, persistence))[:, None]),
            standing * spread[:, None],  # Whether small units catch up.
        ]
        seasonal = []
        if cycle > 1:
            steps = np.nan_to_num(deviation - lagged(deviation))
            seasonal = [last, *(discounted_mean(v, 0.85, 0, 1, cycle) for v in (excess, steps))]
        n_own = len(own) + len(seasonal)
        features = np.empty((*net.shape, n_own + 2 * x.shape[2]))
        features[:, :, : len(own)] = filled(np.stack(own, axis=2))
        _fill_predictors(x, features[:, :, n_own:], progress)
        features[:, :, n_own:] *= spread[:, None, None]
        return cls(level, deviation, volatility, spread, seasonal, features, n_own)


def _fill_predictors(x: Floats, features: Floats, progress: Progress) -> None:
    """Fill `features` with how a unit's change in each predictor stands, and then its level.

    The change is 2(x − x′)/(|x| + |x′|), which is close to that of the log and serves any sign.
    """
    periods, units, columns = x.shape
    changes, levels = features[:, :, :columns], features[:, :, columns:]
    width = max(1, _CELLS_AT_ONCE // (periods * units))
    for start in range(0, columns, width):
        progress(start, columns)
        block = np.s_[:, :, start : start + width]
        now, before = x[block], lagged(x[block])
        changes[block] = _standing(share(2 * (now - before), abs(now) + abs(before)))
        levels[block] = _standing(log(now))


def _standing(values: Floats) -> Floats:
    """Return the winsorised distances from the units' median, in typical ones; 0 if unknown."""
    distance = values - unit_median(values)[:, None]
    typical = discounted_mean(unit_mean(np.abs(distance)), 0.7)
    # The floor keeps rounding noise in a value that all units share from counting.
    distance /= np.maximum(typical, 1e-9)[:, None]
    return np.clip(filled(distance), -WINSOR, WINSOR)


def excess_forecasts(
    past: Past, change: Floats, step: int, cycle: int, progress: Progress
) -> Floats:
    """Forecast the excess growth of the next `step` periods, as (origins, units, regressions).

    `change` is the growth over the `step` periods up to each period.
    """
    features = past.features
    for column, series in enumerate(past.seasonal, past.n_own - len(past.seasonal)):
        features[:, :, column] = seasons_ahead(series, step, cycle)
    # Before any evidence: some growth carries on, and some of a deviation is undone.
    prior = np.array([0.2, 0.25 * step, -0.15])
    by_prior = features[:, :, : len(prior)] @ prior
    surprise = change - unit_median(change)[:, None] - lagged(by_prior, step)
    forecasts = by_prior[:, :, None] + features @ _slopes(past, surprise, step, progress).mT
    # However odd a unit's features, it is not sent far beyond its recent range of levels.
    reach = WINSOR * step * discounted_mean(np.abs(features[:, :, 0]), 0.8, past.spread[:, None], 3)
    back = -filled(past.deviation)
    low, high = np.minimum(back, 0) - reach, np.maximum(back, 0) + reach
    return np.asarray(np.clip(forecasts, low[:, :, None], high[:, :, None]))


def _slopes(past: Past, y: Floats, step: int, progress: Progress) -> Floats:
    """Regress y on the features `step` periods before it, from each origin.

    The result is (origins, regressions, features). A period that has under two units, or that
    overflows, leaves the slopes as they were.
    """
    periods, units, width = past.features.shape
    usable = (lagged(past.spread, step) > 0) & (np.count_nonzero(~np.isnan(y), axis=1) > 1)
    usable[: step + 1] = False
    ends = np.flatnonzero(usable)
    arrays = past.features, past.volatility, np.ascontiguousarray(y)
    penalties = np.repeat(PENALTIES, (past.n_own, width - past.n_own), axis=1)
    gram, system = np.zeros((2, width + 1, width + 1))
    scratch = system, np.empty((units, width + 1)), np.empty((2, units))
    slopes = np.zeros((1 + len(ends), len(PENALTIES), width))
    stride = 1 + _WORK_AT_ONCE // (width**2 * (width + units))
    for first in range(0, len(ends), stride):
        progress(first, len(ends))
        some = ends[first : first + stride]
        _regress(*arrays, step, some, penalties, gram, slopes[first:], *scratch)
    slopes[~np.isfinite(slopes).all(axis=(1, 2))] = np.nan
    return np.asarray(latest(slopes)[ends.searchsorted(np.arange(periods), "right")])


@lean()
def _weigh_rows(
    x: Floats, y: Floats, scale: Floats, slopes: Floats, rows: Floats, scratch: Floats
) -> int:
    """Fill `rows` with the weighted [x, y] of the units that have a y, and return their number.

    Each is divided by its scale, and has the weight 1 / |its miss|, as in a step towards least
    absolute deviations.
    """
    misses, ordered, n, width = scratch[0], scratch[1], 0, len(slopes)
    for unit in range(len(y)):
        if not math.isnan(y[unit]):
            fitted, inverse = 0.0, 1 / scale[unit]
            for j in range(width):
                rows[n, j] = x[unit, j] * inverse
                fitted += rows[n, j] * slopes[j]
            rows[n, width] = y[unit] * inverse
            misses[n] = ordered[n] = abs(rows[n, width] - fitted)
            n += 1
    lapack.sort(ordered, n)
    median = (ordered[(n - 1) // 2] + ordered[n // 2]) / 2
    least, total, squares = max(1.5 * median, 1e-3), 0.0, 0.0
    for i in range(n):
        weight = 1 / max(misses[i], least)
        total += weight
        squares += weight * misses[i] * misses[i]
    for i in range(n):
        # A period of upheaval, such as a change of definition, says little about the next.
        factor = math.sqrt(n / (max(misses[i], least) * max(total, squares)))
        for j in range(width + 1):
            rows[i, j] *= factor
    return n


@kernel(
    "(f8[:, :, ::1], f8[:, ::1], f8[:, ::1], i8, i8[::1], f8[:, ::1], f8[:, ::1], f8[:, :, ::1],"
    " f8[:, ::1], f8[:, ::1], f8[:, ::1])"
)
def _regress(
    features: Floats,
    volatility: Floats,
    y: Floats,
    step: int,
    ends: Ints,
    penalties: Floats,
    gram: Floats,
    slopes: Floats,
    system: Floats,
    rows: Floats,
    scratch: Floats,
) -> None:
    """Add each period of `ends` to `gram`, the products of [x, y], and solve for the next slopes.

    The slopes before it, those of the middle penalty, give a period's weights.
    """
    width = features.shape[2]
    for i in range(len(ends)):
        origin = ends[i] - step
        n = _weigh_rows(
            features[origin], y[ends[i]], volatility[origin], slopes[i, 1], rows, scratch
        )
        lapack.add_gram(gram, MEMORY, rows, n)
        for k in range(len(penalties)):
            solution = slopes[i + 1, k]
            for j in range(width):
                for m in range(j):
                    system[j, m] = gram[j, m]
                # A share of the diagonal keeps it definite whatever the features' sizes.
                system[j, j] = (1 + 1e-9) * gram[j, j] + penalties[k, j]
                solution[j] = gram[width, j]
            if not lapack.cholesky(system, width):
                solution[0] = math.nan
            lapack.forward_solve(system, width, solution)
            lapack.back_solve(system, width, solution)
