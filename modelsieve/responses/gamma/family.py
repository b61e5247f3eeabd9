"""The gamma likelihood under the log link. Its dispersion is one over its shape."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from modelsieve.stats.families.compiled import LOSS, PROFILE, Kernels, Loss, Targets, unit_rates
from modelsieve.stats.families.elementary import exp
from modelsieve.stats.families.family import FEW_DIGITS, Family, Tails, share_below, widened
from modelsieve.stats.kernel import Floats, kernel


@kernel(LOSS)
def _loss(
    targets: Targets, theta: float, eta: Floats, deviances: Floats, score: Floats, curvature: Floats
) -> Loss:
    prior, log_y, total = targets.prior, targets.constants, 0.0
    for i in range(len(prior)):
        log_ratio, weight = log_y[i] - eta[i], prior[i]
        ratio = exp(log_ratio)
        deviance = 2 * weight * (ratio - 1 - log_ratio)
        deviances[i], score[i], curvature[i] = deviance, weight * (ratio - 1), weight * ratio
        total += deviance
    return Loss(total, theta, theta, 0.0)


@kernel(PROFILE, exact=True)
def _profile(mean_deviance: float) -> float:
    shape = 1 / mean_deviance
    if shape < 1e4:
        return 2 * (math.lgamma(shape) + shape - shape * math.log(shape)) + 1
    # Stirling's formula, since the three terms cancel.
    return math.log(2 * math.pi / shape) + 1 / (6 * shape) + 1


class Gamma(Family):
    name = "gamma"
    links = ("log",)
    has_dispersion = True
    kernels = Kernels.of(_loss, falling_rates=unit_rates, profile=_profile)

    @property
    def is_canonical(self) -> bool:
        return False

    def targets(self, y: Floats, weights: Floats | None = None) -> Targets:
        return super().targets(y, weights)._replace(constants=np.log(y))

    def level(self, y: Floats, weights: Floats, offset: Floats) -> float:
        return math.log(np.average(y / self.mean(offset), weights=weights))

    def saturated(self, y: Floats, weights: Floats, trials: Floats | None) -> float:
        return -float(weights @ np.log(y))

    def variance(self, mu: Floats) -> Floats:
        return mu * mu

    def draw(self, random: np.random.Generator, mu: Floats, dispersion: float) -> Floats:
        shape = 1 / dispersion
        return random.gamma(shape, mu / shape)

    def tails(self, y: Floats, mu: Floats, dispersion: Floats, trials: Floats | None) -> Tails:
        shape, size = np.broadcast_arrays(1 / dispersion, y / mu / dispersion)
        below = special.gammainc(shape, size)
        above = 1 - below
        far = above < FEW_DIGITS
        above[far] = special.gammaincc(shape[far], size[far])
        return Tails(below, np.zeros(len(y)), above)

    def quantiles(
        self, z: float, mu: Floats, dispersion: ArrayLike, uncertainty: ArrayLike = 0.0
    ) -> Floats:
        """An uncertain mean is one more gamma factor, so the family keeps its form."""
        shape = 1 / widened(dispersion, uncertainty)
        return np.asarray(special.gammaincinv(shape, share_below(z)) * mu / shape)
