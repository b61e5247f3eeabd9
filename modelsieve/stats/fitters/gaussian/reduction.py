"""Reducing samples of a problem's rows to factors, whose products are their Gram matrices."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from modelsieve.stats import lapack
from modelsieve.stats.fitters.gaussian.problem import ReducedProblem
from modelsieve.stats.kernel import Bools, Floats, Ints, kernel
from modelsieve.stats.linear.data import BLOCK_CELLS, Data
from modelsieve.stats.linear.least_squares import reduce

_LEAST_PIVOT = 1e-4
"""Cholesky's method serves while earlier columns leave this share of each one's squares."""


def fits_in_cache(problem: ReducedProblem, n_rows: int) -> bool:
    return n_rows * len(problem.factor) <= BLOCK_CELLS


def reduce_samples(
    problem: ReducedProblem, rows: Ints, repeats: Floats, tick: Callable[[], None]
) -> tuple[Floats, Floats | None]:
    """Return each sample's factor and, if they are small enough to keep, its rows of Z."""
    width, length = len(problem.factor), rows.shape[1]
    factors = np.zeros((len(rows), width, min(width, length)))
    reduced, values = np.zeros(len(rows), np.bool_), None
    if problem.data.is_coded and length > width and not fits_in_cache(problem, length):
        for s in range(len(rows)):
            factors[s] = _by_weights(problem, rows[s], repeats[s])
        return factors, None
    if fits_in_cache(problem, length):
        values = gather(problem, rows, repeats)
        if length <= width:
            return values, values
        np.matmul(values, values.transpose(0, 2, 1), out=factors)
        _factor_grams(factors, reduced)
    elif length > width and 2 * repeats[0].sum() > problem.n_rows and repeats.max() == 1:
        factors[0] = _gram_by_subtraction(problem, rows[0, repeats[0] > 0], tick)
        _factor_grams(factors, reduced)
    for s in np.flatnonzero(~reduced).tolist():
        factors[s] = _by_least_squares(problem, rows[s : s + 1], repeats[s : s + 1], tick)
    return factors, values


def gather(problem: ReducedProblem, rows: Ints, repeats: Floats) -> Floats:
    """Return Z as samples by columns by rows. A row is scaled by the root of its repeats."""
    values = np.empty((len(rows), len(problem.z), rows.shape[1]))
    _gather(problem.z, np.ascontiguousarray(rows), np.sqrt(repeats), values)
    return values


def gather_in_blocks(problem: ReducedProblem, rows: Ints, repeats: Floats) -> Iterator[Floats]:
    step = max(BLOCK_CELLS // len(problem.factor), 1)
    for first in range(0, rows.shape[1], step):
        yield gather(problem, rows[:, first : first + step], repeats[:, first : first + step])


def _gram_by_subtraction(
    problem: ReducedProblem, present: Ints, tick: Callable[[], None]
) -> Floats:
    """Return the table's Gram matrix less that of the few absent rows, or 0 if digits cancel."""
    absent = np.ones(problem.n_rows, np.bool_)
    absent[present] = False
    rows, gram = np.flatnonzero(absent)[None], problem.factor @ problem.factor.T
    before = gram.diagonal().copy()
    for values in gather_in_blocks(problem, rows, np.ones(rows.shape)):
        tick()
        gram -= values[0] @ values[0].T
    return np.asarray(gram * (gram.diagonal() > 0.1 * before).all())


def _by_weights(problem: ReducedProblem, rows: Ints, repeats: Floats) -> Floats:
    """Reduce one sample by weighting all the rows, so that a large factor stays in its codes."""
    data, factor = problem.data, np.zeros((len(problem.factor),) * 2)
    weights = np.bincount(rows, repeats, data.n_rows) * problem.weights
    triangle = reduce(replace(data, weights=weights), problem.progress)
    factor[:, : len(triangle.r)] = triangle.shifted_to(problem.triangle.shift).r.T
    return factor


def _by_least_squares(
    problem: ReducedProblem, rows: Ints, repeats: Floats, tick: Callable[[], None]
) -> Floats:
    """Reduce one sample by the least-squares core, to which Z's ones are a plain column."""

    def fill(out: Floats, part: slice) -> None:
        tick()
        out[:] = gather(problem, rows[:, part], repeats[:, part])[0].T

    return reduce(Data(rows.shape[1], len(problem.factor) - 1, fill, intercept=False)).r.T


@kernel("(f8[:, ::1], i8[:, ::1], f8[:, ::1], f8[:, :, ::1])")
def _gather(z: Floats, rows: Ints, scale: Floats, values: Floats) -> None:
    for s in range(len(rows)):
        for j in range(len(z)):
            for i in range(rows.shape[1]):
                values[s, j, i] = z[j, np.uint64(rows[s, i])] * scale[s, i]


@kernel("(f8[:, :, ::1], b1[::1])")
def _factor_grams(grams: Floats, reduced: Bools) -> None:
    """Turn each Gram matrix that is well conditioned into its Cholesky factor."""
    size = grams.shape[1]
    squares = np.empty(size)
    for s in range(len(grams)):
        for j in range(size):
            squares[j] = grams[s, j, j]
        reduced[s] = lapack.cholesky(grams[s], size)
        for j in range(size):
            reduced[s] &= grams[s, j, j] ** 2 > _LEAST_PIVOT * squares[j]
            for i in range(j + 1, size):
                grams[s, j, i] = 0.0
