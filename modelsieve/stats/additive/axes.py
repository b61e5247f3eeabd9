"""Putting a term's values on a grid of nodes, so that an effect is a short table.

A factor's nodes are its levels. A number's are some of its values, between which effects run
straight.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from modelsieve.stats.kernel import Floats, Ints, kernel
from modelsieve.stats.linear.matrix import LARGE_FACTOR
from modelsieve.stats.training import Training

_QUANTILES, _EVEN_STEPS = 49, 16
"""A number's nodes: quantiles give detail where the rows are, and even steps cover long tails."""
_ROWS_A_LEVEL = 10
_MOST_SORTED = 20_000
_SEARCHED_AT_ONCE = 256


@dataclass(frozen=True)
class Axis:
    """An Axis places each row among one term's nodes.

    Row i lies `beyond[i]` of the way from node `below[i]` to the next. `shares` are the rows'
    weights at each node. A factor has no `nodes`, and its first level is its reference.
    """

    term: int
    column: int
    nodes: Floats | None
    below: NDArray[np.int32]
    beyond: NDArray[np.float32]
    shares: Floats

    @property
    def size(self) -> int:
        return len(self.shares)

    @property
    def can_bend(self) -> bool:
        return self.nodes is not None and self.size > 2

    @property
    def may_be_levels(self) -> bool:
        """Whether it is a number whose few values are all nodes, with many rows at each."""
        is_repeated = len(self.below) >= _ROWS_A_LEVEL * self.size
        return self.can_bend and is_repeated and not (self.beyond % 1).any()

    @property
    def is_large_factor(self) -> bool:
        return self.nodes is None and self.size - 1 >= LARGE_FACTOR

    @property
    def columns(self) -> tuple[int, int]:
        """The term's first column of the design, and the one after its last."""
        return self.column, self.column + (self.size - 1 if self.nodes is None else 1)

    def rows(self, rows: Ints | slice) -> "Axis":
        below = np.ascontiguousarray(self.below[rows])
        beyond = np.ascontiguousarray(self.beyond[rows])
        return Axis(self.term, self.column, self.nodes, below, beyond, self.shares)

    def at_rows(self, table: Floats) -> Floats:
        """Return each function's value at each row, from a table of functions by nodes."""
        return _interpolate(np.ascontiguousarray(table), self.below, self.beyond)

    def totals(self, values: Floats) -> Floats:
        """Share out each row's value, or row of values, between its two nodes, and add them up."""
        by_row = np.ascontiguousarray(values).reshape(len(values), -1)
        totals = _share_out(by_row, self.below, self.beyond, self.size)
        return totals.reshape(self.size, *values.shape[1:])

    @property
    def rises(self) -> Floats:
        """A table of functions by nodes: a centred step of 1 at each gap between nodes."""
        steps = 1 - np.tri(self.size - 1, self.size)
        return np.asarray(steps - (steps @ self.shares)[:, None])

    @cached_property
    def ranks(self) -> Floats:
        """The share of the rows below each node, with half of its own."""
        return np.cumsum(self.shares) - self.shares / 2


def axes_of(training: Training, term: int) -> list[Axis]:
    """Return a term's axis. A term of several numbers has one for each, and a constant has none."""
    own, shares = training.columns(term), training.weights / training.weights.sum()
    if training.factors[term]:
        codes = training.codes(term).astype(np.int32)
        totals = np.bincount(codes, shares, own.stop - own.start + 1).astype(float)
        found = [Axis(term, own.start, None, codes, np.zeros(len(codes), np.float32), totals)]
    else:
        x = training.x.columns(own).whole().T
        straight = len(x) > training.family.lines
        found = [_number(term, j, row, shares, straight) for j, row in enumerate(x, own.start)]
    return [axis for axis in found if np.count_nonzero(axis.shares) > 1]


def locate(nodes: Floats, values: Floats) -> tuple[NDArray[np.int32], Floats]:
    """Return the node below each value, and its share of the way to the next, within 0 and 1."""
    return _locate(np.array(nodes), np.require(values, np.float64, ["C", "W"]))


def interpolate(values: Floats, nodes: Floats, heights: Floats) -> Floats:
    """Return what `np.interp` does, which is several times slower on unsorted values."""
    below, beyond = locate(nodes, values)
    return np.asarray(heights.take(below) + beyond * np.diff(heights, append=0).take(below))


def _number(term: int, column: int, values: Floats, shares: Floats, straight: bool) -> Axis:
    values = np.require(values, np.float64, ["C", "W"])
    some = np.concatenate(
        [values[:: 1 + len(values) // _MOST_SORTED], [values.min(), values.max()]]
    )
    some.sort()
    nodes = _nodes(some)
    nodes = nodes[[0, -1]] if straight and len(nodes) > 2 else nodes
    below, exact = _locate(nodes, values)
    beyond = exact.astype(np.float32)
    totals = _share_out(shares[:, None], below, beyond, len(nodes))[:, 0]
    return Axis(term, column, nodes, below, beyond, totals)


def _nodes(ordered: Floats) -> Floats:
    """Return every distinct value if they are few, and else quantiles and even steps."""
    low, high = ordered[0], ordered[-1]
    if high - low <= 1e-12 * abs(high):
        return ordered[:1]
    distinct = ordered[np.append(True, ordered[1:] > ordered[:-1])]
    if len(distinct) <= _QUANTILES + _EVEN_STEPS:
        return np.asarray(distinct)
    places = np.rint(np.arange(_QUANTILES) * (len(ordered) - 1) / (_QUANTILES - 1))
    quantiles = distinct.searchsorted(ordered[places.astype(np.int64)])
    # A value that many rows share may stand apart, so the next is a node too.
    after_ties = quantiles[1:][quantiles[1:] == quantiles[:-1]] + 1
    even = distinct.searchsorted(low + np.arange(_EVEN_STEPS) * ((high - low) / (_EVEN_STEPS - 1)))
    chosen = np.minimum(np.concatenate([quantiles, after_ties, even]), len(distinct) - 1)
    return np.asarray(distinct[np.unique(chosen)])


@kernel("(f8[::1], f8[::1])")
def _locate(nodes: Floats, values: Floats) -> tuple[NDArray[np.int32], Floats]:
    """Bisect with no branches, for many values abreast, so that none waits on the last."""
    below, beyond = np.zeros(len(values), np.int32), np.zeros(len(values))
    for first in range(0, len(values) if len(nodes) > 1 else 0, _SEARCHED_AT_ONCE):
        rows, span = slice(first, first + _SEARCHED_AT_ONCE), len(nodes) - 1
        own, found, shares = values[rows], below[rows], beyond[rows]
        while span > 1:
            half = span // 2
            for i in range(len(own)):
                found[i] += half * (nodes[np.uint64(found[i] + half)] <= own[i])
            span -= half
        for i in range(len(own)):
            low, high = nodes[np.uint64(found[i])], nodes[np.uint64(found[i] + 1)]
            shares[i] = min(max((own[i] - low) / (high - low), 0.0), 1.0)
    return below, beyond


@kernel("(f8[:, ::1], i4[::1], f4[::1], i8)")
def _share_out(
    values: Floats, below: NDArray[np.int32], beyond: NDArray[np.float32], size: int
) -> Floats:
    """Return nodes by columns. A row gives `beyond` of its values to the node above `below`."""
    totals, upper = np.zeros((size, values.shape[1])), np.zeros((size, values.shape[1]))
    for i in range(len(values)):
        node, share = np.uint64(below[i]), np.float64(beyond[i])
        for m in range(values.shape[1]):
            totals[node, m] += (1 - share) * values[i, m]
            upper[node, m] += share * values[i, m]
    for k in range(1, size):
        for m in range(values.shape[1]):
            totals[k, m] += upper[k - 1, m]
    return totals


@kernel("(f8[:, ::1], i4[::1], f4[::1])")
def _interpolate(table: Floats, below: NDArray[np.int32], beyond: NDArray[np.float32]) -> Floats:
    out, last = np.empty((len(table), len(below))), np.uint64(table.shape[1] - 1)
    for j in range(len(table)):
        for i in range(len(below)):
            node = np.uint64(below[i])
            low, high = table[j, node], table[j, min(node + np.uint64(1), last)]
            out[j, i] = low + beyond[i] * (high - low)
    return out
