"""An orthonormal basis that grows and shrinks by one column, so that models share their fits.

Row k of `vectors` is the k-th basis vector, made of the columns `pivots[: k + 1]` in the amounts
`inverse[k, : k + 1]`: `inverse` is R⁻ᵀ. To drop the latest columns, lower the rank.
"""

import math
from typing import cast

import numpy as np

from modelsieve.stats.kernel import Floats, Ints, kernel

ZERO = cast(int, np.int64(0))
"""Given a literal 0, numba would compile the kernel that it is passed to a second time."""


@kernel()
def push(
    factor: Floats, j: int, noise: Floats, vectors: Floats, inverse: Floats, pivots: Ints, rank: int
) -> bool:
    """Orthogonalise column j into row `rank` by Gram–Schmidt, and say whether it adds rank.

    If it does not, `inverse[rank]` holds the combination of columns that vanishes.
    """
    size = factor.shape[1]
    before = 0.0
    for i in range(size):
        vectors[rank, i] = factor[j, i]
        before += factor[j, i] ** 2
    for i in range(rank):
        inverse[rank, i] = 0.0
    inverse[rank, rank], pivots[rank] = 1.0, j
    squares = before
    for _ in range(2):
        for k in range(rank):
            along = 0.0
            for i in range(size):
                along += vectors[k, i] * vectors[rank, i]
            if along != 0.0:
                for i in range(size):
                    vectors[rank, i] -= along * vectors[k, i]
                for i in range(k + 1):
                    inverse[rank, i] -= along * inverse[k, i]
        squares = 0.0
        for i in range(size):
            squares += vectors[rank, i] ** 2
        # Only heavy cancellation costs orthogonality, and a second pass restores it.
        if squares > 0.01 * before:
            break
    rounding = 0.0
    for i in range(rank + 1):
        rounding += abs(inverse[rank, i]) * noise[1, pivots[i]]
    length = math.sqrt(squares)
    if rank == size or length <= max(noise[0, j], rounding):
        return False
    for i in range(size):
        vectors[rank, i] /= length
    for i in range(rank + 1):
        inverse[rank, i] /= length
    return True


@kernel()
def deflate(vectors: Floats, residuals: Floats, rank: int) -> float:
    """Take basis vector `rank` out of that row's residual, into the next row. Return how much."""
    along = 0.0
    for i in range(vectors.shape[1]):
        along += vectors[rank, i] * residuals[rank, i]
    for i in range(vectors.shape[1]):
        residuals[rank + 1, i] = residuals[rank, i] - along * vectors[rank, i]
    return along


@kernel()
def squared_length(rows: Floats, k: int) -> float:
    total = 0.0
    for i in range(rows.shape[1]):
        total += rows[k, i] ** 2
    return total


@kernel()
def cholesky(a: Floats, first: int, stop: int, least: float) -> bool:
    """Factor `a[first:stop, first:stop]` as LLᵀ in its lower triangle.

    Give up at a pivot that keeps no more than the share `least` of its diagonal entry.
    """
    for j in range(first, stop):
        for k in range(first, j + 1):
            left = a[j, k]
            for i in range(np.uint64(first), np.uint64(k)):
                left -= a[j, i] * a[k, i]
            if k < j:
                a[j, k] = left / a[k, k]
            elif left > least * abs(a[j, j]):
                a[j, j] = math.sqrt(left)
            else:
                return False
    return True
