"""Choosing λ, and how far to relax the lasso, by cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from modelsieve.stats.kernel import Floats, Ints, Progress
from modelsieve.stats.penalised.condensing import condensed
from modelsieve.stats.penalised.path import FINAL_TOLERANCE, Path
from modelsieve.stats.penalised.problem import PenalisedProblem, linear_predictors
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
    path = Path(problem, progress)
    lambdas = _lambdas(penalty, path.largest_lambda(), problem)
    held_out = _HeldOut(problem, splits, len(lambdas))
    null = held_out.loss_of(path.columns, path.coefficients())
    stride, whole, converged = max(penalty.points // _RELAXED_POINTS, 1), [], True
    for i, strength in enumerate(lambdas):
        if not (converged := path.solve(strength)) and i:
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


def _lambdas(penalty: Penalty, largest: float, problem: PenalisedProblem) -> Floats:
    """glmnet's values, and more below them, which are reached only while the error falls."""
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
    path = Path(problem, progress, FINAL_TOLERANCE, beta)
    if path.solve(strength):
        beta = path.whole(path.coefficients()[0])
    if relaxation:
        path.refresh()
        if (relaxed := path.relaxed(len(beta))) is not None:
            return np.asarray(beta + relaxation * (path.whole(relaxed[0]) - beta))
    return beta


class _TestRows:
    """One fold's."""

    def __init__(self, problem: PenalisedProblem, rows: Ints) -> None:
        y, offset, weights = problem.y[rows], problem.offset[rows], problem.weights[-1:, rows]
        self.size, self._scratch = weights.sum(), np.empty((2, 1, len(rows)))
        self._problem = replace(
            problem, x=problem.x.take(rows), y=y, offset=offset, weights=weights
        )

    def losses(self, columns: Ints | None, beta: Floats) -> Floats:
        """The mean deviance under each row of `beta`, which is of these columns or of all."""
        x = self._problem.x if columns is None else self._problem.x.columns(columns)
        return np.maximum(self._losses_at(linear_predictors(x, beta)), 0)

    def _losses_at(self, eta: Floats) -> Floats:
        fits = np.zeros(len(eta), np.int64)
        return self._problem.read(fits, eta, *self._scratch)


class _HeldOut:
    """Each fold's deviance on its test rows. A few λ at a time share one reading of those."""

    def __init__(self, problem: PenalisedProblem, splits: list[Split], most_lambdas: int) -> None:
        self._tests = [_TestRows(problem, split.test) for split in splits]
        sizes = np.array([test.size for test in self._tests])
        self._shares, self._n_columns = sizes / sizes.sum(), problem.starts[-1]
        # Where the classes separate, the deviance falls for ever, by less than one row could undo.
        trials = max(problem.weights[-1].sum(), len(problem.y))
        self._enough = 2 / trials if problem.family.name == "binomial" else 0.0
        self._waiting: list[tuple[int, int, Ints, Floats]] = []
        self._all_losses = np.full((len(RELAXATIONS), most_lambdas, len(splits)), np.nan)
        self._count = 0

    def add(self, columns: Ints, beta: Floats, relaxed: Floats | None) -> None:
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
        self._score()
        return self._mean_and_error(self._losses)

    def is_past_best(self, penalty: Penalty, path: list[Floats]) -> bool:
        """Whether the error has long been clearly above its least, or can hardly fall further.

        Among near-copies the error can pause, and then fall far. So a slight rise counts only
        while columns pour in.
        """
        losses, recent = self._losses[0] @ self._shares, max(penalty.points // 7, 4)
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

    @property
    def _losses(self) -> Floats:
        """By relaxation, λ and fold."""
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
        """Each of `betas` has a row for each fit, of its own `columns`."""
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
