"""This module defines what a kind of job must provide."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, TypeVar

import polars as pl
from numpy.typing import NDArray

from modelsieve.reports.base import Report
from modelsieve.schemas.base import Predictions, PredictOptions, Result, Spec
from modelsieve.schemas.limits import Limits
from modelsieve.stats.kernel import Progress

S = TypeVar("S", bound=Spec)
R = TypeVar("R", bound=Result)

Arrays = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class Cost:
    """A Cost is an estimate for one core. `queue` sends even a quick job to the workers."""

    seconds: float
    bytes: float
    queue: bool = False


@dataclass(frozen=True)
class Model:
    """A Model holds what `predict` needs, as JSON and arrays. Later releases must read it."""

    values: Mapping[str, Any]
    arrays: Arrays = field(default_factory=dict)

    def arrays_under(self, prefix: str) -> Arrays:
        """Return the arrays whose names start with a prefix, named without it."""
        return {k.removeprefix(prefix): v for k, v in self.arrays.items() if k.startswith(prefix)}


@dataclass(frozen=True)
class Outcome(Generic[R]):
    """An Outcome is everything that a job leaves behind, so nothing later needs the dataset.

    `tables` are those too long for the result (per row, per replicate). One whose name starts
    with an underscore only feeds charts, and is not offered for download. `settled` has the
    spec's fields whose `auto` only the run could decide.
    """

    result: R
    warnings: list[str] = field(default_factory=list)
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    model: Model | None = None
    settled: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Replicated(Generic[R]):
    """A Replicated is a run whose `count` replicates any worker can draw, in any order.

    `draw` returns arrays for a range of replicates, and `summarise` gets them joined in
    order along their first axis. Replicate i must not depend on the range it is in.
    """

    count: int
    draw: Callable[[range, Progress], Arrays]
    summarise: Callable[[Arrays], Outcome[R]]

    def __call__(self, progress: Progress) -> Outcome[R]:
        return self.summarise(self.draw(range(self.count), progress))

    def finish(self, draws: Arrays, progress: Progress) -> Outcome[R]:
        return self.summarise(draws)


@dataclass(frozen=True)
class CrossValidated(Generic[R]):
    """A CrossValidated is a run whose `count` folds any worker can draw, as replicates are.

    `run` does the rest of the job. It is given a function that returns the draws of all the folds,
    which draws them there and then unless workers already have.
    """

    count: int
    draw: Callable[[range, Progress], Arrays]
    run: Callable[[Callable[[Progress], Arrays], Progress], Outcome[R]]

    def __call__(self, progress: Progress) -> Outcome[R]:
        return self.run(partial(self.draw, range(self.count)), progress)

    def finish(self, draws: Arrays, progress: Progress) -> Outcome[R]:
        return self.run(lambda _: draws, progress)


@dataclass(frozen=True)
class Prepared(Generic[S, R]):
    """A Prepared is a job that is ready to run.

    Its `spec` has every default filled in, and every column spelled as the table spells it.
    Preparing that spec again, as a worker does, gives the same job.
    """

    spec: S
    cost: Cost
    run: Callable[[Progress], Outcome[R]]


@dataclass(frozen=True)
class Finished(Generic[S, R]):
    """A Finished is a job that succeeded. Its `tables` are read from storage on first use."""

    spec: S
    result: R
    tables: Mapping[str, pl.DataFrame]


@dataclass(frozen=True)
class Kind(Generic[S, R]):
    """A Kind ties a spec to its work and its report. A spec with no dataset gets an empty table.

    `prepare` raises `InputError` for whatever can be known at submission. `example` runs as it
    stands on a bundled dataset. `for_groups` decides on a whole table whatever its groups' jobs
    must share, given the column that groups it.
    """

    spec: type[S]
    result: type[R]
    example: Mapping[str, Any]
    prepare: Callable[[S, pl.DataFrame, Limits], Prepared[S, R]]
    report: Callable[[Finished[S, R]], Report]
    predict: Callable[[Model, pl.DataFrame, PredictOptions], Predictions] | None = None
    for_groups: Callable[[S, pl.DataFrame, str, Limits], S] | None = None
