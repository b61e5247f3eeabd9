"""The prior over models, and the marginal likelihood that follows from it.

The coefficients of the `fixed` terms are flat, and the others' have Zellner's g-prior. With the RSS
as a share of the fixed terms' own, q more columns and S = RSS + (1 − RSS) / (1 + g),

    log m = −q/2 · log(1 + g) − df/2 · log S,   or   −q/2 · log(1 + g) − S / 2σ²   if σ² is known.

A model's prior is a product of three parts. One is by the number of listed terms that it has. One
is by how many of those bend, whose share has a beta prior, so that a table of straight effects soon
pays little for the curves that were tried. The last is by its number of pairs, out of all that the
terms could make, with the odds raised for each partner that is in.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import b1, f8, i8
from scipy import special

from modelsieve.stats.kernel import Bools, Floats, Ints, kernel, lean, record
from modelsieve.stats.search.criteria import log_subsets

_LEAST_G = 8.0
_BODY_POINTS, _TAIL_POINTS, _TAIL_STEP = 10, 14, 1.5


def size_prior(candidates: int, unfitted: float) -> Floats:
    """Return the log prior of one model of each size: beta-binomial(1, 1), but never rising.

    It pays for the number of candidates (Scott and Berger, 2010). Past half of them the plain one
    favours every further term, so that beside nine real terms a tenth of pure noise would always
    be more likely than not.

    The rows cannot tell noise from many weak effects if a share of the columns is `unfitted` by the
    largest model that they allow. Every size would stay as likely, so the larger ones then pay
    more.
    """
    sizes = np.arange(candidates + 1)
    return np.asarray(np.minimum.accumulate(-log_subsets(candidates)) - unfitted / 2 * sizes)


def g_grid(n: int) -> tuple[Floats, Floats]:
    """Return a grid of log(1 + g), and each point's log prior.

    log g is uniform from 8 to 4n. Beyond, its density falls as 1/g, for nearly exact fits.
    """
    body = np.linspace(math.log(_LEAST_G), math.log(max(4 * n, 4 * _LEAST_G)), _BODY_POINTS)
    beyond = _TAIL_STEP * np.arange(1, _TAIL_POINTS + 1)
    tail_prior = math.log(_TAIL_STEP / (body[1] - body[0])) - beyond
    log_g = np.concatenate((body, body[-1] + beyond))
    return np.logaddexp(0, log_g), np.concatenate((np.zeros(_BODY_POINTS), tail_prior))


class Shapes(NamedTuple):
    """Shapes say what the terms after the first `n_listed` are, and give their prior.

    A listed term's *ladder* is the term and its `n_rungs` rungs, which are the terms from its
    `first_rung` on. Each rung adds columns to its curve, and needs all those below. The other terms
    are pairs, whose `partners` are two listed terms; the rest have −1 there.

    Listed terms that could bend are in a `group`, and the others in −1. Row g of `bend_prior` has
    the beta prior on the share of group g that bends. `log_steps` is what each rung or pair adds to
    the log prior, `by_pairs` what a number of pairs adds, and `log_boost` what each partner does
    that is in.
    """

    n_listed: int
    first_rung: Ints
    n_rungs: Ints
    group: Ints
    partners: Ints
    bend_prior: Floats
    log_steps: Floats
    by_pairs: Floats
    log_boost: float


SHAPES = record(
    Shapes, n_listed=i8, first_rung=i8[::1], n_rungs=i8[::1], group=i8[::1], partners=i8[:, ::1],
    bend_prior=f8[:, ::1], log_steps=f8[::1], by_pairs=f8[::1], log_boost=f8,
)  # fmt: skip


def no_shapes(n_terms: int) -> Shapes:
    """Return the shapes of terms that are each in or out as listed."""
    none = np.zeros(n_terms, np.int64)
    return Shapes(
        n_terms, none, none, none - 1, np.full((n_terms, 2), -1), np.empty((0, 2)),
        np.zeros(n_terms), np.zeros(1), 0.0,
    )  # fmt: skip


class Prior(NamedTuple):
    """A Prior holds all that a model's marginal likelihood and prior probability depend on.

    `ranks` are those of each term's own columns, and the terms that are not `fixed` have `room` for
    so many. `by_size` is the log prior of one model of so many listed terms. `log_1g` is log(1 + g)
    on a grid, and `log_g_prior` its prior. `variance` is 0 if it is unknown. `needs` is as in
    `Candidates`, among the listed terms.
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
    shapes: Shapes


PRIOR = record(
    Prior, fixed=b1[::1], ranks=i8[::1], room=i8, needs=i8[:, ::1], by_size=f8[::1], log_1g=f8[::1],
    log_g_prior=f8[::1], df=f8, variance=f8, shapes=SHAPES,
)  # fmt: skip


def log_priors(prior: Prior, models: Bools) -> Floats:
    """Return each model's log prior, up to a constant."""
    shapes = prior.shapes
    total = prior.by_size[models[:, : shapes.n_listed].sum(axis=1)]
    for group, (bent, straight) in enumerate(shapes.bend_prior):
        members = shapes.group == group
        n_bent = models[:, shapes.first_rung[members & (shapes.n_rungs > 0)]].sum(axis=1)
        total += special.betaln(bent + n_bent, straight + models[:, members].sum(axis=1) - n_bent)
    pairs = np.flatnonzero(shapes.partners[:, 0] >= 0)
    partners_in = (models[:, shapes.partners[pairs]].sum(axis=2) * models[:, pairs]).sum(axis=1)
    total += shapes.by_pairs[models[:, pairs].sum(axis=1)] + shapes.log_boost * partners_in
    return np.asarray(total + models[:, shapes.n_listed :] @ shapes.log_steps[shapes.n_listed :])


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
