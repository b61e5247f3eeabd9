"""Summaries of one column from its sorted values, and correlations of many. NaN is missing."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from modelsieve.stats.kernel import Bools, Floats, Ints, kernel
from modelsieve.stats.linear.tolerances import ROUNDING

MOST_BINS = 60


@dataclass(frozen=True)
class Sample:
    """At least one value, sorted. Sums are in `unit`s, a power of two, so none overflows."""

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
    def of(cls, ordered: Floats) -> "Sample":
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
        """By linear interpolation: R's type 7, and the default of NumPy and Excel."""
        position = share * (len(self.ordered) - 1)
        below, above = self.ordered[math.floor(position)], self.ordered[math.ceil(position)]
        part = position % 1
        return float(below if below == above else (1 - part) * below + part * above)

    def between(self, lower: float, upper: float) -> slice:
        """The positions of the values from `lower` to `upper`, both included."""
        return slice(self.ordered.searchsorted(lower), self.ordered.searchsorted(upper, "right"))

    def normal_probability(self, lower: float, upper: float) -> float:
        if not 0 < self.sd < math.inf:
            return math.nan
        a, b = ((end - self.mean) / self.sd / math.sqrt(2) for end in (lower, upper))
        # Taken from the nearer tail, a small probability keeps its digits.
        a, b = (a, b) if a > 0 else (-b, -a)
        return (math.erfc(a) - math.erfc(b)) / 2

    def histogram(self) -> tuple[Floats, Ints]:
        """Edges and counts by Freedman and Diaconis's rule. Whole numbers get whole-number bins."""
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


class Pairs(NamedTuple):
    """Each pair of columns on the rows that have both. `variance[a, b]` is that of a."""

    n: Floats
    covariance: Floats
    variance: Floats
    cancelled: Bools


def pairwise(blocks: Iterable[Floats], width: int, gappy: Ints) -> Pairs:
    """From blocks of roughly standardised rows, in which only the `gappy` columns miss values.

    `cancelled` marks pairs whose shared rows lie so far from a column's centre, for their spread,
    that these sums have lost digits.
    """
    products, sums, n_rows = np.zeros((width, width), order="F"), np.zeros(width), 0
    both = np.zeros((len(gappy), len(gappy)))
    lost_sums, lost_squares = np.zeros((2, width, len(gappy)))
    for block in blocks:
        if len(gappy):
            absent = np.empty((len(gappy), len(block)))
            _zero_gaps(block.T, gappy, absent)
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
    return Pairs(n, covariance, spread / (enough - 1), cancelled | cancelled.T)


@kernel("(f8[:, ::1], i8[::1], f8[:, ::1])")
def _zero_gaps(columns: Floats, gappy: Ints, absent: Floats) -> None:
    """Put 0 for each NaN of the gappy columns, and mark its place in `absent`."""
    for k in range(len(gappy)):
        column = columns[gappy[k]]
        for i in range(len(column)):
            missing = math.isnan(column[i])
            absent[k, i] = missing
            column[i] = 0.0 if missing else column[i]


@kernel(exact=True)
def _less(a: float, b: float) -> float:
    """A difference that the compiler may not fold into the sum around it."""
    return a - b


@kernel("(f8[::1], f8)")
def _moments(ordered: Floats, scale: float) -> tuple[float, float, float, float]:
    """The mean, and the second to fourth central moments, of the values times `scale`."""
    n = len(ordered)
    middle, offset = ordered[n // 2] * scale, 0.0
    for i in range(n):
        offset += _less(ordered[i] * scale, middle)
    offset /= n
    m2 = m3 = m4 = 0.0
    for i in range(n):
        d = _less(_less(ordered[i] * scale, middle), offset)
        m2 += d * d
        m3 += d * d * d
        m4 += d * d * d * d
    return middle + offset, m2 / n, m3 / n, m4 / n


@kernel("(f8[::1],)")
def _runs(ordered: Floats) -> tuple[float, int, bool]:
    """The smallest mode, the number of distinct values, and whether all are whole."""
    mode, longest, start, n_distinct, whole = ordered[0], 0, 0, 0, True
    for i in range(1, len(ordered) + 1):
        if i == len(ordered) or ordered[i] != ordered[start]:
            if i - start > longest:
                mode, longest = ordered[start], i - start
            whole = whole and ordered[start] == np.floor(ordered[start])
            n_distinct += 1
            start = i
    return mode, n_distinct, whole
