"""What robust covariances have in common.

With Q = √w·X·R⁻¹ the fit's orthonormal basis and e its weighted residuals, row i has the score
qᵢeᵢ. A robust covariance is R⁻¹·M·R⁻ᵀ, where the meat M estimates the variance of the scores' sum.
In this basis no condition number is squared. Other families bring their last IRLS regression.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from modelsieve.stats.kernel import Floats, Ints, Progress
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
    repaired: bool | None = None


def score_sums(basis: Basis, errors: Floats, groups: Ints, progress: Progress) -> Mixed:
    """Σ uᵢeᵢ over the rows of each group, for the `basis` to turn into scores."""
    data, count = basis.data, int(groups.max()) + 1
    sums = np.zeros((count, basis.width - (data.sparse.width if data.sparse else 0)))
    members = Sparse.evenly(np.array(groups[:, None], np.int64), errors[:, None], count)
    for rows, u, _ in basis.blocks(progress):
        members.take(rows).transposed_times(u.dense, sums)
    if data.sparse is None:
        return Mixed(sums)
    coded = data.sparse if data.weights is None else data.sparse.scaled(np.sqrt(data.weights))
    summed = Mixed(sums, Sparse.of(members.to_scipy().T.tocsr() @ coded.to_scipy()))
    return Mixed(summed.whole()) if count <= basis.width else summed
