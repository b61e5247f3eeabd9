"""Components of sparse or irregular curves, after Yao, Müller and Wang (2005).

The mean and the covariance are penalised splines, tuned by leaving out whole curves. The
covariance leaves out each reading's product with itself, which holds the noise. Moment estimates
of the eigenvalues and of the noise are erratic, and a noise near zero ruins the scores, so both
are then fitted by maximum likelihood within the span of the smoothed eigenfunctions.
"""

from dataclasses import replace

import numpy as np

from modelsieve.stats.functional.components import NEGLIGIBLE, Components, signed
from modelsieve.stats.functional.curves import Curves, trapezoid_weights
from modelsieve.stats.functional.splines import bsplines, roughness
from modelsieve.stats.kernel import Floats, Progress

_GRID_POINTS = 101
_FINEST_GRID = 4001
_FOLDS = 5
_PENALTIES = np.logspace(-9, 0, 10)
_EM_ROUNDS = 40
_CURVES_AT_ONCE = 2000
_LEAST_RELIABILITY = 0.15


def pace(curves: Curves, count: int, progress: Progress) -> Components:
    start, span = curves.grid[0], curves.grid[-1] - curves.grid[0]
    level, scale = curves.values.mean(), curves.values.std() or 1.0
    unit = (curves.grid - start) / span
    if len(unit) > _FINEST_GRID:
        unit = np.round(unit * (_FINEST_GRID - 1)) / (_FINEST_GRID - 1)
    times, slots = np.unique(unit, return_inverse=True)
    curves = Curves(times, (curves.values - level) / scale, curves.starts, slots[curves.slots])
    size = basis_size(len(curves), len(curves.values), len(times))
    basis = bsplines(times, size)
    grid = np.linspace(0, 1, _GRID_POINTS if size <= 12 else 2 * _GRID_POINTS - 1)
    on_grid = bsplines(grid, size)
    inner = on_grid.T * trapezoid_weights(grid) @ on_grid

    grams, crosses = _moments(curves, basis, progress)
    folds = np.arange(len(curves)) % _FOLDS
    by_fold = np.eye(_FOLDS)[folds].T
    fold_grams = np.tensordot(by_fold, grams, 1)
    mean = _smooth(fold_grams, by_fold @ crosses, roughness(size), progress)
    crosses -= grams @ mean
    squares = (curves.values - (basis @ mean)[curves.slots]) ** 2

    penalty = np.kron(roughness(size), inner) + np.kron(inner, roughness(size))
    equations = _covariance_equations(curves, basis, grams, crosses, squares, progress)
    covariance = _smooth(*equations, penalty, progress).reshape(size, size)
    root = np.linalg.cholesky(inner)
    values, vectors = np.linalg.eigh(root.T @ covariance @ root)
    kept = np.flatnonzero(values > max(1e-6 * values[-1], NEGLIGIBLE))[-count:]
    loadings = np.linalg.solve(root.T, vectors[:, kept]) * np.sqrt(values[kept])

    shift, loadings, noise, known = _maximise_likelihood(
        grams, crosses, squares, loadings, progress
    )
    vectors, sd, rotation = np.linalg.svd(root.T @ loadings, full_matrices=False)
    reliable = np.diag(rotation @ known @ rotation.T) >= _LEAST_RELIABILITY
    reliable[:1] = True
    carried = np.logical_and.accumulate(reliable & (sd**2 > 1e-6 * np.sum(sd**2)))
    functions = (on_grid @ np.linalg.solve(root.T, vectors[:, carried])).T
    eigenvalues = sd**2 * scale**2 * span
    return Components(
        estimator="pace",
        grid=start + span * grid,
        mean=level + scale * on_grid @ (mean + shift),
        eigenvalues=eigenvalues[carried],
        functions=signed(functions / np.sqrt(span)),
        total_variance=float(eigenvalues.sum()),
        noise_variance=float(noise * scale**2),
    )


def basis_size(curves: int, readings: int, points: int) -> int:
    """More readings a curve can show finer detail."""
    return int(np.clip(min(8 + readings / curves / 2, points), 4, 28))


def _moments(curves: Curves, basis: Floats, progress: Progress) -> tuple[Floats, Floats]:
    size, ones = basis.shape[1], np.ones(len(basis))
    grams, crosses = np.empty((len(curves), size, size)), np.empty((len(curves), size))
    for first in range(0, len(curves), _CURVES_AT_ONCE):
        progress(0, _EM_ROUNDS)
        rows = slice(first, first + _CURVES_AT_ONCE)
        starts = curves.starts[first : first + _CURVES_AT_ONCE + 1]
        readings = slice(starts[0], starts[-1])
        part = replace(
            curves,
            values=curves.values[readings],
            starts=starts - starts[0],
            gappy_slots=curves.slots[readings],
        )
        grams[rows], crosses[rows] = part.moments(basis, 0 * ones, ones)
    return grams, crosses


def _covariance_equations(
    curves: Curves,
    basis: Floats,
    grams: Floats,
    crosses: Floats,
    squares: Floats,
    progress: Progress,
) -> tuple[Floats, Floats]:
    """Per fold, the normal equations of rᵢ(s)·rᵢ(t) ≈ b(s)′Θb(t) over all pairs s ≠ t."""
    size, points = basis.shape[1], len(basis)
    pairs = (basis[:, :, None] * basis[:, None, :]).reshape(points, -1)
    cells = curves.owners % _FOLDS * points + curves.slots
    readers = np.bincount(cells, minlength=_FOLDS * points).reshape(_FOLDS, points)
    diagonal = np.bincount(cells, squares, _FOLDS * points).reshape(_FOLDS, points)
    lefts, rights = [], []
    for fold in range(_FOLDS):
        progress(0, _EM_ROUNDS)
        flat, cross = grams[fold::_FOLDS].reshape(-1, size**2), crosses[fold::_FOLDS]
        left = flat.T @ flat - pairs.T * readers[fold] @ pairs
        lefts.append(left.reshape((size,) * 4).transpose(0, 2, 1, 3).reshape(size**2, -1))
        rights.append((cross.T @ cross).ravel() - diagonal[fold] @ pairs)
    return np.array(lefts), np.array(rights)


def _smooth(lefts: Floats, rights: Floats, penalty: Floats, progress: Progress) -> Floats:
    """Penalised least squares from per-fold normal equations, at the best cross-validated λ."""
    left, right = lefts.sum(axis=0), rights.sum(axis=0)
    weight = max(np.trace(left), 1.0)
    ridge = 1e-10 * weight * np.eye(len(left))

    def held_out_error(strength: float) -> float:
        progress(0, _EM_ROUNDS)
        systems = left - lefts + strength * weight * penalty + ridge
        fits = np.linalg.solve(systems, (right - rights)[..., None])
        return float(np.sum(fits * (lefts @ fits - 2 * rights[..., None])))

    best = min(_PENALTIES, key=held_out_error)
    return np.asarray(np.linalg.solve(left + best * weight * penalty + ridge, right))


def _maximise_likelihood(
    grams: Floats, crosses: Floats, squares: Floats, loadings: Floats, progress: Progress
) -> tuple[Floats, Floats, float, Floats]:
    """Parameter-expanded EM for r = B(shift + L·z) + noise, with z ~ N(0, I).

    Returns the shift, L, the noise variance, and the covariance of E[z | readings].
    """
    count, rank = len(grams), loadings.shape[1]
    shift, noise, known = np.zeros(len(loadings)), 0.1 * squares.mean(), np.eye(rank)
    total_gram, total_cross, total_square = grams.sum(axis=0), crosses.sum(axis=0), squares.sum()
    for done in range(_EM_ROUNDS if rank else 0):
        means, spread = np.empty((count, rank)), np.zeros((rank, rank))
        error = total_square + shift @ (total_gram @ shift - 2 * total_cross)
        for first in range(0, count, _CURVES_AT_ONCE):
            progress(done, _EM_ROUNDS)
            rows = slice(first, first + _CURVES_AT_ONCE)
            gram = loadings.T @ grams[rows] @ loadings
            cross = (crosses[rows] - grams[rows] @ shift) @ loadings
            posterior = np.linalg.inv(gram / noise + np.eye(rank))
            means[rows] = z = (posterior @ cross[..., None])[..., 0] / noise
            spread += posterior.sum(axis=0)
            error += np.sum(gram * posterior) - np.sum(z * (cross + noise * z))
        noise = max(error / len(squares), 1e-8 * squares.mean())
        centre = means.mean(axis=0)
        explained = (means - centre).T @ (means - centre)
        root = np.linalg.cholesky((explained + spread) / count + NEGLIGIBLE * np.eye(rank))
        known = np.linalg.solve(root, np.linalg.solve(root, explained / count).T)
        shift, loadings = shift + loadings @ centre, loadings @ root
    return shift, loadings, float(noise), known
