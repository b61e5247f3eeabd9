"""Checks a `forecast` spec against its table, and prices the job."""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from modelsieve.design import build_design, check_terms
from modelsieve.errors import InputError
from modelsieve.kinds.base import Cost, Prepared
from modelsieve.kinds.fit.preparation import check_width
from modelsieve.kinds.forecast.outcome import run
from modelsieve.kinds.forecast.panel import LEAST_PERIODS, Panel, calendar_parts, read_panel
from modelsieve.schemas.forecast import ForecastResult, ForecastSpec
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.terms import Log, Term, column_of, label, parts
from modelsieve.stats.linear.prune import MIN_ROWS
from modelsieve.stats.panel.backtest import REGRESSIONS, STANDALONE
from modelsieve.stats.panel.predictors import n_lags
from modelsieve.stats.panel.regression import usable
from modelsieve.stats.panel.smoothing import filtered_cycle
from modelsieve.tables.columns import find_column, require_numeric
from modelsieve.tables.wide import period_columns
from modelsieve.words import listing

MOST_PREDICTORS = 1_000


def prepare(
    spec: ForecastSpec, table: pl.DataFrame, limits: Limits
) -> Prepared[ForecastSpec, ForecastResult]:
    _refuse_wide(spec, table)
    spec = _filled(spec, table, limits)
    panel = read_panel(spec, table)
    if spec.predictors is None:
        spec = spec.model_copy(update={"predictors": _default_predictors(panel, limits)})
        panel = replace(panel, spec=spec)
    check_width(build_design(table, None, spec.predictors))
    panel.period(len(panel.rows) - 1 + spec.horizon)  # Refuses a horizon past the calendar's end.
    if spec.horizon > panel.n_periods - 2:
        raise InputError(
            f"horizon: {panel.n_periods} periods with a response can backtest a horizon of "
            f"{panel.n_periods - 2} at most, not {spec.horizon}."
        )
    if spec.method in REGRESSIONS:
        _check_regression(panel)
    spec = spec.model_copy(update={"season_length": panel.cycle})
    return Prepared(spec, _cost(panel), partial(run, panel))


def _cost(panel: Panel) -> Cost:
    """Price a job by its cells. Work follows the axis of periods, so empty ones count too."""
    (periods, units), steps = panel.y.shape, panel.spec.horizon
    columns = panel.encoding.n_columns
    lags = len(panel.own_columns) * n_lags(len(panel.own_columns))
    filtering = 2e-5 + 2e-7 * lags * (lags + filtered_cycle(panel.cycle))
    # Each period and step has a pruned regression across the units.
    prunes = units >= MIN_ROWS and panel.spec.method not in STANDALONE
    pruning = steps * (2e-4 + 2e-5 * columns) if prunes else 0.0
    departures = 5e-6 * steps if panel.calendar.week else 0.0
    seconds = periods * (units * (filtering + 1e-6 * steps) + pruning + departures)
    per_cell = 600 + 400 * steps + 40 * columns + 150 * lags
    return Cost(seconds, 1e8 + periods * units * per_cell + 400 * columns**2)


def _filled(spec: ForecastSpec, table: pl.DataFrame, limits: Limits) -> ForecastSpec:
    """Return the spec with its columns spelled as the table spells them."""
    unit = None if spec.unit is None else find_column(table, spec.unit, "unit").name
    period = find_column(table, spec.period, "period").name
    names = unit if spec.label is None else find_column(table, spec.label, "label").name
    target = require_numeric(find_column(table, column_of(spec.response), "response"), "response")
    if len({unit, period, target.name}) < 3:
        raise InputError(
            "response: `period` and `response` must be different columns."
            if unit is None
            else "unit: `unit`, `period` and `response` must be three different columns."
        )
    response = target.name if isinstance(spec.response, str) else Log(log=target.name)
    _check_term(table, response, limits, "response")
    filled = {"unit": unit, "period": period, "label": names, "response": response}
    predictors = spec.predictors and _checked(spec.predictors, unit, table, limits)
    return spec.model_copy(update={**filled, "predictors": predictors})


def _checked(
    terms: list[Term], unit: str | None, table: pl.DataFrame, limits: Limits
) -> list[Term]:
    predictors = [_check_term(table, t, limits, f"predictors[{i}]") for i, t in enumerate(terms)]
    for name, count in Counter(map(label, predictors)).most_common(1):
        if count > 1:
            raise InputError(f"predictors: {name!r} is there twice. List it once.")
    if any(column_of(part) == unit for term in predictors for part in parts(term)):
        raise InputError(f"predictors: {unit!r} is the unit. Leave it out.")
    return predictors


def _default_predictors(panel: Panel, limits: Limits) -> list[Term]:
    """Return the other numeric columns. For a lone series they must go on after its response."""
    spec, table = panel.spec, panel.table
    if spec.method in STANDALONE:
        return []
    taken = {spec.unit, spec.period, column_of(spec.response), spec.label}
    taken |= {part.name for part in calendar_parts(table, spec.period).values()}
    columns = [c for c in table if c.name not in taken and c.dtype.is_numeric() and c.count() > 1]
    if spec.unit is None:
        columns = [
            c for c in columns if c.gather(panel.future_rows[panel.future_rows >= 0]).count()
        ]
    if len(columns) > MOST_PREDICTORS:
        raise InputError(
            f"predictors: the table has over {MOST_PREDICTORS:,} numeric columns. Name some."
        )
    return _checked([column.name for column in columns], spec.unit, table, limits)


def _refuse_wide(spec: ForecastSpec, table: pl.DataFrame) -> None:
    """Refuse a yearbook's table, which has its periods in the header and none in a column."""
    try:
        period = find_column(table, spec.period, "period").name
    except InputError:
        period = None
    dated = [column.name for column in period_columns(table.get_columns())]
    if len(dated) >= LEAST_PERIODS and period in (None, *dated):
        raise InputError.offering(
            f"period: {spec.period!r} is no column of periods. The table has a column for each "
            f"({listing(dated, 3)}), and a forecast needs a row for each unit and period.",
            f"Reshape it first: POST {{}} to /v1/datasets/{spec.dataset}/reshape.",
            route="reshape",
        )


def _check_term(table: pl.DataFrame, term: Term, limits: Limits, field: str) -> Term:
    """Check one term alone, since a panel with gaps may have no row that is complete in all."""
    try:
        return check_terms(table, [term], limits, field)[0][0]
    except InputError as error:
        raise type(error)(str(error).replace(f"{field}[0]", field, 1)) from None


def _check_regression(panel: Panel) -> None:
    origin = len(panel.rows) - 1
    known = np.where(panel.rows < 0, np.nan, 0.0)[:, :, None]
    for lag in range(1, panel.spec.horizon + 1):
        if usable(panel.y, known, np.zeros(1, np.int64), origin, lag) is None:
            raise InputError(
                f"method: {panel.spec.method} needs {MIN_ROWS} units with a response in "
                f"{panel.label(origin - 1)} and a row in {panel.label(origin - 1 - lag)}. "
                "Use auto, which needs neither."
            )
