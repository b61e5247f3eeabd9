"""Each family's formulas for one row of weight 1, as kernels that other kernels can call.

`code` names a family with its link, η is the linear predictor (offset included), and `theta` is
read only by the negative binomial. A binomial y is the share of events, from 0 to 1. Everything is
computed from η, never from a rounded mean, so that a probability of 1 − 1e-30 is still below 1.
"""

import math

import numpy as np

from modelsieve.stats.kernel import Floats, kernel

GAUSSIAN, LOGIT, PROBIT, CLOGLOG, POISSON, NEGATIVE_BINOMIAL, GAMMA = range(7)

# Probabilities and means stay within TINY and 1/TINY, so that every logarithm is finite.
TINY = 1e-150
_LOG_TINY = math.log(TINY)


@kernel()
def is_binomial(code: int) -> bool:
    return LOGIT <= code <= CLOGLOG


@kernel()
def _exp(eta: float) -> float:
    return math.exp(min(max(eta, _LOG_TINY), -_LOG_TINY))


@kernel()
def probabilities(code: int, eta: float) -> tuple[float, float, float]:
    """A binomial's μ, 1 − μ and dμ/dη."""
    if code == LOGIT:
        odds = _exp(eta)
        q = 1 / (1 + odds)
        return odds * q, q, odds * q * q
    if code == PROBIT:
        z = min(max(eta, -26.0), 26.0)
        tail = math.erfc(abs(z) / math.sqrt(2)) / 2
        density = math.exp(-z * z / 2) / math.sqrt(2 * math.pi)
        return (1 - tail, tail, density) if z > 0 else (tail, 1 - tail, density)
    hazard = min(_exp(eta), -_LOG_TINY)
    q = math.exp(-hazard)
    return -math.expm1(-hazard), q, hazard * q


@kernel()
def mean(code: int, eta: float) -> float:
    """The inverse link."""
    if code == GAUSSIAN:
        return eta
    return probabilities(code, eta)[0] if is_binomial(code) else _exp(eta)


@kernel()
def score_and_weight(code: int, theta: float, y: float, eta: float) -> tuple[float, float]:
    """The log-likelihood's slope in η, (y − μ)μ′/V, and its expected curvature, μ′²/V."""
    if code == GAUSSIAN:
        return y - eta, 1.0
    if is_binomial(code):
        p, q, slope = probabilities(code, eta)
        ratio = 1.0 if code == LOGIT else slope / (p * q)
        return (y * q - (1 - y) * p) * ratio, slope * ratio
    mu = _exp(eta)
    if code == GAMMA:
        return y / mu - 1, 1.0
    ratio = 1.0 if code == POISSON else theta / (theta + mu)
    return (y - mu) * ratio, mu * ratio


@kernel()
def _y_log_ratio(y: float, mu: float) -> float:
    return y * math.log(y / mu) if y > 0 else 0.0


@kernel()
def deviance(code: int, theta: float, y: float, eta: float) -> float:
    """Twice the log-likelihood that the row loses against μ = y, at a dispersion of 1."""
    if code == GAUSSIAN:
        return (y - eta) ** 2
    if is_binomial(code):
        p, q, _ = probabilities(code, eta)
        return 2 * (_y_log_ratio(y, p) + _y_log_ratio(1 - y, q))
    mu = _exp(eta)
    if code == GAMMA:
        return 2 * (y / mu - 1 - math.log(y / mu))
    if code == POISSON:
        return 2 * (_y_log_ratio(y, mu) - (y - mu))
    ratio = (y + theta) / (mu + theta)
    log_ratio = math.log1p((y - mu) / (mu + theta)) if ratio > 0.5 else math.log(ratio)
    return 2 * (_y_log_ratio(y, mu) - (y + theta) * log_ratio)


@kernel("(i8, f8[::1])")
def means(code: int, eta: Floats) -> Floats:
    out = np.empty(len(eta))
    for i in range(len(eta)):
        out[i] = mean(code, eta[i])
    return out


@kernel("(i8, f8, f8[::1], f8[::1])")
def deviances(code: int, theta: float, y: Floats, eta: Floats) -> Floats:
    out = np.empty(len(eta))
    for i in range(len(eta)):
        out[i] = max(deviance(code, theta, y[i], eta[i]), 0.0)
    return out


@kernel("(i8, f8, f8[::1], f8[::1])")
def scores_and_weights(code: int, theta: float, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
    scores, weights = np.empty(len(eta)), np.empty(len(eta))
    for i in range(len(eta)):
        scores[i], weights[i] = score_and_weight(code, theta, y[i], eta[i])
    return scores, weights
