"""The rows that a model learns from, as the penalised and the additive models take them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from modelsieve.stats.absorption import Factors, FixedEffects
from modelsieve.stats.families.family import Family
from modelsieve.stats.families.irls import fit_glm, intercept_only
from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.linear.data import Data
from modelsieve.stats.linear.matrix import SplitMatrix
from modelsieve.stats.resampling import Splitter, stream

_SAMPLED_ROWS = 30_000


@dataclass(frozen=True)
class Training:
    """A Training holds a design's rows with their responses. `x` has no intercept.

    Term k has the columns `starts[k]:starts[k + 1]`. Those of one of the `factors` are the dummies
    of all its levels but one. `weights` are the family's prior weights.
    """

    x: SplitMatrix
    starts: Ints
    factors: Bools
    y: Floats
    weights: Floats
    offset: Floats
    family: Family
    splitter: Splitter
    absorbed: Factors | None = None

    @property
    def n_columns(self) -> int:
        return int(self.starts[-1])

    @cached_property
    def ranges(self) -> Floats:
        """The columns' least values, above their greatest."""
        return self.x.ranges()

    @cached_property
    def sample(self) -> "Training":
        """Enough random rows to average over. Evenly spaced ones could all be of one year."""
        if len(self.y) <= _SAMPLED_ROWS:
            return self
        lines = self.family.lines
        rows = stream(0, 0).choice(len(self.y) // lines, _SAMPLED_ROWS // lines, replace=False)
        return self.rows((np.sort(rows)[:, None] * lines + np.arange(lines)).ravel())

    def codes(self, factor: int) -> Ints:
        """Return each row's level of a factor, from 0."""
        x = self.x.columns(self.columns(factor))
        return x.times(np.arange(1.0, x.shape[1] + 1)).round().astype(np.int64)

    def columns(self, term: int) -> slice:
        return slice(self.starts[term], self.starts[term + 1])

    def rows(self, rows: Ints) -> "Training":
        return replace(
            self,
            x=self.x.take(rows),
            y=self.y[rows],
            weights=self.weights[rows],
            offset=self.offset[rows],
            splitter=self.splitter.within(rows),
            absorbed=self.absorbed and _among(self.absorbed, rows),
        )

    def swept(self, matrix: Floats, weights: Floats) -> Floats:
        """Take any absorbed effects out of each row of `matrix`, which has a value a data row."""
        if self.absorbed is None:
            return matrix
        return np.ascontiguousarray(self.absorbed.sweep(np.ascontiguousarray(matrix.T), weights).T)

    def with_effects(self, eta: Floats) -> Floats:
        """Return a model's η with the offset, and the absorbed effects that fit best beside it."""
        known = eta + self.offset
        if self.absorbed is None:
            return known
        if self.family.is_least_squares:
            return self.y - self.absorbed.sweep(self.y - known, self.weights)
        no_columns = Data.of(np.empty((len(eta), 0)), self.y, self.weights)
        return fit_glm(
            no_columns, self.y, self.family, offset=known, sweep=self.absorbed.swept,
            estimate_theta=False, firth=False,
        ).eta  # fmt: skip

    def effects(self, eta: Floats) -> FixedEffects:
        """Return by level the absorbed effects that fit best beside a model's η."""
        assert self.absorbed is not None
        fitted = self.with_effects(eta)
        weights = self.family.working(self.y, fitted, self.weights)[1]
        return self.absorbed.learn(fitted - eta - self.offset, weights)

    def left_out(self, eta: Floats) -> Floats:
        """Return `with_effects`, but with each row left out of the effects of its own levels.

        This is exact for least squares, and else one Newton step.
        """
        fitted = self.with_effects(eta)
        errors, weights = self.family.working(self.y, fitted, self.weights)
        leverage = self.leverage(weights)
        return fitted - errors * leverage / (1 - leverage)

    def leverage(self, weights: Floats) -> Floats:
        """Return each row's leverage on the absorbed effects."""
        assert self.absorbed is not None
        return self.absorbed.held_out_leverage(weights)

    def profiled(self, pilot: Floats) -> "Training":
        """Return the same problem with no absorbed effects, near a model whose η is `pilot`.

        The effects go into the offset, and swept columns move them along with the slopes: exactly
        for the Gaussian family, and else to first order.
        """
        assert self.absorbed is not None
        fitted = self.with_effects(pilot)
        weights = self.family.working(self.y, fitted, self.weights)[1]
        offset = fitted - self.absorbed.sweep(pilot, weights)
        x = SplitMatrix(self.swept(self.x.whole().T, weights).T)
        return replace(self, x=x, offset=offset, absorbed=None)

    @cached_property
    def null_intercept(self) -> float:
        return intercept_only(self.family, self.y, self.weights, self.offset)


def _among(factors: Factors, rows: Ints) -> Factors:
    """Return the factors at these rows, with only the levels that occur there."""
    codes = np.array([np.unique(own[rows], return_inverse=True)[1] for own in factors.codes])
    return Factors(codes, codes.max(axis=1) + 1)
