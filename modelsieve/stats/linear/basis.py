"""A fit's orthonormal basis Q = √w·Z·R⁻¹, a block of rows at a time.

A large factor's part of Z is sparse, and its part of Q is not. So Q is kept as U·mix, where U is
that sparse part beside as many of Q's directions as Z has dense columns. Sums over the rows are
taken of U, and mixed afterwards. With no large factor, U is Q.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from modelsieve.stats.kernel import Floats, Progress, no_progress
from modelsieve.stats.linear.data import Data
from modelsieve.stats.linear.least_squares import Solution, row_squares, with_aliased
from modelsieve.stats.linear.mixed import Mixed
from modelsieve.stats.linear.tall import times_upper


@dataclass(frozen=True)
class Product:
    """Z·A as U·`mix`, where U is [Z·`along`, Z's sparse columns].

    The first rows of `mix` are orthonormal, and span those of A that meet the dense columns. The
    rest are orthogonal to them. So however collinear those columns are, U is no worse than Z·A.
    """

    along: Floats
    mix: Floats | None = None

    @classmethod
    def by(cls, matrix: Floats, n_dense: int) -> "Product":
        """`matrix` is overwritten if Z has sparse columns."""
        if n_dense == len(matrix):
            return cls(matrix)
        axes = np.linalg.qr(matrix[:n_dense].T).Q
        along, mix = matrix @ axes, matrix[n_dense - axes.shape[1] :]
        matrix[n_dense:] -= along[n_dense:] @ axes.T
        mix[: axes.shape[1]] = axes.T
        return cls(along, mix)

    def of(self, z: Mixed) -> Mixed:
        return Mixed(z.times(self.along), z.sparse)

    def squares(self, u: Mixed) -> Floats:
        """The squared length of each row of Z·A."""
        squares = row_squares(u.dense)
        if u.sparse is None:
            return squares
        gram = self._diagonal if u.sparse.single else self._gram
        return np.asarray(squares + u.sparse.forms(gram).clip(min=0))

    @property
    def _rest(self) -> Floats:
        assert self.mix is not None
        return self.mix[self.along.shape[1] :]

    @cached_property
    def _gram(self) -> Floats:
        return self._rest @ self._rest.T

    @cached_property
    def _diagonal(self) -> Floats:
        """All of `_gram` that rows of one entry read."""
        return np.diag(row_squares(self._rest))


@dataclass(frozen=True)
class Centred:
    """Z = [1 X] − `centre`, with its coded columns last. The ones stand in for their centres."""

    data: Data
    centre: Floats

    def blocks(self, progress: Progress = no_progress) -> Iterator[tuple[slice, Mixed, Floats]]:
        """Unweighted, each with its y."""
        sparse, centre = self.data.sparse, self.centre[self.data.places[0]]
        for rows, block in self.data.uncoded.blocks(progress):
            block[:, :-1] -= centre
            yield rows, Mixed(block[:, :-1], sparse and sparse.take(rows)), block[:, -1]

    def arranged(self, matrix: Floats) -> Floats:
        """What the blocks are multiplied by, to give Z times this matrix or vector."""
        if not self.data.is_coded:
            return matrix
        dense, coded = self.data.places
        arranged = matrix[np.append(dense, coded)]
        arranged[0] -= self.centre[coded] @ arranged[len(dense) :]
        return arranged

    def product(self, matrix: Floats) -> Product:
        return Product.by(self.arranged(matrix), len(self.data.places[0]))


@dataclass(frozen=True)
class Basis:
    """`solution` solves `data`."""

    data: Data
    solution: Solution

    @property
    def width(self) -> int:
        """Of U."""
        return self.solution.rank if self._mix is None else len(self._mix)

    def blocks(self, progress: Progress = no_progress) -> Iterator[tuple[slice, Mixed, Floats]]:
        """Blocks of rows, each with its part of U and its unweighted residuals."""
        weights = self.data.weights
        for rows, u, raw in self._coded(progress) if self.data.is_coded else self._dense(progress):
            if self.solution.perfect:
                raw[:] = 0.0
            yield rows, u if weights is None else u.scaled(np.sqrt(weights[rows])), raw

    def squares(self, u: Mixed) -> Floats:
        """The leverages of a block's rows."""
        return self._product.squares(u) if self.data.is_coded else row_squares(u.dense)

    def leverage(self, progress: Progress = no_progress) -> Floats:
        return np.concatenate([self.squares(u) for _, u, _ in self.blocks(progress)])

    def of_rows(self, rows: Floats) -> Floats:
        """Sums of U's rows, as the same sums of Q's."""
        return rows if self._mix is None else rows @ self._mix

    def of_gram(self, gram: Floats) -> Floats:
        """UᵀDU as QᵀDQ."""
        return gram if self._mix is None else self._mix.T @ gram @ self._mix

    def _dense(self, progress: Progress) -> Iterator[tuple[slice, Mixed, Floats]]:
        solution = self.solution
        for rows, block in self.data.blocks(progress):
            block = solution.shifted_rows(block)
            z = block[:, :-1]
            raw = block[:, -1] - z @ solution.shifted
            yield rows, Mixed(times_upper(z, solution.r_inverse)), raw

    def _coded(self, progress: Progress) -> Iterator[tuple[slice, Mixed, Floats]]:
        solution = self.solution
        coefficients = self._z.arranged(with_aliased(solution.shifted, solution.kept))
        for rows, z, y in self._z.blocks(progress):
            yield rows, self._product.of(z), y - solution.shift[-1] - z.times(coefficients)

    @cached_property
    def _z(self) -> Centred:
        return Centred(self.data, with_aliased(self.solution.shift[:-1], self.solution.kept))

    @cached_property
    def _product(self) -> Product:
        return self._z.product(with_aliased(self.solution.r_inverse, self.solution.kept))

    @property
    def _mix(self) -> Floats | None:
        return self._product.mix if self.data.is_coded else None
