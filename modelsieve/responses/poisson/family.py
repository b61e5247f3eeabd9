"""The Poisson likelihood. The negative binomial extends it, and is the same at θ = ∞."""

import math
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import special, stats

from modelsieve.options import FamilyName
from modelsieve.stats.families.compiled import LOSS, Kernels, Loss, Targets, log_profile, unit_rates
from modelsieve.stats.families.elementary import exp
from modelsieve.stats.families.family import (
    FEW_DIGITS,
    MAX_THETA,
    Family,
    Tails,
    flat,
    half_a_row,
    share_below,
    widened,
)
from modelsieve.stats.kernel import Bools, Floats, kernel

_LARGEST_MEAN = 1e15
"""Beyond this a float no longer holds every whole number."""
_MOST_SUMMED, _LEAST_LOG = 100, -600


@kernel(LOSS)
def _loss(
    targets: Targets, theta: float, eta: Floats, deviances: Floats, score: Floats, curvature: Floats
) -> Loss:
    y, prior, log_y, total = targets.y, targets.prior, targets.constants, 0.0
    for i in range(len(y)):
        mu, weight = exp(eta[i]), prior[i]
        error = y[i] - mu
        deviance = 2 * weight * (y[i] * (log_y[i] - eta[i]) - error)
        deviances[i], score[i], curvature[i] = deviance, weight * error, weight * mu
        total += deviance
    return Loss(total, theta, theta, 0.0)


class Poisson(Family):
    name: ClassVar[FamilyName] = "poisson"
    links = ("log",)
    kernels = Kernels.of(_loss, falling_rates=unit_rates)

    def quasi(self) -> Family:
        return Amounts(self.link)

    def targets(self, y: Floats, weights: Floats | None = None) -> Targets:
        return super().targets(y, weights)._replace(constants=np.log(y + (y == 0)))

    def level(self, y: Floats, weights: Floats, offset: Floats) -> float:
        return math.log((weights @ y + half_a_row(weights)) / (weights @ self.mean(offset)))

    def saturated(self, y: Floats, weights: Floats, trials: Floats | None) -> float:
        counts, frequency = tabulated(y, weights)
        each = special.xlogy(counts, counts) - counts - special.gammaln(counts + 1)
        return float(frequency @ each)

    def start(self, y: Floats, weights: Floats | None = None) -> Floats:
        return self.linear(y + 0.1)

    def at_bounds(self, y: Floats) -> list[Bools]:
        return [y == 0]

    def variance(self, mu: Floats) -> Floats:
        return mu

    def draw(self, random: np.random.Generator, mu: Floats, dispersion: float) -> Floats:
        return random.poisson(mu).astype(np.float64)

    def tails(self, y: Floats, mu: Floats, dispersion: Floats, trials: Floats | None) -> Tails:
        below, at = _summed(flat(y), flat(mu), self.spread)
        above = 1 - below - at
        rest = ~(above >= FEW_DIGITS)
        below[rest], at[rest], above[rest] = self.far_tails(y[rest], mu[rest])
        return Tails(below, at, above)

    def far_tails(self, y: Floats, mu: Floats) -> Tails:
        """Return the tails of large counts, or of those far out, by slower special functions."""
        below, above = np.where(y > 0, special.gammaincc(y, mu), 0.0), special.gammainc(y + 1, mu)
        return Tails(below, np.exp(special.xlogy(y, mu) - mu - special.gammaln(y + 1)), above)

    def quantiles(
        self, z: float, mu: Floats, dispersion: ArrayLike, uncertainty: ArrayLike = 0.0
    ) -> Floats:
        """An uncertain mean makes a Poisson count a negative binomial one."""
        shape, usable = 1 / widened(1 / self.theta, uncertainty), mu < _LARGEST_MEAN
        found = stats.nbinom.ppf(share_below(z), shape, shape / (shape + np.where(usable, mu, 1.0)))
        return np.where(usable, found, np.nan)

    @property
    def spread(self) -> float:
        """The variance is μ + spread·μ²."""
        return 0.0 if self.theta >= MAX_THETA else 1 / self.theta

    def zero_probability(self, mu: Floats) -> Floats:
        return np.exp(-np.log1p(mu * self.spread) / self.spread if self.spread else -mu)


class Amounts(Poisson):
    """Amounts from 0 get the Poisson's pseudo-likelihood (Santos Silva and Tenreyro, 2006).

    Their variance is φμ with φ free, so a change of unit changes no choice of model. A new amount
    is taken to be gamma, and a 0 to be as common as it is among counts of size φ.
    """

    has_dispersion = True
    is_quasi = True
    kernels = Kernels.of(_loss, falling_rates=unit_rates, profile=log_profile)

    def level(self, y: Floats, weights: Floats, offset: Floats) -> float:
        return math.log(max(float(weights @ y), 1e-300) / (weights @ self.mean(offset)))

    def saturated(self, y: Floats, weights: Floats, trials: Floats | None) -> float:
        return 0.0

    def start(self, y: Floats, weights: Floats | None = None) -> Floats:
        return self.linear(y + max(y.mean(), 1e-100) / 2)

    def tails(self, y: Floats, mu: Floats, dispersion: Floats, trials: Floats | None) -> Tails:
        shape = mu / dispersion
        none, above = np.exp(-shape), special.gammaincc(shape, y / dispersion)
        below = special.gammainc(shape, y / dispersion)
        return Tails(below, none * (y == 0), np.where(y > 0, above, 1 - none))

    def quantiles(
        self, z: float, mu: Floats, dispersion: ArrayLike, uncertainty: ArrayLike = 0.0
    ) -> Floats:
        shape, share = 1 / widened(np.divide(dispersion, mu), uncertainty), share_below(z)
        amounts = special.gammaincinv(shape, share) * mu / shape
        return np.where((z < 0) & (share <= np.exp(-shape)), 0.0, amounts)


def tabulated(counts: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return the values that counts take, and the weight of each."""
    codes = counts.astype(np.int64) if counts.max(initial=0) < len(counts) else None
    if codes is not None and (codes == counts).all():  # Counting is far quicker than sorting.
        values = np.arange(codes.max() + 1.0)
    else:
        values, codes = np.unique(counts, return_inverse=True)
    return values, np.bincount(codes, weights).astype(np.float64)


@kernel("(f8[::1], f8[::1], f8)")
def _summed(y: Floats, mu: Floats, spread: float) -> tuple[Floats, Floats]:
    """Return the chances of a count below y and equal to it, or NaN where that takes many terms."""
    below, at = np.empty(len(y)), np.empty(len(y))
    for i in range(len(y)):
        below[i] = at[i] = np.nan
        log_zero = -math.log1p(mu[i] * spread) / spread if spread else -mu[i]
        if y[i] <= _MOST_SUMMED and log_zero > _LEAST_LOG:
            total, chance, rate = 0.0, math.exp(log_zero), mu[i] / (1 + mu[i] * spread)
            for k in range(int(y[i])):
                total += chance
                chance *= rate * (1 + k * spread) / (k + 1)
            below[i], at[i] = total, chance
    return below, at
