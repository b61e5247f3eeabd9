"""Forward, backward and stepwise search: one whole term at a time, while the criterion improves."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from modelsieve.options import Criterion, Search
from modelsieve.stats.kernel import Bools, Ints
from modelsieve.stats.search.candidates import Candidates
from modelsieve.stats.search.criteria import EXTENDED
from modelsieve.stats.search.fitter import PYTHON_CALL
from modelsieve.stats.search.plan import CROSS_VALIDATED
from modelsieve.stats.search.scoring import Scorer

_FEWEST_SCORED, _USUALLY_SCORED = 4, 24
_STEP_FLOPS = 3e8
"""A step scores fewer moves where they would cost more than this, which speeds up tall tables."""

_NEAREST_CLOSED_FORM: dict[Criterion, Criterion] = {"loo": "aic", "kfold": "aic", "mccv": "bic"}


class Descent(NamedTuple):
    """The models that a path passed through, and the best of its last one and the neighbours."""

    path: Bools
    best: Bools


def descend(scorer: Scorer, name: Criterion, search: Search, budget: float = math.inf) -> Descent:
    """Take the best move until none helps, or until `budget` flops are spent."""
    fitter, add, drop = scorer.fitter, search != "backward", search != "forward"
    candidates = fitter.candidates
    path = [candidates.smallest if add else np.ones(len(candidates), np.bool_)]
    seen = {path[0].tobytes()}
    while True:
        model = path[-1]
        moves = _promising(scorer, name, model, _moves(candidates, model, add, drop))
        # Ranking the moves projects every column on the model's.
        ranking = fitter.width * min(fitter.width, fitter.distinct_rows) * (8 + model.sum() / 2)
        budget -= PYTHON_CALL + ranking + len(moves) * scorer.flops(name)
        if budget < 0:
            return Descent(np.array(path), model[None])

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
            order = np.lexsort((scored.deviance[0], scored.sizes, scored.rank[0]))
        if models[order[0]].tobytes() in seen:
            return Descent(np.array(path), models[order[: scorer.plan.top]])
        path.append(models[order[0]].copy())  # A view would keep all its neighbours.
        seen.add(path[-1].tobytes())


def path_ends(scorer: Scorer, name: Criterion, budget: float = math.inf) -> list[Bools]:
    """Return the best models of `stepwise` and of `forward`, which agree until a term leaves."""
    stepwise = descend(scorer, name, "stepwise", budget)
    if (np.diff(stepwise.path.sum(axis=1)) < 0).any():
        return [stepwise.best, descend(scorer, name, "forward", budget).best]
    return [stepwise.best]


def greedy_models(scorer: Scorer, names: Sequence[Criterion]) -> list[Bools]:
    """Return good models for these criteria, without a proof.

    Each gets the fitter's own descent, or else the paths of its nearest closed form. Outside a
    repeat, it then follows its own paths as far as the budget goes.
    """
    plan, found = scorer.plan, []
    followed: set[Criterion] = set()
    if scorer.fitter.has_descent:
        for name in names:
            found += _local_optima(scorer, name)
    else:
        followed = {_NEAREST_CLOSED_FORM.get(name, name) for name in names}
        for name in followed:
            found += path_ends(scorer, name)
    if not plan.is_repeat:
        for name in set(names) - followed:
            found += path_ends(scorer, name, plan.long_budget)
    return found


def _local_optima(scorer: Scorer, name: Criterion) -> list[Bools]:
    fitter, penalty, count = scorer.fitter, scorer.penalty(name), scorer.plan.top
    if name in CROSS_VALIDATED:
        count = max(count, _FEWEST_SCORED)  # The penalty is only a proxy.
    found = [fitter.local_optimum(penalty, count)]
    if name in EXTENDED:
        # Beside the others' noise, no one of many real terms may be worth so high a price. So start
        # also from BIC's choice, which has the real terms and some noise.
        lenient = fitter.local_optimum(scorer.penalty("bic"), 1)[0]
        found.append(fitter.local_optimum(penalty, count, lenient))
    return found


def _moves(candidates: Candidates, model: Bools, add: bool, drop: bool) -> Ints:
    """Return the terms that may leave, latest first, and then those that may enter."""
    children, parents = candidates.needs.T
    leaving = model & ~candidates.smallest & drop
    leaving[parents[model[children]]] = False
    entering = ~model & (add and model.sum() < candidates.most)
    entering[children[~model[parents]]] = False
    return np.concatenate((np.flatnonzero(leaving)[::-1], np.flatnonzero(entering)))


def _promising(scorer: Scorer, name: Criterion, model: Bools, moves: Ints) -> Ints:
    """Return the moves each way that seem best, so that few need a fit each."""
    fitter, leaves = scorer.fitter, model[moves]
    count = _moves_scored(scorer, name)
    if max(leaves.sum(), (~leaves).sum()) <= count:
        return moves
    deviance, rank = fitter.after_moves(model, moves)
    rank, sizes = np.minimum(rank, fitter.largest_rank), model.sum() + np.where(leaves, -1, 1)
    scores = scorer.closed_scores(name, deviance[None], rank, sizes)[0]
    order, chosen = np.lexsort((deviance, scores)), np.isnan(deviance)
    for way in (leaves, ~leaves):
        chosen[order[way[order]][:count]] = True
    return moves[chosen]


def _moves_scored(scorer: Scorer, name: Criterion) -> int:
    """Return how many moves a step scores each way.

    On very many rows fits are dear and the rough ranking is good, so it scores fewer. Only a fit
    tells a cross-validated score, so for those it scores as many as it can afford.
    """
    count = min(max(_STEP_FLOPS / scorer.fitter.flops(), _FEWEST_SCORED), _USUALLY_SCORED)
    if name in CROSS_VALIDATED:
        count = max(count, scorer.plan.budget / 10 / scorer.flops(name))
    return max(int(count), scorer.plan.top)
