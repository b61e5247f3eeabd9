"""A matrix of dense columns beside coded ones, which is how a large factor is held.

A factor of a thousand levels has a thousand columns, but only one entry in each row. Its columns
are therefore kept sparse, and the others go to BLAS. A product then costs the rows times the
square of a row's entries, however many the columns are.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from modelsieve.stats import tiled
from modelsieve.stats.kernel import Bools, Floats, Ints, kernel

Csr: TypeAlias = "sparse.csr_array[np.float64]"

LARGE_FACTOR = 60
"""A term of this many columns is large: searches and pilots work around it, not on its columns."""

_FULL = 0.2
"""The share of entries from which BLAS multiplies a sparse matrix sooner as a dense one."""
_CELLS_AT_ONCE = 100_000
"""The dense cells that a weighted Gram matrix copies at once, which stay in the cache."""
_MOST_TILED = 40
"""Up to this many columns, tiles give a Gram matrix sooner than BLAS: in half the time at 20."""


def row_squares(a: Floats) -> Floats:
    """Return each row's sum of squares, with no copy of the matrix."""
    return np.asarray(np.einsum("ij,ij->i", a, a))


def dummies(codes: NDArray[np.integer], levels: int, values: Floats | None = None) -> Csr:
    """Return a matrix of rows by levels, in which each row has a 1, or its value, at its code."""
    values = np.ones(len(codes)) if values is None else values
    return sparse.csr_array((values, codes, np.arange(len(codes) + 1)), (len(codes), levels))


def summing(groups: Ints, weights: Floats, count: int) -> Csr:
    """Return the matrix that takes each group's weighted sum of rows."""
    return dummies(groups, count, weights).T.tocsr()


def scale_rows(factors: Floats, rows: Csr) -> Csr:
    """Return diag(factors)·rows."""
    values = rows.data * np.repeat(factors, np.diff(rows.indptr))
    return sparse.csr_array((values, rows.indices, rows.indptr), rows.shape)


def add_by_group(sums: Floats, groups: Ints, weights: Floats, block: Floats) -> None:
    """Add each row of a block, times its weight, to its group's row of `sums`."""
    for total, column in zip(sums.T, block.T, strict=True):
        np.add.at(total, groups, weights * column)


def dense_if_full(matrix: Csr) -> "Floats | Csr":
    """Return the matrix in the form in which it is multiplied sooner."""
    return matrix.toarray() if matrix.nnz > _FULL * math.prod(matrix.shape) else matrix


def entries(matrix: Csr) -> tuple[Ints, Ints, Floats]:
    """Return a sparse matrix as kernels take it: each row's first entry, the columns and values."""
    return np.asarray(matrix.indptr, np.int64), np.asarray(matrix.indices, np.int64), matrix.data


@dataclass(frozen=True)
class CodedColumns:
    """The coded columns F of a `SplitMatrix`. Whitened ones redefine its products."""

    rows: Csr

    in_blocks = True
    """Whether a stretch of the rows can be taken cheaply."""

    def take(self, rows: slice | Ints) -> Csr:
        return self.rows[rows]

    def combined(self, amounts: Csr) -> Csr:
        """Return amounts·F."""
        return amounts @ self.rows

    def times(self, matrix: Floats) -> Floats:
        """Return F·matrix."""
        return np.asarray(dense_if_full(self.rows) @ matrix)

    def transposed_times(self, matrix: Floats) -> Floats:
        """Return Fᵀ·matrix."""
        return np.asarray(self.rows.T @ matrix)

    def add_gram(self, weights: Floats, places: Ints, gram: Floats) -> None:
        """Add FᵀWF to those rows and columns of `gram` that are at these places."""
        _add_gram(*entries(self.rows), weights, places, gram)

    def forms(self, matrix: Floats) -> Floats:
        """Return f·matrix·fᵀ for each row f, where the matrix is symmetric."""
        return _forms(*entries(self.rows), matrix)


@dataclass(frozen=True)
class SplitMatrix:
    """A matrix whose columns are `coded` where `is_coded` marks them, and `dense` elsewhere.

    The coded rows are multiplied by `scale`, so that weighting them copies no entries. Where a
    product takes a matrix it also takes a vector, and then returns one.
    """

    dense: Floats
    coded: CodedColumns | None = None
    is_coded: Bools = field(default_factory=lambda: np.empty(0, np.bool_))
    scale: Floats | None = None

    def __post_init__(self) -> None:
        if self.coded is None:
            object.__setattr__(self, "is_coded", np.zeros(self.dense.shape[1], np.bool_))

    @classmethod
    def beside(cls, parts: Sequence["Floats | Csr"]) -> "SplitMatrix":
        """Join dense and sparse matrices of the same height, in this order."""
        dense = [part for part in parts if isinstance(part, np.ndarray)]
        coded = [part for part in parts if not isinstance(part, np.ndarray)]
        joined = np.vstack([np.empty((0, parts[0].shape[0])), *(part.T for part in dense)]).T
        if not coded:
            return cls(joined)
        marks = [np.full(part.shape[1], not isinstance(part, np.ndarray)) for part in parts]
        return cls(joined, CodedColumns(sparse.hstack(coded, "csr")), np.concatenate(marks))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.dense), len(self.is_coded)

    def take(self, rows: slice | Ints) -> "SplitMatrix":
        """Return these rows."""
        if isinstance(rows, slice) or not self.dense.flags.f_contiguous:
            dense = self.dense[rows]
        else:  # A column at a time, which keeps the order and is several times faster.
            dense = self.dense.T.take(rows, axis=1).T
        if self.coded is None:
            return SplitMatrix(dense)
        scale = None if self.scale is None else self.scale[rows]
        return SplitMatrix(dense, CodedColumns(self.coded.take(rows)), self.is_coded, scale)

    def columns(self, which: slice | Ints) -> "SplitMatrix":
        """Return these columns."""
        if self.coded is None:
            return SplitMatrix(self.dense[:, which])
        is_coded = self.is_coded[which]
        among_dense, among_coded = np.cumsum([~self.is_coded, self.is_coded], axis=1)[:, which] - 1
        dense = self.dense[:, among_dense[~is_coded]]
        if not is_coded.any():
            return SplitMatrix(dense)
        return SplitMatrix(dense, CodedColumns(self.sparse[:, among_coded[is_coded]]), is_coded)

    def shifted(self, shift: Floats) -> "SplitMatrix":
        """Subtract from each dense column its entry of `shift`. They are overwritten."""
        np.subtract(self.dense, shift[~self.is_coded], out=self.dense)
        return self

    def scaled(self, factors: Floats) -> "SplitMatrix":
        """Multiply each row by its factor. The dense columns are overwritten."""
        np.multiply(self.dense, factors[:, None], out=self.dense)
        if self.coded is None:
            return self
        return replace(self, scale=factors if self.scale is None else self.scale * factors)

    def combined(self, amounts: Csr) -> "SplitMatrix":
        """Return amounts·Z, such as the sums of groups of rows."""
        dense = np.asarray(amounts @ self.dense)
        if self.coded is None:
            return SplitMatrix(dense)
        scaled = amounts if self.scale is None else sparse.csr_array(amounts * self.scale)
        return SplitMatrix(dense, CodedColumns(self.coded.combined(scaled)), self.is_coded)

    def mapped(self, function: Callable[[Floats], Floats]) -> "SplitMatrix":
        """Apply to every entry a function that leaves 0 as it is."""
        if self.coded is None:
            return SplitMatrix(function(self.dense))
        rows = self.sparse
        rows = sparse.csr_array((function(rows.data), rows.indices, rows.indptr), rows.shape)
        return SplitMatrix(function(self.dense), CodedColumns(rows), self.is_coded)

    def clipped(self, low: Floats, high: Floats) -> "SplitMatrix":
        """Hold each column within its bounds, which for a coded one must allow 0."""
        is_coded = self.is_coded
        dense = np.clip(self.dense, low[~is_coded], high[~is_coded])
        if self.coded is None:
            return SplitMatrix(dense)
        rows = self.sparse.copy()
        rows.data = np.clip(rows.data, low[is_coded][rows.indices], high[is_coded][rows.indices])
        return SplitMatrix(dense, CodedColumns(rows), is_coded)

    def ranges(self) -> Floats:
        """Return the columns' least values, above their greatest."""
        ranges = np.empty((2, self.shape[1]))
        ranges[:, ~self.is_coded] = self.dense.min(axis=0), self.dense.max(axis=0)
        if self.coded is not None:
            columns = self.sparse.tocsc()
            ranges[:, self.is_coded] = columns.min(axis=0).toarray(), columns.max(axis=0).toarray()
        return ranges

    @cached_property
    def sparse(self) -> Csr:
        """The coded columns, written out."""
        assert self.coded is not None
        rows = self.coded.take(slice(None))
        return rows if self.scale is None else scale_rows(self.scale, rows)

    def whole(self) -> Floats:
        """Return every column as a dense one."""
        if self.coded is None:
            return self.dense
        whole = np.empty(self.shape, order="F")
        whole[:, ~self.is_coded], whole[:, self.is_coded] = self.dense, self.sparse.toarray()
        return whole

    def times(self, matrix: Floats) -> Floats:
        """Return Z·matrix."""
        if self.coded is None:
            return self.dense @ matrix
        product = self.dense @ matrix[~self.is_coded]
        product += self._scaled(self.coded.times(matrix[self.is_coded]))
        return product

    def transposed_times(self, matrix: Floats) -> Floats:
        """Return Zᵀ·matrix."""
        if self.coded is None:
            return self.dense.T @ matrix
        product = np.empty((len(self.is_coded), *matrix.shape[1:]))
        product[~self.is_coded] = self.dense.T @ matrix
        product[self.is_coded] = self.coded.transposed_times(self._scaled(matrix))
        return product

    def add_gram(self, gram: Floats, sign: float = 1.0) -> None:
        """Add ZᵀZ to `gram`, or with a `sign` of −1 subtract it."""
        if self.coded is None:
            gram += sign * _dense_gram(self.dense)
            return
        dense, coded = np.flatnonzero(~self.is_coded), np.flatnonzero(self.is_coded)
        across = sign * self.transposed_times(self.dense)
        gram[:, dense] += across
        gram[np.ix_(dense, coded)] += across[coded].T
        weights = np.ones(len(self.dense)) if self.scale is None else self.scale**2
        self.coded.add_gram(sign * weights, coded, gram)

    def gram(self, weights: Floats, rows: Ints | None = None) -> Floats:
        """Return ZᵀWZ over these rows, or over all that have a weight."""
        rows = np.flatnonzero(weights) if rows is None else rows
        step = 500 + _CELLS_AT_ONCE // max(self.dense.shape[1], 1)
        parts = (rows[first : first + step] for first in range(0, len(rows), step))
        blocks = (self.take(some).scaled(np.sqrt(weights[some])) for some in parts)
        return gram_of(blocks, self.shape[1])

    def cross(self, other: "SplitMatrix") -> Floats:
        """Return Zᵀ times another matrix of the same height."""
        if other.coded is None:
            return self.transposed_times(other.dense)
        product = np.empty((self.shape[1], other.shape[1]))
        product[:, ~other.is_coded] = self.transposed_times(other.dense)
        product[:, other.is_coded] = self.combined(other.sparse.T.tocsr()).whole().T
        return product

    def forms(self, matrix: Floats) -> Floats:
        """Return z·matrix·zᵀ for each row z, where the matrix is symmetric."""
        is_coded = self.is_coded
        used = ~is_coded & matrix.any(axis=0)
        # A dense column's products with the coded ones stand on both sides of the diagonal.
        across = self.times(matrix[:, used] * (1 + is_coded[:, None]))
        forms = np.einsum("ij,ij->i", across, self.dense[:, used[~is_coded]])
        return np.asarray(forms + self.coded_forms(matrix[np.ix_(is_coded, is_coded)]))

    def coded_forms(self, matrix: Floats) -> Floats:
        """Return `forms` of the coded columns alone."""
        if self.coded is None:
            return np.zeros(len(self.dense))
        return self._scaled(self._scaled(self.coded.forms(matrix)))

    def _scaled(self, values: Floats) -> Floats:
        return values if self.scale is None else (values.T * self.scale).T


def _dense_gram(a: Floats) -> Floats:
    """Return AᵀA."""
    if a.shape[1] > _MOST_TILED or not a.T.flags.carray:
        return a.T @ a
    return _tiled_gram(a.T, np.arange(a.shape[1]), np.ones(len(a)))


def gram_of(blocks: Iterable[SplitMatrix], width: int) -> Floats:
    """Return ZᵀZ, for the matrix Z whose rows come in these blocks."""
    gram = np.zeros((width, width))
    for block in blocks:
        block.add_gram(gram)
    return gram


@dataclass(frozen=True)
class Product:
    """A product Z·A that is never written out, since coded columns would make it dense and wide.

    It equals U·`mix`, where U is Z·`along` beside Z's coded columns. The first rows of `mix` are
    orthonormal, and span those of A that meet the dense columns. The rest are orthogonal to them.
    So however collinear the dense columns are, U is no worse than Z·A. With no coded columns, U is
    the product itself.
    """

    along: Floats
    mix: Floats | None = None

    @classmethod
    def by(cls, matrix: Floats, is_coded: Bools) -> "Product":
        """Prepare the product with this A."""
        if not is_coded.any():
            return cls(matrix)
        axes = np.linalg.qr(matrix[~is_coded].T).Q
        along = matrix @ axes
        count = axes.shape[1]
        mix = matrix[np.append(np.zeros(count, np.int64), np.flatnonzero(is_coded))]
        mix[:count] = axes.T
        mix[count:] -= along[is_coded] @ axes.T
        return cls(along, mix)

    def of(self, z: SplitMatrix) -> SplitMatrix:
        """Return U for these rows of Z."""
        if self.mix is None:
            return SplitMatrix(z.times(self.along))
        is_coded = np.arange(len(self.mix)) >= self.along.shape[1]
        return replace(z, dense=z.times(self.along), is_coded=is_coded)

    def squares(self, u: SplitMatrix) -> Floats:
        """Return the squared length of each row of Z·A, from the same rows of U."""
        squares = row_squares(u.dense)
        if u.coded is None:
            return squares
        is_single = u.coded.in_blocks and np.diff(u.coded.rows.indptr).max(initial=0) <= 1
        forms = u.coded_forms(self._diagonal if is_single else self._gram)
        return np.asarray(squares + forms.clip(min=0))

    @property
    def _coded_mix(self) -> Floats:
        assert self.mix is not None
        return self.mix[self.along.shape[1] :]

    @cached_property
    def _gram(self) -> Floats:
        return self._coded_mix @ self._coded_mix.T

    @cached_property
    def _diagonal(self) -> Floats:
        """All of `_gram` that rows of one entry read, which spares the cube of the levels."""
        return np.diag(row_squares(self._coded_mix))


@kernel("(f8[:, ::1], i8[::1], f8[::1])")
def _tiled_gram(x: Floats, columns: Ints, weights: Floats) -> Floats:
    """Return both triangles of `tiled.gram`."""
    out = np.empty((len(columns) + 1, len(columns) + 3))
    tiled.gram(x, columns, weights, out)
    for j in range(len(columns)):
        for k in range(j):
            out[k, j] = out[j, k]
    return out[: len(columns), : len(columns)]


@kernel("(i8[::1], i8[::1], f8[::1], f8[::1], i8[::1], f8[:, ::1])")
def _add_gram(
    starts: Ints, columns: Ints, values: Floats, weights: Floats, places: Ints, gram: Floats
) -> None:
    """Add wᵢ·fᵢᵀfᵢ over the rows f, with column j at `places[j]`."""
    for i in range(len(weights)):
        if weights[i] == 0:
            continue
        for k in range(starts[i], starts[i + 1]):
            value, place = weights[i] * values[k], places[columns[k]]
            for m in range(starts[i], starts[i + 1]):
                gram[place, places[columns[m]]] += value * values[m]


@kernel("(i8[::1], i8[::1], f8[::1], f8[:, :])")
def _forms(starts: Ints, columns: Ints, values: Floats, matrix: Floats) -> Floats:
    """Return f·matrix·fᵀ for each row f."""
    forms = np.zeros(len(starts) - 1)
    for i in range(len(forms)):
        for k in range(starts[i], starts[i + 1]):
            for m in range(starts[i], starts[i + 1]):
                forms[i] += values[k] * values[m] * matrix[columns[k], columns[m]]
    return forms
