"""The prior over models, and the marginal likelihood that follows from it.

The coefficients of the `fixed` terms are flat, and the others' have Zellner's g-prior. With the RSS
as a share of the fixed terms' own, q more columns and S = RSS + (1 − RSS) / (1 + g),

    log m = −q/2 · log(1 + g) − df/2 · log S,   or   −q/2 · log(1 + g) − S / 2σ²   if σ² is known.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import b1, f8, i8

from modelsieve.stats.kernel import Bools, Floats, Ints, kernel, lean, record
from modelsieve.stats.search.criteria import log_subsets

_LEAST_G = 8.0
_BODY_POINTS, _TAIL_POINTS, _TAIL_STEP = 10, 14, 1.5


def size_prior(candidates: int) -> Floats:
    """Return the log prior of one model of each size: beta-binomial(1, 1), but never rising.

    It pays for the number of candidates (Scott and Berger, 2010). Past half of them the plain one
    favours every further term, so that beside nine real terms a tenth of pure noise would always
    be more likely than not.
    """
    return np.minimum.accumulate(-log_subsets(candidates))


def g_grid(n: int) -> tuple[Floats, Floats]:
    """Return a grid of log(1 + g), and each point's log prior.

    log g is uniform from 8 to 4n. Beyond, its density falls as 1/g, for nearly exact fits.
    """
    body = np.linspace(math.log(_LEAST_G), math.log(max(4 * n, 4 * _LEAST_G)), _BODY_POINTS)
    beyond = _TAIL_STEP * np.arange(1, _TAIL_POINTS + 1)
    tail_prior = math.log(_TAIL_STEP / (body[1] - body[0])) - beyond
    log_g = np.concatenate((body, body[-1] + beyond))
    return np.logaddexp(0, log_g), np.concatenate((np.zeros(_BODY_POINTS), tail_prior))


class Prior(NamedTuple):
    """A Prior holds all that a model's marginal likelihood and prior probability depend on.

    `ranks` are those of each term's own columns, and the terms that are not `fixed` have `room` for
    so many. `by_size` is the log prior of one model of so many terms. `log_1g` is log(1 + g) on a
    grid, and `log_g_prior` its prior. `variance` is 0 if it is unknown. `needs` is as in
    `Candidates`.
    """

    fixed: Bools
    ranks: Ints
    room: int
    needs: Ints
    by_size: Floats
    log_1g: Floats
    log_g_prior: Floats
    df: float
    variance: float


PRIOR = record(
    Prior, fixed=b1[::1], ranks=i8[::1], room=i8, needs=i8[:, ::1], by_size=f8[::1], log_1g=f8[::1],
    log_g_prior=f8[::1], df=f8, variance=f8,
)  # fmt: skip


@lean()
def log_fit(prior: Prior, rss: float, unshrunk: float) -> float:
    """Return the second part of log m, where `unshrunk` is 1 / (1 + g)."""
    squares = rss + (1 - rss) * unshrunk
    if prior.variance:
        return -squares / (2 * prior.variance)
    return -prior.df / 2 * math.log(squares)


@lean()
def g_posterior(prior: Prior, rss: float, columns: int, out: Floats) -> float:
    """Write each grid point's probability given a model, and return the model's log m."""
    largest, total = -math.inf, 0.0
    for k in range(len(out)):
        log_1g = prior.log_1g[k]
        out[k] = prior.log_g_prior[k] - columns / 2 * log_1g
        out[k] += log_fit(prior, rss, math.exp(-log_1g))
        largest = max(largest, out[k])
    for k in range(len(out)):
        out[k] = math.exp(out[k] - largest)
        total += out[k]
    for k in range(len(out)):
        out[k] /= total
    return largest + math.log(total)


@kernel((PRIOR, f8[::1], i8[::1]))
def log_marginals(prior: Prior, rss: Floats, columns: Ints) -> tuple[Floats, Floats]:
    """Return each model's log m with g summed out, and its expected 1 / (1 + g)."""
    marginals, unshrunk = np.empty(len(rss)), np.zeros(len(rss))
    chances, at_g = np.empty(len(prior.log_1g)), np.empty(len(prior.log_1g))
    for k in range(len(at_g)):
        at_g[k] = math.exp(-prior.log_1g[k])
    for model in range(len(rss)):
        marginals[model] = g_posterior(prior, rss[model], columns[model], chances)
        for k in range(len(chances)):
            unshrunk[model] += chances[k] * at_g[k]
    return marginals, unshrunk
