"""What a kind's report is made of."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeVar

import polars as pl
from pydantic import BaseModel

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Form = Literal["aligned", "figure", "count", "percent", "p"]
"""How numbers are written: to the column's shared decimals, each to its own significant figures,
with a comma for thousands, as a share in percent, or as a p-value."""


@dataclass(frozen=True)
class Column:
    """A Column holds the heading and format under which a reader meets a column.

    Its `meaning` goes in the key under the table. `names` are words for the codes in its cells.
    Neighbours of one `group` stand under that heading. The columns named in `beneath` are set small
    inside its cells, two of them as a range. Columns of one `scale` get the same decimals.
    """

    heading: str
    meaning: str = ""
    form: Form = "aligned"
    names: Mapping[str, str] = field(default_factory=dict)
    group: str = ""
    beneath: Sequence[str] = ()
    scale: str = ""


class View(NamedTuple):
    """A View holds a table rearranged for the page, and the wording of its new columns."""

    frame: pl.DataFrame
    columns: Mapping[str, Column] = {}


@dataclass(frozen=True)
class Table:
    """A Table holds the function that builds a table, and says how the page shows it.

    A download has every column of `build`, under its own name. On the page, columns are worded by
    `columns`, or else by the shared vocabulary. A `verbatim` table skips that vocabulary, since the
    user named its columns. `view` rearranges the table, and `shown` picks and orders the columns
    that exist. A `detail` is folded away at the end.
    """

    title: str
    build: Callable[[], pl.DataFrame]
    caption: str = ""
    columns: Mapping[str, Column] = field(default_factory=dict)
    shown: Sequence[str] | None = None
    view: Callable[[pl.DataFrame], View] = View
    verbatim: bool = False
    detail: bool = False


@dataclass(frozen=True)
class Chart:
    """A Chart holds the function that draws it on an empty figure."""

    title: str
    draw: Callable[["Figure"], object]
    caption: str = ""
    detail: bool = False


Part = TypeVar("Part", Table, Chart)


def folded(parts: Mapping[str, Part], but: Collection[str] = ()) -> dict[str, Part]:
    """Return another kind's tables or charts as details, except those named in `but`."""
    return {
        name: part if name in but else replace(part, detail=True) for name, part in parts.items()
    }


class Headline(str):
    """A Headline marks the sentence that answers the question, where that is not the first."""


@dataclass(frozen=True)
class Report:
    """A Report holds a job's sentences, tables and charts, as functions that make them.

    One is made as every job ends, to list its names, so all work waits inside the functions. The
    first table holds the answer. `rows` says how much data it rests on. `formula` gives a
    regression's model, as a spec would take it. Where a chart shows only some of a panel's units,
    `unit_charts` makes it anew for those named.
    """

    title: str
    answer: Callable[[], list[str]]
    tables: Mapping[str, Table]
    charts: Mapping[str, Chart]
    rows: str = ""
    formula: Callable[[], str] = str
    unit_charts: Callable[[Sequence[str]], Mapping[str, Chart]] | None = None

    def summary(self) -> list[str]:
        """Return the answer, and then the formula unless it would drown the answer."""
        formula = self.formula()
        return self.answer() + [f"As a formula: {formula}"] * (0 < len(formula) <= 1_000)


@dataclass(frozen=True)
class Provenance:
    """A Provenance holds what a saved report says of where it came from."""

    spec: BaseModel
    warnings: Sequence[str] = ()
    dataset_name: str | None = None
    dataset_notes: Sequence[str] = ()
    job_id: str | None = None
    finished_at: datetime | None = None
    group: str | None = None
    """For one group of a batch, which rows it has."""
