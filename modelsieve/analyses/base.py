"""What a kind of job must provide."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import polars as pl
from numpy.typing import NDArray

from modelsieve.schemas.base import Predictions, Result, Spec
from modelsieve.schemas.limits import Limits
from modelsieve.stats.kernel import Progress

S = TypeVar("S", bound=Spec)
R = TypeVar("R", bound=Result)

Arrays = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class Cost:
    """An estimate for one core. `queue` sends even a quick job to the workers."""

    seconds: float
    bytes: float
    queue: bool = False


@dataclass(frozen=True)
class Model:
    """What `predict` needs: JSON values and numeric arrays. Later releases must still read it."""

    values: Mapping[str, Any]
    arrays: Arrays = field(default_factory=dict)


@dataclass(frozen=True)
class Outcome(Generic[R]):
    """Everything that a job leaves behind, so that nothing later needs the dataset.

    `tables` are those too long for the result (per row, per replicate). One whose name starts
    with an underscore only feeds charts, and is not offered for download.
    """

    result: R
    warnings: list[str] = field(default_factory=list)
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    model: Model | None = None


@dataclass(frozen=True)
class Replicated(Generic[S, R]):
    """A run whose replicates any worker can draw, in any order.

    `draw` returns numeric arrays with one leading entry per replicate of the range, and
    `summarise` gets them joined in order. Replicate i must not depend on the range it is in.
    """

    count: Callable[[S], int]
    draw: Callable[[S, pl.DataFrame, range, Progress], Arrays]
    summarise: Callable[[S, pl.DataFrame, Arrays], Outcome[R]]

    def __call__(self, spec: S, table: pl.DataFrame, progress: Progress) -> Outcome[R]:
        draws = self.draw(spec, table, range(self.count(spec)), progress)
        return self.summarise(spec, table, draws)


@dataclass(frozen=True)
class Analysis(Generic[S, R]):
    """A kind of job. A spec with no dataset gets an empty table.

    `check` raises `InputError` for whatever can be known at submission, and returns the spec
    with every default filled in and every column spelled as the table spells it. `cost` and
    `run` get that spec. `example` runs as it stands on a bundled dataset.
    """

    spec: type[S]
    result: type[R]
    example: Mapping[str, Any]
    check: Callable[[S, pl.DataFrame, Limits], S]
    cost: Callable[[S, pl.DataFrame], Cost]
    run: Callable[[S, pl.DataFrame, Progress], Outcome[R]]
    predict: Callable[[Model, pl.DataFrame], Predictions] | None = None
