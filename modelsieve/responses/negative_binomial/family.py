"""The negative binomial likelihood, whose variance is μ + μ²/θ.

Where θ is free, the deviance is measured from the Poisson's saturated likelihood. That is above any
other and free of θ, so the deviance stays positive and compares models whose θ differ. The targets'
table then holds the different counts, and the weight of each.
"""

import math

import numpy as np
from scipy import special

from modelsieve.responses.poisson.family import Poisson, tabulated
from modelsieve.stats.families.compiled import LOSS, Kernels, Loss, Targets, unit_rates
from modelsieve.stats.families.elementary import LARGEST_EXPONENT, exp, log
from modelsieve.stats.families.family import FEW_DIGITS, MAX_THETA, Tails
from modelsieve.stats.kernel import Floats, kernel, lean

_LEAST_THETA = 1e-6
_NEARLY_POISSON = 1e5
"""From here on the observed curvature in θ is rounding noise, so the expected one serves."""
_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


@lean()
def _stirling_error(x: float) -> float:
    """Return log Γ(x), less Stirling's formula."""
    if x < 12:
        return math.lgamma(x) - (x - 0.5) * math.log(x) + x - _LOG_ROOT_TWO_PI
    s = 1 / (x * x)
    tail = 1 / 1260 - s * (1 / 1680 - s * (1 / 1188 - s * 691 / 360360))
    return (1 / 12 - s * (1 / 360 - s * tail)) / x


@lean()
def _below_poisson(table: Floats, theta: float) -> float:
    """Return how far the saturated log-likelihood at this θ lies below the Poisson's."""
    total, at_zero = 0.0, _stirling_error(theta)
    for k in range(table.shape[1]):
        count, frequency = table[0, k], table[1, k]
        each = math.log1p(count / theta) / 2 - _stirling_error(count + theta) + at_zero
        total += frequency * each
    return total


@kernel(LOSS)
def _loss(
    targets: Targets, theta: float, eta: Floats, deviances: Floats, score: Floats, curvature: Floats
) -> Loss:
    """`slope` and `bend` are the derivatives of half the deviance in log θ."""
    y, prior, log_y = targets.y, targets.prior, targets.constants
    total = slope = bend = information = 0.0
    for i in range(len(y)):
        mu, size, weight = exp(eta[i]), y[i] + theta, prior[i]
        share = 1 / (mu + theta)
        excess = (y[i] - mu) * share
        log_ratio = log(size * share, excess)
        past = theta * (eta[i] - LARGEST_EXPONENT) if eta[i] > LARGEST_EXPONENT else 0.0
        deviance = 2 * weight * (y[i] * (log_y[i] - eta[i]) - size * log_ratio + past)
        deviances[i], score[i] = deviance, weight * theta * excess
        curvature[i] = weight * size * (theta * share) * (mu * share)
        total += deviance
        slope += weight * theta * (excess - log_ratio)
        bend -= weight * (theta * excess) ** 2 / size
        information += weight * (mu * share) ** 2 / 2
    if not targets.table.size:
        return Loss(total, theta, theta, 0.0)

    step = 1e-4
    here = _below_poisson(targets.table, theta)
    above = _below_poisson(targets.table, theta * math.exp(step))
    below = _below_poisson(targets.table, theta * math.exp(-step))
    bend += slope + (above - 2 * here + below) / step**2
    slope += (above - below) / (2 * step)
    # The step is taken in 1/θ, in which the Poisson is an ordinary point.
    observed = theta < _NEARLY_POISSON and bend + slope > 0
    factor = max(1 + slope / (bend + slope if observed else information), 0.1)
    factor = min(factor, 10.0) if observed else min(factor, 10.0 * max(theta, 1.0))
    next_theta = min(max(theta / factor, _LEAST_THETA), MAX_THETA)
    return Loss(total + 2 * here, theta, next_theta, slope * (theta / next_theta - 1))


class NegativeBinomial(Poisson):
    name = "negative_binomial"
    has_theta = True
    kernels = Kernels.of(_loss, falling_rates=unit_rates)

    @property
    def is_canonical(self) -> bool:
        return False

    def free_targets(self, y: Floats, weights: Floats | None = None) -> Targets:
        targets = self.targets(y, weights)
        table = np.array(tabulated(y, targets.prior))
        return targets._replace(table=np.ascontiguousarray(table[:, table.all(axis=0)]))

    def free_saturated(self, y: Floats, weights: Floats, trials: Floats | None) -> float:
        return super().saturated(y, weights, trials)

    def saturated(self, y: Floats, weights: Floats, trials: Floats | None) -> float:
        theta, (counts, frequency) = self.theta, tabulated(y, weights)
        return float(frequency @ _log_probability(counts, counts, theta))

    def variance(self, mu: Floats) -> Floats:
        return mu + mu * mu / self.theta

    def draw(self, random: np.random.Generator, mu: Floats, dispersion: float) -> Floats:
        return super().draw(random, random.gamma(self.theta, mu / self.theta), dispersion)

    def far_tails(self, y: Floats, mu: Floats) -> Tails:
        if not self.spread:
            return super().far_tails(y, mu)
        theta = self.theta
        at = np.exp(_log_probability(y, mu, theta))
        below = np.where(y > 0, special.betainc(theta, np.maximum(y, 1), theta / (theta + mu)), 0.0)
        above = 1 - below - at
        far = above < FEW_DIGITS
        above[far] = special.betainc(y[far] + 1, theta, (mu / (theta + mu))[far])
        return Tails(below, at, above)


def _log_probability(y: Floats, mu: Floats, theta: float) -> Floats:
    ways = -np.log(y + theta) - special.betaln(y + 1, theta)
    return np.asarray(ways - theta * np.log1p(mu / theta) + special.xlogy(y, mu / (theta + mu)))
