"""The cross-products that a penalised additive fit needs: for the whole sample and for each fold.

The rows are read once. After that no method's cost depends on their number.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from modelsieve.stats.functional.additive import MethodSettings, Sample
from modelsieve.stats.kernel import Floats, Progress

Basis = Callable[[Floats], Floats]
"""Takes standardised scores, and adds a last axis with one entry per basis function."""

_CELLS_AT_ONCE = 500_000


@dataclass(frozen=True)
class Moments:
    """B′B/n, B′y/n and y′y/n, where B and y are residuals from the intercept and covariates.

    B has `groups` blocks of equal width, one per component.
    """

    gram: Floats
    cross: Floats
    square: float
    groups: int

    @property
    def blocks(self) -> Floats:
        """The diagonal blocks of `gram`."""
        width, each = len(self.gram) // self.groups, np.arange(self.groups)
        return self.gram.reshape(self.groups, width, self.groups, width)[each, :, each]

    def errors(self, coefficients: Floats) -> Floats:
        """‖y − Bβ‖²/n for each row β."""
        slopes = coefficients @ self.gram - 2 * self.cross
        return np.asarray(np.maximum(self.square + np.vecdot(slopes, coefficients), 0))

    def rotated(self, rotations: Floats) -> "Moments":
        """The moments of the blocks Bₖ·rotations[k]."""
        groups, width, _ = rotations.shape
        half = rotations.mT @ self.gram.reshape(groups, width, -1)
        half = half.reshape(-1, groups, width).transpose(1, 2, 0)
        cross = (self.cross.reshape(groups, 1, width) @ rotations).ravel()
        return Moments((rotations.mT @ half).reshape(len(cross), -1), cross, self.square, groups)


@dataclass(frozen=True)
class FoldMoments:
    """The errors of `test` add up over the folds to the cross-validated mean squared error."""

    train: Moments
    test: Moments


@dataclass(frozen=True)
class Folds:
    """`means` are B's, a row per block."""

    basis: Basis
    whole: Moments
    splits: list[FoldMoments]
    means: Floats


def fold_moments(
    sample: Sample, basis: Basis, settings: MethodSettings, progress: Progress
) -> Folds:
    (n, groups), fixed = sample.scores.shape, sample.fixed.shape[1]
    size = fixed + groups * basis(np.zeros(1)).size + 1
    folds = sample.splitter.folds(settings.folds, settings.seed)
    products = np.zeros((len(folds), size, size))
    for fold, product in zip(folds, products, strict=True):
        members = fold.test
        for rows in np.array_split(members, 1 + len(members) * size // _CELLS_AT_ONCE):
            progress(0, 1)
            blocks = basis(sample.scores[rows]).reshape(len(rows), -1)
            columns = np.column_stack([sample.fixed[rows], blocks, sample.y[rows]])
            product += columns.T @ columns
    total = products.sum(axis=0)

    def regression(product: Floats) -> Floats:
        inverse = np.linalg.pinv(product[:fixed, :fixed], 1e-11, hermitian=True)
        return np.asarray(inverse @ product[:fixed, fixed:])

    def residuals(product: Floats, slopes: Floats, rows: float) -> Moments:
        shared = slopes.T @ (product[:fixed, fixed:] - product[:fixed, :fixed] @ slopes / 2)
        left = (product[fixed:, fixed:] - shared - shared.T) / rows
        return Moments(left[:-1, :-1].copy(), left[-1, :-1].copy(), left[-1, -1], groups)

    def split(held_out: Floats) -> FoldMoments:
        train = total - held_out
        slopes = regression(train)
        return FoldMoments(residuals(train, slopes, train[0, 0]), residuals(held_out, slopes, n))

    slopes, means = regression(total), total[0, fixed:-1].reshape(groups, -1) / n
    splits = [split(product) for product in products]
    return Folds(basis, residuals(total, slopes, n), splits, means)
