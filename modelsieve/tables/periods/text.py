"""Periods written as text: a fixed frame around one to three numbers or names of months."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date

from modelsieve.tables.periods.dates import date_scale
from modelsieve.tables.periods.numbers import whole_scale
from modelsieve.tables.periods.scale import (
    MONTHS,
    NoPeriodError,
    Scale,
    full_years,
    part_scale,
    week_scale,
)

Fields = list[list[int]]
"""For each field of the frame, its number in each period."""
WriteFields = Callable[[Sequence[int]], str]

_HANZI = ["一", "二", "三", "四", "五", "六", "七", "八", "九", "十", "十一", "十二"]
_ROMAN = ["I", "II", "III", "IV"]
MONTH_NAMES = {"sept": 9} | {
    name[:end].lower(): number for number, name in enumerate(MONTHS, 1) for end in (None, 3)
}
_NAMED = MONTH_NAMES | {
    name.lower(): number for names in (_HANZI, _ROMAN) for number, name in enumerate(names, 1)
}
_FIELD = re.compile(
    rf"(\d{{1,15}}|[一二三四五六七八九十]+|(?<![a-z])(?:{'|'.join(_NAMED)})(?![a-z]))",
    re.IGNORECASE | re.ASCII,
)
_PARTS_OF_YEAR = {
    53: r"(?<![a-z])[ck]?w|周",
    4: r"(?<![a-z])(?:q|t\b|trim)|季",
    2: r"(?<![a-z])(?:h|s\b|sem)|半",
}
_TIME_WORD = r"\b(?:wave|round|period|year|fy|month|week|day|quarter|visit|time)\b|[年月期]"


def text_scale(values: list[str]) -> Scale:
    """Return the scale of periods written as text, or raise NoPeriodError.

    Where a two-digit year could be either field, the reading that gives the shortest axis wins.
    """
    pieces = [_FIELD.split(value.strip()) for value in values]
    frames = [[part.strip().casefold() for part in piece[::2]] for piece in pieces]
    frame = frames[len(frames) // 2]
    for value, piece, own in zip(values, pieces, frames, strict=True):
        if own != frame or not 2 <= len(own) <= 4 or -1 in map(_number, piece[1::2]):
            raise NoPeriodError(value)
    columns = list(zip(*(piece[1::2] for piece in pieces), strict=True))
    fields = [list(map(_number, column)) for column in columns]
    writers = [_writer(column) for column in columns]

    def write(numbers: Sequence[int]) -> str:
        parts = list(pieces[-1])
        parts[1::2] = [writer(number) for writer, number in zip(writers, numbers, strict=True)]
        return "".join(parts)

    marks = " ".join(frame)
    if len(columns) == 1:
        if not all(map(str.isdigit, columns[0])):
            raise NoPeriodError(values[0])
        return _numbered(whole_scale(fields[0]), marks, write)
    if any(column[0].upper() in _ROMAN for column in columns):
        marks = "q"
    # Stata writes 2020w52, and gives no year a week 53.
    if pieces[-1][::2] == ["", "w", ""]:
        marks += " stata"

    def with_year(at: int, short: bool) -> Scale:
        known = [full_years(f) if short and i == at else f for i, f in enumerate(fields)]

        def wrapped(numbers: Sequence[int]) -> str:
            return write([n % 100 if short and i == at else n for i, n in enumerate(numbers)])

        if len(fields) == 3:
            return _written_dates(values, known, at, wrapped)
        return _spans(known, at, wrapped) or _parts_of_years(values, known, at, marks, wrapped)

    def year_fields(digits: int) -> list[int]:
        """Return the fields that always have so many digits, and stand where a year can."""
        fits = (all(len(f) == digits and f.isdigit() for f in column) for column in columns)
        return [at for at, fit in enumerate(fits) if fit and (at != 1 or len(columns) == 2)]

    if years := year_fields(4):
        return with_year(years[0], short=False)
    readings = []
    # In a tie, the year leads two fields and ends three.
    for at in sorted(year_fields(2), reverse=len(columns) == 3):
        with suppress(NoPeriodError):
            readings.append(with_year(at, short=True))
    if not readings:
        raise NoPeriodError(values[0])
    return min(readings, key=lambda scale: (scale.length, scale.step))


def _number(field: str) -> int:
    return int(field) if field.isdigit() else _NAMED.get(field.casefold(), -1)


def _numbered(scale: Scale, marks: str, write: WriteFields) -> Scale:
    """Return the scale of one number in a frame: `FY2019`, `2019年`, `wave 3`."""

    def spell(tick: int) -> str:
        return write([int(scale.spell(tick))])

    if not marks.strip():
        return replace(scale, spell=spell)
    timely = bool(re.search(_TIME_WORD, marks))
    return replace(scale, spell=spell, label=spell, tells_time=timely)


def _spans(fields: Fields, year_at: int, write: WriteFields) -> Scale | None:
    """Return the scale of spans of years, such as `2019/20` and `1990-1994`, if these are such.

    Alone, `2009/10` is October.
    """
    years, ends = fields
    spans = {(end - year) % 100 for year, end in zip(years, ends, strict=True)}
    if year_at or len(spans) > 1 or (len(years) == 1 and ends[0] <= 12):
        return None
    span, wrap = spans.pop(), 100 if ends[0] < 100 else 10**15
    if not 1 <= span <= 10 and wrap == 100:
        return None

    def spell(year: int) -> str:
        return write([year, (year + span) % wrap])

    return Scale(years, spell, spell, nouns=[(1, "year")])


def _parts_of_years(
    values: list[str], fields: Fields, year_at: int, marks: str, write: WriteFields
) -> Scale:
    """Return the scale of weeks, months, quarters or halves. The frame's `marks` say which."""

    def ordered(year: int, part: int) -> str:
        return write([part, year] if year_at else [year, part])

    pairs = list(zip(fields[year_at], fields[1 - year_at], strict=True))
    parts = next((n for n, mark in _PARTS_OF_YEAR.items() if re.search(mark, marks)), 12)
    # Unmarked, as in 2023-52, it takes many past 12 to tell weeks from a mistyped month.
    if not re.search(r"\w", marks) and len({part for _, part in pairs if 12 < part < 54}) > 3:
        parts = 53
    for value, (year, part) in zip(values, pairs, strict=True):
        if not (1 <= part <= parts and year > 0):
            raise NoPeriodError(value)
    if parts == 53:
        return week_scale(pairs, ordered, only_52="stata" in marks)
    return part_scale(pairs, parts, ordered)


def _written_dates(values: list[str], fields: Fields, year_at: int, write: WriteFields) -> Scale:
    """Return the scale of dates written as three fields.

    With the year last, the month is the field that can be one. If both can, it is the one that
    moves.
    """
    month_at, day_at = (at for at in range(3) if at != year_at)
    first, second = set(fields[month_at]), set(fields[day_at])
    if year_at and (max(first) > 12 or (len(first) == 1 and max(second) <= 12)):
        month_at, day_at = day_at, month_at
    days = []
    for value, *row in zip(values, *fields, strict=True):
        try:
            days.append(date(row[year_at], row[month_at], row[day_at]))
        except (OverflowError, ValueError):
            raise NoPeriodError(value) from None

    def write_day(day: date) -> str:
        numbers = {year_at: day.year, month_at: day.month, day_at: day.day}
        return write([numbers[at] for at in range(3)])

    return date_scale(days, write_day)


def _writer(samples: Sequence[str]) -> Callable[[int], str]:
    """Return a function that writes a number in the style of these samples.

    They may be padded digits, Chinese or Roman numerals, or names of months.
    """
    longest = max(samples, key=len)
    if longest.isdigit():
        width = min(map(len, samples))
        return lambda number: str(number).zfill(width)
    for names in (_HANZI, _ROMAN):
        if longest.upper() in names:
            return dict(enumerate(names, 1)).__getitem__
    case = str.upper if longest.isupper() else str.lower if longest.islower() else str.title
    short = len(longest) == 3 or longest.lower() == "sept"
    return lambda number: case(MONTHS[number - 1][: 3 if short else None])
