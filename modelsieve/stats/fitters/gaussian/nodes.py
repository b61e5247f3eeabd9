"""Visiting one node of the least-squares tree. See `search.tree` and `bounds` first.

A visit brings the node's matrices up to date with its terms' statuses. It then bounds the RSS of
the models that take r more columns, for each r. If no r gets under the cutoff the node is pruned.
Otherwise the room under the cutoff shows which columns must stay or leave, and failing that it
branches on the column that does the most work.
"""

import math
from typing import NamedTuple

from modelsieve.stats.fitters.gaussian.basis import ZERO, Columns
from modelsieve.stats.fitters.gaussian.bounds import Node, relax, settle, sort_falling
from modelsieve.stats.fitters.gaussian.diagonal import (
    apportion,
    apportion_flops,
    tighten,
    tighten_flops,
)
from modelsieve.stats.fitters.gaussian.rebuild import rebuild
from modelsieve.stats.kernel import Floats, Ints, lean
from modelsieve.stats.search.tree import FREE, IN, OUT, Action, Verdict

PERFECT_LOSS = 1e-290
"""A perfect fit's loss is this for each coefficient, so that the smallest such model wins."""

_PAYBACK = 2.0
"""A node gets a better D once the work below it has cost so many times more than that would."""


class Loss(NamedTuple):
    """A model's Loss is RSS · `by_rank[rank]` · `by_terms[terms]` + `charge` · rank.

    It is infinite beyond the tables.

    Every closed-form criterion ranks models as such a loss does.
    """

    by_rank: Floats
    by_terms: Floats
    charge: float


class Scratch(NamedTuple):
    """Scratch is room for one visit. The sorted arrays fall from slot 1; `multiplier` is by r."""

    gain: Floats
    sorted_gain: Floats
    rise: Floats
    sorted_rise: Floats
    multiplier: Floats
    slope: Floats
    threshold: Floats
    pivot_row: Floats
    term_gain: Floats
    term_width: Floats
    trial: Floats


class Nodes(NamedTuple):
    """Nodes holds the problem, and a `stack`: a `Node` whose arrays have an axis for the depth.

    Where memory is short, all but the `state` have fewer levels than depths, and wrap around. A
    node that is overwritten is computed afresh. `clock[0]` adds up the flops.
    """

    columns: Columns
    loss: Loss
    widest_term: int
    stack: Node
    scratch: Scratch
    clock: Floats


class _Room(NamedTuple):
    """A _Room says what the bounds leave open under the cutoff.

    The best bound is `lowest`, with `count` more columns and that `rss`.

    A column must leave if its gain is below `gain_to_enter`, and must stay if its gain is above
    `gain_to_stay` or its rise above `rise_to_stay`.
    """

    lowest: float
    count: int  # type: ignore[assignment]
    rss: float
    gain_to_enter: float
    gain_to_stay: float
    rise_to_stay: float


@lean()
def visit(nodes: Nodes, depth: int, status: Ints, cutoff: float) -> tuple[Verdict, float]:
    """Judge the node at this depth, and return the verdict and the flops that it took."""
    stack, level = nodes.stack, depth % len(nodes.stack.gram)
    node = Node(
        gram=stack.gram[level],
        inverse=stack.inverse[level],
        owner=stack.owner[level],
        diagonal=stack.diagonal[level],
        point=stack.point[level],
        share=stack.share[level],
        primal=stack.primal[level],
        direction=stack.direction[level],
        lower_bound=stack.lower_bound[level],
        state=stack.state[depth],
    )
    node.state.credit += nodes.clock[0] - node.state.seen_at
    verdict, flops = _judge(nodes, node, status, cutoff)
    nodes.clock[0] += flops
    node.state.seen_at = nodes.clock[0]
    return verdict, flops


@lean()
def _judge(nodes: Nodes, node: Node, status: Ints, cutoff: float) -> tuple[Verdict, float]:
    loss, scratch = nodes.loss, nodes.scratch
    state, terms_in, terms_free, culprit = node.state, ZERO, ZERO, ZERO
    for term in range(len(status)):
        terms_in += status[term] == IN
        terms_free += status[term] == FREE

    is_fresh = not state.trusted
    if state.trusted:
        flops = _catch_up(node, status, scratch.pivot_row)
    else:
        redundant, culprit = rebuild(nodes.columns, status, node)
        flops = 6.0 * (state.rank + state.free) ** 2 * (nodes.columns.factor.shape[1] + 30) + 4000
        if redundant:
            return _pruned(), flops
        step = loss.by_rank[min(2, len(loss.by_rank) - 1)] / loss.by_rank[1]
        state.price, state.credit = -node.inverse[0, 0] * (step - 1) + loss.charge, flops
    m, rank = state.free, state.rank
    if rank >= len(loss.by_rank) or terms_in >= len(loss.by_terms):
        return _pruned(), flops

    if not terms_free:
        value = _least_loss(nodes, node.gram[0, 0], rank, terms_in, terms_free)
        return Verdict(Action.LEAF, value, rank, ZERO, FREE), flops
    if not state.trusted:
        value = _least_loss(nodes, -node.inverse[0, 0], rank, terms_in, terms_free)
        return Verdict(Action.BRANCH, value, rank, culprit, IN), flops

    # A fresh node's price is only a guess, so its first D gives the columns equal shares.
    worth_it = _PAYBACK * (apportion_flops(m) + tighten_flops(m))
    reshaping = state.credit > worth_it and not is_fresh
    if reshaping:
        apportion(node)
        flops, state.credit = flops + apportion_flops(m), state.credit / 8
    if reshaping or m <= state.tightened_at - max(m // 9, 4):
        tighten(node, scratch.trial)
        flops += tighten_flops(m)
    flops += 12 * m * m + 2000
    _multipliers(loss, node, terms_in, terms_free, nodes.widest_term, scratch.multiplier)
    base = _gains_and_rises(node, scratch, m > terms_free)
    room = _room_under(cutoff, base, node, loss.charge, scratch)
    if room.lowest == math.inf:
        return _pruned(), flops
    _reprice(node, room, loss.charge, scratch)
    verdict = _narrow_or_branch(nodes, node, status, room)
    if verdict.action == Action.BRANCH and state.credit > worth_it:
        return Verdict(Action.NARROWED, room.lowest, ZERO, ZERO, FREE), flops
    return verdict, flops


@lean()
def copy_node(nodes: Nodes, depth: int) -> None:
    """Copy the node at this depth to the next."""
    stack, state, levels = nodes.stack, nodes.stack.state[depth], len(nodes.stack.gram)
    stack.state[depth + 1] = state
    stack.state[depth + 1].credit = 0.0
    if depth + 1 >= levels:
        stack.state[depth + 1 - levels].trusted = 0
    parent, child = depth % levels, (depth + 1) % levels
    slots = state.free + 1 if state.trusted else 0
    for j in range(slots):
        stack.owner[child, j] = stack.owner[parent, j]
        stack.diagonal[child, j] = stack.diagonal[parent, j]
        stack.point[child, j] = stack.point[parent, j]
        stack.share[child, j] = stack.share[parent, j]
        stack.direction[child, j] = stack.direction[parent, j]
        stack.lower_bound[child, state.rank + j] = stack.lower_bound[parent, state.rank + j]
        for k in range(stack.primal.shape[1]):
            stack.primal[child, k, j] = stack.primal[parent, k, j]
        for i in range(slots):
            stack.gram[child, j, i] = stack.gram[parent, j, i]
        for i in range(slots):
            stack.inverse[child, j, i] = stack.inverse[parent, j, i]


@lean()
def _pruned() -> Verdict:
    return Verdict(Action.PRUNE, math.inf, ZERO, ZERO, FREE)


@lean()
def _catch_up(node: Node, status: Ints, pivot_row: Floats) -> float:
    """Settle the columns of the terms that are no longer free. Return the flops."""
    flops = 0.0
    for slot in range(node.state.free, 0, -1):
        side = status[node.owner[slot]]
        if side != FREE:
            flops += node.state.free**2 + 200
            settle(node, slot, node.gram if side == IN else node.inverse, pivot_row)
            node.state.rank += side == IN
    return flops


@lean()
def _least_loss(nodes: Nodes, rss: float, rank: int, terms_in: int, terms_free: int) -> float:
    """Return the least loss of a model with this RSS and rank, and any of the free terms."""
    loss, multiplier = nodes.loss, math.inf
    for terms in range(terms_in, min(terms_in + terms_free + 1, len(loss.by_terms))):
        multiplier = min(multiplier, loss.by_rank[rank] * loss.by_terms[terms])
    if multiplier < math.inf and rss <= nodes.columns.aliased[-1] ** 2:
        return PERFECT_LOSS * rank
    return math.inf if multiplier == math.inf else rss * multiplier + loss.charge * rank


@lean()
def _multipliers(
    loss: Loss, node: Node, terms_in: int, terms_free: int, widest_term: int, multiplier: Floats
) -> None:
    """Write the least multiplier of the RSS of a model with r more columns, for each r."""
    m, rank = node.state.free, node.state.rank
    for r in range(m + 1):
        least = math.inf
        if rank + r < len(loss.by_rank):
            fewest = r
            if widest_term > 1:
                fewest = max((r + widest_term - 1) // widest_term, r - (m - terms_free))
            for more in range(fewest, min(r, terms_free, len(loss.by_terms) - 1 - terms_in) + 1):
                least = min(least, loss.by_terms[terms_in + more])
            least *= loss.by_rank[rank + r]
        multiplier[r] = least
    multiplier[m + 1] = math.inf


@lean()
def _gains_and_rises(node: Node, scratch: Scratch, has_wide_terms: bool) -> float:
    """Write each column's gain and rise, also in falling order, and return the base."""
    m, owner, gain = node.state.free, node.owner, scratch.gain
    for j in range(1, m + 1):
        scratch.rise[j] = node.inverse[0, j] ** 2 / node.inverse[j, j]
    base = relax(node, gain, scratch.slope, scratch.threshold)
    if has_wide_terms:
        # A term's columns move together, so they may as well share its gain equally.
        total, width = scratch.term_gain, scratch.term_width
        for j in range(1, m + 1):
            total[owner[j]] = width[owner[j]] = 0.0
        for j in range(1, m + 1):
            total[owner[j]] += gain[j]
            width[owner[j]] += 1
        for j in range(1, m + 1):
            gain[j] = total[owner[j]] / width[owner[j]]
    sort_falling(gain, m, scratch.sorted_gain)
    sort_falling(scratch.rise, m, scratch.sorted_rise)
    return base


@lean()
def _room_under(cutoff: float, base: float, node: Node, charge: float, scratch: Scratch) -> _Room:
    """Bound the models of each size, and find which columns the cutoff would settle."""
    m, rank, least_rss = node.state.free, node.state.rank, -node.inverse[0, 0]
    gains, rises, multiplier = scratch.sorted_gain, scratch.sorted_rise, scratch.multiplier
    lowest, count, best_rss, relaxed = math.inf, ZERO, 0.0, base
    gain_to_enter, gain_to_stay, rise_to_stay = math.inf, -1.0, -1.0
    for r in range(m + 1):
        if r:
            relaxed -= gains[r]
        # Keeping r columns drops one whose rise is at least the next largest.
        rss = max(relaxed, least_rss + rises[r + 1], node.lower_bound[rank + r])
        node.lower_bound[rank + r] = rss
        value = rss * multiplier[r] + charge * (rank + r)
        if value < math.inf and value <= cutoff:
            if value < lowest:
                lowest, count, best_rss = value, r, rss
            most_rss = (cutoff - charge * (rank + r)) / multiplier[r]
            if r > 0:
                gain_to_enter = min(gain_to_enter, gains[r] - (most_rss - relaxed))
            if r < m:
                gain_to_stay = max(gain_to_stay, gains[r + 1] + (most_rss - relaxed))
                rise_to_stay = max(rise_to_stay, most_rss - least_rss)
    return _Room(lowest, count, best_rss, gain_to_enter, gain_to_stay, rise_to_stay)


@lean()
def _reprice(node: Node, room: _Room, charge: float, scratch: Scratch) -> None:
    """Set the price of a column: the criterion's slope, unless a limit on size raises it."""
    r, gains, multiplier = room.count, scratch.sorted_gain, scratch.multiplier
    if multiplier[r + 1] < math.inf:
        slope = room.rss * (1 - multiplier[r] / multiplier[r + 1]) + charge / multiplier[r]
        node.state.price = max(slope, 0.0)
    elif r < node.state.free:
        node.state.price = (node.state.price + (gains[r + 1] + gains[max(r, 1)]) / 2) / 2


@lean()
def _narrow_or_branch(nodes: Nodes, node: Node, status: Ints, room: _Room) -> Verdict:
    """Settle every term that the room forces, or else choose the term to branch on."""
    gain, rise, narrowed = nodes.scratch.gain, nodes.scratch.rise, False
    strongest, most_work = ZERO, -1.0
    for j in range(1, node.state.free + 1):
        term = node.owner[j]
        stays = gain[j] > room.gain_to_stay or rise[j] > room.rise_to_stay
        leaves = gain[j] < room.gain_to_enter
        if (stays and status[term] == OUT) or (leaves and (stays or status[term] == IN)):
            return _pruned()
        if stays or leaves:
            status[term], narrowed = IN if stays else OUT, True
        # The column that does the most work in the relaxed fit moves the bound the most.
        work = node.point[j] ** 2 * node.gram[j, j] + 1e-6 * rise[j]
        if work > most_work:
            strongest, most_work = j, work
    if narrowed:
        return Verdict(Action.NARROWED, room.lowest, ZERO, ZERO, FREE)
    if len(nodes.stack.gram) < len(nodes.stack.state):
        # Short of levels, the side that will soon be pruned goes first, to keep the stack shallow.
        first = OUT if most_work > 2 * node.state.price else IN
    else:
        among_best = room.count > 0 and gain[strongest] >= nodes.scratch.sorted_gain[room.count]
        first = IN if among_best else OUT
    return Verdict(Action.BRANCH, room.lowest, ZERO, node.owner[strongest], first)
