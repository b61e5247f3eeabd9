"""Prediction intervals from a method's own errors at earlier origins.

An error is measured as the width of the interval that would just have held it, relative to the
forecast where the unit is modelled in logs, and otherwise to the unit's magnitude. Divided by the
size that was expected of it at the time, it is a score. A quantile of the scores of all units at
recent origins turns the size expected now into a width, which rises from step to step.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from modelsieve.stats.kernel import Bools, Floats, Ints, Progress, no_progress
from modelsieve.stats.panel.history import (
    discounted_mean,
    discounted_sum,
    in_logs,
    lagged,
    last_seen,
    led,
    magnitude,
    never_negative,
    share,
    unit_mean,
)

# What each period keeps of the errors' sizes, and of their scores.
SIZE_MEMORY, SCORE_MEMORY = 0.9, 0.94
# Errors grow as this power of the step, until the backtest shows otherwise.
GROWTH = 0.65
# Scores are counted in bins that are even in s / (s + 3), with some from Student's t to start.
_BINS = 127
_EDGES = 3 * np.arange(_BINS + 1) / (_BINS + 0.01 - np.arange(_BINS + 1))
_PRIOR_SCORES = 10 * (2 * stdtr(4, _EDGES) - 1)


class Scales(NamedTuple):
    """What every method's intervals need to know of each (origin, unit).

    `seasoned` is the first origin with a whole cycle behind it.
    """

    logged: Bools
    magnitude: Floats
    floor: Floats
    unseen: Ints
    cycle: int
    seasoned: int

    @classmethod
    def of(cls, y: Floats, cycle: int) -> "Scales":
        unseen = np.arange(len(y))[:, None] - last_seen(y)
        floor, first = np.where(never_negative(y), 0.0, -np.inf), np.isnan(y).all(axis=1).argmin()
        return cls(in_logs(y), magnitude(y), floor, unseen, cycle, int(first) + cycle - 1)


class _Shape(NamedTuple):
    """Where an interval lies around its forecast: evenly, or if `skewed` evenly in square roots.

    Logarithms would be the natural scale, but one dip toward zero would then send the upper end
    out of sight. What the floor cuts off is added to the upper end.
    """

    forecast: Floats
    skewed: Bools
    floor: Floats

    def lower(self, width: Floats) -> Floats:
        in_roots = self.forecast * np.maximum(1 - width / (4 * self.forecast), 0) ** 2
        return np.where(self.skewed, in_roots, np.maximum(self.forecast - width / 2, self.floor))

    def width_to_hold(self, actual: Floats) -> Floats:
        roots = np.sqrt(self.forecast * np.maximum(actual, 0))
        width = np.where(self.skewed, 4 * (roots - self.forecast), 2 * (actual - self.forecast))
        floored = actual > np.where(self.skewed, 4, 2) * self.forecast
        return np.where(floored & (self.skewed | (self.floor == 0)), actual, np.abs(width))


def intervals(
    y: Floats, scales: Scales, forecasts: Floats, confidence: float, progress: Progress
) -> tuple[Floats, Floats]:
    """Bounds for (steps, origins, units) forecasts; NaN until there is an earlier error.

    Errors made before the seasons had been seen are larger than the later ones. They serve only
    while those are so few that they would give a wider interval still.
    """
    lower, upper = _bounds(y, scales, forecasts, confidence, progress)
    if scales.cycle > 1:
        first_known = int(np.append(~np.isnan(lower).all(axis=(0, 2)), True).argmax())
        early = slice(first_known + 2 * scales.cycle)
        young = y[early], Scales.of(y[early], 1), forecasts[:, early]
        low, high = _bounds(*young, confidence, no_progress)
        narrower = ~(upper[:, early] - lower[:, early] <= high - low)
        np.copyto(lower[:, early], low, where=narrower)
        np.copyto(upper[:, early], high, where=narrower)
    return lower, upper


@np.errstate(all="ignore")
def _bounds(
    y: Floats, scales: Scales, forecasts: Floats, confidence: float, progress: Progress
) -> tuple[Floats, Floats]:
    lower, upper = np.empty((2, *forecasts.shape))
    width, growth = np.full(y.shape, np.nan), np.ones(len(y))
    for step, forecast in enumerate(forecasts, 1):
        progress(step - 1, len(forecasts))
        floor = np.where(forecast >= 0, scales.floor, -np.inf)
        shape = _Shape(forecast, scales.logged & (forecast > 0), floor)
        size = np.where(shape.skewed, forecast, scales.magnitude)
        needed = shape.width_to_hold(np.where(scales.unseen == 0, led(y, step), np.nan))
        needed[: scales.seasoned] = np.nan
        errors = share(needed, size)
        if step == 1:
            expected = first = _first_size(lagged(errors))
        else:
            growth, own_growth = _growth(lagged(errors / first, step), growth, step)
            expected = first * own_growth
        # What the step before would have held is held whatever the quantile.
        scores = lagged(np.where(needed <= width, 0.0, errors / expected), step)
        known = lagged(errors, step)
        multiple = _quantile(scores, confidence, step) * _doubt(known, step)
        relative = np.minimum(expected * multiple[:, None], _ceiling(known, confidence, step))
        # A unit last seen some periods ago is forecast that much further ahead.
        stretch = (1 + scales.unseen / step) ** GROWTH
        width = np.fmax(1.001 * width, size * relative * stretch)
        lower[step - 1] = shape.lower(width)
        upper[step - 1] = np.maximum(lower[step - 1] + width, forecast)
    overflown = ~np.isfinite(upper)
    lower[overflown] = upper[overflown] = np.nan
    return lower, upper


def _first_size(errors: Floats) -> Floats:
    """The size to expect one step ahead: the panel's lately, times how erratic the unit is."""
    typical = unit_mean(errors)
    erratic = discounted_mean(share(errors, typical[:, None]), SIZE_MEMORY, 1.0, 2.0)
    return np.asarray(erratic * discounted_mean(typical, SIZE_MEMORY, np.nan)[:, None])


def _growth(ratios: Floats, before: Floats, step: int) -> tuple[Floats, Floats]:
    """How many times the first step's size to expect, in the panel and in each unit.

    The panel's is shrunk toward that of the step `before`, and a unit's toward the panel's.
    """
    ratios = np.where(np.isfinite(ratios), np.minimum(ratios, 4 * step**0.75), np.nan)
    prior = before * (step / (step - 1)) ** GROWTH
    in_panel = discounted_mean(unit_mean(ratios), SIZE_MEMORY, prior, 3.0)
    return in_panel, discounted_mean(ratios, SIZE_MEMORY, in_panel[:, None], 12 * step**0.5)


def _doubt(errors: Floats, step: int) -> Floats:
    """Units share shocks, so a few origins show less than their count of errors suggests."""
    origins = np.cumsum(~np.isnan(errors).all(axis=1))
    return np.asarray(1 + (1.3 + 1.5 * np.log(step)) / (1 + origins) ** 1.5)


def _ceiling(errors: Floats, confidence: float, step: int) -> Floats:
    """Once errors are many, no interval need be much wider than would have held them all."""
    count = np.cumsum(np.count_nonzero(~np.isnan(errors), axis=1)) / step**0.5
    origins = np.cumsum(~np.isnan(errors).all(axis=1))
    largest = np.fmax.accumulate(np.fmax.reduce(errors, axis=1))
    margin = 1 + 1 / (count * (1 - confidence))
    return np.where(origins >= 12, largest * margin, np.inf)[:, None]


def _quantile(scores: Floats, confidence: float, step: int) -> Floats:
    """At each origin, of the scores so far. Those that share shocks count for less."""
    known = np.isfinite(scores)
    bins = np.minimum((_BINS * scores / (scores + 3))[known].astype(np.int64), _BINS - 1) + 1
    origins = np.arange(len(scores))
    counts = np.count_nonzero(known, axis=1)
    places = np.repeat(origins, counts) * (_BINS + 1) + bins
    weights = np.bincount(places, minlength=len(scores) * (_BINS + 1)).reshape(len(scores), -1)
    weights = weights / (np.maximum(counts, 1) ** 0.3 * step**0.5)[:, None]
    below = np.cumsum(discounted_sum(weights, SCORE_MEMORY), axis=1) + _PRIOR_SCORES
    wanted = confidence * below[:, -1]
    at = np.count_nonzero(below < wanted[:, None], axis=1)
    part = (wanted - below[origins, at - 1]) / (below[origins, at] - below[origins, at - 1])
    # A shock gives large scores and raises the size expected next, and must not count twice.
    most = 3 * stdtrit(4, (1 + confidence) / 2)
    return np.asarray(np.minimum(_EDGES[at - 1] + part * (_EDGES[at] - _EDGES[at - 1]), most))
