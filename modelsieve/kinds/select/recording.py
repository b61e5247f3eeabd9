"""The records that a selection predicts by, calibrated by its held-out errors."""

from dataclasses import replace

import numpy as np

from modelsieve.design import Design
from modelsieve.kinds.fit.estimating.covariance import default_errors, infer
from modelsieve.kinds.fit.estimating.estimation import estimate
from modelsieve.kinds.fit.model.bounds import Bounds
from modelsieve.kinds.fit.model.calibration import calibrated, noise_variances
from modelsieve.kinds.fit.model.record import LinearModel
from modelsieve.kinds.fit.model.recording import record_of
from modelsieve.kinds.select.study import SearchData, whole
from modelsieve.stats.averaging.evidence import Evidence
from modelsieve.stats.kernel import Progress
from modelsieve.stats.linear.least_squares import Triangle
from modelsieve.stats.validation import OutOfFold


def winner_record(
    design: Design, triangle: Triangle | None, lead: LinearModel, progress: Progress
) -> LinearModel:
    """Fit the winner of a criterion other than the first, and return only its stored model."""
    fitted, kind = estimate(design, triangle=triangle, progress=progress), default_errors(design)
    residuals = fitted.residuals(hc3=kind == "hc3", progress=progress)
    inference = infer(fitted, residuals, kind, design.dependence, None, progress)
    overdispersed = type(lead.family) is not type(design.family)
    return record_of(fitted, inference, residuals, lead.confidence, overdispersed)


def average_record(rows: SearchData, evidence: Evidence, lead: LinearModel) -> LinearModel:
    """Return the stored model of the average over all models, whose response is the `lead`'s."""
    design, posterior = rows.design, evidence.posterior
    used = design.subset(np.flatnonzero(posterior.terms).tolist())
    # The posterior's variance is of whitened rows if they are dependent, and holds what imputed
    # cells add. Neither is a new row's noise, so the lead's dispersion then stands in.
    plain = design.family.is_least_squares and not rows.occasions and not design.n_imputed
    dispersion = posterior.variance if plain else None
    record = lead.averaged(
        used.encoding, posterior.mean, evidence.covariance, dispersion, centre=posterior.centre
    )
    if lead.of_response:
        eta = posterior.mean[0] + (used.x - posterior.centre) @ posterior.mean[1:]
        own = design.response.stored(design.y, eta, design.prior_weights, lambda: used.x)
        record = replace(record, of_response=own)
    record = replace(record, df=evidence.df, bounds=Bounds.of(used))
    if design.absorbed is None:
        return record
    values, estimates = whole(rows.unswept_working), posterior.estimates(design.n_columns)
    left = values[:, -1] - values[:, :-1] @ estimates[1:] - estimates[0]
    effects = design.absorbed.learn(left, rows.unswept_working.weights)
    return replace(record, effects=design.absorbed.store(effects))


def calibrated_record(
    record: LinearModel, design: Design, held_out: OutOfFold, name: str
) -> LinearModel:
    """Calibrate the record by the held-out errors under its name. `design` has its terms.

    The errors are measured in the deviations that this model claims, and not each fold's own. A
    winner that happens to overfit more than the folds' did then gets no narrower intervals for it.
    """
    rows, eta = held_out.rows, held_out.predictions[name]
    parameters = max(design.n_rows - record.noise_df, 0)
    noise = float(noise_variances(record, design, rows).mean())
    of_coefficients = noise * parameters / max(record.noise_df, 1)
    return calibrated(record, design, rows, eta, added_variance=of_coefficients)
