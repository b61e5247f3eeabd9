"""The scores of many curves at once, given their readings.

Each curve has a small linear system of its own, and one call to LAPACK for each would cost ten
times its arithmetic. So the curves run along the last axis, where the loops vectorise. A symmetric
matrix is packed: its lower triangle, in the order of `np.tril_indices`.
"""

import math
from functools import cache

import numpy as np

from modelsieve.stats.kernel import Floats, Ints, kernel, lean

CURVES_AT_ONCE = 256
"""So many curves' matrices stay in the processor's cache."""


@cache
def packed_places(size: int) -> Ints:
    """Return where each entry of a symmetric matrix lies when it is packed."""
    each = np.arange(size)
    high, low = np.maximum.outer(each, each), np.minimum.outer(each, each)
    return np.asarray(high * (high + 1) // 2 + low)


@lean()
def _subtract(total: Floats, first: Floats, second: Floats) -> None:
    for i in range(len(total)):
        total[i] -= first[i] * second[i]


@lean()
def _multiply(values: Floats, factors: Floats) -> None:
    for i in range(len(values)):
        values[i] *= factors[i]


def condition(grams: Floats, pulls: Floats) -> None:
    """For z ~ N(0, I) with the log-likelihood pull′z − z′·gram·z/2, turn `pulls` into E[z].

    `grams` become the Cholesky factors of I + gram, with their diagonals inverted.
    """
    _condition(grams, pulls, packed_places(len(pulls)))


def covariances(factors: Floats, size: int) -> Floats:
    """Return Var(z), packed, from the factors that `condition` left."""
    found, places = np.zeros(factors.shape), packed_places(size)
    found[places.diagonal()] = factors[places.diagonal()]
    _invert(factors, places, found)
    return found


@kernel("(f8[:, ::1], f8[:, ::1], i8[:, ::1])")
def _condition(grams: Floats, pulls: Floats, at: Ints) -> None:
    size = len(pulls)
    for a in range(size):
        for b in range(a + 1):
            entry = grams[at[a, b]]
            for c in range(b):
                _subtract(entry, grams[at[a, c]], grams[at[b, c]])
            if b < a:
                _multiply(entry, grams[at[b, b]])
                _subtract(pulls[a], entry, pulls[b])
        pivot = grams[at[a, a]]
        for i in range(len(pivot)):
            pivot[i] = 1 / math.sqrt(1 + max(pivot[i], 0.0))
        _multiply(pulls[a], pivot)
    for a in range(size - 1, -1, -1):
        _multiply(pulls[a], grams[at[a, a]])
        for b in range(a):
            _subtract(pulls[b], grams[at[a, b]], pulls[a])


@kernel("(f8[:, ::1], i8[:, ::1], f8[:, ::1])")
def _invert(factors: Floats, at: Ints, inverse: Floats) -> None:
    """Fill in (LL′)⁻¹ by Takahashi's recursion. It starts with L's inverted diagonal."""
    size = len(at)
    for b in range(size - 1, -1, -1):
        for a in range(size - 1, b - 1, -1):
            entry = inverse[at[a, b]]
            for c in range(b + 1, size):
                _subtract(entry, inverse[at[a, c]], factors[at[c, b]])
            _multiply(entry, factors[at[b, b]])
