"""Periods that never have a row, such as a shop's Sundays and nights, and an axis without them."""

from dataclasses import replace

import numpy as np

from modelsieve.stats.kernel import Bools, Ints
from modelsieve.tables.periods.scale import Scale

_CHANCE = 0.002
"""Gaps that scatter at random may pass for a closed season in this share of series."""
_LEAST_SINCE = 4
"""Holidays can shut a season that is usually open fewer times than this in a row."""


def closed_seasons(ticks: Ints, cycle: int, lately: bool = False) -> Bools:
    """Return which seasons, as `tick % cycle`, the distinct `ticks` miss too often for chance.

    A season must never have had a tick, or if `lately`, not for a long time.
    """
    first, last = ticks.min(), ticks.max()
    seasons, latest = np.arange(cycle), np.full(cycle, first - 1)
    np.maximum.at(latest, ticks % cycle, ticks)
    seen = latest >= first
    misses = (last - seasons) // cycle - (latest - seasons) // cycle
    chances = ((latest - seasons) // cycle - (first - 1 - seasons) // cycle).sum()
    if not lately:
        chances += misses[seen].sum()
    missed = (chances - len(ticks) + 1) / (chances + 2)
    least = np.where(seen, _LEAST_SINCE if lately else np.inf, 2)
    return np.asarray((misses >= least) & (cycle * missed**misses < _CHANCE))


def closed_weekdays(days: Ints) -> Bools:
    """Return which days from Monday to Sunday are closed. `days` count from a Monday.

    One weekend without rows is evidence enough, since working days are so common.
    """
    days = np.unique(days)
    closed = closed_seasons(days, 7)
    if (days % 7).max() < 5 and np.ptp(days // 7) and (np.diff(days) == 1).any():
        closed[5:] = True
    return closed


def without_closed(scale: Scale, monday: int, closed: Bools) -> Scale:
    """Return the scale of the open steps alone, counted by 1. Its `cycles` are left to the caller.

    `closed` marks each step of a week, and `monday` is the tick of any week's first step.
    """
    step, slots, day_of = scale.step, np.flatnonzero(~closed), scale.day_of
    week, slot = np.divmod((np.array(scale.ticks, np.int64) - monday) // step, len(closed))

    def original(tick: int) -> int:
        weeks, rank = divmod(tick, len(slots))
        return monday + (weeks * len(closed) + int(slots[rank])) * step

    return replace(
        scale,
        ticks=(week * len(slots) + np.searchsorted(slots, slot)).tolist(),
        spell=lambda tick: scale.spell(original(tick)),
        label=lambda tick: scale.label(original(tick)),
        nouns=[(1, scale.wording()[0])],
        in_week_53=None,
        day_of=day_of and (lambda tick: day_of(original(tick))),
    )
