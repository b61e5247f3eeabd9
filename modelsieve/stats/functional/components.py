"""Principal components of curves, and the scores of any curve on them."""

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
    """X(t) = mean(t) + Σ ξₖ φₖ(t) + noise. `functions` has one φₖ a row, of unit L² norm."""

    estimator: Estimator
    grid: Floats
    mean: Floats
    eigenvalues: Floats
    functions: Floats
    total_variance: float
    noise_variance: float

    def scores(self, curves: Curves, progress: Progress = no_progress) -> Floats:
        """ξ, a row per curve. Readings outside the grid's range are left out.

        Under PACE this is E[ξ | readings]. Otherwise it is the integral of (X − mean)·φ, in which
        the points of the grid that were not read take their expected value.
        """
        quadrature = trapezoid_weights(self.grid)
        if self.estimator != "pace" and curves.complete and np.array_equal(curves.grid, self.grid):
            return (curves.matrix() - self.mean) @ (self.functions * quadrature).T
        scores = np.zeros((len(curves), len(self.eigenvalues)))
        parts = 1 + max(len(curves.values), 20 * len(curves)) // _READINGS_AT_ONCE
        for done, rows in enumerate(np.array_split(np.arange(len(curves)), parts)):
            progress(done, parts)
            scores[rows] = self._expected_scores(curves.take(rows))
        return scores

    def score_errors(self, scores: Floats) -> Floats:
        """The variance of each true score given its estimate, both standardised, as `scores` are.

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
        """Of one reading. It is finite even for curves with no noise."""
        span = float(self.grid[-1] - self.grid[0])
        return 1 / max(self.noise_variance, NEGLIGIBLE * self.total_variance / span)

    def covers(self, t: Floats) -> Bools:
        slack = 1e-9 * (self.grid[-1] - self.grid[0])
        return np.asarray((t >= self.grid[0] - slack) & (t <= self.grid[-1] + slack))

    def _expected_scores(self, curves: Curves) -> Floats:
        t, sd = curves.grid, np.sqrt(self.eigenvalues)
        table = interpolate(self.grid, np.c_[self.mean, self.functions.T], t)
        mean, functions = table[:, 0], table[:, 1:]
        grams, crosses = curves.moments(functions * sd, mean, self.covers(t) * self.precision)
        scores = np.linalg.solve(grams + np.eye(len(sd)), crosses[..., None]) * sd[:, None]
        if self.estimator != "pace":
            nearest = np.minimum(np.searchsorted(self.grid, t), len(self.grid) - 1)
            quadrature = trapezoid_weights(self.grid)[nearest] * (self.grid[nearest] == t)
            grams, crosses = curves.moments(functions, mean, quadrature)
            scores += crosses[..., None] - grams @ scores
        return np.asarray(scores[..., 0])


def signed(functions: Floats) -> Floats:
    """Each row made positive at the first point where it reaches half its largest size.

    The sign of the integral or of the peak would be a coin toss for a sine wave.
    """
    size = np.abs(functions)
    first = np.argmax(size >= size.max(axis=1, keepdims=True) / 2, axis=1)
    return np.asarray(functions * np.sign(functions[np.arange(len(functions)), first])[:, None])
