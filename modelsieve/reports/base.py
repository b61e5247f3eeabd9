"""What a kind's report is made of."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Table:
    title: str
    build: Callable[[], pl.DataFrame]
    caption: str = ""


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
