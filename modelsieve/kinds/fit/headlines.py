"""Which of a fit's terms lead its answer, and the sentence for each."""

import math
from collections.abc import Sequence

from modelsieve import words
from modelsieve.kinds.fit.wording import MANY_LEVELS, RESTS_ON
from modelsieve.schemas.fit import Fit, TermTest

_HEADLINES = 3


def leading_terms(fit: Fit, among: Sequence[str] | None) -> list[TermTest]:
    """The clear terms, or those named. First come those whose loss would cost the fit most."""
    if among is None:
        shaky, level = fit.robust.changed if fit.robust else [], 1 - fit.confidence
        safer = {c.name: c.robust.p for c in fit.coefficients if c.robust and c.name in shaky}
        ps = ((test, safer.get(test.term, test.p)) for test in fit.term_tests)
        clear = [test for test, p in ps if p is not None and p < level]
    else:
        clear = [test for test in fit.term_tests if test.term in among]
    return sorted(clear, key=lambda test: -test.df * (_or_zero(test.f) - 1))


def term_sentences(fit: Fit, leading: list[TermTest], chosen: bool) -> list[str]:
    """For the first few. Which two of very many levels differ most is told last."""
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
    whole = f" for {test.term} as a whole" * (test.df > 1)
    return f"{sentence.removesuffix('.')} ({words.p_value(test.p)}{whole})."


def _meaning(fit: Fit, test: TermTest) -> str:
    """Never a contrast with a rare level, nor an effect where some other number is 0."""
    if curve := _same_curve(fit, test):
        return f"{curve[0]} matters, through {words.listing(curve)}, which cannot be read apart."
    if test.part_of and _meets_a_number(fit, test):
        through = words.listing(test.part_of)
        return f"{test.term} matters, by an amount that depends on other terms ({through})."
    own = [c for c in fit.coefficients if c.term == test.term]
    own.sort(key=lambda c: -abs(_or_zero(c.t)))
    meanings = [*filter(None, [test.meaning]), *(c.meaning for c in own)]
    rare = f"{test.term} matters, but its contrasts rest on levels with very few rows."
    return next((meaning for meaning in meanings if RESTS_ON not in meaning), rare)


def _meets_a_number(fit: Fit, test: TermTest) -> bool:
    """A partner that is a factor adds its level, in brackets, to each coefficient's name."""
    brackets = {c.term: c.name.count("[") for c in fit.coefficients}
    return any(brackets.get(term, 0) <= brackets[test.term] for term in test.part_of)


def _same_curve(fit: Fit, test: TermTest) -> list[str]:
    """The powers of the term's column, if there are several."""
    for lowest in fit.term_tests:
        powers = [term for term in lowest.part_of if term.rpartition("^")[0] == lowest.term]
        if powers and test.term in (lowest.term, *powers):
            return [lowest.term, *powers]
    return []


def _or_zero(value: float | None) -> float:
    return 0.0 if value is None or math.isnan(value) else value
