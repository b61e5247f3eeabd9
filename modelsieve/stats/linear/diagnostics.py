"""What each row and each column does to a fit: influence, variance inflation, conditioning."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack
from scipy.sparse.linalg import LinearOperator, eigsh

from modelsieve.stats.kernel import Bools, Floats, Ints, Progress, no_progress
from modelsieve.stats.linear.basis import FitBasis
from modelsieve.stats.linear.least_squares import Solution
from modelsieve.stats.linear.matrix import row_squares
from modelsieve.stats.linear.tolerances import FULL_LEVERAGE

_LANCZOS_FROM = 300


@dataclass(frozen=True)
class Residuals:
    """A fit row by row. `weighted` is √w · `raw`, and Q = Z R⁻¹ is the fit's orthonormal basis.

    `leverage` is `own_leverage`, that of Q, plus that of any absorbed effects. `moments` is
    Qᵀ[1, weighted²]. `hc3` is the sum Σ qᵢqᵢᵀeᵢ²/(1 − hᵢ)², if it was asked for, and `lone` holds
    the rows of Q with leverage 1, which that sum must leave out.
    """

    raw: Floats
    weighted: Floats
    leverage: Floats
    own_leverage: Floats
    moments: Floats
    hc3: Floats | None
    lone: Floats


def residuals(
    basis: FitBasis,
    *,
    hc3: bool = False,
    absorbed_leverage: Floats | None = None,
    progress: Progress = no_progress,
) -> Residuals:
    """Make the one further pass over the rows that every diagnostic shares."""
    data, width = basis.data, basis.width
    raw, own = np.empty(data.n_rows), np.empty(data.n_rows)
    leverage = own if absorbed_leverage is None else np.empty(data.n_rows)
    root_weights = None if data.weights is None else np.sqrt(data.weights)
    moments, lone = np.zeros((width, 2)), [np.empty((0, width))]
    meat = np.zeros((width, width)) if hc3 else None
    for rows, u, errors in basis.blocks(progress):
        raw[rows] = errors
        if root_weights is not None:
            errors *= root_weights[rows]
        h = own[rows] = basis.squares(u)
        if absorbed_leverage is not None:
            h = leverage[rows] = h + absorbed_leverage[rows]
        moments += u.transposed_times(np.array([np.ones(len(h)), errors**2]).T)
        full = h >= FULL_LEVERAGE
        if full.any():
            lone.append(u.take(np.flatnonzero(full)).whole())
        if meat is not None:
            u.scaled(errors / np.where(full, np.inf, 1 - h)).add_gram(meat)
    full = leverage >= FULL_LEVERAGE
    leverage[full], raw[full] = 1.0, 0.0
    return Residuals(
        raw=raw,
        weighted=raw if root_weights is None else raw * root_weights,
        leverage=leverage,
        own_leverage=own,
        moments=basis.of_rows(moments.T).T,
        hc3=None if meat is None else basis.of_gram(meat),
        lone=basis.of_rows(np.vstack(lone)),
    )


def influence(errors: Floats, leverage: Floats, rank: int, rss: float) -> dict[str, Floats]:
    """Return each measure of influence for every row, from the weighted residuals.

    They are NaN where a row has leverage 1 or RSS is 0. With d = e/√RSS, Hadi's (1992) measure is
    the potential h/(1 − h) plus the residual function q/(1 − h) · d²/(1 − d²).
    """
    inflation = 1 / np.where(leverage < FULL_LEVERAGE, 1 - leverage, np.nan)
    df = len(errors) - rank
    d = errors / np.sqrt(rss if rss > 0 and df > 0 else np.nan)
    d_squared, potential = d * d, leverage * inflation
    left_out = studentized(errors, leverage, rank, rss)
    residual_function = rank * inflation * d_squared / _above_noise(1 - d_squared)
    return {
        "leverage": leverage,
        "standardized": d * np.sqrt(df * inflation),
        "studentized": left_out,
        "cook": cooks_distance(errors, leverage, rank, rss),
        "dffits": left_out * np.sqrt(potential),
        "potential": potential,
        "residual_function": residual_function,
        "hadi": potential + residual_function,
    }


def studentized(errors: Floats, leverage: Floats, rank: int, rss: float) -> Floats:
    """Return each residual over its standard error in the fit without its row."""
    df = len(errors) - rank
    if not (rss > 0 and df > 0):
        return np.full(len(errors), np.nan)
    room = np.where(leverage < FULL_LEVERAGE, rss - rss * leverage, np.nan)
    # The share of RSS that stays without the row; if none does, its t value has no finite size.
    left = _above_noise(1 - errors * errors / room)
    return errors * np.sqrt((df - 1) / (room * left))


def cooks_distance(errors: Floats, leverage: Floats, rank: int, rss: float) -> Floats:
    """Return e²h / (qσ²(1 − h)²), or NaN where a row has leverage 1 or RSS is 0."""
    scale = (len(errors) - rank) / (rank * rss) if rank and rss else np.nan
    left_out = errors / np.where(leverage < FULL_LEVERAGE, 1 - leverage, np.nan)
    return left_out * left_out * scale * leverage


def variance_inflation(r: Floats, inverse: Floats, owners: Ints, n_terms: int) -> Floats:
    """Return each term's generalised VIF (Fox and Monette 1992), or NaN if it owns no column.

    The centred Gram matrix is G = rᵀr, and G⁻¹ = inverse · inverseᵀ. A term's value is
    det G[t, t] · det G⁻¹[t, t], which for one column is 1/(1 − R²). That of all the other columns
    together is the same, and is taken where they are fewer.
    """
    vif = np.full(n_terms, np.nan)
    vif[owners] = row_squares(r.T) * row_squares(inverse)
    sizes = np.bincount(owners)
    for term in np.flatnonzero(sizes > 1):
        own = owners == term if 2 * sizes[term] <= len(owners) else owners != term
        with np.errstate(over="ignore"):
            vif[term] = np.exp(_log_gram_det(r[:, own]) + _log_gram_det(inverse[own].T))
    return vif.clip(min=1.0)


def loss_without(r: Floats, inverse: Floats, effects: Floats, chosen: Bools) -> float:
    """Return how much the RSS rises without the chosen columns, where `effects` = rβ.

    That is their part along the chosen rows of r⁻¹, or outside the other columns of r.
    """
    if 2 * np.count_nonzero(chosen) <= len(chosen):
        spanning, part = inverse[chosen].T, slice(-1)
    else:
        spanning, part = r[:, ~chosen], slice(-1, None)
    coordinates = _triangle(np.column_stack((spanning, effects)))[:, -1]
    return float(np.square(coordinates[part]).sum())


def condition_number(solution: Solution, progress: Progress = no_progress) -> float:
    """Return √(λmax/λmin) of the kept columns' correlations, from a fit with an intercept.

    1/λmin is taken as the largest eigenvalue of the inverse, where it keeps its digits.
    """
    if solution.rank < 3:
        return 1.0
    spread = np.sqrt(row_squares(solution.r[1:, 1:].T))
    progress(0, 2)
    largest = _largest_eigenvalue(solution.r, 1 / spread, transposed=False)
    progress(1, 2)
    return math.sqrt(largest * _largest_eigenvalue(solution.r_inverse, spread, transposed=True))


def _largest_eigenvalue(upper: Floats, scale: Floats, *, transposed: bool) -> float:
    """Return the largest eigenvalue of BᵀB, by Lanczos' method if the columns are many.

    B is the triangle past the intercept, or its transpose, times diag(`scale`).
    """
    size = len(scale)
    if size < _LANCZOS_FROM:
        root = (upper.T if transposed else upper)[1:, 1:] * scale
        found = lapack.dsyevr(root.T @ root, compute_v=False, range="I", il=size, iu=size)
        return float(found[0][0])

    def product(v: Floats) -> Floats:
        v = v * scale
        for trans in (transposed, not transposed):
            v = blas.dtrmv(upper, np.append(0.0, v), trans=trans)[1:]
        return v * scale

    operator = LinearOperator((size, size), product, dtype=np.float64)
    start = np.random.default_rng(0).normal(size=size)
    return float(eigsh(operator, 1, v0=start, tol=1e-5, return_eigenvectors=False)[0])


def _above_noise(share: Floats) -> Floats:
    return np.where(share > 1e-13, share, np.nan)


def _log_gram_det(a: Floats) -> float:
    return float(2 * np.log(np.abs(_triangle(a).diagonal())).sum())


def _triangle(a: Floats) -> Floats:
    return np.asarray(np.linalg.qr(a, "r"))
