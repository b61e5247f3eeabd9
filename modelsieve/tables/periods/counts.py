"""Dates and periods that programs store as a count from some epoch."""

import re
from datetime import datetime, timedelta

import polars as pl

from modelsieve.errors import InputError
from modelsieve.tables.periods.scale import PeriodCell, part_cell
from modelsieve.words import shown

_DAY_SECONDS = 86_400
_1960, _1970, _GREGORIAN = datetime(1960, 1, 1), datetime(1970, 1, 1), datetime(1582, 10, 14)
_WEEKDAYS = ["MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN"]
# SAS's built-in formats, each with its width. Any other name is a user's own, as YEARSF is.
_WIDTH = r"[0-9]*(?:\.[0-9]*)?"
_LANGUAGE = (
    "(?:EUR|AFR|CAT|CRO|CSY|DAN|DE[SU]|ENG|ESP|FIN|FR[AS]|HUN|ITA|MAC|NLD|NOR|POL|PTG|RUS|SLO|SVE)"
)
_SAS_TIME = (
    "DATETIME|DATEAMPM|MDYAMPM|DT(?:DATE|MONYY|WKDATX|YEAR|YYQC)|(?:[BE]|IS)8601(?:D[NTXZ]|LX)|"
    f"NLDATM(?:AP|DT|[LMSWZ]|MD[LMS]?|MN|TM|TZ|W[NZ]|Y[MQ][LMS]?|Y[RW])?|{_LANGUAGE}DFDT"
)
_SAS_DATE = (
    "DATE|DAY|DOWNAME|(?:DDMMYY|MMDDYY|YYMMDD)[BCDNPS]?|(?:MMYY|YYMM)[CDNPS]?|MON(?:NAME|TH|YY)|"
    "YYMON|YEAR|QTRR?|WEEKDAY|(?:WEEK|WORD)DAT[EX]|(?:YY)?WEEK[UVW]|JUL(?:DAY|IAN)|PDJUL[GI]|"
    "NENGO|MINGUO|HDATE|HEBDATE|(?:[BE]|IS)8601DA|"
    "NLDATE(?:[LMSW]|MD[LMS]?|MN|WN|Y[MQ][LMS]?|Y[RW])?|"
    f"{_LANGUAGE}DF(?:D[DEN]|DWN|M[NY]|W[DK]X)"
)
_SAS_QUARTER = "YYQR?[CDNPS]?|YYQZ"
# The IERS put a leap second just before each of these days.
_AFTER_LEAP_SECONDS = sorted(
    [datetime(year, 1, 1) for year in (*range(1973, 1981), 1988, 1990, 1991, 1996, 1999)]
    + [datetime(year, 1, 1) for year in (2006, 2009, 2017)]
    + [datetime(year, 7, 1) for year in (1972, 1981, 1982, 1983, 1985, 1992, 1993, 1994, 1997)]
    + [datetime(year, 7, 1) for year in (2012, 2015)]
)


def from_stata(counts: pl.Series, shown_as: str) -> pl.Series:
    """Convert counts by their display format: `%tm` counts months from 1960.

    Numbers of other formats stay as they are.
    """
    found = re.match(r"%-?(?:t([cCdwmqh])|d)", shown_as)
    if not found:
        return counts
    unit = found[1] or "d"
    if unit in "cC":
        return _moments(_without_leap_seconds(counts) if unit == "C" else counts, _1960, 1e-3)
    if unit == "d":
        return _days(counts, _1960, _DAY_SECONDS)
    return _parts(counts, 1960, {"w": 52, "m": 12, "q": 4, "h": 2}[unit])


def from_spss(seconds: pl.Series, shown_as: str) -> pl.Series:
    if re.match("DATETIME|YMDHMS", shown_as):
        return _moments(seconds, _GREGORIAN, 1)
    if re.match("[AEJS]?DATE|MOYR|WKYR", shown_as):
        return _days(seconds, _GREGORIAN, 1)
    return _quarters(_days(seconds, _GREGORIAN, 1)) if shown_as.startswith("QYR") else seconds


def from_sas(counts: pl.Series, shown_as: str) -> pl.Series:
    def is_one_of(names: str) -> bool:
        return bool(re.fullmatch(f"(?:{names}){_WIDTH}", shown_as.upper()))

    if is_one_of(_SAS_TIME):
        return _moments(counts, _1960, 1)
    if is_one_of(_SAS_DATE):
        return _days(counts, _1960, _DAY_SECONDS)
    return _quarters(_days(counts, _1960, _DAY_SECONDS)) if is_one_of(_SAS_QUARTER) else counts


def from_pandas(ordinals: pl.Series, frequency: str) -> pl.Series:
    """Convert the ordinals of pandas' periods. One of a week or less is given by its start."""
    unit, _, end = frequency.lstrip("0123456789").partition("-")
    if parts := {"Y": 1, "A": 1, "Q": 4, "M": 12}.get(unit):
        return _parts(ordinals, 1970, parts)
    if unit == "W":
        # Week 1 is the first to begin after Sunday 28 December 1969.
        last = _WEEKDAYS.index(end or "SUN")
        return _days(7 * ordinals + (last + 1) % 7 - 10, _1970, _DAY_SECONDS)
    if unit == "B":
        # Day 0 is a Thursday.
        return _days((ordinals + 3) // 5 * 7 + (ordinals + 3) % 5 - 3, _1970, _DAY_SECONDS)
    if unit == "D":
        return _days(ordinals, _1970, _DAY_SECONDS)
    seconds = {"h": 3600, "min": 60, "t": 60, "s": 1, "ms": 1e-3, "l": 1e-3, "us": 1e-6, "u": 1e-6}
    return _moments(ordinals, _1970, seconds.get(unit.lower(), 1e-9))


def _without_leap_seconds(milliseconds: pl.Series) -> pl.Series:
    """Take from counts since 1960 the leap seconds that had begun. 23:59:60 becomes 23:59:59."""
    days = enumerate(_AFTER_LEAP_SECONDS)
    starts = pl.Series([1e3 * ((day - _1960).total_seconds() + earlier) for earlier, day in days])
    counts = milliseconds.cast(pl.Float64)
    return counts - 1e3 * starts.search_sorted(counts, side="right")


def _moments(counts: pl.Series, epoch: datetime, seconds: float) -> pl.Series:
    """Return counts of a unit of so many `seconds` since the epoch as times."""
    since_1970 = counts.cast(pl.Float64) * seconds - (_1970 - epoch) / timedelta(seconds=1)
    _check_years(1970 + since_1970 / (365.2425 * _DAY_SECONDS))
    # A float holds seconds since 1582 to a few microseconds only.
    return (since_1970 * 1e3).round().cast(pl.Int64).cast(pl.Datetime("ms"))


def _days(counts: pl.Series, epoch: datetime, seconds: float) -> pl.Series:
    return _moments(counts, epoch, seconds).cast(pl.Date)


def _quarters(days: pl.Series) -> pl.Series:
    return _parts(days.dt.year() * 4 + days.dt.quarter() - 1, 0, 4)


def _parts(counts: pl.Series, epoch: int, parts: int) -> pl.Series:
    """Return counts of a year's `parts`, from the year `epoch`, as a table holds such periods."""
    _check_years(epoch + counts // parts)
    ticks = counts.cast(pl.Float64).floor().cast(pl.Int64) + epoch * parts

    def cell(tick: int) -> PeriodCell:
        return f"{tick // 52}w{tick % 52 + 1:02}" if parts == 52 else part_cell(parts, tick)

    cells = {tick: cell(tick) for tick in ticks.drop_nulls().unique()}
    return ticks.replace_strict(cells, default=None) if cells else ticks


def _check_years(years: pl.Series) -> None:
    if not years.is_between(0.99, 10_000.01).all():
        raise InputError(f"Column {shown(years.name)} holds a date outside the years 1 to 9999.")
