"""The methods' forecasts from every origin, and what followed them."""

from dataclasses import dataclass
from typing import NamedTuple, get_args

import numpy as np

from modelsieve.options import ForecastMethod
from modelsieve.stats.kernel import Bools, Floats, Ints, Progress
from modelsieve.stats.panel.auto import auto_and_parts, ets, theta
from modelsieve.stats.panel.baselines import drift, last_value, seasonal_naive
from modelsieve.stats.panel.history import filled, lagged, latest, led
from modelsieve.stats.panel.predictors import WithPredictors, with_predictors
from modelsieve.stats.panel.regression import Equation, Recipe, regression_forecasts
from modelsieve.stats.panel.stages import stages

METHODS: tuple[ForecastMethod, ...] = get_args(ForecastMethod)
BASELINES: tuple[ForecastMethod, ...] = ("seasonal_naive", "last_value", "drift")
REGRESSIONS: tuple[ForecastMethod, ...] = ("regression", "common_residual")
STANDALONE: tuple[ForecastMethod, ...] = ("seasonal_naive", "ets", "theta")
"""These see only a unit's own response. A job for one runs no others but the baselines."""


def baselines(cycle: int) -> tuple[ForecastMethod, ...]:
    """The methods that any other must beat."""
    return BASELINES if cycle > 1 else BASELINES[1:]


class Problem(NamedTuple):
    """`y` is (periods, units), with a value in its last period, and `x` has columns too.

    `future` goes on from `x` for each step to forecast, NaN where it is not given. Each unit's own
    regression tries the `own_columns`.
    """

    y: Floats
    x: Floats
    future: Floats
    own_columns: Ints
    cycle: int
    recipe: Recipe


@dataclass(frozen=True)
class Backtest:
    """Arrays are (steps, origins, units), with NaN where there is no forecast.

    The last origin holds the forecasts proper, and `equation` is its regression at a lag of 1.
    `actual` is what each forecast was of, if its unit had a value at the origin too. `seasoned`
    says that the unit was a whole cycle old, and had been seen in the season forecast.
    """

    value: dict[ForecastMethod, Floats]
    actual: Floats
    seasoned: Bools
    equation: Equation | None
    predictors: WithPredictors | None

    def columns(self) -> dict[str, Floats]:
        """Each method's forecasts, and `auto`'s without its units' own regressions."""
        columns = {str(method): value for method, value in self.value.items()}
        if self.predictors:
            columns["without_predictors"] = self.predictors.without
        return columns

    def scored(self, origins: int | None) -> tuple[dict[ForecastMethod, Bools], bool]:
        """The forecasts to score, and whether they are the same for every method.

        They are, unless gaps leave the regressions fewer than half of the others' forecasts.
        """
        made = {method: ~np.isnan(value + self.actual) for method, value in self.value.items()}
        naive = np.logical_and.reduce([own for m, own in made.items() if m not in REGRESSIONS])
        # No method can know a season that it has not yet seen.
        if 3 * np.count_nonzero(naive & self.seasoned) >= np.count_nonzero(naive):
            naive &= self.seasoned
        possible = np.logical_and.reduce([naive, *(own for own in made.values() if own.any())])
        steps, periods, _ = naive.shape
        in_reach = np.arange(periods) >= np.arange(2, steps + 2)[:, None]
        same = bool(possible.any(axis=(1, 2)).all() and 2 * possible.sum() >= naive[in_reach].sum())
        cells = possible if same else naive
        if origins is not None:
            cells[:, np.flatnonzero(cells.any(axis=(0, 2)))[:-origins]] = False
        return {method: own & cells for method, own in made.items()}, same


@np.errstate(all="ignore")
def backtest(problem: Problem, method: ForecastMethod, progress: Progress) -> Backtest:
    y, x, future, own, cycle, recipe = problem
    horizon, equation, predictors = len(future), None, None
    last, drifted = last_value(y, horizon), drift(y, horizon)

    def grown(forecasts: Floats) -> Floats:
        """Until some growth is seen, they are the last value, with errors unlike their own."""
        return np.where(np.isnan(drifted), np.nan, forecasts)

    value: dict[ForecastMethod, Floats] = {}
    if method in ("ets", "theta"):
        value[method] = grown((ets if method == "ets" else theta)(y, horizon, cycle, progress))
    elif method not in STANDALONE:
        stage = stages(progress, 3 if len(own) else 2)
        value = {m: grown(v) for m, v in auto_and_parts(y, x, horizon, cycle, next(stage)).items()}
        if len(own):
            columns = x[:, :, own], future[:, :, own]
            predictors = with_predictors(y, *columns, value["auto"], cycle, next(stage))
            value["auto"] = predictors.forecasts
        plain, adjusted, equation = regression_forecasts(y, x, recipe, horizon, next(stage))
        value |= {"regression": plain, "common_residual": adjusted}
    same_season = seasonal_naive(y, horizon, cycle)
    value |= {"last_value": last, "drift": drifted, "seasonal_naive": filled(same_season, last)}
    value = {method: value[method] for method in METHODS if method in value}
    for method in value.keys() - {"last_value"}:
        value[method][np.isinf(value[method])] = np.nan
    actual = np.stack([led(y, step) for step in range(1, horizon + 1)])
    actual[:, np.isnan(y)] = np.nan
    seasoned = ~np.isnan(same_season + lagged(latest(y), cycle - 1))
    return Backtest(value, actual, seasoned, equation, predictors)
