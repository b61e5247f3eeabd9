"""Standard errors and joint tests of a fit's coefficients, under any covariance."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

from modelsieve.stats.inference.sandwich import Meat
from modelsieve.stats.kernel import Bools, Floats
from modelsieve.stats.linear.diagnostics import loss_without
from modelsieve.stats.linear.least_squares import Solution
from modelsieve.stats.linear.matrix import row_squares
from modelsieve.stats.linear.roots import PivotedRoot

_UNSEEN = 0.01
"""An error is null if the residuals are blind to more than this share of its classical variance."""
_SINGULAR = 1e-14
"""A meat has no variance along a direction that holds less than this share of its trace."""


@dataclass(frozen=True)
class Inference:
    """The coefficients' covariance is A·M·Aᵀ, with A the unshifted R⁻¹.

    M is the `meat`, or `dispersion` times the identity. `residual_df` is infinite where the
    dispersion is known. A standard error is NaN where there is nothing to estimate it from.
    """

    solution: Solution
    dispersion: float
    residual_df: float
    meat: Meat | None = None

    @cached_property
    def factor(self) -> Floats:
        return self.solution.unshift(self.solution.r_inverse)

    @property
    def df(self) -> float:
        return self.residual_df if self.meat is None or self.meat.df is None else self.meat.df

    @cached_property
    def std_errors(self) -> Floats:
        factor, unscaled = self.factor, row_squares(self.factor)
        if self.meat is None:
            return np.sqrt(self.dispersion * unscaled)
        squares = np.maximum(np.einsum("ij,ij->i", factor @ self.meat.matrix, factor), 0)
        if self.meat.blind is not None:
            squares[row_squares(factor @ self.meat.blind.T) > _UNSEEN * unscaled] = np.nan
        if self.meat.small_sample is not None:
            squares *= self.meat.small_sample.widening(self._contrasts)
        return np.asarray(np.sqrt(squares))

    @property
    def _contrasts(self) -> Floats:
        return np.asarray(self.factor / np.sqrt(row_squares(self.factor))[:, None])

    def of_contrast(self, amounts: Floats) -> tuple[float, float]:
        """Return the standard error and the degrees of freedom of a sum of the coefficients."""
        row, meat = amounts @ self.factor, self.meat
        if meat is None:
            return float(np.sqrt(self.dispersion * row @ row)), self.df
        if np.isnan(self.std_errors[amounts != 0]).any() or not row.any():
            return np.nan, self.df
        variance, few = max(float(row @ meat.matrix @ row), 0), meat.small_sample
        if few is None:
            return variance**0.5, self.df
        unit = row[None] / np.linalg.norm(row)
        return float(np.sqrt(variance * few.widening(unit)[0])), float(few.df(unit)[0])

    @cached_property
    def dfs(self) -> Floats:
        """The degrees of freedom of each coefficient's t."""
        if self.meat is None or self.meat.small_sample is None:
            return np.full(self.solution.rank, self.df, np.float64)
        return self.meat.small_sample.df(self._contrasts)

    @property
    def t(self) -> Floats:
        return self.solution.coefficients / np.where(self.std_errors > 0, self.std_errors, np.nan)

    def covariance_root(self) -> Floats:
        """Return B, such that BBᵀ is the covariance of the shifted coefficients.

        Where the residuals show no variance, the classical one stands in.
        """
        if self.meat is None:
            return np.asarray(self.solution.r_inverse * np.sqrt(self.dispersion))
        matrix, blind = self.meat.matrix, self.meat.blind
        if blind is not None and len(blind):
            matrix = matrix + self.dispersion * blind.T @ blind
        return self.solution.r_inverse @ square_root(matrix)

    def joint(self, chosen: Bools) -> tuple[float, float]:
        """Return Wald's F for all the chosen slopes being zero, and its denominator's df."""
        if not chosen.any() or not (self.std_errors[chosen] > 0).all():
            return np.nan, self.df
        # The test needs only Bᵀc and BᵀMB, where B is an orthonormal basis of the chosen rows of
        # R⁻¹ and c = Rβ. So it squares no condition number.
        solution, count = self.solution, int(chosen.sum())
        effects = solution.r @ solution.shifted
        if self.meat is None:
            loss = loss_without(solution.r, solution.r_inverse, effects, chosen)
            return loss / self.dispersion / count, self.df
        basis = np.linalg.qr(solution.r_inverse[chosen].T).Q
        meat = basis.T @ self.meat.matrix @ basis
        root, pivots, rank, _ = lapack.dpstrf(meat, _SINGULAR * meat.trace())
        if rank < count:
            return np.nan, self.df
        f = float(np.square(blas.dtrsv(root, (effects @ basis)[pivots - 1], trans=1)).mean())
        if self.meat.small_sample is None:
            return f, self.df
        hotelling = self.meat.small_sample.joint_df(basis.T)
        if hotelling == np.inf:
            return f, self.df
        f /= float(self.meat.small_sample.widening(basis.T).mean())
        df = hotelling - count + 1
        return (f * df / hotelling, df) if df > 0 else (np.nan, self.df)


def square_root(covariance: Floats) -> Floats:
    """Return B with BBᵀ equal to a covariance, which may be singular."""
    if not covariance.size or not np.isfinite(covariance).all():
        return np.full_like(covariance, np.nan)
    pivoted, root = PivotedRoot.of(covariance), np.zeros_like(covariance)
    root[pivoted.kept, : len(pivoted.kept)] = pivoted.root.T
    root[pivoted.dependent, : len(pivoted.kept)] = pivoted.beyond.T
    return root
