"""Cubic splines, for spline terms, additive models and curves.

`knots` rise strictly, and include both ends of the range. Where a function takes a `size` instead,
the splines are that many, on equally spaced knots over [0, 1].
"""

from functools import cache

import numpy as np
from scipy.interpolate import BSpline, make_interp_spline
from scipy.linalg import eigh

from modelsieve.stats.kernel import Floats


def quantile_knots(values: Floats, count: int) -> Floats:
    """Return at most `count` knots from the least value to the greatest, at even quantiles.

    Where ties would merge knots, the quantiles are those of the distinct values.
    """
    shares = np.linspace(0, 1, count)
    knots = np.unique(np.quantile(values, shares, method="nearest"))
    if len(knots) < count:
        knots = np.unique(np.quantile(np.unique(values), shares, method="nearest"))
    return np.asarray(knots, float)


def natural_splines(x: Floats, knots: Floats) -> Floats:
    """Return the natural cubic splines but the constant, along a new last axis.

    Spline j is 1 at knot j + 1 and 0 at the others, so its coefficient is the curve's height there
    above its height at the first knot. They span what R's `ns` does, and run straight beyond the
    knots. NaN gives NaN.
    """
    span = knots[-1] - knots[0]
    at, unit = (x - knots[0]) / span, (knots - knots[0]) / span
    splines = make_interp_spline(unit, np.eye(len(knots))[:, 1:], bc_type="natural")
    within = np.clip(at, 0, 1)
    slopes = splines([0.0, 1.0], 1)[(at > 1).astype(np.int64)]
    return np.asarray(splines(within) + (at - within)[..., None] * slopes)


def bsplines(x: Floats, size: int) -> Floats:
    """Return the B-splines at each x, along a new last axis. They are level beyond [0, 1]."""
    return np.asarray(_bsplines(size)(np.clip(x, 0, 1)))


@cache
def roughness(size: int) -> Floats:
    """Return the roughness penalty Ω, with Ωᵢⱼ = ∫Bᵢ″Bⱼ″."""
    pieces = size - 3
    nodes = (1 + np.array([-1, 1]) / np.sqrt(3)) / 2  # Gauss's two are exact for these quadratics.
    bends = _bsplines(size)((np.arange(pieces)[:, None] + nodes).ravel() / pieces, 2)
    return np.asarray(bends.T @ bends / (2 * pieces))


@cache
def without_constant(size: int) -> Floats:
    """Return an orthonormal basis (size × size − 1) of the coefficients that sum to zero."""
    return np.asarray(np.linalg.svd(np.ones((1, size)))[2][1:].T)


@cache
def smooth_modes(size: int) -> tuple[Floats, Floats]:
    """Return the coefficients and means of orthonormal splines, from a line to the roughest."""
    free = without_constant(size)
    uniform = bsplines((np.arange(1000) + 0.5) / 1000, size) @ free
    modes = eigh(free.T @ roughness(size) @ free, np.cov(uniform.T, bias=True))[1]
    modes *= np.sign(uniform[0] @ modes)
    return free @ modes, uniform.mean(axis=0) @ modes


@cache
def _bsplines(size: int) -> "BSpline[np.float64]":
    return BSpline(np.pad(np.linspace(0, 1, size - 2), 3, mode="edge"), np.eye(size), 3)
