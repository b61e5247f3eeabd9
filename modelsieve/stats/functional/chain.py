"""The Gibbs samplers behind `auto`: one for a number, and one for a yes-or-no response."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from scipy.linalg import orth
from scipy.special import expit, ndtr

from modelsieve.stats.functional.additive import ScoreSample
from modelsieve.stats.functional.effect_step import TYPICAL_SIZE
from modelsieve.stats.functional.state import ChainPrior, ChainState, WorkingRows
from modelsieve.stats.functional.sweeps import Likelihood, sweep, whiten
from modelsieve.stats.functional.tabulated import add_terms, score_grid
from modelsieve.stats.kernel import Floats
from modelsieve.stats.splines import bsplines, smooth_modes

POINTS = 97

_SHAPES = ((1.0, np.inf), (3.0, 3.0), (0.3, 2.0), (0.1, 1.0))
"""The weight of the term linear in the score, and how fast the spline's modes die away."""
_PRIOR_SQUARES = 0.01
"""Added to the residual sum of squares, so that a few rows are not interpolated."""
_LOG_ODDS_SD = 3.0
"""Stands in for the standard deviation of y, where effects are in log odds."""

Approximation = Callable[[Floats], tuple[Floats, Floats, Floats]]
"""Takes each row's additive sum, and returns the Gaussian likelihood that fits the true one there:
its response, the rows' weights, and the fixed terms as `WorkingRows.fixed` holds them."""


@cache
def dictionary(size: int) -> tuple[Floats, Floats]:
    """Return the functions that effects are made of, and each shape's sd on them.

    They are tabulated on the score grid. The first is the score itself. The others are the splines
    of ζ, rotated to be orthonormal and ever rougher.
    """
    grid, (modes, means) = score_grid(POINTS), smooth_modes(size)
    waves = bsplines(ndtr(grid), size) @ modes - means
    order = np.maximum(np.arange(1, size) / 2, 1)
    shapes = np.array(
        [np.r_[linear, np.isfinite(decay) * order**-decay] for linear, decay in _SHAPES]
    )
    shapes /= np.linalg.norm(shapes, axis=1, keepdims=True)
    return np.ascontiguousarray(np.c_[grid, waves].T), shapes


def _orthonormal_fixed(fixed: Floats) -> Floats:
    """Return orthonormal rows that span the fixed terms, of which the first is the intercept."""
    n, covariates = len(fixed), fixed[:, 1:]
    centred = covariates - covariates.mean(axis=0)
    varying = centred[:, np.ptp(covariates, axis=0) > 0]
    return np.vstack([np.full(n, n**-0.5), orth(varying, 1e-9).T]).copy()


class Chain(ABC):
    """A Chain is one run of the sampler. Its subclasses hold all that depends on the response.

    It starts with no effects, in the sample's own directions. Call `look_at` before `sweep`.
    """

    rows: WorkingRows
    likelihood: Likelihood
    noise: float

    def __init__(
        self, sample: ScoreSample, basis_size: int, rng: np.random.Generator, y_scale: float
    ) -> None:
        count, grid = len(sample.eigenvalues), score_grid(POINTS)
        variances = sample.eigenvalues / sample.eigenvalues[0]
        self.sample, self.rng = sample, rng
        self.prior = ChainPrior(
            *dictionary(basis_size),
            expected_size=TYPICAL_SIZE + np.log(y_scale),
            variances=variances,
            masses=np.diff(ndtr(grid)) / np.diff(grid) ** 2,
        )
        self.state = ChainState(
            active=np.zeros(count, bool),
            shape=np.zeros(count, np.int64),
            size=np.zeros(count),
            tables=np.zeros((count, POINTS)),
            rotation=np.eye(count),
            covariance=np.diag(variances),
            headings=rng.choice([-1.0, 1.0], (count, count)),
        )

    def look_at(self, rows: slice) -> None:
        """Go on from the present state, with these rows of the sample as the data."""
        state = self.state
        self.y, self.columns = self.sample.y[rows].copy(), self.sample.fixed[rows].T.copy()
        scores = state.rotation * np.sqrt(self.prior.variances) @ self.sample.scores[rows].T
        parts, inside = np.zeros(scores.shape), np.flatnonzero(state.active)
        sd = np.sqrt(state.covariance[inside, inside, None])
        add_terms(inside, state.tables[inside], scores[inside] / sd, parts)
        residual = self.y - parts[inside].sum(axis=0)
        self.rows = WorkingRows(scores, parts, residual, np.ones(len(self.y)), self.columns.copy())

    def sweep(self, chances: Floats) -> None:
        """Sweep once for each of `chances`: the least with which an inactive component is tried."""
        chain = self.prior, self.state, self.rows, self.likelihood
        self.noise = sweep(*chain, self.rng, chances, self.noise)

    def draw(self) -> tuple[Any, ...]:
        """Return the present state as one line of `ChainDraws`.

        An effect matters if it gains more than the BIC charges for one parameter.
        """
        state, active = self.state, self.state.active.copy()
        parts, tables, matters = self.rows.parts[active], state.tables.copy(), active.copy()
        centres = parts.sum(axis=1, keepdims=True) / len(self.y)
        gains, coefficients, noise = self._judge(parts - centres)
        matters[active] = gains > np.log(len(self.y))
        tables[active] -= centres
        coefficients[0] += centres.sum()
        scales = np.sqrt(self.prior.variances / state.covariance.diagonal()[:, None])
        return active, matters, state.rotation * scales, tables, coefficients, noise

    @abstractmethod
    def _judge(self, centred: Floats) -> tuple[Floats, Floats, float]:
        """Return twice each effect's gain in log likelihood, the coefficients and the noise."""

    @staticmethod
    @abstractmethod
    def informative_rows(y: Floats) -> int:
        """Return the number of rows that sets how much can be learned."""

    @staticmethod
    @abstractmethod
    def approximation(sample: ScoreSample, noise: float) -> tuple[Approximation, float]:
        """Return the sample's Gaussian likelihood, and the noise on the scale of the effects."""


def chain_for(binary: bool) -> type["GaussianChain | LogisticChain"]:
    """Return the sampler for a yes-or-no response, or for a number."""
    return LogisticChain if binary else GaussianChain


class GaussianChain(Chain):
    """The chain for a number. It takes the noise to be `temperature` times what it finds."""

    def __init__(
        self,
        sample: ScoreSample,
        basis_size: int,
        rng: np.random.Generator,
        temperature: float = 1.0,
    ) -> None:
        fixed = _orthonormal_fixed(sample.fixed)
        self.noise = max(float(np.var(sample.y - fixed @ sample.y @ fixed)), 1e-16)
        self.temperature, self.prior_squares = temperature, _PRIOR_SQUARES * self.noise
        super().__init__(sample, basis_size, rng, self.noise**0.5)

    def look_at(self, rows: slice) -> None:
        super().look_at(rows)
        fixed = _orthonormal_fixed(self.columns.T)
        self.rows, loads = self.rows._replace(fixed=fixed), np.zeros(len(fixed))
        self.likelihood = Likelihood(
            False, self.y, self.columns, loads, self.temperature, self.prior_squares
        )
        self.to_coefficients = np.linalg.pinv(fixed @ self.columns.T, 1e-9)

    def _judge(self, centred: Floats) -> tuple[Floats, Floats, float]:
        gains = np.vecdot(centred, centred) / self.noise
        coefficients = self.to_coefficients @ self.likelihood.coefficients
        return gains, coefficients, self.noise / self.temperature

    @staticmethod
    def informative_rows(y: Floats) -> int:
        return len(y)

    @staticmethod
    def approximation(sample: ScoreSample, noise: float) -> tuple[Approximation, float]:
        weights = np.full(len(sample.y), 1 / noise)
        fixed = _orthonormal_fixed(sample.fixed) * np.sqrt(noise)
        return lambda _: (sample.y, weights, fixed), noise


class LogisticChain(Chain):
    """The chain for a yes-or-no response. It has no noise to temper, so ignores `temperature`."""

    def __init__(
        self,
        sample: ScoreSample,
        basis_size: int,
        rng: np.random.Generator,
        temperature: float = 1.0,
    ) -> None:
        super().__init__(sample, basis_size, rng, _LOG_ODDS_SD)
        self.noise, self.coefficients = 1.0, np.zeros(sample.fixed.shape[1])
        self.coefficients[0] = np.log((sample.y.sum() + 0.5) / (np.sum(1 - sample.y) + 0.5))

    def look_at(self, rows: slice) -> None:
        super().look_at(rows)
        self.likelihood = Likelihood(True, self.y, self.columns, self.coefficients)

    def _judge(self, centred: Floats) -> tuple[Floats, Floats, float]:
        # A gain is twice the Kullback–Leibler divergence of the model without the effect.
        log_odds = self.coefficients @ self.columns + self.state.active @ self.rows.parts
        chances = expit(log_odds)
        losses = np.log(expit(-log_odds) + chances * np.exp(-np.clip(centred, -500, 500)))
        return 2 * (losses.sum(axis=1) + centred @ chances), self.coefficients.copy(), 0.0

    @staticmethod
    def informative_rows(y: Floats) -> int:
        return int(min(y.sum(), len(y) - y.sum()))

    @staticmethod
    def approximation(sample: ScoreSample, noise: float) -> tuple[Approximation, float]:
        columns = sample.fixed.T.copy()
        fixed, factor = np.empty(columns.shape), np.empty((len(columns), len(columns)))

        def around(log_odds: Floats) -> tuple[Floats, Floats, Floats]:
            chances = expit(log_odds)
            weights = np.maximum(chances * (1 - chances), 1e-9)
            whiten(columns, weights, fixed, factor)
            return log_odds + (sample.y - chances) / weights, weights, fixed

        return around, _LOG_ODDS_SD**2
