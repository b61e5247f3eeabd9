"""The three methods built on the group lasso: `ssefam`, `ada_ssefam` and `cssfam`.

Each block of splines is rotated to the basis in which Bₖ′Bₖ/n and Ω are both diagonal (Demmler
and Reinsch). The penalty Bₖ′Bₖ/n + λ₂Ω is then diagonal for every λ₂, so one Gram matrix a fold
serves the whole grid.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from modelsieve.stats.functional.additive import AdditiveFit, MethodSettings, Sample, TuningGrid
from modelsieve.stats.functional.group_lasso import group_lasso_path, largest_lambda
from modelsieve.stats.functional.moments import FoldMoments, Folds, Moments, fold_moments
from modelsieve.stats.functional.pacing import stage
from modelsieve.stats.functional.penalised import JITTER, penalised_fit
from modelsieve.stats.kernel import Bools, Floats, Progress
from modelsieve.stats.splines import bsplines, roughness, without_constant

LAMBDAS = np.logspace(0, -3, 100)
SMOOTHING = np.logspace(-5.5, -1, 10)
REFIT_SMOOTHING = np.logspace(-8, -1, 15)
_FINAL_TOLERANCE = 1e-13
_DROPPED = 1e-40
"""Stands in for the norm of a dropped component, whose weight then keeps it out."""


@dataclass(frozen=True)
class _Problem:
    """One training set in its diagonal basis, with the rows held out from it."""

    train: Moments
    test: Moments
    rotations: Floats
    spread: Floats
    bend: Floats

    def metric(self, smoothing: float, weights: Floats) -> Floats:
        return np.asarray((self.spread + smoothing * self.bend + JITTER) * weights[:, None] ** 2)

    def coefficients(self, beta: Floats) -> Floats:
        """On the splines, a row per component."""
        return np.asarray(np.matvec(self.rotations, beta.reshape(self.spread.shape)))

    def norms(self, beta: Floats) -> Floats:
        """‖f̂ₖ‖ on the training rows."""
        return np.asarray(np.sqrt(np.sum(self.spread * beta.reshape(self.spread.shape) ** 2, 1)))


@dataclass(frozen=True)
class _Tuned:
    """Solutions at the best point of a grid: each fold's, then the whole sample's."""

    search: TuningGrid
    betas: list[Floats]
    converged: bool


def ssefam(sample: Sample, settings: MethodSettings, progress: Progress) -> AdditiveFit:
    """Sparse and smooth: the group lasso with the norm √(β′(B′B/n + λ₂Ω)β)."""
    folds, problems = _prepare(sample, settings, progress)
    tuned = _tune("group lasso", problems, None, settings, _smoothing(settings), progress)
    return _fit(sample, folds, problems[-1], [tuned])


def ada_ssefam(sample: Sample, settings: MethodSettings, progress: Progress) -> AdditiveFit:
    """`ssefam` again, with each component's penalty divided by its norm in the first fit."""
    folds, problems = _prepare(sample, settings, progress)
    stages = _adaptive(problems, settings, _smoothing(settings), progress)
    return _fit(sample, folds, problems[-1], stages)


def cssfam(sample: Sample, settings: MethodSettings, progress: Progress) -> AdditiveFit:
    """Sang, Wang and Cao (2020): select by the adaptive group lasso, then refit and smooth."""
    folds, problems = _prepare(sample, settings, progress)
    stages = _adaptive(problems, settings, None, stage(progress, 0, 2))
    chosen = [p.norms(beta) > 0 for p, beta in zip(problems, stages[-1].betas, strict=True)]
    grid, whole = np.array(settings.smoothing or REFIT_SMOOTHING), problems[-1]
    errors = np.zeros(len(grid))
    for fold, problem in enumerate(problems[:-1]):
        for i, smoothing in enumerate(grid):
            stage(progress, 1, 2)(fold, len(problems))
            errors[i] += problem.test.errors(_refit(problem, chosen[fold], smoothing))
    refit = TuningGrid("refit", "smoothing", grid[None], errors[None])
    beta = _refit(whole, chosen[-1], grid[refit.best[1]])
    searches = [*(tuned.search for tuned in stages), refit]
    return penalised_fit(sample, folds, whole.coefficients(beta), searches, stages[-1].converged)


def _smoothing(settings: MethodSettings) -> Floats:
    return np.array(settings.smoothing or SMOOTHING)


def _prepare(
    sample: Sample, settings: MethodSettings, progress: Progress
) -> tuple[Folds, list[_Problem]]:
    """The folds' problems, and last the whole sample's, whose `test` is not used."""
    size, free = settings.basis_size, without_constant(settings.basis_size)
    omega = free.T @ roughness(size) @ free
    folds = fold_moments(sample, lambda z: bsplines(ndtr(z), size) @ free, settings, progress)

    def problem(train: Moments, test: Moments) -> _Problem:
        progress(0, 1)
        # B′B alone is singular when a score takes few values, so whiten by B′B + εΩ.
        blocks = train.blocks
        both = blocks + 1e-5 * omega + JITTER * np.eye(size - 1)
        whiten = np.linalg.inv(np.linalg.cholesky(both))
        spread, vectors = np.linalg.eigh(whiten @ blocks @ whiten.mT)
        rotations = whiten.mT @ vectors * (spread > 1e-7)[:, None]
        bend = np.maximum(np.sum(rotations * (omega @ rotations), axis=1), 0)
        train, test = train.rotated(rotations), test.rotated(rotations)
        return _Problem(train, test, rotations, np.maximum(spread, 0), bend)

    splits = [*folds.splits, FoldMoments(folds.whole, folds.whole)]
    return folds, [problem(split.train, split.test) for split in splits]


def _adaptive(
    problems: list[_Problem], settings: MethodSettings, smoothing: Floats | None, progress: Progress
) -> list[_Tuned]:
    """Each fold takes its weights from its own first fit, so its held-out rows stay unseen."""
    first = _tune("group lasso", problems, None, settings, smoothing, stage(progress, 0, 2))
    norms = [p.norms(beta) for p, beta in zip(problems, first.betas, strict=True)]
    weights = [1 / np.maximum(norm, _DROPPED) for norm in norms]
    name = "adaptive group lasso"
    return [first, _tune(name, problems, weights, settings, smoothing, stage(progress, 1, 2))]


def _tune(
    name: str,
    problems: list[_Problem],
    weights: list[Floats] | None,
    settings: MethodSettings,
    smoothing: Floats | None,
    progress: Progress,
) -> _Tuned:
    whole, folds = problems[-1], len(problems) - 1
    weights = weights or [np.ones(whole.train.groups)] * len(problems)
    series = np.zeros(1) if smoothing is None else smoothing
    # If the first fit kept nothing, the whole sample has no λmax, and the folds set the scale.
    scaled = [-1] if weights[-1].min() < 1 / _DROPPED else range(folds)
    tops = [
        max(
            largest_lambda(problems[i].train, problems[i].metric(value, weights[i])) for i in scaled
        )
        for value in series
    ]
    lambdas = np.outer(tops, settings.lambdas or LAMBDAS)
    errors, at_best = np.zeros(lambdas.shape), []
    for row, value in enumerate(series):
        paths = []
        for fold, problem in enumerate(problems[:-1]):
            watch = stage(progress, row * folds + fold, len(series) * folds + 1)
            metric = problem.metric(value, weights[fold])
            path, converged = group_lasso_path(problem.train, metric, lambdas[row], watch)
            errors[row] += np.where(converged, problem.test.errors(path), np.inf)
            paths.append(path)
        at_best.append([path[np.argmin(errors[row])].copy() for path in paths])
    series_name = None if smoothing is None else "smoothing"
    search = TuningGrid(name, "lambda", lambdas, errors, series_name, smoothing)
    row, column = search.best
    metric, steps = whole.metric(series[row], weights[-1]), lambdas[row, column::-8][::-1].copy()
    watch = stage(progress, len(series) * folds, len(series) * folds + 1)
    path, converged = group_lasso_path(whole.train, metric, steps, watch, _FINAL_TOLERANCE)
    if not converged[-1]:
        path, converged = group_lasso_path(whole.train, metric, lambdas[row, : column + 1], watch)
    last = path[min(converged.sum(), len(path) - 1)]
    return _Tuned(search, [*at_best[row], last], bool(converged[-1]))


def _fit(sample: Sample, folds: Folds, whole: _Problem, stages: list[_Tuned]) -> AdditiveFit:
    last, searches = stages[-1], [tuned.search for tuned in stages]
    return penalised_fit(
        sample, folds, whole.coefficients(last.betas[-1]), searches, last.converged
    )


def _refit(problem: _Problem, kept: Bools, smoothing: float) -> Floats:
    """min ‖y − Bβ‖²/n + smoothing · Σ βₖ′Ωβₖ, over the kept components."""
    columns = np.repeat(kept, problem.bend.shape[1])
    ridge = np.diag(smoothing * problem.bend[kept].ravel() + JITTER)
    system = problem.train.gram[np.ix_(columns, columns)] + ridge
    beta = np.zeros(len(columns))
    beta[columns] = np.linalg.solve(system, problem.train.cross[columns])
    return beta
