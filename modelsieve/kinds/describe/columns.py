"""The summaries of a description that take one column at a time."""

import math
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from modelsieve.schemas.describe import (
    DateSummary,
    Interval,
    IntervalShare,
    NumberSummary,
    TextSummary,
)
from modelsieve.stats.descriptive import Distribution
from modelsieve.stats.kernel import Floats, Ints
from modelsieve.tables.columns import numbers, unnamed

MOST_COUNTS = 20
MOST_OUTLIERS = 100


@dataclass
class NumericColumns:
    """NumericColumns gathers summaries and what charts need, one sorted column at a time."""

    summaries: dict[str, NumberSummary] = field(default_factory=dict)
    histograms: dict[str, tuple[Floats, Ints]] = field(default_factory=dict)
    outliers: dict[str, Floats] = field(default_factory=dict)

    def add(self, column: pl.Series) -> None:
        name, distribution = column.name, _distribution_of(column)
        if distribution is None:
            self.summaries[name] = NumberSummary(n=0, n_missing=len(column), n_distinct=0)
            return
        ordered = distribution.ordered
        q1, q3 = distribution.quantile(0.25), distribution.quantile(0.75)
        inside = distribution.between(q1 - 1.5 * (q3 - q1), q3 + 1.5 * (q3 - q1))
        far = np.concatenate((ordered[: inside.start], ordered[inside.stop :]))
        self.summaries[name] = NumberSummary(
            n=len(ordered),
            n_missing=column.null_count(),
            n_distinct=distribution.n_distinct,
            mean=distribution.mean,
            median=distribution.quantile(0.5),
            mode=distribution.mode,
            variance=distribution.sd * distribution.sd,
            sd=distribution.sd,
            min=ordered[0],
            q1=q1,
            q3=q3,
            max=ordered[-1],
            skewness=distribution.skewness,
            kurtosis=distribution.kurtosis,
            lower_whisker=ordered[inside.start],
            upper_whisker=ordered[inside.stop - 1],
            n_outliers=len(far),
        )
        self.histograms[name] = distribution.histogram()
        if len(far) > MOST_OUTLIERS:
            # Evenly spread by value, not by rank, so that the lonely far ones are all drawn.
            shares = np.linspace(0, 1, MOST_OUTLIERS)
            far = far[np.unique(far[:-1].searchsorted(far[0] * (1 - shares) + far[-1] * shares))]
        self.outliers[name] = far

    def tables(self) -> dict[str, pl.DataFrame]:
        if not self.histograms:
            return {}
        names = pl.Series(list(self.histograms))
        edges, counts = zip(*self.histograms.values(), strict=True)
        far = list(self.outliers.values())

        def repeated(sizes: list[int]) -> pl.Series:
            return names.gather(np.repeat(np.arange(len(names)), sizes))

        bins = {
            "column": repeated([len(part) for part in counts]),
            "lower": np.concatenate([part[:-1] for part in edges]),
            "upper": np.concatenate([part[1:] for part in edges]),
            "count": np.concatenate(counts),
        }
        outliers = {"column": repeated([len(part) for part in far]), "value": np.concatenate(far)}
        return {"histograms": pl.DataFrame(bins), "_outliers": pl.DataFrame(outliers)}


def _distribution_of(column: pl.Series) -> Distribution | None:
    present = len(column) - column.null_count()
    return Distribution.of(np.sort(numbers(column, "columns"))[:present]) if present else None


def share(column: pl.Series, interval: Interval) -> IntervalShare:
    """Return the share of a column that lies in an interval, as observed and under a normal."""
    lower = -math.inf if interval.lower is None else interval.lower
    upper = math.inf if interval.upper is None else interval.upper
    normal = empirical = math.nan
    if distribution := _distribution_of(column):
        normal = distribution.normal_probability(lower, upper)
        empirical = len(distribution.ordered[distribution.between(lower, upper)]) / len(
            distribution.ordered
        )
    return IntervalShare(**dict(interval), normal=normal, empirical=empirical)


def of_text(column: pl.Series) -> TextSummary:
    tally = column.alias("value").drop_nulls().value_counts(name="count")
    top = tally.sort("count", "value", descending=[True, False]).head(MOST_COUNTS)
    counts = dict(top.iter_rows())
    return TextSummary(
        n=column.count(),
        n_missing=column.null_count(),
        n_distinct=tally.height,
        mode=next(iter(counts), None),
        counts=counts,
    )


def of_dates(column: pl.Series) -> DateSummary:
    present = unnamed(column).drop_nulls().unique().sort()
    first, last = present[[0, -1]].dt.to_string("iso:strict") if len(present) else (None, None)
    return DateSummary(
        n=column.count(),
        n_missing=column.null_count(),
        n_distinct=len(present),
        min=first,
        max=last,
    )
