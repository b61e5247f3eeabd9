"""What a kind's report is made of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import polars as pl

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Table:
    """A download has every column, under its own name. The rest is for the page.

    `headings` word columns for a reader, `shown` picks and orders those that exist, and a table
    of up to `most_rows` is not cut.
    """

    title: str
    build: Callable[[], pl.DataFrame]
    caption: str = ""
    headings: Mapping[str, str] = field(default_factory=dict)
    shown: Sequence[str] | None = None
    most_rows: int | None = None


@dataclass(frozen=True)
class Chart:
    title: str
    draw: Callable[["Figure"], object]
    caption: str = ""


@dataclass(frozen=True)
class Report:
    """A plan, made as every job ends to list its names: the work waits inside the callables."""

    title: str
    answer: Callable[[], list[str]]
    tables: Mapping[str, Table]
    charts: Mapping[str, Chart]
