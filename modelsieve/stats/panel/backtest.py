"""The methods' forecasts from every origin, and what followed them."""

from dataclasses import dataclass
from typing import NamedTuple, get_args

import numpy as np

from modelsieve.options import ForecastMethod
from modelsieve.stats.kernel import Bools, Floats, Ints, Progress
from modelsieve.stats.panel.auto import auto_and_parts, ets, theta
from modelsieve.stats.panel.baselines import drift, last_value, seasonal_naive
from modelsieve.stats.panel.calendar import Calendar
from modelsieve.stats.panel.history import filled, lagged, latest, led
from modelsieve.stats.panel.holidays import holiday_factors, with_holidays
from modelsieve.stats.panel.predictors import WithPredictors, with_predictors
from modelsieve.stats.panel.regression import Equation, Recipe, regression_forecasts
from modelsieve.stats.panel.unusual import Unusual, find_unusual
from modelsieve.stats.progress import stages

METHODS: tuple[ForecastMethod, ...] = get_args(ForecastMethod)
BASELINES: tuple[ForecastMethod, ...] = ("seasonal_naive", "last_value", "drift")
REGRESSIONS: tuple[ForecastMethod, ...] = ("regression", "common_residual")
STANDALONE: tuple[ForecastMethod, ...] = ("seasonal_naive", "ets", "theta")
"""These see only a unit's own response. A job for one runs no others but the baselines."""


def baselines(cycle: int) -> tuple[ForecastMethod, ...]:
    """Return the methods that any other must beat."""
    return BASELINES if cycle > 1 else BASELINES[1:]


class PanelData(NamedTuple):
    """PanelData holds what a forecast is made from.

    `y` is (periods, units), with a value in its last period, and `x` has columns too. `future` goes
    on from `x` for each step to forecast, and is NaN where it is not given. Each unit's own
    regression tries the `own_columns`.
    """

    y: Floats
    x: Floats
    future: Floats
    own_columns: Ints
    calendar: Calendar
    recipe: Recipe


@dataclass(frozen=True)
class Backtest:
    """A Backtest holds each method's forecasts as (steps, origins, units), NaN where it has none.

    The last origin holds the forecasts proper, and `equation` is its regression at a lag of 1.
    `actual` is what each forecast was of, if its unit had a value at the origin too and that origin
    needed no hindsight. `seasoned` says that the unit was a whole cycle old, and had been seen in
    the season forecast. `holidays` marks (periods, units), on to the last period forecast.
    """

    value: dict[ForecastMethod, Floats]
    actual: Floats
    seasoned: Bools
    equation: Equation | None
    predictors: WithPredictors | None
    unusual: Unusual
    holidays: Bools

    def columns(self) -> dict[str, Floats]:
        """Return each method's forecasts, and `auto`'s without its units' own regressions."""
        columns = {str(method): value for method, value in self.value.items()}
        if self.predictors:
            columns["without_predictors"] = self.predictors.without
        return columns

    def scored(self, origins: int | None) -> tuple[dict[ForecastMethod, Bools], bool]:
        """Return each method's forecasts to score, and whether they are the same for all.

        They are, unless gaps leave the regressions fewer than half of the others' forecasts. Only
        the latest `origins` count, if that is given.
        """
        made = {method: ~np.isnan(value + self.actual) for method, value in self.value.items()}
        common = np.logical_and.reduce([own for m, own in made.items() if m not in REGRESSIONS])
        # No method can know a season that it has not yet seen.
        if 3 * np.count_nonzero(common & self.seasoned) >= np.count_nonzero(common):
            common &= self.seasoned
        by_all = np.logical_and.reduce([common, *(own for own in made.values() if own.any())])
        steps, periods, _ = common.shape
        # A regression needs two periods before its origin, and one more for each further step.
        in_reach = np.arange(periods) >= np.arange(2, steps + 2)[:, None]
        same = bool(by_all.any(axis=(1, 2)).all() and 2 * by_all.sum() >= common[in_reach].sum())
        cells = by_all if same else common
        if origins is not None:
            cells[:, np.flatnonzero(cells.any(axis=(0, 2)))[:-origins]] = False
        return {method: own & cells for method, own in made.items()}, same


@np.errstate(all="ignore")
def backtest(data: PanelData, method: ForecastMethod, progress: Progress) -> Backtest:
    """Run `method`, the baselines and any methods that share its work, from every origin."""
    y, x, future, _, calendar, recipe = data
    horizon, cycle, equation = len(future), calendar.cycle, None
    within, across = stages(progress, [1 + bool(len(data.own_columns)), method not in STANDALONE])
    regular, holidays = calendar.regular(y), holiday_factors(y, calendar)
    ordinary = calendar.regular(np.where(np.isnan(holidays[: len(y)]), y, np.nan))
    unusual = find_unusual(ordinary, cycle, calendar.long_cycle)
    value, predictors = _own_methods(data, unusual.removed_from(ordinary), method, within)
    value = {name: with_holidays(own, y, holidays, calendar) for name, own in value.items()}
    if predictors:
        without = with_holidays(predictors.without, y, holidays, calendar)
        predictors = predictors._replace(without=without)
    unusual = Unusual(*(calendar.spread(marks, len(y)) for marks in unusual))

    last, drifted = last_value(y, horizon), drift(y, horizon)
    # Forecasts made before any growth was seen only repeat the last value.
    value = {name: np.where(np.isnan(drifted), np.nan, own) for name, own in value.items()}
    if method not in STANDALONE:
        plain, adjusted, equation = regression_forecasts(y, x, recipe, horizon, across)
        value |= {"regression": plain, "common_residual": adjusted}
    same_season = calendar.restored(seasonal_naive(regular, horizon, cycle))
    value |= {"last_value": last, "drift": drifted, "seasonal_naive": filled(same_season, last)}
    value = {method: value[method] for method in METHODS if method in value}
    for method in value.keys() - {"last_value"}:
        value[method][np.isinf(value[method])] = np.nan
    actual = np.stack([led(y, step) for step in range(1, horizon + 1)])
    actual[:, np.isnan(y) | unusual.in_hindsight] = np.nan
    seasoned = ~np.isnan(same_season + lagged(latest(y), cycle - 1))
    return Backtest(value, actual, seasoned, equation, predictors, unusual, ~np.isnan(holidays))


def _own_methods(
    data: PanelData, y: Floats, method: ForecastMethod, progress: Progress
) -> tuple[dict[ForecastMethod, Floats], WithPredictors | None]:
    """Run `auto`, `ets` or `theta` on `y`, which has no leap periods and no unusual values."""
    calendar, own, horizon = data.calendar, data.own_columns, len(data.future)
    value: dict[ForecastMethod, Floats] = {}
    predictors = None
    if method in ("ets", "theta"):
        value[method] = (ets if method == "ets" else theta)(y, horizon, calendar.cycle, progress)
    elif method not in STANDALONE:
        combining, regressing = stages(progress, [1, bool(len(own))])
        raw, x = calendar.regular(data.y), calendar.regular(data.x)
        value = auto_and_parts(y, raw, x, horizon, calendar, combining)
        if len(own):
            columns = x[:, :, own], calendar.regular_steps(data.future[:, :, own])
            predictors = with_predictors(y, *columns, value["auto"], calendar.cycle, regressing)
            value["auto"] = predictors.forecasts
            predictors = predictors._replace(without=calendar.restored(predictors.without))
    return {name: calendar.restored(forecasts) for name, forecasts in value.items()}, predictors
