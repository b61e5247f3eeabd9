"""Choosing a model on one sample, by whichever search the plan and the problem's size call for."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

import numpy as np

from modelsieve.options import Criterion, Search
from modelsieve.stats.kernel import Bools
from modelsieve.stats.search import exhaustive, lasso, stepwise
from modelsieve.stats.search.exhaustive import Exhaustive
from modelsieve.stats.search.plan import Plan, SearchResult
from modelsieve.stats.search.scoring import Scorer, all_criteria_cost, distinct, training_parts_cost
from modelsieve.stats.search.workload import PYTHON_CALL, Workload

Strategy = Literal["list", "proof", "path", "heuristics"]
"""Score a fixed list; search exhaustively; follow the plan's path; take the best of several."""

_FEW_MODELS = 64
"""So many models are quicker scored one and all than searched."""


def strategy_for(workload: Workload, plan: Plan) -> Strategy:
    if plan.models is not None or (plan.is_exhaustive and workload.candidates.count <= _FEW_MODELS):
        return "list"
    if not plan.is_exhaustive:
        return "path"
    affordable = len(plan.criteria) * exhaustive.proof_cost(workload) <= plan.effort
    provable = affordable or exhaustive.is_worth_a_tree(workload, plan)
    return "proof" if plan.search == "exhaustive" or provable else "heuristics"


def listed_models(scorer: Scorer) -> Bools:
    """Those of the `list` strategy, which are the same on any sample."""
    return scorer.fitter.candidates.all_models if scorer.plan.models is None else scorer.plan.models


def search(scorer: Scorer, proofs: Exhaustive | None = None) -> SearchResult:
    match strategy_for(scorer.fitter.workload, scorer.plan):
        case "list":
            return _score_the_list(scorer)
        case "proof":
            return (proofs or Exhaustive(scorer)).find()
        case "path":
            return _follow(scorer, scorer.plan.search)
        case "heuristics":
            return _best_of_heuristics(scorer)


def cost(workload: Workload, plan: Plan) -> float:
    """A typical search of a sample that is ready."""
    each = all_criteria_cost(workload, plan)
    flops = training_parts_cost(workload, plan)
    flops += (workload.compressed.rank / 4 + len(plan.criteria) * plan.top) * each

    def follow(kind: Search) -> float:
        if kind == "lasso":
            return PYTHON_CALL + lasso.cost(workload) + workload.candidates.most * each
        return sum(stepwise.cost(workload, plan, name, kind) for name in plan.criteria)

    match strategy_for(workload, plan):
        case "list":
            count = workload.candidates.count if plan.models is None else len(plan.models)
            return flops + count * each
        case "proof":
            return flops + exhaustive.cost(workload, plan)
        case "path":
            return flops + follow(plan.search)
        case "heuristics":
            flops += sum(stepwise.greedy_cost(workload, plan, c) for c in _guides(workload, plan))
            return flops + follow("lasso") * _tries_the_lasso(workload, plan)


def _score_the_list(scorer: Scorer) -> SearchResult:
    plan, models = scorer.plan, listed_models(scorer)
    scored = scorer.measure(models, plan.criteria)
    among = None if plan.models is None else np.ones(len(models), np.bool_)
    ranking = {name: scorer.best(scored, name, among) for name in plan.criteria}
    used = "exhaustive" if plan.models is None else plan.search
    return SearchResult(used, scored, ranking, dict.fromkeys(plan.criteria, True))


def _follow(scorer: Scorer, kind: Search) -> SearchResult:
    """Each criterion chooses among the models that its own search met."""
    plan, candidates = scorer.plan, scorer.fitter.candidates
    met: Mapping[Criterion, tuple[Bools, ...]]
    if kind == "lasso":
        met = dict.fromkeys(plan.criteria, (_lasso_path(scorer),))
    else:
        met = {name: stepwise.descend(scorer, name, kind) for name in plan.criteria}
    models = distinct(*(some for lists in met.values() for some in lists))
    scored = scorer.measure(models, plan.criteria)
    position = {model.tobytes(): k for k, model in enumerate(models)}
    allowed, ranking, paths = candidates.allows(models) & ~scored.redundant[0], {}, {}
    for name, lists in met.items():
        own = np.zeros(len(models), np.bool_)
        own[[position[model.tobytes()] for some in lists for model in some]] = True
        ranking[name] = scorer.best(scored, name, own & allowed)
        paths[name] = [position[model.tobytes()] for model in lists[0]]
    return SearchResult(kind, scored, ranking, dict.fromkeys(plan.criteria, False), paths=paths)


def _best_of_heuristics(scorer: Scorer) -> SearchResult:
    """Named `lasso` if only its path held the first criterion's winner, and else `stepwise`."""
    plan, smallest = scorer.plan, scorer.fitter.candidates.smallest[None]
    guides = _guides(scorer.fitter.workload, plan)
    greedy = distinct(smallest, *(stepwise.greedy_best(scorer, name) for name in guides))
    path = _lasso_path(scorer) if _tries_the_lasso(scorer.fitter.workload, plan) else smallest
    scored = scorer.measure(distinct(greedy, path), plan.criteria)
    ranking = {name: scorer.best(scored, name) for name in plan.criteria}
    found = SearchResult("stepwise", scored, ranking, dict.fromkeys(plan.criteria, False))
    winner = found.winner(plan.criteria[0])
    if winner is None or (greedy == winner).all(axis=1).any():
        return found
    return replace(found, search="lasso")


def _guides(workload: Workload, plan: Plan) -> tuple[Criterion, ...]:
    guides = (stepwise.greedy_criterion(workload, plan, name) for name in plan.criteria)
    return tuple(dict.fromkeys(guides))


def _tries_the_lasso(workload: Workload, plan: Plan) -> bool:
    return lasso.cost(workload) <= exhaustive.AUTO_EFFORTS * plan.effort


def _lasso_path(scorer: Scorer) -> Bools:
    return lasso.lasso_path(scorer.fitter.linearised(scorer.fitter.candidates.smallest))
