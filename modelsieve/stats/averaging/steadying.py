"""A response and weights on which least squares is not misled by long tails or unequal variances.

Rows are weighted by a log-linear model of the errors' size. A residual r then becomes ψ(r) / E ψ′,
where ψ clips it (Huber, 1973), so that least squares on the fit plus that is a step of the robust
fit, with the robust fit's variance. Each is done only where it clearly helps.
"""

from typing import NamedTuple

import numpy as np

from modelsieve.stats.averaging.screening import orthonormal
from modelsieve.stats.kernel import Floats
from modelsieve.stats.linear.forward import clear_columns

_UNCLIPPED_SHARES = np.array([0.7, 0.85, 0.95, 0.99])
_LEAST_SAVING = 0.1
"""Clipping must take this share off the estimates' variance, beyond what chance would."""
_MOST_STEPS = 30
_WIDEST_SPREAD = 1.5
"""No row's log standard deviation is taken to be further than this from the mean one."""


class Steadied(NamedTuple):
    """Steadied holds the new `response` and the `root` of its weights.

    `errors` are its weighted residuals, and `basis` is that of the model's weighted columns.
    """

    response: Floats
    root: Floats
    errors: Floats
    basis: Floats


def steadied(y: Floats, residuals: Floats, root: Floats, x: Floats, features: Floats) -> Steadied:
    """Steady y, given its residuals on x.

    The errors' size may follow the fit, or the centred `features` along a line or a V.
    """
    # Rows at one heaped value, such as 0, would pass for the only well-behaved ones.
    heaped = np.unique(y, return_counts=True)[1].max() / len(y)
    shares = heaped + (1 - heaped) * _UNCLIPPED_SHARES
    basis = orthonormal(x, root)
    errors, clip = _robust_fit(residuals * root, basis, shares)
    fitted_ranks = (y - errors / root).argsort().argsort() * (x.shape[1] > 0)
    spread = _spread(errors, np.column_stack((fitted_ranks, features, np.abs(features))))
    if spread is not None:
        root = root / spread
        basis = orthonormal(x, root)
        errors, clip = _robust_fit(errors / spread, basis, shares)
    inside = np.mean(np.abs(errors) <= clip)
    few_rows = 1 + basis.shape[1] / len(y) * (1 - inside) / inside
    clipped = errors.clip(-clip, clip) * few_rows / inside
    return Steadied(y + (clipped - errors) / root, root, clipped, basis)


def _robust_fit(errors: Floats, basis: Floats, shares: Floats) -> tuple[Floats, float]:
    """Return the errors of Huber's fit, and where it clips them."""
    clip = _best_clip(errors, shares)
    for _ in range(_MOST_STEPS):
        move = errors.clip(-clip, clip) @ basis
        errors = errors - basis @ move
        if move @ move < 0.01 * clip**2:
            break
        clip = _best_clip(errors, shares)
    return errors, clip


def _best_clip(errors: Floats, shares: Floats) -> float:
    """Return the quantile of the errors' sizes at which clipping leaves the least variance."""
    n, squares = len(errors), np.sort(errors**2)
    inside, totals = np.ceil(shares * n).astype(np.int64).clip(max=n), squares.cumsum()
    clips = squares[inside - 1]
    variances = (totals[inside - 1] + (n - inside) * clips) * (n / inside) ** 2
    best = variances.argmin()
    helps = variances[best] < (1 - _LEAST_SAVING - 2 / np.sqrt(n)) * totals[-1]
    return float(np.sqrt(clips[best])) if helps and clips[best] > 1e-20 * totals[-1] else np.inf


def _spread(errors: Floats, features: Floats) -> Floats | None:
    """Return each row's relative standard deviation, or None if no feature clearly tells it."""
    sizes = np.abs(errors)
    if not (typical := np.median(sizes)) > 0:
        return None
    logs = np.log(sizes / typical + 0.3)
    telling = clear_columns(features, logs)
    if not len(telling):
        return None
    basis = orthonormal(features[:, telling], np.ones(len(errors)))
    fit = basis @ (logs @ basis)
    for _ in range(3):  # Fisher's scoring for a gamma regression, in which no row counts for much.
        fit += basis @ ((np.minimum(sizes / typical / np.exp(fit), 4) - 1) @ basis)
    return np.asarray(np.exp((fit - fit.mean()).clip(-_WIDEST_SPREAD, _WIDEST_SPREAD)))
