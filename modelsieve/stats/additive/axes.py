"""A term's nodes: a factor's levels, or values of a number between which effects run straight."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from modelsieve.stats.features import LARGE_FACTOR, dense
from modelsieve.stats.kernel import Floats, Ints, kernel
from modelsieve.stats.training import Training

_QUANTILES, _EVEN_STEPS = 49, 16
_MOST_SORTED = 20_000


@dataclass(frozen=True)
class Axis:
    """Row i lies `beyond[i]` of the way from node `below[i]` to the next. `shares` are the rows'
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
    def is_large_factor(self) -> bool:
        return self.nodes is None and self.size >= LARGE_FACTOR

    @property
    def columns(self) -> tuple[int, int]:
        """Its first column of the design, and the one after its last."""
        return self.column, self.column + (self.size - 1 if self.nodes is None else 1)

    def rows(self, rows: Ints | slice) -> "Axis":
        below = np.ascontiguousarray(self.below[rows])
        beyond = np.ascontiguousarray(self.beyond[rows])
        return Axis(self.term, self.column, self.nodes, below, beyond, self.shares)

    def at_rows(self, table: Floats) -> Floats:
        """From functions by nodes to functions by rows."""
        return _interpolate(np.ascontiguousarray(table), self.below, self.beyond)

    def totals(self, values: Floats) -> Floats:
        """The rows' values, shared out among their nodes."""
        upper = np.bincount(self.below + 1, values * self.beyond, self.size + 1)
        lower = np.bincount(self.below, values * (1 - self.beyond.astype(float)), self.size + 1)
        return np.asarray((lower + upper)[:-1])

    @cached_property
    def ranks(self) -> Floats:
        """The share of the rows below each node, with half of its own."""
        return np.cumsum(self.shares) - self.shares / 2


def axes_of(training: Training, term: int) -> list[Axis]:
    """One axis, but one a column for a term of several numbers, and none for a constant."""
    own, shares = training.columns(term), training.weights / training.weights.sum()
    if training.factors[term]:
        codes = training.codes(term).astype(np.int32)
        totals = np.bincount(codes, shares, own.stop - own.start + 1).astype(float)
        found = [Axis(term, own.start, None, codes, np.zeros(len(codes), np.float32), totals)]
    else:
        x = dense(training.x[own])
        found = [_number(term, j, row, shares, len(x) > 1) for j, row in enumerate(x, own.start)]
    return [axis for axis in found if np.count_nonzero(axis.shares) > 1]


def locate(nodes: Floats, values: Floats) -> tuple[Ints, Floats]:
    """The node below each value, and the share of the way to the next. The ends hold beyond."""
    return _locate(np.array(nodes), np.require(values, np.float64, ["C", "W"]))


def nodes_of(values: Floats) -> Floats:
    """Every distinct value if they are few. Else quantiles, and even steps across wide gaps."""
    low, high = values.min(), values.max()
    if high - low <= 1e-12 * abs(high):
        return np.array([low], float)
    ordered = np.sort(np.append(values[:: 1 + len(values) // _MOST_SORTED], [low, high]))
    distinct = ordered[np.append(True, ordered[1:] > ordered[:-1])]
    if len(distinct) <= _QUANTILES + _EVEN_STEPS:
        return np.asarray(distinct)
    shares = np.linspace(0, 1, _QUANTILES)
    picks = np.searchsorted(distinct, ordered[np.rint(shares * (len(ordered) - 1)).astype(int)])
    tied = picks[1:][picks[1:] == picks[:-1]]  # A value that many rows share may stand apart.
    even = np.searchsorted(distinct, np.linspace(low, high, _EVEN_STEPS))
    return np.asarray(distinct[np.unique(np.r_[picks, tied + 1, even].clip(0, len(distinct) - 1))])


def _number(term: int, column: int, values: Floats, shares: Floats, straight: bool) -> Axis:
    nodes = nodes_of(values)
    nodes = nodes[[0, -1]] if straight and len(nodes) > 2 else nodes
    below, beyond = locate(nodes, values)
    axis = Axis(term, column, nodes, below.astype(np.int32), beyond.astype(np.float32), nodes)
    return replace(axis, shares=axis.totals(shares))


@kernel("(f8[::1], f8[::1])")
def _locate(nodes: Floats, values: Floats) -> tuple[Ints, Floats]:
    """Counting is quicker than bisection among so few nodes."""
    below, beyond = np.zeros(len(values), np.int64), np.zeros(len(values))
    inner = nodes[1:-1].copy()
    for i in range(len(values) if len(nodes) > 1 else 0):
        k, value = 0, values[i]
        for j in range(len(inner)):
            k += inner[j] <= value
        share = (value - nodes[k]) / (nodes[k + 1] - nodes[k])
        below[i], beyond[i] = k, min(max(share, 0.0), 1.0)
    return below, beyond


@kernel("(f8[:, ::1], i4[::1], f4[::1])")
def _interpolate(table: Floats, below: NDArray[np.int32], beyond: NDArray[np.float32]) -> Floats:
    out, last = np.empty((len(table), len(below))), np.uint64(table.shape[1] - 1)
    for j in range(len(table)):
        for i in range(len(below)):
            node = np.uint64(below[i])
            low, high = table[j, node], table[j, min(node + np.uint64(1), last)]
            out[j, i] = low + beyond[i] * (high - low)
    return out
