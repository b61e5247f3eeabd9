"""Products with some `columns` of a design, which `x` holds one a row.

A search makes millions of small ones, each with other columns, and a tall fit many narrow ones.
BLAS first copies the columns into panels, and takes two to five times as long over a Gram matrix of
8 to 30 of them. Here several columns go through each loop, so that a loaded value is used again.
"""

import math

import numpy as np

from modelsieve.stats.kernel import Floats, Ints, lean

_CACHED_ROWS = 1024
"""So many rows of a few columns stay in the first cache between their uses."""
_LEAST_PIVOT = 1e-13
"""A pivot that keeps less than this share of its diagonal entry is rounding noise."""
_TINY = 1e-200


@lean()
def combine(x: Floats, columns: Ints, amounts: Floats, first: int, out: Floats) -> None:
    """Add X·amounts to `out`, which stands for the rows from `first` on."""
    last = len(columns) - 1
    for j in range(0, last + 1, 4):
        j1, j2, j3 = min(j + 1, last), min(j + 2, last), min(j + 3, last)
        a0, a1 = amounts[j], amounts[j1] * (j1 > j)
        a2, a3 = amounts[j2] * (j2 > j1), amounts[j3] * (j3 > j2)
        c0, c1, c2, c3 = columns[j], columns[j1], columns[j2], columns[j3]
        for i in range(np.uint64(len(out))):
            row = np.uint64(first) + i
            out[i] += a0 * x[c0, row] + a1 * x[c1, row] + a2 * x[c2, row] + a3 * x[c3, row]


@lean()
def correlate(x: Floats, columns: Ints, values: Floats, out: Floats) -> None:
    """Write Xᵀ·values."""
    last = len(columns) - 1
    for j in range(0, last + 1, 4):
        j1, j2, j3 = min(j + 1, last), min(j + 2, last), min(j + 3, last)
        c0, c1, c2, c3 = columns[j], columns[j1], columns[j2], columns[j3]
        s0 = s1 = s2 = s3 = 0.0
        for i in range(len(values)):
            s0 += values[i] * x[c0, i]
            s1 += values[i] * x[c1, i]
            s2 += values[i] * x[c2, i]
            s3 += values[i] * x[c3, i]
        out[j], out[j1], out[j2], out[j3] = s0, s1, s2, s3


@lean()
def gram(x: Floats, columns: Ints, weights: Floats, out: Floats) -> None:
    """Write the lower triangle of XᵀWX, two rows by four columns at a time.

    A tile may reach past the last column, so `out` needs a row and three columns to spare.
    """
    last = len(columns) - 1
    for j in range(last + 2):
        for k in range(last + 4):
            out[j, k] = 0.0
    for first in range(0, len(weights), _CACHED_ROWS):
        stop = min(first + _CACHED_ROWS, len(weights))
        for j in range(0, last + 1, 2):
            a, b = columns[j], columns[min(j + 1, last)]
            for k in range(0, j + 2, 4):
                c0, c1 = columns[k], columns[min(k + 1, last)]
                c2, c3 = columns[min(k + 2, last)], columns[min(k + 3, last)]
                a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = 0.0
                for i in range(np.uint64(first), np.uint64(stop)):
                    u, v = weights[i] * x[a, i], weights[i] * x[b, i]
                    a0, b0 = a0 + u * x[c0, i], b0 + v * x[c0, i]
                    a1, b1 = a1 + u * x[c1, i], b1 + v * x[c1, i]
                    a2, b2 = a2 + u * x[c2, i], b2 + v * x[c2, i]
                    a3, b3 = a3 + u * x[c3, i], b3 + v * x[c3, i]
                for step, (upper, lower) in enumerate(((a0, b0), (a1, b1), (a2, b2), (a3, b3))):
                    out[j, k + step] += upper
                    out[j + 1, k + step] += lower


@lean(allocates=True)
def subtract_gram(x: Floats, weights: Floats, out: Floats) -> None:
    """Subtract XᵀWX of all the columns from a lower triangle, whose first is the intercept's.

    The intercept is left its pivot, and no products with the others.
    """
    size = len(x)
    every, taken = np.empty(size, np.int64), np.empty((size + 2, size + 4))
    for j in range(size):
        every[j] = j
    gram(x, every, weights, taken)
    for j in range(1, size):
        out[j, 0] = 0.0
        for k in range(1, j + 1):
            out[j, k] -= taken[j, k]
        # Cancellation must not leave a pivot that is rounding noise, or less than none.
        out[j, j] = max(out[j, j], _LEAST_PIVOT * taken[j, j], _TINY)


@lean()
def inverse_root(a: Floats, size: int) -> None:
    """Replace the lower triangle of A = LLᵀ by that of L⁻¹.

    A pivot that is rounding noise is raised, and its direction is then too flat to matter. LAPACK
    would give up there, as it often must under separation.
    """
    for j in range(size):
        for k in range(j + 1):
            left = a[j, k]
            for i in range(k):
                left -= a[j, i] * a[k, i]
            a[j, k] = left / a[k, k] if k < j else math.sqrt(max(left, _LEAST_PIVOT * a[j, j]))
    for j in range(size):
        a[j, j] = 1 / a[j, j]
        for k in range(j):
            amount, a[j, k] = -a[j, k] * a[j, j], 0.0
            for i in range(k + 1):
                a[j, i] += amount * a[k, i]


@lean()
def solve(root: Floats, size: int, right: Floats, out: Floats) -> float:
    """Write A⁻¹·right from the `inverse_root` of A, and return rightᵀA⁻¹·right."""
    squares = 0.0
    for j in range(size):
        along, out[j] = 0.0, 0.0
        for i in range(j + 1):
            along += root[j, i] * right[i]
        for i in range(j + 1):
            out[i] += along * root[j, i]
        squares += along * along
    return squares


@lean(allocates=True)
def variances(x: Floats, columns: Ints, root: Floats, out: Floats) -> None:
    """Write xᵢᵀA⁻¹xᵢ for each row, from the `inverse_root` of A."""
    room = np.empty(_CACHED_ROWS)
    for first in range(0, len(out), _CACHED_ROWS):
        total = out[first : first + _CACHED_ROWS]
        along = room[: len(total)]
        for i in range(len(total)):
            total[i] = along[i] = 0.0
        for j in range(len(columns)):
            combine(x, columns[: j + 1], root[j], first, along)
            for i in range(len(total)):
                total[i] += along[i] ** 2
                along[i] = 0.0
