"""What least squares costs. The coefficients were fitted to timings of each step."""

import math

from modelsieve.stats.linear.data import BLOCK_CELLS
from modelsieve.stats.search.workload import PYTHON_CALL, Workload

_MOST_TREE_COLUMNS = 1_500
_MOST_TREE_BYTES = 4.5e8

_NODE = 5e3
_CURVATURE_LEFT, _DOUBTFUL_PER_DOUBLING = 0.7, 6
"""In columns of moderate correlation."""


class GaussianWorkload(Workload):
    has_descent = True

    @property
    def is_cached(self) -> bool:
        """Whether the rows are held as one block. If not, each pass over them gathers them anew."""
        return self.n * self.width <= BLOCK_CELLS

    @property
    def has_tree(self) -> bool:
        return self.width - 2 <= _MOST_TREE_COLUMNS and not self.is_wide

    @property
    def tree_levels(self) -> int:
        """How many nodes are held at once, each with two matrices."""
        return min(len(self.candidates) + 1, int(_MOST_TREE_BYTES / (16 * self.width**2)))

    @property
    def tree_bytes(self) -> float:
        return 16.0 * self.tree_levels * self.width**2

    @property
    def sampling(self) -> float:
        gathering, products = 9 if self.is_cached else 12, self.dimensions / 6
        return self.n * self.width * (gathering + products) + self.dimensions**3 / 2 + 5e3

    @property
    def fit(self) -> float:
        orthogonalising = self._new_columns * (self.rank + 4) * (self.dimensions + 16)
        return orthogonalising + 4 * len(self.candidates) + 200

    @property
    def loo(self) -> float:
        return self.fit + self.n * (self._new_columns * self.rank / 4 + 6)

    @property
    def fit_and_test(self) -> float:
        return 2 * self.fit + self.width * (self.dimensions / 4 + 20)

    @property
    def fresh_fit(self) -> float:
        return self.dimensions * self.rank**2

    @property
    def rereading(self) -> float:
        return 0 if self.is_cached else 20 * self.n * self.width

    @property
    def moves(self) -> float:
        return PYTHON_CALL + self.width * self.dimensions * (8 + self.rank / 2)

    def sweep(self, rank: int) -> float:
        """Moving one term on the swept Gram matrix, and scoring the next moves."""
        return self._new_columns * self.width * (rank + 60)

    def descent(self, rank: int) -> float:
        products = self.width * self.dimensions * (10 + min(self.width / 8, 4 * rank))
        return PYTHON_CALL + products + 8 * rank * self.sweep(rank)

    @property
    def root(self) -> float:
        return 4e4 + 7.0 * self.width**3

    def typical_proof(self, price: float) -> float:
        """A tree doubles with every few terms of noise that come near their price."""
        free = len(self.candidates) - self.candidates.kept
        least_eigenvalue = max(1 - math.sqrt(len(self.candidates) / self.n), 0.05) ** 2
        curvature = min(2 * least_eigenvalue, 0.9) * _CURVATURE_LEFT
        doubtful = free * math.erfc(math.sqrt(price * curvature / 2))
        nodes = 7 * free * 2 ** min(doubtful / _DOUBTFUL_PER_DOUBLING, 60)
        return float(self.root + nodes * (_NODE + 4 * self.width * min(self.width, 100)))

    @property
    def _new_columns(self) -> float:
        """Those of a term and a half, by which a model differs from its neighbour."""
        return 1.5 * self.width / (len(self.candidates) + 2)
