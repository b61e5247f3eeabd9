"""The evidence over all models, as a caller reads it. `prune` and `train` use it too."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from modelsieve.design import Design
from modelsieve.design.centring import centring
from modelsieve.kinds.base import Cost
from modelsieve.kinds.fit.estimating.coefficients import Searched, adjusted
from modelsieve.kinds.select.cost import job_cost, search_seconds
from modelsieve.kinds.select.procedure import Procedure
from modelsieve.kinds.select.shapes import WeighedShapes
from modelsieve.kinds.select.study import SearchData, sparse_model
from modelsieve.options import Criterion
from modelsieve.schemas.base import Number
from modelsieve.schemas.evidence import Alternatives, TermEvidence
from modelsieve.schemas.fit import Fit, IfIn
from modelsieve.schemas.search import SearchOptions
from modelsieve.schemas.select import AveragedCoefficient, Averaging, SelectSpec, WeightedModel
from modelsieve.stats.averaging import evidence as averaging
from modelsieve.stats.averaging.evidence import Evidence
from modelsieve.stats.kernel import Floats
from modelsieve.stats.resampling import Split
from modelsieve.stats.search.discoveries import established
from modelsieve.stats.search.fitter import Tick
from modelsieve.stats.search.plan import SearchResult
from modelsieve.stats.search.scoring import Scorer


class Weighed(NamedTuple):
    """Weighed holds the terms' evidence, and a fit whose intervals allow for the search."""

    evidence: TermEvidence
    fit: Fit


def weigh_design(
    design: Design, chosen: Sequence[int], fit: Fit, *, fdr: float, seed: int, tick: Tick
) -> Weighed:
    """Weigh all models of the design's terms, where the `chosen` ones gave this fit."""
    procedure = _over_all_terms(design)
    rows = SearchData.of(design, procedure.candidates, tick)
    starts = np.array([sparse_model(rows.study.chooser), np.isin(procedure.order, chosen)])
    evidence = averaging.weigh_evidence(rows.study, starts, seed)
    return Weighed(
        term_evidence(procedure, evidence, fdr), with_intervals(procedure, evidence, fit)
    )


def average_on(rows: SearchData, split: Split | None, seed: int) -> tuple[Floats, Floats]:
    """Return the mean coefficients of [1 X] and each term's chance of mattering.

    They come from the split's training rows, or with no split from all the rows.
    """
    study = rows.study if split is None else rows.divided([split], range(1))[1]
    posterior = averaging.average(study, sparse_model(study.chooser)[None], seed)
    return posterior.estimates(rows.design.n_columns), posterior.weights @ posterior.models


def rows_of(design: Design, tick: Tick) -> SearchData:
    """Return what `average_on` needs, with every term a candidate."""
    return SearchData.of(design, _over_all_terms(design).candidates, tick)


def evidence_cost(design: Design) -> Cost:
    """Estimate `weigh_design`, or a few calls of `average_on`."""
    procedure = _over_all_terms(design)
    return job_cost(procedure, 0.01 + 3 * search_seconds(procedure, procedure.plan))


def term_evidence(procedure: Procedure, evidence: Evidence, fdr: float) -> TermEvidence:
    """Return the evidence for the procedure's terms, each of which counts in any shape."""
    chances, free = evidence.in_any_shape, ~procedure.candidates.smallest
    sure = established(chances * free, fdr)
    labels = np.array(procedure.searched.labels, object)
    falling = np.lexsort((-evidence.posterior.log_odds[: len(chances)], -chances))
    return TermEvidence(
        term_weights=procedure.by_term(chances),
        established=labels[falling[sure[falling]]].tolist(),
        alternatives=[
            Alternatives(terms=labels[terms].tolist(), probability=probability)
            for terms, probability in evidence.alternatives(sure, fdr)
        ],
        fdr=fdr,
    )


def with_intervals(
    procedure: Procedure, evidence: Evidence, fit: Fit, chances: Mapping[str, float] | None = None
) -> Fit:
    """Give the fit the posterior's intervals, widened to hold its own estimates.

    `chances` are the terms' probabilities, where those were weighed in more shapes.
    """
    found, intervals = _intervals(procedure, evidence, fit.confidence, chances), {}
    for c in fit.coefficients:
        if c.full_name in found and (estimate := (c.at_means or c).estimate) is not None:
            lower, upper, if_in = found[c.full_name]
            if if_in is not None:
                ends = _holding(estimate, if_in.lower, if_in.upper)
                if_in = IfIn(probability=if_in.probability, lower=ends[0], upper=ends[1])
            intervals[c.full_name] = Searched(*_holding(estimate, lower, upper), if_in)
    return adjusted(fit, intervals, procedure.design.response.wording)


def _holding(estimate: float, lower: Number, upper: Number) -> tuple[float, float]:
    assert lower is not None and upper is not None
    return min(lower, estimate), max(upper, estimate)


def _intervals(
    procedure: Procedure, evidence: Evidence, confidence: float, chances: Mapping[str, float] | None
) -> dict[str, Searched]:
    """Return the posterior's intervals by name. Lower terms are at their partners' means."""
    design, names = procedure.searched, column_names(procedure, evidence)
    centred, found = evidence.restated(centring(design)), {}
    ends = np.vstack((centred.intervals(confidence), centred.intervals(confidence, if_in=True)))
    owners = design.encoding.owners[evidence.posterior.columns - 1].tolist()
    for name, t, (lower, upper, *given) in zip(names[1:], owners, ends.T[1:].tolist(), strict=True):
        chance = (chances or {}).get(design.labels[t], float(evidence.probabilities[t]))
        found[name] = Searched(
            lower, upper, IfIn(probability=chance, lower=given[0], upper=given[1])
        )
    return {"intercept": Searched(*evidence.intervals(confidence)[:, 0].tolist()), **found}


def column_names(procedure: Procedure, evidence: Evidence) -> list[str]:
    """Return the names of the posterior's coefficients."""
    names = procedure.searched.encoding.names
    return ["intercept", *(names[j - 1] for j in evidence.posterior.columns.tolist())]


def describe_averaging(
    spec: SelectSpec,
    procedure: Procedure,
    scorer: Scorer,
    found: SearchResult,
    lead: Criterion,
    evidence: Evidence,
    listed: Procedure,
    weighed: WeighedShapes | None,
) -> Averaging:
    """Return a selection's `averaging`: the best models' weights, and the evidence.

    `evidence` is over the terms that were searched. If the `listed` terms were `weighed` in all
    their shapes, that gives their probabilities instead.
    """
    terms = term_evidence(listed, weighed.evidence if weighed else evidence, spec.fdr)
    shapes = weighed and weighed.by_term()
    return Averaging(
        criterion=lead,
        models=_best_models(procedure, scorer, found, lead),
        coefficients=_coefficients(procedure, evidence, spec.confidence, terms.term_weights),
        shapes={label: shapes[label] for label in listed.design.labels} if shapes else None,
        **dict(terms),
    )


def _best_models(
    procedure: Procedure, scorer: Scorer, found: SearchResult, name: Criterion
) -> list[WeightedModel]:
    """Return the criterion's best models with Akaike weights (Burnham and Anderson, 2004)."""
    # A list may hold one model twice, and rounding noise must weigh nothing beside a perfect fit.
    ranking = list({found.scored.models[k].tobytes(): k for k in found.ranking[name]}.values())
    if found.scored.deviance[0, ranking[0]] <= scorer.fitter.perfect_deviance:
        ranking = ranking[:1]
    scores = scorer.scores(found.scored, name)[0, ranking]
    likelihood = np.exp((scores[0] - scores) / 2)
    lines = zip(procedure.labels(found.scored.models[ranking]), likelihood, strict=True)
    return [WeightedModel(terms=terms, weight=own / likelihood.sum()) for terms, own in lines]


def _coefficients(
    procedure: Procedure, evidence: Evidence, confidence: float, chances: Mapping[str, float]
) -> list[AveragedCoefficient]:
    origin, centred = (
        np.append(1.0, -evidence.posterior.centre),
        evidence.restated(centring(procedure.searched)),
    )
    intercept, variance = origin @ evidence.posterior.mean, origin @ evidence.covariance @ origin
    lines = np.array(
        [
            np.append(intercept, centred.posterior.mean[1:]),
            np.sqrt(np.append(variance, centred.covariance.diagonal()[1:]).clip(min=0)),
            np.append(intercept, centred.conditional_means),
        ]
    ).T
    by_name = dict(zip(column_names(procedure, evidence), lines.tolist(), strict=True))
    fields, intervals = (
        ("estimate", "std_error", "conditional_estimate"),
        _intervals(procedure, evidence, confidence, chances),
    )
    return [
        AveragedCoefficient(
            name=name, **dict(zip(fields, by_name[name], strict=True)), **intervals[name]._asdict()
        )
        for name in procedure.column_names[not procedure.design.reports_intercept :]
        if name in by_name and not np.isnan(by_name[name][2])
    ]


def _over_all_terms(design: Design) -> Procedure:
    return Procedure.of(SearchOptions(search="forward", criteria=["ebic"]), design, design.n_rows)
