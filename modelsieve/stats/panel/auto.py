"""The method `auto`, and the two that it shares its work with: `ets` and `theta`.

All forecasts are (steps, origins, units).
"""

from functools import reduce
from typing import NamedTuple

import numpy as np

from modelsieve.options import ForecastMethod
from modelsieve.stats.kernel import Floats, Progress
from modelsieve.stats.panel.baselines import seasonal_naive
from modelsieve.stats.panel.calendar import Calendar
from modelsieve.stats.panel.combination import MEMORY, Candidate, combined, trust_in_pooling
from modelsieve.stats.panel.demand import demand_rates
from modelsieve.stats.panel.departures import departure_forecasts
from modelsieve.stats.panel.history import floored, intermittent, levels_and_logs, on_own_scale
from modelsieve.stats.panel.pooled import pooled_forecasts
from modelsieve.stats.panel.shrinkage import shrunk_to_panel
from modelsieve.stats.panel.smoothing import against_earlier_cycles, smoothed
from modelsieve.stats.panel.theta import theta_forecasts
from modelsieve.stats.progress import stages


class CandidatePriors(NamedTuple):
    """CandidatePriors holds each candidate's weight before any backtest."""

    smoothed_logs: float = 1.0
    smoothed_levels: float = 1.0
    shrunk_to_panel: float = 1.3
    theta: float = 0.15
    seasonal_naive: float = 0.5
    pooled: float = 0.3
    long_cycle: float = 0.7
    with_departures: float = 3.0


WITH_SEASONS = CandidatePriors()
WITHOUT_SEASONS = CandidatePriors(smoothed_levels=0.7, theta=0.7, pooled=100.0)


def ets(y: Floats, horizon: int, cycle: int, progress: Progress) -> Floats:
    """Forecast by exponential smoothing, of the levels and of the logs combined."""
    smoothing, combining = stages(progress, 2)
    return combined(y, cycle, _smoothers(y, horizon, cycle, smoothing), combining)


def theta(y: Floats, horizon: int, cycle: int, progress: Progress) -> Floats:
    """Forecast by the Theta method."""
    return floored(y, theta_forecasts(y, horizon, cycle, progress))


def auto_and_parts(
    y: Floats, raw: Floats, x: Floats, horizon: int, calendar: Calendar, progress: Progress
) -> dict[ForecastMethod, Floats]:
    """Return the forecasts of `auto`, and those of `ets` and `theta`, which it is made from.

    `raw` is y with its shocks.
    """
    cycle, long_cycle = calendar.cycle, calendar.long_cycle
    stage, priors = iter(stages(progress, 9)), _priors(cycle)
    smoothers = _smoothers(y, horizon, cycle, next(stage))
    by_theta = theta(y, horizon, cycle, next(stage))
    shrunk = shrunk_to_panel(y, horizon, cycle, next(stage))
    pooled = pooled_forecasts(y, x, horizon, cycle, next(stage))
    # A few intermittent units keep to their mean demand.
    trust = trust_in_pooling(intermittent(y, cycle))
    candidates = [
        *smoothers,
        Candidate(by_theta, priors.theta * trust),
        Candidate(floored(y, shrunk), priors.shrunk_to_panel * trust),
        Candidate(floored(y, pooled), pooled_prior(y, cycle) * trust),
    ]
    # One odd value would come back a cycle later, so it is kept within the others' range.
    others = [forecasts for forecasts, _ in candidates]
    same_season = seasonal_naive(y, horizon, cycle)
    if cycle > 1:
        same_season = np.clip(same_season, reduce(np.fmin, others), reduce(np.fmax, others))
    candidates.append(Candidate(floored(y, same_season), priors.seasonal_naive * trust))
    memory = MEMORY
    if 1 < long_cycle < len(y):
        # Within the first long cycle, a holiday cannot yet be told from a shock.
        z = levels_and_logs(np.vstack((raw[:long_cycle], y[long_cycle:])))
        ahead = against_earlier_cycles(z, horizon, long_cycle, cycle, next(stage))
        repeated = on_own_scale(y, ahead)
        candidates += [Candidate(own, priors.long_cycle) for own in repeated]
        # What comes once in the long cycle must still be remembered when it is next due.
        memory = 1 - 1 / long_cycle
    auto = combined(y, cycle, candidates, next(stage), memory)
    if calendar.week:
        regressed = floored(y, departure_forecasts(y, horizon, cycle, calendar.week, next(stage)))
        # The two err differently, so their mean beats either, which weighing by errors would miss.
        rivals = [Candidate(auto, 1.0), Candidate((auto + regressed) / 2, priors.with_departures)]
        auto = combined(y, cycle, rivals, next(stage), memory)
    return {"auto": auto, "ets": combined(y, cycle, smoothers, next(stage)), "theta": by_theta}


def _priors(cycle: int) -> CandidatePriors:
    return WITH_SEASONS if cycle > 1 else WITHOUT_SEASONS


def _smoothers(y: Floats, horizon: int, cycle: int, progress: Progress) -> list[Candidate]:
    levels, logs = on_own_scale(y, smoothed(levels_and_logs(y), horizon, cycle, progress))
    priors = _priors(cycle)
    return [
        Candidate(levels, priors.smoothed_levels * trust_in_pooling(intermittent(y, cycle))),
        Candidate(logs, priors.smoothed_logs),
        *demand_rates(y, horizon, cycle),
    ]


def pooled_prior(y: Floats, cycle: int) -> Floats | float:
    """Return the pooled model's prior weight.

    Without seasons, it is greatest where the units are many and their histories short.
    """
    if cycle > 1:
        return WITH_SEASONS.pooled
    known = np.cumsum(~np.isnan(y), axis=0)
    units = np.count_nonzero(known, axis=1, keepdims=True)
    return np.asarray(WITHOUT_SEASONS.pooled * units / (units + 25) / (1 + (known / 15) ** 2))
