"""What an axis says, and how much of that fits. matplotlib's locators place numbers and dates."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from modelsieve.reports.charts.axes import Values, short
from modelsieve.reports.charts.style import INK

if TYPE_CHECKING:
    from matplotlib.axis import Axis

_LONGEST_NAME = 120
_MOST_NAMES = 400


class Tick(NamedTuple):
    """A Tick holds a text and its place `at` on an axis."""

    at: float
    text: str
    color: str = INK


@dataclass(frozen=True)
class Names:
    """Names is the formatter of an axis whose places have names.

    It only carries them to the layout, which writes as many as fit.
    """

    ticks: list[Tick]
    """Their places are in the data's units."""
    are_periods: bool

    def __call__(self, value: float, position: float) -> str:
        return ""


def name_ticks(
    axis: Axis,
    labels: Iterable[object],
    places: Values = None,
    *,
    colors: Sequence[str] | None = None,
    periods: bool = False,
) -> None:
    """Name the places 0, 1, 2..., or the `places` given.

    Names wrap or stand upright so that all fit. Of `periods`, some are left out instead.
    """
    names = list(labels)
    at = range(len(names)) if places is None else list(places)
    step = math.ceil(len(names) / _MOST_NAMES) or 1
    kept = range((len(names) - 1) % step, len(names), step)  # The last name is always kept.
    ticks = [
        Tick(at[i], short(names[i], _LONGEST_NAME), colors[i] if colors else INK) for i in kept
    ]
    axis.set_major_formatter(Names(ticks, periods))


def as_percent(axis: Axis) -> None:
    """Write shares from 0 to 1 as percentages."""
    axis.set_major_formatter(lambda share, _: f"{round(100 * share, 9):g}%".replace("-", "−"))


def as_dates(axis: Axis, most_ticks: int) -> None:
    """Write days since 1970 as dates."""
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    locator = AutoDateLocator(minticks=2, maxticks=most_ticks)  # type: ignore[no-untyped-call]
    axis.set_major_locator(locator)
    axis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]


def names_of(axis: Axis) -> Names | None:
    """Return what `name_ticks` gave an axis, if anything."""
    function = getattr(axis.get_major_formatter(), "func", None)
    return function if isinstance(function, Names) else None


def ticks_of(axis: Axis, wanted: int) -> list[Tick]:
    """Return all of an axis's names, or about `wanted` round numbers or dates.

    Their places run from 0 to 1 along the axis.
    """
    names = names_of(axis)
    ticks = names.ticks if names else _round_ticks(axis, wanted)
    scale = axis.get_transform().transform
    start, end = scale(np.array(axis.get_view_interval(), float))
    shares = (scale(np.array([tick.at for tick in ticks], float)) - start) / (end - start)
    return [
        tick._replace(at=share)
        for tick, share in zip(ticks, shares.tolist(), strict=True)
        if -1e-9 <= share <= 1 + 1e-9
    ]


def shared_part(axis: Axis) -> str:
    """Return what the dates of the last `ticks_of` have in common, such as their year."""
    from matplotlib.dates import ConciseDateFormatter

    formatter = axis.get_major_formatter()
    if not isinstance(formatter, ConciseDateFormatter):
        return ""
    return str(formatter.get_offset())  # type: ignore[no-untyped-call]


def thinned(ticks: list[Tick], middles: Sequence[float], extents: Sequence[float]) -> list[Tick]:
    """Keep every so many ticks, back from the last, so that their texts stay apart.

    The `middles` and `extents` are those of the texts along the axis.
    """
    at, halves = np.array(middles), np.array(extents) / 2
    for step in range(1, len(ticks)):
        gaps, own = np.abs(np.diff(at[::-step])), halves[::-step]
        if (gaps >= own[1:] + own[:-1] - 1e-6).all():
            return ticks[::-step][::-1]
    return ticks[-1:]


def _round_ticks(axis: Axis, wanted: int) -> list[Tick]:
    from matplotlib.ticker import LogLocator, MaxNLocator, ScalarFormatter

    locator, formatter = axis.get_major_locator(), axis.get_major_formatter()
    low, high = sorted(axis.get_view_interval())
    if axis.get_scale() == "log":
        locator = LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,), numticks=wanted + 3)
        return [Tick(value, f"{value:g}") for value in locator.tick_values(low, high)]
    if isinstance(locator, MaxNLocator):
        locator.set_params(nbins=wanted)
    values = [float(value) for value in locator()]
    plain = isinstance(formatter, ScalarFormatter)
    texts = _numbers(values) if plain else formatter.format_ticks(values)
    return list(map(Tick, values, texts))


def _numbers(values: list[float]) -> list[str]:
    """Write evenly spaced numbers in full, with no multiplier or offset to look for.

    Four digits get no comma, since they may be a year.
    """
    largest = max(map(abs, values), default=0) or 1
    step = abs(values[1] - values[0]) if len(values) > 1 else largest
    decimals = 2 - math.floor(math.log10(step or largest))
    values = [round(value, decimals) for value in values]
    if 1e-4 <= largest < 1e8:
        needed = (n for n in range(decimals) if all(round(v, n) == v for v in values))
        comma = "," if largest >= 10_000 else ""
        pattern = f"z{comma}.{next(needed, max(decimals, 0))}f"
        texts = [format(value, pattern) for value in values]
    else:
        texts = [
            np.format_float_scientific(v, trim="-", exp_digits=1) if v else "0" for v in values
        ]
    return [text.replace("+", "").replace("-", "−") for text in texts]
