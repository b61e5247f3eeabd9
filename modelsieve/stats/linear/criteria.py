"""The criteria that score a linear model. NaN means that the model has no score.

`rank` counts the estimated coefficients, intercept included. As in R's `AIC`, the variance counts
as one more. With weights, residuals and RSS are those of the rows scaled by √weight.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaln

from modelsieve.stats.kernel import Floats

FULL_LEVERAGE = 1 - 1e-9
"""A row at or above this leverage is fitted by itself alone, and cannot be left out."""


def aic(rss: ArrayLike, n: int, rank: ArrayLike, log_weights: float = 0.0) -> Floats:
    """`log_weights` is the sum of the weights' logs, which makes their unit irrelevant."""
    return _deviance(rss, n, log_weights) + 2.0 * np.add(rank, 1)


def aicc(rss: ArrayLike, n: int, rank: ArrayLike, log_weights: float = 0.0) -> Floats:
    k = np.add(rank, 1.0)
    return np.asarray(aic(rss, n, rank, log_weights) + 2 * k * (k + 1) / _positive(n - k - 1))


def bic(rss: ArrayLike, n: int, rank: ArrayLike, log_weights: float = 0.0) -> Floats:
    return np.asarray(_deviance(rss, n, log_weights) + np.log(n) * np.add(rank, 1))


def ebic_surcharge(terms: ArrayLike, candidates: int, gamma: float) -> Floats:
    """What the extended BIC (Chen and Chen, 2008) adds to BIC: 2γ·log C(candidates, terms)."""
    chosen = np.asarray(terms, np.float64)
    log_subsets = -np.log(candidates + 1) - betaln(candidates - chosen + 1, chosen + 1)
    return np.asarray(2 * gamma * log_subsets)


def cp(rss: Floats, n: int, rank: ArrayLike, variance: float) -> Floats:
    """Mallows' Cp. `variance` is the full model's estimate of σ²."""
    return np.asarray(rss / _positive(variance) - n + 2.0 * np.asarray(rank))


def adj_r2(rss: Floats | float, n: int, rank: ArrayLike, tss: float) -> Floats:
    return np.asarray(1 - rss / _positive(np.subtract(n, rank)) * (n - 1) / _positive(tss))


def loo(residuals: Floats, leverage: Floats) -> float:
    """The sum of squared leave-one-out errors, Σ(e / (1 − h))²."""
    if (leverage >= FULL_LEVERAGE).any():
        return np.nan
    errors = residuals / (1 - leverage)
    return float(errors @ errors)


def _deviance(rss: ArrayLike, n: int, log_weights: float) -> Floats:
    return np.asarray(n * (np.log(_positive(rss)) + np.log(2 * np.pi / n) + 1) - log_weights)


def _positive(values: ArrayLike) -> Floats:
    return np.where(np.greater(values, 0), values, np.nan)
