"""What robust covariances have in common.

With Q = √w·X·R⁻¹ the fit's orthonormal basis and e its weighted residuals, row i has the score
qᵢeᵢ. A robust covariance is R⁻¹·M·R⁻ᵀ, where the meat M estimates the variance of the scores' sum.
In this basis no condition number is squared. Other families bring their last IRLS regression.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import sparse

from modelsieve.stats.kernel import Floats, Ints, Progress, kernel
from modelsieve.stats.linear.basis import Basis
from modelsieve.stats.linear.mixed import Mixed, Sparse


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


def score_sums(basis: Basis, errors: Floats, groups: Ints, progress: Progress) -> Mixed:
    """Σ uᵢeᵢ over the rows of each group, for the `basis` to turn into scores."""
    data, count = basis.data, int(groups.max()) + 1
    sums = np.zeros((basis.width - (data.sparse.width if data.sparse else 0), count))
    groups = np.require(groups, np.int64, ["C", "W"])
    for rows, u, _ in basis.blocks(progress):
        _add_scores(sums, np.ascontiguousarray(u.dense.T), errors[rows], groups[rows])
    if data.sparse is None:
        return Mixed(sums.T)
    scale = errors if data.weights is None else errors * np.sqrt(data.weights)
    members = sparse.csc_array((scale, groups, np.arange(data.n_rows + 1)), (count, data.n_rows))
    summed = Mixed(sums.T, Sparse.of(members.tocsr() @ data.sparse.to_scipy()))
    return Mixed(summed.whole()) if count <= basis.width else summed


@kernel("(f8[:, ::1], f8[:, ::1], f8[::1], i8[::1])")
def _add_scores(sums: Floats, columns: Floats, errors: Floats, groups: Ints) -> None:
    for j in range(len(columns)):
        for i in range(len(groups)):
            sums[j, groups[i]] += columns[j, i] * errors[i]
