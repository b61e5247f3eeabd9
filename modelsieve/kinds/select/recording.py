"""The records that a selection predicts by, calibrated by its held-out errors."""

from dataclasses import replace

import numpy as np

from modelsieve.design import Design
from modelsieve.kinds.fit.covariance import default_errors, infer
from modelsieve.kinds.fit.estimation import estimate
from modelsieve.kinds.fit.record import LinearModel
from modelsieve.kinds.fit.recording import record_of
from modelsieve.kinds.select.study import Rows, whole
from modelsieve.kinds.select.validation import HeldOut
from modelsieve.stats.averaging.evidence import Evidence
from modelsieve.stats.families.distribution import quantile_residuals
from modelsieve.stats.kernel import Floats, Progress
from modelsieve.stats.linear.least_squares import Triangle


def winner_record(
    design: Design, triangle: Triangle | None, lead: LinearModel, progress: Progress
) -> LinearModel:
    """Of another criterion's winner, with no report."""
    fitted, kind = estimate(design, triangle=triangle, progress=progress), default_errors(design)
    residuals = fitted.residuals(hc3=kind == "hc3", progress=progress)
    inference = infer(fitted, residuals, kind, design.dependence, None, progress)
    overdispersed = lead.family.name != design.family
    return record_of(fitted, inference, residuals, lead.confidence, overdispersed)


def average_record(rows: Rows, evidence: Evidence, lead: LinearModel) -> LinearModel:
    design, posterior = rows.design, evidence.posterior
    encoding = design.encoding.subset(np.flatnonzero(posterior.terms).tolist())
    plain = design.family == "gaussian" and rows.occasions is None and not design.n_imputed
    dispersion = posterior.variance if plain else None
    record = lead.averaged(
        encoding, posterior.mean, evidence.covariance, dispersion, centre=posterior.centre
    )
    record = replace(record, df=evidence.df)
    if design.absorbed is None:
        return record
    values, estimates = whole(rows.unswept_working), posterior.estimates(design.n_columns)
    left = values[:, -1] - values[:, :-1] @ estimates[1:] - estimates[0]
    effects = design.absorbed.learn(left, rows.unswept_working.weights)
    return replace(record, effects=design.absorbed.store(effects))


def calibrated(record: LinearModel, design: Design, held_out: HeldOut, eta: Floats) -> LinearModel:
    """`design` has the record's terms.

    The errors are measured in the deviations that this model claims, and not each fold's own. A
    winner that happens to overfit more than the folds' did then gets no narrower intervals for it.
    """
    family, test = record.family, held_out.rows
    if family.name == "binomial":
        return record
    noise = np.full(len(test), record.dispersion)
    if design.weights is not None and family.has_dispersion:
        noise /= design.weights[test]
    if family.name == "gaussian":
        parameters = max(design.n_rows - record.noise_df, 0)
        noise += noise.mean() * parameters / max(record.noise_df, 1)
        if design.n_imputed:
            noise += design.imputation_variance(record.coefficients[1:])[test]
    with np.errstate(divide="ignore", invalid="ignore"):
        errors = quantile_residuals(family, design.y[test], family.mean(eta), dispersion=noise)
    return record.calibrated(errors)
