"""The naive forecasts, each as (steps, origins, units)."""

import numpy as np

from modelsieve.stats.kernel import Floats
from modelsieve.stats.panel.history import (
    lagged,
    last_seen,
    latest,
    log,
    same_season,
    unit_mean,
)


def last_value(y: Floats, horizon: int) -> Floats:
    """Repeat each unit's latest value."""
    return np.broadcast_to(latest(y), (horizon, *y.shape))


def seasonal_naive(y: Floats, horizon: int, cycle: int) -> Floats:
    """Repeat the latest value in the same season, or give NaN where that season has had none."""
    by_season = np.empty_like(y)
    for season in range(min(cycle, len(y))):
        by_season[season::cycle] = latest(y[season::cycle])
    return same_season(by_season, horizon, cycle)


def drift(y: Floats, horizon: int) -> Floats:
    """Grow the last value each period by the units' latest geometric mean growth.

    Where a value in those two periods is not positive, their mean change is added instead.
    """
    before = lagged(y)
    change = unit_mean(y - before)
    positive = np.where(np.isnan(change), np.nan, ~(np.minimum(y, before) <= 0).any(axis=1))
    growth = unit_mean(log(y) - log(before))
    steps = np.arange(1, horizon + 1)[:, None, None] + np.arange(len(y))[:, None] - last_seen(y)
    last = latest(y)
    grown = last * np.exp(steps * latest(growth)[:, None])
    return np.where(latest(positive)[:, None] == 1, grown, last + steps * latest(change)[:, None])
