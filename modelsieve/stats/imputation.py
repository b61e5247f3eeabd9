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

_MOST_ITERATIONS = 15
_SETTLED = 0.005


class Moments(NamedTuple):
    """Each column's mean and standard deviation, and their correlations."""

    mean: Floats
    scale: Floats
    correlation: Floats

    def subset(self, columns: Ints) -> "Moments":
        correlation = self.correlation[np.ix_(columns, columns)]
        return Moments(self.mean[columns], self.scale[columns], correlation)


def learn_moments(x: Floats) -> Moments:
    """By EM, from rows in which NaN is missing.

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
        unknown = _complete(filled, _inverse(covariance))[1]
        step = filled.mean(axis=0)
        before, centre = covariance, centre + step
        covariance = ((filled.T @ filled + unknown) / n - np.outer(step, step)) * shrinkage
        covariance[scale == 0, scale == 0] = 1.0
        if np.abs(covariance - before).max() < _SETTLED:
            break
    spread = np.sqrt(covariance.diagonal())
    return Moments(mean + centre * scale, scale * spread, covariance / np.outer(spread, spread))


def conditional_moments(moments: Moments, x: Floats) -> tuple[Floats, Floats]:
    """Each cell's mean and variance given the observed cells of its row. Read the missing ones."""
    z = _standardised(x, moments.mean, moments.scale)
    variances = _complete(z, _inverse(moments.correlation))[0]
    return moments.mean + z * moments.scale, variances * moments.scale**2


def conditional_variance(moments: Moments, x: Floats, slopes: Floats) -> Floats:
    """Each row's variance of Σⱼ slopeⱼ·xⱼ, given its observed cells."""
    scaled = np.ascontiguousarray(slopes * moments.scale)
    return _quadratic_forms(np.array(x, order="C"), _inverse(moments.correlation), scaled)


def _standardised(x: Floats, mean: Floats, scale: Floats) -> Floats:
    """A column that was constant says nothing of the others, so it becomes 0."""
    return np.ascontiguousarray((x - mean) / np.where(scale > 0, scale, np.inf))


def _inverse(covariance: Floats) -> Floats:
    return np.ascontiguousarray(lapack.dposv(covariance, np.eye(len(covariance)))[1].T)


@kernel()
def _enter(row: Floats, precision: Floats, gaps: Ints, count: int, covariance: Floats) -> int:
    """List the row's gaps, and make `covariance` Λ_MM⁻¹ unless the last row left it so."""
    m, same = 0, True
    for j in range(len(row)):
        if np.isnan(row[j]):
            same = same and m < count and gaps[m] == j
            gaps[m] = j
            m += 1
    if same and m == count:
        return m
    for a in range(m):
        for b in range(m):
            covariance[a, b] = precision[gaps[a], gaps[b]]
    for k in range(m):  # Gauss-Jordan, which needs no pivoting on a positive definite matrix.
        pivot = 1.0 / covariance[k, k]
        covariance[k, k] = 1.0
        for b in range(m):
            covariance[k, b] *= pivot
        for a in range(m):
            if a != k:
                factor = covariance[a, k]
                covariance[a, k] = 0.0
                for b in range(m):
                    covariance[a, b] -= factor * covariance[k, b]
    return m


@kernel("(f8[:, ::1], f8[:, ::1])")
def _complete(z: Floats, precision: Floats) -> tuple[Floats, Floats]:
    """Fill z in place. Return each cell's variance, and the sum of the rows' covariances."""
    n, p = z.shape
    variances, total = np.zeros((n, p)), np.zeros((p, p))
    gaps, covariance, pull, m = np.empty(p, np.int64), np.empty((p, p)), np.empty(p), 0
    for i in range(n):
        row = z[i]
        m = _enter(row, precision, gaps, m, covariance)
        for a in range(m):
            row[gaps[a]] = 0.0
        for a in range(m):
            dot = 0.0
            for j in range(p):
                dot += precision[gaps[a], j] * row[j]
            pull[a] = dot
        for a in range(m):
            variances[i, gaps[a]] = covariance[a, a]
            for b in range(m):
                row[gaps[a]] -= covariance[a, b] * pull[b]
                total[gaps[a], gaps[b]] += covariance[a, b]
    return variances, total


@kernel("(f8[:, ::1], f8[:, ::1], f8[:, ::1])")
def _quadratic_forms(x: Floats, precision: Floats, slopes: Floats) -> Floats:
    n, p = x.shape
    forms, gaps, covariance, m = np.zeros(n), np.empty(p, np.int64), np.empty((p, p)), 0
    for i in range(n):
        m = _enter(x[i], precision, gaps, m, covariance)
        for a in range(m):
            for b in range(m):
                forms[i] += slopes[i, gaps[a]] * covariance[a, b] * slopes[i, gaps[b]]
    return forms
