"""Charts that show a matrix as colours."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from modelsieve import words
from modelsieve.reports.charts.axes import Target, Values, canvas, floats, legend_label, message
from modelsieve.reports.charts.style import AXIS, CELL, INK, SMALL
from modelsieve.reports.charts.ticks import name_ticks

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.image import AxesImage

_MOST_WRITTEN_ROWS, _MOST_WRITTEN_COLUMNS = 20, 12


def heatmap(
    target: Target,
    matrix: Values,
    rows: Sequence[object],
    columns: Sequence[object],
    *,
    limits: tuple[float, float] | None = None,
    percent: bool = False,
) -> Axes:
    """Draw a matrix of any size, with its values written in the cells while they fit.

    `limits` are the ends of the colour scale, such as (-1, 1) for correlations.
    """
    if not len(rows) or not len(columns):
        return message(target, "Nothing to draw.")
    values = floats(matrix)
    known = np.nan_to_num(values)
    reach = float(np.abs(known).max()) or 1.0
    low, high = limits or (-reach if known.min() < 0 else 0, reach)
    axes = canvas(target, height=min(0.7 + 0.3 * len(rows), 5.6))
    image = axes.imshow(
        values,
        cmap="RdBu_r" if low < 0 else "Blues",
        vmin=low,
        vmax=high,
        aspect="auto",
        interpolation="none" if max(values.shape) <= 500 else "auto",
    )
    name_ticks(axes.yaxis, rows)
    name_ticks(axes.xaxis, columns)
    write: Callable[[float], str] = words.percent if percent else words.number
    color_key(axes, image, write)
    if not percent and reach <= 10:
        write = "{:z.2f}".format
    if len(rows) <= _MOST_WRITTEN_ROWS and len(columns) <= _MOST_WRITTEN_COLUMNS:
        for (row, column), value in np.ndenumerate(values):
            axes.text(
                column,
                row,
                write(value).replace("-", "−") if np.isfinite(value) else "",
                ha="center",
                va="center_baseline",
                size=SMALL,
                color="white" if abs(value) > 0.6 * max(high, -low) else INK,
                gid=CELL,
            )
    return axes


def color_key(axes: Axes, image: AxesImage, write: Callable[[float], str] = words.number) -> None:
    """Put five of an image's colours in the legend."""
    for value in np.linspace(*image.get_clim(), 5).tolist():
        label = legend_label(write(value).replace("-", "−"))
        axes.fill([], [], facecolor=image.to_rgba(value), edgecolor=AXIS, lw=0.5, label=label)
