"""What absorbed factors add to a fit's hat matrix. `codes` has a row of levels for each factor."""

import numpy as np

from modelsieve.stats.absorption import nested
from modelsieve.stats.kernel import Floats, Ints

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
    others = _basis(np.delete(codes, largest, axis=0), codes[largest], w)
    if others is None:
        return np.asarray(np.minimum(sum(own), np.maximum(np.maximum.reduce(own), 0.75)))
    return np.asarray(own[largest] + (others * others).sum(axis=1))


def across_clusters(codes: Ints, weights: Floats | None, clusters: Ints) -> Floats | None:
    """An orthonormal basis of the effects that are not nested in the clusters, if it is small.

    The nested ones need no correction in CR2 (Pustejovsky and Tipton, 2018).
    """
    w = np.ones(codes.shape[1]) if weights is None else weights
    within = np.array([nested(levels, clusters) for levels in codes])
    finest = codes[within][codes[within].max(axis=1).argmax()] if within.any() else 0 * clusters
    return _basis(codes[~within], finest, w)


def _basis(codes: Ints, given: Ints, w: Floats) -> Floats | None:
    """Of the factors' dummies times √w, once their means within the `given` levels are gone."""
    n, sizes = len(w), codes.max(axis=1, initial=0) + 1
    if not len(codes):
        return np.empty((n, 0))
    if sizes.sum() > _MOST_LEVELS or n * sizes.sum() > _MOST_CELLS:
        return None
    totals = np.bincount(given, w)
    columns = []
    for levels, size in zip(codes, sizes, strict=True):
        cells = np.bincount(given * size + levels, w, len(totals) * size).reshape(-1, size)
        columns.append((levels[:, None] == np.arange(size)) - cells[given] / totals[given, None])
    dummies = np.hstack(columns) * np.sqrt(w / w.mean())[:, None]
    spread, axes = np.linalg.eigh(dummies.T @ dummies)
    kept = spread > 1e-10 * max(spread[-1], 1)
    return np.asarray(dummies @ (axes[:, kept] / np.sqrt(spread[kept])))
