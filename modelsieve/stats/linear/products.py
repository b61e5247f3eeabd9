"""Xβ and Xᵀr for a regression's data, with no copy of X where its columns exist as arrays."""

from collections.abc import Callable, Iterator

import numpy as np
from numba import types

from modelsieve.stats.kernel import Bools, Floats, kernel
from modelsieve.stats.linear.data import ArrayFill, Data
from modelsieve.stats.linear.least_squares import Solution, with_aliased

_ROWS = 2**14
"""So many rows of the fitted values stay in the cache while every column is added."""
_COLUMN = types.Array(types.float64, 1, "C", readonly=True)


def fitted_values(data: Data, solution: Solution) -> tuple[Floats, Floats]:
    """Return Xβ for each row, and the row's y."""
    fitted, y = np.empty((2, data.n_rows))
    for rows, columns in _fitting(data, solution, fitted):
        y[rows] = columns[-1]
    return fitted, y


def fitted_and_gradient(
    data: Data, solution: Solution, scores: Callable[[slice, Floats], Floats]
) -> tuple[Floats, Floats]:
    """Return Xβ, and Zᵀ·`scores` of it for the kept and shifted columns Z. None may be coded."""
    first, fitted, totals = int(solution.intercept), np.empty(data.n_rows), np.zeros(solution.rank)
    for rows, columns in _fitting(data, solution, fitted):
        own = scores(rows, fitted[rows])
        pairs = zip(columns[:-1], solution.shift[first:-1], strict=True)
        totals[:first] += own.sum()
        totals[first:] += [_shifted_dot(own, column, shift) for column, shift in pairs]
    return fitted, totals


def _fitting(data: Data, solution: Solution, out: Floats) -> Iterator[tuple[slice, list[Floats]]]:
    """Write Xβ into `out` some rows at a time, and give their columns while those are in cache."""
    first, is_coded = int(solution.intercept), data.coded_marks[:-1]
    dense = np.flatnonzero(~is_coded)
    b, shift = (with_aliased(v, solution.kept) for v in (solution.shifted, solution.shift[:-1]))
    out[:] = solution.shift[-1] + b[:first].sum() - shift[is_coded] @ b[is_coded]
    if data.coded is not None:
        out += data.coded.times(b[is_coded])
    used = dense[solution.kept[dense]][first:]
    pairs = list(zip(shift[used].tolist(), b[used].tolist(), strict=True))
    for rows, columns in _kept_columns(data.uncoded, solution.kept[dense]):
        own = out[rows]
        for column, (origin, slope) in zip(columns, pairs, strict=False):
            _add_multiple(own, column, origin, slope)
        yield rows, columns


def _kept_columns(data: Data, marked: Bools) -> Iterator[tuple[slice, list[Floats]]]:
    """Yield the kept columns of X and then y, some rows at a time."""
    first = int(data.intercept)
    kept = np.flatnonzero(marked[first:]).tolist()
    if isinstance(data.fill, ArrayFill):
        whole = [*(data.fill.x[j] for j in kept), data.fill.y]
        for start in range(0, data.n_rows, _ROWS):
            rows = slice(start, start + _ROWS)
            yield rows, [column[rows] for column in whole]
    else:
        for rows, block in data.blocks():
            yield rows, [*(block[:, first + j] for j in kept), block[:, -1]]


@kernel((types.float64[::1], _COLUMN, types.float64, types.float64), exact=True)
def _add_multiple(total: Floats, column: Floats, shift: float, factor: float) -> None:
    """Add (column − shift)·factor. BLAS would need the shifted column written out first."""
    for i in range(len(total)):
        total[i] += (column[i] - shift) * factor


@kernel((types.float64[::1], _COLUMN, types.float64))
def _shifted_dot(values: Floats, column: Floats, shift: float) -> float:
    """Return values·(column − shift)."""
    total = 0.0
    for i in range(len(values)):
        total += (column[i] - shift) * values[i]
    return total
