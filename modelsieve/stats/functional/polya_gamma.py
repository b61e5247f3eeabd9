"""Pólya–Gamma variables, given which a logistic likelihood is a weighted Gaussian one.

Polson, Scott and Windle (2013): PG(1, z) is Σ eₖ / (2π²(k − ½)² + z²/2), with eₖ exponential.
"""

import numpy as np

from modelsieve.stats.kernel import Floats

_POLES = 2 * np.pi**2 * (np.arange(3)[:, None] + 0.5) ** 2


def polya_gamma(z: Floats, rng: np.random.Generator) -> Floats:
    """The series' first terms, and for the rest a gamma variable of the same mean and variance."""
    z = np.maximum(np.abs(z), 0.02)  # Nearer to 0 the variance's formula loses its digits.
    scales, tanh = 1 / (_POLES + z * z / 2), np.tanh(z / 2)
    mean = tanh / (2 * z) - scales.sum(axis=0)
    variance = (2 * tanh - z * (1 - tanh * tanh)) / (4 * z**3) - (scales * scales).sum(axis=0)
    first = (scales * rng.standard_exponential(scales.shape)).sum(axis=0)
    return np.asarray(first + rng.standard_gamma(mean * mean / variance) * variance / mean)
