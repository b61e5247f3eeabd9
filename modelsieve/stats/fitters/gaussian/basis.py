"""An orthonormal basis that grows and shrinks by one column, so that models share their fits."""

import math
from typing import NamedTuple, cast

import numpy as np
from numba import b1, f8, i8

from modelsieve.stats.kernel import Bools, Floats, Ints, lean, record

ZERO = cast(int, np.int64(0))
"""Given a literal 0, numba would compile the kernel that it is passed to a second time."""


class Columns(NamedTuple):
    """Columns holds Z = [1 X y] on some rows, rotated into as few dimensions as hold it.

    `factor[j]` is column j. It is `aliased` when no more than that length of it is left, and
    `rounding` is the length of the error in its stored values. `starts` and `needed` are as in
    `Candidates`.
    """

    factor: Floats
    aliased: Floats
    rounding: Floats
    starts: Ints
    needed: Bools


COLUMNS = record(
    Columns, factor=f8[:, ::1], aliased=f8[::1], rounding=f8[::1], starts=i8[::1], needed=b1[::1]
)


class Basis(NamedTuple):
    """A Basis holds orthonormal `vectors` that span a model's columns, in their order of entry.

    Vector k is made of the columns `pivots[: k + 1]` in the amounts `inverse[k, : k + 1]`, so
    `inverse` is R⁻ᵀ. `residuals[k]` is what the first k vectors leave of y, and `along[k]` what
    vector k takes of it. To drop the latest columns, lower the rank.
    """

    vectors: Floats
    inverse: Floats
    pivots: Ints
    residuals: Floats
    along: Floats


@lean(allocates=True)
def empty_basis(columns: Columns, most_rank: int) -> Basis:
    size = columns.factor.shape[1]
    depth = min(size, most_rank) + 1
    residuals = np.empty((depth, size))
    for i in range(size):
        residuals[0, i] = columns.factor[-1, i]
    vectors, inverse = np.empty((depth, size)), np.empty((depth, depth))
    return Basis(vectors, inverse, np.empty(depth, np.int64), residuals, np.empty(depth))


@lean()
def push(columns: Columns, j: int, basis: Basis, rank: int) -> bool:
    """Orthogonalise column j into vector `rank` by Gram–Schmidt, and say whether it adds rank.

    If it does not, `inverse[rank]` holds the combination of columns that vanishes.
    """
    factor, vectors, inverse, pivots = columns.factor, basis.vectors, basis.inverse, basis.pivots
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
        rounding += abs(inverse[rank, i]) * columns.rounding[pivots[i]]
    length = math.sqrt(squares)
    if rank == size or length <= max(columns.aliased[j], rounding):
        return False
    for i in range(size):
        vectors[rank, i] /= length
    for i in range(rank + 1):
        inverse[rank, i] /= length
    return True


@lean()
def deflate(basis: Basis, rank: int) -> None:
    """Take vector `rank` out of y's residual."""
    vectors, residuals, along = basis.vectors, basis.residuals, 0.0
    for i in range(vectors.shape[1]):
        along += vectors[rank, i] * residuals[rank, i]
    for i in range(vectors.shape[1]):
        residuals[rank + 1, i] = residuals[rank, i] - along * vectors[rank, i]
    basis.along[rank] = along


@lean()
def rss(basis: Basis, rank: int) -> float:
    """Return the RSS of the fit on the first `rank` vectors."""
    total = 0.0
    for i in range(basis.residuals.shape[1]):
        total += basis.residuals[rank, i] ** 2
    return total
