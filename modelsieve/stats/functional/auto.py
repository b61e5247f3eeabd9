"""The default method: a posterior mean over components, their shapes and their directions.

The published methods take the sample's eigenfunctions for the true ones, and most of their error
comes from that. Here the true ones are an unknown rotation of the sample's, about which both the
curves and the response have something to say. Each component is out of the model, or in it with
an effect of one of four shapes, from straight to wiggly. How many are in, which shapes are common
and how large effects run are learned too, so that a few curved effects and many small straight
ones are both at home.

Several short chains predict better than one long one. With precise curves such as spectra the
posterior has many modes, and a chain keeps to the one that it finds. The chains also trust the
likelihood to different degrees, which matters only in small samples: there a few outlying
responses could otherwise be explained by an elaborate shape.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.linalg import eigh, orth
from scipy.special import ndtr

from modelsieve.stats.functional.additive import (
    AdditiveFit,
    Predictor,
    Sample,
    Settings,
    evaluate,
    score_grid,
)
from modelsieve.stats.functional.sampler import draw_directions, draw_effects
from modelsieve.stats.kernel import Bools, Floats, Progress
from modelsieve.stats.resampling import stream
from modelsieve.stats.splines import bsplines, roughness, without_constant

CHAINS = 8
SWEEPS = 200
SELECTION_THRESHOLD = 0.6
_WARM_UP = 0.4
_DRAWS_A_CHAIN = 25
_POINTS = 97
_DOUBT = 40.0
"""The most doubtful chain takes the noise variance to be 1 + _DOUBT/n times what it finds."""

# The prior. Sizes are logarithms of an effect's standard deviation, as a share of y's.
_SHAPES = ((1.0, np.inf), (3.0, 3.0), (0.3, 2.0), (0.1, 1.0))
"""The weight of the term linear in the score, and how fast the spline's modes die away."""
_SHAPE_COUNTS = np.array([1.0, 1.0, 0.7, 0.4])
_PRIOR_IN, _PRIOR_OUT = 1.0, 4.0
_TYPICAL_SIZE, _TYPICAL_SIZE_SD, _SIZE_SD = -1.3, 0.8, 0.9
_PRIOR_SQUARES = 0.01
"""Added to the residual sum of squares, so that a few rows are not interpolated."""


@dataclass(frozen=True)
class _Draw:
    active: Bools
    matters: Bools
    directions: Floats
    tables: Floats
    fixed_coefficients: Floats
    noise: float


def auto(sample: Sample, settings: Settings, progress: Progress) -> AdditiveFit:
    sweeps = settings.sweeps or SWEEPS
    kept = set(np.linspace(_WARM_UP * sweeps, sweeps - 1, _DRAWS_A_CHAIN).astype(int))
    draws = []
    for index in range(CHAINS):
        temperature = 1 + _DOUBT / len(sample.y) * index / (CHAINS - 1)
        chain = _Chain(sample, settings.basis_size, temperature, stream(settings.seed, 2 + index))
        for sweep in range(sweeps):
            progress(index * sweeps + sweep, CHAINS * sweeps)
            chain.sweep()
            if sweep in kept:
                draws.append(chain.draw())
    return _summarise(draws)


def _summarise(draws: list[_Draw]) -> AdditiveFit:
    active = np.array([draw.active for draw in draws])
    directions = np.array([draw.directions for draw in draws])
    tables = np.array([draw.tables for draw in draws])
    fixed = np.array([draw.fixed_coefficients for draw in draws])
    noise = float(np.mean([draw.noise for draw in draws]))
    probability = np.mean([draw.matters for draw in draws], axis=0)
    fine, direction = np.tile(score_grid()[:, None], active.shape[1]), directions.mean(axis=0)
    owners = np.nonzero(active)[0].copy()
    return AdditiveFit(
        predictor=Predictor(owners, directions[active], tables[active], fixed, noise),
        selected=probability >= SELECTION_THRESHOLD,
        effects=evaluate(tables.mean(axis=0), fine).T,
        effect_errors=evaluate(tables.std(axis=0), fine).T,
        directions=direction / np.linalg.norm(direction, axis=1, keepdims=True),
        fixed_errors=fixed.std(axis=0),
        inclusion=probability,
    )


@cache
def _dictionary(size: int) -> tuple[Floats, Floats]:
    """The functions that effects are made of, on the score grid, and each shape's sd on them.

    The first is the score itself. The others are the splines of ζ, rotated to be orthonormal and
    ever rougher.
    """
    grid, free = score_grid(_POINTS), without_constant(size)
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


class _Chain:
    """A Gibbs sampler. `residual` is y less the fixed terms and `parts`, the effects' values."""

    def __init__(
        self, sample: Sample, basis_size: int, temperature: float, rng: np.random.Generator
    ) -> None:
        n, count = sample.scores.shape
        self.rng, self.y, self.temperature = rng, sample.y, temperature
        self.dictionary, self.shapes = _dictionary(basis_size)
        self.fixed = np.ascontiguousarray(orth(sample.fixed, 1e-9).T)
        self.to_coefficients = np.linalg.pinv(sample.fixed, 1e-9)
        self.residual = sample.y - self.fixed @ sample.y @ self.fixed
        self.unexplained = self.noise = max(float(self.residual.var()), 1e-16)

        self.parts, self.tables = np.zeros((count, n)), np.zeros((count, _POINTS))
        self.active = np.zeros(count, bool)
        self.shape, self.size = np.zeros(count, np.int64), np.zeros(count)

        self.variances = sample.eigenvalues / sample.eigenvalues[0]
        self.scores = np.ascontiguousarray((sample.scores * np.sqrt(self.variances)).T)
        self.covariance, self.rotation = np.diag(self.variances), np.eye(count)
        self.pairs = np.ascontiguousarray(np.transpose(np.triu_indices(count, 1)))
        self.ratio = self.variances[self.pairs[:, 1]] / self.variances[self.pairs[:, 0]]
        self.stiffness = n * (1 - self.ratio) ** 2 / self.ratio + 10
        grid = score_grid(_POINTS)
        self.slope_weights = n * np.diff(ndtr(grid)) / np.diff(grid) ** 2

    def sweep(self) -> None:
        self._draw_effects()
        self._draw_fixed_and_noise()
        self._draw_directions()

    def draw(self) -> _Draw:
        """An effect matters if it explains more than the BIC charges for one parameter."""
        n, centres = len(self.y), self.parts.mean(axis=1)
        fixed_part = self.y - self.residual - self.parts.sum(axis=0) + centres.sum()
        scales = np.sqrt(self.variances / self.covariance.diagonal()[:, None])
        return _Draw(
            active=self.active,
            matters=n * self.parts.var(axis=1) > self.noise * np.log(n),
            directions=self.rotation * scales,
            tables=self.tables - centres[:, None],
            fixed_coefficients=self.to_coefficients @ fixed_part,
            noise=self.noise / self.temperature,
        )

    def _draw_effects(self) -> None:
        """Draw the hyperparameters, and offer each component a new shape and size from them."""
        rng, count, inside = self.rng, len(self.active), int(self.active.sum())
        odds = rng.gamma(_PRIOR_IN + inside) / rng.gamma(_PRIOR_OUT + count - inside)
        tally = np.bincount(self.shape[self.active], minlength=len(self.shapes))
        popularity = rng.standard_gamma(_SHAPE_COUNTS + tally).cumsum()
        precision = _TYPICAL_SIZE_SD**-2 + inside / _SIZE_SD**2
        expected = _TYPICAL_SIZE + np.log(self.unexplained) / 2
        pull = expected / _TYPICAL_SIZE_SD**2 + self.size @ self.active / _SIZE_SD**2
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
            self.residual,
            self.parts,
            self.tables,
            choices,
        )
        self.active, replaced = choices >= 2, choices % 2 == 1
        self.shape = np.where(replaced, shape, self.shape)
        self.size = np.where(replaced, size, self.size)

    def _draw_fixed_and_noise(self) -> None:
        self.residual -= self.fixed @ self.residual @ self.fixed
        squares = float(self.residual @ self.residual) + _PRIOR_SQUARES * self.unexplained
        freedom = len(self.y) - len(self.fixed) + 1
        self.noise = self.temperature * squares / self.rng.chisquare(freedom)
        self.residual -= self.rng.normal(0, self.noise**0.5, len(self.fixed)) @ self.fixed

    def _draw_directions(self) -> None:
        """Steps are sized by the curvature that the curves (`stiffness`) and y (`pull`) give.

        Pairs that y hardly sees are tried less often.
        """
        rng, (larger, smaller) = self.rng, self.pairs.T
        steepness = np.diff(self.tables) ** 2 @ self.slope_weights / self.noise
        pull = steepness[larger] * self.ratio + steepness[smaller] / self.ratio
        tried = np.flatnonzero(rng.random(len(pull)) < 0.25 + 5 * pull / self.stiffness)
        draw_directions(
            self.pairs[tried],
            2 * rng.standard_normal(len(tried)) / np.sqrt((self.stiffness + pull)[tried]),
            -rng.standard_exponential(len(tried)),
            self.active,
            self.tables,
            self.noise,
            self.scores,
            self.covariance,
            self.rotation,
            self.residual,
            self.parts,
        )
