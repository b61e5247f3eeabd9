"""From a design to the fit that a caller reads."""

import math
from dataclasses import replace

import numpy as np
import polars as pl
from scipy import special

from modelsieve.design import Design, Encoding
from modelsieve.kinds.base import Outcome
from modelsieve.kinds.fit.cautions import cautions
from modelsieve.kinds.fit.influence import RESIDUALS
from modelsieve.kinds.fit.meanings import meanings
from modelsieve.kinds.fit.model import store
from modelsieve.schemas.fit import (
    Coefficient,
    Diagnostics,
    Fit,
    Outlier,
    Scores,
    StandardErrors,
    TermTest,
    Test,
)
from modelsieve.stats.kernel import Floats, Ints, Progress, no_progress
from modelsieve.stats.linear import assumptions, criteria, diagnostics
from modelsieve.stats.linear.diagnostics import Residuals
from modelsieve.stats.linear.inference import Inference, critical_t, two_sided_p
from modelsieve.stats.linear.least_squares import Solution, Triangle, reduce, refine, solve


def fit_design(
    design: Design,
    *,
    triangle: Triangle | None = None,
    standard_errors: StandardErrors = "classical",
    confidence: float = 0.95,
    progress: Progress = no_progress,
) -> Outcome[Fit]:
    """Fit every term of a design; for some of them, pass `design.subset(terms)`.

    A `triangle` of the same rows and columns saves one of the two passes over the rows.
    """
    assert design.response is not None
    data, n = design.data, design.n_rows
    if triangle is None:
        triangle = reduce(data, lambda done, _: progress(done, 2 * n))
    solution = refine(data, solve(triangle))
    rows = diagnostics.residuals(
        data, solution, hc3=standard_errors == "hc3", progress=lambda i, _: progress(n + i, 2 * n)
    )
    inference = Inference.of(solution, rows)
    measures = diagnostics.influence(rows.weighted, rows.leverage, solution.rank, solution.rss)

    def nearly_done(_done: int, _total: int) -> None:
        progress(2 * n - 1, 2 * n)

    # Spreads and VIFs are about the means, whether or not the model has an intercept.
    centred, centred_solution = triangle, solution
    if not data.intercept:
        centred = reduce(replace(data, intercept=True), nearly_done)
        centred_solution = solve(centred)
    owners = design.encoding.owners
    r, inverse = centred_solution.r[1:, 1:], centred_solution.r_inverse[1:, 1:]
    counted = owners[centred_solution.kept[1:]]
    vif = diagnostics.variance_inflation(r, inverse, counted, len(design.labels))

    condition = diagnostics.condition_number(centred_solution, nearly_done)

    kept = solution.kept[int(data.intercept) :]
    r2 = max(1 - solution.rss / solution.tss, 0.0) if solution.tss else math.nan
    df, slopes = solution.df, solution.rank - data.intercept
    f = inference.overall_f()
    fit = Fit(
        response=design.response.names[0],
        n_rows=n,
        n_dropped=design.n_dropped,
        coefficients=_coefficients(design, inference, centred, vif, confidence),
        aliased=[design.encoding.names[j] for j in np.flatnonzero(~kept)],
        term_tests=_term_tests(design, inference, owners[kept], vif),
        r2=r2,
        adj_r2=1 - (1 - r2) * (n - data.intercept) / df if df else None,
        sigma=math.sqrt(inference.variance),
        df_residual=df,
        f_test=Test(statistic=f, p=special.fdtrc(slopes, df, f), df=slopes) if f >= 0 else None,
        scores=_scores(design, solution, rows),
        diagnostics=_diagnostics(design, condition, rows, measures["studentized"], df),
        standard_errors=standard_errors,
        confidence=confidence,
    )
    columns = {"fitted": design.y - rows.raw, "residual": rows.raw, "leverage": rows.leverage}
    if design.weights is not None:
        columns["weighted_residual"] = rows.weighted
    return Outcome(
        fit,
        cautions(design, fit, solution, measures),
        {RESIDUALS: pl.DataFrame({"row": design.rows + 1, **columns})},
        store(design, triangle, inference, rows, confidence),
    )


def _coefficients(
    design: Design, inference: Inference, centred: Triangle, vif: Floats, confidence: float
) -> list[Coefficient]:
    solution, encoding = inference.solution, design.encoding
    first = int(solution.intercept)
    columns = np.flatnonzero(solution.kept[first:])
    estimates, errors, t = solution.coefficients, inference.std_errors, inference.t
    margins = critical_t(confidence, solution.df) * errors
    spread, owners = centred.spread, encoding.owners[columns]
    scale = spread[columns + 1] / (spread[-1] or np.nan)
    none = [None] * first
    fields = {
        "name": ["intercept"] * first + [encoding.names[j] for j in columns.tolist()],
        "term": none + [design.labels[term] for term in owners.tolist()],
        "estimate": estimates.tolist(),
        "std_error": errors.tolist(),
        "t": t.tolist(),
        "p": two_sided_p(t, solution.df).tolist(),
        "lower": (estimates - margins).tolist(),
        "upper": (estimates + margins).tolist(),
        "standardized": none + (estimates[first:] * scale).tolist(),
        "vif": none + vif[owners].tolist(),
        "meaning": meanings(design, solution, centred),
    }
    lines = zip(*fields.values(), strict=True)
    return [Coefficient.model_validate(dict(zip(fields, line, strict=True))) for line in lines]


def _term_tests(design: Design, inference: Inference, owners: Ints, vif: Floats) -> list[TermTest]:
    solution = inference.solution
    sizes = np.bincount(owners, minlength=len(vif))
    f = np.full(len(vif), np.nan)
    f[owners] = inference.t[int(solution.intercept) :] ** 2
    for term in np.flatnonzero(sizes > 1):
        f[term] = inference.joint_f(np.r_[np.zeros(int(solution.intercept), bool), owners == term])
    p = special.fdtrc(sizes, solution.df, f)
    lines = zip(design.labels, sizes.tolist(), f.tolist(), p.tolist(), vif.tolist(), strict=True)
    above = _built_on(design.encoding, sizes)
    return [
        TermTest(term=term, df=df, f=f, p=p, vif=vif, adjusted_vif=vif ** (1 / df), part_of=higher)
        for (term, df, f, p, vif), higher in zip(lines, above, strict=True)
        if df
    ]


def _built_on(encoding: Encoding, sizes: Ints) -> list[list[str]]:
    """For each term, the fitted interactions that hold it and the higher powers of its column."""
    above: list[list[str]] = [[] for _ in encoding.terms]
    alone = {term[0]: t for t, term in enumerate(encoding.terms) if len(term) == 1}
    for t in np.flatnonzero(sizes).tolist():
        first, *rest = encoding.terms[t]
        lower = (first._replace(degree=degree) for degree in range(1, first.degree))
        for part in encoding.parents[t] if rest else [alone[v] for v in lower if v in alone]:
            above[part].append(encoding.labels[t])
    return above


def _scores(design: Design, solution: Solution, rows: Residuals) -> Scores:
    log_weights = 0.0 if design.weights is None else float(np.log(design.weights).sum())
    fit = solution.rss, solution.n_rows, solution.rank, log_weights
    return Scores(
        aic=float(criteria.aic(*fit)),
        aicc=float(criteria.aicc(*fit)),
        bic=float(criteria.bic(*fit)),
        loo=criteria.loo(rows.weighted, rows.leverage),
    )


def _diagnostics(
    design: Design, condition: float, rows: Residuals, studentized: Floats, df: int
) -> Diagnostics:
    def test(verdict: assumptions.Verdict | None) -> Test | None:
        return None if verdict is None else Test(**verdict._asdict())

    errors, outlier = rows.weighted, None
    if found := assumptions.largest_outlier(studentized, df):
        outlier = Outlier(row=design.rows[found[0]] + 1, **found[1]._asdict())
    steps = errors[1:] - errors[:-1]
    return Diagnostics(
        condition_number=condition,
        shapiro_wilk=test(assumptions.shapiro_wilk(errors)),
        jarque_bera=test(assumptions.jarque_bera(errors)),
        breusch_pagan=test(assumptions.breusch_pagan(rows)),
        outlier=outlier,
        durbin_watson=steps @ steps / (errors @ errors or math.nan),
    )
