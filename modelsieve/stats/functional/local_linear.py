"""`fam`, after Müller and Yao (2008): a local linear smooth of y on each score alone, summed.

The rows are binned linearly on a fine grid of ζ, so a smooth costs the same for any number of them.
"""

import numpy as np
from scipy.special import ndtr

from modelsieve.stats.functional.additive import AdditiveFit, Sample, Search, Settings
from modelsieve.stats.functional.curves import interpolate
from modelsieve.stats.functional.penalised import tabulated_fit
from modelsieve.stats.functional.tabulated import evaluate, score_grid
from modelsieve.stats.kernel import Floats, Progress
from modelsieve.stats.resampling import Split

BANDWIDTHS = np.geomspace(0.02, 2, 15)
"""Standard deviations of the Gaussian kernel, on the scale of ζ."""

_BINS = np.linspace(0, 1, 201)


def fam(sample: Sample, settings: Settings, progress: Progress) -> AdditiveFit:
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
    search = Search("local linear", "bandwidth", values, errors, "component", numbers)
    error = float(np.mean(held_out**2))
    return tabulated_fit(sample, np.ones(count, bool), effects, error, error, 0, [search])


def _binned(zeta: Floats, y: Floats, folds: list[Split]) -> tuple[Floats, Floats]:
    """[fold, component, bin]: the rows' mass, and their sum of y."""
    labels = np.empty(len(y), np.int64)
    for number, fold in enumerate(folds):
        labels[fold.test] = number
    shape = (len(folds), zeta.shape[1], len(_BINS))
    mass, sums = np.zeros((2, *shape))
    for k in range(shape[1]):
        position = zeta[:, k] * (len(_BINS) - 1)
        low = np.minimum(position.astype(np.int64), len(_BINS) - 2)
        for cell, share in ((low, low + 1 - position), (low + 1, position - low)):
            np.add.at(mass[:, k], (labels, cell), share)
            np.add.at(sums[:, k], (labels, cell), share * y)
    return mass, sums


def _smooth(mass: Floats, sums: Floats, bandwidth: float) -> Floats:
    """The local line's value at each bin."""
    gaps = _BINS[:, None] - _BINS
    # The floor keeps a bin far from every row defined, by the line through all of them.
    weights = np.exp(-np.minimum((gaps / bandwidth) ** 2 / 2, 20))
    s0, s1, s2 = (mass @ (weights * gaps**power) for power in range(3))
    t0, t1 = (sums @ (weights * gaps**power) for power in range(2))
    # A light ridge on the slope steadies the line where the rows nearby share one value.
    s2 = s2 + 1e-3 * min(bandwidth, 0.3) ** 2 * s0
    return np.asarray((s2 * t0 - s1 * t1) / (s0 * s2 - s1**2))
