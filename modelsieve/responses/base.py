"""What a kind of response supplies, so that no kind of job need ask which one it has.

A folder has two modules. `family` holds the likelihood, a `Family` that works on arrays. `response`
holds a `Response`, named `RESPONSE`, which joins that likelihood to a table and to a reader.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, NoReturn, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from modelsieve.errors import InputError
from modelsieve.responses.wording import Wording
from modelsieve.schemas.base import PredictOptions
from modelsieve.schemas.fit import Accuracy, Coefficient, Estimated, Fit
from modelsieve.schemas.terms import Event, Log, label
from modelsieve.stats.families.family import Family
from modelsieve.stats.kernel import Bools, Floats
from modelsieve.tables.cells import Cells, level_name
from modelsieve.tables.columns import require_numeric


@dataclass(frozen=True)
class FittedRows:
    """A fit row by row, as a response's own diagnostics read it.

    `weights` are the caller's own, and `pearson` has the Pearson residuals. `x` gives the columns
    that are not aliased, and `terms` each one's label. `own` has the estimates of the family's own
    parameters where every column is 0. The rows are `independent` unless they are related or were
    sampled unequally.
    """

    family: Family
    y: Floats
    eta: Floats
    weights: Floats | None
    trials: Floats | None
    pearson: Floats
    leverage: Floats
    df: int
    x: Callable[[], Floats]
    terms: Sequence[str]
    independent: bool
    own: Sequence[Estimated] = ()


Chances = Callable[[Floats], Floats]
Stored = Mapping[str, NDArray[Any]]


class NewRows(NamedTuple):
    """NewRows are rows to predict, by a model whose family has no mean.

    `variance` gives that of each line's η less the η of some point among the model's columns: one
    point, or one for each line. `read` gives a column of the rows' table by its name.
    """

    eta: Floats
    variance: Callable[[Floats], Floats]
    read: Callable[[str], pl.Series]


class Answer(NamedTuple):
    """An Answer has the columns of some rows' `Predictions` by name, and any warnings."""

    columns: Mapping[str, NDArray[Any]]
    probabilities: Mapping[str, Floats] = {}
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class Response(ABC):
    """A Response is one kind of response, bound to the columns that a spec names for it.

    `column` is the response itself, or its duration if it has a `status`. `classes` are its values
    in their order, if it is a rating or a class. It `is_bounded` if a
    search left its family to `auto`: predictions are then means that keep within the data.
    """

    family: Family
    column: str
    log: bool = False
    event: Event | None = None
    trials: str | None = None
    exposure: str | None = None
    status: str | None = None
    start: str | None = None
    strata: tuple[str, ...] = ()
    classes: tuple[Event, ...] = ()
    is_bounded: bool = False

    family_type: ClassVar[type[Family]]
    title: ClassVar[str]
    """What stands before "model" or "family" in a sentence."""
    takes: ClassVar[frozenset[str]] = frozenset()
    """Which it takes of `log`, `event`, `trials`, `status` and `strata`. One that takes a status
    needs it, and one that takes strata reads `absorb` as those."""
    lacks: ClassVar[frozenset[str]] = frozenset()
    """The kinds of job, and the fields of a spec, that other responses have and it does not."""
    noise_field: ClassVar[str | None] = None
    """The field of a simulation's design that says how noisy it is."""

    # Its targets, read from the table.

    @property
    def label(self) -> str:
        return label(Log(log=self.column)) if self.log else self.column

    @property
    def columns(self) -> list[str]:
        """All the table's columns that it reads."""
        names = self.column, self.status, self.start, self.trials, self.exposure, *self.strata
        return [name for name in names if name is not None]

    @property
    def is_numeric(self) -> bool:
        """Whether `column` is read as numbers, and not as labels."""
        return True

    def settled(self, cells: Cells) -> Self:
        """Fill in whatever the usable rows decide, such as the `event`, or refuse the column."""
        require_numeric(cells.columns[self.column].alias(self.column), "response")
        return self

    def on(self, cells: Cells, order: Sequence[str] | None) -> Self:
        """Return it with what these rows decide of its family, given any order of the labels."""
        return self

    @property
    def compared_classes(self) -> tuple[str, ...]:
        """The classes that each have a linear predictor of their own, if there are several."""
        return ()

    def check(self, cells: Cells) -> None:  # noqa: B027
        """Refuse the first cell that this kind of response cannot have."""

    def read(self, cells: Cells) -> Floats:
        """Return y, as its family takes it."""
        return np.array(cells.numbers(self.column), np.float64)

    @classmethod
    def suits(cls, y: Floats) -> bool:
        """Say whether `family: auto` may try it on these numbers."""
        return False

    # Its words.

    @property
    @abstractmethod
    def wording(self) -> Wording: ...

    def wording_of(self, line: int) -> Wording:
        """Word the effects on one of its linear predictors."""
        return self.wording

    @property
    def model_name(self) -> str:
        return f"{self.title} model"

    @property
    def modelled(self) -> str:
        """What it is a model of, as a report's first sentence says."""
        return self.label

    def at_level(self, eta: float) -> str:
        """Say what an η predicts, as "The expected count is 3.2"."""
        return self.wording.at_log_level(eta)

    # Its diagnostics.

    @property
    def has_shape(self) -> bool:
        """Whether single responses have a distribution that a fit could get wrong."""
        return self.family.has_mean and not self.family.is_quasi

    @property
    def may_be_saturated(self) -> bool:
        """Whether a fit may leave no degree of freedom, since its variance needs no estimate."""
        return False

    def diagnostics(self, rows: FittedRows) -> dict[str, Any]:
        """Return its own fields of a fit's `Diagnostics`."""
        return {}

    def results(self, rows: FittedRows) -> dict[str, Any]:
        """Return its own fields of a `Fit`."""
        return {}

    def intercepts(self, rows: FittedRows) -> list[Coefficient]:
        """Return any of its family's own parameters that count as coefficients."""
        return []

    def chances(self, y: Floats, eta: Floats, weights: Floats | None) -> Chances | None:
        """Return what takes η to each class's probability, given a fit, if it has classes."""
        return None

    def accuracy(self, y: Floats, eta: Floats, weights: Floats | None) -> dict[str, float]:
        """Return its own fields of an `Accuracy`, whether or not η was fitted to these rows."""
        return {}

    def tables(self, y: Floats, eta: Floats, weights: Floats | None) -> dict[str, pl.DataFrame]:
        """Return its own tables of how η goes with the responses."""
        return {}

    def by_row(self, rows: FittedRows) -> dict[str, Floats]:
        """Return its own columns of the table of a fit's rows."""
        return {}

    def figures(self, fit: Fit) -> dict[str, float | None]:
        """Return its own lines of the table that sums up a fit."""
        return {}

    def accuracy_phrase(self, accuracy: Accuracy) -> str | None:
        """Say what its own measure of accuracy means, after a subject such as "it"."""
        return None

    def quality(self, fit: Fit) -> list[str]:
        """Return its own sentences on how well a fit does."""
        return []

    def cautions(self, fit: Fit, rows: FittedRows) -> list[str]:
        """Return its own warnings about a fit."""
        return []

    def overdispersed(self, rows: FittedRows) -> Family:
        """Return the family that predicts where the responses vary more than this one allows."""
        return rows.family

    @property
    def overdispersion_remedy(self) -> str | None:
        """A sentence that says how to allow for that, if another family does."""
        return None

    # Its part of the stored model, and predictions from it.

    def stored(
        self, y: Floats, eta: Floats, weights: Floats | None, x: Callable[[], Floats]
    ) -> Stored:
        """Return what a model must keep beside its coefficients. `x` gives the rows' columns."""
        return {}

    def predict(self, rows: NewRows, stored: Stored, options: PredictOptions, z: float) -> Answer:
        """Predict, if its family has no mean. Intervals reach `z` standard errors of η."""
        raise NotImplementedError


def refuse_any(cells: Cells, field: str, name: str, wrong: Bools, problem: str) -> None:
    """Refuse the first of a numeric column's cells that is `wrong`, if any is."""
    if wrong.any():
        at = int(wrong.argmax())
        refuse(field, name, cells.numbers(name)[at], cells.rows[at], problem)


def refuse(field: str, name: str, value: float, row: int, problem: str) -> NoReturn:
    raise InputError(
        f"{field}: column {name!r} holds {level_name(value)} in row {row + 1}, {problem}"
    )
