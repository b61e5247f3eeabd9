"""The closed-form criteria, each as a penalty on −2 log-likelihood."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaln

from modelsieve.options import Criterion
from modelsieve.stats.kernel import Floats

EXTENDED: tuple[Criterion, ...] = ("ebic", "eaicc")
"""These charge for the number of candidates, and so choose few of them."""

PERFECT = -1e13
"""A perfect fit scores this plus its rank: below any other, and less for the smaller model."""


@dataclass(frozen=True)
class Penalty:
    """A model's score is its −2 log-likelihood + `by_rank[rank]` + `by_terms[terms]`.

    A model beyond the tables has no score. Mallows' Cp takes the `variance` as known, so that its
    first part is RSS / variance − n.
    """

    by_rank: Floats
    by_terms: Floats
    variance: float | None = None


def information_penalty(name: Criterion, n: int, parameters: ArrayLike) -> Floats:
    """Return the criterion's penalty on so many parameters, or NaN where it has none.

    As in R's `AIC`, a variance is a parameter too.
    """
    k = np.asarray(parameters, np.float64)
    if name in ("aicc", "eaicc"):
        return np.asarray(2 * k + 2 * k * (k + 1) / np.where(n > k + 1, n - k - 1, np.nan))
    return np.asarray(k * (2.0 if name == "aic" else np.log(n)))


@lru_cache(maxsize=256)
def rank_penalties(name: Criterion, n: int, extra: int, most: int, fitted: float) -> Floats:
    """Return the penalty on each rank from 0 to `most`, where a model has `extra` parameters.

    Cross-validation, which fits on `fitted` of the n rows, gets a close proxy.
    """
    ranks = np.arange(most + 1)
    if name == "cp":
        penalties = 2.0 * ranks
    elif name == "adj_r2":
        penalties = -n * np.log(np.where(ranks < n, 1 - ranks / n, np.nan))
    elif name in ("loo", "kfold", "mccv"):
        penalties = (1 + n / max(fitted, 1)) * ranks  # Shao (1997)
    else:
        penalties = information_penalty(name, n, ranks + extra)
    return np.where(np.isnan(penalties), np.inf, penalties)


@lru_cache(maxsize=256)
def size_penalties(name: Criterion, n: int, candidates: int, gamma: float) -> Floats:
    """Return the penalty on each number of terms. Only the extended criteria have any.

    `ebic` is Chen and Chen's (2008). Noise takes more off n·log RSS the fewer rows are left to
    spare, so that on a wide table it prefers the largest models. `eaicc` raises the charge as AICc
    raises AIC's.
    """
    charges = 2 * gamma * log_subsets(candidates) * (name in EXTENDED)
    if name != "eaicc":
        return charges
    spare = n - 3 - np.arange(candidates + 1)
    return np.where(spare > 0, charges * n / np.maximum(spare, 1), np.inf)


def log_subsets(candidates: int) -> Floats:
    """Return log C(candidates, k) for each k."""
    k = np.arange(candidates + 1)
    return np.asarray(-np.log(candidates + 1) - betaln(candidates - k + 1, k + 1))
