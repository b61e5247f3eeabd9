"""A response's distribution with its link, for whole arrays. `formulas` has the rows' kernels."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special

from modelsieve.options import FamilyName, Link
from modelsieve.stats.families import formulas
from modelsieve.stats.kernel import Floats

MAX_THETA = 1e8
"""The θ of counts that vary no more than Poisson counts do."""
_MIN_THETA = 1e-6

_CODES: dict[tuple[FamilyName, Link], int] = {
    ("gaussian", "identity"): formulas.GAUSSIAN,
    ("binomial", "logit"): formulas.LOGIT,
    ("binomial", "probit"): formulas.PROBIT,
    ("binomial", "cloglog"): formulas.CLOGLOG,
    ("poisson", "log"): formulas.POISSON,
    ("negative_binomial", "log"): formulas.NEGATIVE_BINOMIAL,
    ("gamma", "log"): formulas.GAMMA,
}


@dataclass(frozen=True)
class Family:
    """`theta` is the negative binomial's, whose variance is μ + μ²/θ.

    Throughout, η includes any offset, a binomial y is the share of its trials that are events, and
    `weights` are R's prior weights: the caller's own, times the trials.
    """

    name: FamilyName
    link: Link
    theta: float = MAX_THETA

    @property
    def code(self) -> int:
        """What the kernels of `formulas` know it by."""
        return _CODES[self.name, self.link]

    @property
    def has_dispersion(self) -> bool:
        """Whether the variance has a free scale: σ², or one over the gamma's shape."""
        return self.name in ("gaussian", "gamma")

    @property
    def is_canonical(self) -> bool:
        """Whether the likelihood's curvature is the expected one."""
        return self.code in (formulas.GAUSSIAN, formulas.LOGIT, formulas.POISSON)

    @property
    def is_count(self) -> bool:
        return self.name in ("poisson", "negative_binomial")

    @property
    def extra_parameters(self) -> int:
        """What R's `AIC` counts beside the coefficients: σ², θ or the shape."""
        return int(self.name not in ("binomial", "poisson"))

    def mean(self, eta: ArrayLike) -> Floats:
        """The inverse link, for an array of any shape."""
        return formulas.means(self.code, _flat(eta)).reshape(np.shape(eta))

    def linear(self, mu: ArrayLike) -> Floats:
        """The link."""
        mu = np.asarray(mu, np.float64)
        match self.link:
            case "identity":
                return mu
            case "logit":
                return np.asarray(special.logit(mu))
            case "probit":
                return np.asarray(special.ndtri(mu))
            case "cloglog":
                return np.asarray(np.log(-np.log1p(-mu)))
            case "log":
                return np.asarray(np.log(mu))

    def variance(self, mu: Floats) -> Floats:
        """V(μ): a row's variance at a weight and a dispersion of 1."""
        match self.name:
            case "gaussian":
                return np.ones_like(mu)
            case "binomial":
                return mu * (1 - mu)
            case "poisson":
                return mu
            case "negative_binomial":
                return mu + mu * mu / self.theta
            case "gamma":
                return mu * mu

    def deviances(self, y: Floats, eta: Floats) -> Floats:
        """Each row's deviance at a weight of 1. The Gaussian's is the squared error."""
        return formulas.deviances(self.code, self.theta, *_paired(y, eta))

    def deviance(self, y: Floats, eta: Floats, weights: Floats | None = None) -> float:
        return _total(self.deviances(y, eta), weights)

    def working(
        self, y: Floats, eta: Floats, weights: Floats | None = None, *, observed: bool = False
    ) -> tuple[Floats, Floats]:
        """The working residuals (y − μ)/μ′ and weights wμ′²/V. Their product is the score.

        With `observed` they are those of Newton's method instead, and not of Fisher's scoring.
        """
        newton = observed and not self.is_canonical
        errors, own = formulas.working(self.code, self.theta, *_paired(y, eta), newton)
        return errors, own if weights is None else own * weights

    def start(self, y: Floats, weights: Floats | None = None) -> Floats:
        """A first η, near the link of y itself."""
        if self.name == "binomial":
            size = 1.0 if weights is None else weights / weights.min(where=weights > 0, initial=1)
            return self.linear((size * y + 0.5) / (size + 1))
        return self.linear(y + 0.1 * self.is_count)

    def log_likelihood_at(
        self, deviance: float, y: Floats, weights: Floats | None, trials: Floats | None = None
    ) -> float:
        """As R's `logLik`, which takes σ² and the gamma's dispersion as the mean deviance.

        NaN for a perfect Gaussian or gamma fit, whose likelihood has no maximum.
        """
        if self.has_dispersion and not deviance > 0:
            return math.nan
        match self.name:
            case "gaussian":
                log_weights = 0.0 if weights is None else float(np.log(weights).sum())
                return (log_weights - len(y) * (math.log(2 * math.pi * deviance / len(y)) + 1)) / 2
            case "gamma":
                size = len(y) if weights is None else float(weights.sum())
                shape = size / deviance
                each = shape * math.log(shape) - shape - math.lgamma(shape) - 0.5
                return size * each - _total(np.log(y), weights)
        if self.is_count:
            y, weights = _distinct(y, weights)
        return _total(self._saturated(y, trials), weights) - deviance / 2

    def _saturated(self, y: Floats, trials: Floats | None) -> Floats:
        """Each row's log-probability at μ = y, per unit of prior weight."""
        if self.name == "poisson":
            return np.asarray(special.xlogy(y, y) - y - special.gammaln(y + 1))
        if self.name == "negative_binomial":
            theta = self.theta
            ways = -np.log(y + theta) - special.betaln(y + 1, theta)
            return np.asarray(
                ways + special.xlogy(y, y / (y + theta)) - theta * np.log1p(y / theta)
            )
        if trials is None:
            return np.zeros(len(y))
        ways = -np.log(trials + 1) - special.betaln(trials * y + 1, trials * (1 - y) + 1)
        return np.asarray(ways / trials + special.xlogy(y, y) + special.xlogy(1 - y, 1 - y))

    def with_theta(self, y: Floats, eta: Floats, weights: Floats | None = None) -> "Family":
        """With the θ of greatest likelihood at these means. Other families stay as they are."""
        if self.name != "negative_binomial":
            return self
        mu = self.mean(eta)
        excess = _total((y - mu) ** 2 - y, weights)
        counts, frequency = _distinct(y, weights)

        def slope(log_theta: float) -> float:
            theta = math.exp(log_theta)
            rises = frequency @ (special.digamma(counts + theta) - special.digamma(theta))
            return float(rises) + _total((mu - y) / (mu + theta) - np.log1p(mu / theta), weights)

        # Near the Poisson the slope is rounding noise, and its sign is that of −`excess`.
        if excess <= 0:
            return replace(self, theta=MAX_THETA)
        guess = self.theta if self.theta < MAX_THETA else _total(mu * mu, weights) / excess
        here, reach = math.log(min(max(guess, _MIN_THETA), MAX_THETA)), 0.1
        direction = math.copysign(1, slope(here))
        while slope(there := here + direction * reach) * direction > 0:
            if not _MIN_THETA < math.exp(there) < MAX_THETA:
                return replace(self, theta=MAX_THETA if direction > 0 else _MIN_THETA)
            here, reach = there, 2 * reach
        root = optimize.brentq(slope, here, there, xtol=1e-10)
        return replace(self, theta=min(math.exp(root), MAX_THETA))


def links_of(name: FamilyName) -> list[Link]:
    """The links that a family takes, its usual one first."""
    return [link for family, link in _CODES if family == name]


def family_of(name: FamilyName, link: Link | None = None) -> Family:
    return Family(name, link or links_of(name)[0])


GAUSSIAN = family_of("gaussian")


def _total(values: Floats, weights: Floats | None) -> float:
    return float(values.sum() if weights is None else values @ weights)


def _distinct(counts: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """The values that counts take, and the weight of each."""
    if counts.max(initial=0) < len(counts) and ((which := counts.astype(np.int64)) == counts).all():
        values = np.arange(which.max() + 1.0)
    else:
        values, which = np.unique(counts, return_inverse=True)
    return values, np.bincount(which, weights).astype(np.float64)


def _flat(values: ArrayLike) -> Floats:
    """As kernels take them: contiguous, and not read-only."""
    return np.require(np.ravel(values), np.float64, ["C", "W"])


def _paired(y: Floats, eta: Floats) -> tuple[Floats, Floats]:
    """One η may stand for every row's."""
    return _flat(y), _flat(eta if np.shape(eta) == y.shape else np.broadcast_to(eta, y.shape))
