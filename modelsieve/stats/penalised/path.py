"""Penalised fits of any family to several sets of rows, which go down the path of λ together.

Each fit solves a quadratic model of its deviance on a working set of groups. One product with X
then gives every fit its true gradient, which corrects its model and shows which groups must join.

Where rows are many, all columns are in the working set, and each fit's Hessian is a sum over the
same few parts of the rows. A Gaussian fit then never reads X again.
"""

import math
from functools import cached_property

import numpy as np

from modelsieve.stats.families.irls import intercept_only
from modelsieve.stats.kernel import Bools, Floats, Ints, Progress
from modelsieve.stats.linear.matrix import SplitMatrix
from modelsieve.stats.penalised.problem import PenalisedProblem, column_sums, linear_predictors
from modelsieve.stats.penalised.quadratic import Quadratic
from modelsieve.stats.penalised.working import WorkingFit

TUNING_TOLERANCE = 2e-6
"""A fit has converged when its last step gained less than this share of the null deviance."""

FINAL_TOLERANCE = 1e-13
"""About the least that rounding allows."""

_SWEEP_TOLERANCE = 1e-3
"""Of that, for one coefficient's update in the quadratic model."""
_LEAST_MISFIT = 1e-3
_MAX_STEPS = 60
_SPARE_COLUMNS = 48


class Path:
    """Starts at the models with no terms, or at `start`. The last fit sets λ's scale."""

    columns: Ints
    """Those in any fit's working set."""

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
        self._is_linear = family.name == "gaussian"
        self._is_pooled = problem.is_pooled
        beta = np.zeros((len(shares), starts[-1]))
        beta[:, 0] = [intercept_only(family, y, each, problem.offset) for each in shares]
        null = max(family.deviance(y, beta[-1, 0] + problem.offset, shares[-1]), 1e-300)
        self._limits = np.full(len(beta), tolerance * null)
        if len(beta) > 1:  # The last fit is the one reported: hold it to more, where that is cheap.
            self._limits[-1] *= 1e-4 if self._is_linear else np.clip(len(y) / 5e4, 1e-3, 1)
        self._limits = np.maximum(self._limits, FINAL_TOLERANCE * null)
        self._sweep_limits = (self._limits * _SWEEP_TOLERANCE).tolist()
        # glmnet gives a Gaussian y a variance of 1, which moves the ridge part alone.
        self._metric, self._ridge = _penalties(problem, np.sqrt(null) if self._is_linear else 1)
        self._reach = np.divide(1, self._metric, out=np.zeros(beta.shape), where=self._metric > 0)
        self._scores, self._curvatures = np.empty((2, *shares.shape))
        self._everyone = everyone = list(range(len(beta)))
        self._pulls = np.zeros((len(beta), len(self._widths)))
        """The square of the λ at which each group would enter."""
        self._outside = np.zeros(self._pulls.shape, np.bool_)
        self.columns = np.arange(starts[-1])
        if start is not None:
            beta[:] = start
        self._read(everyone, beta)
        self._note_pulls(everyone, self._gradients(everyone))
        grams = problem.pooled_grams(self._curvatures[-1]) if self._is_pooled else None
        self._fits = [
            self._working_fit(k, beta[k], 0, None if grams is None else grams[k]) for k in everyone
        ]
        self._gather()

    def largest_lambda(self) -> float:
        """Before any `solve`, the least λ at which the last fit has no terms. Ridge has none such,
        and gives the λ that leaves it a hundredth of each coefficient at most.
        """
        if self._problem.alpha:
            return max(float(np.sqrt(self._pulls[-1].max())) * (1 + 1e-9), 1e-300)
        model = self._fits[-1].model
        return 100 * float(np.max(model.gram.diagonal()[1:] / model.ridge[1:], initial=1e-300))

    def coefficients(self) -> Floats:
        """Of the `columns`, with a row for each fit."""
        return self._joined([fit.beta for fit in self._fits])

    def whole(self, beta: Floats) -> Floats:
        """From coefficients of the `columns` to those of all."""
        out = np.zeros((*beta.shape[:-1], self._problem.starts[-1]))
        out[..., self.columns] = beta
        return out

    def relaxed(self, most: int) -> Floats | None:
        """The relaxed fits' coefficients, unless some fit has more than `most` columns in."""
        betas = []
        for fit in self._fits:
            if (beta := fit.relaxed(most)) is None:
                return None
            betas.append(beta)
        return self._joined(betas)

    def solve(self, strength: float) -> bool:
        """Go on to a smaller λ. False if some fit does not converge there."""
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
        limits = self._sweep_limits
        solved = not math.isnan(sum([self._fits[k].step(strength, limits[k], ahead) for k in fits]))
        self._progress(0, 1)
        if self._is_linear or (solved and self._models_hold()):
            return solved
        for steps in range(_MAX_STEPS):
            self._progress(0, 1)
            self._read(fits, self.coefficients())
            unfinished, stale = [], []
            for k, gradient in zip(fits, self._gradients(fits), strict=True):
                fit, drift = self._fits[k], max(self._fits[k].drift, 1e-300)
                is_short = fit.correct(gradient[self._places[k]])
                gain = fit.step(strength, limits[k]) if is_short else np.inf
                fit.misfit = min(max(_LEAST_MISFIT, gain / drift), 1.0)
                fit.extra_steps += steps > 0
                if not gain <= self._limits[k]:
                    unfinished.append(k)
                    if fit.extra_steps > 3 + len(fit.columns) / 8 or steps % 8 == 7:
                        stale.append(k)
            if not (fits := unfinished):
                return True
            if stale:
                self._renew(stale, strength, pooled=self._is_pooled and steps < 7)
        return False

    def _models_hold(self) -> bool:
        """Whether the steps are so short that reading the rows would hardly correct them."""
        return not self._leaves_out and all(
            fit.misfit * fit.drift < limit / 10
            for fit, limit in zip(self._fits, self._limits, strict=True)
        )

    def _renew(self, fits: list[int], strength: float, *, pooled: bool) -> None:
        """New Hessians at the anchors, where the rows were last read, and a step on them."""
        if pooled:
            grams = dict(enumerate(self._problem.pooled_grams(self._curvatures[-1])))
        else:
            grams = {
                k: self._gram(k, _columns(self._problem.x, self._fits[k].columns)) for k in fits
            }
        for k, gram in grams.items():
            self._fits[k].renew(gram)
            self._fits[k].step(strength, self._sweep_limits[k])

    def _read(self, fits: list[int], beta: Floats) -> None:
        """Find these fits' scores and curvatures in each row."""
        used = np.flatnonzero((beta := beta[fits]).any(axis=0))
        if 2 * len(used) < len(self.columns):
            eta = linear_predictors(self._problem.x.columns(self.columns[used]), beta[:, used])
        else:
            eta = linear_predictors(self._x, beta)
        self._problem.read(np.array(fits), eta, self._scores, self._curvatures)

    def _gradients(self, fits: list[int]) -> Floats:
        scores = self._scores if len(fits) == len(self._scores) else self._scores[fits]
        return column_sums(self._x, scores)

    def _check_outside(self, fits: list[int]) -> None:
        if self._is_linear:
            self._read(fits, self.coefficients())
        # Single precision halves the time of reading a wide X, and is enough to screen by.
        scores = self._scores[fits].astype(np.float32)
        self._note_pulls(fits, column_sums(self._single, scores))

    def _note_pulls(self, fits: list[int], gradients: Floats) -> None:
        starts = self._problem.starts
        has_groups = len(self._widths) < starts[-1]
        for k, gradient in zip(fits, gradients, strict=True):
            pulls = np.square(gradient, dtype=float) * self._reach[k]
            self._pulls[k] = np.add.reduceat(pulls, starts[:-1]) if has_groups else pulls

    def _admit(self, strength: float) -> list[int]:
        """Give new working sets to the fits that leave out a group which belongs in."""
        if not self._leaves_out:
            return []
        fits = np.flatnonzero(((self._pulls > strength**2) & self._outside).any(axis=1)).tolist()
        if fits:
            if not self._is_linear:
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
        """On the groups that are in, and on those that are nearest to entering."""
        problem, widths = self._problem, self._widths
        inside = np.ones(len(widths), np.bool_)
        if problem.alpha and not self._is_pooled:
            inside = np.logical_or.reduceat(beta != 0, problem.starts[:-1])
            inside[0] = True  # The intercept.
            inside[_strongest(np.where(inside, -1, self._pulls[k]), widths, inside, strength)] = (
                True
            )
        self._outside[k] = ~inside
        starts = np.append(0, np.cumsum(own := widths[inside]))
        columns = np.repeat(problem.starts[:-1][inside] - starts[:-1], own) + np.arange(starts[-1])
        x = _columns(problem.x, columns)
        gram = self._gram(k, x) if gram is None else gram
        model = Quadratic(gram, starts, self._metric[k, columns], self._ridge[k, columns])
        return WorkingFit(model, columns, beta[columns], x.transposed_times(self._scores[k]))

    def _gram(self, k: int, x: SplitMatrix) -> Floats:
        return x.gram(self._curvatures[k])

    @cached_property
    def _single(self) -> SplitMatrix:
        return self._problem.x.mapped(lambda values: values.astype(np.float32))

    @cached_property
    def _x(self) -> SplitMatrix:
        return _columns(self._problem.x, self.columns)

    def _gather(self) -> None:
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


def _penalties(problem: PenalisedProblem, y_scale: float) -> tuple[Floats, Floats]:
    """Each fit's `metric` and `ridge`, by which it standardises on its own rows."""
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
    """Groups to add: some to spare, and more where many are already due."""
    size = widths[inside].sum()
    due = widths[pulls > strength**2].sum() if strength else 0
    room = _SPARE_COLUMNS + size // 2 + min(due, size)
    near = np.argpartition(-pulls, min(room, len(pulls) - 1))[: room + 1]
    near = near[np.argsort(-pulls[near])]
    return near[: 1 + np.searchsorted(np.cumsum(widths[near]), room)]


def _columns(x: SplitMatrix, columns: Ints) -> SplitMatrix:
    return x if len(columns) == x.shape[1] else x.columns(columns)
