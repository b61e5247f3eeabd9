"""Cubic B-splines with equally spaced knots on [0, 1]."""

from functools import cache

import numpy as np

from modelsieve.stats.kernel import Floats


def bsplines(x: Floats, size: int) -> Floats:
    """The `size` splines at each x, along a new last axis."""
    pieces = size - 3
    scaled = np.clip(x, 0, 1).ravel() * pieces
    piece = np.minimum(scaled.astype(np.int64), pieces - 1)
    offset = (scaled - piece)[:, None]
    cubics = _cubics(size)
    local = cubics[3][piece]
    for power in (2, 1, 0):
        local = local * offset + cubics[power][piece]
    values = np.zeros((x.size, size))
    np.put_along_axis(values, piece[:, None] + np.arange(4), local, axis=1)
    return values.reshape(*x.shape, size)


@cache
def roughness(size: int) -> Floats:
    """Ω, with Ωᵢⱼ = ∫Bᵢ″Bⱼ″."""
    pieces, cubics = size - 3, _cubics(size)
    omega = np.zeros((size, size))
    for piece in range(pieces):
        level, slope = 2 * cubics[2, piece], 6 * cubics[3, piece]
        middle = level + slope / 2
        within = np.outer(middle, middle) + np.outer(slope, slope) / 12
        omega[piece : piece + 4, piece : piece + 4] += pieces**3 * within
    return omega


@cache
def without_constant(size: int) -> Floats:
    """An orthonormal basis (size × size − 1) of the coefficients that sum to zero."""
    return np.asarray(np.linalg.svd(np.ones((1, size)))[2][1:].T)


@cache
def _cubics(size: int) -> Floats:
    """[power, piece, j]: the coefficients of spline piece + j, in the offset within the piece."""
    knots = np.clip(np.arange(size + 4) - 3.0, 0, size - 3)
    offsets = (np.arange(4) + 0.5) / 4
    x = (np.arange(size - 3)[:, None] + offsets)[..., None]
    values = ((knots[:-1] <= x) & (x < knots[1:])).astype(float)
    for degree in (1, 2, 3):  # Cox–de Boor
        width = knots[degree:] - knots[:-degree]
        rise = (x - knots[:-degree]) / np.where(width > 0, width, 1)
        values = rise[..., :-1] * values[..., :-1] + (1 - rise[..., 1:]) * values[..., 1:]
    local = np.array([values[piece, :, piece : piece + 4] for piece in range(size - 3)])
    cubics = np.linalg.solve(np.vander(offsets, increasing=True), local)
    return np.ascontiguousarray(cubics.transpose(1, 0, 2))
