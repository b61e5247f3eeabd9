"""Cross-validation: predicting rows that a model has not seen, and choosing a model by them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from modelsieve.stats.kernel import Floats, Ints
from modelsieve.stats.named_arrays import joined
from modelsieve.stats.resampling import Split

_SLIGHT_GAIN = 0.05
"""A gain over the baseline below this share of its loss must be two standard errors, not one."""
_LEAST_GAIN = 0.005
"""A gain below this share of the loss is not worth a change of model, however sure it is."""
_PRICE_OF_SIMPLICITY = 0.02
"""A simpler model may lose this share, with a standard error added to what it was seen to lose."""


@dataclass(frozen=True)
class OutOfFold:
    """An OutOfFold holds what some models predicted for rows that they had not seen.

    `rows` are the positions of every fold's test rows in turn, and `folds` numbers each one's fold.
    `predictions` has a value for each of those rows under each model's name.
    """

    rows: Ints
    folds: Ints
    predictions: Mapping[str, Floats]

    @classmethod
    def of(cls, splits: Sequence[Split], predictions: Mapping[str, Floats]) -> Self:
        """Label predictions that already follow the order of these splits' test rows."""
        tests = [split.test for split in splits]
        folds = np.repeat(np.arange(len(tests)), [len(test) for test in tests])
        return cls(np.concatenate(tests), folds, predictions)

    def by_row(self, name: str, n_rows: int) -> Floats:
        """Return one model's predictions in the rows' own order, with NaN where none was made."""
        values = np.full(n_rows, np.nan)
        values[self.rows] = self.predictions[name]
        return values


def cross_validate(
    splits: Sequence[Split], predict: Callable[[int, Split], Mapping[str, Floats]]
) -> OutOfFold:
    """Call `predict` with each split and its number, and join what it returns by name.

    `predict` must learn everything, transforms and tuning included, from the split's training rows.
    It returns each model's predictions for the split's test rows.
    """
    folds = [predict(number, split) for number, split in enumerate(splits)]
    return OutOfFold.of(splits, joined(folds))


@dataclass(frozen=True)
class Losses:
    """A Losses holds each model's total held-out loss in each independent unit, such as a cluster.

    The first model is the baseline. The `n_single` models that are not blends come first, from the
    simplest. `sizes` are the units' weights, and `parts` divide the units for `of_choosing`.
    """

    totals: Floats
    sizes: Floats
    parts: Ints
    n_single: int

    @classmethod
    def of(
        cls, losses: list[Floats], weights: Floats, units: Ints, folds: Ints, n_single: int
    ) -> Self:
        """Sum the rows' losses by unit. The folds are the parts, unless there are under three."""
        _, firsts, codes = np.unique(units, return_index=True, return_inverse=True)
        totals = np.array([np.bincount(codes, weights * each) for each in losses], float)
        parts = folds[firsts] if len(np.unique(folds)) > 2 else np.arange(len(firsts)) % 5
        return cls(totals, np.bincount(codes, weights).astype(float), parts, n_single)

    def mean(self, totals: Floats) -> tuple[float, float]:
        """Return the mean of the units' totals for a weight of 1, and its standard error."""
        mean, count = totals.sum() / self.sizes.sum(), len(totals)
        squares = np.sum((totals - mean * self.sizes) ** 2) * count / max(count - 1, 1)
        return float(mean), float(np.sqrt(squares) / self.sizes.sum())

    def gain(self, model: int, over: int) -> tuple[float, float]:
        """Return how far one model's loss is below another's, and the paired standard error."""
        return self.mean(self.totals[over] - self.totals[model])

    def choice(self) -> int:
        """Return the baseline if nothing clearly beats it, and else the model to keep.

        The last single model can imitate the others, so it stands unless one of them or a blend is
        clearly better. A simpler model then takes its place if it is shown to be about as good.
        Merely being within a standard error is not enough, since a few rows can make that vast.
        """
        means = np.nan_to_num(self.totals.sum(axis=1) / self.sizes.sum(), nan=np.inf)
        best_single, best = int(np.argmin(means[: self.n_single])), int(np.argmin(means))
        gain, error = self.gain(best_single, 0)
        if gain <= error * (2 if gain < _SLIGHT_GAIN * means[0] else 1):
            return 0
        standing = self.n_single - 1 if means[self.n_single - 1] < means[0] else best_single
        for rival in (best_single, best):
            gain, error = self.gain(rival, standing)
            if gain > max(error, _LEAST_GAIN * means[standing]):
                standing = rival
        for simpler in range(1, min(standing, self.n_single)):
            gain, error = self.gain(standing, simpler)
            if gain + error <= _PRICE_OF_SIMPLICITY * means[standing]:
                return simpler
        return standing

    def of_choosing(self) -> Floats:
        """Return each unit's loss under the model that the other parts would choose.

        The winner's own loss is too low, since it won partly by luck. This one is not.
        """
        totals = self.totals[self.choice()].copy()
        for part in np.unique(self.parts):
            if (others := self.parts != part).any():
                rest = Losses(
                    self.totals[:, others], self.sizes[others], self.parts[others], self.n_single
                )
                totals[~others] = self.totals[rest.choice(), ~others]
        return np.asarray(totals)
