"""What the sentences, tables and charts of a forecast's report have in common."""

import polars as pl

from modelsieve.kinds.base import Finished
from modelsieve.options import ForecastMethod
from modelsieve.schemas.forecast import ForecastResult, ForecastSpec

Job = Finished[ForecastSpec, ForecastResult]

METHOD_NAMES: dict[ForecastMethod, str] = {
    "auto": "Combined",
    "regression": "Regression",
    "common_residual": "Common residual",
    "last_value": "Last value",
    "drift": "Drift",
    "seasonal_naive": "Seasonal naive",
    "ets": "Exponential smoothing",
    "theta": "Theta",
}
METHODS_IN_WORDS: dict[ForecastMethod, str] = {
    "auto": "combining several methods' trends and seasons",
    "regression": "a regression on the previous period's predictors",
    "common_residual": "a regression, with each unit's own residuals added",
    "last_value": "repeating the last value",
    "drift": "carrying on the latest growth",
    "seasonal_naive": "repeating the latest value of the same season",
    "ets": "exponential smoothing (ETS)",
    "theta": "the theta method, which is smoothing with half the trend",
}
LOSS_NAMES = {
    "ape": "Mean error, %",
    "mae": "Mean absolute error",
    "rmse": "Root mean squared error",
}


def period_labels(job: Job) -> pl.Series:
    """Return every period as people write it, on to the last one forecast."""
    periods = job.tables["_periods"]
    return periods.get_column("label", default=periods["period"].cast(pl.String))


def cycle_of(job: Job) -> int:
    """Return the season's length, which is 1 in jobs stored before there were seasonal methods."""
    return job.spec.season_length or 1


def charted_periods(horizon: int, cycle: int) -> int:
    """Return how many of the past periods a chart shows."""
    return max(48, 2 * horizon, 2 * cycle)


def backtest_errors(job: Job) -> dict[ForecastMethod, float]:
    """Return each scored method's loss, least first. The seasonal naive needs seasons to count."""
    result = job.result
    errors = {
        method: error
        for method, score in result.backtest.items()
        if (error := getattr(score, result.loss)) is not None
        and (method != "seasonal_naive" or cycle_of(job) > 1 or method == result.method)
    }
    return dict(sorted(errors.items(), key=lambda item: item[1]))
