"""Predicting where a fit's coefficients are not determined, as for a level that it never saw.

Of all the solutions, take the one whose terms have the least effect: the shortest in the metric
M, where bᵀMb adds up each term's squared effect about its mean on all the table's rows. An absent
level is then an average one, whatever the order of the terms or the factor's baseline.
"""

import math
from typing import NamedTuple

import numpy as np

from modelsieve.stats.fitters.gaussian.basis import ZERO, Basis, Columns, push
from modelsieve.stats.kernel import Bools, Floats, lean


class FreeDirections(NamedTuple):
    """FreeDirections are the rows ν along which coefficients move with no change in the fit.

    Their `images` are Mν. The first `count` are orthonormal in M, and there is a row to spare.
    """

    directions: Floats
    images: Floats
    count: int  # type: ignore[assignment]


@lean(allocates=True)
def shortest_solution(
    sample: Columns, table: Columns, model: Bools, basis: Basis, rank: int, aliased: int, b: Floats
) -> FreeDirections:
    """Write the coefficients of a model that fills `basis` and has `aliased` columns to spare."""
    for level in range(rank):
        for i in range(level + 1):
            b[basis.pivots[i]] += basis.along[level] * basis.inverse[level, i]
    shape = aliased + 1, len(b)
    free = FreeDirections(np.empty(shape), np.empty(shape), ZERO)
    if not aliased:
        return free
    is_pivot = np.zeros(len(b), np.bool_)
    for k in range(rank):
        is_pivot[basis.pivots[k]] = True
    for term in range(len(model)):
        for j in range(table.starts[term], table.starts[term + 1]):
            if is_pivot[j] or not model[term]:
                continue
            push(sample, j, basis, rank)
            direction = free.directions[free.count]
            _clear(direction)
            for k in range(rank + 1):
                direction[basis.pivots[k]] = basis.inverse[rank, k] / basis.inverse[rank, rank]
            if _orthonormalise(free, table, model, 100 * table.aliased[j]):
                free = FreeDirections(free.directions, free.images, free.count + 1)
    _project_out(free, b)
    return free


@lean(allocates=True)
def error_without(
    row: Floats, b: Floats, free: FreeDirections, table: Columns, model: Bools, basis: Basis,
    rank: int,
) -> float:  # fmt: skip
    """Return the leave-one-out error of a row z of leverage 1, given the `shortest_solution` b.

    Without the row, ν = (ZᵀZ)⁻¹z is one more free direction. The solution moves along it by
    νᵀMb, and the row's prediction, which was exact, by zᵀν times that.
    """
    direction = free.directions[free.count]
    _clear(direction)
    for level in range(rank):
        coordinate = 0.0
        for i in range(level + 1):
            coordinate += basis.inverse[level, i] * row[basis.pivots[i]]
        for i in range(level + 1):
            direction[basis.pivots[i]] += coordinate * basis.inverse[level, i]
    if not _orthonormalise(free, table, model, 0.0):
        return math.nan
    move = reach = 0.0
    for j in range(len(b)):
        move += free.images[free.count, j] * b[j]
        reach += row[j] * direction[j]
    return move * reach


@lean(allocates=True)
def _orthonormalise(free: FreeDirections, table: Columns, model: Bools, noise: float) -> bool:
    """Turn the spare row into a new direction, unless its length in M is only `noise`."""
    direction, image = free.directions[free.count], free.images[free.count]
    _project_out(free, direction)
    _clear(image)
    effect, squares, largest = np.empty(table.factor.shape[1]), 0.0, 0.0
    for j in range(len(direction)):
        largest = max(largest, abs(direction[j]) * table.aliased[j])
    for term in range(len(model)):
        first, stop = table.starts[term], table.starts[term + 1]
        involved = False
        for j in range(first, stop):
            involved |= abs(direction[j]) * table.aliased[j] > 1e-10 * largest
        if not (involved and model[term]):
            continue
        # The factor's first dimension holds the means.
        _clear(effect)
        for j in range(first, stop):
            for i in range(1, len(effect)):
                effect[i] += direction[j] * table.factor[j, i]
        for j in range(first, stop):
            for i in range(1, len(effect)):
                image[j] += effect[i] * table.factor[j, i]
            squares += direction[j] * image[j]
    if squares <= noise**2:
        return False
    for j in range(len(direction)):
        direction[j] /= math.sqrt(squares)
        image[j] /= math.sqrt(squares)
    return True


@lean()
def _clear(v: Floats) -> None:
    """Set v to 0. numba compiles this loop far sooner than an assignment to a slice."""
    for j in range(len(v)):
        v[j] = 0.0


@lean()
def _project_out(free: FreeDirections, v: Floats) -> None:
    """Take the free directions out of v, as v −= Σ (vᵀMν)·ν."""
    for k in range(free.count):
        along = 0.0
        for j in range(len(v)):
            along += free.images[k, j] * v[j]
        for j in range(len(v)):
            v[j] -= along * free.directions[k, j]
