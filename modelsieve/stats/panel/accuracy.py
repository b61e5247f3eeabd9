"""How far forecasts missed, and how often their intervals held."""

import math
from typing import NamedTuple

import numpy as np
from numba import b1, f8

from modelsieve.stats.kernel import Bools, Floats, kernel
from modelsieve.stats.panel.history import any_floats, lagged, unit_mean


class MeanErrors(NamedTuple):
    """The mean errors of `n` forecasts. APE is in percent, and leaves out actual values of 0."""

    n: Floats
    ape: Floats
    mae: Floats
    rmse: Floats
    mase: Floats
    coverage: Floats


class ErrorSums(NamedTuple):
    """Each measure's sum and count over the units, as (measures, steps, origins)."""

    sums: Floats
    counts: Floats

    @np.errstate(all="ignore")
    def errors(self, axis: int | tuple[int, ...]) -> MeanErrors:
        """Return the means over steps (axis 1), origins (axis 2) or both."""
        counts = self.counts.sum(axis)
        ape, mae, mse, mase, coverage = self.sums.sum(axis) / counts
        return MeanErrors(counts[1].astype(np.int64), 100 * ape, mae, np.sqrt(mse), mase, coverage)


def naive_error(y: Floats, cycle: int) -> Floats:
    """Return each unit's mean absolute change over a cycle, which is the scale of its MASE."""
    return unit_mean(np.abs(y - lagged(y, cycle if cycle < len(y) else 1)).T)


def error_sums(
    value: Floats, bounds: tuple[Floats, Floats], actual: Floats, scale: Floats, cells: Bools
) -> ErrorSums:
    """Sum the errors in the chosen `cells` of (steps, origins, units). `scale` is each unit's."""
    sums = np.zeros((2, 5, *cells.shape[:2]))
    _add_errors(value, *bounds, actual, scale, cells, sums)
    return ErrorSums(*sums)


@kernel((*[any_floats(3)] * 4, any_floats(1), b1[:, :, :], f8[:, :, :, ::1]), exact=True)
def _add_errors(
    value: Floats,
    lower: Floats,
    upper: Floats,
    actual: Floats,
    scale: Floats,
    cells: Bools,
    sums: Floats,
) -> None:
    """Add each measure to `sums[0]`, and 1 to `sums[1]`, where that measure is defined."""
    for step in range(cells.shape[0]):
        for origin in range(cells.shape[1]):
            for unit in range(cells.shape[2]):
                at = step, origin, unit
                if cells[at]:
                    miss, size = abs(value[at] - actual[at]), abs(actual[at])
                    held = lower[at] - 1e-12 * size <= actual[at] <= upper[at] + 1e-12 * size
                    measures = miss / size, miss, miss * miss, miss / scale[unit], 1.0 * held
                    defined = size > 0, True, True, scale[unit] > 0, not math.isnan(lower[at])
                    for k in range(5):
                        if defined[k]:
                            sums[0, k, step, origin] += measures[k]
                            sums[1, k, step, origin] += 1
