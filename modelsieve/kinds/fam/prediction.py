"""Predictions from a stored functional model."""

import numpy as np
import polars as pl
from scipy.special import expit

from modelsieve.design import apply_encoding, unseen_warnings
from modelsieve.errors import InputError
from modelsieve.kinds.base import Model
from modelsieve.kinds.fam.inputs import covariates_of
from modelsieve.kinds.fam.record import FunctionalModel
from modelsieve.kinds.fpca.curves import why_empty
from modelsieve.kinds.predictions import lacking, placed
from modelsieve.schemas.base import Predictions, PredictOptions
from modelsieve.stats.functional.components import Components
from modelsieve.stats.functional.curves import Curves
from modelsieve.stats.kernel import Bools, Floats, Ints, no_progress
from modelsieve.tables.curves import read_curves
from modelsieve.words import listing

_SLACK = 0.15
"""How far past the training scores, as a share of their range, a new one goes unflagged."""


def predict(model: Model, table: pl.DataFrame, options: PredictOptions) -> Predictions:
    if options.model is not None:
        raise InputError("model: a `fam` job has only one model. Leave the field out.")
    if options.horizon is not None:
        raise InputError("horizon: a `fam` job has none. Leave it out.")
    record = FunctionalModel.from_model(model)
    source, scaling = record.source, record.scaling
    read = read_curves(source, table, "rows", record.bands)
    design = apply_encoding(record.encoding, table)
    used, covariates = covariates_of(read, design)
    curves, warnings = read.curves.take(used), [*read.warnings, *unseen_warnings(design)]

    def flag(chosen: Bools, message: str) -> None:
        if chosen.any():
            noun = ("Row" if read.ids is None else "Curve") + "s" * int(chosen.sum() > 1)
            warnings.append(f"{noun} {listing(read.labels(used[chosen]).to_list())}: {message}")

    if missing := len(read.curves) - len(used):
        warnings.append(
            f"There is no prediction for {missing:,} of the curves, for {why_empty(source)} or "
            "missing a covariate."
        )
    for chosen, message in _unusual_grids(scaling.components, curves):
        flag(chosen, message)
    scores = scaling.scores(curves, no_progress)
    low, high = record.score_range
    beyond = np.maximum(low - scores, scores - high) > _SLACK * (high - low)
    flag(beyond.any(axis=1), "beyond the range of the training curves, so this is extrapolation.")

    with np.errstate(over="ignore", invalid="ignore"):
        bands = _bands(record, curves, scores, scaling.fixed(covariates[:, record.kept]), options)
    flag(lacking(bands), "a value is left empty, since it is too large to hold.")
    ids = None if read.ids is None else read.ids.to_list()
    return placed(bands, used, len(read.curves), warnings, ids)


def _bands(
    record: FunctionalModel, curves: Curves, scores: Floats, fixed: Floats, options: PredictOptions
) -> list[Floats]:
    """Return the predictions and their bounds on the response's scale, and a log's means."""
    predictor, calibration = record.predictor, record.calibration
    predicted = predictor(scores, fixed)
    sides = np.array([[-1], [1]])
    if predictor.logistic:
        confidence = options.confidence or calibration.confidence
        edges = predictor.interval(scores, fixed, confidence)
    elif options.interval == "prediction":
        sd = np.sqrt(predicted.variance + predictor.error_variance)
        edges = predicted.mean + sides * calibration.width(options.confidence) * sd
    elif record.posterior is None and len(predictor.fixed_coefficients) == 1:
        raise InputError("interval: this job predates intervals for the mean. Run it again.")
    else:
        spread = record.posterior(scores, fixed) if record.posterior else predicted
        margin = calibration.critical(options.confidence) * np.sqrt(spread.variance)
        edges = spread.mean + sides * margin
    if record.gaps:
        added = record.gaps.variances(record.scaling.components, curves)
        half = (edges[1] - edges[0]) / 2
        edges += sides * (
            np.hypot(half, calibration.critical(options.confidence) * added**0.5) - half
        )
    lower, upper = expit(edges) if predictor.logistic else edges
    bands = [predicted.mean, np.minimum(lower, predicted.mean), np.maximum(upper, predicted.mean)]
    bands = [record.scaling.y_mean + record.scaling.y_scale * band for band in bands]
    if record.smearing is None:
        return bands
    return [*map(np.exp, bands), np.exp(bands[0]) * record.smearing]


def _unusual_grids(components: Components, curves: Curves) -> list[tuple[Bools, str]]:
    def readings_at(points: Bools) -> Ints:
        if curves.complete:
            return np.full(len(curves), points.sum())
        return np.bincount(curves.owners[points[curves.slots]], minlength=len(curves))

    grid = components.grid
    outside = readings_at(~components.covers(curves.grid)) > 0
    found = [
        (outside, f"readings outside the training grid, {grid[0]:g} to {grid[-1]:g}, are left out.")
    ]
    if components.estimator != "pace":
        shared = readings_at(np.isin(curves.grid, grid))
        message = (
            "read on another grid than the training curves, or with gaps. The scores are inferred "
            "from the readings given."
        )
        found.append(((shared < len(grid)) | (shared < curves.counts), message))
    return found
