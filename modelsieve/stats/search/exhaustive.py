"""The proven best models: by branch and bound where a bound exists, and else one by one."""

import math
import time
from dataclasses import dataclass, field, replace

import numpy as np

from modelsieve.stats.kernel import Bools, Floats
from modelsieve.stats.search import work
from modelsieve.stats.search.incumbents import Incumbents
from modelsieve.stats.search.plan import CROSS_VALIDATED, Found, Scored
from modelsieve.stats.search.samples import FLOPS_PER_TICK, Samples
from modelsieve.stats.search.scoring import Scorer, best_of, distinct
from modelsieve.stats.search.stepwise import descend
from modelsieve.stats.search.tree import Loss, Tree

AUTO_EFFORTS = 12
"""How many times its `effort` `auto` spends on a criterion's proof before it settles for less."""

_HEAD_START = 1.5e7


@dataclass(frozen=True)
class Best:
    """Models in no order. Any that was missed has a loss of at least `open_loss`."""

    models: Bools
    open_loss: float = math.inf

    @property
    def is_proven(self) -> bool:
        return self.open_loss == math.inf


@dataclass
class Exhaustive:
    """The searches of one sample, which share its time limit."""

    scorer: Scorer
    searches_left: int = 1
    _started: float = field(default_factory=time.monotonic)
    _known: dict[tuple[str, int], Best] = field(default_factory=dict)

    def find(self) -> Found:
        scorer, plan = self.scorer, self.scorer.plan
        # Leave-one-out's proxy is AIC, and one search serves both.
        proxies = {name: "aic" if name == "loo" else name for name in plan.criteria}
        self.searches_left += len(set(proxies.values())) - 1
        best = {name: self._best(proxy, plan.top) for name, proxy in proxies.items()}
        smallest = scorer.samples.problem.terms.smallest[None]
        scored = scorer.score(distinct(smallest, *(b.models for b in best.values())), plan.criteria)
        exact, more = {name: b.is_proven for name, b in best.items()}, []
        for name in plan.cross_validated:
            candidates, exact[name] = self._candidates(name, scored, proxies[name])
            if len(candidates):
                more.append(candidates[best_of(scorer, scorer.score(candidates, [name]), name)])
        if more and len(models := distinct(scored.models, *more)) > len(scored.models):
            scored = scorer.score(models, plan.criteria)
        ranking = {name: best_of(scorer, scored, name) for name in plan.criteria}
        gaps = {
            name: self._gap(scored, name, ranking[name][0], best[name].open_loss)
            for name in plan.criteria
            if not exact[name] and name not in CROSS_VALIDATED and ranking[name]
        }
        exact |= {name: True for name, gap in gaps.items() if gap == 0}
        return Found("exhaustive", scored, ranking, exact, gaps)

    def of_size(self, size: int) -> Best:
        """The model of so many terms with the least RSS."""
        by_terms = np.where(np.arange(size + 1) == size, 1.0, np.inf)
        objective = Loss(np.ones(self.scorer.samples.n), by_terms)
        return self._minimise(None, objective, 1)

    def _best(self, name: str, count: int) -> Best:
        if (name, count) not in self._known:
            self._known[name, count] = self._minimise(name, self.scorer.objective(name), count)
        return self._known[name, count]

    def _minimise(self, name: str | None, objective: Loss, count: int) -> Best:
        samples, plan = self.scorer.samples, self.scorer.plan
        deadline = math.inf
        if plan.time_limit is not None:
            left = self._started + plan.time_limit - time.monotonic()
            deadline = time.monotonic() + left / max(self.searches_left, 1)
        self.searches_left -= 1
        if not work.Shape.of(samples).suits_tree:
            return self._enumerate(objective, count, deadline)
        budget = AUTO_EFFORTS * plan.effort if plan.search == "auto" else math.inf
        best = _branch_and_bound(samples, objective, count, budget, deadline)
        if best.is_proven or name is None:
            return best
        # Cut short, it should still do no worse than a stepwise search.
        name = "aic" if name in CROSS_VALIDATED else name
        stepwise = descend(self.scorer, name, samples.problem.terms.smallest)[1]
        return replace(best, models=np.concatenate((best.models, stepwise)))

    def _losses(self, objective: Loss, models: Bools) -> Floats:
        samples = self.scorer.samples
        fits, perfect_rss = samples.fit(models), samples.problem.perfect_rss
        losses = objective(fits.rss[0], fits.rank[0], models.sum(axis=1), perfect_rss)
        return np.where(fits.redundant[0], np.inf, losses)

    def _enumerate(self, objective: Loss, count: int, deadline: float) -> Best:
        terms = self.scorer.samples.problem.terms
        best = terms.smallest[None][:0]
        for some in terms.every_model():
            models = np.concatenate((best, some))
            losses = self._losses(objective, models)
            # A few to spare, since rounding may have put near ties in either order.
            order = np.argsort(losses, kind="stable")[: count + 8]
            best = models[order[losses[order] < np.inf]]
            if time.monotonic() > deadline:
                return Best(best, 0.0)
        return Best(best)

    def _candidates(self, name: str, scored: Scored, proxy: str) -> tuple[Bools, bool]:
        """More models to cross-validate, and whether no other could then be among the best."""
        scorer, plan = self.scorer, self.scorer.plan
        shape = work.Shape.of(scorer.samples)
        capacity, terms = work.capacity(shape, plan, name), shape.terms
        if name != "mccv" and shape.suits_tree:
            rivals = self._rivals(name, scored, capacity)
            if rivals is not None:
                return rivals, True
        if terms.count <= capacity:
            return terms.all_models, True
        count = work.shortlist(shape, plan, name)
        if count <= plan.top or not self._best(proxy, plan.top).is_proven:
            return scored.models[:0], False
        return distinct(self._best(proxy, count).models), False

    def _rivals(self, name: str, scored: Scored, capacity: int) -> Bools | None:
        """Every model that might be among the best, if they are few enough.

        A sum of held-out errors is never below the RSS, so only a smaller RSS can beat it.
        """
        scorer, samples = self.scorer, self.scorer.samples
        terms, best = samples.problem.terms, best_of(scorer, scored, name)
        if len(best) < scorer.plan.top:
            return None
        supersets = replace(terms, kept=int(scored.models[best].sum(axis=1).min())).count
        if supersets > capacity and not len(terms.needs):
            return None
        tree = Tree(samples.problem, capacity + 1)
        objective = Loss(np.ones(samples.distinct[0]), np.ones(terms.most + 1))
        tree.start(samples.factors[0], objective, collect=True)
        ceiling, spent = scorer.losses(scored, name)[0, best[-1]], 0.0
        while not tree.finished and len(tree.models) <= capacity and spent < scorer.plan.effort:
            samples.tick()
            spent += tree.run(FLOPS_PER_TICK, ceiling)
        return distinct(tree.models) if tree.finished else None

    def _gap(self, scored: Scored, name: str, winner: int, open_loss: float) -> float:
        """How much better than the winner's a score could be; infinite if nothing bounds it."""
        scorer = self.scorer
        loss = scorer.losses(scored, name)[0, winner]
        if open_loss >= loss or open_loss <= scorer.samples.problem.perfect_rss:
            return 0.0 if open_loss >= loss else math.inf
        if name == "adj_r2":
            return float((1 - scorer.values(scored, name)[winner]) * (1 - open_loss / loss))
        return float(scorer.distance(name, np.array(loss), open_loss))


def _branch_and_bound(
    samples: Samples, objective: Loss, count: int, budget: float, deadline: float
) -> Best:
    """Alternate the proof with a hunt for better models, which gets less as it yields less."""
    tree = Tree(samples.problem, count)
    tree.start(samples.factors[0], objective)
    spent = tree.run(_HEAD_START)
    if tree.finished:
        return Best(tree.models)
    incumbents, share = Incumbents(samples, objective, count), 1.0
    while True:
        incumbents.offer(tree.models, tree.losses)
        if spent >= budget or time.monotonic() > deadline:
            return Best(incumbents.models, tree.open_loss)
        samples.tick()
        turn = min(spent / 2, FLOPS_PER_TICK)
        share = 1.0 if incumbents.improve(share * turn) else max(share / 2, 1 / 16)
        spent += tree.run(turn, incumbents.ceiling)
        if tree.finished:
            return Best(tree.models)
