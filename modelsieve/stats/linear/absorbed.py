"""What absorbed factors add to a fit's hat matrix. `codes` has a row of levels for each factor."""

import numpy as np
from scipy import sparse

from modelsieve.stats.absorption import nested
from modelsieve.stats.kernel import Floats, Ints
from modelsieve.stats.linear.matrix import dummies, row_squares, scale_rows, summing

_MOST_CELLS, _MOST_LEVELS = 2e6, 300
"""Factors beside the largest are written out while they take this little memory and time."""


def absorbed_leverage(codes: Ints, weights: Floats | None) -> Floats:
    """Return each row's leverage from the factors, beyond that of the constant.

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
        # A sum of guesses must not bring a row near a leverage of 1, unless one factor does.
        return np.asarray(np.minimum(sum(own), np.maximum(np.maximum.reduce(own), 0.75)))
    return np.asarray(own[largest] + row_squares(others))


def across_clusters(codes: Ints, weights: Floats | None, clusters: Ints) -> Floats | None:
    """Return an orthonormal basis of the effects not nested in the clusters, if it is small.

    The nested ones need no correction in CR2 (Pustejovsky and Tipton, 2018).
    """
    w = np.ones(codes.shape[1]) if weights is None else weights
    within = np.array([nested(levels, clusters) for levels in codes])
    finest = codes[within][codes[within].max(axis=1).argmax()] if within.any() else 0 * clusters
    return _orthonormal(codes[~within], finest, w)


def _orthonormal(codes: Ints, given: Ints, w: Floats) -> Floats | None:
    """Return a basis of the factors' dummies times √w, less their means within `given` levels."""
    if not len(codes):
        return np.empty((len(w), 0))
    sizes = codes.max(axis=1) + 1
    if sizes.sum() > _MOST_LEVELS or len(w) * sizes.sum() > _MOST_CELLS:
        return None
    w = w / w.mean()
    levels = sparse.hstack([dummies(*own) for own in zip(codes, sizes, strict=True)], "csr")
    totals = np.bincount(given, w)
    cells = (summing(given, w, len(totals)) @ levels).toarray()
    shares = cells / totals[:, None]
    spread, axes = np.linalg.eigh((levels.T @ scale_rows(w, levels)).toarray() - cells.T @ shares)
    # That is a difference, whose rounding grows with the levels' weights.
    kept = spread > 1e-10 * max(cells.sum(axis=0).max(), 1)
    effects = axes[:, kept] / np.sqrt(spread[kept])
    basis = np.asarray(levels @ effects)
    basis -= (shares @ effects)[given]
    basis *= np.sqrt(w)[:, None]
    return basis
