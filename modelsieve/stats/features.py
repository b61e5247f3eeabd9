"""A design as a row for each column. It is sparse where large factors make up most of it."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from modelsieve.stats.kernel import Floats, Ints

Csr: TypeAlias = "sparse.csr_array[np.float64]"
Features: TypeAlias = "Floats | Csr"
Singles: TypeAlias = NDArray[np.float32]

LARGE_FACTOR = 100
"""The levels from which a factor is held as one entry a row."""

_CELLS_AT_ONCE = 100_000


def dense(x: Features) -> Floats:
    return x if isinstance(x, np.ndarray) else x.toarray()


def stacked(parts: list[Features]) -> Csr:
    """Dense parts keep their zeros as entries, so that `clipped` reaches them."""

    def entries(part: Floats) -> Csr:
        places = np.tile(np.arange(part.shape[1]), len(part))
        starts = np.arange(len(part) + 1) * part.shape[1]
        return sparse.csr_array((part.ravel(), places, starts), part.shape)

    return sparse.vstack([entries(p) if isinstance(p, np.ndarray) else p for p in parts], "csr")


def dummies(codes: NDArray[np.integer], levels: int) -> Csr:
    """A row for each level."""
    n = len(codes)
    return sparse.csc_array((np.ones(n), codes, np.arange(n + 1)), (levels, n)).tocsr()


def at_rows(x: Features, rows: Ints) -> Features:
    return x.take(rows, axis=1) if isinstance(x, np.ndarray) else x[:, rows]


def ranges(x: Features) -> Floats:
    """The columns' least values, and their greatest."""
    if isinstance(x, np.ndarray):
        return np.array([x.min(axis=1), x.max(axis=1)])
    return np.array([x.min(axis=1).toarray(), x.max(axis=1).toarray()])


def spreads(x: Features) -> Floats:
    """The columns' standard deviations."""
    if isinstance(x, np.ndarray):
        return np.asarray(x.std(axis=1))
    return np.asarray(np.sqrt(np.maximum((x * x).mean(axis=1) - x.mean(axis=1) ** 2, 0)))


def clipped(x: Features, low: Floats, high: Floats) -> Features:
    if isinstance(x, np.ndarray):
        return np.clip(x, low[:, None], high[:, None])
    counts = np.diff(x.indptr)
    values = np.clip(x.data, np.repeat(low, counts), np.repeat(high, counts))
    return sparse.csr_array((values, x.indices, x.indptr), x.shape)


def weighted_gram(x: Features, weights: Floats, rows: Ints | None = None) -> Floats:
    """X′WX over these rows, or over all that have a weight."""
    rows = np.flatnonzero(weights) if rows is None else rows
    if not isinstance(x, np.ndarray):
        some = x[:, rows]
        return sparse.csr_array(some * weights[rows] @ some.T).toarray()
    gram = np.zeros((len(x), len(x)))
    for first in range(0, len(rows), step := 500 + _CELLS_AT_ONCE // len(x)):
        block = x.take(rows[first : first + step], axis=1)
        block *= np.sqrt(weights[rows[first : first + step]])
        gram += block @ block.T
    return gram


def mean_squares(x: Features, shares: Floats) -> Floats:
    """Each column's, under each row of `shares`."""
    step = 1 + _CELLS_AT_ONCE // x.shape[1] if isinstance(x, np.ndarray) else x.shape[0]
    parts = (x[first : first + step] for first in range(0, x.shape[0], step))
    return np.hstack([np.asarray(shares @ (part * part).T) for part in parts])
