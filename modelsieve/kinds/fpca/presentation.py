"""What the reports of `fpca` and `fam` share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from modelsieve import words
from modelsieve.reports import charts
from modelsieve.reports.base import Column, Table
from modelsieve.schemas.curves import CurveSource
from modelsieve.schemas.fpca import CurveSummary
from modelsieve.stats.kernel import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes


PROBABILITY = Column("Probability of mattering", form="percent")


def axis_labels(source: CurveSource, result: CurveSummary) -> tuple[str, str]:
    """Return the names of a curve's argument, and of its transformed value."""
    value = source.value or "reading"
    labels = {
        "log": f"log({value})",
        "derivative": f"Slope of {value}",
        "second_derivative": f"Curvature of {value}",
        "log_hazard": "Log hazard",
    }
    argument = (
        "Lower edge of the band" if source.transform == "log_hazard" else "Point on the curve"
    )
    argument = result.axis.name if result.axis else source.t or argument
    return argument, labels.get(source.transform or "none", source.value or "Reading")


def curve_columns(source: CurveSource, result: CurveSummary) -> dict[str, Column]:
    """Return the wording of the columns that name a curve, or a point on it."""
    along = Column(axis_labels(source, result)[0])
    return {
        "t": along if result.axis is None else Column("Point", "Its place on the grid."),
        "position": along,
        "date": along,
        "label": Column(source.label or "Name"),
        "id": Column(source.id or "Curve"),
        "mean": Column("Mean curve"),
    }


def curves_used(result: CurveSummary) -> str:
    used = words.rows_used(result.n_curves, result.n_dropped, noun="curve")
    if result.estimator != "pace":
        return f"{used} at {words.counted(len(result.grid), 'point')}"
    # Here the grid is the smoother's own.
    return f"{used} at {result.n_points:,} different points" if result.n_points else used


def positions(result: CurveSummary) -> Floats:
    """Return where the grid's points are drawn. Dates count days since 1970, as matplotlib's do."""
    if result.axis and result.axis.dates:
        return np.asarray(np.array(result.axis.dates, "datetime64[s]").astype(float) / 86_400)
    return np.array(result.axis.points if result.axis else result.grid)


def label_axis(axes: Axes, result: CurveSummary, most_ticks: int = 8) -> None:
    """Write dates as dates."""
    if result.axis and result.axis.dates:
        charts.as_dates(axes.xaxis, most_ticks)


def point_name(result: CurveSummary, point: int) -> str:
    if result.axis and result.axis.dates:
        return result.axis.dates[point].replace("T", " ")
    return words.number(positions(result)[point], 4).replace(",", "")


def grid_columns(result: CurveSummary) -> dict[str, Any]:
    """Return the columns that a table with a line per point opens with."""
    if result.axis is None:
        return {"t": result.grid}
    name = "date" if result.axis.dates else "position"
    return {"t": result.grid, name: result.axis.dates or result.axis.points}


def scatter_of_curves(target: Any, lines: pl.DataFrame, x: str, y: str, oddness: Floats) -> Axes:
    """Draw a point per curve. Where the curves have names, the three oddest get theirs."""
    names = next((lines[key] for key in ("label", "id") if key in lines), None)
    oddest = np.argsort(-oddness)[:3].tolist()
    notable = {} if names is None else {i: str(names[i]) for i in oddest if names[i] is not None}
    return charts.scatter(target, lines[x], lines[y], notable=notable)


def component_table(result: CurveSummary, **more: list[float] | list[bool]) -> Table:
    def build() -> pl.DataFrame:
        return pl.DataFrame(
            {
                "component": range(1, result.components + 1),
                "eigenvalue": result.eigenvalues,
                "explained": result.explained,
                "cumulative": np.cumsum(result.explained),
                **more,
            }
        )

    return Table(
        "Components",
        build,
        "Shares are of the curves' total variance.",
        {"probability": PROBABILITY},
    )
