"""The length of a season, for periods that are only counted and so have no calendar."""

import numpy as np
from scipy.special import stdtrit

from modelsieve.stats.kernel import Floats
from modelsieve.stats.panel.history import filled, lagged, share, unit_mean
from modelsieve.stats.panel.smoothing import LONGEST_CYCLE

LEAST_CYCLES = 3
LEAST_CORRELATION = 0.1
# Every lag is tested, so each test is strict.
SIGNIFICANCE = 0.0005


def season_length(y: Floats) -> int:
    """Return the first lag at which the changes' autocorrelation has a clear peak, or else 1."""
    change = (y - lagged(y))[1:]
    change -= unit_mean(change.T)
    change = filled(share(change, np.sqrt(unit_mean(change.T**2))))
    longest = min(LONGEST_CYCLE, (int(change.any(axis=1).sum()) + 1) // LEAST_CYCLES)
    if longest < 2:
        return 1
    # Summed over the units, which may all share one shock: only periods count as evidence.
    products = [(change[lag:] * change[: -lag or None]).sum(1) for lag in range(longest + 2)]
    r = np.array([terms.sum() for terms in products]) / products[0].sum()

    def is_peak(lag: int) -> bool:
        terms = products[lag]
        t = stdtrit(len(terms) - 1, 1 - SIGNIFICANCE)
        clear = terms.sum() > t * terms.std(ddof=1) * np.sqrt(len(terms))
        # Growth that merely persists is correlated at every lag, with no trough before the peak.
        risen = r[1:lag].min() + 3 / np.sqrt(len(terms))
        return bool(clear and r[lag] > max(r[lag - 1], r[lag + 1], risen, LEAST_CORRELATION))

    peaks = [lag for lag in range(2, longest + 1) if is_peak(lag)]
    return next((lag for lag in peaks if r[lag] > 0.75 * r[peaks].max()), 1)
