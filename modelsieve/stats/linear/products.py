"""Xβ and Xᵀr for a regression's data, with no copy of X where its columns exist as arrays."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numba import types

from modelsieve.stats.kernel import Bools, Floats, kernel
from modelsieve.stats.linear.data import Coded, Columns, Data
from modelsieve.stats.linear.least_squares import Solution, with_aliased

_ROWS = 2**15
_COLUMN = types.Array(types.float64, 1, "C", readonly=True)


def with_response(data: Data, y: Floats) -> Data:
    """The same X with another y."""
    if isinstance(data.fill, Columns):
        return replace(data, fill=replace(data.fill, y=y))
    if isinstance(data.fill, Coded):
        return replace(data, fill=replace(data.fill, rest=with_response(data.uncoded, y).fill))

    def fill(out: Floats, rows: slice) -> None:
        data.fill(out, rows)
        out[:, -1] = y[rows]

    return replace(data, fill=fill)


def fitted_values(data: Data, solution: Solution) -> tuple[Floats, Floats]:
    """Xβ for each row, and the row's y."""
    first, (dense, coded) = int(solution.intercept), data.places
    b, shift = (with_aliased(v, solution.kept) for v in (solution.shifted, solution.shift[:-1]))
    level = solution.shift[-1] + b[:first].sum() - shift[coded] @ b[coded]
    fitted, y = np.full(data.n_rows, level), np.empty(data.n_rows)
    used = dense[solution.kept[dense]][first:]
    for rows, columns in _kept_columns(data.uncoded, solution.kept[dense]):
        y[rows], own = columns[-1], fitted[rows]
        for column, origin, slope in zip(columns, shift[used], b[used], strict=False):
            _add_multiple(own, column, origin, slope)
    if data.sparse is not None:
        data.sparse.add_times(b[coded, None], fitted[:, None])
    return fitted, y


def cross_products(data: Data, solution: Solution, values: Floats) -> Floats:
    """Zᵀ·values, for the shifted columns Z that the solution keeps."""
    first = int(solution.intercept)
    totals = np.zeros(solution.rank)
    totals[:first] = values.sum()
    for rows, columns in _kept_columns(data, solution.kept):
        own, pairs = values[rows], zip(columns[:-1], solution.shift[first:-1], strict=True)
        totals[first:] += [_shifted_dot(own, column, shift) for column, shift in pairs]
    return totals


def _kept_columns(data: Data, marked: Bools) -> Iterator[tuple[slice, list[Floats]]]:
    """Some rows at a time: the kept columns of X, then y."""
    first = int(data.intercept)
    kept = np.flatnonzero(marked[first:]).tolist()
    if isinstance(data.fill, Columns):
        whole = [*(data.fill.x[j] for j in kept), data.fill.y]
        for start in range(0, data.n_rows, _ROWS):
            rows = slice(start, start + _ROWS)
            yield rows, [column[rows] for column in whole]
    else:
        for rows, block in data.blocks():
            yield rows, [*(block[:, first + j] for j in kept), block[:, -1]]


@kernel((types.float64[::1], _COLUMN, types.float64, types.float64), exact=True)
def _add_multiple(total: Floats, column: Floats, shift: float, factor: float) -> None:
    for i in range(len(total)):
        total[i] += (column[i] - shift) * factor


@kernel((types.float64[::1], _COLUMN, types.float64))
def _shifted_dot(values: Floats, column: Floats, shift: float) -> float:
    total = 0.0
    for i in range(len(values)):
        total += (column[i] - shift) * values[i]
    return total
