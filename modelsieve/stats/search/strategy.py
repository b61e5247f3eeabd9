"""Choosing a model on one sample.

A fixed list is scored, and a path is followed. `auto` and `exhaustive` take three steps:

1. Prove the best models under each criterion's penalty, within a budget of work.
2. For a cross-validated criterion, whose penalty is only a proxy, score every model that could win,
   or else a shortlist.
3. For whatever is still unproven, descend greedily.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from modelsieve.options import Criterion, Search
from modelsieve.stats.kernel import Bools
from modelsieve.stats.search import stepwise
from modelsieve.stats.search.candidates import Candidates
from modelsieve.stats.search.criteria import PERFECT
from modelsieve.stats.search.exhaustive import Exhaustive
from modelsieve.stats.search.lasso import lasso_path
from modelsieve.stats.search.plan import CROSS_VALIDATED, Plan, Scored, SearchResult
from modelsieve.stats.search.scoring import Scorer, distinct

_FEW_MODELS = 64
"""So many models are quicker scored one and all than searched."""

_MOST_CROSS_VALIDATED, _SHORTLIST = 2**16, 100
_MOST_IN_A_REPEAT, _SHORTLIST_IN_A_REPEAT = 2**9, 8
"""`loo` and `kfold` stay near AIC, so a repeat saves most of its time by looking no further."""


def listed_models(candidates: Candidates, plan: Plan) -> Bools | None:
    """Return the models to score where they are the same on any sample, and else None."""
    if plan.models is None and plan.is_exhaustive and candidates.count <= _FEW_MODELS:
        return candidates.all_models
    return plan.models


def search(scorer: Scorer, exhaustive: Exhaustive | None = None) -> SearchResult:
    """Search as the scorer's plan says. Pass `exhaustive` to share its time limit."""
    if (models := listed_models(scorer.fitter.candidates, scorer.plan)) is not None:
        return _score_the_list(scorer, models)
    if not scorer.plan.is_exhaustive:
        return _follow(scorer, scorer.plan.search)
    exhaustive = exhaustive or Exhaustive(scorer)
    return _prove(scorer, exhaustive) if exhaustive.applies else _best_of_heuristics(scorer)


def _score_the_list(scorer: Scorer, models: Bools) -> SearchResult:
    plan = scorer.plan
    scored = scorer.measure(models, plan.criteria)
    among = None if plan.models is None else np.ones(len(models), np.bool_)
    ranking = {name: scorer.best(scored, name, among) for name in plan.criteria}
    used = "exhaustive" if plan.models is None else plan.search
    return SearchResult(used, scored, ranking, dict.fromkeys(plan.criteria, True))


def _follow(scorer: Scorer, kind: Search) -> SearchResult:
    """Let each criterion choose among the models that its own path met."""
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


def _prove(scorer: Scorer, exhaustive: Exhaustive) -> SearchResult:
    plan, smallest = scorer.plan, scorer.fitter.candidates.smallest[None]
    exhaustive.searches_left += len(set(map(_penalised_as, plan.criteria))) - 1
    best = {
        name: exhaustive.best(_penalised_as(name), _first_count(plan, name))
        for name in plan.criteria
    }
    models = distinct(smallest, *(own.models for own in best.values()))
    scored = scorer.measure(models, plan.criteria)
    exact, more = {name: own.is_proven for name, own in best.items()}, []

    for name in plan.cross_validated:
        rivals, exact[name] = _to_cross_validate(scorer, exhaustive, name, scored)
        if len(rivals):
            more.append(rivals[scorer.best(scorer.measure(rivals, [name]), name)])

    cut_short = [name for name in plan.criteria if not exact[name] and not best[name].is_proven]
    more += stepwise.greedy_models(scorer, cut_short)
    for name in plan.cross_validated:
        # A criterion's own path seldom betters a proven shortlist, so it gets little work.
        if not (exact[name] or name in cut_short or plan.is_repeat):
            more += stepwise.path_ends(scorer, name, plan.budget)

    if more and len(models := distinct(models, *more)) > len(scored.models):
        scored = scorer.measure(models, plan.criteria)
    ranking = {name: scorer.best(scored, name) for name in plan.criteria}
    gaps = {
        name: _gap(scorer, scored, name, ranking[name][0], best[name].open_bound)
        for name in cut_short
        if name not in CROSS_VALIDATED and ranking[name]
    }
    exact |= {name: True for name, gap in gaps.items() if gap == 0}
    return SearchResult("exhaustive", scored, ranking, exact, gaps)


def _best_of_heuristics(scorer: Scorer) -> SearchResult:
    """Choose among the greedy searches' models and the lasso's.

    The search is named `lasso` if only its path held the first criterion's winner.
    """
    plan, smallest = scorer.plan, scorer.fitter.candidates.smallest[None]
    greedy = distinct(smallest, *stepwise.greedy_models(scorer, plan.criteria))
    scored = scorer.measure(distinct(greedy, _lasso_path(scorer, plan.long_budget)), plan.criteria)
    ranking = {name: scorer.best(scored, name) for name in plan.criteria}
    found = SearchResult("stepwise", scored, ranking, dict.fromkeys(plan.criteria, False))
    winner = found.winner(plan.criteria[0])
    if winner is None or (greedy == winner).all(axis=1).any():
        return found
    return replace(found, search="lasso")


def _lasso_path(scorer: Scorer, budget: float = math.inf) -> Bools:
    return lasso_path(scorer.fitter.linearised(scorer.fitter.candidates.smallest), budget)


def _penalised_as(name: Criterion) -> Criterion:
    """Return the criterion whose proof serves this one. Leave-one-out's penalty is AIC's."""
    return "aic" if name == "loo" else name


def _first_count(plan: Plan, name: Criterion) -> int:
    """Return how many models a criterion's first proof keeps.

    In a repeat, it keeps enough to be the shortlist of `loo` or `kfold`, and so saves a second one.
    """
    shortlisted = {_penalised_as(other) for other in plan.cross_validated if other != "mccv"}
    if plan.is_repeat and _penalised_as(name) in shortlisted:
        return _SHORTLIST_IN_A_REPEAT
    return plan.top


def _to_cross_validate(
    scorer: Scorer, exhaustive: Exhaustive, name: Criterion, scored: Scored
) -> tuple[Bools, bool]:
    """Return more models to score, and whether no other could then be among the best."""
    fitter, plan = scorer.fitter, scorer.plan
    capacity = min(int(plan.proof_budget / scorer.flops(name)), _MOST_CROSS_VALIDATED)
    shortlist = min(capacity // 4, _SHORTLIST)
    if name != "mccv" and plan.is_repeat:
        capacity = min(capacity, _MOST_IN_A_REPEAT) if plan.search == "auto" else capacity
        shortlist = _SHORTLIST_IN_A_REPEAT

    # Where each row is held out once, the held-out deviance is never below the fitted one. So only
    # a model whose fitted deviance is below the best scores so far can beat them.
    once = name == "loo" or (name == "kfold" and fitter.samples.splitter.tests_every_row)
    if once and fitter.has_tree and len(best := scorer.best(scored, name)) == plan.top:
        to_beat, fewest_terms = scorer.scores(scored, name)[0, best[-1]], scored.sizes[best].min()
        if (rivals := exhaustive.below(to_beat, int(fewest_terms), capacity)) is not None:
            return rivals, True
    if fitter.candidates.count <= capacity:
        return fitter.candidates.all_models, True
    proxy, first = _penalised_as(name), _first_count(plan, name)
    if shortlist <= first or not exhaustive.best(proxy, first).is_proven:
        return scored.models[:0], False
    return distinct(exhaustive.best(proxy, shortlist).models), False


def _gap(scorer: Scorer, scored: Scored, name: Criterion, winner: int, open_bound: float) -> float:
    """Return how much better than the winner's a value could be; infinity if nothing bounds it."""
    gap = max(float(scorer.scores(scored, name)[0, winner]) - open_bound, 0.0)
    if gap and open_bound < PERFECT / 2:
        return math.inf
    if name == "adj_r2":
        unexplained = 1 - scorer.reported(scored, name)[winner]
        return float(-unexplained * math.expm1(-gap / scorer.fitter.n))
    return gap
