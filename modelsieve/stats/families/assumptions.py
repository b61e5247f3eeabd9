"""Tests of what a family claims: the variance of counts, and how often they are 0."""

import math

import numpy as np
from scipy import special

from modelsieve.stats.families.distribution import zero_probability
from modelsieve.stats.families.family import Family
from modelsieve.stats.kernel import Floats
from modelsieve.stats.linear.assumptions import Verdict


def overdispersion(
    family: Family, y: Floats, mu: Floats, leverage: Floats, trials: Floats | None
) -> Verdict | None:
    """The score test of Dean (1992) against a mean that varies from row to row, one-sided.

    It is for Poisson counts, and for binomial ones with several trials. The leverage makes up for
    what fitting takes from the squared residuals.
    """
    if family.name == "poisson":
        excess, variance = (y - mu) ** 2 - y + leverage * mu, 2 * mu @ mu
    elif family.name == "binomial" and trials is not None and trials.max() > 1:
        spread, errors = trials * mu * (1 - mu), trials * (y - mu)
        excess = errors**2 - spread * (1 - leverage) - (1 - 2 * mu) * errors
        variance = 2 * spread**2 @ (1 - 1 / trials)
    else:
        return None
    return _one_sided(float(excess.sum()), float(variance))


def excess_zeros(family: Family, y: Floats, mu: Floats) -> tuple[int, float, Verdict | None]:
    """The zeros seen and expected, and a one-sided test that there are no more than expected.

    The variance allows for the fitted mean level, but not for θ, which errs toward silence.
    """
    chance = zero_probability(family, mu)
    observed, expected = int(np.count_nonzero(y == 0)), float(chance.sum())
    information = mu / (1 + mu / family.theta)
    variance = chance @ (1 - chance) - (chance @ information) ** 2 / information.sum()
    return observed, expected, _one_sided(observed - 0.5 - expected, float(variance))


def _one_sided(excess: float, variance: float) -> Verdict | None:
    if not 0 < variance < math.inf:
        return None
    z = excess / math.sqrt(variance)
    return Verdict(z, float(special.ndtr(-z)))
