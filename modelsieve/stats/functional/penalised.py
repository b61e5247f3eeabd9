"""From a published method's coefficients to its fit: effects and a predictor."""

import numpy as np

from modelsieve.errors import InputError
from modelsieve.stats.functional.additive import AdditiveFit, Predictor, Sample, TuningGrid
from modelsieve.stats.functional.moments import Folds
from modelsieve.stats.functional.tabulated import evaluate, score_grid
from modelsieve.stats.kernel import Floats

JITTER = 1e-10
"""Added to a cross-product, so that a basis with more functions than the data carry is solvable."""


def penalised_fit(
    sample: Sample,
    folds: Folds,
    coefficients: Floats,
    searches: list[TuningGrid],
    converged: bool = True,
) -> AdditiveFit:
    """`coefficients` have a row per component."""
    if not all(np.isfinite(search.errors.min()) for search in searches):
        raise InputError("lambdas: the solver converged at none of these values. Add larger ones.")
    effects = np.matvec(folds.basis(score_grid()) - folds.means[:, None], coefficients)
    return tabulated_fit(sample, effects, float(searches[-1].errors.min()), searches, converged)


def tabulated_fit(
    sample: Sample,
    effects: Floats,
    error: float,
    searches: list[TuningGrid],
    converged: bool = True,
) -> AdditiveFit:
    """`error` is the cross-validated mean squared error."""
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
    return AdditiveFit(predictor, selected, effects, directions, searches, converged=converged)
