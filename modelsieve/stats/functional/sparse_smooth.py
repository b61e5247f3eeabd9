"""The three methods built on the group lasso: `ssefam`, `ada_ssefam` and `cssfam`.

Each block of splines is rotated to the basis in which Bₖ′Bₖ/n and Ω are both diagonal (Demmler
and Reinsch). The penalty Bₖ′Bₖ/n + λ₂Ω is then diagonal for every λ₂, so one Gram matrix a fold
serves the whole grid.

The papers scale the group lasso as min β′Gβ − 2c′β + λ Σₖ √(Σⱼ aₖⱼβₖⱼ²), where a is the `metric`.
The solver minimises half the squared error, so its λ is half of this one.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from modelsieve.stats.functional.additive import (
    FunctionalFit,
    MethodSettings,
    ScoreSample,
    TuningGrid,
)
from modelsieve.stats.functional.moments import (
    JITTER,
    BasisMoments,
    FoldMoments,
    ScoreMoments,
    fold_moments,
    penalised_fit,
)
from modelsieve.stats.kernel import Bools, Floats, Progress
from modelsieve.stats.penalised import descent
from modelsieve.stats.penalised.quadratic import Quadratic
from modelsieve.stats.progress import stages
from modelsieve.stats.splines import bsplines, roughness, without_constant

LAMBDAS = np.logspace(0, -3, 100)
SMOOTHING = np.logspace(-5.5, -1, 10)
REFIT_SMOOTHING = np.logspace(-8, -1, 15)
_TUNING_TOLERANCE, _FINAL_TOLERANCE = 1e-7, 1e-13
"""A fit ends when no block's update lowers the squared error by more than this share of y's."""
_DROPPED = 1e-40
"""Stands in for the norm of a dropped component, whose weight then keeps it out."""


@dataclass(frozen=True)
class _RotatedFold:
    """One training set in its diagonal basis, with the rows held out from it.

    `spread` is the diagonal of each Bₖ′Bₖ/n in that basis, and `bend` that of Ω.
    """

    train: ScoreMoments
    test: ScoreMoments
    rotations: Floats
    spread: Floats
    bend: Floats

    def metric(self, smoothing: float, weights: Floats) -> Floats:
        return np.asarray((self.spread + smoothing * self.bend + JITTER) * weights[:, None] ** 2)

    def coefficients(self, beta: Floats) -> Floats:
        """Return the coefficients on the splines, a row per component."""
        return np.asarray(np.matvec(self.rotations, beta.reshape(self.spread.shape)))

    def norms(self, beta: Floats) -> Floats:
        """Return each ‖f̂ₖ‖ on the training rows."""
        return np.asarray(np.sqrt(np.sum(self.spread * beta.reshape(self.spread.shape) ** 2, 1)))

    def refit(self, kept: Bools, smoothing: float) -> Floats:
        """Minimise ‖y − Bβ‖²/n + smoothing · Σ βₖ′Ωβₖ over the `kept` components."""
        penalties = np.where(kept[:, None], smoothing * self.bend + JITTER, np.inf)
        return self.train.ridge(penalties.ravel())


@dataclass(frozen=True)
class _Tuned:
    """A tuned grid, and the solutions at its best point: each fold's, then the whole sample's."""

    search: TuningGrid
    betas: list[Floats]
    converged: bool


def ssefam(sample: ScoreSample, settings: MethodSettings, progress: Progress) -> FunctionalFit:
    """Fit sparse and smooth effects, by the group lasso with the norm √(β′(B′B/n + λ₂Ω)β)."""
    folds, problems = _prepare(sample, settings, progress)
    tuned = _tune("group lasso", problems, None, settings, _smoothing(settings), progress)
    return _fit(sample, folds, problems[-1], [tuned])


def ada_ssefam(sample: ScoreSample, settings: MethodSettings, progress: Progress) -> FunctionalFit:
    """Fit `ssefam` twice, the second time with each penalty divided by its effect's norm."""
    folds, problems = _prepare(sample, settings, progress)
    tuned = _adaptive(problems, settings, _smoothing(settings), progress)
    return _fit(sample, folds, problems[-1], tuned)


def cssfam(sample: ScoreSample, settings: MethodSettings, progress: Progress) -> FunctionalFit:
    """Select by the adaptive group lasso, then refit and smooth (Sang, Wang and Cao, 2020)."""
    folds, problems = _prepare(sample, settings, progress)
    selecting, refitting = stages(progress, 2)
    first, second = _adaptive(problems, settings, None, selecting)
    chosen = [p.norms(beta) > 0 for p, beta in zip(problems, second.betas, strict=True)]
    grid, whole = np.array(settings.smoothing or REFIT_SMOOTHING), problems[-1]
    errors = np.zeros(len(grid))
    for fold, problem in enumerate(problems[:-1]):
        for i, smoothing in enumerate(grid):
            refitting(fold, len(problems))
            errors[i] += problem.test.errors(problem.refit(chosen[fold], smoothing))
    refit = TuningGrid("refit", "smoothing", grid[None], errors[None])
    beta = whole.refit(chosen[-1], grid[refit.best[1]])
    searches = [first.search, second.search, refit]
    return penalised_fit(sample, folds, whole.coefficients(beta), searches, second.converged)


def _smoothing(settings: MethodSettings) -> Floats:
    return np.array(settings.smoothing or SMOOTHING)


def _prepare(
    sample: ScoreSample, settings: MethodSettings, progress: Progress
) -> tuple[BasisMoments, list[_RotatedFold]]:
    """Rotate each fold, and last the whole sample, whose `test` is not used."""
    size, free = settings.basis_size, without_constant(settings.basis_size)
    omega = free.T @ roughness(size) @ free
    folds = fold_moments(sample, lambda z: bsplines(ndtr(z), size) @ free, settings, progress)

    def problem(train: ScoreMoments, test: ScoreMoments) -> _RotatedFold:
        progress(0, 1)
        # B′B alone is singular when a score takes few values, so whiten by B′B + εΩ.
        blocks = train.blocks
        both = blocks + 1e-5 * omega + JITTER * np.eye(size - 1)
        whiten = np.linalg.inv(np.linalg.cholesky(both))
        spread, vectors = np.linalg.eigh(whiten @ blocks @ whiten.mT)
        rotations = whiten.mT @ vectors * (spread > 1e-7)[:, None]
        bend = np.maximum(np.sum(rotations * (omega @ rotations), axis=1), 0)
        train, test = train.rotated(rotations), test.rotated(rotations)
        return _RotatedFold(train, test, rotations, np.maximum(spread, 0), bend)

    splits = [*folds.splits, FoldMoments(folds.whole, folds.whole)]
    return folds, [problem(split.train, split.test) for split in splits]


def _adaptive(
    problems: list[_RotatedFold],
    settings: MethodSettings,
    smoothing: Floats | None,
    progress: Progress,
) -> list[_Tuned]:
    """Tune the group lasso, and then the adaptive one.

    Each fold takes its weights from its own first fit, so its held-out rows stay unseen.
    """
    plain, adaptive = stages(progress, 2)
    first = _tune("group lasso", problems, None, settings, smoothing, plain)
    norms = [p.norms(beta) for p, beta in zip(problems, first.betas, strict=True)]
    weights = [1 / np.maximum(norm, _DROPPED) for norm in norms]
    name = "adaptive group lasso"
    return [first, _tune(name, problems, weights, settings, smoothing, adaptive)]


def _tune(
    name: str,
    problems: list[_RotatedFold],
    weights: list[Floats] | None,
    settings: MethodSettings,
    smoothing: Floats | None,
    progress: Progress,
) -> _Tuned:
    """Cross-validate the group lasso over λ and each `smoothing`, and solve it at the best."""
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
    reports = iter(stages(progress, len(series) * folds + 1))
    for row, value in enumerate(series):
        paths = []
        for fold, problem in enumerate(problems[:-1]):
            metric = problem.metric(value, weights[fold])
            path, converged = group_lasso_path(problem.train, metric, lambdas[row], next(reports))
            errors[row] += np.where(converged, problem.test.errors(path), np.inf)
            paths.append(path)
        at_best.append([path[np.argmin(errors[row])].copy() for path in paths])
    series_name = None if smoothing is None else "smoothing"
    search = TuningGrid(name, "lambda", lambdas, errors, series_name, smoothing)
    row, column = search.best
    # The whole sample is taken to the best λ in long steps, and failing that by the whole path.
    metric, steps = whole.metric(series[row], weights[-1]), lambdas[row, column::-8][::-1].copy()
    watch = next(reports)
    path, converged = group_lasso_path(whole.train, metric, steps, watch, _FINAL_TOLERANCE)
    if not converged[-1]:
        path, converged = group_lasso_path(whole.train, metric, lambdas[row, : column + 1], watch)
    last = path[min(converged.sum(), len(path) - 1)]
    return _Tuned(search, [*at_best[row], last], bool(converged[-1]))


def _fit(
    sample: ScoreSample, folds: BasisMoments, whole: _RotatedFold, tuned: list[_Tuned]
) -> FunctionalFit:
    coefficients, searches = (
        whole.coefficients(tuned[-1].betas[-1]),
        [each.search for each in tuned],
    )
    return penalised_fit(sample, folds, coefficients, searches, tuned[-1].converged)


def largest_lambda(moments: ScoreMoments, metric: Floats) -> float:
    """Return the smallest λ at which every group is zero."""
    return 2 * descent.largest_lambda(_quadratic(moments, metric), moments.cross)


def group_lasso_path(
    moments: ScoreMoments,
    metric: Floats,
    lambdas: Floats,
    progress: Progress,
    tolerance: float = _TUNING_TOLERANCE,
) -> tuple[Floats, Bools]:
    """Return a row of coefficients for each of the falling `lambdas`, and whether it converged."""
    problem, limit = _quadratic(moments, metric), tolerance * max(moments.square, 1e-12)
    return descent.quadratic_path(problem, moments.cross, lambdas / 2, limit, progress)


def _quadratic(moments: ScoreMoments, metric: Floats) -> Quadratic:
    starts = np.arange(0, metric.size + 1, metric.shape[1])
    return Quadratic(moments.gram, starts, metric.ravel(), np.zeros(metric.size))
