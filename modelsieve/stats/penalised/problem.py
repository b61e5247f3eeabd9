"""What a path is fitted to, and the sums over its rows.

min deviance / 2Σw + λ (α Σₖ √(rankₖ) ‖βₖ‖ + ½(1 − α) ‖β‖²)
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import f8, i8

from modelsieve.stats.families.family import Family
from modelsieve.stats.families.formulas import GAUSSIAN
from modelsieve.stats.fitters.likelihood.rows import ROWS, Rows, evaluate
from modelsieve.stats.kernel import Bools, Floats, Ints, kernel
from modelsieve.stats.linear.matrix import SplitMatrix

_MOST_POOLED_COLUMNS = 1500
"""Pooled fits each keep a Hessian of all the columns, which at this size takes 18 MB."""
_CELLS_AT_ONCE = 100_000


def parts_of(inside: Bools) -> list[Ints]:
    """Divide rows by which sets they are in. `inside` is sets by rows."""
    keys = np.random.default_rng(0).integers(2**40, size=len(inside))
    patterns = np.einsum("k,ki->i", keys, inside)
    return [np.flatnonzero(patterns == pattern) for pattern in np.unique(patterns)]


def linear_predictors(x: SplitMatrix, beta: Floats) -> Floats:
    """Return a row of Xβ for each row of `beta`."""
    if x.is_coded.any():
        return np.ascontiguousarray(x.times(beta.T).T)
    return beta @ x.dense.T


def column_sums(x: SplitMatrix, weights: Floats) -> Floats:
    """Return a row of X′w for each row w of `weights`."""
    if x.is_coded.any():
        return np.ascontiguousarray(x.transposed_times(weights.T).T)
    return weights @ x.dense


@dataclass(frozen=True)
class PenalisedProblem:
    """A PenalisedProblem is one regression, to be fitted to several sets of its rows.

    `x` and `starts` are a `Scaled`'s. `weights` has a row for each fit, which is 0 outside its set.
    """

    x: SplitMatrix
    starts: Ints
    y: Floats
    offset: Floats
    weights: Floats
    family: Family
    alpha: float

    @cached_property
    def shares(self) -> Floats:
        return np.asarray(self.weights / self.weights.sum(axis=1, keepdims=True))

    @property
    def is_pooled(self) -> bool:
        """Whether the fits' Hessians are near enough alike to be summed from the same parts."""
        n_rows, n_columns = self.x.shape
        rows_a_column = 1 if self.family.link == "identity" else 8
        return n_columns <= _MOST_POOLED_COLUMNS and n_rows >= rows_a_column * n_columns

    def variances(self) -> Floats:
        """Return each column's variance, with a row for each fit."""
        x, (n_rows, n_columns) = self.x, self.x.shape
        step = n_columns if x.is_coded.any() else 1 + _CELLS_AT_ONCE // n_rows
        parts = (x.columns(slice(first, first + step)) for first in range(0, n_columns, step))
        squares = np.hstack([column_sums(part.mapped(np.square), self.shares) for part in parts])
        return np.asarray(squares - column_sums(x, self.shares) ** 2)

    def pooled_grams(self, curvatures: Floats) -> Floats:
        """Return each fit's Hessian, as if its rows had the last fit's `curvatures`."""
        totals, size = self.weights.sum(axis=1), self.x.shape[1]
        grams, curvatures = np.zeros((len(totals), size, size)), curvatures * totals[-1]
        for rows in self._parts:
            part = self.x.gram(curvatures, rows)
            for k in np.flatnonzero(self.weights[:, rows[0]]):
                grams[k] += part
        grams /= totals[:, None, None]
        return grams

    def read(self, fits: Ints, eta: Floats, scores: Floats, curvatures: Floats) -> Floats:
        """These fits' mean deviances at their rows of `eta`, each less a constant of its own.

        Their rows of `scores` and `curvatures` are filled, and `eta` is overwritten.
        """
        return _read(self._rows, self.family.theta, self.shares, fits, eta, scores, curvatures)

    @cached_property
    def _parts(self) -> list[Ints]:
        return parts_of(self.weights > 0)

    @cached_property
    def _rows(self) -> Rows:
        y, unused = self.y, np.empty(0)
        logs = np.log(np.where(y > 0, y, 1.0)) if self.family.link == "log" else 0 * y
        # `evaluate` is given η, so it needs no X. Each fit brings its own prior weights.
        return Rows(
            code=self.family.code, x=unused.reshape(0, 0), y=y, prior=unused, offset=self.offset,
            saturated=logs, counts=unused, frequency=unused, level=0.0, unit=1.0,
            codes=np.empty(0, np.int64), n_levels=0,
        )  # fmt: skip


@kernel((ROWS, f8, f8[:, ::1], i8[::1], f8[:, ::1], f8[:, ::1], f8[:, ::1]))
def _read(
    rows: Rows,
    theta: float,
    shares: Floats,
    fits: Ints,
    etas: Floats,
    scores: Floats,
    curvatures: Floats,
) -> Floats:
    code, x, y, _, offset, saturated, counts, frequency, level, unit, codes, _ = rows
    deviances = np.zeros(len(fits))
    for m, k in enumerate(fits):
        eta, share, score, curvature = etas[m], shares[k], scores[k], curvatures[k]
        for i in range(len(y)):
            eta[i] += offset[i]
        if code == GAUSSIAN:
            total = 0.0
            for i in range(len(y)):
                score[i], curvature[i] = share[i] * (y[i] - eta[i]), share[i]
                total += score[i] * (y[i] - eta[i])
            deviances[m] = total
        else:
            own = Rows(
                code, x, y, share, offset, saturated, counts, frequency, level, unit, codes, 0
            )
            deviances[m] = evaluate(own, theta, eta, score, curvature).deviance
    return deviances
