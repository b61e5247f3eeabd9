"""Relational degrees: how closely each indicator follows a reference, and each cluster's pick."""

from dataclasses import dataclass

import numpy as np

from modelsieve.options import DegreeMethod, Normalize
from modelsieve.stats.kernel import Floats, Ints, Progress, kernel
from modelsieve.stats.screening.normalize import normalize

# Normalised values, and degrees, that differ by less are equal but for rounding.
_EQUAL = 1e-12
_BATCH_CELLS = 150_000
_LEAVE_OUT_CELLS = 400_000_000


@dataclass(frozen=True)
class Relation:
    """A Relation says how closeness is measured: by which `method`, scale and resolution `rho`."""

    method: DegreeMethod
    rule: Normalize
    rho: float

    def degrees(self, references: Floats, indicators: Floats) -> Floats:
        """Return the (tables, r, p) degrees of (tables, rows, p) indicators to r references."""
        x = np.ascontiguousarray(normalize(indicators, self.rule))
        x0 = np.ascontiguousarray(normalize(references, self.rule).transpose(0, 2, 1))
        weights = np.ones(x.shape[:2])
        if self.method == "wmse":
            variation = np.empty_like(weights)
            _row_variation(x.reshape(variation.size, -1), variation.reshape(-1))
            weights = np.where(variation.max(axis=1, keepdims=True) > _EQUAL, variation, weights)
        weights /= weights.sum(axis=1, keepdims=True)
        degrees = np.zeros((len(x), x0.shape[1], x.shape[2]))
        extremes = np.empty((2, x.shape[2]))
        _add_degrees(x0, x, weights, self.rho, self.method == "wmse", degrees, extremes)
        return np.minimum(degrees, 1.0)


@kernel("(f8[:, ::1], f8[::1])")
def _row_variation(x: Floats, variation: Floats) -> None:
    """Fill `variation` with each row's sd / mean, or 0 where its mean is."""
    p = x.shape[1]
    for k in range(len(x)):
        total = squares = 0.0
        for i in range(p):
            total += x[k, i]
        for i in range(p):
            squares += (x[k, i] - total / p) ** 2
        variation[k] = np.sqrt(squares * p) / total if total > 0 else 0.0


@kernel("(f8[:, :, ::1], f8[:, :, ::1], f8[:, ::1], f8, b1, f8[:, :, ::1], f8[:, ::1])")
def _add_degrees(
    x0: Floats,
    x: Floats,
    weights: Floats,
    rho: float,
    squared: bool,
    degrees: Floats,
    scratch: Floats,
) -> None:
    """Add Σₖ wₖ (min Δ + ρ max Δ) / (Δᵢ(k) + ρ max Δ), with Δ = |x₀ − xᵢ| or its square.

    Δ is taken relative to its maximum, which cancels the published divisor n too.
    """
    (tables, n, p), lows, highs = x.shape, scratch[0], scratch[1]
    for t in range(tables):
        for r in range(x0.shape[1]):
            # Extremes by column first, since that loop vectorises.
            for i in range(p):
                lows[i], highs[i] = np.inf, 0.0
            for k in range(n):
                centre = x0[t, r, k]
                for i in range(p):
                    gap = abs(centre - x[t, k, i])
                    lows[i], highs[i] = min(lows[i], gap), max(highs[i], gap)
            low, high = np.inf, 0.0
            for i in range(p):
                low, high = min(low, lows[i]), max(high, highs[i])
            scale = 1 / high if high > _EQUAL else 0.0
            top = (low * scale if squared else 1.0) * low * scale + rho
            for k in range(n):
                centre, weighted = x0[t, r, k], weights[t, k] * top
                for i in range(p):
                    gap = abs(centre - x[t, k, i]) * scale
                    degrees[t, r, i] += weighted / ((gap * gap if squared else gap) + rho)


def best_of(degrees: Floats, clusters: list[Ints]) -> Ints:
    """Return each cluster's member of highest degree along the last axis; of equals, the first."""
    members, sizes = np.concatenate(clusters), np.array(list(map(len, clusters)))
    own, starts = degrees[..., members], sizes.cumsum() - sizes
    top = np.maximum.reduceat(own, starts, axis=-1).repeat(sizes, axis=-1)
    return np.minimum.reduceat(
        np.where(own >= top - _EQUAL, members, members.max()), starts, axis=-1
    )


def rows_to_leave_out(n_rows: int, n_columns: int) -> Ints:
    """Return every row, or in a large table an evenly spaced few."""
    count = min(n_rows, 1000, max(10, _LEAVE_OUT_CELLS // (n_rows * (n_columns + 20))))
    return np.arange(count) * n_rows // count


def pick_shares(
    relation: Relation,
    references: Floats,
    indicators: Floats,
    clusters: list[Ints],
    left_out: Ints,
    progress: Progress,
) -> Floats:
    """Return how often each indicator is its cluster's pick with one row left out, as (r, p)."""
    indicators = np.ascontiguousarray(indicators)
    others = np.arange(len(indicators) - 1)
    batch = max(1, _BATCH_CELLS // indicators.size)
    wins = np.zeros((references.shape[1], indicators.shape[1]))
    for start in range(0, len(left_out), batch):
        progress(start, len(left_out))
        rows = others + (others >= left_out[start : start + batch, None])
        degrees = relation.degrees(references.take(rows, 0), indicators.take(rows, 0))
        np.add.at(wins, (np.arange(len(wins))[:, None], best_of(degrees, clusters)), 1)
    return wins / len(left_out)
