"""Each unit's own season and trend, shrunk toward the panel's.

A unit is split into the path that all units share and what is left, and the two are smoothed
apart. Smoothing shrinks a season or a trend toward none unless the data insist, and none in what
is left means the panel's. So a short or noisy unit borrows them, and a clear one keeps its own.
"""

import numpy as np

from modelsieve.stats.kernel import Floats, Progress
from modelsieve.stats.panel.history import (
    filled,
    in_logs,
    lagged,
    log,
    never_negative,
    unit_mean,
    unit_median,
)
from modelsieve.stats.panel.smoothing import smoothed


def shrunk_to_panel(y: Floats, horizon: int, cycle: int, progress: Progress) -> Floats:
    """Forecast y as (steps, origins, units). The shared path multiplies if it can, or else adds."""

    def ahead(z: Floats) -> Floats:
        return smoothed(z, horizon, cycle, progress)

    forecasts = np.full((horizon, *y.shape), np.nan)
    logged = in_logs(y)
    counts = ~logged & never_negative(y) & in_logs(unit_mean(y)[:, None])
    others = ~logged & ~counts
    if (units := logged.any(axis=0)).any():
        growth = _shared_path(log(y))
        forecasts[:, :, units] = np.exp(ahead(growth) + ahead(log(y[:, units]) - growth))
    if (units := counts.any(axis=0)).any():
        growth = _growth_of_total(y)
        made = np.exp(ahead(growth)) * ahead(y[:, units] / np.exp(growth))
        forecasts[:, counts] = made[:, counts[:, units]]
    if (units := others.any(axis=0)).any():
        change = _shared_path(y)
        made = ahead(change) + ahead(y[:, units] - change)
        forecasts[:, others] = made[:, others[:, units]]
    return forecasts


def _shared_path(z: Floats) -> Floats:
    """Return the running sum of the units' winsorised mean change, as (periods, 1).

    It is NaN in a period with no values, and the next change spans the gap.
    """
    path, seen = np.full((len(z), 1), np.nan), ~np.isnan(z).all(axis=1)
    change = z[seen] - lagged(z[seen])
    median = unit_median(change)
    departure = change - median[:, None]
    bound = 2 * unit_median(np.abs(departure))[:, None]
    path[seen, 0] = np.cumsum(filled(median + unit_mean(np.clip(departure, -bound, bound))))
    return path


def _growth_of_total(y: Floats) -> Floats:
    """Return the log of the units' total as (periods, 1), chained over those in both of two
    periods.

    Small counts have no growth of their own to average, but their total has.
    """
    path, seen = np.full((len(y), 1), np.nan), unit_mean(y) > 0
    now, before = y[seen], lagged(y[seen])
    both = ~np.isnan(now + before)
    growth = log(now.sum(axis=1, where=both)) - log(before.sum(axis=1, where=both))
    path[seen, 0] = np.cumsum(filled(growth))
    return path
