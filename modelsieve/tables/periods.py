"""Periods as people write them, placed on one evenly spaced axis.

Each way of writing a period maps to a whole-number tick (2019Q3 is 2019·4 + 2) and back. The
step is the greatest common divisor of the gaps between ticks, so five-yearly years and quarterly
dates need no option, and a missing period is a hole in the axis.
"""

import calendar
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from typing import Any

import numpy as np
import polars as pl

from modelsieve.errors import InputError
from modelsieve.stats.kernel import Ints

Period = int | float | str

_MONTHS = [
    *("january", "february", "march", "april", "may", "june", "july", "august"),
    *("september", "october", "november", "december"),
]
_HANZI = ["一", "二", "三", "四", "五", "六", "七", "八", "九", "十", "十一", "十二"]
_ROMAN = ["I", "II", "III", "IV"]
_NAMED = {name[:end]: i for i, name in enumerate(_MONTHS, 1) for end in (3, None)} | {
    name.casefold(): i for names in (_HANZI, _ROMAN) for i, name in enumerate(names, 1)
}
_FIELD = re.compile(
    rf"(\d{{1,15}}|[一二三四五六七八九十]+|(?<![a-z])(?:{'|'.join(_NAMED)})(?![a-z]))",
    re.IGNORECASE | re.ASCII,
)
_PARTS_OF_YEAR = (("q", 4), ("季", 4), ("h", 2), ("s", 2), ("半", 2))
_MICROSECOND = timedelta(microseconds=1)
_DAY = 86_400_000_000


@dataclass(frozen=True)
class Periods:
    """Each row's `position` on the axis, from 0. `cycle` is the length of a season, or 1."""

    position: Ints
    spell: Callable[[int], Period]
    cycle: int


@dataclass(frozen=True)
class _Scale:
    """The ticks of the distinct periods, and the lengths in ticks of the cycles that they know."""

    ticks: Sequence[int]
    spell: Callable[[int], Period]
    cycles: tuple[int, ...] = ()


class _UnreadableError(ValueError):
    """Holds the value that is no period."""


def read_periods(column: pl.Series, field: str) -> Periods:
    """`spell` writes any position, also one past the data, the way that the column does."""
    name, column = column.name, column.alias("period")
    if column.null_count():
        row = column.is_null().arg_true()[0] + 1
        raise InputError(f"{field}: column {name!r} is empty in row {row}. Fill it in.")
    distinct = column.unique().sort()
    values = distinct.to_list()
    try:
        scale = _scale(values)
    except _UnreadableError as error:
        row = column.to_list().index(error.args[0]) + 1
        raise InputError(
            f"{field}: row {row} of column {name!r} holds {str(error.args[0])!r}, which "
            "is no period like the others. Write all periods one way, as whole numbers, dates, "
            "or text such as 2019Q3, 2019-03 or 2019M03."
        ) from None
    ticks = np.array(scale.ticks, dtype=np.int64)
    first = int(ticks.min())
    step = int(np.gcd.reduce(ticks - first)) or 1
    cycle = next((c // step for c in scale.cycles if c > step and c % step == 0), 1)

    def spell(position: int) -> Period:
        try:
            return scale.spell(first + int(position) * step)
        except (OverflowError, ValueError):
            raise InputError(f"{field}: column {name!r} runs past the year 9999.") from None

    return Periods(
        ((ticks - first) // step)[distinct.search_sorted(column).to_numpy()], spell, cycle
    )


def _scale(values: list[Any]) -> _Scale:
    if isinstance(values[0], str):
        return _text(values)
    if isinstance(values[0], datetime):
        return _moments(values)
    if isinstance(values[0], date):
        return _dates(values, date.isoformat)
    for value in values:
        if isinstance(value, bool) or abs(value) > 2**61:
            raise _UnreadableError(value)
    if all(value == int(value) for value in values):
        return _whole_numbers([int(value) for value in values])
    for value in values:
        if abs(value * 12 - round(value * 12)) > 0.1:
            raise _UnreadableError(value)
    return _Scale([round(value * 12) for value in values], lambda t: round(t / 12, 4), (12,))


def _whole_numbers(values: list[int]) -> _Scale:
    """Counts and years, but 20193 is a quarter, 201903 a month and 20190331 a day."""
    for shift, parts in ((10, 4), (100, 12)):
        if all(1800 <= v // shift <= 2200 and 1 <= v % shift <= parts for v in values):
            return _packed(values, shift, parts)
    try:
        days = [date(v // 10_000, v // 100 % 100, v % 100) for v in values]
    except (OverflowError, ValueError):
        return _Scale(values, int)
    if all(1800 <= day.year <= 2200 for day in days):
        return _dates(days, lambda day: day.year * 10_000 + day.month * 100 + day.day)
    return _Scale(values, int)


def _packed(values: list[int], shift: int, parts: int) -> _Scale:
    ticks = [v // shift * parts + v % shift - 1 for v in values]
    return _Scale(ticks, lambda t: t // parts * shift + t % parts + 1, (parts,))


def _moments(values: list[datetime]) -> _Scale:
    first = values[0]
    ticks = [(value - first) // _MICROSECOND for value in values]
    if all(value.time() == first.time() for value in values):
        days = [value.date() for value in values]
        return _dates(days, lambda day: datetime.combine(day, first.timetz()).isoformat())
    return _Scale(ticks, lambda t: (first + t * _MICROSECOND).isoformat(), (_DAY,))


def _dates(days: list[date], write: Callable[[date], Period]) -> _Scale:
    """Months where no two dates are much closer than a month; else working days or days."""
    ticks = np.array([day.toordinal() for day in days])
    gaps = np.diff(np.unique(ticks))
    months = [day.year * 12 + day.month - 1 for day in days]
    in_weeks = len(gaps) > 2 and np.ptp(gaps) == 0 and gaps[0] % 7 == 0
    if len(set(months)) == len(gaps) + 1 and (gaps >= 25).all() and not in_weeks:
        last = max(days)
        at_end = all(day.day == calendar.monthrange(day.year, day.month)[1] for day in days)

        def month(tick: int) -> Period:
            year, number = tick // 12, tick % 12 + 1
            length = calendar.monthrange(year, number)[1]
            return write(date(year, number, length if at_end else min(last.day, length)))

        known = dict(zip(months, days, strict=True))
        return _Scale(months, lambda t: write(known[t]) if t in known else month(t), (12,))
    # Day 1 of the calendar is a Monday.
    week, weekday = np.divmod(ticks - 1, 7)
    if weekday.max() < 5 and np.ptp(week) and (gaps == 1).any():
        working = (week * 5 + weekday).tolist()
        return _Scale(working, lambda t: write(date.fromordinal(t // 5 * 7 + t % 5 + 1)), (5,))
    return _Scale(ticks.tolist(), lambda t: write(date.fromordinal(t)), (7, 364))


def _text(values: list[str]) -> _Scale:
    """Text is a fixed frame around one to three fields: numbers, or names of months."""
    pieces = [_FIELD.split(value.strip()) for value in values]
    frames = [[part.strip().casefold() for part in piece[::2]] for piece in pieces]
    frame = frames[len(frames) // 2]
    rows = []
    for value, piece, own in zip(values, pieces, frames, strict=True):
        row = [int(f) if f.isdigit() else _NAMED.get(f.casefold(), -1) for f in piece[1::2]]
        if own != frame or not 1 <= len(row) <= 3 or -1 in row:
            raise _UnreadableError(value)
        rows.append(row)
    columns = list(zip(*(piece[1::2] for piece in pieces), strict=True))
    writers = [_writer(column) for column in columns]

    def write(fields: Sequence[int]) -> str:
        parts = list(pieces[-1])
        parts[1::2] = [writer(field) for writer, field in zip(writers, fields, strict=True)]
        return "".join(parts)

    if len(columns) == 1:
        if not columns[0][0].isdigit():
            raise _UnreadableError(values[0])
        scale = _whole_numbers([row[0] for row in rows])
        return replace(scale, spell=lambda t: write([int(scale.spell(t))]))
    years = [i for i, column in enumerate(columns) if all(len(f) == 4 for f in column)]
    if not years:
        raise _UnreadableError(values[0])
    if len(columns) == 3:
        return _written_dates(values, rows, years[0], write)
    roman = columns[1 - years[0]][0].upper() in _ROMAN
    return _parts_of_years(values, rows, years[0], "q" if roman else "".join(frame), write)


def _parts_of_years(
    values: list[str],
    rows: list[list[int]],
    year_at: int,
    marks: str,
    write: Callable[[Sequence[int]], str],
) -> _Scale:
    pairs = [(row[year_at], row[1 - year_at]) for row in rows]
    spans = {(other - year) % 100 for year, other in pairs}
    if len(spans) == 1 and len(pairs) > 1 and year_at == 0:  # 2019/20, or 1990-1994
        span, wrap = spans.pop(), 100 if pairs[0][1] < 100 else 10**15
        return _Scale([year for year, _ in pairs], lambda t: write([t, (t + span) % wrap]))

    def ordered(year: int, part: int) -> str:
        return write([part, year] if year_at else [year, part])

    weekly = "w" in marks or "周" in marks
    marks = marks.replace("month", "m")
    parts = 53 if weekly else next((n for mark, n in _PARTS_OF_YEAR if mark in marks), 12)
    for value, (year, part) in zip(values, pairs, strict=True):
        if not (1 <= part <= parts and year > 0):
            raise _UnreadableError(value)
    if weekly:
        ticks = [date.fromisocalendar(y, 1, 1).toordinal() // 7 + w - 1 for y, w in pairs]
        return _Scale(
            ticks, lambda t: ordered(*date.fromordinal(t * 7 + 1).isocalendar()[:2]), (52,)
        )
    ticks = [year * parts + part - 1 for year, part in pairs]
    return _Scale(ticks, lambda t: ordered(t // parts, t % parts + 1), (parts,))


def _written_dates(
    values: list[str], rows: list[list[int]], year_at: int, write: Callable[[Sequence[int]], str]
) -> _Scale:
    """With the year last, the month is the field that can be one; of two, the one that moves."""
    month_at, day_at = (i for i in range(3) if i != year_at)
    if year_at and (
        any(row[month_at] > 12 for row in rows) or len({row[month_at] for row in rows}) == 1
    ):
        month_at, day_at = day_at, month_at
    days = []
    for value, row in zip(values, rows, strict=True):
        try:
            days.append(date(row[year_at], row[month_at], row[day_at]))
        except (OverflowError, ValueError):
            raise _UnreadableError(value) from None

    def write_day(day: date) -> str:
        fields = {year_at: day.year, month_at: day.month, day_at: day.day}
        return write([fields[i] for i in range(3)])

    return _dates(days, write_day)


def _writer(samples: Sequence[str]) -> Callable[[int], str]:
    """Writes a number in the style of a field: padded, in Chinese or Roman numerals, or a month."""
    longest = max(samples, key=len)
    if longest.isdigit():
        width = min(map(len, samples))
        return lambda number: str(number).zfill(width)
    for names in (_HANZI, _ROMAN):
        if longest.upper() in names:
            return dict(enumerate(names, 1)).__getitem__
    case = str.upper if longest.isupper() else str.lower if longest.islower() else str.title
    return lambda number: case(_MONTHS[number - 1][: 3 if len(longest) == 3 else None])
