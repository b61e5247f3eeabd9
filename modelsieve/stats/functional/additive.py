"""What every method is given, and the fitted additive model that it returns."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import expit, ndtri

from modelsieve.stats.functional.tabulated import add_terms
from modelsieve.stats.kernel import Bools, Floats, Ints, Progress, no_progress
from modelsieve.stats.linear.data import BLOCK_CELLS
from modelsieve.stats.resampling import Splitter, splitter_for


@dataclass(frozen=True)
class ScoreSample:
    """A ScoreSample holds what a method is fitted to.

    `scores` (n × K) have unit variance. So has `y`, unless it is `binary`, and so 0 or 1. `fixed`
    is the intercept and the covariates. `score_errors` is the variance of each true score, given
    the one that the readings yield.
    """

    scores: Floats
    eigenvalues: Floats
    fixed: Floats
    y: Floats
    score_errors: Floats
    binary: bool = False

    @property
    def splitter(self) -> Splitter:
        return splitter_of(self.y, self.binary)


def splitter_of(y: Floats, binary: bool) -> Splitter:
    """Return a splitter that takes curves as independent, and shares out each class evenly."""
    return splitter_for(len(y), strata=y.astype(np.int64) if binary else None)


@dataclass(frozen=True)
class MethodSettings:
    """MethodSettings holds the options of all methods. A grid that is None is the method's own.

    `lambdas` are shares of λmax. The `purpose` lets `auto` take fewer draws for predictions alone
    than its probabilities and bands need.
    """

    basis_size: int = 8
    folds: int = 5
    seed: int = 0
    lambdas: tuple[float, ...] | None = None
    smoothing: tuple[float, ...] | None = None
    bandwidths: tuple[float, ...] | None = None
    bounds: tuple[float, ...] | None = None
    sweeps: int | None = None
    purpose: Literal["predictions", "evidence"] = "evidence"


@dataclass(frozen=True)
class TuningGrid:
    """A TuningGrid holds the cross-validated mean squared `errors` at the `values` of a parameter.

    Both have a row for each value of `series`. An error is infinite where some fold did not
    converge.
    """

    stage: str
    parameter: str
    values: Floats
    errors: Floats
    series_name: str | None = None
    series: Floats | None = None

    @property
    def best(self) -> tuple[int, int]:
        row, column = divmod(int(np.argmin(self.errors)), self.errors.shape[1])
        return row, column


class PredictedSum(NamedTuple):
    """The mean over the draws of E[y], and the mean and the variance of the additive sum."""

    mean: Floats
    linear: Floats
    variance: Floats


@dataclass(frozen=True)
class Predictor:
    """A Predictor averages over draws the sum fixed·γ + Σ tableₜ(scores·directionₜ).

    Term t belongs to the draw `draws[t]`. A published method has one draw, whose directions are the
    components themselves. In a `logistic` model the sum is the log odds.
    """

    draws: Ints
    directions: Floats
    tables: Floats
    fixed_coefficients: Floats
    error_variance: float
    logistic: bool = False

    def __call__(
        self, scores: Floats, fixed: Floats, progress: Progress = no_progress
    ) -> PredictedSum:
        mean, linear, variance = np.empty((3, len(scores)))
        for rows, by_draw in self._sums(scores, fixed, progress):
            linear[rows], variance[rows] = by_draw.mean(axis=0), by_draw.var(axis=0)
            mean[rows] = expit(by_draw).mean(axis=0) if self.logistic else linear[rows]
        return PredictedSum(mean, linear, variance)

    def interval(self, scores: Floats, fixed: Floats, confidence: float) -> Floats:
        """Return lower and upper quantiles of the sum, which in a logistic model is far from
        normal.

        The draws are too few to go beyond 95%, so a wider interval is stretched from that one.
        """
        edges, usual = np.empty((2, len(scores))), min(confidence, 0.95)
        stretch = ndtri((1 + confidence) / 2) / ndtri((1 + usual) / 2)
        for rows, by_draw in self._sums(scores, fixed, no_progress):
            median, *ends = np.quantile(by_draw, [0.5, (1 - usual) / 2, (1 + usual) / 2], axis=0)
            edges[:, rows] = median + stretch * (ends - median)
        return edges

    def _sums(
        self, scores: Floats, fixed: Floats, progress: Progress
    ) -> Iterator[tuple[slice, Floats]]:
        """Yield some rows at a time, and their sums with a line per draw."""
        step = 1 + BLOCK_CELLS // (len(self.draws) + len(self.fixed_coefficients))
        for first in range(0, len(scores), step):
            progress(first, len(scores))
            rows = slice(first, first + step)
            by_draw = self.fixed_coefficients @ fixed[rows].T
            add_terms(self.draws, self.tables, self.directions @ scores[rows].T, by_draw)
            yield rows, by_draw


class ChainDraws(NamedTuple):
    """ChainDraws holds the chains' states along a first axis.

    `tables` are centred, and zero unless `active`.
    """

    active: Bools
    matters: Bools
    directions: Floats
    tables: Floats
    fixed_coefficients: Floats
    noise: Floats

    @property
    def probabilities(self) -> Floats:
        """The probability that each component matters."""
        return np.asarray(self.matters.mean(axis=0))

    def predictor(self, logistic: bool) -> Predictor:
        return Predictor(
            draws=np.nonzero(self.active)[0].copy(),
            directions=self.directions[self.active],
            tables=self.tables[self.active],
            fixed_coefficients=self.fixed_coefficients,
            error_variance=float(self.noise.mean()),
            logistic=logistic,
        )


@dataclass(frozen=True)
class FunctionalFit:
    """A FunctionalFit is what every method returns. Only `auto`'s has `draws`.

    `effects` has a row per component, on `score_grid()`, with mean zero over the sample. Row k of
    `directions` gives the score that effect k takes, as a combination of the sample's scores.
    """

    predictor: Predictor
    selected: Bools
    effects: Floats
    directions: Floats
    searches: list[TuningGrid] = field(default_factory=list)
    draws: ChainDraws | None = None
    converged: bool = True
