"""The likelihood of many rows at once: their deviance, and each one's score and curvature in η.

These are the `formulas`, arranged to vectorise. One thing differs: the negative binomial's deviance
is measured from the Poisson's saturated likelihood. That is above any other and free of θ, so the
deviance stays positive and compares models whose θ differ.
"""

import math
from typing import NamedTuple

from numba import f8, i8

from modelsieve.stats.families import formulas
from modelsieve.stats.families.likelihood.elementary import LARGEST_EXPONENT, exp, log
from modelsieve.stats.kernel import Floats, kernel, record

_LEAST_THETA, _NEARLY_POISSON, _MOST_THETA = 1e-6, 1e5, 1e8


class Rows(NamedTuple):
    """`x` has one row for each column of [1 X], and `prior` is weight times trials times repeats.

    `saturated` is log y, or a binomial's y·log y + (1 − y)·log(1 − y). The different `counts` and
    their `frequency` serve to estimate θ, which stays fixed if there are none. `level` is about the
    intercept of the model with no terms, and `unit` the weight of one observation.
    """

    code: int
    x: Floats
    y: Floats
    prior: Floats
    offset: Floats
    saturated: Floats
    counts: Floats
    frequency: Floats
    level: float
    unit: float


_VECTOR = f8[::1]
ROWS = record(
    Rows,
    **dict.fromkeys(Rows._fields, _VECTOR) | {"code": i8, "x": f8[:, ::1], "level": f8, "unit": f8},
)


class Value(NamedTuple):
    """The deviance at some η and θ. Newton's method would go to `next_theta`, for that `gain`."""

    deviance: float
    theta: float
    next_theta: float
    gain: float


@kernel()
def _negative_binomial(
    rows: Rows, theta: float, eta: Floats, score: Floats, curvature: Floats
) -> Value:
    """`slope` and `bend` are the derivatives of half the deviance in log θ."""
    y, prior, saturated = rows.y, rows.prior, rows.saturated
    total = slope = bend = information = 0.0
    for i in range(len(y)):
        mu, size = exp(eta[i]), y[i] + theta
        share = 1 / (mu + theta)
        excess = (y[i] - mu) * share
        log_ratio = log(size * share, excess)
        score[i] = prior[i] * theta * excess
        curvature[i] = prior[i] * size * (theta * share) * (mu * share)
        past = theta * (eta[i] - LARGEST_EXPONENT) if eta[i] > LARGEST_EXPONENT else 0.0
        total += prior[i] * (y[i] * (saturated[i] - eta[i]) - size * log_ratio + past)
        slope += prior[i] * theta * (excess - log_ratio)
        bend -= score[i] * theta * excess / size
        information += prior[i] * (mu * share) ** 2 / 2
    if not len(rows.counts):
        return Value(2 * total, theta, theta, 0.0)

    step = 1e-4
    here = _below_poisson(rows, theta)
    above = _below_poisson(rows, theta * math.exp(step))
    below = _below_poisson(rows, theta * math.exp(-step))
    bend += slope + (above - 2 * here + below) / step**2
    slope += (above - below) / (2 * step)
    # The step is taken in 1/θ, in which the Poisson is an ordinary point.
    observed = theta < _NEARLY_POISSON and bend + slope > 0
    factor = max(1 + slope / (bend + slope if observed else information), 0.1)
    factor = min(factor, 10.0) if observed else min(factor, 10.0 * max(theta, 1.0))
    next_theta = min(max(theta / factor, _LEAST_THETA), _MOST_THETA)
    return Value(2 * (total + here), theta, next_theta, slope * (theta / next_theta - 1))


@kernel()
def _below_poisson(rows: Rows, theta: float) -> float:
    """How far the saturated log-likelihood at this θ lies below the Poisson's."""
    total, at_zero = 0.0, _stirling_error(theta)
    for k in range(len(rows.counts)):
        count = rows.counts[k]
        each = math.log1p(count / theta) / 2 - _stirling_error(count + theta) + at_zero
        total += rows.frequency[k] * each
    return total


@kernel()
def _stirling_error(x: float) -> float:
    """log Γ(x), less Stirling's formula."""
    if x < 12:
        return math.lgamma(x) - (x - 0.5) * math.log(x) + x - math.log(2 * math.pi) / 2
    s = 1 / (x * x)
    tail = 1 / 1260 - s * (1 / 1680 - s * (1 / 1188 - s * 691 / 360360))
    return (1 / 12 - s * (1 / 360 - s * tail)) / x


@kernel((ROWS, f8, _VECTOR, _VECTOR, _VECTOR))
def evaluate(rows: Rows, theta: float, eta: Floats, score: Floats, curvature: Floats) -> Value:
    """Write the log-likelihood's slope and curvature in each row's η, at its prior weight."""
    y, prior, saturated, total = rows.y, rows.prior, rows.saturated, 0.0
    if rows.code == formulas.NEGATIVE_BINOMIAL:
        return _negative_binomial(rows, theta, eta, score, curvature)
    if rows.code == formulas.LOGIT:
        for i in range(len(y)):
            odds, rises = exp(-abs(eta[i])), eta[i] > 0
            likelier = 1 / (1 + odds)
            against = 1 - y[i] if rises else y[i]
            toward = prior[i] * (odds * likelier - against)
            score[i] = toward if rises else -toward
            curvature[i] = prior[i] * odds * likelier * likelier
            total += prior[i] * (log(1 + odds, odds) + against * abs(eta[i]) + saturated[i])
    elif rows.code == formulas.POISSON:
        for i in range(len(y)):
            mu = exp(eta[i])
            score[i], curvature[i] = prior[i] * (y[i] - mu), prior[i] * mu
            total += prior[i] * y[i] * (saturated[i] - eta[i]) - score[i]
    elif rows.code == formulas.GAMMA:
        for i in range(len(y)):
            log_ratio = saturated[i] - eta[i]
            ratio = exp(log_ratio)
            score[i], curvature[i] = prior[i] * (ratio - 1), prior[i] * ratio
            total += score[i] - prior[i] * log_ratio
    else:
        for i in range(len(y)):
            score[i] = prior[i] * formulas.score_and_weight(rows.code, theta, y[i], eta[i])[0]
            curvature[i] = prior[i] * formulas.curvature(rows.code, theta, y[i], eta[i])
            total += prior[i] * formulas.deviance(rows.code, theta, y[i], eta[i]) / 2
    return Value(2 * total, theta, theta, 0.0)
