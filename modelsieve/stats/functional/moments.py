"""What the published methods share: the cross-products of their bases, and the fit that results.

The rows are read once, for the whole sample and for each fold. After that no penalised method's
cost depends on their number.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from modelsieve.errors import InputError
from modelsieve.stats.functional.additive import (
    FunctionalFit,
    MethodSettings,
    Predictor,
    ScoreSample,
    TuningGrid,
)
from modelsieve.stats.functional.tabulated import evaluate, score_grid
from modelsieve.stats.kernel import Floats, Progress
from modelsieve.stats.linear.data import BLOCK_CELLS

Basis = Callable[[Floats], Floats]
"""Takes standardised scores, and adds a last axis with one entry per basis function."""

JITTER = 1e-10
"""Added to a cross-product, so that a basis with more functions than the data carry is solvable."""


@dataclass(frozen=True)
class ScoreMoments:
    """ScoreMoments holds B′B/n, B′y/n and y′y/n, with B and y net of the fixed terms.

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
        """Return ‖y − Bβ‖²/n for each row β."""
        slopes = coefficients @ self.gram - 2 * self.cross
        return np.asarray(np.maximum(self.square + np.vecdot(slopes, coefficients), 0))

    def ridge(self, penalties: Floats) -> Floats:
        """Minimise ‖y − Bβ‖²/n + Σ penaltyⱼ·βⱼ². An infinite penalty leaves its column out."""
        kept, beta = np.flatnonzero(np.isfinite(penalties)), np.zeros(len(penalties))
        system = self.gram[kept][:, kept]
        system.flat[:: len(kept) + 1] += penalties[kept]
        beta[kept] = np.linalg.solve(system, self.cross[kept])
        return beta

    def rotated(self, rotations: Floats) -> "ScoreMoments":
        """Return the moments of the blocks Bₖ·rotations[k]."""
        groups, width, _ = rotations.shape
        half = rotations.mT @ self.gram.reshape(groups, width, -1)
        half = half.reshape(-1, groups, width).transpose(1, 2, 0)
        cross = (self.cross.reshape(groups, 1, width) @ rotations).ravel()
        return ScoreMoments(
            (rotations.mT @ half).reshape(len(cross), -1), cross, self.square, groups
        )


@dataclass(frozen=True)
class FoldMoments:
    """One fold's moments. The errors of `test` add up over the folds to the cross-validated one."""

    train: ScoreMoments
    test: ScoreMoments


@dataclass(frozen=True)
class BasisMoments:
    """The moments of a basis on the `whole` sample and in each fold. `means` are its columns'."""

    basis: Basis
    whole: ScoreMoments
    splits: list[FoldMoments]
    means: Floats


def fold_moments(
    sample: ScoreSample, basis: Basis, settings: MethodSettings, progress: Progress
) -> BasisMoments:
    """Expand each score in the basis, and take its moments for the sample and each fold."""
    (n, groups), fixed = sample.scores.shape, sample.fixed.shape[1]
    size = fixed + groups * basis(np.zeros(1)).size + 1
    folds = sample.splitter.folds(settings.folds, settings.seed)
    products = np.zeros((len(folds), size, size))
    for fold, product in zip(folds, products, strict=True):
        members = fold.test
        for rows in np.array_split(members, 1 + len(members) * size // BLOCK_CELLS):
            progress(0, 1)
            blocks = basis(sample.scores[rows]).reshape(len(rows), -1)
            columns = np.column_stack([sample.fixed[rows], blocks, sample.y[rows]])
            product += columns.T @ columns
    total = products.sum(axis=0)

    def regression(product: Floats) -> Floats:
        inverse = np.linalg.pinv(product[:fixed, :fixed], 1e-11, hermitian=True)
        return np.asarray(inverse @ product[:fixed, fixed:])

    def residuals(product: Floats, slopes: Floats, rows: float) -> ScoreMoments:
        shared = slopes.T @ (product[:fixed, fixed:] - product[:fixed, :fixed] @ slopes / 2)
        left = (product[fixed:, fixed:] - shared - shared.T) / rows
        return ScoreMoments(left[:-1, :-1].copy(), left[-1, :-1].copy(), left[-1, -1], groups)

    def split(held_out: Floats) -> FoldMoments:
        train = total - held_out
        slopes = regression(train)
        return FoldMoments(residuals(train, slopes, train[0, 0]), residuals(held_out, slopes, n))

    slopes, means = regression(total), total[0, fixed:-1].reshape(groups, -1) / n
    splits = [split(product) for product in products]
    return BasisMoments(basis, residuals(total, slopes, n), splits, means)


def penalised_fit(
    sample: ScoreSample,
    folds: BasisMoments,
    coefficients: Floats,
    searches: list[TuningGrid],
    converged: bool = True,
) -> FunctionalFit:
    """Return the fit whose `coefficients` on the basis have a row per component."""
    if not all(np.isfinite(search.errors.min()) for search in searches):
        raise InputError("lambdas: the solver converged at none of these values. Add larger ones.")
    effects = np.matvec(folds.basis(score_grid()) - folds.means[:, None], coefficients)
    return tabulated_fit(sample, effects, float(searches[-1].errors.min()), searches, converged)


def tabulated_fit(
    sample: ScoreSample,
    effects: Floats,
    error: float,
    searches: list[TuningGrid],
    converged: bool = True,
) -> FunctionalFit:
    """Return the fit with these effects, whose cross-validated mean squared error is `error`."""
    selected = np.asarray(effects.any(axis=1))
    rest = sample.y - evaluate(effects[selected], sample.scores[:, selected]).sum(axis=1)
    directions = np.eye(len(selected))
    predictor = Predictor(
        draws=np.zeros(selected.sum(), np.int64),
        directions=directions[selected],
        tables=effects[selected],
        fixed_coefficients=np.linalg.lstsq(sample.fixed, rest)[0][None],
        error_variance=error,
    )
    return FunctionalFit(predictor, selected, effects, directions, searches, converged=converged)
