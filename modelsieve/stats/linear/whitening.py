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
from modelsieve.stats.linear.data import CodedFill, Data
from modelsieve.stats.linear.least_squares import Solution, Triangle, reduce, solve, with_aliased
from modelsieve.stats.linear.matrix import (
    CodedColumns,
    Csr,
    SplitMatrix,
    add_by_group,
    gram_of,
    summing,
)
from modelsieve.stats.linear.whitened import WhitenedColumns

_WORTH_A_STEP = 2.0
"""What a second whitening must take off the deviance: AIC's price of a parameter."""
_LOG_RATIOS = -9.0, 9.0
_LOGIT_PERSISTENCE = -3.0, 7.0


class SharedState(NamedTuple):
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
    """Whether each cluster has a coefficient, which a state that never fades could pass for."""

    @classmethod
    def of(cls, n_rows: int, clusters: Ints | None, times: Ints | None) -> "Occasions":
        clusters = np.zeros(n_rows, np.int64) if clusters is None else clusters
        times = np.zeros(n_rows, np.int64) if times is None else times
        span = int(times.max()) + 1
        keys, codes = np.unique(clusters * span + times, return_inverse=True)
        same = np.diff(keys // span, prepend=-1) == 0
        return cls(codes, np.where(same, np.diff(keys, prepend=0), np.inf))

    def averaging(self, weights: Floats) -> tuple[Floats, Csr]:
        """Return each occasion's total weight, and the matrix that takes its mean of the rows."""
        totals = np.asarray(np.bincount(self.codes, weights), np.float64)
        return totals, summing(self.codes, weights / totals[self.codes], len(totals))

    def carried(self, spreads: Floats, persistence: float) -> tuple[Floats, Floats]:
        """Return how much of each occasion's forecast, and of its mean, is in the next forecast."""
        decay = np.append(persistence ** self.gaps[1:], 0.0)
        return decay / spreads, decay * (1 - 1 / spreads)


def estimate_in_turn(
    data: Data,
    triangle: Triangle,
    solution: Solution,
    steps: Sequence[Occasions],
    least_gain: float = 0.0,
) -> tuple[SharedState, ...]:
    """Estimate each step's correlation on the rows as the steps before it have whitened them."""
    if not steps:
        return ()
    first = estimate_correlation(data, triangle, solution, steps[0], least_gain)
    if len(steps) > 1:
        data = _whiten(data, steps[0], first, keep_codes=True)[0]
        triangle = reduce(data)
        solution = solve(triangle)
    return first, *estimate_in_turn(data, triangle, solution, steps[1:], _WORTH_A_STEP)


def whiten_in_turn(
    data: Data, steps: Iterable[tuple[Occasions, SharedState]], *, keep_codes: bool = False
) -> tuple[Data, float]:
    """Whiten by one step after another. Return the rows, and the log determinant of Σ⁻¹."""
    log_determinant = float(np.log(_weights(data)).sum())
    for k, (occasions, correlation) in enumerate(steps):
        if k == 0 or correlation.ratio:
            data, change = _whiten(data, occasions, correlation, keep_codes=keep_codes)
            log_determinant += change
    return data, log_determinant


def estimate_correlation(
    data: Data,
    triangle: Triangle,
    solution: Solution,
    occasions: Occasions,
    least_gain: float = 0.0,
) -> SharedState:
    """Estimate the errors' correlation, or return none if it takes too little off the deviance.

    This is REML, so that a term that varies only between clusters hides none of their variance.
    Whitening changes only the occasions' means, so the rows are read just once.
    """
    if not solution.rss or solution.df < 3:
        return SharedState(0.0, 0.0)
    totals, averaging = occasions.averaging(_weights(data))
    basis, kept_coded = _reml_basis(triangle, solution, data.coded_marks)
    means = data.split().shifted(triangle.shift).combined(averaging)
    dense_means = np.ascontiguousarray(means.times(basis))
    coded_means = means.columns(np.flatnonzero(kept_coded)).coded
    root = np.hstack((triangle.r[:, kept_coded], triangle.r @ basis))
    is_coded = np.arange(root.shape[1]) < np.count_nonzero(kept_coded)

    def between(correlation: SharedState) -> tuple[Floats, Floats]:
        """Return the Gram matrix of the occasions' innovations, and their spreads."""
        dense, spreads = _filter(dense_means, totals, occasions.gaps, *correlation)
        carried = occasions.carried(spreads, correlation.persistence)
        coded = coded_means and _innovations(coded_means, *carried)
        innovations = SplitMatrix(dense, coded, is_coded).scaled(np.sqrt(totals / spreads))
        return gram_of([innovations], len(is_coded)), spreads

    within = root.T @ root - between(SharedState(0.0, 0.0))[0]
    unit, has_time = data.n_rows / totals.sum(), bool(np.isfinite(occasions.gaps).any())
    # Beside fitted levels, the state must fade within a cluster's periods.
    most = 1 - float(np.isinf(occasions.gaps).mean()) if occasions.levels_fitted else 1.0

    def correlation(point: Floats) -> SharedState:
        persistence = most / (1 + math.exp(-point[1])) if has_time else 0.0
        return SharedState(unit * math.exp(point[0]), persistence)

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
        return SharedState(0.0, 0.0)
    return correlation(best.x)


def _reml_basis(triangle: Triangle, solution: Solution, is_coded: Bools) -> tuple[Floats, Bools]:
    """Return a matrix B, and the coded columns that the fit keeps.

    Z·B is an orthonormal basis of the fit's dense columns, followed by its residuals at length 1.
    """
    kept = np.append(solution.kept, False)
    dense, own = np.flatnonzero(kept & ~is_coded), solution
    if is_coded.any():
        own = solve(triangle.subset(dense[1:] - 1))
        dense = dense[own.kept]
    basis = np.zeros((len(kept), own.rank + 1))
    basis[dense, :-1] = own.r_inverse
    residuals = np.append(-with_aliased(solution.shifted, solution.kept), 1.0)
    basis[:, -1] = residuals / math.sqrt(solution.rss)
    return basis, kept & is_coded


def _innovations(means: CodedColumns, alpha: Floats, beta: Floats) -> WhitenedColumns:
    """Return the occasions' means of coded columns, less their forecasts."""
    each, ones = np.arange(len(alpha)), np.ones(len(alpha))
    alone = summing(each, ones, len(each))
    rows = means.rows
    return WhitenedColumns(
        rows, means, each, alone, rows, a=0 * ones, b=ones, c=-ones, alpha=alpha, beta=beta
    )


def _whiten(
    data: Data, occasions: Occasions, correlation: SharedState, *, keep_codes: bool = False
) -> tuple[Data, float]:
    """Return rows whose weighted least squares is the GLS of these, and the change in log det Σ⁻¹.

    The whitened column of ones is positive, so it goes into the weights and the intercept stays.
    Coded columns become dense ones, unless they are to `keep_codes`.
    """
    weights, codes = _weights(data), occasions.codes
    totals, averaging = occasions.averaging(weights)
    dense = data.uncoded if keep_codes else data
    means = np.zeros((len(totals), dense.width))
    for rows, block in dense.blocks():
        add_by_group(means, codes[rows], weights[rows] / totals[codes[rows]], block)
    origin = np.append(0.0, means[0, 1:])  # Near the columns' values, lest they lose digits.
    innovations, spreads = _filter(means - origin, totals, occasions.gaps, *correlation)
    ones = innovations[:, 0]
    stretch = np.sqrt(spreads) / ones
    level = innovations[:, 1:] / ones[:, None] + origin[1:]

    def fill(out: Floats, rows: slice) -> None:
        dense.fill(out, rows)
        out -= means[codes[rows], 1:]
        out *= stretch[codes[rows], None]
        out += level[codes[rows]]

    whitened = replace(data, fill=fill, weights=weights / stretch[codes] ** 2)
    if keep_codes and isinstance(data.fill, CodedFill):
        inner = data.fill.columns
        alpha, beta = occasions.carried(spreads, correlation.persistence)
        columns = WhitenedColumns(
            inner.rows, inner, codes, averaging, inner.combined(averaging),
            a=stretch, b=1 / ones - stretch, c=-1 / ones, alpha=alpha, beta=beta,
        )  # fmt: skip
        whitened = replace(whitened, fill=CodedFill(fill, columns, data.fill.is_coded))
    return whitened, -float(np.log(spreads).sum())


def _weights(data: Data) -> Floats:
    return np.ones(data.n_rows) if data.weights is None else data.weights


@kernel("(f8[:, ::1], f8[::1], f8[::1], f8, f8)")
def _filter(
    means: Floats, totals: Floats, gaps: Floats, ratio: float, persistence: float
) -> tuple[Floats, Floats]:
    """Return each occasion's means less their forecasts, and their variance over the noise's."""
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
