"""The criteria that score a linear model. NaN means that the model has no score.

`rank` counts the estimated coefficients, intercept included. As in R's `AIC`, the variance counts
as one more. With weights, residuals and RSS are those of the rows scaled by √weight.
"""

import numpy as np
from numpy.typing import ArrayLike

from modelsieve.stats.kernel import Floats

FULL_LEVERAGE = 1 - 1e-9
"""A row at or above this leverage is fitted by itself alone, and cannot be left out."""


def aic(rss: ArrayLike, n: int, rank: ArrayLike, log_weights: float = 0.0) -> Floats:
    """`log_weights` is the sum of the weights' logs, which makes their unit irrelevant."""
    return _deviance(rss, n, log_weights) + 2.0 * np.add(rank, 1)


def aicc(rss: ArrayLike, n: int, rank: ArrayLike, log_weights: float = 0.0) -> Floats:
    k = np.add(rank, 1.0)
    return aic(rss, n, rank, log_weights) + 2 * k * (k + 1) / _positive(n - k - 1)


def bic(rss: ArrayLike, n: int, rank: ArrayLike, log_weights: float = 0.0) -> Floats:
    return _deviance(rss, n, log_weights) + np.log(n) * np.add(rank, 1)


def loo(residuals: Floats, leverage: Floats) -> float:
    """The sum of squared leave-one-out errors, Σ(e / (1 − h))²."""
    if (leverage >= FULL_LEVERAGE).any():
        return np.nan
    errors = residuals / (1 - leverage)
    return float(errors @ errors)


def _deviance(rss: ArrayLike, n: int, log_weights: float) -> Floats:
    return n * (np.log(_positive(rss)) + np.log(2 * np.pi / n) + 1) - log_weights


def _positive(values: ArrayLike) -> Floats:
    return np.where(np.greater(values, 0), values, np.nan)
