"""The compiled pass that fits a list of models, each from what it shares with the one before."""

import numpy as np

from modelsieve.stats.kernel import Bools, Floats, Ints, kernel
from modelsieve.stats.linear.criteria import FULL_LEVERAGE
from modelsieve.stats.search.basis import ZERO, deflate, push, squared_length

RSS, RANK, REDUNDANT, PRESS, LONE_ROW = range(5)
"""What `walk` writes for each model. A lone row, counted from 1, has leverage 1."""

_CACHED_ROWS = 1024


@kernel()
def _advance_rows(
    values: Floats, first: int, size: int, t: Floats, pivots: Ints, along: float, rows: Floats
) -> None:
    """With u = Σ tᵢ·columnᵢ, the next level has residuals e − along·u and leverages h + u²."""
    k = len(t) - 1
    u = rows[k + 1, 1]
    for r in range(size):
        u[r] = 0.0
    for i in range(0, k + 1, 4):
        # Four columns at a time spare three quarters of the stores.
        i1, i2, i3 = min(i + 1, k), min(i + 2, k), min(i + 3, k)
        t0, t1, t2, t3 = t[i], t[i1] * (i1 > i), t[i2] * (i2 > i1), t[i3] * (i3 > i2)
        x0, x1 = values[pivots[i], first:], values[pivots[i1], first:]
        x2, x3 = values[pivots[i2], first:], values[pivots[i3], first:]
        for r in range(size):
            u[r] += t0 * x0[r] + t1 * x1[r] + t2 * x2[r] + t3 * x3[r]
    residuals, leverage, updated = rows[k, 0], rows[k, 1], rows[k + 1, 0]
    for r in range(size):
        updated[r] = residuals[r] - along * u[r]
        u[r] = leverage[r] + u[r] * u[r]


@kernel()
def _add_press(residuals: Floats, leverage: Floats, first: int, size: int, out: Floats) -> None:
    total, lone = 0.0, 0
    for r in range(size):
        total += (residuals[r] / (1.0 - leverage[r])) ** 2
        lone += leverage[r] >= FULL_LEVERAGE
    out[PRESS] += total
    for r in range(size if lone else 0):
        if leverage[r] >= FULL_LEVERAGE:
            out[LONE_ROW] = first + r + 1


@kernel()
def _project_out(v: Floats, found: Floats, count: int) -> None:
    """v −= Σ (vᵀMν)·ν over the first `count` directions of `found`."""
    for k in range(count):
        along = 0.0
        for j in range(len(v)):
            along += found[k, 1, j] * v[j]
        for j in range(len(v)):
            v[j] -= along * found[k, 0, j]


@kernel()
def _shorten(null: Floats, whole: Floats, starts: Ints, model: Bools, found: Floats, count: int,
             noise: float) -> int:  # fmt: skip
    """Add a direction in which the coefficients are free to `found`, orthonormal in the metric M.

    bᵀMb adds up each term's squared effect about its mean, on all rows. The solution that is
    shortest in M does not depend on the order of terms or on which level is a factor's baseline.
    `found[k]` holds a direction ν and Mν.
    """
    _project_out(null, found, count)
    effect, squares = np.empty(whole.shape[1]), 0.0
    for j in range(len(null)):
        found[count, 1, j] = 0.0
    for term in range(len(model)):
        if model[term]:
            for i in range(len(effect)):
                effect[i] = 0.0
            for j in range(starts[term], starts[term + 1]):
                for i in range(1, len(effect)):
                    effect[i] += null[j] * whole[j, i]
            for j in range(starts[term], starts[term + 1]):
                for i in range(1, len(effect)):
                    found[count, 1, j] += effect[i] * whole[j, i]
                squares += null[j] * found[count, 1, j]
    if squares <= (100 * noise) ** 2:
        return count
    for j in range(len(null)):
        found[count, 0, j] = null[j] / np.sqrt(squares)
        found[count, 1, j] /= np.sqrt(squares)
    return count + 1


@kernel()
def _resolve_aliasing(
    factor: Floats, whole: Floats, noise: Floats, starts: Ints, model: Bools, vectors: Floats,
    inverse: Floats, pivots: Ints, rank: int, aliased: int, b: Floats,
) -> None:  # fmt: skip
    """Move b to the shortest solution: a level that the sample lacks gets the average effect."""
    found, null, count = np.empty((aliased, 2, len(b))), np.empty(len(b)), ZERO
    for term in range(len(model)):
        for j in range(starts[term], starts[term + 1] if model[term] else 0):
            used = False
            for k in range(rank):
                used |= pivots[k] == j
            if not used:
                push(factor, j, noise, vectors, inverse, pivots, rank)
                for i in range(len(b)):
                    null[i] = 0.0
                for k in range(rank + 1):
                    null[pivots[k]] = inverse[rank, k] / inverse[rank, rank]
                count = _shorten(null, whole, starts, model, found, count, noise[0, j])
    _project_out(b, found, count)


@kernel(
    "(f8[:, :, ::1], f8[:, :, ::1], i8, f8[:, ::1], f8[:, ::1], i8[::1], b1[::1], b1[:, :, ::1],"
    " i8[::1], i8, i8, f8, f8[:, :, ::1], f8[:, :, ::1])"
)
def walk(
    factors: Floats, values: Floats, offset: int, whole: Floats, noise: Floats, starts: Ints,
    needed: Bools, models: Bools, order: Ints, most_columns: int, begin: int, budget: float,
    out: Floats, coefficients: Floats,
) -> int:  # fmt: skip
    """Fit `models[s, k]` on sample s into `out[s, k]`; a single list serves every sample.

    Start at model `begin`, and return where to go on once about `budget` projections are spent.
    Terms enter in `order`. PRESS is added up over the rows in `values`, which start at `offset`,
    and `coefficients` are written, unless those arrays are empty. `whole` is the problem's factor.
    """
    size, n_rows, end = factors.shape[2], values.shape[2], models.shape[1]
    depth = min(size, most_columns) + 1
    vectors, residuals = np.empty((depth, size)), np.empty((depth, size))
    inverse, along = np.empty((depth, depth)), np.empty(depth)
    pivots, stacked = np.empty(depth, np.int64), np.empty(len(needed), np.int64)
    held = np.empty(len(needed), np.int64)
    # After each stacked term: the rank, the aliased columns and the terms that added nothing.
    counts = np.empty((len(needed) + 2, 3), np.int64)
    block = max(min(n_rows, max(_CACHED_ROWS, 4 * size)), 1)
    rows = np.empty((depth, 2, block))
    for s in range(len(factors)):
        factor = factors[s]
        for first in range(0, max(n_rows, 1), block):
            length = min(block, n_rows - first)
            for i in range(size):
                residuals[0, i] = factor[-1, i]
            for r in range(length):
                rows[0, 0, r], rows[0, 1, r] = values[s, -1, first + r], 0.0
            for term in range(len(held)):
                held[term] = 0
            counts[0, 0], counts[0, 1], counts[0, 2], height, spent = 0, 0, 0, 0, 0
            for k in range(begin, end):
                model = models[min(s, len(models) - 1), k]
                shared = min(height, 1)
                while shared < height and model[stacked[shared - 1]]:
                    shared += 1
                for level in range(shared, height):
                    held[stacked[level - 1]] = 0
                height = shared
                rank, aliased, idle = counts[height, 0], counts[height, 1], counts[height, 2]
                # Position −1 is the intercept.
                for position in range(-1 if height == 0 else 0, len(order)):
                    start, stop = 0, 1
                    if position >= 0:
                        term = order[position]
                        if held[term] or not model[term]:
                            continue
                        start, stop = starts[term], starts[term + 1]
                        held[term], stacked[height - 1] = 1, term
                    for j in range(start, stop):
                        spent += (rank + aliased + 2) * (k > begin)
                        if rank < size and push(factor, j, noise, vectors, inverse, pivots, rank):
                            along[rank] = deflate(vectors, residuals, rank)
                            if length:
                                t, step = inverse[rank, : rank + 1], along[rank]
                                _advance_rows(values[s], first, length, t, pivots, step, rows)
                            rank += 1
                        else:
                            aliased += 1
                    idle += rank == counts[height, 0] and not needed[order[position]]
                    height += 1
                    counts[height, 0], counts[height, 1], counts[height, 2] = rank, aliased, idle
                out[s, k, RSS] = squared_length(residuals, rank)
                out[s, k, RANK], out[s, k, REDUNDANT] = rank, idle
                if length:
                    _add_press(rows[rank, 0], rows[rank, 1], offset + first, length, out[s, k])
                if coefficients.size:
                    b = coefficients[s, k]
                    for level in range(rank):
                        for i in range(level + 1):
                            b[pivots[i]] += along[level] * inverse[level, i]
                    if aliased:
                        _resolve_aliasing(
                            factor, whole, noise, starts, model, vectors, inverse, pivots, rank,
                            aliased, b,
                        )  # fmt: skip
                # Going on rebuilds the basis, so stop only after as much work as that takes.
                if spent > max(budget, (rank + aliased) ** 2 / 2):
                    end = k + 1
                    break
    return int(end)
