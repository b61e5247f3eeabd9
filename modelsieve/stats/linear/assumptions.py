"""Tests of a fit's errors: are they normal, of one variance, and free of outliers?"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from modelsieve.stats.kernel import Floats
from modelsieve.stats.linear.diagnostics import Residuals

SHAPIRO_WILK_ROWS = range(4, 5_001)


class Verdict(NamedTuple):
    statistic: float
    p: float
    df: int | None = None


def jarque_bera(errors: Floats) -> Verdict | None:
    """n/6 · (skewness² + excess kurtosis²/4), against χ² with 2 degrees of freedom."""
    n = len(errors)
    centred = errors - errors.sum() / n
    variance = centred @ centred / n
    if variance <= 0:
        return None
    centred /= math.sqrt(variance)
    squares = centred * centred
    statistic = n / 6 * ((squares @ centred / n) ** 2 + (squares @ squares / n - 3) ** 2 / 4)
    return Verdict(statistic, math.exp(-statistic / 2), 2)


def shapiro_wilk(errors: Floats) -> Verdict | None:
    """W and its p-value by the approximations of Royston (1995), which hold up to 5000 rows."""
    n = len(errors)
    if n not in SHAPIRO_WILK_ROWS:
        return None
    ordered = np.sort(errors) - errors.sum() / n
    if ordered[0] == ordered[-1]:
        return None
    half = n // 2
    scores = -special.ndtri((np.arange(1, half + 1) - 0.375) / (n + 0.25))
    ends = _END_CORRECTIONS[: 1 + (n > 5)]
    a = scores / math.sqrt(2 * scores @ scores)
    a[: len(ends)] += [_polynomial(c, n**-0.5) for c in ends]
    outer, inner = a[: len(ends)], a[len(ends) :]
    inner *= math.sqrt((0.5 - outer @ outer) / (inner @ inner))
    w = min((a @ (ordered[::-1][:half] - ordered[:half])) ** 2 / (ordered @ ordered), 1 - 1e-16)
    if n < 12:
        value = -math.log(0.459 * n - 2.273 - math.log(1 - w))
        mean = _polynomial((0.544, -0.39978, 0.025054, -6.714e-4), n)
        log_sd = _polynomial((1.3822, -0.77857, 0.062767, -0.0020322), n)
    else:
        value = math.log(1 - w)
        mean = _polynomial((-1.5861, -0.31082, -0.083751, 0.0038915), math.log(n))
        log_sd = _polynomial((-0.4803, -0.082676, 0.0030302), math.log(n))
    return Verdict(w, float(special.ndtr((mean - value) / math.exp(log_sd))))


def breusch_pagan(fit: Residuals) -> Verdict | None:
    """Koenker's n·R² from regressing the squared residuals on a constant and the fit's columns."""
    n = len(fit.weighted)
    squares = fit.weighted**2
    mean = squares.sum() / n
    if mean == 0:
        return None
    scaled = squares / mean - 1
    total = scaled @ scaled
    ones = fit.moments[:, 0]
    projected = fit.moments[:, 1] / mean - ones
    explained, df = projected @ projected, len(ones) - 1
    # Under weights, or with no intercept, the constant is not among the fit's columns.
    if (outside := n - ones @ ones) > 1e-8 * n:
        explained, df = explained + (ones @ projected) ** 2 / outside, df + 1
    if df < 1 or total < 1e-20 * n:
        return None
    statistic = n * explained / total
    return Verdict(statistic, float(special.chdtrc(df, statistic)), df)


def largest_outlier(studentized: Floats, df: int) -> tuple[int, Verdict] | None:
    """The position of the largest studentised residual, and its Bonferroni p-value."""
    sizes = np.fmax(np.abs(studentized), -1.0)
    at = int(sizes.argmax())
    if sizes[at] < 0:
        return None
    p = 2 * np.count_nonzero(sizes >= 0) * float(special.stdtr(df - 1, -sizes[at]))
    return at, Verdict(float(studentized[at]), min(p, 1.0), df - 1)


_END_CORRECTIONS = (
    (0.0, 0.221157, -0.147981, -2.071190, 4.434685, -2.706056),
    (0.0, 0.042981, -0.293762, -1.752461, 5.682633, -3.582633),
)


def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    return sum([c * x**power for power, c in enumerate(coefficients)])
