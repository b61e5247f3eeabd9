"""Which findings can be relied on, given the probability that each is true."""

import numpy as np

from modelsieve.stats.kernel import Bools, Floats


def established(probabilities: Floats, fdr: float) -> Bools:
    """The longest list, by falling probability above a half, with a mean doubt of at most `fdr`.

    Equal probabilities are in or out together, so that their order decides nothing.
    """
    falling = np.sort(probabilities)[::-1]
    doubt = np.cumsum(1 - falling) / np.arange(1, len(falling) + 1)
    ends = (doubt <= fdr + 1e-12) & (falling > 0.5) & (np.diff(falling, append=-1) < 0)
    return np.asarray(probabilities >= falling[ends].min(initial=np.inf))
