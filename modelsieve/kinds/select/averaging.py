"""A selection's `averaging`: the best models' weights, and the evidence over all models."""

import numpy as np

from modelsieve.kinds.select.evidence import column_names, term_evidence
from modelsieve.kinds.select.procedure import Procedure
from modelsieve.options import Criterion
from modelsieve.schemas.select import AveragedCoefficient, Averaging, SelectSpec, WeightedModel
from modelsieve.stats.averaging.evidence import Evidence
from modelsieve.stats.search.plan import SearchResult
from modelsieve.stats.search.scoring import Scorer


def describe_averaging(
    spec: SelectSpec,
    procedure: Procedure,
    scorer: Scorer,
    found: SearchResult,
    lead: Criterion,
    evidence: Evidence,
) -> Averaging:
    return Averaging(
        criterion=lead,
        models=_best_models(procedure, scorer, found, lead),
        coefficients=_coefficients(procedure, evidence, spec.confidence),
        **dict(term_evidence(procedure, evidence, spec.fdr)),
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
