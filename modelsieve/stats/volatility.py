"""Errors whose size drifts over time, of which the latest size is the one to expect next.

A period's variance is forecast by an exponentially weighted mean of the earlier periods' squared
errors. The rate of forgetting is chosen by the likelihood of those forecasts.
"""

import numpy as np
from scipy import signal

from modelsieve.stats.kernel import Floats, Ints

_MEMORIES = (12, 25, 50, 100, 200, 400, 1600)
"""These are the numbers of periods that a mean may remember."""
_CLEAR_GAIN = 3.0
"""Forgetting must raise the log-likelihood by this much, which a steady variance seldom allows."""
_TAILS = 8
"""Errors are taken as Student's on so many degrees, so that one outlier is no shift."""


def at_latest_size(errors: Floats, times: Ints) -> Floats:
    """Return the errors as they would be if each had the variance that is forecast next."""
    known = np.isfinite(errors)
    if np.count_nonzero(errors[known]) < 2 * _MEMORIES[0]:
        return errors
    periods = np.unique(times[known], return_inverse=True)[1]
    squares = errors[known] ** 2
    by_period = np.bincount(periods, squares) / np.bincount(periods)
    floor = 1e-6 * squares.mean()

    def forecasts(memory: int) -> Floats:
        kept, first = 1 - 1 / memory, by_period[:memory].mean()
        later = signal.lfilter([1 - kept], [1, -kept], by_period, zi=[kept * first])[0]
        return np.asarray(np.append(first, later) + floor)

    def likelihood(variances: Floats) -> float:
        own = variances[periods] * (_TAILS - 2)
        each = np.log(own) + (_TAILS + 1) * np.log1p(squares / own)
        return -float(each.mean()) * len(by_period) / 2

    best = max(map(forecasts, _MEMORIES), key=likelihood)
    steady = max(likelihood(np.full(len(best), s * by_period.mean())) for s in (0.5, 0.7, 1.0))
    if likelihood(best) < steady + _CLEAR_GAIN:
        return errors
    resized = errors.copy()
    resized[known] *= np.sqrt(best[-1] / best[periods])
    return resized
