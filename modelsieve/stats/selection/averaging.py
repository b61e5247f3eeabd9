"""Averaging the coefficients of several models (Burnham and Anderson, 2004)."""

from dataclasses import dataclass

import numpy as np

from modelsieve.stats.kernel import Bools, Floats
from modelsieve.stats.linear.least_squares import row_squares, solve
from modelsieve.stats.selection.samples import Samples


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


def average(whole: Samples, models: Bools, weights: Floats) -> Average:
    problem = whole.problem
    estimates, variances, present = np.zeros((3, len(models), len(problem.factor) - 1))
    for k, model in enumerate(models):
        whole.tick()
        columns = problem.terms.columns(model)
        fit = solve(problem.triangle.subset(columns - 1))
        kept = np.concatenate(([0], columns))[fit.kept]
        estimates[k, kept], present[k, kept] = fit.coefficients, 1.0
        variances[k, kept] = row_squares(fit.unshift(fit.r_inverse)) * (fit.rss / fit.df)
    mean = weights @ estimates
    return Average(
        mean, np.sqrt(weights @ (variances + (estimates - mean) ** 2)), weights @ present
    )
