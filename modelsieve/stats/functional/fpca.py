"""Functional principal component analysis, by the estimator that suits the readings."""

import math
from dataclasses import replace

import numpy as np

from modelsieve.errors import InputError
from modelsieve.stats.functional.components import NEGLIGIBLE, Components, Estimator, signed
from modelsieve.stats.functional.conditioning import CURVES_AT_ONCE, condition
from modelsieve.stats.functional.curves import Curves, trapezoid_weights
from modelsieve.stats.functional.pace import pace
from modelsieve.stats.kernel import Floats, Progress, kernel, no_progress
from modelsieve.stats.linear.data import BLOCK_CELLS
from modelsieve.stats.progress import stages, stalled

DEFAULT_COMPONENTS = 20
_NOISE_CELLS = 2_000_000
"""The noise is measured on evenly spaced curves, with about this many readings at most."""


class FlatCurvesError(InputError):
    def __init__(self) -> None:
        super().__init__(
            "curves: the curves do not differ from one another, so they have no components. "
            "Check the columns and the transform."
        )


def estimator_for(curves: Curves) -> Estimator:
    if curves.complete:
        return "dense"
    count, points = len(curves), len(curves.grid)
    # Gaps are filled if three quarters of the cells are read, or a third and 30 a curve.
    few_gaps = len(curves.values) >= count * min(0.75 * points, max(points / 3, 30))
    readers = np.bincount(curves.slots, minlength=points)
    return "filled" if few_gaps and readers.min() >= min(count / 4, 30) else "pace"


def fpca(curves: Curves, count: int, progress: Progress = no_progress) -> Components:
    """Return the leading components: `count` or 20, whichever is more, if the data carry them.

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


def _dense(
    grid: Floats, matrix: Floats, count: int, progress: Progress, noise: float | None = None
) -> Components:
    """Take the SVD of (X − mean)·√weights, from the cross-product of its shorter side."""
    root, mean = np.sqrt(trapezoid_weights(grid)), matrix.mean(axis=0)
    weighted = matrix - mean
    weighted *= root / np.sqrt(max(len(matrix) - 1, 1))
    tall = weighted if len(matrix) >= len(grid) else weighted.T
    size = tall.shape[1]
    product = np.zeros((size, size))
    parts = np.array_split(tall, 1 + tall.size // BLOCK_CELLS)
    for done, part in enumerate(parts):
        progress(done, len(parts))
        product += part.T @ part
    total = float(np.trace(product))
    values, vectors = np.linalg.eigh(product)
    centring_error = NEGLIGIBLE**2 * np.sum((mean * root) ** 2)
    kept = np.flatnonzero(values > max(NEGLIGIBLE * total, centring_error))[::-1][:count]
    values, vectors = values[kept], vectors[:, kept].T
    if tall is not weighted:
        vectors = vectors @ weighted / np.sqrt(values)[:, None]
    if len(values) < min(count, len(matrix) - 1, len(grid)):
        noise = 0.0  # Noise would have full rank.
    elif noise is None:
        noise = _noise_variance(grid, matrix, mean)
    return Components("dense", grid, mean, values, signed(vectors / root), total, noise)


def _filled(curves: Curves, count: int, progress: Progress) -> Components:
    """Alternate between the SVD and filling each gap with its conditional expectation.

    The fill starts from two components and adds more by the round. Given all at once, the small
    ones would fit the errors of the fill itself, and so keep them.
    """
    grid, readings = curves.grid, curves.matrix()
    matrix, read = readings.copy(), ~np.isnan(readings)
    rows = np.flatnonzero(~read.all(axis=1))
    for row in rows:
        matrix[row] = np.interp(grid, grid[read[row]], matrix[row, read[row]])
    noise = _noise_variance(grid, readings, matrix.mean(axis=0))
    # The fewer the gaps, the sooner their fill settles.
    rounds = int(np.clip(400 * np.sqrt(1 - len(curves.values) / matrix.size), 8, 40))
    reports = [stalled(stage) for stage in stages(progress, rounds + 1)]
    for done, rank in enumerate(np.linspace(2, DEFAULT_COMPONENTS + 1, rounds).astype(int)):
        if done % 4 == 3:  # The mean is ever more exact, and the noise is measured about it.
            noise = _noise_variance(grid, readings, matrix.mean(axis=0))
        rough = _dense(grid, matrix, int(rank), reports[done], noise)
        if not len(rough.eigenvalues):
            break
        rest = (rough.total_variance - rough.eigenvalues.sum()) / (grid[-1] - grid[0])
        rough = replace(rough, noise_variance=max(noise, rest))
        loadings = rough.functions * np.sqrt(rough.eigenvalues)[:, None]
        a, b = np.tril_indices(len(loadings))
        products = loadings[a] * loadings[b] * rough.precision
        for part in np.array_split(rows, 1 + len(rows) // CURVES_AT_ONCE):
            reports[done](0, 1)
            some, known = matrix[part], read[part]
            scores = loadings * rough.precision @ ((some - rough.mean) * known).T
            condition(products @ known.T.astype(float), scores)
            matrix[part] = np.where(known, some, rough.mean + scores.T @ loadings)
    return replace(_dense(grid, matrix, count, reports[-1], noise), estimator="filled")


def _noise_variance(grid: Floats, matrix: Floats, mean: Floats) -> float:
    """Estimate the noise by the mean square of the fourth divided differences.

    They cancel any cubic, so next to nothing of a smooth curve is left in them.
    """
    deviations = matrix[:: 1 + matrix.size // _NOISE_CELLS] - mean
    for width in range(min(5, len(grid)), 1, -1):
        windows = np.lib.stride_tricks.sliding_window_view(grid, width)
        gaps = windows[:, :, None] - windows[:, None, :]
        weights = 1 / np.prod(gaps / gaps[:, -1:, :1] + np.eye(width), axis=2)
        weights /= np.linalg.norm(weights, axis=1, keepdims=True)
        squares, count = _squared_differences(deviations, weights.T.copy(), np.empty(len(weights)))
        if count:
            return squares / count * len(matrix) / max(len(matrix) - 1, 1)
    return 0.0


@kernel("(f8[:, ::1], f8[:, ::1], f8[::1])")
def _squared_differences(deviations: Floats, weights: Floats, scratch: Floats) -> tuple[float, int]:
    """Return their sum and their number, over the windows that have no gap."""
    (width, windows), squares, count = weights.shape, 0.0, 0
    for curve in range(len(deviations)):
        for i in range(windows):
            scratch[i] = 0.0
        for j in range(width):
            shifted = deviations[curve, j:]
            for i in range(windows):
                scratch[i] += weights[j, i] * shifted[i]
        for i in range(windows):
            whole = math.isfinite(scratch[i])
            squares, count = squares + (scratch[i] * scratch[i] if whole else 0.0), count + whole
    return squares, count
