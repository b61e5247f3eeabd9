"""What a fitter offers, so that searches, criteria and validation are written once."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np

from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.resampling import Split
from modelsieve.stats.search.candidates import Candidates
from modelsieve.stats.search.criteria import Penalty
from modelsieve.stats.search.samples import Samples
from modelsieve.stats.search.tree import Tree

Tick = Callable[[], None]
"""A long computation calls this often, and it raises when the job must stop."""

FLOPS_PER_SECOND = 6e9
"""Work is counted in floating-point operations, of which a plain compiled loop does so many."""
FLOPS_PER_TICK = FLOPS_PER_SECOND / 30
PYTHON_CALL = 8e5
"""The interpreter's work around one call of a fitter, as floating-point operations."""

_BATCH_CELLS = 2**18


@dataclass(frozen=True)
class Fits:
    """The fits of some models, in arrays of samples by models.

    The `deviance` of least squares is its RSS. The `rank` counts the coefficients that the sample
    can estimate. A `redundant` model has a term that adds no rank and that no other term needs.

    `loo` is the deviance of the leave-one-out predictions. `coefficients` are in the fitter's own
    coordinates, for `test` and `estimates`. Those two are filled only on request.
    """

    deviance: Floats
    rank: Ints
    redundant: Bools
    loo: Floats
    coefficients: Floats


@dataclass(frozen=True)
class TestErrors:
    """Weighted sums of errors over each sample's test rows, as samples by models."""

    deviance: Floats
    squares: Floats


class Fitter(ABC):
    """A Fitter fits subsets of the candidates on each of its samples of the rows.

    A new one needs only the abstract methods. The others give it quicker searches, or say how it
    counts its parameters and its observations.
    """

    candidates: Candidates
    samples: Samples
    tick: Tick

    extra_parameters: int
    """A model's parameters less its rank: 1 for a variance, or −1 for an idle intercept."""

    has_descent: ClassVar[bool] = False
    """Whether `local_optimum` is offered."""

    @abstractmethod
    def fit(self, models: Bools, *, loo: bool = False, coefficients: bool = False) -> Fits:
        """Fit one list of models on every sample or, given a stack of lists, each on its own.

        A column that a sample leaves aliased takes the solution with the smallest effects, so that
        an absent level is predicted as an average one. Leave-one-out does the same.
        """

    @classmethod
    @abstractmethod
    def model_flops(
        cls, candidates: Candidates, n_rows: int, *, loo: bool = False, coefficients: bool = False
    ) -> float:
        """Return roughly what `fit` spends on one more model. Budgets of work are counted in it."""

    @abstractmethod
    def test(self, fits: Fits) -> TestErrors:
        """Score each sample's fits, which have coefficients, on its test rows."""

    @abstractmethod
    def misfit(self, deviance: Floats) -> Floats:
        """Return −2 log-likelihood, which rises with the deviance."""

    @abstractmethod
    def estimates(self, fits: Fits) -> Floats:
        """Return the coefficients of [1 X] on the data's own scale, along the last axis."""

    @abstractmethod
    def linearised(self, model: Bools) -> "LeastSquares":
        """Return the least-squares problem that matches the first sample's near this model."""

    @abstractmethod
    def least_squares(self) -> "LeastSquares":
        """Return least squares on the same columns and samples, which knows what they alias."""

    @abstractmethod
    def on(self, samples: Samples) -> Self:
        """Return the same problem on other samples, of which there are at most `batch_size`."""

    @abstractmethod
    def __getitem__(self, s: int) -> Self:
        """Return the fitter of one sample."""

    # How parameters and observations are counted.

    @property
    def n(self) -> int:
        """The sample size in a criterion's penalty. The samples of one batch must share it."""
        return self.samples.n_rows

    @property
    def largest_rank(self) -> int:
        """The rank of the model of all the terms, if nothing were aliased."""
        return self.width - 1

    @property
    def saturated_rank(self) -> Ints:
        """For each sample, the rank at which a model passes through every row."""
        return self.samples.distinct

    @property
    def perfect_deviance(self) -> float:
        """A deviance this small is rounding noise, by which no model can be ranked."""
        return -math.inf

    # What makes a search quicker.

    def after_moves(self, model: Bools, moves: Ints) -> tuple[Floats, Ints]:
        """Estimate the first sample's deviance and rank with each of these terms added or dropped.

        A deviance is NaN where only a fit can tell.
        """
        return np.full(len(moves), np.nan), np.zeros(len(moves), np.int64)

    def local_optimum(self, penalty: Penalty, count: int, start: Bools | None = None) -> Bools:
        """Return a good model and its best neighbours, found without a fit for each step."""
        return self.candidates.smallest[None]

    @classmethod
    def tree_bytes(cls, candidates: Candidates, n_rows: int) -> float:
        """Return the memory that `tree` takes, or infinity where there is no tree."""
        return math.inf

    def tree(self, capacity: int) -> Tree:
        """Return a branch and bound that keeps so many of the best models."""
        raise NotImplementedError

    def lightened(self) -> Self:
        """Return the same fitter, without any copy of the rows that only `loo` needs."""
        return self

    def batch_size(self, n_rows: int) -> int:
        """Return how many samples of so many rows stay in the processor's cache together."""
        return max(_BATCH_CELLS // (self.width * n_rows), 1)

    # What follows from the above.

    @property
    def width(self) -> int:
        """The number of columns in [1 X y]."""
        return int(self.candidates.starts[-1]) + 1

    @cached_property
    def distinct_rows(self) -> int:
        """The fewest different rows in any of the samples."""
        return int(self.samples.distinct.min())

    @cached_property
    def has_tree(self) -> bool:
        return self.tree_bytes(self.candidates, self.distinct_rows) < math.inf

    def flops(self, *, loo: bool = False, coefficients: bool = False) -> float:
        """Return `model_flops` for these samples."""
        n_rows = self.distinct_rows
        return self.model_flops(self.candidates, n_rows, loo=loo, coefficients=coefficients)

    def loses_rank(self, source: Self) -> Bools:
        """Return which samples alias a column that their source does not."""
        return self.least_squares().loses_rank(source.least_squares())

    def batches(self, keys: range, n_rows: int) -> Iterator[range]:
        step = self.batch_size(n_rows)
        for start in range(0, len(keys), step):
            self.tick()
            yield keys[start : start + step]

    def divided(
        self, splits: Sequence[Split], keys: range, *, with_replacement: bool = False
    ) -> Self:
        """Return the fitter of these splits' training rows."""
        return self.on(self.samples.divided(splits, keys, with_replacement=with_replacement))


class Confounding(NamedTuple):
    """`sets` of terms that cannot be told apart, and the `idle` columns of X, which add no rank."""

    sets: list[tuple[int, ...]]
    idle: Ints


class Compressed(NamedTuple):
    """A smaller problem with the same RSS for every model, in which some wide `terms` are narrow.

    Z times `mix` is the smaller Z. `omitted_inverse(models, weights)` is the weighted mean of
    the part of those models' (ZᵀZ)⁻¹ that lies outside the smaller Z's span.
    """

    fitter: "LeastSquares"
    terms: Ints
    mix: Floats
    omitted_inverse: Callable[[Bools, Floats], Floats]


class LeastSquares(Fitter):
    """What the lasso and the evidence need of least squares, beyond what any fitter offers.

    With Z = √weight · ([1 X y] − `shift`), `factors[s]` is a matrix F with a row for each column
    of Z, such that FFᵀ is sample s's ZᵀZ. Coefficients multiply Z's columns, and end in −1 for y.
    """

    factors: Floats

    hidden_rank: Callable[[Bools], Ints] | None
    """If this is a `Compressed` problem, the rank that models have beyond their columns here."""

    @property
    @abstractmethod
    def shift(self) -> Floats:
        """What was taken off each column of [1 X y]."""

    @property
    @abstractmethod
    def negligible(self) -> Floats:
        """For each column of Z, the length below which what is left of it adds no rank."""

    @abstractmethod
    def loses_rank(self, source: Self) -> Bools: ...

    @abstractmethod
    def design_effects(self, model: Bools, groups: Ints | None) -> Floats:
        """Return each term's robust variance over its classical one, or 1 if that is more."""

    @abstractmethod
    def confounding(self) -> Confounding:
        """Find the terms whose columns are exact combinations of other terms'."""

    @abstractmethod
    def shortest(self, model: Bools, estimates: Floats) -> Floats:
        """Return the estimates that fit the first sample as these do, with the least effects."""

    @property
    def compressed(self) -> Compressed | None:
        return None

    @property
    def dimensions(self) -> int:
        """The most dimensions that the columns can span."""
        return min(self.distinct_rows, self.width)

    def linearised(self, model: Bools) -> Self:
        return self[0]

    def least_squares(self) -> Self:
        return self
