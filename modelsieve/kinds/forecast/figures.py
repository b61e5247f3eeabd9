"""A forecast's charts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from modelsieve import words
from modelsieve.kinds.forecast.presentation import (
    LOSS_NAMES,
    METHOD_NAMES,
    Job,
    backtest_errors,
    charted_periods,
    cycle_of,
    period_labels,
)
from modelsieve.options import ForecastMethod
from modelsieve.reports import charts
from modelsieve.schemas.indicators import Label
from modelsieve.schemas.terms import column_of
from modelsieve.tables.periods.scale import MONTHS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

UNITS_A_CHART = 12
# A method this many times worse than the chosen one would flatten the others.
_OFF_THE_SCALE = 4


def overview(figure: Figure, job: Job) -> None:
    """Draw all units, or some that are evenly spaced by size."""
    units = job.tables["_history"]["unit"].unique(maintain_order=True)
    chosen = np.linspace(0, len(units) - 1, min(len(units), UNITS_A_CHART)).astype(int)
    forecasts(figure, job, units.gather(chosen).to_list())
    if len(chosen) < job.result.n_units:
        shown = f"{len(chosen)} of {job.result.n_units:,} units"
        charts.footnote(figure, f"{shown}, from the largest to the smallest.")


def forecasts(figure: Figure, job: Job, units: Sequence[Label | None]) -> None:
    periods, history = _short_labels(job), job.tables["_history"]
    known = len(periods) - job.spec.horizon
    start = max(0, known - charted_periods(job.spec.horizon, cycle_of(job)))
    columns = 3 if len(units) > 6 else 2
    titles = [column_of(job.spec.response) if unit is None else str(unit) for unit in units]
    panels = charts.panels(figure, titles, columns=columns, height=1.6)
    for axes, unit in zip(panels, units, strict=True):
        own = pl.col("unit").eq_missing(unit)
        past, ahead = history.filter(own)["value"], job.tables["forecasts"].filter(own)
        past = past.tail(known - start)  # An older job has every period, but of only some units.
        holes = past.is_null().cast(pl.Int8).diff().gt(0).any()
        charts.line(axes, np.arange(known - len(past), known), past, marker="." if holes else None)
        charts.line(
            axes,
            known - 1 + ahead["step"],
            ahead["value"],
            lower=ahead["lower"],
            upper=ahead["upper"],
            color=charts.ACCENT,
            marker="o" if ahead.height <= 6 else None,
        )
        charts.name_ticks(axes.xaxis, periods[start:], range(start, len(periods)), periods=True)


def _short_labels(job: Job) -> pl.Series:
    return period_labels(job).str.replace_many({month: month[:3] for month in MONTHS})


def backtest(figure: Figure, job: Job) -> None:
    result, errors = job.result, _on_one_scale(figure, job)
    charts.bars(
        figure,
        [METHOD_NAMES[method] for method in errors],
        list(errors.values()),
        highlight=[METHOD_NAMES[result.method]],
        ranked=False,
        xlabel=LOSS_NAMES[result.loss],
    )


def backtest_by_origin(figure: Figure, job: Job) -> None:
    """Draw the errors of the chosen method, the best baseline and the best other method."""
    result, periods = job.result, job.tables["_periods"]["period"]
    ranked = list(backtest_errors(job))
    if result.method not in ranked:
        charts.message(figure, "No earlier origin could be scored.")
        return
    baseline = result.baseline or "last_value"
    rivals = [method for method in ranked if method not in (result.method, baseline)]
    errors = {
        METHOD_NAMES[method]: {
            line.origin: getattr(line, result.loss) for line in result.backtest[method].by_origin
        }
        for method in (result.method, baseline, *rivals[:1])
    }
    scored = periods.is_in([origin for own in errors.values() for origin in own]).arg_true()
    series = {name: [own.get(p) for p in periods[scored]] for name, own in errors.items()}
    axes = charts.lines(
        figure, scored, series, xlabel="Last period known", ylabel=LOSS_NAMES[result.loss]
    )
    axes.set_ylim(bottom=0)
    charts.name_ticks(axes.xaxis, _short_labels(job)[scored], scored, periods=True)


def _on_one_scale(figure: Figure, job: Job) -> dict[ForecastMethod, float]:
    errors = backtest_errors(job)
    limit = _OFF_THE_SCALE * max(errors.get(m, 0.0) for m in (job.result.method, "last_value"))
    far = [f"{METHOD_NAMES[m]} ({words.number(e)})" for m, e in errors.items() if e > limit]
    if far:
        charts.footnote(figure, f"Off the scale: {words.listing(far)}.")
    return {method: error for method, error in errors.items() if error <= limit}
