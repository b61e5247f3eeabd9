"""Penalised fits of any family to several sets of rows, which go down the path of λ together.

Each fit solves a quadratic model of its deviance on a working set of groups. One product with X
then gives every fit its true gradient, which corrects its model and shows which groups must join.

Where rows are many, all columns are in the working set, and each fit's Hessian is a sum over the
same few parts of the rows. A least-squares fit then never reads X again.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from modelsieve.stats.families import newton
from modelsieve.stats.families.irls import intercept_only
from modelsieve.stats.kernel import Bools, Floats, Ints, Progress
from modelsieve.stats.linear.matrix import SplitMatrix
from modelsieve.stats.penalised.problem import PenalisedProblem, column_sums, linear_predictors
from modelsieve.stats.penalised.quadratic import Quadratic
from modelsieve.stats.penalised.working import WorkingFit

TUNING_TOLERANCE = 2e-6
"""A fit has converged when its last step gained less than this share of the null deviance."""

FINAL_TOLERANCE = 1e-13
"""The tolerance of the fit that is reported, which is about the least that rounding allows."""

_SWEEP_TOLERANCE = 1e-3
"""The share of a fit's tolerance to which each of its quadratic models is solved."""
_LEAST_MISFIT = 1e-3
"""However well a model has done, it is trusted no further than this."""
_MOST_STEPS = 60
_PATIENCE = 8
"""After every so many steps at one λ, the fits that have not converged get exact Hessians."""
_SPARE_COLUMNS = 48
"""A working set has at least this many columns that are not yet in, so that it lasts a few λ."""


class _Reading(NamedTuple):
    """This holds what the rows say of some fits, at one `length` of their steps.

    `objective` is the sum of their penalised deviances. By fit, `truths` has the coefficients, the
    mean deviance and its gradient.
    """

    objective: float
    length: float
    truths: dict[int, tuple[Floats, float, Floats]]


class PathSolver:
    """A PathSolver keeps every fit of a problem at its solution, as λ falls.

    It starts at the models with no terms, or at `start`. The last fit sets the scale of λ.
    """

    columns: Ints
    """The columns that are in any fit's working set."""

    def __init__(
        self,
        problem: PenalisedProblem,
        progress: Progress,
        tolerance: float = TUNING_TOLERANCE,
        start: Floats | None = None,
    ) -> None:
        self._problem, self._progress = problem, progress
        starts, y, family, shares = problem.starts, problem.y, problem.family, problem.shares
        self._widths, self._strengths = np.diff(starts), list[float]()
        self._everyone = everyone = list(range(len(shares)))
        self._is_exact = family.is_least_squares
        """Whether the quadratic models are the deviances themselves."""

        beta = np.zeros((len(shares), starts[-1]))
        beta[:, 0] = [intercept_only(family, y, each, problem.offset) for each in shares]
        null = max(family.deviance(y, beta[-1, 0] + problem.offset, shares[-1]), 1e-300)
        self._limits = (null * _tolerances(problem, tolerance)).tolist()
        self._sweep_limits = [limit * _SWEEP_TOLERANCE for limit in self._limits]
        # glmnet gives y a variance of 1 in least squares, which moves the ridge part alone.
        self._metric, self._ridge = _penalties(problem, np.sqrt(null) if self._is_exact else 1)
        self._reach = np.divide(1, self._metric, out=np.zeros(beta.shape), where=self._metric > 0)

        self._deviances = np.empty(len(shares))
        self._scores, self._curvatures = np.empty((2, *shares.shape))
        self._pulls = np.zeros((len(shares), len(self._widths)))
        """The square of the λ at which each group would enter each fit."""
        self._outside = np.zeros(self._pulls.shape, np.bool_)
        self.columns = np.arange(starts[-1])
        if start is not None:
            beta[:] = start
        self._read(everyone, beta)
        self._note_pulls(everyone, column_sums(problem.x, self._scores))
        grams = problem.pooled_grams(self._curvatures[-1]) if problem.is_pooled else None
        self._fits = [
            self._working_fit(k, beta[k], 0, None if grams is None else grams[k]) for k in everyone
        ]
        self._gather()

    def largest_lambda(self) -> float:
        """Return the least λ at which the last fit has no terms. Call it before any `solve`.

        Ridge has none such, and gives the λ that leaves a hundredth of each coefficient at most.
        """
        if self._problem.alpha:
            return max(float(np.sqrt(self._pulls[-1].max())) * (1 + 1e-9), 1e-300)
        model = self._fits[-1].model
        return 100 * float(np.max(model.gram.diagonal()[1:] / model.ridge[1:], initial=1e-300))

    def coefficients(self) -> Floats:
        """Return the coefficients of the `columns`, with a row for each fit."""
        return self._joined([fit.beta for fit in self._fits])

    def whole(self, beta: Floats) -> Floats:
        """Turn coefficients of the `columns` into those of all the columns."""
        out = np.zeros((*beta.shape[:-1], self._problem.starts[-1]))
        out[..., self.columns] = beta
        return out

    def relaxed(self, most: int) -> Floats | None:
        """Return the relaxed fits' coefficients, unless some fit has over `most` columns in."""
        betas = []
        for fit in self._fits:
            if (beta := fit.relaxed(most)) is None:
                return None
            betas.append(beta)
        return self._joined(betas)

    def solve(self, strength: float) -> bool:
        """Go on to a smaller λ, and return whether every fit converges there."""
        # The lasso's path is piecewise linear in λ, so the last move is carried on in proportion.
        before, last = [strength, strength, *self._strengths][-2:]
        ahead: float | None = min((last - strength) / (before - last), 1.0) if before > last else 0
        self._strengths.append(strength)
        self._admit(strength)
        fits = self._everyone
        while fits:
            if not self._converge(fits, strength, ahead):
                return False
            if self._leaves_out:
                self._check_outside(fits)
            fits, ahead = self._admit(strength), None
        return True

    def refresh(self) -> None:
        """Compute every Hessian anew."""
        self._read(self._everyone, self.coefficients())
        self._rebuild(self._everyone, self._strengths[-1])

    def _converge(self, fits: list[int], strength: float, ahead: float | None) -> bool:
        """Solve these fits on their working sets, and return whether they all converge."""
        gains = [self._fits[k].step(strength, self._sweep_limits[k], ahead) for k in fits]
        self._progress(0, 1)
        solved = not math.isnan(sum(gains))
        if self._is_exact or (solved and self._models_hold()):
            return solved
        steps = 0

        def propose(here: _Reading) -> newton.Step[_Reading] | None:
            nonlocal steps
            steps += 1
            unfinished = []
            for k, truth in here.truths.items():
                fit = self._fits[k]
                moved = max(fit.correct(here.length, *truth), 1e-300)
                gain = fit.step(strength, self._sweep_limits[k])
                fit.misfit = min(max(_LEAST_MISFIT, gain / moved), 1.0)
                fit.extra_steps += steps > 1
                if not gain <= self._limits[k]:
                    unfinished.append(k)
            stale = [k for k in unfinished if self._fits[k].is_stale or steps % _PATIENCE == 0]
            if stale:
                self._renew(stale, strength, pooled=self._problem.is_pooled and steps < _PATIENCE)
            return self._step(unfinished, strength) if unfinished else None

        start = newton.search_line(self._step(fits, strength))
        return start is not None and newton.minimise(start, propose, _MOST_STEPS).converged

    def _step(self, fits: list[int], strength: float) -> newton.Step[_Reading]:
        """Return these fits' step to their models' solutions. They share each reading of X."""
        moving = [self._fits[k] for k in fits]

        def to(length: float) -> _Reading:
            self._progress(0, 1)
            betas = [fit.partway(length) for fit in self._fits]
            self._read(fits, self._joined(betas))
            scores = self._scores if len(fits) == len(self._scores) else self._scores[fits]
            objective, truths = 0.0, {}
            for k, gradient in zip(fits, column_sums(self._x, scores), strict=True):
                objective += self._fits[k].objective(strength, betas[k], self._deviances[k])
                truths[k] = betas[k], self._deviances[k], gradient[self._places[k]]
            return _Reading(objective, length, truths)

        before = sum(fit.objective(strength, fit.anchor, fit.anchor_deviance) for fit in moving)
        return newton.Step(to, ceiling=before + sum(self._limits[k] for k in fits))

    def _models_hold(self) -> bool:
        """Say whether the steps are so short that reading the rows would hardly correct them."""
        return not self._leaves_out and all(
            fit.misfit * fit.drift < limit / 10
            for fit, limit in zip(self._fits, self._limits, strict=True)
        )

    def _renew(self, fits: list[int], strength: float, *, pooled: bool) -> None:
        """Compute new Hessians where the rows were last read, and solve the models again."""
        problem = self._problem
        if pooled:
            grams = dict(enumerate(problem.pooled_grams(self._curvatures[-1])))
        else:
            grams = {
                k: problem.gram(k, _columns(problem.x, self._fits[k].columns), self._curvatures[k])
                for k in fits
            }
        for k, gram in grams.items():
            self._fits[k].renew(gram)
            self._fits[k].step(strength, self._sweep_limits[k])

    def _read(self, fits: list[int], beta: Floats) -> None:
        """Find these fits' deviances, scores and curvatures. `beta` has a row for every fit."""
        beta = beta[fits]
        used = np.flatnonzero(beta.any(axis=0))
        if 2 * len(used) < len(self.columns):
            eta = linear_predictors(self._problem.x.columns(self.columns[used]), beta[:, used])
        else:
            eta = linear_predictors(self._x, beta)
        found = self._problem.read(np.array(fits), eta, self._scores, self._curvatures)
        self._deviances[fits] = found

    def _check_outside(self, fits: list[int]) -> None:
        """Find how strongly every group pulls on these fits, in their working sets or not."""
        if self._is_exact:
            self._read(fits, self.coefficients())
        # Single precision halves the time of reading a wide X, and is enough to screen by.
        self._note_pulls(fits, column_sums(self._single, self._scores[fits].astype(np.float32)))

    def _note_pulls(self, fits: list[int], gradients: Floats) -> None:
        starts = self._problem.starts
        has_groups = len(self._widths) < starts[-1]
        for k, gradient in zip(fits, gradients, strict=True):
            pulls = np.square(gradient, dtype=float) * self._reach[k]
            self._pulls[k] = np.add.reduceat(pulls, starts[:-1]) if has_groups else pulls

    def _admit(self, strength: float) -> list[int]:
        """Give new working sets to the fits that leave out a group which is due. Return those."""
        if not self._leaves_out:
            return []
        fits = np.flatnonzero(((self._pulls > strength**2) & self._outside).any(axis=1)).tolist()
        if fits:
            if not self._is_exact:
                self._read(fits, self.coefficients())
            self._rebuild(fits, strength)
        return fits

    def _rebuild(self, fits: list[int], strength: float) -> None:
        for k in fits:
            old, whole = self._fits[k], np.zeros((2, self._problem.starts[-1]))
            whole[:, old.columns] = old.beta, old.before
            self._fits[k] = new = self._working_fit(k, whole[0], strength)
            new.before = whole[1, new.columns]
        self._gather()

    def _working_fit(
        self, k: int, beta: Floats, strength: float, gram: Floats | None = None
    ) -> WorkingFit:
        """Model fit k at `beta`, on the groups that are in and on those nearest to entering."""
        problem, widths = self._problem, self._widths
        inside = np.ones(len(widths), np.bool_)
        if problem.alpha and not problem.is_pooled:
            inside = np.logical_or.reduceat(beta != 0, problem.starts[:-1])
            inside[0] = True  # The intercept.
            inside[_strongest(self._pulls[k], widths, inside, strength)] = True
        self._outside[k] = ~inside
        starts = np.append(0, np.cumsum(widths[inside]))
        shifts = np.repeat(problem.starts[:-1][inside] - starts[:-1], widths[inside])
        columns = shifts + np.arange(starts[-1])
        x = _columns(problem.x, columns)
        gram = problem.gram(k, x, self._curvatures[k]) if gram is None else gram
        model = Quadratic(gram, starts, self._metric[k, columns], self._ridge[k, columns])
        gradient = x.transposed_times(self._scores[k])
        return WorkingFit(model, columns, beta[columns], self._deviances[k], gradient)

    @cached_property
    def _single(self) -> SplitMatrix:
        return self._problem.x.mapped(lambda values: values.astype(np.float32))

    @cached_property
    def _x(self) -> SplitMatrix:
        return _columns(self._problem.x, self.columns)

    def _gather(self) -> None:
        """Find the `columns` of all the working sets, and each fit's places among them."""
        used = np.zeros(self._problem.starts[-1], np.bool_)
        for fit in self._fits:
            used[fit.columns] = True
        self.columns, places = np.flatnonzero(used), np.cumsum(used) - 1
        vars(self).pop("_x", None)
        self._places = [places[fit.columns] for fit in self._fits]
        self._cells = np.concatenate(
            [k * len(self.columns) + p for k, p in enumerate(self._places)]
        )
        self._leaves_out = bool(self._outside.any())

    def _joined(self, betas: list[Floats]) -> Floats:
        out = np.zeros((len(betas), len(self.columns)))
        out.put(self._cells, np.concatenate(betas))
        return out


def _tolerances(problem: PenalisedProblem, tolerance: float) -> Floats:
    """Return each fit's tolerance. The last one's path is reported, so it is held to more.

    That costs readings of the rows, except in least squares, so a long table's is held to less.
    """
    tolerances = np.full(len(problem.weights), tolerance)
    is_free = problem.family.is_least_squares
    tolerances[-1] *= 1e-4 if is_free else np.clip(len(problem.y) / 5e4, 1e-3, 1)
    return tolerances.clip(min=FINAL_TOLERANCE)


def _penalties(problem: PenalisedProblem, y_scale: float) -> tuple[Floats, Floats]:
    """Return each fit's `metric` and `ridge`, by which it standardises on its own rows."""
    starts, widths = problem.starts, np.diff(problem.starts)
    if problem.alpha:
        variances = np.maximum(problem.variances(), 1e-9)
    else:
        variances = np.ones((len(problem.weights), starts[-1]))
    if len(widths) < starts[-1]:
        variances = np.repeat(np.add.reduceat(variances, starts[:-1], axis=1), widths, axis=1)
    variances[:, 0] = 0
    ridge = variances * ((1 - problem.alpha) / y_scale / np.repeat(widths, widths))
    return variances * problem.alpha**2, ridge


def _strongest(pulls: Floats, widths: Ints, inside: Bools, strength: float) -> Ints:
    """Return the groups to add to a working set: some to spare, and more where many are due."""
    pulls, size = np.where(inside, -1, pulls), widths[inside].sum()
    due = widths[pulls > strength**2].sum() if strength else 0
    room = _SPARE_COLUMNS + size // 2 + min(due, size)
    near = np.argpartition(-pulls, min(room, len(pulls) - 1))[: room + 1]
    near = near[np.argsort(-pulls[near])]
    return np.asarray(near[: 1 + np.searchsorted(np.cumsum(widths[near]), room)])


def _columns(x: SplitMatrix, columns: Ints) -> SplitMatrix:
    return x if len(columns) == x.shape[1] else x.columns(columns)
