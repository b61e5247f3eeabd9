"""Regressing a problem's other columns on its coded ones, with the accuracy of QR.

Cholesky's method squares the condition of all the columns. Here it meets only the coded ones that
are clearly independent, and what those leave of the others is computed from the rows.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import lapack

from modelsieve.stats.kernel import Bools, Floats, Ints, Progress
from modelsieve.stats.linear.data import Data
from modelsieve.stats.linear.mixed import Sparse

_CLEAR = 1e-6
"""The share of its squares that the others must leave of a clearly independent column."""
_EXACT = 1e-14


class Eliminated(NamedTuple):
    """`explained` has the columns' coordinates in the span of the clear coded ones.

    `residuals` has what is left of those at the positions `unexplained`, as plain columns.
    """

    explained: Floats
    unexplained: Ints
    residuals: Data


def regress_on_coded(data: Data, shift: Floats, gram: Floats, progress: Progress) -> Eliminated:
    """`gram` is that of Z with its coded columns last, and `shift` is that of the others."""
    assert data.sparse is not None
    coded, first = data.sparse, len(shift)
    lengths = np.sqrt(gram.diagonal()[first:])
    scale = np.where(lengths > 0, lengths, 1.0)
    factor, pivots, rank, _ = lapack.dpstrf(gram[first:, first:] / scale / scale[:, None], _CLEAR)
    clear, weak = pivots[:rank] - 1, pivots[rank:] - 1
    r = np.triu(factor[:rank, :rank]) * scale[clear]

    def effects_of(totals: Floats) -> Floats:
        effects = np.zeros(totals.shape)
        effects[clear] = linalg.cho_solve((r, False), totals[clear], check_finite=False)
        return effects

    others = np.append(np.arange(first), first + weak)
    # Each column of `combinations` turns the coded columns into what a residual needs of them.
    combinations = -effects_of(gram[first:, others])
    combinations[weak, np.arange(first, len(others))] = 1.0
    left = np.append(np.ones(first, bool), ~_snap(data, combinations[:, first:], lengths[weak]))
    needed = np.ascontiguousarray(combinations[:, left])

    def fill(out: Floats, rows: slice) -> None:
        out[:, : int(data.intercept)], out[:, first:] = 1.0, 0.0
        data.uncoded.fill(out[:, int(data.intercept) : first], rows)
        out[:, :first] -= shift
        coded.take(rows).add_times(needed, out)

    residuals = Data(data.n_rows, needed.shape[1] - 1, fill, data.weights, intercept=False)
    # One step of refinement leaves only rounding in a column that the coded ones determine.
    weighted = coded if data.weights is None else coded.scaled(data.weights)
    needed -= effects_of(_totals(weighted, residuals, progress))
    combinations[:, left] = needed
    explained = np.zeros((rank, len(gram)))
    explained[:, first + clear], explained[:, others] = r, -r @ combinations[clear]
    return Eliminated(explained, others[left], residuals)


def _totals(coded: Sparse, data: Data, progress: Progress) -> Floats:
    blocks = data.blocks(progress)
    return np.asarray(sum(coded.take(rows).transposed_times(block) for rows, block in blocks))


def _snap(data: Data, combinations: Floats, lengths: Floats) -> Bools:
    """Which combinations of coded columns are 0 in every row, once nearly whole weights are whole.

    Nested factors and empty cells make many, which then need no dense column. They stay rounded.
    """
    assert data.sparse is not None
    if not len(lengths):
        return np.zeros(0, bool)
    whole = np.rint(combinations)
    snapped = np.where(np.abs(combinations - whole) < 1e-8, whole, combinations)
    rows = data.sparse if data.weights is None else data.sparse.scaled(np.sqrt(data.weights))
    squares = (rows.to_scipy() @ sparse.csr_array(snapped)).power(2).sum(axis=0)
    exact = np.asarray(squares <= (_EXACT * lengths) ** 2)
    combinations[:, exact] = snapped[:, exact]
    return exact
