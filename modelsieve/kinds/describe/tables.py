"""The tables of a description."""

from collections.abc import Mapping
from functools import partial

import polars as pl

from modelsieve.kinds.base import Finished
from modelsieve.reports import frames
from modelsieve.reports.base import Column, Table, View
from modelsieve.schemas.describe import DescribeSpec, Description

Job = Finished[DescribeSpec, Description]

_WHISKER = "The furthest value within 1.5 times the distance between the quartiles."
_COUNTS = {
    "n": Column("Values", form="count"),
    "n_missing": Column("Missing", form="count"),
    "n_distinct": Column("Distinct", form="count"),
    "mode": Column("Commonest"),
}
_NUMBERS = _COUNTS | {
    name: Column(heading, meaning, "figure")
    for name, heading, meaning in [
        ("mean", "Mean", ""),
        ("sd", "Standard deviation", ""),
        ("variance", "Variance", ""),
        ("mode", "Commonest", ""),
        ("min", "Least", ""),
        ("q1", "Lower quartile", ""),
        ("median", "Median", ""),
        ("q3", "Upper quartile", ""),
        ("max", "Greatest", ""),
        ("skewness", "Skewness", "Above 0, the long tail is on the right."),
        ("kurtosis", "Excess kurtosis", "Above 0, the tails are heavier than a normal's."),
        ("lower_whisker", "Lower whisker", _WHISKER),
        ("upper_whisker", "Upper whisker", _WHISKER),
        ("n_outliers", "Outliers", "Values that a box plot draws beyond its whiskers."),
    ]
}
# As many as fit beside the page's history. A download has the others too.
_SHOWN = ("column", "mean", "sd", "min", "q1", "median", "q3", "max", "n_missing", "skewness")
_RANGES = {
    "lower": Column("From", form="figure"),
    "upper": Column("To", form="figure"),
    "count": Column("Rows", form="count"),
    "empirical": Column("Share of rows", form="percent"),
    "normal": Column("If normal", "The share under a normal of that mean and spread.", "percent"),
}
_LEVELS = {
    "value": Column("Value"),
    "count": _RANGES["count"],
    "share": Column("Share of rows", form="percent"),
}
_PARTNERS = {
    "with": Column("Moves most with"),
    "r": Column("Correlation", "Pearson's r, from −1 to 1."),
    "n": Column("Rows with both", form="count"),
}


def describe_tables(job: Job) -> dict[str, Table]:
    result, tables = job.result, {}
    if result.columns:
        tables["columns"] = Table(
            "Numeric columns",
            partial(frames.keyed, result.columns, "column"),
            "The saved table also has counts of values and outliers, and the kurtosis.",
            _NUMBERS,
            _SHOWN,
        )
    if result.categories:
        tables["categories"] = Table("Text columns", partial(_texts, result), "", _COUNTS)
        tables["levels"] = Table(
            "Most frequent values", partial(_levels, result), "", _LEVELS, detail=True
        )
    if result.dates:
        ends = _COUNTS | {"min": Column("Earliest"), "max": Column("Latest")}
        tables["dates"] = Table(
            "Date columns", partial(frames.keyed, result.dates, "column"), "", ends
        )
    if result.intervals:
        tables["intervals"] = Table(
            "Intervals", partial(frames.records, result.intervals), "", _RANGES
        )
    if result.strongest_correlation:
        tables["strongest_correlation"] = Table(
            "Each column's strongest correlation", partial(_partners, result), "", _PARTNERS
        )
    if result.correlation:
        tables["correlation"] = _matrix("Correlations", result.correlation)
    if result.covariance:
        tables["covariance"] = _matrix("Covariances", result.covariance)
    if "histograms" in job.tables:
        tables["histograms"] = Table(
            "Histogram bins", lambda: job.tables["histograms"], "", _RANGES, detail=True
        )
    return tables


def _matrix(title: str, values: Mapping[str, object]) -> Table:
    return Table(
        title,
        partial(frames.keyed, values, "column"),
        "Each pair is taken on the rows that have both values.",
        view=lambda matrix: View(matrix, {matrix.columns[0]: Column("Column")}),
        verbatim=True,
        detail=True,
    )


def _texts(result: Description) -> pl.DataFrame:
    texts = {name: s.model_dump(exclude={"counts"}) for name, s in result.categories.items()}
    return frames.keyed(texts, "column")


def _levels(result: Description) -> pl.DataFrame:
    return frames.records(
        {"column": name, "value": value, "count": count, "share": count / summary.n}
        for name, summary in result.categories.items()
        for value, count in summary.counts.items()
    )


def _partners(result: Description) -> pl.DataFrame:
    return frames.records(
        {"column": name, "with": best.column, "r": best.r, "n": best.n}
        for name, best in result.strongest_correlation.items()
    )
