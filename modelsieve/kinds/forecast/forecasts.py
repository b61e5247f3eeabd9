"""The forecasts from the last origin, and the units that get none."""

import numpy as np
import polars as pl

from modelsieve.kinds.forecast.panel import Panel
from modelsieve.kinds.forecast.presentation import charted_periods
from modelsieve.schemas.forecast import ForecastResult, Skipped
from modelsieve.schemas.indicators import Label
from modelsieve.stats.kernel import Bools, Floats
from modelsieve.stats.panel.backtest import REGRESSIONS, STANDALONE, Backtest
from modelsieve.stats.panel.history import last_seen, latest
from modelsieve.words import counted, listing


def forecast_tables(
    panel: Panel, test: Backtest, bounds: tuple[Floats, Floats]
) -> dict[str, pl.DataFrame]:
    """Return `forecasts`, which has every method's values, and the data for its chart."""
    y, chosen = panel.y, test.value[panel.spec.method]
    unit, step = np.nonzero((~np.isnan(chosen[:, -1]) & ~panel.closed).T)
    periods = panel.timeline["period"]
    seen = pl.Series(last_seen(y)[-1, unit]).replace(-1, None)
    removed = test.equation.removed if test.equation else np.empty(0, np.int64)
    at = (step, -1, unit)
    forecasts = {
        "unit": panel.units.gather(unit),
        "period": periods.gather(len(y) + step),
        "step": step + 1,
        "value": chosen[at],
        "lower": bounds[0][at],
        "upper": bounds[1][at],
        "last_observed": periods.gather(seen),
        "influential": np.isin(unit, removed),
        **{name: value[at] for name, value in test.columns().items()},
    }
    # The charts show the latest periods, and choose among the units by size.
    ranked = np.unique(unit)
    ranked = ranked[np.argsort(-latest(y)[-1, ranked], kind="stable")]
    recent = y[-charted_periods(panel.spec.horizon, panel.cycle) :, ranked]
    history = {
        "unit": panel.units.gather(np.repeat(ranked, len(recent))),
        "value": recent.T.ravel(),
    }
    return {
        "forecasts": pl.DataFrame(forecasts, nan_to_null=True),
        "_history": pl.DataFrame(history, nan_to_null=True),
        "_periods": panel.timeline,
    }


def skipped_units(panel: Panel, test: Backtest) -> list[Skipped]:
    method, origin = panel.spec.method, len(panel.y) - 1
    lacking = (np.isnan(test.value[method][:, -1]) | panel.closed).any(axis=0)
    period, labels = panel.label(origin), np.array(panel.encoding.labels)

    def reason(unit: int) -> str:
        if np.isnan(panel.y[:, unit]).all():
            return "It has no response in any period."
        if len(steps := np.flatnonzero(panel.closed[:, unit])):
            periods = listing([panel.label(origin + 1 + step) for step in steps.tolist()])
            return (
                f"It is taken to be closed in {periods}, having long had no response at such times."
            )
        if method not in REGRESSIONS:
            return "No unit has a response in two adjacent periods, or the forecast overflows."
        if panel.rows[origin, unit] < 0:
            return f"It has no row in {period}, whose predictors the equation needs."
        empty = labels[np.unique(panel.encoding.owners[np.isnan(panel.x[origin, unit])])]
        if len(empty):
            return f"In {period} it has no value of {listing(empty.tolist())}."
        return (
            f"A predictor that the equation takes the log of is not positive in {period}, or the "
            "forecast overflows."
        )

    units = np.flatnonzero(lacking).tolist()
    return [Skipped(unit=panel.units[unit], reason=reason(unit)) for unit in units]


def _stale_units(panel: Panel, test: Backtest) -> list[Label]:
    """Return the units that are forecast from a response older than the last period."""
    made = ~np.isnan(test.value[panel.spec.method][0, -1] + latest(panel.y)[-1])
    return panel.units.filter(made & np.isnan(panel.y[-1])).to_list()


def _set_aside(panel: Panel, test: Backtest) -> list[str]:
    """Name the values that the forecasts learnt nothing from."""

    def stretches(marked: Bools) -> str:
        edges = np.diff(marked.T, prepend=False, append=False)
        units, times = np.nonzero(edges)
        named = []
        for unit, start, stop in zip(units[::2].tolist(), times[::2], times[1::2], strict=True):
            when = " to ".join(dict.fromkeys(map(panel.label, (start, stop - 1))))
            named.append(when if panel.spec.unit is None else f"{when} for {panel.units[unit]}")
        return listing(named, 5)

    found, shocks = [], test.unusual.shock
    if test.holidays.any() and (dates := panel.calendar.dates) is not None:
        # In its first years a holiday looks like a shock, as may the return from it.
        is_holiday = np.zeros((dates.max() + 1, len(panel.units)), bool)
        np.logical_or.at(is_holiday, dates, test.holidays)
        on = is_holiday[dates[: len(shocks)]]
        shocks = shocks & ~on & ~np.roll(on, 1, axis=0)
    if shocks.any():
        found.append(
            "The forecasts and intervals learn nothing from these one-off shocks, and do not allow "
            f"for another: {stretches(shocks)}."
        )
    if test.unusual.before_launch.any():
        found.append(
            "These zeros are taken to come before a launch, and are left out: "
            f"{stretches(test.unusual.before_launch)}."
        )
    if panel.n_repeated:
        found.append(
            "An hour of the night comes twice, as when clocks go back. Its first rows are used, "
            f"and {counted(panel.n_repeated, 'later row')} left out."
        )
    return found


def forecast_warnings(
    panel: Panel, test: Backtest, result: ForecastResult, forecasts: pl.DataFrame
) -> list[str]:
    found = []
    if result.skipped:
        units = listing(["the series" if s.unit is None else s.unit for s in result.skipped])
        some = " in some periods" if panel.closed.any() else ""
        found.append(f"There is no forecast for {units}{some}. The list of skipped units says why.")
    found += _set_aside(panel, test)
    if stale := _stale_units(panel, test):
        found.append(
            f"These units have no response in {panel.label(len(panel.y) - 1)}, so their forecasts "
            f"rest on older values and their intervals are wider: {listing(stale)}."
        )
    if forecasts["upper"].has_nulls():
        found.append(
            f"Some intervals are empty, since {result.method} has no earlier error at that step "
            "to make them from, or they overflow."
        )
    if forecasts.height > len(result.forecasts):
        found.append(
            f"The result holds the first {len(result.forecasts):,} forecasts, and the table all."
        )
    if result.drivers is None and panel.spec.unit is not None and result.method not in STANDALONE:
        found.append(
            "No drivers are named: a regression across units needs three with a response in "
            "the last period but one, and a row in the period before that."
        )
    return found
