"""A least-squares problem on all its rows, reduced once to a triangle."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from modelsieve.stats.fitters.gaussian.basis import Columns
from modelsieve.stats.kernel import Floats, Progress, no_progress
from modelsieve.stats.linear.data import Data
from modelsieve.stats.linear.least_squares import Triangle, reduce
from modelsieve.stats.linear.matrix import SplitMatrix
from modelsieve.stats.linear.tolerances import COLLINEAR
from modelsieve.stats.search.candidates import Candidates


@dataclass(frozen=True)
class ReducedProblem:
    """The matrix Z = √weight · ([1 X y] − shift) of the least-squares core, with its terms.

    `log_weights` is the log determinant of the rows' precision, which enters the likelihood.
    `absorbed_df` is what the rows are worth less than their number: the fixed effects that were
    swept out beforehand, and whatever weights that count rows fall short by. `noise` has
    the `aliased` and `rounding` of the columns, where those are not the triangle's own.
    """

    candidates: Candidates
    data: Data
    triangle: Triangle
    progress: Progress
    log_weights: float
    absorbed_df: int
    noise: tuple[Floats, Floats] | None = None

    @classmethod
    def of(
        cls, data: Data, candidates: Candidates, progress: Progress = no_progress, *,
        log_weights: float | None = None, absorbed_df: int = 0,
    ) -> "ReducedProblem":  # fmt: skip
        if log_weights is None:
            log_weights = 0.0 if data.weights is None else float(np.log(data.weights).sum())
        return cls(candidates, data, reduce(data, progress), progress, log_weights, absorbed_df)

    @property
    def n_rows(self) -> int:
        return self.data.n_rows

    @cached_property
    def factor(self) -> Floats:
        """Z's columns, one a row, rotated into as few dimensions as hold them."""
        return np.ascontiguousarray(self.triangle.r.T)

    @cached_property
    def columns(self) -> Columns:
        rounding = self.triangle.rounding
        aliased = np.maximum(COLLINEAR * self.triangle.spread, rounding)
        aliased, rounding = self.noise or (aliased, rounding)
        candidates = self.candidates
        return Columns(self.factor, aliased, rounding, candidates.starts, candidates.needed)

    @cached_property
    def perfect_rss(self) -> float:
        """A residual sum of squares this small is rounding noise."""
        return float(self.columns.aliased[-1] ** 2)

    @cached_property
    def effects_gram(self) -> Floats:
        """The M of `aliasing`: each term's own block of the centred columns' Gram matrix."""
        gram = np.zeros((len(self.factor),) * 2)
        varies = self.triangle.spread > self.columns.aliased
        for first, stop in pairwise(self.candidates.starts):
            own = self.factor[first:stop, 1:] * varies[first:stop, None]
            gram[first:stop, first:stop] = own @ own.T
        return gram

    def unshift(self, coefficients: Floats) -> Floats:
        """Turn coefficients of Z's columns, along the last axis, into those of [1 X] itself."""
        moved = coefficients[..., :-1].copy()
        moved[..., 0] -= (coefficients * self.triangle.shift).sum(axis=-1)
        return moved

    @cached_property
    def z(self) -> Floats:
        """All of Z, one column a row."""
        z = np.empty((len(self.factor), self.n_rows))
        for rows, block in self.blocks():
            z[:, rows] = block
        return z

    @cached_property
    def matrix(self) -> SplitMatrix:
        """All of Z but for its `weights`, with large factors left in their codes."""
        return self.data.split().shifted(self.triangle.shift)

    @cached_property
    def weights(self) -> Floats:
        return np.ones(self.n_rows) if self.data.weights is None else self.data.weights

    def blocks(self) -> Iterator[tuple[slice, Floats]]:
        """Yield Z in pieces, so that a tall table is never copied. Each overwrites the last."""
        for rows, block in self.data.blocks(self.progress):
            block -= self.triangle.shift
            if self.data.weights is not None:
                block *= np.sqrt(self.data.weights[rows])[:, None]
            yield rows, block.T
