"""What Newton's method costs. The coefficients were fitted to timings of each step."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from modelsieve.stats.families.family import Family
from modelsieve.stats.fitters.gaussian.compressed import CompressedWorkload
from modelsieve.stats.fitters.gaussian.workload import GaussianWorkload
from modelsieve.stats.search.candidates import Candidates
from modelsieve.stats.search.workload import PYTHON_CALL, Workload

_MOST_TREE_COLUMNS = 300
_MOST_TREE_TERMS = 100
_MOST_TREE_BYTES = 1.3e9

_GROWTH_PER_TERM, _FURTHER_GROWTH = 1.2, 1.2
"""Of a typical tree, and besides for each term past the twentieth."""
_BY_LEVEL = 2.0
_MOST_COUNTS = 150


@dataclass(frozen=True)
class LikelihoodWorkload(Workload):
    family: Family

    @property
    def has_tree(self) -> bool:
        small = self.width <= _MOST_TREE_COLUMNS and len(self.candidates) <= _MOST_TREE_TERMS
        return small and self.tree_bytes <= _MOST_TREE_BYTES and not self.is_wide

    @property
    def tree_bytes(self) -> float:
        """A matrix and three numbers for each row, at each depth."""
        return 8.0 * len(self.candidates) * (self.width**2 + 3 * self.n)

    @property
    def sampling(self) -> float:
        return self.linear.sampling + self.n * (6 * self.width + 60) + PYTHON_CALL / 2

    @property
    def fit(self) -> float:
        return self._newton(self._typical_rank, steps=6, hessians=3)

    @property
    def loo(self) -> float:
        return self._newton(self._typical_rank, steps=6, hessians=5)

    @property
    def fit_and_test(self) -> float:
        return 1.1 * self.fit

    @property
    def fresh_fit(self) -> float:
        return self._newton(self.rank, steps=8, hessians=3)

    @property
    def rereading(self) -> float:
        return 0

    @property
    def moves(self) -> float:
        reducing = 0 if self.is_wide else self.linear.sampling
        return self.fit + reducing + self.linear.moves + 2 * PYTHON_CALL

    @property
    def root(self) -> float:
        return 3 * self.fresh_fit

    def typical_proof(self, price: float) -> float:
        free = len(self.candidates) - self.candidates.kept
        nodes = 3 * _GROWTH_PER_TERM**free * _FURTHER_GROWTH ** max(free - 20, 0)
        return float(self.root + nodes * self._node)

    @property
    def linear(self) -> GaussianWorkload:
        return GaussianWorkload(self.n, self.candidates)

    @property
    def _typical_rank(self) -> float:
        return min(self.rank, 4 + self.width / 3, 30 + self.width / 100)

    @property
    def _row(self) -> float:
        """One row's deviance, score and curvature."""
        slow = self.family.name == "negative_binomial" or self.family.link in ("probit", "cloglog")
        # θ also takes logarithms and gamma functions of each different count.
        counts = min(1, _MOST_COUNTS / self.n) * (self.family.name == "negative_binomial")
        return (60 if slow else 30) + 400 * counts

    @property
    def _node(self) -> float:
        """On a tall table most nodes read no rows, where `bounds.bound_by_reach` applies."""
        spared = self.family.link in ("logit", "log") and self.family.name != "negative_binomial"
        rows = min(self.n, max(4_000, self.n / 30)) if spared else self.n
        return rows * (self.width + self._row) + 5e3

    def _newton(self, rank: float, steps: int, hessians: int) -> float:
        each_row = steps * (self._row + 1.5 * rank) + hessians * rank**2 / 4
        return self.n * each_row + rank**2 * (self.dimensions + hessians * rank) + 2e4


def without_widest(candidates: Candidates) -> Candidates:
    """The same terms, where the widest has no columns."""
    widths = candidates.widths.copy()
    widths[widths.argmax()] = 0
    return replace(candidates, starts=np.cumsum([1, *widths]))


class FactorWorkload(LikelihoodWorkload):
    """Of a `FactorFitter`: the other columns' work, and passes that sum them by level."""

    @property
    def compressed(self) -> Workload:
        return self.linear.compressed

    @property
    def has_tree(self) -> bool:
        return self._others.has_tree

    @property
    def tree_bytes(self) -> float:
        return self._others.tree_bytes

    @property
    def sampling(self) -> float:
        return self.linear.sampling + 3 * self._others.sampling

    @property
    def fit(self) -> float:
        return _BY_LEVEL * self._others.fit

    @property
    def loo(self) -> float:
        return _BY_LEVEL * self._others.loo

    @property
    def fit_and_test(self) -> float:
        return self.fit + self.linear.fit_and_test

    @property
    def fresh_fit(self) -> float:
        return _BY_LEVEL * self._others.fresh_fit + self.linear.fresh_fit

    def typical_proof(self, price: float) -> float:
        return (1 + _BY_LEVEL) * self._others.typical_proof(price)

    @cached_property
    def linear(self) -> GaussianWorkload:
        return CompressedWorkload(self.n, self.candidates)

    @cached_property
    def _others(self) -> LikelihoodWorkload:
        return LikelihoodWorkload(self.n, without_widest(self.candidates), self.family)
