"""A collapsed Gibbs sampler over models.

A sweep draws g, then each term's presence given the others, and then lets a few terms give way to
any other, which is how near-copies take turns. A term's probability is the mean of its
conditional ones, which is far steadier than its share of the draws.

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
    holds_up_others,
    move_to,
    rss,
    toggle,
)

_TERMS_PER_SWAP = 8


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

    A term is `blocked` by each child that is in and each parent that is out.

    `size` holds the model's number of terms, and the columns of those that are not fixed.
    """

    gram: Gram
    swept: Swept
    prior: Prior
    blocked: Ints
    size: Ints


@lean()
def _flip(chain: _Chain, term: int) -> None:
    toggle(chain.gram, chain.swept, term)
    step, needs = 1 if chain.swept.model[term] else -1, chain.prior.needs
    chain.size[0] += step
    chain.size[1] += step * chain.prior.ranks[term]
    for k in range(len(needs)):
        child, parent = needs[k, 0], needs[k, 1]
        chain.blocked[parent] += step * (child == term)
        chain.blocked[child] -= step * (parent == term)


@lean()
def _may_enter(chain: _Chain, term: int) -> bool:
    rank = chain.prior.ranks[term]
    return bool(not chain.blocked[term] and rank > 0 and chain.size[1] + rank <= chain.prior.room)


@lean()
def _log_odds(chain: _Chain, term: int, log_1g: float, unshrunk: float, fit: float) -> float:
    """Return the log odds of the model with the term against that without it.

    `fit` is the present model's `log_fit`.
    """
    prior, swept = chain.prior, chain.swept
    is_in, change = swept.model[term], explained(chain.gram, swept, term)
    moved = log_fit(prior, max(rss(swept) + (change if is_in else -change), 0.0), unshrunk)
    others = chain.size[0] - is_in
    odds = prior.by_size[others + 1] - prior.by_size[others] - prior.ranks[term] / 2 * log_1g
    return float(odds + (fit - moved if is_in else moved - fit))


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
def _scan(chain: _Chain, log_1g: float, random: np.random.Generator, draws: Draws) -> None:
    """Draw each term's presence in turn, given the others'."""
    model, unshrunk = chain.swept.model, math.exp(-log_1g)
    fit = log_fit(chain.prior, rss(chain.swept), unshrunk)
    for term in range(len(model)):
        was_in, blocked = model[term], chain.blocked[term] > 0
        if chain.prior.fixed[term]:
            continue
        if not was_in and not _may_enter(chain, term):
            draws.chance_out[term] += 1
            draws.least_log_odds[term] = -math.inf
            continue
        if was_in and not blocked and holds_up_others(chain.gram, chain.swept, term):
            _flip(chain, term)
            fit = log_fit(chain.prior, rss(chain.swept), unshrunk)
        log_odds = _log_odds(chain, term, log_1g, unshrunk, fit)
        draws.least_log_odds[term] = min(
            draws.least_log_odds[term], log_odds if was_in else -math.inf
        )
        odds = math.exp(700.0 if blocked else min(log_odds, 700.0))
        draws.chance_in[term] += odds / (1 + odds)
        draws.chance_out[term] += 1 / (1 + odds)
        if (random.random() < odds / (1 + odds)) != model[term]:
            _flip(chain, term)
            fit = log_fit(chain.prior, rss(chain.swept), unshrunk)


@lean()
def _swap(chain: _Chain, log_1g: float, random: np.random.Generator, chances: Floats) -> None:
    """Drop a random term, and draw its successor among all that could enter, itself included."""
    model, unshrunk = chain.swept.model, math.exp(-log_1g)
    for term in range(len(model)):
        chances[term] = model[term] and not chain.prior.fixed[term]
    leaving = _pick(chances, random.random())
    if not chances[leaving] or chain.blocked[leaving]:
        return
    _flip(chain, leaving)
    best, fit = -math.inf, log_fit(chain.prior, rss(chain.swept), unshrunk)
    for term in range(len(model)):
        is_open = not model[term] and _may_enter(chain, term)
        chances[term] = _log_odds(chain, term, log_1g, unshrunk, fit) if is_open else -math.inf
        best = max(best, chances[term])
    for term in range(len(model)):
        chances[term] = math.exp(chances[term] - best)
    _flip(chain, _pick(chances, random.random()))


_DRAWS = record(
    Draws, models=b1[:, ::1], rss=f8[::1], chance_in=f8[::1], chance_out=f8[::1],
    least_log_odds=f8[::1],
)  # fmt: skip


@kernel((GRAM, SWEPT, PRIOR, b1[::1], typeof(np.random.default_rng()), _DRAWS))
def sample(
    gram: Gram, swept: Swept, prior: Prior, start: Bools, random: np.random.Generator, draws: Draws
) -> None:
    """Run a sweep for each of `draws.models`, from an allowed model that has the fixed terms."""
    chain = _Chain(gram, swept, prior, np.zeros(len(start), np.int64), np.zeros(2, np.int64))
    for term in range(len(start)):
        chain.size[0] += start[term]
        chain.size[1] += prior.ranks[term] * (start[term] and not prior.fixed[term])
    for k in range(len(prior.needs)):
        child, parent = prior.needs[k, 0], prior.needs[k, 1]
        chain.blocked[parent] += start[child]
        chain.blocked[child] += not start[parent]
    by_g, by_term = np.empty(len(prior.log_1g)), np.empty(len(start))
    for sweep in range(len(draws.models)):
        move_to(gram, swept, draws.models[sweep - 1] if sweep else start)
        g_posterior(prior, rss(swept), chain.size[1], by_g)
        log_1g = prior.log_1g[_pick(by_g, random.random())]
        _scan(chain, log_1g, random, draws)
        for _ in range(1 + chain.size[0] // _TERMS_PER_SWAP):
            _swap(chain, log_1g, random, by_term)
        draws.rss[sweep] = rss(swept)
        for term in range(len(start)):
            draws.models[sweep, term] = swept.model[term]
