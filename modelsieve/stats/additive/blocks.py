"""Sets of basis functions that share a prior, and so enter and leave together.

A curve is a cubic spline of a mix of its number's rank and value, so that it has detail where the
rows are, and still some in a long tail. Its k-th mode of roughness is scaled by a power of k.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from modelsieve.stats.additive.axes import Axis
from modelsieve.stats.kernel import Floats
from modelsieve.stats.splines import bsplines, smooth_modes

BlockKind = Literal["straight", "levels", "curve", "step", "values", "pair"]

_CURVE_DECAY, _MARGIN_DECAY = 1.35, 1.3
"""The power of k by which mode k shrinks, in a curve and in a pair. `evidence` may tilt it."""
_MARGIN_MODES, _MARGIN_LEVELS = 16, 12
"""The most functions of a number, and of a factor, from which its pairs are built."""
_PAIR_SIZES = ((60, 14, 72), (15, 8, 40), (-np.inf, 5, 20))
"""Each is a least log Bayes factor, a pair's modes along each term, and its functions in all."""


@dataclass(frozen=True)
class Block:
    """A Block holds basis functions of one term or of a pair.

    Each of `tables` has functions by the nodes of one of `axes`, which are positions in a list.
    With two, `mixing` combines all their products. The functions are uncorrelated on the training
    rows, and their `variances` there add up to 1.
    """

    kind: BlockKind
    axes: tuple[int, ...]
    tables: tuple[Floats, ...]
    variances: Floats
    mixing: Floats | None = None

    @property
    def width(self) -> int:
        return len(self.variances)

    def at_rows(self, axes: list[Axis]) -> Floats:
        """Return the value of each function at each row."""
        first, *rest = (axes[a].at_rows(t) for a, t in zip(self.axes, self.tables, strict=True))
        return first if self.mixing is None else self.mixing @ _products(first, rest[0])

    def effect_at_rows(self, coefficients: Floats, axes: list[Axis]) -> Floats:
        """Return `coefficients @ at_rows(axes)`, without writing out the functions."""
        if self.mixing is None:
            return np.asarray(axes[self.axes[0]].at_rows(self.at_nodes(coefficients)[None])[0])
        (a, b), (first, second) = self.axes, self.tables
        across = (coefficients @ self.mixing).reshape(len(first), -1) @ second
        return np.asarray(np.einsum("ji,ji->i", axes[a].at_rows(first), axes[b].at_rows(across)))

    def at_nodes(self, coefficients: Floats) -> Floats:
        """Return the effect at the nodes, with a dimension for each axis."""
        if self.mixing is None:
            return coefficients @ self.tables[0]
        first, second = self.tables
        return first.T @ (coefficients @ self.mixing).reshape(len(first), -1) @ second


def first_block(position: int, axis: Axis) -> Block:
    """Return the block with which a term enters: a number's line, or a factor's levels."""
    if axis.is_large_factor:  # Its dummies are nearly uncorrelated as they stand.
        seen = axis.shares > 0
        return Block("levels", (position,), (np.eye(axis.size)[seen],), axis.shares[seen])
    if axis.nodes is None:
        return replace(values_block(position, axis), kind="levels")
    line = _unit(axis.nodes)
    line -= line @ axis.shares
    return Block(
        "straight", (position,), (line[None] / np.sqrt(line**2 @ axis.shares),), np.ones(1)
    )


def values_block(position: int, axis: Axis) -> Block:
    """Return a block that gives each node an effect of its own, as if it were a level."""
    return main_block("values", position, axis, np.eye(axis.size)[axis.shares > 0])


def main_block(kind: BlockKind, position: int, axis: Axis, table: Floats) -> Block:
    """Return a block of one term, from a table of functions by nodes with standard priors."""
    table, variances = _principal(table, axis.shares)
    return Block(kind, (position,), (table,), variances)


class Bases:
    """A Bases makes the blocks of these axes' curves and pairs. More rows get more modes.

    A curve's argument is `rank_share` of its number's rank, and the rest its value. `effects` are
    the terms' own at their nodes, by axis. They must be set before any margin is asked for.
    """

    def __init__(self, axes: list[Axis], rank_share: float, n_rows: int) -> None:
        self._axes, self._rank_share = axes, rank_share
        self._curve_modes = 16 if n_rows < 5000 else 24
        self._margins: dict[int, Floats] = {}
        self.effects: dict[int, Floats] = {}

    def curve(self, a: int) -> Block:
        waves = self._waves(a, self._curve_modes, _CURVE_DECAY)
        return main_block("curve", a, self._axes[a], waves)

    def margin(self, a: int, modes: int) -> Floats:
        """Return the few centred functions of one term that its pairs are made of.

        A number's own effect is among them, since a partner often just scales that up or down.
        """
        axis = self._axes[a]
        if a not in self._margins:
            table = first_block(a, axis).tables[0]
            if axis.can_bend:
                waves = _principal(self._waves(a, _MARGIN_MODES, _MARGIN_DECAY), axis.shares)[0]
                parts = [waves, table / 2]
                if a in self.effects and np.ptp(self.effects[a]):
                    parts.append(_principal(self.effects[a][None], axis.shares)[0])
                table = _principal(np.vstack(parts), axis.shares)[0]
            self._margins[a] = table
        return self._margins[a][: modes if axis.can_bend else _MARGIN_LEVELS]

    def pair(self, pair: tuple[int, int], at_rows: list[Axis], log_factor: float) -> Block:
        """Return a pair's block. The larger its log Bayes factor, the finer its detail."""
        modes, most = next(size for least, *size in _PAIR_SIZES if log_factor > least)
        tables = tuple(self.margin(a, modes) for a in pair)
        some = slice(None, None, 1 + len(at_rows[pair[0]].below) // 5000)
        first, second = (
            at_rows[a].rows(some).at_rows(t) for a, t in zip(pair, tables, strict=True)
        )
        products = _products(first, second)
        products -= products.mean(axis=1, keepdims=True)
        variances, vectors = np.linalg.eigh(products @ products.T / products.shape[1])
        total = max(variances.sum(), 1e-6)
        kept = np.flatnonzero(variances > 1e-4 * total)[::-1][:most]
        return Block("pair", pair, tables, variances[kept] / total, vectors[:, kept].T / total**0.5)

    def _waves(self, a: int, modes: int, decay: float) -> Floats:
        axis, share = self._axes[a], self._rank_share
        assert axis.nodes is not None
        position = share * _unit(axis.ranks) + (1 - share) * _unit(axis.nodes)
        waves = (bsplines(position, modes + 1) @ smooth_modes(modes + 1)[0]).T
        return np.asarray(waves * np.arange(1.0, modes + 1)[:, None] ** -decay)


def _products(first: Floats, second: Floats) -> Floats:
    return (first[:, None] * second).reshape(len(first) * len(second), -1)


def _unit(nodes: Floats) -> Floats:
    return np.asarray((nodes - nodes[0]) / (nodes[-1] - nodes[0]))


def _principal(table: Floats, shares: Floats) -> tuple[Floats, Floats]:
    """Return centred and uncorrelated functions that give the same prior, and their variances.

    The variances fall, and are scaled to a sum of 1.
    """
    table = table - (table @ shares)[:, None]
    variances, vectors = np.linalg.eigh((table * shares) @ table.T)
    kept = np.flatnonzero(variances > 1e-6 * variances[-1])[::-1]
    total = variances[kept].sum()
    return vectors[:, kept].T @ table / np.sqrt(total), variances[kept] / total
