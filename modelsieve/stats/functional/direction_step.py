"""The sampler's step for the directions of the components.

The curves give orthonormal directions rₖ the likelihood Π (rₖ′Λrₖ)^(−n/2), where Λ holds the
sample's eigenvalues.
"""

import math

import numpy as np
from numpy.random import Generator

from modelsieve.stats.functional.state import (
    ChainPrior,
    ChainState,
    Places,
    WorkingRows,
    add,
    empty_places,
    place,
    read,
)
from modelsieve.stats.kernel import Floats, lean

_LEAST_ALIGNMENT = 0.6
"""A direction stays this close to its own eigenfunction, and so keeps its number and sign."""
_CHANCE_PER_PULL = 3.0
"""A pair's chance of being tried rises by this much times its pull over its stiffness."""
_STEP = 1.5
"""The mean size of a step, in posterior standard deviations."""


@lean()
def _turn(first: Floats, second: Floats, cos: float, sin: float) -> None:
    for i in range(len(first)):
        first[i], second[i] = cos * first[i] + sin * second[i], cos * second[i] - sin * first[i]


@lean()
def _copy(target: Floats, source: Floats) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@lean()
def _try_turn(
    state: ChainState,
    rows: WorkingRows,
    noise: float,
    j: int,
    k: int,
    angle: float,
    threshold: float,
    places: Places,
    moved: Floats,
) -> bool:
    """Turn two directions in their plane, if that raises the log posterior by `threshold`."""
    rotation, covariance, scores, parts = state.rotation, state.covariance, rows.scores, rows.parts
    cos, sin = math.cos(angle), math.sin(angle)
    aligned_j = cos * rotation[j, j] + sin * rotation[k, j]
    aligned_k = cos * rotation[k, k] - sin * rotation[j, k]
    if min(aligned_j, aligned_k) < _LEAST_ALIGNMENT:
        return False
    old_j, old_k, shared = covariance[j, j], covariance[k, k], covariance[j, k]
    new_j = cos * cos * old_j + 2 * cos * sin * shared + sin * sin * old_k
    new_k = sin * sin * old_j - 2 * cos * sin * shared + cos * cos * old_k
    gain = -len(rows.residual) / 2 * math.log(new_j / old_j * (new_k / old_k))

    # An inactive component's part is zero, before and after.
    points, after_j, after_k = state.tables.shape[1], parts[j], parts[k]
    if state.active[j]:
        scale, after_j = 1 / math.sqrt(new_j), moved[0]
        place(places, points, cos * scale, scores[j], sin * scale, scores[k])
        read(state.tables[j], places, after_j)
    if state.active[k]:
        scale, after_k = 1 / math.sqrt(new_k), moved[1]
        place(places, points, cos * scale, scores[k], -sin * scale, scores[j])
        read(state.tables[k], places, after_k)
    seen, change, saved = state.active[j] or state.active[k], moved[2], 0.0
    if seen:
        for i in range(len(change)):
            change[i] = after_j[i] - parts[j, i] + after_k[i] - parts[k, i]
        for i in range(len(change)):
            saved += rows.weights[i] * change[i] * (2 * rows.residual[i] - change[i])
    if not gain + saved / (2 * noise) > threshold:
        return False

    if seen:
        add(rows.residual, -1.0, change)
    if state.active[j]:
        _copy(parts[j], after_j)
    if state.active[k]:
        _copy(parts[k], after_k)
    _turn(scores[j], scores[k], cos, sin)
    _turn(rotation[j], rotation[k], cos, sin)
    _turn(covariance[j], covariance[k], cos, sin)
    for i in range(len(covariance)):
        covariance[i, j], covariance[i, k] = covariance[j, i], covariance[k, i]
    covariance[j, j], covariance[k, k] = new_j, new_k
    covariance[j, k] = cos * sin * (old_k - old_j) + (cos * cos - sin * sin) * shared
    covariance[k, j] = covariance[j, k]
    return True


@lean(allocates=True)
def draw_directions(
    prior: ChainPrior,
    state: ChainState,
    rows: WorkingRows,
    rng: Generator,
    noise: float,
    least_chance: float,
) -> None:
    """Take a Metropolis step for pairs of directions.

    Steps are sized by the curvature that the curves (`stiffness`) and y (`pull`) give. Pairs that y
    hardly sees are tried only by `least_chance`. A pair keeps its heading until a step fails (a
    guided walk), and so crosses its posterior sooner than a random walk would.
    """
    count, n = rows.scores.shape
    places, moved = empty_places(n), np.empty((3, n))
    steepness, precision = np.empty(count), 0.0
    for i in range(n):
        precision += rows.weights[i] / noise
    for k in range(count):
        steepness[k] = 0.0
        if state.active[k]:
            for g in range(len(prior.masses)):
                rise = state.tables[k, g + 1] - state.tables[k, g]
                steepness[k] += precision * prior.masses[g] * rise * rise
    for j in range(count):
        for k in range(j + 1, count):
            ratio = prior.variances[k] / prior.variances[j]
            stiffness = n * (1 - ratio) ** 2 / ratio + 10
            pull = steepness[j] * ratio + steepness[k] / ratio
            if (rng.random() - least_chance) * stiffness > _CHANCE_PER_PULL * pull:
                continue
            step = state.headings[j, k] * _STEP * (0.5 + rng.random()) / math.sqrt(stiffness + pull)
            threshold = -rng.standard_exponential()
            if not _try_turn(state, rows, noise, j, k, step, threshold, places, moved):
                state.headings[j, k] *= -1
