"""Arrays as the penalised and additive models take them."""

import numpy as np

from modelsieve.responses.registry import family_of
from modelsieve.stats.linear.matrix import SplitMatrix
from modelsieve.stats.resampling import splitter_for
from modelsieve.stats.training import Training


def training_of(x, y, family="gaussian", widths=None, factors=(), weights=None, offset=None):
    """Return a Training. `x` is rows by columns, and `factors` lists the terms that are factors."""
    n, widths = len(y), widths or [1] * x.shape[1]
    return Training(
        x=SplitMatrix(np.asfortranarray(x, float)),
        starts=np.cumsum([0, *widths]),
        factors=np.isin(np.arange(len(widths)), factors),
        y=np.asarray(y, float),
        weights=np.ones(n) if weights is None else np.asarray(weights, float),
        offset=np.zeros(n) if offset is None else np.asarray(offset, float),
        family=family_of(family) if isinstance(family, str) else family,
        splitter=splitter_for(n),
    )


def response(family, eta, rng):
    if family == "gaussian":
        return eta + rng.normal(size=len(eta))
    if family == "binomial":
        return (rng.random(len(eta)) < 1 / (1 + np.exp(-eta))).astype(float)
    if family == "poisson":
        return rng.poisson(np.exp(eta)).astype(float)
    mean = rng.gamma(3, np.exp(eta) / 3)
    return mean if family == "gamma" else rng.poisson(mean).astype(float)
