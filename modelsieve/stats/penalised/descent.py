"""Block coordinate descent on a `Quadratic`, with Newton steps where it crawls.

A block whose part of G is diagonal is minimised exactly, and any other under a diagonal bound. The
gradient is kept for every coefficient, so each sweep also checks the groups at zero. A Newton step
is taken whenever the sweeps since the last have cost as much as one.
"""

import math

import numpy as np
from numba import f8, i8

from modelsieve.stats.kernel import Bools, Floats, Progress, kernel, lean
from modelsieve.stats.lapack import routine
from modelsieve.stats.penalised.quadratic import QUADRATIC, Quadratic, newton_step

MAX_SWEEPS = 2000
_CELLS_BETWEEN_REPORTS = 2_000_000

_dgemv, _PLAIN = routine("blas", "dgemv"), ord("N")


def largest_lambda(problem: Quadratic, cross: Floats) -> float:
    """Return the smallest λ at which every group is zero."""
    pulls = np.add.reduceat(cross**2 / problem.metric, problem.starts[:-1])
    return max(math.sqrt(pulls.max()) * (1 + 1e-9), 1e-12)


def quadratic_path(
    problem: Quadratic, cross: Floats, lambdas: Floats, limit: float, progress: Progress
) -> tuple[Floats, Bools]:
    """Return a row of coefficients for each of the falling `lambdas`, and whether it converged.

    It has when no block's update δ has δ′Gδ above `limit`. The path ends at the first λ that does
    not converge, since smaller ones are harder still.
    """
    path, gradients = np.zeros((2, len(lambdas), len(cross)))
    gradients[0] = cross
    done, at_once = 0, 1 + _CELLS_BETWEEN_REPORTS // problem.gram.size
    for start in range(0, len(lambdas), at_once):
        progress(start, len(lambdas))
        some = lambdas[: start + at_once]
        done = _follow(problem, some, limit, MAX_SWEEPS, start, path, gradients)
        if done < len(some):
            break
    return path, np.arange(len(lambdas)) < done


@lean()
def _shift(gram: Floats, j: int, step: float, gradient: Floats) -> None:
    """Update the gradient for a step in coefficient j."""
    row = gram[j]
    for m in range(len(gradient)):
        gradient[m] -= step * row[m]


@lean()
def _update_column(
    problem: Quadratic, j: int, strength: float, bound: float, beta: Floats, gradient: Floats
) -> float:
    """Minimise over a group of one column, by soft thresholding. Return the step's δ′Gδ."""
    z = gradient[j] + bound * beta[j]
    if beta[j] == 0 and z * z <= strength**2 * problem.metric[j]:
        return 0.0
    size = max(abs(z) - strength * math.sqrt(problem.metric[j]), 0.0)
    new = math.copysign(size, z) / (bound + strength * problem.ridge[j])
    step, beta[j] = new - beta[j], new
    _shift(problem.gram, j, step, gradient)
    return float(bound * step**2)


@lean()
def _update_group(
    problem: Quadratic,
    k: int,
    strength: float,
    bounds: Floats,
    steps: Floats,
    beta: Floats,
    gradient: Floats,
) -> float:
    """Minimise over a group under its diagonal bound b. Return the step's δ′bδ.

    With z = gradient + bβ and g = b + λr, the solution is βⱼ = zⱼt / (gⱼt + aⱼλ). Its norm t solves
    Σ aⱼzⱼ² / (gⱼt + aⱼλ)² = 1, or is 0 if that sum is below 1 there. `steps` is scratch.
    """
    gram, starts, metric, ridge = problem
    first, last = np.uint64(starts[k]), np.uint64(starts[k + 1])  # Unsigned, so loops vectorise.
    force, squared_norm = 0.0, 0.0
    for j in range(first, last):
        steps[j] = gradient[j] + bounds[j] * beta[j]
        force += steps[j] ** 2 / metric[j]
        squared_norm += metric[j] * beta[j] ** 2
    if squared_norm == 0 and force <= strength**2:
        return 0.0

    t = math.sqrt(squared_norm) if force > strength**2 else 0.0
    for _ in range(50 if force > strength**2 else 0):  # Newton's method on the reciprocal root.
        value, slope = 0.0, 0.0
        for j in range(first, last):
            bend = bounds[j] + strength * ridge[j]
            inverse = 1 / (bend * t + strength * metric[j])
            term = metric[j] * (steps[j] * inverse) ** 2
            value += term
            slope += term * inverse * bend
        change = value * (math.sqrt(value) - 1) / slope
        t = max(t + change, 0.0)
        if abs(change) <= 1e-2 * t:  # Later sweeps start from here, and so finish the job.
            break

    gain = 0.0
    for j in range(first, last):
        new = steps[j] * t / ((bounds[j] + strength * ridge[j]) * t + strength * metric[j])
        steps[j], beta[j] = new - beta[j], new
        gain += bounds[j] * steps[j] ** 2
    size, width = len(beta), starts[k + 1] - starts[k]
    _dgemv((_PLAIN, size, width, -1.0, gram[first], size, steps[first:], 1, 1.0, gradient, 1))
    return gain


@kernel((QUADRATIC, f8, f8, i8, f8, f8[::1], f8[::1], f8[::1]))
def descend(
    problem: Quadratic,
    strength: float,
    limit: float,
    max_sweeps: int,
    ahead: float,
    before: Floats,
    beta: Floats,
    gradient: Floats,
) -> float:
    """Move `beta` and its `gradient` to the solution. Return the move's δ′Gδ, or NaN on failure.

    The search starts `ahead` times the move since `before` further on, as far as signs hold.
    """
    gram, starts, size = problem.gram, problem.starts, len(beta)
    start, pull, bounds, steps = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    for k in range(len(starts) - 1):
        for j in range(starts[k], starts[k + 1]):
            total = 0.0  # By Gershgorin's circles, this diagonal is no less than the block of G.
            for m in range(starts[k], starts[k + 1]):
                total += abs(gram[j, m])
            start[j], pull[j], bounds[j] = beta[j], gradient[j], max(total, 1e-12)
    for j in range(size if ahead else 0):
        guess = start[j] + ahead * (start[j] - before[j])
        beta[j] = guess if guess * start[j] > 0 else 0.0
        if beta[j] != start[j]:
            _shift(gram, j, beta[j] - start[j], gradient)

    work = 0.0
    for _ in range(max_sweeps):
        largest, moved = 0.0, 0
        for k in range(len(starts) - 1):
            j, width = starts[k], starts[k + 1] - starts[k]
            if width == 1:
                gain = _update_column(problem, j, strength, bounds[j], beta, gradient)
            else:
                gain = _update_group(problem, k, strength, bounds, steps, beta, gradient)
            largest, moved = max(largest, gain), moved + width * (gain > 0)
        if largest <= limit:
            gain = 0.0
            for j in range(size):
                gain += (beta[j] - start[j]) * (pull[j] - gradient[j])
            return gain
        # Both sides count multiply-adds, with an allowance for each loop's start.
        work += moved * (size + 100.0)
        if work > moved**2 * (moved / 6 + 100.0) + 30_000:
            newton_step(problem, strength, beta, gradient)
            work = 0.0
    return math.nan


@kernel((QUADRATIC, f8[::1], f8, i8, i8, f8[:, ::1], f8[:, ::1]))
def _follow(
    problem: Quadratic,
    lambdas: Floats,
    limit: float,
    max_sweeps: int,
    start: int,
    path: Floats,
    gradients: Floats,
) -> int:
    """Solve at each of `lambdas` from `start` on. Return the first that fails, or their number."""
    for i in range(start, len(lambdas)):
        if i > 0:  # Extrapolate from the last two solutions. The gradient is linear in β.
            before = max(i - 2, 0)
            ahead = math.log(lambdas[i - 1] / lambdas[i])
            ahead /= max(math.log(lambdas[before] / lambdas[i - 1]), ahead)
            for m in range(path.shape[1]):
                path[i, m] = (1 + ahead) * path[i - 1, m] - ahead * path[before, m]
                gradients[i, m] = (1 + ahead) * gradients[i - 1, m] - ahead * gradients[before, m]
        beta = path[i]
        gain = descend(problem, lambdas[i], limit, max_sweeps, 0.0, beta, beta, gradients[i])
        if math.isnan(gain):
            return i
    return len(lambdas)
