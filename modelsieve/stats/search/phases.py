"""Branch and bound where large terms add rank that the tree's own columns do not show."""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import product

import numpy as np

from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.search.criteria import PERFECT, Penalty
from modelsieve.stats.search.tree import FREE, IN, OUT, Tree


class PhasedTree(Tree):
    """A PhasedTree searches each set of the `large` terms in turn, as a phase of its own.

    Within a phase the hidden rank is fixed, so it can be added to the penalty. The phases share one
    pool, and the largest go first. It takes one sample.
    """

    large: Ints
    hidden_rank: Callable[[Bools], Ints]

    def start(
        self, penalty: Penalty, s: int = 0, *, status: Ints | None = None, collect: bool = False
    ) -> None:
        status = self._root if status is None else status
        sides = [(OUT, IN) if own == FREE else (own,) for own in status[self.large]]
        roots = np.tile(status, (math.prod(map(len, sides)), 1))
        roots[:, self.large] = list(product(*sides))
        phases = zip(self.hidden_rank(roots == IN).tolist(), roots, strict=True)
        self._penalty, self._pending = penalty, sorted(phases, key=lambda phase: phase[0])
        own, root = self._next_phase()
        super().start(own, status=root, collect=collect)

    def run(self, flops: float, cutoff: float = math.inf) -> float:
        spent, stack = super().run(flops, cutoff - self._charge), self._stack
        while self.finished and self._pending:
            before = self._charge
            penalty, stack.status[0] = self._next_phase()
            stack.bound[0], stack.top[0] = 0.0, 0
            self._losses[:] += (before - self._charge) * (penalty.variance or 0.0)
            self._plant(penalty, 0)
            spent += super().run(flops, cutoff - self._charge)
        return spent

    @property
    def scores(self) -> Floats:
        return np.asarray(super().scores + self._charge)

    @property
    def open_bound(self) -> float:
        return PERFECT if self._pending else super().open_bound + self._charge

    @property
    def _losses(self) -> Floats:
        return self._pool.loss[: len(self.models)]

    def _next_phase(self) -> tuple[Penalty, Ints]:
        (hidden, root), penalty = self._pending.pop(), self._penalty
        # Cp charges each column alike, so that its loss lacks a constant.
        self._charge = 2.0 * hidden * (penalty.variance is not None)
        return replace(penalty, by_rank=np.append(penalty.by_rank[hidden:], np.inf)), root
