"""The rows that a model learns from, as the penalised and the additive models take them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from modelsieve.stats.absorption import Factors
from modelsieve.stats.families.family import Family
from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.resampling import Splitter


@dataclass(frozen=True)
class Training:
    """`x` has a row for each column of the design, and no intercept.

    Term k has the columns `starts[k]:starts[k + 1]`. Those of one of the `factors` are the dummies
    of all its levels but one. `weights` are the family's prior weights. Only a Gaussian family
    may have `absorbed` factors.
    """

    x: Floats
    starts: Ints
    factors: Bools
    y: Floats
    weights: Floats
    offset: Floats
    family: Family
    splitter: Splitter
    absorbed: Factors | None = None

    def columns(self, term: int) -> slice:
        return slice(self.starts[term], self.starts[term + 1])

    def rows(self, rows: Ints) -> "Training":
        return replace(
            self,
            x=self.x.take(rows, axis=1),
            y=self.y[rows],
            weights=self.weights[rows],
            offset=self.offset[rows],
            splitter=self.splitter.within(rows),
            absorbed=self.absorbed
            and replace(self.absorbed, codes=self.absorbed.codes.take(rows, axis=1)),
        )

    def swept(self, matrix: Floats, weights: Floats) -> Floats:
        """Rows like those of `x`, without any absorbed effects."""
        if self.absorbed is None:
            return matrix
        return np.ascontiguousarray(self.absorbed.sweep(np.ascontiguousarray(matrix.T), weights).T)

    @cached_property
    def null_intercept(self) -> float:
        return intercept_only(self.family, self.y, self.weights, self.offset)


def intercept_only(family: Family, y: Floats, weights: Floats, offset: Floats) -> float:
    """The intercept of a model with no terms. It is finite even where y never varies."""
    if family.link == "identity":
        return float(np.average(y - offset, weights=weights))
    least = 0.5 / np.count_nonzero(weights)
    if family.name == "binomial":
        return float(family.linear(np.clip(np.average(y, weights=weights), least, 1 - least)))
    total = np.average(y, weights=weights) or least
    return float(np.log(total / np.average(np.exp(offset), weights=weights)))
