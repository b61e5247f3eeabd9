"""Forward, backward and stepwise search: one whole term at a time, while the criterion improves."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from modelsieve.options import Criterion, Search
from modelsieve.stats.kernel import Bools, Ints
from modelsieve.stats.search.candidates import Candidates
from modelsieve.stats.search.plan import CROSS_VALIDATED, Plan
from modelsieve.stats.search.scoring import Scorer, model_cost
from modelsieve.stats.search.workload import PYTHON_CALL, Workload

_FEWEST_SCORED, _USUALLY_SCORED = 4, 24
_STEP_FLOPS = 3e8
_REPEAT_EFFORTS = 1.5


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
        path.append(models[order[0]])
        seen.add(path[-1].tobytes())


def greedy_best(scorer: Scorer, name: Criterion) -> Bools:
    """The best of `stepwise` and `forward`, which take the same steps until a term is dropped."""
    stepwise = descend(scorer, name, "stepwise")
    if (np.diff(stepwise.path.sum(axis=1)) > 0).all():
        return stepwise.best
    return np.concatenate((stepwise.best, descend(scorer, name, "forward").best))


def greedy_criterion(workload: Workload, plan: Plan, name: Criterion) -> Criterion:
    """In a repeat, AIC leads the way for a cross-validated criterion whose own search is dear."""
    if not plan.is_repeat or name not in CROSS_VALIDATED:
        return name
    return "aic" if cost(workload, plan, name, "stepwise") > _REPEAT_EFFORTS * plan.effort else name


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
    usual = int(np.clip(_STEP_FLOPS / workload.fit, _FEWEST_SCORED, _USUALLY_SCORED))
    return max(plan.top, usual, int(affordable) * (name in CROSS_VALIDATED))


def cost(
    workload: Workload, plan: Plan, name: Criterion, search: Search, *, longest: bool = False
) -> float:
    """One path. Unless it is the `longest`, a fifth of the candidates are taken to matter."""
    candidates = workload.candidates
    free = len(candidates) - candidates.kept
    end = candidates.most if longest else min(candidates.most, candidates.kept + 4 + free // 5)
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
    return steps * (PYTHON_CALL + midway.moves * (moves < free) + reading + masks + scoring)
