"""A collapsed Gibbs sampler over models.

A term's state is its *depth*: 0 if it is out, 1 if it is in, and one more for each rung of its
ladder (see `prior.Shapes`). A straight term or a pair has no rungs, so it is simply in or out.

A sweep draws g, then each term's depth given the others', and then lets a few terms give way to
any other at any depth. That is how near-copies take turns, and how a curve takes over from a column
that follows it. A probability is the mean of conditional ones, which is far steadier than a share
of the draws.

Every move is made on the swept Gram matrix of `linear.sweep`, so that no model is fitted.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import b1, f8, typeof

from modelsieve.stats.averaging.prior import PRIOR, Prior, g_posterior, log_fit
from modelsieve.stats.kernel import Bools, Floats, Ints, kernel, lean, record
from modelsieve.stats.linear.sweep import (
    GRAM,
    SWEPT,
    Gram,
    Swept,
    explained,
    explained_in_turn,
    holds_up_others,
    move_to,
    rss,
    toggle,
)

_TERMS_PER_SWAP = 8
_SURE = 700.0
"""The largest log odds whose exponential a float can hold."""


class Draws(NamedTuple):
    """Draws hold each sweep's model and RSS, and each term's summed chances of being in and out.

    `least_log_odds` are a term's weakest, given any others that it met; −∞ if it was ever out.
    """

    models: Bools
    rss: Floats
    chance_in: Floats
    chance_out: Floats
    least_log_odds: Floats


class _Chain(NamedTuple):
    """A _Chain is the sampler's state.

    A term is `blocked` by each child that is in and each parent that is out, and `paired` by each
    of its pairs that is in. `size` holds the model's numbers of listed terms, of columns that are
    not fixed, and of pairs. `bent` holds each group's numbers of bent and of straight terms.

    `by_depth` is one term's log weights, and the rest is room to work them out.
    """

    gram: Gram
    swept: Swept
    prior: Prior
    depth: Ints
    blocked: Ints
    paired: Ints
    size: Ints
    bent: Ints
    by_depth: Floats
    columns: Ints
    scratch: Floats


_LISTED, _COLUMNS, _PAIRS = range(3)


@lean()
def _rung(prior: Prior, term: int, depth: int) -> int:
    """Return the term that takes this one's ladder to a depth of 1 or more."""
    return term if depth == 1 else int(prior.shapes.first_rung[term]) + depth - 2


@lean()
def _is_rung(prior: Prior, term: int) -> bool:
    return bool(term >= prior.shapes.n_listed and prior.shapes.partners[term, 0] < 0)


@lean()
def _count(chain: _Chain, term: int, step: int) -> None:
    """Count one step up or down a term's ladder."""
    prior, shapes, before = chain.prior, chain.prior.shapes, chain.depth[term]
    chain.depth[term] += step
    upper = max(before, before + step)
    moved, group = _rung(prior, term, upper), shapes.group[term]
    chain.size[_COLUMNS] += step * prior.ranks[moved] * (not prior.fixed[moved])
    if group >= 0 and upper <= 2:
        chain.bent[group, 0] += step * (upper == 2)
        chain.bent[group, 1] += step if upper == 1 else -step
    if term >= shapes.n_listed:
        chain.size[_PAIRS] += step
        chain.paired[shapes.partners[term, 0]] += step
        chain.paired[shapes.partners[term, 1]] += step
    elif upper == 1:
        chain.size[_LISTED] += step
        for k in range(len(prior.needs)):
            child, parent = prior.needs[k, 0], prior.needs[k, 1]
            chain.blocked[parent] += step * (child == term)
            chain.blocked[child] -= step * (parent == term)


@lean()
def _climb(chain: _Chain, term: int, depth: int) -> None:
    """Move a term up or down its ladder to this depth."""
    while chain.depth[term] != depth:
        step = 1 if depth > chain.depth[term] else -1
        toggle(chain.gram, chain.swept, _rung(chain.prior, term, chain.depth[term] + (step > 0)))
        _count(chain, term, step)


@lean()
def _may_enter(chain: _Chain, term: int) -> bool:
    rank, room = chain.prior.ranks[term], chain.prior.room - chain.size[_COLUMNS]
    return bool(not chain.blocked[term] and 0 < rank <= room)


@lean()
def _fit_by_depth(chain: _Chain, term: int, unshrunk: float, fit: float) -> None:
    """Write the `log_fit` at each of a term's depths, where `fit` is the present model's."""
    gram, swept, prior, here = chain.gram, chain.swept, chain.prior, chain.depth[term]
    top = prior.shapes.n_rungs[term] + 1
    chain.by_depth[here] = fit
    if top == 1:
        change = explained(gram, swept, term) * (1 if here else -1)
        chain.by_depth[1 - here] = log_fit(prior, max(rss(swept) + change, 0.0), unshrunk)
        return
    for step in (-1, 1):
        count, stop = 0, top + 1 if step > 0 else -1
        for depth in range(here + step, stop, step):
            moved = _rung(prior, term, depth + (step < 0))
            for j in range(gram.starts[moved], gram.starts[moved + 1]):
                chain.columns[count] = j
                count += 1
        explained_in_turn(gram, swept, chain.columns, count, step > 0, chain.scratch)
        done = 0
        for depth in range(here + step, stop, step):
            moved = _rung(prior, term, depth + (step < 0))
            done += gram.starts[moved + 1] - gram.starts[moved]
            left = rss(swept) - step * chain.scratch[done - 1, count]
            chain.by_depth[depth] = log_fit(prior, max(left, 0.0), unshrunk)


@lean()
def _prior_step(chain: _Chain, term: int, depth: int) -> float:
    """Return the log prior odds of a term's being at this depth, against the one below."""
    prior, shapes, here = chain.prior, chain.prior.shapes, chain.depth[term]
    odds = shapes.log_steps[_rung(prior, term, depth)]
    if term >= shapes.n_listed:
        others = chain.size[_PAIRS] - here
        for k in range(2):
            odds += shapes.log_boost * chain.swept.model[shapes.partners[term, k]]
        return float(odds + shapes.by_pairs[others + 1] - shapes.by_pairs[others])
    if depth == 1:
        others = chain.size[_LISTED] - (here > 0)
        odds += prior.by_size[others + 1] - prior.by_size[others]
        odds += shapes.log_boost * chain.paired[term]
    group = shapes.group[term]
    if group >= 0 and depth <= 2:
        bent = shapes.bend_prior[group, 0] + chain.bent[group, 0] - (here > 1)
        straight = shapes.bend_prior[group, 1] + chain.bent[group, 1] - (here == 1)
        odds += math.log(straight / (bent + straight) if depth == 1 else bent / straight)
    return float(odds)


@lean()
def _weigh(chain: _Chain, term: int, log_1g: float, unshrunk: float, fit: float) -> None:
    """Write the log weight of each of a term's depths, given the other terms'."""
    prior, weights = chain.prior, chain.by_depth
    _fit_by_depth(chain, term, unshrunk, fit)
    total, room = 0.0, prior.room - chain.size[_COLUMNS]
    for depth in range(1, prior.shapes.n_rungs[term] + 2):
        rung = _rung(prior, term, depth)
        if prior.fixed[rung]:
            weights[depth - 1] = -math.inf
            continue
        total += _prior_step(chain, term, depth) - prior.ranks[rung] / 2 * log_1g
        if depth > chain.depth[term]:
            room -= prior.ranks[rung]
            total = total if room >= 0 and prior.ranks[rung] else -math.inf
        weights[depth] += total


@lean()
def _pick(chances: Floats, uniform: float) -> int:
    """Draw an index in proportion to its chance, from a `uniform` number."""
    left, last = 0.0, 0
    for k in range(len(chances)):
        left += uniform * chances[k]
    for k in range(len(chances)):
        if chances[k] > 0:
            left, last = left - chances[k], k
            if left <= 0:
                break
    return last


@lean()
def _draw_depth(chain: _Chain, term: int, was: int, uniform: float, draws: Draws) -> int:
    """Draw a depth by the weights that `_weigh` left, and record each rung's chance of being in.

    `was` is the term's depth before this move.
    """
    prior, weights, top = chain.prior, chain.by_depth, chain.prior.shapes.n_rungs[term] + 1
    drawn = 0
    for depth in range(1, top + 1):
        rung = _rung(prior, term, depth)
        if prior.fixed[rung]:
            drawn = depth
            continue
        least = 1 if chain.blocked[term] and depth > 1 else 0
        log_odds = _log_total(weights, depth, top + 1) - _log_total(weights, least, depth)
        draws.least_log_odds[rung] = min(
            draws.least_log_odds[rung], log_odds if was >= depth else -math.inf
        )
        is_needed = chain.blocked[term] > 0 and depth == 1
        odds = math.exp(_SURE if is_needed else min(log_odds, _SURE))
        draws.chance_in[rung] += odds / (1 + odds)
        draws.chance_out[rung] += 1 / (1 + odds)
        if uniform < odds / (1 + odds):
            drawn = depth
    return drawn


@lean()
def _log_total(log_weights: Floats, start: int, stop: int) -> float:
    largest, total = -math.inf, 0.0
    for k in range(start, stop):
        largest = max(largest, log_weights[k])
    if stop == start + 1 or largest == -math.inf:
        return largest
    for k in range(start, stop):
        total += math.exp(log_weights[k] - largest)
    return largest + math.log(total)


@lean()
def _scan(chain: _Chain, log_1g: float, random: np.random.Generator, draws: Draws) -> None:
    """Draw each term's depth in turn, given the others'."""
    prior, unshrunk = chain.prior, math.exp(-log_1g)
    fit = log_fit(prior, rss(chain.swept), unshrunk)
    for term in range(len(chain.depth)):
        was, top = chain.depth[term], prior.shapes.n_rungs[term] + 1
        if _is_rung(prior, term) or prior.fixed[_rung(prior, term, top)]:
            continue
        if not was and not _may_enter(chain, term):
            for depth in range(1, top + 1):
                draws.chance_out[_rung(prior, term, depth)] += 1
                draws.least_log_odds[_rung(prior, term, depth)] = -math.inf
            continue
        may_leave = was and not chain.blocked[term] and not prior.fixed[term]
        if may_leave and holds_up_others(chain.gram, chain.swept, term):
            _climb(chain, term, 0)
            fit = log_fit(prior, rss(chain.swept), unshrunk)
        _weigh(chain, term, log_1g, unshrunk, fit)
        depth = _draw_depth(chain, term, was, random.random(), draws)
        if depth != chain.depth[term]:
            _climb(chain, term, depth)
            fit = log_fit(prior, rss(chain.swept), unshrunk)


@lean()
def _swap(chain: _Chain, log_1g: float, random: np.random.Generator, chances: Floats) -> None:
    """Drop a random term, and draw its successor among all that could enter, itself included.

    A rung's place among the `chances` stands for its ladder up to there.
    """
    prior, unshrunk = chain.prior, math.exp(-log_1g)
    for term in range(len(chances)):
        chances[term] = chain.depth[term] > 0 and not prior.fixed[term]
    leaving = _pick(chances, random.random())
    if not chances[leaving] or chain.blocked[leaving]:
        return
    _climb(chain, leaving, 0)
    best, fit = -math.inf, log_fit(prior, rss(chain.swept), unshrunk)
    for term in range(len(chances)):
        chances[term] = -math.inf
    for term in range(len(chances)):
        if not chain.depth[term] and not _is_rung(prior, term) and _may_enter(chain, term):
            _weigh(chain, term, log_1g, unshrunk, fit)
            for depth in range(1, prior.shapes.n_rungs[term] + 2):
                chances[_rung(prior, term, depth)] = chain.by_depth[depth] - fit
                best = max(best, chain.by_depth[depth] - fit)
    for term in range(len(chances)):
        chances[term] = math.exp(chances[term] - best)
    drawn = _pick(chances, random.random())
    for term in range(len(chances)):
        for depth in range(1, prior.shapes.n_rungs[term] + 2):
            if _rung(prior, term, depth) == drawn and not _is_rung(prior, term):
                _climb(chain, term, depth)


_DRAWS = record(
    Draws, models=b1[:, ::1], rss=f8[::1], chance_in=f8[::1], chance_out=f8[::1],
    least_log_odds=f8[::1],
)  # fmt: skip


@kernel((GRAM, SWEPT, PRIOR, b1[::1], typeof(np.random.default_rng()), _DRAWS))
def sample(
    gram: Gram, swept: Swept, prior: Prior, start: Bools, random: np.random.Generator, draws: Draws
) -> None:
    """Run a sweep for each of `draws.models`, from an allowed model that has the fixed terms."""
    n_terms, shapes, widest = len(start), prior.shapes, 1
    for term in range(shapes.n_listed):
        if shapes.n_rungs[term]:
            first = shapes.first_rung[term]
            rungs = gram.starts[first + shapes.n_rungs[term]] - gram.starts[first]
            widest = max(widest, gram.starts[term + 1] - gram.starts[term] + rungs)
    chain = _Chain(
        gram, swept, prior, np.zeros(n_terms, np.int64), np.zeros(n_terms, np.int64),
        np.zeros(n_terms, np.int64), np.zeros(3, np.int64),
        np.zeros((len(shapes.bend_prior), 2), np.int64), np.empty(widest + 1),
        np.zeros(widest, np.int64), np.empty((widest, widest + 1)),
    )  # fmt: skip
    for k in range(len(prior.needs)):
        chain.blocked[prior.needs[k, 0]] += 1
    for term in range(n_terms):
        for depth in range(1, shapes.n_rungs[term] + 2):
            if start[_rung(prior, term, depth)] and not _is_rung(prior, term):
                _count(chain, term, 1)
    by_g, by_term = np.empty(len(prior.log_1g)), np.empty(len(start))
    for sweep in range(len(draws.models)):
        move_to(gram, swept, draws.models[sweep - 1] if sweep else start)
        g_posterior(prior, rss(swept), chain.size[_COLUMNS], by_g)
        log_1g = prior.log_1g[_pick(by_g, random.random())]
        _scan(chain, log_1g, random, draws)
        for _ in range(1 + chain.size[_LISTED] // _TERMS_PER_SWAP):
            _swap(chain, log_1g, random, by_term)
        draws.rss[sweep] = rss(swept)
        for term in range(len(start)):
            draws.models[sweep, term] = swept.model[term]
