"""Score tests of whether each term's effect is the same at all times, or at all thresholds."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg, special

from modelsieve.schemas.fit import Fit, TermCheck
from modelsieve.stats.kernel import Floats

MOST_PARAMETERS = 600
"""A larger model is not tested, since the test would take longer than the fit."""
_ALARM = 0.01


def score_tests(score: Floats, information: Floats, terms: Sequence[str]) -> list[TermCheck]:
    """Test the last parameters, which `terms` label, a term at a time and then all together."""
    own = len(score) - len(terms)
    scales = np.sqrt(np.maximum(information.diagonal(), 1e-300))
    score, information = score / scales, information / np.outer(scales, scales)
    carried = linalg.pinvh(information[:own, :own]) @ information[:own, own:]
    score = score[own:] - score[:own] @ carried
    information = information[own:, own:] - information[own:, :own] @ carried
    checks, labels = [], np.array(terms, object)
    for term in [*dict.fromkeys(terms), None] if terms else ():
        at = np.arange(len(terms)) if term is None else np.flatnonzero(labels == term)
        inverse, df = linalg.pinvh(information[np.ix_(at, at)], atol=1e-10, return_rank=True)
        statistic = float(score[at] @ inverse @ score[at])
        p = special.chdtrc(df, statistic) if df else None
        checks.append(TermCheck(term=term, statistic=statistic, df=df, p=p))
    return checks


def failing(fit: Fit) -> list[str]:
    """Return the terms that clearly fail the test, with Bonferroni's allowance for their number."""
    checks = [own for own in fit.diagnostics.proportionality if own.p is not None]
    return [own.term for own in checks if own.term and (own.p or 0) * (len(checks) - 1) < _ALARM]
