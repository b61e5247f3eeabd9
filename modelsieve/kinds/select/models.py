"""The models that a search compared, as a caller reads them."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from modelsieve.kinds.select.procedure import Procedure
from modelsieve.kinds.select.study import searches_the_likelihood
from modelsieve.options import Criterion
from modelsieve.schemas.select import BestOfSize, PathStep, Winner
from modelsieve.stats.kernel import Floats
from modelsieve.stats.search.exhaustive import Exhaustive
from modelsieve.stats.search.plan import Scored, SearchResult
from modelsieve.stats.search.scoring import Scorer


def describe_search(procedure: Procedure, scorer: Scorer, found: SearchResult) -> dict[str, Any]:
    """Return a selection's `search`, `models`, `best` and `paths`."""
    criteria = procedure.plan.criteria
    values = {name: scorer.reported(found.scored, name) for name in criteria}
    shown = list(range(len(found.scored.models)))
    if procedure.plan.models is None:
        shown = list(dict.fromkeys(k for best in found.ranking.values() for k in best))
    models = _described(procedure, found.scored, values, shown)
    return {
        "search": found.search,
        "models": models,
        "best": {name: _winner(found, name, models, shown) for name in criteria},
        "paths": {name: _path(procedure, found, name, values[name]) for name in found.paths}
        or None,
    }


def _described(
    procedure: Procedure, scored: Scored, values: Mapping[Criterion, Floats], shown: list[int]
) -> list[dict[str, Any]]:
    """Return the fields of a `ScoredModel` for each of these positions."""
    scores = np.array(list(values.values()))[:, shown].T.tolist()
    idle_intercept = not procedure.design.family.has_intercept
    ranks = (scored.rank[0, shown] - idle_intercept).tolist()
    deviances = scored.deviance[0, shown].tolist()
    lines = zip(procedure.labels(scored.models[shown]), ranks, deviances, scores, strict=True)
    likelihood = searches_the_likelihood(procedure.design)
    return [
        {
            "terms": terms,
            "n_coefficients": rank,
            "rss": None if likelihood else deviance,
            "deviance": deviance if likelihood else None,
            "scores": {
                name: None if math.isnan(v) else v for name, v in zip(values, own, strict=True)
            },
        }
        for terms, rank, deviance, own in lines
    ]


def _winner(
    found: SearchResult, name: Criterion, models: list[dict[str, Any]], shown: list[int]
) -> Winner | None:
    if not found.ranking[name]:
        return None
    position = {k: place for place, k in enumerate(shown)}
    ranking = [position[k] for k in found.ranking[name]]
    best, gap = models[ranking[0]], 0.0 if found.exact[name] else found.gaps.get(name, math.inf)
    return Winner(
        terms=best["terms"],
        score=best["scores"][name],
        exact=found.exact[name],
        gap=gap if gap < math.inf else None,
        ranking=ranking,
    )


def _path(
    procedure: Procedure, found: SearchResult, name: Criterion, values: Floats
) -> list[PathStep]:
    path = found.paths[name]
    models = found.scored.models[path]
    pairs = pairwise([np.zeros_like(models[0]), *models])
    steps = []
    for (before, after), score in zip(pairs, values[path], strict=True):
        added, dropped = procedure.labels(np.array([after & ~before, before & ~after]))
        steps.append(PathStep(added=added, dropped=dropped, n_terms=after.sum(), score=score))
    return steps


def best_by_size(procedure: Procedure, exhaustive: Exhaustive, sizes: range) -> list[BestOfSize]:
    scorer, best = exhaustive.scorer, []
    for size in sizes:
        found = exhaustive.of_size(size)
        if len(found.models):
            least = np.argmin(scorer.fitter.fit(found.models).deviance[0])
            best.append((found.models[least], found.is_proven))
    if not best:
        return []
    scored = scorer.measure(np.array([model for model, _ in best]), procedure.plan.criteria)
    values = {name: scorer.reported(scored, name) for name in procedure.plan.criteria}
    described = _described(procedure, scored, values, list(range(len(best))))
    return [
        BestOfSize.model_validate({**fields, "exact": exact})
        for fields, (_, exact) in zip(described, best, strict=True)
    ]
