"""What every method is given, and the fitted additive model that it returns."""

from dataclasses import dataclass, field

import numpy as np

from modelsieve.stats.kernel import Bools, Floats, Ints, Progress, kernel, no_progress

REACH = 4.5
"""Effects are tabulated for scores within this many standard deviations, and go on straight."""

_CELLS_AT_ONCE = 1_000_000


def score_grid(points: int = 577) -> Floats:
    return np.linspace(-REACH, REACH, points)


@dataclass(frozen=True)
class Sample:
    """`scores` (n × K) and `y` have unit variance. `fixed` is the intercept and the covariates."""

    scores: Floats
    eigenvalues: Floats
    fixed: Floats
    y: Floats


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


@dataclass(frozen=True)
class Predictor:
    """The mean over draws of fixed·γ + Σ tableₜ(scores·directionₜ), summed over the draw's terms.

    A published method has one draw, whose directions are the components themselves.
    """

    draws: Ints
    directions: Floats
    tables: Floats
    fixed_coefficients: Floats
    error_variance: float

    def __call__(
        self, scores: Floats, fixed: Floats, progress: Progress = no_progress
    ) -> tuple[Floats, Floats]:
        """Each row's prediction, and the variance of a new response around it."""
        mean, variance = np.empty(len(scores)), np.empty(len(scores))
        step = 1 + _CELLS_AT_ONCE // (len(self.draws) + len(self.fixed_coefficients))
        for first in range(0, len(scores), step):
            progress(first, len(scores))
            rows = slice(first, first + step)
            by_draw = self.fixed_coefficients @ fixed[rows].T
            _add_terms(self.draws, self.tables, self.directions @ scores[rows].T, by_draw)
            mean[rows], variance[rows] = by_draw.mean(axis=0), by_draw.var(axis=0)
        return mean, variance + self.error_variance


@dataclass(frozen=True)
class AdditiveFit:
    """`effects` and `effect_errors` have a row per component, on `score_grid()`.

    Each effect has mean zero over the sample. Row k of `directions` gives the score that effect
    k takes, as a combination of the sample's scores.
    """

    predictor: Predictor
    selected: Bools
    effects: Floats
    effect_errors: Floats
    directions: Floats
    fixed_errors: Floats
    searches: list[Search] = field(default_factory=list)
    inclusion: Floats | None = None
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
