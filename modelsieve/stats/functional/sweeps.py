"""A whole Gibbs sweep, and its steps for the intercept, the covariates and the noise.

The steps for effects and directions see only a Gaussian response. A yes-or-no response is made one:
given Pólya–Gamma weights ω, (y − ½)/ω is Gaussian about the log odds, with variance 1/ω.

Every step that draws is compiled as one that allocates, since numba compiles its random generators
again for each set of options.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import b1, f8, typeof
from numpy.random import Generator

from modelsieve.stats import lapack
from modelsieve.stats.functional.direction_step import draw_directions
from modelsieve.stats.functional.effect_step import SIZE_SD, TYPICAL_SIZE_SD, draw_effects
from modelsieve.stats.functional.state import (
    MATRIX,
    PRIOR,
    ROWS,
    STATE,
    VECTOR,
    ChainPrior,
    ChainState,
    WorkingRows,
    add,
    clear,
    dot,
)
from modelsieve.stats.kernel import Floats, kernel, lean, record

_INTERCEPT_VARIANCE, _COVARIATE_VARIANCE = 10.0**2, 2.5**2
"""The fixed terms' prior, in log odds per sd. It keeps a separating covariate finite."""

_dsyrk, _dtrsm = lapack.routine("blas", "dsyrk"), lapack.routine("blas", "dtrsm")
_UPPER, _PLAIN, _TRANSPOSED, _RIGHT = map(ord, "UNTR")


class Likelihood(NamedTuple):
    """A Likelihood holds what a sweep knows of the response, and the fixed terms' `coefficients`.

    If it is `binary`, those multiply the rows of `columns`. If not, they multiply the orthonormal
    `WorkingRows.fixed`, and the noise variance is drawn as `temperature` times what the residual
    sum of squares plus `prior_squares` would give.
    """

    binary: bool
    y: Floats
    columns: Floats
    coefficients: Floats
    temperature: float = 1.0
    prior_squares: float = 0.0


_LIKELIHOOD = record(
    Likelihood,
    binary=b1,
    y=VECTOR,
    columns=MATRIX,
    coefficients=VECTOR,
    temperature=f8,
    prior_squares=f8,
)


@lean(allocates=True)
def _draw_noise(likelihood: Likelihood, residual: Floats, fixed: Floats, rng: Generator) -> float:
    """Draw and return the noise variance of a number, and then draw the fixed terms given it."""
    loads = likelihood.coefficients
    for q in range(len(fixed)):
        load = dot(fixed[q], residual)
        loads[q] += load
        add(residual, -load, fixed[q])
    chi_square = 2 * rng.standard_gamma((len(residual) - len(fixed) + 1) / 2)
    noise = (
        likelihood.temperature * (dot(residual, residual) + likelihood.prior_squares) / chi_square
    )
    for q in range(len(fixed)):
        load = math.sqrt(noise) * rng.standard_normal()
        loads[q] += load
        add(residual, -load, fixed[q])
    return noise


@lean(allocates=True)
def polya_gamma(z: float, rng: Generator) -> float:
    """Draw from PG(1, z), after Polson, Scott and Windle (2013).

    That is Σ eₖ / (2π²(k − ½)² + z²/2), with eₖ exponential. The first terms are drawn, and for the
    rest a gamma variable of the same mean and variance.
    """
    z = max(abs(z), 0.02)  # Nearer to 0 the variance's formula loses its digits.
    tanh, first = 2 / (1 + math.exp(-z)) - 1, 0.0
    mean, variance = tanh / (2 * z), (2 * tanh - z * (1 - tanh * tanh)) / (4 * z**3)
    for k in range(3):
        scale = 1 / (2 * math.pi**2 * (k + 0.5) ** 2 + z * z / 2)
        first += scale * rng.standard_exponential()
        mean, variance = mean - scale, variance - scale * scale
    return first + rng.standard_gamma(mean * mean / variance) * variance / mean


@lean()
def _fixed_precision(q: int) -> float:
    return 1 / _COVARIATE_VARIANCE if q else 1 / _INTERCEPT_VARIANCE


@kernel((MATRIX, VECTOR, MATRIX, MATRIX))
def whiten(columns: Floats, weights: Floats, fixed: Floats, factor: Floats) -> None:
    """Fill `factor` with L and `fixed` with L⁻¹X, where X holds a logistic model's fixed terms.

    X has a row per term, and LL′ is their posterior precision.
    """
    width, n = columns.shape
    for q in range(width):
        for i in range(n):
            fixed[q, i] = columns[q, i] * math.sqrt(weights[i])
    _dsyrk((_UPPER, _TRANSPOSED, width, n, 1.0, fixed, n, 0.0, factor, width))
    for q in range(width):
        factor[q, q] += _fixed_precision(q)
        for i in range(n):
            fixed[q, i] = columns[q, i]
    lapack.cholesky(factor, width)
    _dtrsm((_RIGHT, _UPPER, _PLAIN, _PLAIN, n, width, 1.0, factor, width, fixed, n))


@lean(allocates=True)
def _draw_scale(
    likelihood: Likelihood, log_odds: Floats, inside: float, size_gaps: float, rng: Generator
) -> float:
    """Return a factor on the whole logistic model, from a Metropolis step.

    Where classes are nearly separated the weights pin the scale, which would otherwise hardly move.
    The sizes of the `inside` effects exceed the expected one by `size_gaps` in all.
    """
    y, coefficients = likelihood.y, likelihood.coefficients
    step = rng.standard_normal() * (0.3 if rng.random() < 0.5 else 3 / math.sqrt(len(y)))
    factor, gain = math.exp(step), len(coefficients) * step
    for i in range(len(y)):
        against = (1 - 2 * y[i]) * log_odds[i]
        tails = (1 + math.exp(-abs(against))) / (1 + math.exp(-factor * abs(against)))
        gain += (1 - factor) * max(against, 0.0) + math.log(tails)
    for q in range(len(coefficients)):
        gain -= (factor**2 - 1) * _fixed_precision(q) * coefficients[q] ** 2 / 2
    if inside > 0:  # The prior of the sizes' mean, with the typical size integrated out.
        gain -= step * (size_gaps / inside + step / 2) / (TYPICAL_SIZE_SD**2 + SIZE_SD**2 / inside)
    return factor if gain > -rng.standard_exponential() else 1.0


@lean(allocates=True)
def _draw_weights(
    likelihood: Likelihood, state: ChainState, rows: WorkingRows, expected: float, rng: Generator
) -> None:
    """Rescale a logistic model, and draw the weights and the residuals that make it Gaussian.

    `expected` is the prior's expected size. The residuals still hold the fixed terms.
    """
    # Until the last loop, these two arrays hold the sum of the effects and the log odds.
    effects, log_odds = rows.residual, rows.weights
    clear(effects)
    clear(log_odds)
    inside = size_gaps = 0.0
    for k in range(len(state.active)):
        if state.active[k]:
            add(effects, 1.0, rows.parts[k])
            inside, size_gaps = inside + 1, size_gaps + state.size[k] - expected
    add(log_odds, 1.0, effects)
    for q in range(len(likelihood.columns)):
        add(log_odds, likelihood.coefficients[q], likelihood.columns[q])
    scale = _draw_scale(likelihood, log_odds, inside, size_gaps, rng)
    for k in range(len(state.active)):
        if state.active[k]:  # Its table is drawn anew before anything reads it.
            state.size[k] += math.log(scale)
            add(rows.parts[k], scale - 1, rows.parts[k])
    for i in range(len(effects)):
        rows.weights[i] = polya_gamma(scale * log_odds[i], rng)
        rows.residual[i] = (likelihood.y[i] - 0.5) / rows.weights[i] - scale * effects[i]


@lean(allocates=True)
def _draw_coefficients(
    likelihood: Likelihood, rows: WorkingRows, factor: Floats, rng: Generator
) -> None:
    """Draw a logistic model's fixed terms, and take them off the residuals."""
    coefficients = likelihood.coefficients
    for q in range(len(coefficients)):
        total = rng.standard_normal()
        for i in range(len(rows.residual)):
            total += rows.fixed[q, i] * rows.weights[i] * rows.residual[i]
        coefficients[q] = total
    lapack.back_solve(factor, len(coefficients), coefficients)
    for q in range(len(coefficients)):
        add(rows.residual, -coefficients[q], likelihood.columns[q])


@kernel((PRIOR, STATE, ROWS, _LIKELIHOOD, typeof(np.random.default_rng()), VECTOR, f8))
def sweep(
    prior: ChainPrior,
    state: ChainState,
    rows: WorkingRows,
    likelihood: Likelihood,
    rng: Generator,
    chances: Floats,
    noise: float,
) -> float:
    """Take a sweep for each of `chances`, and return the noise variance that they end with."""
    factor = np.empty((len(rows.fixed), len(rows.fixed)))
    for chance in chances:
        if likelihood.binary:
            _draw_weights(likelihood, state, rows, prior.expected_size, rng)
            whiten(likelihood.columns, rows.weights, rows.fixed, factor)
        draw_effects(prior, state, rows, rng, noise, chance)
        if likelihood.binary:
            _draw_coefficients(likelihood, rows, factor, rng)
        else:
            noise = _draw_noise(likelihood, rows.residual, rows.fixed, rng)
        # Pairs far outnumber components, so where only some of those are visited, fewer pairs are.
        draw_directions(prior, state, rows, rng, noise, chance * math.sqrt(chance))
    return noise
