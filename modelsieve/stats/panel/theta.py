"""The Theta method (Assimakopoulos and Nikolopoulos), fitted afresh at every origin.

In Hyndman and Billah's form it is simple exponential smoothing of the seasonally adjusted series,
plus half the slope of its least-squares line. The seasons come from a classical decomposition.
Where the published method tests whether to use them, they are shrunk by how much of them is noise.
"""

import math

import numpy as np

from modelsieve.stats.kernel import Floats, Progress, kernel
from modelsieve.stats.panel.history import log

SMOOTHING = np.array([0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0])
# A fit uses this many of the latest periods or cycles, whichever is longer.
WINDOW, WINDOW_CYCLES = 120, 6
_ORIGINS_A_CALL = 5_000


def theta_forecasts(y: Floats, horizon: int, cycle: int, progress: Progress) -> Floats:
    """As (steps, origins, units). Seasons multiply where the window is positive, and else add."""
    periods, units = y.shape
    forecasts = np.full((units, periods, horizon), np.nan)
    window = max(WINDOW, WINDOW_CYCLES * cycle)
    for unit in range(units):
        series = y[:, unit].copy()
        swings = _detrended(series, cycle), _detrended(log(series), cycle)
        for first in range(0, periods, _ORIGINS_A_CALL):
            progress(unit, units)
            made = forecasts[unit, first : first + _ORIGINS_A_CALL]
            _forecast(series, *swings, cycle, window, SMOOTHING, first, made)
    return np.ascontiguousarray(forecasts.T)


@kernel("(f8[::1], i8)", exact=True)
def _detrended(z: Floats, cycle: int) -> Floats:
    """z less its centred mean over a cycle, in which a gap has its season's previous value."""
    whole = z.copy()
    for t in range(1, len(z)):
        if math.isnan(z[t]):
            seasonal = t >= cycle and not math.isnan(whole[t - cycle])
            whole[t] = whole[t - cycle] if seasonal else whole[t - 1]
    half, swings = cycle // 2, np.full(len(z), np.nan)
    for t in range(half, len(z) - half):
        ends = 0.0 if cycle % 2 else (whole[t - half] + whole[t + half]) / 2
        swings[t] = z[t] - (whole[t - half : t + half + 1].sum() - ends) / cycle
    return swings


@kernel(exact=True)
def _seasons(swings: Floats, start: int, stop: int, seasons: Floats) -> None:
    """Each season's mean swing, times James and Stein's 1 − noise / spread among the seasons."""
    cycle = len(seasons)
    counts, squares = np.zeros(cycle), 0.0
    seasons[:] = 0.0
    for t in range(start, stop):
        if not math.isnan(swings[t]):
            seasons[t % cycle] += swings[t]
            counts[t % cycle] += 1
            squares += swings[t] ** 2
    n, seen = counts.sum(), np.count_nonzero(counts)
    mean, between, explained = seasons.sum() / max(n, 1), 0.0, 0.0
    for j in range(cycle):
        if counts[j]:
            explained += seasons[j] ** 2 / counts[j]
            seasons[j] = seasons[j] / counts[j] - mean
            between += counts[j] * seasons[j] ** 2
    if n > seen > 1 and between > 0:
        noise = max(squares - explained, 0.0) / (n - seen)
        seasons *= max(0.0, 1 - noise * (seen - 1) / between)
    else:
        seasons[:] = 0.0


@kernel("(f8[::1], f8[::1], f8[::1], i8, i8, f8[::1], i8, f8[:, ::1])", exact=True)
def _forecast(
    y: Floats,
    swings: Floats,
    log_swings: Floats,
    cycle: int,
    window: int,
    smoothing: Floats,
    first: int,
    forecasts: Floats,
) -> None:
    """Fills (origins from `first`, steps). A unit long unseen keeps its last window."""
    seasons, factors = np.zeros(cycle), np.ones(cycle)
    levels, squares = np.empty(len(smoothing)), np.empty(len(smoothing))
    last = -1
    for origin in range(first + len(forecasts)):
        last = last if math.isnan(y[origin]) else origin
        if last < 0 or origin < first:
            continue
        start = max(0, last + 1 - window)
        positive = not (y[start : last + 1] <= 0).any()
        if cycle > 1:
            _seasons(log_swings if positive else swings, start, last + 1 - cycle // 2, seasons)
            for j in range(cycle):
                factors[j] = math.exp(seasons[j]) if positive else 1.0
                seasons[j] = 0.0 if positive else seasons[j]

        n = sum_t = sum_tt = sum_y = sum_ty = 0.0
        levels[:], squares[:] = 0.0, 0.0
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
        slope = (n * sum_ty - sum_t * sum_y) / (n * sum_tt - sum_t**2) if n > 1 else 0.0
        # Of weights that fit alike, as they all do at first, the largest is taken.
        best = np.flatnonzero(squares <= squares.min() * (1 + 1e-9))[-1]
        lag = (1 - (1 - smoothing[best]) ** n) / smoothing[best]
        for step in range(forecasts.shape[1]):
            t = origin + step + 1
            adjusted = levels[best] + slope / 2 * (t - last - 1 + lag)
            forecasts[origin - first, step] = adjusted * factors[t % cycle] + seasons[t % cycle]
