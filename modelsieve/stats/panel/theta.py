"""The Theta method (Assimakopoulos and Nikolopoulos), fitted afresh at every origin.

In Hyndman and Billah's form it is simple exponential smoothing of the seasonally adjusted series,
plus half the slope of its least-squares line. The seasons come from a classical decomposition.
Where the published method tests whether to use them, they are shrunk by how much of them is noise.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from modelsieve.stats.kernel import Floats, Ints, Progress, kernel, lean
from modelsieve.stats.panel.history import filled, last_seen, log

SMOOTHING = np.array([0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0])
# A fit uses this many of the latest periods or cycles, whichever is longer.
WINDOW, WINDOW_CYCLES = 120, 6
_ORIGINS_AT_ONCE = 5_000


def theta_forecasts(y: Floats, horizon: int, cycle: int, progress: Progress) -> Floats:
    """Forecast (periods, units) as (steps, origins, units).

    Seasons multiply where the window is positive, and else add. A unit long unseen keeps its last
    window.
    """
    periods, units = y.shape
    forecasts = np.full((units, periods, horizon), np.nan)
    ends = last_seen(y)
    starts = np.maximum(ends + 1 - max(WINDOW, WINDOW_CYCLES * cycle), 0)
    positive = last_seen(np.where(y <= 0, 0.0, np.nan)) < starts
    windows = np.array([starts.T, ends.T, positive.T]).transpose(1, 2, 0).copy()
    series = np.stack([y.T, _detrended(y, cycle).T, _detrended(log(y), cycle).T], axis=1).copy()
    scratch = np.empty((2, cycle)), np.empty((2, len(SMOOTHING)))
    for unit in range(units):
        for first in range(np.count_nonzero(ends[:, unit] < 0), periods, _ORIGINS_AT_ONCE):
            progress(unit, units)
            some = np.s_[unit, first : first + _ORIGINS_AT_ONCE]
            _forecast(series[unit], windows[some], first, SMOOTHING, forecasts[some], *scratch)
    return np.ascontiguousarray(forecasts.T)


def _detrended(z: Floats, cycle: int) -> Floats:
    """Return z less its centred mean over a cycle, in which a gap has its season's last value."""
    half, swings = cycle // 2, np.full(z.shape, np.nan)
    if cycle == 1 or len(z) <= 2 * half:
        return swings
    whole = z.copy()
    for t in np.flatnonzero(np.isnan(z[1:]).any(axis=1)) + 1:
        earlier = filled(whole[t - cycle], whole[t - 1]) if t >= cycle else whole[t - 1]
        whole[t] = filled(z[t], earlier)
    around = sliding_window_view(whole, 2 * half + 1, axis=0)
    ends = 0.0 if cycle % 2 else (around[..., 0] + around[..., -1]) / 2
    swings[half:-half] = z[half:-half] - (around.sum(axis=2) - ends) / cycle
    return swings


@lean()
def _fill_seasons(swings: Floats, start: int, stop: int, seasons: Floats, counts: Floats) -> None:
    """Fill `seasons` with their mean swings, times James and Stein's 1 − noise / spread."""
    cycle = len(seasons)
    for j in range(cycle):
        seasons[j] = counts[j] = 0.0
    n = total = squares = 0.0
    for t in range(start, stop):
        if not math.isnan(swings[t]):
            seasons[t % cycle] += swings[t]
            counts[t % cycle] += 1
            n, total, squares = n + 1, total + swings[t], squares + swings[t] * swings[t]
    seen = between = explained = 0.0
    for j in range(cycle):
        if counts[j] > 0:
            explained += seasons[j] * seasons[j] / counts[j]
            seasons[j] = seasons[j] / counts[j] - total / n
            between += counts[j] * seasons[j] * seasons[j]
            seen += 1
    kept = 0.0
    if n > seen > 1 and between > 0:
        noise = max(squares - explained, 0.0) / (n - seen)
        kept = max(0.0, 1 - noise * (seen - 1) / between)
    for j in range(cycle):
        seasons[j] *= kept


@kernel("(f8[:, ::1], i8[:, ::1], i8, f8[::1], f8[:, ::1], f8[:, ::1], f8[:, ::1])", exact=True)
def _forecast(
    series: Floats,
    windows: Ints,
    first: int,
    smoothing: Floats,
    forecasts: Floats,
    by_season: Floats,
    by_weight: Floats,
) -> None:
    """Fill one unit's `forecasts`, which are (origins from `first`, steps).

    The rows of `series` are y, its swings and those of its log. Each origin's window is its first
    and last periods, and 1 if it is positive. The last two arguments are scratch.
    """
    y, cycle = series[0], by_season.shape[1]
    seasons, factors, levels, squares = by_season[0], by_season[1], by_weight[0], by_weight[1]
    for i in range(len(forecasts)):
        start, last, positive = windows[i, 0], windows[i, 1], windows[i, 2]
        _fill_seasons(series[1 + positive], start, last + 1 - cycle // 2, seasons, factors)
        for j in range(cycle):
            factors[j] = math.exp(positive * seasons[j])
            seasons[j] *= 1 - positive

        n = sum_t = sum_tt = sum_y = sum_ty = 0.0
        for k in range(len(smoothing)):
            levels[k] = squares[k] = 0.0
        for t in range(start, last + 1):
            if math.isnan(y[t]):
                continue
            adjusted, age = (y[t] - seasons[t % cycle]) / factors[t % cycle], t - last
            n, sum_t, sum_tt = n + 1, sum_t + age, sum_tt + age * age
            sum_y, sum_ty = sum_y + adjusted, sum_ty + age * adjusted
            # A level starts as the mean so far, so the first value has no undue weight.
            least, counted = 1 / n, min(n - 1, 1.0)
            for k in range(len(smoothing)):
                error = adjusted - levels[k]
                squares[k] += counted * error * error
                levels[k] += max(smoothing[k], least) * error
        slope = (n * sum_ty - sum_t * sum_y) / (n * sum_tt - sum_t * sum_t) if n > 1 else 0.0
        # Of weights that fit alike, as they all do at first, the largest is taken.
        best, smallest = 0, math.inf
        for k in range(len(smoothing)):
            smallest = min(smallest, squares[k])
            if squares[k] <= smallest * (1 + 1e-9):
                best = k
        lag = (1 - (1 - smoothing[best]) ** n) / smoothing[best]
        for step in range(forecasts.shape[1]):
            t = first + i + step + 1
            adjusted = levels[best] + slope / 2 * (t - last - 1 + lag)
            forecasts[i, step] = adjusted * factors[t % cycle] + seasons[t % cycle]
