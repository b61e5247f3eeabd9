"""A fitted model in the user's units: the result, its tables and its warnings."""

import numpy as np
import polars as pl
from scipy.special import ndtr, ndtri

from modelsieve.kinds.base import Outcome
from modelsieve.kinds.fam.inputs import Inputs
from modelsieve.kinds.fam.model import store
from modelsieve.kinds.fpca.curves import cautions, summary
from modelsieve.schemas.fam import Baselines, Covariate, Effect, Fam, FamSpec, Stage, Tuning
from modelsieve.schemas.terms import label
from modelsieve.stats.functional.additive import AdditiveFit, Sample, Search, evaluate
from modelsieve.stats.functional.regression import Scaling, Validation
from modelsieve.stats.kernel import Floats, Progress
from modelsieve.stats.linear.inference import critical_t
from modelsieve.words import listing

ZETA = np.linspace(0.01, 0.99, 50).round(2)
PUSH = 2.0


def outcome(
    spec: FamSpec,
    inputs: Inputs,
    scaling: Scaling,
    sample: Sample,
    fit: AdditiveFit,
    validation: Validation | None,
    progress: Progress,
) -> Outcome[Fam]:
    y, names = inputs.y, np.array(inputs.design.encoding.names, object)
    critical = critical_t(spec.confidence, len(y) - sample.fixed.shape[1])
    fitted = (
        scaling.y_mean + scaling.y_scale * fit.predictor(sample.scores, sample.fixed, progress)[0]
    )
    own_scores = sample.scores @ fit.directions.T

    def rmse(predictions: Floats) -> float:
        return float(np.sqrt(np.mean((y - predictions) ** 2)))

    fixed = scaling.y_scale * fit.predictor.fixed_coefficients.mean(axis=0)
    slopes = fixed[1:] / scaling.covariate_scales
    errors = scaling.y_scale * fit.fixed_errors[1:] / scaling.covariate_scales
    result = Fam(
        **summary(scaling.components, scaling.count, len(y), len(inputs.read.curves)),
        method=spec.method,
        response=label(spec.response),
        selected=(np.flatnonzero(fit.selected) + 1).tolist(),
        probabilities=None if fit.inclusion is None else fit.inclusion.tolist(),
        effects=_effects(spec, scaling, sample, fit, own_scores, critical),
        intercept=scaling.y_mean + fixed[0] - slopes @ scaling.covariate_means,
        covariates=[
            Covariate(
                name=name,
                estimate=b,
                std_error=se,
                lower=b - critical * se,
                upper=b + critical * se,
            )
            for name, b, se in zip(names[inputs.kept], slopes, errors, strict=True)
        ],
        aliased=names[~inputs.kept].tolist(),
        tuning=Tuning(
            folds=spec.folds,
            stages=[_stage(search, scaling.y_scale) for search in fit.searches],
            draws=None if fit.searches else len(fit.predictor.fixed_coefficients),
        ),
        rmse=rmse(fitted),
        cv_rmse=rmse(validation.predictions) if validation else None,
        baselines=validation
        and Baselines(mean=rmse(validation.mean), linear=rmse(validation.linear)),
    )

    columns = {"response": y, "fitted": fitted, "residual": y - fitted}
    if validation:
        columns["cross_validated"] = validation.predictions
    columns |= {f"zeta_{k}": ndtr(own_scores[:, k - 1]) for k in result.selected}
    order = np.argsort(inputs.used)
    series = [pl.Series(name, values[order]) for name, values in columns.items()]
    tables = {"fitted": pl.DataFrame([inputs.read.labels(inputs.used[order]), *series])}
    if fit.searches:
        tables["tuning"] = pl.concat([_grid(search, scaling.y_scale) for search in fit.searches])

    warnings = cautions(
        inputs.read, spec.curves, inputs.curves, scaling.components, spec.components
    )
    warnings += _cautions(spec, inputs, result, fit)
    model = store(spec, inputs, scaling, sample, fit, validation, y - fitted)
    return Outcome(result, warnings, tables, model)


def _effects(
    spec: FamSpec,
    scaling: Scaling,
    sample: Sample,
    fit: AdditiveFit,
    scores: Floats,
    critical: float,
) -> list[Effect]:
    grid, components = ndtri(ZETA), scaling.components
    points = np.tile(np.r_[grid, -PUSH, 0, PUSH][:, None], scaling.count)
    values = scaling.y_scale * evaluate(fit.effects, points).T
    margins = critical * scaling.y_scale * evaluate(fit.effect_errors, points[: len(grid)]).T
    sizes = scaling.y_scale * evaluate(fit.effects, scores).std(axis=0)
    # A direction weighs standardised scores, so its function weighs the eigenfunctions by 1/sd.
    loadings = fit.directions / np.sqrt(sample.eigenvalues)
    sds = 1 / np.linalg.norm(loadings, axis=1)
    functions = sds[:, None] * loadings @ components.functions[: scaling.count]
    distinct = 1 + np.count_nonzero(np.diff(np.sort(sample.scores, axis=0), axis=0) > 1e-7, axis=0)

    def effect(k: int) -> Effect:
        value, (down, middle, up) = values[k, : len(grid)], values[k, len(grid) :]
        return Effect(
            component=k + 1,
            sd=sizes[k],
            probability=None if fit.inclusion is None else fit.inclusion[k],
            basis_size=min(int(distinct[k]), spec.basis_size or int(distinct[k])),
            zeta=ZETA.tolist(),
            score=(sds[k] * grid).tolist(),
            value=value.tolist(),
            lower=(value - margins[k]).tolist(),
            upper=(value + margins[k]).tolist(),
            eigenfunction=functions[k].tolist(),
            curve_down=(components.mean - PUSH * sds[k] * functions[k]).tolist(),
            curve_up=(components.mean + PUSH * sds[k] * functions[k]).tolist(),
            change_down=down - middle,
            change_up=up - middle,
        )

    return [effect(k) for k in np.flatnonzero(fit.selected).tolist()]


def _stage(search: Search, y_scale: float) -> Stage:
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


def _grid(search: Search, y_scale: float) -> pl.DataFrame:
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


def _cautions(spec: FamSpec, inputs: Inputs, result: Fam, fit: AdditiveFit) -> list[str]:
    found = []
    if incomplete := np.count_nonzero(inputs.read.curves.counts) - result.n_curves:
        found.append(f"Dropped {incomplete:,} of the curves for a missing response or covariate.")
    if result.aliased:
        found.append(
            f"Aliased, so left out: {listing(result.aliased)}. Each is constant or an exact "
            "combination of earlier covariates."
        )
    shrunk = [effect for effect in result.effects if effect.basis_size < (spec.basis_size or 0)]
    if shrunk:
        found.append(
            f"The basis shrank from {spec.basis_size} functions to as many as a score has distinct "
            f"values: {listing([f'{e.basis_size} for component {e.component}' for e in shrunk])}. "
            "Between those values the effect is only interpolated."
        )
    for stage in result.tuning.stages:
        if stage.not_converged:
            found.append(
                f"At {stage.not_converged:,} of the {stage.tried:,} points of the {stage.name} "
                "grid the solver did not converge in every fold. Tuning chose among the others."
            )
    if not fit.converged:
        found.append("The final fit did not converge fully. Use larger `lambdas`, or `auto`.")
    if result.baselines and result.cv_rmse is not None:
        if result.cv_rmse >= result.baselines.mean:
            found.append(
                "On unseen curves the model predicts no better than the mean, so put no weight on "
                "its effects."
            )
        elif result.cv_rmse > 1.05 * result.baselines.linear:
            found.append(
                "On unseen curves a functional linear model predicts better than this one."
            )
    return found
