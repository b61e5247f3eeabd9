"""Branch and bound for a likelihood: its memory, and how its losses answer to scores."""

from collections.abc import Callable

import numpy as np
from numba import f8, from_dtype, i8

from modelsieve.stats.fitters.gaussian.basis import COLUMNS, Columns
from modelsieve.stats.fitters.likelihood.bounds import STATE, Nodes
from modelsieve.stats.fitters.likelihood.misfit import MISFIT, Misfit
from modelsieve.stats.fitters.likelihood.newton import WORK, empty_work
from modelsieve.stats.fitters.likelihood.nodes import Search, copy_node, visit
from modelsieve.stats.fitters.likelihood.observations import OBSERVATIONS, Observations
from modelsieve.stats.kernel import Floats, kernel, record
from modelsieve.stats.search.candidates import Candidates
from modelsieve.stats.search.criteria import Penalty
from modelsieve.stats.search.tree import POOL, SLICE, STACK, Pool, Slice, Stack, Tree, depth_first


class LikelihoodTree(Tree):
    """The score is the loss plus `offset`. `sample(s)` gives up to `n` rows, and their columns."""

    def __init__(
        self,
        candidates: Candidates,
        capacity: int,
        sample: Callable[[int], tuple[Observations, Columns]],
        n: int,
        scale: Misfit,
        offset: float,
    ) -> None:
        super().__init__(candidates, capacity)
        self._sample, self._scale, self._offset = sample, scale, offset
        depths, slots = len(candidates) + 1, int(candidates.starts[-1])
        self._state = np.zeros(depths, STATE)
        self._slots = np.empty((2, depths, slots), np.int64)
        self._point, self._inverse = np.empty((depths, slots)), np.empty((depths, slots, slots))
        self._by_row = np.empty(3 * depths * n)

    def _plant(self, penalty: Penalty, s: int) -> None:
        rows, columns = self._sample(s)
        (depths, slots), n = self._point.shape, len(rows.offset)
        eta, ratio, weights = self._by_row[: 3 * depths * n].reshape(3, depths, n)
        places, owner = self._slots
        nodes = Nodes(
            self._state, places, owner, self._point, self._inverse, eta, ratio, weights,
            np.empty((depths, rows.n_levels)),
        )  # fmt: skip
        self._state[0] = 0
        self._search = Search(
            rows, columns, self._scale, penalty.by_rank, penalty.by_terms, nodes,
            empty_work(rows, slots),
        )  # fmt: skip

    def _explore(self, work: Slice) -> float:
        return _explore(self._search, self._stack, self._pool, work)

    def _loss(self, score: float) -> float:
        return max(score - self._offset, 0.0)

    def _scores(self, losses: Floats) -> Floats:
        return losses + self._offset


_VECTOR, _MATRIX, _PLACES = f8[::1], f8[:, ::1], i8[:, ::1]
_NODES = record(
    Nodes, state=from_dtype(STATE)[::1], columns=_PLACES, owner=_PLACES, point=_MATRIX,
    inverse=f8[:, :, ::1], eta=_MATRIX, ratio=_MATRIX, weights=_MATRIX, targets=_MATRIX,
)  # fmt: skip
_SEARCH = record(
    Search, rows=OBSERVATIONS, sample=COLUMNS, scale=MISFIT, by_rank=_VECTOR, by_terms=_VECTOR,
    nodes=_NODES, work=WORK,
)  # fmt: skip
_depth_first = depth_first(visit, copy_node)


@kernel((_SEARCH, STACK, POOL, SLICE))
def _explore(search: Search, stack: Stack, pool: Pool, work: Slice) -> float:
    return _depth_first(search, stack, pool, work)
