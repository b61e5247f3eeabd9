"""Choosing a model on one sample, by any search."""

from collections.abc import Mapping

import numpy as np

from modelsieve.stats.kernel import Bools
from modelsieve.stats.search import work
from modelsieve.stats.search.exhaustive import Exhaustive
from modelsieve.stats.search.lasso import lasso_path
from modelsieve.stats.search.plan import Found, Plan
from modelsieve.stats.search.problem import Terms
from modelsieve.stats.search.scoring import Scorer, best_of, distinct
from modelsieve.stats.search.stepwise import descend

_DIRECTIONS = {"forward": (True, False), "backward": (False, True), "stepwise": (True, True)}


def fixed_list(terms: Terms, plan: Plan) -> Bools | None:
    """The models to score, if they are the same on any sample."""
    few = plan.is_exhaustive and terms.count <= work.FEW_MODELS
    return terms.all_models if few else plan.models


def search(scorer: Scorer, exhaustive: Exhaustive | None = None) -> Found:
    plan, shape = scorer.plan, work.Shape.of(scorer.samples)
    if (models := fixed_list(shape.terms, plan)) is not None:
        scored = scorer.score(models, plan.criteria)
        among = None if plan.models is None else np.ones(len(models), np.bool_)
        ranking = {name: best_of(scorer, scored, name, among) for name in plan.criteria}
        used = "exhaustive" if plan.models is None else plan.search
        return Found(used, scored, ranking, dict.fromkeys(plan.criteria, True))
    if not plan.is_exhaustive:
        return _heuristic(scorer, plan.search)
    if (
        plan.search == "exhaustive"
        or shape.suits_tree
        or work.enumeration(shape, plan) <= plan.effort
    ):
        return (exhaustive or Exhaustive(scorer)).find()
    return _better(scorer, _heuristic(scorer, "stepwise"), _heuristic(scorer, "lasso"))


def _heuristic(scorer: Scorer, kind: str) -> Found:
    """Each criterion chooses among the models that its own search met."""
    plan, terms = scorer.plan, scorer.samples.problem.terms
    walks: Mapping[str, tuple[Bools, ...]]
    if kind == "lasso":
        walks = dict.fromkeys(plan.criteria, (lasso_path(scorer.samples),))
    else:
        add, drop = _DIRECTIONS[kind]
        start = terms.smallest if add else np.ones(len(terms), np.bool_)
        walks = {name: descend(scorer, name, start, add=add, drop=drop) for name in plan.criteria}
    models = distinct(*(some for walk in walks.values() for some in walk))
    scored, position = scorer.score(models, plan.criteria), _positions(models)
    allowed, ranking, paths = terms.allows(models) & (scored["redundant"][0] == 0), {}, {}
    for name, walk in walks.items():
        met = np.zeros(len(models), np.bool_)
        met[[position[model.tobytes()] for some in walk for model in some]] = True
        ranking[name] = best_of(scorer, scored, name, met & allowed)
        paths[name] = [position[model.tobytes()] for model in walk[0]]
    return Found(kind, scored, ranking, dict.fromkeys(plan.criteria, False), paths=paths)


def _better(scorer: Scorer, first: Found, second: Found) -> Found:
    """The best of both, under the name of the one that found the first criterion's winner."""
    plan = scorer.plan
    lists = [f.scored.models[best] for f in (first, second) for best in f.ranking.values()]
    smallest = scorer.samples.problem.terms.smallest[None]
    scored = scorer.score(distinct(smallest, *lists), plan.criteria)
    ranking = {name: best_of(scorer, scored, name) for name in plan.criteria}
    winner = scored.models[ranking[plan.criteria[0]][:1]]
    by_first = _positions(winner).keys() <= _positions(first.scored.models).keys()
    return Found(first.search if by_first else second.search, scored, ranking, first.exact)


def _positions(models: Bools) -> dict[bytes, int]:
    return {model.tobytes(): k for k, model in enumerate(models)}
