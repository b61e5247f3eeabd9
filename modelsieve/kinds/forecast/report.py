"""The report of a panel forecast."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from modelsieve import words
from modelsieve.kinds.base import Finished
from modelsieve.kinds.prune.report import prune_charts, prune_tables
from modelsieve.reports import charts, frames
from modelsieve.reports.base import Chart, Report, Table
from modelsieve.reports.timeline import label_periods
from modelsieve.schemas.forecast import Accuracy, ForecastResult, ForecastSpec
from modelsieve.schemas.terms import column_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Job = Finished[ForecastSpec, ForecastResult]

_SCORES = list(Accuracy.model_fields)
_LOSS = {"ape": "Mean absolute error, %", "mae": "Mean absolute error"}
_MOST_PERIODS = 48


def report(job: Job) -> Report:
    result = job.result
    tables = {
        "forecasts": Table(
            "Forecasts",
            lambda: job.tables["forecasts"],
            f"By {result.method}, with its interval, and then by every method.",
        ),
        "backtest": Table(
            "Backtest",
            lambda: frames.records(
                ({"method": method, **dict(score)} for method, score in result.backtest.items()),
                ["method", *_SCORES, "coverage", "relative_error"],
            ),
            "APE is in percent. A relative error under 1 beats both baselines.",
        ),
        "backtest_by_origin": Table("Backtest by origin", lambda: _broken_down(result, "origin")),
        "backtest_by_step": Table("Backtest by step ahead", lambda: _broken_down(result, "step")),
        "backtest_forecasts": Table(
            "Every forecast of the backtest",
            lambda: job.tables["backtest_forecasts"],
            f"The interval is that of {result.method}.",
        ),
    }
    if result.skipped:
        tables["skipped"] = Table("Units with no forecast", lambda: frames.records(result.skipped))
    offered = {
        "forecasts": Chart(
            "Forecasts",
            lambda figure: _forecasts(figure, job),
            f"With {words.percent(job.spec.confidence)} intervals.",
        ),
        "backtest": Chart("Error of each method in the backtest", lambda f: _backtest(f, result)),
        "backtest_by_origin": Chart(
            "Error by origin",
            lambda figure: _by_origin(figure, job),
            "Each forecast was made from the data known at its origin.",
        ),
    }
    if drivers := result.drivers:
        for name, table in prune_tables(drivers, job.tables).items():
            tables[name] = replace(table, title=f"Drivers: {_lower(table.title)}")
        for name, chart in prune_charts(drivers, job.tables, job.spec).items():
            offered[name] = replace(chart, title=f"Drivers: {_lower(chart.title)}")
    title = f"Forecasts of {column_of(job.spec.response)}"
    return Report(title, lambda: _answer(job), tables, offered)


def _lower(title: str) -> str:
    return title if title.startswith("Cook") or title[1:2] == "-" else title[0].lower() + title[1:]


def _answer(job: Job) -> list[str]:
    result, forecasts = job.result, job.tables["forecasts"]
    periods = job.tables["_periods"]["period"][-job.spec.horizon :]
    when = str(periods[0]) if len(periods) == 1 else f"{periods[0]} to {periods[-1]}"
    sentences = [
        f"The method {result.method} gives forecasts for {when} in "
        f"{words.counted(forecasts['unit'].n_unique(), 'unit')}."
    ]
    change = forecasts.filter(pl.col("last_value") > 0, step=1).select(
        (pl.col("value") / pl.col("last_value") - 1).median()
    )
    if result.loss == "ape" and (typical := change.item()) is not None:
        move = f"{'fall' if typical < 0 else 'rise'} by {words.percent(abs(typical))}"
        sentences.insert(
            0,
            f"In {periods[0]}, {column_of(job.spec.response)} is forecast to "
            f"{move if abs(typical) > 1e-12 else 'stay as it is'} in the median unit.",
        )
    own = result.backtest[result.method]
    if own.n:
        unit = "%" if result.loss == "ape" else ""
        errors = {
            method: words.number(getattr(score, result.loss)) + unit
            for method, score in result.backtest.items()
            if score.n
        }
        sentences.append(
            f"Rerun from {words.counted(len(own.by_origin), 'earlier origin')}, it missed by "
            f"{errors.pop(result.method)} on average, against "
            f"{words.listing(f'{error} for {method}' for method, error in errors.items())}."
        )
    if own.coverage is not None:
        sentences.append(
            f"Its {words.percent(job.spec.confidence)} intervals held "
            f"{words.percent(own.coverage)} of the actual values."
        )
    if drivers := result.drivers:
        sentences += drivers.sentences[:3]
        if drivers.removed_rows:
            removed = words.listing(drivers.removed_rows)
            sentences.append(f"That regression leaves out {removed}, as too influential.")
    return sentences


def _broken_down(result: ForecastResult, key: str) -> pl.DataFrame:
    lines = (
        {"method": method, **dict(line)}
        for method, score in result.backtest.items()
        for line in getattr(score, f"by_{key}")
    )
    return frames.records(lines, ["method", key, *_SCORES, *["coverage"] * (key == "step")])


def _forecasts(figure: Figure, job: Job) -> None:
    periods, history = job.tables["_periods"]["period"], job.tables["_history"]
    units = history["unit"].unique(maintain_order=True)
    known = len(periods) - job.spec.horizon
    start = max(0, known - max(_MOST_PERIODS, 2 * job.spec.horizon))
    panels = charts.panels(figure, [charts.short(unit, 22) for unit in units], height=1.6)
    for axes, unit in zip(panels, units, strict=True):
        past = history.filter(unit=unit)["value"][start:]
        ahead = job.tables["forecasts"].filter(unit=unit)
        charts.line(axes, np.arange(start, known), past, marker="." if past.has_nulls() else None)
        charts.line(
            axes,
            known - 1 + ahead["step"],
            ahead["value"],
            lower=ahead["lower"],
            upper=ahead["upper"],
            color=charts.ACCENT,
            marker="o" if ahead.height <= 6 else None,
        )
        label_periods(axes, pl.Series(range(start, len(periods))), periods[start:], letters=26)
    if len(units) < job.result.n_units:
        shown = f"{len(units)} of {job.result.n_units:,} units"
        charts.footnote(figure, f"{shown}, from the largest to the smallest.")


def _backtest(figure: Figure, result: ForecastResult) -> None:
    errors = [getattr(score, result.loss) for score in result.backtest.values()]
    charts.bars(
        figure, list(result.backtest), errors, highlight=[result.method], xlabel=_LOSS[result.loss]
    )


def _by_origin(figure: Figure, job: Job) -> None:
    result, periods = job.result, job.tables["_periods"]["period"]
    errors = {
        method: {line.origin: getattr(line, result.loss) for line in score.by_origin}
        for method, score in result.backtest.items()
        if score.n
    }
    if not errors:
        charts.message(figure, "No earlier origin could be scored.")
        return
    scored = periods.is_in([origin for own in errors.values() for origin in own]).arg_true()
    series = {str(method): [own.get(p) for p in periods[scored]] for method, own in errors.items()}
    axes = charts.lines(figure, scored, series, xlabel="Origin", ylabel=_LOSS[result.loss])
    axes.set_ylim(bottom=0)
    label_periods(axes, scored, periods[scored])
