"""A forecast's tables."""

from dataclasses import replace
from functools import partial

import polars as pl

from modelsieve import words
from modelsieve.kinds.forecast.presentation import (
    LOSS_NAMES,
    METHOD_NAMES,
    METHODS_IN_WORDS,
    Job,
    backtest_errors,
    cycle_of,
    period_labels,
)
from modelsieve.reports import frames
from modelsieve.reports.base import Column, Table, View
from modelsieve.reports.vocabulary import ESTIMATE, interval
from modelsieve.schemas.forecast import Accuracy, ForecastResult
from modelsieve.stats.panel.backtest import BASELINES, baselines

_MOST_STEPS_ACROSS = 12
_SCORES = [name for name in Accuracy.model_fields if name != "mase"]
_COLUMNS = {
    **{
        str(method): Column(
            name,
            f"{'A baseline:' if method in BASELINES else 'From'} {METHODS_IN_WORDS[method]}.",
            scale=ESTIMATE,
        )
        for method, name in METHOD_NAMES.items()
    },
    "without_predictors": Column(
        "Without predictors", "Combined, without each unit's own regression.", scale=ESTIMATE
    ),
    "lag": Column("Periods later", "How long the effect takes to come.", form="count"),
    "estimate": Column("Effect", "The change in the response when the term rises by 1."),
    "in_logs": Column("In logs", "Whether the effect is on the response's logarithm."),
    "method": Column("Method", names={str(code): name for code, name in METHOD_NAMES.items()}),
    "how": Column("It forecasts by"),
    "origin": Column("Last period known"),
    "period": Column("Period"),
    "period_name": Column("Period"),
    "step": Column("Periods ahead"),
    "value": Column("Forecast", scale=ESTIMATE),
    "actual": Column("Actual", scale=ESTIMATE),
    "n": Column("Forecasts", form="count"),
    "ape": Column(LOSS_NAMES["ape"], "The mean miss, in percent of the actual value."),
    "mae": Column(LOSS_NAMES["mae"], "The mean miss, in the response's unit."),
    "mase": Column("Scaled error", "The mean miss over the series' usual change (MASE)."),
    "relative_error": Column(
        "Against the best baseline", "The ratio of errors. Under 1 is better."
    ),
    "coverage": Column("Coverage", "How many actual values fell inside the intervals.", "percent"),
    "last_observed": Column("Last seen"),
    "influential": Column("Influential", "Whether the regression left this unit out."),
    "scored": Column("Scored", "Whether it counts in the backtest's errors."),
}


def forecast_tables(job: Job) -> dict[str, Table]:
    result, spec = job.result, job.spec
    unit = [] if spec.unit is None else ["unit"]
    columns = _COLUMNS | {"unit": Column(spec.unit or "Series")} | interval(spec.confidence)
    each = f"Each method's {LOSS_NAMES[result.loss].lower().replace(', %', ', in percent')}."
    other = "mae" if result.loss == "rmse" else "rmse"
    tables = {
        "forecasts": Table(
            "Forecasts",
            lambda: _forecasts(job),
            f"With {words.percent(spec.confidence)} intervals, beside what the baselines give.",
            view=partial(_answer_view, job),
        ),
        "backtest": Table(
            "How each method did in the past",
            lambda: frames.records(
                ({"method": method, **dict(score)} for method, score in result.backtest.items()),
                ["method", *_SCORES, "coverage", "relative_error", "mase"],
            ),
            "Each was rerun from earlier periods, on the data known then. The best comes first.",
            shown=["method", result.loss, "relative_error", "coverage", other, "mase", "n", "how"],
            view=partial(_ranked, job),
        ),
        "backtest_by_origin": Table(
            "Past errors, by the last period known",
            lambda: _broken_down(result, "origin"),
            each,
            view=partial(_methods_across, job),
            detail=True,
        ),
        "backtest_by_step": Table(
            "Past errors, by how far ahead",
            lambda: _broken_down(result, "step"),
            each,
            view=partial(_methods_across, job),
            detail=spec.horizon == 1,
        ),
        "backtest_forecasts": Table(
            "Every past forecast",
            lambda: job.tables["backtest_forecasts"],
            shown=[*unit, "origin", "period", "actual", result.method, "lower", "upper"],
            detail=True,
        ),
    }
    if result.predictors and result.predictors.used:
        tables["predictor_effects"] = Table(
            "The predictors' effects",
            lambda: job.tables["predictor_effects"],
            "Net of trend and seasons. In logs, 0.01 is about 1%. The standard errors do not allow "
            "for weak terms having been dropped.",
            shown=[*unit, "term", "lag", "estimate", "se", "in_logs"],
            detail=result.n_units > 1,
        )
    if result.skipped:
        tables["skipped"] = Table("Units with no forecast", lambda: frames.records(result.skipped))
    return {name: replace(table, columns=columns) for name, table in tables.items()}


def _forecasts(job: Job) -> pl.DataFrame:
    forecasts, labels = job.tables["forecasts"], period_labels(job)[-job.spec.horizon :]
    return forecasts.with_columns(period_name=labels.gather(forecasts["step"] - 1))


def _answer_view(job: Job, lines: pl.DataFrame) -> View:
    """Lay the forecasts out with a line per unit and a column per period, if both are several."""
    others = [method for method in baselines(cycle_of(job)) if method != job.result.method]
    if job.result.n_units == 1 or not 1 < job.spec.horizon <= _MOST_STEPS_ACROSS:
        names = ["unit", "period_name", "value", "lower", "upper", "without_predictors", *others]
        return View(lines.select(name for name in names if name in lines))
    units, columns = lines.select("unit").unique(maintain_order=True), {}
    labels = period_labels(job)[-job.spec.horizon :]
    for name in ("value", "lower", "upper", *others):
        for step, label in enumerate(labels[:1] if name == "last_value" else labels, 1):
            own = lines.filter(step=step).select("unit", pl.col(name).alias(f"{name} {step}"))
            units = units.join(own, on="unit", how="left", maintain_order="left")
            columns[f"{name} {step}"] = _across(name, step, label)
    return View(units, columns)


def _across(name: str, step: int, label: str) -> Column:
    if name == "last_value":
        return _COLUMNS[name]
    if name in BASELINES:
        return replace(_COLUMNS[name], heading=label, group=_COLUMNS[name].heading)
    beneath = (f"lower {step}", f"upper {step}") if name == "value" else ()
    return Column(
        label, "Its interval stands beneath it.", group="Forecast", beneath=beneath, scale=ESTIMATE
    )


def _ranked(job: Job, scores: pl.DataFrame) -> View:
    methods = list(backtest_errors(job))
    ranked = pl.DataFrame(
        {"method": methods, "how": [METHODS_IN_WORDS[method] for method in methods]},
        dict.fromkeys(["method", "how"], pl.String),
    )
    return View(ranked.join(scores, on="method", maintain_order="left"))


def _broken_down(result: ForecastResult, key: str) -> pl.DataFrame:
    lines = (
        {"method": method, **dict(line)}
        for method, score in result.backtest.items()
        for line in getattr(score, f"by_{key}")
    )
    return frames.records(lines, ["method", key, *_SCORES, *["coverage"] * (key == "step"), "mase"])


def _methods_across(job: Job, lines: pl.DataFrame) -> View:
    key = lines.columns[1]
    errors = lines.pivot("method", index=key, values=job.result.loss)
    methods = [method for method in backtest_errors(job) if method in errors]
    return View(errors.select(key, *methods))
