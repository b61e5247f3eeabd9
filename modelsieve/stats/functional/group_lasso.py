"""The group lasso as the papers scale it: min β′Gβ − 2c′β + λ Σₖ √(Σⱼ aₖⱼβₖⱼ²).

The solver minimises half the squared error, so its λ is half of this one.
"""

import numpy as np

from modelsieve.stats.functional.moments import Moments
from modelsieve.stats.kernel import Bools, Floats, Progress
from modelsieve.stats.penalised import descent
from modelsieve.stats.penalised.quadratic import Quadratic

TUNING_TOLERANCE = 1e-7
"""Stop when no block's update lowers the squared error by more than this share of y's."""


def largest_lambda(moments: Moments, metric: Floats) -> float:
    """The smallest λ at which every group is zero."""
    return 2 * descent.largest_lambda(_quadratic(moments, metric), moments.cross)


def group_lasso_path(
    moments: Moments,
    metric: Floats,
    lambdas: Floats,
    progress: Progress,
    tolerance: float = TUNING_TOLERANCE,
) -> tuple[Floats, Bools]:
    """A row of coefficients for each of the falling `lambdas`, and whether it converged."""
    problem, limit = _quadratic(moments, metric), tolerance * max(moments.square, 1e-12)
    return descent.quadratic_path(problem, moments.cross, lambdas / 2, limit, progress)


def _quadratic(moments: Moments, metric: Floats) -> Quadratic:
    starts = np.arange(0, metric.size + 1, metric.shape[1])
    return Quadratic(moments.gram, starts, metric.ravel(), np.zeros(metric.size))
