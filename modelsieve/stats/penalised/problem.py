"""What a path is fitted to, and the sums over its rows.

min deviance / 2Σw + λ (α Σₖ √(rankₖ) ‖βₖ‖ + ½(1 − α) ‖β‖²)
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import f8, i8

from modelsieve.stats.families.compiled import TARGETS, Targets, call_loss
from modelsieve.stats.families.family import Family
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
        if self.family.couples_rows:
            return False
        rows_a_column = 1 if self.family.is_least_squares else 8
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
        """Return these fits' mean deviances at their rows of `eta`, which lacks the offset.

        Their rows of `scores` and `curvatures` are filled, and `eta` is overwritten.
        """
        eta += self.offset
        if self.family.couples_rows:
            return np.array(
                [
                    self._read_coupled(k, own, scores, curvatures)
                    for k, own in zip(fits.tolist(), eta, strict=True)
                ]
            )
        loss, theta = self.family.kernels.loss, self.family.theta
        return _read(loss, self._targets, theta, self.shares, fits, eta, scores, curvatures)

    def gram(self, k: int, x: SplitMatrix, curvatures: Floats) -> Floats:
        """Return the Hessian of fit k where it was last read, on columns that start with the 1s."""
        gram = x.gram(curvatures)
        if self.family.couples_rows:
            coupled = self.family.couple(self._own_targets[k], self._last_read[k], x.whole())
            idle, gram = gram[0, 0], gram * (1 + 1e-9) - coupled.T @ coupled
            gram[0], gram[:, 0], gram[0, 0] = 0.0, 0.0, idle  # The intercept changes nothing.
        return gram

    def _read_coupled(self, k: int, eta: Floats, scores: Floats, curvatures: Floats) -> float:
        found = self.family.evaluate(self._own_targets[k], eta)
        scores[k], curvatures[k], self._last_read[k] = found.score, found.curvature, eta
        return found.objective

    @cached_property
    def _own_targets(self) -> list[Targets]:
        """Coupled rows are arranged for each fit, since its own set decides what they share."""
        return [self.family.targets(self.y, shares) for shares in self.shares]

    @cached_property
    def _last_read(self) -> dict[int, Floats]:
        return {}

    @cached_property
    def _parts(self) -> list[Ints]:
        return parts_of(self.weights > 0)

    @cached_property
    def _targets(self) -> Targets:
        return self.family.targets(self.y)


@kernel((i8, TARGETS, f8, f8[:, ::1], i8[::1], f8[:, ::1], f8[:, ::1], f8[:, ::1]))
def _read(
    loss: int,
    targets: Targets,
    theta: float,
    shares: Floats,
    fits: Ints,
    eta: Floats,
    scores: Floats,
    curvatures: Floats,
) -> Floats:
    """Call the loss at each fit's own weights. From Python, the calls would outlast the work."""
    y, _, constants, codes, table = targets
    deviances, by_row = np.empty(len(fits)), np.empty(len(y))
    for m, k in enumerate(fits):
        own = Targets(y, shares[k], constants, codes, table)
        found = call_loss(loss, (own, theta, eta[m], by_row, scores[k], curvatures[k]))
        deviances[m] = found.deviance
    return deviances
