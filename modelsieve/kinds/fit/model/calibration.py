"""This module sets a prediction interval's width by the model's errors on unseen rows.

This is conformal prediction. Each held-out error is measured in the standard deviations that the
model claims for its row, and an interval is as wide as the wanted share of those errors.
"""

import math
from dataclasses import replace

import numpy as np

from modelsieve.design import Design
from modelsieve.kinds.fit.model.record import LinearModel
from modelsieve.stats.inference.student import critical_t
from modelsieve.stats.kernel import Floats, Ints
from modelsieve.stats.volatility import at_latest_size

_MOST_STORED_ERRORS = 10_000


def calibrated(
    model: LinearModel,
    design: Design,
    rows: Ints,
    eta: Floats,
    *,
    added_variance: Floats | float = 0.0,
    inflation: Floats | float = 1.0,
) -> LinearModel:
    """Return the model with the sizes of its errors, given the held-out `eta` of these rows.

    `design` has the model's terms. `added_variance` is what least squares claims beyond a row's
    noise and imputed cells. `inflation` multiplies errors that are known to be too small or large.
    A probability has no interval for a single response, so a model of one stays as it is.
    """
    family = model.family
    if not family.has_quantiles:
        return model
    claimed = noise_variances(model, design, rows)
    if family.is_least_squares:
        claimed += added_variance + design.imputation_variance(model.coefficients[1:])[rows]
    with np.errstate(divide="ignore", invalid="ignore"):
        errors = family.quantile_residuals(design.y[rows], family.mean(eta), dispersion=claimed)
    errors = inflation * errors
    if design.times is not None:
        errors = at_latest_size(errors, design.times[rows])
    return replace(model, calibration=_rising_sizes(errors))


def with_precisions(model: LinearModel, design: Design) -> LinearModel:
    """Return the model that takes new rows' weights, if they are precisions, in their own unit."""
    if design.precisions is None:
        return model
    return replace(
        model,
        weights=design.weights_column,
        typical_weight=design.weight_unit / float(np.mean(1 / design.precisions)),
        dispersion=model.dispersion * design.weight_unit,
    )


def noise_variances(model: LinearModel, design: Design, rows: Ints) -> Floats:
    """Return the model's dispersion for each of these rows, at the row's own weight."""
    if design.precisions is not None:
        return model.dispersion / design.weight_unit / design.precisions[rows]
    return np.full(len(rows), model.dispersion)


def interval_width(model: LinearModel, confidence: float) -> float:
    """Return the standard deviations that hold a new response: Student's, unless calibrated."""
    sizes = model.calibration
    if sizes is None:
        return critical_t(confidence, model.noise_df)
    if (rank := math.ceil((len(sizes) + 1) * confidence - 1e-9)) <= len(sizes):
        return float(sizes[rank - 1])
    # Past the largest error seen, the tail is taken to go on as Student's does.
    seen = critical_t(len(sizes) / (len(sizes) + 1), model.noise_df)
    return float(sizes[-1]) * critical_t(confidence, model.noise_df) / seen


def _rising_sizes(errors: Floats) -> Floats | None:
    """Sort the finite errors by size. Of very many, keep evenly spaced quantiles."""
    sizes = np.sort(np.abs(errors[np.isfinite(errors)]))
    if len(sizes) > _MOST_STORED_ERRORS:
        places = np.linspace(0, len(sizes) - 1, _MOST_STORED_ERRORS + 2)[1:-1]
        sizes = np.interp(places, np.arange(len(sizes)), sizes)
    return sizes if len(sizes) else None
