"""Setting up, bounding and splitting one node of the exhaustive search. See `bounds` first.

A model's loss is RSS · by_rank[rank] · by_terms[terms] + charge · rank, and every closed-form
criterion ranks models as such a loss does.
"""

import math

import numpy as np

from modelsieve.stats.kernel import Bools, Floats, Ints, kernel
from modelsieve.stats.search.basis import ZERO, deflate, push, squared_length
from modelsieve.stats.search.bounds import (
    DIRECTION,
    GRAM,
    INVERSE,
    POINT,
    relax,
    sort_falling,
)

FREE, IN, OUT = 0, 1, 2
"""A term's status in a node."""

SLOTS, RANK, SOUND, TIGHTENED = range(4)
"""A node's `counts`: free columns, the rank so far, whether its matrices can be trusted, and the
free columns when D was last tightened."""

BOUND, PRICE, RSS = range(3)
"""A node's `levels`: the least loss below it, what a column must gain, and the RSS so far."""

PRUNED, NARROWED = -1, -2
"""What `bound` returns when it names no term to branch on."""

PERFECT = 1e-290
"""A perfect fit's loss, per coefficient: below any other, and smaller for the smaller model."""

_MOST_INFLATION = 1e7
_MOST_CANCELLATION = 1e6


@kernel()
def loss(rss: float, rank: int, weight: float, charge: float, perfect_rss: float) -> float:
    if weight == math.inf:
        return math.inf
    return PERFECT * rank if rss <= perfect_rss else rss * weight + charge * rank


@kernel()
def rebuild(
    factor: Floats, noise: Floats, starts: Ints, needed: Bools, status: Ints, matrices: Floats,
    vectors: Floats, owner: Ints, counts: Ints, levels: Floats,
) -> tuple[int, float]:  # fmt: skip
    """Compute a node afresh by Gram–Schmidt; return a term to branch on, and the least RSS.

    Rank-one updates lose digits on collinear columns and near a perfect fit. Such a node is left
    unsound: it branches on the term at fault, and its children are computed afresh in turn.
    """
    size = factor.shape[1]
    basis, residuals = np.empty((size + 1, size)), np.empty((size + 1, size))
    inverse, along = np.empty((size + 1, size + 1)), np.empty(size + 1)
    pivots, columns = np.empty(size + 1, np.int64), np.empty(len(factor), np.int64)
    for i in range(size):
        residuals[0, i] = factor[-1, i]
    rank = ZERO
    for term in range(-1, len(status)):
        if term < 0 or status[term] == IN:
            before = rank
            for j in range(starts[term] if term >= 0 else 0, starts[term + 1]):
                if push(factor, j, noise, basis, inverse, pivots, rank):
                    deflate(basis, residuals, rank)
                    rank += 1
            if rank == before and not needed[term]:
                return PRUNED, -1.0
    m, culprit = 0, PRUNED
    for term in range(len(status)):
        if status[term] == FREE:
            alone = rank
            for j in range(starts[term], starts[term + 1]):
                if push(factor, j, noise, basis, inverse, pivots, alone):
                    alone += 1
                    m += 1
                    columns[m], owner[m] = j, term
            if alone == rank:
                culprit = term
    top = rank
    for slot in range(1, m + 1):
        if push(factor, columns[slot], noise, basis, inverse, pivots, top):
            along[top] = deflate(basis, residuals, top)
            top += 1
        elif culprit == PRUNED:
            culprit = owner[slot]
    rss, least = squared_length(residuals, rank), squared_length(residuals, top)
    counts[SLOTS], counts[RANK], counts[SOUND], counts[TIGHTENED] = m, rank, 0, 2 * m + 4
    levels[RSS] = rss
    if culprit != PRUNED:
        return culprit, least

    # With the response as slot 0, gram = RᵀR and inverse = R⁻¹R⁻ᵀ.
    r, r_inverse = np.empty((m + 1, m)), np.empty((m + 1, m))
    for k in range(m):
        r[0, k] = r_inverse[0, k] = along[rank + k]
        for slot in range(1, m + 1):
            total = 0.0
            for i in range(size if k < slot else 0):
                total += basis[rank + k, i] * factor[columns[slot], i]
            r[slot, k] = total
            r_inverse[slot, k] = inverse[rank + k, rank + slot - 1] if k >= slot - 1 else 0.0
    for a in range(m + 1):
        vectors[POINT, a] = vectors[DIRECTION, a] = 0.0
        for b in range(a + 1):
            forward = backward = 0.0
            for k in range(m):
                forward += r[a, k] * r[b, k]
                backward += r_inverse[a, k] * r_inverse[b, k]
            matrices[GRAM, a, b] = matrices[GRAM, b, a] = forward
            matrices[INVERSE, a, b] = matrices[INVERSE, b, a] = backward
    matrices[GRAM, 0, 0], matrices[INVERSE, 0, 0] = rss, -least

    cancelled, inflation, strongest = rss, 0.0, -1.0
    for slot in range(1, m + 1):
        g, c, beta = (
            matrices[GRAM, slot, slot],
            matrices[INVERSE, slot, slot],
            matrices[INVERSE, 0, slot],
        )
        cancelled, inflation = cancelled + g * beta**2, max(inflation, g * c)
        if beta**2 / c > strongest:
            strongest, culprit = beta**2 / c, owner[slot]
    if inflation > _MOST_INFLATION:
        for slot in range(1, m + 1):
            if matrices[GRAM, slot, slot] * matrices[INVERSE, slot, slot] >= inflation * 0.999:
                culprit = owner[slot]
    elif cancelled < _MOST_CANCELLATION * least and least > noise[0, -1] ** 2:
        counts[SOUND] = 1
    return culprit, least


@kernel()
def weigh(
    by_rank: Floats, by_terms: Floats, rank: int, terms: int, m: int, free: int, widest: int,
    weights: Floats,
) -> None:  # fmt: skip
    """The least factor on the RSS of a model that takes r more columns, for r from 0 to m."""
    for r in range(m + 1):
        least = math.inf
        if rank + r < len(by_rank):
            fewest = r if widest == 1 else max((r + widest - 1) // widest, r - (m - free))
            for more in range(fewest, min(r, free, len(by_terms) - 1 - terms) + 1):
                least = min(least, by_terms[terms + more])
            least *= by_rank[rank + r]
        weights[r] = least
    weights[m + 1] = math.inf


@kernel()
def bound(
    matrices: Floats, vectors: Floats, owner: Ints, status: Ints, counts: Ints, levels: Floats,
    weights: Floats, charge: float, ceiling: float, grouped: bool, scratch: Floats,
) -> int:  # fmt: skip
    """Prune a sound node, settle the terms whose other side is hopeless, or name one to branch on.

    The term is returned as 2·term + 1 if its better side seems to be in, and as 2·term if out.
    """
    m, rank, least = counts[SLOTS], counts[RANK], -matrices[INVERSE, 0, 0]
    gain, gains, rise, rises = scratch[0], scratch[1], scratch[2], scratch[3]
    for j in range(1, m + 1):
        rise[j] = matrices[INVERSE, 0, j] ** 2 / matrices[INVERSE, j, j]
    base = relax(matrices[GRAM], vectors, m, levels[PRICE], gain, gains)
    if grouped:
        # A term's columns move together, so they may as well share its gain equally.
        total, width = scratch[1], scratch[3]
        for j in range(1, m + 1):
            total[owner[j]] = width[owner[j]] = 0.0
        for j in range(1, m + 1):
            total[owner[j]] += gain[j]
            width[owner[j]] += 1
        for j in range(1, m + 1):
            gain[j] = total[owner[j]] / width[owner[j]]
    sort_falling(gain, m, gains)
    sort_falling(rise, m, rises)

    lowest, best, best_rss = math.inf, -1, 0.0
    gain_to_enter, gain_to_stay, rise_to_stay = math.inf, -1.0, -1.0
    for r in range(m + 1):
        if r:
            base -= gains[r]
        # Keeping r columns drops one whose Δ is at least the next largest.
        rss = max(base, least + rises[r + 1])
        value = rss * weights[r] + charge * (rank + r)
        if value < math.inf and value <= ceiling:
            allowed = (ceiling - charge * (rank + r)) / weights[r]
            if value < lowest:
                lowest, best, best_rss = value, r, rss
            if r > 0:
                gain_to_enter = min(gain_to_enter, gains[r] - (allowed - base))
            if r < m:
                gain_to_stay = max(gain_to_stay, gains[r + 1] + (allowed - base))
                rise_to_stay = max(rise_to_stay, allowed - least)
    if best < 0:
        return PRUNED
    levels[BOUND] = max(levels[BOUND], lowest)
    # The price is the criterion's own slope, unless a limit on the size makes a column dearer.
    if weights[best + 1] < math.inf:
        slope = best_rss * (1 - weights[best] / weights[best + 1]) + charge / weights[best]
        levels[PRICE] = max(slope, 0.0)
    elif best < m:
        levels[PRICE] = (levels[PRICE] + (gains[best + 1] + gains[max(best, 1)]) / 2) / 2

    choice, strongest = PRUNED, -1.0
    for j in range(1, m + 1):
        stays = gain[j] > gain_to_stay or rise[j] > rise_to_stay
        leaves = gain[j] < gain_to_enter
        if (stays and status[owner[j]] == OUT) or (leaves and (stays or status[owner[j]] == IN)):
            return PRUNED
        if stays or leaves:
            status[owner[j]] = IN if stays else OUT
            choice = NARROWED
        elif choice != NARROWED:
            # The column that does the most work in the relaxed fit moves the bound the most.
            strength = vectors[POINT, j] ** 2 * matrices[GRAM, j, j] + 1e-6 * rise[j]
            if strength <= strongest:
                continue
            strongest = strength
            choice = 2 * owner[j] + (best > 0 and gain[j] >= gains[best])
    return choice
