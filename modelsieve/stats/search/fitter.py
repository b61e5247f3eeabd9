"""What a family must offer, so that searches, criteria and validation are written once."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.resampling import Split
from modelsieve.stats.search.candidates import Candidates
from modelsieve.stats.search.criteria import Penalty
from modelsieve.stats.search.samples import Samples
from modelsieve.stats.search.tree import Tree
from modelsieve.stats.search.workload import Workload

if TYPE_CHECKING:
    from modelsieve.stats.fitters.gaussian.fitter import GaussianFitter

Tick = Callable[[], None]
"""Called often. It raises when the job must stop."""

FLOPS_PER_TICK = 2e8
_BATCH_CELLS = 2**18


@dataclass(frozen=True)
class Fits:
    """Samples by models. A redundant model has a term that adds no rank and that nothing needs.

    The `deviance` of least squares is its RSS, and `loo` is the deviance of the leave-one-out
    predictions. `coefficients` are in the fitter's own coordinates, for `test` and `estimates`.
    Both are filled only on request.
    """

    deviance: Floats
    rank: Ints
    redundant: Bools
    loo: Floats
    coefficients: Floats


@dataclass(frozen=True)
class TestErrors:
    """Weighted sums over each sample's test rows, as samples by models."""

    deviance: Floats
    squares: Floats


class Fitter(ABC):
    """Fits subsets of the candidates on each of its samples. Every model has an intercept."""

    candidates: Candidates
    samples: Samples
    tick: Tick

    extra_parameters: int
    """What a model estimates beside its coefficients, such as a variance."""

    @abstractmethod
    def fit(self, models: Bools, *, loo: bool = False, coefficients: bool = False) -> Fits:
        """Fit one list of models on every sample or, given a stack of lists, each on its own.

        A column that a sample leaves aliased takes the solution with the smallest effects, so that
        an absent level is predicted as an average one. Leave-one-out does the same.
        """

    @abstractmethod
    def after_moves(self, model: Bools, moves: Ints) -> tuple[Floats, Ints]:
        """The deviance and rank with each of these terms added or dropped, quickly and roughly.

        On the first sample. A deviance is NaN where only a fit can tell.
        """

    @abstractmethod
    def tree(self, capacity: int) -> Tree:
        """A branch and bound that keeps so many of the best models."""

    @abstractmethod
    def test(self, fits: Fits) -> TestErrors:
        """Score each sample's fits, which have coefficients, on its test rows."""

    @abstractmethod
    def misfit(self, deviance: Floats) -> Floats:
        """−2 log-likelihood, which rises with the deviance."""

    @abstractmethod
    def estimates(self, fits: Fits) -> Floats:
        """The coefficients of [1 X] on the data's own scale, along the last axis."""

    @abstractmethod
    def linearised(self, model: Bools) -> "GaussianFitter":
        """The least-squares problem that matches the first sample's likelihood near this model."""

    @abstractmethod
    def loses_rank(self, source: Self) -> Bools:
        """Which samples alias a column that their source does not."""

    @abstractmethod
    def on(self, samples: Samples) -> Self:
        """The same problem on other samples, of which there are at most `batch_size`."""

    @abstractmethod
    def __getitem__(self, s: int) -> Self:
        """The fitter of one sample."""

    @property
    @abstractmethod
    def workload(self) -> Workload: ...

    @property
    def n(self) -> int:
        """The sample size in a criterion."""
        return self.samples.n_rows

    @property
    def saturated_rank(self) -> Ints:
        """For each sample, the rank at which a model passes through every row."""
        return self.samples.distinct

    @property
    def perfect_deviance(self) -> float:
        """A deviance this small is rounding noise, by which no model can be ranked."""
        return -float("inf")

    def local_optimum(self, penalty: Penalty, count: int, start: Bools | None = None) -> Bools:
        """A good model and its best neighbours, where the family can find them without fitting."""
        return self.candidates.smallest[None]

    def lightened(self) -> Self:
        """The same fitter, without any copy of the rows that only `loo` needs."""
        return self

    def batch_size(self, n_rows: int) -> int:
        """How many samples of so many rows stay in the processor's cache together."""
        return max(_BATCH_CELLS // (int(self.candidates.starts[-1] + 1) * n_rows), 1)

    def batches(self, keys: range, n_rows: int) -> Iterator[range]:
        step = self.batch_size(n_rows)
        for start in range(0, len(keys), step):
            self.tick()
            yield keys[start : start + step]

    def divided(
        self, splits: Sequence[Split], keys: range, *, with_replacement: bool = False
    ) -> Self:
        """The fitter of these splits' training rows."""
        return self.on(self.samples.divided(splits, keys, with_replacement=with_replacement))
