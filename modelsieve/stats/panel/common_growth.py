"""Forecasts of the growth that all units share.

It is one short, noisy series, so no single model can be fitted to it. A small grid of models of
the form growth = slow trend + AR(1) is filtered instead, and averaged by recent likelihood.
"""

import math
from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
from scipy.special import softmax

from modelsieve.stats.kernel import Floats, kernel
from modelsieve.stats.panel.history import (
    discounted_mean,
    discounted_sum,
    filled,
    latest,
    seasons_ahead,
)

# The AR coefficient, then the sd of the trend at the start and of its steps, in shocks.
MODELS = np.array(list(product((0.0, 0.5, 0.9), (0.3, 1.0, 3.0), (0.0, 0.15, 0.5))))
# The share of the trend, and of the evidence, that each period keeps.
DAMPING, MEMORY = 0.97, 0.9


def common_forecasts(
    growth: Floats, spread: Floats, horizon: int, cycle: int
) -> Iterator[tuple[Floats, Floats]]:
    """For each step, yield rival forecasts of the total growth up to it, and their priors.

    The forecasts are (origins, rivals): the filters' average, no growth, the latest growth, a
    return to the recent level, and with seasons the average again. `spread`, the typical size of a
    unit's excess growth, is a first guess at the size of shocks.
    """
    path = np.cumsum(filled(growth))
    last, below_level = filled(latest(growth)), discounted_mean(path, 0.85) - path
    averaged = _averaged(growth, spread)
    if cycle > 1:
        swings = growth - discounted_mean(growth, 1 - 0.3 / cycle)
        season = discounted_mean(swings, 0.8, 0, 0.1, cycle)
        adjusted = _averaged(growth - season, spread)
    for step in range(1, horizon + 1):
        rivals = [
            (averaged(step), 1.0),
            (np.zeros(len(growth)), 0.1),
            (step * last, 0.03),
            (below_level * (1 - 0.5**step), 0.1),
        ]
        if cycle > 1:
            rivals.append((adjusted(step) + seasons_ahead(season, step, cycle), 1.0))
        forecasts, priors = zip(*rivals, strict=True)
        yield np.column_stack(forecasts), np.array(priors)


def _averaged(growth: Floats, spread: Floats) -> Callable[[int], Floats]:
    """Filter the models, and return their average forecast as a function of the step."""
    trend, shock, likelihood = np.zeros((3, len(growth), len(MODELS)))
    _filter(growth, spread, MODELS, trend, shock, likelihood)
    # Halved, since none of the models is true.
    weights = softmax(discounted_sum(likelihood, MEMORY) / 2, axis=1)

    def forecast(step: int) -> Floats:
        k = np.arange(1, step + 1)
        totals = trend * np.sum(DAMPING**k) + shock * np.sum(MODELS[:, :1] ** k, axis=1)
        return np.asarray(np.vecdot(totals, weights))

    return forecast


@kernel("(f8[::1], f8[::1], f8[:, ::1], f8[:, ::1], f8[:, ::1], f8[:, ::1])", exact=True)
def _filter(
    growth: Floats,
    spread: Floats,
    models: Floats,
    trends: Floats,
    shocks: Floats,
    likelihood: Floats,
) -> None:
    """Run the Kalman filter of g = trend + shock, with Student's t errors of a learnt scale.

    The state's covariance, in units of that scale, is [[a, b], [b, c]].
    """
    for m in range(len(models)):
        phi = models[m, 0]
        start_sd, step_sd = models[m, 1], models[m, 2]
        trend = shock = b = squares = count = 0.0
        a, c = start_sd * start_sd, 1 / (1 - phi * phi)
        for t in range(len(growth)):
            if not math.isnan(growth[t]):
                if count == 0:
                    guess = spread[t] if spread[t] > 0 else growth[t] / 2
                    squares, count = guess * guess, 1.0
                error, variance = growth[t] - trend - shock, a + 2 * b + c
                surprise = error * error / variance
                # The floor lets growth that has been constant start to move.
                scale = max(max(squares / count, surprise / 400), 1e-300)
                df = min(4.0, count + 1)
                tail = (df + 1) * math.log1p(surprise / scale / df)
                likelihood[t, m] = -(math.log(variance * scale) + tail) / 2
                squares = MEMORY * squares + (min(surprise, 9 * scale) if count > 3 else surprise)
                count = MEMORY * count + 1
                # An error beyond two sd moves the state as one of two sd would.
                bound = 2 * math.sqrt(variance * squares / count)
                move = max(-bound, min(bound, error)) / variance
                to_trend, to_shock = a + b, b + c
                trend, shock = trend + to_trend * move, shock + to_shock * move
                a -= to_trend * to_trend / variance
                b -= to_trend * to_shock / variance
                c -= to_shock * to_shock / variance
            trends[t, m], shocks[t, m] = trend, shock
            if count > 0:
                trend, shock = DAMPING * trend, phi * shock
                a, b, c = (
                    DAMPING * DAMPING * a + step_sd * step_sd,
                    DAMPING * phi * b,
                    phi * phi * c + 1,
                )
