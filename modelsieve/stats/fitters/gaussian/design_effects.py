"""How much more a term's estimate varies than least squares believes.

With r a column's residual on the model's other columns and e the model's own, the design effect
is Σ(r·e)² / σ²Σr², the ratio of the sandwich variance to the classical one. Where rows come in
groups, r·e is summed within each before it is squared.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from modelsieve.stats.fitters.gaussian.problem import ReducedProblem
from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.linear.data import BLOCK_CELLS
from modelsieve.stats.linear.least_squares import solve
from modelsieve.stats.linear.matrix import Product, SplitMatrix, row_squares, summing

_STANDARD_ERRORS = 2.0
"""Among independent rows, a design effect counts only when it is this far above 1."""
_MOST_CELLS = 2**20
_STRETCHES = 32
_MOST_LEVERAGE = 0.99


@dataclass(frozen=True)
class _Residuals:
    """_Residuals turn rows of Z into each column's residual r on the model's other columns.

    Z's `used` columns times `inverse` are the model's orthonormal basis. r is Z times `own`, less
    those columns times `fitted`, and its units are `scale`.
    """

    used: Ints
    inverse: Floats
    own: Floats
    fitted: Floats
    scale: Floats

    def of(self, z: SplitMatrix) -> Floats:
        return (z.whole() * self.own - z.columns(self.used).times(self.fitted)) / self.scale


class _Sums(NamedTuple):
    """_Sums are by column: Σr², Σ(r·e)² over the mean of e², and the variance of their ratio."""

    squares: Floats
    products: Floats
    variances: Floats


def design_effects(problem: ReducedProblem, model: Bools, groups: Ints | None) -> Floats:
    """Return each term's design effect beside this model, or 1 where it is not clearly more."""
    candidates, factor, spread = problem.candidates, problem.factor, problem.triangle.spread
    inside = candidates.columns(model)
    solution = solve(problem.triangle.subset(inside - 1))
    if solution.perfect or solution.df < 2 or not len(candidates):
        return np.ones(len(candidates))
    used, inverse = np.append(0, inside)[solution.kept], solution.r_inverse
    # A column in the model is compared with the others there, by its row of R⁻¹.
    on_basis, own = inverse.T @ (factor[used] @ factor.T), np.ones(len(factor))
    on_basis[:, used], own[used] = -inverse.T, 0.0
    scale = np.maximum(np.where(own, spread, 1), 1e-150)
    residuals = _Residuals(used, inverse, own, inverse @ on_basis, scale)
    sums = _by_row(problem, residuals) if groups is None else _by_group(problem, residuals, groups)
    # A copy of a column in the model has no residual of its own, and takes that column's sums.
    copies = np.flatnonzero(sums.squares <= 1e-20 * own)
    amounts = np.abs(residuals.fitted[:, copies]) * spread[used, None]
    for values in sums:
        values[copies] = values[used[amounts.argmax(axis=0)]]
    real = sums.squares > 1e-20 * own
    ratios = np.where(real, sums.products / np.where(real, sums.squares, 1.0), 1.0)
    effects = _mean_by_term(ratios, problem)
    errors = np.sqrt(np.abs(_mean_by_term(sums.variances * real, problem)) / candidates.widths)
    return np.where(effects > 1 + _STANDARD_ERRORS * errors, effects, 1.0)


def _by_row(problem: ReducedProblem, residuals: _Residuals) -> _Sums:
    r2, r4, products = np.zeros((3, len(problem.factor)))
    n, e2, e4 = 0, 0.0, 0.0
    for z, weights in _sampled_rows(problem):
        r = np.square(residuals.of(z)) * weights[:, None]
        leverage = row_squares(z.columns(residuals.used).times(residuals.inverse)) * weights
        e = r[:, -1] / (1 - np.minimum(leverage, _MOST_LEVERAGE))
        r2, r4, products = r2 + r.sum(axis=0), r4 + row_squares(r.T), products + e @ r
        n, e2, e4 = n + len(e), e2 + e.sum(), e4 + e @ e
    # The ratio's variance if the residuals were shuffled among the rows.
    unevenness = np.maximum(n * r4 / np.maximum(r2**2, 1e-300) - 1, 0)
    variances = (n * e4 / max(e2**2, 1e-300) - 1) * unevenness / n
    return _Sums(r2, products / max(e2 / n, 1e-300), variances)


def _by_group(problem: ReducedProblem, residuals: _Residuals, groups: Ints) -> _Sums:
    """Return the sums where rows come in groups. r is linear in Z, so rows are summed first."""
    matrix, weights, factor, used = problem.matrix, problem.weights, problem.factor, residuals.used
    amounts, inverse = np.zeros(len(factor)), np.zeros((len(factor), len(used)))
    amounts[used], amounts[-1], inverse[used] = -residuals.fitted[:, -1], 1.0, residuals.inverse
    basis = Product.by(inverse, matrix.is_coded)
    leverage = np.minimum(basis.squares(basis.of(matrix)) * weights, _MOST_LEVERAGE)
    e = matrix.times(amounts / residuals.scale[-1]) / np.sqrt(1 - leverage)
    sums, products = summing(groups, weights * e, groups.max() + 1), np.zeros(len(factor))
    step = max(BLOCK_CELLS // len(factor), 1)
    for first in range(0, sums.shape[0], step):
        problem.progress(first, sums.shape[0])
        products += row_squares(residuals.of(matrix.combined(sums[first : first + step])).T)
    r = factor * residuals.own[:, None] - residuals.fitted.T @ factor[used]
    squares = row_squares(r / residuals.scale[:, None])
    return _Sums(squares, products / max(weights @ e**2 / len(e), 1e-300), np.zeros(len(factor)))


def _mean_by_term(values: Floats, problem: ReducedProblem) -> Floats:
    candidates = problem.candidates
    return np.asarray(np.add.reduceat(values[:-1], candidates.starts[:-1]) / candidates.widths)


def _sampled_rows(problem: ReducedProblem) -> Iterator[tuple[SplitMatrix, Floats]]:
    """Yield the rows with their weights: all, or of a tall table stretches from all over."""
    data, width = problem.data, len(problem.factor)
    length = step = max(BLOCK_CELLS // width, 1)
    if data.n_rows > (wanted := max(_MOST_CELLS // width, 5_000)):
        length, step = wanted // _STRETCHES, data.n_rows // _STRETCHES
    for first in range(0, data.n_rows, step):
        problem.progress(first, data.n_rows)
        rows = slice(first, min(first + length, data.n_rows))
        yield data.split(rows).shifted(problem.triangle.shift), problem.weights[rows]
