"""The coefficients of a set of blocks, learnt together with their priors."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from modelsieve.stats.additive.axes import interpolate
from modelsieve.stats.additive.blocks import Block, BlockKind
from modelsieve.stats.additive.evidence import (
    BlockPriors,
    CrossProducts,
    NormalPosterior,
    posterior_of,
)
from modelsieve.stats.additive.rows import WorkingRows
from modelsieve.stats.additive.spread import error_sizes
from modelsieve.stats.families import newton
from modelsieve.stats.kernel import Floats, Ints
from modelsieve.stats.training import Training

_FIRST_VARIANCE = 30.0
"""A new block's prior variance, in units of the least that the rows could reveal."""

_WHITENED_SLACK = 1.2
"""A step on whitened rows does not aim at the objective's minimum, and need only not be wild."""


class _Trial(NamedTuple):
    """A _Trial is a point along a Newton step, with how far the absorbed effects have moved."""

    objective: float
    coefficients: Floats
    eta: Floats
    absorbed: Floats


class Learner:
    """A Learner fits `coefficients`: the constant's, then those of `priors.blocks`.

    In least squares, a row is weighed by its estimated precision to the power `reweighting`.
    """

    posterior: NormalPosterior

    def __init__(self, training: Training, rows: WorkingRows, reweighting: float) -> None:
        self.rows, self.family, self._reweighting = rows, training.family, reweighting
        self.coefficients, self._weights = np.array([training.null_intercept]), rows.weights
        errors, weights = self._working()
        # Counts that vary more than the Poisson allows would otherwise pass for evidence.
        is_fixed = self.family.has_theta or self.family.fixes_variance(rows.y)
        self._is_scaled = self.family.has_dispersion or not is_fixed
        pearson = float(np.mean(weights * errors**2)) or 1.0
        self._least_dispersion = 1e-10 * pearson if self.family.has_dispersion else 1.0
        self.dispersion = max(pearson, self._least_dispersion) if self._is_scaled else 1.0
        has_units = self.family.link == "identity"
        self.priors = BlockPriors(pearson / weights.mean() if has_units else 1.0)
        self._total_weight = float(weights.sum())

    @property
    def information(self) -> float:
        """The precision with which the rows would give the coefficient of one function alone."""
        return self._total_weight / self.dispersion

    def add(self, blocks: list[Block], variance: float = 0) -> None:
        self.priors.add(blocks, max(variance, _FIRST_VARIANCE / self.information))
        self.coefficients = np.r_[self.coefficients, np.zeros(sum(b.width for b in blocks))]

    def drop(self, blocks: list[int]) -> Ints:
        """Drop these blocks, and return the positions of the coefficients that stay."""
        kept = self.priors.drop(np.array(blocks, np.int64))
        self.coefficients = self.coefficients[kept]
        return kept

    def turn_to(self, rows: WorkingRows) -> None:
        """Go on with other rows, from the present coefficients."""
        rows.eta, rows.correlation = rows.linear(self.priors.blocks, self.coefficients), 0.0
        self.rows, self._weights = rows, rows.weights

    def residuals(self) -> tuple[Floats, Floats]:
        """Return each row's slope and curvature of the log-likelihood."""
        errors, weights = self._working()
        errors = self.rows.within(errors, weights)
        return errors * weights / self.dispersion, weights / self.dispersion

    def learn(
        self, steps: int, updates: int, least: Mapping[BlockKind, float] | None = None
    ) -> None:
        """Take Newton steps, each after some updates of the priors.

        Blocks less probable than `least` are dropped on the way.
        """
        rows, priors = self.rows, self.priors
        if self.family.is_least_squares and rows.groups is None:
            steps, updates = 1, steps * updates  # A second reading would give the same sums.
        for _ in range(steps):
            errors, weights = self._working()
            rows.learn_correlation(errors, weights)
            centre, self._total_weight = self.coefficients[0], float(weights.sum())
            moments = rows.moments(priors.blocks, rows.eta - rows.offset - centre + errors, weights)
            for update in range(updates):
                posterior = self._solve(moments)
                priors.update(
                    posterior, self.information, moments.gram.diagonal() / self.dispersion
                )
                if least and update and len(needless := priors.needless(posterior, least)):
                    moments = moments.only(self.drop(needless.tolist()))
            self.posterior = self._solve(moments)
            target = np.r_[centre + self.posterior.mean[0], self.posterior.mean[1:]]
            self._move(target, errors, weights)

    def reweight(self) -> None:
        """Weigh down the rows whose fitted values go with large errors."""
        if self.family.is_least_squares and self._reweighting:
            rows = self.rows
            errors = rows.within(rows.y - rows.eta, rows.weights) * np.sqrt(rows.weights)
            sizes = interpolate(rows.eta, *error_sizes(rows.eta, errors))
            precision = sizes ** (-2 * self._reweighting)
            self._weights = rows.weights * precision / precision.mean()

    def _working(self) -> tuple[Floats, Floats]:
        return self.family.working(self.rows.y, self.rows.eta, self._weights)

    def _solve(self, moments: CrossProducts) -> NormalPosterior:
        """Return the posterior under the present priors, and estimate any dispersion anew."""
        posterior = posterior_of(moments, self.priors.variances, self.dispersion)
        if self._is_scaled:
            freedom = moments.n_rows - float(
                np.sum(1 - posterior.variances / self.priors.variances)
            )
            mean = posterior.mean
            squares = moments.square - mean @ (2 * moments.cross - moments.gram @ mean)
            self.dispersion = max(float(squares / max(freedom, 1)), self._least_dispersion)
        return posterior

    def _move(self, target: Floats, errors: Floats, weights: Floats) -> None:
        """Go as far toward `target` as improves the posterior: a whole Newton step can diverge."""
        rows, start = self.rows, self.coefficients
        end_eta = rows.linear(self.priors.blocks, target)
        if self.family.is_least_squares:
            rows.eta, self.coefficients = end_eta, target
            return
        left = rows.eta + errors - end_eta
        absorbed = left - rows.within(left, weights)
        start_eta = rows.linear(self.priors.blocks, start)

        def to(length: float) -> _Trial:
            beta = start + length * (target - start)
            eta = start_eta + length * (end_eta + absorbed - start_eta)
            deviance = self.family.deviance(rows.y, eta, self._weights) / self.dispersion
            penalty = float(np.sum((beta**2 / self.priors.variances)[1:]))
            return _Trial(deviance + penalty, beta, eta, length * absorbed)

        here = to(0.0)
        ceiling = here.objective * (_WHITENED_SLACK if rows.correlation else 1)
        reached = newton.search_line(newton.Step(to, ceiling)) or here
        rows.eta, rows.offset = reached.eta, rows.offset + reached.absorbed
        self.coefficients = reached.coefficients
        self.family = self.family.with_theta(rows.y, rows.eta, rows.weights)
