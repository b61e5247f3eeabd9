"""The Gibbs samplers behind `auto`: one for a number, and one for a yes-or-no response."""

from abc import ABC, abstractmethod
from functools import cache
from typing import Any

import numpy as np
from scipy.linalg import orth
from scipy.special import expit, ndtr

from modelsieve.stats.functional.additive import Sample
from modelsieve.stats.functional.effect_step import TYPICAL_SIZE
from modelsieve.stats.functional.state import Prior, Rows, State
from modelsieve.stats.functional.sweeps import gaussian_sweeps, logistic_sweeps
from modelsieve.stats.functional.tabulated import add_terms, score_grid
from modelsieve.stats.kernel import Floats
from modelsieve.stats.splines import bsplines, smooth_modes

POINTS = 97

_SHAPES = ((1.0, np.inf), (3.0, 3.0), (0.3, 2.0), (0.1, 1.0))
"""The weight of the term linear in the score, and how fast the spline's modes die away."""
_PRIOR_SQUARES = 0.01
"""Added to the residual sum of squares, so that a few rows are not interpolated."""
LOG_ODDS_SD = 3.0
"""Stands in for the standard deviation of y, where effects are in log odds."""


@cache
def dictionary(size: int) -> tuple[Floats, Floats]:
    """The functions that effects are made of, on the score grid, and each shape's sd on them.

    The first is the score itself. The others are the splines of ζ, rotated to be orthonormal and
    ever rougher.
    """
    grid, (modes, means) = score_grid(POINTS), smooth_modes(size)
    waves = bsplines(ndtr(grid), size) @ modes - means
    order = np.maximum(np.arange(1, size) / 2, 1)
    shapes = np.array(
        [np.r_[linear, np.isfinite(decay) * order**-decay] for linear, decay in _SHAPES]
    )
    shapes /= np.linalg.norm(shapes, axis=1, keepdims=True)
    return np.ascontiguousarray(np.c_[grid, waves].T), shapes


def orthonormal_fixed(fixed: Floats) -> Floats:
    """Orthonormal rows that span the fixed terms, of which the first is the intercept."""
    n, covariates = len(fixed), fixed[:, 1:]
    centred = covariates - covariates.mean(axis=0)
    varying = centred[:, np.ptp(covariates, axis=0) > 0]
    return np.vstack([np.full(n, n**-0.5), orth(varying, 1e-9).T]).copy()


class Chain(ABC):
    """It starts with no effects, in the sample's own directions. Call `look_at` before `sweep`."""

    rows: Rows

    def __init__(
        self, sample: Sample, basis_size: int, rng: np.random.Generator, y_scale: float
    ) -> None:
        count, grid = len(sample.eigenvalues), score_grid(POINTS)
        variances = sample.eigenvalues / sample.eigenvalues[0]
        self.sample, self.rng = sample, rng
        self.prior = Prior(
            *dictionary(basis_size),
            expected_size=TYPICAL_SIZE + np.log(y_scale),
            variances=variances,
            masses=np.diff(ndtr(grid)) / np.diff(grid) ** 2,
        )
        self.state = State(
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
        self.rows = Rows(scores, parts, residual, np.ones(len(self.y)), self.columns.copy())

    @abstractmethod
    def sweep(self, chances: Floats) -> None:
        """Once for each of `chances`: the least with which an inactive component is visited."""

    @abstractmethod
    def _judge(self, centred: Floats) -> tuple[Floats, Floats, float]:
        """Twice the log-likelihood that each effect gains, the fixed coefficients and the noise."""

    def draw(self) -> tuple[Any, ...]:
        """One line of `Draws`. An effect matters if it gains more than the BIC charges for one
        parameter.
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


class GaussianChain(Chain):
    """It takes the noise variance to be `temperature` times what it finds."""

    def __init__(
        self, sample: Sample, basis_size: int, rng: np.random.Generator, temperature: float
    ) -> None:
        fixed = orthonormal_fixed(sample.fixed)
        self.noise = max(float(np.var(sample.y - fixed @ sample.y @ fixed)), 1e-16)
        self.temperature, self.prior_squares = temperature, _PRIOR_SQUARES * self.noise
        super().__init__(sample, basis_size, rng, self.noise**0.5)

    def look_at(self, rows: slice) -> None:
        super().look_at(rows)
        fixed = orthonormal_fixed(self.columns.T)
        self.rows, self.loads = self.rows._replace(fixed=fixed), np.zeros(len(fixed))
        self.to_coefficients = np.linalg.pinv(fixed @ self.columns.T, 1e-9)

    def sweep(self, chances: Floats) -> None:
        noise = self.noise, self.temperature, self.prior_squares
        self.noise = gaussian_sweeps(
            self.prior, self.state, self.rows, self.rng, chances, self.loads, *noise
        )

    def _judge(self, centred: Floats) -> tuple[Floats, Floats, float]:
        gains = np.vecdot(centred, centred) / self.noise
        return gains, self.to_coefficients @ self.loads, self.noise / self.temperature


class LogisticChain(Chain):
    def __init__(self, sample: Sample, basis_size: int, rng: np.random.Generator) -> None:
        super().__init__(sample, basis_size, rng, LOG_ODDS_SD)
        self.coefficients = np.zeros(sample.fixed.shape[1])
        self.coefficients[0] = np.log((sample.y.sum() + 0.5) / (np.sum(1 - sample.y) + 0.5))

    def sweep(self, chances: Floats) -> None:
        chain = self.prior, self.state, self.rows, self.rng
        logistic_sweeps(*chain, chances, self.y, self.columns, self.coefficients)

    def _judge(self, centred: Floats) -> tuple[Floats, Floats, float]:
        """A gain is twice the Kullback–Leibler divergence of the model without the effect."""
        log_odds = self.coefficients @ self.columns + self.state.active @ self.rows.parts
        chances = expit(log_odds)
        losses = np.log(expit(-log_odds) + chances * np.exp(-np.clip(centred, -500, 500)))
        return 2 * (losses.sum(axis=1) + centred @ chances), self.coefficients.copy(), 0.0
