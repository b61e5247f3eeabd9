"""What a kind of response supplies, so that no kind of job need ask which one it has.

A folder has two modules. `family` holds the likelihood, a `Family` that works on arrays. `response`
holds a `Response`, named `RESPONSE`, which joins that likelihood to a table and to a reader.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, NoReturn, Self

import numpy as np

from modelsieve.errors import InputError
from modelsieve.responses.wording import Wording
from modelsieve.schemas.base import PredictOptions
from modelsieve.schemas.fit import Fit
from modelsieve.schemas.terms import Event, Log, label
from modelsieve.stats.families.family import Family
from modelsieve.stats.families.links import LINKS
from modelsieve.stats.kernel import Bools, Floats
from modelsieve.tables.cells import Cells, level_name
from modelsieve.tables.columns import require_numeric


@dataclass(frozen=True)
class FittedRows:
    """A fit row by row, as a response's own diagnostics read it.

    `weights` are the caller's own, and `pearson` has the Pearson residuals.
    """

    family: Family
    y: Floats
    eta: Floats
    weights: Floats | None
    trials: Floats | None
    pearson: Floats
    leverage: Floats
    df: int


class Coefficients(NamedTuple):
    """A stored model's η is ([1 x] − `centre`)·`values`, whose covariance is `root`·`root`ᵀ."""

    centre: Floats
    values: Floats
    root: Floats


@dataclass(frozen=True)
class Response(ABC):
    """A Response is one kind of response, bound to the columns that a spec names for it.

    `column` is the response itself, or its duration if it has a `status`. It `is_bounded` if a
    search left its family to `auto`: predictions are then means that keep within the data.
    """

    family: Family
    column: str
    log: bool = False
    event: Event | None = None
    trials: str | None = None
    exposure: str | None = None
    status: str | None = None
    is_bounded: bool = False

    family_type: ClassVar[type[Family]]
    title: ClassVar[str]
    """What stands before "model" or "family" in a sentence."""
    takes: ClassVar[frozenset[str]] = frozenset()
    """Which it takes of `log`, `event`, `trials` and `status`. One that takes a status needs it."""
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
        names = self.column, self.status, self.trials, self.exposure
        return [name for name in names if name is not None]

    @property
    def is_numeric(self) -> bool:
        """Whether `column` is read as numbers, and not as labels."""
        return True

    def settled(self, cells: Cells) -> Self:
        """Fill in whatever the usable rows decide, such as the `event`, or refuse the column."""
        require_numeric(cells.columns[self.column].alias(self.column), "response")
        return self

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
        return self.family.has_mean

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

    def by_row(self, rows: FittedRows) -> dict[str, Floats]:
        """Return its own columns of the table of a fit's rows."""
        return {}

    def figures(self, fit: Fit) -> dict[str, float | None]:
        """Return its own lines of the table that sums up a fit."""
        return {}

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
    ) -> dict[str, Floats]:
        """Return what a model must keep beside its coefficients. `x` gives the rows' columns."""
        return {}

    def completed(
        self, coefficients: Coefficients, stored: Mapping[str, Floats], options: PredictOptions
    ) -> tuple[Coefficients, list[str]]:
        """Return the coefficients to predict by, given what was `stored`, with any warnings."""
        if options.horizon is not None:
            raise InputError(f"horizon: a {self.model_name} has none. Leave it out.")
        return coefficients, []

    def predicted(self, eta: Floats) -> Floats:
        """Return the prediction at each η, which is infinite where it is too large to hold."""
        return np.asarray(LINKS[self.family.link].mean(eta))


def refuse_any(cells: Cells, field: str, name: str, wrong: Bools, problem: str) -> None:
    """Refuse the first of a numeric column's cells that is `wrong`, if any is."""
    if wrong.any():
        at = int(wrong.argmax())
        refuse(field, name, cells.numbers(name)[at], cells.rows[at], problem)


def refuse(field: str, name: str, value: float, row: int, problem: str) -> NoReturn:
    raise InputError(
        f"{field}: column {name!r} holds {level_name(value)} in row {row + 1}, {problem}"
    )
