"""The baseline hazard, which turns a row's relative risk into its chance of the event by a time.

It is Efron's estimate, with the variance of Tsiatis (1981), as in R's `survfit`.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from modelsieve.responses.base import Coefficients
from modelsieve.responses.cox.family import Cox, efron_steps, event_times, risk_sets
from modelsieve.stats.families.family import flat
from modelsieve.stats.kernel import Floats

_MOST_CENTRES = 500
"""The centres move smoothly and only widen an interval, so a long study keeps this many."""


class Baseline(NamedTuple):
    """At each event's time, the log of the cumulative hazard at η = 0, and that log's variance.

    The variance is for a row at the centre, the mean of the columns over the risk sets so far. Any
    other row adds that of its η's distance from there. `follow_up` holds the median and the longest
    of all the rows' times.
    """

    times: Floats
    log_hazard: Floats
    variance: Floats
    centre_times: Floats
    centres: Floats
    follow_up: Floats

    @classmethod
    def of(cls, family: Cox, y: Floats, eta: Floats, weights: Floats | None, x: Floats) -> Self:
        targets = family.targets(y, weights)
        sets, (codes, shares) = risk_sets(targets, flat(eta)), efron_steps(targets.table[0])
        left, weight = sets.at_risk[codes] - shares * sets.tied[codes], sets.mean_weight[codes]
        log_steps = np.log(weight / left) - sets.top[codes]
        log_hazard = np.logaddexp.accumulate(log_steps)
        log_squares = np.logaddexp.accumulate(2 * log_steps - np.log(weight))
        steps = family.mean(log_steps - log_hazard[-1])
        means = family.couple(targets, eta, x) / np.sqrt(weight)[:, None]
        centres = np.cumsum(steps[:, None] * means, axis=0) / np.cumsum(steps)[:, None]

        times, last = event_times(y, targets.prior), np.flatnonzero(np.diff(codes, append=-1))
        some = np.unique(np.linspace(0, len(times) - 1, _MOST_CENTRES).round().astype(np.int64))
        return cls(
            times=times,
            log_hazard=log_hazard[last],
            variance=np.exp(log_squares - 2 * log_hazard)[last],
            centre_times=times[some],
            centres=centres[last[some]],
            follow_up=np.array([np.median(y[:, 0]), y[:, 0].max()]),
        )

    def as_intercept(self, model: Coefficients, horizon: float) -> Coefficients:
        """Return the model whose η is the log of a row's cumulative hazard at the horizon."""
        at = int(np.searchsorted(self.times, horizon, side="right")) - 1
        if at < 0:  # No event had happened yet.
            return model._replace(values=np.append(-math.inf, model.values[1:]))
        near = int(np.searchsorted(self.centre_times, horizon, side="right")) - 1
        values, root = model.values.copy(), np.pad(model.root, ((0, 0), (0, 1)))
        values[0] += self.log_hazard[at]
        root[0] = (model.centre[1:] - self.centres[near]) @ root[1:]
        root[0, -1] = math.sqrt(self.variance[at])
        return model._replace(values=values, root=root)
