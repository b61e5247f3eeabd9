"""Fitting a generalised linear model by iteratively reweighted least squares.

Each iteration regresses the working response on X, and moves η toward the fitted values for as
long as the deviance falls. The steps are Newton's, since Fisher's scoring may crawl or cycle where
the family fits badly. One last regression gives the expected information, which R reports.

Separation shows in those steps. A step's weighted residuals r satisfy Xᵀr = 0, and if each has the
sign of its row's y − μ, finite estimates exist (Stiemke's lemma). So under separation every step
must move some row by a whole working residual, however little the likelihood still gains: the
steps stall at a fixed size instead of vanishing. The estimates are then Firth's.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from modelsieve.stats.families import newton
from modelsieve.stats.families.family import Evaluation, Family
from modelsieve.stats.families.firth import fit_firth
from modelsieve.stats.families.glm import Glm, GlmFit, Regression, Sweep
from modelsieve.stats.kernel import Bools, Floats, Progress, no_progress
from modelsieve.stats.linear.data import ArrayFill, Data, sample_rows
from modelsieve.stats.linear.least_squares import Solution, reduce
from modelsieve.stats.linear.products import fitted_and_gradient, fitted_values

# These are changes in η, relative to 1 + |η|. With many rows a step leaves about the square of its
# size, so a tall table may stop far sooner, and the pilot that starts it sooner still.
_TOLERANCE, _TALL_TOLERANCE, _PILOT_TOLERANCE = 1e-9, 4e-4, 0.03
_PILOT_STEPS = 15
"""A rough fit that takes more is running away, which changes no prediction."""
_RUNAWAY = 1e-3
_TALL = 100_000
_PILOT_CELLS = 4_000_000
_NO_GAIN = 1e-9
"""A fall in deviance that is too small to matter, for rows of weight 1."""


class _Point(NamedTuple):
    eta: Floats
    rows: Evaluation

    @property
    def objective(self) -> float:
        return self.rows.objective


def fit_glm(
    data: Data,
    y: Floats,
    family: Family,
    *,
    offset: Floats | None = None,
    start: Floats | None = None,
    sweep: Sweep | None = None,
    estimate_theta: bool = True,
    firth: bool = True,
    roughly: bool = False,
    progress: Progress = no_progress,
) -> GlmFit:
    """Fit y on the X of `data`, whose weights are the prior weights. A weight may be 0.

    `start` is a guess at η, such as a similar model's. Without `firth` a separated fit is left
    where it stalled: its deviance is then the least that can be reached, and its estimates mean
    nothing. A fit made `roughly` is close enough to predict by, in about half the steps.
    """
    glm = _glm(family, data, y, offset, sweep, progress)
    # Only Newton's own steps leave so little, and a family that is not convex takes others.
    tolerance = _TALL_TOLERANCE if data.n_rows >= _TALL and family.is_convex else _TOLERANCE
    tolerance = _PILOT_TOLERANCE if roughly else tolerance
    return _fit(glm, start, tolerance, estimate_theta=estimate_theta, firth=firth)


def refit_glm(
    fit: GlmFit, data: Data, y: Floats, offset: Floats | None, progress: Progress
) -> GlmFit:
    """Fit the same model on some of its rows. Where all of them are separated, so are any."""
    if not fit.separated:
        return fit_glm(data, y, fit.family, offset=offset, start=fit.eta, progress=progress)
    glm = _glm(fit.family, data, y, offset, None, progress)
    errors, weights = fit.family.working(y, fit.eta, data.weights)
    return fit_firth(glm, glm.regress(fit.eta, 0 * errors, weights).eta)


class _Intercept(NamedTuple):
    """An _Intercept is a value of it, with the deviance there and Newton's step from there."""

    value: float
    objective: float
    step: float


def intercept_only(family: Family, y: Floats, weights: Floats, offset: Floats) -> float:
    """Return the intercept of a model with no terms. It is finite even where y never varies."""
    level, counted = family.level(y, weights, offset), weights > 0
    if not family.has_intercept or any(rows[counted].all() for rows in family.at_bounds(y)):
        return level
    if family.has_mean and family.is_convex and offset.min() == offset.max():
        # Every row's mean is then that of y.
        return float(family.linear(weights @ y / weights.sum()) - offset[0])
    targets = family.targets(y, weights)

    def at(value: float) -> _Intercept:
        rows = family.evaluate(targets, value + offset)
        return _Intercept(value, rows.objective, rows.score.sum() / rows.curvature.sum())

    def propose(here: _Intercept) -> newton.Step[_Intercept] | None:
        if family.relative_changes(np.array(here.value), np.array(here.step)) < 1e-6:
            return None
        return newton.Step(lambda length: at(here.value + length * here.step), here.objective)

    last = newton.minimise(at(level), propose).point
    return float(last.value + last.step)


def _glm(
    family: Family,
    data: Data,
    y: Floats,
    offset: Floats | None,
    sweep: Sweep | None,
    progress: Progress,
) -> Glm:
    offset = np.zeros(len(y)) if offset is None else offset
    return Glm(family, data, y, offset, sweep, lambda _, __: progress(0, 1))


def _fit(
    glm: Glm, start: Floats | None, tolerance: float, *, estimate_theta: bool, firth: bool
) -> GlmFit:
    family, y, prior = glm.family, glm.y, glm.data.weights
    guess = _pilot(glm) if tolerance == _TALL_TOLERANCE else None
    if guess is None:
        guess = glm.score_from(family.start(y, prior) if start is None else start).eta
    fit = _Maximiser(glm, tolerance, estimate_theta).run(guess)
    if not (fit.separated and firth):
        return fit
    glm = glm.with_family(fit.family)
    finite = fit_firth(glm, glm.score_from(family.start(y, prior)).eta)
    return replace(finite, certain=fit.certain, runaway=fit.runaway)


class _Maximiser:
    """Proposes Newton's steps, until they vanish or stall."""

    def __init__(self, glm: Glm, tolerance: float, estimate_theta: bool) -> None:
        self._glm, self._tolerance = glm, tolerance
        self._estimates_theta = estimate_theta and glm.family.has_theta
        self._counted = glm.targets.prior > 0
        self._mean_weight = float(glm.targets.prior.mean())
        self._regressions: list[Regression] = []
        self._change = np.inf
        self._runs_away = False

    def run(self, guess: Floats) -> GlmFit:
        most = _PILOT_STEPS if self._tolerance == _PILOT_TOLERANCE else None
        found = newton.minimise(self._tempered(guess), self._propose, most)
        glm, last = self._glm, self._regressions[-1]
        if not found.converged:
            return glm.fit_of(last._replace(eta=found.point.eta), found.steps, converged=False)
        if self._runs_away:
            return self._separated(glm.fit_of(last, found.steps, converged=True), found.point)
        if not glm.family.is_canonical:
            last = glm.score_from(last.eta)
        return glm.fit_of(last, found.steps, converged=True)

    @property
    def _no_gain(self) -> float:
        return _NO_GAIN * self._mean_weight * self._glm.family.deviance_unit

    def _at(self, eta: Floats) -> _Point:
        return _Point(eta, self._glm.family.evaluate(self._glm.targets, eta))

    def _step(self, here: _Point, move: Floats) -> newton.Step[_Point]:
        ceiling = here.objective + 1e-12 * abs(here.objective) + self._no_gain
        return newton.Step(lambda length: self._at(here.eta + length * move), ceiling)

    def _tempered(self, guess: Floats) -> _Point:
        """Draw a guess toward the model with no terms, until it is no worse than that."""
        glm = self._glm
        level = glm.family.level(glm.y, glm.targets.prior, glm.offset) if glm.data.intercept else 0
        null = self._at(level + glm.offset)
        return newton.search_line(self._step(null, guess - null.eta)) or null

    def _propose(self, here: _Point) -> newton.Step[_Point] | None:
        glm, is_settled = self._glm, True
        if self._estimates_theta:
            family = glm.family.with_theta(glm.y, here.eta, glm.data.weights)
            is_settled = abs(glm.family.theta / family.theta - 1) < max(self._tolerance, 1e-6)
            glm = self._glm = glm.with_family(family)
            here = self._at(here.eta)
        regression = glm.regress(here.eta, *glm.family.working_at(here.rows))
        self._regressions = [*self._regressions[-1:], regression]
        move, last_change = regression.eta - here.eta, self._change
        changes = glm.family.relative_changes(here.eta, move)
        self._change = changes.max(where=self._counted, initial=0)
        if self._change > 0.7 * last_change and here.rows.score @ move < self._no_gain:
            self._runs_away = self._change >= _RUNAWAY and glm.family.may_separate
            return None
        if self._change < self._tolerance and is_settled:
            return None
        return self._step(here, move)

    def _separated(self, fit: GlmFit, stalled: _Point) -> GlmFit:
        """Add to a stalled fit which rows and columns were running away."""
        glm, move = self._glm, fit.eta - stalled.eta
        is_moving = glm.family.relative_changes(stalled.eta, move) > _RUNAWAY / 10
        is_exact = np.abs(stalled.rows.score) <= 1e-6 * glm.targets.prior
        certain = np.sign(move).astype(np.int64) * (is_moving & is_exact)
        runaway = _runaway(glm, *(regression.solution for regression in self._regressions))
        if certain[self._counted].all() and (alone := _separate_alone(glm)).any():
            runaway = alone
        return replace(fit, certain=certain, runaway=runaway)


def _runaway(glm: Glm, before: Solution, after: Solution) -> Bools:
    """Mark the columns whose coefficients were still moving η when the likelihood had stalled."""
    first, moved = int(after.intercept), np.zeros(len(after.kept))
    moved[after.kept] += after.coefficients
    moved[before.kept] -= before.coefficients
    sizes = np.abs(moved[first:]) * reduce(glm.data, glm.progress).spread[first:-1]
    return np.asarray(sizes > 1e-3 * sizes.max(initial=0.0))


def _separate_alone(glm: Glm) -> Bools:
    """Mark the columns in which every event lies to one side of every non-event.

    Beside such a column every coefficient runs away, though no other is to blame.
    """
    alone, bounds = np.zeros(glm.data.n_columns, bool), glm.family.at_bounds(glm.y)
    if len(bounds) < 2:
        return alone
    data = glm.data.uncoded
    low, high = np.full((2, data.n_columns), np.inf), np.full((2, data.n_columns), -np.inf)
    for rows, block in data.blocks(glm.progress):
        for side, excluded in enumerate(bounds):
            x = block[~excluded[rows], int(data.intercept) : -1]
            low[side] = np.minimum(low[side], x.min(axis=0, initial=np.inf))
            high[side] = np.maximum(high[side], x.max(axis=0, initial=-np.inf))
    alone[glm.data.uncoded_columns] = (high[0] < low[1]) | (high[1] < low[0])
    return alone


def _pilot(glm: Glm) -> Floats | None:
    """Return a close η for a tall table, from a fit to some of its rows.

    That fit's XᵀWX is near enough to the whole table's to step with, and a step then takes only
    one pass, for Xβ and Xᵀr. Usually one full iteration is left, to confirm the result.
    """
    data, y, prior = glm.data, glm.y, glm.targets.prior
    size = min(data.n_rows // 12, _PILOT_CELLS // (data.n_columns + 1))
    is_plain = glm.sweep is None and not data.is_coded
    if not is_plain or size < 50 * (data.n_columns + 1):
        return None
    some, x = sample_rows(data, size, glm.family.lines)
    if not prior[some].any():
        return None
    sample = Data(
        len(x), data.n_columns, ArrayFill(list(x.T), np.zeros(len(x))), prior[some], data.intercept
    )
    small = Glm(glm.family, sample, y[some], glm.offset[some], None, glm.progress)
    fit = _fit(small, None, _PILOT_TOLERANCE, estimate_theta=True, firth=True)

    def scores(rows: slice, fitted: Floats) -> Floats:
        if glm.family.couples_rows:
            return coupled_scores[rows]
        targets = fit.family.targets(y[rows], prior[rows])
        return fit.family.evaluate(targets, fitted + glm.offset[rows]).score

    solution, change = fit.solution, 1.0
    while change > 4 * _TALL_TOLERANCE:
        glm.progress(0, 1)
        if glm.family.couples_rows:  # Each score needs every row's η, which takes one more pass.
            eta = fitted_values(data, solution)[0] + glm.offset
            coupled_scores = glm.family.evaluate(glm.targets, eta).score
        fitted, gradient = fitted_and_gradient(data, solution, scores)
        step = solution.r_inverse @ (gradient @ solution.r_inverse) * len(some) / len(y)
        solution = replace(solution, shifted=solution.shifted + step)
        move = fitted_values(sample, solution)[0] - fitted[some]
        changes = fit.family.relative_changes(fitted[some] + small.offset, move)
        last_change, change = change, changes.max()
        if not change < last_change / 2:  # The sample's XᵀWX is too far from the table's.
            return fitted + glm.offset
    return fitted_values(data, solution)[0] + glm.offset
