"""Periods written as numbers: 7, 2019, 2019.25, 2019.03, or packed as 20193, 201903, 20190331."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date

from modelsieve.tables.periods.dates import date_scale
from modelsieve.tables.periods.scale import (
    YEARS,
    NoPeriodError,
    Scale,
    full_years,
    part_scale,
    week_scale,
)

_PACKED_YEARS = range(1800, 2200)


def number_scale(values: list[float]) -> Scale:
    """Return the scale of whole numbers, or of years whose fractions are months."""
    for value in values:
        if isinstance(value, bool) or not abs(value) < 2**61:
            raise NoPeriodError(value)
    if all(value == int(value) for value in values):
        return whole_scale([int(value) for value in values])
    for value in values:
        if abs(value * 12 - round(value * 12)) > 0.1:
            if scale := _dotted(values, 10) or _dotted(values, 100):
                return scale
            raise NoPeriodError(value)
    ticks = [round(value * 12) for value in values]
    if not _are_years([tick // 12 for tick in ticks]):
        return replace(_counted(ticks, 12), cycles=(12,))
    pairs = [(tick // 12, tick % 12 + 1) for tick in ticks]
    return part_scale(pairs, 12, lambda year, month: round(year + (month - 1) / 12, 4))


def _dotted(values: list[float], shift: int) -> Scale | None:
    """Return the scale of years whose decimals number a part: 2013.4 or 2013.12, by the `shift`."""
    packed = [round(value * shift) for value in values]
    years, rest = [number // shift for number in packed], [number % shift for number in packed]
    exact = all(abs(v * shift - n) < 0.02 for v, n in zip(values, packed, strict=True))
    # Weeks need more evidence than a few decimals past 12.
    plain = max(rest) <= 12 or len(set(rest)) > 12
    scale = _unpacked(years, rest, shift, 10_000) if exact and plain and _are_years(years) else None
    return scale and replace(scale, spell=lambda tick: int(scale.spell(tick)) / shift)


def whole_scale(values: list[int]) -> Scale:
    """Return the reading of whole numbers that leaves the fewest holes.

    So 2012, 2101 are December 2020 and January 2021.
    """
    years = _are_years(values)
    plain = part_scale([(v, 1) for v in values], 1, lambda y, _: y) if years else _counted(values)
    if min(values) < 0:
        return plain
    usual = next(_packed(values, short=False), plain)
    others = (scale for scale in _packed(values, short=True) if _runs_on(scale, values))
    return min([usual, *others], key=lambda scale: scale.length)


def _are_years(values: list[int]) -> bool:
    return min(values) in YEARS and max(values) in YEARS


def _counted(ticks: list[int], per: int = 1) -> Scale:
    """Return the scale of plain numbers, which have `per` ticks to the unit."""

    def spell(tick: int) -> float:
        return tick if per == 1 else round(tick / per, 4)

    return Scale(ticks, spell, lambda tick: f"period {spell(tick)}", tells_time=False)


def _packed(values: list[int], short: bool) -> Iterator[Scale]:
    """Yield each reading as a year followed by the digits of a part of it.

    The year has two digits if `short`, and else four.
    """
    for shift in (1, 100, 10_000) if short else (10, 100, 10_000):
        if short and max(values) >= 100 * shift:
            continue
        years, rest = [v // shift for v in values], [v % shift for v in values]
        years = full_years(years) if short else years
        if min(years) not in _PACKED_YEARS or max(years) not in _PACKED_YEARS:
            continue
        if scale := _unpacked(years, rest, shift, 100 if short else 10_000):
            yield scale


def _unpacked(years: list[int], rest: list[int], shift: int, wrap: int) -> Scale | None:
    """Return the scale of years with the `rest` of their digits, if those fit a calendar.

    `shift` is 1 for years alone, 10 for quarters, 100 for months or weeks, and 10,000 for days.
    """

    def write(year: int, part: int) -> int:
        return year % wrap * shift + part

    pairs = list(zip(years, rest, strict=True))
    if shift == 1:
        return part_scale([(year, 1) for year in years], 1, lambda year, _: write(year, 0))
    if shift == 10_000:
        try:
            days = [date(year, part // 100, part % 100) for year, part in pairs]
        except ValueError:
            return None
        return date_scale(days, lambda day: write(day.year, day.month * 100 + day.day))
    parts = 4 if shift == 10 else 12
    if min(rest) < 1 or max(rest) > (4 if shift == 10 else 53):
        return None
    return part_scale(pairs, parts, write) if max(rest) <= parts else week_scale(pairs, write)


def _runs_on(scale: Scale, values: list[int]) -> bool:
    """Say whether the widest jump between the numbers closes up, leaving few holes."""
    if len(values) < 3 or scale.length > 1.25 * len(values):
        return False
    in_time = [value for _, value in sorted(zip(scale.ticks, values, strict=True))]
    ticks = sorted(scale.ticks)
    jump = max(range(1, len(values)), key=lambda at: abs(in_time[at] - in_time[at - 1]))
    return ticks[jump] - ticks[jump - 1] == scale.step
