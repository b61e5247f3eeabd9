"""The compiled steps of the sampler behind `auto`. Randomness comes in as arguments.

Row i has the variance noise / weights[i].
"""

import math

import numpy as np

from modelsieve.stats.functional.additive import locate, look_up
from modelsieve.stats.kernel import Bools, Floats, Ints, kernel

_LEAST_ALIGNMENT = 0.6
"""A direction stays this close to its own eigenfunction, and so keeps its number and sign."""


@kernel()
def _normal_equations(
    score: Floats,
    target: Floats,
    weights: Floats,
    dictionary: Floats,
    fixed: Floats,
    gram: Floats,
    cross: Floats,
) -> None:
    """The lower triangle of B′PB, and B′P·target, where P = W − WF′FW and F is `fixed`.

    If the rows of F are orthonormal under the weights, that projects them out.

    B interpolates the dictionary linearly, so the rows are first gathered on its grid.
    """
    size, points = dictionary.shape
    diagonal, beside = np.zeros(points), np.zeros(points + 1)
    gathered, overlap = np.zeros((len(fixed) + 1, points)), np.zeros(len(fixed))
    for i in range(len(score)):
        cell, high = locate(score[i], points)
        low = 1 - high
        down, up = weights[i] * low, weights[i] * high
        diagonal[cell] += down * low
        diagonal[cell + 1] += up * high
        beside[cell + 1] += down * high
        gathered[0, cell] += down * target[i]
        gathered[0, cell + 1] += up * target[i]
        for q in range(len(fixed)):
            gathered[q + 1, cell] += down * fixed[q, i]
            gathered[q + 1, cell + 1] += up * fixed[q, i]
            overlap[q] += weights[i] * fixed[q, i] * target[i]
    loads, weighted = np.empty((size, len(gathered))), np.empty(points)
    for a in range(size):
        for q in range(len(gathered)):
            total = 0.0
            for g in range(points):
                total += dictionary[a, g] * gathered[q, g]
            loads[a, q] = total
        cross[a] = loads[a, 0]
        for q in range(len(fixed)):
            cross[a] -= loads[a, q + 1] * overlap[q]
        for g in range(points):
            weighted[g] = diagonal[g] * dictionary[a, g]
        for g in range(points - 1):
            weighted[g] += beside[g + 1] * dictionary[a, g + 1]
        for g in range(points - 1):
            weighted[g + 1] += beside[g + 1] * dictionary[a, g]
        for b in range(a + 1):
            total = 0.0
            for g in range(points):
                total += weighted[g] * dictionary[b, g]
            for q in range(1, len(gathered)):
                total -= loads[a, q] * loads[b, q]
            gram[a, b] = total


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
    for k in range(len(scores)):
        _normal_equations(
            scores[k], targets[k], weights, dictionaries[k], fixed, grams[k], crosses[k]
        )


@kernel()
def _log_evidence(gram: Floats, cross: Floats, sd: Floats, noise: float, factor: Floats) -> float:
    """The log Bayes factor of β ~ N(0, D²) against β = 0, where D = diag(sd).

    Leaves L = chol(I + D·gram·D/σ²) in `factor`, and L⁻¹D·cross/σ² in its last row.
    """
    size, evidence = len(sd), 0.0
    for a in range(size):
        pivot = 1 + sd[a] * sd[a] * gram[a, a] / noise
        solved = sd[a] * cross[a] / noise
        for b in range(a):
            total = sd[a] * sd[b] * gram[a, b] / noise
            for c in range(b):
                total -= factor[a, c] * factor[b, c]
            factor[a, b] = total = total / factor[b, b]
            pivot -= total * total
            solved -= total * factor[size, b]
        factor[a, a] = math.sqrt(max(pivot, 1.0))
        factor[size, a] = solved / factor[a, a]
        evidence += factor[size, a] ** 2 / 2 - math.log(factor[a, a])
    return evidence


@kernel(
    "(f8[:, ::1], f8[:, ::1], f8[:, ::1], f8[:, ::1], f8[:, :, ::1], f8[:, ::1], f8[:, ::1], f8,"
    " f8[::1], f8[::1], f8[:, ::1], f8[:, ::1], i8[::1])"
)
def draw_effects(
    scores: Floats,
    covariance: Floats,
    dictionary: Floats,
    fixed: Floats,
    priors: Floats,
    thresholds: Floats,
    normals: Floats,
    noise: float,
    weights: Floats,
    residual: Floats,
    parts: Floats,
    tables: Floats,
    choices: Ints,
) -> None:
    """Redraw each component's effect, given the others, with its coefficients integrated out.

    `priors[k]` holds the present and a proposed prior sd of the coefficients. The proposal wins
    if it adds more evidence than `thresholds[k, 0]`, and the component is in the model if the
    winner's evidence passes `thresholds[k, 1]`. `choices[k]` becomes the winner, plus 2 if in.
    """
    size, n = len(dictionary), len(residual)
    gram, cross = np.empty((size, size)), np.empty(size)
    factors, beta, score = np.empty((2, size + 1, size)), np.empty(size), np.empty(n)
    for k in range(len(scores)):
        scale = 1 / math.sqrt(covariance[k, k])
        for i in range(n):
            score[i] = scores[k, i] * scale
            residual[i] += parts[k, i]
            parts[k, i] = 0.0
        _normal_equations(score, residual, weights, dictionary, fixed, gram, cross)
        winner, evidence = 1, _log_evidence(gram, cross, priors[k, 1], noise, factors[1])
        if choices[k] >= 2:
            present = _log_evidence(gram, cross, priors[k, 0], noise, factors[0])
            if evidence - present < thresholds[k, 0]:
                winner, evidence = 0, present
        choices[k] = winner
        for g in range(tables.shape[1]):
            tables[k, g] = 0.0
        if evidence > thresholds[k, 1]:
            choices[k] += 2
            for a in range(size - 1, -1, -1):
                total = factors[winner, size, a] + normals[k, a]
                for b in range(a + 1, size):
                    total -= factors[winner, b, a] * beta[b]
                beta[a] = total / factors[winner, a, a]
                coefficient = beta[a] * priors[k, winner, a]
                for g in range(tables.shape[1]):
                    tables[k, g] += coefficient * dictionary[a, g]
            for i in range(n):
                parts[k, i] = look_up(tables, k, score[i])
                residual[i] -= parts[k, i]


@kernel()
def _turn(rows: Floats, j: int, k: int, cos: float, sin: float) -> None:
    for i in range(rows.shape[1]):
        first, second = rows[j, i], rows[k, i]
        rows[j, i], rows[k, i] = cos * first + sin * second, cos * second - sin * first


@kernel(
    "(i8[:, ::1], f8[::1], f8[::1], b1[::1], f8[:, ::1], f8, f8[::1], f8[:, ::1], f8[:, ::1],"
    " f8[:, ::1], f8[::1], f8[:, ::1])"
)
def draw_directions(
    pairs: Ints,
    angles: Floats,
    thresholds: Floats,
    active: Bools,
    tables: Floats,
    noise: float,
    weights: Floats,
    scores: Floats,
    covariance: Floats,
    rotation: Floats,
    residual: Floats,
    parts: Floats,
) -> None:
    """A Metropolis step for each pair of directions, which turns them in their plane.

    The curves give the orthonormal directions rₖ the likelihood Π (rₖ′Λrₖ)^(−n/2), where Λ holds
    the sample's eigenvalues. `covariance` is RΛR′, and `scores` are turned along with R.
    """
    n = len(residual)
    moved, change = np.zeros((2, n)), np.empty(n)
    for step in range(len(pairs)):
        j, k = pairs[step, 0], pairs[step, 1]
        cos, sin = math.cos(angles[step]), math.sin(angles[step])
        aligned_j = cos * rotation[j, j] + sin * rotation[k, j]
        aligned_k = cos * rotation[k, k] - sin * rotation[j, k]
        if min(aligned_j, aligned_k) < _LEAST_ALIGNMENT:
            continue
        old_j, old_k, shared = covariance[j, j], covariance[k, k], covariance[j, k]
        new_j = cos * cos * old_j + 2 * cos * sin * shared + sin * sin * old_k
        new_k = sin * sin * old_j - 2 * cos * sin * shared + cos * cos * old_k
        gain = -n / 2 * math.log(new_j / old_j * (new_k / old_k))
        if active[j] or active[k]:
            for i in range(n):
                change[i] = 0.0
            for side in range(2):
                own, other = pairs[step, side], pairs[step, 1 - side]
                if active[own]:
                    scale = 1 / math.sqrt(new_k if side else new_j)
                    keep, take = cos * scale, (-sin if side else sin) * scale
                    for i in range(n):
                        score = keep * scores[own, i] + take * scores[other, i]
                        moved[side, i] = look_up(tables, own, score)
                    for i in range(n):
                        change[i] += moved[side, i] - parts[own, i]
            saved = 0.0
            for i in range(n):
                saved += weights[i] * change[i] * (2 * residual[i] - change[i])
            gain += saved / (2 * noise)
        if not gain > thresholds[step]:
            continue
        for side in range(2):
            own = pairs[step, side]
            if active[own]:
                for i in range(n):
                    residual[i] -= moved[side, i] - parts[own, i]
                    parts[own, i] = moved[side, i]
        _turn(scores, j, k, cos, sin)
        _turn(rotation, j, k, cos, sin)
        _turn(covariance, j, k, cos, sin)
        for i in range(len(covariance)):
            covariance[i, j], covariance[i, k] = covariance[j, i], covariance[k, i]
        covariance[j, j], covariance[k, k] = new_j, new_k
        covariance[j, k] = cos * sin * (old_k - old_j) + (cos * cos - sin * sin) * shared
        covariance[k, j] = covariance[j, k]
