"""What robust covariances have in common.

With Q = √w·X·R⁻¹ the fit's orthonormal basis and e its weighted residuals, row i has the score
qᵢeᵢ. A robust covariance is R⁻¹·M·R⁻ᵀ, where the meat M estimates the variance of the scores' sum.
In this basis no condition number is squared. Other families bring their last IRLS regression.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from modelsieve.stats.kernel import Floats, Ints, Progress
from modelsieve.stats.linear.basis import FitBasis
from modelsieve.stats.linear.matrix import CodedColumns, SplitMatrix, add_by_group, summing


class SmallSample(Protocol):
    """Degrees of freedom that differ from test to test. A contrast is a row, in Q's basis."""

    def df(self, contrasts: Floats) -> Floats: ...

    def joint_df(self, contrasts: Floats) -> float:
        """Return Hotelling's degrees of freedom, or infinity where the plain F test serves."""

    def widening(self, contrasts: Floats) -> Floats:
        """Return what each variance must be multiplied by, or NaN where it cannot be told."""
        return np.ones(len(contrasts))


@dataclass(frozen=True)
class Meat:
    """An estimate of the variance of the scores' sum, in Q's basis.

    `blind` has a row for each direction in which the residuals cannot show the variance.
    `df` is None where the fit's own degrees of freedom apply.
    """

    matrix: Floats
    blind: Floats | None = None
    df: float | None = None
    small_sample: SmallSample | None = None
    lags: int | None = None
    prewhitened: bool = False
    repaired: bool | None = None
    is_bias_reduced: bool = False


def score_sums(basis: FitBasis, errors: Floats, groups: Ints, progress: Progress) -> SplitMatrix:
    """Return Σ uᵢeᵢ over the rows of each group, for the `basis` to turn into scores."""
    data, count = basis.data, int(groups.max()) + 1
    n_dense = basis.width - np.count_nonzero(data.coded_marks)
    sums = np.zeros((count, n_dense), order="F")
    for rows, u, _ in basis.blocks(progress):
        add_by_group(sums, groups[rows], errors[rows], u.dense)
    if data.coded is None:
        return SplitMatrix(sums)
    amounts = errors if data.weights is None else errors * np.sqrt(data.weights)
    coded = CodedColumns(data.coded.combined(summing(groups, amounts, count)))
    summed = SplitMatrix(sums, coded, np.arange(basis.width) >= n_dense)
    return SplitMatrix(summed.whole()) if count <= basis.solution.rank else summed
