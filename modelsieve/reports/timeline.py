"""An axis of periods, which may be numbers, dates or text."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import polars as pl

from modelsieve.reports import charts

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def label_periods(axes: Axes, positions: pl.Series, periods: pl.Series, letters: int = 80) -> None:
    """Name as many positions as fit in a line of `letters`, evenly back from the last."""
    width = len(charts.short(periods[-1], 20)) + 4
    every = math.ceil(len(positions) / max(letters // width, 2))
    labels = [charts.short(period, 20) for period in periods[::-every]]
    axes.set_xticks(positions[::-every].to_list(), labels)
