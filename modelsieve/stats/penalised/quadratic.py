"""The problem that every penalised fit comes down to, and a Newton step on it.

    min ½β′Gβ − c′β + λ Σₖ √(Σⱼ aₖⱼβₖⱼ²) + ½λ Σⱼ rⱼβⱼ²

Solvers never see c. They keep the `gradient` c − Gβ up to date instead.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import f8, i8

from modelsieve.stats.kernel import Floats, Ints, kernel, lean, record
from modelsieve.stats.lapack import back_solve, cholesky, forward_solve

_JITTER = 1e-11
"""The share added to the diagonal. Copies of a column then give a long step, until one is 0."""

_MOST_DROPS = 24
"""A Newton step ends once so many coefficients have reached zero, since each costs a solve."""


class Quadratic(NamedTuple):
    """A Quadratic holds G, a and r. Group k has the columns `starts[k]:starts[k + 1]`.

    A group of one column whose a is 0 is not penalised, and always stays in.
    """

    gram: Floats
    starts: Ints
    metric: Floats
    ridge: Floats


QUADRATIC = record(Quadratic, gram=f8[:, ::1], starts=i8[::1], metric=f8[::1], ridge=f8[::1])


@lean()
def _norm(problem: Quadratic, k: int, beta: Floats) -> float:
    square = 0.0
    for j in range(problem.starts[k], problem.starts[k + 1]):
        square += problem.metric[j] * beta[j] ** 2
    return math.sqrt(square)


@kernel((QUADRATIC, f8[::1]))
def penalty(problem: Quadratic, beta: Floats) -> float:
    """Return the penalty at a λ of 1."""
    total = 0.0
    for k in range(len(problem.starts) - 1):
        total += _norm(problem, k, beta)
    for j in range(len(beta)):
        total += problem.ridge[j] * beta[j] ** 2 / 2
    return total


@lean()
def _solve(lower: Floats, b: Floats) -> None:
    """Overwrite b with (LL′)⁻¹b."""
    forward_solve(lower, len(b), b)
    back_solve(lower, len(b), b)


@lean(allocates=True)
def _active_system(
    problem: Quadratic, strength: float, beta: Floats, gradient: Floats
) -> tuple[Ints, Floats, Floats, Floats]:
    """Return the columns of the non-zero groups, the Hessian and downward slope there, and kinks.

    A column's kink is its β if it is a group of its own, whose penalty has a kink at 0, and else 0.
    """
    gram, starts, metric, ridge = problem
    active, groups, size = np.empty(len(beta), np.int64), np.empty(len(beta), np.int64), 0
    norms = np.empty(len(starts) - 1)
    for k in range(len(norms)):
        norms[k] = _norm(problem, k, beta)
        if norms[k] > 0 or metric[starts[k]] == 0:
            for j in range(starts[k], starts[k + 1]):
                active[size], groups[size] = j, k
                size += 1
    hessian, slope, kinks = np.empty((size, size)), np.empty(size), np.zeros(size)
    for i in range(size):
        j, k = active[i], groups[i]
        for m in range(size):
            hessian[i, m] = gram[j, active[m]]
        hessian[i, i] += strength * ridge[j] + _JITTER * gram[j, j] + 1e-30
        slope[i] = gradient[j] - strength * ridge[j] * beta[j]
        if norms[k] == 0:
            continue
        unit = metric[j] * beta[j] / norms[k]
        slope[i] -= strength * unit
        if starts[k + 1] - starts[k] == 1:
            kinks[i] = beta[j]
            continue
        hessian[i, i] += strength * metric[j] / norms[k]
        for m in range(starts[k], starts[k + 1]):
            hessian[i, i + m - j] -= strength * unit * metric[m] * beta[m] / norms[k] ** 2
    return active[:size], hessian, slope, kinks


@lean(allocates=True)
def _step_within_signs(lower: Floats, direction: Floats, kinks: Floats) -> Floats:
    """Follow Newton's direction. Where a coefficient reaches zero, hold it there and go on."""
    size = len(direction)
    step, held = np.zeros(size), np.empty(_MOST_DROPS, np.int64)
    pivots = np.zeros((_MOST_DROPS, size))
    for drop in range(_MOST_DROPS):
        share, first = 1.0, -1
        for i in range(size):
            if kinks[i] * direction[i] < 0 and -(kinks[i] + step[i]) / direction[i] < share:
                share, first = -(kinks[i] + step[i]) / direction[i], i
        for i in range(size):
            step[i] += share * direction[i]
        if first < 0:
            break
        step[first], kinks[first], held[drop] = -kinks[first], 0.0, first
        # Column `first` of the inverse of the Hessian without the coefficients already held.
        pivot = pivots[drop]
        pivot[first] = 1.0
        _solve(lower, pivot)
        for before in range(drop):
            ratio = pivot[held[before]] / pivots[before, held[before]]
            for i in range(size):
                pivot[i] -= ratio * pivots[before, i]
            pivot[held[before]] = 0.0
        ratio = direction[first] / pivot[first]
        for i in range(size):
            direction[i] = (1 - share) * (direction[i] - ratio * pivot[i])
        direction[first] = 0.0
    return step


@lean(allocates=True)
def newton_step(problem: Quadratic, strength: float, beta: Floats, gradient: Floats) -> None:
    """Improve the non-zero groups together. It is exact where they are all single columns."""
    active, hessian, direction, kinks = _active_system(problem, strength, beta, gradient)
    if not cholesky(hessian, len(active)):
        return  # Rounding can leave it indefinite. Sweeps then do without this step.
    _solve(hessian, direction)
    step = _step_within_signs(hessian, direction, kinks)
    change, trial = np.zeros(len(beta)), np.empty(len(beta))
    for m in range(len(beta)):
        trial[m] = beta[m]
    for i, j in enumerate(active):
        for m in range(len(beta)):
            change[m] += step[i] * problem.gram[j, m]
    slope, bend, share, before = 0.0, 0.0, 1.0, penalty(problem, beta)
    for i, j in enumerate(active):
        slope, bend = slope + step[i] * gradient[j], bend + step[i] * change[j]
    while share > 1e-3:
        for i, j in enumerate(active):
            trial[j] = beta[j] + share * step[i]
        if strength * (penalty(problem, trial) - before) <= share * (slope - share * bend / 2):
            for m in range(len(beta)):
                beta[m], gradient[m] = trial[m], gradient[m] - share * change[m]
            return
        share /= 2


@kernel((QUADRATIC, i8, f8[::1], f8[::1]))
def relax(problem: Quadratic, most: int, beta: Floats, gradient: Floats) -> bool:
    """Move `beta` to the unpenalised minimum over its non-zero groups, with the others held at 0.

    Return False, and leave `beta`, if those have more than `most` columns or no single minimum.
    """
    active, hessian, step, _ = _active_system(problem, 0.0, beta, gradient)
    if len(active) > most:
        return False
    for i in range(len(active)):
        hessian[i, i] *= 1 + 1e-9
    if not cholesky(hessian, len(active)):
        return False
    _solve(hessian, step)
    for i, j in enumerate(active):
        beta[j] += step[i]
    return True
