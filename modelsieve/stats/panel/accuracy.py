"""How far forecasts missed, and how often their intervals held."""

from typing import NamedTuple

import numpy as np

from modelsieve.stats.kernel import Bools, Floats
from modelsieve.stats.panel.history import lagged, unit_mean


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
        return Errors(counts[1], 100 * ape, mae, np.sqrt(mse), mase, coverage)


def naive_error(y: Floats, cycle: int) -> Floats:
    """Each unit's mean absolute change over a cycle, which scales its errors in the MASE."""
    return unit_mean(np.abs(y - lagged(y, cycle if cycle < len(y) else 1)).T)


@np.errstate(all="ignore")
def totals(
    value: Floats, bounds: tuple[Floats, Floats], actual: Floats, scale: Floats, cells: Bools
) -> Totals:
    """Of the chosen cells of (steps, origins, units). `scale` has an entry for each unit."""
    lower, upper = bounds
    miss, size = np.abs(value - actual), np.abs(actual)
    slack = 1e-12 * size
    measures = (
        (miss / size, cells & (size > 0)),
        (miss, cells),
        (miss * miss, cells),
        (miss / scale, cells & (scale > 0)),
        ((lower - slack <= actual) & (actual <= upper + slack), cells & ~np.isnan(lower)),
    )
    return Totals(
        np.array([np.where(counted, values, 0.0).sum(axis=2) for values, counted in measures]),
        np.array([np.count_nonzero(counted, axis=2) for _, counted in measures]),
    )
