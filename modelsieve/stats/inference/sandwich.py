"""What robust covariances have in common.

With Q = √w·X·R⁻¹ the fit's orthonormal basis and e its weighted residuals, row i has the score
qᵢeᵢ. A robust covariance is R⁻¹·M·R⁻ᵀ, where the meat M estimates the variance of the scores' sum.
In this basis no condition number is squared. Other families bring their last IRLS regression.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from modelsieve.stats.kernel import Floats, Ints, Progress, kernel
from modelsieve.stats.linear.diagnostics import basis_blocks
from modelsieve.stats.linear.least_squares import Data, Solution


class SmallSample(Protocol):
    """Degrees of freedom that differ from test to test. A contrast is a row, in Q's basis."""

    def df(self, contrasts: Floats) -> Floats: ...

    def joint_df(self, contrasts: Floats) -> float: ...


@dataclass(frozen=True)
class Meat:
    """`blind` has a row for each direction in which the residuals cannot show the variance.

    `df` is None where the fit's own degrees of freedom apply.
    """

    matrix: Floats
    blind: Floats | None = None
    df: float | None = None
    small_sample: SmallSample | None = None
    lags: int | None = None
    prewhitened: bool = False


def score_sums(
    data: Data, solution: Solution, errors: Floats, groups: Ints, progress: Progress
) -> Floats:
    """Σ qᵢeᵢ over the rows of each group: groups by coefficients."""
    sums = np.zeros((solution.rank, int(groups.max()) + 1))
    groups = np.require(groups, np.int64, ["C", "W"])
    for rows, q, _ in basis_blocks(data, solution, progress):
        _add_scores(sums, np.ascontiguousarray(q.T), errors[rows], groups[rows])
    return sums.T


@kernel("(f8[:, ::1], f8[:, ::1], f8[::1], i8[::1])")
def _add_scores(sums: Floats, columns: Floats, errors: Floats, groups: Ints) -> None:
    for j in range(len(columns)):
        for i in range(len(groups)):
            sums[j, groups[i]] += columns[j, i] * errors[i]
