"""Products of matrices that have many rows and few columns, held in Fortran order.

BLAS first copies such a matrix into panels, which costs about as much as the arithmetic. These
kernels read a stretch of rows where it lies, and keep a tile of the result in registers. A tile
that reaches past the last column repeats that column, into a margin that is thrown away.
"""

import numpy as np
from numba import types
from scipy.linalg import blas

from modelsieve.stats.kernel import Floats, kernel

_MOST_COLUMNS, _LEAST_ROWS = 100, 256
_STRETCH = 512
_COLUMNS = types.Array(types.float64, 2, "C", readonly=True)

_Four = tuple[float, float, float, float]


def cross(a: Floats, b: Floats) -> Floats:
    """AᵀB."""
    return _cross(a.T, b.T, a is b) if _is_tall(a) and _is_tall(b) else a.T @ b


def times(a: Floats, matrix: Floats) -> Floats:
    """A·matrix. A vector gives a vector."""
    if matrix.ndim == 1 or not _is_tall(a) or matrix.shape[1] > _MOST_COLUMNS:
        return a @ matrix
    out = np.empty((matrix.shape[1], len(a)))
    _times(a.T, np.ascontiguousarray(matrix), out, False)
    return out.T


def times_upper(a: Floats, upper: Floats) -> Floats:
    """A times an upper triangle. A is overwritten."""
    if not _is_tall(a):
        return np.asarray(blas.dtrmm(1.0, upper, a, side=1, overwrite_b=True)) if a.size else a
    _times(a.T, np.ascontiguousarray(upper), a.T, True)
    return a


def _is_tall(a: Floats) -> bool:
    narrow = a.shape[1] <= _MOST_COLUMNS and a.dtype == np.float64
    return len(a) >= _LEAST_ROWS and narrow and a.flags.f_contiguous


@kernel()
def _column(a: Floats, j: int, start: int) -> Floats:
    column: Floats = a[min(j, len(a) - 1)][start : start + _STRETCH]
    return column


@kernel((_COLUMNS, _COLUMNS, types.boolean))
def _cross(a: Floats, b: Floats, symmetric: bool) -> Floats:
    out = np.zeros((len(a) + 3, len(b) + 2))
    for start in range(0, a.shape[1], _STRETCH):
        for j in range(0, len(a), 4):
            a0, a1 = _column(a, j, start), _column(a, j + 1, start)
            a2, a3 = _column(a, j + 2, start), _column(a, j + 3, start)
            for k in range(j if symmetric else 0, len(b), 3):
                u, v, w = _column(b, k, start), _column(b, k + 1, start), _column(b, k + 2, start)
                u0 = u1 = u2 = u3 = v0 = v1 = v2 = v3 = w0 = w1 = w2 = w3 = 0.0
                for i in range(len(u)):
                    u0, v0, w0 = u0 + a0[i] * u[i], v0 + a0[i] * v[i], w0 + a0[i] * w[i]
                    u1, v1, w1 = u1 + a1[i] * u[i], v1 + a1[i] * v[i], w1 + a1[i] * w[i]
                    u2, v2, w2 = u2 + a2[i] * u[i], v2 + a2[i] * v[i], w2 + a2[i] * w[i]
                    u3, v3, w3 = u3 + a3[i] * u[i], v3 + a3[i] * v[i], w3 + a3[i] * w[i]
                for at, total in enumerate((u0, v0, w0, u1, v1, w1, u2, v2, w2, u3, v3, w3)):
                    out[j + at // 3, k + at % 3] += total
    for j in range(len(a) if symmetric else 0):
        for k in range(j):
            out[j, k] = out[k, j]
    return out[: len(a), : len(b)]


@kernel()
def _dot(x: _Four, y: _Four) -> float:
    return x[0] * y[0] + x[1] * y[1] + x[2] * y[2] + x[3] * y[3]


@kernel()
def _four(matrix: Floats, j: int, k: int) -> _Four:
    """A column's entries from row j on, which are 0 past the matrix's edges."""
    k, last = min(k, matrix.shape[1] - 1), len(matrix) - 1
    return (
        matrix[j, k],
        matrix[j + 1, k] if j + 1 <= last else 0.0,
        matrix[j + 2, k] if j + 2 <= last else 0.0,
        matrix[j + 3, k] if j + 3 <= last else 0.0,
    )


@kernel((_COLUMNS, _COLUMNS, types.float64[:, ::1], types.boolean))
def _times(a: Floats, matrix: Floats, out: Floats, upper: bool) -> None:
    """The last columns come first, so with an `upper` matrix `out` may be `a` itself."""
    tile = np.empty((4, _STRETCH))
    t0, t1, t2, t3 = tile[0], tile[1], tile[2], tile[3]
    for start in range(0, a.shape[1], _STRETCH):
        for k in range((len(out) - 1) // 4 * 4, -1, -4):
            tile.fill(0.0)
            for j in range(0, k + 1 if upper else len(a), 4):
                a0, a1 = _column(a, j, start), _column(a, j + 1, start)
                a2, a3 = _column(a, j + 2, start), _column(a, j + 3, start)
                m0, m1 = _four(matrix, j, k), _four(matrix, j, k + 1)
                m2, m3 = _four(matrix, j, k + 2), _four(matrix, j, k + 3)
                for i in range(len(a0)):
                    row = a0[i], a1[i], a2[i], a3[i]
                    t0[i] += _dot(row, m0)
                    t1[i] += _dot(row, m1)
                    t2[i] += _dot(row, m2)
                    t3[i] += _dot(row, m3)
            for c in range(min(4, len(out) - k)):
                column = _column(out, k + c, start)
                for i in range(len(column)):
                    column[i] = tile[c, i]
