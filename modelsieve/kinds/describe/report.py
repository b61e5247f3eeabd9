"""The report of a description."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from modelsieve import words
from modelsieve.kinds.base import Finished
from modelsieve.reports import charts, frames
from modelsieve.reports.base import Chart, Report, Table
from modelsieve.schemas.describe import Counted, DescribeSpec, Description, IntervalShare

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Job = Finished[DescribeSpec, Description]

_DRAWABLE = 1e300


def report(job: Job) -> Report:
    return Report("Description of the data", lambda: _answer(job), _tables(job), _charts(job))


def _answer(job: Job) -> list[str]:
    return _findings(job) + _contents(job.result)


def _contents(result: Description) -> list[str]:
    kinds: dict[str, Mapping[str, Counted]]
    kinds = {"numeric": result.columns, "text": result.categories, "date": result.dates}
    counts = [words.counted(len(group), f"{kind} column") for kind, group in kinds.items() if group]
    gaps = {name: s.n_missing for group in kinds.values() for name, s in group.items()}
    missing = [f"{name} ({count:,})" for name, count in gaps.items() if count]
    return [
        f"This describes {words.listing(counts)} over {words.counted(result.n_rows, 'row')}.",
        f"Values are missing in {words.listing(missing)}." if missing else "No value is missing.",
    ]


def _findings(job: Job) -> list[str]:
    """What the spec asked about comes first."""
    result = job.result
    sentences = []
    only = next(iter(result.columns)) if len(result.columns) == 1 else None
    if (response := job.spec.response or only) is not None:
        summary = result.columns[response]
        sentences.append(
            f"{response} has a mean of {words.number(summary.mean, 4)}, a median of "
            f"{words.number(summary.median, 4)} and a standard deviation of "
            f"{words.number(summary.sd, 4)}."
        )
        closest = result.strongest_correlation.get(response)
        if closest and closest.column is not None:
            sentences.append(
                f"It moves most with {closest.column} (r = {words.number(closest.r)})."
            )
    sentences += [
        f"{_range(share)} holds in {words.percent(share.empirical)} of the rows, against "
        f"{words.percent(share.normal)} under a fitted normal."
        for share in result.intervals[:5]
    ]
    pairs = [(name, s) for name, s in result.strongest_correlation.items() if s.column is not None]
    if pairs:
        name, best = max(pairs, key=lambda pair: abs(pair[1].r or 0))
        if response not in (name, best.column):
            sentences.append(
                f"The strongest correlation is between {name} and {best.column} "
                f"(r = {words.number(best.r)})."
            )
    return sentences


def _range(share: IntervalShare, width: int = 200) -> str:
    lower = "" if share.lower is None else f"{share.lower:g} ≤ "
    upper = "" if share.upper is None else f" ≤ {share.upper:g}"
    return f"{lower}{charts.short(share.column, width)}{upper}"


def _tables(job: Job) -> dict[str, Table]:
    result = job.result
    shared = "Each pair is taken on the rows that have both values."

    def by_column(title: str, items: Mapping[str, object], caption: str = "") -> Table | None:
        return Table(title, lambda: frames.keyed(items, "column"), caption) if items else None

    def levels() -> pl.DataFrame:
        return frames.records(
            {"column": name, "value": value, "count": count, "share": count / summary.n}
            for name, summary in result.categories.items()
            for value, count in summary.counts.items()
        )

    texts = {name: s.model_dump(exclude={"counts"}) for name, s in result.categories.items()}
    offered = {
        "columns": by_column("Numeric columns", result.columns),
        "categories": by_column("Text columns", texts),
        "levels": Table("Most frequent values", levels) if texts else None,
        "dates": by_column("Date columns", result.dates),
        "intervals": Table(
            "Intervals",
            lambda: frames.records(result.intervals),
            "The probability under a normal with the column's mean and sd, and the observed share.",
        )
        if result.intervals
        else None,
        "strongest_correlation": Table(
            "Each column's strongest correlation",
            lambda: frames.records(
                {"column": name, "with": best.column, "r": best.r, "n": best.n}
                for name, best in result.strongest_correlation.items()
            ),
        )
        if result.strongest_correlation
        else None,
        "correlation": by_column("Correlations", result.correlation, shared),
        "covariance": by_column("Covariances", result.covariance, shared),
        "histograms": Table("Histogram bins", lambda: job.tables["histograms"])
        if "histograms" in job.tables
        else None,
    }
    return {name: table for name, table in offered.items() if table}


def _charts(job: Job) -> dict[str, Chart]:
    result, offered = job.result, {}
    if "histograms" in job.tables:
        offered["boxplots"] = Chart(
            "Box plots",
            partial(_boxes, job),
            "The box spans the quartiles, and its notch a 95% interval for the median. Dots lie "
            "more than 1.5 box lengths out.",
        )
        offered["histograms"] = Chart(
            "Histograms", partial(_histograms, job), "The curve is the fitted normal."
        )
        if result.intervals:
            offered["intervals"] = Chart(
                "Intervals under a fitted normal",
                partial(_intervals, job),
                "The shaded range is the interval, and the curve the fitted normal.",
            )
    if len(result.correlation) > 1:
        offered["correlation"] = Chart("Correlations", partial(_heat_map, result))
    if job.spec.response is not None and len(result.columns) > 1:
        offered["scatter"] = Chart(
            f"Against {charts.short(job.spec.response)}",
            partial(_scatter, job),
            "The columns most correlated with it come first.",
        )
    if result.categories:
        offered["categories"] = Chart("Most frequent values", partial(_categories, result))
    return offered


def _drawable(result: Description) -> list[str]:
    return [
        name
        for name, s in result.columns.items()
        if s.n and max(-(s.min or 0), s.max or 0) < _DRAWABLE
    ]


def _of(table: pl.DataFrame, name: str) -> pl.DataFrame:
    return table.filter(table["column"] == name)


def _boxes(job: Job, figure: Figure) -> None:
    names = _drawable(job.result)
    for axes, name in zip(charts.panels(figure, names, limit=18, height=1), names, strict=False):
        s = job.result.columns[name]
        low, q1, median, q3, high = np.array(
            [s.lower_whisker, s.q1, s.median, s.q3, s.upper_whisker], float
        ).tolist()
        half = 1.58 * (q3 - q1) / math.sqrt(s.n)
        far = _of(job.tables["_outliers"], name)["value"]
        box = charts.Box(low, q1, median, q3, high, (median - half, median + half), far)
        charts.boxes(axes, [""], [box])
        axes.set_yticks([])


def _histogram(job: Job, axes: Axes, name: str) -> None:
    bins, summary = _of(job.tables["histograms"], name), job.result.columns[name]
    edges = np.append(bins["lower"], bins["upper"][-1])
    charts.histogram(axes, edges, bins["count"])
    if summary.sd and summary.mean is not None and summary.n_distinct > 2:
        x = np.linspace(edges[0], edges[-1], 200)
        density = np.exp(-(((x - summary.mean) / summary.sd) ** 2) / 2) / math.sqrt(2 * math.pi)
        axes.plot(
            x, density * summary.n * ((edges[1] - edges[0]) / summary.sd), color=charts.INK, lw=1
        )


def _histograms(job: Job, figure: Figure) -> None:
    names = _drawable(job.result)
    titles = [charts.short(name, 22) for name in names]
    for axes, name in zip(charts.panels(figure, titles, ylabel="Rows"), names, strict=False):
        _histogram(job, axes, name)


def _intervals(job: Job, figure: Figure) -> None:
    drawable = set(_drawable(job.result))
    shares = [share for share in job.result.intervals if share.column in drawable]
    titles = [_range(share, 24) for share in shares]
    panels = charts.panels(figure, titles, columns=2, limit=6, height=2.3, ylabel="Rows")
    for axes, share in zip(panels, shares, strict=False):
        _histogram(job, axes, share.column)
        left, right = axes.get_xlim()
        ends = (
            None if end is None else min(max(end, left), right)
            for end in (share.lower, share.upper)
        )
        charts.span(axes, *ends)
        axes.set_xlim(left, right)
        axes.set_xlabel(
            f"{words.percent(share.empirical)} observed, {words.percent(share.normal)} if normal"
        )


def _heat_map(result: Description, figure: Figure) -> None:
    names = list(result.correlation)
    matrix = [list(line.values()) for line in result.correlation.values()]
    charts.heatmap(figure, matrix, names, names, limits=(-1, 1), name="Correlation")


def _scatter(job: Job, figure: Figure) -> None:
    response, *others = job.tables["_scatter"].get_columns()
    r = job.result.correlation.get(response.name, {})
    known = {name: f" (r = {value:z.2f})" for name, value in r.items() if value is not None}
    titles = [charts.short(x.name, 16) + known.get(x.name, "") for x in others]
    panels = charts.panels(figure, titles, sharey=True, ylabel=response.name)
    for axes, x in zip(panels, others, strict=False):
        charts.scatter(axes, x, response)
    if len(response) < job.result.n_rows:
        charts.footnote(figure, f"A sample of {len(response):,} rows, with each column's extremes.")


def _categories(result: Description, figure: Figure) -> None:
    names = [name for name, summary in result.categories.items() if summary.n]
    panels = charts.panels(figure, names, columns=2, limit=6, height=2.3, xlabel="Rows")
    for axes, name in zip(panels, names, strict=False):
        top = list(result.categories[name].counts.items())[:10]
        charts.bars(axes, [value for value, _ in top], [count for _, count in top], label_width=20)
