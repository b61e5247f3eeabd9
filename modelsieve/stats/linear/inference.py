"""Standard errors, intervals and joint tests of a fit's coefficients, classical or HC3."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from modelsieve.stats.kernel import Bools, Floats
from modelsieve.stats.linear.diagnostics import Residuals
from modelsieve.stats.linear.least_squares import Solution, row_squares


@dataclass(frozen=True)
class Inference:
    """The coefficients' covariance is A·M·Aᵀ, with A the unshifted R⁻¹ and M `meat` or σ²I.

    A standard error is NaN where there is nothing to estimate it from.
    """

    solution: Solution
    factor: Floats
    meat: Floats | None
    variance: float
    std_errors: Floats

    @classmethod
    def of(cls, solution: Solution, fit: Residuals) -> "Inference":
        factor = solution.unshift(solution.r_inverse)
        variance = solution.rss / solution.df if solution.df else np.nan
        unscaled = row_squares(factor)
        if fit.meat is None:
            squares = variance * unscaled
        else:
            squares = np.maximum(np.einsum("ij,ij->i", factor @ fit.meat, factor), 0)
            # A row of leverage 1 shows nothing of its own error's variance.
            squares[row_squares(factor @ fit.lone.T) > 1e-14 * unscaled] = np.nan
        return cls(solution, factor, fit.meat, variance, np.sqrt(squares))

    @property
    def t(self) -> Floats:
        return self.solution.coefficients / np.where(self.std_errors > 0, self.std_errors, np.nan)

    def joint_f(self, chosen: Bools) -> float:
        """Wald's F for the hypothesis that all the chosen coefficients are zero."""
        if not chosen.any() or not (self.std_errors[chosen] > 0).all():
            return np.nan
        # With A[chosen]ᵀ = B·T, the test needs only T⁻ᵀβ and BᵀMB, and squares no condition number.
        basis, triangle = np.linalg.qr(self.factor[chosen].T)
        effects = np.linalg.solve(triangle.T, self.solution.coefficients[chosen])
        if self.meat is None:
            return float(effects @ effects / self.variance / len(effects))
        spread, axes = np.linalg.eigh(basis.T @ self.meat @ basis)
        if spread[0] <= 1e-14 * spread[-1]:
            return np.nan
        return float(((effects @ axes) ** 2 / spread).mean())

    def overall_f(self) -> float:
        """The test of every coefficient but the intercept."""
        solution = self.solution
        slopes = np.arange(solution.rank) >= solution.intercept
        if self.meat is not None or not slopes.any() or not self.variance > 0:
            return self.joint_f(slopes)
        return (
            max(solution.tss - solution.rss, 0)
            / (solution.rank - solution.intercept)
            / self.variance
        )


def two_sided_p(t: Floats, df: int) -> Floats:
    return np.asarray(2 * special.stdtr(df, -np.abs(t)))


def critical_t(confidence: float, df: int) -> float:
    return float(special.stdtrit(df, (1 + confidence) / 2))
