"""Tests of a fit's errors: are they normal, of one variance, and free of outliers?"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from modelsieve.stats.kernel import Floats
from modelsieve.stats.linear.diagnostics import Residuals

SHAPIRO_WILK_ROWS = range(4, 5_001)


class Verdict(NamedTuple):
    """The result of a test."""

    statistic: float
    p: float
    df: int | None = None


def jarque_bera(errors: Floats) -> Verdict | None:
    """Test normality by n/6 · (skewness² + excess kurtosis²/4), which is χ² with 2 df."""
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
    """Test normality by Shapiro and Wilk's W, whose p-value holds for up to 5,000 rows."""
    if len(errors) not in SHAPIRO_WILK_ROWS or not (spread := np.ptp(errors)):
        return None
    statistic, p = stats.shapiro(errors / spread)
    return Verdict(float(statistic), float(p))


def uneven_influence(influence: Floats, errors: Floats) -> float:
    """Return the least p-value of errors being larger where they move a coefficient most.

    That is what makes a classical error wrong. `influence` has each row's weight in each
    coefficient, and the p-value has Bonferroni's correction for their number.
    """
    squares, sizes = influence**2, errors**2 - np.mean(errors**2)
    squares -= squares.mean(axis=0)
    spread = np.sqrt(np.mean(sizes**2) * np.einsum("ij,ij->j", squares, squares))
    z = np.abs(sizes @ squares) / np.maximum(spread, 1e-300)
    return float(2 * len(z) * special.ndtr(-z.max(initial=0))) if len(z) else 1.0


def breusch_pagan(fit: Residuals) -> Verdict | None:
    """Test for one variance by Koenker's n·R² of the squared residuals on the fit's columns."""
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


def largest_outlier(studentized: Floats, df: int | None) -> tuple[int, Verdict] | None:
    """Return the largest residual's position and its Bonferroni test: by t, or else the normal."""
    sizes = np.fmax(np.abs(studentized), -1.0)
    at = int(sizes.argmax())
    if sizes[at] < 0:
        return None
    tail = special.stdtr(np.inf if df is None else df, -sizes[at])
    p = 2 * np.count_nonzero(sizes >= 0) * float(tail)
    return at, Verdict(float(studentized[at]), min(p, 1.0), df)
