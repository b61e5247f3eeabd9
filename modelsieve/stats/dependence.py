"""Tests of whether residuals are correlated within groups, or from one period to the next.

Each statistic sums products of different rows' residuals, and takes its variance from those same
products. So unequal variances, heavy tails and yes-or-no responses do not inflate it.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.linear.forward import clear_columns
from modelsieve.stats.linear.matrix import dummies, row_squares
from modelsieve.stats.pilot import Pilot, PilotRows, fit_pilot

_LEAST_PAIRS = 8
"""Fewer products of neighbours cannot show their own variance."""
_GROUP_LEVEL = 0.8
"""A column belongs to the groups when they account for this share of its variance."""


class Correlation(NamedTuple):
    """An estimate, and a statistic that is standard normal if there is none."""

    size: float
    z: float


NO_CORRELATION = Correlation(0.0, 0.0)


def group_sums(values: Floats, codes: Ints) -> Floats:
    return np.asarray(dummies(codes, codes.max() + 1).T @ values)


def pilot_sparing(sample: PilotRows, codes: Ints) -> Pilot | None:
    """Fit a pilot that cannot hide the groups' effects. Return None if the usual one serves.

    Enough columns that are constant within groups fit any group means, even if they are noise. So
    where they would leave too few degrees of freedom between groups, only those enter that clearly
    explain the means, judged with one row for each group.
    """
    sizes = np.bincount(codes)
    between = group_level(sample.x, codes)
    room = len(sizes) - 1 - max(4, len(sizes) // 3)
    if not between.any() or (between.sum() <= room and sample.holds_all_columns()):
        return None
    inner, outer = sample.x[:, ~between], sample.x[:, between]
    within = sample._replace(x=inner)
    if not within.holds_all_columns():
        centred = np.column_stack([inner, sample.y])
        centred -= (group_sums(centred, codes) / sizes[:, None])[codes]
        within = sample._replace(x=inner[:, clear_columns(centred[:, :-1], centred[:, -1])])
    pilot = fit_pilot(within)
    means = np.bincount(codes, pilot.residuals) / sizes
    chosen = clear_columns(group_sums(outer, codes) / sizes[:, None], means)
    if not len(chosen):
        return pilot
    return fit_pilot(sample._replace(x=np.column_stack([within.x, outer[:, chosen]])))


def group_level(x: Floats, codes: Ints) -> Bools:
    """Mark the columns that vary between the groups, and little within them."""
    sizes, centred = np.bincount(codes), x - x.mean(axis=0)
    total = row_squares(centred.T)
    within = total - (1 / sizes) @ group_sums(centred, codes) ** 2
    chance = (len(codes) - len(sizes)) / len(codes)
    return np.asarray(within < (1 - _GROUP_LEVEL) * chance * total)


def intraclass(pilot: Pilot, codes: Ints) -> Correlation:
    """Estimate and test the correlation of residuals within groups.

    The groups' squared sums, over the rows' squares, are referred to a scaled χ² (Satterthwaite).
    The expectation allows for the degrees of freedom between groups that the fit has used.
    """
    r, sizes = pilot.residuals, np.bincount(codes)
    shares = (sizes > 1) / sizes
    squares = np.bincount(codes, r**2)
    variance = 2 * shares**2 @ (squares**2 - np.bincount(codes, r**4))
    count = np.count_nonzero(shares)
    left = count - shares @ row_squares(group_sums(pilot.basis, codes))
    if variance <= 0 or left < 2:
        return NO_CORRELATION
    expected = shares @ squares
    ratio = shares @ np.bincount(codes, r) ** 2 / expected
    ratio *= count / left * (1 - pilot.basis.shape[1] / len(r))
    df = 2 * expected**2 / variance * left / count
    z = (ratio ** (1 / 3) - 1 + 2 / (9 * df)) / np.sqrt(2 / (9 * df))  # Wilson and Hilferty.
    return Correlation(float((ratio - 1) / (sizes[sizes > 1].mean() - 1)), float(z))


def are_labels(residuals: Floats, codes: Ints) -> bool:
    """Say whether neighbouring codes differ as much as any others: ids do, and amounts do not."""
    sizes = np.bincount(codes)
    means = np.bincount(codes, residuals) / sizes
    noise = np.sum((residuals - means[codes]) ** 2) / max(len(codes) - len(sizes), 1)
    steps = np.mean(np.diff(means) ** 2 / (1 / sizes[1:] + 1 / sizes[:-1]))
    overall = sizes @ (means - residuals.mean()) ** 2 / (len(sizes) - 1)
    clear = special.chdtri(2 * len(sizes) / 3, 0.01) / (2 * len(sizes) / 3)
    return bool(steps > clear * noise and steps - noise > 0.45 * (overall - noise))


def differ_by_group(values: Floats, codes: Ints) -> float:
    """Return the p-value of a one-way analysis of variance."""
    sizes, centred = np.bincount(codes), values - values.mean()
    between = np.bincount(codes, centred) ** 2 @ (1 / sizes)
    within, df = centred @ centred - between, (len(sizes) - 1, len(values) - len(sizes))
    if within <= 0 or min(df) < 1:
        return 1.0
    return float(special.fdtrc(*df, between / df[0] / (within / df[1])))


def serial(pilot: Pilot, times: Ints) -> Correlation:
    """Estimate and test the correlation of each period's mean residual with the next one's.

    Fitting smooth columns alone makes neighbours' covariance negative, which is added back.
    """
    roots = np.sqrt(np.bincount(times))
    series = np.bincount(times, pilot.residuals) / roots
    basis = group_sums(pilot.basis, times) / roots[:, None]
    bias = np.einsum("ij,ij->i", basis[1:], basis[:-1]) * np.mean(series**2)
    return _lagged(series[1:] * series[:-1] + bias, series)


def serial_within(residuals: Floats, times: Ints, groups: Ints) -> Correlation:
    """Estimate and test the serial correlation within groups, once each has lost its mean.

    That loss alone gives neighbours a covariance of −σ²/m in a group of m, which is added back.
    """
    cells, codes = np.unique(groups * (times.max() + 1) + times, return_inverse=True)
    series, owners = np.bincount(codes, residuals) / np.bincount(codes), cells // (times.max() + 1)
    sizes = np.maximum(np.bincount(owners), 2)
    series -= (np.bincount(owners, series) / np.maximum(np.bincount(owners), 1))[owners]
    bias = np.bincount(owners, series**2) / (sizes * (sizes - 1))
    pairs = (owners[1:] == owners[:-1]) & (sizes[owners[1:]] > 2)
    return _lagged((series[1:] * series[:-1] + bias[owners[1:]])[pairs], series)


def shared_by_period(residuals: Floats, times: Ints, groups: Ints) -> Correlation:
    """Estimate the correlation of one period's rows beyond their groups, and test it by F."""
    left = residuals - (np.bincount(groups, residuals) / np.bincount(groups))[groups]
    sizes = np.bincount(times)
    between = np.bincount(times, left) ** 2 @ (1 / sizes)
    within, df = left @ left - between, (len(sizes) - 1, len(left) - len(sizes) - groups.max())
    if within <= 0 or min(df) < 1:
        return NO_CORRELATION
    f = between / df[0] / (within / df[1])
    z = -special.ndtri(max(special.fdtrc(*df, f), 1e-300))
    return Correlation(float((f - 1) / (f - 1 + sizes.mean())), float(z))


def _lagged(products: Floats, series: Floats) -> Correlation:
    if len(products) < _LEAST_PAIRS or not np.ptp(products):
        return NO_CORRELATION
    z = products.sum() / np.sqrt(len(products) * products.var(ddof=1))
    return Correlation(float(products.mean() / np.mean(series**2)), float(z))


def has_trend(values: Floats, codes: Ints) -> bool:
    """Say whether the group means of values clearly rise or fall with the codes.

    The slope's variance grows by (1 + ρ) / (1 − ρ) for the means' serial correlation ρ.
    """
    means = np.bincount(codes, values) / np.bincount(codes)
    count = len(means)
    line = np.arange(count) - (count - 1) / 2
    slope = line @ means / (line @ line)
    left = means - means.mean() - slope * line
    if count < 3 or not left.any():
        return bool(slope)
    rho = np.clip(left[1:] @ left[:-1] / (left @ left), 0, 0.99)
    variance = left @ left / (count - 2) / (line @ line) * (1 + rho) / (1 - rho)
    return bool(slope**2 > 9 * variance)
