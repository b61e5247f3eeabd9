"""A likelihood whose widest term is a factor of very many levels, which never becomes columns.

A model with the factor has an intercept for each level, as in `levels`. The kernels see the other
columns and the rows' codes, and least squares on stand-ins knows the ranks and what is aliased.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from modelsieve.stats.fitters.gaussian.basis import Columns
from modelsieve.stats.fitters.gaussian.compressed import CompressedFitter, least_squares_fitter
from modelsieve.stats.fitters.gaussian.compression import Expansion
from modelsieve.stats.fitters.gaussian.fitter import GaussianFitter
from modelsieve.stats.fitters.gaussian.problem import ReducedProblem
from modelsieve.stats.fitters.likelihood.fitter import LikelihoodFitter
from modelsieve.stats.fitters.likelihood.lists import Results, fit_list, score_list
from modelsieve.stats.fitters.likelihood.newton import Work, empty_work
from modelsieve.stats.fitters.likelihood.observations import Observations
from modelsieve.stats.fitters.likelihood.tree import LikelihoodTree
from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.linear.data import CodedFill, Data
from modelsieve.stats.linear.matrix import summing
from modelsieve.stats.search.candidates import Candidates
from modelsieve.stats.search.criteria import Penalty
from modelsieve.stats.search.fitter import Fits
from modelsieve.stats.search.phases import PhasedTree
from modelsieve.stats.search.samples import Samples
from modelsieve.stats.search.tree import IN


def without_widest(candidates: Candidates) -> Candidates:
    """Return the same terms, where the widest has no columns."""
    widths = candidates.widths.copy()
    widths[widths.argmax()] = 0
    return replace(candidates, starts=np.cumsum([1, *widths]))


class _Side(NamedTuple):
    """What the kernels need for the models with the factor, or for those without it."""

    rows: Observations
    columns: Columns


@dataclass(frozen=True)
class FactorFitter(LikelihoodFitter):
    """It takes one sample at a time."""

    linear: CompressedFitter

    _linear_fitter = CompressedFitter.of

    def fit(self, models: Bools, *, loo: bool = False, coefficients: bool = False) -> Fits:
        models = np.array(models.reshape(-1, models.shape[-1]), order="C")
        ranks, count, width = self.linear.fit(models), len(models), len(self._kept)
        deviance, left_out = np.zeros((2, count))
        b = np.zeros((count, len(self.problem.linear.factor) * coefficients))
        for has_factor in np.unique(models[:, self._term]).tolist():
            (rows, columns), own = self._side(has_factor), models[:, self._term] == has_factor
            listed, places = models[own], np.flatnonzero(own)
            shape = len(listed), width * (loo or coefficients)
            out = Results(np.zeros(shape[0]), np.zeros(shape[0] * loo), np.zeros(shape))
            work = empty_work(rows, width)
            for k, place in enumerate(places):
                self.tick()
                fit_list(rows, columns, columns, listed, work, out, k, 0.0)
                deviance[place] = out.deviance[k]
                if coefficients or (loo and np.isnan(out.loo[k])):
                    every = self._expanded(listed[k], out.coefficients[k], work.eta)
                    b[place] = every[: b.shape[1]]
                    if loo and np.isnan(out.loo[k]):
                        out.loo[k] = self._with_lone_rows(listed[k], every, work)
            left_out[own] = out.loo if loo else 0.0
        return Fits(deviance[None], ranks.rank, ranks.redundant, left_out[None], b[None])

    def tree(self, capacity: int) -> LikelihoodTree:
        tree = _FactorTree(
            without_widest(self.candidates), capacity, self._side, int(self.saturated_rank[0]),
            self._misfit, self._least_misfit,
        )  # fmt: skip
        levels = len(self.linear.compression.spans[1].kept)
        tree.large, tree.hidden_rank = np.array([self._term]), lambda m: levels * m[:, self._term]
        return tree

    def _predictor(self, positions: Ints) -> Callable[[Floats], Floats]:
        matrix = self.problem.linear.matrix.take(positions)
        return lambda b: matrix.columns(np.arange(b.shape[1])).times(b.T).T

    def batch_size(self, n_rows: int) -> int:
        return 1

    def lightened(self) -> Self:
        return self

    @classmethod
    def model_flops(
        cls, candidates: Candidates, n_rows: int, *, loo: bool = False, coefficients: bool = False
    ) -> float:
        """Summing by level about doubles the other columns' work."""
        flops = 2 * LikelihoodFitter.model_flops(without_widest(candidates), n_rows)
        if coefficients:
            flops += CompressedFitter.model_flops(candidates, n_rows, coefficients=True)
        return flops

    @classmethod
    def tree_bytes(cls, candidates: Candidates, n_rows: int) -> float:
        return LikelihoodFitter.tree_bytes(without_widest(candidates), n_rows)

    def _rows(self, s: int) -> Observations:
        return self._without.rows

    def _eta(self, b: Floats) -> Floats:
        return self.problem.linear.matrix.times(np.append(b[:-1], 0.0)).take(
            self.samples.members[0]
        )

    @property
    def _has_columns_at_hand(self) -> bool:
        return False

    def _linearised(self, eta: Floats, errors: Floats, weights: Floats) -> GaussianFitter:
        linear, rows, y = self.problem.linear, self.samples.members[0], eta + errors
        matrix, shift = linear.matrix.take(rows), linear.triangle.shift
        data = Data.of(matrix.dense[:, 1:-1] + shift[~matrix.is_coded][1:-1], y, weights)
        if matrix.coded is not None:
            fill = CodedFill(data.fill, matrix.coded, matrix.is_coded[1:-1])
            data = replace(data, n_columns=linear.data.n_columns, fill=fill)
        samples = Samples(self.samples.splitter, self.samples.keys[:1])
        problem = ReducedProblem.of(data, self.candidates, linear.progress)
        return least_squares_fitter(problem, samples, self.tick)

    def _expanded(self, model: Bools, own: Floats, eta: Floats) -> Floats:
        """The coefficients of all the columns, from those of the others and the fit's η."""
        b, rows = np.zeros(len(self.problem.linear.factor)), self._without.rows
        b[self._kept[:-1]] = own[:-1]
        if model[self._term]:
            first, stop = self.candidates.starts[self._term : self._term + 2]
            present, examples, _ = self._levels
            effects = np.zeros(stop - first + 1)
            effects[present] = (eta - rows.offset)[examples] - own[:-1] @ rows.x[:-1, examples]
            b[first:stop] = effects[1:] - effects[0]
            b[0] += effects[0] + b[first:stop] @ self.problem.linear.triangle.shift[first:stop]
        b = Expansion(self.linear.compression, model).shortest(b)
        b[-1] = own[-1]
        return b

    def _with_lone_rows(self, model: Bools, b: Floats, work: Work) -> float:
        """The leave-one-out deviance, where the kernel has left out the rows of leverage 1."""
        compression, alone = self.linear.compression, np.flatnonzero(np.isnan(work.trial))
        z, hidden = self.linear.rows_at(alone, int(compression.sets_in(model)))
        moves = Expansion(compression, model).left_out(z, hidden, np.append(b[:-1], 0.0))[1]
        work.trial[alone] = work.eta[alone] - moves / np.sqrt(self.samples.members[1][alone])
        return float(score_list(self._without.rows, work.trial[None], b[-1:].copy())[0])

    def _side(self, has_factor: int) -> _Side:
        return self._within if has_factor else self._without

    @cached_property
    def _without(self) -> _Side:
        positions, repeats = self.samples.members
        x = self.problem.linear.matrix.columns(self._kept).take(positions).whole()
        rows = self.problem.rows_with(np.ascontiguousarray(x.T), positions, repeats)
        return _Side(rows, self._as_columns(self.linear.compression.factor[self._kept]))

    @cached_property
    def _within(self) -> _Side:
        """The columns lose their means within levels, lest those cost the sums their digits."""
        rows, compression, kept = self._without.rows, self.linear.compression, self._kept
        (present, _, codes), repeats = self._levels, self.samples.members[1]
        averaging = summing(codes, repeats / np.bincount(codes, repeats)[codes], len(present))
        x, factor = rows.x.copy(), compression.factor[kept]
        for column in x[1:-1]:
            column -= (averaging @ column)[codes]
        factor[1:] -= compression.spans[1].effects(kept[1:]).T @ compression.factor
        rows = rows._replace(x=x, codes=codes, n_levels=len(present))
        return _Side(rows, self._as_columns(factor))

    @cached_property
    def _levels(self) -> tuple[Ints, Ints, Ints]:
        """Those in the sample, with 0 for the baseline; a row of each; and each row's place."""
        linear, (first, stop) = self.problem.linear, self.candidates.starts[self._term :][:2]
        numbers, columns = np.arange(1.0, stop - first + 1), np.arange(first, stop)
        levels = linear.matrix.columns(columns).times(numbers)[self.samples.members[0]]
        levels = np.rint(levels + numbers @ linear.triangle.shift[columns]).astype(np.int64)
        examples = np.full(stop - first + 1, -1)
        examples[levels] = np.arange(len(levels))
        present = np.flatnonzero(examples >= 0)
        return present, examples[present], (np.cumsum(examples >= 0) - 1)[levels]

    def _as_columns(self, factor: Floats) -> Columns:
        table, kept = self.problem.linear.columns, self._kept
        needed = table.needed | (np.arange(len(self.candidates)) == self._term)
        factor = np.ascontiguousarray(np.linalg.qr(factor.T).R.T)
        starts = without_widest(self.candidates).starts
        return Columns(factor, table.aliased[kept], table.rounding[kept], starts, needed)

    @cached_property
    def _term(self) -> int:
        return int(self.candidates.widths.argmax())

    @cached_property
    def _kept(self) -> Ints:
        """The other columns of Z."""
        starts = self.candidates.starts
        return np.delete(np.arange(starts[-1] + 1), slice(*starts[self._term :][:2]))


class _FactorTree(PhasedTree, LikelihoodTree):
    """Its two samples are the rows without the factor, and with it."""

    def _plant(self, penalty: Penalty, s: int) -> None:
        super()._plant(penalty, int(self._stack.status[0, self.large[0]] == IN))
