"""Computing a node of the least-squares tree afresh, by Gram–Schmidt.

Rank-one updates lose digits on collinear columns and near a perfect fit. Such a node is not
trusted: it branches on the term at fault, and its children are computed afresh in turn.
"""

from typing import NamedTuple

import numpy as np

from modelsieve.stats.fitters.gaussian.basis import (
    ZERO,
    Basis,
    Columns,
    deflate,
    empty_basis,
    push,
    rss,
)
from modelsieve.stats.fitters.gaussian.bounds import Node
from modelsieve.stats.kernel import Ints, lean
from modelsieve.stats.search.tree import FREE, IN

_NONE = -1
_MOST_INFLATION = 1e7
_MOST_CANCELLATION = 1e6
"""Within these limits, rank-one updates keep about nine digits."""


class Rebuilt(NamedTuple):
    """Rebuilt says whether a node holds a term that adds no rank, and where to branch.

    The `culprit` is the term on which a node branches if it is not trusted.
    """

    redundant: bool
    culprit: int


@lean(allocates=True)
def rebuild(columns: Columns, status: Ints, node: Node) -> Rebuilt:
    """Compute the node's matrices from the columns.

    Their corners, which hold the two RSS, are right even if the node is not trusted.
    """
    basis, starts = empty_basis(columns, len(columns.factor)), columns.starts
    rank = _extend(columns, ZERO, ZERO + 1, basis, ZERO)
    for term in range(len(status)):
        if status[term] == IN:
            before, rank = rank, _extend(columns, starts[term], starts[term + 1], basis, rank)
            if rank == before and not columns.needed[term]:
                return Rebuilt(True, term)

    # A free term's slots are those of its columns that add rank to the terms that are in.
    m, culprit, column_at = 0, _NONE, np.empty(len(columns.factor), np.int64)
    for term in range(len(status)):
        if status[term] == FREE:
            with_term = rank
            for j in range(starts[term], starts[term + 1]):
                if push(columns, j, basis, with_term):
                    with_term, m = with_term + 1, m + 1
                    column_at[m], node.owner[m] = j, term
            if with_term == rank:
                culprit = term
    full_rank = rank
    for slot in range(1, m + 1):
        before = full_rank
        full_rank = _extend(columns, column_at[slot], column_at[slot] + 1, basis, full_rank)
        if full_rank == before and culprit == _NONE:
            culprit = node.owner[slot]

    state = node.state
    state.free, state.rank, state.trusted, state.tightened_at = m, rank, 0, 2 * m + 4
    if culprit == _NONE:
        _fill_matrices(columns, basis, column_at, node)
    node.gram[0, 0], node.inverse[0, 0] = rss(basis, rank), -rss(basis, full_rank)
    if culprit == _NONE:
        culprit = _judge_accuracy(node, columns.aliased[-1] ** 2)
    return Rebuilt(False, culprit)


@lean()
def _extend(columns: Columns, first: int, stop: int, basis: Basis, rank: int) -> int:
    """Add these columns to the fit, and return its new rank."""
    for j in range(first, stop):
        if push(columns, j, basis, rank):
            deflate(basis, rank)
            rank += 1
    return rank


@lean(allocates=True)
def _fill_matrices(columns: Columns, basis: Basis, column_at: Ints, node: Node) -> None:
    """Write RᵀR and R⁻¹R⁻ᵀ, where R is the free columns' triangle and y is slot 0."""
    m, rank = node.state.free, node.state.rank
    r, r_inverse = np.empty((m + 1, m)), np.empty((m + 1, m))
    for k in range(m):
        r[0, k] = r_inverse[0, k] = basis.along[rank + k]
        for slot in range(1, m + 1):
            total = 0.0
            for i in range(columns.factor.shape[1] if k < slot else 0):
                total += basis.vectors[rank + k, i] * columns.factor[column_at[slot], i]
            r[slot, k] = total
            r_inverse[slot, k] = basis.inverse[rank + k, rank + slot - 1] if k >= slot - 1 else 0.0
    for a in range(m + 1):
        node.point[a], node.share[a], node.direction[a] = 0.0, 1.0, 0.0
        node.lower_bound[rank + a] = 0.0
        for k in range(len(node.primal)):
            node.primal[k, a] = 0.0
        for b in range(a + 1):
            gram = inverse = 0.0
            for k in range(m):
                gram += r[a, k] * r[b, k]
                inverse += r_inverse[a, k] * r_inverse[b, k]
            node.gram[a, b] = node.gram[b, a] = gram
            node.inverse[a, b] = node.inverse[b, a] = inverse


@lean()
def _judge_accuracy(node: Node, perfect_rss: float) -> int:
    """Trust the node if it can be. Return its most collinear term, or else its strongest."""
    gram, inverse, least_rss = node.gram, node.inverse, -node.inverse[0, 0]
    cancelled, inflation, largest_rise, culprit = gram[0, 0], 0.0, -1.0, _NONE
    for slot in range(1, node.state.free + 1):
        cancelled += gram[slot, slot] * inverse[0, slot] ** 2
        inflation = max(inflation, gram[slot, slot] * inverse[slot, slot])
        rise = inverse[0, slot] ** 2 / inverse[slot, slot]
        if rise > largest_rise:
            largest_rise, culprit = rise, node.owner[slot]
    if inflation > _MOST_INFLATION:
        for slot in range(1, node.state.free + 1):
            if gram[slot, slot] * inverse[slot, slot] >= inflation * 0.999:
                culprit = node.owner[slot]
    elif cancelled < _MOST_CANCELLATION * least_rss and least_rss > perfect_rss:
        node.state.trusted = 1
    return culprit
