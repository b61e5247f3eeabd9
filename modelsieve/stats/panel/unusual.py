"""Values that say nothing of the future: one-off shocks, and the zeros before a launch.

A shock starts with a jump far beyond the unit's earlier ones, which that season has not seen
before, and ends when the unit is back on its old course. One that has not ended may be a lasting
shift, so it stays. Either verdict uses only the periods up to its end, so forecasts from later
origins need no hindsight.
"""

from typing import NamedTuple

import numpy as np

from modelsieve.stats.kernel import Bools, Floats
from modelsieve.stats.panel.history import (
    discounted_mean,
    filled,
    in_logs,
    lagged,
    log,
    magnitude,
    often_zero,
    unit_median,
)

# A jump is this many times the 95% quantile of the earlier ones: about 6 sd, were they normal.
JUMP = 3.0
# So many earlier changes are needed to judge one, and the seasons come from so many cycles.
LEAST_CHANGES, CYCLES = 12, 3
# A shock is over once no more than this share of its depth is left.
RECOVERED = 0.25
# So many positive values in a row make a launch of the zeros before them.
LAUNCH = 4


class Unusual(NamedTuple):
    """Unusual marks (periods, units) values. Origins `in_hindsight` came before the verdict."""

    shock: Bools
    before_launch: Bools
    in_hindsight: Bools

    def removed_from(self, y: Floats) -> Floats:
        return np.where(self.shock | self.before_launch, np.nan, y)


def find_unusual(y: Floats, cycle: int, long_cycle: int) -> Unusual:
    """Find the shocks and launches of (periods, units)."""
    before_launch, launching = _launches(y)
    y = np.where(before_launch, np.nan, y)
    logged, sparse = (lagged(kind(y).astype(float)) == 1 for kind in (in_logs, often_zero))
    # The floor gives a closure a depth in logs.
    logs = log(np.maximum(y, 0.02 * magnitude(y)))
    # An intermittent unit's large order is no shock.
    in_levels = ~logged & (~sparse | (y < lagged(y)))
    shock = _shocks(logs, logged, cycle, long_cycle) | _shocks(y, in_levels, cycle, long_cycle)
    return Unusual(shock, before_launch, shock | launching)


def _launches(y: Floats) -> tuple[Bools, Bools]:
    """Mark the zeros before each launch, and all periods before it could be known as one."""
    leading = np.cumsum(filled(y) != 0, axis=0) == 0
    zeros, periods = leading & (y == 0), np.arange(len(y))[:, None]
    unsure = periods < leading.sum(axis=0) + LAUNCH - 1
    known = periods < leading.sum(axis=0) + LAUNCH
    launched = (zeros.sum(axis=0) > 1) & (((y > 0) & known).sum(axis=0) == LAUNCH)
    return zeros & launched, unsure & launched


def _shocks(z: Floats, may_start: Bools, cycle: int, long_cycle: int) -> Bools:
    """Mark the shocks of z that start in the cells `may_start`."""
    shock = np.zeros(z.shape, bool)
    if not may_start.any():
        return shock
    change = z - lagged(z)
    lags = [k * cycle for k in range(1, CYCLES + 1) if cycle > 1]
    surprise = np.abs(change - lagged(change, cycle))
    novelty = np.where(np.isnan(surprise), np.nan, np.abs(change))
    if long_cycle > 1:  # A holiday on a fixed date comes a day or two after 52 weeks.
        lags += [long_cycle + late for late in range(3)]
    for lag in lags:
        novelty = np.minimum(novelty, filled(np.abs(change - lagged(change, lag)), np.inf))
    # A difference of two changes has twice the variance of one.
    surprise /= np.sqrt(2)
    likely = may_start & (novelty > JUMP * lagged(discounted_mean(surprise, 0.99)))
    # Rounding is no jump, even in a series that never changed.
    likely &= novelty > 1e-9 * np.abs(z)
    for unit, start in np.argwhere(likely.T).tolist():
        earlier = surprise[:start, unit]
        if np.count_nonzero(~np.isnan(earlier)) < LEAST_CHANGES:
            # In the second cycle the plain changes must serve, although they hold the seasons too.
            earlier = np.abs(change[:start, unit])
        earlier = earlier[~np.isnan(earlier)]
        if shock[start - 1 : start + 1, unit].any() or len(earlier) < LEAST_CHANGES:
            continue
        if novelty[start, unit] > JUMP * (usual := float(np.quantile(earlier, 0.95))):
            past = np.where(shock[:start, unit], np.nan, z[:start, unit])
            longest = max(start // 3, min(cycle, LEAST_CHANGES))
            length = _length(past, z[start : start + longest + 1, unit], cycle, usual)
            shock[start : start + length, unit] = True
    return shock & ~np.isnan(z)


def _length(past: Floats, after: Floats, cycle: int, usual: float) -> int:
    """Return how many of the values `after` a jump are off the `past` course, or 0 if all are.

    A recovery's tail counts too, until it stalls or is within the `usual` size of a change.
    """
    changes = np.diff(past)
    cycles = min(len(changes) // cycle, CYCLES if cycle > 1 else LEAST_CHANGES)
    courses = np.cumsum(changes[-cycles * cycle :].reshape(cycles, cycle), axis=1)
    course = filled(unit_median(courses.T))
    laps, seasons = np.divmod(np.arange(len(after)), cycle)
    off = after - past[-1] - course[seasons] - laps * course[-1]
    off *= np.sign(off[0])
    depth = np.fmax.accumulate(off)
    end = int(np.argmax(np.abs(off) < RECOVERED * depth))
    rising = (off > usual) & (off < lagged(off))
    return end and end + int(np.argmin(rising[end:]))
