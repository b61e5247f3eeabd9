"""Which terms can be relied on, given each one's probability of mattering."""

import numpy as np

from modelsieve.stats.kernel import Bools, Floats


def established(probabilities: Floats, fdr: float) -> Bools:
    """Return the likeliest terms, as many as keep the expected false share at most `fdr`.

    Only terms above one half are listed, so that many sure ones cannot carry in a doubtful one.
    Terms that tie are listed together or not at all.
    """
    falling = np.sort(probabilities)[::-1]
    false_share = np.cumsum(1 - falling) / np.arange(1, len(falling) + 1)
    ends_a_tie = np.append(falling[1:], -1.0)[: len(falling)] < falling
    allowed = falling[(false_share <= fdr) & (falling > 0.5) & ends_a_tie]
    return np.asarray(probabilities >= allowed.min(initial=np.inf))
