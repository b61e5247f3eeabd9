"""This module reports a fit's coefficients, its tests and its criteria."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from modelsieve.design import Variable
from modelsieve.kinds.fit.estimating.errors import ChosenErrors
from modelsieve.kinds.fit.estimating.estimation import Estimate
from modelsieve.kinds.fit.estimating.meanings import Meanings
from modelsieve.kinds.fit.reporting.wording import with_interval
from modelsieve.responses.wording import Wording
from modelsieve.schemas.base import Number
from modelsieve.schemas.fit import Coefficient, Fit, IfIn, Scores, TermTest, Test, Unadjusted
from modelsieve.stats.inference.student import f_p, margins, two_sided_p
from modelsieve.stats.inference.wald import Inference
from modelsieve.stats.kernel import Floats, Ints
from modelsieve.stats.linear.diagnostics import Residuals
from modelsieve.stats.linear.least_squares import Triangle
from modelsieve.stats.search.criteria import information_penalty


def coefficients(
    meanings: Meanings,
    centred: Meanings,
    errors: ChosenErrors,
    columns: Triangle,
    vif: Floats,
) -> list[Coefficient]:
    """Report the coefficients that `meanings` words. `centred` has lower terms at their means."""
    fitted, inference, confidence = meanings.fitted, meanings.inference, meanings.confidence
    design, solution = fitted.design, fitted.solution
    first, kept = int(solution.intercept), np.flatnonzero(fitted.kept)
    estimates, owners, spread = solution.coefficients, design.encoding.owners[kept], columns.spread
    unit = spread[-1] if fitted.glm is None else _root_total_weight(fitted, columns)
    none, terms = [None] * first, design.encoding.terms
    plain, lines = design.encoding.plain, design.encoding.lines
    own = uncertainty(inference, confidence)
    phrases = meanings.of_coefficients(own["lower"], own["upper"])
    fields: dict[str, list[Any]] = {
        "name": ["intercept"] * first + [plain.names[j] for j in (kept // lines).tolist()],
        "class": none + [(design.encoding.classes or [None])[k] for k in (kept % lines).tolist()],
        "term": none + [design.labels[term] for term in owners.tolist()],
        "estimate": estimates.tolist(),
        "t": inference.t.tolist(),
        "df": inference.dfs.tolist(),
        **own,
        "standardized": none + (estimates[first:] * spread[kept + 1] / (unit or np.nan)).tolist(),
        "vif": none + vif[owners].tolist(),
        "meaning": [phrase.text for phrase in phrases],
        "step": [phrase.step for phrase in phrases],
        "baseline": none + [_baseline(terms[t]) for t in owners.tolist()],
    }
    if design.response.wording.ratio is not None:
        with np.errstate(over="ignore"):
            fields["ratio"] = np.exp(estimates).tolist()
    if not np.isnan(meanings.probability).all():
        fields["probability_change"] = none + meanings.probability[kept].tolist()
    for name, other in (("robust", errors.safer), ("classical", errors.classical)):
        if other is not None:
            fields[name] = _lines(uncertainty(other.inference, confidence))
    if centred is not meanings:
        moved = centred.inference.solution.r_inverse != solution.r_inverse
        lower = {t for term in design.encoding.parents for t in term}
        is_lower = np.append(False, np.isin(owners, list(lower))) & moved.any(axis=1)
        fields["at_means"] = [
            line if is_own else None
            for line, is_own in zip(effects(centred), is_lower, strict=True)
        ]
    shown = _lines(fields)[first - design.reports_intercept :]
    return [Coefficient.model_validate(line) for line in shown]


def effects(meanings: Meanings) -> list[dict[str, Any]]:
    """Return each coefficient's estimate, its uncertainty and its sentence."""
    own = uncertainty(meanings.inference, meanings.confidence)
    phrases = meanings.of_coefficients(own["lower"], own["upper"])
    return _lines(
        {
            "estimate": meanings.inference.solution.coefficients.tolist(),
            "meaning": [phrase.text for phrase in phrases],
            "step": [phrase.step for phrase in phrases],
            **own,
        }
    )


def at_means(meanings: Meanings, centring: Floats | None) -> Meanings:
    """Return the same fit with its lower terms at their partners' means."""
    if centring is None:
        return meanings
    inference = replace(meanings.inference, solution=meanings.fitted.solution.restated(centring))
    return Meanings(meanings.fitted, inference, meanings.confidence, at_means=True)


def _baseline(term: tuple[Variable, ...]) -> str | None:
    return ":".join(v.levels[0] for v in term if v.levels and v.skip and not v.centred) or None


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


def term_tests(meanings: Meanings, vif: Floats) -> list[TermTest]:
    encoding = meanings.encoding
    sizes, f, denominator = joint_tests(meanings.fitted, meanings.inference)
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
            meaning=meanings.of_term(t) if df > 1 and not encoding.classes else None,
        )
        for t, df in enumerate(sizes.tolist())
        if df
    ]


def uncertainty(inference: Inference, confidence: float) -> dict[str, list[float]]:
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
    return float(abs(columns.r[0, 0]) * np.sqrt((n - 1) / fitted.design.n_lines))


def _lines(fields: dict[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(fields, line, strict=True)) for line in zip(*fields.values(), strict=True)]


def scores(fitted: Estimate, rows: Residuals) -> Scores:
    design, family = fitted.design, fitted.family
    n = round(family.sample_size(design.y, design.row_counts if family.couples_rows else None))
    k, weights = fitted.rank + family.extra_parameters, design.prior_weights
    deviance = 0.0 if fitted.perfect else fitted.deviance
    loss = -2 * family.log_likelihood_at(deviance, design.y, weights, design.trials)
    if family.is_least_squares and design.row_counts is not None:
        n = round(design.counted_rows)
        loss = n * (math.log(2 * math.pi * deviance / n) + 1) if deviance else math.nan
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


class Searched(NamedTuple):
    """Searched holds an interval that allows for a search, and that given the term is in."""

    lower: Number = None
    upper: Number = None
    if_in: IfIn | None = None


def adjusted(fit: Fit, intervals: Mapping[str, Searched], wording: Wording) -> Fit:
    """Return a fit whose terms were chosen on its own rows, with intervals that allow for that.

    The p-values go, and the textbook values move to `unadjusted`. A coefficient with no interval
    among them gets none. That of a lower term belongs to its `at_means`.
    """

    def moved(coefficient: Coefficient) -> Coefficient:
        if coefficient.term is None and coefficient.class_ is not None:
            return coefficient
        textbook = Unadjusted(p=coefficient.p, lower=coefficient.lower, upper=coefficient.upper)
        lower, upper, if_in = intervals.get(coefficient.full_name, Searched())
        own, ends = coefficient.at_means or coefficient, (lower, upper)
        if if_in is not None:
            ends = if_in.lower, if_in.upper
        meaning = with_interval(own.meaning, own.step, ends, wording, fit.confidence)
        changes: dict[str, Any] = {"p": None, "lower": lower, "upper": upper, "meaning": meaning}
        if coefficient.at_means is not None:
            changes = {"p": None, "at_means": coefficient.at_means.model_copy(update=changes)}
        return coefficient.model_copy(update=changes | {"unadjusted": textbook, "if_in": if_in})

    return fit.model_copy(update={"coefficients": [moved(c) for c in fit.coefficients]})
