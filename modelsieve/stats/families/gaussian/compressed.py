"""Least squares on a problem whose widest term is searched through its `Compression`."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from modelsieve.stats.families.gaussian.compression import Compression, compressed_candidates
from modelsieve.stats.families.gaussian.fitter import GaussianFitter
from modelsieve.stats.families.gaussian.tree import GaussianTree
from modelsieve.stats.families.gaussian.workload import GaussianWorkload
from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.search.criteria import PERFECT, Penalty
from modelsieve.stats.search.fitter import Fits
from modelsieve.stats.search.tree import FREE, IN, OUT


@dataclass(frozen=True)
class CompressedFitter(GaussianFitter):
    """It takes one sample at a time. Only coefficients are computed from all the columns."""

    def fit(self, models: Bools, *, loo: bool = False, coefficients: bool = False) -> Fits:
        if len(self.samples) > 1:
            return super().fit(models, loo=loo, coefficients=coefficients)
        compression, listed = self.compression, models.reshape(-1, models.shape[-1])
        if coefficients:
            # Side by side, the models that hold the term share its orthogonalisation.
            order = np.argsort(listed[:, compression.term], kind="stable")
            fits = super().fit(listed[order], loo=loo, coefficients=True)
            return Fits(*(values[:, np.argsort(order)] for values in vars(fits).values()))
        fits = self.small.fit(listed)
        if not loo:
            return fits
        rows, repeats = self.samples.members
        press, left_out = compression.press(listed, rows, repeats)
        if len(left_out):
            values = self._z_at(rows[left_out]) * np.sqrt(repeats[left_out])
            press += self._walk(listed, [values[None]], False).press[0]
        return replace(fits, loo=self._allowing_for_absorbed(fits.deviance, press[None]))

    def after_moves(self, model: Bools, moves: Ints) -> tuple[Floats, Ints]:
        rss, rank = self.small.after_moves(model, moves)
        term = self.compression.term
        return rss, rank + self.compression.hidden_rank * (model[term] ^ (moves == term))

    def local_optimum(self, penalty: Penalty, count: int, start: Bools | None = None) -> Bools:
        return self.candidates.smallest[None]

    def tree(self, capacity: int) -> GaussianTree:
        small, compression = self.small, self.compression
        tree = CompressedTree(
            small.problem, small.factors, self.n, self._misfit_at_one, capacity,
            small.workload.tree_levels,
        )  # fmt: skip
        tree.compression = compression
        return tree

    def batch_size(self, n_rows: int) -> int:
        return 1

    @cached_property
    def workload(self) -> GaussianWorkload:
        return CompressedWorkload(int(self.saturated_rank.min()), self.candidates)

    def _z_at(self, rows: Ints) -> Floats:
        """A few rows of Z, one column a row, without making all of it."""
        data, z = self.problem.data, np.ones((len(rows), self.factors.shape[1]), order="F")
        for k, row in enumerate(rows):
            data.fill(z[k : k + 1, 1:], slice(row, row + 1))
        z -= self.problem.triangle.shift
        return z.T if data.weights is None else z.T * np.sqrt(data.weights[rows])

    @cached_property
    def compression(self) -> Compression:
        return Compression(self.problem, self.factors[0])

    @cached_property
    def small(self) -> GaussianFitter:
        """With the stand-ins. It has no rows, and so neither leaves one out nor resamples."""
        problem, term = self.compression.problem, self.compression.term
        hidden_ranks = self.compression.hidden_rank * (np.arange(len(self.candidates)) == term)
        return GaussianFitter(
            problem, problem.candidates, self.samples, self.tick, problem.factor[None],
            problem.factor, None, hidden_ranks,
        )  # fmt: skip


class CompressedTree(GaussianTree):
    """It searches with the term in, under the penalty of its whole rank, and then with it out."""

    compression: Compression

    def start(
        self, penalty: Penalty, s: int = 0, *, status: Ints | None = None, collect: bool = False
    ) -> None:
        term, hidden = self.compression.term, self.compression.hidden_rank
        status = (self._root if status is None else status).copy()
        self._pending = (penalty, status.copy()) if status[term] == FREE else None
        self._hidden_charge = 0.0
        if status[term] != OUT:
            # Cp charges each column alike, so that its loss lacks a constant.
            self._hidden_charge = 2.0 * hidden * (penalty.variance is not None)
            by_rank = np.append(penalty.by_rank[hidden:], np.inf)
            penalty, status[term] = replace(penalty, by_rank=by_rank), IN
        super().start(penalty, s, status=status, collect=collect)

    def run(self, flops: float, ceiling: float = np.inf) -> float:
        spent = super().run(flops, ceiling - self._hidden_charge)
        if not self.finished or self._pending is None:
            return spent
        (penalty, status), stack = self._pending, self._stack
        self._pool.loss[: len(self.models)] += self._hidden_charge * (penalty.variance or 0.0)
        status[self.compression.term], self._pending, self._hidden_charge = OUT, None, 0.0
        stack.status[0], stack.bound[0], stack.top[0] = status, 0.0, 0
        self._plant(penalty, 0)
        return spent + super().run(flops, ceiling)

    @property
    def scores(self) -> Floats:
        return super().scores + self._hidden_charge

    @property
    def open_bound(self) -> float:
        return super().open_bound + self._hidden_charge if self._pending is None else PERFECT


class CompressedWorkload(GaussianWorkload):
    has_descent = False

    @property
    def has_tree(self) -> bool:
        return self.compressed.has_tree

    @property
    def tree_bytes(self) -> float:
        return self.compressed.tree_bytes

    @property
    def sampling(self) -> float:
        return self.compressed.sampling + 1.5 * self.width**3

    @property
    def fit(self) -> float:
        return self.compressed.fit

    @property
    def loo(self) -> float:
        return 5e5 + self.n * self.compressed.width * 20

    @property
    def fit_and_test(self) -> float:
        return super().fit + self.width**2

    @property
    def fresh_fit(self) -> float:
        return 1.3 * self.width**3

    @property
    def rereading(self) -> float:
        return 60.0 * self.n * self.compressed.width

    @property
    def moves(self) -> float:
        return self.compressed.moves

    def descent(self, rank: int) -> float:
        return 0.0

    @property
    def root(self) -> float:
        return 2 * self.compressed.root

    def typical_proof(self, price: float) -> float:
        return 2 * self.compressed.typical_proof(price)

    @property
    def longest_proof(self) -> float:
        return self.compressed.longest_proof

    @cached_property
    def compressed(self) -> GaussianWorkload:
        return GaussianWorkload(self.n, compressed_candidates(self.candidates))
