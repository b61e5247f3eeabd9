"""The grid of exponential smoothing models that `smoothing.py` averages.

With e the error of the forecast of y made one period before, each model is

    y         = level + transient + season + e
    level     ← level + φ·trend + (α + φβ)·e
    trend     ← φ·trend + φβ·e
    transient ← ρ·(transient + δ·e)
    season    ← season + γ·e

With δ = 0 this is ETS(A,Ad,A) of Hyndman and others, its level and trend taken one period on. The
transient is the part of a surprise that fades. The starting trend and seasons have normal priors,
whose sds are in units of e's. A narrow one shrinks them toward none.
"""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from modelsieve.stats.kernel import Floats

LEVEL, TREND, TRANSIENT, SEASONS = range(4)
"""The rows of a model's state. There is one for each season, from `SEASONS` on."""

ALPHAS = (0.08, 0.25, 0.45, 0.7, 1.0)
# β/α, φ, the starting trend's sd over α, and the prior weight.
TRENDS = ((0.0, 1.0, 0.1, 1.0), (0.01, 0.995, 0.4, 1.0), (0.1, 0.93, 1.0, 0.7))
# Yearly series are often far smoother than their trend is steep.
STEEP_TRENDS = ((0.03, 0.98, 3.0, 1.0), (0.5, 0.88, 3.0, 1.0))
# δ, ρ and the prior weight.
TRANSIENTS = ((0.0, 0.0, 1.0), (0.35, 0.65, 0.7))
# γ, and the sds of the starting seasons' two parts: a smooth wave, and what is each season's own.
SEASONALITIES = (
    (0.0, 0.0, 0.0),
    (0.04, 0.55, 0.3),
    (0.0, 7.0, 0.2),
    (0.02, 7.0, 4.0),
    (0.15, 2.2, 1.3),
    (0.4, 5.5, 3.2),
)
# The variance of the starting level, which the first value is left to set.
_UNKNOWN = 1e7


class ModelGrid(NamedTuple):
    """A ModelGrid holds the models along the last axis of each array.

    `shocks` is what e adds to the level, trend, transient and season. `damping` is φ, `fading` is
    ρ, and `covariance` is that of the starting state.
    """

    shocks: Floats
    damping: Floats
    fading: Floats
    covariance: Floats
    log_prior: Floats


@cache
def model_grid(cycle: int) -> ModelGrid:
    """Return every combination of the weights above, for `cycle` seasons."""
    trends = TRENDS if cycle > 1 else TRENDS + STEEP_TRENDS
    grid = product(ALPHAS, trends, TRANSIENTS, SEASONALITIES if cycle > 1 else SEASONALITIES[:1])
    rows = [(alpha, *trend, *transient, *season) for alpha, trend, transient, season in grid]
    columns = np.array(rows).T.copy()
    alpha, beta, phi, trend_sd, trend_weight, delta, rho, weight, gamma, wave_sd, own_sd = columns
    beta *= alpha
    # Where the level takes a whole surprise, a negative transient lets the change carry on.
    delta[alpha == 1] *= -1

    covariance = np.zeros((SEASONS + cycle, SEASONS + cycle, len(rows)))
    covariance[LEVEL, LEVEL] = _UNKNOWN
    covariance[TREND, TREND] = (trend_sd * (alpha + 0.05)) ** 2
    covariance[TRANSIENT, TRANSIENT] = (rho * delta) ** 2 / (1 - rho**2)
    angle = 2 * np.pi * np.subtract.outer(np.arange(cycle), np.arange(cycle)) / cycle
    wave, own = np.exp(2 * (np.cos(angle) - 1))[:, :, None], np.eye(cycle)[:, :, None]
    covariance[SEASONS:, SEASONS:] = wave * wave_sd**2 + own * own_sd**2
    shocks = np.array([alpha + phi * beta, phi * beta, rho * delta, gamma])
    return ModelGrid(shocks, phi, rho, covariance, np.log(trend_weight * weight))
