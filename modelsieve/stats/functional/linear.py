"""The functional linear model that an additive one is held against."""

import numpy as np

from modelsieve.stats.families.family import Family
from modelsieve.stats.families.irls import fit_glm
from modelsieve.stats.functional.additive import (
    FunctionalFit,
    MethodSettings,
    Predictor,
    ScoreSample,
    TuningGrid,
)
from modelsieve.stats.functional.moments import JITTER, ScoreMoments, fold_moments, penalised_fit
from modelsieve.stats.functional.tabulated import score_grid
from modelsieve.stats.kernel import Floats, Progress
from modelsieve.stats.linear.data import Data


def baseline(
    sample: ScoreSample, family: Family, settings: MethodSettings, progress: Progress
) -> Predictor:
    """Fit the functional linear model that suits the response."""
    if sample.binary:
        return logistic(sample, family, progress)
    return linear(sample, settings, progress).predictor


def linear(sample: ScoreSample, settings: MethodSettings, progress: Progress) -> FunctionalFit:
    """Fit least squares on the first k scores, with k chosen by cross-validation."""
    folds = fold_moments(sample, lambda scores: scores[..., None], settings, progress)
    errors = np.sum([split.test.errors(_nested(split.train)) for split in folds.splits], axis=0)
    search = TuningGrid("linear", "components", np.arange(1.0 * len(errors))[None], errors[None])
    return penalised_fit(sample, folds, _nested(folds.whole)[search.best[1], :, None], [search])


def logistic(sample: ScoreSample, logit: Family, progress: Progress) -> Predictor:
    """Fit a logistic regression on the first k scores, with k chosen by AIC.

    Each coefficient has an added row that is half a yes, which keeps it finite under separation:
    the log-F(1, 1) prior of Greenland and Mansournia.
    """
    columns, n, fixed = np.c_[sample.fixed, sample.scores], len(sample.y), sample.fixed.shape[1]
    fits, start = [], np.zeros(n + fixed)
    for width in range(fixed, columns.shape[1] + 1):
        progress(width, columns.shape[1])
        x, y = np.vstack([columns[:, :width], np.eye(width)]), np.r_[sample.y, np.full(width, 0.5)]
        fit = fit_glm(Data.of(x, y, intercept=False), y, logit, start=start)
        fits.append((fit.deviance + 2 * width, fit.eta[n:]))
        start = np.r_[fit.eta, 0]
    coefficients = min(fits, key=lambda fit: fit[0])[1]
    slopes = coefficients[fixed:]
    return Predictor(
        draws=np.zeros(len(slopes), np.int64),
        directions=np.eye(len(slopes), sample.scores.shape[1]),
        tables=np.outer(slopes, score_grid(2)),
        fixed_coefficients=coefficients[None, :fixed],
        error_variance=0.0,
        logistic=True,
    )


def _nested(moments: ScoreMoments) -> Floats:
    """Return a row for each k, with the coefficients of the fit on the first k scores."""
    count = len(moments.cross)
    inverse = np.tril(np.linalg.inv(np.linalg.cholesky(moments.gram + JITTER * np.eye(count))))
    steps = inverse * (inverse @ moments.cross)[:, None]
    return np.vstack([np.zeros(count), steps.cumsum(axis=0)])
