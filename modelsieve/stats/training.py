"""The rows that a model learns from, as the penalised and the additive models take them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from modelsieve.stats.absorption import Effects, Factors
from modelsieve.stats.families.family import Family
from modelsieve.stats.families.irls import fit_glm
from modelsieve.stats.features import Features, at_rows, dense, ranges
from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.linear.absorbed import absorbed_leverage
from modelsieve.stats.linear.data import Data
from modelsieve.stats.resampling import Splitter, stream

_MOST_LEVERAGE = 0.9
_SAMPLED_ROWS = 30_000


@dataclass(frozen=True)
class Training:
    """`x` has a row for each column of the design, and no intercept.

    Term k has the columns `starts[k]:starts[k + 1]`. Those of one of the `factors` are the dummies
    of all its levels but one. `weights` are the family's prior weights.
    """

    x: Features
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
        """Each column's least value, and its greatest."""
        return ranges(self.x)

    @cached_property
    def sample(self) -> "Training":
        """Enough rows to average over. Evenly spaced ones could all be of one year of a panel."""
        if len(self.y) <= _SAMPLED_ROWS:
            return self
        return self.rows(np.sort(stream(0, 0).choice(len(self.y), _SAMPLED_ROWS, replace=False)))

    def codes(self, factor: int) -> Ints:
        """Each row's level, from 0."""
        x = self.x[self.columns(factor)]
        return np.asarray(np.arange(1.0, x.shape[0] + 1) @ x).round().astype(np.int64)

    def columns(self, term: int) -> slice:
        return slice(self.starts[term], self.starts[term + 1])

    def rows(self, rows: Ints) -> "Training":
        return replace(
            self,
            x=at_rows(self.x, rows),
            y=self.y[rows],
            weights=self.weights[rows],
            offset=self.offset[rows],
            splitter=self.splitter.within(rows),
            absorbed=self.absorbed and _among(self.absorbed, rows),
        )

    def swept(self, matrix: Floats, weights: Floats) -> Floats:
        """Rows like those of `x`, without any absorbed effects."""
        if self.absorbed is None:
            return matrix
        return np.ascontiguousarray(self.absorbed.sweep(np.ascontiguousarray(matrix.T), weights).T)

    def with_effects(self, eta: Floats) -> Floats:
        """A model's η with the offset, and with the absorbed effects that fit best beside it."""
        known = eta + self.offset
        if self.absorbed is None:
            return known
        if self.family.link == "identity":
            return self.y - self.absorbed.sweep(self.y - known, self.weights)
        no_columns = Data.of(np.empty((len(eta), 0)), self.y, self.weights)
        return fit_glm(
            no_columns, self.y, self.family, offset=known, sweep=self.absorbed.swept,
            estimate_theta=False, firth=False,
        ).eta  # fmt: skip

    def effects(self, eta: Floats) -> Effects:
        """Those effects, by level."""
        assert self.absorbed is not None
        fitted = self.with_effects(eta)
        weights = self.family.working(self.y, fitted, self.weights)[1]
        return self.absorbed.learn(fitted - eta - self.offset, weights)

    def left_out(self, eta: Floats) -> Floats:
        """As `with_effects`, but a row has no say in its own. Exact for the Gaussian family."""
        fitted = self.with_effects(eta)
        errors, weights = self.family.working(self.y, fitted, self.weights)
        leverage = self.leverage(weights)
        return fitted - errors * leverage / (1 - leverage)

    def leverage(self, weights: Floats) -> Floats:
        """Each row's, on the absorbed effects."""
        assert self.absorbed is not None
        return absorbed_leverage(self.absorbed.codes, weights).clip(max=_MOST_LEVERAGE)

    def profiled(self, pilot: Floats) -> "Training":
        """The same problem with no absorbed effects, near a model whose η is `pilot`.

        The effects go into the offset, and swept columns move them along with the slopes: exactly
        for the Gaussian family, and else to first order.
        """
        assert self.absorbed is not None
        fitted = self.with_effects(pilot)
        weights = self.family.working(self.y, fitted, self.weights)[1]
        offset = fitted - self.absorbed.sweep(pilot, weights)
        return replace(self, x=self.swept(dense(self.x), weights), offset=offset, absorbed=None)

    @cached_property
    def null_intercept(self) -> float:
        return intercept_only(self.family, self.y, self.weights, self.offset)


def _among(factors: Factors, rows: Ints) -> Factors:
    """Only the levels that these rows have."""
    codes = np.array([np.unique(own[rows], return_inverse=True)[1] for own in factors.codes])
    return Factors(codes, codes.max(axis=1) + 1)


def intercept_only(family: Family, y: Floats, weights: Floats, offset: Floats) -> float:
    """The intercept of a model with no terms. It is finite even where y never varies."""
    if family.link == "identity":
        return float(np.average(y - offset, weights=weights))
    mean, least = float(np.average(y, weights=weights)), 0.5 / np.count_nonzero(weights)
    safe = np.clip(mean, least, 1 - least) if family.name == "binomial" else mean or least
    intercept = float(family.linear(safe) - np.average(offset, weights=weights))
    for _ in range(50 if safe == mean and np.ptp(offset) else 0):
        errors, curvatures = family.working(y, intercept + offset, weights, observed=True)
        step = float(np.average(errors, weights=curvatures))
        intercept += min(max(step, -1), 1)
        if abs(step) < 1e-6:
            break
    return intercept
