"""Principal components of curves, and the scores of any curve on them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from modelsieve.stats.functional.curves import Curves, interpolate, trapezoid_weights
from modelsieve.stats.kernel import Bools, Floats, Progress, no_progress

Estimator = Literal["dense", "filled", "pace"]

NEGLIGIBLE = 1e-12
"""A share of the variance that rounding alone could produce."""

_READINGS_AT_ONCE = 200_000


@dataclass(frozen=True)
class Components:
    """Components describes curves as X(t) = mean(t) + Σ ξₖ φₖ(t) + noise.

    `functions` has a row for each φₖ, of unit L² norm.
    """

    estimator: Estimator
    grid: Floats
    mean: Floats
    eigenvalues: Floats
    functions: Floats
    total_variance: float
    noise_variance: float

    def scores(self, curves: Curves, progress: Progress = no_progress) -> Floats:
        """Return ξ, a row per curve. Readings outside the grid's range are left out.

        Under PACE this is E[ξ | readings]. Otherwise it is the integral of (X − mean)·φ, in which
        the points of the grid that were not read take their expected value.
        """
        if self.reads_whole(curves):
            return (curves.matrix() - self.mean) @ (self.functions * trapezoid_weights(self.grid)).T
        return np.concatenate([self._expected_scores(part) for part in _parts(curves, progress)])

    def doubt(self, curves: Curves, sensitivity: Floats) -> Floats:
        """Return the variance that each curve's readings leave in a function of its scores.

        `sensitivity` is the mean of gg′, where g is that function's gradient in the standardised
        scores.
        """
        count, found = len(sensitivity), []
        for part in _parts(curves, no_progress):
            covariances = np.linalg.inv(self._equations(part)[0])[:, :count, :count]
            found.append(np.tensordot(covariances, sensitivity))
        return np.concatenate(found)

    def score_errors(self, scores: Floats) -> Floats:
        """Return the variance of each true score given its estimate, standardised as `scores` are.

        An expected score lacks what the readings leave open. An integrated one holds their noise,
        which cannot exceed the smallest eigenvalue.
        """
        count = scores.shape[1]
        if self.estimator == "pace":
            return np.asarray(np.maximum(1 - scores.var(axis=0), 0))
        weighted = self.functions[:count] * trapezoid_weights(self.grid)
        noise = self.noise_variance * np.vecdot(weighted, weighted)
        return np.asarray(np.minimum(noise, self.eigenvalues[-1]) / self.eigenvalues[:count])

    @property
    def precision(self) -> float:
        """The precision of one reading, which is finite even for curves with no noise."""
        span = float(self.grid[-1] - self.grid[0])
        return 1 / max(self.noise_variance, NEGLIGIBLE * self.total_variance / span)

    def reads_whole(self, curves: Curves) -> bool:
        """Return whether these curves' scores are plain integrals, with nothing to infer."""
        return (
            self.estimator != "pace" and curves.complete and np.array_equal(curves.grid, self.grid)
        )

    def covers(self, t: Floats) -> Bools:
        slack = 1e-9 * (self.grid[-1] - self.grid[0])
        return np.asarray((t >= self.grid[0] - slack) & (t <= self.grid[-1] + slack))

    def _at(self, t: Floats) -> tuple[Floats, Floats]:
        """Return the mean at `t`, and the eigenfunctions there as columns."""
        table = interpolate(self.grid, np.c_[self.mean, self.functions.T], t)
        return table[:, 0], table[:, 1:]

    def _equations(self, curves: Curves) -> tuple[Floats, Floats]:
        """Return the normal equations of each curve's standardised scores, given its readings."""
        (mean, functions), sd = self._at(curves.grid), np.sqrt(self.eigenvalues)
        weights = np.where(self.covers(curves.grid), self.precision, 0.0)
        grams, pulls = curves.moments(functions * sd, mean, weights)
        return grams + np.eye(len(sd)), pulls[..., None]

    def _expected_scores(self, curves: Curves) -> Floats:
        t, scores = curves.grid, np.linalg.solve(*self._equations(curves))
        scores *= np.sqrt(self.eigenvalues)[:, None]
        if self.estimator != "pace":
            nearest = np.minimum(np.searchsorted(self.grid, t), len(self.grid) - 1)
            quadrature = trapezoid_weights(self.grid)[nearest] * (self.grid[nearest] == t)
            mean, functions = self._at(t)
            grams, crosses = curves.moments(functions, mean, quadrature)
            scores += crosses[..., None] - grams @ scores
        return np.asarray(scores[..., 0])


def _parts(curves: Curves, progress: Progress) -> Iterator[Curves]:
    """Yield some curves at a time, since each takes a matrix."""
    parts = 1 + max(len(curves.values), 20 * len(curves)) // _READINGS_AT_ONCE
    for done, rows in enumerate(np.array_split(np.arange(len(curves)), parts)):
        progress(done, parts)
        yield curves.take(rows)


def signed(functions: Floats) -> Floats:
    """Make each row positive at the first point where it reaches half its largest size.

    The sign of the integral or of the peak would be a coin toss for a sine wave.
    """
    size = np.abs(functions)
    first = np.argmax(size >= size.max(axis=1, keepdims=True) / 2, axis=1)
    return np.asarray(functions * np.sign(functions[np.arange(len(functions)), first])[:, None])
