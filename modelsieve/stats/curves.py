"""The curves that a column's effect may follow.

A column is first mapped to its score in [0, 1], the mean of its value and the normal quantile of
its rank, each scaled to that range. The rank spreads out the bulk of a skewed column, and the value
keeps room for its tail. A curve is the column itself plus the first few *modes* of its score: a
line, a parabola, and then splines that are each rougher than the one before. So a curve of any size
holds every smaller one, and the line. It is level beyond the data.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy import linalg, special
from scipy.interpolate import BSpline

from modelsieve.stats.kernel import Floats, Ints

MOST_MODES = 18
_KNOTS, _DEGREE = 22, 5
_STEPS = 2**14
"""The modes are tabulated at so many scores, since a look-up is far quicker than a spline."""
_QUANTILES = special.ndtr(np.linspace(-3, 3, 15))
_STRAIGHT_ENOUGH = 0.97
"""Where a column explains this share of its score, the score is no bend of it."""


class Curve(NamedTuple):
    """A Curve makes a term's columns from a column's values.

    A value's score is interpolated between the `scores` of the rising values in `grid`. The columns
    are the value if `has_line`, and then these `modes` of its score. With no modes, the one column
    is the score itself.
    """

    grid: tuple[float, ...]
    scores: tuple[float, ...]
    modes: tuple[int, ...] = ()
    has_line: bool = False

    @property
    def width(self) -> int:
        return max(len(self.modes), 1) + self.has_line

    def columns(self, values: Floats) -> Floats:
        scores = np.interp(values, self.grid, self.scores)
        if not self.modes:
            return np.asarray(scores[:, None])
        bends = mode_table()[steps_of(scores)[:, None], self.modes]
        if not self.has_line:
            return np.asarray(bends)
        return np.column_stack((np.clip(values, self.grid[0], self.grid[-1]), bends))


class Scores(NamedTuple):
    """Scores describe some columns, one a row: each one's `grid`, and the scores `on_grid`.

    `values` has the score of every cell, and `distinct` counts each column's different values.
    """

    grid: Floats
    on_grid: Floats
    values: Floats
    distinct: Ints
    is_skewed: Ints

    def curve(self, j: int, modes: range = range(0), *, has_line: bool = False) -> Curve:
        """Return column j's curve of these modes, counted from its first bend."""
        grid, first = np.unique(self.grid[j], return_index=True)
        own = tuple(mode + 1 - int(self.is_skewed[j]) for mode in modes)
        return Curve(tuple(grid.tolist()), tuple(self.on_grid[j, first].tolist()), own, has_line)


def scores_of(x: Floats) -> Scores:
    """Score each row of x, which holds one column of the table."""
    n, ordered = x.shape[1], np.sort(x, axis=1)
    places = np.rint(_QUANTILES * (n - 1)).astype(np.int64)
    grid = ordered[:, np.r_[0, places[1:-1], n - 1]]
    ranks = np.array(
        [
            own.searchsorted(at) + own.searchsorted(at, "right")
            for own, at in zip(ordered, grid, strict=True)
        ]
    ).reshape(grid.shape)
    # No step counts for more than the bulk's half width, or a curve could swing freely in a gap.
    reach = (ordered[:, -1 - n // 10] - ordered[:, n // 10])[:, None] / 2
    steps = np.minimum(np.diff(grid), np.where(reach > 0, reach, np.inf))
    on_grid = (_rising_to_one(steps) + _rising_to_one(np.diff(special.ndtri(ranks / 2 / n)))) / 2
    values = np.array([np.interp(*own) for own in zip(x, grid, on_grid, strict=True)])
    values = values.reshape(x.shape)
    agreement = np.einsum("ji,ji->j", _unit(x), _unit(values)) ** 2
    distinct = 1 + np.count_nonzero(np.diff(ordered), axis=1)
    return Scores(grid, on_grid, values, distinct, (agreement < _STRAIGHT_ENOUGH).astype(np.int64))


def steps_of(scores: Floats) -> Ints:
    """Return the rows of `mode_table` for these scores."""
    return np.asarray((scores * _STEPS + 0.5).astype(np.int64))


@cache
def mode_table() -> Floats:
    """Return the modes, as scores by modes. Mode 0 is a line in the score.

    They are orthonormal, in order of their squared third derivative. Unlike natural splines they
    may go on bending at the ends, as eˣ does. Stored models name their modes by number, so this
    table must never change.
    """
    scores = np.arange(_STEPS + 1) / _STEPS
    knots = np.pad(np.linspace(0, 1, _KNOTS), _DEGREE, mode="edge")
    splines = BSpline(knots, np.eye(len(knots) - _DEGREE - 1), _DEGREE)
    values, third = splines(scores[::16]), splines(scores[::16], 3)
    # The first three have no third derivative, so any mix of them would do.
    rough = linalg.eigh(third.T @ third, values.T @ values / len(values))[1][:, 3 : MOST_MODES + 2]
    smooth = legvander(2 * scores - 1, 2)[:, 1:] * np.sqrt([3, 5])
    return np.column_stack((smooth, BSpline(knots, rough * np.sign(rough[-1]), _DEGREE)(scores)))


def _rising_to_one(steps: Floats) -> Floats:
    total = np.zeros((len(steps), steps.shape[1] + 1))
    np.cumsum(steps, axis=1, out=total[:, 1:])
    return total / np.where(total[:, -1:] > 0, total[:, -1:], 1)


def _unit(x: Floats) -> Floats:
    centred = x - x.mean(axis=1, keepdims=True)
    lengths = np.sqrt(np.einsum("ji,ji->j", centred, centred))
    return np.asarray(centred / np.maximum(lengths, 1e-300)[:, None])
