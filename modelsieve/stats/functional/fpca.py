"""Functional principal component analysis, by the estimator that suits the readings."""

import math
from dataclasses import replace

import numpy as np

from modelsieve.errors import InputError
from modelsieve.stats.functional.components import NEGLIGIBLE, Components, Estimator, signed
from modelsieve.stats.functional.conditioning import CURVES_AT_ONCE, condition
from modelsieve.stats.functional.curves import Curves, trapezoid_weights
from modelsieve.stats.functional.pace import pace
from modelsieve.stats.functional.pacing import stage
from modelsieve.stats.kernel import Floats, Progress, kernel, no_progress

DEFAULT_COMPONENTS = 20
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
    fillable = few_gaps(len(curves), len(curves.grid), len(curves.values))
    return "filled" if fillable and readers.min() >= min(len(curves) / 4, 30) else "pace"


def few_gaps(count: int, points: int, readings: int) -> bool:
    """Three quarters of the cells are read, or a third and 30 a curve."""
    return readings >= count * min(0.75 * points, max(points / 3, 30))


def fill_rounds(count: int, points: int, readings: int) -> int:
    """The fewer the gaps, the sooner their fill settles."""
    return int(np.clip(400 * np.sqrt(1 - readings / (count * points)), 8, 40))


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


def _dense(
    grid: Floats, matrix: Floats, count: int, progress: Progress, noise: float | None = None
) -> Components:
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
    rounds = fill_rounds(len(curves), len(grid), len(curves.values))
    for done, rank in enumerate(np.linspace(2, DEFAULT_COMPONENTS + 1, rounds).astype(int)):
        if done % 4 == 3:  # The mean is ever more exact, and the noise is measured about it.
            noise = _noise_variance(grid, readings, matrix.mean(axis=0))
        rough = _dense(grid, matrix, int(rank), stage(progress, done, rounds, span=0), noise)
        if not len(rough.eigenvalues):
            break
        rest = (rough.total_variance - rough.eigenvalues.sum()) / (grid[-1] - grid[0])
        rough = replace(rough, noise_variance=max(noise, rest))
        loadings = rough.functions * np.sqrt(rough.eigenvalues)[:, None]
        a, b = np.tril_indices(len(loadings))
        products = loadings[a] * loadings[b] * rough.precision
        for part in np.array_split(rows, 1 + len(rows) // CURVES_AT_ONCE):
            progress(done, rounds)
            some, known = matrix[part], read[part]
            scores = loadings * rough.precision @ ((some - rough.mean) * known).T
            condition(products @ known.T.astype(float), scores)
            matrix[part] = np.where(known, some, rough.mean + scores.T @ loadings)
    last = stage(progress, 1, 1, span=0)
    return replace(_dense(grid, matrix, count, last, noise), estimator="filled")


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
        squares, count = _squared_differences(deviations, weights.T.copy())
        if count:
            return squares / count * len(matrix) / max(len(matrix) - 1, 1)
    return 0.0


@kernel("(f8[:, ::1], f8[:, ::1])")
def _squared_differences(deviations: Floats, weights: Floats) -> tuple[float, int]:
    """Their sum and their number, over the windows that have no gap."""
    (width, windows), squares, count = weights.shape, 0.0, 0
    differences = np.empty(windows)
    for curve in deviations:
        differences[:] = 0.0
        for j in range(width):
            shifted = curve[j:]
            for i in range(windows):
                differences[i] += weights[j, i] * shifted[i]
        for difference in differences:
            whole = math.isfinite(difference)
            squares, count = squares + (difference**2 if whole else 0.0), count + whole
    return squares, count
