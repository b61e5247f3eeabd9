"""Each family's formulas for one row of weight 1, as kernels that other kernels can call.

`code` names a family with its link, η is the linear predictor (offset included), and `theta` is
read only by the negative binomial. A binomial y is the share of events, from 0 to 1. Everything is
computed from η, never from a rounded mean, so that a probability of 1 − 1e-30 is still below 1.
"""

import math
from typing import cast

import numba
import numpy as np

from modelsieve.stats.fitters.likelihood.elementary import LARGEST_EXPONENT, exp, log
from modelsieve.stats.kernel import F, Floats, kernel

GAUSSIAN, LOGIT, PROBIT, CLOGLOG, POISSON, NEGATIVE_BINOMIAL, GAMMA = range(7)

# Probabilities and means stay within TINY and 1/TINY, so that every logarithm is finite.
_LOG_TINY = -LARGEST_EXPONENT
TINY = math.exp(_LOG_TINY)
_PROBIT_END = 26.0
_MOST_RESIDUAL = 1e6
_MEANS, _DEVIANCES, _EXPECTED, _OBSERVED = range(4)


def _inlined(formula: F) -> F:
    """Part of each kernel that calls it, whose loop can then take several rows at once."""
    return cast(F, numba.njit(forceinline=True, error_model="numpy")(formula))


@_inlined
def is_binomial(code: int) -> bool:
    return LOGIT <= code <= CLOGLOG


@_inlined
def _exp(eta: float) -> float:
    return eta if math.isnan(eta) else exp(eta)


@_inlined
def probabilities(code: int, eta: float) -> tuple[float, float, float]:
    """A binomial's μ, 1 − μ and dμ/dη."""
    if code == LOGIT:
        odds = _exp(eta)
        q = 1 / (1 + odds)
        return odds * q, q, odds * q * q
    if code == PROBIT:
        z = min(max(eta, -_PROBIT_END), _PROBIT_END)
        tail = math.erfc(abs(z) / math.sqrt(2)) / 2
        density = math.exp(-z * z / 2) / math.sqrt(2 * math.pi)
        return (1 - tail, tail, density) if z > 0 else (tail, 1 - tail, density)
    hazard = min(_exp(eta), -_LOG_TINY)
    q = math.exp(-hazard)
    return -math.expm1(-hazard), q, hazard * q


@_inlined
def mean(code: int, eta: float) -> float:
    """The inverse link."""
    if code == GAUSSIAN:
        return eta
    return probabilities(code, eta)[0] if is_binomial(code) else _exp(eta)


@_inlined
def _hazards(code: int, eta: float, p: float, q: float, slope: float) -> tuple[float, float]:
    """μ′/μ and μ′/(1 − μ), which go on growing where the probabilities are held at their bound."""
    if code == CLOGLOG:
        return slope / p, _exp(eta)
    return slope / p * max(-eta / _PROBIT_END, 1.0), slope / q * max(eta / _PROBIT_END, 1.0)


@_inlined
def score_and_weight(code: int, theta: float, y: float, eta: float) -> tuple[float, float]:
    """The log-likelihood's slope in η, (y − μ)μ′/V, and its expected curvature, μ′²/V."""
    if code == GAUSSIAN:
        return y - eta, 1.0
    if is_binomial(code):
        p, q, slope = probabilities(code, eta)
        if code == LOGIT:
            return y * q - (1 - y) * p, slope
        up, down = _hazards(code, eta, p, q, slope)
        return y * up - (1 - y) * down, slope / p * slope / q
    mu = _exp(eta)
    if code == GAMMA:
        return y / mu - 1, 1.0
    ratio = 1.0 if code == POISSON else theta / (theta + mu)
    return (y - mu) * ratio, mu * ratio


@_inlined
def curvature(code: int, theta: float, y: float, eta: float) -> float:
    """The log-likelihood's own curvature in η. Under a canonical link it is the expected one."""
    if code in (PROBIT, CLOGLOG):
        p, q, slope = probabilities(code, eta)
        up, down = _hazards(code, eta, p, q, slope)
        if code == CLOGLOG:
            return max(y * up * (slope / q / p - 1) + (1 - y) * down, TINY)
        z = min(max(eta, -_PROBIT_END), _PROBIT_END)
        return y * slope / p * (slope / p + z) + (1 - y) * slope / q * (slope / q - z)
    if code == GAMMA:
        return y / _exp(eta)
    weight = score_and_weight(code, theta, y, eta)[1]
    return weight * (y + theta) / (_exp(eta) + theta) if code == NEGATIVE_BINOMIAL else weight


@_inlined
def _y_log_ratio(y: float, mu: float) -> float:
    return y * log(y / mu, y / mu - 1) if y > 0 else 0.0


@_inlined
def _past_the_end(code: int, eta: float) -> float:
    """How much further the log of a probability or mean would have fallen, had it no bound."""
    if code == PROBIT:
        return max(eta * eta - _PROBIT_END**2, 0.0) / 2
    if code == CLOGLOG and eta > 0:
        return max(_exp(eta) + _LOG_TINY, 0.0)
    return max(abs(eta) + _LOG_TINY, 0.0)


@_inlined
def deviance(code: int, theta: float, y: float, eta: float) -> float:
    """Twice the log-likelihood that the row loses against μ = y, at a dispersion of 1."""
    if code == GAUSSIAN:
        return (y - eta) ** 2
    if is_binomial(code):
        p, q, _ = probabilities(code, eta)
        past = (y if eta < 0 else 1 - y) * _past_the_end(code, eta)
        return 2 * (_y_log_ratio(y, p) + _y_log_ratio(1 - y, q) + past)
    mu, past = _exp(eta), _past_the_end(code, eta)
    if code == GAMMA:
        return 2 * (y / mu - 1 - log(y / mu, y / mu - 1) + past)
    if code == POISSON:
        return 2 * (_y_log_ratio(y, mu) - (y - mu) + y * past)
    log_ratio = log((y + theta) / (mu + theta), (y - mu) / (mu + theta))
    return 2 * (_y_log_ratio(y, mu) - (y + theta) * log_ratio + (y if eta < 0 else theta) * past)


@kernel("(i8, i8, f8, f8[::1], f8[::1])")
def _of_rows(wanted: int, code: int, theta: float, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
    values, weights = np.empty(len(eta)), np.empty(len(eta) if wanted >= _EXPECTED else 0)

    def fill(code: int) -> None:
        if wanted == _MEANS:
            for i in range(len(eta)):
                values[i] = mean(code, eta[i])
        elif wanted == _DEVIANCES:
            for i in range(len(eta)):
                values[i] = max(deviance(code, theta, y[i], eta[i]), 0.0)
        else:
            for i in range(len(eta)):
                score, weight = score_and_weight(code, theta, y[i], eta[i])
                if wanted == _OBSERVED:
                    weight = curvature(code, theta, y[i], eta[i])
                if code != GAUSSIAN:
                    weight = max(weight, abs(score) / _MOST_RESIDUAL)
                values[i], weights[i] = score / weight, weight

    # Only a loop whose family is known as it is compiled can take several rows at once.
    if code == LOGIT:
        fill(LOGIT)
    elif code == POISSON:
        fill(POISSON)
    elif code == NEGATIVE_BINOMIAL:
        fill(NEGATIVE_BINOMIAL)
    elif code == GAMMA:
        fill(GAMMA)
    else:
        fill(code)
    return values, weights


def means(code: int, eta: Floats) -> Floats:
    return _of_rows(_MEANS, code, 0.0, eta, eta)[0]


def deviances(code: int, theta: float, y: Floats, eta: Floats) -> Floats:
    return _of_rows(_DEVIANCES, code, theta, y, eta)[0]


def working(
    code: int, theta: float, y: Floats, eta: Floats, observed: bool
) -> tuple[Floats, Floats]:
    """The working residuals and weights, from the expected or the `observed` curvature.

    A row that the fit gets hopelessly wrong gains weight, so that its residual stays of a size that
    least squares can handle. Their product, the score, is unchanged.
    """
    return _of_rows(_OBSERVED if observed else _EXPECTED, code, theta, y, eta)
