"""Putting indicators on one scale. Columns run along the last axis, rows along the one before."""

import numpy as np

from modelsieve.options import Normalize
from modelsieve.stats.kernel import Bools, Floats
from modelsieve.stats.linear.tolerances import ROUNDING

# A spread this small beside the values themselves is rounding, even of their differences.
ROUNDING_SPREAD = 4 * ROUNDING


def within_one(x: Floats) -> Floats:
    """Scale each column by a power of two, which costs no digit, so that no square overflows."""
    _, exponent = np.frexp(np.abs(x).max(axis=0))
    return np.asarray(np.ldexp(x, -exponent))


def is_constant(x: Floats) -> Bools:
    return np.asarray(np.ptp(x, axis=0) <= ROUNDING_SPREAD * np.abs(x).max(axis=0))


def reverse(x: Floats) -> Floats:
    """Mirror each column within its own range, so that positive values stay positive."""
    return np.asarray((x.max(axis=0) - x) + x.min(axis=0))


def normalize(x: Floats, rule: Normalize) -> Floats:
    """Divide each column by its mean or its first value, or scale it to run from 0 to 1.

    Under `minmax` a constant column is 0.
    """
    if rule == "mean":
        return np.asarray(x * (x.shape[-2] / np.einsum("...ij->...j", x))[..., None, :])
    if rule == "initial":
        return x / x[..., :1, :]
    low = x.min(axis=-2, keepdims=True)
    span = x.max(axis=-2, keepdims=True) - low
    return np.asarray((x - low) / np.where(span > 0, span, np.inf))


def z_scores(x: Floats) -> Floats:
    """Give each column a mean of 0 and an sd of 1, with n − 1. A constant column is NaN."""
    centred = x - x.mean(axis=0)
    centred -= centred.mean(axis=0)
    sd = np.sqrt(np.einsum("ij,ij->j", centred, centred) / (len(x) - 1))
    return np.asarray(centred / np.where(is_constant(x), np.nan, sd))


def correlations(a: Floats, b: Floats) -> Floats:
    """Return Pearson's r of each column of `a` with each of `b`. Both are z-scores."""
    return np.asarray(np.clip(a.T @ b / (len(a) - 1), -1, 1))


def mean_ranks(values: Floats) -> Floats:
    """Return ranks from 1, with ties sharing the mean of theirs."""
    ordered = np.sort(values)
    return (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right") + 1) / 2
