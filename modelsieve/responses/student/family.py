"""Student's t likelihood for a location η, with θ degrees of freedom and a scale σ.

A row's deviance is (θ + 1)σ²·log(1 + r²/θσ²) for its residual r, which tends to r² as θ grows.
So σ² plays the part that the variance has in least squares, and is what a dispersion estimates.

The likelihood is not convex: far from the fit its curvature is negative. The kernel gives the
weights of the EM algorithm instead (Lange, Little and Taylor, 1989), whose steps always descend.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from modelsieve.stats.families import newton
from modelsieve.stats.families.compiled import LOSS, Kernels, Loss, Targets
from modelsieve.stats.families.elementary import log
from modelsieve.stats.families.family import Family, Tails, share_below
from modelsieve.stats.kernel import Floats, kernel

LEAST_DF, MOST_DF = 0.5, 1e6
"""With still fewer degrees of freedom, the likelihood would grow without end as a fit passed
through some of the rows. With the most, the errors are as good as normal."""
_FIRST_DF = 4.0
_LEAST_SCALE = 1e-9
"""As a share of the mean residual. It stops σ where a third of the rows are fitted exactly."""


@kernel(LOSS)
def _loss(
    targets: Targets, theta: float, eta: Floats, deviances: Floats, score: Floats, curvature: Floats
) -> Loss:
    """Both parameters are held, and are read from the targets' constants: θ, then 1/θσ²."""
    y, prior, total = targets.y, targets.prior, 0.0
    df, sharpness = targets.constants[0], targets.constants[1]
    for i in range(len(y)):
        error, weight = y[i] - eta[i], prior[i] * (1 + 1 / df)
        excess = sharpness * error * error
        square = log(1 + excess, excess) / sharpness if sharpness else error * error
        deviances[i], curvature[i] = weight * square, weight / (1 + excess)
        score[i] = curvature[i] * error
        total += deviances[i]
    return Loss(total, df, df, 0.0)


@dataclass(frozen=True)
class Student(Family):
    """Until `with_theta` has estimated the `scale`, the loss is that of least squares."""

    scale: float = math.inf

    name = "student"
    links = ("identity",)
    has_dispersion = True
    has_theta = True
    is_convex = False
    kernels = Kernels.of(_loss)

    @property
    def is_canonical(self) -> bool:
        return False

    def targets(self, y: Floats, weights: Floats | None = None) -> Targets:
        constants = np.array([self.theta, 1 / (self.theta * self.scale**2)])
        return super().targets(y, weights)._replace(constants=constants)

    def level(self, y: Floats, weights: Floats, offset: Floats) -> float:
        return float(np.quantile(y - offset, 0.5, weights=weights, method="inverted_cdf"))

    def saturated(self, y: Floats, weights: Floats, trials: Floats | None) -> float:
        return float(weights.sum()) * (_log_peak(self.theta) - math.log(self._unit))

    def log_likelihood_at(
        self, deviance: float, y: Floats, weights: Floats | None, trials: Floats | None = None
    ) -> float:
        if not deviance > 0:
            return math.nan
        weights = np.ones(len(y)) if weights is None else weights
        return self.saturated(y, weights, trials) - deviance / (2 * self._unit**2)

    def relative_changes(self, eta: Floats, move: Floats) -> Floats:
        return np.asarray(np.abs(move) / self._unit)

    @property
    def deviance_unit(self) -> float:
        return self.scale**2 if self.scale < math.inf else 0.0

    def row_weights(self, y: Floats, eta: Floats) -> Floats:
        """Return each row's weight in the fit, beside 1 for a row that lies on it."""
        return np.asarray(1 / (1 + np.square((y - eta) / self.scale) / self.theta))

    def working(
        self, y: Floats, eta: ArrayLike, weights: Floats | None = None, *, observed: bool = False
    ) -> tuple[Floats, Floats]:
        targets = self.targets(y, weights)
        found = self.evaluate(targets, eta)
        if not observed:
            found = found._replace(curvature=targets.prior * (self.theta + 1) / (self.theta + 3))
        return self.working_at(found)

    def with_theta(self, y: Floats, eta: ArrayLike, weights: Floats | None = None) -> Self:
        """Return the family with the θ and σ of greatest likelihood at this η."""
        sizes = np.abs(y - np.asarray(eta, np.float64))
        shares = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
        if not (mean := float(shares @ sizes)) > 0:
            return self
        start = (self.theta, self.scale / mean) if self.scale < math.inf else (_FIRST_DF, 1.0)
        df, scale = _maximise(np.square(sizes / mean), shares, *start)
        return replace(self, theta=df, scale=scale * mean)

    def variance(self, mu: Floats) -> Floats:
        return np.ones_like(mu)

    def tails(self, y: Floats, mu: Floats, dispersion: Floats, trials: Floats | None) -> Tails:
        t = (y - mu) / np.sqrt(dispersion)
        below, above = np.asarray(special.stdtr(self.theta, [t, -t]), np.float64)
        return Tails(below, np.zeros(len(y)), above)

    def quantiles(
        self, z: float, mu: Floats, dispersion: ArrayLike, uncertainty: ArrayLike = 0.0
    ) -> Floats:
        t = special.stdtrit(self.theta, share_below(z))
        return np.asarray(mu + t * np.sqrt(np.add(dispersion, uncertainty)))

    @property
    def _unit(self) -> float:
        return self.scale if self.scale < math.inf else 1.0


class _Point(NamedTuple):
    """A _Point holds log θ and log σ, the mean −log-likelihood there, and its derivatives."""

    logs: Floats
    objective: float
    gradient: Floats
    hessian: Floats


def _log_peak(df: float) -> float:
    """Return the log of the t density at 0."""
    return -float(special.betaln(df / 2, 0.5)) - math.log(df) / 2


def _maximise(squares: Floats, shares: Floats, df: float, scale: float) -> tuple[float, float]:
    """Return the θ and σ that best fit these squared residuals, by Newton's method in logs."""
    low, high = np.log([LEAST_DF, _LEAST_SCALE]), np.log([MOST_DF, 1 / _LEAST_SCALE])

    def at(logs: Floats) -> _Point:
        logs = np.clip(logs, low, high)
        df, scale = np.exp(logs)
        ratio = squares / (df * scale**2)
        part = ratio / (1 + ratio)
        spread, pull, bend = shares @ np.log1p(ratio), shares @ part, shares @ (part / (1 + ratio))
        halves = np.array([df + 1, df]) / 2
        first = -df / 2 * np.subtract(*special.digamma(halves))
        second = -(df**2) / 4 * np.subtract(*special.zeta(2, halves))
        by_df = first + 0.5 + (df * spread - (df + 1) * pull) / 2
        in_df = first + second + df * (spread / 2 - pull) + (df + 1) * bend / 2
        across = (df + 1) * bend - df * pull
        return _Point(
            logs,
            float(logs[1] - _log_peak(df) + (df + 1) * spread / 2),
            np.array([by_df, 1 - (df + 1) * pull]),
            np.array([[in_df, across], [across, 2 * (df + 1) * bend]]),
        )

    def propose(here: _Point) -> newton.Step[_Point] | None:
        free = np.where(here.gradient > 0, here.logs > low, here.logs < high)
        values, vectors = np.linalg.eigh(here.hessian * np.outer(free, free))
        step = -vectors @ ((here.gradient * free) @ vectors / np.maximum(np.abs(values), 1e-12))
        if not -here.gradient @ step > 1e-13:
            return None
        step /= max(np.abs(step).max() / 2, 1.0)  # Far off, the quadratic is a poor guide.
        return newton.Step(lambda length: at(here.logs + length * step), here.objective, True)

    found = newton.minimise(at(np.log([df, scale])), propose, 50).point
    df, scale = np.exp(found.logs)
    return float(df), float(scale)
