"""The `forecast` job."""

from collections import Counter
from functools import partial

import numpy as np
import polars as pl

from modelsieve.design import build_design, check_terms
from modelsieve.errors import InputError
from modelsieve.kinds.base import Cost, Kind, Outcome, Prepared
from modelsieve.kinds.fit import check_width
from modelsieve.kinds.forecast.drivers import drivers
from modelsieve.kinds.forecast.forecasts import forecast_tables, forecast_warnings, skipped_units
from modelsieve.kinds.forecast.panel import LEAST_PERIODS, Panel, read_panel
from modelsieve.kinds.forecast.report import report
from modelsieve.kinds.forecast.scores import accuracy, backtest_table, backtest_warnings
from modelsieve.schemas.forecast import Forecast, ForecastResult, ForecastSpec
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.terms import Log, Term, column_of, label, parts
from modelsieve.stats.kernel import Progress
from modelsieve.stats.linear.prune import MIN_ROWS
from modelsieve.stats.panel.backtest import backtest
from modelsieve.stats.panel.regression import usable
from modelsieve.tables.columns import find_column, require_numeric
from modelsieve.tables.reshaping import period_columns
from modelsieve.words import listing

MOST_FORECASTS = 50_000


def check(spec: ForecastSpec, table: pl.DataFrame, limits: Limits) -> ForecastSpec:
    _refuse_wide(spec, table)
    unit, period = find_column(table, spec.unit, "unit"), find_column(table, spec.period, "period")
    names = unit if spec.label is None else find_column(table, spec.label, "label")
    target = require_numeric(find_column(table, column_of(spec.response), "response"), "response")
    if len({unit.name, period.name, target.name}) < 3:
        raise InputError("unit: `unit`, `period` and `response` must be three different columns.")
    response = target.name if isinstance(spec.response, str) else Log(log=target.name)
    _check_term(table, response, limits, "response")
    predictors = spec.predictors
    if predictors is None:
        taken = (unit.name, period.name, target.name, names.name)
        others = (c for c in table if c.name not in taken)
        predictors = [c.name for c in others if c.dtype.is_numeric() and c.count() > 1]
        if len(predictors) > 1_000:
            raise InputError("predictors: the table has over 1,000 numeric columns. Name some.")
    predictors = [
        _check_term(table, t, limits, f"predictors[{i}]") for i, t in enumerate(predictors)
    ]
    for name, count in Counter(map(label, predictors)).most_common(1):
        if count > 1:
            raise InputError(f"predictors: {name!r} is there twice. List it once.")
    if unit.name in (column_of(part) for term in predictors for part in parts(term)):
        raise InputError(f"predictors: {unit.name!r} is the unit. Leave it out.")
    filled = {"unit": unit.name, "period": period.name, "label": names.name, "response": response}
    spec = spec.model_copy(update={**filled, "predictors": predictors})

    panel = read_panel(spec, table)
    check_width(build_design(table, None, predictors))
    panel.period(len(panel.rows) - 1 + spec.horizon)
    if spec.horizon > panel.n_periods - 2:
        raise InputError(
            f"horizon: {panel.n_periods} periods with a response can backtest a horizon of "
            f"{panel.n_periods - 2} at most, not {spec.horizon}."
        )
    if spec.method in ("regression", "common_residual"):
        _check_regression(panel)
    return spec


def _refuse_wide(spec: ForecastSpec, table: pl.DataFrame) -> None:
    """A yearbook's table has its periods in the header, and no column for `period` to name."""
    try:
        period = find_column(table, spec.period, "period").name
    except InputError:
        period = None
    dated = [column.name for column in period_columns(table.get_columns())]
    if len(dated) >= LEAST_PERIODS and period in (None, *dated):
        raise InputError(
            f"period: {spec.period!r} is no column of periods. The table has a column for each "
            f"({listing(dated, 3)}), and a forecast needs a row for each unit and period. Reshape "
            f"it first: POST {{}} to /v1/datasets/{spec.dataset}/reshape."
        )


def _check_term(table: pl.DataFrame, term: Term, limits: Limits, field: str) -> Term:
    """Each term alone, since a panel with gaps may have no row that is complete in all."""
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
                f"{panel.period(origin - 1)} and a row in {panel.period(origin - 1 - lag)}. "
                "Use auto, which needs neither."
            )


def cost(spec: ForecastSpec, table: pl.DataFrame) -> Cost:
    periods, units = (table.get_column(name).n_unique() for name in (spec.period, spec.unit))
    p = build_design(table, None, spec.predictors).n_columns
    cells, width = periods * units, 2 * p + 12
    origin = 7e-4 + 4e-5 * p + 2e-10 * width**3 + units * (2.5e-6 + 5e-8 * p + 1e-10 * width**2)
    seconds = 0.015 + spec.horizon * periods * origin + cells * (1e-6 + 1.5e-7 * p)
    return Cost(seconds, 1e8 + cells * (400.0 + 40 * p + 500 * spec.horizon) + 100 * width**2)


def run(spec: ForecastSpec, table: pl.DataFrame, progress: Progress) -> Outcome[ForecastResult]:
    panel = read_panel(spec, table)
    y, cycle = panel.y, panel.periods.cycle
    test = backtest(y, panel.x, panel.recipe, spec.horizon, cycle, spec.confidence, progress)
    found = test.equation and drivers(panel, test.equation, lambda *_: progress(96, 100))
    progress(98, 100)
    cells, same_cells = test.scored(y, spec.origins)
    loss = "mae" if (y <= 0).any() else "ape"
    scores = accuracy(panel, test, cells, loss, progress)
    tables = forecast_tables(panel, test)
    forecasts = tables["forecasts"]
    result = ForecastResult(
        method=spec.method,
        origin=panel.period(len(y) - 1),
        n_units=len(panel.units),
        n_periods=panel.n_periods,
        forecasts=forecasts.select(*Forecast.model_fields).head(MOST_FORECASTS).to_dicts(),
        skipped=skipped_units(panel, test),
        loss=loss,
        backtest=scores,
        drivers=found and found.result,
    )
    progress(99, 100)
    warnings = backtest_warnings(spec.method, scores, loss, same_cells)
    if zeros := np.count_nonzero(cells[0] & (test.actual == 0)):
        warnings.append(
            f"APE is null where an actual value is zero; its means leave out {zeros:,} such."
        )
    warnings += forecast_warnings(result, forecasts)
    if found:
        warnings += found.warnings
        tables |= found.tables
    return Outcome(
        result, warnings, tables | {"backtest_forecasts": backtest_table(panel, test, cells)}
    )


def prepare(
    spec: ForecastSpec, table: pl.DataFrame, limits: Limits
) -> Prepared[ForecastSpec, ForecastResult]:
    spec = check(spec, table, limits)
    return Prepared(spec, cost(spec, table), partial(run, spec, table))


KIND = Kind(
    spec=ForecastSpec,
    result=ForecastResult,
    example={
        "kind": "forecast",
        "dataset": "example-states",
        "unit": "state",
        "period": "year",
        "response": "gsp",
        "predictors": ["hwy", "water", "util", "pc", "emp", "unemp"],
        "horizon": 2,
    },
    prepare=prepare,
    report=report,
)
