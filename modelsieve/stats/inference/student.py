"""Student's t and Fisher's F. Infinite degrees of freedom give the normal and χ²."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from modelsieve.stats.kernel import Floats


def two_sided_p(t: Floats, df: ArrayLike) -> Floats:
    return np.asarray(2 * special.stdtr(np.asarray(df, np.float64), -np.abs(t)))


def critical_t(confidence: float, df: float) -> float:
    return float(special.stdtrit(df, (1 + confidence) / 2))


def margins(confidence: float, df: Floats, std_errors: Floats) -> Floats:
    """Return half the width of each interval."""
    return np.asarray(special.stdtrit(df, (1 + confidence) / 2) * std_errors)


def f_p(f: ArrayLike, df: ArrayLike, denominator_df: ArrayLike) -> Floats:
    f, df, below = (np.asarray(value, np.float64) for value in (f, df, denominator_df))
    return np.where(np.isinf(below), special.chdtrc(df, df * f), special.fdtrc(df, below, f))
