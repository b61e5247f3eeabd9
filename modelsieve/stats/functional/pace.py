"""Components of sparse or irregular curves, after Yao, Müller and Wang (2005).

The mean and the covariance are penalised splines, tuned by leaving out whole curves. The
covariance leaves out each reading's product with itself, which holds the noise. Such moment
estimates are erratic, and a noise near zero ruins the scores, so they are then refined by
penalised maximum likelihood (the reduced-rank model of James, Hastie and Sugar, 2000).
"""

import math
from dataclasses import dataclass

import numpy as np

from modelsieve.stats.functional.components import NEGLIGIBLE, Components, signed
from modelsieve.stats.functional.conditioning import (
    CURVES_AT_ONCE,
    condition,
    covariances,
    packed_places,
)
from modelsieve.stats.functional.curves import Curves, trapezoid_weights
from modelsieve.stats.kernel import Floats, Progress
from modelsieve.stats.progress import stages, stalled
from modelsieve.stats.splines import bsplines, roughness

_GRID_POINTS = 101
# More distinct times than this are rounded to so many.
_FINEST_GRID = 4001
_FOLDS = 5
_PENALTIES = np.logspace(-9, 0, 7)
_EM_ROUNDS = 40
# A component is kept while the readings determine this share of its variance.
_LEAST_RELIABILITY = 0.15


@dataclass(frozen=True)
class _ReducedRank:
    """The model x = B(mean + loadings·z) + noise, with z ~ N(0, I).

    `reliability` is Var(E[z | readings]).
    """

    mean: Floats
    loadings: Floats
    noise: float
    reliability: Floats


class _Readings:
    """Each curve's B′B and B′x, with a column per curve.

    Splines overlap only three of their neighbours, so `bands` holds just those entries of B′B, at
    `rows` and `columns`, that can be other than zero.
    """

    def __init__(self, grams: Floats, crosses: Floats) -> None:
        size = crosses.shape[1]
        self.rows, self.columns = np.nonzero(np.tri(size) - np.tri(size, k=-4))
        self.bands, self.crosses = grams[:, self.rows, self.columns].T, crosses.T

    def expect(self, model: _ReducedRank, shift: Floats, progress: Progress) -> tuple[Floats, ...]:
        """Take the E step, with the mean moved by `shift`.

        With u = (1, z), return the sums over the curves of E[uu′] ⊗ B′B, of E[u]·x′B, of E[uu′] and
        of E[u]·E[u]′.
        """
        (size, count), width = self.crosses.shape, 1 + model.loadings.shape[1]
        (a, b), both = np.tril_indices(width), np.c_[shift, model.loadings].T / model.noise**0.5
        first, second = both[:, self.rows], both[:, self.columns]
        products = first[a] * second[b] + second[a] * first[b] * (self.rows != self.columns)
        to_grams, to_shifts = products[b > 0], products[(a > 0) & (b == 0)]
        system, target, total = np.zeros(products.shape), np.zeros((width, size)), np.zeros(len(a))
        explained = np.zeros((width, width))
        for start in range(0, count, CURVES_AT_ONCE):
            progress(start, count)
            some = slice(start, start + CURVES_AT_ONCE)
            bands, crosses = self.bands[:, some], self.crosses[:, some]
            grams, means = to_grams @ bands, np.ones((width, bands.shape[1]))
            means[1:] = model.loadings.T @ crosses / model.noise - to_shifts @ bands
            condition(grams, means[1:])
            moments = means[a] * means[b]
            moments[b > 0] += covariances(grams, width - 1)
            system += moments @ bands.T
            target += means @ crosses.T
            total += moments.sum(axis=1)
            explained += means @ means.T
        blocks, places = np.zeros((len(a), size, size)), packed_places(width)
        blocks[:, self.rows, self.columns] = blocks[:, self.columns, self.rows] = system
        system = blocks[places].transpose(0, 2, 1, 3).reshape(target.size, -1)
        return system, target, total[places], explained


def pace(curves: Curves, count: int, progress: Progress) -> Components:
    """Estimate up to `count` components, on a grid of their own."""
    start, span = curves.grid[0], curves.grid[-1] - curves.grid[0]
    level, scale = curves.values.mean(), curves.values.std() or 1.0
    unit = (curves.grid - start) / span
    if len(unit) > _FINEST_GRID:
        unit = np.round(unit * (_FINEST_GRID - 1)) / (_FINEST_GRID - 1)
    times, slots = np.unique(unit, return_inverse=True)
    curves = Curves(times, (curves.values - level) / scale, curves.starts, slots[curves.slots])
    # More readings a curve can show finer detail.
    size = int(np.clip(min(8 + len(curves.values) / len(curves) / 2, len(times)), 4, 28))
    basis = bsplines(times, size)
    grid = np.linspace(0, 1, _GRID_POINTS if size <= 12 else 2 * _GRID_POINTS - 1)
    on_grid = bsplines(grid, size)
    inner = on_grid.T * trapezoid_weights(grid) @ on_grid

    starting = stalled(progress)
    starting(0, 1)
    grams, crosses = curves.moments(basis, np.zeros(len(times)), np.ones(len(times)))
    folds = np.arange(len(curves)) % _FOLDS
    by_fold = np.eye(_FOLDS)[folds].T
    fold_grams = np.tensordot(by_fold, grams, 1)
    mean = _smooth(fold_grams, by_fold @ crosses, roughness(size), starting)
    crosses -= grams @ mean
    squares = (curves.values - (basis @ mean)[curves.slots]) ** 2

    penalty = np.kron(roughness(size), inner) + np.kron(inner, roughness(size))
    equations = _covariance_equations(curves, basis, grams, crosses, squares, starting)
    covariance = _smooth_symmetric(*equations, penalty, starting)
    root = np.asarray(np.linalg.cholesky(inner), float)
    values, vectors = np.linalg.eigh(root.T @ covariance @ root)
    kept = np.flatnonzero(values > max(1e-6 * values[-1], NEGLIGIBLE))[-count:]
    loadings = np.linalg.solve(root.T, vectors[:, kept]) * np.sqrt(values[kept])

    model = _ReducedRank(mean, loadings, 0.1 * squares.mean(), np.ones(len(kept)))
    if len(kept):
        model = _refine(model, grams, crosses, squares, root, progress)
    sd = np.linalg.norm(root.T @ model.loadings, axis=0)
    carried = np.logical_and.accumulate(model.reliability >= _LEAST_RELIABILITY)
    carried[:1] = True
    functions = (on_grid @ model.loadings / sd).T[carried]
    eigenvalues = sd**2 * scale**2 * span
    return Components(
        estimator="pace",
        grid=start + span * grid,
        mean=level + scale * on_grid @ model.mean,
        eigenvalues=eigenvalues[carried],
        functions=signed(functions / np.sqrt(span)),
        total_variance=float(eigenvalues.sum()),
        noise_variance=float(model.noise * scale**2),
    )


def _covariance_equations(
    curves: Curves,
    basis: Floats,
    grams: Floats,
    crosses: Floats,
    squares: Floats,
    progress: Progress,
) -> tuple[Floats, Floats]:
    """Return each fold's normal equations of rᵢ(s)·rᵢ(t) ≈ b(s)′Θb(t), over all pairs s ≠ t."""
    size, points = basis.shape[1], len(basis)
    pairs = (basis[:, :, None] * basis[:, None, :]).reshape(points, -1)
    cells = curves.owners % _FOLDS * points + curves.slots
    readers = np.bincount(cells, minlength=_FOLDS * points).reshape(_FOLDS, points)
    diagonal = np.bincount(cells, squares, _FOLDS * points).reshape(_FOLDS, points)
    lefts, rights = [], []
    for fold in range(_FOLDS):
        progress(fold, _FOLDS)
        flat, cross = grams[fold::_FOLDS].reshape(-1, size**2), crosses[fold::_FOLDS]
        left = flat.T @ flat - pairs.T * readers[fold] @ pairs
        lefts.append(left.reshape((size,) * 4).transpose(0, 2, 1, 3).reshape(size**2, -1))
        rights.append((cross.T @ cross).ravel() - diagonal[fold] @ pairs)
    return np.array(lefts), np.array(rights)


def _smooth(lefts: Floats, rights: Floats, penalty: Floats, progress: Progress) -> Floats:
    """Solve penalised least squares from each fold's normal equations, at the best held-out λ."""
    left, right = lefts.sum(axis=0), rights.sum(axis=0)
    weight = max(np.trace(left), 1.0)
    ridge = 1e-10 * weight * np.eye(len(left))

    def held_out_error(strength: float) -> float:
        progress(0, 1)
        systems = left - lefts + strength * weight * penalty + ridge
        fits = np.linalg.solve(systems, (right - rights)[..., None])
        return float(np.sum(fits * (lefts @ fits - 2 * rights[..., None])))

    best = min(_PENALTIES, key=held_out_error)
    return np.asarray(np.linalg.solve(left + best * weight * penalty + ridge, right))


def _smooth_symmetric(lefts: Floats, rights: Floats, penalty: Floats, progress: Progress) -> Floats:
    """Run `_smooth` for the entries of a symmetric matrix, which has half as many unknowns."""
    size = math.isqrt(len(penalty))
    rows, columns = np.tril_indices(size)
    weights = np.where(rows == columns, 0.5, 0.5**0.5)

    def packed(values: Floats) -> Floats:
        return (values[..., rows * size + columns] + values[..., columns * size + rows]) * weights

    fit = _smooth(packed(packed(lefts).mT), packed(rights), packed(packed(penalty).T), progress)
    return np.asarray((fit / (2 * weights))[packed_places(size)])


def _refine(
    start: _ReducedRank,
    grams: Floats,
    crosses: Floats,
    squares: Floats,
    root: Floats,
    progress: Progress,
) -> _ReducedRank:
    """Refine a model by parameter-expanded EM.

    `crosses` and `squares` are of the readings less the start's mean, and ∫BB′ is root·root′. Each
    column of [mean, loadings] has a roughness penalty of its own, which is re-estimated in every
    round from its degrees of freedom (Fellner and Schall).
    """
    (count, size), model = crosses.shape, start
    omega, ridge = roughness(size), 1e-9 * len(squares) / size
    strengths = np.full(1 + model.loadings.shape[1], 1e-4)
    readings = _Readings(grams, crosses)
    for watch in stages(progress, _EM_ROUNDS):
        width = len(strengths)
        system, target, total, explained = readings.expect(model, model.mean - start.mean, watch)
        penalty = np.kron(np.diag(model.noise * strengths), omega)
        inverse = np.linalg.inv(system + penalty + ridge * np.eye(target.size))
        beta = inverse @ (target.ravel() - penalty[:, :size] @ start.mean)
        error = squares.sum() + beta @ (system @ beta - 2 * target.ravel())
        freedom = np.vecdot(inverse, system).reshape(width, size).sum(axis=1)
        left = max(len(squares) - freedom.sum(), len(squares) / 2)
        noise = max(error / left, 1e-8 * squares.mean())
        columns = beta.reshape(width, size)
        columns[0] += start.mean
        bends = np.maximum(np.vecdot(columns @ omega, columns), 1e-6)
        strengths = np.maximum(freedom - 2, 0.1) / bends

        # Recentre and rotate z, so that the loadings are again scaled eigenfunctions.
        centre = total[0, 1:] / count
        shared = np.outer(centre, centre)
        scale = np.linalg.cholesky(total[1:, 1:] / count - shared + NEGLIGIBLE * np.eye(width - 1))
        _, sd, turn = np.linalg.svd(root.T @ columns[1:].T @ scale, full_matrices=False)
        turn = turn[sd >= 1e-3 * sd[0]]
        back = np.linalg.solve(scale.T, turn.T).T
        reliability = np.vecdot(back @ (explained[1:, 1:] / count - shared), back)
        model = _ReducedRank(
            columns[0] + centre @ columns[1:], columns[1:].T @ scale @ turn.T, noise, reliability
        )
        strengths = np.r_[strengths[0], 1 / (turn**2 @ (1 / strengths[1:]))]
    return model
