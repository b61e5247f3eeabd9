"""Ranks of an index's scores, and how far they move when the index is built another way."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from modelsieve.stats.kernel import Bools, Floats, Ints

_SAME_SCORE = 1e-13
"""Scores that differ only in their last digits share a rank."""

# Weights are perturbed as often as keeps the scores drawn to the last of these.
_MOST_DRAWS, _LEAST_DRAWS, _SCORES_DRAWN = 200, 20, 4_000_000


def ranks_of(scores: Floats, periods: Ints | None = None) -> Ints:
    """Return a row of ranks, and a second of ranks within `periods` if those are given.

    1 is the highest, and ties share the better rank.
    """
    order = np.argsort(-scores)
    ranks = np.empty((1 if periods is None else 2, len(scores)), np.int64)
    ranks[0, order] = 1 + _last_start(_falls(scores[order]))
    if periods is not None:
        order = order[np.argsort(periods[order], kind="stable")]
        opens = np.r_[True, np.diff(periods[order]) != 0]
        ranks[1, order] = 1 + _last_start(_falls(scores[order]) | opens) - _last_start(opens)
    return ranks


def _falls(ordered: Floats) -> Bools:
    return np.append(True, -np.diff(ordered) > _SAME_SCORE * np.maximum(np.abs(ordered[1:]), 1))


def _last_start(starts: Bools) -> Ints:
    """Return for each position the latest one up to it that starts a run."""
    return np.maximum.accumulate(np.arange(len(starts)) * starts)


@dataclass
class RankRange:
    """The `ranks` of an index, and the best and the worst that its variants gave so far."""

    periods: Ints | None
    ranks: Ints
    lower: Ints
    upper: Ints

    @classmethod
    def of(cls, scores: Floats, periods: Ints | None) -> "RankRange":
        if periods is not None:  # NumPy sorts small integers in linear time.
            periods = periods.astype(np.min_scalar_type(int(periods.max())))
        ranks = ranks_of(scores, periods)
        return cls(periods, ranks, ranks.copy(), ranks.copy())

    def widen(self, scores: Floats) -> float:
        """Take in a variant, and return the mean number of places that it moves a row."""
        ranks = ranks_of(scores, self.periods)
        np.minimum(self.lower, ranks, out=self.lower)
        np.maximum(self.upper, ranks, out=self.upper)
        return float(np.abs(ranks[-1] - self.ranks[-1]).mean())


def draw_count(n_rows: int) -> int:
    """Return how many times to perturb the weights."""
    return int(np.clip(_SCORES_DRAWN // n_rows, _LEAST_DRAWS, _MOST_DRAWS))


def perturbed(
    weights: Floats, noise: float, count: int, rng: np.random.Generator
) -> Iterator[Floats]:
    """Yield the weights, each times its own uniform factor within 1 ± `noise`."""
    for _ in range(count):
        yield weights * rng.uniform(1 - noise, 1 + noise, len(weights))
