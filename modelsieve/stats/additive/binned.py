"""Cross products of curves by way of their nodes.

A curve's functions are tables T by nodes. With H the rows' weights shared out among the nodes of
two axes, their cross products are T₁HT₂′. A row then costs the same however many the functions.
"""

from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import NDArray

from modelsieve.stats.additive.axes import Axis
from modelsieve.stats.kernel import Floats, kernel


def among_tables(axes: list[Axis], tables: list[Floats], weights: Floats) -> Floats:
    """Return Φ′WΦ, where Φ has the functions of each axis's table in turn."""
    starts = np.cumsum([0, *map(len, tables)])
    gram = np.empty((starts[-1], starts[-1]))
    for a, b in combinations_with_replacement(range(len(axes)), 2):
        first, second, totals = axes[a], axes[b], np.zeros((axes[a].size + 1, axes[b].size + 1))
        _add_jointly(first.below, first.beyond, second.below, second.beyond, weights, totals)
        rows, columns = slice(*starts[a : a + 2]), slice(*starts[b : b + 2])
        gram[rows, columns] = products = tables[a] @ totals[:-1, :-1] @ tables[b].T
        gram[columns, rows] = products.T
    return gram


def across_tables(axes: list[Axis], tables: list[Floats], others: Floats) -> Floats:
    """Return Φ′Z, where `others` has a row for each column of Z."""
    by_row = np.ascontiguousarray(others.T)
    return np.vstack([t @ axis.totals(by_row) for axis, t in zip(axes, tables, strict=True)])


@kernel("(i4[::1], f4[::1], i4[::1], f4[::1], f8[::1], f8[:, ::1])")
def _add_jointly(
    below: NDArray[np.int32],
    beyond: NDArray[np.float32],
    other_below: NDArray[np.int32],
    other_beyond: NDArray[np.float32],
    weights: Floats,
    totals: Floats,
) -> None:
    """Share out each row's weight among the four pairs of nodes around it."""
    one = np.uint64(1)
    for i in range(len(weights)):
        j, k, share = np.uint64(below[i]), np.uint64(other_below[i]), np.float64(other_beyond[i])
        upper = weights[i] * beyond[i]
        lower = weights[i] - upper
        totals[j, k] += lower * (1 - share)
        totals[j, k + one] += lower * share
        totals[j + one, k] += upper * (1 - share)
        totals[j + one, k + one] += upper * share
