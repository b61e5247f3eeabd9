"""From a `select` spec to the result that a caller reads."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from modelsieve.kinds.base import Outcome
from modelsieve.kinds.fit import fit_design
from modelsieve.kinds.select.cautions import AFTER_SELECTION, cautions
from modelsieve.kinds.select.procedure import Procedure
from modelsieve.kinds.select.study import study_of
from modelsieve.kinds.select.validation import validate
from modelsieve.options import Criterion
from modelsieve.schemas.fit import Fit
from modelsieve.schemas.select import (
    Averaging,
    BestOfSize,
    PathStep,
    SelectedFit,
    Selection,
    SelectSpec,
    Winner,
)
from modelsieve.stats.families.gaussian.fitter import GaussianFitter
from modelsieve.stats.kernel import Bools, Floats, Progress
from modelsieve.stats.search.averaging import average, weights_of
from modelsieve.stats.search.exhaustive import Exhaustive
from modelsieve.stats.search.plan import Scored, SearchResult
from modelsieve.stats.search.scoring import Scorer
from modelsieve.stats.search.strategy import search


def run(spec: SelectSpec, procedure: Procedure, progress: Progress) -> Outcome[Selection]:
    design = procedure.design
    terms, plan = procedure.candidates, procedure.plan
    sizes = range(terms.kept, terms.most + 1) if spec.by_size else range(0)
    done, stages = 0, 3 + bool(sizes) + plan.folds * bool(spec.validate_)

    def tick(advance: int = 0) -> None:
        nonlocal done
        done += advance
        progress(done, stages)

    study = study_of(procedure.searched, terms, tick)
    whole = study.chooser.linearised(terms.smallest)
    tick(1)
    scorer = Scorer(whole, plan)
    exhaustive = Exhaustive(scorer, 1 + len(sizes))
    found = search(scorer, exhaustive)
    tick(1)
    by_size = _by_size(procedure, exhaustive, sizes) if sizes else None
    tick(bool(sizes))

    values = {name: scorer.reported(found.scored, name) for name in plan.criteria}
    shown = list(range(len(found.scored.models)))
    if plan.models is None:
        shown = list(dict.fromkeys(k for best in found.ranking.values() for k in best))
    lead = next((name for name in plan.criteria if found.ranking[name]), None)
    winner = terms.smallest if lead is None else found.scored.models[found.ranking[lead][0]]
    fitted = _fit(procedure, whole, winner)
    tick(1)
    validated = validate(procedure, study, found, lambda: tick(1)) if spec.validate_ else None
    validation, doubts = validated or (None, [])
    models = _described(procedure, found.scored, values, shown)
    selection = Selection.model_validate(
        {
            "search": found.search,
            "n_rows": design.n_rows,
            "n_dropped": design.n_dropped,
            "models": models,
            "best": {name: _winner(found, name, models, shown) for name in plan.criteria},
            "paths": {name: _path(procedure, found, name, values[name]) for name in found.paths}
            or None,
            "by_size": by_size,
            "fit": SelectedFit(**vars(fitted.result), note=AFTER_SELECTION),
            "averaging": None if lead is None else _averaging(procedure, scorer, found, lead),
            "validation": validation,
        }
    )
    warnings = [*fitted.warnings, *cautions(procedure, scorer, found, selection), *doubts]
    return Outcome(selection, warnings, fitted.tables, fitted.model)


def _fit(procedure: Procedure, whole: GaussianFitter, model: Bools) -> Outcome[Fit]:
    design, chosen = procedure.design, np.flatnonzero(model[procedure.places]).tolist()
    columns = procedure.column_places[design.encoding.columns(chosen) + 1] - 1
    triangle = whole.problem.triangle.subset(columns)
    return fit_design(design.subset(chosen), triangle=triangle, progress=lambda *_: whole.tick())


def _described(
    procedure: Procedure, scored: Scored, values: Mapping[Criterion, Floats], shown: list[int]
) -> list[dict[str, Any]]:
    """The fields of a `ScoredModel` for each of these positions."""
    scores = np.array(list(values.values()))[:, shown].T.tolist()
    ranks, rss = scored.rank[0, shown].tolist(), scored.deviance[0, shown].tolist()
    lines = zip(procedure.labels(scored.models[shown]), ranks, rss, scores, strict=True)
    return [
        {
            "terms": terms,
            "n_coefficients": rank,
            "rss": squares,
            "scores": {
                name: None if math.isnan(v) else v for name, v in zip(values, own, strict=True)
            },
        }
        for terms, rank, squares, own in lines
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


def _by_size(procedure: Procedure, exhaustive: Exhaustive, sizes: range) -> list[BestOfSize]:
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


def _averaging(
    procedure: Procedure, scorer: Scorer, found: SearchResult, name: Criterion
) -> Averaging:
    # A list may hold one model twice, and rounding noise must weigh nothing beside a perfect fit.
    ranking = list({found.scored.models[k].tobytes(): k for k in found.ranking[name]}.values())
    if found.scored.deviance[0, ranking[0]] <= scorer.fitter.perfect_deviance:
        ranking = ranking[:1]
    models, losses = found.scored.models[ranking], scorer.scores(found.scored, name)[0, ranking]
    weights = weights_of(losses - losses[0])
    mean, places = (
        average(scorer.fitter.linearised(models[0]), models, weights),
        procedure.column_places,
    )
    lines = zip(
        procedure.column_names,
        mean.estimate[places].tolist(),
        mean.std_error[places].tolist(),
        mean.support[places].tolist(),
        strict=True,
    )
    weighted = zip(procedure.labels(models), weights.tolist(), strict=True)
    return Averaging.model_validate(
        {
            "criterion": name,
            "models": [{"terms": terms, "weight": weight} for terms, weight in weighted],
            "term_weights": procedure.by_term(np.minimum(weights @ models, 1.0)),
            "coefficients": [
                {"name": column, "estimate": b, "std_error": se, "conditional_estimate": b / share}
                for column, b, se, share in lines
                if share
            ],
        }
    )
