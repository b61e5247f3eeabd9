"""The Gibbs samplers behind `auto`: one for a number, and one for a yes-or-no response."""

from abc import ABC, abstractmethod
from functools import cache

import numpy as np
from scipy.linalg import eigh, orth
from scipy.special import expit, ndtr

from modelsieve.stats.functional.additive import Draw, Sample, score_grid
from modelsieve.stats.functional.polya_gamma import polya_gamma
from modelsieve.stats.functional.sampler import draw_directions, draw_effects
from modelsieve.stats.kernel import Bools, Floats
from modelsieve.stats.splines import bsplines, roughness, without_constant

POINTS = 97

# The prior. Sizes are logarithms of an effect's standard deviation, as a share of y's.
_SHAPES = ((1.0, np.inf), (3.0, 3.0), (0.3, 2.0), (0.1, 1.0))
"""The weight of the term linear in the score, and how fast the spline's modes die away."""
_SHAPE_COUNTS = np.array([1.0, 1.0, 0.7, 0.4])
_PRIOR_IN, _PRIOR_OUT = 1.0, 4.0
_TYPICAL_SIZE, _TYPICAL_SIZE_SD, _SIZE_SD = -1.3, 0.8, 0.9
_PRIOR_SQUARES = 0.01
"""Added to the residual sum of squares, so that a few rows are not interpolated."""
LOG_ODDS_SD = 3.0
"""Stands in for the standard deviation of y, where effects are in log odds."""
_INTERCEPT_SD, _COVARIATE_SD = 10.0, 2.5
"""Of log odds, per standard deviation. They keep a covariate that separates the classes finite."""


@cache
def dictionary(size: int) -> tuple[Floats, Floats]:
    """The functions that effects are made of, on the score grid, and each shape's sd on them.

    The first is the score itself. The others are the splines of ζ, rotated to be orthonormal and
    ever rougher.
    """
    grid, free = score_grid(POINTS), without_constant(size)
    uniform = bsplines((np.arange(1000) + 0.5) / 1000, size) @ free
    modes = eigh(free.T @ roughness(size) @ free, np.cov(uniform.T, bias=True))[1]
    modes *= np.sign(uniform[0] @ modes)
    waves = (bsplines(ndtr(grid), size) @ free - uniform.mean(axis=0)) @ modes
    order = np.maximum(np.arange(1, size) / 2, 1)
    shapes = np.array(
        [np.r_[linear, np.isfinite(decay) * order**-decay] for linear, decay in _SHAPES]
    )
    shapes /= np.linalg.norm(shapes, axis=1, keepdims=True)
    return np.ascontiguousarray(np.c_[grid, waves].T), shapes


def whitened_fixed(fixed: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """L⁻¹F′ and L⁻¹, where LL′ is the posterior precision of a logistic model's fixed terms."""
    precision = fixed.T * weights @ fixed + np.diag(_fixed_precisions(fixed.shape[1]))
    inverse = np.linalg.inv(np.linalg.cholesky(precision))
    return inverse @ fixed.T, inverse


def _fixed_precisions(count: int) -> Floats:
    return np.where(np.arange(count), _COVARIATE_SD**-2, _INTERCEPT_SD**-2)


class Chain(ABC):
    """The steps for effects and directions, which see a Gaussian response with `weights`.

    `residual` is that response less the fixed terms and `parts`, the effects' values. `fixed` is
    what the kernels integrate out.
    """

    residual: Floats
    fixed: Floats
    noise: float
    expected_size: float

    def __init__(self, sample: Sample, basis_size: int, rng: np.random.Generator) -> None:
        n, count = sample.scores.shape
        self.rng, self.y, self.weights = rng, sample.y, np.ones(n)
        self.dictionary, self.shapes = dictionary(basis_size)

        self.parts, self.tables = np.zeros((count, n)), np.zeros((count, POINTS))
        self.active = np.zeros(count, bool)
        self.shape, self.size = np.zeros(count, np.int64), np.zeros(count)

        self.variances = sample.eigenvalues / sample.eigenvalues[0]
        self.scores = np.ascontiguousarray((sample.scores * np.sqrt(self.variances)).T)
        self.covariance, self.rotation = np.diag(self.variances), np.eye(count)
        self.pairs = np.ascontiguousarray(np.transpose(np.triu_indices(count, 1)))
        self.ratio = self.variances[self.pairs[:, 1]] / self.variances[self.pairs[:, 0]]
        self.stiffness = n * (1 - self.ratio) ** 2 / self.ratio + 10
        grid = score_grid(POINTS)
        self.slope_weights = n * np.diff(ndtr(grid)) / np.diff(grid) ** 2

    @abstractmethod
    def sweep(self) -> None: ...

    @abstractmethod
    def draw(self) -> Draw:
        """An effect matters if it gains more likelihood than the BIC charges for one parameter."""

    def _record(self, matters: Bools, fixed_coefficients: Floats, noise: float) -> Draw:
        scales = np.sqrt(self.variances / self.covariance.diagonal()[:, None])
        tables = self.tables - self.parts.mean(axis=1, keepdims=True)
        return Draw(self.active, matters, self.rotation * scales, tables, fixed_coefficients, noise)

    def _draw_effects(self) -> None:
        """Draw the hyperparameters, and offer each component a new shape and size from them."""
        rng, count, inside = self.rng, len(self.active), int(self.active.sum())
        odds = rng.gamma(_PRIOR_IN + inside) / rng.gamma(_PRIOR_OUT + count - inside)
        tally = np.bincount(self.shape[self.active], minlength=len(self.shapes))
        popularity = rng.standard_gamma(_SHAPE_COUNTS + tally).cumsum()
        precision = _TYPICAL_SIZE_SD**-2 + inside / _SIZE_SD**2
        pull = self.expected_size / _TYPICAL_SIZE_SD**2 + self.size @ self.active / _SIZE_SD**2
        typical = rng.normal(pull / precision, precision**-0.5)

        shape = popularity.searchsorted(popularity[-1] * rng.random(count))
        size = rng.normal(typical, _SIZE_SD, count)
        priors, thresholds = np.empty((count, 2, len(self.dictionary))), np.empty((count, 2))
        priors[:, 0] = self.shapes[self.shape] * np.exp(self.size)[:, None]
        priors[:, 1] = self.shapes[shape] * np.exp(size)[:, None]
        thresholds[:, 0] = -rng.standard_exponential(count)
        thresholds[:, 1] = rng.logistic(-np.log(odds), 1, count)
        choices = 2 * self.active.astype(np.int64)
        draw_effects(
            self.scores,
            self.covariance,
            self.dictionary,
            self.fixed,
            priors,
            thresholds,
            rng.standard_normal((count, len(self.dictionary))),
            self.noise,
            self.weights,
            self.residual,
            self.parts,
            self.tables,
            choices,
        )
        self.active, replaced = choices >= 2, choices % 2 == 1
        self.shape = np.where(replaced, shape, self.shape)
        self.size = np.where(replaced, size, self.size)

    def _draw_directions(self) -> None:
        """Steps are sized by the curvature that the curves (`stiffness`) and y (`pull`) give.

        Pairs that y hardly sees are tried less often.
        """
        rng, (larger, smaller) = self.rng, self.pairs.T
        steepness = np.diff(self.tables) ** 2 @ self.slope_weights / self.noise
        steepness *= self.weights.mean()
        pull = steepness[larger] * self.ratio + steepness[smaller] / self.ratio
        tried = np.flatnonzero(rng.random(len(pull)) < 0.25 + 5 * pull / self.stiffness)
        draw_directions(
            self.pairs[tried],
            2 * rng.standard_normal(len(tried)) / np.sqrt((self.stiffness + pull)[tried]),
            -rng.standard_exponential(len(tried)),
            self.active,
            self.tables,
            self.noise,
            self.weights,
            self.scores,
            self.covariance,
            self.rotation,
            self.residual,
            self.parts,
        )


class GaussianChain(Chain):
    """It takes the noise variance to be `temperature` times what it finds."""

    def __init__(
        self, sample: Sample, basis_size: int, rng: np.random.Generator, temperature: float
    ) -> None:
        super().__init__(sample, basis_size, rng)
        self.temperature = temperature
        self.fixed = np.ascontiguousarray(orth(sample.fixed, 1e-9).T)
        self.to_coefficients = np.linalg.pinv(sample.fixed, 1e-9)
        self.residual = sample.y - self.fixed @ sample.y @ self.fixed
        self.unexplained = self.noise = max(float(self.residual.var()), 1e-16)
        self.expected_size = _TYPICAL_SIZE + np.log(self.unexplained) / 2

    def sweep(self) -> None:
        self._draw_effects()
        self._draw_fixed_and_noise()
        self._draw_directions()

    def draw(self) -> Draw:
        n, level = len(self.y), self.parts.mean(axis=1).sum()
        fixed_part = self.y - self.residual - self.parts.sum(axis=0) + level
        matters = n * self.parts.var(axis=1) > self.noise * np.log(n)
        noise = self.noise / self.temperature
        return self._record(matters, self.to_coefficients @ fixed_part, noise)

    def _draw_fixed_and_noise(self) -> None:
        self.residual -= self.fixed @ self.residual @ self.fixed
        squares = float(self.residual @ self.residual) + _PRIOR_SQUARES * self.unexplained
        freedom = len(self.y) - len(self.fixed) + 1
        self.noise = self.temperature * squares / self.rng.chisquare(freedom)
        self.residual -= self.rng.normal(0, self.noise**0.5, len(self.fixed)) @ self.fixed


class LogisticChain(Chain):
    """Given Pólya–Gamma weights ω, (y − ½)/ω is Gaussian about the log odds, with variance 1/ω."""

    def __init__(self, sample: Sample, basis_size: int, rng: np.random.Generator) -> None:
        super().__init__(sample, basis_size, rng)
        self.columns, self.noise = sample.fixed, 1.0
        self.expected_size = _TYPICAL_SIZE + np.log(LOG_ODDS_SD)
        self.precisions = _fixed_precisions(sample.fixed.shape[1])
        self.coefficients = np.zeros(len(self.precisions))
        self.coefficients[0] = np.log((self.y.sum() + 0.5) / (np.sum(1 - self.y) + 0.5))

    def sweep(self) -> None:
        self.weights = polya_gamma(self._draw_scale(), self.rng)
        self.fixed, inverse = whitened_fixed(self.columns, self.weights)
        self.residual = (self.y - 0.5) / self.weights - self.parts.sum(axis=0)
        self._draw_effects()
        centre = self.fixed @ (self.weights * self.residual)
        self.coefficients = (centre + self.rng.standard_normal(len(centre))) @ inverse
        self.residual -= self.columns @ self.coefficients
        self._draw_directions()

    def draw(self) -> Draw:
        log_odds, centres = self._log_odds(), self.parts.mean(axis=1)
        centred = self.parts - centres[:, None]
        # Twice the Kullback–Leibler divergence of the model without each effect.
        losses = np.logaddexp(0, log_odds - centred) - np.logaddexp(0, log_odds)
        gains = 2 * (losses.sum(axis=1) + centred @ expit(log_odds))
        coefficients = self.coefficients.copy()
        coefficients[0] += centres.sum()
        return self._record(gains > np.log(len(self.y)), coefficients, 0.0)

    def _log_odds(self) -> Floats:
        return np.asarray(self.columns @ self.coefficients + self.parts.sum(axis=0))

    def _draw_scale(self) -> Floats:
        """A Metropolis step that multiplies the whole model by a factor. Returns the log odds.

        Where classes are nearly separated the weights pin the scale, which would hardly move.
        """
        log_odds, inside = self._log_odds(), int(self.active.sum())
        against = (1 - 2 * self.y) * log_odds
        step = self.rng.normal(0, self.rng.choice([0.3, 3 / len(self.y) ** 0.5]))
        factor = np.exp(step)
        gain = np.sum(np.logaddexp(0, against) - np.logaddexp(0, factor * against))
        gain += len(self.coefficients) * step
        gain -= (factor**2 - 1) * self.precisions @ self.coefficients**2 / 2
        if inside:  # The prior of the sizes' mean, with the typical size integrated out.
            gap = self.size[self.active].mean() - self.expected_size
            gain -= step * (gap + step / 2) / (_TYPICAL_SIZE_SD**2 + _SIZE_SD**2 / inside)
        if gain < -self.rng.standard_exponential():
            return log_odds
        self.size += step
        for values in (self.parts, self.tables, self.coefficients):
            values *= factor
        return np.asarray(factor * log_odds)
