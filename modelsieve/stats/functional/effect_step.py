"""The sampler's step for which components are in the model, and with what effects."""

import math

import numpy as np
from numpy.random import Generator

from modelsieve.stats import lapack
from modelsieve.stats.functional.state import (
    ChainPrior,
    ChainState,
    Places,
    WorkingRows,
    add,
    clear,
    dot,
    empty_places,
    place,
    read,
)
from modelsieve.stats.kernel import Floats, kernel, lean

# Sizes are logarithms of an effect's standard deviation, as a share of y's.
TYPICAL_SIZE, TYPICAL_SIZE_SD, SIZE_SD = -1.3, 0.8, 0.9
# The Dirichlet prior of the shapes' shares, and the beta prior of the share of components in use.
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
    """Fill `gram` with B′PB and `cross` with B′P·target, where P = W − WF′FW and F is `fixed`.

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
    # A row at the offset u in cell g reads (1 − u)·f[g] + u·f[g + 1], so B′WB is tridiagonal.
    diagonal, beside, weighted = np.zeros(points), np.zeros(points), np.zeros(points)
    for g in range(points - 1):
        diagonal[g] += bins[g, 0] - 2 * bins[g, 1] + bins[g, 2]
        diagonal[g + 1], beside[g] = bins[g, 2], bins[g, 1] - bins[g, 2]
        gathered[0, g] += bins[g, 3] - bins[g, 4]
        gathered[0, g + 1] = bins[g, 4]
        gathered[1, g] += fixed[0, 0] * (bins[g, 0] - bins[g, 1])
        gathered[1, g + 1] = fixed[0, 0] * bins[g, 1]
    for q in range(len(fixed)):
        overlap = 0.0
        for i in range(len(target)):
            overlap += weights[i] * fixed[q, i] * target[i]
        if q > 0:  # The intercept was gathered with the weights.
            for i in range(len(target)):
                value, high = weights[i] * fixed[q, i], places.offsets[i]
                gathered[q + 1, places.cells[i]] += value - value * high
                gathered[q + 1, places.cells[i] + np.uint32(1)] += value * high
        add(gathered[0], -overlap, gathered[q + 1])
    loads = np.zeros((size, len(fixed)))
    for a in range(size):
        function = dictionary[a]
        cross[a] = dot(function, gathered[0])
        for q in range(len(fixed)):
            loads[a, q] = dot(function, gathered[q + 1])
        weighted[0] = diagonal[0] * function[0]
        for g in range(points - 1):
            weighted[g + 1] = diagonal[g + 1] * function[g + 1] + beside[g] * function[g]
        for g in range(points - 1):
            weighted[g] += beside[g] * function[g + 1]
        for b in range(a + 1):
            gram[a, b] = gram[b, a] = dot(weighted, dictionary[b]) - dot(loads[a], loads[b])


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
    """Fill in each component's normal equations, for a target and a dictionary of its own."""
    places = empty_places(len(weights))
    for k in range(len(scores)):
        place(places, dictionaries.shape[2], 1.0, scores[k], 0.0, scores[k])
        _normal_equations(places, targets[k], weights, dictionaries[k], fixed, grams[k], crosses[k])


@lean()
def _log_evidence(
    gram: Floats, cross: Floats, shape: Floats, scale: float, noise: float, factor: Floats
) -> float:
    """Return the log Bayes factor of β ~ N(0, D²) against β = 0, where D = scale·diag(shape).

    It leaves L = chol(I + D·gram·D/σ²) in `factor`, and L⁻¹D·cross/σ² in its last row.
    """
    size, ratio, solved = len(shape), scale * scale / noise, factor[-1]
    for a in range(size):
        for b in range(a + 1):
            factor[a, b] = ratio * shape[a] * shape[b] * gram[a, b]
        factor[a, a] += 1
        solved[a] = scale * shape[a] * cross[a] / noise
    if not lapack.cholesky(factor, size):  # Only rounding can do that, under an absurd scale.
        return -math.inf
    lapack.forward_solve(factor, size, solved)
    squares, determinant = 0.0, 1.0
    for a in range(size):
        squares += solved[a] * solved[a]
        determinant *= factor[a, a]
    return squares / 2 - math.log(determinant)


@lean(allocates=True)
def _draw_table(
    dictionary: Floats, shape: Floats, scale: float, factor: Floats, rng: Generator, table: Floats
) -> None:
    """Add to `table` a draw from the posterior that `_log_evidence` left in `factor`."""
    solved = factor[-1]
    for a in range(len(shape)):
        solved[a] += rng.standard_normal()
    lapack.back_solve(factor, len(shape), solved)
    for a in range(len(shape)):
        add(table, solved[a] * scale * shape[a], dictionary[a])


@lean(allocates=True)
def _draw_hyperparameters(
    prior: ChainPrior, state: ChainState, rng: Generator, popularity: Floats
) -> tuple[float, float]:
    """Draw and return the log odds of being in the model, and the typical size of an effect.

    The shapes' shares are drawn too, and left in `popularity` as unscaled running sums.
    """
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
    prior: ChainPrior,
    state: ChainState,
    rows: WorkingRows,
    rng: Generator,
    noise: float,
    least_chance: float,
) -> None:
    """Redraw each component's effect, given the others, with its coefficients integrated out.

    It is offered a shape and a size from their prior, and then to enter or leave the model. Most
    components stay out, so those are visited only by chance: the prior odds of being in, or
    `least_chance`. Entering is easier and leaving harder by that factor, which keeps the balance.
    """
    (width, points), n = prior.dictionary.shape, len(rows.residual)
    popularity, places = np.empty(len(prior.shapes)), empty_places(n)
    gram, cross = np.empty((width, width)), np.empty(width)
    proposed, kept = np.empty((width + 1, width)), np.empty((width + 1, width))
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
        dictionary, shapes, factor = prior.dictionary[:used], prior.shapes, proposed
        if inside:
            add(rows.residual, 1.0, part)
        place(
            places,
            points,
            1 / math.sqrt(state.covariance[k, k]),
            rows.scores[k],
            0.0,
            rows.scores[k],
        )
        _normal_equations(places, rows.residual, rows.weights, dictionary, rows.fixed, gram, cross)
        evidence = _log_evidence(gram, cross, shapes[shape, :used], math.exp(size), noise, factor)
        if inside:
            own, scale = shapes[state.shape[k], :used], math.exp(state.size[k])
            present = _log_evidence(gram, cross, own, scale, noise, kept)
            if evidence - present < -rng.standard_exponential():
                shape, size, evidence, factor = state.shape[k], state.size[k], present, kept
        gain, slack = evidence + log_odds - math.log(chance), rng.standard_exponential()
        state.active[k] = gain > (slack if inside else -slack)
        clear(table)
        if state.active[k]:
            state.shape[k], state.size[k] = shape, size
            _draw_table(dictionary, shapes[shape, :used], math.exp(size), factor, rng, table)
            read(table, places, part)
            add(rows.residual, -1.0, part)
        elif inside:
            clear(part)
