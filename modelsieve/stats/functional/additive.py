"""What every method is given, and the fitted additive model that it returns."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtri

from modelsieve.stats.kernel import Bools, Floats, Ints, Progress, kernel, no_progress
from modelsieve.stats.resampling import Splitter, splitter_for

REACH = 4.5
"""Effects are tabulated for scores within this many standard deviations, and go on straight."""

_CELLS_AT_ONCE = 1_000_000


def score_grid(points: int = 577) -> Floats:
    return np.linspace(-REACH, REACH, points)


@dataclass(frozen=True)
class Sample:
    """`scores` (n × K) have unit variance, and so has `y`, unless it is `binary`: 0 and 1.

    `fixed` is the intercept and the covariates. `score_errors` is the variance of each true score,
    given the one that the readings yield.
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
    """Curves are independent, and folds share out each class evenly."""
    return splitter_for(len(y), strata=y.astype(np.int64) if binary else None)


@dataclass(frozen=True)
class Settings:
    """A grid that is None takes the method's own. `lambdas` are shares of λmax."""

    basis_size: int = 8
    folds: int = 5
    seed: int = 0
    lambdas: tuple[float, ...] | None = None
    smoothing: tuple[float, ...] | None = None
    bandwidths: tuple[float, ...] | None = None
    bounds: tuple[float, ...] | None = None
    sweeps: int | None = None


@dataclass(frozen=True)
class Search:
    """One cross-validated grid. `errors` is the mean squared error, a row per value of `series`.

    `values` has the same shape. An error is infinite where some fold did not converge.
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


class Predicted(NamedTuple):
    """Over the draws: the mean of E[y], and the mean and the variance of the additive sum."""

    mean: Floats
    linear: Floats
    variance: Floats


@dataclass(frozen=True)
class Predictor:
    """The mean over draws of fixed·γ + Σ tableₜ(scores·directionₜ), summed over the draw's terms.

    A published method has one draw, whose directions are the components themselves. In a
    `logistic` model the sum is the log odds.
    """

    draws: Ints
    directions: Floats
    tables: Floats
    fixed_coefficients: Floats
    error_variance: float
    logistic: bool = False

    def __call__(
        self, scores: Floats, fixed: Floats, progress: Progress = no_progress
    ) -> Predicted:
        mean, linear, variance = np.empty((3, len(scores)))
        for rows, by_draw in self._sums(scores, fixed, progress):
            linear[rows], variance[rows] = by_draw.mean(axis=0), by_draw.var(axis=0)
            mean[rows] = expit(by_draw).mean(axis=0) if self.logistic else linear[rows]
        return Predicted(mean, linear, variance)

    def interval(self, scores: Floats, fixed: Floats, confidence: float) -> Floats:
        """The lower and upper quantiles of the sum, which in a logistic model is far from normal.

        The draws are too few to go beyond 95%, so such an interval is stretched from that one.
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
        """Some rows at a time, with a line per draw."""
        step = 1 + _CELLS_AT_ONCE // (len(self.draws) + len(self.fixed_coefficients))
        for first in range(0, len(scores), step):
            progress(first, len(scores))
            rows = slice(first, first + step)
            by_draw = self.fixed_coefficients @ fixed[rows].T
            _add_terms(self.draws, self.tables, self.directions @ scores[rows].T, by_draw)
            yield rows, by_draw


@dataclass(frozen=True)
class Draw:
    """One state of a chain. `tables` hold the effects, centred, and zero unless `active`."""

    active: Bools
    matters: Bools
    directions: Floats
    tables: Floats
    fixed_coefficients: Floats
    noise: float


@dataclass(frozen=True)
class AdditiveFit:
    """`effects` has a row per component, on `score_grid()`.

    Each effect has mean zero over the sample. Row k of `directions` gives the score that effect
    k takes, as a combination of the sample's scores. Only `auto` has `draws`.
    """

    predictor: Predictor
    selected: Bools
    effects: Floats
    directions: Floats
    fixed_errors: Floats
    searches: list[Search] = field(default_factory=list)
    draws: list[Draw] = field(default_factory=list)
    converged: bool = True


@kernel()
def locate(score: float, points: int) -> tuple[int, float]:
    """The cell of the score grid that holds a score, or the nearest, and the offset within it."""
    position = (score + REACH) * ((points - 1) / (2 * REACH))
    cell = int(min(max(position, 0.0), points - 2.0))
    return cell, position - cell


@kernel()
def look_up(tables: Floats, row: int, score: float) -> float:
    cell, offset = locate(score, tables.shape[1])
    value: float = tables[row, cell] + offset * (tables[row, cell + 1] - tables[row, cell])
    return value


@kernel("(i8[::1], f8[:, ::1], f8[:, ::1], f8[:, ::1])")
def _add_terms(draws: Ints, tables: Floats, scores: Floats, totals: Floats) -> None:
    for term in range(len(draws)):
        for i in range(scores.shape[1]):
            totals[draws[term], i] += look_up(tables, term, scores[term, i])


def evaluate(tables: Floats, scores: Floats) -> Floats:
    """Table k at column k of `scores`."""
    values = np.zeros(scores.shape[::-1])
    columns = np.ascontiguousarray(scores.T)
    _add_terms(np.arange(len(tables)), np.ascontiguousarray(tables), columns, values)
    return values.T


def evaluate_at(tables: Floats, points: Floats) -> Floats:
    """Every table at the same scores, a row per table."""
    return evaluate(tables, np.tile(points, (len(tables), 1)).T).T
