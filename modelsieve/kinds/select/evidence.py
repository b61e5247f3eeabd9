"""The evidence over all models, as a caller reads it. `prune` and `train` use it too."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from modelsieve.design import Design
from modelsieve.kinds.base import Cost
from modelsieve.kinds.fit.estimating.coefficients import adjusted
from modelsieve.kinds.select.cost import job_cost, search_seconds
from modelsieve.kinds.select.procedure import Procedure
from modelsieve.kinds.select.shapes import WeighedShapes
from modelsieve.kinds.select.study import SearchData, sparse_model
from modelsieve.options import Criterion
from modelsieve.schemas.evidence import Alternatives, TermEvidence
from modelsieve.schemas.fit import Fit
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


def with_intervals(procedure: Procedure, evidence: Evidence, fit: Fit) -> Fit:
    """Give the fit the posterior's intervals, widened to hold its own estimates."""
    names = column_names(procedure, evidence)
    ends = dict(zip(names, evidence.intervals(fit.confidence).T.tolist(), strict=True))
    intervals = {
        c.name: (min(ends[c.name][0], c.estimate), max(ends[c.name][1], c.estimate))
        for c in fit.coefficients
        if c.name in ends and c.estimate is not None
    }
    return adjusted(fit, intervals)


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
        coefficients=_coefficients(procedure, evidence, spec.confidence),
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
    procedure: Procedure, evidence: Evidence, confidence: float
) -> list[AveragedCoefficient]:
    posterior, covariance = evidence.posterior, evidence.covariance
    origin = np.append(1.0, -posterior.centre)
    intercept = origin @ posterior.mean
    variances = np.append(origin @ covariance @ origin, covariance.diagonal()[1:])
    lines = np.array(
        [
            np.append(intercept, posterior.mean[1:]),
            np.sqrt(np.maximum(variances, 0)),
            np.append(intercept, evidence.conditional_means),
            *evidence.intervals(confidence),
        ]
    ).T
    by_name = dict(zip(column_names(procedure, evidence), lines.tolist(), strict=True))
    fields = "estimate", "std_error", "conditional_estimate", "lower", "upper"
    return [
        AveragedCoefficient(name=name, **dict(zip(fields, by_name[name], strict=True)))
        for name in procedure.column_names[not procedure.design.reports_intercept :]
        if name in by_name and not np.isnan(by_name[name][2])
    ]


def _over_all_terms(design: Design) -> Procedure:
    return Procedure.of(SearchOptions(search="forward", criteria=["ebic"]), design, design.n_rows)
