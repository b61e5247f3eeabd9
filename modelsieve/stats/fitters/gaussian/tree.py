"""Branch and bound for least squares: its memory, and how its losses answer to scores."""

import math
from functools import lru_cache

import numpy as np
from numba import f8, from_dtype, i8

from modelsieve.stats.fitters.gaussian.basis import COLUMNS
from modelsieve.stats.fitters.gaussian.bounds import STATE, Node
from modelsieve.stats.fitters.gaussian.diagonal import PRIMAL_ROWS
from modelsieve.stats.fitters.gaussian.nodes import (
    PERFECT_LOSS,
    Loss,
    Nodes,
    Scratch,
    copy_node,
    visit,
)
from modelsieve.stats.fitters.gaussian.problem import ReducedProblem
from modelsieve.stats.kernel import Floats, kernel, record
from modelsieve.stats.search.criteria import PERFECT, Penalty
from modelsieve.stats.search.tree import POOL, SLICE, STACK, Pool, Slice, Stack, Tree, depth_first

_LARGEST_EXPONENT = 100


class GaussianTree(Tree):
    """A GaussianTree is the branch and bound of least squares.

    A model's score is n·log(loss) + `offset` or, with a known variance, loss / variance − n.
    """

    def __init__(
        self,
        problem: ReducedProblem,
        factors: Floats,
        n: int,
        offset: float,
        capacity: int,
        levels: int,
    ) -> None:
        super().__init__(problem.candidates, capacity)
        self._problem, self._factors, self._n, self._offset = problem, factors, n, offset
        depths, slots = len(problem.candidates) + 1, len(problem.factor) + 2
        gram, inverse = np.empty((2, levels, slots, slots))
        diagonal, point, share, direction, lower_bound = np.empty((5, levels, slots))
        owner, primal = np.empty((levels, slots), np.int64), np.empty((levels, PRIMAL_ROWS, slots))
        self._node_stack = Node(
            gram, inverse, owner, diagonal, point, share, primal, direction, lower_bound,
            np.zeros(depths, STATE),
        )  # fmt: skip
        vectors = np.empty((len(Scratch._fields) - 1, slots))
        self._scratch = Scratch._make([*vectors, np.empty((slots, slots))])
        self._widest_term = int(problem.candidates.widths.max(initial=1))

    def _plant(self, penalty: Penalty, s: int) -> None:
        self._variance, n = penalty.variance, self._n
        if self._variance is None:
            loss = Loss(
                _multipliers(penalty.by_rank.tobytes(), n),
                _multipliers(penalty.by_terms.tobytes(), n),
                0.0,
            )
        else:
            by_rank, by_terms = np.ones_like(penalty.by_rank), np.ones_like(penalty.by_terms)
            loss = Loss(by_rank, by_terms, 2 * self._variance)
        columns = self._problem.columns._replace(factor=self._factors[s])
        stack, clock = self._node_stack, np.zeros(1)
        self._nodes = Nodes(columns, loss, self._widest_term, stack, self._scratch, clock)
        stack.state[0] = 0

    def _explore(self, work: Slice) -> float:
        return _explore(self._nodes, self._stack, self._pool, work)

    def _loss(self, score: float) -> float:
        if score < PERFECT / 2:
            return PERFECT_LOSS * (score - PERFECT)
        if self._variance is None:
            return math.exp(min((score - self._offset) / self._n, 700))
        return (score + self._n) * self._variance

    def _scores(self, losses: Floats) -> Floats:
        if self._variance is None:
            scores = self._n * np.log(np.maximum(losses, PERFECT_LOSS)) + self._offset
        else:
            scores = losses / self._variance - self._n
        ranks = np.minimum(losses, 1e-200) / PERFECT_LOSS
        return np.where(losses < 1e6 * PERFECT_LOSS, PERFECT + ranks, scores)


@lru_cache(maxsize=64)
def _multipliers(penalties: bytes, n: int) -> Floats:
    """Return each penalty as a multiplier of the RSS.

    The cache is keyed by bytes, since thousands of replicates search under the same few penalties.
    """
    exponents = np.frombuffer(penalties) / n
    return np.where(exponents < np.inf, np.exp(np.minimum(exponents, _LARGEST_EXPONENT)), np.inf)


_VECTOR, _MATRIX, _MATRICES = f8[::1], f8[:, ::1], f8[:, :, ::1]
_NODES = record(
    Nodes,
    columns=COLUMNS,
    loss=record(Loss, by_rank=_VECTOR, by_terms=_VECTOR, charge=f8),
    widest_term=i8,
    stack=record(
        Node, gram=_MATRICES, inverse=_MATRICES, owner=i8[:, ::1], diagonal=_MATRIX, point=_MATRIX,
        share=_MATRIX, primal=_MATRICES, direction=_MATRIX, lower_bound=_MATRIX,
        state=from_dtype(STATE)[::1],
    ),
    scratch=record(Scratch, **dict.fromkeys(Scratch._fields, _VECTOR) | {"trial": _MATRIX}),
    clock=_VECTOR,
)  # fmt: skip
_depth_first = depth_first(visit, copy_node)


@kernel((_NODES, STACK, POOL, SLICE))
def _explore(nodes: Nodes, stack: Stack, pool: Pool, work: Slice) -> float:
    return _depth_first(nodes, stack, pool, work)
