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
from modelsieve.stats.linear.least_squares import Solution, Triangle, reduce, solve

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
) -> tuple[Data, Triangle]:
    """Return rows like `working` whose regression is Newton's step at η, and their triangle.

    The response of `working` is some Xβ plus the working residuals, `errors`. The rows are made
    only when they are read, since a step needs just the triangle.
    """
    assert working.weights is not None and working.intercept
    if not working.weights.any():  # Such rows favour no model, as a constant response does not.
        flat = replace(with_response(working, np.zeros(len(eta))), weights=None)
        return flat, reduce(flat, progress)
    triangle = reduce(working, progress)
    solution = solve(triangle)
    z, to_basis = _shifted(working, solution), solution.r_inverse[:, 1:]
    coupled = family.couple(targets, eta, z) @ to_basis
    shares, axes = np.linalg.eigh(np.eye(to_basis.shape[1]) - coupled.T @ coupled)
    roots = np.sqrt(shares.clip(min=_LEAST_INFORMATION))
    shrink, stretch = axes * (roots - 1) @ axes.T, axes * (1 / roots - 1) @ axes.T

    # The coordinates in the basis of each column and the response, and of the working residuals.
    kept, r = solution.kept[1:], solution.r[1:, 1:]
    columns = np.empty((len(r), len(kept) + 1))
    columns[:, :-1][:, kept], columns[:, :-1][:, ~kept] = r, r @ solution.aliases[1:]
    columns[:, -1], score = r @ solution.shifted[1:], (working.weights * errors) @ z @ to_basis
    change = shrink @ columns
    change[:, -1] += (stretch - shrink) @ score
    reduced = np.zeros((len(r) + 2, working.width))
    reduced[0], reduced[1:-1, 1:] = triangle.r[0], columns + change
    reduced[-1, -1], mix = np.sqrt(solution.rss), to_basis @ change

    def fill(out: Floats, rows: slice) -> None:
        working.fill(out, rows)
        out += mix[0] + (out[:, :-1][:, kept] - solution.shift[1:-1]) @ mix[1:]

    return replace(working, fill=fill), replace(triangle, r=reduced)


def jeffreys_scores(
    data: Data, solution: Solution, family: Family, targets: Targets, eta: Floats
) -> Floats:
    """Return the slope in η of ½ log det of the information, which `solution` has factored.

    That is minus half the score's second derivative, summed along the directions of the basis.
    """
    total, score = np.zeros(len(eta)), family.evaluate(targets, eta).score
    for direction in (_shifted(data, solution) @ solution.r_inverse[:, 1:]).T:
        size = _PROBE / np.abs(direction).max()
        above = family.evaluate(targets, eta + size * direction).score
        below = family.evaluate(targets, eta - size * direction).score
        total -= (above - 2 * score + below) / size**2 / 2
    return total


def _shifted(data: Data, solution: Solution) -> Floats:
    """Return the kept columns of [1 X], less their shifts."""
    return solution.shifted_rows(data.split().whole())[:, :-1]
