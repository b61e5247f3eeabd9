"""Whole Gibbs sweeps: for a number, and for a yes-or-no response."""

import math

import numpy as np
from numba import f8
from numpy.random import Generator

from modelsieve.stats.functional.direction_step import draw_directions
from modelsieve.stats.functional.effect_step import SIZE_SD, TYPICAL_SIZE_SD, draw_effects
from modelsieve.stats.functional.state import CHAIN, MATRIX, VECTOR, Prior, Rows, State, add, dot
from modelsieve.stats.kernel import Floats, kernel, lean

_INTERCEPT_SD, _COVARIATE_SD = 10.0, 2.5
"""Of log odds, per standard deviation. They keep a covariate that separates the classes finite."""


@lean()
def _pair_chance(chance: float) -> float:
    """Pairs far outnumber components, so where only some of those are visited, fewer pairs are."""
    return chance * math.sqrt(chance)


@kernel((*CHAIN, VECTOR, VECTOR, f8, f8, f8))
def gaussian_sweeps(
    prior: Prior,
    state: State,
    rows: Rows,
    rng: Generator,
    chances: Floats,
    loads: Floats,
    noise: float,
    temperature: float,
    prior_squares: float,
) -> float:
    """A sweep for each of `chances`. Returns the noise, and updates the `loads` on `rows.fixed`."""
    residual, fixed = rows.residual, rows.fixed
    for chance in chances:
        draw_effects(prior, state, rows, rng, noise, chance)
        for q in range(len(fixed)):
            load = dot(fixed[q], residual)
            loads[q] += load
            add(residual, -load, fixed[q])
        chi_square = 2 * rng.standard_gamma((len(residual) - len(fixed) + 1) / 2)
        noise = temperature * (dot(residual, residual) + prior_squares) / chi_square
        for q in range(len(fixed)):
            load = math.sqrt(noise) * rng.standard_normal()
            loads[q] += load
            add(residual, -load, fixed[q])
        draw_directions(prior, state, rows, rng, noise, _pair_chance(chance))
    return noise


@kernel((f8, CHAIN[-1]))
def polya_gamma(z: float, rng: Generator) -> float:
    """Polson, Scott and Windle (2013): PG(1, z) is Σ eₖ / (2π²(k − ½)² + z²/2), eₖ exponential.

    These are the first terms, and for the rest a gamma variable of the same mean and variance.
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
    return _COVARIATE_SD**-2 if q else _INTERCEPT_SD**-2


@kernel((MATRIX, VECTOR, MATRIX, MATRIX))
def whiten(columns: Floats, weights: Floats, fixed: Floats, factor: Floats) -> None:
    """L⁻¹X into `fixed` and L into `factor`, where X has a logistic model's fixed terms as rows,
    and LL′ is their posterior precision.
    """
    for q in range(len(columns)):
        for p in range(q + 1):
            entry = _fixed_precision(q) if p == q else 0.0
            for i in range(len(weights)):
                entry += weights[i] * columns[q, i] * columns[p, i]
            entry -= dot(factor[p, :p], factor[q])
            factor[q, p] = math.sqrt(entry) if p == q else entry / factor[p, p]
        fixed[q] = 0.0
        add(fixed[q], 1 / factor[q, q], columns[q])
        for p in range(q):
            add(fixed[q], -factor[q, p] / factor[q, q], fixed[p])


@lean()
def _draw_scale(
    prior: Prior, state: State, rng: Generator, y: Floats, log_odds: Floats, coefficients: Floats
) -> float:
    """A Metropolis step for a factor on the whole model, which the caller is to apply.

    Where classes are nearly separated the weights pin the scale, which would hardly move.
    """
    step = rng.standard_normal() * (0.3 if rng.random() < 0.5 else 3 / math.sqrt(len(y)))
    factor, gain, inside, sizes = math.exp(step), len(coefficients) * step, 0, 0.0
    for i in range(len(y)):
        against = (1 - 2 * y[i]) * log_odds[i]
        tails = (1 + math.exp(-abs(against))) / (1 + math.exp(-factor * abs(against)))
        gain += (1 - factor) * max(against, 0.0) + math.log(tails)
    for q in range(len(coefficients)):
        gain -= (factor**2 - 1) * _fixed_precision(q) * coefficients[q] ** 2 / 2
    for k in range(len(state.active)):
        inside, sizes = inside + state.active[k], sizes + state.active[k] * state.size[k]
    if inside:  # The prior of the sizes' mean, with the typical size integrated out.
        gap = sizes / inside - prior.expected_size
        gain -= step * (gap + step / 2) / (TYPICAL_SIZE_SD**2 + SIZE_SD**2 / inside)
    return factor if gain > -rng.standard_exponential() else 1.0


@kernel((*CHAIN, VECTOR, VECTOR, MATRIX, VECTOR))
def logistic_sweeps(
    prior: Prior,
    state: State,
    rows: Rows,
    rng: Generator,
    chances: Floats,
    y: Floats,
    columns: Floats,
    coefficients: Floats,
) -> None:
    """Given Pólya–Gamma weights ω, (y − ½)/ω is Gaussian about the log odds, with variance 1/ω."""
    (width, n), residual, weights = columns.shape, rows.residual, rows.weights
    effects, log_odds, factor = np.empty(n), np.empty(n), np.empty((width, width))
    for chance in chances:
        effects[:], log_odds[:] = 0.0, 0.0
        for k in range(len(state.active)):
            if state.active[k]:
                add(effects, 1.0, rows.parts[k])
        add(log_odds, 1.0, effects)
        for q in range(width):
            add(log_odds, coefficients[q], columns[q])
        scale = _draw_scale(prior, state, rng, y, log_odds, coefficients)
        for k in range(len(state.active)):
            if state.active[k]:  # Its table is drawn anew before anything reads it.
                state.size[k] += math.log(scale)
                add(rows.parts[k], scale - 1, rows.parts[k])
        for i in range(n):
            weights[i] = polya_gamma(scale * log_odds[i], rng)
            residual[i] = (y[i] - 0.5) / weights[i] - scale * effects[i]

        whiten(columns, weights, rows.fixed, factor)
        draw_effects(prior, state, rows, rng, 1.0, chance)
        for q in range(width):
            coefficients[q] = rng.standard_normal()
            for i in range(n):
                coefficients[q] += rows.fixed[q, i] * weights[i] * residual[i]
        for q in range(width - 1, -1, -1):
            coefficients[q] /= factor[q, q]
            add(coefficients[:q], -coefficients[q], factor[q])
            add(residual, -coefficients[q], columns[q])
        draw_directions(prior, state, rows, rng, 1.0, _pair_chance(chance))
