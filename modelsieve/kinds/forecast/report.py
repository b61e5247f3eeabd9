"""The report of a forecast."""

from dataclasses import replace

import polars as pl

from modelsieve import words
from modelsieve.kinds.forecast import figures
from modelsieve.kinds.forecast.answer import answer
from modelsieve.kinds.forecast.presentation import (
    LOSS_NAMES,
    METHOD_NAMES,
    Job,
    cycle_of,
    period_labels,
)
from modelsieve.kinds.prune.report import prune_charts, prune_tables
from modelsieve.reports import frames
from modelsieve.reports.base import Chart, Report, Table
from modelsieve.schemas.forecast import Accuracy, ForecastResult
from modelsieve.schemas.terms import column_of

MOST_ROWS = 10_000
"""The page holds every forecast, up to this many."""

_SCORES = [name for name in Accuracy.model_fields if name != "mase"]
_HEADINGS: dict[str, str] = {
    **{str(method): name for method, name in METHOD_NAMES.items()},
    **LOSS_NAMES,
    "method": "Method",
    "origin": "Made in",
    "period": "Period",
    "period_name": "Period",
    "step": "Steps ahead",
    "value": "Forecast",
    "actual": "Actual",
    "n": "Forecasts",
    "rmse": "RMSE",
    "mase": "Scaled error",
    "coverage": "Coverage",
    "relative_error": "Over best baseline",
    "reason": "Reason",
}


def report(job: Job) -> Report:
    result, confidence = job.result, words.percent(job.spec.confidence)
    tables = _tables(job, confidence)
    charts = {
        "forecasts": Chart(
            "Forecasts", lambda f: figures.forecasts(f, job), f"With {confidence} intervals."
        ),
        "backtest": Chart(
            "Error of each method in the backtest", lambda f: figures.backtest(f, job)
        ),
        "backtest_by_origin": Chart(
            "Error by origin",
            lambda f: figures.backtest_by_origin(f, job),
            "Beside the best baseline and the best other method. Each forecast was made from the "
            "data known at its origin.",
        ),
    }
    if drivers := result.drivers:
        for name, table in prune_tables(drivers, job.tables).items():
            tables[name] = replace(table, title=f"Drivers: {_lower(table.title)}")
        for name, chart in prune_charts(drivers, job.tables, job.spec).items():
            charts[name] = replace(chart, title=f"Drivers: {_lower(chart.title)}")
    title = f"Forecasts of {column_of(job.spec.response)}"
    return Report(title, lambda: answer(job), tables, charts)


def _tables(job: Job, confidence: str) -> dict[str, Table]:
    result, unit = job.result, [] if job.spec.unit is None else ["unit"]
    headings = _HEADINGS | {
        "unit": "Unit",
        "lower": f"Lower {confidence}",
        "upper": f"Upper {confidence}",
    }
    naive = [*["seasonal_naive"] * (cycle_of(job) > 1), "last_value", "drift"]
    tables = {
        "forecasts": Table(
            "Forecasts",
            lambda: _forecasts(job),
            f"By {result.method}, beside the baselines. The download has every method.",
            shown=[*unit, "period_name", "value", "lower", "upper", *naive],
            most_rows=MOST_ROWS,
        ),
        "backtest": Table(
            "Backtest",
            lambda: frames.records(
                ({"method": method, **dict(score)} for method, score in result.backtest.items()),
                ["method", *_SCORES, "coverage", "relative_error", "mase"],
            ),
            f"Coverage is the share of actual values inside the {confidence} intervals. A ratio "
            "under 1 beats every baseline.",
        ),
        "backtest_by_origin": Table("Backtest by origin", lambda: _broken_down(result, "origin")),
        "backtest_by_step": Table("Backtest by step ahead", lambda: _broken_down(result, "step")),
        "backtest_forecasts": Table(
            "Every forecast of the backtest",
            lambda: job.tables["backtest_forecasts"],
            f"The interval is that of {result.method}. The download has every method.",
            shown=[*unit, "origin", "period", "actual", result.method, "lower", "upper"],
        ),
    }
    if result.skipped:
        tables["skipped"] = Table("Units with no forecast", lambda: frames.records(result.skipped))
    return {name: replace(table, headings=headings) for name, table in tables.items()}


def _forecasts(job: Job) -> pl.DataFrame:
    forecasts, labels = job.tables["forecasts"], period_labels(job)[-job.spec.horizon :]
    return forecasts.with_columns(period_name=labels.gather(forecasts["step"] - 1))


def _broken_down(result: ForecastResult, key: str) -> pl.DataFrame:
    lines = (
        {"method": method, **dict(line)}
        for method, score in result.backtest.items()
        for line in getattr(score, f"by_{key}")
    )
    return frames.records(lines, ["method", key, *_SCORES, *["coverage"] * (key == "step"), "mase"])


def _lower(title: str) -> str:
    return title if title.startswith("Cook") or title[1:2] == "-" else title[0].lower() + title[1:]
