"""This module reads a column of dates as weekdays, months or hours."""

import numpy as np
import polars as pl

from modelsieve.schemas.terms import CalendarPart
from modelsieve.stats.kernel import Ints

LEVELS: dict[CalendarPart, list[str]] = {
    "weekday": ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"],
    "month": [
        "January", "February", "March", "April", "May", "June", "July", "August", "September",
        "October", "November", "December",
    ],
    "hour": [f"{hour:02}:00" for hour in range(24)],
}  # fmt: skip
_CYCLE_DAYS: dict[CalendarPart, int] = {"weekday": 7, "month": 365, "hour": 1}
_LEAST_CYCLES = 0.9
"""Within less than a cycle, a part is only the passing of time."""
_LEAST_ROWS_A_LEVEL = 2


def part_codes(dates: pl.Series, part: CalendarPart) -> Ints:
    """Return each date's position among the part's `LEVELS`, or -1 for an empty cell."""
    if part == "hour":
        codes = (dates.cast(pl.Datetime) if dates.dtype == pl.Date else dates).dt.hour()
    else:
        codes = (dates.dt.weekday() if part == "weekday" else dates.dt.month()) - 1
    return np.array(codes.fill_null(-1).to_numpy(), np.int64)


def telling_parts(dates: pl.Series) -> list[CalendarPart]:
    """Return the parts that vary among these dates, and come round again."""
    dates = dates.drop_nulls()
    if dates.dtype not in (pl.Date, pl.Datetime) or not len(dates):
        return []
    days = np.unique(dates.cast(pl.Date).to_physical().to_numpy())
    # The weekday of a monthly or yearly date is an accident.
    is_daily = np.diff(days).min(initial=365) < 28
    found: list[CalendarPart] = []
    for part, cycle in _CYCLE_DAYS.items():
        if days[-1] - days[0] >= _LEAST_CYCLES * cycle and (is_daily or part != "weekday"):
            levels = np.count_nonzero(np.bincount(part_codes(dates, part)))
            if 1 < levels <= len(dates) / _LEAST_ROWS_A_LEVEL:
                found.append(part)
    return found
