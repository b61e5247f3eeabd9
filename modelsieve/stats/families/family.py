"""A family is a likelihood with its link: all that the statistics know of a kind of response.

Throughout, η is the linear predictor with any offset, and `weights` are R's prior weights: the
caller's own, times any trials. `y` has an entry for each row, which only its family looks inside.
That is a number for most, and may be several, such as a time and a status.

A likelihood need not be a sum over rows. Its information in η is then diag(curvature) − CᵀC, and
the family supplies that `coupling` C. A partial likelihood has this form. So has one with several
linear predictors, once they are stacked in one η: each row then has several *lines*, side by side.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from modelsieve.options import FamilyName, Link
from modelsieve.stats.families import compiled, newton
from modelsieve.stats.families.compiled import Kernels, Loss, Targets
from modelsieve.stats.families.elementary import LARGEST_EXPONENT
from modelsieve.stats.families.links import LINKS
from modelsieve.stats.kernel import Bools, Floats, Ints

MAX_THETA = 1e8
"""A θ this large has no effect, as that of counts which vary no more than Poisson counts do."""

FEW_DIGITS = 1e-3
"""A tail this small loses digits as 1 less the other, and is worth computing on its own."""

_LARGEST_RESIDUAL = 1e6
_MOST_UNCERTAINTY = 2.0
"""Beyond this variance a gamma factor piles up at 0, and its upper quantiles would fall again."""
_LEAST_TAIL = 1e-300


class Evaluation(NamedTuple):
    """The loss at some η, with each row's deviance, score and curvature at its weight."""

    loss: Loss
    deviances: Floats
    score: Floats
    curvature: Floats

    @property
    def objective(self) -> float:
        return self.loss.deviance


class Tails(NamedTuple):
    """The chances of a response below the one seen, equal to it, and above it."""

    below: Floats
    at: Floats
    above: Floats


class OwnParameters(NamedTuple):
    """OwnParameters are those that a family fits anew at each η, such as a rating's thresholds.

    `covariance` is theirs if η were known, `slopes` say how they move with some coefficients, and
    `scores` has what each line adds to their score.
    """

    values: Floats
    covariance: Floats
    slopes: Floats
    scores: Floats


@dataclass(frozen=True)
class Family(ABC):
    """A likelihood. `theta` is its own parameter, if it `has_theta` to estimate.

    `classes` counts the values of a response that is a rating or a class.
    """

    link: Link
    theta: float = MAX_THETA
    classes: int = 0

    name: ClassVar[FamilyName]
    links: ClassVar[tuple[Link, ...]]
    """Those that it takes, its usual one first."""
    is_least_squares: ClassVar[bool] = False
    """Whether the deviance is the squared error of η, so that one regression fits it."""
    has_dispersion: ClassVar[bool] = False
    """Whether its variance has a free scale, such as σ²."""
    has_theta: ClassVar[bool] = False
    is_convex: ClassVar[bool] = True
    """If false, a fit is only a local optimum, and bounds no other model's deviance."""
    has_intercept: ClassVar[bool] = True
    """If false, adding a constant to η changes nothing. A fit's intercept is then no parameter."""
    has_mean: ClassVar[bool] = True
    """Whether `mean` predicts y, so that y has errors, a variance and a distribution about it."""
    is_share: ClassVar[bool] = False
    """Whether y is the share of a row's trials that are events, so that `mean` is a probability."""

    is_quasi: ClassVar[bool] = False
    """Whether its likelihood only fits the mean, and says nothing true of the distribution."""

    # What every family supplies.

    @property
    @abstractmethod
    def kernels(self) -> Kernels: ...

    @abstractmethod
    def level(self, y: Floats, weights: Floats, offset: Floats) -> float:
        """Return nearly the intercept of the model with no terms, which must always be finite."""

    @abstractmethod
    def saturated(self, y: Floats, weights: Floats, trials: Floats | None) -> float:
        """Return the log-likelihood at a deviance of 0, without any part that `profile` has."""

    # What a family overrides where the default does not hold for it.

    @property
    def is_canonical(self) -> bool:
        """Whether the likelihood's curvature is the expected one, whatever y is."""
        return True

    @property
    def lines(self) -> int:
        """How many linear predictors a row has, and so how many entries of y and η."""
        return 1

    def quasi(self) -> "Family":
        """Return the family of the same mean for responses that are no whole numbers."""
        return self

    def own_parameters(self, targets: Targets, eta: Floats, x: Floats) -> OwnParameters | None:
        return None

    def targets(self, y: Floats, weights: Floats | None = None) -> Targets:
        """Arrange rows for the kernels, which then hold θ fixed."""
        prior = np.ones(len(y)) if weights is None else flat(weights)
        return Targets(flat(y), prior, np.empty(0), np.empty(0, np.int64), np.empty((0, 0)))

    def free_targets(self, y: Floats, weights: Floats | None = None) -> Targets:
        """Arrange rows so that the loss also steps in θ, and compares fits whose θ differ."""
        return self.targets(y, weights)

    def free_saturated(self, y: Floats, weights: Floats, trials: Floats | None) -> float:
        """Return the log-likelihood from which the deviance of `free_targets` is measured."""
        return self.saturated(y, weights, trials)

    def start(self, y: Floats, weights: Floats | None = None) -> Floats:
        """Return a first η, near the link of y itself."""
        return self.linear(y)

    def at_bounds(self, y: Floats) -> list[Bools]:
        """Mark the rows that only an infinite η fits exactly: those at −∞, then any at +∞."""
        return []

    def sample_size(self, y: Floats, repeats: Floats | None = None) -> float:
        """Return the n of criteria such as BIC."""
        return (len(y) if repeats is None else float(repeats.sum())) / self.lines

    def strata(self, y: Floats) -> Ints | None:
        """Return classes of rows that every fold should have its share of."""
        return None

    def fixes_variance(self, y: Floats) -> bool:
        """Say whether such responses cannot vary more than the family says, as a yes or no."""
        return False

    def relative_changes(self, eta: Floats, move: Floats) -> Floats:
        """Return the size of each row's move in η, by which a fit tells that it has converged."""
        return np.asarray(np.abs(move) / (1 + np.abs(eta)))

    @property
    def deviance_unit(self) -> float:
        """About one row's deviance, where that has the response's own unit."""
        return 1.0

    # A family that `has_mean` also describes single responses.

    def variance(self, mu: Floats) -> Floats:
        """Return V(μ), a row's variance at a weight and a dispersion of 1."""
        raise NotImplementedError

    def draw(self, random: np.random.Generator, mu: Floats, dispersion: float) -> Floats:
        """Draw responses whose variance is `dispersion` times V(μ)."""
        raise NotImplementedError

    def tails(self, y: Floats, mu: Floats, dispersion: Floats, trials: Floats | None) -> Tails:
        """Return where each response falls in its distribution."""
        raise NotImplementedError

    def quantiles(
        self, z: float, mu: Floats, dispersion: ArrayLike, uncertainty: ArrayLike = 0.0
    ) -> Floats:
        """Return new responses' quantile at Φ(z), where their η has the variance `uncertainty`."""
        raise NotImplementedError

    # One with no mean draws its y in its own way, with a share of any times censored.

    def draw_outcomes(self, random: np.random.Generator, eta: Floats, censored: float) -> Floats:
        raise NotImplementedError

    # The rest follows from those.

    @property
    def couples_rows(self) -> bool:
        return bool(self.kernels.coupling)

    @property
    def may_separate(self) -> bool:
        """Whether some rows may be fitted ever better as a coefficient grows without end."""
        return self.is_quasi or not self.has_dispersion

    @property
    def has_quantiles(self) -> bool:
        """Whether a prediction's interval is for a new response, and not for a probability."""
        return self.has_mean and not self.is_share

    @property
    def extra_parameters(self) -> int:
        """What R's `AIC` counts beside a fit's rank, which includes an intercept."""
        return int(self.has_dispersion) + int(self.has_theta) - int(not self.has_intercept)

    def mean(self, eta: ArrayLike) -> Floats:
        """Return the inverse link, of η held within the bounds that the kernels keep."""
        bound = np.inf if self.link == "identity" else LARGEST_EXPONENT
        return np.asarray(LINKS[self.link].mean(np.clip(np.asarray(eta, float), -bound, bound)))

    def linear(self, mu: ArrayLike) -> Floats:
        return np.asarray(LINKS[self.link].linear(np.asarray(mu, np.float64)))

    def evaluate(self, targets: Targets, eta: ArrayLike) -> Evaluation:
        """Evaluate the loss at η, which may be one number for all rows."""
        n = len(targets.y)
        deviances, score, curvature = np.empty((3, n))
        each = flat(eta) if np.shape(eta) == (n,) else np.full(n, eta, np.float64)
        address, theta = self.kernels.loss, float(self.theta)
        loss = compiled.evaluate_loss(address, targets, theta, each, deviances, score, curvature)
        return Evaluation(loss, deviances, score, curvature)

    def couple(self, targets: Targets, eta: Floats, x: Floats) -> Floats:
        """Return C·x at η, for a matrix x with a row for each target."""
        columns = np.require(x.T, np.float64, ["C", "W"])
        out, every = np.empty_like(columns), np.arange(len(columns))
        address = self.kernels.coupling
        count = compiled.evaluate_coupling(address, targets, flat(eta), columns, every, out)
        return out[:, :count].T

    def influence(self, targets: Targets, eta: Floats, x: Floats) -> Floats:
        """Return what each row adds to the score of x's coefficients, for robust errors."""
        direct, own = (
            self.evaluate(targets, eta).score[:, None] * x,
            self.own_parameters(targets, eta, x),
        )
        return np.asarray(direct if own is None else direct + own.scores @ own.slopes)

    def deviances(self, y: Floats, eta: ArrayLike) -> Floats:
        """Return each row's deviance at a weight of 1."""
        return np.maximum(self.evaluate(self.targets(y), eta).deviances, 0.0)

    def row_losses(self, y: Floats, eta: Floats) -> Floats:
        """Return each line's loss, in a form that compares held-out predictions row by row."""
        return self.lines * self.deviances(y, eta)

    def deviance(self, y: Floats, eta: ArrayLike, weights: Floats | None = None) -> float:
        return max(self.evaluate(self.targets(y, weights), eta).objective, 0.0)

    def added_deviance(
        self,
        y: Floats,
        weights: Floats,
        train: Ints,
        test: Ints,
        eta_of: Callable[[Ints], Floats],
    ) -> Floats:
        """Return what the test rows add to the deviance of each model fitted to the others.

        `eta_of` gives rows by models. This is the cross-validated likelihood of Verweij and van
        Houwelingen (1993), for coupled rows, which have no deviance of their own.
        """

        def on(rows: Ints) -> Floats:
            targets = self.targets(y[rows], weights[rows])
            return np.array([self.evaluate(targets, eta).objective for eta in eta_of(rows).T])

        return on(np.union1d(train, test)) - on(np.unique(train))

    def working(
        self, y: Floats, eta: ArrayLike, weights: Floats | None = None, *, observed: bool = False
    ) -> tuple[Floats, Floats]:
        """Return the working residuals (y − μ)/μ′ and weights wμ′²/V, whose product is the score.

        With `observed` they are those of Newton's method, and not of Fisher's scoring.
        """
        found = self.evaluate(self.targets(y, weights), eta)
        if not (observed or self.is_canonical):
            # The curvature is linear in y, so its expectation is its value at y = μ.
            mu = np.broadcast_to(self.mean(eta), len(y))
            found = found._replace(curvature=self.evaluate(self.targets(mu, weights), eta)[-1])
        return self.working_at(found)

    def working_at(self, found: Evaluation) -> tuple[Floats, Floats]:
        """Return the working residuals and weights of an evaluation.

        A row that the fit gets hopelessly wrong gains weight, so that its residual stays of a size
        that least squares can handle. A row with no weight has no residual.
        """
        weights = found.curvature
        if self.link != "identity":
            weights = np.maximum(weights, np.abs(found.score) / _LARGEST_RESIDUAL)
        errors = np.divide(found.score, weights, out=np.zeros(len(weights)), where=weights != 0)
        return errors, weights

    def log_likelihood_at(
        self, deviance: float, y: Floats, weights: Floats | None, trials: Floats | None = None
    ) -> float:
        """Return R's `logLik`, which takes a free dispersion to be the mean deviance.

        It is NaN where such a family fits perfectly, since its likelihood then has no maximum.
        """
        weights = np.ones(len(y)) if weights is None else weights
        saturated = self.saturated(y, weights, trials)
        if not self.has_dispersion:
            return saturated - deviance / 2
        if not deviance > 0:
            return math.nan
        size, profile = self.dispersion_size(weights), np.empty(1)
        compiled.evaluate_profile(self.kernels.profile, np.array([deviance / size]), profile)
        return saturated - size * float(profile[0]) / 2

    def dispersion_size(self, weights: Floats) -> float:
        """Return what a deviance is divided by, to estimate a free dispersion."""
        return float(weights.sum())

    def with_theta(self, y: Floats, eta: ArrayLike, weights: Floats | None = None) -> Self:
        """Return the family with the θ of greatest likelihood at this η, if it has one."""
        if not self.has_theta:
            return self
        targets = self.free_targets(y, weights)

        def at(theta: float) -> Evaluation:
            return replace(self, theta=theta).evaluate(targets, eta)

        def propose(here: Evaluation) -> newton.Step[Evaluation] | None:
            deviance, theta, next_theta, gain = here.loss
            if not gain > 1e-14 * abs(deviance):
                return None
            ratio = next_theta / theta
            return newton.Step(lambda length: at(theta * ratio**length), deviance * (1 + 1e-12))

        start = at(self.theta if self.theta < MAX_THETA else 1.0)
        return replace(self, theta=newton.minimise(start, propose).point.loss.next_theta)

    def quantile_residuals(
        self,
        y: Floats,
        mu: Floats,
        *,
        dispersion: ArrayLike = 1.0,
        trials: Floats | None = None,
        seed: int = 0,
    ) -> Floats:
        """Return Φ⁻¹ of each response's place in its distribution (Dunn and Smyth, 1996).

        They are standard normal if the model is right. A whole number's place is drawn within its
        step. `dispersion` is each row's own: the fit's, over the row's weight.
        """
        below, at, above = self.tails(y, mu, np.asarray(dispersion, np.float64), trials)
        # Not the seed's plain stream, from which the caller may have simulated these very rows.
        place = np.random.default_rng([seed, len(y), 1996]).random(len(y))
        below, above = below + place * at, above + (1 - place) * at
        # The smaller tail has all its digits.
        nearer = special.ndtri(np.maximum(np.minimum(below, above), _LEAST_TAIL))
        return np.asarray(np.copysign(nearer, below - above))


class Classes(Family):
    """Classes is a family for one of several values, whose chances have their own parameters."""

    links = ("logit",)
    has_intercept = False
    has_mean = False

    @abstractmethod
    def encode(self, codes: Ints) -> Floats:
        """Return the y of classes that are numbered from 0."""

    @abstractmethod
    def decode(self, y: Floats) -> Ints: ...

    @abstractmethod
    def chances(self, own: Floats, eta: Floats) -> Floats:
        """Return each row's chance of each class, given the values of the own parameters."""

    @abstractmethod
    def own_values(self, y: Floats, eta: Floats, weights: Floats | None) -> Floats: ...

    @abstractmethod
    def own_parameters(self, targets: Targets, eta: Floats, x: Floats) -> OwnParameters: ...

    @property
    def extra_parameters(self) -> int:
        return self.classes - 2

    def level(self, y: Floats, weights: Floats, offset: Floats) -> float:
        return 0.0

    def saturated(self, y: Floats, weights: Floats, trials: Floats | None) -> float:
        return 0.0

    def start(self, y: Floats, weights: Floats | None = None) -> Floats:
        return np.zeros(len(y))

    def strata(self, y: Floats) -> Ints:
        return self.decode(y)

    def fixes_variance(self, y: Floats) -> bool:
        return True

    def draw_outcomes(self, random: np.random.Generator, eta: Floats, censored: float) -> Floats:
        """Draw classes that would be equally common if η were 0."""
        even = self.encode(np.arange(self.classes))
        chances = self.chances(self.own_values(even, 0 * even, None), eta)
        return self.encode(
            (chances.cumsum(axis=1)[:, :-1] < random.random((len(chances), 1))).sum(1)
        )


def stacked(x: Floats, lines: int) -> Floats:
    """Give each row so many lines, and each column as many copies, of which line k has the kth."""
    return x if lines == 1 else np.asarray(np.kron(x, np.eye(lines)), np.float64)


def flat(values: ArrayLike) -> Floats:
    """Return values as kernels take them: contiguous, and not read-only."""
    return np.require(np.ravel(values), np.float64, ["C", "W"])


def half_a_row(weights: Floats) -> float:
    """Return half a typical weight. So much of an event keeps a level finite where none occurs."""
    return float(weights.sum()) / max(int(np.count_nonzero(weights)), 1) / 2


def share_below(z: float) -> float:
    """Return Φ(z), held just clear of 0 and 1, at which a quantile would be infinite."""
    return float(np.clip(special.ndtr(z), 1e-15, 1 - 1e-15))


def widened(variance: ArrayLike, uncertainty: ArrayLike) -> Floats:
    """Return the variance of a gamma factor of mean 1, times one whose log has that uncertainty."""
    own = np.asarray(variance)
    return np.asarray(own + (1 + own) * np.expm1(np.minimum(uncertainty, _MOST_UNCERTAINTY)))
