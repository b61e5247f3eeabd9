"""From a model's fit on stand-ins back to all its columns, by the rule of `aliasing`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from modelsieve.stats.fitters.gaussian.compression import Compression
from modelsieve.stats.kernel import Bools, Floats
from modelsieve.stats.linear.tolerances import COLLINEAR, FULL_LEVERAGE

_NO_EFFECT = 1e-10
"""A free direction of length 1 moves no term if its squared effects add up to less."""


@dataclass(frozen=True)
class Expansion:
    """A model's fit on all its columns. Its vectors have an entry for each column of Z."""

    compression: Compression
    model: Bools

    @cached_property
    def root(self) -> Floats:
        """The matrix that turns the compressed Z into an orthonormal basis of the model."""
        return self._axes[0]

    @cached_property
    def coefficients(self) -> Floats:
        factor = self.compression.problem.factor
        on_stand_ins = self.root @ (factor @ factor[-1] @ self.root)
        return self.shortest(self.compression.mix @ on_stand_ins)

    def shortest(self, b: Floats) -> Floats:
        """Return the coefficients that fit the sample as these do, with the least effects."""
        directions, images = self._free
        return np.asarray(b - directions @ (images.T @ b))

    def left_out(self, z: Floats, hidden: Floats, b: Floats) -> tuple[Floats, Floats]:
        """Return these rows' leverages, and how far one of leverage 1 moves when it is left out.

        `hidden` is zᵀ through the model's `hidden_inverse`. See `aliasing.error_without`.
        """
        basis = self.compression.mix @ self.root
        directions = hidden + basis @ (z @ basis).T
        leverages, moves = np.einsum("ij,ji->i", z, directions), np.zeros(len(z))
        alone = leverages >= FULL_LEVERAGE
        directions = self.shortest(directions[:, alone])
        images = self.compression.whole.effects_gram @ directions
        with np.errstate(divide="ignore", invalid="ignore"):
            moves[alone] = b @ images / np.einsum("ji,ji->i", directions, images)
        return leverages, moves

    @cached_property
    def _axes(self) -> tuple[Floats, Floats]:
        """The combinations of the model's compressed columns that have length 1, and length 0."""
        small = self.compression.problem
        columns = np.append(0, small.candidates.columns(self.model))
        own, least = small.factor[columns], small.columns.aliased[columns] / COLLINEAR
        lengths = np.maximum(np.linalg.norm(own, axis=1), least)
        lengths[lengths == 0] = 1.0
        axes, sizes, _ = np.linalg.svd(own / lengths[:, None], full_matrices=False)
        every, real = np.zeros((len(small.factor), len(columns))), sizes > COLLINEAR
        every[columns] = axes / lengths[:, None]
        return every[:, real] / sizes[real], every[:, ~real]

    @cached_property
    def _free(self) -> tuple[Floats, Floats]:
        """The directions ν that change no fitted value, and their images Mν, as in `aliasing`."""
        compression = self.compression
        directions = compression.mix @ self._axes[1]
        number = int(compression.sets_in(self.model))
        if number:
            directions = np.hstack((directions, compression.spans[number].free_directions))
        if not directions.shape[1]:
            return directions, directions
        whole = compression.whole
        sizes = np.linalg.norm(directions * whole.triangle.spread[:, None], axis=0)
        directions = directions[:, sizes > COLLINEAR] / sizes[sizes > COLLINEAR]
        images = whole.effects_gram @ directions
        squares, axes = np.linalg.eigh(directions.T @ images)
        axes = axes[:, squares > _NO_EFFECT] / np.sqrt(squares[squares > _NO_EFFECT])
        return directions @ axes, images @ axes
