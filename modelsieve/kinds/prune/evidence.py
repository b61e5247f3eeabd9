"""This module finds which terms can be relied on, and intervals that allow for the pruning."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
from scipy import special

from modelsieve.design import Design
from modelsieve.kinds.fit.estimating.coefficients import Searched, adjusted, joint_tests
from modelsieve.kinds.fit.estimating.covariance import classical
from modelsieve.kinds.fit.estimating.estimation import estimate
from modelsieve.kinds.select.evidence import weigh_design
from modelsieve.schemas.evidence import Alternatives, TermEvidence
from modelsieve.schemas.fit import Coefficient, Fit, IfIn
from modelsieve.schemas.prune import EvidenceOptions
from modelsieve.stats.averaging.prior import g_grid
from modelsieve.stats.kernel import Progress


def weighed(
    candidates: Design,
    kept: Sequence[int],
    fit: Fit,
    labels: Sequence[str],
    options: EvidenceOptions,
    progress: Progress,
) -> tuple[TermEvidence | None, Fit]:
    """Return the evidence for each term, and the fit with intervals that allow for the pruning.

    The evidence names each term as in `labels`, which is before any logs were taken.
    """
    if not labels or not fit.converged or fit.dispersion == 0:
        textbook = {c.full_name: _own_interval(c) for c in fit.coefficients}
        return None, adjusted(fit, textbook, candidates.response.wording)
    chances = _chances_of_large_factors(candidates, kept, fit, progress)
    rest = [t for t in range(len(labels)) if t not in chances]
    likely = [t for t, chance in chances.items() if chance > 0.5]
    small = candidates.subset([*rest, *likely]) if chances else candidates
    small = small.absorbing(range(len(rest), len(rest) + len(likely)))
    evidence, searched = TermEvidence(term_weights={}, established=[], fdr=options.fdr), fit
    if rest:
        chosen = [place for place, t in enumerate(rest) if t in kept]
        evidence, searched = weigh_design(
            small, chosen, fit, fdr=options.fdr, seed=options.seed, tick=lambda: progress(0, 1)
        )
    large = {candidates.labels[t]: chance for t, chance in chances.items()}
    weights = evidence.term_weights | large
    sure = [term for term, chance in large.items() if chance > 1 - options.fdr]
    asked = dict(zip(candidates.labels, labels, strict=True))
    renamed = TermEvidence(
        term_weights={asked[term]: weights[term] for term in candidates.labels},
        established=[asked[term] for term in sure + (evidence.established or [])],
        alternatives=[
            Alternatives(terms=[asked[term] for term in own.terms], probability=own.probability)
            for own in evidence.alternatives
        ],
        fdr=evidence.fdr,
    )
    if not large:
        return renamed, searched
    intervals = _with_levels(searched, fit, large, sure)
    return renamed, adjusted(fit, intervals, candidates.response.wording)


def _own_interval(coefficient: Coefficient) -> Searched:
    own = coefficient.at_means or coefficient
    return Searched(own.lower, own.upper, coefficient.if_in)


def _chances_of_large_factors(
    design: Design, kept: Sequence[int], fit: Fit, progress: Progress
) -> dict[int, float]:
    """Return each large factor's probability beside the kept terms, at even prior odds.

    A term of so many columns is nearly always decided either way. Weighing it in every model of
    the others would cost the cube of its levels each time.
    """
    large = [t for t in design.absorbable if t in design.large_terms]
    if not large:
        return {}
    terms = sorted({*kept, *large})
    fitted = estimate(design.subset(terms), progress=progress)
    sizes, f, _ = joint_tests(fitted, classical(fitted))
    robust = {test.term: test.f for test in fit.term_tests}
    log_growth, log_prior = g_grid(design.n_rows)
    chances = {}
    for t in large:
        columns, df = sizes[terms.index(t)], max(fitted.df, 1)
        least = np.nan_to_num(np.fmin(f[terms.index(t)], robust.get(design.labels[t]) or np.nan))
        explained = least * columns / (least * columns + df)
        fits = -(columns + df) * np.log1p(explained * np.expm1(-log_growth)) - columns * log_growth
        odds = special.logsumexp(fits / 2 + log_prior) - special.logsumexp(log_prior)
        chances[t] = float(special.expit(odds)) if columns else 0.0
    return chances


def _with_levels(
    searched: Fit, fit: Fit, large: Mapping[str, float], sure: Collection[str]
) -> dict[str, Searched]:
    """Give levels and the intercept their own intervals, widened to 0 for a doubtful factor."""
    intervals = {c.full_name: _own_interval(c) for c in searched.coefficients}
    for c in fit.coefficients:
        if c.term is None:
            intervals[c.name] = _own_interval(c)
        elif c.term in large and c.lower is not None and c.upper is not None:
            ends = (c.lower, c.upper) if c.term in sure else (min(c.lower, 0), max(c.upper, 0))
            if_in = IfIn(probability=large[c.term], lower=c.lower, upper=c.upper)
            intervals[c.name] = Searched(*ends, if_in)
    return intervals
