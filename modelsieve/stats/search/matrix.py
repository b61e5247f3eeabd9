"""All the rows of [1 X y] at once, with the columns of large factors left in their codes."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, sparse

from modelsieve.stats.kernel import Bools, Floats, Ints, Progress, no_progress
from modelsieve.stats.linear.data import Data
from modelsieve.stats.linear.least_squares import Triangle, reduce, row_squares
from modelsieve.stats.search.coded import CodedColumns, Csr

_ALIASED = 1e-9
"""A coded column adds no rank if the others leave less than this share of its squares."""


@dataclass(frozen=True)
class Matrix:
    """`held` marks the `coded` columns. The others are `dense`, and have lost their `shift`.

    As the fill of a `Data`, it makes whichever rows are asked for.
    """

    dense: Floats
    coded: CodedColumns
    held: Bools
    shift: Floats

    @classmethod
    def of(cls, data: Data, shift: Floats, rows: slice = slice(None)) -> "Matrix":
        """Coded columns have no shift. Whitened ones come whole."""
        if isinstance(data.fill, Matrix):
            return data.fill
        held, (first, stop, _) = np.zeros(len(shift), np.bool_), rows.indices(data.n_rows)
        held[data.places[1]] = True
        dense = np.ones((stop - first, np.count_nonzero(~held)), order="F")
        data.uncoded.fill(dense[:, 1:], slice(first, stop))
        dense -= shift[~held]
        if data.sparse is None:
            return cls(dense, CodedColumns(sparse.csr_array((len(dense), 0))), held, shift)
        codes = CodedColumns(data.sparse.take(rows).to_scipy())
        return cls(np.ascontiguousarray(dense), codes, held, shift)

    def __call__(self, out: Floats, rows: slice) -> None:
        out[:] = (self.take(np.arange(*rows.indices(len(self.dense)))).whole() + self.shift)[:, 1:]

    def take(self, rows: Ints) -> "Matrix":
        count = len(rows)
        picks = np.ones(count), rows, np.arange(count + 1)
        return self.combined(sparse.csr_array(picks, (count, len(self.dense))))

    def combined(self, amounts: Csr) -> "Matrix":
        """With a row for each line of these amounts of the rows."""
        coded = CodedColumns(self.coded.combined(amounts))
        return replace(self, dense=np.asarray(amounts @ self.dense), coded=coded)

    def whole(self) -> Floats:
        """Of a few rows that were taken or combined."""
        if not self.held.any():
            return self.dense
        whole = np.empty((len(self.dense), len(self.held)))
        whole[:, ~self.held], whole[:, self.held] = self.dense, self.coded.rows.toarray()
        return whole

    def columns(self, which: Ints, rows: Ints) -> Floats:
        """These columns at these rows, one column a line."""
        out, (dense, coded) = np.empty((len(which), len(rows))), self._places
        for line, j in zip(out, which.tolist(), strict=True):
            if not self.held[j]:
                self.dense[:, dense[j]].take(rows, out=line)
        if (is_coded := self.held[which]).any():
            out[is_coded] = self.coded.rows[rows][:, coded[which[is_coded]]].T.toarray()
        return out

    def times(self, matrix: Floats, columns: Ints | None = None) -> Floats:
        """The matrix has a line for each of these columns, or of all."""
        columns = np.arange(len(matrix)) if columns is None else columns
        is_coded, (dense, coded) = self.held[columns], self._places
        used = ~is_coded & matrix.any(axis=1)
        product = self.dense[:, dense[columns[used]]] @ matrix[used]
        if is_coded.any():
            effects = np.zeros((coded[-1] + 1, matrix.shape[1]))
            effects[coded[columns[is_coded]]] = matrix[is_coded]
            product += self.coded.times(effects)
        return np.asarray(product)

    def forms(self, matrix: Floats) -> Floats:
        """z·matrix·zᵀ for each row z, where the matrix is symmetric."""
        held = self.held
        used = ~held & matrix.any(axis=0)
        across = self.times(matrix[:, used] * (1 + held[:, None]))
        forms = np.einsum("ij,ij->i", across, self.dense[:, used[~held]])
        return np.asarray(forms + self.coded.forms(matrix[held][:, held]))

    def squares(self, matrix: Floats, columns: Ints) -> Floats:
        """Those of each row of `times`, without squaring the condition of the dense columns."""
        is_coded = self.held[columns]
        axes = np.linalg.qr(matrix[~is_coded].T).Q
        along, rest = matrix @ axes, np.zeros((len(self.held), matrix.shape[1]))
        rest[columns[is_coded]] = (matrix - along @ axes.T)[is_coded]
        rest = rest[self.held]
        return row_squares(self.times(along, columns)) + self.coded.forms(rest @ rest.T)

    @property
    def _places(self) -> Ints:
        """Where each column is among the dense ones, and among the coded ones."""
        return np.cumsum([~self.held, self.held], axis=1) - 1

    def triangle(self, weights: Floats, tick: Callable[[], None]) -> Triangle:
        """As `reduce` gives it, but for the order of its columns.

        Only the coded columns go through Cholesky's method. What they leave of the others is
        computed from the rows.
        """
        coded, held, total = self.coded, self.held, weights.sum()
        means = weights @ self.dense / total
        left = self.dense - np.append(1.0, means[1:])
        sums, gram = coded.transposed_times(weights[:, None])[:, 0], coded.gram(weights)
        lengths = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), np.inf))
        gram -= np.outer(sums, sums / total)
        root, pivots, rank, _ = linalg.lapack.dpstrf(gram / lengths / lengths[:, None], _ALIASED)
        root = np.triu(root[:rank]) * np.nan_to_num(lengths[pivots - 1], posinf=0.0)
        kept, square = pivots[:rank] - 1, np.asfortranarray(root[:, :rank])
        effects, explained = np.zeros((len(gram), len(means))), np.zeros((rank, len(means)))
        for _ in range(2 * bool(rank)):  # The second step leaves only rounding in an aliased one.
            tick()
            products = coded.transposed_times(left * weights[:, None])[kept]
            along = linalg.solve_triangular(square, products, trans="T", check_finite=False)
            effects[kept] = linalg.solve_triangular(square, along, check_finite=False)
            left -= coded.times(effects) - sums @ effects / total
            explained += along
        rest = reduce(Data.of(left[:, 1:-1], left[:, -1], weights, intercept=False)).r
        r, dense, places = np.zeros((len(held),) * 2), np.flatnonzero(~held), np.flatnonzero(held)
        r[0, dense], r[0, places] = means * total**0.5, sums / total**0.5
        r[1 : rank + 1, dense], r[1 : rank + 1, places[pivots - 1]] = explained, root
        r[rank + 1 : rank + 1 + len(rest), dense[1:]] = rest
        return Triangle(r, self.shift, len(weights), True)


def triangle_of(data: Data, progress: Progress = no_progress) -> Triangle:
    """As `reduce`, for whitened codes too."""
    if isinstance(data.fill, Matrix) and data.weights is not None:
        return data.fill.triangle(data.weights, lambda: progress(0, 1))
    return reduce(data, progress)
