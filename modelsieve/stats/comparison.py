"""Choosing among models by their losses on the same held-out rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from modelsieve.stats.kernel import Floats, Ints

_SLIGHT = 0.05
"""A gain over the baseline below this share of its loss must be two standard errors."""
_WORTH_A_BLEND = 0.005


@dataclass(frozen=True)
class Losses:
    """Each model's total loss in each independent unit, such as a row or a cluster.

    The first model is the baseline. `single` models come first, from the simplest, then blends.
    `sizes` are the units' weights, and `parts` divide them for `honest`.
    """

    totals: Floats
    sizes: Floats
    parts: Ints
    single: int

    @classmethod
    def of(
        cls, losses: list[Floats], weights: Floats, units: Ints, folds: Ints, single: int
    ) -> Self:
        """From each row's loss, unit and fold. With under three folds, the parts are arbitrary."""
        _, firsts, codes = np.unique(units, return_index=True, return_inverse=True)
        totals = np.array([np.bincount(codes, weights * each) for each in losses], float)
        parts = folds[firsts] if len(np.unique(folds)) > 2 else np.arange(len(firsts)) % 5
        return cls(totals, np.bincount(codes, weights).astype(float), parts, single)

    def mean(self, totals: Floats) -> tuple[float, float]:
        """The mean of these units' totals for a weight of 1, and its standard error."""
        mean, count = totals.sum() / self.sizes.sum(), len(totals)
        squares = np.sum((totals - mean * self.sizes) ** 2) * count / max(count - 1, 1)
        return float(mean), float(np.sqrt(squares) / self.sizes.sum())

    def gain(self, model: int, over: int) -> tuple[float, float]:
        return self.mean(self.totals[over] - self.totals[model])

    def choice(self) -> int:
        """The simplest within a paired standard error of the best, or a blend that beats it."""
        means = np.nan_to_num(self.totals.sum(axis=1) / self.sizes.sum(), nan=np.inf)
        best, overall = int(np.argmin(means[: self.single])), int(np.argmin(means))
        gain, error = self.gain(best, 0)
        if gain <= error * (2 if gain < _SLIGHT * means[0] else 1):
            return 0
        simplest = next(k for k in range(1, best + 1) if np.less_equal(*self.gain(best, k)))
        gain, error = self.gain(overall, simplest)
        clear = gain > max(error, _WORTH_A_BLEND * means[simplest])
        return overall if overall >= self.single and clear else simplest

    def honest(self) -> Floats:
        """Each unit's loss under the model that the other parts would choose."""
        totals = self.totals[self.choice()].copy()
        for part in np.unique(self.parts):
            if (others := self.parts != part).any():
                rest = Losses(
                    self.totals[:, others], self.sizes[others], self.parts[others], self.single
                )
                totals[~others] = self.totals[rest.choice(), ~others]
        return np.asarray(totals)
