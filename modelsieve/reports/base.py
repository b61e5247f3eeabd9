"""What a kind's report module gets, and what it gives back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic

import polars as pl

from modelsieve.analyses.base import R, S

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Finished(Generic[S, R]):
    """A job that succeeded. `tables` are its outcome's, read from storage on first use."""

    spec: S
    result: R
    tables: Mapping[str, pl.DataFrame]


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
