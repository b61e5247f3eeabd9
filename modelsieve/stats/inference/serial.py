"""Newey and West's covariance for rows in time order, as R's `sandwich::NeweyWest`.

Rows of one period are summed first, which for a panel is Driscoll and Kraay's estimator.
"""

from dataclasses import dataclass

import numpy as np

from modelsieve.stats.inference.sandwich import Meat, score_sums
from modelsieve.stats.kernel import Floats, Ints, Progress
from modelsieve.stats.linear.diagnostics import Residuals
from modelsieve.stats.linear.least_squares import BLOCK_CELLS, Data, Solution

PERIODS_PER_COEFFICIENT = 5
"""With fewer, the autoregression that prewhitens the scores cannot be estimated."""
_LEAST_DF = 2.5


def serial_meat(
    data: Data,
    solution: Solution,
    rows: Residuals,
    times: Ints,
    *,
    parameters: int,
    lags: int | None,
    progress: Progress,
) -> Meat:
    """Prewhitened (Andrews and Monahan, 1992) unless `lags` are given or the periods are few.

    The plain estimate is scaled by n/(n − `parameters`) instead.
    """
    scores = score_sums(data, solution, rows.weighted, times, progress)
    periods, rank = scores.shape
    step = None
    if lags is None and periods >= PERIODS_PER_COEFFICIENT * rank:
        step = _autoregression(scores)
    series = scores if step is None else scores[1:] - scores[:-1] @ step
    chosen = lags is None
    if lags is None:
        lags = _bandwidth(series @ _sum_of_slopes(solution), periods)
    lags = min(lags, len(series) - 1)
    matrix = _bartlett(series, lags)
    if step is None:
        matrix *= data.n_rows / max(data.n_rows - parameters, 1)
    else:
        recolour = np.linalg.inv(np.eye(rank) - step)
        matrix = recolour.T @ matrix @ recolour
    df = periods - 1 if periods < data.n_rows else None
    moments = scores.T @ scores, scores[1:].T @ scores[:-1]
    crowding = max(parameters * periods / data.n_rows, 1.0)
    small_sample = _Persistence(*moments, periods, lags, crowding) if chosen else None
    return Meat(matrix, rows.lone, df, small_sample, lags, prewhitened=step is not None)


@dataclass(frozen=True)
class _Persistence:
    """Satterthwaite's degrees of freedom, 2 over the relative variance of a variance estimate.

    With T periods and scores of autocorrelation ρ, that is about 4(lags + 1)/3T from Bartlett's
    window, and 4(1 + ρ)/(1 − ρ)T from not knowing ρ.

    The estimate is also too low, and more so the more coefficients the periods must fit. Dividing
    by the root of that `crowding` is no theorem: it is what restores coverage in simulation.
    """

    squares: Floats
    lagged: Floats
    periods: int
    lags: int
    crowding: float

    def df(self, contrasts: Floats) -> Floats:
        own, next_ = (
            ((contrasts @ m) * contrasts).sum(axis=1) for m in (self.squares, self.lagged)
        )
        rho = (next_ / np.where(own > 0, own, np.inf)).clip(0, 0.99)
        df = self.periods / (2 * (self.lags + 1) / 3 + 2 * (1 + rho) / (1 - rho))
        return np.asarray(np.maximum(df / np.sqrt(self.crowding), _LEAST_DF))

    def joint_df(self, contrasts: Floats) -> float:
        return float(1 / np.mean(1 / self.df(contrasts))) + len(contrasts) - 1


def _autoregression(scores: Floats) -> Floats | None:
    """A with sₜ ≈ sₜ₋₁A, or None if that process would not be stationary."""
    earlier = scores[:-1]
    step = np.linalg.lstsq(earlier.T @ earlier, earlier.T @ scores[1:], rcond=1e-12)[0]
    return np.asarray(step) if np.abs(np.linalg.eigvals(step)).max(initial=0) < 0.999 else None


def _sum_of_slopes(solution: Solution) -> Floats:
    """What turns a score in Q's basis into the sum of the slopes' scores, in the data's units."""
    ones = np.ones(solution.rank)
    if solution.intercept and solution.rank > 1:
        ones[0] = solution.shift[:-1].sum()
    return solution.r @ ones


def _bandwidth(series: Floats, periods: int) -> int:
    """Newey and West's (1994) choice of lag for Bartlett's weights."""
    prewhitened = len(series) < periods
    reach = min(int((3 if prewhitened else 4) * (periods / 100) ** (2 / 9)), len(series) - 1)
    covariances = np.array([series[lag:] @ series[: len(series) - lag] for lag in range(reach + 1)])
    total, moment = 2 * covariances.sum() - covariances[0], 2 * np.arange(reach + 1) @ covariances
    return int(1.1447 * ((moment / total) ** 2 * periods) ** (1 / 3)) if total else 0


def _bartlett(series: Floats, lags: int) -> Floats:
    """Σ (1 − |j|/(lags + 1))·Γⱼ, which is the mean square of the sums over every window."""
    running = np.cumsum(series, axis=0)
    ends = np.arange(len(series) + lags)
    matrix = np.zeros((series.shape[1],) * 2)
    for some in np.array_split(ends, series.size // BLOCK_CELLS + 1):
        windows = running[np.minimum(some, len(series) - 1)]
        windows[some > lags] -= running[some[some > lags] - lags - 1]
        matrix += windows.T @ windows
    return matrix / (lags + 1)
