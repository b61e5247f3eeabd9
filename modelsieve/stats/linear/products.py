"""Xβ and Xᵀr for a regression's data, with no copy of X where its columns exist as arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numba import types

from modelsieve.stats.kernel import Floats, kernel
from modelsieve.stats.linear.least_squares import Data, Solution

_ROWS = 2**15
_COLUMN = types.Array(types.float64, 1, "C", readonly=True)


@dataclass(frozen=True)
class Columns:
    """The `fill` of data whose columns exist as contiguous arrays."""

    x: Sequence[Floats]
    y: Floats

    def __call__(self, out: Floats, rows: slice) -> None:
        for j, column in enumerate((*self.x, self.y)):
            out[:, j] = column[rows]


def with_response(data: Data, y: Floats) -> Data:
    """The same X with another y."""
    if isinstance(data.fill, Columns):
        return replace(data, fill=Columns(data.fill.x, y))

    def fill(out: Floats, rows: slice) -> None:
        data.fill(out, rows)
        out[:, -1] = y[rows]

    return replace(data, fill=fill)


def fitted_values(data: Data, solution: Solution) -> tuple[Floats, Floats]:
    """Xβ for each row, and the row's y."""
    first = int(solution.intercept)
    level = solution.shift[-1] + solution.shifted[:first].sum()
    fitted, y = np.full(data.n_rows, level), np.empty(data.n_rows)
    pairs = list(zip(solution.shift[first:-1], solution.shifted[first:], strict=True))
    for rows, columns in _kept_columns(data, solution):
        y[rows], own = columns[-1], fitted[rows]
        for column, (shift, slope) in zip(columns, pairs, strict=False):
            _add_multiple(own, column, shift, slope)
    return fitted, y


def cross_products(data: Data, solution: Solution, values: Floats) -> Floats:
    """Zᵀ·values, for the shifted columns Z that the solution keeps."""
    first = int(solution.intercept)
    totals = np.zeros(solution.rank)
    totals[:first] = values.sum()
    for rows, columns in _kept_columns(data, solution):
        own, pairs = values[rows], zip(columns[:-1], solution.shift[first:-1], strict=True)
        totals[first:] += [_shifted_dot(own, column, shift) for column, shift in pairs]
    return totals


def _kept_columns(data: Data, solution: Solution) -> Iterator[tuple[slice, list[Floats]]]:
    """Some rows at a time: the kept columns of X, then y."""
    first = int(data.intercept)
    kept = np.flatnonzero(solution.kept[first:]).tolist()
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
