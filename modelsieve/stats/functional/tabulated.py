"""Effects as tables on an even grid of scores, read by linear interpolation."""

import numpy as np

from modelsieve.stats.kernel import Floats, Ints, kernel, lean

REACH = 4.5
"""Effects are tabulated for scores within this many standard deviations, and go on straight."""


def score_grid(points: int = 577) -> Floats:
    return np.linspace(-REACH, REACH, points)


@lean()
def locate(score: float, points: int) -> tuple[np.uint32, float]:
    """Return the grid's cell that holds a score, or the nearest, and the offset within it.

    The cell is unsigned, so that indexing by it needs no test for a negative.
    """
    position = (score + REACH) * ((points - 1) / (2 * REACH))
    cell = np.int32(min(max(position, 0.0), points - 2.0))
    return np.uint32(cell), position - cell


@lean()
def height(table: Floats, cell: np.uint32, offset: float) -> float:
    value: float = table[cell] + offset * (table[cell + np.uint32(1)] - table[cell])
    return value


@kernel("(i8[::1], f8[:, ::1], f8[:, ::1], f8[:, ::1])")
def add_terms(lines: Ints, tables: Floats, scores: Floats, totals: Floats) -> None:
    """Add table t, at the scores of row t, to the row `lines[t]` of `totals`."""
    for term in range(len(lines)):
        table, total = tables[term], totals[lines[term]]
        for i in range(len(total)):
            cell, offset = locate(scores[term, i], len(table))
            total[i] += height(table, cell, offset)


def evaluate(tables: Floats, scores: Floats) -> Floats:
    """Read table k at column k of `scores`."""
    values = np.zeros(scores.shape[::-1])
    columns = np.ascontiguousarray(scores.T)
    add_terms(np.arange(len(tables)), np.ascontiguousarray(tables), columns, values)
    return values.T


def evaluate_at(tables: Floats, points: Floats) -> Floats:
    """Read every table at the same scores, a row per table."""
    return evaluate(tables, np.tile(points, (len(tables), 1)).T).T


def masses(scores: Floats, points: int) -> Floats:
    """Return the weights on the grid that give a table's mean over each column of `scores`."""
    position = (scores + REACH) * ((points - 1) / (2 * REACH))
    cells = np.clip(position, 0, points - 2).astype(np.int64)
    above, size = (position - cells).ravel(), points * scores.shape[1]
    cells = (cells + points * np.arange(scores.shape[1])).ravel()
    total = np.bincount(cells, 1 - above, size) + np.bincount(cells + 1, above, size)
    return np.asarray(total.reshape(-1, points) / len(scores))
