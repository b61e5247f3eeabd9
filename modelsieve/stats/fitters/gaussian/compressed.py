"""Least squares on a problem whose widest terms are searched through their `Compression`."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from modelsieve.stats.fitters.gaussian.compression import (
    Compression,
    Expansion,
    compressed_candidates,
    is_compressible,
)
from modelsieve.stats.fitters.gaussian.fitter import GaussianFitter, tree_levels
from modelsieve.stats.fitters.gaussian.problem import ReducedProblem
from modelsieve.stats.fitters.gaussian.tree import GaussianTree
from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.linear.matrix import row_squares
from modelsieve.stats.linear.tolerances import FULL_LEVERAGE_BY_INVERSE
from modelsieve.stats.search.candidates import Candidates
from modelsieve.stats.search.criteria import Penalty
from modelsieve.stats.search.fitter import PYTHON_CALL, Compressed, Fits, TestErrors, Tick
from modelsieve.stats.search.phases import PhasedTree
from modelsieve.stats.search.samples import Samples


def least_squares_fitter(problem: ReducedProblem, samples: Samples, tick: Tick) -> GaussianFitter:
    """Return the fitter of all the table's rows, which uses stand-ins where those save work."""
    compress = is_compressible(problem.candidates, problem.n_rows)
    return (CompressedFitter if compress else GaussianFitter).of(problem, samples, tick)


@dataclass(frozen=True)
class CompressedFitter(GaussianFitter):
    """A fitter that searches the stand-ins, and corrects for them. It takes one sample at once."""

    _leverages: dict[int, tuple[Floats, Bools]] = field(default_factory=dict, init=False)

    has_descent = False

    def fit(self, models: Bools, *, loo: bool = False, coefficients: bool = False) -> Fits:
        models = models.reshape(-1, models.shape[-1])
        fits = self.small.fit(models)
        if coefficients:
            b = np.array([[Expansion(self.compression, model).coefficients for model in models]])
            b[..., -1] = -1.0
            fits = replace(fits, coefficients=b)
        if not loo:
            return fits
        press, sets = np.empty(len(models)), self.compression.sets_in(models)
        for number in np.unique(sets).tolist():
            press[sets == number] = self._press(models[sets == number], number)
        return replace(fits, loo=self._allowing_for_absorbed(fits.deviance, press[None]))

    def after_moves(self, model: Bools, moves: Ints) -> tuple[Floats, Ints]:
        rss, rank = self.small.after_moves(model, moves)
        moved = model ^ (moves[:, None] == np.arange(len(model)))
        return rss, rank + self.compression.hidden_rank(moved)

    def local_optimum(self, penalty: Penalty, count: int, start: Bools | None = None) -> Bools:
        return self.candidates.smallest[None]

    def tree(self, capacity: int) -> GaussianTree:
        small, compression = self.small, self.compression
        tree = _CompressedTree(
            small.problem, small.factors, self.n, self._misfit_at_one, capacity,
            tree_levels(small.candidates),
        )  # fmt: skip
        tree.large, tree.hidden_rank = compression.terms, compression.hidden_rank
        return tree

    def test(self, fits: Fits) -> TestErrors:
        if self.samples.tests_the_rest:
            return super().test(fits)
        rows, repeats = self.samples.test_rows(0)
        errors = self.problem.matrix.times(fits.coefficients[0].T)[rows]
        squares = (repeats * self.problem.weights[rows] @ errors**2)[None]
        return TestErrors(squares, squares)

    def batch_size(self, n_rows: int) -> int:
        return 1

    @classmethod
    def model_flops(
        cls, candidates: Candidates, n_rows: int, *, loo: bool = False, coefficients: bool = False
    ) -> float:
        if coefficients:
            return PYTHON_CALL + 2.0 * int(candidates.starts[-1]) ** 2
        return GaussianFitter.model_flops(compressed_candidates(candidates), n_rows, loo=loo)

    @classmethod
    def tree_bytes(cls, candidates: Candidates, n_rows: int) -> float:
        return GaussianFitter.tree_bytes(compressed_candidates(candidates), n_rows)

    @cached_property
    def compression(self) -> Compression:
        factor = self.factors[0]
        if factor[0, 1:].any():  # A sample of few rows is its own factor.
            factor = np.linalg.qr(factor.T).R.T
        return Compression(self.problem, factor)

    @cached_property
    def small(self) -> GaussianFitter:
        """The fitter of the stand-ins. It has no rows, so it can neither leave out nor resample."""
        problem = self.compression.problem
        return GaussianFitter(
            problem, problem.candidates, self.samples, self.tick, problem.factor[None],
            problem.factor, None, self.compression.hidden_rank,
        )  # fmt: skip

    @property
    def compressed(self) -> Compressed:
        compression = self.compression
        return Compressed(self.small, compression.terms, compression.mix, self._omitted_inverse)

    def _omitted_inverse(self, models: Bools, weights: Floats) -> Floats:
        total = np.zeros((self.width, self.width))
        for number, weight in enumerate(np.bincount(self.compression.sets_in(models), weights)):
            if number and weight:
                total += weight * self.compression.hidden_inverse(number)
        return total

    def rows_at(self, positions: Ints, number: int) -> tuple[Floats, Floats]:
        """Return a few of the sample's rows z of Z, and a set's `hidden_inverse` times zᵀ."""
        z = self.problem.matrix.take(self.samples.members[0][positions]).whole()
        z *= self._root_weights[positions, None]
        hidden = self.compression.hidden_inverse(number) @ z.T if number else np.zeros(z.T.shape)
        return z, hidden

    def _press(self, models: Bools, number: int) -> Floats:
        """Return the leave-one-out squared error of models that have the same set of large terms.

        Rows that may have a leverage of 1 are set apart, since they need all the model's columns.
        """
        leverage, apart = self._hidden_leverage(number)
        values = self._values * ~apart if apart.any() else self._values
        press = self.small._walk(models, [values[None]], False, leverage * ~apart).press[0]
        if apart.any():
            z, hidden = self.rows_at(np.flatnonzero(apart), number)
            for k, model in enumerate(models):
                self.tick()
                expansion = Expansion(self.compression, model)
                b = expansion.coefficients
                own, moves = expansion.left_out(z, hidden, b)
                room = np.where(own < FULL_LEVERAGE_BY_INVERSE, 1 - own, np.inf)
                errors = (z[:, -1] - z @ b) / room + moves
                press[k] += errors @ errors
        return np.asarray(press)

    def _hidden_leverage(self, number: int) -> tuple[Floats, Bools]:
        """Return the rows' leverages beyond a set's stand-ins, and mark those that can reach 1."""
        if number not in self._leverages:
            compression, rows = self.compression, self.samples.members[0]
            largest, hidden = np.ones(len(self.candidates), np.bool_), np.zeros(len(rows))
            largest[compression.terms] = number >> np.arange(len(compression.terms)) & 1
            if number:
                forms = self.problem.matrix.forms(compression.hidden_inverse(number))
                hidden = forms[rows] * self._root_weights**2
            shown = row_squares(self._values.T @ Expansion(compression, largest).root)
            self._leverages[number] = hidden, hidden + shown >= FULL_LEVERAGE_BY_INVERSE
        return self._leverages[number]

    @cached_property
    def _values(self) -> Floats:
        """The sample's rows of the compressed Z, one column a row."""
        z = self.problem.matrix.times(self.compression.mix).take(self.samples.members[0], axis=0)
        return np.multiply(z.T, self._root_weights, order="C")

    @cached_property
    def _root_weights(self) -> Floats:
        rows, repeats = self.samples.members
        return np.sqrt(repeats * self.problem.weights[rows])


class _CompressedTree(PhasedTree, GaussianTree):
    """A tree over the stand-ins, grown once for each set of large terms."""
