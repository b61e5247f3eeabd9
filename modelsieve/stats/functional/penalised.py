"""From a published method's coefficients to its fit: effects and a predictor."""

import numpy as np

from modelsieve.errors import InputError
from modelsieve.stats.functional.additive import AdditiveFit, Predictor, Sample, Search
from modelsieve.stats.functional.moments import Folds
from modelsieve.stats.functional.tabulated import evaluate, score_grid
from modelsieve.stats.kernel import Bools, Floats

JITTER = 1e-10
"""Added to a cross-product, so that a basis with more functions than the data carry is solvable."""


def penalised_fit(
    sample: Sample,
    folds: Folds,
    coefficients: Floats,
    penalties: Floats,
    searches: list[Search],
    converged: bool = True,
) -> AdditiveFit:
    """`coefficients` (K × M) solve the ridge problem with the blocks `penalties` (K × M × M).

    Any penalty has such a ridge form at its solution. Read as a prior, it gives the coefficients
    the covariance σ²(B′B + nP)⁻¹, which the covariates' standard errors allow for.
    """
    n, (groups, width) = len(sample.y), coefficients.shape
    selected = np.asarray(coefficients.any(axis=1))
    columns, count = np.repeat(selected, width), int(selected.sum())
    gram = folds.whole.gram[np.ix_(columns, columns)]
    system, each = np.add(gram, JITTER * np.eye(len(gram)), order="C"), np.arange(count)
    system.reshape(count, width, count, width)[each, :, each] += penalties[selected]
    inverse = np.linalg.inv(system)
    freedom = n - sample.fixed.shape[1] - np.sum(inverse * gram)
    noise = error = float(searches[-1].errors.min())
    if not all(np.isfinite(search.errors.min()) for search in searches):
        raise InputError("lambdas: the solver converged at none of these values. Add larger ones.")
    if freedom >= 1:
        noise = n * float(folds.whole.errors(coefficients.ravel())) / freedom
    covariance = noise / n * inverse

    on_grid = folds.basis(score_grid()) - folds.means[selected, None]
    effects = np.zeros((groups, on_grid.shape[1]))
    effects[selected] = np.matvec(on_grid, coefficients[selected])
    slopes = folds.on_fixed[:, columns]
    borrowed = np.vecdot(slopes @ covariance, slopes)
    return tabulated_fit(sample, selected, effects, noise, error, borrowed, searches, converged)


def tabulated_fit(
    sample: Sample,
    selected: Bools,
    effects: Floats,
    noise: float,
    error: float,
    borrowed: Floats | float,
    searches: list[Search],
    converged: bool = True,
) -> AdditiveFit:
    """`error` is the cross-validated mean squared error. `borrowed` is the variance that the fixed
    coefficients owe to the effects being estimated.
    """
    solver = np.linalg.pinv(sample.fixed)
    fixed = solver @ (sample.y - evaluate(effects, sample.scores).sum(axis=1))
    directions = np.eye(len(selected))
    predictor = Predictor(
        draws=np.zeros(selected.sum(), np.int64),
        directions=directions[selected],
        tables=effects[selected],
        fixed_coefficients=fixed[None],
        error_variance=error,
    )
    return AdditiveFit(
        predictor=predictor,
        selected=selected,
        effects=effects,
        directions=directions,
        fixed_errors=np.sqrt(np.maximum(noise * np.vecdot(solver, solver) + borrowed, 0)),
        searches=searches,
        converged=converged,
    )
