"""What a fitter's steps cost, in floating-point operations of a plain compiled loop.

Each search states its own cost in these units, beside its code. The counts choose among searches
and estimate a job, and `benchmarks.wide` holds them against the clock.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

from modelsieve.stats.search.candidates import Candidates

FLOPS_PER_SECOND = 6e9

PYTHON_CALL = 8e5
"""The interpreter's work around one call of a fitter."""


class Strain(NamedTuple):
    """How many times the usual work some rows make of a proof, and of cross-validating a model."""

    proof: float = 1.0
    fits: float = 1.0


@dataclass(frozen=True)
class Workload(ABC):
    """For a sample of `n` distinct rows. It is known before any row is read.

    Only an estimate has a `strain`, so that no search's course depends on it.
    """

    n: int
    candidates: Candidates
    strain: Strain = field(default=Strain(), kw_only=True)

    has_descent: ClassVar[bool] = False
    """Whether the fitter has a `local_optimum` to offer."""

    def with_rows(self, n: int) -> Self:
        return replace(self, n=n)

    def in_folds(self, folds: int) -> Self:
        """The smallest training part."""
        return self.with_rows(self.n + self.n // -folds)

    @cached_property
    def width(self) -> int:
        """The columns of [1 X y]."""
        return int(self.candidates.starts[-1]) + 1

    @cached_property
    def dimensions(self) -> int:
        """Of the space that the columns span, at most."""
        return min(self.n, self.width)

    @cached_property
    def rank(self) -> int:
        """Of the largest model allowed."""
        return min(self.candidates.most_columns, self.n)

    @property
    def linear(self) -> "Workload":
        """Of least squares on the same rows."""
        return self

    @property
    def compressed(self) -> "Workload":
        """With a few columns in place of a very wide term, where the fitter does that."""
        return self

    @property
    def is_wide(self) -> bool:
        """Whether the full model leaves no residual, so that no bound can rest on it."""
        return self.width > self.n

    @property
    @abstractmethod
    def has_tree(self) -> bool:
        """Whether branch and bound applies."""

    @property
    @abstractmethod
    def tree_bytes(self) -> float: ...

    @property
    @abstractmethod
    def sampling(self) -> float:
        """Readying one sample to be fitted."""

    @property
    @abstractmethod
    def fit(self) -> float:
        """One more model of a list whose neighbours differ in a term or two."""

    @property
    @abstractmethod
    def loo(self) -> float:
        """The same, with its leave-one-out deviance."""

    @property
    @abstractmethod
    def fit_and_test(self) -> float:
        """The same, with its coefficients and its error on the test rows."""

    @property
    @abstractmethod
    def fresh_fit(self) -> float:
        """The largest model, with no neighbour to start from."""

    @property
    @abstractmethod
    def rereading(self) -> float:
        """What each call that asks for `loo` spends on reading the rows."""

    @property
    @abstractmethod
    def moves(self) -> float:
        """One call of `after_moves`."""

    def descent(self, rank: int) -> float:
        """One call of `local_optimum` that ends at a model of this rank."""
        return 0.0

    @property
    @abstractmethod
    def root(self) -> float:
        """The first node of branch and bound."""

    @abstractmethod
    def typical_proof(self, price: float) -> float:
        """Branch and bound on ordinary data, where a term must gain `price`. It is no limit."""
