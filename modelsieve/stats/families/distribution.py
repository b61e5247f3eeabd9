"""Where single responses fall around their means: quantiles, and residuals on the normal scale."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import special, stats

from modelsieve.stats.families.family import MAX_THETA, Family
from modelsieve.stats.kernel import Floats, kernel

_LEAST = 1e-300
_MOST_COUNT = 1e15
_FEW_DIGITS = 1e-3
_MOST_SUMMED, _LEAST_LOG = 100, -600
# Beyond this variance a gamma factor piles up at 0, and its upper quantiles would fall again.
_MOST_UNCERTAINTY = 2.0


def quantiles(
    family: Family, share: float, mu: Floats, dispersion: ArrayLike, uncertainty: ArrayLike = 0.0
) -> Floats:
    """Of a new count or gamma response, whose log mean has the variance `uncertainty`.

    An uncertain mean is one more gamma factor of mean 1, so the family keeps its form with the
    variance of the product: a Poisson becomes a negative binomial.
    """
    own = 1 / family.theta if family.is_count else np.asarray(dispersion)
    shape = 1 / (own + (1 + own) * np.expm1(np.minimum(uncertainty, _MOST_UNCERTAINTY)))
    if not family.is_count:
        return np.asarray(special.gammaincinv(shape, share) * mu / shape)
    usable = mu < _MOST_COUNT
    found = stats.nbinom.ppf(share, shape, shape / (shape + np.where(usable, mu, 1.0)))
    return np.where(usable, found, np.nan)


def quantile_residuals(
    family: Family,
    y: Floats,
    mu: Floats,
    *,
    dispersion: ArrayLike = 1.0,
    trials: Floats | None = None,
    seed: int = 0,
) -> Floats:
    """Φ⁻¹ of each response's place in its distribution (Dunn and Smyth, 1996).

    They are standard normal if the model is right. A whole number's place is drawn within its step.
    `dispersion` is each row's own: the fit's, over the row's weight.
    """
    scale = np.asarray(dispersion, np.float64)
    if family.name == "gaussian":
        return np.asarray((y - mu) / np.sqrt(scale))
    if family.name == "gamma":
        shape, size = np.broadcast_arrays(1 / scale, y / mu / scale)
        above = 1 - (below := special.gammainc(shape, size))
        far = above < _FEW_DIGITS
        above[far] = special.gammaincc(shape[far], size[far])
    else:
        below, at, above = _steps(family, y, mu, trials)
        # Not the seed's plain stream, from which the caller may have simulated these very rows.
        place = np.random.default_rng([seed, len(y), 1996]).random(len(y))
        below, above = below + place * at, above + (1 - place) * at
    # The smaller tail has all its digits.
    nearer = special.ndtri(np.maximum(np.minimum(below, above), _LEAST))
    return np.asarray(np.copysign(nearer, below - above))


def zero_probability(family: Family, mu: Floats) -> Floats:
    """A count's chance of being 0."""
    return np.exp(-mu if family.theta >= MAX_THETA else -family.theta * np.log1p(mu / family.theta))


def _steps(
    family: Family, y: Floats, mu: Floats, trials: Floats | None
) -> tuple[Floats, Floats, Floats]:
    """The chances of a count below y, equal to it, and above it."""
    if family.name == "binomial" and trials is None:
        return y * (1 - mu), np.abs(1 - y - mu), (1 - y) * mu
    if trials is not None:
        y, law = np.rint(y * trials), stats.binom(trials, mu)
        return np.asarray(law.cdf(y - 1)), np.asarray(law.pmf(y)), np.asarray(law.sf(y))
    spread = 0.0 if family.theta >= MAX_THETA else 1 / family.theta
    below, at = _summed(np.array(y, np.float64), np.array(mu, np.float64), spread)
    above = 1 - below - at
    rest = ~(above >= _FEW_DIGITS)
    below[rest], at[rest], above[rest] = _far_steps(family, y[rest], mu[rest])
    return below, at, above


@kernel("(f8[::1], f8[::1], f8)")
def _summed(y: Floats, mu: Floats, spread: float) -> tuple[Floats, Floats]:
    """The chances of a count below y and equal to it, where few terms give them, and else NaN."""
    below, at = np.full(len(y), np.nan), np.full(len(y), np.nan)
    for i in range(len(y)):
        log_zero = -math.log1p(mu[i] * spread) / spread if spread else -mu[i]
        if y[i] <= _MOST_SUMMED and log_zero > _LEAST_LOG:
            total, chance, rate = 0.0, math.exp(log_zero), mu[i] / (1 + mu[i] * spread)
            for k in range(int(y[i])):
                total += chance
                chance *= rate * (1 + k * spread) / (k + 1)
            below[i], at[i] = total, chance
    return below, at


def _far_steps(family: Family, y: Floats, mu: Floats) -> tuple[Floats, Floats, Floats]:
    """The same for a large count, or one far out in its tail."""
    if family.theta >= MAX_THETA:
        below, above = np.where(y > 0, special.gammaincc(y, mu), 0.0), special.gammainc(y + 1, mu)
        return below, np.exp(special.xlogy(y, mu) - mu - special.gammaln(y + 1)), above
    theta = family.theta
    share = theta / (theta + mu)
    ways = -np.log(y + theta) - special.betaln(y + 1, theta)
    at = np.exp(ways - theta * np.log1p(mu / theta) + special.xlogy(y, mu / (theta + mu)))
    below = np.where(y > 0, special.betainc(theta, np.maximum(y, 1), share), 0.0)
    above = 1 - below - at
    far = above < _FEW_DIGITS
    above[far] = special.betainc(y[far] + 1, theta, (mu / (theta + mu))[far])
    return below, at, above
