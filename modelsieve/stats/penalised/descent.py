"""Block coordinate descent on a `Quadratic`, with Newton steps where it crawls.

A block whose part of G is diagonal is minimised exactly, and any other under a diagonal bound. The
gradient is kept for every coefficient, so each sweep also checks the groups at zero. A Newton step
is taken whenever the sweeps since the last have cost as much as one.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import f8, i8
from numpy.typing import NDArray

from modelsieve.stats.kernel import Bools, Floats, Progress, kernel, lean
from modelsieve.stats.penalised.quadratic import QUADRATIC, Quadratic, newton_step

MAX_SWEEPS = 2000
_WORK_AT_ONCE = 2e8


def largest_lambda(problem: Quadratic, cross: Floats) -> float:
    """The smallest λ at which every group is zero."""
    pulls = np.add.reduceat(cross**2 / problem.metric, problem.starts[:-1])
    return max(math.sqrt(pulls.max()) * (1 + 1e-9), 1e-12)


def quadratic_path(
    problem: Quadratic, cross: Floats, lambdas: Floats, limit: float, progress: Progress
) -> tuple[Floats, Bools]:
    """A row of coefficients for each of the falling `lambdas`, and whether it converged.

    It has when no block's update δ has δ′Gδ above `limit`. The path ends at the first λ that does
    not converge, since smaller ones are harder still.
    """
    path, gradients = np.zeros((2, len(lambdas), len(cross)))
    gradients[0] = cross
    done, stuck = 0, False
    while done < len(lambdas) and not stuck:
        progress(done, len(lambdas))
        done, stuck = _follow(problem, lambdas, limit, MAX_SWEEPS, done, path, gradients)
    return path, np.arange(len(lambdas)) < done


class _Workspace(NamedTuple):
    """`bound` is a diagonal no less than each block of G, and `reach` 1/a. Then scratch."""

    bound: Floats
    reach: Floats
    pull: Floats
    bend: Floats
    steps: Floats
    rows: NDArray[np.uint64]


@lean(allocates=True)
def _workspace(problem: Quadratic) -> _Workspace:
    gram, starts, size = problem.gram, problem.starts, len(problem.gram)
    bound, reach = np.empty(size), np.empty(size)
    for k in range(len(starts) - 1):
        for j in range(starts[k], starts[k + 1]):
            total = 0.0  # Gershgorin's circles
            for m in range(starts[k], starts[k + 1]):
                total += abs(gram[j, m])
            bound[j], reach[j] = max(total, 1e-12), 1 / problem.metric[j]
    return _Workspace(
        bound, reach, np.empty(size), np.empty(size), np.empty(size), np.empty(size, np.uint64)
    )


@lean()
def _subtract_rows(
    gram: Floats, rows: NDArray[np.uint64], steps: Floats, count: int, gradient: Floats
) -> None:
    """gradient −= steps · gram[rows], for the first `count`, many at a time to spare stores."""
    done = 0
    while count - done > 4:
        a, b, c, d = rows[done], rows[done + 1], rows[done + 2], rows[done + 3]
        sa, sb, sc, sd = steps[done], steps[done + 1], steps[done + 2], steps[done + 3]
        p, q, r = done + 4, min(done + 5, count - 1), min(done + 6, count - 1)
        e, f, g = rows[p], rows[q], rows[r]
        se, sf, sg = steps[p], steps[q] * (q > p), steps[r] * (r > q)
        for m in range(len(gradient)):
            four = sa * gram[a, m] + sb * gram[b, m] + sc * gram[c, m] + sd * gram[d, m]
            gradient[m] -= four + se * gram[e, m] + sf * gram[f, m] + sg * gram[g, m]
        done += 7
    for j in range(done, count):
        a, sa = rows[j], steps[j]
        for m in range(len(gradient)):
            gradient[m] -= sa * gram[a, m]


@lean()
def _block_norm(
    pull: Floats,
    bend: Floats,
    metric: Floats,
    first: np.uint64,
    last: np.uint64,
    strength: float,
    t: float,
) -> float:
    """The t ≥ 0 with Σ aⱼzⱼ²/(gⱼt + aⱼλ)² = 1, by Newton on the reciprocal root, from t."""
    for _ in range(50):
        value, slope = 0.0, 0.0
        for j in range(first, last):
            inverse = 1 / (bend[j] * t + strength * metric[j])
            term = metric[j] * (pull[j] * inverse) ** 2
            value += term
            slope += term * inverse * bend[j]
        step = value * (math.sqrt(value) - 1) / slope
        t = max(t + step, 0.0)
        if abs(step) <= 1e-2 * t:  # Later sweeps start from here, and so finish the job.
            break
    return t


@lean()
def _sweep(
    problem: Quadratic,
    strength: float,
    limit: float,
    space: _Workspace,
    beta: Floats,
    gradient: Floats,
) -> tuple[int, bool]:
    """Sweep until a Newton step is due. Returns the number of sweeps, and whether they converged.

    Lone columns' updates of the gradient wait until there are seven, and are allowed for meanwhile.
    """
    (gram, starts, metric, ridge), (bound, reach, pull, bend, steps, rows) = problem, space
    work, sweeps, moved, largest = 0.0, 0, 0, math.inf
    # Both sides are in a sweep's multiply-adds, as measured.
    while not largest <= limit and work <= moved**2 * (moved / 6 + 100.0) + 30_000:
        largest, moved, waiting = 0.0, 0, 0
        for k in range(len(starts) - 1):
            first, last, gain = np.uint64(starts[k]), np.uint64(starts[k + 1]), 0.0
            alone = starts[k + 1] - starts[k] == 1
            if waiting >= 7 or (waiting and not alone):
                _subtract_rows(gram, rows, steps, waiting, gradient)
                waiting = 0
            if alone:
                z = gradient[first] + bound[first] * beta[first]
                for i in range(waiting):
                    z -= steps[i] * gram[rows[i], first]
                if beta[first] == 0 and z * z <= strength**2 * metric[first]:
                    continue
                size = max(abs(z) - strength * math.sqrt(metric[first]), 0.0)
                new = math.copysign(size, z) / (bound[first] + strength * ridge[first])
                rows[waiting], steps[waiting], beta[first] = first, new - beta[first], new
                largest = max(largest, bound[first] * steps[waiting] ** 2)
                moved, waiting = moved + 1, waiting + 1
                continue
            force, norm, t = 0.0, 0.0, 0.0
            for j in range(first, last):
                force += (gradient[j] + bound[j] * beta[j]) ** 2 * reach[j]
                norm += metric[j] * beta[j] ** 2
            if norm == 0 and force <= strength**2:
                continue
            for j in range(first, last):
                pull[j], bend[j] = gradient[j] + bound[j] * beta[j], bound[j] + strength * ridge[j]
            if force > strength**2:
                t = _block_norm(pull, bend, metric, first, last, strength, math.sqrt(norm))
            for j in range(first, last):
                new = pull[j] * t / (bend[j] * t + strength * metric[j])
                rows[waiting], steps[waiting], beta[j] = j, new - beta[j], new
                gain += bound[j] * steps[waiting] ** 2
                waiting += 1
            largest, moved = max(largest, gain), moved + waiting
        _subtract_rows(gram, rows, steps, waiting, gradient)
        work, sweeps = work + moved * (len(beta) + 100.0), sweeps + 1
    return sweeps, largest <= limit


@lean(allocates=True)
def _descend(
    problem: Quadratic,
    strength: float,
    limit: float,
    max_sweeps: int,
    space: _Workspace,
    beta: Floats,
    gradient: Floats,
) -> int:
    """The number of sweeps to convergence, or 0 if there is none."""
    total = 0
    while True:
        sweeps, converged = _sweep(problem, strength, limit, space, beta, gradient)
        total += sweeps
        if converged or total > max_sweeps:
            return total if total <= max_sweeps else 0
        newton_step(problem, strength, beta, gradient)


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
    """Move `beta` and its `gradient` to the solution. Returns the move's δ′Gδ, or NaN on failure.

    It starts `ahead` times the move since `before` further on, as far as signs hold. If so,
    `before` becomes what `beta` was.
    """
    space, start, pull = _workspace(problem), beta.copy(), gradient.copy()
    rows, steps, count = space.rows, space.steps, 0
    for j in range(len(beta) if ahead else 0):
        guess = start[j] + ahead * (start[j] - before[j])
        before[j], beta[j] = start[j], guess if guess * start[j] > 0 else 0.0
        if beta[j] != start[j]:
            rows[count], steps[count] = j, beta[j] - start[j]
            count += 1
    _subtract_rows(problem.gram, rows, steps, count, gradient)
    if not _descend(problem, strength, limit, max_sweeps, space, beta, gradient):
        return math.nan
    gain = 0.0
    for j in range(len(beta)):
        gain += (beta[j] - start[j]) * (pull[j] - gradient[j])
    return gain


@kernel((QUADRATIC, f8[::1], f8, i8, i8, f8[:, ::1], f8[:, ::1]))
def _follow(
    problem: Quadratic,
    lambdas: Floats,
    limit: float,
    max_sweeps: int,
    start: int,
    path: Floats,
    gradients: Floats,
) -> tuple[int, bool]:
    """Solve from `start` on, for a bounded time. Returns where to go on, and whether it stuck."""
    space, work = _workspace(problem), 0.0
    for i in range(start, len(lambdas)):
        if i > 0:  # The start is extrapolated from the last two solutions.
            before = max(i - 2, 0)
            ahead = math.log(lambdas[i - 1] / lambdas[i])
            ahead /= max(math.log(lambdas[before] / lambdas[i - 1]), ahead)
            for m in range(path.shape[1]):
                path[i, m] = (1 + ahead) * path[i - 1, m] - ahead * path[before, m]
                gradients[i, m] = (1 + ahead) * gradients[i - 1, m] - ahead * gradients[before, m]
        sweeps = _descend(problem, lambdas[i], limit, max_sweeps, space, path[i], gradients[i])
        if not sweeps:
            return i, True
        work += sweeps * problem.gram.size
        if work > _WORK_AT_ONCE:
            return i + 1, False
    return len(lambdas), False
