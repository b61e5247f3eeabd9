"""Prediction intervals from a method's own errors at earlier origins.

An error is measured as the width of the interval that would just have held it, relative to the
forecast where the unit is modelled in logs, and otherwise to the unit's magnitude. Divided by the
size that was expected of it at the time, it is a score. A quantile of the scores at recent origins
turns the size expected now into a width, which rises from step to step. Units that are often
zero pool their errors only with each other, and so do the rest.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from modelsieve.stats.kernel import Bools, Floats, Ints, Progress, kernel, no_progress
from modelsieve.stats.panel.history import (
    discounted_count,
    discounted_mean,
    discounted_sum,
    filled,
    in_logs,
    lagged,
    last_seen,
    led,
    magnitude,
    never_negative,
    often_zero,
    share,
    sum_of_alike,
)

# What each period keeps of the errors' sizes, and of their scores.
SIZE_MEMORY, SCORE_MEMORY = 0.9, 0.94
# The units alike count as this many of a unit's own errors.
PEERS_WEIGHT = 2.0
# Errors grow as this power of the step, until the backtest shows otherwise.
GROWTH = 0.65
# Scores are counted in bins that are even in s / (s + 3), with some from Student's t to start.
_BINS = 127
_EDGES = 3 * np.arange(_BINS + 1) / (_BINS + 0.01 - np.arange(_BINS + 1))
_PRIOR_WEIGHTS = 20 * np.diff(stdtr(4, _EDGES))


class IntervalScales(NamedTuple):
    """What every method's intervals need to know of each (origin, unit).

    `unseen` counts the periods since the unit's latest value. `first` is the first origin.
    """

    y: Floats
    logged: Bools
    often_zero: Bools
    magnitude: Floats
    never_negative: Bools
    unseen: Ints
    first: int

    @classmethod
    def of(cls, y: Floats) -> "IntervalScales":
        unseen = np.arange(len(y))[:, None] - last_seen(y)
        first = int(np.isnan(y).all(axis=1).argmin())
        return cls(y, in_logs(y), often_zero(y), magnitude(y), never_negative(y), unseen, first)

    def shapes(self, forecasts: Floats) -> "_Shapes":
        """Return the shapes of the intervals around one step's forecasts from the first origins."""
        origins = slice(len(forecasts))
        skewed = self.logged[origins] & (forecasts > 0)
        floored = skewed | (self.never_negative[origins] & (forecasts >= 0))
        return _Shapes(skewed, floored, np.where(skewed, forecasts, self.magnitude[origins]))


class _Shapes(NamedTuple):
    """Whether each interval is skewed, whether it stops at 0, and what its width is relative to.

    It lies evenly around its forecast, or if skewed evenly in square roots. Logarithms would be the
    natural scale, but one dip toward zero would then send the upper end out of sight. What zero
    cuts off is added to the upper end.
    """

    skewed: Bools
    floored: Bools
    size: Floats

    def width_to_hold(self, forecasts: Floats, actual: Floats) -> Floats:
        """Return the width of the interval that just holds the actual value."""
        roots = 2 * (np.sqrt(forecasts * np.maximum(actual, 0.0)) - forecasts)
        width = 2 * np.abs(np.where(self.skewed, roots, actual - forecasts))
        # An interval that reaches down to 0 grows upward only.
        np.copyto(width, actual, where=self.floored & (actual > (2 + 2 * self.skewed) * forecasts))
        return width

    def lower_end(self, forecasts: Floats, width: Floats) -> Floats:
        """Return where the interval of that width starts."""
        in_roots = forecasts * np.maximum(1 - width / (4 * forecasts), 0.0) ** 2
        lower = np.where(self.skewed, in_roots, forecasts - width / 2)
        return np.maximum(lower, 0.0, out=lower, where=self.floored)


def intervals(
    scales: IntervalScales, forecasts: Floats, cycle: int, confidence: float, progress: Progress
) -> tuple[Floats, Floats]:
    """Return bounds for (steps, origins, units) forecasts, or NaN until there is an earlier error.

    Errors made before the seasons had been seen are larger than the later ones. They serve only
    while the later ones are so few that they would give a wider interval still.
    """
    seasoned = scales._replace(first=scales.first + cycle - 1)
    lower, upper = _bounds(seasoned, forecasts, confidence, progress)
    if cycle > 1:
        first_known = int(np.append(~np.isnan(lower).all(axis=(0, 2)), True).argmax())
        early = slice(first_known + 2 * cycle)
        low, high = _bounds(scales, forecasts[:, early], confidence, no_progress)
        narrower = ~(upper[:, early] - lower[:, early] <= high - low)
        np.copyto(lower[:, early], low, where=narrower)
        np.copyto(upper[:, early], high, where=narrower)
    return lower, upper


@np.errstate(all="ignore")
def _bounds(
    scales: IntervalScales, forecasts: Floats, confidence: float, progress: Progress
) -> tuple[Floats, Floats]:
    """Return the bounds that the errors from the origin `scales.first` on give."""
    lower, upper = np.empty((2, *forecasts.shape))
    y, unseen = scales.y[: forecasts.shape[1]], scales.unseen[: forecasts.shape[1]]
    stale, sparse = np.nonzero(unseen), scales.often_zero[: len(y)]
    ignored = np.isnan(y)
    ignored[: scales.first] = True
    width, growth = np.full(y.shape, np.nan), np.ones((len(y), 1))
    # A shock gives large scores and raises the size expected next, and must not count twice.
    most = 3 * stdtrit(4, (1 + confidence) / 2)
    for step, forecast in enumerate(forecasts, 1):
        progress(step - 1, len(forecasts))
        shapes = scales.shapes(forecast)
        needed = shapes.width_to_hold(forecast, led(y, step))
        # Errors are compared as ratios, which would make much of mere rounding.
        needed[needed < 1e-12 * shapes.size] = 0.0
        needed[ignored] = np.nan
        errors = share(needed, shapes.size)
        known = lagged(errors, step)
        if step == 1:
            expected = first = _first_size(known, sparse)
        else:
            growth, own_growth = _growth(known / lagged(first, step), growth, sparse, step)
            expected = first * own_growth
        # What the step before would have held is held whatever the quantile.
        scores = lagged(np.where(needed <= width, 0.0, errors / expected), step)
        own = np.empty(y.shape)
        for alike in (kind for kind in (sparse, ~sparse) if kind.any()):
            pooled_scores, pooled_errors = (np.where(alike, v, np.nan) for v in (scores, known))
            multiple = np.minimum(_quantiles(pooled_scores, confidence, step), most)
            doubt, ceiling = _doubt_and_ceiling(pooled_errors, confidence, step)
            relative = np.minimum(expected * (multiple * doubt)[:, None], ceiling[:, None])
            np.copyto(own, shapes.size * relative, where=alike)
        # A unit last seen some periods ago is forecast that much further ahead.
        own[stale] *= (1 + unseen[stale] / step) ** GROWTH
        width = np.fmax(1.001 * width, own)
        lower[step - 1] = shapes.lower_end(forecast, width)
        upper[step - 1] = np.maximum(lower[step - 1] + width, forecast)
    overflown = ~np.isfinite(upper)
    lower[overflown] = upper[overflown] = np.nan
    return lower, upper


def _first_size(errors: Floats, sparse: Bools) -> Floats:
    """Return the size to expect a step ahead: a unit's own lately, shrunk toward those alike.

    The shrinking is in logs and fades with a unit's errors, so an erratic one does little to it.
    """
    total, count = discounted_sum(errors, SIZE_MEMORY), discounted_count(errors, SIZE_MEMORY)
    typical = sum_of_alike(total, sparse) / sum_of_alike(count, sparse)
    doubt = PEERS_WEIGHT / (PEERS_WEIGHT + np.cumsum(~np.isnan(errors), axis=0))
    # The floor is for a unit whose few errors happen to be zero.
    own = np.maximum(share(total, count), typical * doubt**2)
    return np.asarray(own ** (1 - doubt) * typical**doubt)


def _growth(ratios: Floats, before: Floats, sparse: Bools, step: int) -> tuple[Floats, Floats]:
    """Return how many times the first step's size to expect, in units alike and in each unit.

    Both are discounted means of the `ratios` that are known by each origin. That of units alike is
    shrunk toward that of the step `before`, and a unit's toward theirs.
    """
    ratios = np.where(np.isinf(ratios), np.nan, np.minimum(ratios, 4 * step**0.75))
    rise = (step / (step - 1)) ** GROWTH
    counts = sum_of_alike((~np.isnan(ratios)).astype(float), sparse)
    typical = sum_of_alike(filled(ratios), sparse) / counts
    alike = discounted_mean(typical, SIZE_MEMORY, rise * before, 3)
    return alike, discounted_mean(ratios, SIZE_MEMORY, alike, 12 * math.sqrt(step))


def _doubt_and_ceiling(errors: Floats, confidence: float, step: int) -> tuple[Floats, Floats]:
    """Return a multiple of the width and a limit to it, from the errors known by each origin.

    Units share shocks, so a few origins show less than their count of errors suggests. Once errors
    are many, no interval need be much wider than would have held them all.
    """
    counts = np.count_nonzero(~np.isnan(errors), axis=1)
    origins = np.cumsum(counts > 0)
    doubt = 1 + (1.3 + 1.5 * math.log(step)) / (1 + origins) ** 1.5
    largest = np.fmax.accumulate(np.fmax.reduce(errors, axis=1))
    ceiling = largest * (1 + math.sqrt(step) / (counts.cumsum() * (1 - confidence)))
    return doubt, np.where(origins >= 12, ceiling, np.inf)


def _quantiles(scores: Floats, confidence: float, step: int) -> Floats:
    """Return the quantile of the scores known by each origin.

    Scores of one period share its shocks, as do those of overlapping steps, and so count for less.
    """
    weights = 1 / (np.count_nonzero(np.isfinite(scores), axis=1) ** 0.3 * math.sqrt(step))
    places = np.empty(len(scores))
    _locate_quantiles(scores, weights, confidence, _PRIOR_WEIGHTS, np.zeros(_BINS), places)
    return np.asarray(np.interp(places, np.arange(_BINS + 1), _EDGES))


@kernel("(f8[:, ::1], f8[::1], f8, f8[::1], f8[::1], f8[::1])", exact=True)
def _locate_quantiles(
    scores: Floats, weights: Floats, confidence: float, prior: Floats, bins: Floats, places: Floats
) -> None:
    """Count each period's scores into the `bins`, and note in `places` how many bins lie below."""
    total, prior_total = 0.0, 0.0
    for at in range(_BINS):
        prior_total += prior[at]
    for t in range(len(scores)):
        total *= SCORE_MEMORY
        for at in range(_BINS):
            bins[at] *= SCORE_MEMORY
        for unit in range(scores.shape[1]):
            score = scores[t, unit]
            if math.isfinite(score):
                bins[int(min(_BINS * score / (score + 3), _BINS - 1.0))] += weights[t]
                total += weights[t]
        wanted, at = confidence * (total + prior_total), 0
        while at < _BINS - 1 and bins[at] + prior[at] < wanted:
            wanted -= bins[at] + prior[at]
            at += 1
        places[t] = at + wanted / (bins[at] + prior[at])
