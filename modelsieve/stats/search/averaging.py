"""Averaging the coefficients of several models (Burnham and Anderson, 2004)."""

from dataclasses import dataclass

import numpy as np

from modelsieve.stats.families.gaussian.fitter import GaussianFitter
from modelsieve.stats.kernel import Bools, Floats
from modelsieve.stats.linear.least_squares import row_squares, solve


@dataclass(frozen=True)
class Average:
    """By column of [1 X]. `support` is the weight of the models that estimate the column."""

    estimate: Floats
    std_error: Floats
    support: Floats


def weights_of(distances: Floats) -> Floats:
    """Akaike weights, from each model's distance to the best."""
    likelihood = np.exp(-distances / 2)
    return np.asarray(likelihood / likelihood.sum())


def average(whole: GaussianFitter, models: Bools, weights: Floats) -> Average:
    problem = whole.problem
    estimates, variances, present = np.zeros((3, len(models), len(problem.factor) - 1))
    for k, model in enumerate(models):
        columns = problem.candidates.columns(model)
        fit = solve(problem.triangle.subset(columns - 1))
        used = np.r_[0, columns][fit.kept]
        estimates[k, used], present[k, used] = fit.coefficients, 1.0
        variances[k, used] = row_squares(fit.unshift(fit.r_inverse)) * fit.rss / fit.df
    mean = weights @ estimates
    spread = weights @ (variances + (estimates - mean) ** 2)
    return Average(mean, np.sqrt(spread), weights @ present)
