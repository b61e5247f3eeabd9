"""Dates and times as months, weeks, working days, days or hours."""

import calendar
from collections.abc import Callable
from dataclasses import replace
from datetime import date, datetime, timedelta

import numpy as np

from modelsieve.tables.periods.scale import MONTHS, Period, Scale, part_scale, week_scale

WriteDay = Callable[[date], Period]

_MICROSECOND = timedelta(microseconds=1)
_HOUR_MICROSECONDS = 3_600_000_000
_DAY_MICROSECONDS = 24 * _HOUR_MICROSECONDS


def moment_scale(values: list[datetime]) -> Scale:
    """Return the scale of times.

    They count as days if all are at one time of day, give or take the hour of a clock change.
    """
    last = values[-1]
    ticks = [(value - last) // _MICROSECOND for value in values]
    hours = {tick % _DAY_MICROSECONDS / _HOUR_MICROSECONDS for tick in ticks}
    if hours in ({0}, {0, 1}, {0, 23}):
        days = [last.date() + timedelta(round(tick / _DAY_MICROSECONDS)) for tick in ticks]
        if len(set(days)) == len(days):
            return date_scale(days, lambda day: datetime.combine(day, last.timetz()).isoformat())
    clock = "%H:%M:%S" if any(value.second for value in values) else "%H:%M"

    def moment(tick: int) -> datetime:
        return last + tick * _MICROSECOND

    return Scale(
        ticks,
        lambda tick: moment(tick).isoformat(),
        lambda tick: f"{_label(moment(tick))} {moment(tick):{clock}}",
        nouns=[(_HOUR_MICROSECONDS, "hour")],
        cycles=(_DAY_MICROSECONDS,),
    )


def date_scale(days: list[date], write: WriteDay) -> Scale:
    """Return the coarsest scale that fits the dates: months, weeks, working days or days."""
    scale = _months(days, write) or _weeks(days, write) or _days(days, write)
    return replace(scale, cells=days)


def _months(days: list[date], write: WriteDay) -> Scale | None:
    """Return a scale of months if the dates come a month or more apart.

    One month's dates may differ by a few days from one unit to another.
    """
    ordered = sorted(set(days))
    gaps = np.diff([day.toordinal() for day in ordered])
    in_weeks = len(gaps) > 2 and np.ptp(gaps) == 0 and gaps[0] % 7 == 0
    near = gaps < 22
    if in_weeks or (near.any() and (gaps[near].max() > 5 or near.mean() > 0.8 or len(gaps) < 3)):
        return None
    # A year of 52 or 53 weeks ends now in late September, now in early October.
    spills = all(not 5 < d.day < 22 for d in ordered) and np.median([d.day for d in ordered]) > 21
    slack = timedelta(5 if spills and (gaps[~near] > 80).all() else 0)
    pairs = [((day - slack).year, (day - slack).month) for day in days]
    known = dict(sorted(zip(pairs, days, strict=True)))
    if len(known) != 1 + (~near).sum():
        return None
    lengths = [calendar.monthrange(*pair)[1] for pair in known]
    short = [length - day.day for length, day in zip(lengths, known.values(), strict=True)]
    latest = max(day.day for day in ordered)
    fixed = all(day.day == min(latest, n) for day, n in zip(known.values(), lengths, strict=True))
    at_end = max(short) == 0 or (max(short) <= 3 and not fixed)
    on_weekdays = at_end and any(short) and all(day.weekday() < 5 for day in ordered)

    def month(year: int, number: int) -> Period:
        length = calendar.monthrange(year, number)[1]
        usual = 31 if at_end or slack else latest if fixed else ordered[-1].day
        day = date(year, number, min(usual, length))
        if on_weekdays and day.weekday() > calendar.FRIDAY:
            day -= timedelta(day.weekday() - calendar.FRIDAY)
        return write(known.get((year, number), day))

    return part_scale(pairs, 12, month)


def _weeks(days: list[date], write: WriteDay) -> Scale | None:
    """Return a scale of weeks if the dates are weekly, but not always seven days apart."""
    ticks = np.array([day.toordinal() for day in days])
    weekdays = np.bincount(ticks % 7, minlength=7)
    usual = int(weekdays.argmax())
    if weekdays[usual] == len(days) or len(days) < 5:
        return None
    # Stata and SPSS count weeks from each 1 January.
    into_year = [day.timetuple().tm_yday - 1 for day in days]
    if not any(offset % 7 for offset in into_year):
        pairs = [(day.year, offset // 7 + 1) for day, offset in zip(days, into_year, strict=True)]
        return week_scale(pairs, lambda y, w: write(date(y, 1, 1) + timedelta(weeks=w - 1)), True)
    # A holiday moves the week's date by a day or two.
    week, moved = np.divmod(ticks - usual + 3, 7)
    if weekdays[usual] < 0.7 * len(days) or (abs(moved - 3) > 2).any():
        return None
    known = dict(zip(week.tolist(), days, strict=True))
    scale = _by_day(week.tolist(), lambda t: known.get(t, date.fromordinal(t * 7 + usual)), write)
    return replace(scale, nouns=[(1, "week")], cycles=(52,))


def _days(days: list[date], write: WriteDay) -> Scale:
    """Return a scale of days, or of working days if daily dates skip every weekend."""
    ticks = np.array([day.toordinal() for day in days])
    # Day 1 of the calendar is a Monday.
    week, weekday = np.divmod(ticks - 1, 7)
    if weekday.max() < 5 and np.ptp(week) and (np.diff(np.unique(ticks)) == 1).any():
        working = (week * 5 + weekday).tolist()
        scale = _by_day(working, lambda t: date.fromordinal(t // 5 * 7 + t % 5 + 1), write)
        return replace(scale, nouns=[(1, "day")], cycles=(5,))
    scale = _by_day(ticks.tolist(), date.fromordinal, write)
    return replace(scale, nouns=[(1, "day"), (7, "week")], cycles=(7, 364))


def _by_day(ticks: list[int], day_of: Callable[[int], date], write: WriteDay) -> Scale:
    return Scale(ticks, lambda tick: write(day_of(tick)), lambda tick: _label(day_of(tick)))


def _label(day: date) -> str:
    return f"{day.day} {MONTHS[day.month - 1]} {day.year}"
