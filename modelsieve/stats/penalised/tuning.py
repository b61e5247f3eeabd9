"""Choosing λ, and how far to relax the lasso, by cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from modelsieve.stats.kernel import Floats, Ints, Progress
from modelsieve.stats.penalised.condensing import condensed
from modelsieve.stats.penalised.path import FINAL_TOLERANCE, PathSolver
from modelsieve.stats.penalised.problem import PenalisedProblem, linear_predictors
from modelsieve.stats.penalised.scaling import scaled
from modelsieve.stats.resampling import Split
from modelsieve.stats.training import Training

RELAXATIONS = (0.0, 0.5, 1.0)
"""How far a fit goes from the lasso's coefficients to those with no penalty (Meinshausen, 2007)."""

_MOST_RELAXED = 100
"""Fits of more columns are not relaxed, since each would take a large system to solve."""
_RELAXED_POINTS = 33
"""Relaxing is tried at about this many values of λ."""
_RELAXING_ERRORS = 1.5
"""The standard errors that relaxing must gain: it is chosen from more and noisier values."""
_BATCH = 5
"""This many values of λ share one reading of the test rows, and one decision to stop."""


@dataclass(frozen=True)
class ElasticNet:
    """An ElasticNet is a penalty whose share `alpha` is the lasso's, and the rest ridge's.

    Unless `lambdas` are given, `points` sets their spacing, as glmnet's `nlambda` does.
    """

    alpha: float
    relax: bool = False
    points: int = 100
    lambdas: tuple[float, ...] | None = None


@dataclass(frozen=True)
class Tuned:
    """A Tuned holds the fit at `lambdas[best]` and `relaxation`, and the path that was followed.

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


def tune(training: Training, penalty: ElasticNet, splits: list[Split], progress: Progress) -> Tuned:
    """Follow the path in every fold and on all the rows, and fit at the λ that predicts best.

    `training` must have no absorbed effects: see `Training.profiled`.
    """
    most = min(_MOST_RELAXED, min(len(split.train) for split in splits) // 2)
    training, splits = condensed(training, splits)
    y, offset = training.y, training.offset
    columns = scaled(training) if penalty.alpha else scaled(training).principal(training.weights)
    weights = np.zeros((len(splits) + 1, len(y)))
    weights[-1] = training.weights
    for row, split in zip(weights, splits, strict=False):
        row[split.train] = training.weights[split.train]
    problem = PenalisedProblem(
        columns.x, columns.starts, y, offset, weights, training.family, penalty.alpha
    )
    path = PathSolver(problem, progress)
    lambdas = _lambdas(penalty, path.largest_lambda(), problem)
    held_out = _HeldOutLosses(problem, splits, len(lambdas))
    null = held_out.loss_of(path.columns, path.coefficients())
    stride, whole, converged = max(penalty.points // _RELAXED_POINTS, 1), [], True
    for i, strength in enumerate(lambdas):
        converged = path.solve(strength)
        if not converged and i > 0:
            break
        beta = path.coefficients()
        tried = penalty.relax and (i % stride == 0 or penalty.lambdas)
        held_out.add(path.columns, beta, path.relaxed(most) if tried else None)
        whole.append(path.whole(beta[-1]))
        may_stop = len(whole) % _BATCH == 0 and not penalty.lambdas
        if may_stop and held_out.is_past_best(penalty, whole):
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


def _lambdas(penalty: ElasticNet, largest: float, problem: PenalisedProblem) -> Floats:
    """Return glmnet's values, and more below them for as long as the error falls."""
    if penalty.lambdas:
        return np.array(penalty.lambdas, float)
    (rows, columns), steps = problem.x.shape, np.arange(2 * penalty.points) / (penalty.points - 1)
    if penalty.alpha:
        shares = (0.01 if rows < columns - 1 else 1e-4) ** steps
        return np.asarray(largest * shares[shares >= 1e-6])
    return np.asarray(largest * 1e-10 ** steps[: penalty.points])


def _polished(
    problem: PenalisedProblem, strength: float, beta: Floats, relaxation: float, progress: Progress
) -> Floats:
    """Solve the chosen fit to full precision, and relax it."""
    path = PathSolver(problem, progress, FINAL_TOLERANCE, beta)
    if path.solve(strength):
        beta = path.whole(path.coefficients()[0])
    if relaxation:
        path.refresh()
        if (relaxed := path.relaxed(len(beta))) is not None:
            return np.asarray(beta + relaxation * (path.whole(relaxed[0]) - beta))
    return beta


class _TestRows:
    """This scores coefficients on one fold's test rows.

    Coupled rows are scored by what they add to the training rows' deviance.
    """

    def __init__(self, problem: PenalisedProblem, split: Split) -> None:
        rows, weights = split.test, problem.weights[-1:, split.test]
        self.size = weights.sum()
        if problem.family.couples_rows:
            rows = np.union1d(split.train, split.test)
            weights = problem.weights[-1, rows] * np.array(
                [np.ones(len(rows)), np.isin(rows, split.train)]
            )
        self._amounts = weights.sum(axis=1) * [1, -1][: len(weights)] / self.size
        self._scratch = np.empty((2, *weights.shape))
        x = problem.x if len(rows) == len(problem.y) else problem.x.take(rows)
        self._problem = replace(
            problem, x=x, y=problem.y[rows], offset=problem.offset[rows], weights=weights
        )

    def losses(self, columns: Ints | None, beta: Floats) -> Floats:
        """Return the mean deviance under each row of `beta`, of these columns or of all."""
        x = self._problem.x if columns is None else self._problem.x.columns(columns)
        eta, total = linear_predictors(x, beta), np.zeros(len(beta))
        for k, amount in enumerate(self._amounts):
            total += amount * self._problem.read(np.full(len(beta), k), eta.copy(), *self._scratch)
        return np.maximum(total, 0)


class _HeldOutLosses:
    """This collects each fold's deviance on its test rows, at each λ and relaxation."""

    def __init__(self, problem: PenalisedProblem, splits: list[Split], most_lambdas: int) -> None:
        self._tests = [_TestRows(problem, split) for split in splits]
        sizes = np.array([test.size for test in self._tests])
        self._shares, self._n_columns = sizes / sizes.sum(), problem.starts[-1]
        # Where the classes separate, the deviance falls for ever, by less than one row could undo.
        trials = max(problem.weights[-1].sum(), len(problem.y))
        self._enough = 2 / trials if problem.family.is_share else 0.0
        self._waiting: list[tuple[int, int, Ints, Floats]] = []
        self._all_losses = np.full((len(RELAXATIONS), most_lambdas, len(splits)), np.nan)
        self._count = 0

    def add(self, columns: Ints, beta: Floats, relaxed: Floats | None) -> None:
        """Take in the fits at the next λ. They wait to be scored with the rest of their batch."""
        self._waiting.append((0, self._count, columns, beta))
        for level, share in enumerate(RELAXATIONS):
            if level and relaxed is not None:
                self._waiting.append((level, self._count, columns, beta + share * (relaxed - beta)))
        self._count += 1
        if self._count % _BATCH == 0:
            self._score()

    def loss_of(self, columns: Ints, beta: Floats) -> tuple[float, float]:
        mean, error = self._mean_and_error(self._by_fold([columns], [beta])[0])
        return float(mean), float(error)

    def curves(self) -> tuple[Floats, Floats]:
        """Return the mean losses and their standard errors, by relaxation and λ."""
        self._score()
        return self._mean_and_error(self._losses)

    def is_past_best(self, penalty: ElasticNet, path: list[Floats]) -> bool:
        """Say whether the error has long been clearly above its least, or can hardly fall further.

        Among near-copies the error can pause, and then fall far. So a slight rise counts only
        while columns pour in.
        """
        losses, recent = self._losses[0] @ self._shares, max(penalty.points // 7, 4)
        best = int(np.argmin(losses))
        if losses[-1] < self._enough:
            return True
        rise, error = self._mean_and_error(self._losses[0, -1] - self._losses[0, best])
        is_filling = np.count_nonzero(path[-1]) > 1.3 * np.count_nonzero(path[best]) + 10
        clear_rise = max(losses[best] * (0.01 if is_filling else 0.25), error)
        if len(losses) - best > recent and rise > clear_rise:
            return True
        if len(losses) <= recent:
            return False
        is_level = np.ptp(losses[-recent:]) <= 1e-4 * losses[best] + 1e-12 * losses[0]
        slopes, earlier = path[-1][1:], path[-recent][1:]
        is_moving = np.linalg.norm(slopes - earlier) > 0.01 * np.linalg.norm(slopes)
        return bool(is_level and (not is_moving or len(losses) >= penalty.points))

    def choice(self) -> tuple[int, int]:
        """Return the positions of the best relaxation and the best λ."""
        means = np.nan_to_num(self.curves()[0], nan=np.inf)
        plain, (level, best) = np.argmin(means[0]), np.unravel_index(np.argmin(means), means.shape)
        gain, error = self._mean_and_error(self._losses[0, plain] - self._losses[level, best])
        return (int(level), int(best)) if gain > _RELAXING_ERRORS * error else (0, int(plain))

    @property
    def _losses(self) -> Floats:
        """The losses so far, by relaxation, λ and fold."""
        return self._all_losses[:, : self._count]

    def _mean_and_error(self, losses: Floats) -> tuple[Floats, Floats]:
        mean = losses @ self._shares
        variance = (losses - mean[..., None]) ** 2 @ self._shares
        return mean, np.sqrt(variance / max(len(self._shares) - 1, 1))

    def _score(self) -> None:
        if self._waiting:
            levels, places, columns, betas = zip(*self._waiting, strict=True)
            self._losses[levels, places], self._waiting = self._by_fold(columns, betas), []

    def _by_fold(self, columns: Sequence[Ints], betas: Sequence[Floats]) -> Floats:
        """Return each of `betas`' loss by fold. Each has a row for each fit, of its `columns`."""
        used: Ints | None = None
        if all(len(own) == self._n_columns for own in columns):
            joined = np.stack(betas, axis=1)
        else:
            nonzero = [beta.any(axis=0) for beta in betas]
            used = np.unique(
                np.concatenate([c[own] for c, own in zip(columns, nonzero, strict=True)])
            )
            joined = np.zeros((len(betas[0]), len(betas), len(used)))
            for m, own in enumerate(nonzero):
                joined[:, m, used.searchsorted(columns[m][own])] = betas[m][:, own]
        return np.transpose([test.losses(used, joined[k]) for k, test in enumerate(self._tests)])
