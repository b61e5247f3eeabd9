"""Making dependent rows independent, so that the fast search and its criteria apply to them.

A row's error is its own noise plus a state that it shares with the rows of its cluster and period.
The state follows an AR(1) from period to period, and starts afresh in each cluster. With no time
order that is a random intercept, and whitening is quasi-demeaning. With one row a period and little
noise it is Prais–Winsten. A Kalman filter does both, and looks only at the past.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse

from modelsieve.stats.kernel import Floats, Ints, kernel
from modelsieve.stats.linear.data import Data
from modelsieve.stats.linear.least_squares import reduce, solve

_LOG_RATIOS = -9.0, 9.0
_LOGIT_PERSISTENCE = -3.0, 7.0


class Correlation(NamedTuple):
    """The state's variance over the noise's, and its correlation from one period to the next."""

    ratio: float
    persistence: float


@dataclass(frozen=True)
class Occasions:
    """Each row's cluster and period as one code, which rises with the period within a cluster.

    `gaps` are the periods since the occasion before, and infinite at a cluster's first.
    """

    codes: Ints
    gaps: Floats

    @classmethod
    def of(cls, n_rows: int, clusters: Ints | None, times: Ints | None) -> "Occasions":
        clusters, times = (
            np.zeros(n_rows, np.int64) if c is None else c for c in (clusters, times)
        )
        span = int(times.max()) + 1
        keys, codes = np.unique(clusters * span + times, return_inverse=True)
        same = np.diff(keys // span, prepend=-1) == 0
        return cls(codes, np.where(same, np.diff(keys, prepend=0), np.inf))

    def means(self, data: Data) -> tuple[Floats, Floats]:
        """Each occasion's total weight, and its means of [1 X y]."""
        weights = np.ones(data.n_rows) if data.weights is None else data.weights
        sums = np.zeros((len(self.gaps), data.n_columns + 2))
        for rows, block in data.blocks():
            present, at = np.unique(self.codes[rows], return_inverse=True)
            members = sparse.csr_array((weights[rows], (at, np.arange(len(at)))))
            sums[present] += np.asarray(members @ block)
        return sums[:, 0].copy(), sums / sums[:, :1]


def estimate_correlation(data: Data, occasions: Occasions) -> Correlation:
    """By REML, so that a term that varies only between clusters hides none of their variance."""
    solution, (totals, means) = solve(reduce(data)), occasions.means(data)
    if solution.perfect or solution.df < 3:
        return Correlation(0.0, 0.0)
    # In a basis that is orthonormal over the rows, the Gram matrix within occasions is I − between.
    means = solution.shifted_rows(means)
    residuals = (means[:, -1] - means[:, :-1] @ solution.shifted) / math.sqrt(solution.rss)
    means = np.column_stack((means[:, :-1] @ solution.r_inverse, residuals))
    within = np.eye(means.shape[1]) - (means.T * totals) @ means
    unit, has_time = data.n_rows / totals.sum(), bool(np.isfinite(occasions.gaps).any())

    def correlation(point: Floats) -> Correlation:
        persistence = 1 / (1 + math.exp(-point[1])) if has_time else 0.0
        return Correlation(unit * math.exp(point[0]), persistence)

    def deviance(point: Floats) -> float:
        innovations, spreads = _filter(means, totals, occasions.gaps, *correlation(point))
        gram = within + (innovations.T * (totals / spreads)) @ innovations
        whole, of_x = np.linalg.slogdet(gram)[1], np.linalg.slogdet(gram[:-1, :-1])[1]
        return float(np.log(spreads).sum() + of_x + solution.df * (whole - of_x))

    bounds = [_LOG_RATIOS, _LOGIT_PERSISTENCE][: 1 + has_time]
    grid = [np.array([ratio, logit][: len(bounds)]) for ratio in (-3.0, 0, 3) for logit in (0.0, 3)]
    start = min(grid, key=deviance)
    simplex = np.vstack((start, start + np.eye(len(start))))
    options = {"xatol": 0.05, "fatol": 0.02, "initial_simplex": simplex}
    best = optimize.minimize(deviance, start, method="Nelder-Mead", bounds=bounds, options=options)  # type: ignore[call-overload]
    return correlation(best.x)


def whiten(data: Data, occasions: Occasions, correlation: Correlation) -> tuple[Data, float]:
    """Rows whose weighted least squares is the GLS of these; and the log determinant of Σ⁻¹.

    The whitened column of ones is positive, so it goes into the weights and the intercept stays.
    """
    totals, means = occasions.means(data)
    origin = np.append(0.0, means[0, 1:])
    innovations, spreads = _filter(means - origin, totals, occasions.gaps, *correlation)
    ones, codes = innovations[:, 0], occasions.codes
    stretch, level = np.sqrt(spreads) / ones, innovations[:, 1:] / ones[:, None] + origin[1:]

    def fill(out: Floats, rows: slice) -> None:
        data.fill(out, rows)
        out -= means[codes[rows], 1:]
        out *= stretch[codes[rows], None]
        out += level[codes[rows]]

    weights = np.ones(data.n_rows) if data.weights is None else data.weights
    log_determinant = float(np.log(weights).sum() - np.log(spreads).sum())
    return replace(data, fill=fill, weights=weights / stretch[codes] ** 2), log_determinant


@kernel("(f8[:, ::1], f8[::1], f8[::1], f8, f8)")
def _filter(
    means: Floats, totals: Floats, gaps: Floats, ratio: float, persistence: float
) -> tuple[Floats, Floats]:
    """Each occasion's means less their forecasts, and their variance over that of the noise."""
    innovations, spreads = np.empty_like(means), np.empty(len(means))
    state, variance = np.zeros(means.shape[1]), 0.0
    for k in range(len(means)):
        decay = persistence if gaps[k] == 1 else persistence ** gaps[k]
        variance = decay**2 * variance + (1 - decay**2) * ratio
        spreads[k] = 1 + variance * totals[k]
        gain = 1 - 1 / spreads[k]
        for j in range(len(state)):
            innovations[k, j] = means[k, j] - decay * state[j]
            state[j] = decay * state[j] + gain * innovations[k, j]
        variance /= spreads[k]
    return innovations, spreads
