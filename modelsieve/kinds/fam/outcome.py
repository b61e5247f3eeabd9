"""The run of a `fam` job: its result, its tables and its stored model."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from scipy.special import logit, ndtr

from modelsieve.kinds.base import Arrays, Outcome
from modelsieve.kinds.fam.cautions import model_cautions
from modelsieve.kinds.fam.effects import SCORES, FittedEffects
from modelsieve.kinds.fam.inputs import Inputs
from modelsieve.kinds.fam.planning import settings_of
from modelsieve.kinds.fam.record import FunctionalModel, Gaps, IntervalWidth
from modelsieve.kinds.fpca.axis import axis_of
from modelsieve.kinds.fpca.curves import cautions, summary
from modelsieve.schemas.fam import (
    Accuracy,
    Baselines,
    Covariate,
    Fam,
    FamSpec,
    Stage,
    Tuning,
    Validation,
)
from modelsieve.schemas.terms import Log, label
from modelsieve.stats.families.discrimination import Ranking
from modelsieve.stats.functional import auto
from modelsieve.stats.functional.additive import ChainDraws, FunctionalFit, TuningGrid
from modelsieve.stats.functional.bands import uncertainty
from modelsieve.stats.functional.importance import importance, sensitivity
from modelsieve.stats.functional.regression import (
    METHODS,
    HeldOutCurves,
    Scaling,
    Subjects,
    outer_folds,
    to_sample,
)
from modelsieve.stats.kernel import Floats, Progress
from modelsieve.stats.progress import stages
from modelsieve.stats.search.discoveries import established


def outcome(
    spec: FamSpec,
    table: pl.DataFrame,
    inputs: Inputs,
    folds: Callable[[Progress], Arrays],
    progress: Progress,
) -> Outcome[Fam]:
    subjects, y, settings = inputs.subjects, inputs.subjects.y, settings_of(spec)
    sizes = [1, 6, 1, 1, 1, 10 * spec.validate_ * spec.folds]
    scoring, fitting, sampling, banding, predicting, validating = stages(progress, sizes)
    scaling, sample = to_sample(subjects, spec.components, scoring)
    fit = METHODS[spec.method].fit(sample, settings, fitting)
    draws = fit.draws or auto.posterior(sample, auto.reference(spec.method, settings), sampling)
    spread = uncertainty(sample, draws, SCORES, banding)
    predicted = fit.predictor(sample.scores, sample.fixed, predicting)
    fitted = scaling.y_mean + scaling.y_scale * predicted.mean
    held_out, surprises = None, np.empty(0)
    if spec.validate_:
        held_out = HeldOutCurves.of(outer_folds(subjects, settings), folds(validating))
        expected = np.sqrt(held_out.variances) + 1e-12 * scaling.y_scale
        surprises = np.abs(y - held_out.predictions) / expected

    calibration = IntervalWidth(spec.confidence, len(y) - sample.fixed.shape[1], surprises)
    critical, own_scores = calibration.critical(None), sample.scores @ fit.directions.T
    band = spread.band(fit.effects, critical)
    effects = FittedEffects(scaling, sample, fit, own_scores, predicted.linear, *band)
    gaps = _gaps(subjects, effects)
    result = Fam(
        **summary(
            scaling.components, scaling.count, inputs.subjects.curves, len(inputs.read.curves)
        ),
        **_findings(spec, effects, gaps.sensitivity),
        **_coefficients(inputs, scaling, fit, draws, critical),
        **_errors(inputs, fitted, held_out),
        axis=axis_of(spec.curves, table, scaling.components.grid),
        method=spec.method,
        response=label(spec.response),
        family=spec.family,
        event=spec.event,
        tuning=Tuning(
            folds=spec.folds,
            stages=[_stage_of(search, scaling.y_scale) for search in fit.searches],
            draws=len(fit.draws.noise) if fit.draws else None,
        ),
    )
    tables = {
        "fitted": _fitted_table(inputs, result, fitted, held_out, own_scores),
        "bands": effects.table(),
    }
    if fit.searches:
        tables["tuning"] = pl.concat(
            _grid_table(search, scaling.y_scale) for search in fit.searches
        )
    warnings = [
        *cautions(inputs.read, spec.curves, subjects.curves, scaling.components, spec.components),
        *model_cautions(spec, inputs, result, fit, fitted),
    ]
    logged = isinstance(spec.response, Log)
    record = FunctionalModel(
        source=spec.curves,
        bands=inputs.read.bands if spec.curves.transform == "log_hazard" else np.empty(0),
        encoding=inputs.design.encoding,
        kept=inputs.kept,
        scaling=scaling,
        score_range=np.array([sample.scores.min(axis=0), sample.scores.max(axis=0)]),
        predictor=fit.predictor,
        posterior=None if fit.draws else draws.predictor(sample.binary),
        calibration=calibration,
        smearing=float(np.exp(np.minimum(y - fitted, 600)).mean()) if logged else None,
        gaps=gaps,
    )
    return Outcome(result, warnings, tables, record.to_model())


def _gaps(subjects: Subjects, effects: FittedEffects) -> Gaps:
    """Measure what the gaps in a new curve would add to its prediction's variance."""
    sample, n = effects.sample, len(subjects.y)
    gradients = sensitivity(sample, effects.fit)
    some = subjects.curves.take(np.arange(0, n, 1 + n // 200))
    usual = effects.scaling.components.doubt(some, gradients).mean()
    signal = effects.linear - sample.fixed @ effects.fit.predictor.fixed_coefficients.mean(axis=0)
    return Gaps(gradients, float(usual), float(signal.var()))


def _findings(spec: FamSpec, effects: FittedEffects, gradients: Floats) -> dict[str, Any]:
    """Return the result's fields that say which components matter, how, and where on the curve."""
    fit, fields = effects.fit, dict[str, Any](probabilities=None)
    weak, chances = np.zeros_like(fit.selected), None
    if fit.draws:
        chances = fit.draws.probabilities
        sure = established(chances, spec.fdr)
        likely = fit.draws.active.mean(axis=0) > 0.5
        weak = (sure | likely) & ~fit.selected
        fields["probabilities"] = chances.tolist()
        fields["established"] = (np.flatnonzero(sure) + 1).tolist()
        fields["probable"] = (np.flatnonzero(likely & ~sure) + 1).tolist()
    for name, chosen in (("effects", fit.selected), ("weak_effects", weak)):
        fields[name] = [
            effects.of(k, None if chances is None else chances[k], spec.basis_size)
            for k in np.flatnonzero(chosen).tolist()
        ]
    if (fit.selected | weak).any():
        density = importance(effects.scaling.components, gradients)
        fields["importance"] = None if density is None else density.tolist()
    return fields | {"selected": (np.flatnonzero(fit.selected) + 1).tolist()}


def _coefficients(
    inputs: Inputs, scaling: Scaling, fit: FunctionalFit, draws: ChainDraws, critical: float
) -> dict[str, Any]:
    """Return the result's fields for the intercept and the covariates, in the user's units.

    A standard error is the estimate's root mean squared distance from the posterior's draws.
    """
    encoding = inputs.design.encoding
    dated = [any(v.date and v.numeric and v.knots is None for v in t) for t in encoding.terms]
    names, per_day = np.array(encoding.names, object), np.array(dated, bool)[encoding.owners]
    estimates = fit.predictor.fixed_coefficients.mean(axis=0)
    units = scaling.y_scale / scaling.covariate_scales
    slopes = units * estimates[1:]
    errors = units * np.sqrt(np.mean((draws.fixed_coefficients - estimates) ** 2, axis=0))[1:]
    covariates = [
        Covariate(
            name=name,
            estimate=slope,
            std_error=error,
            lower=slope - critical * error,
            upper=slope + critical * error,
            ratio=np.exp(slope) if inputs.subjects.binary and slope < 700 else None,
            unit="day" if is_date else None,
        )
        for name, is_date, slope, error in zip(
            names[inputs.kept], per_day[inputs.kept], slopes, errors, strict=True
        )
    ]
    at_means = scaling.y_mean + scaling.y_scale * estimates[0]
    return {
        "intercept": at_means - slopes @ scaling.covariate_means,
        "covariates": covariates,
        "aliased": names[~inputs.kept].tolist(),
    }


def _errors(inputs: Inputs, fitted: Floats, held_out: HeldOutCurves | None) -> dict[str, Any]:
    """Return the result's fields for the errors, as fitted and as held out."""
    rmse = np.sqrt(np.mean((inputs.subjects.y - fitted) ** 2))
    if held_out is None:
        return {"rmse": rmse, "cv_rmse": None, "baselines": None}
    own, mean, linear = (
        _accuracy(inputs, predictions)
        for predictions in (held_out.predictions, held_out.mean, held_out.linear)
    )
    if inputs.subjects.binary:  # One probability ranks nothing, though each fold has its own.
        mean = mean.model_copy(update={"auc": 0.5})
    return {
        "rmse": rmse,
        "cv_rmse": own.mse**0.5,
        "baselines": Baselines(mean=mean.mse**0.5, linear=linear.mse**0.5),
        "validation": Validation(**dict(own), baselines={"mean": mean, "linear": linear}),
    }


def _accuracy(inputs: Inputs, predictions: Floats) -> Accuracy:
    y = inputs.subjects.y
    mse = np.mean((y - predictions) ** 2)
    if not inputs.subjects.binary:
        return Accuracy(mse=mse)
    log_odds = logit(np.clip(predictions, 1e-15, 1 - 1e-15))
    return Accuracy(
        mse=mse,
        deviance=inputs.design.family.deviances(y, log_odds).mean(),
        auc=Ranking(y, predictions).roc().auc,
        error_rate=np.mean((predictions > 0.5) != y),
    )


def _fitted_table(
    inputs: Inputs, result: Fam, fitted: Floats, held_out: HeldOutCurves | None, scores: Floats
) -> pl.DataFrame:
    y, order = inputs.subjects.y, np.argsort(inputs.used)
    columns = {"response": y, "fitted": fitted, "residual": y - fitted}
    if held_out:
        columns["cross_validated"] = held_out.predictions
    numbers = sorted(effect.component for effect in (*result.effects, *result.weak_effects))
    columns |= {f"zeta_{k}": ndtr(scores[:, k - 1]) for k in numbers}
    series = [pl.Series(name, values[order]) for name, values in columns.items()]
    return pl.DataFrame([*inputs.read.key_columns(inputs.used[order]), *series])


def _stage_of(search: TuningGrid, y_scale: float) -> Stage:
    """Summarise one grid that a published method tried, and what won."""
    row, column = search.best
    chosen = {search.parameter: float(search.values[row, column])}
    if search.series_name == "component":
        winners = search.values[0, search.errors.argmin(axis=1)]
        chosen = {f"{search.parameter}_{k}": float(value) for k, value in enumerate(winners, 1)}
    elif search.series_name is not None and search.series is not None:
        chosen[search.series_name] = float(search.series[row])
    return Stage(
        name=search.stage,
        chosen=chosen,
        rmse=y_scale * np.sqrt(search.errors.min()),
        tried=search.errors.size,
        not_converged=int(np.isinf(search.errors).sum()),
    )


def _grid_table(search: TuningGrid, y_scale: float) -> pl.DataFrame:
    """List every point of that grid, with its error in the response's unit."""
    size, errors = search.errors.size, search.errors.ravel()
    series = np.full(1, np.nan) if search.series is None else search.series
    return pl.DataFrame(
        [
            pl.Series("stage", [search.stage] * size),
            pl.Series("series", [search.series_name] * size, pl.String),
            pl.Series("series_value", series.repeat(size // len(series)), nan_to_null=True),
            pl.Series("parameter", [search.parameter] * size),
            pl.Series("value", search.values.ravel()),
            pl.Series(
                "rmse", np.where(errors < np.inf, y_scale * errors**0.5, np.nan), nan_to_null=True
            ),
        ]
    )
