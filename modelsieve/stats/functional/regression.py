"""From curves and a response to a fitted model, and that whole way again under cross-validation."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from modelsieve.stats.families.family import Family
from modelsieve.stats.functional import auto, bridge, cosso, local_linear, sparse_smooth
from modelsieve.stats.functional.additive import (
    FunctionalFit,
    MethodSettings,
    ScoreSample,
    splitter_of,
)
from modelsieve.stats.functional.components import Components
from modelsieve.stats.functional.curves import Curves
from modelsieve.stats.functional.fpca import FlatCurvesError, fpca
from modelsieve.stats.functional.linear import baseline
from modelsieve.stats.kernel import Floats, Ints, Progress
from modelsieve.stats.progress import stages
from modelsieve.stats.resampling import Split
from modelsieve.stats.validation import OutOfFold, cross_validate


class Method(NamedTuple):
    """A Method is a fit and its defaults. `options` are settings that only some methods read."""

    fit: Callable[[ScoreSample, MethodSettings, Progress], FunctionalFit]
    basis_size: int
    options: Mapping[str, Floats | int | None]


_GRID = {"lambdas": sparse_smooth.LAMBDAS, "smoothing": sparse_smooth.SMOOTHING}

METHODS = {
    "auto": Method(auto.auto, auto.BASIS_SIZE, {"sweeps": auto.SWEEPS}),
    "fam": Method(local_linear.fam, 8, {"bandwidths": local_linear.BANDWIDTHS}),
    "csefam": Method(cosso.csefam, 16, {"smoothing": cosso.SMOOTHING, "bounds": cosso.BOUNDS}),
    "cssfam": Method(sparse_smooth.cssfam, 8, _GRID | {"smoothing": sparse_smooth.REFIT_SMOOTHING}),
    "ssefam": Method(sparse_smooth.ssefam, 8, _GRID),
    "ada_ssefam": Method(sparse_smooth.ada_ssefam, 8, _GRID),
    "gbefam": Method(bridge.gbefam, 8, {"lambdas": None}),
}


@dataclass(frozen=True)
class Scaling:
    """A Scaling turns curves, covariates and a response into a sample, as learned in training."""

    components: Components
    count: int
    covariate_means: Floats
    covariate_scales: Floats
    y_mean: float
    y_scale: float

    def scores(self, curves: Curves, progress: Progress) -> Floats:
        """Return the curves' standardised scores on the first `count` components."""
        scores = self.components.scores(curves, progress) / np.sqrt(self.components.eigenvalues)
        return np.ascontiguousarray(scores[:, : self.count])

    def fixed(self, covariates: Floats) -> Floats:
        """Return a column of ones, and the standardised covariates."""
        scaled = (covariates - self.covariate_means) / self.covariate_scales
        return np.column_stack([np.ones(len(scaled)), scaled])


@dataclass(frozen=True)
class Subjects:
    """Subjects have a curve, a row of covariates and a response each, 0 or 1 if `binary`."""

    curves: Curves
    covariates: Floats
    y: Floats
    binary: bool = False

    def take(self, rows: Ints) -> "Subjects":
        return Subjects(self.curves.take(rows), self.covariates[rows], self.y[rows], self.binary)


@dataclass(frozen=True)
class HeldOutCurves:
    """Each row's prediction by a model that never saw it, with its variance, and the baselines'."""

    predictions: Floats
    variances: Floats
    mean: Floats
    linear: Floats

    @classmethod
    def of(cls, folds: Sequence[Split], predicted: Mapping[str, Floats]) -> Self:
        """Put what `predict_folds` returned for all the folds in the order of the rows."""
        held_out = OutOfFold.of(folds, predicted)
        return cls(**{name: held_out.by_row(name, len(held_out.rows)) for name in predicted})


def to_sample(subjects: Subjects, count: int, progress: Progress) -> tuple[Scaling, ScoreSample]:
    """Find `count` components, and return the scaling and the subjects as it scales them."""
    covariates, y, binary = subjects.covariates, subjects.y, subjects.binary
    estimating, scoring = stages(progress, 2)
    components = fpca(subjects.curves, count, estimating)
    scaling = Scaling(
        components=components,
        count=min(count, len(components.eigenvalues)),
        covariate_means=covariates.mean(axis=0),
        covariate_scales=_scale(covariates),
        y_mean=0.0 if binary else float(y.mean()),
        y_scale=1.0 if binary else float(_scale(y)),
    )
    scores = scaling.scores(subjects.curves, scoring)
    return scaling, ScoreSample(
        scores=scores,
        eigenvalues=components.eigenvalues[: scaling.count],
        fixed=scaling.fixed(covariates),
        y=(y - scaling.y_mean) / scaling.y_scale,
        score_errors=components.score_errors(scores),
        binary=binary,
    )


def outer_folds(subjects: Subjects, settings: MethodSettings) -> list[Split]:
    return splitter_of(subjects.y, subjects.binary).folds(settings.folds, settings.seed, index=1)


def predict_folds(
    subjects: Subjects,
    family: Family,
    count: int,
    method: str,
    settings: MethodSettings,
    numbers: range,
    progress: Progress,
) -> Mapping[str, Floats]:
    """Predict some folds' curves by components, tuning and a fit that are learnt without them."""
    y, for_predictions = subjects.y, replace(settings, purpose="predictions")
    folds = outer_folds(subjects, settings)[numbers.start : numbers.stop]
    by_fold = stages(progress, len(folds))

    def predict(number: int, fold: Split) -> dict[str, Floats]:
        scoring, fitting, predicting = stages(by_fold[number], [1, 8, 1])
        unseen = subjects.take(fold.test)
        mean = np.full(len(unseen.y), y[fold.train].mean())
        try:
            scaling, sample = to_sample(subjects.take(fold.train), count, scoring)
        except FlatCurvesError:
            variances = np.full(len(mean), y.var())
            return {"predictions": mean, "variances": variances, "mean": mean, "linear": mean}
        inputs = scaling.scores(unseen.curves, scoring), scaling.fixed(unseen.covariates)
        model = METHODS[method].fit(sample, for_predictions, fitting).predictor
        rival = baseline(sample, family, settings, predicting)
        predicted = model(*inputs, predicting)
        return {
            "predictions": scaling.y_mean + scaling.y_scale * predicted.mean,
            "variances": scaling.y_scale**2 * (predicted.variance + model.error_variance),
            "mean": mean,
            "linear": scaling.y_mean + scaling.y_scale * rival(*inputs).mean,
        }

    return cross_validate(folds, predict).predictions


def _scale(values: Floats) -> Floats:
    """Return each column's sd. A constant covariate gets infinity, and so becomes zeros."""
    spread = values.std(axis=0)
    constant = spread <= 1e-13 * np.abs(values.mean(axis=0))
    return np.where(constant, np.inf if values.ndim == 2 else 1.0, spread)
