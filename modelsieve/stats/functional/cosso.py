"""`csefam`: the COSSO of Zhu, Yao and Zhang (2014).

The kernel k₁(s)k₁(t) + k₂(s)k₂(t) − k₄(|s − t|) is used through its series, since
−k₄(|s − t|) = Σ 2cos(2πν(s − t))/(2πν)⁴. A smoothing spline is then a ridge regression on a few
features, and costs time linear in the rows, not cubic.
"""

import numpy as np
from scipy.special import ndtr

from modelsieve.stats.functional.additive import (
    FunctionalFit,
    MethodSettings,
    ScoreSample,
    TuningGrid,
)
from modelsieve.stats.functional.moments import JITTER, ScoreMoments, fold_moments, penalised_fit
from modelsieve.stats.kernel import Floats, Progress
from modelsieve.stats.progress import stages

SMOOTHING = np.logspace(-7, -1, 13)
BOUNDS = np.r_[0, np.geomspace(0.02, 1.5, 20)]
"""Bounds on Σθ, as shares of the number of components."""


def features(zeta: Floats, harmonics: int) -> Floats:
    """Return features along a new last axis, whose inner product is the kernel."""
    k1 = zeta[..., None] - 0.5
    frequencies = 2 * np.pi * np.arange(1, harmonics + 1)
    # Powers of one complex wave cost far less than a sine and a cosine for each frequency.
    waves = np.exp(2j * np.pi * zeta)[..., None].repeat(harmonics, axis=-1).cumprod(axis=-1)
    sizes = np.sqrt(2) / frequencies**2
    parts = [k1, (k1**2 - 1 / 12) / 2, sizes * waves.real, sizes * waves.imag]
    return np.concatenate(parts, axis=-1)


def csefam(sample: ScoreSample, settings: MethodSettings, progress: Progress) -> FunctionalFit:
    """Tune a smoothing spline, and then the garrote that selects among its components."""
    harmonics = settings.basis_size // 2 - 1
    folds = fold_moments(sample, lambda z: features(ndtr(z), harmonics), settings, progress)
    ones, count = np.ones(folds.whole.groups), len(folds.splits)
    first, second = stages(progress, 2)

    grid = np.array(settings.smoothing or SMOOTHING)
    errors = np.zeros(len(grid))
    for fold, split in enumerate(folds.splits):
        for i, value in enumerate(grid):
            first(fold, count)
            errors[i] += split.test.errors(smoothing_spline(split.train, value, ones))
    spline = TuningGrid("smoothing spline", "smoothing", grid[None], errors[None])
    smoothing = grid[spline.best[1]]

    bounds = np.array(settings.bounds or BOUNDS) * len(ones)
    errors = np.zeros(len(bounds))
    for fold, split in enumerate(folds.splits):
        thetas = garrote(split.train, smoothing, bounds)
        for i, theta in enumerate(thetas):
            second(fold, count)
            errors[i] += split.test.errors(smoothing_spline(split.train, smoothing, theta))
    search = TuningGrid("garrote", "bound", bounds[None], errors[None])

    theta = garrote(folds.whole, smoothing, bounds[[search.best[1]]])[0]
    beta = smoothing_spline(folds.whole, smoothing, theta).reshape(len(theta), -1)
    return penalised_fit(sample, folds, beta, [spline, search])


def smoothing_spline(moments: ScoreMoments, smoothing: float, theta: Floats) -> Floats:
    """Minimise ‖y − Bβ‖²/n + smoothing · Σ ‖βₖ‖²/θₖ."""
    weights = np.repeat(theta, len(moments.cross) // len(theta))
    with np.errstate(divide="ignore"):
        return moments.ridge(smoothing / weights + JITTER / 100)


def garrote(moments: ScoreMoments, smoothing: float, bounds: Floats) -> Floats:
    """Return a row of θ ≥ 0 for each bound on Σθ.

    It minimises ‖y − Σ θₖf̂ₖ‖²/n + smoothing · Σ θₖ‖f̂ₖ‖², where f̂ is the smoothing spline with
    every θ at 1, and ‖f̂ₖ‖ is the kernel's norm.
    """
    from scipy.optimize import nnls

    groups = moments.groups
    beta = smoothing_spline(moments, smoothing, np.ones(groups)).reshape(groups, -1)
    pieces = moments.rotated(beta[:, :, None])
    # As ‖root·θ − target‖², scaled so that the largest eigenvalue is 1.
    values, vectors = np.linalg.eigh(pieces.gram)
    scale = max(values[-1], 1e-16)
    sizes = np.sqrt(np.maximum(values / scale, 1e-13))
    pull = (pieces.cross - smoothing * np.vecdot(beta, beta) / 2) / scale
    root, target = (vectors * sizes).T, pull @ vectors / sizes
    free = nnls(root, target, maxiter=100 * groups)[0]
    # Where the bound binds it is an equality, which a heavy extra row enforces.
    system = np.vstack([root, np.full(groups, 1e4)])
    thetas = np.tile(free, (len(bounds), 1)) * (bounds[:, None] > 0)
    for i in np.flatnonzero((bounds > 0) & (bounds < free.sum())):
        thetas[i] = nnls(system, np.r_[target, 1e4 * bounds[i]], maxiter=100 * groups)[0]
    return thetas
