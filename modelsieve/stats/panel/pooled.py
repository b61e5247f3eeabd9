"""The pooled model of `auto`: the last value, plus common growth, plus the unit's excess growth.

Each part has a few rival forecasts. Their sums are averaged with weights from their own errors
at earlier origins.
"""

import numpy as np

from modelsieve.stats.kernel import Floats, Progress
from modelsieve.stats.panel.common_growth import common_forecasts
from modelsieve.stats.panel.excess_growth import Past, excess_forecasts, predictor_features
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
from modelsieve.stats.panel.stages import stages

LEARNING_RATE = 4.0
MEMORY = 0.95


def pooled_forecasts(y: Floats, x: Floats, horizon: int, cycle: int, progress: Progress) -> Floats:
    """As (steps, origins, units), in logs for the units whose values allow it."""
    predictors, logged = predictor_features(x, progress), in_logs(y)
    forecasts = np.full((horizon, *y.shape), np.nan)
    if logged.any():
        forecasts = np.exp(_grown(log(y), predictors, horizon, cycle, progress))
    if not logged.all():
        levels = _grown(y, predictors, horizon, cycle, progress)
        forecasts = np.where(logged, forecasts, levels)
    return forecasts


def _grown(z: Floats, predictors: Floats, horizon: int, cycle: int, progress: Progress) -> Floats:
    growth = unit_median(z - lagged(z))
    path = np.cumsum(filled(growth, discounted_mean(growth, 0.8)))[:, None]
    past = Past.of(z - path, cycle)
    forecasts = np.empty((horizon, *z.shape))
    for step, report in enumerate(stages(progress, horizon), 1):
        change = z - lagged(z, step)
        common, priors = common_forecasts(growth, past.spread, step, cycle)
        excess = excess_forecasts(past, predictors, change, step, cycle, report)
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
    """For each origin and pair of rivals, prior · exp(−rate · Σ discounted relative losses)."""
    regret = discounted_sum(share(losses, losses.mean(axis=(1, 2), keepdims=True)), MEMORY)
    weights = priors[:, None] * np.exp(LEARNING_RATE * (regret.min((1, 2), keepdims=True) - regret))
    return np.asarray(weights / weights.sum(axis=(1, 2), keepdims=True))
