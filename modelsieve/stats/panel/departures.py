"""Forecasts of days and hours from their latest departures from the usual week.

A warm spell or a busy morning fades at a pace of its own, and comes back in part at the same hour
of the next day. Smoothing has one pace for all steps. Here each step has its own regression, which
long series have the rows for. It is pooled over the units, and fitted anew at every origin.
"""

import numpy as np

from modelsieve.stats.kernel import Floats, Progress
from modelsieve.stats.panel.history import (
    discounted_mean,
    discounted_sum,
    filled,
    intermittent,
    lagged,
    led,
    share,
)

# What each week keeps of the usual week, and each period of the regression's rows.
WEEK_MEMORY, ROW_MEMORY = 0.8, 0.999
# The slopes are shrunk toward zero as if by so many rows.
PRIOR_ROWS = 5.0
# A row weighs less where its target, or a feature, passes so many times the usual departure.
LARGE_TARGET, LARGE_FEATURE = 1.5, 20.0


def departure_forecasts(
    y: Floats, horizon: int, cycle: int, week: int, progress: Progress
) -> Floats:
    """Forecast y as (steps, origins, units), with NaN for intermittent units and unseen seasons.

    `week` is a week's periods, and `cycle` a day's for hours, or else the same.
    """
    usual = discounted_mean(y, WEEK_MEMORY, np.nan, lag=week)
    usual_in_cycle = discounted_mean(y, 0.85, np.nan, lag=cycle)
    departure = y - lagged(usual, week)
    in_season = discounted_mean(departure, 0.6, lag=cycle)
    latest = [
        departure,
        lagged(departure),
        discounted_mean(departure, 1 - 2 / (cycle + 1)),
        discounted_mean(departure, 1 - 0.3 / cycle),
        y - lagged(y, week),
    ]
    sparse = intermittent(y, cycle)
    size = np.where(sparse, np.nan, discounted_mean(np.abs(departure), 0.995, np.nan))
    forecasts = np.empty((horizon, *y.shape))
    for step in range(1, horizon + 1):
        progress(step - 1, horizon)
        in_cycle, in_week = -step % cycle, -step % week
        start = lagged(usual, in_week)
        seasonal = [
            lagged(departure, in_cycle),
            lagged(in_season, in_cycle),
            lagged(y, in_week) - start,
            lagged(usual_in_cycle, in_cycle) - start,
        ]
        x = filled(np.stack(latest + seasonal, axis=2))
        forecasts[step - 1] = start + np.matvec(x, _slopes(x, led(y, step) - start, size, step))
    return np.where(sparse, np.nan, forecasts)


def _slopes(x: Floats, target: Floats, size: Floats, step: int) -> Floats:
    """Return (origins, features) ridge slopes. A `target` is known `step` periods after x."""
    size = np.maximum(size, np.abs(x).max(axis=2) / LARGE_FEATURE)
    size = np.sqrt(size) * np.sqrt(np.maximum(size, np.abs(target) / LARGE_TARGET))
    x, target = share(x, size[..., None]), filled(share(target, size))
    gram = discounted_sum(lagged(x.mT @ x, step), ROW_MEMORY) + PRIOR_ROWS * np.eye(x.shape[2])
    cross = discounted_sum(lagged(np.vecmat(target, x), step), ROW_MEMORY)
    return np.asarray(np.linalg.solve(gram, cross[..., None])[..., 0])
