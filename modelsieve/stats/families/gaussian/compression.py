"""A factor of very many levels, stood in for by a few columns.

Beside d other columns, y among them, a term acts on every model's RSS only through its projection
of those columns. That spans d dimensions at most. So d orthonormal columns can take the term's
place in a search, however wide it is, and only its rank and its leverages need correcting.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg

from modelsieve.stats.families.gaussian.problem import Problem
from modelsieve.stats.families.gaussian.sweep import ALIASED
from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.linear.basis import Centred
from modelsieve.stats.linear.least_squares import Triangle, row_squares, solve
from modelsieve.stats.search.candidates import Candidates

_FEWEST_COLUMNS = 60


def is_compressible(candidates: Candidates, n: int) -> bool:
    """Whether the widest term has most of the columns, and there are rows to spare."""
    widest, width = int(candidates.widths.max(initial=0)), int(candidates.starts[-1]) + 1
    return widest >= max(_FEWEST_COLUMNS, 2 * (width - widest)) and 2 * width <= n


def compressed_candidates(candidates: Candidates) -> Candidates:
    widths = candidates.widths.copy()
    widths[widths.argmax()] = widths.sum() - widths.max() + 1
    return replace(candidates, starts=np.cumsum([1, *widths]))


@dataclass(frozen=True)
class Compression:
    """Of the widest term, on the sample that `factor` stands for."""

    whole: Problem
    factor: Floats

    @cached_property
    def term(self) -> int:
        return int(self.whole.candidates.widths.argmax())

    @cached_property
    def problem(self) -> Problem:
        """With the stand-ins. Its `data` are still the whole problem's, and must not be read."""
        r = np.linalg.qr(self.factor.T @ self.mix).R
        shift = self.whole.triangle.shift @ self.mix
        shift[self._stand_ins] = 0.0
        triangle = Triangle(r, shift, self.whole.n_rows, True)
        return replace(self.whole, candidates=self._candidates, triangle=triangle)

    @property
    def hidden_rank(self) -> int:
        """What the term has beyond its stand-ins."""
        return max(self._basis.shape[1] - 1 - len(self._stand_ins), 0)

    def hidden_covariance(self, columns: Ints) -> Floats:
        """Of these columns' coefficients, for σ² = 1, in the directions that have no stand-in."""
        every, shown = self._basis[columns, 1:], self.mix[np.ix_(columns, self._stand_ins)]
        return every @ every.T - shown @ shown.T

    def press(self, models: Bools, rows: Ints, repeats: Floats) -> tuple[Floats, Ints]:
        """Each model's Σ(e / (1 − h))², and the positions in `rows` that those sums leave out.

        Left out is any row that some model gives a leverage of nearly 1.
        """
        z, hidden_leverage = self._values(rows, repeats)
        squares, triangle = np.empty((len(models), len(rows))), self.problem.triangle
        for k, model in enumerate(models):
            self.whole.progress(k, len(models))
            columns = np.append(0, self._candidates.columns(model))
            solution = solve(triangle.subset(columns[1:] - 1))
            x = z[:, columns[solution.kept]]
            left = 1 - row_squares(x @ solution.r_inverse) - hidden_leverage * model[self.term]
            squares[k] = (
                (z[:, -1] - x @ solution.shifted) / np.where(left > 1e-6, left, np.nan)
            ) ** 2
        left_out = np.isnan(squares).any(axis=0)
        return squares[:, ~left_out].sum(axis=1), np.flatnonzero(left_out)

    def _values(self, rows: Ints, repeats: Floats) -> tuple[Floats, Floats]:
        """The compressed Z, and the leverage that the term has beyond its stand-ins."""
        data, shift = self.whole.data, self.whole.triangle.shift
        centred = Centred(data, shift[:-1])
        mix, basis = centred.arranged(self.mix[:-1, :-1]), centred.product(self._basis[:-1])
        z, leverage = np.empty((data.n_rows, self.mix.shape[1])), np.empty(data.n_rows)
        for some, block, y in centred.blocks(self.whole.progress):
            z[some, :-1], z[some, -1] = block.times(mix), y - shift[-1]
            leverage[some] = basis.squares(basis.of(block))
        weights = repeats * (1.0 if data.weights is None else data.weights[rows])
        z, leverage = z[rows] * np.sqrt(weights)[:, None], leverage[rows] * weights
        return z, leverage - weights / weights.sum() - row_squares(z[:, self._stand_ins])

    @cached_property
    def _candidates(self) -> Candidates:
        return compressed_candidates(self.whole.candidates)

    @cached_property
    def _stand_ins(self) -> Ints:
        return np.arange(*self._candidates.starts[self.term : self.term + 2])

    @cached_property
    def _basis(self) -> Floats:
        """Z times this is orthonormal, and spans the ones and then the term."""
        own = np.append(0, np.arange(*self.whole.candidates.starts[self.term : self.term + 2]))
        ones = self.factor[0] / np.linalg.norm(self.factor[0])
        means = self.factor[own[1:]] @ ones
        centred = self.factor[own[1:]] - np.outer(means, ones)
        lengths = np.sqrt(row_squares(centred))
        lengths[lengths <= self.whole.columns.aliased[own[1:]]] = np.inf
        centred /= lengths[:, None]
        r, pivots, rank, _ = linalg.lapack.dpstrf(centred @ centred.T, tol=ALIASED)
        kept, basis = pivots[:rank] - 1, np.zeros((len(self.factor), rank + 1))
        inverse = linalg.solve_triangular(r[:rank, :rank], np.eye(rank), check_finite=False)
        basis[own[1:][kept], 1:] = inverse / lengths[kept, None]
        basis[0] = np.append(1.0, -means @ basis[own[1:], 1:]) / np.linalg.norm(self.factor[0])
        return basis

    @cached_property
    def mix(self) -> Floats:
        """Z times this is the compressed Z."""
        first, stop = self.whole.candidates.starts[self.term : self.term + 2]
        others, places = np.r_[:first, stop : len(self.factor)], self._stand_ins
        mix = np.zeros((len(self.factor), len(others) + len(places)))
        mix[others, np.delete(np.arange(mix.shape[1]), places)] = 1.0
        products = self.factor @ self.factor[others[1:]].T
        directions = np.linalg.qr(self._basis[:, 1:].T @ products).Q
        mix[:, places[: directions.shape[1]]] = self._basis[:, 1:] @ directions
        return mix
