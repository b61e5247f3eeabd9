"""The normal likelihood, which least squares maximises."""

import numpy as np
from numpy.typing import ArrayLike

from modelsieve.stats.families.compiled import LOSS, Kernels, Loss, Targets, log_profile
from modelsieve.stats.families.family import Family
from modelsieve.stats.kernel import Floats, kernel


@kernel(LOSS)
def _loss(
    targets: Targets, theta: float, eta: Floats, deviances: Floats, score: Floats, curvature: Floats
) -> Loss:
    y, prior, total = targets.y, targets.prior, 0.0
    for i in range(len(y)):
        error = y[i] - eta[i]
        deviance = prior[i] * error * error
        deviances[i], score[i], curvature[i] = deviance, prior[i] * error, prior[i]
        total += deviance
    return Loss(total, theta, theta, 0.0)


class Gaussian(Family):
    """A weight is a precision: it divides its row's variance, and does not count as more rows."""

    name = "gaussian"
    links = ("identity",)
    is_least_squares = True
    has_dispersion = True
    kernels = Kernels.of(_loss, profile=log_profile)

    def level(self, y: Floats, weights: Floats, offset: Floats) -> float:
        return float(np.average(y - offset, weights=weights))

    def saturated(self, y: Floats, weights: Floats, trials: Floats | None) -> float:
        return float(np.log(weights).sum()) / 2

    def dispersion_size(self, weights: Floats) -> float:
        return len(weights)

    def variance(self, mu: Floats) -> Floats:
        return np.ones_like(mu)

    def draw(self, random: np.random.Generator, mu: Floats, dispersion: float) -> Floats:
        return np.asarray(mu + dispersion**0.5 * random.standard_normal(len(mu)))

    def quantiles(
        self, z: float, mu: Floats, dispersion: ArrayLike, uncertainty: ArrayLike = 0.0
    ) -> Floats:
        return np.asarray(mu + z * np.sqrt(np.add(dispersion, uncertainty)))

    def quantile_residuals(
        self,
        y: Floats,
        mu: Floats,
        *,
        dispersion: ArrayLike = 1.0,
        trials: Floats | None = None,
        seed: int = 0,
    ) -> Floats:
        return np.asarray((y - mu) / np.sqrt(dispersion))
