"""This module reports a fit's coefficients, its tests and its criteria."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from modelsieve.kinds.fit.estimating.estimation import Estimate
from modelsieve.kinds.fit.estimating.meanings import Meanings
from modelsieve.schemas.fit import Coefficient, Fit, Robust, Scores, TermTest, Test, Unadjusted
from modelsieve.stats.inference.student import f_p, margins, two_sided_p
from modelsieve.stats.inference.wald import Inference
from modelsieve.stats.kernel import Floats, Ints
from modelsieve.stats.linear.diagnostics import Residuals
from modelsieve.stats.linear.least_squares import Triangle
from modelsieve.stats.search.criteria import information_penalty


def coefficients(
    fitted: Estimate,
    inference: Inference,
    robust: Inference | None,
    meanings: Meanings,
    columns: Triangle,
    vif: Floats,
    confidence: float,
) -> list[Coefficient]:
    design, solution = fitted.design, fitted.solution
    first, kept = int(solution.intercept), np.flatnonzero(fitted.kept)
    estimates, owners, spread = solution.coefficients, design.encoding.owners[kept], columns.spread
    unit = spread[-1] if fitted.glm is None else _root_total_weight(fitted, columns)
    none = [None] * first
    fields: dict[str, list[Any]] = {
        "name": ["intercept"] * first + [design.encoding.names[j] for j in kept.tolist()],
        "term": none + [design.labels[term] for term in owners.tolist()],
        "estimate": estimates.tolist(),
        "t": inference.t.tolist(),
        "df": inference.dfs.tolist(),
        **_uncertainty(inference, confidence),
        "standardized": none + (estimates[first:] * spread[kept + 1] / (unit or np.nan)).tolist(),
        "vif": none + vif[owners].tolist(),
        "meaning": meanings.of_coefficients(),
    }
    if design.response.wording.ratio is not None:
        with np.errstate(over="ignore"):
            fields["ratio"] = np.exp(estimates).tolist()
    if fitted.family.is_share:
        fields["probability_change"] = none + meanings.probability[kept].tolist()
    if robust is not None:
        fields["robust"] = [Robust(**line) for line in _lines(_uncertainty(robust, confidence))]
    shown = _lines(fields)[first - design.reports_intercept :]
    return [Coefficient.model_validate(line) for line in shown]


def joint_tests(fitted: Estimate, inference: Inference) -> tuple[Ints, Floats, Floats]:
    """Return each term's unaliased columns, its Wald's F, and that F's denominator df."""
    first, count = int(fitted.solution.intercept), len(fitted.design.labels)
    owners = fitted.design.encoding.owners[fitted.kept]
    sizes = np.bincount(owners, minlength=count)
    f, df = np.full(count, np.nan), np.full(count, np.nan)
    f[owners], df[owners] = inference.t[first:] ** 2, inference.dfs[first:]
    for term in np.flatnonzero(sizes > 1):
        f[term], df[term] = inference.joint(np.append(np.zeros(first, bool), owners == term))
    return sizes, f, df


def term_tests(
    fitted: Estimate, inference: Inference, meanings: Meanings, vif: Floats
) -> list[TermTest]:
    encoding = fitted.design.encoding
    sizes, f, denominator = joint_tests(fitted, inference)
    above: list[list[str]] = [[] for _ in encoding.terms]
    for t in np.flatnonzero(sizes).tolist():
        for part in encoding.parents[t]:
            above[part].append(encoding.labels[t])
    p = f_p(f, sizes, denominator)
    return [
        TermTest(
            term=encoding.labels[t],
            df=df,
            f=f[t],
            p=p[t],
            vif=vif[t],
            adjusted_vif=vif[t] ** (1 / df),
            part_of=above[t],
            meaning=meanings.of_term(t) if df > 1 else None,
        )
        for t, df in enumerate(sizes.tolist())
        if df
    ]


def _uncertainty(inference: Inference, confidence: float) -> dict[str, list[float]]:
    estimates, errors = inference.solution.coefficients, inference.std_errors
    half = margins(confidence, np.where(errors == 0, 1.0, inference.dfs), errors)
    return {
        "std_error": errors.tolist(),
        "p": two_sided_p(inference.t, inference.dfs).tolist(),
        "lower": (estimates - half).tolist(),
        "upper": (estimates + half).tolist(),
    }


def _root_total_weight(fitted: Estimate, columns: Triangle) -> float:
    """Return what turns a column's spread into its standard deviation."""
    n = fitted.design.n_rows
    return float(abs(columns.r[0, 0]) * np.sqrt((n - 1) / n))


def _lines(fields: dict[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(fields, line, strict=True)) for line in zip(*fields.values(), strict=True)]


def scores(fitted: Estimate, rows: Residuals) -> Scores:
    design, family = fitted.design, fitted.family
    n = round(family.sample_size(design.y))
    k, weights = fitted.rank + family.extra_parameters, design.prior_weights
    deviance = 0.0 if fitted.perfect else fitted.deviance
    loss = -2 * family.log_likelihood_at(deviance, design.y, weights, design.trials)
    return Scores(
        aic=loss + float(information_penalty("aic", n, k)),
        aicc=loss + float(information_penalty("aicc", n, k)),
        bic=loss + float(information_penalty("bic", n, k)),
        loo=_leave_one_out(fitted, rows),
    )


def overall_test(fitted: Estimate, inference: Inference, null_deviance: float) -> Test | None:
    """Test all terms by the deviance that they explain, or by Wald's F where that would fail."""
    solution = fitted.solution
    slopes = np.arange(solution.rank) >= solution.intercept
    count = int(slopes.sum())
    if not count:
        return None
    if fitted.glm is None:
        null_deviance = solution.tss
    by_deviance = fitted.glm is None or fitted.design.absorbed is None
    if inference.meat is None and by_deviance and inference.dispersion > 0:
        f, df = max(null_deviance - fitted.deviance, 0) / count / inference.dispersion, inference.df
    else:
        f, df = inference.joint(slopes)
    return Test(statistic=f, p=float(f_p(f, count, df)), df=count) if f >= 0 else None


def _leave_one_out(fitted: Estimate, rows: Residuals) -> float:
    """Score each row at its η moved by −h/(1 − h) times its working residual: one Newton step."""
    if (rows.leverage == 1).any():
        return math.nan
    if fitted.glm is None:
        errors = rows.weighted / (1 - rows.leverage)
        return float(errors @ errors)
    eta = fitted.glm.eta - rows.raw * rows.leverage / (1 - rows.leverage)
    return fitted.family.deviance(fitted.design.y, eta, fitted.design.prior_weights)


def adjusted(fit: Fit, intervals: Mapping[str, tuple[float | None, float | None]]) -> Fit:
    """Return a fit whose terms were chosen on its own rows, with intervals that allow for that.

    The p-values go, and the textbook values move to `unadjusted`.

    A coefficient with no interval among them gets none.
    """

    def moved(coefficient: Coefficient) -> Coefficient:
        textbook = Unadjusted(p=coefficient.p, lower=coefficient.lower, upper=coefficient.upper)
        lower, upper = intervals.get(coefficient.name, (None, None))
        changes = {"p": None, "lower": lower, "upper": upper, "unadjusted": textbook}
        return coefficient.model_copy(update=changes)

    return fit.model_copy(update={"coefficients": [moved(c) for c in fit.coefficients]})
