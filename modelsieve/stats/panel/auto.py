"""`auto`, and the two methods that it shares its work with."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from modelsieve.stats.kernel import Floats, Progress
from modelsieve.stats.panel.baselines import seasonal_naive
from modelsieve.stats.panel.combination import Candidate, combined
from modelsieve.stats.panel.history import in_logs, log, never_negative
from modelsieve.stats.panel.pooled import pooled_forecasts
from modelsieve.stats.panel.shrinkage import shrunk_to_panel
from modelsieve.stats.panel.smoothing import against_earlier_cycles, smoothed
from modelsieve.stats.panel.stages import stages
from modelsieve.stats.panel.theta import theta_forecasts

# Days also repeat by the year, and hours by the week.
LONG_CYCLES = {5: 260, 7: 364, 24: 168, 48: 336, 96: 672}


class Priors(NamedTuple):
    """Each candidate's weight before any backtest."""

    smoothed_logs: float = 1.0
    smoothed_levels: float = 1.0
    shrunk_to_panel: float = 1.3
    theta: float = 0.15
    seasonal_naive: float = 0.5
    pooled: float = 0.3
    long_cycle: float = 0.7


WITH_SEASONS = Priors()
WITHOUT_SEASONS = Priors(smoothed_levels=0.7, theta=0.7, pooled=100.0)


class Forecasts(NamedTuple):
    """Each as (steps, origins, units)."""

    auto: Floats
    ets: Floats
    theta: Floats


def modelled_forecasts(
    y: Floats, x: Floats, horizon: int, cycle: int, progress: Progress
) -> Forecasts:
    """A response that has never been negative gets no negative forecast."""
    logged, floor = in_logs(y), np.where(never_negative(y), 0.0, -np.inf)
    stage = stages(progress, 7)

    def candidate(forecasts: Floats, prior: float | Floats) -> Candidate:
        return Candidate(np.maximum(forecasts, floor), prior)

    def levels_and_logs(both: Floats, of_levels: float, of_logs: float) -> list[Candidate]:
        levels, logs = np.split(both, 2, axis=2)
        grown = np.where(logged, np.exp(logs), np.nan)
        return [candidate(levels, of_levels), candidate(grown, of_logs)]

    priors = WITH_SEASONS if cycle > 1 else WITHOUT_SEASONS
    pooling = priors.pooled * (1.0 if cycle > 1 else _need_to_pool(y))
    # Side by side, a unit's levels and its logs share their gains.
    z = np.hstack((y, log(y)))
    smoothers = levels_and_logs(
        smoothed(z, horizon, cycle, next(stage)), priors.smoothed_levels, priors.smoothed_logs
    )
    theta = candidate(theta_forecasts(y, horizon, cycle, next(stage)), priors.theta)
    candidates = [
        *smoothers,
        theta,
        candidate(shrunk_to_panel(y, horizon, cycle, next(stage)), priors.shrunk_to_panel),
        candidate(pooled_forecasts(y, x, horizon, cycle, next(stage)), pooling),
    ]
    # One odd value would come back a cycle later, so it is kept within the others' range.
    others = [forecasts for forecasts, _ in candidates]
    same_season = seasonal_naive(y, horizon, cycle)
    if cycle > 1:
        same_season = np.clip(same_season, reduce(np.fmin, others), reduce(np.fmax, others))
    candidates.append(candidate(same_season, priors.seasonal_naive))
    if (long_cycle := LONG_CYCLES.get(cycle, len(y))) < len(y):
        repeated = against_earlier_cycles(z, horizon, long_cycle, next(stage))
        candidates += levels_and_logs(repeated, priors.long_cycle, priors.long_cycle)
        # What comes once in the long cycle must still be remembered when it is next due.
        auto = combined(y, candidates, next(stage), memory=1 - 1 / long_cycle)
    else:
        auto = combined(y, candidates, next(stage))
    ets = combined(y, smoothers, next(stage))
    return Forecasts(auto, ets, theta.forecasts)


def _need_to_pool(y: Floats) -> Floats:
    """Near 1 where the units are many and their histories short."""
    known = np.cumsum(~np.isnan(y), axis=0)
    units = np.count_nonzero(known, axis=1, keepdims=True)
    return np.asarray(units / (units + 25) / (1 + (known / 15) ** 2))
