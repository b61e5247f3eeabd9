"""Ticks, and the calendars that count in years and their parts."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property, partial
from itertools import accumulate
from typing import Literal

import numpy as np

Period = int | float | str
"""A period as JSON holds it."""
PeriodCell = int | str | date
"""A period as a table holds it: 2024, "2024Q1", or a date for a month or a day."""
StepName = Literal["year", "half-year", "quarter", "month", "week", "day", "hour", "period"]
Pairs = Sequence[tuple[int, int]]
"""Years, each with a part of it counted from 1."""

MONTHS = [
    *("January", "February", "March", "April", "May", "June", "July", "August"),
    *("September", "October", "November", "December"),
]
YEARS = range(1600, 2200)
YEAR = r"(?:1[6-9]|2[01])[0-9]{2}"
"""One of `YEARS` as it is written."""
_PARTS: dict[int, StepName] = {1: "year", 2: "half-year", 4: "quarter", 12: "month"}


class NoPeriodError(ValueError):
    """A NoPeriodError holds the value that is no period."""


@dataclass(frozen=True)
class Scale:
    """A Scale holds a tick for each of some distinct periods, and can write any tick."""

    ticks: Sequence[int]
    spell: Callable[[int], Period]
    label: Callable[[int], str]
    nouns: Sequence[tuple[int, StepName]] = ()
    """What a step of so many ticks is called."""
    cycles: tuple[int, ...] = ()
    """The lengths in ticks of the cycles that there may be, shortest first."""
    parts: int = 0
    """The ticks in a year, if they count years, halves, quarters or months."""
    cells: Sequence[PeriodCell] | None = None
    """The periods as tables hold them, unless that is as they were written."""
    tells_time: bool = True
    in_week_53: Callable[[int], bool] | None = None
    """Says whether a tick lies in the week that only some years have."""
    day_of: Callable[[int], date] | None = None
    """Gives a tick's date, if ticks are dates."""

    @cached_property
    def step(self) -> int:
        """Return the largest number of ticks that divides every gap."""
        return int(np.gcd.reduce(np.array(self.ticks, np.int64) - min(self.ticks))) or 1

    @property
    def length(self) -> int:
        """Return the number of steps from the first period to the last."""
        return (max(self.ticks) - min(self.ticks)) // self.step

    def wording(self) -> tuple[StepName, Callable[[int], str]]:
        """Return the name of a step, and the function that labels a tick.

        Every third month from January is a quarter.
        """
        step = self.step
        if not self.parts or self.parts % step or self.parts // step not in _PARTS:
            return dict(self.nouns).get(step, "period"), self.label
        parts = self.parts // step
        if step == 1 or (parts > 1 and self.ticks[0] % step not in (0, step - 1)):
            return _PARTS[parts], self.label
        return _PARTS[parts], lambda tick: _label(parts, tick // step)


def part_scale(pairs: Pairs, parts: int, write: Callable[[int, int], Period]) -> Scale:
    """Return the scale of years, halves, quarters or months.

    `write` takes a year and its part.
    """
    ticks = [year * parts + part - 1 for year, part in pairs]
    return Scale(
        ticks,
        lambda tick: write(tick // parts, tick % parts + 1),
        partial(_label, parts),
        cycles=(parts,),
        parts=parts,
        cells=[part_cell(parts, tick) for tick in ticks],
    )


def part_cell(parts: int, tick: int) -> PeriodCell:
    """Return a year, half, quarter or month as a table holds it."""
    year, part = divmod(tick, parts)
    if parts == 12:
        return date(year, part + 1, 1)
    return year if parts == 1 else f"{year}{'Q' if parts == 4 else 'H'}{part + 1}"


def _label(parts: int, tick: int) -> str:
    year, part = divmod(tick, parts)
    names = {12: MONTHS, 4: ["Q1", "Q2", "Q3", "Q4"], 2: ["H1", "H2"]}
    return str(year) if parts == 1 else f"{names[parts][part]} {year}"


def week_scale(pairs: Pairs, write: Callable[[int, int], Period], only_52: bool = False) -> Scale:
    """Return the scale of weeks, given as years with the number of a week.

    Calendars differ in which years have a week 53, so the data say where they can. Other years
    follow ISO's calendar or the CDC's, whichever agrees with the data.
    """
    seen = set(pairs)
    known = {year: 52 for year, week in seen if week == 52 and (year + 1, 1) in seen}
    known |= {year: 53 for year, week in seen if week == 53}
    calendars = () if only_52 else (partial(_weeks_in, middle=3), partial(_weeks_in, middle=2))
    fitting = (c for c in calendars if all(c(year) == n for year, n in known.items()))
    weeks_in = next(fitting, None)
    first = min(seen)[0] - 1
    years = range(first, min(2 * max(seen)[0] - first + 10, 9999))
    usual = {year: weeks_in(max(year, 1)) if weeks_in else 52 for year in years}
    starts = [0, *accumulate((usual | known).values())]

    def pair(tick: int) -> tuple[int, int]:
        at = bisect_right(starts, tick) - 1
        return first + at, tick - starts[at] + 1

    return Scale(
        [starts[year - first] + week - 1 for year, week in pairs],
        lambda tick: write(*pair(tick)),
        lambda tick: "week {1} of {0}".format(*pair(tick)),
        nouns=[(1, "week")],
        cycles=(52,),
        cells=[f"{year}-W{week:02}" for year, week in pairs],
        in_week_53=lambda tick: pair(tick)[1] == 53,
    )


def _weeks_in(year: int, middle: int) -> int:
    """Return the number of weeks in a year.

    A week belongs to the year of its `middle` day: Thursday for ISO, and Wednesday for the CDC.
    """
    start = date(year, 1, 1)
    first = start + timedelta((middle - start.weekday()) % 7)
    return 53 if (first + timedelta(weeks=52)).year == year else 52


def latest_year(short_years: Sequence[int]) -> tuple[int, bool]:
    """Return the last year that two-digit years can mean, and whether that is beyond doubt.

    They are taken as one run, which ends at their widest gap: 60 to 99 and 00 to 20 end in 2020.
    """
    years = np.unique(short_years)
    gaps = np.diff(years, append=years[0] + 100)
    soon = date.today().year + 10
    # POSIX reads 69 as 1969, and 68 as 2068.
    clear = len(years) == 1 or gaps.max() >= 2 * np.sort(gaps)[-2]
    if not clear:
        return soon, not any(soon < 2000 + year < 2069 for year in years)
    last = 2000 + int(years[gaps.argmax()])
    crosses_2000 = gaps.argmax() < len(years) - 1
    if last <= soon or (crosses_2000 and last < 2069):
        return last, True
    return last - 100, last >= 2069 or 2000 + years[0] > soon + 10


def full_years(short_years: Sequence[int]) -> list[int]:
    last, _ = latest_year(short_years)
    return [last - (last - year) % 100 for year in short_years]
