"""How much more a term's estimate varies than least squares believes.

With r a column's residual on the model's other columns and e the model's own, the design effect
is Σ(r·e)² / σ²Σr², the ratio of the sandwich variance to the classical one. Where rows come in
groups, r·e is summed within each before it is squared.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from modelsieve.stats.families.gaussian.problem import Problem
from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.linear.data import BLOCK_CELLS
from modelsieve.stats.linear.least_squares import row_squares, solve

_STANDARD_ERRORS = 2.0
"""Among independent rows, a design effect counts only when it is this far above 1."""

_MOST_CELLS = 2**20
_STRETCHES = 32


def design_effects(problem: Problem, model: Bools, groups: Ints | None) -> Floats:
    """For each term, at least 1."""
    candidates, factor = problem.candidates, problem.factor
    inside = candidates.columns(model)
    solution = solve(problem.triangle.subset(inside - 1))
    if solution.perfect or solution.df < 2 or not len(candidates):
        return np.ones(len(candidates))
    used, inverse = np.append(0, inside)[solution.kept], solution.r_inverse
    # A column in the model is compared with the others there, by its row of R⁻¹.
    on_basis, own = inverse.T @ (factor[used] @ factor.T), np.ones(len(factor))
    on_basis[:, used], own[used] = -inverse.T, 0.0

    r2, r4, products = np.zeros((3, len(factor)))
    n, e2, e4 = 0, 0.0, 0.0
    by_group = np.zeros((0 if groups is None else groups.max() + 1, len(factor)))
    for rows, z in _blocks(problem, every_row=groups is not None):
        basis = z[:, used] @ inverse
        r = z * own - basis @ on_basis
        e = r[:, -1] / np.sqrt(np.maximum(1 - row_squares(basis), 0.01))
        if groups is not None:
            present, at = np.unique(groups[rows], return_inverse=True)
            by_group[present] += sparse.csr_array((e, (at, np.arange(len(e))))) @ r
        e = np.square(e) / (solution.rss / solution.df)
        r = np.square(r / np.maximum(np.where(own, problem.triangle.spread, 1), 1e-150))
        r2, r4, products = r2 + r.sum(axis=0), r4 + row_squares(r.T), products + e @ r
        n, e2, e4 = n + len(e), e2 + e.sum(), e4 + e @ e

    if groups is not None:
        scale = np.maximum(np.where(own, problem.triangle.spread, 1), 1e-150)
        products = row_squares((by_group / scale).T) / (solution.rss / solution.df)
    # A copy of a column in the model has no residual of its own, and takes that column's sums.
    copies = np.flatnonzero(r2 <= 1e-20 * own)
    amounts = np.abs(inverse @ on_basis[:, copies]) * problem.triangle.spread[used, None]
    for sums in (r2, r4, products):
        sums[copies] = sums[used[amounts.argmax(axis=0)]]
    real = r2 > 1e-20 * own
    r2 = np.where(real, r2, 1.0)
    ratios = np.where(real, products / r2 / max(e2 / n, 1e-300), 1.0)
    effects = _mean_by_term(ratios, problem)
    if groups is not None:
        return np.maximum(effects, 1.0)
    # The ratio's variance if the residuals were shuffled among the rows.
    variances = (n * e4 / max(e2**2, 1e-300) - 1) * np.maximum(n * r4 / r2**2 - 1, 0) / n
    errors = np.sqrt(np.abs(_mean_by_term(variances, problem)) / candidates.widths)
    return np.where(effects > 1 + _STANDARD_ERRORS * errors, effects, 1.0)


def _mean_by_term(values: Floats, problem: Problem) -> Floats:
    candidates = problem.candidates
    return np.asarray(np.add.reduceat(values[:-1], candidates.starts[:-1]) / candidates.widths)


def _blocks(problem: Problem, every_row: bool) -> Iterator[tuple[slice, Floats]]:
    """Rows of Z: all of them or, where a sample will do, stretches from all over the table."""
    data, width = problem.data, len(problem.factor)
    length = step = max(BLOCK_CELLS // width, 1)
    wanted = max(_MOST_CELLS // width, 5_000)
    if not every_row and data.n_rows > wanted:
        length, step = wanted // _STRETCHES, data.n_rows // _STRETCHES
    for first in range(0, data.n_rows, step):
        problem.progress(first, data.n_rows)
        rows = slice(first, min(first + length, data.n_rows))
        z = np.ones((rows.stop - first, width), order="F")
        data.fill(z[:, 1:], rows)
        z -= problem.triangle.shift
        yield rows, z if data.weights is None else z * np.sqrt(data.weights[rows])[:, None]
