"""This module puts a fit into sentences. Other kinds use `fit_opening` and `fit_answer`."""

import json
import math
from collections import Counter
from collections.abc import Sequence
from statistics import median

from modelsieve import words
from modelsieve.kinds.fit.estimating.checks import ALARM, is_overdispersed
from modelsieve.kinds.fit.reporting.wording import (
    MANY_LEVELS,
    RESTS_ON,
    response_in_fit,
    with_remark,
)
from modelsieve.options import StandardErrors
from modelsieve.reports.accuracy import ranking_phrase
from modelsieve.reports.base import Headline
from modelsieve.responses.base import Response
from modelsieve.schemas.fit import Coefficient, Dependence, Fit, TermTest, Test

NOTABLE_LOSS = 0.05
"""A fit that drops more than this share of the rows says so first."""
_MUCH_LARGER = 1.5
"""Robust errors that are this many times larger are told before the tests that they undermine."""
_NORMAL_ENOUGH_FROM_ROWS = 500

_HELD_OUT = {
    "rows": "rows held out",
    "one step": "rows held out",
    "clusters": "clusters held out",
    "later periods": "later periods",
}
_HEADLINES = 3


def fit_opening(fit: Fit, removed: int = 0) -> list[str]:
    """Say what a reader must know first: the rows lost, and what kind of model this is."""
    sentences = []
    total = fit.n_rows + fit.n_dropped + removed
    if fit.n_dropped > NOTABLE_LOSS * total:
        sentences.append(_loss(fit, total))
    response = response_in_fit(fit)
    if not response.family.is_least_squares:
        # That two values make a binomial goes without saying.
        reason = f" {fit.family_reason}" if fit.family_reason and fit.event is None else ""
        sentences.append(f"This is a {response.model_name} of {response.modelled}.{reason}")
    elif fit.family_reason and not is_plain(response):
        sentences.append(fit.family_reason)
    return sentences + failures(fit)


def is_plain(response: Response) -> bool:
    """Say whether it is least squares on the response's own scale, which needs no early word."""
    return response.family.is_least_squares and not response.label.startswith("log(")


def fit_answer(
    fit: Fit, *, chosen: bool = False, lead_with: Sequence[str] | None = None
) -> list[str]:
    """Say how well the model fits, which terms matter most, and what to beware of.

    A model `chosen` on the same rows has p-values that overstate the evidence, so none is quoted.
    Only the terms to `lead_with` are then put in words, if any are given.
    """
    if not fit.converged:
        return []
    rows = words.counted(fit.n_rows, "row")
    if not fit.term_tests:
        intercept = [coefficient.meaning for coefficient in fit.coefficients]
        return [f"The model has no terms, and is fitted on {rows}.", *intercept, *_bends(fit)]
    sentences = [_quality(fit, chosen), *response_in_fit(fit).quality(fit)]
    if fit.dispersion == 0 or fit.sigma == 0:
        return [*sentences, "The fit is perfect, so there is nothing to test."]
    # What undermines the tests comes before them.
    undermined, leading = differs_under_other_errors(fit), leading_terms(fit, lead_with)
    untested = [test.term for test in fit.term_tests if math.isnan(_or_nan(test.p))]
    if lead_with is None and not chosen:
        sentences.insert(0, _headline(fit, [test.term for test in leading], untested))
    if untested and not chosen and len(untested) < len(fit.term_tests):
        sentences.append(_cannot_be_tested(fit, untested))
    sentences += misfit(fit)
    if undermined:
        sentences += other_errors(fit)
    sentences += term_sentences(fit, leading, chosen)
    level, bent = 1 - fit.confidence, {bend.column for bend in fit.diagnostics.curvature}
    unclear = [
        test.term
        for test in fit.term_tests
        if _or_nan(test.p) >= level and not test.part_of and test.term not in bent
    ]
    if unclear and leading and lead_with is None:
        opening = "Given the other terms, the" if len(fit.term_tests) > 1 else "The"
        sentences.append(
            f"{opening} data show no clear association for "
            f"{words.listing(unclear)} at the {words.percent(level)} level."
        )
    if not chosen:
        sentences += _errors_used(fit) + _classical_errors(fit)
    if not undermined:
        sentences += other_errors(fit)
    if fit.family_reason and is_plain(response_in_fit(fit)):
        sentences.append(fit.family_reason)
    return sentences + _bends(fit) + _doubts(fit)


def _cannot_be_tested(fit: Fit, terms: list[str]) -> str:
    units = "clusters" if fit.dependence and fit.dependence.cluster else "rows"
    return (
        f"The effect of {words.listing(terms)} cannot be tested, since too few {units} bear on it. "
        "That is no sign that it is absent."
    )


def _headline(fit: Fit, terms: list[str], untested: list[str]) -> Headline:
    y = fit.response
    if len(untested) == len(fit.term_tests):
        return Headline(_cannot_be_tested(fit, untested))
    if len(terms) > 1:
        return Headline(f"The terms that matter most for {y} are {words.listing(terms[:3])}.")
    if terms:
        return Headline(f"In this model, the one term clearly associated with {y} is {terms[0]}.")
    jointly = fit.f_test is not None and _below(fit.f_test.p, 1 - fit.confidence)
    if jointly and not differs_under_other_errors(fit):
        return Headline(f"Together the terms are associated with {y}, but none clearly on its own.")
    tested = " that can be tested" * bool(untested)
    return Headline(f"In this model, no term{tested} shows a clear association with {y}.")


def differs_under_other_errors(fit: Fit) -> bool:
    """Say whether the errors that the data call for change a conclusion, or are much larger."""
    return fit.robust is not None and (bool(fit.robust.changed) or _inflation(fit) >= _MUCH_LARGER)


def _inflation(fit: Fit) -> float:
    """Return how many times larger those errors typically are."""
    slopes = (c for c in fit.coefficients if c.term is not None and _robust_error(c))
    return median([_robust_error(c) / c.std_error for c in slopes if c.std_error] or [1.0])


def _robust_error(coefficient: Coefficient) -> float:
    """Return the robust error, or 0 where there is none, as for a cluster's own level."""
    error = coefficient.robust.std_error if coefficient.robust else None
    return error if error is not None and error > 0 else 0.0


def failures(fit: Fit) -> list[str]:
    """Say where maximum likelihood gave no answer."""
    found = []
    if fit.separation is not None:
        terms = words.listing(fit.separation, empty="the model")
        verb = "foretell" if len(fit.separation) > 1 else "foretells"
        found.append(
            f"There is separation: {terms} {verb} some rows' responses exactly, so maximum "
            "likelihood has no finite estimates. These are Firth's instead. Trust the sign of "
            "such an effect more than its size."
        )
    if not fit.converged:
        found.append(
            "The fit did not converge, so its estimates are no result and have no errors. Look for "
            "extreme values, or use fewer terms."
        )
    return found


def misfit(fit: Fit) -> list[str]:
    """Say where the counts do not behave as their family says."""
    checks, found = fit.diagnostics, []
    overdispersed = is_overdispersed(checks)
    if overdispersed:
        response = response_in_fit(fit)
        sentence = (
            f"The counts are overdispersed: they vary {words.number(checks.pearson_dispersion)} "
            f"times as much as a {response.title} model allows"
        )
        if fit.standard_errors == "classical":
            remedy = response.overdispersion_remedy
            sentence += ", so its classical errors are too small."
            found.append(f"{sentence} {remedy}" if remedy else sentence)
        else:
            found.append(f"{sentence}.")
    zeros = checks.excess_zeros
    if zeros and _alarms(zeros) and zeros.observed > 1.1 * zeros.expected:
        hint = " Some rows may be unable to have any; model whether the count is 0 on its own."
        expected = words.number(round(zeros.expected, 1))
        found.append(
            f"There are {zeros.observed:,} zeros where the model expects {expected}."
            + ("" if overdispersed else hint)
        )
    return found


def other_errors(fit: Fit) -> list[str]:
    """Say what the errors that the data call for would change."""
    check = fit.robust
    if check is None:
        return []
    option: dict[str, object]
    if check.standard_errors == "cluster":
        ways = _ways(check)
        cause = f"Rows with the same {' or '.join(ways)} are related, which these errors ignore. "
        option = {"cluster": ways if len(ways) > 1 else ways[0], "standard_errors": "cluster"}
    elif check.standard_errors == "hac":
        cause = f"Rows that are near in {check.time} are related, which these errors ignore. "
        option = {"time": check.time, "standard_errors": "hac"}
    else:
        cause, option = "", {"standard_errors": "hc3"}
    changed = [c for c in fit.coefficients if c.full_name in check.changed and c.robust]
    changed.sort(key=lambda c: c.name != c.term)
    moves = {
        "no longer clear": [c for c in changed if (_textbook_p(c) or 0) < 1 - fit.confidence],
        "clear after all": [c for c in changed if (_textbook_p(c) or 0) >= 1 - fit.confidence],
    }
    outcomes = [
        f"{words.listing(_both_errors(fit, some), 3)} {'is' if len(some) == 1 else 'are'} {move}"
        for move, some in moves.items()
        if some
    ]
    outcome = ", and ".join(outcomes) or "no conclusion changes"
    untested = (c.term for c in fit.coefficients if c.term and c.robust and not _robust_error(c))
    if terms := list(dict.fromkeys(untested)):
        outcome = f"{words.listing(terms, 3)} cannot be tested. Otherwise {outcome}"
    if (inflation := _inflation(fit)) >= _MUCH_LARGER:
        outcome = f"which are typically {inflation:.1f} times as large, {outcome}"
    return [
        f"{cause}With {errors_name(check.standard_errors, check)}, {outcome}. "
        f"To use them, fit again with `{json.dumps(option, ensure_ascii=False)[1:-1]}`."
    ]


def errors_name(kind: StandardErrors, dependence: Dependence | None) -> str:
    if kind == "cluster" and dependence is not None:
        return f"standard errors clustered by {' and by '.join(_ways(dependence))}"
    if kind == "hac" and dependence is not None:
        return f"Newey–West standard errors along {dependence.time}"
    if kind == "survey":
        return "standard errors by the survey's design"
    return "robust (HC3) standard errors" if kind == "hc3" else "classical standard errors"


def _ways(dependence: Dependence) -> list[str]:
    return [name for name in (dependence.cluster, dependence.second_cluster) if name is not None]


def _loss(fit: Fit, total: int) -> str:
    sentence = (
        f"The fit leaves out {fit.n_dropped:,} of the {total:,} rows "
        f"({words.percent(fit.n_dropped / total)})"
    )
    if fit.n_imputed or not fit.missing:
        return f"{sentence}; the warnings say why."
    (worst, count), *others = fit.missing.items()
    rest = words.listing((f"{name} ({n:,})" for name, n in others), 3)
    sentence += f": {worst} is missing in {count:,}" + (f", followed by {rest}" if others else "")
    saves = count > fit.missing.get(fit.response, 0) or others
    advice = ' To keep rows that miss a predictor, fit again with `"missing": "impute"`.'
    return f"{sentence}." + (advice if saves else "")


def _quality(fit: Fit, chosen: bool) -> str:
    terms, rows = words.counted(len(fit.term_tests), "term"), words.counted(fit.n_rows, "row")
    family = response_in_fit(fit).family
    measure = f"{'variation' if family.is_least_squares else 'deviance'} in {fit.response}"
    if fit.absorbed is not None:
        terms += f" and the fixed effects of {words.listing(fit.absorbed.levels)}"
    elif family.has_intercept and fit.coefficients[0].term is not None:
        terms += " and no intercept"
        measure += " about zero" if family.is_least_squares else ""
    sentence = (
        f"With {terms}, the model explains {words.percent(fit.r2)} of the {measure} over {rows}."
    )
    if fit.absorbed is not None and fit.absorbed.r2_within is not None:
        within = words.percent(fit.absorbed.r2_within)
        sentence += f" The terms explain {within} of what the fixed effects leave."
    if family.is_least_squares:
        sentence += f" Its residual standard deviation is {words.number(fit.sigma)}."
    if phrase := response_in_fit(fit).accuracy_phrase(fit):
        sentence += f" On those rows it {phrase}."
    if tested := fit.diagnostics.held_out:
        ranks = ranking_phrase(tested.auc)
        sentence += f" On {_HELD_OUT[tested.method]}, it {ranks} (AUC {tested.auc:.3f})."
    return sentence


def _errors_used(fit: Fit) -> list[str]:
    related, kind = fit.dependence, fit.standard_errors
    if kind == "survey":
        sizes = {"cluster": related.n_clusters, "stratum": related.n_strata} if related else {}
        parts = [
            f"{n:,} {'strata' if k == 'stratum' else 'clusters'}" for k, n in sizes.items() if n
        ]
        parts += ["sampling weights"] * (fit.weight_type == "sampling")
        return [f"Tests and intervals follow the survey's design: {words.listing(parts)}."] * bool(
            parts
        )
    if related is None or kind not in ("cluster", "hac"):
        return []
    if kind == "hac":
        whitened = ", prewhitened" if related.prewhitened else ""
        detail = words.counted(related.lags or 0, "lag") + whitened
    elif related.second_cluster is None:
        detail = ", ".join(
            filter(None, [words.counted(related.n_clusters or 0, "cluster"), related.correction])
        )
    else:
        detail = f"{related.n_clusters:,} and {related.n_second_clusters:,} clusters"
    return [f"Tests and intervals use {errors_name(kind, related)} ({detail})."]


def _classical_errors(fit: Fit) -> list[str]:
    """Say why `auto` gave up the classical errors, and what they would have been."""
    ratios = {
        c.term: c.std_error / c.classical.std_error
        for c in fit.coefficients
        if c.term and c.classical and c.classical.std_error and c.std_error and c.std_error > 0
    }
    if not ratios:
        return []
    name = max(ratios, key=lambda name: abs(math.log(ratios[name])))
    cause = "The rows vary unequally, so tests and intervals use robust (HC3) standard errors."
    if fit.standard_errors != "hc3":
        cause = "That is because the rows were found to be related."
    return [f"{cause} For {name}, the error is {ratios[name]:.2g} times the classical one."]


def _bends(fit: Fit) -> list[str]:
    columns = [bend.column for bend in fit.diagnostics.curvature]
    if not columns:
        return []
    return [
        f"The residuals curve along {words.listing(columns, 4)}, so a straight line misses part "
        f"of the effect. Enter {columns[0]} as a smooth curve (a spline), or let a `train` job "
        "find the curves."
    ]


def _doubts(fit: Fit) -> list[str]:
    checks, sentences = fit.diagnostics, []
    # A product or power is as collinear with its parts as their origin is far from the data.
    built = {term for test in fit.term_tests if test.part_of for term in (test.term, *test.part_of)}
    inflated = [
        test.term
        for test in fit.term_tests
        if (test.adjusted_vif or 0) > 10 and test.term not in built
    ]
    if inflated:
        sentences.append(
            f"The VIF is above 10 for {words.listing(inflated)}: other terms carry much the same "
            "information, so these coefficients are hard to tell apart."
        )
    variance = checks.breusch_pagan
    if variance and _alarms(variance) and fit.standard_errors == "classical" and not fit.robust:
        sentences.append(
            f"The errors' variance is not constant (Breusch–Pagan {words.p_value(variance.p)})."
        )
    normal = checks.shapiro_wilk or checks.jarque_bera
    # With many rows any real table fails the test, and the estimates are normal all the same.
    response = response_in_fit(fit)
    matters = fit.n_rows < _NORMAL_ENOUGH_FROM_ROWS or not response.family.is_least_squares
    if normal and _alarms(normal) and matters and not misfit(fit):
        claim = "The errors are not normal"
        if not response.family.is_least_squares:
            claim = f"The responses are not spread as a {response.model_name} expects"
        sentences.append(
            f"{claim} ({words.p_value(normal.p)}), which matters most for prediction intervals."
        )
    groups = checks.held_out.calibration if checks.held_out else None
    if groups and _alarms(groups):
        sentences.append(
            f"The probabilities are not well calibrated ({words.p_value(groups.p)}): the "
            "calibration chart shows where events are more or less common than predicted."
        )
    if (outlier := checks.outlier) and _alarms(outlier) and not is_overdispersed(checks):
        name = f"Row {outlier.row:,}" + (f" ({outlier.label})" if outlier.label else "")
        residual = outlier.statistic or 0
        size, side = words.number(abs(residual), 2), "below" if residual < 0 else "above"
        sentences.append(
            f"{name} is an outlier, {size} standard deviations {side} what the model expects."
        )
    return sentences


def _both_errors(fit: Fit, changed: list[Coefficient]) -> list[str]:
    """Name each coefficient with both its errors. A large factor's levels are only counted."""
    large = {test.term for test in fit.term_tests if test.df > MANY_LEVELS}
    named = [
        f"{c.full_name} (error {words.number(c.robust.std_error)} rather than "
        f"{words.number(c.std_error)})"
        for c in changed
        if c.robust and c.term not in large
    ]
    levels = Counter(c.term for c in changed if c.term in large)
    return named + [f"{words.counted(n, 'level')} of {term}" for term, n in levels.items()]


def _textbook_p(c: Coefficient) -> float | None:
    return c.p if c.unadjusted is None else c.unadjusted.p


def _alarms(test: Test) -> bool:
    return _below(test.p, ALARM)


def _below(value: float | None, level: float) -> bool:
    return value is not None and value < level


def leading_terms(fit: Fit, among: Sequence[str] | None) -> list[TermTest]:
    """Return the clear terms, or those named, with those that matter most to the fit first."""
    if among is None:
        shaky, level = fit.robust.changed if fit.robust else [], 1 - fit.confidence
        safer = {c.name: c.robust.p for c in fit.coefficients if c.robust and c.name in shaky}
        ps = ((test, safer.get(test.term, test.p)) for test in fit.term_tests)
        clear = [test for test, p in ps if p is not None and p < level]
    else:
        clear = [test for test in fit.term_tests if test.term in among]
    return sorted(clear, key=lambda test: -test.df * (_or_zero(test.f) - 1))


def term_sentences(fit: Fit, leading: list[TermTest], chosen: bool) -> list[str]:
    """Word the first few leading terms. A factor of very many levels comes last."""
    told: list[TermTest] = []
    for test in leading:
        is_new = all(test.term not in _same_curve(fit, other) for other in told)
        if len(told) < _HEADLINES and is_new:
            told.append(test)
    told.sort(key=lambda test: test.df > MANY_LEVELS)
    shaky = fit.robust.changed if fit.robust else []
    return [
        _meaning(fit, test) if chosen or test.term in shaky else _with_p(_meaning(fit, test), test)
        for test in told
    ]


def _with_p(sentence: str, test: TermTest) -> str:
    whole = f" for {test.term} as a whole" if test.df > 1 else ""
    return with_remark(sentence, f"{words.p_value(test.p)}{whole}")


def _meaning(fit: Fit, test: TermTest) -> str:
    """Word a term, but never by a rare level, nor by its effect where a partner is 0."""
    curve = _same_curve(fit, test)
    own = [c for c in fit.coefficients if c.term == (curve[0] if curve else test.term)]
    own.sort(key=lambda c: -abs(_or_zero(c.t)))
    if (curve or test.part_of) and not any(c.at_means for c in own):
        through = words.listing(curve or test.part_of)
        return f"{own[0].term} matters, by an amount that depends on other terms ({through})."
    meanings = [*filter(None, [test.meaning]), *((c.at_means or c).meaning for c in own)]
    rare = f"{test.term} matters, but its contrasts rest on levels with very few rows."
    meaning = next((meaning for meaning in meanings if RESTS_ON not in meaning), rare)
    return f"The effect of {curve[0]} is a curve. {meaning}" if curve else meaning


def _same_curve(fit: Fit, test: TermTest) -> list[str]:
    """Return the powers of the term's column, if there are several."""
    for lowest in fit.term_tests:
        powers = [term for term in lowest.part_of if term.rpartition("^")[0] == lowest.term]
        if powers and test.term in (lowest.term, *powers):
            return [lowest.term, *powers]
    return []


def _or_nan(value: float | None) -> float:
    return math.nan if value is None else value


def _or_zero(value: float | None) -> float:
    return 0.0 if value is None or math.isnan(value) else value
