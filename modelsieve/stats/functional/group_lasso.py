"""The group lasso path: min β′Gβ − 2c′β + λ Σₖ √(Σⱼ aₖⱼβₖⱼ²), with G's diagonal blocks diagonal.

Block coordinate descent, in which each block is minimised exactly. The gradient is kept for every
coefficient, so the optimality conditions of the groups at zero are checked in every sweep.
"""

import math

import numpy as np

from modelsieve.stats.functional.moments import Moments
from modelsieve.stats.kernel import Bools, Floats, Progress, kernel

TUNING_TOLERANCE = 1e-7
"""Stop when no block's update lowers the squared error by more than this share of y's."""

MAX_SWEEPS = 2000
_WORK_AT_ONCE = 2e8


def largest_lambda(moments: Moments, metric: Floats) -> float:
    """The smallest λ at which every group is zero."""
    pull = np.sum(moments.cross.reshape(metric.shape) ** 2 / metric, axis=1)
    return max(2 * math.sqrt(pull.max()) * (1 + 1e-9), 1e-12)


def group_lasso_path(
    moments: Moments,
    metric: Floats,
    lambdas: Floats,
    progress: Progress,
    tolerance: float = TUNING_TOLERANCE,
) -> tuple[Floats, Bools]:
    """A row of coefficients for each of the falling `lambdas`, and whether it converged.

    The path ends at the first λ that does not converge, since smaller ones are harder still.
    """
    path, gradients = np.zeros((2, len(lambdas), len(moments.cross)))
    gradients[0] = moments.cross
    limit = tolerance * max(moments.square, 1e-12)
    done, stuck = 0, False
    while done < len(lambdas) and not stuck:
        progress(done, len(lambdas))
        done, stuck = _follow(
            moments.gram, metric, lambdas, limit, MAX_SWEEPS, done, path, gradients
        )
    return path, np.arange(len(lambdas)) < done


@kernel()
def _block_norm(
    pull: Floats, curvature: Floats, metric: Floats, k: int, half: float, t: float
) -> float:
    """The t ≥ 0 with Σ aⱼzⱼ²/(gⱼt + aⱼλ/2)² = 1, by Newton on the reciprocal root, from t."""
    for _ in range(50):
        value, slope = 0.0, 0.0
        for j in range(len(pull)):
            inverse = 1 / (curvature[k, j] * t + half * metric[k, j])
            term = metric[k, j] * (pull[j] * inverse) ** 2
            value += term
            slope += term * inverse * curvature[k, j]
        step = value * (math.sqrt(value) - 1) / slope
        t = max(t + step, 0.0)
        if abs(step) <= 1e-2 * t:  # Later sweeps start from here, and so finish the job.
            break
    return t


@kernel()
def _subtract_rows(gram: Floats, first: int, steps: Floats, gradients: Floats, i: int) -> None:
    """gradients[i] −= steps · gram[first:], four rows at a time to spare loads and stores."""
    last = len(gram) - 1
    for j in range(0, len(steps), 4):
        a, b = first + j, min(first + j + 1, last)
        c, d = min(first + j + 2, last), min(first + j + 3, last)
        sa, sb, sc, sd = steps[j], steps[j + 1], steps[j + 2], steps[j + 3]
        for m in range(len(gram)):
            gradients[i, m] -= sa * gram[a, m] + sb * gram[b, m] + sc * gram[c, m] + sd * gram[d, m]


@kernel("(f8[:, ::1], f8[:, ::1], f8[::1], f8, i8, i8, f8[:, ::1], f8[:, ::1])")
def _follow(
    gram: Floats,
    metric: Floats,
    lambdas: Floats,
    limit: float,
    max_sweeps: int,
    start: int,
    path: Floats,
    gradients: Floats,
) -> tuple[int, bool]:
    """Solve from `start` on, for a bounded time. Returns where to go on, and whether it stuck."""
    groups, width = metric.shape
    curvature = np.empty((groups, width))
    pull, steps = np.empty(width), np.zeros((width + 3) // 4 * 4)
    for m in range(len(gram)):
        curvature[m // width, m % width] = max(gram[m, m], 1e-12)
    work = 0.0
    for i in range(start, len(lambdas)):
        if i > 0:  # The start is extrapolated from the last two solutions.
            before = max(i - 2, 0)
            ahead = math.log(lambdas[i - 1] / lambdas[i])
            ahead /= max(math.log(lambdas[before] / lambdas[i - 1]), ahead)
            for m in range(len(gram)):
                path[i, m] = (1 + ahead) * path[i - 1, m] - ahead * path[before, m]
                gradients[i, m] = (1 + ahead) * gradients[i - 1, m] - ahead * gradients[before, m]
        half, largest, sweeps = lambdas[i] / 2, math.inf, 0
        while not largest <= limit:
            if sweeps == max_sweeps:
                return i, True
            largest, sweeps = 0.0, sweeps + 1
            for k in range(groups):
                first, strength, norm = k * width, 0.0, 0.0
                for j in range(width):
                    pull[j] = gradients[i, first + j] + curvature[k, j] * path[i, first + j]
                    strength += pull[j] ** 2 / metric[k, j]
                    norm += metric[k, j] * path[i, first + j] ** 2
                t = 0.0
                if strength > half**2:
                    t = _block_norm(pull, curvature, metric, k, half, math.sqrt(norm))
                elif norm == 0.0:
                    continue
                gain = 0.0
                for j in range(width):
                    beta = pull[j] * t / (curvature[k, j] * t + half * metric[k, j])
                    steps[j] = beta - path[i, first + j]
                    path[i, first + j] = beta
                    gain += curvature[k, j] * steps[j] ** 2
                largest = max(largest, gain)
                _subtract_rows(gram, first, steps, gradients, i)
        work += sweeps * gram.size
        if work > _WORK_AT_ONCE:
            return i + 1, False
    return len(lambdas), False
