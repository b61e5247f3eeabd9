"""Prediction intervals from a method's own errors at earlier origins.

An error is measured as the width of the interval that would just have held it, relative to the
forecast where the unit is modelled in logs, and otherwise to the unit's magnitude. Divided by the
size that was expected of it at the time, it is a score. A quantile of the scores of all units at
recent origins turns the size expected now into a width, which rises from step to step.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import b1, f8, i8
from scipy.special import stdtr, stdtrit

from modelsieve.stats.kernel import Bools, Floats, Ints, Progress, kernel, no_progress, record
from modelsieve.stats.panel.history import (
    any_floats,
    discounted_mean,
    in_logs,
    lagged,
    last_seen,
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
_PRIOR_WEIGHTS = 20 * np.diff(stdtr(4, _EDGES))


class Scales(NamedTuple):
    """What every method's intervals need to know of each (origin, unit).

    `unseen` counts the periods since the unit's latest value. `first` is the first origin.
    """

    y: Floats
    logged: Bools
    magnitude: Floats
    never_negative: Bools
    unseen: Ints
    first: int

    @classmethod
    def of(cls, y: Floats) -> "Scales":
        unseen = np.arange(len(y))[:, None] - last_seen(y)
        first = int(np.isnan(y).all(axis=1).argmin())
        arrays = y, in_logs(y), magnitude(y), never_negative(y), unseen
        return cls._make([*map(np.ascontiguousarray, arrays), first])


_SCALES = record(
    Scales,
    y=f8[:, ::1],
    logged=b1[:, ::1],
    magnitude=f8[:, ::1],
    never_negative=b1[:, ::1],
    unseen=i8[:, ::1],
    first=i8,
)


def intervals(
    scales: Scales, forecasts: Floats, cycle: int, confidence: float, progress: Progress
) -> tuple[Floats, Floats]:
    """Bounds for (steps, origins, units) forecasts; NaN until there is an earlier error.

    Errors made before the seasons had been seen are larger than the later ones. They serve only
    while those are so few that they would give a wider interval still.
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
    scales: Scales, forecasts: Floats, confidence: float, progress: Progress
) -> tuple[Floats, Floats]:
    lower, upper = np.empty((2, *forecasts.shape))
    width, growth = np.full(forecasts.shape[1:], np.nan), np.ones(forecasts.shape[1])
    # A shock gives large scores and raises the size expected next, and must not count twice.
    most = 3 * stdtrit(4, (1 + confidence) / 2)
    for step, forecast in enumerate(forecasts, 1):
        progress(step - 1, len(forecasts))
        needed, errors = _errors(scales, forecast, step)
        if step == 1:
            expected = first = _first_size(lagged(errors))
        else:
            growth, own_growth = _growth(errors / first, growth, step)
            expected = first * own_growth
        # What the step before would have held is held whatever the quantile.
        scores = np.where(needed <= width, 0.0, errors / expected)
        multiple = np.minimum(_quantile(scores, confidence, step), most)
        doubt, ceiling = _doubt_and_ceiling(errors, confidence, step)
        relative = np.minimum(expected * (multiple * doubt)[:, None], ceiling[:, None])
        lower[step - 1], upper[step - 1] = _widen(scales, forecast, relative, step, width)
    overflown = ~np.isfinite(upper)
    lower[overflown] = upper[overflown] = np.nan
    return lower, upper


@kernel(exact=True)
def _shape(scales: Scales, t: int, unit: int, forecast: float) -> tuple[bool, bool, float]:
    """Whether an interval is skewed, whether it stops at zero, and what its width is relative to.

    It lies evenly around its forecast, or if skewed evenly in square roots. Logarithms would be the
    natural scale, but one dip toward zero would then send the upper end out of sight. What zero
    cuts off is added to the upper end.
    """
    if scales.logged[t, unit] and forecast > 0:
        return True, True, forecast
    return False, scales.never_negative[t, 0] and forecast >= 0, scales.magnitude[t, unit]


@kernel((_SCALES, any_floats(2), i8), exact=True)
def _errors(scales: Scales, forecasts: Floats, step: int) -> tuple[Floats, Floats]:
    """By origin: the width that would just have held what followed, and that over its size."""
    needed, errors = np.full(forecasts.shape, np.nan), np.full(forecasts.shape, np.nan)
    for t in range(scales.first, len(forecasts) - step):
        for unit, forecast in enumerate(forecasts[t]):
            actual = scales.y[t + step, unit]
            if scales.unseen[t, unit] or math.isnan(actual - forecast):
                continue
            skewed, floored, size = _shape(scales, t, unit, forecast)
            if floored and actual > (4 if skewed else 2) * forecast:
                width = actual
            elif skewed:
                width = 4 * abs(math.sqrt(forecast * max(actual, 0.0)) - forecast)
            else:
                width = 2 * abs(actual - forecast)
            needed[t, unit], errors[t, unit] = width, width / size if size > 0 else 0.0
    return needed, errors


@kernel((_SCALES, any_floats(2), f8[:, ::1], i8, f8[:, ::1]), exact=True)
def _widen(
    scales: Scales, forecasts: Floats, relative: Floats, step: int, widths: Floats
) -> tuple[Floats, Floats]:
    """Takes `widths` from the step before to this one, and returns their ends."""
    lower, upper = np.empty(widths.shape), np.empty(widths.shape)
    for t in range(len(forecasts)):
        for unit, forecast in enumerate(forecasts[t]):
            skewed, floored, size = _shape(scales, t, unit, forecast)
            width = size * relative[t, unit]
            # A unit last seen some periods ago is forecast that much further ahead.
            if scales.unseen[t, unit]:
                width *= (1 + scales.unseen[t, unit] / step) ** GROWTH
            width = widths[t, unit] = np.fmax(1.001 * widths[t, unit], width)
            if skewed:
                low = forecast * np.maximum(1 - width / (4 * forecast), 0.0) ** 2
            else:
                low = np.maximum(forecast - width / 2, 0.0 if floored else -np.inf)
            lower[t, unit], upper[t, unit] = low, np.maximum(low + width, forecast)
    return lower, upper


def _first_size(errors: Floats) -> Floats:
    """The size to expect one step ahead: the panel's lately, times how erratic the unit is."""
    typical = unit_mean(errors)
    erratic = discounted_mean(share(errors, typical[:, None]), SIZE_MEMORY, 1.0, 2.0)
    return np.asarray(erratic * discounted_mean(typical, SIZE_MEMORY, np.nan)[:, None])


@kernel("(f8[:, ::1], f8[::1], i8)", exact=True)
def _growth(ratios: Floats, before: Floats, step: int) -> tuple[Floats, Floats]:
    """How many times the first step's size to expect, in the panel and in each unit.

    Both are discounted means. The panel's is shrunk toward that of the step `before`, and a unit's
    toward the panel's.
    """
    periods, units = ratios.shape
    in_panel, in_unit = np.empty(periods), np.empty((periods, units))
    total, count, totals, counts = 0.0, 0.0, np.zeros(units), np.zeros(units)
    rise, most, strength = (step / (step - 1)) ** GROWTH, 4 * step**0.75, 12 * math.sqrt(step)
    for t in range(periods):
        latest, n = 0.0, 0
        for unit in range(units):
            known = t >= step and math.isfinite(ratios[t - step, unit])
            ratio = min(ratios[t - step, unit], most) if known else 0.0
            totals[unit] = SIZE_MEMORY * totals[unit] + ratio
            counts[unit] = SIZE_MEMORY * counts[unit] + known
            latest, n = latest + ratio, n + known
        total, count = SIZE_MEMORY * total + latest / max(n, 1), SIZE_MEMORY * count + (n > 0)
        in_panel[t] = (total + 3 * rise * before[t]) / (count + 3)
        for unit in range(units):
            in_unit[t, unit] = (totals[unit] + strength * in_panel[t]) / (counts[unit] + strength)
    return in_panel, in_unit


@kernel(exact=True)
def _known_at(by_origin: Floats, t: int, step: int) -> Floats:
    """The units' entries for the forecasts whose outcome comes at t."""
    return by_origin[t - step] if t >= step else by_origin[0, :0]


@kernel("(f8[:, ::1], f8, i8)", exact=True)
def _doubt_and_ceiling(errors: Floats, confidence: float, step: int) -> tuple[Floats, Floats]:
    """At each origin, a multiple of the width and a limit to it, from the errors so far.

    Units share shocks, so a few origins show less than their count of errors suggests. Once errors
    are many, no interval need be much wider than would have held them all.
    """
    doubt, ceiling = np.empty(len(errors)), np.full(len(errors), np.inf)
    origins, count, largest, first_doubt = 0, 0, 0.0, 1.3 + 1.5 * math.log(step)
    for t in range(len(errors)):
        before = count
        for error in _known_at(errors, t, step):
            if not math.isnan(error):
                count, largest = count + 1, max(largest, error)
        origins += count > before
        doubt[t] = 1 + first_doubt / ((1 + origins) * math.sqrt(1 + origins))
        if origins >= 12:
            ceiling[t] = largest * (1 + math.sqrt(step) / (count * (1 - confidence)))
    return doubt, ceiling


@kernel("(f8[:, ::1], f8, i8)", exact=True)
def _quantile(scores: Floats, confidence: float, step: int) -> Floats:
    """At each origin, of the scores so far. Those that share shocks count for less."""
    quantiles, weights = np.empty(len(scores)), np.zeros(_BINS)
    total, prior = 0.0, _PRIOR_WEIGHTS.sum()
    for t in range(len(scores)):
        latest, count = _known_at(scores, t, step), 0
        for score in latest:
            count += math.isfinite(score)
        weights *= SCORE_MEMORY
        total *= SCORE_MEMORY
        weight = 1 / (count**0.3 * math.sqrt(step))
        for score in latest:
            if math.isfinite(score):
                weights[min(int(_BINS * score / (score + 3)), _BINS - 1)] += weight
                total += weight
        wanted = confidence * (total + prior)
        for at in range(_BINS):
            weight = weights[at] + _PRIOR_WEIGHTS[at]
            if weight >= wanted:
                break
            wanted -= weight
        quantiles[t] = _EDGES[at] + wanted / weight * (_EDGES[at + 1] - _EDGES[at])
    return quantiles
