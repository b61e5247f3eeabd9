"""The priors on a model's size and on g."""

import math

import numpy as np

from modelsieve.stats.kernel import Floats
from modelsieve.stats.search.criteria import log_subsets

_LEAST_G = 8.0
_BODY_POINTS, _TAIL_POINTS, _TAIL_STEP = 10, 14, 1.5


def size_prior(candidates: int) -> Floats:
    """The log prior of one model of each size: beta-binomial(1, 1), but never rising with size.

    It pays for the number of candidates (Scott and Berger, 2010). Past half of them the plain one
    favours every further term, so that beside nine real terms a tenth of pure noise would always
    be more likely than not.
    """
    return np.minimum.accumulate(-log_subsets(candidates))


def g_grid(n: int) -> tuple[Floats, Floats]:
    """log g is uniform from 8 to 4n. Beyond, its density falls as 1/g, for nearly exact fits."""
    body = np.linspace(math.log(_LEAST_G), math.log(max(4 * n, 4 * _LEAST_G)), _BODY_POINTS)
    beyond = _TAIL_STEP * np.arange(1, _TAIL_POINTS + 1)
    tail_prior = math.log(_TAIL_STEP / (body[1] - body[0])) - beyond
    log_g = np.concatenate((body, body[-1] + beyond))
    return np.logaddexp(0, log_g), np.concatenate((np.zeros(_BODY_POINTS), tail_prior))
