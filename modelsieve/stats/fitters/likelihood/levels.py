"""A large factor's part in Newton's method, where a model has an intercept for each level.

The levels' block of XᵀWX is diagonal, so they are eliminated: the other columns are regressed about
their weighted means within levels, and each level then takes the mean of what is left. With no
`codes` there is no such factor, and nothing here does anything.
"""

from typing import NamedTuple

import numpy as np
from numba import f8

from modelsieve.stats import tiled
from modelsieve.stats.fitters.gaussian.basis import ZERO
from modelsieve.stats.fitters.likelihood.observations import Observations
from modelsieve.stats.kernel import Floats, Ints, lean, record


class Levels(NamedTuple):
    """The arrays in which a large factor is eliminated.

    Each level has a `step`, a total weight and a mean. Each row has a weight and a value.
    """

    step: Floats
    totals: Floats
    means: Floats
    weights: Floats
    values: Floats


LEVELS = record(Levels, **dict.fromkeys(Levels._fields, f8[::1]))


def empty_levels(rows: Observations) -> Levels:
    return Levels(*np.empty((3, rows.n_levels)), *np.empty((2, len(rows.codes))))


@lean()
def _add_up(codes: Ints, values: Floats, out: Floats) -> None:
    """Write the sum of each level's values."""
    for level in range(len(out)):
        out[level] = 0.0
    for i in range(len(codes)):
        out[np.uint64(codes[i])] += values[i]


@lean()
def _average(codes: Ints, weights: Floats, values: Floats, room: Levels) -> None:
    """Write each level's weighted mean to the `means`. The `totals` must be up to date."""
    means = room.means
    for level in range(len(means)):
        means[level] = 0.0
    for i in range(len(codes)):
        means[np.uint64(codes[i])] += weights[i] * values[i]
    for level in range(len(means)):
        means[level] /= room.totals[level]


@lean(allocates=True)
def gram(
    rows: Observations, x: Floats, columns: Ints, weights: Floats, room: Levels, out: Floats
) -> None:
    """Write XᵀWX within levels. The intercept has nothing left there, and gets a pivot of 1."""
    tiled.gram(x, columns, weights, out)
    if not rows.n_levels:
        return
    _add_up(rows.codes, weights, room.totals)
    means = np.empty((len(columns), rows.n_levels))
    for j in range(len(columns)):
        _average(rows.codes, weights, x[columns[j]], room)
        for level in range(rows.n_levels):
            means[j, level] = room.means[level]
    tiled.subtract_gram(means, room.totals, out)
    out[0, 0] = 1.0


@lean()
def correlate(
    rows: Observations,
    x: Floats,
    columns: Ints,
    weights: Floats,
    scores: Floats,
    room: Levels,
    out: Floats,
) -> float:
    """Write Xᵀ·scores after each level has taken its own `step`. Return what those steps gain."""
    if not rows.n_levels:
        tiled.correlate(x, columns, scores, out)
        return 0.0
    _add_up(rows.codes, weights, room.totals)
    _add_up(rows.codes, scores, room.step)
    gain = 0.0
    for level in range(rows.n_levels):
        gain += room.step[level] ** 2 / room.totals[level]
        room.step[level] /= room.totals[level]
    for i in range(len(scores)):
        room.values[i] = scores[i] - weights[i] * room.step[np.uint64(rows.codes[i])]
    tiled.correlate(x, columns, room.values, out)
    out[0] = 0.0
    return gain


@lean()
def combine(
    rows: Observations, x: Floats, columns: Ints, amounts: Floats, weights: Floats, targets: Floats,
    room: Levels, out: Floats,
) -> None:  # fmt: skip
    """Add X·amounts to `out`, with each level's weighted mean of it moved to its target."""
    if not rows.n_levels:
        tiled.combine(x, columns, amounts, ZERO, out)
        return
    values = room.values
    for i in range(len(values)):
        values[i] = 0.0
    tiled.combine(x, columns, amounts, ZERO, values)
    _add_up(rows.codes, weights, room.totals)
    _average(rows.codes, weights, values, room)
    for level in range(rows.n_levels):
        room.means[level] = targets[level] - room.means[level]
    for i in range(len(values)):
        out[i] += values[i] + room.means[np.uint64(rows.codes[i])]


@lean()
def predict(
    rows: Observations, x: Floats, columns: Ints, amounts: Floats, weights: Floats, targets: Floats,
    room: Levels, out: Floats,
) -> None:  # fmt: skip
    """Write η: the offset plus what `combine` adds."""
    for i in range(len(out)):
        out[i] = rows.offset[i]
    combine(rows, x, columns, amounts, weights, targets, room, out)


@lean()
def after_step(rows: Observations, weights: Floats, eta: Floats, room: Levels, out: Floats) -> None:
    """Write the targets from which `predict` gives this η, with the levels' last `step` taken."""
    for i in range(len(rows.codes)):
        room.values[i] = eta[i] - rows.offset[i]
    _average(rows.codes, weights, room.values, room)
    for level in range(rows.n_levels):
        out[level] = room.means[level] + room.step[level]


@lean(allocates=True)
def variances(
    rows: Observations,
    x: Floats,
    columns: Ints,
    weights: Floats,
    root: Floats,
    room: Levels,
    out: Floats,
) -> None:
    """Write the variance of each row's η, which includes that of its own level."""
    if not rows.n_levels:
        tiled.variances(x, columns, root, out)
        return
    _add_up(rows.codes, weights, room.totals)
    within = np.empty((len(columns), len(out)))
    for j in range(len(columns)):
        _average(rows.codes, weights, x[columns[j]], room)
        for i in range(len(out)):
            within[j, i] = x[columns[j], i] - room.means[np.uint64(rows.codes[i])]
    tiled.variances(within, np.arange(len(columns)), root, out)
    for i in range(len(out)):
        out[i] += 1 / room.totals[rows.codes[i]]
