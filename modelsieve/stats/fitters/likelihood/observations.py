"""The rows of one sample, as the compiled fits and bounds read them."""

from typing import NamedTuple

from numba import b1, f8, i8

from modelsieve.stats.families.compiled import KERNELS, TARGETS, Kernels, Loss, Targets, call_loss
from modelsieve.stats.kernel import Floats, Ints, lean, record


class Observations(NamedTuple):
    """`x` has one row for each column of [1 X]. A prior weight is weight × trials × repeats.

    `level` is about the intercept of the model with no terms, and `unit` the weight of one
    observation. `deviances` is room for the loss. Unless there are no `codes`, each of the
    `n_levels` that they number has an intercept of its own.
    """

    kernels: Kernels
    targets: Targets
    x: Floats
    offset: Floats
    deviances: Floats
    level: float
    unit: float
    has_theta: bool
    is_share: bool
    codes: Ints
    n_levels: int


OBSERVATIONS = record(
    Observations,
    kernels=KERNELS,
    targets=TARGETS,
    x=f8[:, ::1],
    offset=f8[::1],
    deviances=f8[::1],
    level=f8,
    unit=f8,
    has_theta=b1,
    is_share=b1,
    codes=i8[::1],
    n_levels=i8,
)


@lean()
def evaluate(
    rows: Observations, theta: float, eta: Floats, score: Floats, curvature: Floats
) -> Loss:
    """Write the log-likelihood's slope and curvature in each row's η, and return the loss."""
    arguments = rows.targets, theta, eta, rows.deviances, score, curvature
    loss: Loss = call_loss(rows.kernels.loss, arguments)
    return loss
