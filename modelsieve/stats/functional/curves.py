"""A sample of curves, each read at some or all points of one grid, and its transforms."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from modelsieve.stats.kernel import Floats, Ints, kernel


@dataclass(frozen=True)
class Curves:
    """Curve i has the readings `values[starts[i]:starts[i + 1]]`, in the order of the grid.

    `gappy_slots` gives each reading's place in `grid`. It is None when every curve is read at
    every point, so that complete curves cost no more than their matrix.
    """

    grid: Floats
    values: Floats
    starts: Ints
    gappy_slots: Ints | None = None

    @classmethod
    def from_matrix(cls, grid: Floats, matrix: Floats) -> Self:
        """Make curves from a row each, which is NaN where it was not read."""
        read = ~np.isnan(matrix)
        if read.all():
            return cls(grid, matrix.ravel(), np.arange(len(matrix) + 1) * len(grid))
        curve, slots = np.nonzero(read)
        return cls.from_readings(len(matrix), curve, grid[slots], matrix[read])

    @classmethod
    def from_readings(cls, count: int, curve: Ints, t: Floats, values: Floats) -> Self:
        """Make curves from readings sorted by curve, then by `t`, with no point read twice."""
        grid = np.unique(t)
        starts = np.searchsorted(curve, np.arange(count + 1))
        complete = len(values) == count * len(grid)
        return cls(grid, values, starts, None if complete else np.searchsorted(grid, t))

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def complete(self) -> bool:
        return self.gappy_slots is None

    @property
    def counts(self) -> Ints:
        return np.diff(self.starts)

    @property
    def owners(self) -> Ints:
        """The curve of each reading."""
        return np.repeat(np.arange(len(self)), self.counts)

    @property
    def slots(self) -> Ints:
        if self.gappy_slots is None:
            return np.tile(np.arange(len(self.grid)), len(self))
        return self.gappy_slots

    def matrix(self) -> Floats:
        if self.complete:
            return self.values.reshape(len(self), len(self.grid))
        matrix = np.full((len(self), len(self.grid)), np.nan)
        matrix[self.owners, self.slots] = self.values
        return matrix

    def take(self, rows: Ints) -> Self:
        if np.array_equal(rows, np.arange(len(self))):
            return self
        counts = self.counts[rows]
        starts = np.r_[0, np.cumsum(counts)]
        if self.complete:
            return replace(self, values=self.matrix()[rows].ravel(), starts=starts)
        picked = np.arange(starts[-1]) + np.repeat(self.starts[rows] - starts[:-1], counts)
        owners = np.repeat(np.arange(len(rows)), counts)
        t = self.grid[self.slots[picked]]
        return self.from_readings(len(rows), owners, t, self.values[picked])

    def moments(self, basis: Floats, mean: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """Return each curve's Σ w·bb′ and Σ w·(x − mean)·b. The arguments have a row per point."""
        slots, size = self.slots, basis.shape[1]
        grams, crosses = np.zeros((len(self), size, size)), np.zeros((len(self), size))
        deviations = self.values - mean[slots]
        basis = np.ascontiguousarray(basis)
        _add_moments(self.starts, slots, deviations, basis, weights, grams, crosses)
        return grams, crosses


@kernel("(i8[::1], i8[::1], f8[::1], f8[:, ::1], f8[::1], f8[:, :, ::1], f8[:, ::1])")
def _add_moments(
    starts: Ints,
    slots: Ints,
    deviations: Floats,
    basis: Floats,
    weights: Floats,
    grams: Floats,
    crosses: Floats,
) -> None:
    for curve in range(len(starts) - 1):
        for reading in range(starts[curve], starts[curve + 1]):
            slot = slots[reading]
            for a in range(basis.shape[1]):
                weighted = weights[slot] * basis[slot, a]
                if weighted != 0.0:
                    crosses[curve, a] += weighted * deviations[reading]
                    for b in range(basis.shape[1]):
                        grams[curve, a, b] += weighted * basis[slot, b]


def trapezoid_weights(grid: Floats) -> Floats:
    half_steps = np.diff(grid) / 2
    return np.asarray(np.r_[half_steps, 0] + np.r_[0, half_steps])


def interpolate(grid: Floats, values: Floats, at: Floats) -> Floats:
    """Read the cubic through the four points around each of `at`. `values` has a row per point."""
    width = min(4, len(grid))
    at = np.clip(at, grid[0], grid[-1])
    first = np.clip(np.searchsorted(grid, at) - 2, 0, len(grid) - width)
    result = np.zeros((len(at), values.shape[1]))
    for node in range(width):
        lagrange = np.ones(len(at))
        for other in set(range(width)) - {node}:
            lagrange *= (at - grid[first + other]) / (grid[first + node] - grid[first + other])
        result += lagrange[:, None] * values[first + node]
    return result


def derivative(curves: Curves, order: int) -> Curves:
    """Return the slope or curvature of the parabola through each reading and its neighbours.

    A curve with fewer than three readings is left with none.
    """
    if curves.complete and len(curves.grid) >= 3:
        first = np.clip(np.arange(len(curves.grid)) - 1, 0, len(curves.grid) - 3)
        values = _parabola(curves.grid, curves.matrix(), first, order)
        return replace(curves, values=values.ravel())
    kept = np.repeat(curves.counts >= 3, curves.counts)
    owners, t = curves.owners[kept], curves.grid[curves.slots[kept]]
    starts = np.searchsorted(owners, np.arange(len(curves) + 1))
    first = np.clip(np.arange(len(t)) - 1, starts[owners], starts[owners + 1] - 3)
    values = _parabola(t, curves.values[kept], first, order)
    return Curves.from_readings(len(curves), owners, t, values)


def _parabola(t: Floats, x: Floats, first: Ints, order: int) -> Floats:
    t0, t1, t2 = t[first], t[first + 1], t[first + 2]
    slope = (x[..., first + 1] - x[..., first]) / (t1 - t0)
    bend = ((x[..., first + 2] - x[..., first + 1]) / (t2 - t1) - slope) / (t2 - t0)
    return np.asarray(slope + bend * (2 * t - t0 - t1) if order == 1 else 2 * bend)


def log_hazard(edges: Floats, shares: Floats) -> Curves:
    """Return ψⱼ = log(pⱼ / (widthⱼ · Σ_{l≥j} p_l)), without the last band, which has no width.

    A row of `shares` that lacks a band is left with no readings.
    """
    remaining = np.cumsum(shares[:, ::-1], axis=1)[:, ::-1]
    hazard = np.log(shares[:, :-1]) - np.log(remaining[:, :-1]) - np.log(np.diff(edges))
    hazard[np.isnan(remaining[:, 0])] = np.nan
    return Curves.from_matrix(edges[:-1], hazard)
