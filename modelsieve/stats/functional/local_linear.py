"""`fam`, after Müller and Yao (2008): a local linear smooth of y on each score alone, summed.

The rows are binned linearly on a fine grid of ζ, so a smooth costs the same for any number of them.
"""

import math
from functools import lru_cache

import numpy as np
from scipy.special import ndtr

from modelsieve.stats.functional.additive import (
    FunctionalFit,
    MethodSettings,
    ScoreSample,
    TuningGrid,
)
from modelsieve.stats.functional.curves import interpolate
from modelsieve.stats.functional.moments import tabulated_fit
from modelsieve.stats.functional.tabulated import evaluate, score_grid
from modelsieve.stats.kernel import Floats, Progress
from modelsieve.stats.resampling import Split

BANDWIDTHS = np.geomspace(0.02, 2, 15)
"""Standard deviations of the Gaussian kernel, on the scale of ζ."""

_BINS = np.linspace(0, 1, 201)


def fam(sample: ScoreSample, settings: MethodSettings, progress: Progress) -> FunctionalFit:
    """Smooth y on each score, with a bandwidth each that cross-validation chooses."""
    n, count = sample.scores.shape
    y = sample.y - sample.fixed @ np.linalg.lstsq(sample.fixed, sample.y)[0]
    folds = sample.splitter.folds(settings.folds, settings.seed)
    zeta = ndtr(sample.scores)
    mass, sums = _binned(zeta, y, folds)
    whole_mass, whole_sums = mass.sum(axis=0), sums.sum(axis=0)

    bandwidths = np.array(settings.bandwidths or BANDWIDTHS)
    errors = np.empty((count, len(bandwidths)))
    for i, bandwidth in enumerate(bandwidths):
        progress(i, len(bandwidths))
        smooths = _smooth(whole_mass - mass, whole_sums - sums, bandwidth)
        errors[:, i] = (y @ y + np.sum(smooths * (mass * smooths - 2 * sums), axis=(0, 2))) / n
    best = bandwidths[errors.argmin(axis=1)]

    smooths = np.empty((count, len(_BINS)))
    held_out = y.copy()
    for k, bandwidth in enumerate(best):
        progress(len(bandwidths), len(bandwidths))
        smooths[k] = _smooth(whole_mass[k], whole_sums[k], bandwidth)
        by_fold = _smooth(whole_mass[k] - mass[:, k], whole_sums[k] - sums[:, k], bandwidth)
        for fold, smooth in zip(folds, by_fold, strict=True):
            rows = fold.test
            held_out[rows] -= np.interp(zeta[rows, k], _BINS, smooth)
    grid = ndtr(score_grid())
    effects = interpolate(_BINS, smooths.T, grid).T
    effects -= evaluate(effects, sample.scores).mean(axis=0)[:, None]

    values, numbers = np.tile(bandwidths, (count, 1)), np.arange(1.0, count + 1)
    search = TuningGrid("local linear", "bandwidth", values, errors, "component", numbers)
    return tabulated_fit(sample, effects, float(np.mean(held_out**2)), [search])


def _binned(zeta: Floats, y: Floats, folds: list[Split]) -> tuple[Floats, Floats]:
    """Return the rows' mass and their sum of y, each as [fold, component, bin]."""
    labels = np.empty(len(y), np.int64)
    for number, fold in enumerate(folds):
        labels[fold.test] = number
    shape, position = (len(folds), zeta.shape[1], len(_BINS)), zeta * (len(_BINS) - 1)
    low = np.minimum(position.astype(np.int64), len(_BINS) - 2)
    cells = ((labels[:, None] * shape[1] + np.arange(shape[1])) * shape[2] + low).ravel()

    def binned(values: Floats) -> Floats:
        upper, size = (position - low) * values[:, None], math.prod(shape)
        total = np.bincount(cells, (values[:, None] - upper).ravel(), size)
        return np.asarray(total + np.bincount(cells + 1, upper.ravel(), size), float).reshape(shape)

    return binned(np.ones(len(y))), binned(y)


@lru_cache(len(BANDWIDTHS))
def _kernels(bandwidth: float) -> list[Floats]:
    """Return the weight between any two bins, times their gap to the powers 0, 1 and 2."""
    gaps = _BINS[:, None] - _BINS
    # The floor keeps a bin far from every row defined, by the line through all of them.
    weights = np.exp(-np.minimum((gaps / bandwidth) ** 2 / 2, 20))
    return [weights * gaps**power for power in range(3)]


def _smooth(mass: Floats, sums: Floats, bandwidth: float) -> Floats:
    """Return the local line's value at each bin."""
    kernels = _kernels(bandwidth)
    s0, s1, s2 = (np.tensordot(mass, kernel, 1) for kernel in kernels)
    t0, t1 = (np.tensordot(sums, kernel, 1) for kernel in kernels[:2])
    # A light ridge on the slope steadies the line where the rows nearby share one value.
    s2 = s2 + 1e-3 * min(bandwidth, 0.3) ** 2 * s0
    return np.asarray((s2 * t0 - s1 * t1) / (s0 * s2 - s1**2))
