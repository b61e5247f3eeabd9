"""A fit's orthonormal basis Q = √w·Z·R⁻¹, a block of rows at a time.

A large factor's part of Z is sparse, and its part of Q is not. So Q is kept as a `Product`, U·mix,
where U is that sparse part beside as many of Q's directions as Z has dense columns. Sums over the
rows are taken of U, and mixed afterwards. With no large factor, U is Q.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import blas

from modelsieve.stats.kernel import Floats, Progress, no_progress
from modelsieve.stats.linear.data import Data
from modelsieve.stats.linear.least_squares import Solution, with_aliased
from modelsieve.stats.linear.matrix import Product, SplitMatrix, row_squares


@dataclass(frozen=True)
class Centred:
    """The matrix Z = [1 X] − `centre`.

    Coded columns stay sparse, so their blocks are not centred. A product with them is corrected
    through the column of ones instead.
    """

    data: Data
    centre: Floats

    def blocks(
        self, progress: Progress = no_progress
    ) -> Iterator[tuple[slice, SplitMatrix, Floats]]:
        """Yield unweighted blocks of rows, each with its y."""
        for rows, block in self.data.split_blocks(progress):
            z = replace(block, dense=block.dense[:, :-1], is_coded=block.is_coded[:-1])
            yield rows, z.shifted(self.centre), block.dense[:, -1]

    def corrected(self, matrix: Floats) -> Floats:
        """Return what the blocks are multiplied by, to give Z times this matrix or vector."""
        uncentred = self.centre * self.data.coded_marks[:-1]
        if not uncentred.any():
            return matrix
        corrected = matrix.copy()
        corrected[0] -= uncentred @ matrix
        return corrected

    def product(self, matrix: Floats) -> Product:
        return Product.by(self.corrected(matrix), self.data.coded_marks[:-1])


@dataclass(frozen=True)
class FitBasis:
    """The basis of the fit of `data` that `solution` holds."""

    data: Data
    solution: Solution

    @property
    def width(self) -> int:
        """The number of columns in U."""
        return self.solution.rank if self._mix is None else len(self._mix)

    def blocks(
        self, progress: Progress = no_progress
    ) -> Iterator[tuple[slice, SplitMatrix, Floats]]:
        """Yield blocks of rows, each with its part of U and its unweighted residuals."""
        solution, weights = self.solution, self.data.weights
        coefficients = self._z.corrected(with_aliased(solution.shifted, solution.kept))
        for rows, z, y in self._z.blocks(progress):
            raw = y - solution.shift[-1] - z.times(coefficients)
            if solution.perfect:
                raw[:] = 0.0
            u = self._product.of(z) if self.data.is_coded else self._triangular_product(z)
            yield rows, u if weights is None else u.scaled(np.sqrt(weights[rows])), raw

    def squares(self, u: SplitMatrix) -> Floats:
        """Return the leverages of a block's rows."""
        return self._product.squares(u) if self.data.is_coded else row_squares(u.dense)

    def leverage(self, progress: Progress = no_progress) -> Floats:
        return np.concatenate([self.squares(u) for _, u, _ in self.blocks(progress)])

    def of_rows(self, rows: Floats) -> Floats:
        """Turn sums of U's rows into the same sums of Q's."""
        return rows if self._mix is None else rows @ self._mix

    def on_blocks(self, amounts: Floats) -> Floats:
        """Return what U is multiplied by, to give Q times these amounts."""
        return amounts if self._mix is None else self._mix @ amounts

    def of_gram(self, gram: Floats) -> Floats:
        """Turn UᵀDU into QᵀDQ."""
        return gram if self._mix is None else self._mix.T @ gram @ self._mix

    def _triangular_product(self, z: SplitMatrix) -> SplitMatrix:
        """Overwrite a dense block with Z·R⁻¹, which takes half the work of a general product."""
        solution = self.solution
        kept = z.dense if solution.kept.all() else z.dense.T[solution.kept].T
        if not kept.size:
            return SplitMatrix(kept)
        return SplitMatrix(blas.dtrmm(1.0, solution.r_inverse, kept, side=1, overwrite_b=True))

    @cached_property
    def _z(self) -> Centred:
        return Centred(self.data, with_aliased(self.solution.shift[:-1], self.solution.kept))

    @cached_property
    def _product(self) -> Product:
        return self._z.product(with_aliased(self.solution.r_inverse, self.solution.kept))

    @property
    def _mix(self) -> Floats | None:
        return self._product.mix if self.data.is_coded else None
