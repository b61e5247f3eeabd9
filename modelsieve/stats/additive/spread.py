"""How the size of the errors changes with the fitted value."""

import numpy as np

from modelsieve.stats.additive.axes import interpolate
from modelsieve.stats.kernel import Floats

_RIDGE = np.diag([20.0, 20.0, 5.0, 0.0])
"""This penalty on the cubic's coefficients keeps a small table's curve near level."""
_POINTS = 33


def error_sizes(fitted: Floats, errors: Floats) -> tuple[Floats, Floats]:
    """Return rising fitted values, and the errors' size at each, relative to their mean size.

    The logarithm of the size is a cubic in the fitted value's rank, as in a gamma regression.
    """
    places = np.linspace(0, len(fitted) - 1, _POINTS)
    points = np.unique(np.interp(places, np.arange(len(fitted)), np.sort(fitted)))
    if len(points) < 2 or not errors.any():
        return points, np.ones(len(points))
    ranks = np.linspace(-1, 1, len(points))
    own, sizes = interpolate(fitted, points, ranks), np.abs(errors)
    basis = np.array([own * own * own, own * own, own, np.ones(len(own))])
    sizes, cubic, system = sizes / sizes.mean(), np.zeros(4), basis @ basis.T + _RIDGE
    for _ in range(4):
        slope = basis @ np.minimum(sizes * np.exp(-cubic @ basis) - 1, 20)
        cubic += np.linalg.solve(system, slope - _RIDGE @ cubic)
    return points, np.exp(np.polyval(cubic, ranks))
