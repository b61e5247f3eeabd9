"""What absorbed factors add to a fit's hat matrix. `codes` has a row of levels for each factor."""

from typing import NamedTuple

import numpy as np

from modelsieve.stats.absorption import nested
from modelsieve.stats.kernel import Floats, Ints
from modelsieve.stats.linear.matrix import row_squares

_MOST_CELLS = 2e6
_MOST_LEVELS = 300


def absorbed_leverage(codes: Ints, weights: Floats | None) -> Floats:
    """Each row's leverage from the factors, beyond that of the constant.

    It is exact while all factors but the largest are small. Otherwise the factors are taken as
    orthogonal, which they are in a balanced panel.
    """
    w = np.ones(codes.shape[1]) if weights is None else weights
    constant = w / w.sum()
    own = [w / np.bincount(levels, w)[levels] - constant for levels in codes]
    largest = int(codes.max(axis=1).argmax())
    rest = np.delete(codes, largest, axis=0)
    others = _orthonormal(rest, codes[largest], w)
    if others is None:
        return np.asarray(np.minimum(sum(own), np.maximum(np.maximum.reduce(own), 0.75)))
    return np.asarray(own[largest] + others.squares())


def across_clusters(codes: Ints, weights: Floats | None, clusters: Ints) -> Floats | None:
    """An orthonormal basis of the effects that are not nested in the clusters, if it is small.

    The nested ones need no correction in CR2 (Pustejovsky and Tipton, 2018).
    """
    w = np.ones(codes.shape[1]) if weights is None else weights
    within = np.array([nested(levels, clusters) for levels in codes])
    finest = codes[within][codes[within].max(axis=1).argmax()] if within.any() else 0 * clusters
    effects = _orthonormal(codes[~within], finest, w)
    return None if effects is None else effects.whole()


class _Orthonormal(NamedTuple):
    """Row i is √wᵢ times its `levels`' `effects`, less the `means` at its `given` level."""

    levels: Ints
    given: Ints
    w: Floats
    effects: Floats
    means: Floats

    def whole(self) -> Floats:
        rows = self.effects[self.levels].sum(axis=0) - self.means[self.given]
        return np.asarray(rows * np.sqrt(self.w)[:, None])

    def squares(self) -> Floats:
        """Of each row, which is never formed."""
        among, across = self.effects @ self.effects.T, 2 * self.means @ self.effects.T
        squares = row_squares(self.means)[self.given]
        for own in self.levels:
            squares -= across.take(self.given * len(among) + own)
            for other in self.levels:
                squares += among.take(own * len(among) + other)
        return np.asarray(squares.clip(min=0) * self.w)


def _orthonormal(codes: Ints, given: Ints, w: Floats) -> _Orthonormal | None:
    """A basis of the factors' dummies times √w, less their means within the `given` levels."""
    sizes = codes.max(axis=1, initial=0) + 1
    count = int(sizes.sum())
    if count > _MOST_LEVELS or len(w) * count > _MOST_CELLS:
        return None
    levels, w = codes + (np.cumsum(sizes) - sizes)[:, None], w / w.mean()

    def crossed(rows: Ints, height: int) -> Floats:
        """The weight of each pair of one of these codes and a level."""
        cells = (np.bincount(rows * count + own, w, height * count) for own in levels)
        return np.reshape(sum(cells, np.zeros(height * count)), (height, count))

    totals = np.bincount(given, w)
    cells = crossed(given, len(totals))
    shares = cells / totals[:, None]
    spread, axes = np.linalg.eigh(sum(crossed(own, count) for own in levels) - cells.T @ shares)
    # That is a difference, whose rounding grows with the levels' weights.
    kept = spread > 1e-10 * max(cells.sum(axis=0).max(initial=0), 1)
    effects = axes[:, kept] / np.sqrt(spread[kept])
    return _Orthonormal(levels, given, w, effects, shares @ effects)
