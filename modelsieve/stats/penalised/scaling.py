"""A design's columns on the scale that the penalty sees, and the way back.

A number gets a variance of 1, as in glmnet. A factor's norm is that of all its levels' effects
about their mean, so no level is special, and rare ones shrink the most. Any other term of several
columns is orthonormalised. A group's weight is the root of its rank.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.linear.matrix import SplitMatrix, dummies
from modelsieve.stats.training import Training

_CONSTANT = 1e-12
"""A column whose spread is below this share of its mean does not vary."""
_NO_RANK = 1e-10


@dataclass(frozen=True)
class Scaled:
    """A Scaled holds a design as the penalty sees it, in groups that begin at `starts`.

    `x` has a column of ones, then centred and uncorrelated columns for each group. Coded factors
    come last, with a dummy for every level. `back` takes coefficients of the columns after the
    first to those of the design, and `intercept` has what each adds to the design's intercept.
    """

    x: SplitMatrix
    starts: Ints
    intercept: Floats
    back: sparse.csr_array | Floats

    def coefficients(self, beta: Floats) -> tuple[Floats, Floats]:
        """Return the intercepts and the design's coefficients, for each row of `beta`."""
        slopes = np.asarray(self.back @ beta[:, 1:].T).T
        return beta[:, 0] + beta[:, 1:] @ self.intercept, slopes

    def principal(self, weights: Floats) -> "Scaled":
        """Return the columns that give ridge the same solution soonest: their principal axes.

        Coded columns stay as they are. Either way every column is a group of its own.
        """
        if self.x.is_coded.any():
            return replace(self, starts=np.arange(self.starts[-1] + 1))
        columns = self.x.dense.T
        x = columns[1:] * np.sqrt(weights)
        wide = len(x) > x.shape[1]
        squares, vectors = np.linalg.eigh(x.T @ x if wide else x @ x.T)
        kept = squares > 1e-13 * squares.max(initial=0)
        axes = x @ (vectors[:, kept] / np.sqrt(squares[kept])) if wide else vectors[:, kept]
        rotated = SplitMatrix(np.vstack([columns[:1], axes.T @ columns[1:]]).T)
        starts = np.arange(rotated.shape[1] + 1)
        return Scaled(rotated, starts, self.intercept @ axes, self.back @ axes)


def scaled(training: Training) -> Scaled:
    """Put the training's columns on the penalty's scale."""
    x, widths = training.x, np.diff(training.starts)
    shares = training.weights / training.weights.sum()
    coded = x.is_coded[training.starts[:-1]]
    first = _centred(x.dense.T, widths[~coded], training.factors[~coded], shares)
    if not coded.any():
        return first
    every = sparse.eye_array(training.n_columns, format="csc")
    parts, places = [first], [every[:, ~x.is_coded]]
    for term in np.flatnonzero(coded).tolist():
        parts.append(_every_level(training.codes(term), widths[term] + 1, shares))
        places.append(every[:, training.columns(term)])
    back = sparse.hstack(places) @ sparse.block_diag([sparse.csr_array(p.back) for p in parts])
    sizes = np.concatenate([np.diff(part.starts) for part in parts])
    return Scaled(
        SplitMatrix.beside([first.x.dense, *(part.x.sparse for part in parts[1:])]),
        np.cumsum([0, *sizes[sizes > 0]]),
        np.concatenate([part.intercept for part in parts]),
        sparse.csr_array(back),
    )


def _every_level(codes: Ints, levels: int, shares: Floats) -> Scaled:
    """Scale a coded factor. The penalty itself centres its effects, since the intercept is free."""
    totals = np.bincount(codes, shares, levels)
    seen = np.flatnonzero(totals) if np.count_nonzero(totals) > 1 else np.empty(0, np.int64)
    scale = np.sqrt((len(seen) - 1) / (1 - totals @ totals)) if len(seen) else 0.0
    effects = scale * sparse.eye_array(levels, format="csr")[:, seen]
    reference = effects[np.zeros(levels - 1, np.int64)]
    x = SplitMatrix.beside([scale * dummies(codes, levels)[:, seen]])
    return Scaled(x, np.array([0, len(seen)]), effects[:1].toarray()[0], effects[1:] - reference)


def _centred(x: Floats, widths: Ints, factors: Bools, shares: Floats) -> Scaled:
    """Scale dense terms. Here `x` has a row for each column."""
    edges = np.cumsum([0, *widths])
    centres, out = x @ shares, np.empty((len(x) + 1, x.shape[1]))
    centred, out[0] = np.subtract(x, centres[:, None], out=out[1:]), 1
    spread = np.sqrt(np.einsum("ji,ji,i->j", centred, centred, shares))
    used = spread > _CONSTANT * np.abs(centres)
    scales = np.divide(1, spread, out=np.zeros(len(x)), where=used)
    alone = np.repeat(widths == 1, widths)
    centred *= np.where(alone, scales, used)[:, None]
    singles = np.flatnonzero(alone)
    entries = [(scales[singles], singles, singles)]
    for term in np.flatnonzero(widths > 1).tolist():
        own, width = slice(*edges[term : term + 2]), widths[term]
        covariance = (centred[own] * shares) @ centred[own].T
        block = _levels(covariance) if factors[term] else _whiten(covariance, scales[own])
        centred[own], used[own] = block.T @ centred[own], block.any(axis=0)
        rows, columns = own.start + np.indices((width, width)).reshape(2, -1)
        entries.append((block.ravel(), rows, columns))
    values, rows, columns = map(np.concatenate, zip(*entries, strict=True))
    back = sparse.csr_array((values, (rows, columns)), shape=(len(x), len(x)))[:, used]
    ranks = np.add.reduceat(used.astype(np.int64), edges[:-1])
    starts = np.cumsum([0, 1, *ranks[ranks > 0]])
    out = out if used.all() else out[np.r_[True, used]]
    return Scaled(SplitMatrix(out.T), starts, -centres @ back, back)


def _levels(covariance: Floats) -> Floats:
    """Return the map to the dummies from orthonormal contrasts of levels, of mean variance 1."""
    root = np.linalg.cholesky(np.eye(len(covariance)) + 1)
    variances, vectors = np.linalg.eigh(root.T @ covariance @ root)
    kept = variances > _NO_RANK * variances.max()
    return np.asarray(
        root @ (vectors * kept) / np.sqrt(variances[kept].mean() if kept.any() else 1)
    )


def _whiten(covariance: Floats, scales: Floats) -> Floats:
    """Return the map to a term's columns from uncorrelated ones of variance 1."""
    variances, vectors = np.linalg.eigh(covariance * np.outer(scales, scales))
    lengths = np.sqrt(np.where(variances > _NO_RANK, variances, np.inf))
    return np.asarray(scales[:, None] * vectors / lengths)
