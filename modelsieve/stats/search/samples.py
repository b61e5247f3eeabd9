"""Sets of a problem's rows, handled a batch at a time, and the fits of models on them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from modelsieve.stats.kernel import Bools, Floats, Ints, kernel
from modelsieve.stats.linear.least_squares import BLOCK_CELLS, Data, reduce
from modelsieve.stats.search import walk
from modelsieve.stats.search.basis import ZERO, cholesky
from modelsieve.stats.search.problem import Problem

Tick = Callable[[], None]
"""Called often. It raises when the job must stop."""

FLOPS_PER_TICK = 2e8
_BATCH_CELLS = 2**18
_LEAST_PIVOT = 1e-4
_NOTHING = np.empty((0, 0, 0))


@dataclass(frozen=True)
class Fits:
    """Samples by models. A redundant model has a term that adds no rank and that nothing needs.

    `press` is the sum of squared leave-one-out errors. It is NaN where `lone_row` is not −1 but
    the position in the sample of a row with leverage 1. `coefficients` multiply Z's columns, and
    end in −1 for y, so that they give the prediction less the response.
    """

    rss: Floats
    rank: Ints
    redundant: Bools
    press: Floats
    lone_row: Ints
    coefficients: Floats

    def error_outside(self, factor: Floats) -> Floats:
        """Each fit's squared error on the rest of the rows that `factor` stands for."""
        if len(factor) <= factor.shape[1]:
            errors = self.coefficients @ factor
        else:  # Few of a wide table's columns are in use.
            errors = np.array(
                [b[:, (used := b.any(axis=0))] @ factor[used] for b in self.coefficients]
            )
        outside: Floats = np.einsum("ski,ski->sk", errors, errors) - self.rss
        return np.maximum(outside, 0.0)


@dataclass(frozen=True)
class Samples:
    """Sample s has row `rows[s, i]` `repeats[s, i]` times; with no `rows`, it is the whole problem.

    A repeated row is one row with more weight, so no cross-validation can see a copy of the row
    that it holds out. Rows with no repeats only pad. Each sample has `n` rows in all, and
    `keys[s]` seeds its own folds and splits.
    """

    problem: Problem
    n: int
    keys: range
    rows: Ints | None
    repeats: Floats | None
    factors: Floats
    values: Floats | None
    tick: Tick

    @classmethod
    def whole(cls, problem: Problem, tick: Tick = lambda: None, key: int = 0) -> "Samples":
        small = problem.n_rows * len(problem.factor) <= BLOCK_CELLS
        values = problem.z[None] if small else None
        keys = range(key, key + 1)
        return cls(problem, problem.n_rows, keys, None, None, problem.factor[None], values, tick)

    def take(self, rows: Ints, repeats: Floats, keys: range) -> "Samples":
        """Other samples of the same problem. Take them in `batches`."""
        n = int(repeats[0].sum())
        drawn = replace(self, n=n, keys=keys, rows=rows, repeats=repeats, values=None)
        width, length = len(self.problem.factor), rows.shape[1]
        factors = np.zeros((len(rows), width, min(width, length)))
        reduced = np.zeros(len(rows), np.bool_)
        if width * length <= BLOCK_CELLS:
            values = drawn._gather(slice(None))
            drawn = replace(drawn, values=values)
            if length <= width:
                return replace(drawn, factors=values)
            np.matmul(values, values.transpose(0, 2, 1), out=factors)
            _factor_grams(factors, reduced)
        elif length > width and 2 * n > self.problem.n_rows and repeats.max() == 1:
            factors[0] = drawn._gram_by_subtraction()
            _factor_grams(factors, reduced)
        for s in np.flatnonzero(~reduced).tolist():
            factors[s] = drawn[s]._reduce()
        return replace(drawn, factors=factors)

    def batch_size(self, length: int) -> int:
        """How many samples of so many rows stay in the processor's cache together."""
        return max(_BATCH_CELLS // (len(self.problem.factor) * length), 1)

    def batches(self, keys: range, length: int) -> Iterator[range]:
        step = self.batch_size(length)
        for start in range(0, len(keys), step):
            self.tick()
            yield keys[start : start + step]

    def reduced(self) -> "Samples":
        """The same samples, without the copy of their rows."""
        return replace(self, values=None)

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, s: int) -> "Samples":
        if self.rows is None or self.repeats is None:
            return self
        one = slice(s, s + 1)
        values = None if self.values is None else self.values[one]
        rows, repeats, factors = self.rows[one], self.repeats[one], self.factors[one]
        return Samples(
            self.problem, self.n, self.keys[one], rows, repeats, factors, values, self.tick
        )

    @cached_property
    def distinct(self) -> Ints:
        """How many different rows each sample has."""
        return np.array([self.n]) if self.repeats is None else (self.repeats > 0).sum(axis=1)

    @cached_property
    def full(self) -> Fits:
        """The fit of all terms at once."""
        return self.fit(np.ones((1, len(self.problem.terms)), np.bool_))

    @cached_property
    def variance(self) -> Floats:
        """The full model's estimate of σ², never below rounding noise."""
        rss = np.maximum(self.full.rss[:, 0], self.problem.perfect_rss)
        return rss / np.maximum(self.n - self.full.rank[:, 0], 1)

    def lose_rank(self, source: "Samples") -> Bools:
        """Which of these alias a column that their source does not; if wide, by being constant."""
        if source.factors.shape[2] < source.factors.shape[1]:
            return np.asarray((self._constant & ~source._constant).any(axis=1))
        return np.asarray(self.full.rank[:, 0] < np.minimum(source.full.rank[0, 0], self.distinct))

    def fit(self, models: Bools, *, loo: bool = False, coefficients: bool = False) -> Fits:
        """Fit one list of models on every sample or, given a stack of lists, each on its own."""
        problem, terms, (width, size) = self.problem, self.problem.terms, self.factors.shape[1:]
        lists, order, flops = models, np.arange(len(terms)), np.inf
        if models.ndim == 2:
            # The commonest terms enter first, so that the models share as much as they can.
            # Nothing here may depend on the batch's size, or rounding would too.
            uses = models.sum(axis=0)
            lists, order = models[None], np.argsort(-uses, kind="stable")[: np.count_nonzero(uses)]
            flops = FLOPS_PER_TICK / (
                1 if self.rows is None else self.batch_size(self.rows.shape[1])
            )
        columns, count = int((lists @ terms.widths).max(initial=0)) + 1, lists.shape[1]
        out = np.zeros((len(self), count, 5))
        b = np.zeros((len(self), count, width)) if coefficients else _NOTHING
        for offset, values in self._blocks() if loo else [(0, _NOTHING)]:
            done, budget = 0, flops / (2 * size + values.shape[2] / 2)
            while done < count:
                self.tick()
                done = walk.walk(
                    self.factors, values, offset, problem.factor, problem.noise, terms.starts,
                    terms.needed, lists, order, columns, done, budget, out, b,
                )  # fmt: skip
        b[..., -1:] = -1.0
        lone_row = out[..., walk.LONE_ROW].astype(np.int64) - 1
        press = np.where(lone_row < 0, out[..., walk.PRESS], np.nan)
        rank = out[..., walk.RANK].astype(np.int64)
        return Fits(out[..., walk.RSS], rank, out[..., walk.REDUNDANT] > 0, press, lone_row, b)

    @cached_property
    def _constant(self) -> Bools:
        ones = self.factors[:, :1] / np.linalg.norm(self.factors[:, :1], axis=2, keepdims=True)
        centred = self.factors - (self.factors @ ones.transpose(0, 2, 1)) * ones
        return np.asarray(np.linalg.norm(centred, axis=2) <= self.problem.noise[0])[:, 1:-1]

    def _blocks(self) -> Iterator[tuple[int, Floats]]:
        """The samples' rows of Z in pieces, each with the position of its first row."""
        if self.values is not None:
            yield 0, self.values
        elif self.rows is None:
            yield from ((rows.start, block[None]) for rows, block in self.problem.blocks())
        else:
            step = max(BLOCK_CELLS // len(self.problem.factor), 1)
            for first in range(0, self.rows.shape[1], step):
                yield first, self._gather(slice(first, first + step))

    def _gather(self, part: slice) -> Floats:
        assert self.rows is not None and self.repeats is not None
        rows = np.ascontiguousarray(self.rows[:, part])
        values = np.empty((len(rows), len(self.problem.z), rows.shape[1]))
        _gather(self.problem.z, rows, np.sqrt(self.repeats[:, part]), values)
        return values

    def _gram_by_subtraction(self) -> Floats:
        """The whole's Gram matrix less that of the few absent rows; zero if digits cancel."""
        assert self.rows is not None and self.repeats is not None
        problem, absent = self.problem, np.ones(self.problem.n_rows, np.bool_)
        absent[self.rows[0]] = self.repeats[0] == 0
        rows, gram = np.flatnonzero(absent)[None], problem.factor @ problem.factor.T
        before = gram.diagonal().copy()
        for _, values in replace(self, rows=rows, repeats=np.ones(rows.shape))._blocks():
            self.tick()
            gram -= values[0] @ values[0].T
        return np.asarray(gram * (gram.diagonal() > 0.1 * before).all())

    def _reduce(self) -> Floats:
        """One sample's factor from the least-squares core, to which Z's ones are a plain column."""
        assert self.rows is not None

        def fill(out: Floats, part: slice) -> None:
            self.tick()
            out[:] = self._gather(part)[0].T

        data = Data(self.rows.shape[1], len(self.problem.factor) - 1, fill, intercept=False)
        return reduce(data).r.T


@kernel("(f8[:, ::1], i8[:, ::1], f8[:, ::1], f8[:, :, ::1])")
def _gather(z: Floats, rows: Ints, scale: Floats, values: Floats) -> None:
    for s in range(len(rows)):
        for j in range(len(z)):
            for i in range(rows.shape[1]):
                values[s, j, i] = z[j, np.uint64(rows[s, i])] * scale[s, i]


@kernel("(f8[:, :, ::1], b1[::1])")
def _factor_grams(grams: Floats, reduced: Bools) -> None:
    """Turn each Gram matrix that is well conditioned into its Cholesky factor."""
    size = grams.shape[1]
    for s in range(len(grams)):
        reduced[s] = cholesky(grams[s], ZERO, size, _LEAST_PIVOT)
        for j in range(size):
            for i in range(j + 1, size):
                grams[s, j, i] = 0.0
