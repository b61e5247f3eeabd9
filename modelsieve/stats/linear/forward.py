"""A quick forward selection, for the many places that need only the clearest columns."""

import numpy as np

from modelsieve.stats.kernel import Floats, Ints
from modelsieve.stats.linear.matrix import row_squares

_MOST_STEPS = 40
"""This bounds the work, much of which is done at submission."""


def clear_columns(x: Floats, y: Floats) -> Ints:
    """Select forward, while a column's t² beats what the best of p noise columns gets."""
    n, p = x.shape
    x, left = x - x.mean(axis=0), y - y.mean()
    lengths = row_squares(x.T)
    floor, basis = 1e-10 * lengths, np.empty((n, 0))
    chosen: list[int] = []
    while len(chosen) < min(p, n // 3, _MOST_STEPS):
        gains = np.divide((left @ x) ** 2, lengths, out=np.zeros(p), where=lengths > floor)
        best = int(gains.argmax())
        variance = (left @ left - gains[best]) / (n - len(chosen) - 2 or 1)
        if gains[best] <= (2 * np.log(p) + 2) * max(variance, 0):
            break
        direction = x[:, best] - basis @ (x[:, best] @ basis)
        direction /= np.linalg.norm(direction)
        basis = np.column_stack([basis, direction])
        left = left - direction * (direction @ left)
        lengths = lengths - (direction @ x) ** 2
        chosen.append(best)
    return np.array(chosen, np.int64)
