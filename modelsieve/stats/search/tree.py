"""Branch and bound: the best models under a penalty, with proof.

A node has each term IN, OUT or still FREE, and stands for all the models that agree with it. The
search keeps a stack of open nodes and a pool of the best models so far. Once the pool is full, its
worst loss is the cutoff: a model above that is of no interest.

The fitter visits the node on top of the stack, and gives a verdict:

    PRUNE     No model below it can get under the cutoff.
    LEAF      No term is free, so it is one model, which is offered to the pool.
    NARROWED  Some terms were settled, since their other side is hopeless. Visit it again.
    BRANCH    Divide it on one term, and try the more promising side first.

A loss is the fitter's own positive measure, which orders models as their scores do.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple, cast

import numpy as np
from numba import b1, f8, i8

from modelsieve.stats.kernel import Bools, Floats, Ints, lean, record
from modelsieve.stats.search.candidates import Candidates
from modelsieve.stats.search.criteria import Penalty

FREE, IN, OUT = cast(list[int], np.arange(3))
"""A term's status in a node."""

TIE = 1e-10
"""Losses this close, relative to their size, are equal."""

_MARGIN = 1 + 1e-8
"""The cutoff is raised by this factor, so that rounding in a bound prunes no tie."""


class Action(IntEnum):
    PRUNE = 0
    LEAF = 1
    NARROWED = 2
    BRANCH = 3


class Verdict(NamedTuple):
    """A Verdict is the outcome of a visit, whose `loss` bounds the models below the node.

    A LEAF also has a `rank`. A BRANCH has a `term`, and the side to try `first`.
    """

    action: Action
    loss: float
    rank: int
    term: int
    first: int


class Stack(NamedTuple):
    """A Stack holds the open nodes by depth, up to `top[0]`. `needs` is as in `Candidates`."""

    status: Ints
    bound: Floats
    top: Ints
    needs: Ints


class Pool(NamedTuple):
    """A Pool holds the best models so far in its first `size[0]` rows, and has one to spare."""

    models: Bools
    loss: Floats
    rank: Ints
    size: Ints
    worst: Ints


class Slice(NamedTuple):
    """A Slice is the work of one call. With `collect`, a search stops once the pool is full."""

    flops: float
    cutoff: float
    collect: bool


STACK = record(Stack, status=i8[:, ::1], bound=f8[::1], top=i8[::1], needs=i8[:, ::1])
POOL = record(Pool, models=b1[:, ::1], loss=f8[::1], rank=i8[::1], size=i8[::1], worst=i8[::1])
SLICE = record(Slice, flops=f8, cutoff=f8, collect=b1)


class Tree(ABC):
    """A Tree is a depth-first search that runs a slice at a time, and can `start` again."""

    def __init__(self, candidates: Candidates, capacity: int) -> None:
        p, rows = len(candidates), capacity + 1
        top, size, worst = np.zeros((3, 1), np.int64)
        self._stack = Stack(np.empty((p + 1, p), np.int64), np.empty(p + 1), top, candidates.needs)
        models, ranks = np.empty((rows, p), np.bool_), np.empty(rows, np.int64)
        self._pool = Pool(models, np.empty(rows), ranks, size, worst)
        self._root = np.where(candidates.smallest, IN, FREE)

    def start(
        self, penalty: Penalty, s: int = 0, *, status: Ints | None = None, collect: bool = False
    ) -> None:
        """Search sample s. `status` settles some terms beforehand."""
        stack, pool, self._collect = self._stack, self._pool, collect
        stack.status[0] = self._root if status is None else status
        stack.bound[0] = stack.top[0] = pool.size[0] = pool.worst[0] = 0
        self._plant(penalty, s)

    def run(self, flops: float, cutoff: float = math.inf) -> float:
        """Work on models that score at most `cutoff`, for about `flops`. Return those spent."""
        loss = self._loss(cutoff) if cutoff < math.inf else cutoff
        return self._explore(Slice(float(flops), float(loss), self._collect))

    @property
    def finished(self) -> bool:
        return bool(self._stack.top[0] < 0)

    @property
    def models(self) -> Bools:
        """The pool's models, in no order. The next search overwrites them."""
        return self._pool.models[: self._pool.size[0]]

    @property
    def scores(self) -> Floats:
        return self._scores(self._pool.loss[: self._pool.size[0]])

    @property
    def open_bound(self) -> float:
        """No model that is still unseen has a smaller score."""
        open_nodes = self._stack.bound[: self._stack.top[0] + 1]
        return float(self._scores(open_nodes).min(initial=math.inf))

    @abstractmethod
    def _plant(self, penalty: Penalty, s: int) -> None:
        """Ready the fitter's own state for a new root."""

    @abstractmethod
    def _explore(self, work: Slice) -> float:
        """Call the kernel that `depth_first` made."""

    @abstractmethod
    def _loss(self, score: float) -> float:
        """Return the loss of a model that has this score."""

    @abstractmethod
    def _scores(self, losses: Floats) -> Floats:
        """Return the scores of models that have these losses."""


def depth_first(
    visit: Callable[[Any, int, Ints, float], tuple[Verdict, float]],
    copy_node: Callable[[Any, int], None],
) -> Callable[[Any, Stack, Pool, Slice], float]:
    """Return the search's loop, for a fitter's kernel to call with the fitter's own `nodes`.

    `visit(nodes, depth, status, cutoff)` returns its verdict and the flops that it spent.
    `copy_node(nodes, depth)` copies a node to the next depth. A branch only changes a term's
    status, and the fitter's state catches up at the node's next visit.
    """

    @lean()
    def explore(nodes: Any, stack: Stack, pool: Pool, work: Slice) -> float:
        spent, depth = 0.0, stack.top[0]
        while depth >= 0 and spent < work.flops:
            status, cutoff = stack.status[depth], work.cutoff
            if pool.size[0] == len(pool.models) - 1:
                if work.collect:
                    break
                cutoff = min(cutoff, pool.loss[pool.worst[0]])
            cutoff *= _MARGIN
            if stack.bound[depth] > cutoff or not _respect_parents(status, stack.needs):
                depth -= 1
                continue

            verdict, flops = visit(nodes, depth, status, cutoff)
            spent += flops
            stack.bound[depth] = max(stack.bound[depth], verdict.loss)
            if verdict.action == Action.PRUNE or not _within(verdict.loss, cutoff):
                depth -= 1
            elif verdict.action == Action.LEAF:
                _offer(pool, status, verdict.loss, verdict.rank)
                depth -= 1
            elif verdict.action == Action.BRANCH:
                copy_node(nodes, depth)
                _branch(stack, depth, verdict.term, verdict.first)
                depth += 1
        stack.top[0] = depth
        return spent

    return explore


@lean()
def _within(loss: float, cutoff: float) -> bool:
    """Return whether a loss is under the cutoff. An infinite one never is: it has no score."""
    return loss < math.inf and loss <= cutoff


@lean()
def _branch(stack: Stack, depth: int, term: int, first: int) -> None:
    """Put the first side on top of the stack, and leave the other in its parent's place."""
    for other in range(stack.status.shape[1]):
        stack.status[depth + 1, other] = stack.status[depth, other]
    stack.bound[depth + 1] = stack.bound[depth]
    stack.status[depth + 1, term] = first
    stack.status[depth, term] = OUT if first == IN else IN


@lean()
def _respect_parents(status: Ints, needs: Ints) -> bool:
    """Bring in the parents of what is in, and leave out the children of what is out.

    Return False if the node has a term that is in and whose parent is out.
    """
    for k in range(len(needs)):
        child, parent = needs[k, 0], needs[k, 1]
        if status[child] == IN:
            if status[parent] == OUT:
                return False
            status[parent] = IN
    for k in range(len(needs)):
        child, parent = needs[k, 0], needs[k, 1]
        if status[parent] == OUT:
            status[child] = OUT
    return True


@lean()
def _offer(pool: Pool, status: Ints, loss: float, rank: int) -> None:
    """Add a leaf's model to the pool, in place of the worst if the pool is full."""
    capacity = len(pool.models) - 1
    _write(pool, pool.size[0], status, loss, rank)
    if pool.size[0] < capacity:
        pool.size[0] += 1
    elif _beats(pool, capacity, pool.worst[0]):
        _write(pool, pool.worst[0], status, loss, rank)
    if pool.size[0] == capacity:
        for row in range(capacity):
            if _beats(pool, pool.worst[0], row):
                pool.worst[0] = row


@lean()
def _write(pool: Pool, row: int, status: Ints, loss: float, rank: int) -> None:
    pool.loss[row], pool.rank[row] = loss, rank
    for term in range(len(status)):
        pool.models[row, term] = status[term] == IN


@lean()
def _beats(pool: Pool, a: int, b: int) -> bool:
    """Return whether row a of the pool is better than row b.

    Ties go to the smaller rank, then to fewer terms, and then to earlier terms.
    """
    if abs(pool.loss[a] - pool.loss[b]) > TIE * pool.loss[a]:
        return bool(pool.loss[a] < pool.loss[b])
    if pool.rank[a] != pool.rank[b]:
        return bool(pool.rank[a] < pool.rank[b])
    more_terms, has_earlier = 0, False
    for term in range(pool.models.shape[1] - 1, -1, -1):
        if pool.models[a, term] != pool.models[b, term]:
            has_earlier = pool.models[a, term]
            more_terms += 1 if has_earlier else -1
    return more_terms < 0 if more_terms else has_earlier
