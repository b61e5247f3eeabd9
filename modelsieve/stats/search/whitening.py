"""Making dependent rows independent, so that the fast search and its criteria apply to them.

A row's error is its own noise plus a state that it shares with the rows of its cluster and period.
The state follows an AR(1) from period to period, and starts afresh in each cluster. With no time
order that is a random intercept, and whitening is quasi-demeaning. With one row a period and little
noise it is Prais–Winsten. A Kalman filter does both, and looks only at the past.

A panel's units also meet the same shocks. Once its rows are whitened within units, what a period's
rows still share is such a state with all the rows in one cluster, and is taken out in turn.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize

from modelsieve.stats.kernel import Bools, Floats, Ints, kernel
from modelsieve.stats.linear.data import Data
from modelsieve.stats.linear.least_squares import Solution, Triangle, solve, with_aliased
from modelsieve.stats.search.coded import (
    CodedColumns,
    Csr,
    RewhitenedColumns,
    WhitenedColumns,
    summing,
)
from modelsieve.stats.search.matrix import Matrix, triangle_of

_WORTH_A_STEP = 2.0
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
    levels_fitted: bool = False
    """Each cluster has a coefficient, which a state that never fades could pass for."""

    @classmethod
    def of(cls, n_rows: int, clusters: Ints | None, times: Ints | None) -> "Occasions":
        clusters, times = (
            np.zeros(n_rows, np.int64) if c is None else c for c in (clusters, times)
        )
        span = int(times.max()) + 1
        keys, codes = np.unique(clusters * span + times, return_inverse=True)
        same = np.diff(keys // span, prepend=-1) == 0
        return cls(codes, np.where(same, np.diff(keys, prepend=0), np.inf))

    def averaging(self, weights: Floats) -> tuple[Floats, Csr]:
        """Each occasion's total weight, and the matrix that takes its mean of the rows."""
        totals = np.asarray(np.bincount(self.codes, weights), np.float64)
        return totals, summing(self.codes, weights / totals[self.codes], len(totals))

    def carried(self, spreads: Floats, persistence: float) -> tuple[Floats, Floats]:
        """How much of an occasion's forecast, and of its mean, is in the next one's forecast."""
        decay = np.append(persistence ** self.gaps[1:], 0.0)
        return decay / spreads, decay * (1 - 1 / spreads)


def estimate_in_turn(
    data: Data,
    triangle: Triangle,
    solution: Solution,
    steps: Sequence[Occasions],
    least_gain: float = 0.0,
) -> tuple[Correlation, ...]:
    """Each on the rows as those before it have whitened them. A later one must earn its place."""
    if not steps:
        return ()
    first = estimate_correlation(data, triangle, solution, steps[0], least_gain)
    if len(steps) > 1:
        data = whiten(data, steps[0], first, keep_codes=True)[0]
        solution = solve(triangle := triangle_of(data))
    return first, *estimate_in_turn(data, triangle, solution, steps[1:], _WORTH_A_STEP)


def whiten_in_turn(
    data: Data, steps: Iterable[tuple[Occasions, Correlation]], *, keep_codes: bool = False
) -> tuple[Data, float]:
    """As `whiten`, for one step after another."""
    log_determinant = float(np.log(_weights(data)).sum())
    for k, (occasions, correlation) in enumerate(steps):
        if k and not correlation.ratio:
            continue
        log_determinant -= float(np.log(_weights(data)).sum())
        data, own = whiten(data, occasions, correlation, keep_codes=keep_codes)
        log_determinant += own
    return data, log_determinant


def estimate_correlation(
    data: Data,
    triangle: Triangle,
    solution: Solution,
    occasions: Occasions,
    least_gain: float = 0.0,
) -> Correlation:
    """By REML, so that a term that varies only between clusters hides none of their variance.

    There is none unless it takes `least_gain` off the deviance.
    """
    if solution.perfect or solution.df < 3:
        return Correlation(0.0, 0.0)
    matrix, (totals, averaging) = (
        Matrix.of(data, triangle.shift),
        occasions.averaging(_weights(data)),
    )
    basis, coded = _reml_basis(triangle, solution, matrix.held)
    means = np.ascontiguousarray(averaging @ matrix.times(basis))
    levels = matrix.coded.combined(averaging)[:, coded[matrix.held]]
    each, ones = np.arange(len(totals)), np.ones(len(totals))
    alone = summing(each, ones, len(each))

    def between(correlation: Correlation) -> tuple[Floats, Floats]:
        """The Gram matrix of the occasions' innovations, coded columns first, and their spreads."""
        innovations, spreads = _filter(means, totals, occasions.gaps, *correlation)
        weighted = innovations * (totals / spreads)[:, None]
        if not coded.any():
            return innovations.T @ weighted, spreads
        carried = occasions.carried(spreads, correlation.persistence)
        own = WhitenedColumns(levels, each, alone, levels, ones, 0 * ones, -ones, *carried)
        across = own.transposed_times(weighted)
        gram = [[own.gram(totals / spreads), across], [across.T, innovations.T @ weighted]]
        return np.block(gram), spreads

    root = np.hstack((triangle.r[:, coded], triangle.r @ basis))
    within = root.T @ root - between(Correlation(0.0, 0.0))[0]
    unit, has_time = data.n_rows / totals.sum(), bool(np.isfinite(occasions.gaps).any())
    # Beside fitted levels, the state must fade within a cluster's periods.
    most = 1 - float(np.isinf(occasions.gaps).mean()) if occasions.levels_fitted else 1.0

    def correlation(point: Floats) -> Correlation:
        persistence = most / (1 + math.exp(-point[1])) if has_time else 0.0
        return Correlation(unit * math.exp(point[0]), persistence)

    def deviance(point: Floats) -> float:
        gram, spreads = between(correlation(point))
        r, failed = linalg.lapack.dpotrf((within + gram).T, clean=False, overwrite_a=True)
        if failed:
            return math.inf
        logs = 2 * np.log(r.diagonal())
        return float(np.log(spreads).sum() + logs[:-1].sum() + solution.df * logs[-1])

    bounds = [_LOG_RATIOS, _LOGIT_PERSISTENCE][: 1 + has_time]
    grid = product(*[(-3.0, 0.0, 3.0), (0.0, 3.0)][: len(bounds)])
    start = min(map(np.array, grid), key=deviance)
    simplex = np.vstack((start, start + np.eye(len(start))))
    options = {"xatol": 0.05, "fatol": 0.02, "initial_simplex": simplex}
    best = optimize.minimize(deviance, start, method="Nelder-Mead", bounds=bounds, options=options)  # type: ignore[call-overload]
    if least_gain and deviance(np.array([-np.inf, 0.0])) - best.fun < least_gain:
        return Correlation(0.0, 0.0)
    return correlation(best.x)


def _reml_basis(triangle: Triangle, solution: Solution, held: Bools) -> tuple[Floats, Bools]:
    """Z times this is a basis of its dense columns, then the residuals; and the coded ones kept."""
    kept = np.append(solution.kept, False)
    dense = np.flatnonzero(kept & ~held)
    own = solve(triangle.subset(dense[1:] - 1)) if held.any() else solution
    basis = np.zeros((len(kept), own.rank + 1))
    basis[dense[own.kept] if held.any() else dense, :-1] = own.r_inverse
    residuals = np.append(-with_aliased(solution.shifted, solution.kept), 1.0)
    basis[:, -1] = residuals / math.sqrt(solution.rss)
    return basis, kept & held


def whiten(
    data: Data, occasions: Occasions, correlation: Correlation, *, keep_codes: bool = False
) -> tuple[Data, float]:
    """Rows whose weighted least squares is the GLS of these; and the log determinant of Σ⁻¹.

    The whitened column of ones is positive, so it goes into the weights and the intercept stays.
    """
    weights, codes, source = _weights(data), occasions.codes, None
    plain, (totals, averaging) = data, occasions.averaging(weights)
    if keep_codes and (data.is_coded or isinstance(data.fill, Matrix)):
        source = Matrix.of(data, np.zeros(data.n_columns + 2))
        values = source.dense + source.shift[~source.held]
        plain = Data.of(values[:, 1:-1], values[:, -1])
    means = np.zeros((len(totals), plain.n_columns + 2))
    for rows, block in plain.blocks():
        present, at = np.unique(codes[rows], return_inverse=True)
        shares = summing(at, weights[rows] / totals[codes[rows]], len(present))
        means[present] += np.asarray(shares @ block)
    origin = np.append(0.0, means[0, 1:])
    innovations, spreads = _filter(means - origin, totals, occasions.gaps, *correlation)
    ones = innovations[:, 0]
    stretch, level = np.sqrt(spreads) / ones, innovations[:, 1:] / ones[:, None] + origin[1:]

    def fill(out: Floats, rows: slice) -> None:
        plain.fill(out, rows)
        out -= means[codes[rows], 1:]
        out *= stretch[codes[rows], None]
        out += level[codes[rows]]

    log_determinant = float(np.log(weights).sum() - np.log(spreads).sum())
    whitened = replace(plain, fill=fill, weights=weights / stretch[codes] ** 2)
    if source is None:
        return whitened, log_determinant
    inner, held, of_levels = source.coded, source.held, source.coded.combined(averaging)
    coded: CodedColumns
    if data.is_coded:
        coded = WhitenedColumns(
            inner.rows, codes, averaging, of_levels, stretch, 1 / ones - stretch, -1 / ones,
            *occasions.carried(spreads, correlation.persistence),
        )  # fmt: skip
    else:
        shared = of_levels.toarray(order="C")
        shared = (
            _filter(shared, totals, occasions.gaps, *correlation)[0] / ones[:, None]
            - stretch[:, None] * shared
        )
        coded = RewhitenedColumns(inner.rows, inner, codes, stretch[codes], shared)
    shift = np.zeros(len(held))
    shift[~held] = np.append(0.0, totals @ means[:, 1:] / totals.sum())
    matrix = Matrix(Matrix.of(whitened, shift[~held]).dense, coded, held, shift)
    return replace(data, fill=matrix, weights=whitened.weights), log_determinant


def _weights(data: Data) -> Floats:
    return np.ones(data.n_rows) if data.weights is None else data.weights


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
