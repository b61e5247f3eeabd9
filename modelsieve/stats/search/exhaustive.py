"""The proven best models: by branch and bound where a bound exists, and else one by one."""

import math
import time
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from modelsieve.options import Criterion
from modelsieve.stats.kernel import Bools, Floats
from modelsieve.stats.search import stepwise
from modelsieve.stats.search.criteria import EXTENDED, PERFECT, Penalty
from modelsieve.stats.search.fitter import FLOPS_PER_TICK, Fitter
from modelsieve.stats.search.incumbents import Incumbents
from modelsieve.stats.search.plan import CROSS_VALIDATED, Plan, Scored, SearchResult
from modelsieve.stats.search.scoring import Scorer, distinct, model_cost, penalised_scores
from modelsieve.stats.search.workload import FLOPS_PER_SECOND, PYTHON_CALL, Workload

AUTO_EFFORTS = 12
"""How many times its `effort` `auto` spends on a criterion's proof before it settles for less."""

_HEAD_START, _HEAD_START_FITS, _HEAD_START_ROOTS = 1.5e7, 400, 3
_MOST_CROSS_VALIDATED = 2**16
_MOST_IN_A_REPEAT = 2**9
_LONGEST_SHORTLIST, _SHORTLIST_IN_A_REPEAT = 100, 8
_SHORTLIST_FLOPS = 5e7
_LISTING_A_MODEL = 1.5e4
_TALL = 2_000
_SHARE_FOR_RANKING = 1 / 30
_CLEAR_OF_TIES = 1e-3


class _Allowance(NamedTuple):
    """A tree's flops. Past those `for_ranking` it proves only the winner, which is far quicker."""

    in_all: float
    for_ranking: float


@dataclass(frozen=True)
class Best:
    """Models in no order. Any that was missed scores at least `open_bound`."""

    models: Bools
    open_bound: float = math.inf

    @property
    def is_proven(self) -> bool:
        return self.open_bound == math.inf


@dataclass
class Exhaustive:
    """The searches of one sample, which share its time limit."""

    scorer: Scorer
    searches_left: int = 1
    _started: float = field(default_factory=time.monotonic)
    _known: dict[tuple[Criterion, int], Best] = field(default_factory=dict)

    def find(self) -> SearchResult:
        scorer, plan = self.scorer, self.scorer.plan
        self.searches_left += len(set(map(_proxy, plan.criteria))) - 1
        best = {name: self._best(name, _first_count(plan, name)) for name in plan.criteria}
        smallest = scorer.fitter.candidates.smallest[None]
        models = distinct(smallest, *(own.models for own in best.values()))
        scored = scorer.measure(models, plan.criteria)
        exact, more = {name: own.is_proven for name, own in best.items()}, []
        for name in plan.cross_validated:
            rivals, exact[name] = self._to_cross_validate(name, scored)
            if len(rivals):
                more.append(rivals[scorer.best(scorer.measure(rivals, [name]), name)])
        # Cut short, it must still do no worse than a greedy search.
        workload = scorer.fitter.workload
        guides = [
            stepwise.greedy_criterion(workload, plan, name)
            for name in plan.criteria
            if not exact[name]
            and not (best[name].is_proven and _shortlist_will_do(workload, plan, name))
        ]
        more += [stepwise.greedy_best(scorer, guide) for guide in dict.fromkeys(guides)]
        if more and len(models := distinct(models, *more)) > len(scored.models):
            scored = scorer.measure(models, plan.criteria)
        ranking = {name: scorer.best(scored, name) for name in plan.criteria}
        gaps = {
            name: self._gap(scored, name, ranking[name][0], best[name].open_bound)
            for name in plan.criteria
            if not exact[name] and name not in CROSS_VALIDATED and ranking[name]
        }
        exact |= {name: True for name, gap in gaps.items() if gap == 0}
        return SearchResult("exhaustive", scored, ranking, exact, gaps)

    def of_size(self, size: int) -> Best:
        """The model of so many terms with the least deviance."""
        by_terms = np.where(np.arange(size + 1) == size, 0.0, np.inf)
        return self._minimise(Penalty(self._no_rank_penalty, by_terms), 1)

    @property
    def _no_rank_penalty(self) -> Floats:
        fitter = self.scorer.fitter
        return np.zeros(min(fitter.saturated_rank[0], fitter.workload.width))

    def _best(self, name: Criterion, count: int) -> Best:
        key = _proxy(name), count
        if key not in self._known:
            self._known[key] = self._minimise(self.scorer.penalty(key[0]), count)
        return self._known[key]

    def _minimise(self, penalty: Penalty, count: int) -> Best:
        fitter, plan = self.scorer.fitter, self.scorer.plan
        deadline = math.inf
        if plan.time_limit is not None:
            left = self._started + plan.time_limit - time.monotonic()
            deadline = time.monotonic() + left / max(self.searches_left, 1)
        self.searches_left -= 1
        if not fitter.workload.has_tree:
            return _enumerate(fitter, penalty, count, deadline)
        return _branch_and_bound(fitter, plan, penalty, count, deadline)

    def _to_cross_validate(self, name: Criterion, scored: Scored) -> tuple[Bools, bool]:
        """More models to score, and whether no other could then be among the best."""
        fitter, plan = self.scorer.fitter, self.scorer.plan
        capacity = _capacity(fitter.workload, plan, name)
        once = name == "loo" or (name == "kfold" and fitter.samples.splitter.tests_every_row)
        if once and fitter.workload.has_tree:
            rivals = self._rivals(name, scored, capacity)
            if rivals is not None:
                return rivals, True
        if fitter.candidates.count <= capacity:
            return fitter.candidates.all_models, True
        count, first = _shortlist(fitter.workload, plan, name), _first_count(plan, name)
        if count <= first or not self._best(name, first).is_proven:
            return scored.models[:0], False
        return distinct(self._best(name, count).models), False

    def _rivals(self, name: Criterion, scored: Scored, capacity: int) -> Bools | None:
        """Every model that might be among the best, if they are few enough.

        Where each row is held out once, the held-out deviance is never below the fitted one. So
        only a model whose fitted deviance is below the best scores so far can beat them.
        """
        scorer, fitter = self.scorer, self.scorer.fitter
        candidates, best = fitter.candidates, scorer.best(scored, name)
        if len(best) < scorer.plan.top:
            return None
        supersets = replace(candidates, kept=int(scored.models[best].sum(axis=1).min())).count
        if supersets > capacity and not len(candidates.needs):
            return None
        tree = fitter.tree(capacity + 1)
        tree.start(Penalty(self._no_rank_penalty, np.zeros(candidates.most + 1)), collect=True)
        ceiling, spent = scorer.scores(scored, name)[0, best[-1]], 0.0
        while not tree.finished and len(tree.models) <= capacity:
            if spent >= scorer.plan.proof_effort:
                break
            fitter.tick()
            spent += tree.run(FLOPS_PER_TICK, ceiling)
        return distinct(tree.models) if tree.finished else None

    def _gap(self, scored: Scored, name: Criterion, winner: int, open_bound: float) -> float:
        """How much better than the winner's a value could be; infinite if nothing bounds it."""
        scorer = self.scorer
        gap = max(float(scorer.scores(scored, name)[0, winner]) - open_bound, 0.0)
        if gap and open_bound < PERFECT / 2:
            return math.inf
        if name == "adj_r2":
            unexplained = 1 - scorer.reported(scored, name)[winner]
            return float(-unexplained * math.expm1(-gap / scorer.fitter.n))
        return gap


def _proxy(name: Criterion) -> Criterion:
    """Leave-one-out's penalty is AIC's, and one search serves both."""
    return "aic" if name == "loo" else name


def _first_count(plan: Plan, name: Criterion) -> int:
    """In a repeat, the tree that leads `loo` or `kfold` gives its shortlist too."""
    led = {_proxy(other) for other in plan.cross_validated if other != "mccv"}
    return _SHORTLIST_IN_A_REPEAT if plan.is_repeat and _proxy(name) in led else plan.top


def _shortlist_will_do(workload: Workload, plan: Plan, name: Criterion) -> bool:
    """A greedy search seldom betters a proven shortlist, so it is tried only where it is cheap."""
    if name == "mccv":
        return False
    return plan.is_repeat or stepwise.cost(workload, plan, name, "stepwise") > plan.effort


def _budget(workload: Workload, plan: Plan) -> float:
    """It would be no saving to give up a proof for a greedy search that costs more."""
    beyond_root = max(AUTO_EFFORTS * plan.effort, stepwise.greedy_cost(workload, plan, "aic"))
    return workload.root + beyond_root


def _allowance(workload: Workload, plan: Plan) -> _Allowance:
    if plan.search == "auto":
        budget = _budget(workload, plan)
        return _Allowance(budget, (workload.root + budget) / 2)
    seconds = math.inf if plan.time_limit is None else plan.time_limit
    return _Allowance(math.inf, workload.root + _SHARE_FOR_RANKING * seconds * FLOPS_PER_SECOND)


def _branch_and_bound(
    fitter: Fitter, plan: Plan, penalty: Penalty, count: int, deadline: float
) -> Best:
    """Alternate the proof with a hunt for better models, which gets less as it yields less."""
    tree, workload = fitter.tree(count), fitter.workload
    tree.start(penalty)
    # Each neighbourhood of the hunt starts with a fit, so on a tall table it waits for longer.
    longest = max(FLOPS_PER_TICK, _HEAD_START_ROOTS * workload.root)
    head_start, spent = np.clip(_HEAD_START_FITS * workload.fit, _HEAD_START, longest), 0.0
    while workload.root < max(head_start, FLOPS_PER_TICK) and spent < head_start:
        fitter.tick()
        spent += tree.run(min(head_start, FLOPS_PER_TICK))
        if tree.finished or time.monotonic() > deadline:
            break
    if tree.finished:
        return Best(tree.models)
    incumbents, share, given_up = Incumbents(fitter, penalty, count), 1.0, math.inf
    incumbents.offer(tree.models, tree.scores)
    allowance = _allowance(workload, plan)
    while True:
        fitter.tick()
        turn = np.clip(spent / 2, head_start / 2, FLOPS_PER_TICK)
        share = 1.0 if incumbents.improve(share * turn) else max(share / 2, 1 / 32)
        if spent > allowance.for_ranking and count > 1:
            given_up = incumbents.best_score + _CLEAR_OF_TIES
        spent += tree.run(turn, min(incumbents.ceiling, given_up))
        if tree.finished and given_up == math.inf:
            return Best(tree.models)
        incumbents.offer(tree.models, tree.scores)
        if tree.finished or spent >= allowance.in_all or time.monotonic() > deadline:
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


def _capacity(workload: Workload, plan: Plan, name: Criterion) -> int:
    """How many models a cross-validated criterion can afford to score."""
    in_haste = plan.is_repeat and plan.search == "auto" and name != "mccv"
    most = _MOST_IN_A_REPEAT if in_haste else _MOST_CROSS_VALIDATED
    return min(int(plan.proof_effort / model_cost(workload, plan, name)), most)


def _shortlist(workload: Workload, plan: Plan, name: Criterion) -> int:
    """How many it scores when it cannot prove its choice. `loo` and `kfold` stay near AIC."""
    affordable = _capacity(workload, plan, name) // 4
    if name != "mccv" and plan.is_repeat:
        return _SHORTLIST_IN_A_REPEAT
    if name != "mccv":
        affordable = min(affordable, int(_SHORTLIST_FLOPS / model_cost(workload, plan, name)))
    return min(affordable, _LONGEST_SHORTLIST)


def is_worth_a_tree(workload: Workload, plan: Plan) -> bool:
    """Not in a repeat whose first node would take much of what it may spend."""
    too_dear = plan.is_repeat and 3 * workload.root > AUTO_EFFORTS * plan.effort
    return workload.has_tree and not (too_dear and workload.has_descent)


def proof_cost(workload: Workload, name: Criterion = "aic", count: float = 1) -> float:
    """Proving so many best models."""
    if workload.has_tree:
        price = 2.0 if name not in ("bic", *EXTENDED) else math.log(workload.n)
        if name in EXTENDED:
            price += 2 * math.log(1 + len(workload.candidates) / 10)
        return workload.typical_proof(price) * math.pow(max(count, 1), 0.3)
    return workload.candidates.count * (workload.fit + 1e3 + 10 * len(workload.candidates))


def cost(workload: Workload, plan: Plan) -> float:
    """A typical search."""
    count, flops, unproven = workload.candidates.count, 0.0, False
    for name in set(map(_proxy, plan.criteria)):
        proof = workload.strain.proof * proof_cost(workload, name, _first_count(plan, name))
        if workload.has_tree and proof > (most := _most_flops(workload, plan)):
            proof, unproven = most + stepwise.greedy_cost(workload, plan, name), True
        flops += proof + PYTHON_CALL
    for name in plan.cross_validated:
        # A bound spares `loo` and `kfold` most of the models, and more on a tall table.
        rivals = count if name == "mccv" else count ** (0.8 if workload.n < _TALL else 0.7)
        if rivals > _capacity(workload, plan, name):
            rivals = _shortlist(workload, plan, name)
            if not unproven and rivals > _first_count(plan, name):
                flops += min(proof_cost(workload, name, rivals), _most_flops(workload, plan))
            if unproven or not _shortlist_will_do(workload, plan, name):
                guide = stepwise.greedy_criterion(workload, plan, name)
                flops += stepwise.greedy_cost(workload, plan, name) * (guide == name)
        flops += 3 * PYTHON_CALL + 3 * workload.rereading
        each = workload.strain.fits * model_cost(workload, plan, name)
        flops += (rivals + 2) * (each + _LISTING_A_MODEL)
    return flops


def _most_flops(workload: Workload, plan: Plan) -> float:
    """For one criterion's tree."""
    seconds = math.inf if plan.time_limit is None else plan.time_limit / len(plan.criteria)
    return min(_allowance(workload, plan).in_all, workload.root + seconds * FLOPS_PER_SECOND)
