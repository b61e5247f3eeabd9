"""This module turns a design into the fit that a caller reads."""

import math

import numpy as np
import polars as pl

from modelsieve.design import Design
from modelsieve.kinds.base import Outcome
from modelsieve.kinds.fit.cautions import cautions, separating_terms
from modelsieve.kinds.fit.estimating import checks
from modelsieve.kinds.fit.estimating.coefficients import (
    coefficients,
    overall_test,
    scores,
    term_tests,
)
from modelsieve.kinds.fit.estimating.covariance import (
    default_errors,
    described,
    errors_for,
    infer,
    known_dependence,
    named_dependence,
)
from modelsieve.kinds.fit.estimating.estimation import (
    Estimate,
    columns_triangle,
    estimate,
    null_deviance,
)
from modelsieve.kinds.fit.estimating.held_out import held_out
from modelsieve.kinds.fit.estimating.meanings import Meanings
from modelsieve.kinds.fit.influence import RESIDUALS
from modelsieve.kinds.fit.model.recording import record_of
from modelsieve.kinds.fit.rows import BY_NUMBER, RowNames
from modelsieve.options import StandardErrors
from modelsieve.schemas.fit import Absorption, Coefficient, Fit, RobustCheck
from modelsieve.stats.kernel import Floats, Progress, no_progress
from modelsieve.stats.linear import diagnostics
from modelsieve.stats.linear.diagnostics import Residuals
from modelsieve.stats.linear.least_squares import Triangle, solve
from modelsieve.stats.progress import stages


def fit_design(
    design: Design,
    *,
    triangle: Triangle | None = None,
    standard_errors: StandardErrors | None = None,
    lags: int | None = None,
    confidence: float = 0.95,
    candidates: Design | None = None,
    names: RowNames = BY_NUMBER,
    progress: Progress = no_progress,
) -> Outcome[Fit]:
    """Fit every term of a design; for some of them, pass `design.subset(terms)`.

    A least-squares `triangle` of the same rows and columns saves a pass over the rows. The columns
    of `candidates`, a design of the same rows, are tested for curvature too.
    """
    estimating, measuring, inferring, checking = stages(progress, 4)
    kind = standard_errors or default_errors(design)
    fitted = estimate(design, triangle=triangle, progress=estimating)
    response, family = design.response, fitted.family
    rows = fitted.residuals(hc3=kind == "hc3", progress=measuring)
    inference = infer(fitted, rows, kind, design.dependence, lags, inferring)
    own_rows = fitted.by_row(rows)
    by_row, influence = _by_row(fitted, rows) | response.by_row(own_rows), _influence(fitted, rows)

    columns = columns_triangle(fitted, checking)
    vif, condition_number = _collinearity(fitted, columns, checking)
    tested, tables = held_out(fitted, rows, checking) if family.is_share else (None, {})
    checked = checks.diagnose(
        fitted,
        rows,
        (influence | by_row).get("studentized" if family.is_least_squares else "quantile_residual"),
        condition_number=condition_number,
        curvature=checks.curvature(fitted, rows, candidates),
        held_out=tested,
        names=names,
    ).model_copy(update=response.diagnostics(own_rows))

    overdispersed, related = checks.is_overdispersed(checked), known_dependence(design)
    safer = _safer_errors(design, kind, overdispersed)
    robust = None if safer is None else infer(fitted, rows, safer, related, lags, checking)
    meanings = Meanings(fitted)
    lines = coefficients(fitted, inference, robust, meanings, columns, vif, confidence)
    null = null_deviance(fitted)
    r2 = max(1 - fitted.deviance / null, 0.0) if null else math.nan
    null_df = design.n_rows - fitted.solution.intercept
    adj_r2 = 1 - (1 - r2) * null_df / fitted.df if family.is_least_squares and fitted.df else None
    named, robust_check = named_dependence(design), None
    if safer is not None and robust is not None:
        robust_check = RobustCheck(
            **dict(described(related, safer, robust)),
            standard_errors=safer,
            changed=[c.name for c in lines if _changes(c, 1 - confidence)],
        )
    fit = Fit(
        response=response.label,
        n_rows=design.n_rows,
        n_dropped=design.n_dropped,
        coefficients=lines,
        aliased=[design.encoding.names[j] for j in np.flatnonzero(~fitted.kept)],
        term_tests=term_tests(fitted, inference, meanings, vif),
        r2=r2,
        adj_r2=adj_r2,
        sigma=math.sqrt(fitted.dispersion) if family.is_least_squares else None,
        df_residual=fitted.df,
        f_test=overall_test(fitted, inference, null),
        scores=scores(fitted, rows),
        diagnostics=checked,
        standard_errors=kind,
        confidence=confidence,
        family=family.name,
        link=family.link,
        family_reason=design.family_reason,
        event=response.event,
        deviance=fitted.deviance,
        null_deviance=null,
        dispersion=fitted.dispersion,
        theta=family.theta if family.has_theta else None,
        converged=fitted.converged,
        separation=separating_terms(fitted),
        n_imputed=design.n_imputed,
        missing=design.missing,
        left_out=dict(design.left_out),
        dependence=described(named, kind, inference) if named else None,
        robust=robust_check,
        absorbed=_absorption(fitted),
        **response.results(own_rows),
    )
    tables[RESIDUALS] = pl.DataFrame({**names.columns(design.rows), **by_row}, nan_to_null=True)
    # New counts get intervals that hold, even where the errors asked for do not.
    trusted = robust if overdispersed and robust is not None else inference
    record = record_of(fitted, trusted, rows, confidence, overdispersed)
    warnings = cautions(fitted, fit, own_rows, influence, names)
    return Outcome(fit, warnings, tables, record.to_model())


def _by_row(fitted: Estimate, rows: Residuals) -> dict[str, Floats]:
    """Return the columns that a job stores for each row."""
    y = fitted.design.y
    if fitted.glm is None:
        columns = {"fitted": y - rows.raw, "residual": rows.raw, "leverage": rows.leverage}
        weighted = fitted.design.weights is not None
        return columns | {"weighted_residual": rows.weighted} if weighted else columns
    mu = fitted.family.mean(fitted.glm.eta)
    measures = {"leverage": rows.leverage, "pearson_residual": rows.weighted}
    if not fitted.family.has_mean:
        return {"fitted": mu, **measures}
    quantile = checks.normal_scores(fitted, mu)
    return {"fitted": mu, "residual": y - mu, **measures, "quantile_residual": quantile}


def _influence(fitted: Estimate, rows: Residuals) -> dict[str, Floats]:
    """Return the measures that tests and warnings rest on. The rest wait for their table."""
    given = rows.weighted, rows.leverage, len(rows.raw) - fitted.df, fitted.dispersion * fitted.df
    found = {"leverage": rows.leverage, "cook": diagnostics.cooks_distance(*given)}
    return found if fitted.glm else found | {"studentized": diagnostics.studentized(*given)}


def _collinearity(fitted: Estimate, columns: Triangle, progress: Progress) -> tuple[Floats, float]:
    """Return each term's VIF, and the condition number."""
    solution = fitted.solution if columns is fitted.triangle else solve(columns)
    encoding = fitted.design.encoding
    r, inverse = solution.r[1:, 1:], solution.r_inverse[1:, 1:]
    owners = encoding.owners[solution.kept[1:]]
    vif = diagnostics.variance_inflation(r, inverse, owners, len(encoding.terms))
    return vif, diagnostics.condition_number(solution, progress)


def _safer_errors(
    design: Design, kind: StandardErrors, overdispersed: bool
) -> StandardErrors | None:
    """Return the errors that the data call for, where those asked for fall short of them."""
    related = known_dependence(design)
    if related is not None and kind != "cluster":
        # Newey–West errors that the caller chose for a panel already allow for its clusters.
        return None if kind == "hac" and design.suspected is None else errors_for(related)
    return "hc3" if overdispersed and kind == "classical" else None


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
