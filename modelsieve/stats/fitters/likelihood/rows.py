"""The likelihood of many rows at once: their deviance, and each one's score and curvature in η.

These are the `formulas`, arranged to vectorise. One thing differs: the negative binomial's deviance
is measured from the Poisson's saturated likelihood. That is above any other and free of θ, so the
deviance stays positive and compares models whose θ differ.
"""

import math
from typing import NamedTuple

from numba import f8, i8

from modelsieve.stats.families import formulas
from modelsieve.stats.fitters.likelihood.elementary import LARGEST_EXPONENT, exp, log, mills_ratio
from modelsieve.stats.kernel import Floats, Ints, lean, record

_LEAST_THETA, _NEARLY_POISSON, _MOST_THETA = 1e-6, 1e5, 1e8
_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


class Rows(NamedTuple):
    """`x` has one row for each column of [1 X], and `prior` is weight times trials times repeats.

    `saturated` is log y, or a binomial's y·log y + (1 − y)·log(1 − y). The different `counts` and
    their `frequency` serve to estimate θ, which stays fixed if there are none. `level` is about the
    intercept of the model with no terms, and `unit` the weight of one observation. Unless there
    are no `codes`, each of the `n_levels` that they number has an intercept of its own.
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
    codes: Ints
    n_levels: int


_VECTOR = f8[::1]
ROWS = record(
    Rows,
    **dict.fromkeys(Rows._fields, _VECTOR)
    | {"code": i8, "x": f8[:, ::1], "level": f8, "unit": f8}
    | {"codes": i8[::1], "n_levels": i8},
)


class Value(NamedTuple):
    """The deviance at some η and θ. Newton's method would go to `next_theta`, for that `gain`."""

    deviance: float
    theta: float
    next_theta: float
    gain: float


@lean()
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


@lean()
def _below_poisson(rows: Rows, theta: float) -> float:
    """How far the saturated log-likelihood at this θ lies below the Poisson's."""
    total, at_zero = 0.0, _stirling_error(theta)
    for k in range(len(rows.counts)):
        count = rows.counts[k]
        each = math.log1p(count / theta) / 2 - _stirling_error(count + theta) + at_zero
        total += rows.frequency[k] * each
    return total


@lean()
def _stirling_error(x: float) -> float:
    """log Γ(x), less Stirling's formula."""
    if x < 12:
        return math.lgamma(x) - (x - 0.5) * math.log(x) + x - _LOG_ROOT_TWO_PI
    s = 1 / (x * x)
    tail = 1 / 1260 - s * (1 / 1680 - s * (1 / 1188 - s * 691 / 360360))
    return (1 / 12 - s * (1 / 360 - s * tail)) / x


@lean()
def _logit(rows: Rows, eta: Floats, score: Floats, curvature: Floats) -> float:
    """`against` is the share of a row's trials that went the less likely way."""
    y, prior, saturated, total = rows.y, rows.prior, rows.saturated, 0.0
    for i in range(len(y)):
        odds, rises = exp(-abs(eta[i])), eta[i] > 0
        likelier, against = 1 / (1 + odds), 1 - y[i] if rises else y[i]
        outward = prior[i] * (odds * likelier - against)
        score[i] = outward if rises else -outward
        curvature[i] = prior[i] * odds * likelier * likelier
        total += prior[i] * (log(1 + odds, odds) + against * abs(eta[i]) + saturated[i])
    return total


@lean()
def _probit(rows: Rows, eta: Floats, score: Floats, curvature: Floats) -> float:
    """`near` and `far` are the density over the likelier outcome's probability and the other's."""
    y, prior, saturated, total = rows.y, rows.prior, rows.saturated, 0.0
    for i in range(len(y)):
        z, rises = abs(eta[i]), eta[i] > 0
        against = 1 - y[i] if rises else y[i]
        log_density, mills = -z * z / 2 - _LOG_ROOT_TWO_PI, mills_ratio(z)
        density = exp(log_density)
        tail = density * mills
        near, far = density / (1 - tail), 1 / mills
        outward = prior[i] * ((1 - against) * near - against * far)
        score[i] = outward if rises else -outward
        curvature[i] = prior[i] * ((1 - against) * near * (near + z) + against * far * abs(far - z))
        log_near, log_far = log(1 - tail, -tail), log(mills, mills - 1) + log_density
        total += prior[i] * (saturated[i] - (1 - against) * log_near - against * log_far)
    return total


@lean()
def _cloglog(rows: Rows, eta: Floats, score: Floats, curvature: Floats) -> float:
    """With a hazard h, an event has the probability p = 1 − exp(−h)."""
    y, prior, saturated, total = rows.y, rows.prior, rows.saturated, 0.0
    for i in range(len(y)):
        hazard = exp(eta[i])
        h = hazard if hazard < LARGEST_EXPONENT else LARGEST_EXPONENT
        q = exp(-h)
        series = h * (1 - h / 2 * (1 - h / 3 * (1 - h / 4 * (1 - h / 5 * (1 - h / 6)))))
        p = series if h < 0.01 else 1 - q
        up, down = y[i] * q * (h / p), (1 - y[i]) * hazard
        score[i] = prior[i] * (up - down)
        curvature[i] = prior[i] * (up * (h / p - 1 if h > 1e-8 else h / 2) + down)
        past = eta[i] + LARGEST_EXPONENT if eta[i] < -LARGEST_EXPONENT else 0.0
        total += prior[i] * (saturated[i] + down - y[i] * (log(p, -q) + past))
    return total


@lean()
def _poisson(rows: Rows, eta: Floats, score: Floats, curvature: Floats) -> float:
    y, prior, saturated, total = rows.y, rows.prior, rows.saturated, 0.0
    for i in range(len(y)):
        mu = exp(eta[i])
        score[i], curvature[i] = prior[i] * (y[i] - mu), prior[i] * mu
        total += prior[i] * (y[i] * (saturated[i] - eta[i]) - (y[i] - mu))
    return total


@lean()
def _gamma(rows: Rows, eta: Floats, score: Floats, curvature: Floats) -> float:
    prior, saturated, total = rows.prior, rows.saturated, 0.0
    for i in range(len(prior)):
        log_ratio = saturated[i] - eta[i]
        ratio = exp(log_ratio)
        score[i], curvature[i] = prior[i] * (ratio - 1), prior[i] * ratio
        total += prior[i] * (ratio - 1 - log_ratio)
    return total


@lean()
def evaluate(rows: Rows, theta: float, eta: Floats, score: Floats, curvature: Floats) -> Value:
    """Write the log-likelihood's slope and curvature in each row's η, at its prior weight."""
    if rows.code == formulas.NEGATIVE_BINOMIAL:
        return _negative_binomial(rows, theta, eta, score, curvature)
    if rows.code == formulas.LOGIT:
        half = _logit(rows, eta, score, curvature)
    elif rows.code == formulas.PROBIT:
        half = _probit(rows, eta, score, curvature)
    elif rows.code == formulas.CLOGLOG:
        half = _cloglog(rows, eta, score, curvature)
    elif rows.code == formulas.POISSON:
        half = _poisson(rows, eta, score, curvature)
    else:
        half = _gamma(rows, eta, score, curvature)
    return Value(2 * half, theta, theta, 0.0)
