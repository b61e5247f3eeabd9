"""Averaging the coefficients of several models (Burnham and Anderson, 2004)."""

from dataclasses import dataclass

import numpy as np

from modelsieve.stats.kernel import Bools, Floats, Ints, kernel
from modelsieve.stats.search.basis import ZERO, deflate, push, squared_length
from modelsieve.stats.search.samples import FLOPS_PER_TICK, Samples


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
    problem, starts = whole.problem, whole.problem.terms.starts
    out = np.zeros((len(models), 3, len(problem.factor) - 1))
    depth = int((models @ problem.terms.widths).max()) + 2
    step = max(int(FLOPS_PER_TICK / (depth**2 * problem.factor.shape[1])), 1)
    for start in range(0, len(models), step):
        whole.tick()
        some, shift = slice(start, start + step), problem.triangle.shift
        _estimate(
            problem.factor, problem.noise, shift, starts, models[some], whole.n, depth, out[some]
        )
    estimates, variances, present = out.transpose(1, 0, 2)
    mean = weights @ estimates
    spread = weights @ (variances + (estimates - mean) ** 2)
    return Average(mean, np.sqrt(spread), weights @ present)


@kernel("(f8[:, ::1], f8[:, ::1], f8[::1], i8[::1], b1[:, ::1], i8, i8, f8[:, :, ::1])")
def _estimate(
    factor: Floats, noise: Floats, shift: Floats, starts: Ints, models: Bools, n: int, depth: int,
    out: Floats,
) -> None:  # fmt: skip
    """Write each model's coefficients, their variances, and a 1 for each that is not aliased."""
    size = factor.shape[1]
    vectors, residuals = np.empty((depth, size)), np.empty((depth, size))
    inverse, pivots = np.empty((depth, depth)), np.empty(depth, np.int64)
    for i in range(size):
        residuals[0, i] = factor[-1, i]
    for k in range(len(models)):
        rank, out[k, 0, 0] = ZERO, shift[-1]
        for term in range(-1, models.shape[1]):
            if term >= 0 and not models[k, term]:
                continue
            for j in range(starts[term] if term >= 0 else 0, starts[term + 1]):
                if not push(factor, j, noise, vectors, inverse, pivots, rank):
                    continue
                along, at_origin = deflate(vectors, residuals, rank), inverse[rank, 0]
                for i in range(rank, -1, -1):
                    at_origin -= shift[pivots[i]] * inverse[rank, i]
                    amount = inverse[rank, i] if i else at_origin
                    out[k, 0, pivots[i]] += along * amount
                    out[k, 1, pivots[i]] += amount**2
                rank, out[k, 2, j] = rank + 1, 1.0
        variance = squared_length(residuals, rank) / (n - rank)
        for i in range(rank):
            out[k, 1, pivots[i]] *= variance
