"""This module turns a design into the fit that a caller reads."""

import math
from dataclasses import replace

import numpy as np
import polars as pl

from modelsieve.design import Design
from modelsieve.design.centring import centring
from modelsieve.kinds.base import Outcome
from modelsieve.kinds.fit.cautions import cautions, separating_terms
from modelsieve.kinds.fit.estimating import checks
from modelsieve.kinds.fit.estimating.coefficients import (
    at_means,
    coefficients,
    overall_test,
    scores,
    term_tests,
)
from modelsieve.kinds.fit.estimating.coupled import own_estimates
from modelsieve.kinds.fit.estimating.covariance import (
    described,
)
from modelsieve.kinds.fit.estimating.errors import choose_errors
from modelsieve.kinds.fit.estimating.estimation import (
    Estimate,
    columns_triangle,
    estimate,
    null_deviance,
)
from modelsieve.kinds.fit.estimating.held_out import HoldingOut, held_out, held_out_eta
from modelsieve.kinds.fit.estimating.meanings import Meanings
from modelsieve.kinds.fit.influence import RESIDUALS
from modelsieve.kinds.fit.model.recording import record_of
from modelsieve.kinds.fit.rows import BY_NUMBER, RowNames
from modelsieve.schemas.fit import Absorption, AskedErrors, Coefficient, Fit, RobustCheck
from modelsieve.stats.kernel import Floats, Progress, no_progress
from modelsieve.stats.linear import diagnostics
from modelsieve.stats.linear.diagnostics import Residuals
from modelsieve.stats.linear.least_squares import Triangle, solve
from modelsieve.stats.progress import stages


def fit_design(
    design: Design,
    *,
    triangle: Triangle | None = None,
    standard_errors: AskedErrors = "auto",
    lags: int | None = None,
    confidence: float = 0.95,
    candidates: Design | None = None,
    names: RowNames = BY_NUMBER,
    holding_out: HoldingOut | None = held_out_eta,
    progress: Progress = no_progress,
) -> Outcome[Fit]:
    """Fit every term of a design; for some of them, pass `design.subset(terms)`.

    A least-squares `triangle` of the same rows and columns saves a pass over the rows. The columns
    of `candidates`, a design of the same rows, are tested for curvature too. Whoever chose the
    terms must say how rows are held out, so that the choice is repeated.
    """
    estimating, measuring, inferring, checking = stages(progress, 4)
    fitted = estimate(design, triangle=triangle, progress=estimating)
    response, family = design.response, fitted.family
    rows = fitted.residuals(hc3=standard_errors == "hc3", progress=measuring)
    own_rows = fitted.by_row(rows)
    by_row, influence = _by_row(fitted, rows) | response.by_row(own_rows), _influence(fitted, rows)

    columns = columns_triangle(fitted, checking)
    restating = centring(design)
    vif, condition_number = _collinearity(fitted, columns, restating, checking)
    tested, tables = None, dict[str, pl.DataFrame]()
    if family.is_share and holding_out:
        tested, tables = held_out(design, *holding_out(fitted, rows, checking))
    own_checks = response.diagnostics(own_rows) if fitted.converged else {}
    checked = checks.diagnose(
        fitted,
        rows,
        (influence | by_row).get("studentized" if family.is_least_squares else "quantile_residual"),
        condition_number=condition_number,
        curvature=checks.curvature(fitted, rows, candidates),
        held_out=tested,
        names=names,
    ).model_copy(update=own_checks)

    errors = choose_errors(fitted, rows, standard_errors, lags, inferring)
    used, safer = errors.used, errors.safer
    meanings = Meanings(fitted, used.inference, confidence)
    centred = at_means(meanings, restating)
    own = own_estimates(fitted, used.inference, used.kind, used.dependence, confidence)
    own_rows = replace(own_rows, own=own)
    lines = response.intercepts(own_rows) + coefficients(meanings, centred, errors, columns, vif)
    judged = design.y, own_rows.eta, design.prior_weights
    tables |= response.tables(*judged)
    null = null_deviance(fitted)
    r2 = max(1 - fitted.deviance / null, 0.0) if null else math.nan
    df, robust_check = fitted.counted_df, None
    null_df = design.n_rows + df - fitted.df - fitted.solution.intercept
    adj_r2 = 1 - (1 - r2) * null_df / df if family.is_least_squares and df else None
    if safer is not None:
        robust_check = RobustCheck(
            **dict(described(design, safer.dependence, safer.kind, safer.inference)),
            standard_errors=safer.kind,
            changed=[c.full_name for c in lines if _changes(c, 1 - confidence)],
        )
    unit = 1.0 if design.precisions is None else design.weight_unit
    fit = Fit(
        response=response.label,
        n_rows=design.n_rows,
        n_dropped=design.n_dropped,
        coefficients=lines,
        aliased=[design.encoding.names[j] for j in np.flatnonzero(~fitted.kept)],
        term_tests=term_tests(centred, vif),
        r2=r2,
        adj_r2=adj_r2,
        sigma=math.sqrt(fitted.dispersion) if family.is_least_squares else None,
        df_residual=df,
        f_test=overall_test(fitted, used.inference, null),
        scores=scores(fitted, rows),
        diagnostics=checked,
        standard_errors=used.kind,
        confidence=confidence,
        family=family.name,
        link=family.link,
        family_reason=design.family_reason,
        event=response.event,
        deviance=fitted.deviance * unit,
        null_deviance=null * unit,
        dispersion=fitted.dispersion * unit,
        theta=family.theta if family.has_theta else None,
        converged=fitted.converged,
        separation=separating_terms(fitted),
        n_imputed=design.n_imputed,
        missing=design.missing,
        left_out=dict(design.left_out),
        dependence=described(design, used.dependence, used.kind, used.inference)
        if used.dependence or design.strata_column
        else None,
        weight_type=None if design.weights is None else design.weight_type,
        robust=robust_check,
        absorbed=_absorption(fitted),
        quasi=family.is_quasi,
        classes=list(response.classes) if family.classes else None,
        probability_changes=meanings.by_class,
        **response.accuracy(*judged),
        **response.results(own_rows),
    )
    named = {**names.columns(design.by_line(design.rows))}
    if classes := design.encoding.classes:
        named["class"] = pl.Series(classes).gather(np.arange(design.n_lines) % len(classes))
    tables[RESIDUALS] = pl.DataFrame(named | by_row, nan_to_null=True)
    # New counts get intervals that hold, even where the errors asked for do not.
    overdispersed = checks.is_overdispersed(checked)
    trusted = safer if overdispersed and safer is not None else used
    record = record_of(fitted, trusted.inference, rows, confidence, overdispersed)
    warnings = cautions(fitted, fit, own_rows, influence, names)
    return Outcome(fit, warnings, tables, record.to_model(), errors.settled)


def _by_row(fitted: Estimate, rows: Residuals) -> dict[str, Floats]:
    """Return the columns that a job stores for each row."""
    y = fitted.design.y
    if fitted.glm is None:
        columns = {"fitted": y - rows.raw, "residual": rows.raw, "leverage": rows.leverage}
        weighted = fitted.design.weights is not None
        return columns | {"weighted_residual": rows.weighted} if weighted else columns
    measures = {"leverage": rows.leverage, "pearson_residual": rows.weighted}
    if not fitted.family.has_mean:
        return {"fitted": fitted.glm.eta - fitted.glm.eta.mean(), **measures}
    mu = fitted.family.mean(fitted.glm.eta)
    quantile = checks.normal_scores(fitted, mu)
    return {"fitted": mu, "residual": y - mu, **measures, "quantile_residual": quantile}


def _influence(fitted: Estimate, rows: Residuals) -> dict[str, Floats]:
    """Return the measures that tests and warnings rest on. The rest wait for their table."""
    given = (
        rows.weighted,
        rows.leverage,
        len(rows.raw) - fitted.df,
        fitted.row_dispersion * fitted.df,
    )
    found = {"leverage": rows.leverage, "cook": diagnostics.cooks_distance(*given)}
    return found if fitted.glm else found | {"studentized": diagnostics.studentized(*given)}


def _collinearity(
    fitted: Estimate, columns: Triangle, restating: Floats | None, progress: Progress
) -> tuple[Floats, float]:
    """Return each term's VIF, with products of centred columns, and the condition number."""
    solution = fitted.solution if columns is fitted.triangle else solve(columns)
    encoding = fitted.design.encoding
    centred = solution if restating is None else solution.restated(restating)
    r, inverse = centred.r[1:, 1:], centred.r_inverse[1:, 1:]
    owners = encoding.owners[solution.kept[1:]]
    vif = diagnostics.variance_inflation(r, inverse, owners, len(encoding.terms))
    return vif, diagnostics.condition_number(solution, progress)


def _changes(coefficient: Coefficient, level: float) -> bool:
    robust, p = coefficient.robust, coefficient.p
    if coefficient.term is None or robust is None or p is None or robust.p is None:
        return False
    return not math.isnan(p + robust.p) and (p < level) != (robust.p < level)


def _absorption(fitted: Estimate) -> Absorption | None:
    absorbed, solution = fitted.design.absorbed, fitted.solution
    if absorbed is None:
        return None
    within = 1 - solution.rss / solution.tss if fitted.glm is None and solution.tss else None
    levels = dict(zip(absorbed.columns, absorbed.sizes.tolist(), strict=True))
    return Absorption(levels=levels, df=absorbed.df, r2_within=within)
