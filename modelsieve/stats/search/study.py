"""The two fitters of one set of rows: the one that chooses a model, and the one that predicts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.resampling import Split
from modelsieve.stats.search.fitter import Fitter, LeastSquares

Dispersion = Literal["free", "one", "at_least_one"]
"""The variance of the chooser's working response: unknown, 1, or 1 unless it is seen to be more."""


@dataclass(frozen=True)
class Study:
    """A Study has the `chooser`, which compares models, and the `predictor`, which fits them.

    They are the same unless the rows are dependent, when the chooser has them whitened. Whatever
    dependence whitening leaves lies within the `groups`. `weights` are those of all the table's
    rows, and `row_counts` the caller's own, where they say how many rows each is worth. `term_df`
    gives each term's degrees of freedom beside a model, where groups are so few that it matters.
    """

    chooser: Fitter
    predictor: Fitter
    weights: Floats
    dispersion: Dispersion = "free"
    groups: Ints | None = None
    row_counts: Floats | None = None
    term_df: Callable[[Bools], Floats] | None = None

    @property
    def unevenness(self) -> float:
        """Kish's design effect of the `row_counts`."""
        counts = self.row_counts
        return 1.0 if counts is None else float(len(counts) * (counts @ counts) / counts.sum() ** 2)

    @property
    def linear(self) -> LeastSquares:
        """Least squares on the predictor's own columns, which knows what its samples alias."""
        return self.predictor.least_squares()

    def divided(
        self, splits: Sequence[Split], keys: range, *, with_replacement: bool = False
    ) -> "Study":
        """Return the study of these splits' training rows."""
        chooser = self.chooser.divided(splits, keys, with_replacement=with_replacement)
        predictor = (
            chooser if self.predictor is self.chooser else self.predictor.on(chooser.samples)
        )
        return replace(self, chooser=chooser, predictor=predictor)

    @property
    def tested_weight(self) -> Floats:
        """The total weight of each sample's test rows."""
        samples, weights = self.predictor.samples, self.weights
        assert samples.rows is not None and samples.repeats is not None
        if samples.splits[0].later is None:
            left = ~(samples.repeats > 0)
            if samples.with_replacement:
                return np.asarray((weights[samples.rows] * left).sum(axis=1))
            return np.asarray(weights.sum() - (weights[samples.rows] * ~left).sum(axis=1))
        return np.array([weights[split.test].sum() for split in samples.splits])
