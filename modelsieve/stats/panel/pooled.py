"""The pooled model of `auto`: the last value, plus common growth, plus the unit's excess growth.

Each part has a few rival forecasts. Their sums are averaged with weights from their own errors
at earlier origins.
"""

import numpy as np

from modelsieve.stats.kernel import Floats, Progress
from modelsieve.stats.panel.common_growth import common_forecasts
from modelsieve.stats.panel.excess_growth import Past, excess_forecasts
from modelsieve.stats.panel.history import (
    discounted_mean,
    discounted_sum,
    filled,
    in_logs,
    lagged,
    log,
    share,
    unit_mean,
    unit_median,
)
from modelsieve.stats.progress import stages, stalled

# How fast a rival's weight falls with its losses, and the share of those that each period keeps.
LEARNING_RATE, MEMORY = 4.0, 0.95


def pooled_forecasts(y: Floats, x: Floats, horizon: int, cycle: int, progress: Progress) -> Floats:
    """Forecast y as (steps, origins, units), in logs for the units whose values allow it."""
    logged = in_logs(y)
    forecasts = np.full((horizon, *y.shape), np.nan)
    if logged.any():
        forecasts = np.exp(_grown(log(y), x, horizon, cycle, progress))
    if not logged.all():
        levels = _grown(y, x, horizon, cycle, progress)
        forecasts = np.where(logged, forecasts, levels)
    return forecasts


def _grown(z: Floats, x: Floats, horizon: int, cycle: int, progress: Progress) -> Floats:
    """Forecast z on its own scale, with the predictors x."""
    growth = unit_median(z - lagged(z))
    path = np.cumsum(filled(growth, discounted_mean(growth, 0.8)))[:, None]
    past = Past.of(z - path, x, cycle, stalled(progress))
    forecasts = np.empty((horizon, *z.shape))
    rivals, reports = (
        common_forecasts(growth, past.spread, horizon, cycle),
        stages(progress, horizon),
    )
    for step, (common, priors) in enumerate(rivals, 1):
        change = z - lagged(z, step)
        excess = excess_forecasts(past, change, step, cycle, reports[step - 1])
        missed = change[:, :, None] - lagged(excess, step)
        losses = np.stack(
            [unit_mean(np.abs(missed - rival[:, None, None])) for rival in lagged(common, step).T],
            1,
        )
        losses[: step + 1] = np.nan
        weights = _weights(losses, priors)
        forecasts[step - 1] = (
            past.level
            + path
            + np.einsum("tce,tc->t", weights, common)[:, None]
            + np.einsum("te,tue->tu", weights.sum(axis=1), excess)
        )
    return forecasts


def _weights(losses: Floats, priors: Floats) -> Floats:
    """Return prior · exp(−rate · Σ discounted relative losses), by origin and pair of rivals."""
    regret = discounted_sum(share(losses, losses.mean(axis=(1, 2), keepdims=True)), MEMORY)
    weights = priors[:, None] * np.exp(LEARNING_RATE * (regret.min((1, 2), keepdims=True) - regret))
    return np.asarray(weights / weights.sum(axis=(1, 2), keepdims=True))
