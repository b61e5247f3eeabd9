"""Penalised fits of any family to several sets of rows, which go down the path of λ together.

    min deviance / 2Σw + λ (α Σₖ √(rankₖ) ‖βₖ‖ + ½(1 − α) ‖β‖²)

Each fit solves a quadratic model of its deviance on a working set of groups. One product with X
then gives every fit its true gradient. That corrects the model's Hessian along the last step
(BFGS), so the Hessian is seldom computed anew, and it shows which other groups must join.

Where rows are many, all columns are in the working set, and each fit's Hessian is a sum over the
same few parts of the rows. A Gaussian fit then never reads X again.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

from modelsieve.stats.families import formulas
from modelsieve.stats.families.family import Family
from modelsieve.stats.features import Features, mean_squares, weighted_gram
from modelsieve.stats.kernel import Bools, Floats, Ints, Progress, kernel
from modelsieve.stats.penalised.descent import MAX_SWEEPS, descend
from modelsieve.stats.penalised.quadratic import Quadratic
from modelsieve.stats.training import intercept_only

TUNING_TOLERANCE = 2e-6
"""A fit has converged when its last step gained less than this share of the null deviance."""

FINAL_TOLERANCE = 1e-13
"""About the least that rounding allows."""

MOST_POOLED_COLUMNS = 1500
_SWEEP_TOLERANCE = 1e-3
"""Of that, for one coefficient's update in the quadratic model."""
_LEAST_MISFIT = 1e-3
_MAX_STEPS = 60
_SPARE_COLUMNS = 48


@dataclass(frozen=True)
class Problem:
    """`x` and `starts` are a `Scaled`'s. `weights` has a row for each fit, 0 outside its rows."""

    x: Features
    starts: Ints
    y: Floats
    offset: Floats
    weights: Floats
    family: Family
    alpha: float


def is_pooled(n_rows: int, n_columns: int, family: Family) -> bool:
    """Whether the fits' Hessians are near enough alike to be made from the same parts."""
    rows_needed = n_columns if family.name == "gaussian" else 8 * n_columns
    return n_columns <= MOST_POOLED_COLUMNS and n_rows >= rows_needed


class _Fit:
    """One set of rows' coefficients, and its quadratic model on the working `columns`."""

    def __init__(self, model: Quadratic, columns: Ints, beta: Floats, gradient: Floats) -> None:
        self.model, self.columns, self.beta, self.gradient = model, columns, beta, gradient
        self.before = beta.copy()
        """The solution at the λ before the last."""
        self.anchor, self.anchor_gradient = beta.copy(), gradient.copy()
        """Where the gradient was last the true one."""
        self.extra_steps = 0
        self.misfit = 1.0
        """The gain of the step after the last correction, over that of the move before it."""

    @property
    def drift(self) -> float:
        """δ′Gδ of the move since the anchor."""
        return float((self.beta - self.anchor) @ (self.anchor_gradient - self.gradient))

    def step(self, strength: float, limit: float, ahead: float = 0) -> float:
        """Solve the model, from `ahead` times the last move on. Returns the step's δ′Gδ, or NaN."""
        start, pull, guess = self.beta.copy(), self.gradient.copy(), self.beta
        if ahead:
            guess = start + ahead * (start - self.before)
            guess *= guess * start > 0
            self.before = start
        if not descend(self.model, strength, limit, MAX_SWEEPS, guess, self.beta, self.gradient):
            return np.nan
        return float((self.beta - start) @ (pull - self.gradient))

    def correct(self, gradient: Floats) -> bool:
        """Take in the true gradient. False if the step overshot, and has been halved instead."""
        step = self.beta - self.anchor
        expected, found = self.anchor_gradient - self.gradient, self.anchor_gradient - gradient
        modelled, actual = step @ expected, step @ found
        if modelled > 1e-18 and not actual <= 2 * modelled:
            self.beta -= step / 2
            self.gradient += expected / 2
            return False
        if modelled > 1e-18 and actual > 0.01 * modelled:
            blas.dger(1 / actual, found, found, a=self.model.gram.T, overwrite_a=True)
            blas.dger(-1 / modelled, expected, expected, a=self.model.gram.T, overwrite_a=True)
        self.anchor, self.anchor_gradient, self.gradient = (
            self.beta.copy(),
            gradient.copy(),
            gradient,
        )
        return True

    def relaxed(self, most: int) -> Floats | None:
        """One Newton step from here with no penalty on the groups that are in, if they are few."""
        starts = self.model.starts
        active = np.repeat(np.logical_or.reduceat(self.beta != 0, starts[:-1]), np.diff(starts))
        active[0] = True
        if np.count_nonzero(active) > most:
            return None
        hessian = self.model.gram[active][:, active]
        hessian.flat[:: len(hessian) + 1] *= 1 + 1e-9
        _, step, failed = lapack.dposv(hessian, self.gradient[active])
        beta = self.beta.copy()
        beta[active] += step
        return None if failed else beta


class Path:
    """Starts at the models with no terms, or at `start`. The last fit sets λ's scale."""

    def __init__(
        self,
        problem: Problem,
        progress: Progress,
        tolerance: float = TUNING_TOLERANCE,
        start: Floats | None = None,
    ) -> None:
        self._problem, self._progress = problem, progress
        x, starts, y, family = problem.x, problem.starts, problem.y, problem.family
        self._shares = shares = problem.weights / problem.weights.sum(axis=1, keepdims=True)
        self._widths, self._strengths = np.diff(starts), list[float]()
        self._is_linear = family.name == "gaussian"
        self._is_pooled = is_pooled(len(y), starts[-1], family)
        beta = np.zeros((len(shares), starts[-1]))
        beta[:, 0] = [intercept_only(family, y, each, problem.offset) for each in shares]
        null = max(family.deviance(y, beta[-1, 0] + problem.offset, shares[-1]), 1e-300)
        self._limits = np.full(len(beta), tolerance * null)
        if len(beta) > 1:  # The last fit is the one reported: hold it to more, where that is cheap.
            self._limits[-1] *= 1e-4 if self._is_linear else np.clip(len(y) / 5e4, 1e-3, 1)
        self._limits = np.maximum(self._limits, FINAL_TOLERANCE * null)
        # Each fit standardises by its own rows. glmnet also gives a Gaussian y a variance of 1.
        variances = np.maximum(self._variances(), 1e-9) if problem.alpha else np.ones(beta.shape)
        variances = np.repeat(np.add.reduceat(variances, starts[:-1], axis=1), self._widths, axis=1)
        variances[:, 0] = 0
        self._metric = variances * problem.alpha**2
        self._ridge = variances / np.repeat(self._widths, self._widths) * (1 - problem.alpha)
        self._ridge /= np.sqrt(null) if self._is_linear else 1
        self._reach = np.divide(1, self._metric, out=np.zeros(beta.shape), where=self._metric > 0)
        self._union, self._x_union = np.arange(starts[-1]), x
        self._evaluate(beta if start is None else np.tile(start, (len(beta), 1)))
        self._pulls = self._group_pulls(self._gradients, slice(None))
        self._outside = np.zeros(self._pulls.shape, np.bool_)
        beta = beta if start is None else np.tile(start, (len(beta), 1))
        grams = self._pooled_grams() if self._is_pooled else [None] * len(beta)
        self._fits = [self._rebuilt(k, beta[k], 0, gram) for k, gram in enumerate(grams)]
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
        """A row for each fit."""
        return self._spread([fit.beta for fit in self._fits])

    def relaxed(self, most: int) -> Floats | None:
        """Those of the relaxed fits, unless some fit has more than `most` columns in."""
        betas = []
        for fit in self._fits:
            if (beta := fit.relaxed(most)) is None:
                return None
            betas.append(beta)
        return self._spread(betas)

    def solve(self, strength: float) -> bool:
        """Go on to a smaller λ. False if some fit does not converge there."""
        before, last = [strength, strength, *self._strengths][-2:]
        ahead = min((last - strength) / (before - last), 1.0) if before > last else 1e-300
        self._strengths.append(strength)
        self._admit(strength)
        fits = list(range(len(self._fits)))
        while fits:
            if not self._converge(fits, strength, ahead):
                return False
            if self._outside.any():
                self._check_outside(fits)
            fits, ahead = self._admit(strength), 0
        return True

    def refresh(self) -> None:
        """Compute every Hessian anew."""
        self._evaluate(self._in_union())
        self._rebuild(list(range(len(self._fits))), self._strengths[-1])

    def _converge(self, fits: list[int], strength: float, ahead: float) -> bool:
        limits = self._limits * _SWEEP_TOLERANCE
        gains = [self._fits[k].step(strength, limits[k], ahead) for k in fits]
        self._progress(0, 1)
        solved = not np.isnan(gains).any()
        if self._is_linear or (solved and self._models_hold()):
            return solved
        for steps in range(_MAX_STEPS):
            self._progress(0, 1)
            self._evaluate(self._in_union(), fits)
            gains, stale = [], []
            for k in fits:
                fit, drift = self._fits[k], max(self._fits[k].drift, 1e-300)
                sound = fit.correct(self._gradients[k, self._places[k]])
                gains.append(fit.step(strength, limits[k]) if sound else np.inf)
                fit.misfit = min(max(_LEAST_MISFIT, gains[-1] / drift), 1.0)
                fit.extra_steps += steps > 0
                if fit.extra_steps > 3 + len(fit.columns) / 8 or steps % 8 == 7:
                    stale.append(k)
            fits = [k for k, gain in zip(fits, gains, strict=True) if not gain <= self._limits[k]]
            if not fits:
                return True
            if stale := [k for k in stale if k in fits]:
                self._renew(stale, strength, pooled=self._is_pooled and steps < 7)
        return False

    def _models_hold(self) -> bool:
        """Whether the steps are so short that reading the rows would hardly correct them."""
        doubts = np.array([fit.misfit * fit.drift for fit in self._fits])
        return bool((doubts < self._limits / 10).all()) and not self._outside.any()

    def _renew(self, fits: list[int], strength: float, *, pooled: bool) -> None:
        """New Hessians at the anchors, where the rows were last read, and a step on them."""
        everyone = range(len(self._fits))
        if pooled:
            for fit, gram in zip(self._fits, self._pooled_grams(), strict=True):
                fit.model.gram[:] = gram
        else:
            for k in fits:
                self._fits[k].model.gram[:] = self._gram(k, self._fits[k].columns)
        for k in everyone if pooled else fits:
            fit = self._fits[k]
            fit.gradient = fit.anchor_gradient - fit.model.gram @ (fit.beta - fit.anchor)
            fit.extra_steps = 0
            fit.step(strength, self._limits[k] * _SWEEP_TOLERANCE)

    def _evaluate(self, beta: Floats, fits: list[int] | None = None) -> None:
        """Read the rows: each fit's scores, curvatures and gradient on the working sets' union."""
        problem, family = self._problem, self._problem.family
        if fits is None:
            self._scores, self._curvatures = np.empty((2, *self._shares.shape))
        chosen = np.arange(len(beta)) if fits is None else np.array(fits)
        eta = np.ascontiguousarray(beta[chosen] @ self._x_union)
        given = (family.code, family.theta, problem.y, problem.offset, self._shares)
        _differentiate(*given, chosen, eta, self._scores, self._curvatures)
        self._gradients = np.empty(beta.shape)
        self._gradients[chosen] = eta @ self._x_union.T

    def _check_outside(self, fits: list[int]) -> None:
        """Single precision halves the time of the largest product, and is enough to compare."""
        if self._is_linear:
            self._evaluate(self._in_union(), fits)
        gradients = self._scores[fits].astype(np.float32) @ self._single
        self._pulls[fits] = self._group_pulls(gradients, fits)

    def _group_pulls(self, gradients: Floats, fits: list[int] | slice) -> Floats:
        """The square of the λ at which each group would enter."""
        squares = np.square(gradients, dtype=float, order="C")
        squares *= self._reach[fits]
        if len(self._widths) == squares.shape[1]:
            return squares
        return np.add.reduceat(squares, self._problem.starts[:-1], axis=1)

    def _admit(self, strength: float) -> list[int]:
        """Give new working sets to the fits that leave out a group which belongs in."""
        if not self._outside.any():
            return []
        fits = np.flatnonzero(((self._pulls > strength**2) & self._outside).any(axis=1)).tolist()
        if fits:
            if not self._is_linear:
                self._evaluate(self._in_union(), fits)
            self._rebuild(fits, strength)
        return fits

    def _rebuild(self, fits: list[int], strength: float) -> None:
        beta, before = self.coefficients(), self._spread([fit.before for fit in self._fits])
        for k in fits:
            self._fits[k] = fit = self._rebuilt(k, beta[k], strength)
            fit.before = before[k, fit.columns]
        self._gather()

    def _rebuilt(self, k: int, beta: Floats, strength: float, gram: Floats | None = None) -> _Fit:
        """A fit on the groups that are in, and on those that are nearest to entering."""
        x, widths = self._problem.x, self._widths
        inside = np.ones(len(widths), np.bool_)
        if self._problem.alpha and not self._is_pooled:
            inside = np.logical_or.reduceat(beta != 0, self._problem.starts[:-1])
            inside[0] = True
            inside |= _strongest(np.where(inside, -1, self._pulls[k]), widths, inside, strength)
        self._outside[k] = ~inside
        columns = np.flatnonzero(np.repeat(inside, widths))
        gram = self._gram(k, columns) if gram is None else gram
        starts = np.append(0, np.cumsum(widths[inside]))
        model = Quadratic(gram, starts, self._metric[k, columns], self._ridge[k, columns])
        return _Fit(model, columns, beta[columns], _rows(x, columns) @ self._scores[k])

    def _gram(self, k: int, columns: Ints) -> Floats:
        return weighted_gram(_rows(self._problem.x, columns), self._curvatures[k])

    def _pooled_grams(self) -> list[Floats]:
        """Each fit's Hessian, with the last fit's curvature in every row."""
        x, weights = self._problem.x, self._problem.weights
        totals = weights.sum(axis=1)
        grams = np.zeros((len(weights), x.shape[0], x.shape[0]))
        for rows in self._parts:
            part = weighted_gram(x, self._curvatures[-1] * totals[-1], rows)
            for k in np.flatnonzero(weights[:, rows[0]]):
                grams[k] += part
        return list(grams / totals[:, None, None])

    def _variances(self) -> Floats:
        x, shares = self._problem.x, self._shares
        return np.asarray(mean_squares(x, shares) - (shares @ x.T) ** 2)

    @cached_property
    def _parts(self) -> list[Ints]:
        """The rows, divided by which fits they are in."""
        inside = self._problem.weights > 0
        patterns = np.random.default_rng(0).integers(2**40, size=len(inside)) @ inside
        return [np.flatnonzero(patterns == pattern) for pattern in np.unique(patterns)]

    @cached_property
    def _single(self) -> Features:
        x = self._problem.x.T
        return x.astype(np.float32, "C") if isinstance(x, np.ndarray) else x.tocsr()

    def _gather(self) -> None:
        self._union = np.unique(np.concatenate([fit.columns for fit in self._fits]))
        self._x_union = _rows(self._problem.x, self._union)
        self._places = [np.searchsorted(self._union, fit.columns) for fit in self._fits]

    def _in_union(self) -> Floats:
        beta = np.zeros((len(self._fits), len(self._union)))
        for row, fit, places in zip(beta, self._fits, self._places, strict=True):
            row[places] = fit.beta
        return beta

    def _spread(self, betas: list[Floats]) -> Floats:
        out = np.zeros((len(betas), self._problem.starts[-1]))
        for row, fit, beta in zip(out, self._fits, betas, strict=True):
            row[fit.columns] = beta
        return out


def _strongest(pulls: Floats, widths: Ints, inside: Bools, strength: float) -> Bools:
    """Groups to add: some to spare, and more where many are already due."""
    size = widths[inside].sum()
    due = widths[pulls > strength**2].sum() if strength else 0
    room = _SPARE_COLUMNS + size // 2 + min(due, size)
    near = np.argpartition(-pulls, min(room, len(pulls) - 1))[: room + 1]
    near = near[np.argsort(-pulls[near])]
    chosen = np.zeros(len(pulls), np.bool_)
    chosen[near[: 1 + np.searchsorted(np.cumsum(widths[near]), room)]] = True
    return chosen


def _rows(x: Features, rows: Ints) -> Features:
    return x if len(rows) == x.shape[0] else x[rows]


@kernel("(i8, f8, f8[::1], f8[::1], f8[:, ::1], i8[::1], f8[:, ::1], f8[:, ::1], f8[:, ::1])")
def _differentiate(
    code: int,
    theta: float,
    y: Floats,
    offset: Floats,
    shares: Floats,
    fits: Ints,
    eta: Floats,
    scores: Floats,
    curvatures: Floats,
) -> None:
    """Fill these fits' rows of `scores` and `curvatures`. Their rows of `eta` become scores too."""
    for row, k in enumerate(fits):
        for i in range(len(y)):
            score, curvature = 0.0, 0.0
            if shares[k, i]:
                score, curvature = formulas.score_and_weight(
                    code, theta, y[i], eta[row, i] + offset[i]
                )
            eta[row, i] = scores[k, i] = shares[k, i] * score
            curvatures[k, i] = shares[k, i] * curvature
