"""Fitting lists of models by their likelihood, on samples of a problem's rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from modelsieve.stats.families.coupling import decoupled
from modelsieve.stats.families.family import Family
from modelsieve.stats.fitters.gaussian.basis import Columns
from modelsieve.stats.fitters.gaussian.fitter import GaussianFitter
from modelsieve.stats.fitters.gaussian.moves import after_moves
from modelsieve.stats.fitters.gaussian.problem import ReducedProblem
from modelsieve.stats.fitters.gaussian.reduction import fits_in_cache
from modelsieve.stats.fitters.likelihood.lists import Results, fit_list, score_list
from modelsieve.stats.fitters.likelihood.misfit import Misfit, misfits
from modelsieve.stats.fitters.likelihood.newton import empty_work
from modelsieve.stats.fitters.likelihood.observations import Observations
from modelsieve.stats.fitters.likelihood.problem import LikelihoodProblem
from modelsieve.stats.fitters.likelihood.tree import LikelihoodTree
from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.linear.data import BLOCK_CELLS, Data
from modelsieve.stats.search.candidates import Candidates
from modelsieve.stats.search.fitter import FLOPS_PER_TICK, Fits, Fitter, TestErrors, Tick
from modelsieve.stats.search.samples import Samples

_MOST_TREE_COLUMNS, _MOST_TREE_TERMS, _MOST_TREE_BYTES = 300, 100, 1.3e9


@dataclass(frozen=True)
class LikelihoodFitter(Fitter):
    """`linear` is least squares on the same samples, and knows what each of them aliases.

    Coefficients multiply the shifted columns of [1 X], and end in the family's θ.
    """

    problem: LikelihoodProblem
    linear: GaussianFitter
    candidates: Candidates
    samples: Samples
    tick: Tick
    extra_parameters: int
    _kept_rows: dict[int, Observations] | None = field(default_factory=dict)

    @classmethod
    def of(
        cls, data: Data, y: Floats, family: Family, candidates: Candidates, samples: Samples,
        tick: Tick = lambda: None, *, offset: Floats | None = None, trials: Floats | None = None,
    ) -> Self:  # fmt: skip
        """Make the fitter of y on the X of `data`, on all rows. Any `trials` weigh on y too."""
        problem = LikelihoodProblem.of(
            data, y, family, candidates, lambda *_: tick(), offset, trials
        )
        linear = cls._linear_fitter(problem.linear, samples, tick)
        return cls(problem, linear, candidates, samples, tick, family.extra_parameters)

    _linear_fitter = GaussianFitter.of

    def on(self, samples: Samples) -> Self:
        linear = self.linear.on(samples).lightened()
        return replace(self, linear=linear, samples=samples, _kept_rows={})

    def __getitem__(self, s: int) -> Self:
        if len(self.samples) == 1:
            return self
        linear = self.linear[s]
        return replace(self, linear=linear, samples=linear.samples, _kept_rows={0: self._rows(s)})

    def lightened(self) -> Self:
        return replace(self, _kept_rows=None)

    @classmethod
    def model_flops(
        cls, candidates: Candidates, n_rows: int, *, loo: bool = False, coefficients: bool = False
    ) -> float:
        """About six steps of Newton's method and three Hessians, for a third of the columns."""
        width = int(candidates.starts[-1]) + 1
        rank = min(candidates.most_columns, n_rows, 4 + width / 3, 30 + width / 100)
        return n_rows * (200 + 9 * rank + rank**2) + 2e4

    @classmethod
    def tree_bytes(cls, candidates: Candidates, n_rows: int) -> float:
        """Each depth holds a matrix, and three numbers for each row."""
        width = int(candidates.starts[-1]) + 1
        if width > min(n_rows, _MOST_TREE_COLUMNS) or len(candidates) > _MOST_TREE_TERMS:
            return math.inf
        size = 8.0 * len(candidates) * (width**2 + 3 * n_rows)
        return size if size <= _MOST_TREE_BYTES else math.inf

    @cached_property
    def n(self) -> int:
        positions, repeats = self.samples.members
        if self.problem.family.couples_rows:  # Its weights count rows, as in R's `polr`.
            repeats = repeats * self.problem.prior[positions]
        return max(round(self.problem.family.sample_size(self.problem.y[positions], repeats)), 1)

    def batch_size(self, n_rows: int) -> int:
        """Samples of a partial likelihood differ in their events, and so in their `n`."""
        return 1 if self.problem.family.couples_rows else super().batch_size(n_rows)

    @property
    def perfect_deviance(self) -> float:
        return self.samples.n_rows * self.problem.perfect_deviance

    def misfit(self, deviance: Floats) -> Floats:
        flat = np.array(deviance, np.float64).ravel()
        return misfits(self._misfit, flat).reshape(np.shape(deviance)) + self._least_misfit

    def fit(self, models: Bools, *, loo: bool = False, coefficients: bool = False) -> Fits:
        models = np.array(models, order="C")
        ranks, table = self.linear.fit(models), self.problem.linear.columns
        shape, lists = ranks.rank.shape, models if models.ndim == 3 else models[None]
        deviance, left_out = np.zeros((2, *shape))
        b = np.zeros((*shape, len(table.factor) * coefficients))
        most_rank = int((lists @ self.candidates.widths).max(initial=0)) + 1
        for s in range(shape[0]):
            rows, sample, done = self._rows(s), self._columns(s), 0
            out = Results(deviance[s], left_out[s, : shape[1] * loo], b[s])
            work = empty_work(rows, min(most_rank, sample.factor.shape[1]))
            while done < shape[1]:
                self.tick()
                own = lists[min(s, len(lists) - 1)]
                done = fit_list(rows, sample, table, own, work, out, done, FLOPS_PER_TICK)
        return Fits(deviance, ranks.rank, ranks.redundant, left_out, b)

    def after_moves(self, model: Bools, moves: Ints) -> tuple[Floats, Ints]:
        """Estimate by the score test of a term that enters, and the Wald test of one leaving."""
        fits = self.fit(model[None], coefficients=True)
        linear, rows, deviance = self.problem.linear, self._rows(0), fits.deviance[0]
        eta, errors, weights = self._working(fits)
        if self._has_columns_at_hand:
            factor = np.vstack((rows.x[:-1], eta + errors)) * np.sqrt(weights)
            rss, rank = after_moves(linear, factor, model, moves)
        else:
            rss, rank = self._linearised(eta, errors, weights).after_moves(model, moves)
        pearson = float(weights @ errors**2)
        if self.problem.family.has_dispersion:  # Pearson's χ² is not on the deviance's scale.
            return deviance * rss / (pearson or 1.0), rank
        return deviance + rss - pearson, rank

    def tree(self, capacity: int) -> LikelihoodTree:
        return LikelihoodTree(
            self.candidates, capacity, lambda s: (self._rows(s), self._columns(s)),
            int(self.saturated_rank.max()), self._misfit, self._least_misfit,
        )  # fmt: skip

    def test(self, fits: Fits) -> TestErrors:
        deviance, squares = np.zeros((2, *fits.deviance.shape))
        for s, own in enumerate(fits.coefficients):
            self.tick()
            positions, repeats = self.samples.test_rows(s)
            if not len(positions):
                continue
            if not self.problem.family.couples_rows:
                deviance[s], squares[s] = self._errors(own, positions, repeats)
                continue
            # Coupled rows are scored by what they add to the training rows' deviance.
            train, weights = self.samples[s].members
            both = self._errors(own, np.append(train, positions), np.append(weights, repeats))[0]
            deviance[s], squares[s] = both - self._errors(own, train, weights)[0], np.nan
        return TestErrors(deviance, squares)

    def estimates(self, fits: Fits) -> Floats:
        moved = fits.coefficients[..., :-1].copy()
        moved[..., 0] -= (moved * self.problem.linear.triangle.shift[:-1]).sum(axis=-1)
        return moved

    def family_at(self, fits: Fits, s: int = 0, k: int = 0) -> Family:
        """Return the family with the θ of model k on sample s, if it has one."""
        family = self.problem.family
        if not family.has_theta:
            return family
        return replace(family, theta=float(fits.coefficients[s, k, -1]))

    def linearised(self, model: Bools) -> GaussianFitter:
        """The weights are the expected information, and so its RSS is Pearson's χ²."""
        first = self[0]
        return first._linearised(*first._working(first.fit(model[None], coefficients=True)))

    def least_squares(self) -> GaussianFitter:
        return self.linear

    def _errors(self, b: Floats, positions: Ints, repeats: Floats) -> tuple[Floats, Floats]:
        """Return each model's deviance and squared error on these rows."""
        rows = self.problem.rows_with(np.empty((0, 0)), positions, repeats)
        predict, family, targets = self._predictor(positions), self.problem.family, rows.targets
        deviance, squares = np.empty((2, len(b)))
        step = max(BLOCK_CELLS // len(positions), 1)
        for first in range(0, len(b), step):
            some = slice(first, first + step)
            etas = np.ascontiguousarray(predict(b[some, :-1]) + rows.offset)
            deviance[some] = score_list(rows, etas, b[some, -1].copy())
            squares[some] = np.square(targets.y - family.mean(etas)) @ targets.prior
        return deviance, squares

    def _predictor(self, positions: Ints) -> Callable[[Floats], Floats]:
        """Return what takes models' coefficients to their η on these rows, without the offset."""
        x = self.problem.columns_at(positions)[:-1]
        return lambda b: b @ x

    def _working(self, fits: Fits) -> tuple[Floats, Floats, Floats]:
        """Return the first fit's η without its offset, its working residuals and their weights."""
        rows, eta = self._rows(0), self._eta(fits.coefficients[0, 0])
        y = self.problem.y[self.samples.members[0]]
        return eta, *self.family_at(fits).working(y, eta + rows.offset, rows.targets.prior)

    def _eta(self, b: Floats) -> Floats:
        return b[:-1] @ self._rows(0).x[:-1]

    @property
    def _has_columns_at_hand(self) -> bool:
        """Whether the weighted rows may as well stand for themselves, with no reduction."""
        if self.problem.family.couples_rows:
            return False
        n_rows = self.distinct_rows
        return fits_in_cache(self.problem.linear, n_rows) or self.width > n_rows

    def _linearised(self, eta: Floats, errors: Floats, weights: Floats) -> GaussianFitter:
        rows, family, linear = self._rows(0), self.problem.family, self.problem.linear
        shift, y = linear.triangle.shift[1:-1], eta + errors

        def fill(out: Floats, some: slice) -> None:
            np.add(rows.x[1:-1, some].T, shift, out=out[:, :-1])
            out[:, -1] = y[some]

        data = Data(len(y), len(shift), fill, weights)
        if family.couples_rows:
            at = eta + rows.offset
            data = decoupled(data, errors, family, rows.targets, at, linear.progress)[0]
        # A working response has no likelihood of its own, for its weights to enter.
        problem = ReducedProblem.of(data, self.candidates, linear.progress, log_weights=0.0)
        samples = Samples(self.samples.splitter, self.samples.keys[:1])
        return GaussianFitter.of(problem, samples, self.tick)

    def _rows(self, s: int) -> Observations:
        if self.samples.rows is None:
            return self.problem.rows
        kept = {} if self._kept_rows is None else self._kept_rows
        if s not in kept:
            kept[s] = self.problem.rows_of(*self.samples[s].members)
        return kept[s]

    def _columns(self, s: int) -> Columns:
        return self.problem.linear.columns._replace(factor=self.linear.factors[s])

    @cached_property
    def _misfit(self) -> Misfit:
        size = self.samples.n_rows * self.problem.mean_prior
        return Misfit.of(self.problem.family.kernels.profile, size, self.perfect_deviance)

    @cached_property
    def _least_misfit(self) -> float:
        return self.samples.n_rows * self.problem.saturated_misfit + self._misfit.least
