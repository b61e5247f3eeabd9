"""The best models under a penalty, with proof: by branch and bound, or else one by one."""

import math
import time
from dataclasses import dataclass, field, replace

import numpy as np

from modelsieve.options import Criterion
from modelsieve.stats.kernel import Bools, Floats
from modelsieve.stats.resampling import stream
from modelsieve.stats.search.criteria import Penalty
from modelsieve.stats.search.fitter import FLOPS_PER_SECOND, FLOPS_PER_TICK, PYTHON_CALL, Fitter
from modelsieve.stats.search.plan import Plan
from modelsieve.stats.search.scoring import Scorer, distinct, penalised_scores
from modelsieve.stats.search.tree import FREE, IN, OUT

_HEAD_START, _HEAD_START_FITS = 1.5e7, 400
"""Most trees finish within so many flops or fits, sooner than incumbents could be sought."""

_MANY_COLUMNS = 300
"""Past this, a tree's first node alone costs far more than a descent."""

_FREED_TERMS = 12
"""A neighbourhood frees about so many of a model's terms, and as many of the others."""

_CLEAR_OF_TIES = 1e-3
"""Proving only the winner still looks this far above its score, so that ties are seen."""


@dataclass(frozen=True)
class Best:
    """The best models that were found, in no order. Any other scores at least `open_bound`."""

    models: Bools
    open_bound: float = math.inf

    @property
    def is_proven(self) -> bool:
        return self.open_bound == math.inf


def takes_the_tree(fitter: Fitter, plan: Plan) -> bool:
    """Return whether to branch and bound. A repeat of `auto` on many columns only descends."""
    return fitter.has_tree and not (plan.is_repeat and plan.search == "auto" and _is_large(fitter))


def tree_budget(plan: Plan, n_terms: int, model_flops: float) -> float:
    """Return the flops that `auto` allows a tree.

    They include about the fits of a stepwise search, which would follow if it gave up.
    """
    return plan.long_budget + 10 * n_terms * model_flops


@dataclass
class Exhaustive:
    """The exhaustive searches of one sample, which share its time limit."""

    scorer: Scorer
    searches_left: int = 1
    _started: float = field(default_factory=time.monotonic)
    _known: dict[tuple[Criterion, int], Best] = field(default_factory=dict)

    @property
    def applies(self) -> bool:
        """Whether there is a tree, or the models are few enough to fit, or the caller insists."""
        fitter, plan = self.scorer.fitter, self.scorer.plan
        if plan.search == "exhaustive" or takes_the_tree(fitter, plan):
            return True
        return len(plan.criteria) * fitter.candidates.count * fitter.flops() <= plan.budget

    def best(self, name: Criterion, count: int) -> Best:
        """Return so many of the best models under the criterion's penalty."""
        if (name, count) not in self._known:
            self._known[name, count] = self._minimise(self.scorer.penalty(name), count)
        return self._known[name, count]

    def of_size(self, size: int) -> Best:
        """Return the model of so many terms that has the least deviance."""
        by_terms = np.where(np.arange(size + 1) == size, 0.0, np.inf)
        return self._minimise(Penalty(self._no_rank_penalty, by_terms), 1)

    def below(self, misfit: float, n_terms: int, capacity: int) -> Bools | None:
        """Return every model with at most this misfit, or None if they are over `capacity`.

        One such model is known to have `n_terms`, so all that contain it are among them.
        """
        fitter, candidates = self.scorer.fitter, self.scorer.fitter.candidates
        if replace(candidates, kept=n_terms).count > capacity and not len(candidates.needs):
            return None
        tree, spent = fitter.tree(capacity + 1), 0.0
        tree.start(Penalty(self._no_rank_penalty, np.zeros(candidates.most + 1)), collect=True)
        while not tree.finished:
            if len(tree.models) > capacity or spent >= self.scorer.plan.proof_budget:
                return None
            fitter.tick()
            spent += tree.run(FLOPS_PER_TICK, misfit)
        return distinct(tree.models)

    @property
    def _no_rank_penalty(self) -> Floats:
        fitter = self.scorer.fitter
        return np.zeros(min(fitter.saturated_rank[0], fitter.largest_rank + 1))

    def _minimise(self, penalty: Penalty, count: int) -> Best:
        fitter, plan = self.scorer.fitter, self.scorer.plan
        deadline = math.inf
        if plan.time_limit is not None:
            left = self._started + plan.time_limit - time.monotonic()
            deadline = time.monotonic() + left / max(self.searches_left, 1)
        self.searches_left -= 1
        if fitter.has_tree:
            return _branch_and_bound(fitter, plan, penalty, count, deadline)
        return _enumerate(fitter, penalty, count, deadline)


def _is_large(fitter: Fitter) -> bool:
    return fitter.has_descent and fitter.width > _MANY_COLUMNS


def _branch_and_bound(
    fitter: Fitter, plan: Plan, penalty: Penalty, count: int, deadline: float
) -> Best:
    """Alternate the proof with a search for incumbents, which gets less work as it yields less."""
    tree, spent = fitter.tree(count), 0.0
    tree.start(penalty)
    # The winner is far easier to prove than its runners-up, so they get only part of the work.
    if plan.search == "auto":
        budget = tree_budget(plan, len(fitter.candidates), fitter.flops())
        for_runners_up = budget / 2
    else:
        budget, for_runners_up = math.inf, (plan.time_limit or math.inf) * FLOPS_PER_SECOND / 30
    head_start = min(max(_HEAD_START, _HEAD_START_FITS * fitter.flops()), budget / 2)

    while spent < head_start and not _is_large(fitter):
        fitter.tick()
        spent += tree.run(min(head_start, FLOPS_PER_TICK))
        if tree.finished:
            return Best(tree.models)
        if time.monotonic() > deadline:
            break

    incumbents, share, given_up = _Incumbents(fitter, penalty, count), 1.0, math.inf
    incumbents.offer(tree.models, tree.scores)
    while True:
        fitter.tick()
        turn = min(max(spent, head_start) / 2, FLOPS_PER_TICK)
        share = 1.0 if incumbents.improve(share * turn) else max(share / 2, 1 / 32)
        if spent > for_runners_up and count > 1:
            given_up = incumbents.best_score + _CLEAR_OF_TIES
        flops = tree.run(turn, min(incumbents.cutoff, given_up))
        # A large tree's first node is not charged in full, since it may exceed the whole budget.
        spent += flops if spent else min(flops, turn)
        if tree.finished and given_up == math.inf:
            return Best(tree.models)
        incumbents.offer(tree.models, tree.scores)
        if tree.finished or spent >= budget or time.monotonic() > deadline:
            return Best(incumbents.models, min(tree.open_bound, given_up))


def _enumerate(fitter: Fitter, penalty: Penalty, count: int, deadline: float) -> Best:
    best = fitter.candidates.smallest[None][:0]
    for some in fitter.candidates.every_model():
        models = np.concatenate((best, some))
        scores = penalised_scores(fitter, penalty, models)
        # A few to spare, since rounding may have put near ties in either order.
        order = np.argsort(scores, kind="stable")[: count + 8]
        best = models[order[scores[order] < np.inf]]
        if time.monotonic() > deadline:
            return Best(best, -math.inf)
    return Best(best)


class _Incumbents:
    """The best models so far, improved by solving small random neighbourhoods of them exactly.

    They start from the fitter's descent. A tree prunes about ten times more for having them.
    """

    def __init__(self, fitter: Fitter, penalty: Penalty, count: int) -> None:
        self._candidates, self._penalty, self._count = fitter.candidates, penalty, count
        self._tree, self._random = fitter.tree(count), stream(0, 0)
        self._flops_each = max(2 * PYTHON_CALL, 10 * fitter.flops())
        self._scores: dict[bytes, float] = {}
        self._unspent = 0.0
        seeds = fitter.local_optimum(penalty, count)
        scores = penalised_scores(fitter, penalty, seeds)
        self.offer(seeds[scores < np.inf], scores[scores < np.inf])

    @property
    def models(self) -> Bools:
        cells = np.frombuffer(b"".join(self._scores), np.bool_)
        return cells.reshape(-1, len(self._candidates))

    @property
    def cutoff(self) -> float:
        """No model with a larger score is among the best."""
        return max(self._scores.values()) if len(self._scores) == self._count else math.inf

    @property
    def best_score(self) -> float:
        return min(self._scores.values(), default=math.inf)

    def offer(self, models: Bools, scores: Floats) -> bool:
        """Keep the best of these models and the known ones, and return whether any was new."""
        known = self._scores
        pool = dict(zip(map(bytes, models), scores.tolist(), strict=True)) | known
        self._scores = dict(sorted(pool.items(), key=lambda item: item[1])[: self._count])
        return self._scores.keys() != known.keys()

    def improve(self, flops: float) -> bool:
        """Search neighbourhoods until the work is spent, and return whether that helped.

        On a tall table one neighbourhood costs many turns, so what is overspent is carried forward.
        """
        improved = False
        self._unspent += flops
        while self._unspent > 0 and self._scores:
            models = self.models
            model = models[self._random.integers(len(models))]
            on_its_side = np.where(model, model.sum(), (~model).sum())
            freed = self._random.random(len(model)) < _FREED_TERMS / on_its_side
            status = np.where(freed & ~self._candidates.smallest, FREE, np.where(model, IN, OUT))
            self._tree.start(self._penalty, status=status)
            self._unspent -= self._tree.run(self._flops_each, self.cutoff) + PYTHON_CALL / 2
            improved |= self.offer(self._tree.models, self._tree.scores)
        return improved
