"""Least squares for a likelihood whose rows are coupled, as those of one risk set are.

Its information XᵀWX − (CX)ᵀ(CX) is that of no weighted regression on X. But in an orthonormal
basis Q of the weighted columns it is I − BᵀB with B = CQ. Shrinking the basis by that matrix's
symmetric root gives the nearest rows that have exactly this information, and this score. All that
is written for a weighted regression then serves unchanged.
"""

from dataclasses import replace

import numpy as np

from modelsieve.stats.families.compiled import Targets
from modelsieve.stats.families.family import Family
from modelsieve.stats.kernel import Floats, Progress
from modelsieve.stats.linear.data import Data, with_response
from modelsieve.stats.linear.least_squares import Solution, reduce, solve

_LEAST_INFORMATION = 1e-13
"""Along a separating direction the share of information that is left falls to rounding noise."""
_PROBE = 1e-3


def decoupled(
    working: Data,
    errors: Floats,
    family: Family,
    targets: Targets,
    eta: Floats,
    progress: Progress,
) -> Data:
    """Return rows like `working` whose regression is Newton's step at η.

    The response of `working` is some Xβ plus the working residuals, `errors`.
    """
    assert working.weights is not None and working.intercept
    if not working.weights.any():  # Such rows favour no model, as a constant response does not.
        return replace(with_response(working, np.zeros(len(eta))), weights=None)
    solution, rows = solve(reduce(working, progress)), working.split().whole()[:, 1:]
    basis = _basis(rows[:, :-1], solution)
    coupled = family.couple(targets, eta, basis)
    shares, axes = np.linalg.eigh(np.eye(basis.shape[1]) - coupled.T @ coupled)
    roots = np.sqrt(shares.clip(min=_LEAST_INFORMATION))
    shrink, stretch = axes * (roots - 1) @ axes.T, axes * (1 / roots - 1) @ axes.T

    # The coordinates of each column in the basis, of the working residuals, and of Xβ.
    kept, r = solution.kept[1:], solution.r[1:, 1:]
    columns = np.empty((len(r), len(kept)))
    columns[:, kept], columns[:, ~kept] = r, r @ solution.aliases[1:]
    score = (working.weights * errors) @ basis
    position = r @ solution.shifted[1:] - score
    rows += basis @ np.column_stack((shrink @ columns, shrink @ position + stretch @ score))
    return Data.of(rows[:, :-1], rows[:, -1], working.weights)


def jeffreys_scores(
    data: Data, solution: Solution, family: Family, targets: Targets, eta: Floats
) -> Floats:
    """Return the slope in η of ½ log det of the information, which `solution` has factored.

    That is minus half the score's second derivative, summed along the directions of the basis.
    """
    total, score = np.zeros(len(eta)), family.evaluate(targets, eta).score
    for direction in _basis(data.split().whole()[:, 1:-1], solution).T:
        size = _PROBE / np.abs(direction).max()
        above = family.evaluate(targets, eta + size * direction).score
        below = family.evaluate(targets, eta - size * direction).score
        total -= (above - 2 * score + below) / size**2 / 2
    return total


def _basis(x: Floats, solution: Solution) -> Floats:
    """Return the unweighted rows of Q, without the intercept's direction."""
    centred = x[:, solution.kept[1:]] - solution.shift[1:-1]
    return np.asarray(solution.r_inverse[0, 1:] + centred @ solution.r_inverse[1:, 1:])
