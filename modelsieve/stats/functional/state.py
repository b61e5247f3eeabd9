"""What a chain of `auto` holds, and the loops over its rows that every step uses.

The steps see a Gaussian response, whose row i has the variance noise / weights[i].
"""

from typing import NamedTuple

import numpy as np
from numba import b1, f8, i8, typeof
from numpy.typing import NDArray

from modelsieve.stats.functional.tabulated import height, locate
from modelsieve.stats.kernel import Bools, Floats, Ints, lean, record


class Prior(NamedTuple):
    """`shapes` are standard deviations on the `dictionary`. `variances` are the sample's
    eigenvalues. `masses` are the shares of scores in the grid's cells, over their squared width.
    """

    dictionary: Floats
    shapes: Floats
    expected_size: float
    variances: Floats
    masses: Floats


class State(NamedTuple):
    """Component k is `active` with the effect `tables[k]`, in the direction `rotation[k]`.

    `covariance` is RΛR′. `headings` say which way each pair of directions turns next.
    """

    active: Bools
    shape: Ints
    size: Floats
    tables: Floats
    rotation: Floats
    covariance: Floats
    headings: Floats


class Rows(NamedTuple):
    """`scores` are turned along with the directions, and `parts` are the effects' values.

    `residual` is the response less those and the fixed terms. The rows of `fixed` span the fixed
    terms, the intercept first, and are orthonormal under the `weights` but for those terms' prior.
    """

    scores: Floats
    parts: Floats
    residual: Floats
    weights: Floats
    fixed: Floats


class Places(NamedTuple):
    """Where each row's score lies on the grid."""

    cells: NDArray[np.uint32]
    offsets: Floats


VECTOR, MATRIX = f8[::1], f8[:, ::1]
CHAIN = (
    record(
        Prior,
        dictionary=MATRIX,
        shapes=MATRIX,
        expected_size=f8,
        variances=VECTOR,
        masses=VECTOR,
    ),
    record(
        State,
        active=b1[::1],
        shape=i8[::1],
        size=VECTOR,
        tables=MATRIX,
        rotation=MATRIX,
        covariance=MATRIX,
        headings=MATRIX,
    ),
    record(Rows, scores=MATRIX, parts=MATRIX, residual=VECTOR, weights=VECTOR, fixed=MATRIX),
    typeof(np.random.default_rng()),
)
"""The types of the arguments that a sweep opens with."""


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
def add(total: Floats, factor: float, values: Floats) -> None:
    for i in range(len(total)):
        total[i] += factor * values[i]


@lean()
def place(
    places: Places, points: int, keep: float, own: Floats, take: float, other: Floats
) -> None:
    """Of the scores keep·own + take·other. A loop of its own, since this much vectorises."""
    for i in range(len(own)):
        places.cells[i], places.offsets[i] = locate(keep * own[i] + take * other[i], points)


@lean()
def read(table: Floats, places: Places, values: Floats) -> None:
    for i in range(len(values)):
        values[i] = height(table, places.cells[i], places.offsets[i])
