"""From curves and a response to a fitted model, and that whole way again under cross-validation."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from modelsieve.stats.functional import auto, bridge, cosso, local_linear, sparse_smooth
from modelsieve.stats.functional.additive import AdditiveFit, Sample, Settings
from modelsieve.stats.functional.components import Components
from modelsieve.stats.functional.curves import Curves
from modelsieve.stats.functional.fpca import FlatCurvesError, fpca
from modelsieve.stats.functional.linear import linear
from modelsieve.stats.functional.pacing import stage
from modelsieve.stats.kernel import Floats, Progress
from modelsieve.stats.resampling import fold_labels


class Method(NamedTuple):
    """`options` are the fields of `Settings` that only some methods read, with their defaults."""

    fit: Callable[[Sample, Settings, Progress], AdditiveFit]
    basis_size: int
    options: Mapping[str, Floats | int | None]


_GRID = {"lambdas": sparse_smooth.LAMBDAS, "smoothing": sparse_smooth.SMOOTHING}

METHODS = {
    "auto": Method(auto.auto, 14, {"sweeps": auto.SWEEPS}),
    "fam": Method(local_linear.fam, 8, {"bandwidths": local_linear.BANDWIDTHS}),
    "csefam": Method(cosso.csefam, 16, {"smoothing": cosso.SMOOTHING, "bounds": cosso.BOUNDS}),
    "cssfam": Method(sparse_smooth.cssfam, 8, _GRID | {"smoothing": sparse_smooth.REFIT_SMOOTHING}),
    "ssefam": Method(sparse_smooth.ssefam, 8, _GRID),
    "ada_ssefam": Method(sparse_smooth.ada_ssefam, 8, _GRID),
    "gbefam": Method(bridge.gbefam, 8, {"lambdas": None}),
}


@dataclass(frozen=True)
class Scaling:
    """What turns curves, covariates and a response into a `Sample`, learned from training data."""

    components: Components
    count: int
    covariate_means: Floats
    covariate_scales: Floats
    y_mean: float
    y_scale: float

    def scores(self, curves: Curves, progress: Progress) -> Floats:
        scores = self.components.scores(curves, progress) / np.sqrt(self.components.eigenvalues)
        return np.ascontiguousarray(scores[:, : self.count])

    def fixed(self, covariates: Floats) -> Floats:
        scaled = (covariates - self.covariate_means) / self.covariate_scales
        return np.column_stack([np.ones(len(scaled)), scaled])


@dataclass(frozen=True)
class Validation:
    """Each row's prediction by a model that never saw it, with its variance, and the baselines'."""

    predictions: Floats
    variances: Floats
    mean: Floats
    linear: Floats


def to_sample(
    curves: Curves, covariates: Floats, y: Floats, count: int, progress: Progress
) -> tuple[Scaling, Sample]:
    components = fpca(curves, count, stage(progress, 0, 2))
    count = min(count, len(components.eigenvalues))
    scaling = Scaling(
        components,
        count,
        covariates.mean(axis=0),
        _scale(covariates),
        float(y.mean()),
        float(_scale(y)),
    )
    scores = scaling.scores(curves, stage(progress, 1, 2))
    standard = (y - scaling.y_mean) / scaling.y_scale
    return scaling, Sample(
        scores, components.eigenvalues[:count], scaling.fixed(covariates), standard
    )


def cross_validate(
    curves: Curves,
    covariates: Floats,
    y: Floats,
    count: int,
    method: str,
    settings: Settings,
    progress: Progress,
) -> Validation:
    """Components, tuning and fit are all redone without the rows that they are judged on."""
    labels = fold_labels(len(y), settings.folds, settings.seed, index=1)
    found = Validation(*np.empty((4, len(y))))
    for fold in range(settings.folds):
        train, test = np.flatnonzero(labels != fold), np.flatnonzero(labels == fold)
        watch = stage(progress, fold, settings.folds)
        early, late = stage(watch, 0, 10), stage(watch, 9, 10)
        found.mean[test] = found.predictions[test] = found.linear[test] = y[train].mean()
        found.variances[test] = y.var()
        try:
            scaling, sample = to_sample(
                curves.take(train), covariates[train], y[train], count, early
            )
        except FlatCurvesError:
            continue
        inputs = scaling.scores(curves.take(test), early), scaling.fixed(covariates[test])
        mean, variance = METHODS[method].fit(sample, settings, watch).predictor(*inputs, late)
        found.predictions[test] += scaling.y_scale * mean
        found.variances[test] = scaling.y_scale**2 * variance
        found.linear[test] += scaling.y_scale * linear(sample, settings, late).predictor(*inputs)[0]
    return found


def _scale(values: Floats) -> Floats:
    """Each column's standard deviation. A constant column gets infinity, and so becomes zeros."""
    spread = values.std(axis=0)
    constant = spread <= 1e-13 * np.abs(values.mean(axis=0))
    return np.where(constant, np.inf if values.ndim == 2 else 1.0, spread)
