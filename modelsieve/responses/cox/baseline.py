"""The baseline hazard, which turns a row's relative risk into its chance of the event by a time.

It is Efron's estimate, with the variance of Tsiatis (1981), as in R's `survfit`.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from modelsieve.responses.cox.family import STATUS, STRATUM, TIME, Cox
from modelsieve.stats.kernel import Floats, Ints, kernel

_MOST_CENTRES = 500
"""The centres move smoothly and only widen an interval, so a long study keeps about this many."""


class Baseline(NamedTuple):
    """A Baseline has the log cumulative hazard at η = 0 by each event's time, and its variance.

    A time is held as stratum + i·time, which sorts by stratum and then by time. The variance is for
    a row at the centre, the mean of the columns over the risk sets so far. Any other row adds that
    of its η's distance from there. `follow_up` holds the median and the longest of all the rows'
    times.
    """

    times: NDArray[np.complex128]
    log_hazard: Floats
    variance: Floats
    centre_times: NDArray[np.complex128]
    centres: Floats
    follow_up: Floats

    @classmethod
    def of(cls, family: Cox, y: Floats, eta: Floats, weights: Floats | None, x: Floats) -> Self:
        targets = family.targets(y, weights)
        steps, events = family.steps(targets, eta, x), np.flatnonzero(y[:, STATUS])
        by_slot = np.zeros(targets.table.size, np.complex128)
        by_slot[targets.codes[events]] = y[events, STRATUM] + 1j * y[events, TIME]
        opens = np.diff(by_slot[steps.slots].real, prepend=-1) > 0
        log_hazard, variance, centres = _accumulated(
            opens, steps.log_hazards, steps.weights, np.ascontiguousarray(steps.means)
        )
        last = np.flatnonzero(np.diff(steps.slots, append=-1))
        times = by_slot[steps.slots[last]]
        some = np.linspace(0, len(times) - 1, _MOST_CENTRES).round().astype(np.int64)
        some = np.union1d(some, np.flatnonzero(np.diff(times.real, prepend=-1)))
        follow_up = np.array([np.median(y[:, TIME]), y[:, TIME].max()])
        return cls(
            times, log_hazard[last], variance[last], times[some], centres[last[some]], follow_up
        )

    def at(self, strata: Ints, horizon: float) -> tuple[Floats, Floats, Floats]:
        """Return for these strata the log hazard by the horizon, its variance and the centre."""
        wanted = strata + 1j * horizon
        at, near = (
            own.searchsorted(wanted, "right") - 1 for own in (self.times, self.centre_times)
        )
        has_begun = (at >= 0) & (self.times[at].real == strata)
        return (
            np.where(has_begun, self.log_hazard[at], -np.inf),
            self.variance[at],
            self.centres[near],
        )


@kernel("(b1[::1], f8[::1], f8[::1], f8[:, ::1])")
def _accumulated(
    opens: NDArray[np.bool_], log_steps: Floats, weights: Floats, means: Floats
) -> tuple[Floats, Floats, Floats]:
    """Add each step as its share of the hazard so far, starting afresh where a stratum `opens`."""
    log_hazard, variance, centres = log_steps.copy(), 1 / weights, means.copy()
    for k in range(1, len(opens)):
        if not opens[k]:
            log_hazard[k] = np.logaddexp(log_hazard[k - 1], log_steps[k])
            share = np.exp(log_steps[k] - log_hazard[k])
            variance[k] = (1 - share) ** 2 * variance[k - 1] + share**2 / weights[k]
            for j in range(means.shape[1]):
                centres[k, j] = (1 - share) * centres[k - 1, j] + share * means[k, j]
    return log_hazard, variance, centres
