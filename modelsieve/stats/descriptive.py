"""Summaries of one column from its sorted values, and correlations of many. NaN is missing."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.linear.tolerances import ROUNDING

MOST_BINS = 60


@dataclass(frozen=True)
class Distribution:
    """A Distribution holds one or more sorted values, and their moments.

    Sums are taken in `unit`s, a power of two, so that none overflows.
    """

    ordered: Floats
    unit: float
    mean: float
    sd: float
    skewness: float
    kurtosis: float
    mode: float
    n_distinct: int
    whole: bool

    @classmethod
    def of(cls, ordered: Floats) -> "Distribution":
        n, low, high = len(ordered), float(ordered[0]), float(ordered[-1])
        unit = math.ldexp(1.0, min(max(math.frexp(max(-low, high))[1], -1000), 1000))
        mean, m2, m3, m4 = _moments(ordered, 1 / unit)
        mode, n_distinct, whole = _runs(ordered)
        varies = high - low > ROUNDING * max(-low, high)
        sd = math.sqrt(m2 * n / (n - 1)) * unit if n > 1 else math.nan
        skewness = kurtosis = math.nan
        if varies and n > 2:
            skewness = m3 / m2**1.5 * math.sqrt(n * (n - 1)) / (n - 2)
        if varies and n > 3:
            kurtosis = ((n + 1) * (m4 / m2**2 - 3) + 6) * (n - 1) / ((n - 2) * (n - 3))
        sd = sd if varies or n == 1 else 0.0
        return cls(ordered, unit, mean * unit, sd, skewness, kurtosis, mode, n_distinct, whole)

    def quantile(self, share: float) -> float:
        """Interpolate a quantile linearly, as R's type 7, NumPy and Excel do."""
        position = share * (len(self.ordered) - 1)
        below, above = self.ordered[math.floor(position)], self.ordered[math.ceil(position)]
        part = position % 1
        return float(below if below == above else (1 - part) * below + part * above)

    def between(self, lower: float, upper: float) -> slice:
        """Return the positions of the values from `lower` to `upper`, both included."""
        return slice(self.ordered.searchsorted(lower), self.ordered.searchsorted(upper, "right"))

    def normal_probability(self, lower: float, upper: float) -> float:
        """Return the interval's probability under a normal of this mean and sd."""
        if not 0 < self.sd < math.inf:
            return math.nan
        a, b = ((end - self.mean) / self.sd / math.sqrt(2) for end in (lower, upper))
        # Taken from the nearer tail, a small probability keeps its digits.
        a, b = (a, b) if a > 0 else (-b, -a)
        return (math.erfc(a) - math.erfc(b)) / 2

    def histogram(self) -> tuple[Floats, Ints]:
        """Return edges and counts by Freedman and Diaconis's rule. Whole numbers get whole bins."""
        n, low, high = len(self.ordered), float(self.ordered[0]), float(self.ordered[-1])
        if not self.sd > 0:
            half = max(0.5, abs(low) * 1e-9)
            return np.nan_to_num([low - half, high + half]), np.array([n])
        reach = high / self.unit - low / self.unit
        width = (
            2 * (self.quantile(0.75) / self.unit - self.quantile(0.25) / self.unit) / n ** (1 / 3)
        )
        bins = math.ceil(min(max(reach / (width or reach), math.log2(n) + 1), MOST_BINS))
        if self.whole and self.unit < 1e15:
            step = math.ceil((high - low) / bins)
            edges = low - 0.5 + step * np.arange((high - low) // step + 2)
        else:
            shares = np.arange(bins + 1) / bins
            edges = low * (1 - shares) + high * shares
        ends = self.ordered.searchsorted(edges)
        ends[-1] = n
        return edges, ends[1:] - ends[:-1]


class PairMoments(NamedTuple):
    """The moments of each pair of columns, on the rows that have both.

    `variance[a, b]` is that of a. `cancelled` marks pairs whose shared rows lie so far from a
    column's centre, for their spread, that these have lost digits.
    """

    n: Floats
    covariance: Floats
    variance: Floats
    cancelled: Bools


def pairwise(blocks: Iterable[Floats], width: int, gappy: Ints) -> PairMoments:
    """Sum blocks of roughly standardised rows, in which only the `gappy` columns miss values.

    The gaps are overwritten with zeros.
    """
    products, sums, n_rows = np.zeros((width, width), order="F"), np.zeros(width), 0
    both = np.zeros((len(gappy), len(gappy)))
    lost_sums, lost_squares = np.zeros((2, width, len(gappy)))
    for block in blocks:
        if len(gappy):
            missing = np.isnan(block)
            np.copyto(block, 0.0, where=missing)
            absent = missing.T[gappy].astype(float)
            both += absent @ absent.T
            lost_sums += block.T @ absent.T
            lost_squares += np.square(block).T @ absent.T
        products = blas.dsyrk(1.0, block, 1.0, products, trans=1, overwrite_c=True)
        sums += np.ones(len(block)) @ block
        n_rows += len(block)
    products += np.triu(products, 1).T
    n = np.full((width, width), float(n_rows))
    n[gappy] -= both.diagonal()[:, None]
    n[:, gappy] -= both.diagonal()
    n[np.ix_(gappy, gappy)] += both
    totals, squares = (np.repeat(v[:, None], width, axis=1) for v in (sums, products.diagonal()))
    totals[:, gappy] -= lost_sums
    squares[:, gappy] -= lost_squares
    enough = np.where(n > 1, n, np.nan)
    spread = squares - totals**2 / enough
    cancelled = spread < 1e-5 * products.diagonal()[:, None]
    covariance = (products - totals * totals.T / enough) / (enough - 1)
    return PairMoments(n, covariance, spread / (enough - 1), cancelled | cancelled.T)


def _moments(ordered: Floats, scale: float) -> tuple[float, float, float, float]:
    """Return the mean, and the second to fourth central moments, of the values times `scale`."""
    # Taking off the median first keeps the digits of values that lie far from zero.
    n, centred = len(ordered), ordered * scale
    middle = float(centred[n // 2])
    centred -= middle
    offset = float(centred.sum()) / n
    centred -= offset
    squares = centred * centred
    m2, m3, m4 = (
        float(total) / n for total in (squares.sum(), squares @ centred, squares @ squares)
    )
    return middle + offset, m2, m3, m4


def _runs(ordered: Floats) -> tuple[float, int, bool]:
    """Return the smallest mode, the number of distinct values, and whether all are whole."""
    starts = np.flatnonzero(np.concatenate(([True], ordered[1:] != ordered[:-1], [True])))
    mode = float(ordered[starts[np.argmax(starts[1:] - starts[:-1])]])
    whole = mode.is_integer() and np.array_equal(ordered, np.floor(ordered))
    return mode, len(starts) - 1, whole
