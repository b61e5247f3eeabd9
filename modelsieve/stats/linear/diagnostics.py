"""What each row and each column does to a fit: influence, variance inflation, conditioning."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack

from modelsieve.stats.kernel import Floats, Ints, Progress, no_progress
from modelsieve.stats.linear.least_squares import Data, Solution, row_squares

FULL_LEVERAGE = 1 - 1e-9
"""A row at or above this leverage is fitted by itself alone, and cannot be left out."""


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


def basis_blocks(
    data: Data, solution: Solution, progress: Progress = no_progress
) -> Iterator[tuple[slice, Floats, Floats]]:
    """Blocks of rows, each with its part of Q and its unweighted residuals."""
    for rows, block in data.blocks(progress):
        block = solution.shifted_rows(block)
        z, y = block[:, :-1], block[:, -1]
        raw = np.zeros(len(y)) if solution.perfect else y - z @ solution.shifted
        if data.weights is not None:
            z *= np.sqrt(data.weights[rows, None])
        if solution.rank:
            z = blas.dtrmm(1.0, solution.r_inverse, z, side=1, overwrite_b=True)
        yield rows, z, raw


def residuals(
    data: Data,
    solution: Solution,
    *,
    hc3: bool = False,
    absorbed_leverage: Floats | None = None,
    progress: Progress = no_progress,
) -> Residuals:
    """The one further pass over the rows that every diagnostic shares."""
    rank = solution.rank
    raw, own = np.empty(data.n_rows), np.empty(data.n_rows)
    leverage = own if absorbed_leverage is None else np.empty(data.n_rows)
    root_weights = None if data.weights is None else np.sqrt(data.weights)
    moments, meat, lone = np.zeros((rank, 2)), np.zeros((rank, rank)), [np.empty((0, rank))]
    for rows, q, errors in basis_blocks(data, solution, progress):
        raw[rows] = errors
        if root_weights is not None:
            errors *= root_weights[rows]
        h = own[rows] = row_squares(q)
        if absorbed_leverage is not None:
            h = leverage[rows] = h + absorbed_leverage[rows]
        moments[:, 0] += np.ones(len(q)) @ q
        moments[:, 1] += errors**2 @ q
        full = h >= FULL_LEVERAGE
        if full.any():
            lone.append(q[full])
        if hc3:
            q *= (errors / np.where(full, np.inf, 1 - h))[:, None]
            meat += q.T @ q
    full = leverage >= FULL_LEVERAGE
    leverage[full], raw[full] = 1.0, 0.0
    weighted = raw if root_weights is None else raw * root_weights
    return Residuals(raw, weighted, leverage, own, moments, meat if hc3 else None, np.vstack(lone))


def influence(errors: Floats, leverage: Floats, rank: int, rss: float) -> dict[str, Floats]:
    """Measures per row, from weighted residuals. NaN where a row has leverage 1 or RSS is 0.

    With d = e/√RSS, Hadi's (1992) measure is the potential h/(1 − h) plus the residual function
    q/(1 − h) · d²/(1 − d²).
    """
    df = len(errors) - rank
    inflation = 1 / np.where(leverage < FULL_LEVERAGE, 1 - leverage, np.nan)
    d = errors / np.sqrt(rss if rss > 0 and df > 0 else np.nan)
    d_squared = d * d
    standardized = d * np.sqrt(df * inflation)
    potential = leverage * inflation
    # The share of RSS that stays without the row; if none does, its t value has no finite size.
    left = 1 - d_squared * inflation
    studentized = standardized * np.sqrt((df - 1) / max(df, 1) / _above_noise(left))
    residual_function = rank * inflation * d_squared / _above_noise(1 - d_squared)
    return {
        "leverage": leverage,
        "standardized": standardized,
        "studentized": studentized,
        "cook": cooks_distance(errors, leverage, rank, rss),
        "dffits": studentized * np.sqrt(potential),
        "potential": potential,
        "residual_function": residual_function,
        "hadi": potential + residual_function,
    }


def cooks_distance(errors: Floats, leverage: Floats, rank: int, rss: float) -> Floats:
    """e²h / (qσ²(1 − h)²). NaN where a row has leverage 1 or RSS is 0."""
    scale = (len(errors) - rank) / (rank * rss) if rank and rss else np.nan
    left_out = errors / np.where(leverage < FULL_LEVERAGE, 1 - leverage, np.nan)
    return left_out * left_out * scale * leverage


def variance_inflation(r: Floats, inverse: Floats, owners: Ints, n_terms: int) -> Floats:
    """Each term's generalised VIF (Fox and Monette 1992), or NaN if it owns no column.

    The centred Gram matrix is G = rᵀr, and G⁻¹ = inverse · inverseᵀ. A term's value is
    det G[t, t] · det G⁻¹[t, t], which for one column is 1/(1 − R²).
    """
    vif = np.full(n_terms, np.nan)
    vif[owners] = row_squares(r.T) * row_squares(inverse)
    for term in np.flatnonzero(np.bincount(owners) > 1):
        own = owners == term
        with np.errstate(over="ignore"):
            vif[term] = np.exp(_log_gram_det(r[:, own]) + _log_gram_det(inverse[own].T))
    return vif.clip(min=1.0)


def condition_number(solution: Solution, progress: Progress = no_progress) -> float:
    """√(λmax/λmin) of the correlation matrix of the kept columns, from a fit with an intercept.

    1/λmin is taken as the largest eigenvalue of the inverse, where it keeps its digits.
    """
    r, inverse = solution.r[1:, 1:], solution.r_inverse[1:, 1:]
    if len(r) < 2:
        return 1.0
    spread, ratio = np.sqrt(row_squares(r.T)), 1.0
    for done, root in enumerate((r / spread, inverse * spread[:, None])):
        gram = root.T @ root
        progress(done, 2)
        ratio *= lapack.dsyevr(gram, compute_v=False, range="I", il=len(r), iu=len(r))[0][0]
    return float(np.sqrt(ratio))


def _above_noise(share: Floats) -> Floats:
    return np.where(share > 1e-13, share, np.nan)


def _log_gram_det(a: Floats) -> float:
    return float(2 * np.log(np.abs(np.linalg.qr(a).R.diagonal())).sum())
