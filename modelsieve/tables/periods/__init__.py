"""Periods as people and programs write them, placed on one evenly spaced axis.

Each way of writing a period maps to a whole-number tick (2019Q3 is 2019·4 + 2) and back. The
step is the greatest common divisor of the gaps between ticks, so five-yearly years and quarterly
dates need no option, and a missing period is a hole in the axis.

`scale`, `dates`, `numbers` and `text` find the ticks, and `closed` takes out days and hours that
never have a row. `counts` reads the periods that Stata and pandas store as numbers, and `names`
those in column names.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

import numpy as np
import polars as pl

from modelsieve.errors import InputError
from modelsieve.stats.kernel import Ints
from modelsieve.tables.periods.dates import date_scale, moment_scale
from modelsieve.tables.periods.numbers import number_scale
from modelsieve.tables.periods.scale import NoPeriodError, Period, Scale, StepName
from modelsieve.tables.periods.text import text_scale

__all__ = ["Period", "Periods", "StepName", "as_periods", "read_periods"]

_PROBED_ROWS = 200
_MOST_WRITTEN = 40_000


@dataclass(frozen=True)
class Periods:
    """Periods holds each row's `position` on an evenly spaced axis, from 0.

    `cycle` is the length of a cycle of seasons, or 1. `long_cycle` is that of the year of days or
    the week of hours, or 1. `spell` writes any position, also one past the data, the way that the
    column does. `label` writes it for a sentence or a chart ("January 2024"), and `step` names one
    step ("month"). `is_leap` says whether a position lies outside the cycle, as week 53 does.
    Where the steps are days, `day_of` gives a position's date.
    """

    position: Ints
    spell: Callable[[int], Period]
    cycle: int
    label: Callable[[int], str]
    step: StepName
    long_cycle: int
    is_leap: Callable[[int], bool]
    day_of: Callable[[int], date] | None


def read_periods(column: pl.Series, field: str) -> Periods:
    """Return a column's periods.

    Refuse, naming its row, a cell that is empty, is no period, or lies far from all others.
    """
    name, column = column.name, column.alias("period")
    if column.null_count():
        row = column.is_null().arg_true()[0] + 1
        raise InputError(f"{field}: column {name!r} is empty in row {row}. Fill it in.")
    try:
        periods = _placed(column, _scale(column), f"{field}: column {name!r}")
    except NoPeriodError as error:
        row = column.to_list().index(error.args[0]) + 1
        raise InputError(
            f"{field}: row {row} of column {name!r} holds {str(error.args[0])!r}, which "
            "is no period like the others. Write all periods one way, as whole numbers, dates, "
            "or text such as 2019Q3, 2019-03 or 2019M03."
        ) from None
    if far := _far_off(periods.position):
        row, nearest = far
        raise InputError(
            f"{field}: row {row + 1} of column {name!r} is {column[row]}, far from all other "
            f"periods: the nearest is {periods.spell(nearest)}. Correct it, or leave the row out."
        )
    return periods


def as_periods(column: pl.Series) -> Periods | None:
    """Return a column's periods if it plainly holds some, and else None.

    Dates, years and `wave 3` are plainly periods, but 1, 2, 3 are not.
    """
    column = column.alias("period")
    if column.is_empty() or column.null_count():
        return None
    try:
        # Most columns are ruled out by their first rows, or as having too many values.
        if isinstance(column[0], str | float) and not _scale(column.head(_PROBED_ROWS)).tells_time:
            return None
        if not column.dtype.is_temporal() and column.n_unique() > _MOST_WRITTEN:
            return None
        scale = _scale(column)
    except NoPeriodError:
        return None
    return _placed(column, scale, "The column") if scale.tells_time else None


def _scale(column: pl.Series) -> Scale:
    values: list[Any] = column.unique().sort().to_list()
    if isinstance(values[0], str):
        return text_scale(values)
    if isinstance(values[0], datetime):
        return moment_scale(values)
    if isinstance(values[0], date):
        return date_scale(values, date.isoformat)
    return number_scale(values)


def _placed(column: pl.Series, scale: Scale, subject: str) -> Periods:
    """Place each row on the scale's axis. `subject` names the column in an error."""
    ticks = np.array(scale.ticks, dtype=np.int64)
    first, step = int(ticks.min()), scale.step
    noun, label = scale.wording()

    def by_position(write: Callable[[int], Any]) -> Callable[[int], Any]:
        def written(position: int) -> Any:
            try:
                return write(first + int(position) * step)
            except (OverflowError, ValueError):
                raise InputError(f"{subject} runs past the year 9999.") from None

        return written

    position = ((ticks - first) // step)[column.unique().sort().search_sorted(column).to_numpy()]
    cycle, long_cycle, *_ = [c // step for c in scale.cycles if c > step and c % step == 0] + [1, 1]
    is_leap = (noun == "week" and scale.in_week_53) or (lambda _: False)
    spell = by_position(scale.spell)
    day_of = by_position(scale.day_of) if noun == "day" and scale.day_of else None
    return Periods(
        position, spell, cycle, by_position(label), noun, long_cycle, by_position(is_leap), day_of
    )


def _far_off(position: Ints) -> tuple[int, int] | None:
    """Return the row of a period that looks mistyped and the position nearest to it, if any."""
    seen, rows = np.unique(position, return_counts=True)
    if len(seen) < 4:
        return None
    gaps = np.diff(seen)
    at = int(gaps.argmax())
    gap, others = int(gaps[at]), np.delete(gaps, at)
    late = 2 * (at + 1) > len(seen)
    strays = rows[at + 1 :] if late else rows[: at + 1]
    if len(strays) > max(1, len(seen) // 10):
        return None
    remote = gap > max(others.sum(), 10 * np.median(others))
    # A yearbook may well begin with an early year, but a stray last one decides what comes next.
    lone = late and strays.sum() <= max(len(strays), np.median(rows) / 4)
    if not remote and not (lone and gap > max(2 * others.max(), 5 * np.median(others))):
        return None
    stray, nearest = (seen[at + 1], seen[at]) if late else (seen[at], seen[at + 1])
    return int((position == stray).argmax()), int(nearest)
