"""What a node of a likelihood's tree knows about the least deviance of the models below it.

That is the deviance of its largest model, with every term that is in or free. The node never fits
it. It holds a quadratic approximation, made at some earlier point η with any positive weights W:

    deviance(η + δ) ≈ deviance(η) − 2uᵀδ + δᵀWδ,    where u is the rows' scores.

As in least squares, dropping a column is a rank-one update of (XᵀWX)⁻¹, and gives the quadratic's
new minimum `point` with its `predicted` deviance. That is enough to choose where to branch.

Only pruning needs proof. At that minimum u − Wδ is orthogonal to the model's columns, and so is a
feasible point of the dual problem. Each row's curvature w falls no faster than exp(−M·|δ|) along
its η (Bach, 2010), which bounds its conjugate. With ρ = W/w and s = M·ρ·|δ| ≤ 1 in every row,

    least deviance ≥ predicted − Σ Wδ²·(ρ·(1 + s/3 + 2s²/3) − 1).

This takes one product with the columns, and no logarithm. If it is too weak, the quadratic is made
again at the new point, where δ is far smaller.

A tall table needs not even that. About a fit whose rows' η have standard errors of at most L, a
move of δᵀWδ = R² changes no η by more than LR. So the deviance rises by 2(LR − 1 + exp(−LR))/L² or
more, which is nearly R².

Both need the family's `falling_rates` M. Without them a node is bounded as any likelihood can be:
its largest model is fitted, and dropping a term never lowers the deviance.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from modelsieve.stats import tiled
from modelsieve.stats.families.compiled import Loss, call_falling_rates
from modelsieve.stats.fitters.likelihood import levels
from modelsieve.stats.fitters.likelihood.newton import Work, subtract_coupling
from modelsieve.stats.fitters.likelihood.observations import Observations
from modelsieve.stats.kernel import Floats, Ints, lean

_LEAST_WEIGHT = 1e-8
"""Keeps XᵀWX invertible under separation."""
_FEASIBLE = 3e-8
"""A row that is separated has no curvature left, and may miss dual feasibility by so much."""

STATE = np.dtype(
    [
        ("size", np.int64),  # columns of the largest model
        ("rank", np.int64),  # of the terms that are in
        ("trusted", np.int64),  # whether the inverse is accurate enough to update and bound by
        ("eta_at", np.int64),  # the depth that holds this node's η and ρ
        ("weights_at", np.int64),  # and its W
        ("dropped", np.int64),  # columns that have left since then
        ("proven", np.float64),  # no model below has a smaller deviance
        ("predicted", np.float64),
        ("distance", np.float64),  # about δᵀWδ
        ("tried", np.int64),  # whether `proven` already has this point's bound
        ("reach", np.float64),  # L, if the quadratic is about a fit; else infinite
        ("total_weight", np.float64),
        ("staleness", np.float64),  # how far W is from w: the weighted mean of (ρ − 1)²
        ("theta", np.float64),  # the family's next θ
        ("theta_gain", np.float64),  # and what that step promises
    ]
)


class Nodes(NamedTuple):
    """By depth. Each slot of a node has a column, and the term that `owns` it while it is free.

    A node reads the rows' `eta`, `ratio` ρ and `weights` W of whichever ancestor last wrote them.
    A large factor's `targets` go with η.
    """

    state: Any
    columns: Ints
    owner: Ints
    point: Floats
    inverse: Floats
    eta: Floats
    ratio: Floats
    weights: Floats
    targets: Floats


@lean()
def drop(nodes: Nodes, depth: int, slot: int, pivot_row: Floats) -> None:
    """Hold a coefficient at zero. The last column takes its slot."""
    state, inverse, point = nodes.state[depth], nodes.inverse, nodes.point
    last, pivot, amount = state.size - 1, inverse[depth, slot, slot], point[depth, slot]
    for j in range(last + 1):
        pivot_row[j] = inverse[depth, slot, j]
    for j in range(last + 1):
        inverse[depth, slot, j] = inverse[depth, last, j]
    for j in range(last):
        inverse[depth, j, slot] = inverse[depth, j, last]
    pivot_row[slot], point[depth, slot] = pivot_row[last], point[depth, last]
    nodes.columns[depth, slot] = nodes.columns[depth, last]
    nodes.owner[depth, slot] = nodes.owner[depth, last]
    for j in range(last):
        share = pivot_row[j] / pivot
        point[depth, j] -= share * amount
        for i in range(last):
            inverse[depth, j, i] -= share * pivot_row[i]
    state.predicted += amount**2 / pivot
    state.distance += amount**2 / pivot
    state.size, state.dropped, state.tried = last, state.dropped + 1, 0


@lean()
def bound_by_reach(state: Any) -> float:
    """Return a deviance that no model below can beat, without reading a row."""
    move = state.reach * math.sqrt(state.distance)
    rise = 2 * (move + math.expm1(-move)) / state.reach**2
    return float(state.predicted - state.distance + rise)


@lean(allocates=True)
def measure_reach(rows: Observations, nodes: Nodes, depth: int, work: Work) -> None:
    """Find L for a quadratic just made at a fit. The bound needs M = 1, W = w and no θ."""
    state = nodes.state[depth]
    if not rows.kernels.falling_rates or rows.has_theta:
        return
    call_falling_rates(rows.kernels.falling_rates, (rows.targets, work.eta, work.trial))
    columns, weights = nodes.columns[depth, : state.size], nodes.weights[depth]
    levels.variances(rows, rows.x, columns, weights, work.root, work.levels, work.move)
    largest = floored = rate = 0.0
    for i in range(len(rows.offset)):
        largest, rate = max(largest, work.move[i]), max(rate, work.trial[i])
        floored += (nodes.weights[depth, i] - work.curvature[i]) * work.move[i]
    if rate <= 1 and floored < 1e-9:
        state.reach = math.sqrt(largest)


@lean()
def predict(rows: Observations, nodes: Nodes, depth: int, work: Work) -> None:
    """Write η at the node's point."""
    state = nodes.state[depth]
    levels.predict(
        rows, rows.x, nodes.columns[depth, : state.size], nodes.point[depth],
        nodes.weights[state.weights_at], nodes.targets[state.eta_at], work.levels, work.eta,
    )  # fmt: skip


@lean()
def dual_bound(rows: Observations, nodes: Nodes, depth: int, work: Work) -> float:
    """Return a deviance that no model below can beat, or −∞. `work` has η at the node's point."""
    state = nodes.state[depth]
    eta, ratio = nodes.eta[state.eta_at], nodes.ratio[state.eta_at]
    weights, feasible = nodes.weights[state.weights_at], _FEASIBLE * rows.unit
    target, rates = work.eta, work.trial
    call_falling_rates(rows.kernels.falling_rates, (rows.targets, eta, rates))
    gap, outside = 0.0, 0
    for i in range(len(eta)):
        own, fails = _gap(target[i] - eta[i], weights[i], ratio[i], rates[i], feasible)
        gap, outside = gap + own, outside + fails
    if outside:
        return -np.inf
    if not rows.has_theta:
        return float(state.predicted - gap)
    # The bound holds at one θ. Another could do better only by about what Newton's method
    # promises in θ, as long as that is little and the means are nearly the model's own.
    if state.dropped or state.distance + state.theta_gain > rows.unit:
        return -np.inf
    return float(state.predicted - gap - state.distance - 3 * state.theta_gain)


@lean()
def _gap(
    delta: float, weight: float, ratio: float, rate: float, feasible: float
) -> tuple[float, bool]:
    """Return one row's part of the sum, and whether the bound fails there."""
    s, residual = rate * ratio * abs(delta), weight * abs(delta)
    excess = ratio * (1 + s * (1 / 3 + s * (2 / 3))) - 1
    return residual * abs(delta) * excess if s <= 1 else 0.0, (not s <= 1) & (residual > feasible)


@lean()
def reweigh(rows: Observations, nodes: Nodes, depth: int, work: Work) -> float:
    """Take the curvatures in `work` as W, and invert. Return the largest variance inflation."""
    state, weights, root = nodes.state[depth], nodes.weights[depth], work.root
    size, inverse, least, total = state.size, nodes.inverse[depth], _LEAST_WEIGHT * rows.unit, 0.0
    for i in range(len(rows.offset)):
        weights[i] = work.curvature[i] if work.curvature[i] > least else least
        total += weights[i]
    state.weights_at, state.total_weight = depth, total
    levels.gram(rows, rows.x, nodes.columns[depth, :size], weights, work.levels, root)
    subtract_coupling(rows, rows.x, nodes.columns[depth, :size], work.eta, root)
    for j in range(size):
        work.step[j] = root[j, j]
    tiled.inverse_root(root, size)
    inflation = 0.0
    for j in range(size):
        for i in range(size):
            inverse[j, i] = 0.0
        for k in range(j, size):
            for i in range(k + 1):
                inverse[j, i] += root[k, j] * root[k, i]
        work.step[j] *= inverse[j, j]
        inflation = max(inflation, work.step[j])
    return inflation


@lean()
def recentre(rows: Observations, nodes: Nodes, depth: int, value: Loss, work: Work) -> None:
    """Make the quadratic again at the node's point, whose rows are in `work`, and minimise it."""
    state, inverse, size = nodes.state[depth], nodes.inverse, nodes.state[depth].size
    eta, ratio, weights = nodes.eta[depth], nodes.ratio[depth], nodes.weights[state.weights_at]
    staleness = 0.0
    for i in range(len(rows.offset)):
        eta[i], ratio[i] = work.eta[i], weights[i] / work.curvature[i]
        staleness += weights[i] * (ratio[i] - 1) ** 2 if ratio[i] < 10 else 81 * weights[i]
    columns, room = nodes.columns[depth, :size], work.levels
    decrement = levels.correlate(rows, rows.x, columns, weights, work.score, room, work.gradient)
    levels.after_step(rows, weights, work.eta, room, nodes.targets[depth])
    for j in range(size):
        step = 0.0
        for i in range(size):
            step += inverse[depth, j, i] * work.gradient[i]
        nodes.point[depth, j] += step
        decrement += step * work.gradient[j]
    state.eta_at, state.dropped, state.tried, state.reach = depth, 0, 0, np.inf
    state.predicted, state.distance = value.deviance - decrement, decrement
    state.staleness = staleness / state.total_weight
    state.theta, state.theta_gain = value.next_theta, value.gain
