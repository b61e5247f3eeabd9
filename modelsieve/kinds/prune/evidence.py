"""Which of the terms can be relied on, and intervals that allow for the pruning."""

from collections.abc import Sequence

from modelsieve.design import Design
from modelsieve.kinds.fit.adjustment import adjusted
from modelsieve.kinds.select.evidence import weigh_design
from modelsieve.schemas.evidence import Alternatives, TermEvidence
from modelsieve.schemas.fit import Fit
from modelsieve.schemas.prune import EvidenceOptions
from modelsieve.stats.kernel import Progress


def weighed(
    candidates: Design,
    kept: Sequence[int],
    fit: Fit,
    labels: Sequence[str],
    options: EvidenceOptions,
    progress: Progress,
) -> tuple[TermEvidence | None, Fit]:
    """The evidence names each term by its label among `labels`, which is that before any logs."""
    if not labels or not fit.converged or fit.dispersion == 0:
        textbook = {c.name: (c.lower, c.upper) for c in fit.coefficients}
        return None, adjusted(fit, textbook)
    evidence, fit = weigh_design(
        candidates, kept, fit, fdr=options.fdr, seed=options.seed, tick=lambda: progress(0, 1)
    )
    asked = dict(zip(candidates.labels, labels, strict=True))
    renamed = TermEvidence(
        term_weights={asked[term]: weight for term, weight in evidence.term_weights.items()},
        established=[asked[term] for term in evidence.established or []],
        alternatives=[
            Alternatives(terms=[asked[term] for term in own.terms], probability=own.probability)
            for own in evidence.alternatives
        ],
        fdr=evidence.fdr,
    )
    return renamed, fit
