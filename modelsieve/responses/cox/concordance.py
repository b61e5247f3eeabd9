"""Harrell's C: how often the row with the higher risk is the first of two to have its event."""

import numpy as np

from modelsieve.stats.families.compiled import Targets
from modelsieve.stats.kernel import Floats, Ints, kernel


def concordance(targets: Targets, eta: Floats) -> float:
    """Return C, where equal risks count a half. Events at the same time make no pair."""
    ranks, (last, entry) = np.unique(eta, return_inverse=True)[1], targets.codes.reshape(2, -1)
    # From the last slot back. In each, rows that had not yet entered go, censored rows come, the
    # events are compared with all who are there, and then they come too.
    events, weights = np.flatnonzero(targets.y), targets.prior
    leaving = np.arange(len(eta) * bool(entry.any()))
    rows = np.concatenate((leaving, np.arange(len(eta)), events))
    steps = np.concatenate(
        (4 * entry[leaving] + 3, 4 * last + 2 * (targets.y == 0), 4 * last[events] + 1)
    )
    order = np.argsort(-steps)
    return _concordance(steps[order] % 4, ranks[rows[order]], weights[rows[order]], len(eta))


@kernel("(i8[::1], i8[::1], f8[::1], i8)")
def _concordance(actions: Ints, ranks: Ints, weights: Floats, n: int) -> float:
    """A Fenwick tree holds, by rank, the weight of the rows that outlast the present one."""
    tree, at_rank = np.zeros(n + 1), np.zeros(n)
    concordant = pairs = outlasting = 0.0
    for i in range(len(actions)):
        if actions[i] == 1:
            node, lower = ranks[i], at_rank[ranks[i]] / 2
            while node:
                lower += tree[node]
                node -= node & -node
            concordant += weights[i] * lower
            pairs += weights[i] * outlasting
            continue
        node, change = ranks[i] + 1, -weights[i] if actions[i] == 3 else weights[i]
        while node < len(tree):
            tree[node] += change
            node += node & -node
        at_rank[ranks[i]] += change
        outlasting += change
    return concordant / pairs
