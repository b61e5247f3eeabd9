"""Visiting one node of a likelihood's tree. See `search.tree` and `bounds` first.

A node's loss is its largest model's misfit, with the penalty of its smallest. Taking a term in
costs nothing to compute, and leaving one out an update of the quadratic. The rows are read only
when the quadratic says that a proof would prune, or has drifted too far to be believed.
"""

import math
from typing import NamedTuple

from modelsieve.stats.families.compiled import Loss
from modelsieve.stats.fitters.gaussian.basis import ZERO, Columns, empty_basis
from modelsieve.stats.fitters.likelihood import bounds, newton
from modelsieve.stats.fitters.likelihood.bounds import Nodes
from modelsieve.stats.fitters.likelihood.misfit import Misfit, misfit
from modelsieve.stats.fitters.likelihood.newton import Work
from modelsieve.stats.fitters.likelihood.observations import Observations, evaluate
from modelsieve.stats.kernel import Floats, Ints, lean
from modelsieve.stats.search.tree import FREE, IN, OUT, Action, Verdict

_NONE, _REDUNDANT = -1, -2
_TRUSTED_INFLATION, _FREE_INFLATION = 1e10, 1e6
_MOST_DRIFT = 0.015
"""The mean squared move in η after which a node that will branch makes its quadratic again."""
_MOST_STALENESS = 0.1
_ATTEMPTS_TO_PRUNE, _ATTEMPTS_TO_CONVERGE = 4, 10
_TALL_CELLS = 200_000


class Search(NamedTuple):
    """The problem, its penalty as in `Penalty`, the open nodes, and room for one fit."""

    rows: Observations
    sample: Columns
    scale: Misfit
    by_rank: Floats
    by_terms: Floats
    nodes: Nodes
    work: Work


@lean()
def visit(search: Search, depth: int, status: Ints, ceiling: float) -> tuple[Verdict, float]:
    rows, nodes, scale = search.rows, search.nodes, search.scale
    state, terms_in, terms_free, culprit, flops = nodes.state[depth], 0, 0, _NONE, 2000.0
    for term in range(len(status)):
        terms_in += status[term] == IN
        terms_free += status[term] == FREE
    inherits = state.trusted != 0
    if inherits:
        flops += _catch_up(nodes, depth, status, search.work.step)
    else:
        culprit = _rebuild(search, depth, status)
        flops += _rebuilding(rows, state.size)
    if culprit == _REDUNDANT:
        return _pruned(), flops

    charge = _least_charge(search, state.rank, terms_in, terms_in + terms_free)
    one_more = _least_charge(search, state.rank + 1, terms_in + 1, terms_in + terms_free)
    if charge == math.inf:
        return _pruned(), flops
    if inherits:
        spent, sound = _prove(search, depth, ceiling - charge, ceiling - one_more, terms_free == 0)
        flops += spent
        if not sound and misfit(scale, state.proven) + charge <= ceiling:
            culprit = _rebuild(search, depth, status)
            flops += _rebuilding(rows, state.size)
    least = misfit(scale, state.proven)
    if least + charge > ceiling or culprit == _REDUNDANT:
        return _pruned(), flops
    if not terms_free:
        return Verdict(Action.LEAF, least + charge, state.rank, ZERO, FREE), flops
    if culprit != _NONE:
        return Verdict(Action.BRANCH, least + charge, ZERO, culprit, IN), flops

    term, rise, width = _strongest(nodes, depth, search.work.step)
    with_term = _least_charge(search, state.rank + width, terms_in + 1, terms_in + terms_free)
    if with_term == math.inf or least + with_term > ceiling:
        status[term] = OUT
        return Verdict(Action.NARROWED, least + charge, ZERO, ZERO, FREE), flops
    gain = misfit(scale, state.predicted + rise) - misfit(scale, state.predicted)
    first = IN if gain > with_term - charge else OUT
    return Verdict(Action.BRANCH, least + charge, ZERO, term, first), flops


@lean()
def copy_node(search: Search, depth: int) -> None:
    nodes, child = search.nodes, depth + 1
    nodes.state[child] = nodes.state[depth]
    size = nodes.state[depth].size if nodes.state[depth].trusted else 0
    for j in range(size):
        nodes.columns[child, j] = nodes.columns[depth, j]
        nodes.owner[child, j] = nodes.owner[depth, j]
        nodes.point[child, j] = nodes.point[depth, j]
        for i in range(size):
            nodes.inverse[child, j, i] = nodes.inverse[depth, j, i]


@lean()
def _pruned() -> Verdict:
    return Verdict(Action.PRUNE, math.inf, ZERO, ZERO, FREE)


@lean()
def _catch_up(nodes: Nodes, depth: int, status: Ints, pivot_row: Floats) -> float:
    """Settle the columns of the terms that are no longer free. Return the flops."""
    state, flops = nodes.state[depth], 0.0
    for slot in range(state.size - 1, 0, -1):
        term = nodes.owner[depth, slot]
        if term != _NONE and status[term] == IN:
            nodes.owner[depth, slot] = _NONE
            state.rank += 1
        elif term != _NONE and status[term] == OUT:
            flops += 3 * state.size**2
            bounds.drop(nodes, depth, slot, pivot_row)
    return flops


@lean()
def _least_charge(search: Search, rank: int, fewest: int, most: int) -> float:
    """The penalty of this rank, with any number of terms in that range."""
    least = math.inf
    for terms in range(fewest, min(most + 1, len(search.by_terms))):
        least = min(least, search.by_terms[terms])
    return least + search.by_rank[rank] if rank < len(search.by_rank) else math.inf


@lean()
def _prove(
    search: Search, depth: int, room: float, room_for_more: float, is_leaf: bool
) -> tuple[float, bool]:
    """Raise the proven deviance past the `room` that it has, if the quadratic says that it can.

    Failing that, raise it past the room that one more column would leave or, at a leaf, to the
    model's own deviance. Return the flops, and false if only a fresh fit will do.
    """
    rows, nodes, work, scale = search.rows, search.nodes, search.work, search.scale
    state, n, flops = nodes.state[depth], len(rows.offset), 0.0
    if state.reach < math.inf:
        state.proven = max(state.proven, bounds.bound_by_reach(state))
        # Many more nodes cost less than one pass over so many rows.
        if not is_leaf and state.reach**2 * state.distance < 1:
            return flops, True
    for attempt in range(_ATTEMPTS_TO_CONVERGE if is_leaf else _ATTEMPTS_TO_PRUNE):
        predicted, proven = misfit(scale, state.predicted), misfit(scale, state.proven)
        goal = room if predicted > room else room_for_more
        would_prune = proven <= goal < predicted
        drifted = state.distance > _MOST_DRIFT * state.total_weight and predicted <= room_for_more
        if proven > room or not (would_prune or drifted or is_leaf):
            return flops, True
        if not rows.kernels.falling_rates:
            return flops, False

        bounds.predict(rows, nodes, depth, work)
        flops += n * (0.7 * state.size + 5)
        negligible = 10 * newton.tolerance(rows, state.predicted)
        converged = is_leaf and state.distance < negligible
        if (would_prune or converged) and not state.tried:
            bound = bounds.dual_bound(rows, nodes, depth, work)
            state.proven, state.tried = max(state.proven, bound), 1
            if would_prune and misfit(scale, state.proven) > goal:
                return flops, True
            if converged and bound > state.predicted - negligible:
                state.proven = state.predicted
                return flops, True

        value = evaluate(rows, state.theta, work.eta, work.score, work.curvature)
        flops += n * (0.7 * state.size + 30)
        if not value.deviance < state.predicted + 2 * state.distance + rows.unit:
            return flops, False
        is_stale = state.staleness > _MOST_STALENESS
        if (attempt == 2 and (is_stale or not is_leaf)) or (drifted and is_stale):
            flops += n * state.size**2 / 4 + 2 * state.size**3
            if bounds.reweigh(rows, nodes, depth, work) > _TRUSTED_INFLATION:
                return flops, False
        bounds.recentre(rows, nodes, depth, value, work)
    return flops, not is_leaf and misfit(scale, state.predicted - state.distance) <= room


@lean()
def _strongest(nodes: Nodes, depth: int, rises: Floats) -> tuple[int, float, int]:
    """Return the free term whose leaving seems to cost most a column, with that cost and width.

    The correlations among a term's own columns are ignored.
    """
    size, owner = nodes.state[depth].size, nodes.owner
    best, best_rise, best_width = ZERO, -1.0, ZERO + 1
    for slot in range(size):
        rises[slot] = nodes.point[depth, slot] ** 2 / nodes.inverse[depth, slot, slot]
    for slot in range(size):
        term = owner[depth, slot]
        if term != _NONE and (best_rise < 0 or rises[slot] * best_width > best_rise):
            rise, width = 0.0, ZERO
            for other in range(size):
                rise += rises[other] if owner[depth, other] == term else 0.0
                width += owner[depth, other] == term
            if best_rise < 0 or rise * best_width > best_rise * width:
                best, best_rise, best_width = term, rise, width
    return best, best_rise, best_width


@lean()
def _rebuilding(rows: Observations, size: int) -> float:
    return len(rows.offset) * (size + 16.0) ** 2 + 6 * size**3


@lean(allocates=True)
def _rebuild(search: Search, depth: int, status: Ints) -> int:
    """Fit the node's largest model, and make the quadratic there.

    Return a free term that is aliased, nearly collinear or separated, if there is one. Updates
    would lose their digits on it, so the node branches on it first.
    """
    rows, sample, nodes, work = search.rows, search.sample, search.nodes, search.work
    state, owner, starts = nodes.state[depth], nodes.owner[depth], sample.starts
    basis = empty_basis(sample, len(sample.factor))
    rank = newton.extend(sample, ZERO, ZERO + 1, basis, ZERO)
    for term in range(len(status)):
        if status[term] == IN:
            before, rank = rank, newton.extend(sample, starts[term], starts[term + 1], basis, rank)
            if rank == before and not sample.needed[term]:
                return _REDUNDANT
    size, culprit, any_free = rank, _NONE, _NONE
    for slot in range(rank):
        owner[slot] = _NONE
    for term in range(len(status)):
        if status[term] == FREE:
            before, size = size, newton.extend(sample, starts[term], starts[term + 1], basis, size)
            any_free = term
            for slot in range(before, size):
                owner[slot] = term
            if size - before < starts[term + 1] - starts[term] and culprit == _NONE:
                culprit = term

    span = newton.span_of(rows, sample, basis, size)
    value = newton.minimise(rows, span, _start(search, depth), work)
    newton.amounts_of(span, basis, work.beta, nodes.point[depth])
    for slot in range(size):
        nodes.columns[depth, slot] = basis.pivots[slot]
    state.size, state.rank, state.proven, state.trusted = size, rank, value.deviance, 0
    if any_free == _NONE:
        return _NONE
    inflation = bounds.reweigh(rows, nodes, depth, work)
    state.trusted = culprit == _NONE and inflation < _TRUSTED_INFLATION
    most = _FREE_INFLATION if state.trusted else 0.0
    for slot in range(rank, size if culprit == _NONE else 0):
        if work.step[slot] > most:
            most, culprit = work.step[slot], owner[slot]
    bounds.recentre(rows, nodes, depth, value, work)
    if culprit != _NONE or not state.trusted:
        state.trusted = 0
        return any_free if culprit == _NONE else culprit
    if len(rows.offset) * size > _TALL_CELLS:
        bounds.measure_reach(rows, nodes, depth, work)
    return _NONE


@lean()
def _start(search: Search, depth: int) -> Loss:
    """Start from the last η that an ancestor reached, if it is of use, and else afresh."""
    rows, work, state = search.rows, search.work, search.nodes.state[depth]
    if state.theta:
        for i in range(len(rows.offset)):
            work.eta[i] = search.nodes.eta[state.eta_at, i]
        value = evaluate(rows, state.theta, work.eta, work.score, work.curvature)
        if not newton.has_faint_rows(rows, work):
            return value
    return newton.start_afresh(rows, work)
