"""`gbefam`, the group bridge: min ‖y − Bβ‖²/n + λ Σₖ √M·‖βₖ‖₁^½.

The penalty is concave in each group's L1 norm, so whole components and single splines both drop
out. All M centred splines are kept: the L1 norm settles the constant that they share, and a zero
coefficient then means a flat stretch of the effect.

It is solved by repeated lassos, thousands to a fit and most of a sweep or two. Calling the
penalised solver for each takes ten times as long, so they have a sweep of their own here.
"""

import math

import numpy as np
from scipy.special import ndtr

from modelsieve.stats.functional.additive import (
    FunctionalFit,
    MethodSettings,
    ScoreSample,
    TuningGrid,
)
from modelsieve.stats.functional.moments import ScoreMoments, fold_moments, penalised_fit
from modelsieve.stats.kernel import Bools, Floats, Progress, kernel, lean
from modelsieve.stats.progress import stages, stalled
from modelsieve.stats.splines import bsplines

LAMBDAS = 0.99 ** np.arange(1, 151)
TOLERANCE = 5e-5
MAX_SWEEPS = 5000
_FURTHER = 0.96 ** np.arange(1, 26)
_LOWEST = 1e-4
_RIDGES = np.logspace(-5, 0, 21)


def gbefam(sample: ScoreSample, settings: MethodSettings, progress: Progress) -> FunctionalFit:
    """Fit the group bridge at the λ that cross-validation prefers."""
    size, n = settings.basis_size, len(sample.y)
    folds = fold_moments(sample, lambda z: bsplines(ndtr(z), size), settings, progress)
    trains, starts = [*(split.train for split in folds.splits), folds.whole], []
    for train in trains:
        progress(0, 1)
        starts.append(ridge_start(train, n if train is folds.whole else n - n // len(folds.splits)))
    top = largest_lambda(folds.whole, starts[-1])

    # The paper's grid, then further stretches for as long as the best value is near the end.
    shares = np.array(settings.lambdas or np.r_[1, LAMBDAS])
    lambdas, errors = np.empty(0), np.empty(0)
    first, further, final = stages(progress, [6, 3, 1])
    while True:
        error = np.zeros(len(shares))
        reports = stages(stalled(further) if len(lambdas) else first, len(folds.splits))
        for split, start, report in zip(folds.splits, starts[:-1], reports, strict=True):
            path, converged = bridge_path(split.train, start, top * shares, report)
            error += np.where(converged, split.test.errors(path), np.inf)
        lambdas, errors = np.r_[lambdas, top * shares], np.r_[errors, error]
        near_end = lambdas[np.argmin(errors)] < 2 * lambdas[-1]
        if settings.lambdas or not near_end or shares[-1] < _LOWEST:
            break
        shares = shares[-1] * _FURTHER

    path, converged = bridge_path(folds.whole, starts[-1], lambdas[[np.argmin(errors)]], final)
    search = TuningGrid("group bridge", "lambda", lambdas[None], errors[None])
    return penalised_fit(sample, folds, path[0].reshape(-1, size), [search], bool(converged[0]))


def ridge_start(moments: ScoreMoments, n: int) -> Floats:
    """Return the ridge fit that generalised cross-validation prefers."""
    values, vectors = np.linalg.eigh(moments.gram)
    cross = moments.cross @ vectors
    betas = cross / (values + _RIDGES[:, None]) @ vectors.T
    freedom = n - 1 - np.sum(values / (values + _RIDGES[:, None]), axis=1)
    scores = np.where(freedom > 0.1 * n, moments.errors(betas) / freedom**2, np.inf)
    return np.asarray(betas[len(scores) - 1 - np.argmin(scores[::-1])])


def largest_lambda(moments: ScoreMoments, start: Floats) -> float:
    """Return the smallest λ at which the first lasso from `start` keeps no coefficient."""
    pull = np.abs(moments.cross).reshape(moments.groups, -1).max(axis=1)
    sizes = np.maximum(np.abs(start), 1e-300).reshape(moments.groups, -1)
    slopes = np.sqrt(sizes.shape[1] / sizes.sum(axis=1)) / 2  # Of the penalty, in each L1 norm.
    return max(float(np.max(2 * pull / slopes)) * (1 + 1e-9), 1e-12)


def bridge_path(
    moments: ScoreMoments, start: Floats, lambdas: Floats, progress: Progress
) -> tuple[Floats, Bools]:
    """Return a row of coefficients for each λ, and whether it converged.

    Every λ begins at `start`: zero is absorbing, so a larger λ's solution would be a trap.
    """
    path, converged = np.empty((len(lambdas), len(start))), np.zeros(len(lambdas), bool)
    # The first lasso is convex, so it alone may start where the last one ended.
    first = np.array([np.zeros(len(start)), moments.cross])
    scratch = np.empty((2, len(start))), np.empty(moments.groups)
    for i, strength in enumerate(lambdas):
        progress(i, len(lambdas))
        converged[i] = _reweight(
            moments.gram, start, strength, MAX_SWEEPS, first, path[i], *scratch
        )
    return path, converged


@lean()
def _lasso_sweep(gram: Floats, thresholds: Floats, beta: Floats, gradient: Floats) -> float:
    """Soft-threshold each coefficient in turn, and return the L1 size of the change."""
    width, moved = len(beta) // len(thresholds), 0.0
    for k in range(len(thresholds)):
        for j in range(k * width, (k + 1) * width):
            pull = gradient[j] + gram[j, j] * beta[j]
            excess = abs(pull) - thresholds[k]
            if excess > 0 and gram[j, j] > 1e-12:
                new = math.copysign(excess, pull) / gram[j, j]
            elif beta[j] == 0:
                continue
            else:
                new = 0.0
            step, beta[j] = new - beta[j], new
            moved += abs(step)
            for m in range(len(beta)):
                gradient[m] -= step * gram[j, m]
    return moved


@kernel("(f8[:, ::1], f8[::1], f8, i8, f8[:, ::1], f8[::1], f8[:, ::1], f8[::1])")
def _reweight(
    gram: Floats,
    start: Floats,
    strength: float,
    sweeps: int,
    first: Floats,
    beta: Floats,
    scratch: Floats,
    thresholds: Floats,
) -> bool:
    """Repeat a lasso weighted by the penalty's slope, until ‖Δβ‖₁/(1 + ‖β‖₂) ≤ TOLERANCE.

    The first one is weighted by `start`. It goes on from the β and the gradient in `first`, and
    leaves its own there. Return whether `sweeps` were enough.
    """
    size, groups, width = len(beta), len(thresholds), len(beta) // len(thresholds)
    previous, gradient = scratch[0], scratch[1]
    for m in range(size):
        previous[m], beta[m], gradient[m] = start[m], first[0, m], first[1, m]
    opening = True
    while True:
        for k in range(groups):
            norm = 0.0
            for j in range(k * width, (k + 1) * width):
                norm += abs(previous[j])
            thresholds[k] = strength * math.sqrt(width / norm) / 4
        # A lasso is solved as exactly as its weights deserve: the last ones to the tolerance.
        moved = _lasso_sweep(gram, thresholds, beta, gradient)
        enough = (TOLERANCE if opening else max(moved, TOLERANCE)) / 4
        while moved > enough and sweeps > 0:
            moved, sweeps = _lasso_sweep(gram, thresholds, beta, gradient), sweeps - 1
        change, square, sweeps = 0.0, 0.0, sweeps - 1
        for m in range(size):
            change += abs(beta[m] - previous[m])
            square += beta[m] * beta[m]
            previous[m] = beta[m]
            if opening:
                first[0, m], first[1, m] = beta[m], gradient[m]
        opening = False
        if sweeps < 0 or change <= TOLERANCE * (1 + math.sqrt(square)):
            return sweeps >= 0
