"""Functional principal component analysis, by the estimator that suits the readings."""

from dataclasses import replace

import numpy as np
from scipy.linalg import eigh

from modelsieve.errors import InputError
from modelsieve.stats.functional.components import NEGLIGIBLE, Components, Estimator, signed
from modelsieve.stats.functional.curves import Curves, trapezoid_weights
from modelsieve.stats.functional.pace import pace
from modelsieve.stats.kernel import Floats, Progress, no_progress

DEFAULT_COMPONENTS = 20
FILL_ROUNDS = 12
_CELLS_AT_ONCE = 2_000_000


class FlatCurvesError(InputError):
    def __init__(self) -> None:
        super().__init__(
            "curves: the curves do not differ from one another, so they have no components. "
            "Check the columns and the transform."
        )


def estimator_for(curves: Curves) -> Estimator:
    if curves.complete:
        return "dense"
    readers = np.bincount(curves.slots, minlength=len(curves.grid))
    mostly_read = readers.mean() >= 0.75 * len(curves) and readers.min() >= 0.25 * len(curves)
    return "filled" if mostly_read else "pace"


def fpca(curves: Curves, count: int, progress: Progress = no_progress) -> Components:
    """The leading components: `count` or 20, whichever is more, as far as the data carry them.

    Those past `count` still help to score a curve with gaps.
    """
    count = max(count, DEFAULT_COMPONENTS)
    estimator = estimator_for(curves)
    if len(curves.grid) < 2:
        raise FlatCurvesError
    if estimator == "pace":
        components = pace(curves, count, progress)
    elif estimator == "filled":
        components = _filled(curves, count, progress)
    else:
        components = _dense(curves.grid, curves.matrix(), count, progress)
    if not len(components.eigenvalues):
        raise FlatCurvesError
    return components


def _dense(grid: Floats, matrix: Floats, count: int, progress: Progress) -> Components:
    """The SVD of (X − mean)·√weights, from the cross-product of its shorter side."""
    root, mean = np.sqrt(trapezoid_weights(grid)), matrix.mean(axis=0)
    weighted = matrix - mean
    weighted *= root / np.sqrt(max(len(matrix) - 1, 1))
    tall = weighted if len(matrix) >= len(grid) else weighted.T
    size = tall.shape[1]
    product = np.zeros((size, size))
    parts = np.array_split(tall, 1 + tall.size // _CELLS_AT_ONCE)
    for done, part in enumerate(parts):
        progress(done, len(parts))
        product += part.T @ part
    total = float(np.trace(product))
    leading = (max(size - count, 0), size - 1)
    values, vectors = eigh(product, subset_by_index=leading, check_finite=False)
    centring_error = NEGLIGIBLE**2 * np.sum((mean * root) ** 2)
    kept = np.flatnonzero(values > max(NEGLIGIBLE * total, centring_error))[::-1]
    values, vectors = values[kept], vectors[:, kept].T
    if tall is not weighted:
        vectors = vectors @ weighted / np.sqrt(values)[:, None]
    # Noise would have full rank.
    noiseless = len(values) < min(count, len(matrix) - 1, len(grid))
    noise = 0.0 if noiseless else _noise_variance(grid, matrix, mean)
    return Components("dense", grid, mean, values, signed(vectors / root), total, noise)


def _filled(curves: Curves, count: int, progress: Progress) -> Components:
    """Alternate between the SVD and filling each gap with its conditional expectation."""
    grid, matrix = curves.grid, curves.matrix()
    mean, gaps = np.nanmean(matrix, axis=0), np.isnan(matrix)
    noise = _noise_variance(grid, matrix, mean)
    rows = np.flatnonzero(gaps.any(axis=1))
    for row in rows:
        read = ~gaps[row]
        matrix[row] = mean + np.interp(grid, grid[read], (matrix[row] - mean)[read])
    parts = np.array_split(rows, 1 + 4 * len(rows) * len(grid) // _CELLS_AT_ONCE)
    for done in range(FILL_ROUNDS):
        components = replace(_dense(grid, matrix, count, no_progress), noise_variance=noise)
        if not len(components.eigenvalues):
            break
        for part in parts:
            progress(done, FILL_ROUNDS)
            matrix[part] = np.where(gaps[part], components.fill(curves.take(part)), matrix[part])
    return replace(components, estimator="filled")


def _noise_variance(grid: Floats, matrix: Floats, mean: Floats) -> float:
    """The mean square of fourth divided differences, scaled to have the noise's variance.

    They cancel any cubic, so next to nothing of a smooth curve is left in them.
    """
    deviations = matrix[:: 1 + matrix.size // _CELLS_AT_ONCE] - mean
    for width in range(min(5, len(grid)), 1, -1):
        windows = np.lib.stride_tricks.sliding_window_view(grid, width)
        gaps = windows[:, :, None] - windows[:, None, :]
        weights = 1 / np.prod(gaps / gaps[:, -1:, :1] + np.eye(width), axis=2)
        weights /= np.linalg.norm(weights, axis=1, keepdims=True)
        differences = np.zeros((len(deviations), len(windows)))
        for j in range(width):
            differences += weights[:, j] * deviations[:, j : j + len(windows)]
        squares = differences[np.isfinite(differences)] ** 2
        if len(squares):
            return float(squares.mean() * len(matrix) / max(len(matrix) - 1, 1))
    return 0.0
