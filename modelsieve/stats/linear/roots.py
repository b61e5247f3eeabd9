"""The triangle R with RᵀR = ZᵀZ, for a matrix Z whose rows come in blocks.

Cholesky's method is several times faster than QR, but loses about log10(Σ VIF) digits. So it is
tried first on large matrices, and Householder's reflections take over where it loses too many.

Reflections would fill in coded columns. Those are eliminated first instead: Cholesky's method meets
only the ones that are clearly independent, and what they leave of the other columns is computed
from the rows, which keeps the accuracy of QR.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import lapack

from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.linear.matrix import Csr, SplitMatrix, gram_of, row_squares

Blocks = Callable[[], Iterator[SplitMatrix]]
"""Gives a matrix anew, some rows at a time. The caller may overwrite each block."""

_CHOLESKY_FROM_FLOPS = 2e6
"""Below this QR takes under a millisecond, and keeps every digit."""
_MOST_INFLATION = 1e5
"""The Σ VIF up to which Cholesky's method keeps about eleven digits."""
_CLEAR = 1e-6
"""The share of its squares that the others must leave of a clearly independent column."""
_PANEL = 16
"""The reflections that LAPACK applies at once."""


class PivotedRoot(NamedTuple):
    """Cholesky's factor of a Gram matrix that may be singular, and of very unequal scales.

    `root` is the upper triangle of the `kept` columns. `beyond` continues its rows through the
    `dependent` columns, which are combinations of those.
    """

    kept: Ints
    dependent: Ints
    root: Floats
    beyond: Floats

    @classmethod
    def of(cls, gram: Floats, least_share: float = -1.0) -> "PivotedRoot":
        """Keep the columns of which the others leave this share of the squares.

        By default only rounding is too little.
        """
        lengths = np.sqrt(gram.diagonal().clip(min=0))
        scale = np.where(lengths > 0, lengths, np.inf)
        factor, pivots, rank, _ = lapack.dpstrf(gram / scale / scale[:, None], least_share)
        order = pivots.astype(np.int64) - 1
        rows = np.multiply(np.triu(factor[:rank]), lengths[order], order="F")
        return cls(order[:rank], order[rank:], rows[:, :rank], rows[:, rank:])

    def solve(self, products: Floats) -> Floats:
        """Return the kept columns' coefficients in fits of others, from their products."""
        return linalg.cho_solve((self.root, False), products, check_finite=False)


def dense_root(blocks: Blocks, n_rows: int, width: int) -> Floats:
    """Return R for a matrix with no coded columns. With few rows it has only as many itself."""
    if n_rows > width and n_rows * width**2 > _CHOLESKY_FROM_FLOPS:
        r = _by_cholesky(gram_of(blocks(), width))
        if r is not None:
            return r
    return _by_householder(z.dense for z in blocks())


def coded_root(blocks: Blocks, is_coded: Bools, rows: Csr, weights: Floats | None) -> Floats:
    """Return R for a matrix whose coded columns come from these `rows` and `weights`."""
    gram = gram_of(blocks(), len(is_coded))
    r = _by_cholesky(gram)
    if r is None:
        r = _by_householder(iter([_eliminating_coded(blocks, gram, is_coded, rows, weights)]))
    return r


def _by_cholesky(gram: Floats) -> Floats | None:
    """Return R, or None if it would have too few digits."""
    r, failed = lapack.dpotrf(gram.T)
    if failed:
        return None
    # Σ VIF is the mean square of the scaled R⁻¹ times normal draws, which spares inverting R.
    draws = np.random.default_rng(0).standard_normal((len(r), 16))
    inflation = gram.diagonal() @ row_squares(lapack.dtrtrs(r, draws)[0]) / draws.shape[1]
    return r if inflation < _MOST_INFLATION else None


def _by_householder(blocks: Iterator[Floats]) -> Floats:
    first = next(blocks)
    width = first.shape[1]
    r = np.triu(lapack.dgeqrt(min(_PANEL, *first.shape), first, overwrite_a=True)[0][:width])
    for block in blocks:
        if len(r) < width:
            r = np.vstack((r, np.zeros((width - len(r), width))))
        r = lapack.dtpqrt(0, min(_PANEL, width), r, block, overwrite_a=True, overwrite_b=True)[0]
    return np.asarray(r)


def _eliminating_coded(
    blocks: Blocks, gram: Floats, is_coded: Bools, rows: Csr, weights: Floats | None
) -> Floats:
    """Return a root of `gram`: what the clear coded columns explain, above what they leave."""
    coded, dense = np.flatnonzero(is_coded), np.flatnonzero(~is_coded)
    pivoted = PivotedRoot.of(gram[np.ix_(coded, coded)], _CLEAR)
    clear, weak = coded[pivoted.kept], coded[pivoted.dependent]
    others = np.append(dense, weak)

    # Z times a column of `combinations` is what the clear columns leave of one of the others.
    combinations = np.zeros((len(gram), len(others)))
    combinations[others, np.arange(len(others))] = 1.0
    combinations[clear] = -pivoted.solve(gram[np.ix_(clear, others)])

    # Nested factors and empty cells leave exactly nothing of many columns, by combinations of
    # whole numbers. Such a residual need not be written out.
    whole = _snapped(combinations[:, len(dense) :])
    vanishes = _squares(rows, weights, whole[coded]) <= 1e-28 * gram.diagonal()[weak].clip(min=0)
    is_left = np.append(np.ones(len(dense), np.bool_), ~vanishes)
    combinations[:, ~is_left] = whole[:, vanishes]

    # One step of refinement leaves only rounding in a column that the clear ones determine.
    left = combinations[:, is_left]
    products = np.asarray(sum(z.transposed_times(z.times(left)) for z in blocks()))
    left[clear] -= pivoted.solve(products[clear])
    combinations[:, is_left] = left

    def residuals() -> Iterator[SplitMatrix]:
        return (SplitMatrix(z.times(left)) for z in blocks())

    rest = dense_root(residuals, rows.shape[0], left.shape[1])
    root = np.zeros((len(clear) + len(rest), len(gram)), order="F")
    root[: len(clear), clear] = pivoted.root
    root[: len(clear), others] = -pivoted.root @ combinations[clear]
    root[len(clear) :, others[is_left]] = rest
    return root


def _snapped(values: Floats) -> Floats:
    """Round the values that are whole numbers but for the error of Cholesky's method."""
    whole = np.rint(values)
    return np.where(np.abs(values - whole) < 1e-8, whole, values)


def _squares(rows: Csr, weights: Floats | None, combinations: Floats) -> Floats:
    """Return the weighted sum of squares of each column of rows·combinations."""
    squares = (rows @ sparse.csr_array(combinations)).power(2)
    return np.asarray(squares.sum(axis=0) if weights is None else weights @ squares)
