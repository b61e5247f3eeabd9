"""Conditional means of missing cells, given the rest of their row.

The columns are taken as jointly normal, with precision matrix Λ. A row whose cells M are missing
and O observed then has, about the means, x_M | x_O ~ N(−Λ_MM⁻¹ Λ_MO x_O, Λ_MM⁻¹). Whatever the
true distribution, that is the best linear prediction: its error is uncorrelated with every observed
cell, so a regression on the filled columns shifts no effect to a neighbour.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from modelsieve.stats.kernel import Floats, Ints, kernel

_MOST_ITERATIONS, _SETTLED = 15, 0.005
"""EM stops once no correlation moves by this much, which is far inside its sampling error."""
_NO_SLOPES = np.empty((0, 0))


class JointNormal(NamedTuple):
    """Each column's mean and standard deviation, and their correlations."""

    mean: Floats
    scale: Floats
    correlation: Floats

    def subset(self, columns: Ints) -> "JointNormal":
        correlation = self.correlation[np.ix_(columns, columns)]
        return JointNormal(self.mean[columns], self.scale[columns], correlation)


def learn_moments(x: Floats) -> JointNormal:
    """Estimate the moments by EM, from rows in which NaN is missing.

    The correlations shrink toward 0 as if p / 2 more rows had none, which keeps them invertible
    with more columns than rows and fades as rows are added.
    """
    n, p = x.shape
    seen = ~np.isnan(x)
    counts = np.maximum(seen.sum(axis=0), 1)
    mean = np.where(seen, x, 0).sum(axis=0) / counts
    scale = np.sqrt((np.where(seen, x - mean, 0) ** 2).sum(axis=0) / counts)
    scale[scale <= 1e-13 * np.abs(mean)] = 0.0
    z = _standardised(x, mean, scale)
    centre, covariance = np.zeros(p), np.eye(p)
    trust = counts / (counts + p / 2)
    shrinkage = np.sqrt(np.outer(trust, trust))
    np.fill_diagonal(shrinkage, 1.0)
    for _ in range(1 if seen.all() else _MOST_ITERATIONS):
        filled = z - centre
        unknown = _complete(filled, _inverse(covariance), _NO_SLOPES)[1]
        step = filled.mean(axis=0)
        before, centre = covariance, centre + step
        covariance = ((filled.T @ filled + unknown) / n - np.outer(step, step)) * shrinkage
        covariance[scale == 0, scale == 0] = 1.0
        if np.abs(covariance - before).max() < _SETTLED:
            break
    spread = np.sqrt(covariance.diagonal())
    return JointNormal(mean + centre * scale, scale * spread, covariance / np.outer(spread, spread))


def conditional_moments(moments: JointNormal, x: Floats) -> tuple[Floats, Floats]:
    """Return each missing cell's mean and variance, given the observed cells of its row."""
    z = _standardised(x, moments.mean, moments.scale)
    variances = _complete(z, _inverse(moments.correlation), _NO_SLOPES)[0]
    return moments.mean + z * moments.scale, variances * moments.scale**2


def conditional_variance(moments: JointNormal, x: Floats, slopes: Floats) -> Floats:
    """Return each row's variance of Σⱼ slopeⱼ·xⱼ, given its observed cells."""
    scaled = np.ascontiguousarray(slopes * moments.scale)
    return _complete(np.array(x, order="C"), _inverse(moments.correlation), scaled)[2]


def _standardised(x: Floats, mean: Floats, scale: Floats) -> Floats:
    """Standardise the columns. A constant one says nothing of the others, so it becomes 0."""
    return np.ascontiguousarray((x - mean) / np.where(scale > 0, scale, np.inf))


def _inverse(covariance: Floats) -> Floats:
    return np.ascontiguousarray(lapack.dposv(covariance, np.eye(len(covariance)))[1].T)


@kernel("(f8[:, ::1], i8[::1], i8, f8[:, ::1])")
def _invert(precision: Floats, gaps: Ints, count: int, out: Floats) -> None:
    """Write Λ_MM⁻¹, where M is the first `count` of the `gaps`.

    Most rows miss a cell or two, and calling LAPACK would take longer than this Gauss–Jordan
    elimination, which needs no pivoting on a positive definite matrix.
    """
    for a in range(count):
        for b in range(count):
            out[a, b] = precision[gaps[a], gaps[b]]
    for k in range(count):
        pivot = 1.0 / out[k, k]
        out[k, k] = 1.0
        for b in range(count):
            out[k, b] *= pivot
        for a in range(count):
            if a != k:
                factor = out[a, k]
                out[a, k] = 0.0
                for b in range(count):
                    out[a, b] -= factor * out[k, b]


@kernel("(f8[:, ::1], f8[:, ::1], f8[:, ::1])")
def _complete(z: Floats, precision: Floats, slopes: Floats) -> tuple[Floats, Floats, Floats]:
    """Fill z in place. Return each cell's variance, and the sum of the rows' covariances.

    Also return the variance of each row's product with its `slopes`, if there are any.
    """
    n, p = z.shape
    variances, total, along_slopes = np.zeros((n, p)), np.zeros((p, p)), np.zeros(len(slopes))
    gaps, covariance, pull, before = np.empty(p, np.int64), np.empty((p, p)), np.empty(p), 0
    for i in range(n):
        count, as_before = 0, True
        for j in range(p):
            if np.isnan(z[i, j]):
                as_before = as_before and count < before and gaps[count] == j
                gaps[count], z[i, j] = j, 0.0
                count += 1
        if not (as_before and count == before):
            _invert(precision, gaps, count, covariance)
        before = count
        for a in range(count):
            dot = 0.0
            for j in range(p):
                dot += precision[gaps[a], j] * z[i, j]
            pull[a] = dot
        for a in range(count):
            variances[i, gaps[a]] = covariance[a, a]
            for b in range(count):
                z[i, gaps[a]] -= covariance[a, b] * pull[b]
                total[gaps[a], gaps[b]] += covariance[a, b]
                if len(slopes):
                    along_slopes[i] += slopes[i, gaps[a]] * covariance[a, b] * slopes[i, gaps[b]]
    return variances, total, along_slopes
