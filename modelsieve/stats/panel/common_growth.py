"""Forecasts of the growth that all units share.

It is one short, noisy series, so no single model can be fitted to it. A small grid of models of
the form growth = slow trend + AR(1) is filtered instead, and averaged by recent likelihood.
"""

import math
from itertools import product

import numpy as np

from modelsieve.stats.kernel import Floats, kernel
from modelsieve.stats.panel.history import discounted_mean, discounted_sum, filled, lagged, latest

# The AR coefficient, then the sd of the trend at the start and of its steps, in shocks.
MODELS = np.array(list(product((0.0, 0.5, 0.9), (0.3, 1.0, 3.0), (0.0, 0.15, 0.5))))
DAMPING = 0.97
MEMORY = 0.9


def common_forecasts(
    growth: Floats, spread: Floats, step: int, cycle: int
) -> tuple[Floats, Floats]:
    """Rival forecasts of the next `step` periods' total, as (origins, rivals), and their priors.

    They are the filters' average, no growth, the latest growth, a return to the recent level,
    and with seasons the average again. `spread`, the typical size of a unit's excess growth, is
    a first guess at the size of shocks.
    """
    path = np.cumsum(filled(growth))
    rivals = [
        (_averaged(growth, spread, step), 1.0),
        (np.zeros(len(growth)), 0.1),
        (step * filled(latest(growth)), 0.03),
        ((discounted_mean(path, 0.85) - path) * (1 - 0.5**step), 0.1),
    ]
    if cycle > 1:
        season = discounted_mean(
            growth - discounted_mean(growth, 1 - 0.3 / cycle), 0.8, 0, 0.1, cycle
        )
        rivals.append((_averaged(growth - season, spread, step) + ahead(season, step, cycle), 1.0))
    forecasts, priors = zip(*rivals, strict=True)
    return np.column_stack(forecasts), np.array(priors)


def ahead(seasonal: Floats, step: int, cycle: int) -> Floats:
    """The sum over the next `step` periods of the latest value for each one's season."""
    return np.asarray(sum(filled(lagged(seasonal, -k % cycle)) for k in range(1, step + 1)))


def _averaged(growth: Floats, spread: Floats, step: int) -> Floats:
    trend, shock, likelihood = np.zeros((3, len(growth), len(MODELS)))
    _filter(growth, spread, MODELS, DAMPING, MEMORY, trend, shock, likelihood)
    k = np.arange(1, step + 1)
    forecasts = trend * np.sum(DAMPING**k) + shock * np.sum(MODELS[:, :1] ** k, axis=1)
    # Halved, since none of the models is true.
    evidence = discounted_sum(likelihood, MEMORY) / 2
    weights = np.exp(evidence - evidence.max(axis=1, keepdims=True))
    return np.asarray(np.average(forecasts, axis=1, weights=weights))


@kernel("(f8[::1], f8[::1], f8[:, ::1], f8, f8, f8[:, ::1], f8[:, ::1], f8[:, ::1])", exact=True)
def _filter(
    growth: Floats,
    spread: Floats,
    models: Floats,
    damping: float,
    memory: float,
    trends: Floats,
    shocks: Floats,
    likelihood: Floats,
) -> None:
    """Kalman filter of g = trend + shock, with a learnt scale and Student's t for its errors.

    The state's covariance, in units of that scale, is [[a, b], [b, c]].
    """
    for m in range(len(models)):
        phi = models[m, 0]
        trend = shock = b = squares = count = 0.0
        a, c = models[m, 1] ** 2, 1 / (1 - phi * phi)
        for t in range(len(growth)):
            if not math.isnan(growth[t]):
                if count == 0:
                    squares, count = (spread[t] if spread[t] > 0 else growth[t] / 2) ** 2, 1.0
                error, variance = growth[t] - trend - shock, a + 2 * b + c
                surprise = error * error / variance
                scale, df = max(squares / count, surprise / 400, 1e-300), min(4.0, count + 1)
                likelihood[t, m] = (
                    -(math.log(variance * scale) + (df + 1) * math.log1p(surprise / scale / df)) / 2
                )
                squares = memory * squares + (min(surprise, 9 * scale) if count > 3 else surprise)
                count = memory * count + 1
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
                trend, shock = damping * trend, phi * shock
                a, b, c = damping**2 * a + models[m, 2] ** 2, damping * phi * b, phi * phi * c + 1
