"""Fitting a generalised linear model by iteratively reweighted least squares.

Each iteration regresses the working response on X, and moves η toward the fitted values for as
long as the deviance falls. The steps are Newton's, since Fisher's scoring may crawl or cycle where
the family fits badly. One last regression gives the expected information, which R reports.

Separation shows in those steps. A step's weighted residuals r satisfy Xᵀr = 0, and if each has the
sign of its row's y − μ, finite estimates exist (Stiemke's lemma). So under separation every step
must move some row by a whole working residual, however little the likelihood still gains: the
steps stall at a fixed size instead of vanishing. The estimates are then Firth's, which maximise
the likelihood times Jeffreys' prior, and are always finite.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from modelsieve.stats.families.family import Family
from modelsieve.stats.kernel import Bools, Floats, Progress, no_progress
from modelsieve.stats.linear.basis import Basis
from modelsieve.stats.linear.data import Columns, Data
from modelsieve.stats.linear.least_squares import Solution, Triangle, reduce, solve
from modelsieve.stats.linear.products import fitted_and_gradient, fitted_values, with_response
from modelsieve.stats.linear.sample import sample_rows

MAX_ITERATIONS = 200
_MAX_HALVINGS = 40
# Changes in η, relative to 1 + |η|. With many rows a step leaves about the square of its size.
_TOLERANCE, _TALL_TOLERANCE, _RUNAWAY = 1e-9, 4e-4, 1e-3
_TALL = 100_000
_PILOT_CELLS, _PILOT_TOLERANCE, _LAST_STEP = 4_000_000, 0.03, 4
_NO_GAIN = 1e-9
_SECANT_CELLS = 3_000_000

Sweep = Callable[[Data], Data]
"""Removes absorbed effects from X and y, under the data's weights."""


@dataclass(frozen=True)
class GlmFit:
    """`solution` is the last weighted regression, of `working`, whose `triangle` has every column.

    So it has the coefficients, what is aliased, and (XᵀWX)⁻¹. `family` has the estimated θ.
    Under separation the fit is Firth's: `certain` marks the rows whose means maximum likelihood
    would drive to 0 or 1, and `runaway` the columns of X whose coefficients it would drive to ±∞.
    """

    family: Family
    solution: Solution
    triangle: Triangle
    working: Data
    eta: Floats
    deviance: float
    iterations: int
    converged: bool
    certain: Bools | None = None
    runaway: Bools | None = None

    @property
    def separated(self) -> bool:
        return self.certain is not None


class _Step(NamedTuple):
    """One weighted regression, and the η that it proposes."""

    working: Data
    triangle: Triangle
    solution: Solution
    eta: Floats


@dataclass(frozen=True)
class _Problem:
    data: Data
    y: Floats
    offset: Floats | float
    sweep: Sweep | None
    heartbeat: Progress
    tolerance: float

    def regress(self, eta: Floats, errors: Floats, weights: Floats) -> _Step:
        target = eta + errors
        working = replace(with_response(self.data, target - self.offset), weights=weights)
        if self.sweep is not None:
            working = self.sweep(working)
        triangle = reduce(working, self.heartbeat)
        solution = solve(triangle)
        fitted, response = fitted_values(working, solution)
        fitted += self.offset if self.sweep is None else target - response
        return _Step(working, triangle, solution, fitted)

    def deviance(self, family: Family, eta: Floats) -> float:
        return family.deviance(self.y, eta, self.data.weights)

    @cached_property
    def no_gain(self) -> float:
        """A fall in deviance that is too small to matter."""
        return _NO_GAIN * (1.0 if self.data.weights is None else float(self.data.weights.mean()))

    def descend(
        self, family: Family, eta: Floats, deviance: float | None, move: Floats
    ) -> tuple[Floats, float]:
        """The first of η + move, η + move/2, ... whose deviance is no higher, with its own."""
        deviance = self.deviance(family, eta) if deviance is None else deviance
        for _ in range(_MAX_HALVINGS):
            lower = self.deviance(family, moved := eta + move)
            if lower <= deviance * (1 + 1e-12) + self.no_gain:
                return moved, lower
            move = move / 2
        return eta, deviance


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
    progress: Progress = no_progress,
) -> GlmFit:
    """Fit y on the X of `data`, whose weights are the prior weights. A weight may be 0.

    `start` is a guess at η, such as a similar model's. Without `firth` a separated fit is left
    where it stalled: its deviance is then the least that can be reached, and its estimates mean
    nothing.
    """
    offsets = 0.0 if offset is None else offset
    tolerance = _TALL_TOLERANCE if data.n_rows >= _TALL else _TOLERANCE
    problem = _Problem(data, y, offsets, sweep, lambda _, __: progress(0, 1), tolerance)
    return _fit(problem, family, start, estimate_theta=estimate_theta, firth=firth)


def refit_glm(
    fit: GlmFit, data: Data, y: Floats, offset: Floats | None, progress: Progress
) -> GlmFit:
    """The same model on some of its rows. Where all of them are separated, so are any."""
    if not fit.separated:
        return fit_glm(data, y, fit.family, offset=offset, start=fit.eta, progress=progress)
    offsets = 0.0 if offset is None else offset
    problem = _Problem(data, y, offsets, None, lambda _, __: progress(0, 1), _TOLERANCE)
    weights = fit.family.working(y, fit.eta, data.weights)[1]
    return _maximise_penalised(problem, fit.family, problem.regress(fit.eta, 0 * y, weights).eta)


def _fit(
    problem: _Problem, family: Family, start: Floats | None, *, estimate_theta: bool, firth: bool
) -> GlmFit:
    data, y = problem.data, problem.y
    roughly = problem.tolerance >= _TALL_TOLERANCE and problem.sweep is None and not data.is_coded
    guess = _pilot(problem, family) if roughly else None
    if guess is None:
        eta = family.start(y, data.weights) if start is None else start
        guess = _tempered(
            problem, family, problem.regress(eta, *family.working(y, eta, data.weights)).eta
        )
    fit = _maximise(problem, family, guess, estimate_theta)
    if not (fit.separated and firth):
        return fit
    eta = family.start(y, data.weights)
    eta = problem.regress(eta, *fit.family.working(y, eta, data.weights)).eta
    finite = _maximise_penalised(problem, fit.family, eta)
    return replace(finite, certain=fit.certain, runaway=fit.runaway)


def _pilot(problem: _Problem, family: Family) -> Floats | None:
    """A close η for a tall table, from a fit to some of its rows.

    That fit's XᵀWX is near enough to the whole table's to step with, and a step then takes only
    one pass, for Xβ and Xᵀr. Usually one full iteration is left, to confirm the result.
    """
    data, y = problem.data, problem.y
    size = min(data.n_rows // 12, _PILOT_CELLS // (data.n_columns + 1))
    if size < 50 * (data.n_columns + 1):
        return None
    some, x = sample_rows(data, size)
    weights = None if data.weights is None else data.weights[some]
    if weights is not None and not weights.any():
        return None
    offset = problem.offset[some] if isinstance(problem.offset, np.ndarray) else 0.0
    sample = Data(len(x), data.n_columns, Columns(list(x.T), y[some]), weights, data.intercept)
    small = _Problem(sample, y[some], offset, None, problem.heartbeat, _PILOT_TOLERANCE)
    fit = _fit(small, family, None, estimate_theta=True, firth=True)
    solution, offsets = fit.solution, np.broadcast_to(problem.offset, y.shape)

    def scores(rows: slice, fitted: Floats) -> Floats:
        prior = None if data.weights is None else data.weights[rows]
        errors, own = fit.family.working(y[rows], fitted + offsets[rows], prior)
        return errors * own

    last_change = 1.0
    while last_change > _LAST_STEP * problem.tolerance:
        problem.heartbeat(0, 1)
        fitted, gradient = fitted_and_gradient(data, solution, scores)
        step = solution.r_inverse @ (gradient @ solution.r_inverse) * len(some) / len(y)
        solution = replace(solution, shifted=solution.shifted + step)
        before = fitted[some]
        move = fitted_values(sample, solution)[0] - before
        if not (change := _changes(before + offset, move).max()) < last_change / 2:
            return _tempered(problem, family, fitted + problem.offset)
        last_change = change
    return fitted_values(data, solution)[0] + problem.offset


def _changes(eta: Floats, move: Floats) -> Floats:
    return np.asarray(np.abs(move) / (1 + np.abs(eta)))


def _tempered(problem: _Problem, family: Family, guess: Floats) -> Floats:
    """An η that the model can give, halved until it is no worse than having no terms."""
    y, prior = problem.y, problem.data.weights
    eta = np.zeros(len(y)) + problem.offset
    if problem.data.intercept:
        size = len(y) if prior is None else np.count_nonzero(prior)
        level = family.start(np.array([np.average(y, weights=prior)]), np.array([size]))
        eta += level - np.average(eta, weights=prior)
    return problem.descend(family, eta, None, guess - eta)[0]


def _maximise(problem: _Problem, family: Family, eta: Floats, estimate_theta: bool) -> GlmFit:
    y, prior = problem.y, problem.data.weights
    counted = slice(None) if prior is None else prior > 0
    deviance: float | None = None
    tolerance, last_change, before = problem.tolerance, np.inf, None
    for iteration in range(1, MAX_ITERATIONS + 1):
        theta = family.theta
        if estimate_theta and family.name == "negative_binomial":
            family, deviance = family.with_theta(y, eta, prior), None
        errors, weights = family.working(y, eta, prior, observed=True)
        step = problem.regress(eta, errors, weights)
        move = step.eta - eta
        changes = _changes(eta, move)
        change = changes[counted].max()
        settled = abs(theta / family.theta - 1) < max(tolerance, 1e-6)
        stalled = change > 0.7 * last_change and weights @ move**2 < problem.no_gain
        if (change < tolerance and settled) or stalled:
            if not stalled or change < _RUNAWAY or family.has_dispersion:
                if not family.is_canonical:
                    step = problem.regress(step.eta, *family.working(y, step.eta, prior))
                return _finished(problem, family, step, iteration, converged=True)
            fit = _finished(problem, family, step, iteration, converged=True)
            certain = (changes > _RUNAWAY / 10) & (np.abs(y - family.mean(step.eta)) < 1e-6)
            assert before is not None
            runaway = _runaway(problem, before, step)
            if family.name == "binomial" and (alone := _separate_alone(problem)).any():
                runaway = alone if certain[counted].all() else runaway
            return replace(fit, certain=certain, runaway=runaway)
        eta, deviance = problem.descend(family, eta, deviance, move)
        before, last_change = step, change
    return _finished(problem, family, step._replace(eta=eta), MAX_ITERATIONS, converged=False)


class _Point(NamedTuple):
    """Firth's objective at an η, with the regression that gave its determinant."""

    eta: Floats
    objective: float
    step: _Step


def _maximise_penalised(problem: _Problem, family: Family, eta: Floats) -> GlmFit:
    """Minimise deviance − log det XᵀWX, which adds h/2 · d(log w)/dη to each row's score.

    Along a separating direction the prior cancels most of the likelihood's curvature, so IRLS alone
    would crawl. Its step is corrected by the last few, as in L-BFGS.
    """
    y, prior = problem.y, problem.data.weights

    def assess(eta: Floats) -> _Point:
        step = problem.regress(eta, *family.working(y, eta, prior))
        log_det = 2 * float(np.log(np.abs(step.solution.r.diagonal())).sum())
        return _Point(eta, problem.deviance(family, eta) - log_det, step)

    here, before = assess(eta), None
    secants: deque[_Secant] = deque(maxlen=int(np.clip(_SECANT_CELLS // len(y), 3, 30)))
    for iteration in range(1, MAX_ITERATIONS + 1):  # noqa: B007
        eta = here.eta
        leverage = Basis(here.step.working, here.step.solution).leverage(problem.heartbeat)
        errors, weights = family.working(y, eta, prior)
        above, below = (family.working(y, eta + shift)[1] for shift in (1e-5, -1e-5))
        scores = errors * weights + leverage / 2 * np.log(above / below) / 2e-5
        flat = False
        if before is not None:
            secant = _Secant(eta - before[0], before[1] - scores)
            if not (flat := bool(secant.move @ secant.fall <= 0)):
                secants.append(secant)
        # The prior acts as h more rows, so it adds curvature too.
        curvature = weights + leverage * (above + below) / 2
        move = _quasi_newton(problem, scores, curvature, secants)
        if converged := bool(scores @ move < 1e-13):
            break
        lower = _line_search(assess, here, move, extend=flat)
        if lower is None and not secants:  # Rounding hides what is left to gain.
            converged = bool(scores @ move < 1e-6)
            break
        if lower is None:
            secants.clear()
        before, here = lower and (eta, scores), lower or here
    # Regressing η itself gives its coefficients, with the information that belongs to them.
    errors, weights = family.working(y, eta, prior)
    exact, step = problem.regress(eta, 0 * errors, weights), problem.regress(eta, errors, weights)
    solution = replace(exact.solution, rss=step.solution.rss, perfect=False)
    last = step._replace(solution=solution, eta=eta)
    return _finished(problem, family, last, iteration, converged)


class _Secant(NamedTuple):
    """A move of η, and how the scores fell over it."""

    move: Floats
    fall: Floats


def _quasi_newton(
    problem: _Problem, scores: Floats, curvature: Floats, secants: deque[_Secant]
) -> Floats:
    """L-BFGS's two loops (Nocedal, 1980), around a weighted regression."""
    sizes = []
    for move, fall in reversed(secants):
        sizes.append(move @ scores / (move @ fall))
        scores = scores - sizes[-1] * fall
    origin = np.zeros(len(scores)) + problem.offset
    step = problem.regress(origin, scores / np.maximum(curvature, 1e-300), curvature).eta - origin
    for move, fall in secants:
        step += (sizes.pop() - fall @ step / (move @ fall)) * move
    return step


def _line_search(
    assess: Callable[[Floats], _Point], here: _Point, move: Floats, *, extend: bool
) -> _Point | None:
    """A point along the move that is no higher. With `extend` it doubles while that gains."""
    for halvings in range(_MAX_HALVINGS // 2):
        found = assess(here.eta + move / 2**halvings)
        if found.objective <= here.objective + 1e-12 * abs(here.objective):
            break
    else:
        return None
    for doublings in range(1, 6 if extend and not halvings else 1):
        further = assess(here.eta + move * 2**doublings)
        if not further.objective < found.objective:
            break
        found = further
    return found


def _finished(
    problem: _Problem, family: Family, step: _Step, iterations: int, converged: bool
) -> GlmFit:
    return GlmFit(
        family=family,
        solution=step.solution,
        triangle=step.triangle,
        working=step.working,
        eta=step.eta,
        deviance=problem.deviance(family, step.eta),
        iterations=iterations,
        converged=converged,
    )


def _runaway(problem: _Problem, before: _Step, after: _Step) -> Bools:
    """The columns whose coefficients were still moving η when the likelihood had stalled."""
    first = int(after.solution.intercept)
    moved = np.zeros(len(after.solution.kept))
    moved[after.solution.kept] += after.solution.coefficients
    moved[before.solution.kept] -= before.solution.coefficients
    spread = reduce(problem.data, problem.heartbeat).spread[int(problem.data.intercept) : -1]
    sizes = np.abs(moved[first:]) * spread
    return np.asarray(sizes > 1e-3 * sizes.max(initial=0.0))


def _separate_alone(problem: _Problem) -> Bools:
    """The columns in which every event lies to one side of every non-event.

    Beside such a column every coefficient runs away, though no other is to blame.
    """
    data = problem.data.uncoded
    low, high = np.full((2, data.n_columns), np.inf), np.full((2, data.n_columns), -np.inf)
    for rows, block in data.blocks(problem.heartbeat):
        x, y = block[:, int(data.intercept) : -1], problem.y[rows]
        for side, members in enumerate((y < 1, y > 0)):
            low[side] = np.minimum(low[side], x[members].min(axis=0, initial=np.inf))
            high[side] = np.maximum(high[side], x[members].max(axis=0, initial=-np.inf))
    alone = np.zeros(problem.data.n_columns, bool)
    alone[problem.data.uncoded_columns] = (high[0] < low[1]) | (high[1] < low[0])
    return alone
