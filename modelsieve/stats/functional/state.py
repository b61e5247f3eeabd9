"""What a chain of `auto` holds, and the loops over its rows that every step uses.

The steps see a Gaussian response, whose row i has the variance noise / weights[i].
"""

from typing import NamedTuple

import numpy as np
from numba import b1, f8, i8
from numpy.typing import NDArray

from modelsieve.stats.functional.tabulated import height, locate
from modelsieve.stats.kernel import Bools, Floats, Ints, lean, record


class ChainPrior(NamedTuple):
    """A ChainPrior holds what stays fixed in a chain.

    Effects are made of the functions in `dictionary`, and each of the `shapes` gives their standard
    deviations. `variances` are the sample's eigenvalues. `masses` are the shares of scores in the
    grid's cells, over the cells' squared width.
    """

    dictionary: Floats
    shapes: Floats
    expected_size: float
    variances: Floats
    masses: Floats


class ChainState(NamedTuple):
    """A ChainState holds the parameters as last drawn.

    If component k is `active`, it has the effect `tables[k]`, of a `shape` and a log `size`, in the
    direction `rotation[k]`. `covariance` is that of the turned scores, RΛR′. `headings` say which
    way each pair of directions turns next.
    """

    active: Bools
    shape: Ints
    size: Floats
    tables: Floats
    rotation: Floats
    covariance: Floats
    headings: Floats


class WorkingRows(NamedTuple):
    """WorkingRows holds the rows that a chain looks at, as its present state sees them.

    `scores` are turned along with the directions, and `parts` are the effects' values. `residual`
    is the response less those and the fixed terms. The rows of `fixed` span the fixed terms, the
    intercept first, and are orthonormal under the `weights` but for those terms' prior.
    """

    scores: Floats
    parts: Floats
    residual: Floats
    weights: Floats
    fixed: Floats


class Places(NamedTuple):
    """Places says where on the grid each row's score lies."""

    cells: NDArray[np.uint32]
    offsets: Floats


VECTOR, MATRIX = f8[::1], f8[:, ::1]
PRIOR = record(
    ChainPrior, dictionary=MATRIX, shapes=MATRIX, expected_size=f8, variances=VECTOR, masses=VECTOR
)
STATE = record(
    ChainState,
    active=b1[::1],
    shape=i8[::1],
    size=VECTOR,
    tables=MATRIX,
    rotation=MATRIX,
    covariance=MATRIX,
    headings=MATRIX,
)
ROWS = record(
    WorkingRows, scores=MATRIX, parts=MATRIX, residual=VECTOR, weights=VECTOR, fixed=MATRIX
)


@lean(allocates=True)
def empty_places(n: int) -> Places:
    return Places(np.empty(n, np.uint32), np.empty(n))


@lean()
def dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@lean()
def clear(values: Floats) -> None:
    for i in range(len(values)):
        values[i] = 0.0


@lean()
def add(total: Floats, factor: float, values: Floats) -> None:
    """Add `factor` times `values` to `total`."""
    for i in range(len(total)):
        total[i] += factor * values[i]


@lean()
def place(
    places: Places, points: int, keep: float, own: Floats, take: float, other: Floats
) -> None:
    """Locate the scores keep·own + take·other. This is a loop of its own so that it vectorises."""
    for i in range(len(own)):
        places.cells[i], places.offsets[i] = locate(keep * own[i] + take * other[i], points)


@lean()
def read(table: Floats, places: Places, values: Floats) -> None:
    """Fill `values` with the table's heights at the places."""
    for i in range(len(values)):
        values[i] = height(table, places.cells[i], places.offsets[i])
