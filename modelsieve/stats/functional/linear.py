"""The functional linear model that an additive one is held against."""

import numpy as np

from modelsieve.stats.functional.additive import AdditiveFit, Sample, Search, Settings
from modelsieve.stats.functional.moments import Moments, fold_moments
from modelsieve.stats.functional.penalised import JITTER, penalised_fit
from modelsieve.stats.kernel import Floats, Progress


def linear(sample: Sample, settings: Settings, progress: Progress) -> AdditiveFit:
    """Least squares on the first k scores, with k chosen by cross-validation."""
    folds = fold_moments(sample, lambda scores: scores[..., None], settings, progress)
    errors = np.sum([split.test.errors(_nested(split.train)) for split in folds.splits], axis=0)
    search = Search("linear", "components", np.arange(1.0 * len(errors))[None], errors[None])
    beta = _nested(folds.whole)[search.best[1], :, None]
    return penalised_fit(sample, folds, beta, np.zeros((len(beta), 1, 1)), [search])


def _nested(moments: Moments) -> Floats:
    """Row k holds the coefficients of the fit on the first k scores."""
    count = len(moments.cross)
    inverse = np.tril(np.linalg.inv(np.linalg.cholesky(moments.gram + JITTER * np.eye(count))))
    steps = inverse * (inverse @ moments.cross)[:, None]
    return np.vstack([np.zeros(count), steps.cumsum(axis=0)])
