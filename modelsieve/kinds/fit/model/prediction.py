"""This module predicts from a stored linear model, on the response's own scale."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from modelsieve.design import Design, apply_encoding, unseen_warnings
from modelsieve.errors import InputError
from modelsieve.kinds.base import Model
from modelsieve.kinds.fit.model.bounds import Bounds
from modelsieve.kinds.fit.model.calibration import interval_width
from modelsieve.kinds.fit.model.record import LinearModel
from modelsieve.kinds.fit.rows import BY_NUMBER
from modelsieve.kinds.predictions import lacking, placed, spread, unlogged
from modelsieve.responses.base import NewRows
from modelsieve.responses.registry import response_type
from modelsieve.schemas.base import Predictions, PredictOptions
from modelsieve.stats.families.links import LINKS
from modelsieve.stats.inference.student import critical_t
from modelsieve.stats.kernel import Bools, Floats
from modelsieve.stats.linear.basis import Centred
from modelsieve.stats.linear.least_squares import with_aliased
from modelsieve.stats.linear.matrix import SplitMatrix, row_squares
from modelsieve.tables.columns import find_column, numbers

_RELATIONS_AT_ONCE = 32
"""Aliased columns are checked in groups, which bounds the memory."""
_BEYOND = "the inputs lie further out than those of any fitted row, so this is extrapolation."
_UNDETERMINED = (
    "the inputs break a relation that held in every fitted row, so the prediction leaves out "
    "whatever an aliased column would add."
)


class LinearPredictor(NamedTuple):
    """A LinearPredictor holds each row's η, less any offset and effects, and its variance.

    `beyond` marks extrapolation, and `undetermined` a row that needs an aliased column.
    """

    eta: Floats
    variance: Floats
    beyond: Bools
    undetermined: Bools


def predict(model: Model, table: pl.DataFrame, options: PredictOptions) -> Predictions:
    if options.model is not None:
        raise InputError("model: this job has only one model. Leave `model` out.")
    return predict_with(LinearModel.from_model(model), table, options)


def evaluate(model: LinearModel, design: Design) -> LinearPredictor:
    n, unseen = design.n_lines, design.unseen_rows
    found = LinearPredictor(np.empty(n), np.empty(n), np.zeros(n, bool), np.zeros(n, bool))
    # An average level is dense, which the others need not be.
    if unseen.any() and not unseen.all() and n == design.n_rows:
        for some in (unseen, ~unseen):
            for whole, part in zip(found, evaluate(model, design.where(some)), strict=True):
                whole[some] = part
        return found

    z = Centred(design.regression(np.zeros(n)), model.centre)
    coefficients, doubt = z.corrected(model.coefficients), z.product(model.covariance_root)
    if model.domain is not None:
        kept, aliases, r_inverse, reach = model.domain
        leverage = z.product(with_aliased(r_inverse, kept))
        relations = z.corrected(np.eye(len(kept))[:, ~kept] - with_aliased(aliases, kept))
        sizes = np.sqrt(reach) / np.abs(r_inverse.diagonal())
        noise = 1e-9 * sizes @ np.abs(aliases) + 1e-12 * np.abs(model.centre[~kept])
    for rows, block, _ in z.blocks():
        found.eta[rows] = block.times(coefficients) + model.level
        found.variance[rows] = doubt.squares(doubt.of(block))
        if model.domain is not None:
            found.beyond[rows] = leverage.squares(leverage.of(block)) > reach * (1 + 1e-6)
            found.undetermined[rows] = _breaks(block, relations, noise)
    return found


def _breaks(z: SplitMatrix, relations: Floats, noise: Floats) -> Bools:
    """Mark the rows in which z·`relations` is more than rounding, for some aliased column."""
    broken = np.zeros(len(z.dense), bool)
    if not len(noise):
        return broken
    sizes = z.mapped(np.abs)
    for first in range(0, len(noise), _RELATIONS_AT_ONCE):
        some = slice(first, first + _RELATIONS_AT_ONCE)
        slack = 1e-7 * sizes.times(np.abs(relations[:, some])) + noise[some]
        broken |= ~(np.abs(z.times(relations[:, some])) <= slack).all(axis=1)
    return broken


def predict_with(
    model: LinearModel,
    table: pl.DataFrame,
    options: PredictOptions,
    evaluate: Callable[[LinearModel, Design], LinearPredictor] = evaluate,
) -> Predictions:
    """Return each row's prediction and interval. `options.model` is the caller's to resolve."""
    if table.is_empty():
        return Predictions(predictions=[], lower=[], upper=[])
    bounds = model.bounds or Bounds()
    design, is_level = bounds.within(apply_encoding(model.encoding, table))
    if options.horizon is not None and "status" not in response_type(model.family.name).takes:
        raise InputError("horizon: only a time to an event has one. Leave it out.")
    warnings = []
    if design.n_dropped:
        warnings.append(
            f"There is no prediction in {design.n_dropped:,} of the rows, for a missing input."
        )
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        eta, variance, beyond, undetermined = found = evaluate(model, design)
        warnings += unseen_warnings(design)
        if not model.family.has_mean:
            return _by_its_response(model, design, table, found, options, warnings)
        if model.effects is not None:
            effects, doubt, unseen = model.effects.of(table, model.dispersion)
            eta += effects[design.rows]
            variance += doubt[design.rows]
            warnings += unseen
        is_level |= bounds.level(eta) < eta
        eta = bounds.level(eta)
        variance = bounds.tempered(variance, eta, model.dispersion)
        bands = _bands(model, design, table, eta, variance, options, warnings)
        is_raised = bounds.held(bands[0]) > bands[0]
        bands = [bounds.held(band) for band in bands]
    flags = {
        _BEYOND: beyond & ~is_level,
        "the inputs lie beyond the fitted rows, where the effects are held level, so this is "
        "extrapolation.": is_level,
        "the model falls below 0, where no fitted response lay, so the prediction is 0.": is_raised,
        _UNDETERMINED: undetermined,
        "a value is missing, since it is too large to hold or the fit left no error to estimate.": (
            lacking(bands)
        ),
    }
    return placed(bands, design.rows, table.height, warnings + _flagged(design, flags))


def _flagged(design: Design, flags: dict[str, Bools]) -> list[str]:
    rows = {message: design.by_row(np.flatnonzero(chosen)) for message, chosen in flags.items()}
    return [
        f"{BY_NUMBER.phrase(design.rows[at]).capitalize()}: {message}"
        for message, at in rows.items()
        if len(at)
    ]


def _by_its_response(
    model: LinearModel,
    design: Design,
    table: pl.DataFrame,
    found: LinearPredictor,
    options: PredictOptions,
    warnings: list[str],
) -> Predictions:
    """Let a response that has no mean predict, by what it stored beside the coefficients."""

    def variance(centre: Floats) -> Floats:
        if not centre.size and design.n_columns:  # The model has no coefficients to move it by.
            return found.variance
        return row_squares((design.x - centre) @ model.covariance_root[1:])

    rows = NewRows(found.eta, variance, lambda name: find_column(table, name, "rows")[design.rows])
    z = critical_t(options.confidence or model.confidence, model.df)
    answer = response_type(model.family.name)(model.family, "").predict(
        rows, model.of_response, options, z
    )
    place = partial(spread, positions=design.rows, count=table.height)
    columns = dict.fromkeys(("lower", "upper"), [None] * table.height)
    columns |= {name: place(own) for name, own in answer.columns.items()}
    flags = {_BEYOND: found.beyond, _UNDETERMINED: found.undetermined}
    return Predictions.model_validate(
        columns
        | {
            "probabilities": {name: place(own) for name, own in answer.probabilities.items()}
            or None
        }
        | {"warnings": [*answer.warnings, *warnings, *_flagged(design, flags)]}
    )


def _bands(
    model: LinearModel,
    design: Design,
    table: pl.DataFrame,
    eta: Floats,
    variance: Floats,
    options: PredictOptions,
    warnings: list[str],
) -> list[Floats]:
    family, confidence = model.family, options.confidence or model.confidence
    predicted = LINKS[family.link].mean
    if model.exposure is not None:
        eta = eta + np.log(_exposure(model.exposure, table, warnings)[design.rows])
    of_mean = options.interval == "mean"
    unknown: Floats | float = 0.0
    if model.encoding.imputation is not None and not of_mean:
        unknown = design.imputation_variance(model.coefficients[int(model.encoding.intercept) :])
    if of_mean and model.bounds is not None and model.smearing is not None:
        # The factor from medians to means is estimated too, from the total of lognormal responses.
        unknown = -model.bounds.concentration * np.expm1(-model.dispersion)
    if of_mean or not family.has_quantiles:
        margin = critical_t(confidence, model.df) * np.sqrt(variance + unknown)
        bands = [predicted(at) for at in (eta, eta - margin, eta + margin)]
    else:
        noise = model.dispersion / _weights(model, table, warnings)[design.rows]
        width, mu = interval_width(model, confidence), predicted(eta)
        if model.calibration is None:
            # Few clusters make the coefficients' part less sure than the noise.
            variance = variance * (critical_t(confidence, model.df) / width) ** 2
        bands = [mu, *(family.quantiles(z, mu, noise, variance + unknown) for z in (-width, width))]
    bands = unlogged(bands, model.smearing)
    if model.bounds is None or model.smearing is None:
        return bands
    _, lower, upper, mean = bands
    return [mean, *(end * (model.smearing if of_mean else 1.0) for end in (lower, upper))]


def _weights(model: LinearModel, table: pl.DataFrame, warnings: list[str]) -> Floats:
    """Return new rows' weights. One that is not given is that of a row of average variance."""
    if model.weights is None:
        return np.ones(table.height)
    weights = _optional(table, model.weights)
    if not (weights > 0).all():
        warnings.append(
            f"Where {model.weights!r} gives no positive weight, the interval is for a weight of "
            f"{model.typical_weight:.4g}, that of a fitted row of average variance."
        )
    return np.where(weights > 0, weights, model.typical_weight)


def _exposure(name: str, table: pl.DataFrame, warnings: list[str]) -> Floats:
    exposure = _optional(table, name)
    if (exposure < 0).any():
        at = int(np.argmax(exposure < 0))
        raise InputError(
            f"rows: column {name!r} holds {exposure[at]:g} in row {at + 1}, but an "
            "exposure cannot be negative."
        )
    if np.isnan(exposure).any():
        warnings.append(
            f"Where {name!r} is not given, the prediction is a rate: the count for an "
            "exposure of 1."
        )
    return np.where(np.isnan(exposure), 1.0, exposure)


def _optional(table: pl.DataFrame, name: str) -> Floats:
    """Read a column that new rows need not have, as NaN where they lack it."""
    try:
        column = find_column(table, name, "rows")
    except InputError:
        return np.full(table.height, np.nan)
    return numbers(column if column.count() else column.cast(pl.Float64), "rows")
