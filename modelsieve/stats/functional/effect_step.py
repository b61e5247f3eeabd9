"""The sampler's step for which components are in the model, and with what effects."""

import math

import numpy as np
from numpy.random import Generator

from modelsieve.stats.functional.state import (
    Places,
    Prior,
    Rows,
    State,
    add,
    dot,
    empty_places,
    place,
    read,
)
from modelsieve.stats.kernel import Floats, kernel, lean

# Sizes are logarithms of an effect's standard deviation, as a share of y's.
TYPICAL_SIZE, TYPICAL_SIZE_SD, SIZE_SD = -1.3, 0.8, 0.9
SHAPE_COUNTS = (1.0, 1.0, 0.7, 0.4)
_PRIOR_IN, _PRIOR_OUT = 1.0, 4.0


@lean(allocates=True)
def _normal_equations(
    places: Places,
    target: Floats,
    weights: Floats,
    dictionary: Floats,
    fixed: Floats,
    gram: Floats,
    cross: Floats,
) -> None:
    """The lower triangle of B′PB, and B′P·target, where P = W − WF′FW and F is `fixed`.

    B interpolates the dictionary linearly, so the rows are first gathered on its grid.
    """
    size, points = dictionary.shape
    bins, gathered = np.zeros((points, 5)), np.zeros((len(fixed) + 1, points))
    for i in range(len(target)):
        cell, weight, high = places.cells[i], weights[i], places.offsets[i]
        value, up = target[i], weight * high
        bins[cell, 0] += weight
        bins[cell, 1] += up
        bins[cell, 2] += up * high
        bins[cell, 3] += weight * value
        bins[cell, 4] += up * value
    diagonal, beside, weighted = np.zeros(points), np.zeros(points + 1), np.empty(points)
    for g in range(points - 1):
        diagonal[g] += bins[g, 0] - 2 * bins[g, 1] + bins[g, 2]
        diagonal[g + 1] = bins[g, 2]
        beside[g + 1] = bins[g, 1] - bins[g, 2]
        gathered[0, g] += bins[g, 3] - bins[g, 4]
        gathered[0, g + 1] = bins[g, 4]
        gathered[1, g] += fixed[0, 0] * (bins[g, 0] - bins[g, 1])
        gathered[1, g + 1] = fixed[0, 0] * bins[g, 1]
    for q in range(len(fixed)):
        overlap = 0.0
        for i in range(len(target)):
            overlap += weights[i] * fixed[q, i] * target[i]
        for i in range(len(target) if q else 0):  # The intercept's is the weights' own.
            value, high = weights[i] * fixed[q, i], places.offsets[i]
            gathered[q + 1, places.cells[i]] += value - value * high
            gathered[q + 1, places.cells[i] + np.uint32(1)] += value * high
        add(gathered[0], -overlap, gathered[q + 1])
    loads = np.empty((size, len(fixed)))
    for a in range(size):
        function = dictionary[a]
        cross[a] = dot(function, gathered[0])
        for q in range(len(fixed)):
            loads[a, q] = dot(function, gathered[q + 1])
        for g in range(points - 1):
            weighted[g] = diagonal[g] * function[g] + beside[g + 1] * function[g + 1]
        weighted[-1] = diagonal[-1] * function[-1]
        for g in range(points - 1):
            weighted[g + 1] += beside[g + 1] * function[g]
        for b in range(a + 1):
            gram[a, b] = dot(weighted, dictionary[b]) - dot(loads[a], loads[b])


@kernel("(f8[:, ::1], f8[:, ::1], f8[::1], f8[:, :, ::1], f8[:, ::1], f8[:, :, ::1], f8[:, ::1])")
def partial_equations(
    scores: Floats,
    targets: Floats,
    weights: Floats,
    dictionaries: Floats,
    fixed: Floats,
    grams: Floats,
    crosses: Floats,
) -> None:
    """Each component's normal equations, for a target and a dictionary of its own."""
    places = empty_places(len(weights))
    for k in range(len(scores)):
        place(places, dictionaries.shape[2], 1.0, scores[k], 0.0, scores[k])
        _normal_equations(places, targets[k], weights, dictionaries[k], fixed, grams[k], crosses[k])


@lean()
def _log_evidence(
    gram: Floats, cross: Floats, shape: Floats, scale: float, noise: float, factor: Floats
) -> float:
    """The log Bayes factor of β ~ N(0, D²) against β = 0, where D = scale·diag(shape).

    Leaves L = chol(I + D·gram·D/σ²) in `factor`, and L⁻¹D·cross/σ² in its last row.
    """
    size, ratio, solved = len(shape), scale * scale / noise, factor[-1]
    squares, determinant = 0.0, 1.0
    for b in range(size):
        column = factor[b, :b]
        pivot = 1 + ratio * shape[b] * shape[b] * gram[b, b] - dot(column, column)
        factor[b, b] = math.sqrt(max(pivot, 1.0))
        inverse = 1 / factor[b, b]
        for a in range(b + 1, size):
            entry = ratio * shape[a] * shape[b] * gram[a, b]
            factor[a, b] = (entry - dot(column, factor[a])) * inverse
        solved[b] = (scale * shape[b] * cross[b] / noise - dot(column, solved)) * inverse
        squares += solved[b] * solved[b]
        determinant *= factor[b, b]
    return squares / 2 - math.log(determinant)


@lean()
def _draw_table(
    dictionary: Floats, shape: Floats, scale: float, factor: Floats, rng: Generator, table: Floats
) -> None:
    """From the conditional posterior that `_log_evidence` left in `factor`."""
    solved = factor[-1]
    for a in range(len(shape)):
        solved[a] += rng.standard_normal()
    for a in range(len(shape) - 1, -1, -1):
        beta = solved[a] / factor[a, a]
        add(solved[:a], -beta, factor[a])
        add(table, beta * scale * shape[a], dictionary[a])


@lean()
def _draw_hyperparameters(
    prior: Prior, state: State, rng: Generator, popularity: Floats
) -> tuple[float, float]:
    """The log odds of being in and the typical size; and the shapes' cumulative `popularity`."""
    inside, sizes, total = 0, 0.0, 0.0
    for shape in range(len(popularity)):
        tally = 0
        for k in range(len(state.active)):
            if state.active[k] and state.shape[k] == shape:
                tally, sizes = tally + 1, sizes + state.size[k]
        inside, total = inside + tally, total + rng.standard_gamma(SHAPE_COUNTS[shape] + tally)
        popularity[shape] = total
    outside = len(state.active) - inside
    odds = rng.standard_gamma(_PRIOR_IN + inside) / rng.standard_gamma(_PRIOR_OUT + outside)
    precision = TYPICAL_SIZE_SD**-2 + inside / SIZE_SD**2
    pull = prior.expected_size / TYPICAL_SIZE_SD**2 + sizes / SIZE_SD**2
    return math.log(odds), pull / precision + rng.standard_normal() / math.sqrt(precision)


@lean(allocates=True)
def draw_effects(
    prior: Prior, state: State, rows: Rows, rng: Generator, noise: float, least_chance: float
) -> None:
    """Redraw each component's effect, given the others, with its coefficients integrated out.

    It is offered a shape and a size from their prior, and then to enter or leave the model. Most
    components stay out, so those are visited only by chance: the prior odds of being in, or
    `least_chance`. Entering is easier and leaving harder by that factor, which keeps the balance.
    """
    (width, points), n = prior.dictionary.shape, len(rows.residual)
    popularity, places = np.empty(len(prior.shapes)), empty_places(n)
    gram, cross, factors = (
        np.empty((width, width)),
        np.empty(width),
        np.empty((2, width + 1, width)),
    )
    log_odds, typical = _draw_hyperparameters(prior, state, rng, popularity)
    chance = min(max(math.exp(log_odds), least_chance), 1.0)
    for k in range(len(state.active)):
        inside, part, table = state.active[k], rows.parts[k], state.tables[k]
        if not inside and rng.random() > chance:
            continue
        shape, pick = 0, popularity[-1] * rng.random()
        while popularity[shape] < pick:
            shape += 1
        size = typical + SIZE_SD * rng.standard_normal()
        # Shape 0 is the straight line, which takes the first function alone.
        used = width if shape or (inside and state.shape[k]) else 1
        dictionary, shapes, factor = prior.dictionary[:used], prior.shapes, factors[0]
        if inside:
            add(rows.residual, 1.0, part)
        place(places, points, state.covariance[k, k] ** -0.5, rows.scores[k], 0.0, rows.scores[k])
        _normal_equations(places, rows.residual, rows.weights, dictionary, rows.fixed, gram, cross)
        evidence = _log_evidence(gram, cross, shapes[shape, :used], math.exp(size), noise, factor)
        if inside:
            own, scale = shapes[state.shape[k], :used], math.exp(state.size[k])
            present = _log_evidence(gram, cross, own, scale, noise, factors[1])
            if evidence - present < -rng.standard_exponential():
                shape, size, evidence, factor = state.shape[k], state.size[k], present, factors[1]
        gain, slack = evidence + log_odds - math.log(chance), rng.standard_exponential()
        state.active[k] = gain > (slack if inside else -slack)
        table[:] = 0.0
        if state.active[k]:
            state.shape[k], state.size[k] = shape, size
            _draw_table(dictionary, shapes[shape, :used], math.exp(size), factor, rng, table)
            read(table, places, part)
            add(rows.residual, -1.0, part)
        elif inside:
            part[:] = 0.0
