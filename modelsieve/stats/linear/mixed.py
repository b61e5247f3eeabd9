"""Matrices of a few dense columns beside many sparse ones, as a large factor makes.

Their products cost the rows times the square of a row's entries, however many the columns are.
"""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from numba import types
from scipy import sparse

from modelsieve.stats.kernel import Floats, Ints, kernel, record
from modelsieve.stats.linear import tall


class Sparse(NamedTuple):
    """Row i is `scale[i]` times the entries from `starts[i]` up to `stops[i]`.

    So rows are chosen or scaled with no copy of the entries. Entries in one column add up.
    """

    starts: Ints
    stops: Ints
    scale: Floats
    columns: Ints
    values: Floats
    width: int

    @classmethod
    def evenly(cls, columns: Ints, values: Floats, width: int) -> Self:
        """From a line of columns and one of values for each row."""
        bounds = np.arange(len(columns) + 1) * columns.shape[1]
        ones = np.ones(len(columns))
        return cls(bounds[:-1], bounds[1:], ones, columns.ravel(), values.ravel(), width)

    @classmethod
    def of(cls, matrix: "sparse.csr_array[np.float64]") -> Self:
        bounds, columns = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)
        ones = np.ones(matrix.shape[0])
        return cls(bounds[:-1], bounds[1:], ones, columns, matrix.data, matrix.shape[1])

    @property
    def single(self) -> bool:
        """Whether no row has several entries."""
        return bool((self.stops - self.starts).max(initial=0) <= 1)

    def take(self, rows: slice | Ints) -> Self:
        starts, stops, scale = self.starts[rows], self.stops[rows], self.scale[rows]
        return self._replace(starts=starts, stops=stops, scale=scale)

    def scaled(self, factors: Floats) -> Self:
        return self._replace(scale=self.scale * factors)

    def to_scipy(self) -> "sparse.csr_array[np.float64]":
        counts = self.stops - self.starts
        bounds = np.append(0, counts.cumsum())
        at = np.repeat(self.starts - bounds[:-1], counts) + np.arange(bounds[-1])
        values = self.values[at] * np.repeat(self.scale, counts)
        return sparse.csr_array((values, self.columns[at], bounds), (len(counts), self.width))

    def add_times(self, matrix: Floats, out: Floats) -> None:
        """out += S·matrix."""
        _add_times(self, np.ascontiguousarray(matrix), out)

    def transposed_times(self, matrix: Floats, out: Floats | None = None) -> Floats:
        """Sᵀ·matrix, added to `out` if that is given."""
        out = np.zeros((self.width, matrix.shape[1])) if out is None else out
        _add_transposed_times(self, matrix, out)
        return out

    def forms(self, matrix: Floats) -> Floats:
        """s·matrix·sᵀ for each row s."""
        return _forms(self, matrix)


class Mixed(NamedTuple):
    """The matrix [dense sparse]."""

    dense: Floats
    sparse: Sparse | None = None

    @property
    def width(self) -> int:
        return int(self.dense.shape[1]) + (self.sparse.width if self.sparse else 0)

    def take(self, rows: slice | Ints) -> "Mixed":
        return Mixed(self.dense[rows], self.sparse and self.sparse.take(rows))

    def scaled(self, factors: Floats) -> "Mixed":
        """Each row times its factor. The dense columns are overwritten."""
        np.multiply(self.dense, factors[:, None], out=self.dense)
        return Mixed(self.dense, self.sparse and self.sparse.scaled(factors))

    def __abs__(self) -> "Mixed":
        part = self.sparse
        return Mixed(np.abs(self.dense), part and part._replace(values=np.abs(part.values)))

    def whole(self) -> Floats:
        if self.sparse is None:
            return self.dense
        return np.hstack((self.dense, self.sparse.to_scipy().toarray()))

    def times(self, matrix: Floats) -> Floats:
        """A vector gives a vector."""
        first = self.dense.shape[1]
        product = tall.times(self.dense, matrix[:first])
        if self.sparse is not None:
            self.sparse.add_times(_as_matrix(matrix[first:]), _as_matrix(product))
        return product

    def transposed_times(self, matrix: Floats) -> Floats:
        product = tall.cross(self.dense, matrix)
        if self.sparse is None:
            return product
        return np.vstack((product, self.sparse.transposed_times(matrix)))

    def add_gram(self, gram: Floats) -> None:
        first = self.dense.shape[1]
        gram[:first, :first] += tall.cross(self.dense, self.dense)
        if self.sparse is not None:
            gram[first:, :first] += self.sparse.transposed_times(self.dense)
            gram[:first, first:] = gram[first:, :first].T
            _add_cross(self.sparse, self.sparse, gram[first:, first:])

    def cross(self, other: "Mixed") -> Floats:
        """This matrix's transpose times another of the same kind and height."""
        left = self.transposed_times(other.dense)
        if self.sparse is None or other.sparse is None:
            return left
        among = np.zeros((self.sparse.width, other.sparse.width))
        _add_cross(self.sparse, other.sparse, among)
        return np.hstack((left, np.vstack((other.sparse.transposed_times(self.dense).T, among))))


def gram_of(blocks: Iterable[Mixed], width: int) -> Floats:
    """MᵀM, for the matrix M whose rows come in these blocks."""
    gram = np.zeros((width, width))
    for block in blocks:
        block.add_gram(gram)
    return gram


def _as_matrix(values: Floats) -> Floats:
    return values[:, None] if values.ndim == 1 else values


_INTS, _FLOATS, _MATRIX = types.int64[::1], types.float64[::1], types.float64[:, :]
_SPARSE = record(
    Sparse, starts=_INTS, stops=_INTS, scale=_FLOATS, columns=_INTS, values=_FLOATS,
    width=types.int64,
)  # fmt: skip


@kernel((_SPARSE, types.float64[:, ::1], _MATRIX))
def _add_times(s: Sparse, matrix: Floats, out: Floats) -> None:
    for i in range(len(out)):
        for k in range(s.starts[i], s.stops[i]):
            value, column = s.scale[i] * s.values[k], s.columns[k]
            for j in range(out.shape[1]):
                out[i, j] += value * matrix[column, j]


@kernel((_SPARSE, _MATRIX, types.float64[:, ::1]))
def _add_transposed_times(s: Sparse, matrix: Floats, out: Floats) -> None:
    for i in range(len(matrix)):
        for k in range(s.starts[i], s.stops[i]):
            value, column = s.scale[i] * s.values[k], s.columns[k]
            for j in range(out.shape[1]):
                out[column, j] += value * matrix[i, j]


@kernel((_SPARSE, _SPARSE, _MATRIX))
def _add_cross(a: Sparse, b: Sparse, out: Floats) -> None:
    for i in range(len(a.scale)):
        for k in range(a.starts[i], a.stops[i]):
            value, column = a.scale[i] * b.scale[i] * a.values[k], a.columns[k]
            for m in range(b.starts[i], b.stops[i]):
                out[column, b.columns[m]] += value * b.values[m]


@kernel((_SPARSE, _MATRIX))
def _forms(s: Sparse, matrix: Floats) -> Floats:
    forms = np.zeros(len(s.scale))
    for i in range(len(forms)):
        for k in range(s.starts[i], s.stops[i]):
            value, column = s.scale[i] ** 2 * s.values[k], s.columns[k]
            for m in range(s.starts[i], s.stops[i]):
                forms[i] += value * s.values[m] * matrix[column, s.columns[m]]
    return forms
