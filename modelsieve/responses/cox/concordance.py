"""Harrell's C: how often the row with the higher risk is the first of two to have its event."""

import numpy as np

from modelsieve.stats.families.compiled import Targets
from modelsieve.stats.kernel import Floats, Ints, kernel


def concordance(targets: Targets, eta: Floats) -> float:
    """Return C, where equal risks count a half. Events at the same time make no pair."""
    ranks = np.unique(eta, return_inverse=True)[1]
    # From the last time back, and at each time the censored rows before the events.
    steps = 2 * targets.codes + (targets.y == 0)
    order = np.argsort(-steps)
    weights = targets.prior[order]
    return _concordance(steps[order], ranks[order], weights, weights * targets.y[order])


@kernel("(i8[::1], i8[::1], f8[::1], f8[::1])")
def _concordance(steps: Ints, ranks: Ints, weights: Floats, events: Floats) -> float:
    """A Fenwick tree holds, by rank, the weight of the rows that outlast the present one."""
    tree, at_rank = np.zeros(len(ranks) + 1), np.zeros(len(ranks))
    concordant = pairs = outlasting = 0.0
    added = 0
    for i in range(len(steps)):
        while steps[added] != steps[i]:
            node = ranks[added] + 1
            while node < len(tree):
                tree[node] += weights[added]
                node += node & -node
            at_rank[ranks[added]] += weights[added]
            outlasting += weights[added]
            added += 1
        node, lower = ranks[i], at_rank[ranks[i]] / 2
        while node:
            lower += tree[node]
            node -= node & -node
        concordant += events[i] * lower
        pairs += events[i] * outlasting
    return concordant / pairs
