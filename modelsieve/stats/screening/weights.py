"""Weights that turn indicators into one score."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, xlog1py

from modelsieve.stats.kernel import Floats
from modelsieve.stats.screening.normalize import correlations

# An eigenvalue this small beside the largest is zero but for rounding.
_RANK_TOLERANCE = 1e-12


def cv_weights(normalized: Floats) -> Floats:
    """Return wⱼ ∝ sdⱼ / meanⱼ."""
    variation = normalized.std(axis=0) / normalized.mean(axis=0)
    return np.asarray(variation / variation.sum())


def entropy_weights(normalized: Floats) -> Floats:
    """Return wⱼ ∝ 1 − eⱼ, where eⱼ = −Σ pᵢⱼ log pᵢⱼ / log n and pᵢⱼ is row i's share of column j.

    With d = n·p − 1, that is Σ((1 + d) log(1 + d) − d), which keeps its digits in a column that
    barely varies.
    """
    mean = normalized.mean(axis=0)
    d = (normalized - mean) / mean
    terms = np.where(np.abs(d) < 1e-6, d * d / 2, xlog1py(1 + d, d) - d)
    divergence = terms.sum(axis=0)
    return np.asarray(divergence / divergence.sum())


@dataclass(frozen=True)
class PrincipalComponents:
    """The positive eigenvalues of a correlation matrix, falling, and their vectors as columns."""

    eigenvalues: Floats
    vectors: Floats

    @property
    def explained(self) -> Floats:
        return self.eigenvalues / len(self.vectors)

    @property
    def singular(self) -> bool:
        return len(self.eigenvalues) < len(self.vectors)

    def needed_for(self, variance: float) -> int:
        """Return how many components explain that share of the variance."""
        reached = int(np.searchsorted(np.cumsum(self.explained), variance - 1e-12))
        return min(reached + 1, len(self.eigenvalues))

    def weights(self, kept: int) -> Floats:
        """Average the first `kept` vectors, each weighted by its variance."""
        return np.asarray(np.average(self.vectors[:, :kept], 1, self.eigenvalues[:kept]))

    def without(self, indicator: int) -> "PrincipalComponents":
        """Return the components of the other indicators."""
        return _decompose(np.delete(self.vectors * np.sqrt(self.eigenvalues), indicator, 0).T, 1)


def principal_components(z: Floats) -> PrincipalComponents:
    """Return the components of z-scores. Each vector has a positive sum."""
    return _decompose(z, len(z) - 1)


def _decompose(z: Floats, divisor: int) -> PrincipalComponents:
    """Decompose z′z / divisor, through the smaller of the two Gram matrices."""
    n, p = z.shape
    values, vectors = np.linalg.eigh((z.T @ z if p <= n else z @ z.T) / divisor)
    positive = values > _RANK_TOLERANCE * values[-1]
    values, vectors = values[positive][::-1], vectors[:, positive][:, ::-1]
    if p > n:
        vectors = z.T @ vectors / np.sqrt(values * divisor)
    # Where the sum is zero, as in the second of two components, the first real entry decides.
    total = vectors.sum(axis=0)
    first = vectors[(np.abs(vectors) > 1e-9).argmax(axis=0), np.arange(len(values))]
    return PrincipalComponents(
        values, vectors * np.sign(np.where(np.abs(total) > 1e-9, total, first))
    )


def kaiser_meyer_olkin(z: Floats, components: PrincipalComponents) -> float:
    """Return Σr² / (Σr² + Σq²) over pairs of indicators, q being the partial correlation."""
    inverse = components.vectors / components.eigenvalues @ components.vectors.T
    scale = np.sqrt(np.diag(inverse))
    pairs = np.triu_indices(len(inverse), 1)
    plain = np.sum(correlations(z, z)[pairs] ** 2)
    partial = np.sum((inverse / np.outer(scale, scale))[pairs] ** 2)
    # The ratio tends to a half as the correlations vanish.
    return float(plain / (plain + partial)) if plain > 1e-20 else 0.5


def bartlett_sphericity(n_rows: int, components: PrincipalComponents) -> tuple[float, int, float]:
    """Return χ² = −(n − 1 − (2p + 5)/6) log det R, its degrees of freedom and its p-value."""
    p = len(components.vectors)
    log_determinant = min(float(np.log(components.eigenvalues).sum()), 0.0)
    statistic = (n_rows - 1 - (2 * p + 5) / 6) * abs(log_determinant)
    df = p * (p - 1) // 2
    return statistic, df, float(chdtrc(df, statistic))
