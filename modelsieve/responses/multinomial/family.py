"""The multinomial logit, as in R's `multinom`: class k has the odds exp(αₖ + ηₖ) on the first.

A row has a line for each class but the first, whose y is 1 if that is its class. The intercepts α
are fitted anew at each η, which leaves a convex loss of η alone. The coupling has a part for each
row, since its chances add up to 1, and then what the intercepts take.

A line's constant is 1 if its row is of the first class, and the table has an entry for each line of
a row. Where y is a little more than 0 or 1, the first class gets the mean of that excess too.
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
from modelsieve.stats.kernel import Floats, Ints, kernel

_MOST_STEPS = 100
_TRACE = 1e-6
"""Where a sample lacks some class, every row has so much of each, which keeps α finite."""


class Intercepts(NamedTuple):
    """Intercepts holds the best α, the inverse `root` of their information, and each line's chance.

    Each row also has the log of the first class's chance, its weight on that class, and its whole
    weight.
    """

    values: Floats
    root: Floats
    chances: Floats
    log_first: Floats
    first_weights: Floats
    weights: Floats


@kernel((TARGETS, f8[::1]))
def intercepts(targets: Targets, eta: Floats) -> Intercepts:
    """Take Newton's steps, damped as for a self-concordant loss so that none needs a logarithm."""
    y, prior, count = targets.y, targets.prior, targets.table.shape[1]
    n = len(y) // count
    wholes, first_weights, weights = np.empty(n), np.empty(n), np.empty(n)
    sizes, centres, alpha, odds = np.empty(count), np.empty(count), np.empty(count), np.empty(count)
    gradient, step, root = np.empty(count), np.empty(count), np.empty((count, count))
    risks, chances, total, first_size = np.empty(len(y)), np.empty(len(y)), 0.0, 0.0
    peaks, first_risks, log_first = np.empty(n), np.empty(n), np.empty(n)
    for k in range(count):
        sizes[k] = centres[k] = 0.0
    for row in range(n):
        i, others = row * count, 0.0
        for k in range(count):
            others += y[i + k]
            sizes[k] += prior[i] * y[i + k]
            centres[k] += prior[i] * eta[i + k]
        own = targets.constants[i] + max(others - 1 + targets.constants[i], 0.0) / count
        first_weights[row], weights[row] = prior[i] * own, prior[i] * (own + others)
        total, first_size = total + prior[i], first_size + first_weights[row]
    for k in range(count):
        centres[k] /= total
        alpha[k] = math.log(sizes[k] / first_size)
    for row in range(n):
        peaks[row] = 0.0  # Each row's odds are taken over its largest, so that none overflows.
        for k in range(count):
            peaks[row] = max(peaks[row], eta[row * count + k] - centres[k])
        for k in range(count):
            risks[row * count + k] = exp(eta[row * count + k] - centres[k] - peaks[row])
        first_risks[row] = exp(-peaks[row])

    gain = math.inf
    for steps in range(_MOST_STEPS + 1):
        for k in range(count):
            odds[k], gradient[k] = exp(alpha[k]), sizes[k]
            for j in range(k + 1):
                root[k, j] = 1e-14 * total * (j == k)
        for row in range(n):
            i, whole = row * count, first_risks[row]
            for k in range(count):
                whole += odds[k] * risks[i + k]
            wholes[row], share = whole, 1 / whole
            for k in range(count):
                chances[i + k] = odds[k] * risks[i + k] * share
                expected = weights[row] * chances[i + k]
                gradient[k] -= expected
                root[k, k] += expected * (1 - chances[i + k])
                for j in range(k):
                    root[k, j] -= expected * chances[i + j]
        tiled.inverse_root(root, count)
        last_gain, gain = gain, tiled.solve(root, count, gradient, step)
        if has_settled(gain, last_gain, total) or steps == _MOST_STEPS:
            break
        low = high = 0.0
        for k in range(count):
            low, high = min(low, step[k]), max(high, step[k])
        for k in range(count):
            alpha[k] += step[k] * (math.log1p(high - low) / (high - low) if high - low > 0.3 else 1)
    for k in range(count):
        alpha[k] -= centres[k]
    for row in range(n):
        log_first[row] = -math.log(wholes[row]) - peaks[row]
    return Intercepts(alpha, root, chances, log_first, first_weights, weights)


@kernel(LOSS)
def _loss(
    targets: Targets, theta: float, eta: Floats, deviances: Floats, score: Floats, curvature: Floats
) -> Loss:
    """A row's deviance is shared evenly among its lines."""
    found, total = intercepts(targets, eta), 0.0
    count = len(found.values)
    for row in range(len(found.weights)):
        i, misfit = row * count, -found.weights[row] * found.log_first[row]
        for k in range(count):
            seen = targets.prior[i] * targets.y[i + k]
            misfit -= seen * (found.values[k] + eta[i + k])
            curvature[i + k] = found.weights[row] * found.chances[i + k]
            score[i + k] = seen - curvature[i + k]
        for k in range(count):
            deviances[i + k] = 2 * abs(misfit) / count
        total += 2 * abs(misfit)
    return Loss(total, theta, theta, 0.0)


@kernel(COUPLING)
def _coupling(targets: Targets, eta: Floats, x: Floats, columns: Ints, out: Floats) -> int:
    found = intercepts(targets, eta)
    n, count = len(found.weights), len(found.values)
    roots, sums = np.empty(n), np.empty(count)
    for row in range(n):
        roots[row] = math.sqrt(found.weights[row])
    for j in range(len(columns)):
        values = x[columns[j]]
        for k in range(count):
            sums[k] = 0.0
        for row in range(n):
            i, mean = row * count, 0.0
            for k in range(count):
                mean += found.chances[i + k] * values[i + k]
            for k in range(count):
                sums[k] += found.weights[row] * found.chances[i + k] * (values[i + k] - mean)
            out[j, row] = roots[row] * mean
        if n == 1:  # The intercepts of a lone row take all that is left.
            for k in range(count):
                out[j, k] = roots[0] * math.sqrt(found.chances[k]) * values[k]
        for k in range(count * (n > 1)):
            out[j, n + k] = 0.0
            for i in range(k + 1):
                out[j, n + k] += found.root[k, i] * sums[i]
    return n + count if n > 1 else count


class Multinomial(Classes):
    name = "multinomial"
    kernels = Kernels.of(_loss, coupling=_coupling)

    @property
    def lines(self) -> int:
        return max(self.classes - 1, 1)

    def targets(self, y: Floats, weights: Floats | None = None) -> Targets:
        prior, codes = np.ones(len(y)) if weights is None else flat(weights), self.decode(y)
        lacks_a_class = not np.bincount(codes, prior[:: self.lines], self.classes).all()
        is_first = np.repeat(codes == 0, self.lines).astype(np.float64)
        table = np.empty((0, self.lines))
        return Targets(
            flat(y) + _TRACE * lacks_a_class, prior, is_first, np.empty(0, np.int64), table
        )

    def encode(self, codes: Ints) -> Floats:
        return flat(codes[:, None] == np.arange(1, self.classes))

    def decode(self, y: Floats) -> Ints:
        return (y.reshape(-1, self.lines) @ np.arange(1.0, self.classes)).astype(np.int64)

    def chances(self, own: Floats, eta: Floats) -> Floats:
        odds = np.pad(own + eta.reshape(-1, self.lines), ((0, 0), (1, 0)))
        return np.asarray(special.softmax(odds, axis=1))

    def own_values(self, y: Floats, eta: Floats, weights: Floats | None) -> Floats:
        return intercepts(self.targets(y, weights), flat(eta)).values

    def own_parameters(self, targets: Targets, eta: Floats, x: Floats) -> OwnParameters:
        found = intercepts(targets, flat(eta))
        root, score = np.tril(found.root), self.evaluate(targets, eta).score
        slopes = -root.T @ self.couple(targets, eta, x)[-self.lines :]
        scores = score[:, None] * np.tile(np.eye(self.lines), (len(found.weights), 1))
        return OwnParameters(found.values, root.T @ root, slopes, scores)
