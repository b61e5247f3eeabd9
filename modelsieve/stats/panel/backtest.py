"""Every method's forecasts from every origin, and their scores against what followed."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from modelsieve.stats.kernel import Bools, Floats, Progress
from modelsieve.stats.panel.auto import auto_forecasts
from modelsieve.stats.panel.baselines import drift, last_value
from modelsieve.stats.panel.history import lagged
from modelsieve.stats.panel.intervals import intervals
from modelsieve.stats.panel.regression import Equation, Recipe, fit_equation

METHODS = ("auto", "regression", "common_residual", "last_value", "drift")
BASELINES = [METHODS.index("last_value"), METHODS.index("drift")]


class Errors(NamedTuple):
    """Means over `n` forecasts. APE is in percent, and leaves out actual values of zero."""

    n: Floats
    ape: Floats
    mae: Floats
    rmse: Floats
    coverage: Floats


@dataclass(frozen=True)
class Backtest:
    """`value`, `lower` and `upper` are (methods, steps, origins, units), NaN where there is none.

    The last origin holds the forecasts proper, and `equation` is its regression at a lag of 1.
    `actual` is (steps, origins, units): what each forecast was of.
    """

    value: Floats
    lower: Floats
    upper: Floats
    actual: Floats
    equation: Equation | None

    def scored(self, y: Floats, origins: int | None) -> tuple[Bools, bool]:
        """The forecasts to score, and whether they are the same for every method.

        They are, unless gaps leave the regressions fewer than half of the others' forecasts.
        """
        made = ~np.isnan(self.value + self.actual + y)
        possible = np.asarray(made.all(axis=0, where=made.any(axis=(1, 2, 3), keepdims=True)))
        naive = made[0] & made[BASELINES].all(axis=0)
        steps, periods, _ = naive.shape
        in_reach = np.arange(periods) >= np.arange(2, steps + 2)[:, None]
        same = bool(possible.any(axis=(1, 2)).all() and 2 * possible.sum() >= naive[in_reach].sum())
        cells = made & (possible if same else naive)
        if origins is not None:
            used = np.flatnonzero(cells.any(axis=(0, 1, 3)))
            cells[:, :, used[:-origins]] = False
        return cells, same

    @np.errstate(all="ignore")
    def errors(self, method: int, cells: Bools, axis: int | tuple[int, ...] | None) -> Errors:
        """Over the chosen (steps, origins, units), summed along `axis`."""

        def mean(values: Floats | Bools, where: Bools) -> Floats:
            count = where.sum(axis)
            return np.asarray(values.sum(axis, where=where) / np.where(count, count, np.nan))

        actual, lower, upper = self.actual, self.lower[method], self.upper[method]
        miss = np.abs(self.value[method] - actual)
        slack = 1e-12 * np.abs(actual)
        return Errors(
            cells.sum(axis),
            100 * mean(miss / np.abs(actual), cells & (actual != 0)),
            mean(miss, cells),
            np.sqrt(mean(miss * miss, cells)),
            mean((lower - slack <= actual) & (actual <= upper + slack), cells & ~np.isnan(lower)),
        )


@np.errstate(over="ignore", invalid="ignore")
def backtest(
    y: Floats,
    x: Floats,
    recipe: Recipe,
    horizon: int,
    cycle: int,
    confidence: float,
    progress: Progress,
) -> Backtest:
    """`y` is (periods, units), with a value in its last period, and `x` has columns too."""
    value, lower, upper = np.full((3, len(METHODS), horizon, *y.shape), np.nan)
    value[0] = auto_forecasts(y, x, horizon, cycle, lambda i, n: progress(30 * i // n, 100))
    value[BASELINES] = last_value(y, horizon), drift(y, horizon)
    # Until some growth has been seen, `auto` is only the last value, with errors unlike its own.
    value[0][np.isnan(value[BASELINES[1]])] = np.nan

    equation, done = None, 0

    def report(*_: int) -> None:
        progress(30 + 65 * done // (horizon * len(y)), 100)

    for step in range(horizon, 0, -1):
        for origin in range(len(y)):
            done += 1
            report()
            equation = fit_equation(y, x, recipe, origin, step, report)
            if equation is not None:
                value[1:3, step - 1, origin] = equation.regression, equation.common_residual
    value[np.isinf(value)] = np.nan

    for method, step in np.ndindex(len(METHODS), horizon):
        lower[method, step], upper[method, step] = intervals(
            y, value[method, step], step + 1, confidence, report
        )
    lower[np.isinf(lower)] = upper[np.isinf(upper)] = np.nan
    actual = np.stack([lagged(y[::-1], step)[::-1] for step in range(1, horizon + 1)])
    return Backtest(value, lower, upper, actual, equation)
