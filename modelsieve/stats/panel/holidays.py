"""Holidays on a fixed date, such as 25 December, which falls on another weekday every year.

A date is a holiday for a unit once it has been far from its usual weekday twice running, and on the
same side. So it is known as one a year before it comes.
"""

import numpy as np

from modelsieve.stats.kernel import Floats
from modelsieve.stats.panel.calendar import Calendar
from modelsieve.stats.panel.history import (
    discounted_mean,
    filled,
    intermittent,
    lagged,
    share,
    unit_median,
)

# The usual value is the median of the same weekday in so many weeks before.
WEEKS = 3
# A day is far off beyond this many times the mean distance of earlier days: 3 sd, were they normal.
FAR = 3.75


def holiday_factors(y: Floats, calendar: Calendar) -> Floats:
    """Return each holiday's ratio to its usual value, and NaN for other days.

    The result is (periods, units), and goes on past y to the last period forecast.
    """
    cycle, dates = calendar.cycle, calendar.dates
    factors = np.full((len(calendar.leap), y.shape[1]), np.nan)
    if dates is None or len(dates) <= 2 * calendar.long_cycle:
        return factors
    usual = unit_median(np.stack([lagged(y, cycle * k) for k in range(1, WEEKS + 1)], axis=1))
    off = y - usual
    far = np.abs(off) > FAR * lagged(discounted_mean(np.abs(off), 0.99, np.nan))
    far &= (usual > 0) & (y >= 0) & ~intermittent(y, cycle)
    ratio = factors.copy()
    ratio[: len(y)] = np.where(far, share(y, usual), np.nan)
    for date in np.unique(dates):
        years = np.flatnonzero(dates == date)
        last, before = ratio[years[1:-1]], ratio[years[:-2]]
        factors[years[2:]] = np.where((last - 1) * (before - 1) > 0, (last + before) / 2, np.nan)
    return factors


def with_holidays(forecasts: Floats, y: Floats, factors: Floats, calendar: Calendar) -> Floats:
    """Return (steps, origins, units) forecasts in which a holiday is its factor times the usual.

    That usual value comes from the weeks before it, as they were or else as they are forecast.
    """
    if np.isnan(factors).all():
        return forecasts
    adjusted = forecasts.copy()
    # Further ahead, a factor would rest on a year that the origin has not seen.
    for step in range(1, min(len(forecasts), calendar.long_cycle) + 1):
        before = [step - calendar.cycle * k for k in range(1, WEEKS + 1)]
        weeks = [forecasts[at - 1] if at > 0 else lagged(y, -at) for at in before]
        holiday = factors[step : step + len(y)] * unit_median(np.stack(weeks, axis=1))
        adjusted[step - 1] = filled(holiday, forecasts[step - 1])
    return adjusted
