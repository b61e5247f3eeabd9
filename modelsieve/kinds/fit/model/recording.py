"""This module turns an estimate into the record that predicts."""

from dataclasses import replace

import numpy as np

from modelsieve.design.absorption import StoredEffects
from modelsieve.kinds.fit.estimating.covariance import known_dependence
from modelsieve.kinds.fit.estimating.estimation import Estimate
from modelsieve.kinds.fit.model.bounds import Bounds, smearing
from modelsieve.kinds.fit.model.calibration import with_precisions
from modelsieve.kinds.fit.model.record import Domain, LinearModel
from modelsieve.stats.absorption import Swept
from modelsieve.stats.inference.wald import Inference
from modelsieve.stats.linear.diagnostics import Residuals
from modelsieve.stats.linear.least_squares import with_aliased
from modelsieve.stats.linear.products import fitted_values
from modelsieve.stats.volatility import at_latest_size


def record_of(
    fitted: Estimate, inference: Inference, rows: Residuals, confidence: float, overdispersed: bool
) -> LinearModel:
    design, solution, working = fitted.design, fitted.solution, fitted.data.weights
    response, eta = design.response, fitted.eta(rows)
    leverage = rows.own_leverage
    if working is not None:
        leverage = leverage[working > 0] / working[working > 0]
    centre = fitted.triangle.shift[:-1].copy()
    centre[solution.kept] = solution.shift[:-1]
    model = LinearModel(
        encoding=design.encoding,
        family=response.overdispersed(fitted.by_row(rows)) if overdispersed else fitted.family,
        centre=centre,
        level=float(solution.shift[-1]),
        coefficients=with_aliased(solution.shifted, solution.kept),
        covariance_root=with_aliased(inference.covariance_root(), solution.kept),
        df=inference.df,
        dispersion=_dispersion(fitted),
        noise_df=inference.residual_df,
        confidence=confidence,
        smearing=smearing(design, eta),
        exposure=response.exposure,
        # Swept columns do not say where the rows themselves lay.
        domain=Domain(solution.kept, solution.aliases, solution.r_inverse, float(leverage.max()))
        if design.absorbed is None
        else None,
        effects=_effects(fitted, rows),
        of_response=response.stored(design.y, eta, design.prior_weights, lambda: design.x),
        bounds=Bounds.of(design),
    )
    related = known_dependence(design)
    if related is not None and related.times is not None and fitted.family.has_dispersion:
        latest = at_latest_size(rows.weighted, related.times)
        if latest is not rows.weighted:
            change = float(latest @ latest / (rows.weighted @ rows.weighted))
            model = replace(model, dispersion=model.dispersion * change)
    return with_precisions(model, design)


def _dispersion(fitted: Estimate) -> float:
    """Return the dispersion less what imputed cells add, since each new row adds its own."""
    design = fitted.design
    if fitted.glm is not None or not design.n_imputed:
        return fitted.dispersion
    added = design.imputation_variance(fitted.slopes)
    mean = float(np.mean(added if design.precisions is None else added * design.precisions))
    return max(fitted.dispersion - mean, fitted.dispersion / 10)


def _effects(fitted: Estimate, rows: Residuals) -> StoredEffects | None:
    design = fitted.design
    if design.absorbed is None:
        return None
    if fitted.glm is None and isinstance(swept := fitted.data.fill, Swept):
        effects = swept.effects.combined(np.append(-fitted.slopes, 1.0))
    else:
        left = fitted.eta(rows) - fitted_values(fitted.plain, fitted.solution)[0]
        offset = 0.0 if design.offset is None else design.offset
        effects = design.absorbed.learn(left - offset, fitted.data.weights)
    return design.absorbed.store(effects)
