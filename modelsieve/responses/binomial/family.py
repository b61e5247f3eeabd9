"""The binomial likelihood, under the logit, probit and complementary log-log links.

y is the share of a row's trials that are events. Everything is computed from η, never from a
rounded mean, so that a probability of 1 − 1e-30 is still below 1. A row's constant is its
log-likelihood at μ = y.
"""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import special, stats

from modelsieve.stats.families.compiled import (
    FALLING_RATES,
    LOSS,
    Kernels,
    Loss,
    Targets,
    log_profile,
    unit_rates,
)
from modelsieve.stats.families.elementary import LARGEST_EXPONENT, exp, log, mills_ratio
from modelsieve.stats.families.family import Family, Tails, half_a_row, share_below
from modelsieve.stats.kernel import Bools, Floats, Ints, kernel

_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


@kernel(LOSS)
def _logit(
    targets: Targets, theta: float, eta: Floats, deviances: Floats, score: Floats, curvature: Floats
) -> Loss:
    y, prior, saturated, total = targets.y, targets.prior, targets.constants, 0.0
    for i in range(len(y)):
        size, rises, weight = abs(eta[i]), eta[i] > 0, prior[i]
        odds = exp(-size)
        likelier = 1 / (1 + odds)
        against = 1 - y[i] if rises else y[i]  # The share that went the less likely way.
        deviance = 2 * weight * (log(1 + odds, odds) + against * size + saturated[i])
        outward = weight * (odds * likelier - against)
        deviances[i], score[i] = deviance, outward if rises else -outward
        curvature[i] = weight * odds * likelier * likelier
        total += deviance
    return Loss(total, theta, theta, 0.0)


@kernel(LOSS)
def _probit(
    targets: Targets, theta: float, eta: Floats, deviances: Floats, score: Floats, curvature: Floats
) -> Loss:
    y, prior, saturated, total = targets.y, targets.prior, targets.constants, 0.0
    for i in range(len(y)):
        z, rises, weight = abs(eta[i]), eta[i] > 0, prior[i]
        against = 1 - y[i] if rises else y[i]
        log_density, mills = -z * z / 2 - _LOG_ROOT_TWO_PI, mills_ratio(z)
        density = exp(log_density)
        tail = density * mills
        # The density over the likelier outcome's probability, and over the other's.
        near, far = density / (1 - tail), 1 / mills
        log_near, log_far = log(1 - tail, -tail), log(mills, mills - 1) + log_density
        deviance = 2 * weight * (saturated[i] - (1 - against) * log_near - against * log_far)
        outward = weight * ((1 - against) * near - against * far)
        deviances[i], score[i] = deviance, outward if rises else -outward
        curvature[i] = weight * ((1 - against) * near * (near + z) + against * far * abs(far - z))
        total += deviance
    return Loss(total, theta, theta, 0.0)


@kernel(LOSS)
def _cloglog(
    targets: Targets, theta: float, eta: Floats, deviances: Floats, score: Floats, curvature: Floats
) -> Loss:
    """With a hazard h, an event has the probability p = 1 − exp(−h)."""
    y, prior, saturated, total = targets.y, targets.prior, targets.constants, 0.0
    for i in range(len(y)):
        hazard, weight = exp(eta[i]), prior[i]
        h = hazard if hazard < LARGEST_EXPONENT else LARGEST_EXPONENT
        q = exp(-h)
        series = h * (1 - h / 2 * (1 - h / 3 * (1 - h / 4 * (1 - h / 5 * (1 - h / 6)))))
        p = series if h < 0.01 else 1 - q
        up, down = y[i] * q * (h / p), (1 - y[i]) * hazard
        past = eta[i] + LARGEST_EXPONENT if eta[i] < -LARGEST_EXPONENT else 0.0
        deviance = 2 * weight * (saturated[i] + down - y[i] * (log(p, -q) + past))
        deviances[i], score[i] = deviance, weight * (up - down)
        curvature[i] = weight * (up * (h / p - 1 if h > 1e-8 else h / 2) + down)
        total += deviance
    return Loss(total, theta, theta, 0.0)


# Under these two links the rate varies with η, so each takes twice its largest value nearby.


@kernel(FALLING_RATES)
def _probit_rates(targets: Targets, eta: Floats, out: Floats) -> None:
    for i in range(len(eta)):
        out[i] = 2 * abs(eta[i]) + 3


@kernel(FALLING_RATES)
def _cloglog_rates(targets: Targets, eta: Floats, out: Floats) -> None:
    for i in range(len(eta)):
        out[i] = 2 + 4 * exp(eta[i]) if targets.y[i] > 0 else 1.0


_KERNELS = {
    "logit": Kernels.of(_logit, falling_rates=unit_rates),
    "probit": Kernels.of(_probit, falling_rates=_probit_rates),
    "cloglog": Kernels.of(_cloglog, falling_rates=_cloglog_rates),
}
_QUASI = Kernels.of(_logit, profile=log_profile)
_NEAR_A_BOUND = 0.01


class Binomial(Family):
    name = "binomial"
    links = ("logit", "probit", "cloglog")
    is_share = True

    @property
    def kernels(self) -> Kernels:
        return _KERNELS[self.link]

    @property
    def is_canonical(self) -> bool:
        return self.link == "logit"

    def quasi(self) -> Family:
        return Shares(self.link)

    def targets(self, y: Floats, weights: Floats | None = None) -> Targets:
        return super().targets(y, weights)._replace(constants=_at_own_mean(y))

    def level(self, y: Floats, weights: Floats, offset: Floats) -> float:
        half = half_a_row(weights)
        share = (weights @ y + half) / (weights.sum() + 2 * half)
        return float(self.linear(share) - np.average(offset, weights=weights))

    def saturated(self, y: Floats, weights: Floats, trials: Floats | None) -> float:
        if trials is None:
            return 0.0
        ways = -np.log(trials + 1) - special.betaln(trials * y + 1, trials * (1 - y) + 1)
        return float(weights @ (ways / trials + _at_own_mean(y)))

    def start(self, y: Floats, weights: Floats | None = None) -> Floats:
        size = 1.0 if weights is None else weights / weights.min(where=weights > 0, initial=1)
        return self.linear((size * y + 0.5) / (size + 1))

    def at_bounds(self, y: Floats) -> list[Bools]:
        return [y == 0, y == 1]

    def strata(self, y: Floats) -> Ints | None:
        return y.astype(np.int64) if self.fixes_variance(y) else None

    def fixes_variance(self, y: Floats) -> bool:
        return bool(((y == 0) | (y == 1)).all())

    def variance(self, mu: Floats) -> Floats:
        return mu * (1 - mu)

    def draw(self, random: np.random.Generator, mu: Floats, dispersion: float) -> Floats:
        trials = round(1 / dispersion)
        return random.binomial(trials, mu) / trials

    def tails(self, y: Floats, mu: Floats, dispersion: Floats, trials: Floats | None) -> Tails:
        if trials is None:
            return Tails(y * (1 - mu), np.abs(1 - y - mu), (1 - y) * mu)
        events, law = np.rint(y * trials), stats.binom(trials, mu)
        return Tails(*map(np.asarray, (law.cdf(events - 1), law.pmf(events), law.sf(events))))


class Shares(Binomial):
    """Shares from 0 to 1 get the fractional logit (Papke and Wooldridge, 1996).

    Their variance is φμ(1 − μ) with φ free, and a single share is taken to have a beta
    distribution.
    """

    has_dispersion = True
    is_quasi = True
    is_share = False

    @property
    def kernels(self) -> Kernels:
        return _KERNELS[self.link]._replace(profile=_QUASI.profile)

    def strata(self, y: Floats) -> None:
        return None

    def tails(self, y: Floats, mu: Floats, dispersion: Floats, trials: Floats | None) -> Tails:
        """A share of 0 or 1 stands for all those within `_NEAR_A_BOUND` of it."""
        shapes = _beta_shapes(mu, dispersion)
        low = np.where(y < 1, y, 1 - _NEAR_A_BOUND)
        high = np.where(y > 0, y, _NEAR_A_BOUND)
        below, above = special.betainc(*shapes, low), special.betaincc(*shapes, high)
        at = (1 - below - above).clip(min=0) * (low < high)
        return Tails(*np.array([below, at, above], float))

    def quantiles(
        self, z: float, mu: Floats, dispersion: ArrayLike, uncertainty: ArrayLike = 0.0
    ) -> Floats:
        shapes = _beta_shapes(mu, dispersion + np.multiply(uncertainty, self.variance(mu)))
        found = special.betaincinv(*shapes, share_below(z))
        # A beta distribution never reaches a bound, at which real shares may be heaped.
        is_near = np.minimum(found, 1 - found) < _NEAR_A_BOUND * np.minimum(mu, 1 - mu) * 10
        return np.where(is_near, found.round(), found)


def _beta_shapes(mu: Floats, dispersion: ArrayLike) -> tuple[Floats, Floats]:
    size = 1 / np.clip(dispersion, 1e-12, 0.99) - 1
    return size * mu.clip(1e-12), size * (1 - mu).clip(1e-12)


def _at_own_mean(y: Floats) -> Floats:
    """Return y·log y + (1 − y)·log(1 − y), which is 0 for a yes or a no."""
    values, mixed = np.zeros(len(y)), np.flatnonzero((y > 0) & (y < 1))
    share = y[mixed]
    values[mixed] = share * np.log(share) + (1 - share) * np.log1p(-share)
    return values
