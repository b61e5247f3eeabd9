"""Choosing λ, and how far to relax the lasso, by cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from modelsieve.stats.families import formulas
from modelsieve.stats.features import Features, at_rows, dense
from modelsieve.stats.kernel import Floats, Ints, Progress, kernel
from modelsieve.stats.penalised.path import FINAL_TOLERANCE, Path, Problem
from modelsieve.stats.penalised.scaling import scaled
from modelsieve.stats.resampling import Split
from modelsieve.stats.training import Training

RELAXATIONS = (0.0, 0.5, 1.0)
"""How far a fit goes from the lasso's coefficients to those with no penalty (Meinshausen, 2007)."""

_MOST_RELAXED = 100
_RELAXED_POINTS = 33
_RELAXING_ERRORS = 1.5
"""The standard errors that relaxing must gain: it is chosen from more and noisier values."""
_BATCH = 5
_MOST_REDUCED = 100


@dataclass(frozen=True)
class Penalty:
    """`alpha` is the lasso's share. `points` sets the spacing of λ, as glmnet's `nlambda` does."""

    alpha: float
    relax: bool = False
    points: int = 100
    lambdas: tuple[float, ...] | None = None


@dataclass(frozen=True)
class Tuned:
    """The fit at `lambdas[best]` and `relaxation`, and the path as far as it was followed.

    `losses` and `errors` are the held-out mean deviance and its standard error, with a row for each
    of `RELAXATIONS` and NaN where it was not tried. `path` has a row of coefficients for each λ.
    The null ones are of the model with no terms. `converged` is false if the path ended because
    some fold's solver did not.
    """

    intercept: float
    coefficients: Floats
    null_loss: float
    null_error: float
    lambdas: Floats
    losses: Floats
    errors: Floats
    intercepts: Floats
    path: Floats
    best: int
    relaxation: float
    converged: bool


def tune(training: Training, penalty: Penalty, splits: list[Split], progress: Progress) -> Tuned:
    """`training` has no absorbed effects: see `Training.profiled`."""
    y, offset = training.y, training.offset
    columns = scaled(training) if penalty.alpha else scaled(training).principal()
    weights = np.zeros((len(splits) + 1, len(y)))
    weights[-1] = training.weights
    for row, split in zip(weights, splits, strict=False):
        row[split.train] = training.weights[split.train]
    problem = Problem(columns.x, columns.starts, y, offset, weights, training.family, penalty.alpha)
    path, held_out = Path(problem, progress), _HeldOut(problem, splits)
    null = held_out.loss_of(path.coefficients())
    lambdas = _lambdas(penalty, path.largest_lambda(), problem)
    most = min(_MOST_RELAXED, min(len(split.train) for split in splits) // 2)
    stride, whole, converged = max(penalty.points // _RELAXED_POINTS, 1), [], True
    for i, strength in enumerate(lambdas):
        if not (converged := path.solve(strength)) and i:
            break
        beta = path.coefficients()
        tried = penalty.relax and (i % stride == 0 or penalty.lambdas)
        held_out.add(beta, path.relaxed(most) if tried else None)
        whole.append(beta[-1].copy())
        if (
            i % _BATCH == _BATCH - 1
            and not penalty.lambdas
            and held_out.is_past_best(penalty, whole)
        ):
            break
    level, best = held_out.choice()
    final = replace(problem, weights=weights[-1:])
    beta = _polished(final, lambdas[best], whole[best], RELAXATIONS[level], progress)
    intercepts, slopes = columns.coefficients(np.array([*whole, beta]))
    return Tuned(
        float(intercepts[-1]),
        slopes[-1],
        *null,
        lambdas[: len(whole)],
        *held_out.curves(),
        intercepts[:-1],
        slopes[:-1],
        best,
        RELAXATIONS[level],
        converged,
    )


def _lambdas(penalty: Penalty, largest: float, problem: Problem) -> Floats:
    """glmnet's values, and more below them, which are reached only while the error falls."""
    if penalty.lambdas:
        return np.array(penalty.lambdas, float)
    (columns, rows), steps = problem.x.shape, np.arange(2 * penalty.points) / (penalty.points - 1)
    if penalty.alpha:
        shares = (0.01 if rows < columns - 1 else 1e-4) ** steps
        return np.asarray(largest * shares[shares >= 1e-6])
    return np.asarray(largest * 1e-10 ** steps[: penalty.points])


def _polished(
    problem: Problem, strength: float, beta: Floats, relaxation: float, progress: Progress
) -> Floats:
    path = Path(problem, progress, FINAL_TOLERANCE, beta)
    if path.solve(strength):
        beta = path.coefficients()[0]
    if relaxation:
        path.refresh()
        if (relaxed := path.relaxed(len(beta))) is not None:
            return np.asarray(beta + relaxation * (relaxed[0] - beta))
    return beta


class _TestRows(NamedTuple):
    x: Features
    y: Floats
    offset: Floats
    weights: Floats


def _test_rows(problem: Problem, rows: Ints) -> _TestRows:
    """For least squares, a few rows with the same cross products stand for many."""
    x, weights = at_rows(problem.x, rows), problem.weights[-1, rows]
    y, offset = problem.y[rows], problem.offset[rows]
    is_long = isinstance(x, np.ndarray) and len(x) <= min(_MOST_REDUCED, len(rows) // 4)
    if problem.family.name != "gaussian" or not is_long:
        return _TestRows(x, y, offset, weights)
    mean, size = np.mean(y - offset), np.std(y - offset) or 1.0
    both = np.vstack([dense(x), (y - offset - mean) / size]) * np.sqrt(weights)
    squares, axes = np.linalg.eigh(both @ both.T)
    few = axes * np.sqrt(squares.clip(min=0))
    return _TestRows(
        few[:-1], size * few[-1] + mean * few[0], np.zeros(len(few)), np.ones(len(few))
    )


class _HeldOut:
    """Each fold's deviance on its test rows. A few λ at a time share one reading of those."""

    def __init__(self, problem: Problem, splits: list[Split]) -> None:
        self._family = problem.family
        self._tests = [_test_rows(problem, split.test) for split in splits]
        self._sizes = np.array([problem.weights[-1, split.test].sum() for split in splits])
        # Where the classes separate, the deviance falls for ever, by less than one row could undo.
        trials = max(problem.weights[-1].sum(), len(problem.y))
        self._enough = 2 / trials if problem.family.name == "binomial" else 0.0
        self._waiting: list[tuple[int, int, Floats]] = []
        self._losses = np.empty((len(RELAXATIONS), 0, len(splits)))
        self._count = 0

    def add(self, beta: Floats, relaxed: Floats | None) -> None:
        self._waiting.append((0, self._count, beta))
        for level, share in enumerate(RELAXATIONS):
            if level and relaxed is not None:
                self._waiting.append((level, self._count, beta + share * (relaxed - beta)))
        self._count += 1
        if self._count % _BATCH == 0:
            self._score()

    def loss_of(self, beta: Floats) -> tuple[float, float]:
        mean, error = self._mean_and_error(self._by_fold([beta])[0])
        return float(mean), float(error)

    def curves(self) -> tuple[Floats, Floats]:
        self._score()
        return self._mean_and_error(self._losses)

    def is_past_best(self, penalty: Penalty, path: list[Floats]) -> bool:
        """Whether the error has long been clearly above its least, or can hardly fall further.

        Among near-copies the error can pause, and then fall far. So a slight rise counts only
        while columns pour in.
        """
        losses, recent = self.curves()[0][0], max(penalty.points // 7, 4)
        best = int(np.argmin(losses))
        if losses[-1] < self._enough:
            return True
        rise, error = self._mean_and_error(self._losses[0, -1] - self._losses[0, best])
        grown = np.count_nonzero(path[-1]) > 1.3 * np.count_nonzero(path[best]) + 10
        if len(losses) - best > recent and rise > max(losses[best] / (100 if grown else 4), error):
            return True
        if len(losses) <= recent:
            return False
        moved = np.linalg.norm((path[-1] - path[-recent])[1:]) > 0.01 * np.linalg.norm(path[-1][1:])
        level = np.ptp(losses[-recent:]) <= 1e-4 * losses[best] + 1e-12 * losses[0]
        return bool(level and (not moved or len(losses) >= penalty.points))

    def choice(self) -> tuple[int, int]:
        """The best relaxation and λ."""
        means = np.nan_to_num(self.curves()[0], nan=np.inf)
        plain, (level, best) = np.argmin(means[0]), np.unravel_index(np.argmin(means), means.shape)
        gain, error = self._mean_and_error(self._losses[0, plain] - self._losses[level, best])
        return (int(level), int(best)) if gain > _RELAXING_ERRORS * error else (0, int(plain))

    def _mean_and_error(self, losses: Floats) -> tuple[Floats, Floats]:
        shares = self._sizes / self._sizes.sum()
        mean = losses @ shares
        variance = (losses - np.expand_dims(mean, -1)) ** 2 @ shares
        return mean, np.sqrt(variance / max(len(shares) - 1, 1))

    def _score(self) -> None:
        if not self._waiting:
            return
        levels, places, betas = zip(*self._waiting, strict=True)
        more = self._count - self._losses.shape[1]
        self._losses = np.pad(self._losses, [(0, 0), (0, more), (0, 0)], constant_values=np.nan)
        self._losses[levels, places], self._waiting = self._by_fold(betas), []

    def _by_fold(self, betas: Sequence[Floats]) -> Floats:
        family, totals = self._family, []
        for fold, (x, y, offset, weights) in enumerate(self._tests):
            beta = np.array([each[fold] for each in betas])
            used = np.flatnonzero(beta.any(axis=0))
            is_few = 2 * len(used) < x.shape[0]
            eta = np.ascontiguousarray(beta[:, used] @ x[used] if is_few else beta @ x)
            totals.append(_deviances(family.code, family.theta, y, offset, weights, eta))
        return np.asarray(np.transpose(totals) / self._sizes)


@kernel("(i8, f8, f8[::1], f8[::1], f8[::1], f8[:, ::1])")
def _deviances(
    code: int, theta: float, y: Floats, offset: Floats, weights: Floats, eta: Floats
) -> Floats:
    """The deviance under each row of `eta`."""
    totals = np.zeros(len(eta))
    for m in range(len(eta)):
        for i in range(len(y)):
            totals[m] += weights[i] * formulas.deviance(code, theta, y[i], eta[m, i] + offset[i])
    return totals
