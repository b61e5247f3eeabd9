"""What a node of the exhaustive search knows about the models below it.

A node has terms that are in, terms that are out, and m free columns, in slots 1 to m. With the
terms that are in projected out, it holds two symmetric matrices whose slot 0 is the response:

    gram = [ RSS with no free column   zᵀ ]      inverse = [ −RSS with all of them   βᵀ  ]
           [ z                         G  ]                [ β                       G⁻¹ ]

Putting a column in is a rank-one update of `gram` and a deletion from `inverse`. Leaving it out
is the same with the two swapped, and raises the least RSS by Δ = β²/G⁻¹.

The stronger bound is the perspective relaxation (Frangioni and Gentile, 2006). For a diagonal D
with G − D positive semidefinite, and any point b, replace the convex part of the RSS by its
tangent at b. What is left is separable, so for every set S of free columns

    RSS(S) ≥ base − Σ_S gainⱼ,  base = RSS(∅) − bᵀ(G − D)b,  gainⱼ = (z − (G − D)b)ⱼ² / Dⱼ.

Any b gives a valid bound. The best minimises the RSS with a concave charge on each coefficient,
and a few sweeps of coordinate descent from the parent's b come close.
"""

import math

from modelsieve.stats.kernel import Floats, Ints, kernel
from modelsieve.stats.search.basis import ZERO, cholesky

GRAM, INVERSE = 0, 1
DIAGONAL, POINT, DIRECTION = 0, 1, 2
"""The rows of a node's `vectors`: D, b, and the leading eigenvector that D was scaled by."""

_SWEEPS = 24


@kernel()
def eliminate(
    matrices: Floats, vectors: Floats, owner: Ints, m: int, slot: int, updated: int, row: Floats
) -> None:
    """Settle the column in `slot`, whose place the last column takes."""
    pivot = matrices[updated, slot, slot]
    for i in range(m + 1):
        row[i] = matrices[updated, slot, i]
    row[slot], owner[slot] = row[m], owner[m]
    for k in range(len(vectors)):
        vectors[k, slot] = vectors[k, m]
    for k in range(2):
        for i in range(m + 1):
            matrices[k, slot, i] = matrices[k, m, i]
        for i in range(m):
            matrices[k, i, slot] = matrices[k, i, m]
    for j in range(m):
        step = row[j] / pivot
        for i in range(m):
            matrices[updated, j, i] -= step * row[i]


@kernel()
def tighten(matrices: Floats, vectors: Floats, m: int, scratch: Floats) -> None:
    """Make D as large a multiple of 1/diag(G⁻¹) as G allows. It stays valid in every descendant.

    Power iteration suggests the multiple, and a Cholesky factorisation of G − D proves it.
    """
    scale, image = scratch[-1], scratch[-2]
    scale[0] = 0.0
    for j in range(1, m + 1):
        scale[j] = 1 / math.sqrt(matrices[INVERSE, j, j])
        # An irregular nudge, so that the iteration cannot start orthogonal to its goal.
        vectors[DIRECTION, j] += 0.01 * (j * j * 0.618 % 1 - 0.5)
    largest = 1.0
    for _ in range(8):
        for j in range(m + 1):
            image[j] = scale[j] * vectors[DIRECTION, j]
        squares = 0.0
        for j in range(1, m + 1):
            total = 0.0
            for i in range(m + 1):
                total += matrices[INVERSE, j, i] * image[i]
            vectors[DIRECTION, j] = total * scale[j]
            squares += vectors[DIRECTION, j] ** 2
        largest = math.sqrt(squares)
        for j in range(1, m + 1):
            vectors[DIRECTION, j] /= largest
    largest = max(largest, 1.0) * 1.04
    while True:
        for j in range(1, m + 1):
            vectors[DIAGONAL, j] = scale[j] ** 2 / largest
            for i in range(j + 1):
                scratch[j, i] = matrices[GRAM, j, i]
            scratch[j, j] -= vectors[DIAGONAL, j]
        # The eigenvalues of a correlation matrix add up to m, so none is larger.
        if not largest <= m + 1 or cholesky(scratch, ZERO + 1, m + 1, 0.0):
            return
        largest *= 1.1


@kernel()
def relax(gram: Floats, vectors: Floats, m: int, price: float, gain: Floats, cut: Floats) -> float:
    """Improve b for this price per column, write each column's gain, and return the base."""
    slope = gain
    for i in range(m + 1):
        slope[i] = gram[0, i]
    for j in range(1, m + 1):
        cut[j] = math.sqrt(price * vectors[DIAGONAL, j])
        b = vectors[POINT, j]
        if b != 0.0:
            for i in range(m + 1):
                slope[i] -= b * gram[j, i]
    for _ in range(_SWEEPS):
        moved = 0.0
        for j in range(1, m + 1):
            g, d, old = gram[j, j], vectors[DIAGONAL, j], vectors[POINT, j]
            pull = slope[j] + g * old
            if abs(pull) <= cut[j]:
                new = 0.0
            elif abs(pull) * d >= g * cut[j]:
                new = pull / g
            else:
                new = (pull - math.copysign(cut[j], pull)) / (g - d)
            if new != old:
                vectors[POINT, j] = new
                moved += g * (new - old) ** 2
                for i in range(m + 1):
                    slope[i] -= (new - old) * gram[j, i]
        if moved < 0.003 * price:
            break
    base = gram[0, 0]
    for j in range(1, m + 1):
        d, b = vectors[DIAGONAL, j], vectors[POINT, j]
        base -= b * (gram[0, j] - slope[j] - d * b)
        gain[j] = (slope[j] + d * b) ** 2 / d
    return float(base)


@kernel()
def sort_falling(values: Floats, m: int, out: Floats) -> None:
    """Sort slots 1 to m by counting, which at this size beats any sort that branches."""
    values[0] = -1.0
    for j in range(m + 2):
        out[j] = -1.0
    for j in range(1, m + 1):
        value, larger = values[j], 0
        for i in range(m + 1):
            larger += values[i] > value
        out[larger + 1] = value
    for j in range(2, m + 1):
        if out[j] < 0:
            out[j] = out[j - 1]
    out[m + 1] = 0.0
