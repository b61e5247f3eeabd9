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
    """The kernels' view of the sample, for the models with the factor or for those without it."""

    rows: Observations
    columns: Columns


class _SampleLevels(NamedTuple):
    """The levels `present` in a sample, with 0 for the baseline, and a row of each.

    `codes` give each row's place among those levels.
    """

    present: Ints
    examples: Ints
    codes: Ints


@dataclass(frozen=True)
class FactorFitter(LikelihoodFitter):
    """A fitter that eliminates the widest term. It takes one sample at a time."""

    linear: CompressedFitter

    _linear_fitter = CompressedFitter.of

    def fit(self, models: Bools, *, loo: bool = False, coefficients: bool = False) -> Fits:
        models = np.array(models.reshape(-1, models.shape[-1]), order="C")
        deviance, left_out = np.zeros((2, len(models)))
        b = np.zeros((len(models), self.width if coefficients else 0))
        for has_factor in np.unique(models[:, self._term]).tolist():
            rows, columns = self._side(has_factor)
            places = np.flatnonzero(models[:, self._term] == has_factor)
            listed, count = models[places], len(places)
            own = np.zeros((count, len(self._others) if loo or coefficients else 0))
            out = Results(np.zeros(count), np.zeros(count if loo else 0), own)
            work = empty_work(rows, len(self._others))
            # One model at a time, since the levels' effects are read from its η in `work`.
            for k, model in enumerate(listed):
                self.tick()
                fit_list(rows, columns, columns, listed, work, out, k, 0.0)
                has_lone_rows = loo and np.isnan(out.loo[k])
                if coefficients or has_lone_rows:
                    every = self._expanded(model, own[k], work.eta)
                    if coefficients:
                        b[places[k]] = every
                    if has_lone_rows:
                        out.loo[k] = self._with_lone_rows(model, every, work)
            deviance[places] = out.deviance
            if loo:
                left_out[places] = out.loo
        ranks = self.linear.fit(models)
        return Fits(deviance[None], ranks.rank, ranks.redundant, left_out[None], b[None])

    def tree(self, capacity: int) -> LikelihoodTree:
        tree = _FactorTree(
            without_widest(self.candidates), capacity, self._side, int(self.saturated_rank[0]),
            self._misfit, self._least_misfit,
        )  # fmt: skip
        levels = len(self.linear.compression.spans[1].kept)
        tree.large = np.array([self._term])
        tree.hidden_rank = lambda models: levels * models[:, self._term]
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
        """Return twice the other columns' work, since summing by level takes as long again."""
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
        eta = self.problem.linear.matrix.times(np.append(b[:-1], 0.0))
        return eta[self.samples.members[0]]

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
        problem = ReducedProblem.of(data, self.candidates, linear.progress, log_weights=0.0)
        return least_squares_fitter(problem, samples, self.tick)

    def _expanded(self, model: Bools, own: Floats, eta: Floats) -> Floats:
        """Return the coefficients of all the columns, from those of the others and the fit's η."""
        b, rows = np.zeros(len(self.problem.linear.factor)), self._without.rows
        b[self._others[:-1]] = own[:-1]
        if model[self._term]:
            columns, (present, examples, _) = self._factor_columns, self._levels
            effects = np.zeros(len(columns) + 1)
            effects[present] = (eta - rows.offset)[examples] - own[:-1] @ rows.x[:-1, examples]
            b[columns] = effects[1:] - effects[0]
            b[0] += effects[0] + b[columns] @ self.problem.linear.triangle.shift[columns]
        b = Expansion(self.linear.compression, model).shortest(b)
        b[-1] = own[-1]
        return b

    def _with_lone_rows(self, model: Bools, b: Floats, work: Work) -> float:
        """Return the leave-one-out deviance, with the rows of leverage 1 that kernels skip."""
        compression, alone = self.linear.compression, np.flatnonzero(np.isnan(work.trial))
        z, hidden = self.linear.rows_at(alone, int(compression.sets_in(model)))
        moves = Expansion(compression, model).left_out(z, hidden, np.append(b[:-1], 0.0))[1]
        work.trial[alone] = work.eta[alone] - moves / np.sqrt(self.samples.members[1][alone])
        return float(score_list(self._without.rows, work.trial[None], b[-1:].copy())[0])

    def _side(self, has_factor: int) -> _Side:
        return self._within if has_factor else self._without

    @cached_property
    def _without(self) -> _Side:
        """The other columns as they are."""
        positions, repeats = self.samples.members
        x = self.problem.linear.matrix.columns(self._others).take(positions).whole()
        rows = self.problem.rows_with(np.ascontiguousarray(x.T), positions, repeats)
        return _Side(rows, self._as_columns(self.linear.compression.factor[self._others]))

    @cached_property
    def _within(self) -> _Side:
        """The other columns less their means within levels, which would cost the sums digits."""
        rows, compression, others = self._without.rows, self.linear.compression, self._others
        (present, _, codes), repeats = self._levels, self.samples.members[1]
        averaging = summing(codes, repeats / np.bincount(codes, repeats)[codes], len(present))
        x, factor = rows.x.copy(), compression.factor[others]
        for column in x[1:-1]:
            column -= (averaging @ column)[codes]
        factor[1:] -= compression.spans[1].effects(others[1:]).T @ compression.factor
        rows = rows._replace(x=x, codes=codes, n_levels=len(present))
        return _Side(rows, self._as_columns(factor))

    @cached_property
    def _levels(self) -> _SampleLevels:
        linear, columns = self.problem.linear, self._factor_columns
        # Numbering the dummies from 1 and adding them up gives each row's level.
        numbers = np.arange(1.0, len(columns) + 1)
        shifted = linear.matrix.columns(columns).times(numbers)[self.samples.members[0]]
        levels = np.rint(shifted + numbers @ linear.triangle.shift[columns]).astype(np.int64)
        examples = np.full(len(columns) + 1, -1)
        examples[levels] = np.arange(len(levels))
        present = np.flatnonzero(examples >= 0)
        return _SampleLevels(present, examples[present], (np.cumsum(examples >= 0) - 1)[levels])

    def _as_columns(self, factor: Floats) -> Columns:
        """Return this factor of the other columns as kernels take it: the large term is empty."""
        table, others = self.problem.linear.columns, self._others
        needed = table.needed | (np.arange(len(self.candidates)) == self._term)
        factor = np.ascontiguousarray(np.linalg.qr(factor.T).R.T)
        starts = without_widest(self.candidates).starts
        return Columns(factor, table.aliased[others], table.rounding[others], starts, needed)

    @cached_property
    def _term(self) -> int:
        return int(self.candidates.widths.argmax())

    @cached_property
    def _others(self) -> Ints:
        """The other columns of Z."""
        return np.delete(np.arange(self.width), self._factor_columns)

    @cached_property
    def _factor_columns(self) -> Ints:
        starts = self.candidates.starts
        return np.arange(starts[self._term], starts[self._term + 1])


class _FactorTree(PhasedTree, LikelihoodTree):
    """A tree grown without the factor and then with it, which it takes as samples 0 and 1."""

    def _plant(self, penalty: Penalty, s: int) -> None:
        super()._plant(penalty, int(self._stack.status[0, self.large[0]] == IN))
