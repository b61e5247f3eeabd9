"""The tables and charts of times to an event, ratings and classes, as a job stored them."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from modelsieve import words
from modelsieve.reports import charts
from modelsieve.reports.base import Chart, Column, Table, View
from modelsieve.reports.vocabulary import interval

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Tables = Mapping[str, pl.DataFrame]


def outcome_tables(stored: Tables, rows: str) -> dict[str, Table]:
    """Offer the tables. `rows` says which rows they are of, such as "the fitted rows"."""
    offered = {
        "survival": Table(
            "Kaplan–Meier curves, point by point",
            lambda: stored["survival"],
            f"Of {rows}.",
            {
                "group": Column("Group"),
                "time": Column("Time", form="figure"),
                "survival": Column("Still without the event"),
                **interval(0.95),
            },
            detail=True,
        ),
        "survival_calibration": Table(
            "Calibration at the median follow-up",
            lambda: stored["survival_calibration"],
            f"Of {rows}, in groups of rising risk.",
            {
                "horizon": Column("By the time", form="figure"),
                "size": Column("Rows", form="count"),
                "predicted": Column("Mean chance of the event"),
                "observed": Column("Kaplan–Meier estimate"),
                **interval(0.95),
            },
            detail=True,
        ),
        "confusion": Table(
            "Each class against the likeliest",
            lambda: stored["confusion"],
            f"Counts of {rows}. A line is a true class, and a column the one that was likeliest.",
            view=_crossed,
            verbatim=True,
        ),
    }
    return {name: table for name, table in offered.items() if name in stored}


def outcome_charts(stored: Tables, rows: str, time: str = "Time") -> dict[str, Chart]:
    offered = {
        "survival": Chart(
            "Survival curves",
            partial(_survival, stored, time),
            f"Kaplan–Meier estimates for {rows}, in 95% bands.",
        ),
        "survival_calibration": Chart(
            "Calibration at the median follow-up",
            partial(_calibration, stored),
            f"Groups of {rows}, each with a 95% interval. Chances that can be taken at face value "
            "lie along the line.",
            detail=True,
        ),
        "confusion": Chart(
            "Which classes are confused",
            partial(_confusion, stored),
            f"Of {rows} in each true class (a line), the share for which each class was likeliest.",
            detail=True,
        ),
    }
    return {name: chart for name, chart in offered.items() if name in stored}


def _crossed(confusion: pl.DataFrame) -> View:
    count = confusion["observed"].n_unique()
    counts = confusion["rows"].to_numpy().reshape(count, count)
    names = confusion["predicted"].head(count)
    lines = pl.DataFrame({"class": names} | {str(k): counts[:, k] for k in range(count)})
    columns = {
        str(k): Column(name, form="count", group="Likeliest") for k, name in enumerate(names)
    }
    return View(lines, columns | {"class": Column("True class")})


def _survival(stored: Tables, time: str, figure: Figure) -> None:
    axes = charts.canvas(figure, xlabel=time, ylabel="Still without the event")
    for k, own in enumerate(stored["survival"].partition_by("group", maintain_order=True)):
        # Each height holds until the next time.
        x = own["time"].to_numpy().repeat(2)[1:]
        y, lower, upper = (own[n].to_numpy().repeat(2)[:-1] for n in ("survival", "lower", "upper"))
        name, color = own["group"][0], charts.color_of(k)
        charts.line(axes, x, y, lower=lower, upper=upper, name=name, color=color)
    axes.set_ylim(0, 1.02)
    charts.as_percent(axes.yaxis)


def _calibration(stored: Tables, figure: Figure) -> None:
    groups = stored["survival_calibration"]
    axes = charts.line(
        figure,
        groups["predicted"],
        groups["observed"],
        marker="o",
        xlabel=f"Mean chance of the event by {words.number(groups['horizon'][0])}",
        ylabel="Kaplan–Meier estimate",
    )
    ends = groups.drop_nulls()
    axes.vlines(ends["predicted"], ends["lower"], ends["upper"], color=charts.PRIMARY, linewidth=1)
    charts.diagonal(axes)


def _confusion(stored: Tables, figure: Figure) -> None:
    lines = _crossed(stored["confusion"]).frame
    counts, names = lines.drop("class").to_numpy(), lines["class"].to_list()
    shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    charts.heatmap(figure, shares, names, names, limits=(0, 1), percent=True)
