"""The stored functional model, and predictions from it."""

from dataclasses import fields
from typing import Any

import numpy as np
import polars as pl

from modelsieve.design import Encoding, apply_encoding
from modelsieve.kinds.base import Model
from modelsieve.kinds.fam.inputs import Inputs, covariates_of
from modelsieve.kinds.fpca.curves import why_empty
from modelsieve.kinds.predictions import lacking, placed, with_intervals
from modelsieve.schemas.base import Predictions, PredictOptions
from modelsieve.schemas.curves import CurveSource
from modelsieve.schemas.fam import FamSpec
from modelsieve.schemas.terms import Log
from modelsieve.stats.functional.additive import AdditiveFit, Predictor, Sample
from modelsieve.stats.functional.components import Components
from modelsieve.stats.functional.curves import Curves
from modelsieve.stats.functional.regression import Scaling, Validation
from modelsieve.stats.kernel import Bools, Floats, Ints, no_progress
from modelsieve.stats.linear.inference import critical_t
from modelsieve.tables.curves import read_curves
from modelsieve.words import listing

_SLACK = 0.15
"""How far past the training scores, as a share of their range, a new one goes unflagged."""


def store(
    spec: FamSpec,
    inputs: Inputs,
    scaling: Scaling,
    sample: Sample,
    fit: AdditiveFit,
    validation: Validation | None,
    residuals: Floats,
) -> Model:
    width = critical_t(spec.confidence, len(inputs.y) - sample.fixed.shape[1])
    if validation:  # Widen the intervals if they proved too narrow on unseen curves.
        expected = np.sqrt(validation.variances) + 1e-12 * scaling.y_scale
        surprise = np.abs(inputs.y - validation.predictions) / expected
        width = float(np.clip(np.quantile(surprise, spec.confidence), width, 3 * width))
    logged = isinstance(spec.response, Log)
    parts = {
        "source": spec.curves.model_dump(mode="json"),
        "encoding": inputs.design.encoding.to_json(),
        "kept": inputs.kept,
        "bands": inputs.read.bands if spec.curves.transform == "log_hazard" else np.empty(0),
        "score_range": np.array([sample.scores.min(axis=0), sample.scores.max(axis=0)]),
        "width": width,
        "smearing": float(np.exp(np.minimum(residuals, 600)).mean()) if logged else None,
        **vars(scaling.components),
        **{name: value for name, value in vars(scaling).items() if name != "components"},
        **vars(fit.predictor),
    }
    arrays = {name: part for name, part in parts.items() if isinstance(part, np.ndarray)}
    return Model({name: part for name, part in parts.items() if name not in arrays}, arrays)


def predict(model: Model, table: pl.DataFrame, options: PredictOptions) -> Predictions:
    """Each curve's prediction, with the interval in which a new response should fall."""
    parts = {**model.values, **{name: np.array(array) for name, array in model.arrays.items()}}

    def restore(kind: type[Any]) -> Any:
        return kind(**{field.name: parts[field.name] for field in fields(kind)})

    parts["components"] = restore(Components)
    scaling, predictor = restore(Scaling), restore(Predictor)
    source = CurveSource.model_validate(parts["source"])
    read = read_curves(source, table, "rows", parts["bands"])
    design = apply_encoding(Encoding.from_json(parts["encoding"]), table)
    used, covariates = covariates_of(read, design)
    curves, warnings = read.curves.take(used), list(read.warnings)

    def flag(chosen: Bools, message: str) -> None:
        if chosen.any():
            noun = ("Row" if read.ids is None else "Curve") + "s" * int(chosen.sum() > 1)
            warnings.append(f"{noun} {listing(read.labels(used[chosen]).to_list())}: {message}")

    if missing := len(read.curves) - len(used):
        warnings.append(
            f"The prediction is null for {missing:,} of the curves, for {why_empty(source)} or "
            "missing a covariate."
        )
    for chosen, message in _unusual_grids(scaling.components, curves):
        flag(chosen, message)
    scores = scaling.scores(curves, no_progress)
    low, high = parts["score_range"]
    beyond = np.maximum(low - scores, scores - high) > _SLACK * (high - low)
    flag(beyond.any(axis=1), "beyond the range of the training curves, so this is extrapolation.")

    with np.errstate(over="ignore", invalid="ignore"):
        mean, variance = predictor(scores, scaling.fixed(covariates[:, parts["kept"]]))
        margin = scaling.y_scale * parts["width"] * np.sqrt(variance)
        bands = with_intervals(scaling.y_mean + scaling.y_scale * mean, margin, parts["smearing"])
    flag(lacking(bands), "a value is null, since it is too large to hold.")
    ids = None if read.ids is None else read.ids.to_list()
    return placed(bands, used, len(read.curves), warnings, ids)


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
            "from the readings given, and the interval does not allow for that."
        )
        found.append(((shared < len(grid)) | (shared < curves.counts), message))
    return found
