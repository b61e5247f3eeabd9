"""Fitting lists of least-squares models on samples of a problem's rows."""

import math
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from modelsieve.stats.fitters.gaussian.confounding import confounding
from modelsieve.stats.fitters.gaussian.descent import Objective, descend
from modelsieve.stats.fitters.gaussian.design_effects import design_effects
from modelsieve.stats.fitters.gaussian.moves import after_moves
from modelsieve.stats.fitters.gaussian.problem import ReducedProblem
from modelsieve.stats.fitters.gaussian.reduction import (
    fits_in_cache,
    gather_in_blocks,
    reduce_samples,
)
from modelsieve.stats.fitters.gaussian.tree import GaussianTree
from modelsieve.stats.fitters.gaussian.walk import Batch, ModelList, Results, count_uses, walk
from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.linear.matrix import LARGE_FACTOR
from modelsieve.stats.linear.sweep import Gram, gram_of, standardised, unswept
from modelsieve.stats.search.candidates import Candidates
from modelsieve.stats.search.criteria import Penalty
from modelsieve.stats.search.fitter import (
    FLOPS_PER_TICK,
    Confounding,
    Fits,
    LeastSquares,
    TestErrors,
    Tick,
)
from modelsieve.stats.search.samples import Samples

_NO_ROWS, _NO_LEVERAGE = np.empty((1, 0, 0)), np.empty(0)
_TINY = 1e-300
_MOST_MOVES = 100
"""A descent makes at most so many moves for each term, lest rounding send it round in circles."""

_MOST_TREE_COLUMNS = 1_500
_MOST_TREE_BYTES = 4.5e8


@dataclass(frozen=True)
class GaussianFitter(LeastSquares):
    """A GaussianFitter fits least-squares models from each sample's factor.

    `source` is the factor of the rows that the samples came from, and `values` are the samples' own
    rows, if those are kept.
    """

    problem: ReducedProblem
    candidates: Candidates
    samples: Samples
    tick: Tick
    factors: Floats
    source: Floats
    values: Floats | None
    hidden_rank: Callable[[Bools], Ints] | None = None
    _optima: dict[Hashable, tuple[Bools, Floats]] = field(default_factory=dict, init=False)

    extra_parameters = 1
    has_descent = True

    @classmethod
    def of(cls, problem: ReducedProblem, samples: Samples, tick: Tick = lambda: None) -> Self:
        """Return the fitter of all the table's rows."""
        values = problem.z[None] if fits_in_cache(problem, problem.n_rows) else None
        factor = problem.factor
        return cls(problem, problem.candidates, samples, tick, factor[None], factor, values)

    def on(self, samples: Samples) -> Self:
        assert samples.rows is not None and samples.repeats is not None
        factors, values = reduce_samples(self.problem, samples.rows, samples.repeats, self.tick)
        return replace(
            self, samples=samples, factors=factors, source=self.factors[0], values=values
        )

    def __getitem__(self, s: int) -> Self:
        if len(self.samples) == 1:
            return self
        values = None if self.values is None else self.values[s : s + 1]
        return replace(
            self, samples=self.samples[s], factors=self.factors[s : s + 1], values=values
        )

    def lightened(self) -> Self:
        return replace(self, values=None)

    @classmethod
    def model_flops(
        cls, candidates: Candidates, n_rows: int, *, loo: bool = False, coefficients: bool = False
    ) -> float:
        width, rank = int(candidates.starts[-1]) + 1, min(candidates.most_columns, n_rows)
        # A model differs from its neighbour in the list by about a term and a half.
        new_columns = 1.5 * width / (len(candidates) + 2)
        flops = new_columns * (rank + 4) * (min(n_rows, width) + 16) + 10 * width + 200
        return flops * (2 if coefficients else 1) + loo * n_rows * (new_columns * rank / 4 + 6)

    @classmethod
    def tree_bytes(cls, candidates: Candidates, n_rows: int) -> float:
        """A bound needs the full model to leave a residual."""
        width = int(candidates.starts[-1]) + 1
        if width > min(n_rows, _MOST_TREE_COLUMNS + 2):
            return math.inf
        return 16.0 * tree_levels(candidates) * width**2

    @cached_property
    def distinct_rows(self) -> int:
        """Absorbed effects take their share of the rows."""
        return int(self.saturated_rank.min())

    @property
    def shift(self) -> Floats:
        return self.problem.triangle.shift

    @property
    def negligible(self) -> Floats:
        return self.problem.columns.aliased

    @cached_property
    def n(self) -> int:
        return max(round(self.samples.n_rows * self._share_unabsorbed), 1)

    @cached_property
    def saturated_rank(self) -> Ints:
        ranks = np.rint(self.samples.distinct * min(self._share_unabsorbed, 1))
        return np.asarray(np.maximum(ranks, 1), np.int64)

    @property
    def perfect_deviance(self) -> float:
        return self.problem.perfect_rss

    def misfit(self, deviance: Floats) -> Floats:
        return np.asarray(self.n * np.log(np.maximum(deviance, _TINY)) + self._misfit_at_one)

    def fit(self, models: Bools, *, loo: bool = False, coefficients: bool = False) -> Fits:
        out = self._walk(models, self._blocks() if loo else [_NO_ROWS], coefficients)
        out.coefficients[..., -1:] = -1.0
        press = self._allowing_for_absorbed(out.rss, out.press)
        rank = out.rank if self.hidden_rank is None else out.rank + self.hidden_rank(models)
        return Fits(out.rss, rank, out.redundant, press, out.coefficients)

    def after_moves(self, model: Bools, moves: Ints) -> tuple[Floats, Ints]:
        return after_moves(self.problem, self.factors[0], model, moves)

    def tree(self, capacity: int) -> GaussianTree:
        offset, levels = self._misfit_at_one, tree_levels(self.candidates)
        return GaussianTree(self.problem, self.factors, self.n, offset, capacity, levels)

    def local_optimum(self, penalty: Penalty, count: int, start: Bools | None = None) -> Bools:
        candidates, (gram, length) = self.candidates, self._gram
        model = (candidates.smallest if start is None else start).copy()
        # Criteria whose penalties differ by a constant take the same steps.
        by_rank, variance = (
            penalty.by_rank - np.nan_to_num(penalty.by_rank[0]),
            penalty.variance or 0.0,
        )
        key = by_rank.tobytes(), penalty.by_terms.tobytes(), variance, model.tobytes()
        if key not in self._optima:
            objective = Objective(
                by_rank, penalty.by_terms, float(self.n), variance / length**2, candidates.kept,
                candidates.needs,
            )  # fmt: skip
            rank = min(candidates.most_columns, self.distinct_rows)
            swept, scores = unswept(gram, rank), np.empty(len(candidates))
            move_flops = self.width**2 / (len(candidates) + 2) * (rank / 2 + 100)
            moves = int(FLOPS_PER_TICK / move_flops) + 1
            for _ in range(0, _MOST_MOVES * candidates.most, moves):
                self.tick()
                if descend(gram, swept, objective, model, scores, moves):
                    break
            self._optima[key] = model, scores
        model, scores = self._optima[key]
        nearest = np.argsort(scores, kind="stable")[: count - 1]
        flips = nearest[scores[nearest] < np.inf, None] == np.arange(len(model))
        models = np.vstack((model, model ^ flips))
        return models[candidates.allows(models)]

    def test(self, fits: Fits) -> TestErrors:
        if self.samples.tests_the_rest:
            squares = np.maximum(_squared_errors(fits.coefficients, self.source) - fits.deviance, 0)
            return TestErrors(squares, squares)
        squares = np.zeros(fits.deviance.shape)
        for s, own in enumerate(fits.coefficients):
            rows, repeats = self.samples.test_rows(s)
            for values in gather_in_blocks(self.problem, rows[None], repeats[None]):
                squares[s] += _squared_errors(own[None], values[0])[0]
        return TestErrors(squares, squares)

    def estimates(self, fits: Fits) -> Floats:
        return self.problem.unshift(fits.coefficients)

    def shortest(self, model: Bools, estimates: Floats) -> Floats:
        shift, factor = self.problem.triangle.shift, self.factors[0].copy()
        factor[-1] = estimates @ factor[:-1] + (estimates @ shift[:-1] - shift[-1]) * factor[0]
        fits = replace(self[0], factors=factor[None]).fit(model[None], coefficients=True)
        return np.asarray(self.estimates(fits)[0, 0])

    def design_effects(self, model: Bools, groups: Ints | None) -> Floats:
        return design_effects(self.problem, model, groups)

    def confounding(self) -> Confounding:
        return confounding(self.problem)

    def loses_rank(self, source: Self) -> Bools:
        """In a source with more columns than rows, only a constant column counts as aliased."""
        if source.factors.shape[2] < source.factors.shape[1]:
            return np.asarray((self._constant & ~source._constant).any(axis=1))
        return np.asarray(self.full_rank < np.minimum(source.full_rank[0], self.samples.distinct))

    @cached_property
    def full_rank(self) -> Ints:
        """Each sample's rank with all the terms."""
        return self.fit(np.ones((1, len(self.candidates)), np.bool_)).rank[:, 0]

    @property
    def _share_unabsorbed(self) -> float:
        return 1 - self.problem.absorbed_df / self.problem.n_rows

    @cached_property
    def _misfit_at_one(self) -> float:
        return self.n * (math.log(2 * math.pi / self.n) + 1) - self.problem.log_weights

    @cached_property
    def _gram(self) -> tuple[Gram, float]:
        """The Gram of the first sample's standardised columns, and the response's length."""
        columns, lengths = standardised(self.factors[0], self.problem.columns.aliased)
        return gram_of(columns, self.candidates.starts - 1), float(lengths[-1])

    @cached_property
    def _constant(self) -> Bools:
        ones = self.factors[:, :1] / np.linalg.norm(self.factors[:, :1], axis=2, keepdims=True)
        centred = self.factors - (self.factors @ ones.transpose(0, 2, 1)) * ones
        return np.asarray(np.linalg.norm(centred, axis=2) <= self.problem.columns.aliased)[:, 1:-1]

    def _walk(
        self,
        models: Bools,
        blocks: Iterable[Floats],
        coefficients: bool,
        leverage: Floats = _NO_LEVERAGE,
    ) -> Results:
        """Fit the models. The PRESS is that of the rows in these blocks of Z."""
        candidates, (count, width, size) = self.candidates, self.factors.shape
        # The dearest and commonest terms enter first, so that the models share all they can.
        # Nothing here may depend on the batch's size, or rounding would too.
        is_large = candidates.widths >= LARGE_FACTOR
        lists = np.ascontiguousarray(models if models.ndim == 3 else models[None])
        uses, most_columns = count_uses(lists, candidates.widths)
        order, flops = np.argsort(~is_large, kind="stable"), np.inf
        if models.ndim == 2:
            uses, rows = uses * (1 + len(models) * is_large), self.samples.rows
            order = np.argsort(-uses, kind="stable")[: np.count_nonzero(uses)]
            flops = FLOPS_PER_TICK / (1 if rows is None else self.batch_size(rows.shape[1]))
        listed = ModelList(lists, order, most_columns + 1)
        shape = count, lists.shape[1]
        out = Results(
            rss=np.zeros(shape),
            rank=np.zeros(shape, np.int64),
            redundant=np.zeros(shape, np.bool_),
            press=np.zeros(shape),
            coefficients=np.zeros((*shape, width * coefficients)),
        )
        for values in blocks:
            batch, done = Batch(self.factors, values, leverage), 0
            budget = flops / (2 * size + values.shape[2] / 2)
            while done < shape[1]:
                self.tick()
                done = walk(batch, self.problem.columns, listed, out, done, budget)
        return out

    def _allowing_for_absorbed(self, rss: Floats, press: Floats) -> Floats:
        """Correct PRESS to first order, as if absorbed effects gave all rows one leverage."""
        share = self._share_unabsorbed
        return press if share == 1 else (rss + (press - rss) / share) / share**2

    def _blocks(self) -> Iterable[Floats]:
        """Yield the samples' rows of Z, in pieces."""
        samples = self.samples
        if self.values is not None:
            return [self.values]
        if samples.rows is None or samples.repeats is None:
            return (block[None] for _, block in self.problem.blocks())
        return gather_in_blocks(self.problem, samples.rows, samples.repeats)


def tree_levels(candidates: Candidates) -> int:
    """Return how many of a tree's nodes are held at once, each with two matrices."""
    width = int(candidates.starts[-1]) + 1
    return min(len(candidates) + 1, int(_MOST_TREE_BYTES / (16 * width**2)))


def _squared_errors(coefficients: Floats, factor: Floats) -> Floats:
    """Return the squared errors on the rows that `factor` stands for, as samples by models."""
    if len(factor) <= factor.shape[1]:
        errors = coefficients @ factor
    else:  # Few of a wide table's columns are in use.
        errors = np.array([b[:, (used := b.any(axis=0))] @ factor[used] for b in coefficients])
    return np.asarray(np.einsum("ski,ski->sk", errors, errors))
