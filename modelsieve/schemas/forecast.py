"""These are the spec and the result of `forecast`."""

from typing import Literal

from modelsieve.options import ForecastMethod
from modelsieve.schemas.base import DatasetSpec, Number, Result
from modelsieve.schemas.forms import ANY, NUMBERS, UNDATED, option
from modelsieve.schemas.indicators import Label
from modelsieve.schemas.prune import PruneOptions, Pruning
from modelsieve.schemas.terms import ColumnName, NumericResponse, Term

Loss = Literal["ape", "mae", "rmse"]


class ForecastSpec(PruneOptions, DatasetSpec):
    """Forecast a series or each unit of a panel, find the lagged variables that go with the
    response, and backtest the methods from every earlier period."""

    kind: Literal["forecast"]
    unit: ColumnName | None = option(
        "Unit", None, columns=ANY, group="main", unset="None: one series"
    )
    """The column of units, such as provinces or stores. With none, the rows are one series."""
    period: ColumnName = option("Period", columns=ANY)
    """The column of periods: whole numbers, dates, or text such as 2019Q3, 2019-03 or 2019年.
    A year and a column named as its quarter, month or week are joined: name either."""
    response: NumericResponse = option("Response", columns=NUMBERS)
    """The numeric column to forecast. `{"log": ...}` makes the regressions take its logarithm;
    forecasts are on the column's own scale either way."""
    predictors: list[Term] | None = option(
        "Predictors",
        None,
        max_length=1_000,
        columns=UNDATED,
        group="main",
        unset="Every suitable column",
    )
    """The terms that may help. Their future values are read from rows after the last response, and
    are forecast where there are none. By default every other numeric column, or for one series
    those with future values. `ets`, `theta` and `seasonal_naive` use none."""
    label: ColumnName | None = option(
        "Row names", None, columns=ANY, group="Rows", unset="The unit"
    )
    """As in `prune`, the column that names the rows of `drivers`. By default the `unit`."""
    horizon: int = option("Periods ahead", 1, ge=1, le=120, group="main")
    """Forecast each of this many periods after the last one with a response."""
    season_length: int | None = option(
        "Periods in a cycle of seasons", None, ge=1, le=100_000, group="main", unset="Automatic"
    )
    """The periods in a cycle of seasons, or 1 for none. By default the calendar's: 12 for months,
    7 for days. Where periods are only counted, it is looked for in the response."""
    method: ForecastMethod = option(
        "Method",
        "auto",
        group="main",
        labels={
            "ets": "Exponential smoothing",
            "common_residual": "Regression with each unit's residuals",
            "seasonal_naive": "Same season of the last cycle",
        },
    )
    """`auto` combines each unit's own trend and seasons with the panel's, and with the
    predictors. `ets` (exponential smoothing) and `theta` see one unit's response at a time.
    `regression` is a pruned regression of levels on lagged predictors, and `common_residual` adds
    each unit's residuals to it. `last_value`, `drift` and `seasonal_naive` are the baselines."""
    confidence: float = option("Confidence level", 0.95, ge=0.5, le=0.999, group="Uncertainty")
    """The coverage of the intervals."""
    origins: int | None = option(
        "Origins to backtest from", None, ge=1, le=1_000_000, group="Validation", unset="All"
    )
    """Score the backtest on this many of the latest origins. Null is all of them."""


class Forecast(Result):
    unit: Label | None
    """The unit, as in its column. Null if the spec names no `unit`."""
    period: Label
    """The period forecast, written as its column writes periods."""
    step: int
    """How many periods after `origin` that is."""
    value: float
    """The forecast: a median where it was made in logs, and a mean for an intermittent unit."""
    lower: Number
    """The lower end of the interval, from the method's errors in the backtest."""
    upper: Number
    """Its upper end. No interval is narrower than that of an earlier step."""
    last_observed: Label | None
    """The unit's latest period with a response."""
    influential: bool
    """Whether the regression removed this unit for its Cook's distance."""


class Skipped(Result):
    """A unit with no forecast for at least one step."""

    unit: Label | None
    """The unit."""
    reason: str
    """What it lacks."""


class Accuracy(Result):
    n: int
    """The forecasts scored."""
    ape: Number
    """The mean absolute error in percent of the actual value, over those that are not zero."""
    mae: Number
    """The mean absolute error."""
    rmse: Number
    """The root mean squared error."""
    mase: Number = None
    """The mean absolute error, each over its unit's mean absolute change in `season_length`."""


class OriginAccuracy(Accuracy):
    origin: Label
    """The last period known to these forecasts."""


class PooledAccuracy(Accuracy):
    coverage: Number
    """The share of actual values inside the interval that would have been given at the time."""


class StepAccuracy(PooledAccuracy):
    step: int
    """How many periods ahead these forecasts were."""


class MethodAccuracy(PooledAccuracy):
    relative_error: Number
    """The error by `loss` over the best baseline's on the same forecasts. Under 1 beats all."""
    by_origin: list[OriginAccuracy]
    """The same for each origin."""
    by_step: list[StepAccuracy]
    """The same for each step ahead."""


class Drivers(Pruning):
    """The pruned regression of the response in `period` on the predictors one period earlier."""

    period: Label
    """The response's period."""
    predictor_period: Label
    """The predictors' period."""
    left_out: list[str]
    """Terms with too many missing values to take part."""
    residual_correlation: Number
    """Of the equation's residuals in `period` and in the period after it."""
    residual_weights: list[float]
    """What `common_residual` multiplies those two residuals by."""
    sentences: list[str]
    """What the equation says."""


class PredictorUse(Result):
    """Each unit's own regression in `auto`. Table `predictor_effects` has its slopes."""

    used: list[str]
    """The terms that it keeps, in any unit."""
    given: list[str]
    """The terms with future values in the table. The intervals take those as certain."""
    forecast: list[str]
    """The terms whose future values were forecast. A term that is partly given is in both."""
    weight: float
    """Its share in the forecasts, from 0 to 1, averaged over units and steps."""
    relative_error: Number
    """`auto`'s error in the backtest over what it would be without it. Under 1, it helps."""


class ForecastResult(Result):
    method: ForecastMethod
    """The method behind `forecasts`."""
    origin: Label
    """The last period with a response."""
    n_units: int
    """The units in the table."""
    n_periods: int
    """The periods with a response."""
    forecasts: list[Forecast]
    """By unit, then period. At most the first 50,000; table `forecasts` has all."""
    skipped: list[Skipped]
    """The units that this method cannot forecast."""
    loss: Loss
    """What methods are compared by: APE if the response is always positive, and RMSE if most
    units are intermittent."""
    baseline: ForecastMethod | None = None
    """The baseline with the least error in the backtest, which `method` is judged against."""
    backtest: dict[ForecastMethod, MethodAccuracy]
    """Each method's errors when rerun from each earlier origin, on the data known then.
    A job for `ets`, `theta` or `seasonal_naive` has only that method and the baselines."""
    drivers: Drivers | None
    """Null if the latest periods or the units are too few for a regression, or if the method is
    `ets`, `theta` or `seasonal_naive`."""
    predictors: PredictorUse | None = None
    """Null if no unit had a regression of its own."""
