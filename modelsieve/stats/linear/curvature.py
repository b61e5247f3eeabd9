"""Whether a fit's residuals bend along a column: a score test of adding a natural spline.

The score's variance comes from the residuals themselves, summed within groups of dependent rows
(Wooldridge, 1990). So unequal variances, heavy tails and single outliers raise no alarm.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from modelsieve.stats.kernel import Floats, Ints
from modelsieve.stats.splines import natural_splines, quantile_knots

ALARM = 0.01
"""The chance of naming any column when every effect is straight."""
LEAST_GAIN = 0.01
"""A bend that would explain less of the residuals' variance is too slight to mention."""
_KNOTS = 4


class Bend(NamedTuple):
    """`p` has Bonferroni's correction for the columns tried."""

    column: int
    p: float
    gain: float


def bends(
    x: Floats, columns: Floats, errors: Floats, weights: Floats, groups: Ints | None
) -> list[Bend]:
    """The clear bends along `columns`, largest first. `x` holds the model's own, and the ones."""
    knots = [quantile_knots(column, _KNOTS) for column in columns.T]
    tried = [j for j, own in enumerate(knots) if len(own) == _KNOTS]
    if not tried:
        return []
    root = np.sqrt(weights)
    splines = np.stack([natural_splines(columns[:, j], knots[j]) for j in tried])
    # The first of each three is the column itself, which the model need not hold.
    splines[:, :, -1] = [(columns[:, j] - knots[j][0]) / np.ptp(knots[j]) for j in tried]
    added = np.hstack(splines[:, :, ::-1]) * root[:, None]  # type: ignore[call-overload]
    sizes = np.linalg.norm(added, axis=0)
    basis = _orthonormal(x * root[:, None])
    added -= basis @ (basis.T @ added)
    errors = errors * root - basis @ (basis.T @ (errors * root))
    total, found = errors @ errors, []
    for place, j in enumerate(tried):
        own = slice(3 * place, 3 * place + 3)
        line, *curves = (added[:, own] / sizes[own]).T
        bent = np.column_stack(curves)
        if line @ line > 1e-12:
            bent -= np.outer(line, line @ bent / (line @ line))
        spread, axes = np.linalg.eigh(bent.T @ bent)
        bent = bent @ (axes[:, spread > 1e-12] / np.sqrt(spread[spread > 1e-12]))
        score = errors @ bent
        if not score @ score > LEAST_GAIN * total:
            continue
        parts = bent * errors[:, None]
        if groups is not None:
            parts = np.column_stack([np.bincount(groups, part) for part in parts.T])
        statistic = score @ np.linalg.lstsq(parts.T @ parts, score)[0]
        if (p := len(tried) * float(special.chdtrc(len(score), statistic))) < ALARM:
            found.append(Bend(j, p, float(score @ score / total)))
    return sorted(found, key=lambda bend: -bend.gain)


def _orthonormal(x: Floats) -> Floats:
    """A basis of the columns' span."""
    lengths = np.linalg.norm(x, axis=0)
    x = x[:, lengths > 0] / lengths[lengths > 0]
    spread, axes = np.linalg.eigh(x.T @ x)
    kept = spread > 1e-13 * spread.max(initial=0)
    return np.asarray(x @ (axes[:, kept] / np.sqrt(spread[kept])))
