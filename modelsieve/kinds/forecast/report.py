"""The report of a forecast."""

from collections.abc import Mapping
from dataclasses import replace

from modelsieve import words
from modelsieve.kinds.forecast import figures
from modelsieve.kinds.forecast.answer import answer
from modelsieve.kinds.forecast.presentation import Job
from modelsieve.kinds.forecast.tables import forecast_tables
from modelsieve.kinds.prune.report import prune_charts, prune_tables
from modelsieve.reports.base import Chart, Part, Report, folded
from modelsieve.schemas.terms import column_of


def report(job: Job) -> Report:
    result, confidence = job.result, words.percent(job.spec.confidence)
    tables = forecast_tables(job)
    charts = {
        "forecasts": Chart(
            "The past and the forecasts",
            lambda f: figures.forecasts(f, job),
            f"With {confidence} intervals.",
        ),
        "backtest": Chart("Each method's past error", lambda f: figures.backtest(f, job)),
        "backtest_by_origin": Chart(
            "Past errors over time",
            lambda f: figures.backtest_by_origin(f, job),
            "Beside the best baseline and the best other method. Each forecast was made from the "
            "data known at the time.",
        ),
    }
    if drivers := result.drivers:
        tables |= _of_drivers(prune_tables(drivers, job.tables))
        charts |= _of_drivers(prune_charts(drivers, job.tables, job.spec))
    rows = words.counted(result.n_periods, "period")
    if job.spec.unit is not None:
        rows = f"{words.counted(result.n_units, 'unit')} over {rows}"
    title = f"Forecasts of {column_of(job.spec.response)}"
    return Report(title, lambda: answer(job), tables, charts, rows)


def _of_drivers(parts: Mapping[str, Part]) -> dict[str, Part]:
    return {
        name: replace(part, title=f"Predictors: {part.title[0].lower()}{part.title[1:]}")
        for name, part in folded(parts, but=["term_weights"]).items()
    }
