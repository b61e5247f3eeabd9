"""The proportional odds model (McCullagh, 1980): P(y ≤ k) = σ(θₖ − η), as in R's `polr`.

With a = σ(θₖ − η) and b = σ(θₖ₋₁ − η), a row of class k has the log-likelihood

    log a + log(1 − b) + log(1 − exp(θₖ₋₁ − θₖ))

The thresholds θ are fitted anew at each η, which leaves a convex loss of η alone. What they take
from its information is the coupling. Only the classes that some row has are numbered, and the table
holds their weights. A search may add a little to a row's y, which then draws a and b toward ½.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import f8
from scipy import special

from modelsieve.stats import tiled
from modelsieve.stats.families.compiled import COUPLING, LOSS, TARGETS, Kernels, Loss, Targets
from modelsieve.stats.families.elementary import exp
from modelsieve.stats.families.family import Classes, OwnParameters, flat
from modelsieve.stats.families.newton import has_settled
from modelsieve.stats.kernel import Bools, Floats, Ints, kernel, lean

_MOST_STEPS = 100
_LOGISTIC_OVER_NORMAL = math.pi / 8
"""Averaging σ(θ − η) over η of variance v is about σ(θ/√(1 + v·π/8)) (MacKay, 1992)."""


class Thresholds(NamedTuple):
    """Thresholds holds the best θ, the inverse `root` of their information, and each row's terms.

    `upper_odds` are (1 − a)/a and `lower_odds` b/(1 − b). Either is 0 where a class has no such
    end.
    """

    values: Floats
    root: Floats
    upper_odds: Floats
    lower_odds: Floats


@lean()
def _pull(odds: float, excess: float) -> tuple[float, float]:
    """Return the slope and the curvature of one end's log-likelihood, away from the row."""
    likelier = 1 / (1 + odds)
    slope = likelier * (odds + excess * (odds - 1)) if odds else 0.0
    return slope, odds * likelier * likelier * (1 + 2 * excess)


@kernel((TARGETS, f8[::1]))
def thresholds(targets: Targets, eta: Floats) -> Thresholds:
    """Take Newton's steps, damped as for a self-concordant loss so that none needs a logarithm."""
    y, prior, codes, sizes = targets.y, targets.prior, targets.codes, targets.table[0]
    n, count = len(y), len(sizes) - 1
    total = centre = spread = below = 0.0
    for i in range(n):
        total, centre = total + prior[i], centre + prior[i] * eta[i]
    centre /= total
    risks, upper_odds, lower_odds = np.empty(n), np.empty(n), np.empty(n)
    for i in range(n):
        risks[i] = exp(eta[i] - centre)
        spread += prior[i] * (eta[i] - centre) ** 2 / total
    theta, gradient, step = np.empty(count), np.empty(count + 2), np.empty(count)
    uppers, lowers, curvature = np.empty(count + 1), np.empty(count + 1), np.empty(count + 2)
    root, weights = np.empty((count, count)), np.empty(count + 1)
    for k in range(count + 1):
        weights[k] = 0.0
    for i in range(n):
        weights[codes[i]] += prior[i]
    for k in range(count):
        below += weights[k]
        theta[k] = math.log(below / (total - below)) * math.sqrt(1 + spread * _LOGISTIC_OVER_NORMAL)

    gain = math.inf
    for steps in range(_MOST_STEPS + 1):
        for k in range(count + 1):
            uppers[k] = exp(-theta[k]) if k < count else 0.0
            lowers[k] = exp(theta[k - 1]) if k else 0.0
        for k in range(count + 2):  # These two have a spare place at each end.
            gradient[k], curvature[k] = 0.0, 1e-14 * total
        for i in range(n):
            k = codes[i]
            upper_odds[i], lower_odds[i] = uppers[k] * risks[i], lowers[k] / risks[i]
            up, upper_curvature = _pull(upper_odds[i], y[i] - k)
            down, lower_curvature = _pull(lower_odds[i], y[i] - k)
            gradient[k + 1] += prior[i] * up
            gradient[k] -= prior[i] * down
            curvature[k + 1] += prior[i] * upper_curvature
            curvature[k] += prior[i] * lower_curvature
        for k in range(count):
            for j in range(k):
                root[k, j] = 0.0
            root[k, k] = curvature[k + 1]
            if k:
                repulsion = 1 / math.expm1(min(theta[k] - theta[k - 1], 700.0))
                gradient[k + 1] += weights[k] * repulsion
                gradient[k] -= weights[k] * repulsion
                root[k, k - 1] = -weights[k] * repulsion * (1 + repulsion)
                root[k, k] -= root[k, k - 1]
                root[k - 1, k - 1] -= root[k, k - 1]
        tiled.inverse_root(root, count)
        last_gain, gain = gain, tiled.solve(root, count, gradient[1:], step)
        if has_settled(gain, last_gain, total) or steps == _MOST_STEPS:
            break
        size, length = 1e-300, 1.0
        for k in range(count):
            size = max(size, abs(step[k]))
            if k and step[k - 1] > step[k]:  # No gap closes by more than four fifths.
                length = min(length, 0.8 * (theta[k] - theta[k - 1]) / (step[k - 1] - step[k]))
        for k in range(count):
            theta[k] += step[k] * min(length, math.log1p(size) / size if size > 0.3 else 1.0)
    for k in range(count):
        theta[k] += centre
    return Thresholds(theta, root, upper_odds, lower_odds)


@kernel(LOSS)
def _loss(
    targets: Targets, theta: float, eta: Floats, deviances: Floats, score: Floats, curvature: Floats
) -> Loss:
    found, total = thresholds(targets, eta), 0.0
    gaps = np.empty(len(found.values) + 1)
    for k in range(len(gaps)):
        gaps[k] = 0.0
        if 0 < k < len(found.values):
            gaps[k] = math.log(-math.expm1(found.values[k - 1] - found.values[k]))
    for i in range(len(eta)):
        upper, lower, weight = found.upper_odds[i], found.lower_odds[i], targets.prior[i]
        excess = targets.y[i] - targets.codes[i]
        (up, upper_curvature), (down, lower_curvature) = _pull(upper, excess), _pull(lower, excess)
        misfit = (1 + 2 * excess) * math.log1p(upper + lower + upper * lower)
        if excess:
            misfit -= excess * math.log((upper if upper else 1.0) * (lower if lower else 1.0))
        deviances[i] = 2 * weight * (misfit - gaps[targets.codes[i]])
        score[i], curvature[i] = weight * (down - up), weight * (upper_curvature + lower_curvature)
        total += deviances[i]
    return Loss(total, theta, theta, 0.0)


@kernel(COUPLING)
def _coupling(targets: Targets, eta: Floats, x: Floats, columns: Ints, out: Floats) -> int:
    found, n = thresholds(targets, eta), len(eta)
    count = len(found.values)
    uppers, lowers, sums = np.empty(n), np.empty(n), np.empty(count + 2)
    for i in range(n):
        excess = targets.y[i] - targets.codes[i]
        uppers[i] = targets.prior[i] * _pull(found.upper_odds[i], excess)[1]
        lowers[i] = targets.prior[i] * _pull(found.lower_odds[i], excess)[1]
    for j in range(len(columns)):
        for k in range(count + 2):
            sums[k] = 0.0
        for i in range(n):
            sums[targets.codes[i] + 1] += uppers[i] * x[columns[j], i]
            sums[targets.codes[i]] += lowers[i] * x[columns[j], i]
        for k in range(count):
            out[j, k] = 0.0
            for i in range(k + 1):
                out[j, k] += found.root[k, i] * sums[i + 1]
    return count


class Ends(NamedTuple):
    """Ends holds each row's slope in its two thresholds, and its 2 × 2 information about them."""

    upper: Floats
    lower: Floats
    upper_information: Floats
    lower_information: Floats
    shared_information: Floats


class Ordinal(Classes):
    name = "ordinal"
    kernels = Kernels.of(_loss, coupling=_coupling)

    def targets(self, y: Floats, weights: Floats | None = None) -> Targets:
        prior, codes = np.ones(len(y)) if weights is None else flat(weights), self.decode(y)
        sizes = np.bincount(codes, prior, 1).astype(np.float64)
        codes = np.maximum(np.cumsum(sizes > 0) - 1, 0)[codes]
        return Targets(flat(codes), prior, np.empty(0), codes, sizes[None, sizes > 0].copy())

    def encode(self, codes: Ints) -> Floats:
        return codes.astype(np.float64)

    def decode(self, y: Floats) -> Ints:
        return y.astype(np.int64)

    def at_bounds(self, y: Floats) -> list[Bools]:
        return [y == 0, y == self.classes - 1]

    def chances(self, own: Floats, eta: Floats) -> Floats:
        return np.diff(special.expit(own - eta[:, None]), axis=1, prepend=0.0, append=1.0)

    def own_values(self, y: Floats, eta: Floats, weights: Floats | None) -> Floats:
        """A class that no row has lies between two equal thresholds."""
        values = thresholds(self.targets(y, weights), flat(eta)).values
        is_seen = np.bincount(self.decode(y), weights, self.classes) > 0
        return np.asarray(np.r_[-np.inf, values, np.inf][is_seen.cumsum()[:-1]])

    def ends(self, targets: Targets, eta: Floats) -> Ends:
        values, _, upper_odds, lower_odds = thresholds(targets, flat(eta))
        gaps = np.diff(values, prepend=-np.inf, append=np.inf).clip(max=700)
        repulsion, weights = (1 / np.expm1(gaps))[targets.codes], targets.prior
        up, down = upper_odds / (1 + upper_odds), lower_odds / (1 + lower_odds)
        shared = weights * repulsion * (1 + repulsion)
        return Ends(
            weights * (up + repulsion),
            -weights * (down + repulsion),
            weights * up * (1 - up) + shared,
            weights * down * (1 - down) + shared,
            -shared,
        )

    def own_parameters(self, targets: Targets, eta: Floats, x: Floats) -> OwnParameters:
        found, ends = thresholds(targets, flat(eta)), self.ends(targets, eta)
        root, rows = np.tril(found.root), np.arange(len(eta))
        scores = np.zeros((len(eta), len(root) + 2))
        scores[rows, targets.codes + 1], scores[rows, targets.codes] = ends.upper, ends.lower
        slopes = root.T @ self.couple(targets, eta, x)
        return OwnParameters(found.values, root.T @ root, slopes, scores[:, 1:-1])
