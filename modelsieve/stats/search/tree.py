"""Branch and bound: the best models under a closed-form criterion, with proof."""

import math
from dataclasses import dataclass

import numpy as np

from modelsieve.stats.kernel import Bools, Floats, Ints, kernel
from modelsieve.stats.search.basis import ZERO
from modelsieve.stats.search.bounds import GRAM, INVERSE, eliminate, tighten
from modelsieve.stats.search.nodes import (
    BOUND,
    FREE,
    IN,
    NARROWED,
    OUT,
    PERFECT,
    PRICE,
    PRUNED,
    RANK,
    RSS,
    SLOTS,
    SOUND,
    TIGHTENED,
    bound,
    loss,
    rebuild,
    weigh,
)
from modelsieve.stats.search.problem import Problem

TIE = 1e-10
"""Losses this close, relative to their size, are equal."""

_MARGIN = 1 + 1e-8
_DEPTH, _FOUND, _WORST = range(3)


@dataclass(frozen=True)
class Loss:
    """RSS · `by_rank[rank]` · `by_terms[terms]` + `charge` · rank; infinite beyond the tables."""

    by_rank: Floats
    by_terms: Floats
    charge: float = 0.0

    def __call__(self, rss: Floats, rank: Ints, terms: Ints, perfect_rss: float) -> Floats:
        by_rank, by_terms = np.append(self.by_rank, np.inf), np.append(self.by_terms, np.inf)
        weight = by_rank.take(rank, mode="clip") * by_terms.take(terms, mode="clip")
        value = np.maximum(rss, PERFECT) * weight + self.charge * rank
        return np.where((rss <= perfect_rss) & (weight < np.inf), PERFECT * rank, value)


class Tree:
    """A depth-first search that runs a slice at a time. `start` readies it for another sample."""

    def __init__(self, problem: Problem, capacity: int) -> None:
        self.problem = problem
        p, slots = len(problem.terms), len(problem.factor) + 2
        self._matrices = np.empty((p + 1, 2, slots, slots))
        self._vectors = np.empty((p + 1, 3, slots))
        self._owner = np.empty((p + 1, slots), np.int64)
        self._status = np.empty((p + 1, p), np.int64)
        self._counts = np.empty((p + 1, 4), np.int64)
        self._levels = np.empty((p + 1, 3))
        self._scratch = np.empty((slots + 4, slots))
        self._state = np.zeros(3, np.int64)
        self._models = np.empty((capacity, p), np.bool_)
        self._keys = np.empty((capacity, 3))
        self._root = np.where(problem.terms.smallest, IN, FREE)

    def start(
        self, factor: Floats, objective: Loss, *, status: Ints | None = None, collect: bool = False
    ) -> None:
        """Look for the best models that fit in the pool or, to `collect`, stop once it is full.

        `status` settles some terms beforehand.
        """
        self._factor, self._loss, self._collect = factor, objective, collect
        self._status[0] = self._root if status is None else status
        self._counts[0], self._levels[0], self._state[:] = 0, 0.0, 0

    def run(self, flops: float, ceiling: float = math.inf) -> float:
        """Work on models whose loss is at most `ceiling`, for about `flops`. Return those spent."""
        terms, objective = self.problem.terms, self._loss
        return _explore(
            self._factor, self.problem.noise, terms.starts, terms.needed, terms.needs,
            objective.by_rank, objective.by_terms, objective.charge, ceiling, flops, self._collect,
            self._matrices, self._vectors, self._owner, self._status, self._counts, self._levels,
            self._scratch, self._state, self._models, self._keys,
        )  # fmt: skip

    @property
    def finished(self) -> bool:
        return bool(self._state[_DEPTH] < 0)

    @property
    def models(self) -> Bools:
        """The pool, in no order. The next search overwrites it."""
        return self._models[: self._state[_FOUND]]

    @property
    def losses(self) -> Floats:
        return self._keys[: self._state[_FOUND], 0]

    @property
    def open_loss(self) -> float:
        """No model that is still unseen has a smaller loss."""
        return float(self._levels[: self._state[_DEPTH] + 1, BOUND].min(initial=math.inf))


@kernel()
def _beats(keys: Floats, models: Bools, a: int, other_keys: Floats, others: Bools, b: int) -> bool:
    """Keys are loss, rank and terms. Ties go to the smaller model, and then to earlier terms."""
    if abs(keys[a, 0] - other_keys[b, 0]) > TIE * keys[a, 0]:
        return bool(keys[a, 0] < other_keys[b, 0])
    for k in range(1, 3):
        if keys[a, k] != other_keys[b, k]:
            return bool(keys[a, k] < other_keys[b, k])
    for term in range(models.shape[1]):
        if models[a, term] != others[b, term]:
            return bool(models[a, term])
    return False


@kernel()
def _offer(key: Floats, model: Bools, keys: Floats, models: Bools, state: Ints) -> None:
    """Add a model to the pool, in place of the worst if the pool is full."""
    slot = state[_FOUND]
    if slot < len(models):
        state[_FOUND] += 1
    elif _beats(key, model, ZERO, keys, models, state[_WORST]):
        slot = state[_WORST]
    else:
        return
    for k in range(3):
        keys[slot, k] = key[0, k]
    for term in range(models.shape[1]):
        models[slot, term] = model[0, term]
    if state[_FOUND] == len(models):
        for k in range(len(models)):
            if _beats(keys, models, state[_WORST], keys, models, k):
                state[_WORST] = k


@kernel()
def _respect_parents(status: Ints, needs: Ints) -> bool:
    """Bring in the parents of what is in, and leave out the children of what is out, if it can."""
    for k in range(len(needs)):
        if status[needs[k, 0]] == IN:
            if status[needs[k, 1]] == OUT:
                return False
            status[needs[k, 1]] = IN
    for k in range(len(needs)):
        if status[needs[k, 1]] == OUT:
            status[needs[k, 0]] = OUT
    return True


@kernel(
    "(f8[:, ::1], f8[:, ::1], i8[::1], b1[::1], i8[:, ::1], f8[::1], f8[::1], f8, f8, f8, b1,"
    " f8[:, :, :, ::1], f8[:, :, ::1], i8[:, ::1], i8[:, ::1], i8[:, ::1], f8[:, ::1],"
    " f8[:, ::1], i8[::1], b1[:, ::1], f8[:, ::1])"
)
def _explore(
    factor: Floats, noise: Floats, starts: Ints, needed: Bools, needs: Ints, by_rank: Floats,
    by_terms: Floats, charge: float, given_ceiling: float, flops: float, collect: bool,
    all_matrices: Floats, all_vectors: Floats, all_owners: Ints, all_status: Ints, all_counts: Ints,
    all_levels: Floats, scratch: Floats, state: Ints, models: Bools, keys: Floats,
) -> float:  # fmt: skip
    """Work on the deepest open node until none is left or `flops` are spent. Return those spent.

    A branch only changes a term's status, and a node's matrices catch up when its turn comes.
    """
    p, perfect_rss, widest, spent = len(needed), noise[0, -1] ** 2, 1, 0.0
    for term in range(p):
        widest = max(widest, starts[term + 1] - starts[term])
    key, model, weights = np.empty((1, 3)), np.empty((1, p), np.bool_), np.empty(len(factor) + 2)
    while state[_DEPTH] >= 0 and spent < flops:
        depth, ceiling = state[_DEPTH], given_ceiling
        if state[_FOUND] == len(models):
            if collect:
                break
            ceiling = min(ceiling, keys[state[_WORST], 0])
        ceiling *= _MARGIN
        matrices, vectors, owner = all_matrices[depth], all_vectors[depth], all_owners[depth]
        status, counts, levels = all_status[depth], all_counts[depth], all_levels[depth]
        state[_DEPTH] -= 1
        if levels[BOUND] > ceiling or not _respect_parents(status, needs):
            continue
        terms, free = ZERO, ZERO
        for term in range(p):
            terms += status[term] == IN
            free += status[term] == FREE

        culprit, least = 0, 0.0
        if counts[SOUND]:
            for slot in range(counts[SLOTS], 0, -1):
                if status[owner[slot]] != FREE:
                    enters = status[owner[slot]] == IN
                    updated = GRAM if enters else INVERSE
                    eliminate(matrices, vectors, owner, counts[SLOTS], slot, updated, weights)
                    spent += counts[SLOTS] ** 2 + 200
                    counts[SLOTS] -= 1
                    counts[RANK] += enters
            levels[RSS] = matrices[GRAM, 0, 0]
        else:
            culprit, least = rebuild(
                factor, noise, starts, needed, status, matrices, vectors, owner, counts, levels
            )
            spent += 8 * (counts[RANK] + counts[SLOTS]) ** 2 * (factor.shape[1] + 20) + 4000
            if least < 0:
                continue
            levels[PRICE] = least * (by_rank[min(2, len(by_rank) - 1)] / by_rank[1] - 1) + charge
        m, rank = counts[SLOTS], counts[RANK]
        if rank >= len(by_rank) or terms >= len(by_terms):
            continue

        if not free:
            key[0, 0] = loss(
                levels[RSS], rank, by_rank[rank] * by_terms[terms], charge, perfect_rss
            )
            key[0, 1], key[0, 2] = rank, terms
            if key[0, 0] < math.inf and key[0, 0] <= ceiling:
                for term in range(p):
                    model[0, term] = status[term] == IN
                _offer(key, model, keys, models, state)
            continue
        if counts[SOUND]:
            if m <= counts[TIGHTENED] - max(m // 9, 4):
                tighten(matrices, vectors, m, scratch)
                counts[TIGHTENED] = m
                spent += m * m * (m + 20)
            weigh(by_rank, by_terms, rank, terms, m, free, widest, weights)
            choice = bound(
                matrices, vectors, owner, status, counts, levels, weights, charge, ceiling,
                m > free, scratch,
            )  # fmt: skip
            spent += 8 * m * m + 2000
        else:
            lightest = math.inf
            for more in range(min(free + 1, len(by_terms) - terms)):
                lightest = min(lightest, by_terms[terms + more])
            lowest = loss(least, rank, by_rank[rank] * lightest, charge, perfect_rss)
            levels[BOUND] = max(levels[BOUND], lowest)
            choice = 2 * culprit + 1 if lowest < math.inf and lowest <= ceiling else PRUNED
        if choice == PRUNED:
            continue
        state[_DEPTH] += 1
        if choice == NARROWED:
            continue

        state[_DEPTH] += 1
        for term in range(p):
            all_status[depth + 1, term] = status[term]
        for k in range(4):
            all_counts[depth + 1, k] = counts[k]
        for k in range(3):
            all_levels[depth + 1, k] = levels[k]
        for j in range(m + 1 if counts[SOUND] else 0):
            all_owners[depth + 1, j] = owner[j]
            for k in range(3):
                all_vectors[depth + 1, k, j] = vectors[k, j]
            for k in range(2):
                for i in range(m + 1):
                    all_matrices[depth + 1, k, j, i] = matrices[k, j, i]
        all_status[depth + 1, choice // 2] = IN if choice % 2 else OUT
        status[choice // 2] = OUT if choice % 2 else IN
    return spent
