"""Whether a fit's residuals bend along a column: a score test of adding a natural spline.

The score's variance comes from the residuals themselves, summed within groups of dependent rows
(Wooldridge, 1990). So unequal variances, heavy tails and single outliers raise no alarm.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from modelsieve.stats.kernel import Floats, Ints
from modelsieve.stats.linear.basis import Basis
from modelsieve.stats.linear.data import Data
from modelsieve.stats.linear.least_squares import reduce, solve

ALARM = 0.01
"""The chance of naming any column when every effect is straight."""
LEAST_GAIN = 0.01
"""A bend that would explain less of the residuals' variance is too slight to mention."""
_KNOTS = np.array([0.05, 0.35, 0.65, 0.95])


class Bend(NamedTuple):
    """`p` has Bonferroni's correction for the columns tried."""

    column: int
    p: float
    gain: float


def bends(model: Data, columns: Floats, groups: Ints | None) -> list[Bend]:
    """The clear bends along `columns`, largest first. `model` has X, and the residuals as its y."""
    ordered = np.sort(columns.T, axis=1)
    tried = np.flatnonzero(np.count_nonzero(np.diff(ordered), axis=1) >= len(_KNOTS) - 1)
    knots = ordered[tried][:, _places(len(columns))]
    for at in np.flatnonzero((np.diff(knots) == 0).any(axis=1)):
        distinct = np.unique(ordered[tried[at]])
        knots[at] = distinct[_places(len(distinct))]
    root = 1.0 if model.weights is None else np.sqrt(model.weights)
    added = _line_and_bends(columns.T[tried], knots) * root
    added /= np.linalg.norm(added, axis=2, keepdims=True)
    basis = Basis(model, solve(reduce(model)))
    added = basis.residualised(added.reshape(-1, model.n_rows).T).T.reshape(added.shape)
    errors = np.concatenate([raw for _, _, raw in basis.blocks()]) * root
    # A column that the model lacks is first given its straight line.
    line, curves = added[:, :1], added[:, 1:]
    length = line @ line.mT
    curves = curves - (curves @ line.mT / np.where(length > 1e-12, length, np.inf)) * line
    spread, axes = np.linalg.eigh(curves @ curves.mT)
    curves = (axes / np.sqrt(np.where(spread > 1e-12, spread, np.inf))[:, None]).mT @ curves
    scores = curves @ errors
    gains = (scores * scores).sum(axis=1) / (errors @ errors or np.inf)
    found = []
    for at in np.flatnonzero(gains > LEAST_GAIN):
        parts = curves[at] * errors
        if groups is not None:
            parts = np.array([np.bincount(groups, part) for part in parts])
        statistic = scores[at] @ np.linalg.lstsq(parts @ parts.T, scores[at])[0]
        statistic *= basis.solution.df / model.n_rows  # The fit has shrunk the residuals.
        if (p := len(tried) * float(special.chdtrc(len(parts), statistic))) < ALARM:
            found.append(Bend(int(tried[at]), p, float(gains[at])))
    return sorted(found, key=lambda bend: -bend.gain)


def _places(count: int) -> Ints:
    """Where the knots fall among this many sorted values."""
    return np.asarray(np.rint((count - 1) * _KNOTS), np.int64)


def _line_and_bends(columns: Floats, knots: Floats) -> Floats:
    """Columns by 3 by rows: each column, and its natural splines' two bends as truncated cubes.

    In this form all columns are done at once, and the straight part stands apart.
    """
    first, span = knots[:, :1], knots[:, -1:] - knots[:, :1]
    x, knots = ((columns - first) / span)[:, None], ((knots - first) / span)[:, :, None]
    past = np.maximum(x - knots, 0)
    cubes = past * past * past
    differences = (cubes[:, :-1] - cubes[:, -1:]) / (1 - knots[:, :-1])
    return np.concatenate((x, differences[:, :-1] - differences[:, -1:]), axis=1)
