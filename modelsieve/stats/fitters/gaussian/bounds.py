"""What a node of the least-squares tree knows about the models below it.

A node has terms that are in, terms that are out, and m free columns, in slots 1 to m. With the
terms that are in projected out, it holds two symmetric matrices whose slot 0 is the response:

    gram = [ RSS with no free column   zᵀ ]      inverse = [ −RSS with all of them   βᵀ  ]
           [ z                         G  ]                [ β                       G⁻¹ ]

Putting a column in is a rank-one update of `gram` and a deletion from `inverse`. Leaving it out
is the same with the two swapped, and raises the least RSS by its rise, β²/G⁻¹.

The stronger bound is the perspective relaxation (Frangioni and Gentile, 2006). For a diagonal D
with G − D positive semidefinite, and any point b, replace the convex part of the RSS by its
tangent at b. What is left is separable, so for every set S of free columns

    RSS(S) ≥ base − Σ_S gainⱼ,  base = RSS(∅) − bᵀ(G − D)b,  gainⱼ = (z − (G − D)b)ⱼ² / Dⱼ.

Any b gives a valid bound. The best minimises the RSS with a concave charge on each coefficient,
and a few sweeps of coordinate descent from the parent's b come close. `diagonal` chooses D.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from modelsieve.stats.kernel import Floats, Ints, lean

_SWEEPS = 24

STATE = np.dtype(
    [
        ("free", np.int64),  # m
        ("rank", np.int64),  # of the terms that are in
        ("trusted", np.int64),  # whether the matrices are accurate enough to update and bound by
        ("tightened_at", np.int64),  # m when D was last tightened
        ("price", np.float64),  # what a column must take off the RSS to be worth having
        ("credit", np.float64),  # flops spent below the node, which a better D might have saved
        ("seen_at", np.float64),  # the tree's clock at the node's last visit
    ]
)


class Node(NamedTuple):
    """A Node holds the two matrices, and what its bounds are made from.

    By slot, `owner` is the column's term, `diagonal` is D and `point` is b. `share`, `primal` and
    `direction` are what D was made from, and the next D starts from them.

    By rank, `lower_bound` is the best bound on the RSS that this node or an ancestor has found.
    `state` is a `STATE` record.
    """

    gram: Floats
    inverse: Floats
    owner: Ints
    diagonal: Floats
    point: Floats
    share: Floats
    primal: Floats
    direction: Floats
    lower_bound: Floats
    state: Any


@lean()
def settle(node: Node, slot: int, updated: Floats, pivot_row: Floats) -> None:
    """Eliminate a column from `updated`, which is one of the matrices. The last takes its slot."""
    m, pivot = node.state.free, updated[slot, slot]
    for i in range(m + 1):
        pivot_row[i] = updated[slot, i]
    pivot_row[slot], node.owner[slot] = pivot_row[m], node.owner[m]
    node.diagonal[slot], node.point[slot] = node.diagonal[m], node.point[m]
    node.share[slot], node.direction[slot] = node.share[m], node.direction[m]
    for k in range(len(node.primal)):
        node.primal[k, slot] = node.primal[k, m]
    _move_last(node.gram, m, slot)
    _move_last(node.inverse, m, slot)
    for j in range(m):
        step = pivot_row[j] / pivot
        for i in range(m):
            updated[j, i] -= step * pivot_row[i]
    node.state.free -= 1


@lean()
def _move_last(matrix: Floats, m: int, slot: int) -> None:
    for i in range(m + 1):
        matrix[slot, i] = matrix[m, i]
    for i in range(m):
        matrix[i, slot] = matrix[i, m]


@lean()
def relax(node: Node, gain: Floats, slope: Floats, threshold: Floats) -> float:
    """Improve b at the node's price, write each column's gain, and return the base.

    `slope` is z − Gb, and a coefficient whose pull is below its `threshold` is zero.
    """
    m, price, gram = node.state.free, node.state.price, node.gram
    point, diagonal = node.point, node.diagonal
    for i in range(m + 1):
        slope[i] = gram[0, i]
    for j in range(1, m + 1):
        threshold[j], b = math.sqrt(price * diagonal[j]), point[j]
        if b != 0.0:
            for i in range(m + 1):
                slope[i] -= b * gram[j, i]
    for _ in range(_SWEEPS):
        moved = 0.0
        for j in range(1, m + 1):
            g, d, old = gram[j, j], diagonal[j], point[j]
            pull = slope[j] + g * old
            if abs(pull) <= threshold[j]:
                new = 0.0
            elif abs(pull) * d >= g * threshold[j]:
                new = pull / g
            else:
                new = (pull - math.copysign(threshold[j], pull)) / (g - d)
            if new != old:
                point[j] = new
                moved += g * (new - old) ** 2
                for i in range(m + 1):
                    slope[i] -= (new - old) * gram[j, i]
        if moved < 0.001 * price:
            break
    base = gram[0, 0]
    for j in range(1, m + 1):
        d, b = diagonal[j], point[j]
        base -= b * (gram[0, j] - slope[j] - d * b)
        gain[j] = (slope[j] + d * b) ** 2 / d
    return float(base)


@lean()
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
