"""The report of a description."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from modelsieve import words
from modelsieve.kinds.describe.responses import BY_CLASS
from modelsieve.kinds.describe.tables import Job, describe_tables
from modelsieve.reports import charts
from modelsieve.reports.base import Chart, Column, Headline, Report, Table
from modelsieve.reports.outcomes import outcome_charts, outcome_tables
from modelsieve.reports.vetting import wild_cells
from modelsieve.schemas.describe import Counted, Description, IntervalShare, Survival

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_DRAWABLE = 1e300


def report(job: Job) -> Report:
    tables, rows = describe_tables(job), words.counted(job.result.n_rows, "row")
    if BY_CLASS in job.tables:
        columns = {"class": Column("Class"), "n": Column("Values", form="count")}
        columns |= {
            "mean": Column("Mean", form="figure"),
            "sd": Column("Standard deviation", form="figure"),
        }
        tables[BY_CLASS] = Table(
            "The numbers in each class", lambda: job.tables[BY_CLASS], "", columns
        )
    tables |= outcome_tables(job.tables, "all the rows")
    drawn = outcome_charts(job.tables, "all the rows") | _charts(job)
    return Report("Description of the data", lambda: _answer(job), tables, drawn, rows)


def _answer(job: Job) -> list[str]:
    first, *rest = _findings(job) + _contents(job.result)
    wild = [wild_cells(job.result)] if job.result.n_wild else []
    return [*wild, Headline(first), *rest]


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
    """Word the findings, with what the spec asked about first."""
    result = job.result
    sentences = []
    only = next(iter(result.columns)) if len(result.columns) == 1 else None
    response = job.spec.response or only
    if times := result.survival:
        sentences.append(_about_times(times))
    elif isinstance(response, str) and response in result.categories:
        counts = result.categories[response]
        shares = (f"{name} ({words.percent(n / counts.n)})" for name, n in counts.counts.items())
        sentences.append(f"The classes of {response} are {words.listing(shares)}.")
    elif isinstance(response, str):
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


def _about_times(times: Survival) -> str:
    seen = f"{times.n_events:,} of the {times.n_rows:,} rows have the event"
    if times.median is None:
        return f"{seen}, and the median time lies beyond the study."
    upper = "beyond the study" if times.upper is None else words.number(times.upper)
    span = f" (95% interval: {words.number(times.lower)} to {upper})" * (times.lower is not None)
    return f"{seen}, and the median time is {words.number(times.median)}{span}."


def _range(share: IntervalShare) -> str:
    lower = "" if share.lower is None else f"{share.lower:g} ≤ "
    upper = "" if share.upper is None else f" ≤ {share.upper:g}"
    return f"{lower}{share.column}{upper}"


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
    if "_scatter" in job.tables and len(result.columns) > 1:
        offered["scatter"] = Chart(
            f"{job.spec.response} against the other columns",
            partial(_scatter, job),
            "The columns most correlated with it come first.",
        )
    if result.categories:
        offered["categories"] = Chart("The commonest values", partial(_categories, result))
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
    for axes, name in zip(charts.panels(figure, names, ylabel="Rows"), names, strict=False):
        _histogram(job, axes, name)


def _intervals(job: Job, figure: Figure) -> None:
    drawable = set(_drawable(job.result))
    shares = [share for share in job.result.intervals if share.column in drawable]
    titles = [_range(share) for share in shares]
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
    charts.heatmap(figure, matrix, names, names, limits=(-1, 1))


def _scatter(job: Job, figure: Figure) -> None:
    response, *others = job.tables["_scatter"].get_columns()
    r = job.result.correlation.get(response.name, {})
    panels = charts.panels(figure, [x.name for x in others], sharey=True, ylabel=response.name)
    for axes, x in zip(panels, others, strict=False):
        note = "" if r.get(x.name) is None else f"r = {r[x.name]:z.2f}".replace("-", "−")
        charts.scatter(axes, x, response, xlabel=note)
    if len(response) < job.result.n_rows:
        charts.footnote(figure, f"A sample of {len(response):,} rows, with each column's extremes.")


def _categories(result: Description, figure: Figure) -> None:
    names = [name for name, summary in result.categories.items() if summary.n]
    panels = charts.panels(figure, names, columns=2, limit=6, height=2.3, xlabel="Rows")
    for axes, name in zip(panels, names, strict=False):
        top = list(result.categories[name].counts.items())[:10]
        charts.bars(axes, [value for value, _ in top], [count for _, count in top])
