"""Forward, backward and stepwise search: one whole term at a time, while the criterion improves."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from modelsieve.options import Criterion, Search
from modelsieve.stats.kernel import Bools, Ints
from modelsieve.stats.search.candidates import Candidates
from modelsieve.stats.search.criteria import EXTENDED
from modelsieve.stats.search.plan import CROSS_VALIDATED, Plan
from modelsieve.stats.search.scoring import Scorer, model_cost
from modelsieve.stats.search.workload import PYTHON_CALL, Workload

_FEWEST_SCORED, _USUALLY_SCORED = 4, 24
_STEP_FLOPS = 3e8
_REPEAT_EFFORTS, _EFFORTS = 1.5, 10
"""What a greedy path may cost, where a cheaper search can stand in for it."""


class Descent(NamedTuple):
    """The models passed through, and the best of the last one and its neighbours."""

    path: Bools
    best: Bools


def descend(scorer: Scorer, name: Criterion, search: Search) -> Descent:
    candidates, add, drop = scorer.fitter.candidates, search != "backward", search != "forward"
    path = [candidates.smallest if add else np.ones(len(candidates), np.bool_)]
    seen = {path[0].tobytes()}
    while True:
        model = path[-1]
        moves = _promising(scorer, name, model, _moves(candidates, model, add, drop))
        models = np.tile(model, (len(moves) + 1, 1))
        models[np.arange(1, len(models)), moves] = ~model[moves]
        scored = scorer.measure(models, [name])
        scores = scorer.scores(scored, name)
        if scored.redundant[0, 0]:
            # As in R's `step`, a term that adds no rank goes first.
            scores = np.where(scored.rank == scored.rank[0, 0], 0.0, np.inf)
        else:
            scores[scored.redundant] = np.inf
        if model.sum() > candidates.most:
            scores[0, 0] = np.inf
        order = scorer.in_order(scores, scored)[0]
        if drop and scores[0, order[0]] == np.inf:
            # No model here has a score, so go on to the smallest that fits best.
            order = np.lexsort((scored.deviance[0], models.sum(axis=1), scored.rank[0]))
        if models[order[0]].tobytes() in seen:
            return Descent(np.array(path), models[order[: scorer.plan.top]])
        path.append(models[order[0]].copy())  # A view would keep all its neighbours.
        seen.add(path[-1].tobytes())


def greedy_best(scorer: Scorer, name: Criterion) -> Bools:
    """The family's local optimum, and the best of `stepwise` and `forward`.

    Those two take the same steps until a term is dropped.
    """
    fitter, plan = scorer.fitter, scorer.plan
    # A penalty only stands in for cross-validation, which is given more models to judge.
    penalty, count = scorer.penalty(name), max(plan.top, _FEWEST_SCORED * (name in CROSS_VALIDATED))
    found = [fitter.local_optimum(penalty, count)]
    if name in EXTENDED:
        # Beside the others' noise, no one of many real terms may be worth so high a price.
        found.append(fitter.local_optimum(penalty, count, scorer.lenient_model))
    if _takes_paths(fitter.workload, plan, name):
        stepwise = descend(scorer, name, "stepwise")
        found.append(stepwise.best)
        if (np.diff(stepwise.path.sum(axis=1)) < 0).any():
            found.append(descend(scorer, name, "forward").best)
    return np.concatenate(found)


def greedy_criterion(workload: Workload, plan: Plan, name: Criterion) -> Criterion:
    """AIC leads the way for a cross-validated criterion whose own search is dear."""
    if name not in CROSS_VALIDATED or workload.has_descent or _is_affordable(workload, plan, name):
        return name
    return "aic"


def greedy_cost(workload: Workload, plan: Plan, name: Criterion) -> float:
    paths = cost(workload, plan, name, "stepwise") * _takes_paths(workload, plan, name)
    return workload.descent(_typical_size(workload.candidates, name)) + 1.5 * paths


def _takes_paths(workload: Workload, plan: Plan, name: Criterion) -> bool:
    """A local optimum is found by the steps of `stepwise` and then by swaps, so it may stand in."""
    return not workload.has_descent or (not plan.is_repeat and _is_affordable(workload, plan, name))


def _is_affordable(workload: Workload, plan: Plan, name: Criterion) -> bool:
    efforts = _REPEAT_EFFORTS if plan.is_repeat else _EFFORTS
    return cost(workload, plan, name, "stepwise") <= efforts * plan.effort


def _typical_size(candidates: Candidates, name: Criterion) -> int:
    """A fifth of a few candidates matter. Of many, AIC takes a sixth and the BICs far fewer."""
    free = len(candidates) - candidates.kept
    size = min(free // 5, 12 + free // 100) if name in ("bic", *EXTENDED) else free // 5
    return min(candidates.most, candidates.kept + 4 + size)


def _moves(candidates: Candidates, model: Bools, add: bool, drop: bool) -> Ints:
    """The terms that may leave, latest first, and then those that may enter."""
    children, parents = candidates.needs.T
    leaving = model & ~candidates.smallest & drop
    leaving[parents[model[children]]] = False
    entering = ~model & (add and model.sum() < candidates.most)
    entering[children[~model[parents]]] = False
    return np.concatenate((np.flatnonzero(leaving)[::-1], np.flatnonzero(entering)))


def _promising(scorer: Scorer, name: Criterion, model: Bools, moves: Ints) -> Ints:
    """Of many moves each way, those that seem best, so that few need a fit each."""
    fitter, leaves = scorer.fitter, model[moves]
    count = _moves_scored(fitter.workload, scorer.plan, name)
    if max(leaves.sum(), (~leaves).sum()) <= count:
        return moves
    deviance, rank = fitter.after_moves(model, moves)
    rank, sizes = np.minimum(rank, fitter.workload.width), model.sum() + np.where(leaves, -1, 1)
    scores = scorer.closed_scores(name, deviance[None], rank, sizes)[0]
    order, chosen = np.lexsort((deviance, scores)), np.isnan(deviance)
    for way in (leaves, ~leaves):
        chosen[order[way[order]][:count]] = True
    return moves[chosen]


def _moves_scored(workload: Workload, plan: Plan, name: Criterion) -> int:
    """Only a fit tells a cross-validated score, so a step scores as many as it can afford.

    With very many rows fits are dear, and the rough ranking is good, so it scores fewer.
    """
    affordable = plan.effort / 10 / model_cost(workload, plan, name)
    usual = int(min(max(_STEP_FLOPS / workload.fit, _FEWEST_SCORED), _USUALLY_SCORED))
    return max(plan.top, usual, int(affordable) * (name in CROSS_VALIDATED))


def cost(workload: Workload, plan: Plan, name: Criterion, search: Search) -> float:
    """A typical path."""
    candidates = workload.candidates
    free = len(candidates) - candidates.kept
    end = _typical_size(candidates, name)
    steps, size = (
        (free, len(candidates)) if search == "backward" else (end - candidates.kept + 1, end)
    )
    midway = replace(workload, candidates=replace(candidates, most=max(size // 2, candidates.kept)))
    moves = min(free, _moves_scored(workload, plan, name))
    # Dropping an early term refits all the later ones.
    refits = 1 + size * {"backward": 1 / 9, "stepwise": 1 / 100}.get(search, 0)
    scoring = (moves * refits + size / 4) * model_cost(midway, plan, name)
    masks = 10 * moves * len(candidates)
    reading = workload.rereading * (name == "loo")
    return steps * (1.5 * PYTHON_CALL + midway.moves * (moves < free) + reading + masks + scoring)
