"""Choosing the diagonal D of the perspective relaxation. See `bounds` first.

G has only so much curvature to hand to D, and a column needs about z² / price of it to be shown
not worth its price. Most columns of a sparse problem need almost none. The shares that give the
strongest bound solve a semidefinite programme (Dong, Chen and Linderoth, 2015), whose primal is

    minimise  RSS(b) + tr(UᵀGU) + price · Σ bⱼ² / (bⱼ² + |uⱼ|²)  over b and U, with rows uⱼ.

`apportion` solves that roughly, with a U of few columns. No bound rests on its accuracy: `tighten`
scales whatever shares it is given until a Cholesky factorisation proves G − D positive definite.
"""

import math

import numpy as np

from modelsieve.stats import lapack
from modelsieve.stats.fitters.gaussian.bounds import Node
from modelsieve.stats.kernel import Floats, lean

PRIMAL_ROWS = 4
"""The primal solution is held as b and three columns of U."""

_SWEEPS = 20
_OVER_RELAXATION = 1.5
_LEAST_SHARE = 0.05
"""Every column gets this much besides, since its z will differ in the node's descendants."""


@lean()
def apportion_flops(m: int) -> float:
    return _SWEEPS * PRIMAL_ROWS * m * (m + 60.0)


@lean(allocates=True)
def apportion(node: Node) -> None:
    """Set each column's `share`, by coordinate descent from the `primal` that the node inherited.

    Given the others, the best (bⱼ, |uⱼ|) lies along the leading eigenvector of a 2 × 2 matrix.
    """
    m, price, gram, primal = node.state.free, node.state.price, node.gram, node.primal
    pull = np.empty(PRIMAL_ROWS)
    for j in range(1, m + 1):
        for k in range(1, PRIMAL_ROWS):
            primal[k, j] += 0.03 * math.sqrt(price / gram[j, j]) * _nudge(j + k * m)
    for _ in range(_SWEEPS):
        for j in range(1, m + 1):
            g, on_u = gram[j, j], 0.0
            for k in range(PRIMAL_ROWS):
                others = -g * primal[k, j]
                for i in range(m + 1):
                    others += gram[j, i] * primal[k, i]
                pull[k] = -others if k else gram[0, j] - others
                on_u += others**2 if k else 0.0
            on_b = pull[0] ** 2
            half_trace, product = ((on_b + on_u) / g - price) / 2, price * on_u / g
            root = math.sqrt(half_trace**2 + product)
            eigenvalue = half_trace + root if half_trace > 0 else product / (root - half_trace)
            length = 1 / (on_b / (eigenvalue + price) ** 2 + on_u / eigenvalue**2)
            if not 0 < length < math.inf:
                continue
            for k in range(PRIMAL_ROWS):
                best = length * pull[k] / (eigenvalue if k else eigenvalue + price)
                primal[k, j] += _OVER_RELAXATION * (best - primal[k, j])
            share = (g - eigenvalue / length) * node.inverse[j, j]
            node.share[j] = min(share, 1.0) if share > 0 else 0.0


@lean()
def tighten_flops(m: int) -> float:
    return m * m * (m / 3 + 20.0)


@lean(allocates=True)
def tighten(node: Node, trial: Floats) -> None:
    """Make D as large a multiple of share / diag(G⁻¹) as G allows. It is valid in any descendant.

    Power iteration suggests the multiple, and a factorisation of G − D in `trial` proves it.
    """
    m, direction = node.state.free, node.direction
    scale, scaled, trace = np.zeros(m + 1), np.empty(m + 1), 0.0
    for j in range(1, m + 1):
        trace += node.share[j] + _LEAST_SHARE
        scale[j] = math.sqrt((node.share[j] + _LEAST_SHARE) / node.inverse[j, j])
        direction[j] += 0.01 * _nudge(j)
    eigenvalue = 1.0
    for _ in range(8 + m // 20):
        for j in range(m + 1):
            scaled[j] = scale[j] * direction[j]
        squares = 0.0
        for j in range(1, m + 1):
            total = 0.0
            for i in range(m + 1):
                total += node.inverse[j, i] * scaled[i]
            direction[j] = total * scale[j]
            squares += direction[j] ** 2
        eigenvalue = math.sqrt(squares)
        for j in range(1, m + 1):
            direction[j] /= eigenvalue
    node.state.tightened_at, margin = m, 0.025
    if not eigenvalue > _LEAST_SHARE:
        eigenvalue = _LEAST_SHARE
    while True:
        eigenvalue *= 1 + margin
        for j in range(1, m + 1):
            node.diagonal[j] = scale[j] ** 2 / eigenvalue
            for i in range(j):
                trial[j - 1, i] = node.gram[j, i + 1]
            trial[j - 1, j - 1] -= node.diagonal[j]
        # No eigenvalue is larger than their sum.
        if eigenvalue > trace + 1 or lapack.cholesky(trial, m):
            return
        margin *= 2


@lean()
def _nudge(j: int) -> float:
    """Return an irregular number, so that no iteration starts orthogonal to its goal."""
    return j * j * 0.618034 % 1 - 0.5
