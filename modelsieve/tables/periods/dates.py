"""Dates and times as months, weeks, working days, days or hours."""

import calendar
from collections.abc import Callable
from dataclasses import replace
from datetime import date, datetime, timedelta

import numpy as np

from modelsieve.tables.periods.closed import closed_seasons, closed_weekdays, without_closed
from modelsieve.tables.periods.scale import MONTHS, Period, Scale, part_scale, week_scale

WriteDay = Callable[[date], Period]

_MICROSECOND = timedelta(microseconds=1)
_MINUTE_MICROSECONDS = 60_000_000
_HOUR_MICROSECONDS = 60 * _MINUTE_MICROSECONDS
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

    scale = Scale(
        ticks,
        lambda tick: moment(tick).isoformat(),
        lambda tick: f"{_label(moment(tick))} {moment(tick):{clock}}",
        nouns=[(_HOUR_MICROSECONDS, "hour")],
        cycles=(_DAY_MICROSECONDS, 7 * _DAY_MICROSECONDS),
    )
    midnight = last.replace(hour=0, minute=0, second=0, microsecond=0)
    return _opening_hours(scale, (midnight - last - timedelta(last.weekday())) // _MICROSECOND)


def _opening_hours(scale: Scale, monday: int) -> Scale:
    """Return a scale of times without the closed ones. `monday` is the tick of a week's start."""
    step = scale.step
    if step < _MINUTE_MICROSECONDS or _DAY_MICROSECONDS % step:
        return scale
    a_day, monday = _DAY_MICROSECONDS // step, monday + -monday % step
    steps = np.unique((np.array(scale.ticks, np.int64) - monday) // step)
    closed = closed_seasons(steps, 7 * a_day).reshape(7, a_day)
    closed |= closed_seasons(steps, a_day) | closed_weekdays(steps // a_day)[:, None]
    if not closed.any():
        return scale
    hours = ~closed[~closed.all(axis=1)]
    a_week = int(hours.sum())
    # Where the days' hours differ, only the week repeats.
    cycles = (a_week // len(hours), a_week) if (hours == hours[0]).all() else (a_week,)
    return replace(without_closed(scale, monday, closed.ravel()), cycles=cycles)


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
    """Return a scale of days, without the days of the week that daily dates always skip."""
    ticks = np.array([day.toordinal() for day in days])
    scale = _by_day(ticks.tolist(), date.fromordinal, write)
    scale = replace(scale, nouns=[(1, "day"), (7, "week")], cycles=(7, 364))
    # Day 1 of the calendar is a Monday.
    closed = closed_weekdays(ticks - 1)
    if scale.step > 1 or not closed.any():
        return scale
    a_week = 7 - int(closed.sum())
    return replace(without_closed(scale, 1, closed), cycles=(a_week, 52 * a_week))


def _by_day(ticks: list[int], day_of: Callable[[int], date], write: WriteDay) -> Scale:
    return Scale(
        ticks,
        lambda tick: write(day_of(tick)),
        lambda tick: _label(day_of(tick)),
        in_week_53=lambda tick: day_of(tick).isocalendar().week == 53,
        day_of=day_of,
    )


def _label(day: date) -> str:
    return f"{day.day} {MONTHS[day.month - 1]} {day.year}"
