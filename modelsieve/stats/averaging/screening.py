"""Which curves and pairs are worth the sampler's time, judged on one model's residuals.

Rows are weighted throughout: `errors` are the residuals times the weights' `root`, and `basis` is
an orthonormal basis of the model's columns on the same terms. A *gain* is what a shape would take
off the residual sum of squares, in units of the errors' variance.
"""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from modelsieve.stats.curves import Scores, mode_table, steps_of
from modelsieve.stats.kernel import Floats, Ints
from modelsieve.stats.linear.data import BLOCK_CELLS
from modelsieve.stats.linear.sweep import ALIASED

SCREENED_MODES = 8
_RIDGE = 1e-5
"""A column gains nothing if the model leaves less than about this share of it."""


def orthonormal(x: Floats, root: Floats) -> Floats:
    """Return an orthonormal basis of the weighted columns of [1 x]."""
    z = np.column_stack((root, (x - x.mean(axis=0)) * root[:, None]))
    gram = z.T @ z
    lengths = np.sqrt(np.maximum(gram.diagonal(), 1e-300))
    values, vectors = np.linalg.eigh(gram / np.outer(lengths, lengths))
    kept = values > ALIASED * values[-1]
    return np.asarray(z @ (vectors[:, kept] / np.sqrt(values[kept]) / lengths[:, None]))


@dataclass(frozen=True)
class Screen:
    """A Screen holds a model's `errors`, which are clear of its `basis` and have variance 1."""

    errors: Floats
    root: Floats
    basis: Floats

    @classmethod
    def of(cls, errors: Floats, root: Floats, basis: Floats) -> Self:
        errors = errors - basis @ (errors @ basis)
        variance = float(errors @ errors) / max(len(errors) - basis.shape[1], 1)
        return cls(errors / np.sqrt(max(variance, 1e-300)), root, basis)

    def gains(self, blocks: Floats) -> Floats:
        """Return each block's gain as its columns enter in turn. `blocks` is overwritten.

        It is blocks by rows by columns.
        """
        blocks *= self.root[:, None]
        width, inside = blocks.shape[2], self.basis.T @ blocks
        gram = blocks.transpose(0, 2, 1) @ blocks
        ridge = _RIDGE * np.einsum("bjj->bj", gram) + 1e-100
        gram += ridge[:, :, None] * np.eye(width) - inside.transpose(0, 2, 1) @ inside
        steps = np.linalg.solve(np.linalg.cholesky(gram), (self.errors @ blocks)[:, :, None])
        return np.asarray(np.cumsum(steps[:, :, 0] ** 2, axis=1))

    def curve_gains(self, lines: Floats, scores: Scores) -> Floats:
        """Return each column's gain as a line, and then with each of its first modes in turn."""
        table, step = _ladder_table(), max(BLOCK_CELLS // lines.shape[1] // SCREENED_MODES // 4, 1)
        gains = np.empty((len(lines), SCREENED_MODES + 1))
        for first in range(0, len(lines), step):
            some = slice(first, first + step)
            places = steps_of(scores.values[some]) + len(table) // 2 * scores.is_skewed[some, None]
            blocks = table.take(places, axis=0)
            blocks[:, :, 0] = lines[some] - lines[some].mean(axis=1, keepdims=True)
            gains[some] = self.gains(blocks)
        return gains

    def pair_gains(self, partners: Floats, starts: Ints) -> Floats:
        """Return roughly the gain of the product of each two partners, as a symmetric matrix.

        Partner k has the rows of `partners` from `starts[k]`, which are centred and of size about
        1. Each product gets a sandwich z², since errors that vary with a column mimic its pairs.
        """
        pulls = (self.errors * self.root / self.root.mean()).astype(np.float32)
        columns = partners.astype(np.float32)
        sums = (columns * pulls) @ columns.T
        squares = np.square(columns) * np.abs(pulls)
        z2 = np.square(sums) / np.maximum(squares @ squares.T, 1e-20)
        if len(starts) < len(z2):
            z2 = np.add.reduceat(np.add.reduceat(z2, starts, axis=0), starts, axis=1)
        return np.asarray(z2, np.float64)


@cache
def _ladder_table() -> Floats:
    """Return room for a line beside the first bends: of an even column, then of a skewed one."""
    modes = mode_table()
    bends = np.vstack((modes[:, 1 : SCREENED_MODES + 1], modes[:, :SCREENED_MODES]))
    return np.column_stack((np.zeros(len(bends)), bends))
