"""Whether a fit's residuals bend along a column: a score test of adding a natural spline.

The score's variance comes from the residuals themselves, summed within groups of dependent rows
(Wooldridge, 1990). So unequal variances, heavy tails and single outliers raise no alarm.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from modelsieve.stats.kernel import Floats, Ints, kernel

ALARM = 0.01
"""The chance of naming any column when every effect is straight."""
LEAST_GAIN = 0.01
"""A bend that would explain less of the residuals' variance is too slight to mention."""
_KNOTS = np.array([0.05, 0.35, 0.65, 0.95])
"""The quantiles at which the spline has its knots."""
_ROUNDING = 1e-11
"""Less than this share of a Gram matrix is taken for nothing."""


class Bend(NamedTuple):
    """A column that the residuals bend along. `p` is Bonferroni's, for the columns tried."""

    column: int
    p: float
    gain: float


def bends(
    x: Floats, columns: Floats, errors: Floats, weights: Floats, groupings: list[Ints]
) -> list[Bend]:
    """Find the clear bends along the rows of `columns`, largest first. `x` is the model's own.

    A bend must be clear under each of the `groupings` of related rows.
    """
    ordered = np.sort(columns, axis=1)
    tried = np.flatnonzero(np.count_nonzero(np.diff(ordered), axis=1) >= len(_KNOTS) - 1)
    knots = np.ascontiguousarray(ordered[:, _places(len(errors))][tried])
    for at in np.flatnonzero((np.diff(knots) == 0).any(axis=1)):
        distinct = np.unique(ordered[tried[at]])
        knots[at] = distinct[_places(len(distinct))]
    root = np.sqrt(weights)
    added = _line_and_bends(columns[tried], knots, root)
    basis = _orthonormal(np.column_stack((root, (x - x.mean(axis=0)) * root[:, None])))
    errors = errors * root - basis @ (errors * root @ basis)
    flat = added.reshape(-1, len(errors))
    inside = (flat @ basis).reshape(len(tried), 3, basis.shape[1])
    turn = _beyond_the_model(added @ added.mT, inside @ inside.mT)
    scores = np.matvec(turn, (flat @ errors).reshape(-1, 3))
    gains = (scores * scores).sum(axis=1) / (errors @ errors or np.inf)
    found = []
    for at in np.flatnonzero(gains > LEAST_GAIN):
        parts = turn[at] @ (added[at] - inside[at] @ basis.T) * errors
        sums = [np.array([np.bincount(groups, part) for part in parts]) for groups in groupings]
        solved = [np.linalg.lstsq(own @ own.T, scores[at])[0] for own in sums or [parts]]
        p = len(tried) * float(special.chdtrc(len(parts), min(solved @ scores[at])))
        if p < ALARM:
            found.append(Bend(int(tried[at]), p, float(gains[at])))
    return sorted(found, key=lambda bend: -bend.gain)


def _places(count: int) -> Ints:
    """Return where the knots fall among this many sorted values."""
    return np.asarray(np.rint((count - 1) * _KNOTS), np.int64)


def _beyond_the_model(whole: Floats, explained: Floats) -> Floats:
    """Return what turns each column's line and bends into two orthonormal bends beyond the model.

    The arguments are their Gram matrices, and those of their parts within the model. A column that
    the model lacks is first given its straight line.
    """
    lengths = np.sqrt(whole.diagonal(axis1=1, axis2=2))[:, None]
    left = (whole - explained) / lengths / lengths.mT
    line = np.where(left[:, :1, :1] > _ROUNDING, left[:, :1, :1], np.inf)
    curves = np.eye(3)[1:] - left[:, 1:, :1] / line * np.eye(3)[0]
    spread, axes = np.linalg.eigh(curves @ left @ curves.mT)
    axes /= np.sqrt(np.where(spread > _ROUNDING, spread, np.inf))[:, None]
    return np.asarray(axes.mT @ curves / lengths)


@kernel("(f8[:, ::1], f8[:, ::1], f8[::1])")
def _line_and_bends(columns: Floats, knots: Floats, scale: Floats) -> Floats:
    """Return, as columns by 3 by rows, each column and its natural splines' two bends.

    The bends are truncated cubes. NumPy's temporaries would add a tenth to a tall fit's time.
    """
    out = np.empty((len(columns), 3, len(scale)))
    for j in range(len(columns)):
        first, span = knots[j, 0], knots[j, 3] - knots[j, 0]
        second, third = (knots[j, 1] - first) / span, (knots[j, 2] - first) / span
        for i in range(len(scale)):
            x = (columns[j, i] - first) / span
            end = max(x - 1, 0.0) ** 3
            last = (max(x - third, 0.0) ** 3 - end) / (1 - third)
            out[j, 0, i] = scale[i] * x
            out[j, 1, i] = scale[i] * (max(x, 0.0) ** 3 - end - last)
            out[j, 2, i] = scale[i] * ((max(x - second, 0.0) ** 3 - end) / (1 - second) - last)
    return out


def _orthonormal(x: Floats) -> Floats:
    """Return an orthonormal basis of the columns' span."""
    gram = x.T @ x
    lengths = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1.0))
    spread, axes = np.linalg.eigh(gram / lengths / lengths[:, None])
    kept = spread > _ROUNDING * spread[-1]
    return np.asarray(x @ (axes[:, kept] / np.sqrt(spread[kept]) / lengths[:, None]))
