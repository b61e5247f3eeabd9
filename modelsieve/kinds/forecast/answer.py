"""A forecast's answer in sentences."""

import polars as pl

from modelsieve import words
from modelsieve.kinds.forecast.presentation import Job, backtest_errors, cycle_of, period_labels
from modelsieve.schemas.terms import column_of

_BASELINES = {
    "seasonal_naive": "repeating the latest value of the same season",
    "last_value": "repeating the last value",
    "drift": "carrying on the latest growth",
}


def answer(job: Job) -> list[str]:
    result, labels = job.result, period_labels(job)[-job.spec.horizon :]
    when = labels[0] if len(labels) == 1 else f"{labels[0]} to {labels[-1]}"
    units = words.counted(job.tables["forecasts"]["unit"].n_unique(), "unit")
    where = "" if job.spec.unit is None else f" in {units}"
    sentences = [
        *_next_values(job),
        f"The method {result.method} gives forecasts for {when}{where}.",
        *_record(job),
    ]
    if (coverage := result.backtest[result.method].coverage) is not None:
        sentences.append(
            f"Its {words.percent(job.spec.confidence)} intervals held {words.percent(coverage)} "
            "of the actual values."
        )
    if drivers := result.drivers:
        sentences += drivers.sentences[:4]
        if drivers.removed_rows:
            removed = words.listing(drivers.removed_rows)
            sentences.append(f"That regression leaves out {removed}, as too influential.")
    return sentences


def _next_values(job: Job) -> list[str]:
    """A lone series' first and last forecasts, or the median unit's change."""
    result, forecasts = job.result, job.tables["forecasts"]
    response, labels = column_of(job.spec.response), period_labels(job)[-job.spec.horizon :]
    if result.n_units == 1:
        return [
            f"In {labels[line.step - 1]}, {response} is forecast at {words.number(line.value)}"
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
    change = forecasts.filter(before > 0, step=1).select((pl.col("value") / before - 1).median())
    if result.loss != "ape" or (typical := change.item()) is None:
        return []
    move = f"{'fall' if typical < 0 else 'rise'} by {words.percent(abs(typical))}"
    move = move if abs(typical) > 1e-12 else "stay as it is"
    since = f", against {period_labels(job)[earlier]}" if seasonal else ""
    return [f"In {labels[0]}, {response} is forecast to {move} in the median unit{since}."]


def _record(job: Job) -> list[str]:
    result = job.result
    sign = "%" if result.loss == "ape" else ""
    errors = {method: words.number(e) + sign for method, e in backtest_errors(job).items()}
    if (own := errors.pop(result.method, None)) is None:
        return []
    origins = words.counted(len(result.backtest[result.method].by_origin), "earlier origin")
    naive = [f"{e} for {_BASELINES[m]} ({m})" for m, e in errors.items() if m in _BASELINES]
    against = f", against {words.listing(naive)}" if naive else ""
    return [f"Rerun from {origins}, it missed by {own} on average{against}."]
