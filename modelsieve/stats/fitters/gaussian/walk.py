"""The compiled pass that fits a list of models, each from what it shares with the one before."""

from typing import NamedTuple

import numpy as np
from numba import b1, f8, i8

from modelsieve.stats.fitters.gaussian.aliasing import error_without, shortest_solution
from modelsieve.stats.fitters.gaussian.basis import (
    COLUMNS,
    Basis,
    Columns,
    deflate,
    empty_basis,
    push,
    rss,
)
from modelsieve.stats.kernel import Bools, Floats, Ints, kernel, lean, record
from modelsieve.stats.linear.tolerances import FULL_LEVERAGE

_CACHED_ROWS = 1024


class Batch(NamedTuple):
    """A Batch holds each sample's factor, and for leave-one-out some of its rows of Z.

    The `values` have a row for each column.

    Unless it is empty, `leverage` is what those rows have beyond that of the models' columns.
    """

    factors: Floats
    values: Floats
    leverage: Floats


class ModelList(NamedTuple):
    """A ModelList holds the models to fit, whose terms enter in `order`.

    `models[s]` is sample s's list, unless one list serves all.
    """

    models: Bools
    order: Ints
    most_columns: int


class Results(NamedTuple):
    """Results are samples by models. `press` is added to, and empty `coefficients` are skipped."""

    rss: Floats
    rank: Ints
    redundant: Bools
    press: Floats
    coefficients: Floats


class _Path(NamedTuple):
    """A _Path lists the terms in the basis, in their order of entry after the intercept.

    At each height it has the rank, the aliased columns and the terms that added nothing so far.
    """

    terms: Ints
    held: Bools
    rank: Ints
    aliased: Ints
    idle: Ints


class _RowBlock(NamedTuple):
    """A _RowBlock has the residuals and leverages, at each rank, of `count` rows from `first`."""

    values: Floats
    first: int
    count: int  # type: ignore[assignment]
    residuals: Floats
    leverage: Floats


@lean()
def _advance_rows(rows: _RowBlock, basis: Basis, k: int) -> None:
    """Bring the rows from rank k to the next.

    With u the rows of vector k, the residuals become e − along·u and the leverages h + u².
    """
    values, first, t, pivots = rows.values, rows.first, basis.inverse[k], basis.pivots
    u = rows.leverage[k + 1]
    for r in range(rows.count):
        u[r] = 0.0
    for i in range(0, k + 1, 4):
        # Four columns at a time spare three quarters of the stores.
        i1, i2, i3 = min(i + 1, k), min(i + 2, k), min(i + 3, k)
        t0, t1, t2, t3 = t[i], t[i1] * (i1 > i), t[i2] * (i2 > i1), t[i3] * (i3 > i2)
        x0, x1 = values[pivots[i], first:], values[pivots[i1], first:]
        x2, x3 = values[pivots[i2], first:], values[pivots[i3], first:]
        for r in range(rows.count):
            u[r] += t0 * x0[r] + t1 * x1[r] + t2 * x2[r] + t3 * x3[r]
    residuals, leverage, updated = rows.residuals[k], rows.leverage[k], rows.residuals[k + 1]
    along = basis.along[k]
    for r in range(rows.count):
        updated[r] = residuals[r] - along * u[r]
        u[r] = leverage[r] + u[r] * u[r]


@lean()
def _press(rows: _RowBlock, rank: int) -> tuple[float, int]:
    """Return Σ(e / (1 − h))² over the rows of leverage below 1, and the count of the others."""
    residuals, leverage, total, others = rows.residuals[rank], rows.leverage[rank], 0.0, 0
    for r in range(rows.count):
        error = residuals[r] / (1.0 - leverage[r])
        total += error * error if leverage[r] < FULL_LEVERAGE else 0.0
        others += leverage[r] >= FULL_LEVERAGE
    return total, others


@lean(allocates=True)
def _press_at_full_leverage(
    rows: _RowBlock,
    sample: Columns,
    table: Columns,
    model: Bools,
    basis: Basis,
    rank: int,
    aliased: int,
) -> float:
    """Return the squared leave-one-out errors of the rows that `_press` leaves out."""
    b, total = np.zeros(len(table.factor)), 0.0
    free = shortest_solution(sample, table, model, basis, rank, aliased, b)
    for r in range(rows.count):
        if rows.leverage[rank, r] >= FULL_LEVERAGE:
            row = rows.values[:, rows.first + r]
            total += error_without(row, b, free, table, model, basis, rank) ** 2
    return total


@lean(allocates=True)
def _empty_path(n_terms: int) -> _Path:
    counts = np.zeros((3, n_terms + 2), np.int64)
    terms, held = np.empty(n_terms, np.int64), np.zeros(n_terms, np.bool_)
    return _Path(terms, held, counts[0], counts[1], counts[2])


@kernel((b1[:, :, ::1], i8[::1]))
def count_uses(lists: Bools, widths: Ints) -> tuple[Ints, int]:
    """Return how many models have each term, and the number of columns in the largest."""
    uses, most = np.zeros(len(widths), np.int64), 0
    for s in range(len(lists)):
        for k in range(lists.shape[1]):
            columns = 0
            for term in range(len(widths)):
                uses[term] += lists[s, k, term]
                columns += widths[term] if lists[s, k, term] else 0
            most = max(most, columns)
    return uses, most


_BATCH = record(Batch, factors=f8[:, :, ::1], values=f8[:, :, ::1], leverage=f8[::1])
_LIST = record(ModelList, models=b1[:, :, ::1], order=i8[::1], most_columns=i8)
_RESULTS = record(
    Results, rss=f8[:, ::1], rank=i8[:, ::1], redundant=b1[:, ::1], press=f8[:, ::1],
    coefficients=f8[:, :, ::1],
)  # fmt: skip


@kernel((_BATCH, COLUMNS, _LIST, _RESULTS, i8, f8))
def walk(
    batch: Batch, table: Columns, listed: ModelList, out: Results, begin: int, budget: float
) -> int:
    """Fit the models from `begin` on, and return where to go on once `budget` is spent.

    The budget is a number of projections of one column on another.
    """
    size, n_rows, end = batch.factors.shape[2], batch.values.shape[2], listed.models.shape[1]
    order, starts = listed.order, table.starts
    block = max(min(n_rows, max(_CACHED_ROWS, 4 * size)), 1)
    by_rank = min(size, listed.most_columns) + 1, block
    residuals, leverage = np.empty(by_rank), np.empty(by_rank)
    for s in range(len(batch.factors)):
        sample = Columns(batch.factors[s], table.aliased, table.rounding, starts, table.needed)
        basis = empty_basis(sample, listed.most_columns)
        values = batch.values[min(s, len(batch.values) - 1)]
        for first in range(0, max(n_rows, 1), block):
            rows = _RowBlock(values, first, min(block, n_rows - first), residuals, leverage)
            for r in range(rows.count):
                residuals[0, r] = values[-1, first + r]
                leverage[0, r] = batch.leverage[first + r] if len(batch.leverage) else 0.0
            path, height, spent = _empty_path(len(table.needed)), 0, 0
            for k in range(begin, end):
                model = listed.models[min(s, len(listed.models) - 1), k]
                shared = min(height, 1)
                while shared < height and model[path.terms[shared - 1]]:
                    shared += 1
                for level in range(shared, height):
                    path.held[path.terms[level - 1]] = False
                height = shared
                rank, aliased, idle = path.rank[height], path.aliased[height], path.idle[height]
                # Position −1 is the intercept.
                for position in range(-1 if height == 0 else 0, len(order)):
                    start, stop, needed = 0, 1, True
                    if position >= 0:
                        term = order[position]
                        if path.held[term] or not model[term]:
                            continue
                        start, stop, needed = starts[term], starts[term + 1], table.needed[term]
                        path.held[term], path.terms[height - 1] = True, term
                    for j in range(start, stop):
                        spent += (rank + aliased + 2) * (k > begin)
                        if rank < size and push(sample, j, basis, rank):
                            deflate(basis, rank)
                            if rows.count:
                                _advance_rows(rows, basis, rank)
                            rank += 1
                        else:
                            aliased += 1
                    idle += rank == path.rank[height] and not needed
                    height += 1
                    path.rank[height], path.aliased[height], path.idle[height] = rank, aliased, idle

                out.rss[s, k], out.rank[s, k] = rss(basis, rank), rank
                out.redundant[s, k] = idle > 0
                if rows.count:
                    press, others = _press(rows, rank)
                    if others:
                        spent += others * (rank + 2)
                        press += _press_at_full_leverage(
                            rows, sample, table, model, basis, rank, aliased
                        )
                    out.press[s, k] += press
                if out.coefficients.size:
                    b = out.coefficients[s, k]
                    shortest_solution(sample, table, model, basis, rank, aliased, b)
                # Going on rebuilds the basis, so stop only after as much work as that takes.
                if spent > max(budget, (rank + aliased) ** 2 / 2):
                    end = k + 1
                    break
    return int(end)
