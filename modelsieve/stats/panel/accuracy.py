"""How far forecasts missed, and how often their intervals held."""

import math
from typing import NamedTuple

import numpy as np
from numba import b1

from modelsieve.stats.kernel import Bools, Floats, kernel
from modelsieve.stats.panel.history import any_floats, lagged, unit_mean


class Errors(NamedTuple):
    """Means over `n` forecasts. APE is in percent, and leaves out actual values of zero."""

    n: Floats
    ape: Floats
    mae: Floats
    rmse: Floats
    mase: Floats
    coverage: Floats


class Totals(NamedTuple):
    """Over the units, as (measures, steps, origins): each measure's sum, and its count."""

    sums: Floats
    counts: Floats

    @np.errstate(all="ignore")
    def errors(self, axis: int | tuple[int, ...]) -> Errors:
        """Pooled over steps (axis 1), origins (axis 2) or both."""
        counts = self.counts.sum(axis)
        ape, mae, mse, mase, coverage = self.sums.sum(axis) / counts
        return Errors(counts[1].astype(np.int64), 100 * ape, mae, np.sqrt(mse), mase, coverage)


def naive_error(y: Floats, cycle: int) -> Floats:
    """Each unit's mean absolute change over a cycle, which scales its errors in the MASE."""
    return unit_mean(np.abs(y - lagged(y, cycle if cycle < len(y) else 1)).T)


def totals(
    value: Floats, bounds: tuple[Floats, Floats], actual: Floats, scale: Floats, cells: Bools
) -> Totals:
    """Of the chosen cells of (steps, origins, units). `scale` has an entry for each unit."""
    return Totals(*_totals(value, *bounds, actual, scale, cells))


@kernel((*[any_floats(3)] * 4, any_floats(1), b1[:, :, :]), exact=True)
def _totals(
    value: Floats, lower: Floats, upper: Floats, actual: Floats, scale: Floats, cells: Bools
) -> tuple[Floats, Floats]:
    steps, origins, units = cells.shape
    sums, counts = np.zeros((5, steps, origins)), np.zeros((5, steps, origins))
    for step, origin, unit in np.ndindex(steps, origins, units):
        at = step, origin, unit
        if cells[at]:
            miss, size = abs(value[at] - actual[at]), abs(actual[at])
            held = lower[at] - 1e-12 * size <= actual[at] <= upper[at] + 1e-12 * size
            measures = miss / size, miss, miss * miss, miss / scale[unit], 1.0 * held
            counted = size > 0, True, True, scale[unit] > 0, not math.isnan(lower[at])
            for k in range(5):
                if counted[k]:
                    sums[k, step, origin] += measures[k]
                    counts[k, step, origin] += 1
    return sums, counts
