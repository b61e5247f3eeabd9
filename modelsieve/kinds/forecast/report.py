"""The report of a forecast, and its answer in sentences."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile

import polars as pl

from modelsieve import words
from modelsieve.errors import InputError, NotFoundError
from modelsieve.kinds.forecast import figures
from modelsieve.kinds.forecast.presentation import (
    METHODS_IN_WORDS,
    Job,
    backtest_errors,
    cycle_of,
    period_labels,
)
from modelsieve.kinds.forecast.tables import forecast_tables
from modelsieve.kinds.prune.report import prune_charts, prune_tables
from modelsieve.reports.base import Chart, Part, Report, folded
from modelsieve.schemas.forecast import PredictorUse
from modelsieve.schemas.terms import column_of
from modelsieve.stats.panel.backtest import BASELINES, REGRESSIONS

_PAST_AND_FUTURE = "The past and the forecasts"
# Each page of units adds to the time and the size of the report.
_MOST_PAGES = 5


def report(job: Job) -> Report:
    result, confidence = job.result, words.percent(job.spec.confidence)
    tables, pages = forecast_tables(job), _unit_pages(job)
    caption = f"With {confidence} intervals."
    if pages:
        caption += " Every unit is drawn under In more detail."
    elif result.n_units > figures.UNITS_A_CHART:
        caption += " To draw others, add ?unit=NAME to the address of this report or chart."
    charts = {
        "forecasts": Chart(_PAST_AND_FUTURE, lambda f: figures.overview(f, job), caption),
        "backtest": Chart("Each method's past error", lambda f: figures.backtest(f, job)),
        "backtest_by_origin": Chart(
            "Past errors over time",
            lambda f: figures.backtest_by_origin(f, job),
            "Beside the best baseline and the best other method. Each forecast was made from the "
            "data known at the time.",
        ),
        **pages,
    }
    if drivers := result.drivers:
        tables |= _of_drivers(prune_tables(drivers, job.tables))
        charts |= _of_drivers(prune_charts(drivers, job.tables, job.spec))
    rows = words.counted(result.n_periods, "period")
    if job.spec.unit is not None:
        rows = f"{words.counted(result.n_units, 'unit')} over {rows}"
    title = f"Forecasts of {column_of(job.spec.response)}"
    unit_charts = None if job.spec.unit is None else partial(_of_units, job)
    return Report(title, lambda: _answer(job), tables, charts, rows, unit_charts=unit_charts)


def _unit_pages(job: Job) -> dict[str, Chart]:
    """Return charts that have every unit between them, where those are more than one but few."""
    size = figures.UNITS_A_CHART
    if not size < job.result.n_units <= _MOST_PAGES * size:
        return {}
    units = list(dict.fromkeys(line.unit for line in job.result.forecasts))
    pages = [units[first : first + size] for first in range(0, len(units), size)]
    return {
        f"units_{number}": Chart(
            f"Forecasts for {' to '.join(dict.fromkeys(map(str, (page[0], page[-1]))))}",
            partial(figures.forecasts, job=job, units=page),
            detail=True,
        )
        for number, page in enumerate(pages, 1)
    }


def _of_units(job: Job, names: Sequence[str]) -> dict[str, Chart]:
    """Return the chart of the forecasts for the units named."""
    known = {
        str(unit): unit for unit in job.tables["forecasts"]["unit"].unique(maintain_order=True)
    }
    if len(names := list(dict.fromkeys(names))) > figures.UNITS_A_CHART:
        raise InputError(f"unit: a chart holds {figures.UNITS_A_CHART} units at most.")
    if unknown := [name for name in names if name not in known]:
        raise NotFoundError(
            f"This job has no forecast for {words.quoted(unknown)}. It has: {words.quoted(known)}."
        )
    draw = partial(figures.forecasts, job=job, units=[known[name] for name in names])
    caption = f"With {words.percent(job.spec.confidence)} intervals."
    return {"forecasts": Chart(_PAST_AND_FUTURE, draw, caption)}


def _of_drivers(parts: Mapping[str, Part]) -> dict[str, Part]:
    return {
        name: replace(part, title=f"Predictors: {part.title[0].lower()}{part.title[1:]}")
        for name, part in folded(parts, but=["term_weights"]).items()
    }


def _answer(job: Job) -> list[str]:
    result, labels = job.result, period_labels(job)[-job.spec.horizon :]
    when = labels[0] if len(labels) == 1 else f"{labels[0]} to {labels[-1]}"
    units = words.counted(job.tables["forecasts"]["unit"].n_unique(), "unit")
    where = "" if job.spec.unit is None else f" in {units}"
    sentences = [
        *_next_values(job),
        f"The forecasts for {when}{where} come from {METHODS_IN_WORDS[result.method]}.",
        *_track_record(job),
    ]
    if (coverage := result.backtest[result.method].coverage) is not None:
        sentences.append(
            f"Its {words.percent(job.spec.confidence)} intervals held {words.percent(coverage)} "
            "of the actual values."
        )
    if result.predictors and result.method == "auto":
        sentences += _predictors(job, result.predictors)
    if drivers := result.drivers:
        # The regression's own terms matter only where it made the forecasts.
        is_used = result.method in REGRESSIONS
        told = drivers.sentences[:4]
        sentences += told if is_used else takewhile(lambda s: "regression keeps" not in s, told)
        if is_used and drivers.removed_rows:
            removed = words.listing(drivers.removed_rows)
            sentences.append(f"That regression leaves out {removed}, as too influential.")
    return sentences


def _next_values(job: Job) -> list[str]:
    """Word a lone series' first and last forecasts, or the median unit's change."""
    result, forecasts = job.result, job.tables["forecasts"]
    response, labels = column_of(job.spec.response), period_labels(job)[-job.spec.horizon :]
    if result.n_units == 1:
        return [
            f"{_when(labels[line.step - 1])}, {response} is forecast at {words.number(line.value)}"
            + (
                "."
                if line.lower is None
                else f", between {words.number(line.lower)} and {words.number(line.upper)}."
            )
            for line in result.forecasts
            if line.step in (1, job.spec.horizon)
        ]
    # With seasons, the change since the last period would be mostly the season's.
    earlier = len(period_labels(job)) - job.spec.horizon - cycle_of(job)
    seasonal = cycle_of(job) > 1 and earlier >= 0
    before = pl.col("seasonal_naive" if seasonal else "last_value")

    def move(step: int) -> str | None:
        lines = forecasts.filter(before > 0, step=step)
        typical = lines.select((pl.col("value") / before - 1).median()).item()
        if result.loss != "ape" or typical is None:
            return None
        change = f"{'fall' if typical < 0 else 'rise'} by {words.percent(abs(typical))}"
        return change if abs(typical) > 1e-12 else "stay as it is"

    if (first := move(1)) is None:
        return []
    since = f", against {period_labels(job)[earlier]}" if seasonal else ""
    sentence = f"{_when(labels[0])}, {response} is forecast to {first} in the median unit{since}"
    if not seasonal and (last := move(job.spec.horizon)) not in (None, first):
        sentence += f", and by {labels[-1]} to {last} in all"
    return [f"{sentence}."]


def _predictors(job: Job, use: PredictorUse) -> list[str]:
    """Say which predictors were used, what they gained, and where their future values came from."""
    alone = job.result.n_units == 1
    if not use.used:
        ending = ", so none is used" if alone else " within a unit"
        return [f"Beside the trend and seasons, no predictor has a clear effect{ending}."]
    where = "" if alone else " within each unit"
    first = f"A regression{where} on {words.listing(use.used)} carries "
    first += f"{words.percent(use.weight)} of the weight"
    if (ratio := use.relative_error) is not None:
        change = f"{words.percent(abs(1 - ratio))} {'smaller' if ratio <= 1 else 'larger'}"
        first += f", and made the past errors {change}"
    sentences = [f"{first}."]
    given, forecast = ([t for t in use.used if t in terms] for terms in (use.given, use.forecast))
    if given:
        partly = " as far as it has them" if set(given) & set(forecast) else ""
        sentences.append(
            f"The future values of {words.listing(given)} are the table's{partly}, and the "
            "intervals take them as certain."
        )
    if forecast := [term for term in forecast if term not in given]:
        sentences.append(
            f"The future values of {words.listing(forecast)} are themselves forecast. If you know "
            "them, add rows that have them and no response."
        )
    return sentences


def _when(period: str) -> str:
    is_a_day = re.match(r"\d\d? [A-Z]", period)
    return f"{'On' if is_a_day else 'In'} {period}"


def _track_record(job: Job) -> list[str]:
    result = job.result
    sign = "%" if result.loss == "ape" else ""
    errors = {method: words.number(e) + sign for method, e in backtest_errors(job).items()}
    if (own := errors.pop(result.method, None)) is None:
        return []
    origins = words.counted(len(result.backtest[result.method].by_origin), "earlier period")
    against = ""
    if rival := next((method for method in errors if method in BASELINES), None):
        which = "the best other baseline" if result.method in BASELINES else "the best baseline"
        against = f", against {errors[rival]} for {which}, {METHODS_IN_WORDS[rival]}"
    mean = "in root mean square" if result.loss == "rmse" else "on average"
    return [f"Rerun from {origins}, it missed by {own} {mean}{against}."]
