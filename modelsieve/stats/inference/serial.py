"""Newey and West's covariance for rows in time order, as R's `sandwich::NeweyWest`.

Rows of one period are summed first, which for a panel is Driscoll and Kraay's estimator.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from modelsieve.stats.inference.sandwich import Meat, SmallSample, score_sums
from modelsieve.stats.kernel import Floats, Ints, Progress
from modelsieve.stats.linear.basis import FitBasis
from modelsieve.stats.linear.diagnostics import Residuals
from modelsieve.stats.linear.least_squares import Solution
from modelsieve.stats.linear.matrix import CodedColumns, SplitMatrix, gram_of

PERIODS_PER_COEFFICIENT = 5
"""With fewer, the autoregression that prewhitens the scores cannot be estimated."""
_LEAST_DF = 2.5
"""Student's t needs more than 2 to have a variance."""
_WINDOWS_AT_ONCE = 4_096


def serial_meat(
    basis: FitBasis,
    rows: Residuals,
    times: Ints,
    *,
    parameters: int,
    lags: int | None,
    progress: Progress,
) -> Meat:
    """Return the meat for rows whose periods are `times`.

    It is prewhitened (Andrews and Monahan, 1992) unless `lags` are given or the periods are few.
    The plain estimate is scaled by n/(n − `parameters`) instead.
    """
    data, solution = basis.data, basis.solution
    sums = score_sums(basis, rows.weighted, times, progress)
    mix = basis.of_rows(np.eye(basis.width))
    periods, rank = len(sums.dense), solution.rank
    earlier, later = sums.take(slice(-1)), sums.take(slice(1, None))
    squares = basis.of_gram(gram_of([sums], basis.width))
    lagged = basis.of_gram(later.cross(earlier))
    step = None
    if lags is None and periods >= PERIODS_PER_COEFFICIENT * rank:
        last = basis.of_rows(sums.take(slice(-1, None)).whole())
        step = _autoregression(squares - last.T @ last, lagged)
    series = sums
    if step is not None:
        series, mix = _innovations(later, earlier, mix, step)
    chosen = lags is None
    if lags is None:
        lags = _bandwidth(series.times(mix @ _sum_of_slopes(solution)), periods)
    lags = min(lags, len(series.dense) - 1)
    matrix = mix.T @ _bartlett(series, lags) @ mix
    if step is None:
        matrix *= data.n_rows / max(data.n_rows - parameters, 1)
    else:
        recolour = np.linalg.inv(np.eye(rank) - step)
        matrix = recolour.T @ matrix @ recolour
    df = periods - 1 if periods < data.n_rows else None
    crowding = max(parameters * periods / data.n_rows, 1.0)
    small_sample = _Persistence(squares, lagged, periods, lags, crowding) if chosen else None
    return Meat(matrix, rows.lone, df, small_sample, lags, prewhitened=step is not None)


def long_run_meat(sums: Floats, lags: int | None) -> Meat:
    """Return Newey and West's plain estimate, from each period's sum of the scores."""
    periods = len(sums)
    lags = _bandwidth(sums.sum(axis=1), periods) if lags is None else lags
    lags = min(lags, periods - 1)
    return Meat(_bartlett(SplitMatrix(sums), lags), df=periods / (lags + 1), lags=lags)


@dataclass(frozen=True)
class _Persistence(SmallSample):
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


def _autoregression(squares: Floats, lagged: Floats) -> Floats | None:
    """Return A with sₜ ≈ sₜ₋₁A, or None if that process would not be stationary."""
    step = np.linalg.lstsq(squares, lagged.T, rcond=1e-12)[0]
    return np.asarray(step) if np.abs(np.linalg.eigvals(step)).max(initial=0) < 0.999 else None


def _innovations(
    later: SplitMatrix, earlier: SplitMatrix, mix: Floats, step: Floats
) -> tuple[SplitMatrix, Floats]:
    """Return later·mix − earlier·mix·step as two factors, of which the first stays sparse."""
    if later.coded is None:
        forecasts = earlier.dense @ step  # Sums that are dense and this many are the scores.
        return SplitMatrix(np.subtract(later.dense, forecasts, out=forecasts)), mix
    both = SplitMatrix.beside([later.dense, later.sparse, earlier.dense, earlier.sparse])
    return both, np.vstack((mix, -mix @ step))


def _sum_of_slopes(solution: Solution) -> Floats:
    """Return what turns a score in Q's basis into the sum of the slopes' scores, in their units."""
    ones = np.ones(solution.rank)
    if solution.intercept and solution.rank > 1:
        ones[0] = solution.shift[:-1].sum()
    return solution.r @ ones


def _bandwidth(series: Floats, periods: int) -> int:
    """Choose the lag for Bartlett's weights, as Newey and West (1994) do."""
    prewhitened = len(series) < periods
    reach = min(int((3 if prewhitened else 4) * (periods / 100) ** (2 / 9)), len(series) - 1)
    covariances = np.array([series[lag:] @ series[: len(series) - lag] for lag in range(reach + 1)])
    total, moment = 2 * covariances.sum() - covariances[0], 2 * np.arange(reach + 1) @ covariances
    return int(1.1447 * ((moment / total) ** 2 * periods) ** (1 / 3)) if total else 0


def _bartlett(series: SplitMatrix, lags: int) -> Floats:
    """Return Σ (1 − |j|/(lags + 1))·Γⱼ, which is the mean square of the sums over every window."""
    periods, width = series.shape
    matrix = np.zeros((width, width))
    for start in range(0, periods + lags, _WINDOWS_AT_ONCE):
        ends = np.arange(start, min(start + _WINDOWS_AT_ONCE, periods + lags))
        firsts, stops = np.maximum(ends - lags, 0), np.minimum(ends + 1, periods)
        _window_sums(series, firsts, stops).add_gram(matrix)
    return matrix / (lags + 1)


def _window_sums(series: SplitMatrix, firsts: Ints, stops: Ints) -> SplitMatrix:
    """Return the sum of the rows from each of the rising `firsts` up to its stop."""
    origin = firsts[0]
    running = np.zeros((stops[-1] - origin + 1, series.dense.shape[1]))
    np.cumsum(series.dense[origin : stops[-1]], axis=0, out=running[1:])
    dense = running[stops - origin] - running[firsts - origin]
    if series.coded is None:
        return SplitMatrix(dense)
    lengths = stops - firsts
    bounds = np.append(0, lengths.cumsum())
    periods = np.arange(bounds[-1]) + np.repeat(firsts - bounds[:-1], lengths)
    shape = len(firsts), len(series.dense)
    windows = sparse.csr_array((np.ones(len(periods)), periods, bounds), shape)
    return SplitMatrix(dense, CodedColumns(series.coded.combined(windows)), series.is_coded)
