"""Charts with a number or a date on each axis."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from modelsieve.reports.charts.axes import (
    Target,
    Values,
    canvas,
    floats,
    footnote,
    legend_label,
    note_cut,
)
from modelsieve.reports.charts.guides import mark
from modelsieve.reports.charts.style import MARKERS, MUTED, PALETTE, PRIMARY, color_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_POINTS = 1_500
"""Past this many, points that fall on the same spot are drawn once."""


def line(
    target: Target,
    x: Values,
    y: Values,
    *,
    lower: Values = None,
    upper: Values = None,
    name: str | None = None,
    color: str = PRIMARY,
    marker: str | None = None,
    dashed: bool = False,
    xlabel: str = "",
    ylabel: str = "",
    log_x: bool = False,
) -> Axes:
    """Draw one line, in a band from `lower` to `upper`. `x` may hold numbers, dates or text."""
    axes = canvas(target, xlabel=xlabel, ylabel=ylabel)
    x, y = np.asarray(x), floats(y)
    if log_x:
        axes.set_xscale("log")
    elif x.dtype.kind in "iuOU" and not (x.size and hasattr(x[0], "year")):
        from matplotlib.ticker import MaxNLocator

        axes.xaxis.set_major_locator(
            MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)
        )
    if lower is not None and upper is not None:
        lower, upper = floats(lower), floats(upper)
        if x.size == 1:
            axes.vlines(x, lower, upper, color=color, alpha=0.35, linewidth=5)
        else:
            every = slice(None, None, x.size // MOST_POINTS + 1)
            axes.fill_between(x[every], lower[every], upper[every], color=color, alpha=0.16, lw=0)
    marker = marker or ("o" if x.size == 1 else None)
    axes.plot(
        x, y, color=color, marker=marker, ls="--" if dashed else "-", label=legend_label(name)
    )
    return axes


def lines(
    target: Target,
    x: Values,
    series: Mapping[str, Values],
    *,
    bands: Mapping[str, tuple[Values, Values]] | None = None,
    xlabel: str = "",
    ylabel: str = "",
    log_x: bool = False,
) -> Axes:
    """Draw up to ten named lines over one `x`.

    Short ones get markers, which survive a grey print.
    """
    axes = canvas(target, xlabel=xlabel, ylabel=ylabel)
    for position, (name, y) in enumerate(islice(series.items(), len(PALETTE))):
        lower, upper = (bands or {}).get(name, (None, None))
        line(
            axes,
            x,
            y,
            lower=lower,
            upper=upper,
            name=name,
            color=color_of(position),
            marker=MARKERS[position] if len(x) <= 30 else None,
            log_x=log_x,
        )
    note_cut(axes, len(PALETTE), len(series))
    return axes


def curves(
    target: Target,
    x: Values,
    rows: Values,
    *,
    name: str | None = None,
    color: str = MUTED,
    limit: int = 100,
    xlabel: str = "",
    ylabel: str = "",
) -> Axes:
    """Draw a faint line for each row of a matrix, or for `limit` evenly spaced rows."""
    from matplotlib.collections import LineCollection

    axes = canvas(target, xlabel=xlabel, ylabel=ylabel)
    x, rows = floats(x), np.asarray(rows)
    shown = floats(rows[np.linspace(0, len(rows) - 1, min(limit, len(rows)), dtype=int)])
    paths = [np.column_stack([x, row])[np.isfinite(row)] for row in shown]
    bundle = LineCollection(paths, color=color, alpha=0.35, lw=0.7, label=legend_label(name))
    bundle.set_rasterized(shown.size > 10 * MOST_POINTS)
    axes.add_collection(bundle)
    axes.autoscale_view()
    if len(shown) < len(rows):
        footnote(axes, f"{len(shown)} of {len(rows):,} curves are shown.")
    return axes


def _one_per_cell(x: NDArray[Any], y: NDArray[Any]) -> tuple[NDArray[Any], ...]:
    """Return the mean point of each occupied cell of a fine grid, and its count.

    So no outlier is lost, as it would be in a sample.
    """
    across, down = 170, 90  # A cell is a little smaller than a dot.

    def cells(values: NDArray[Any], count: int) -> NDArray[np.intp]:
        found = (values - values.min()) / (np.ptp(values) or 1) * (count - 1)
        return np.asarray(found, dtype=np.intp)

    cell = cells(x, across) * down + cells(y, down)
    counts = np.bincount(cell)
    occupied = np.flatnonzero(counts)
    means = (np.bincount(cell, values)[occupied] / counts[occupied] for values in (x, y))
    return *means, counts[occupied]


def scatter(
    target: Target,
    x: Values,
    y: Values,
    *,
    notable: Mapping[int, str] | None = None,
    name: str | None = None,
    color: str = PRIMARY,
    xlabel: str = "",
    ylabel: str = "",
) -> Axes:
    """Draw any number of points, darker where they crowd. `notable` labels some, by position."""
    from matplotlib.colors import to_rgb

    axes = canvas(target, xlabel=xlabel, ylabel=ylabel)
    x, y = floats(x), floats(y)
    drawn = np.isfinite(x) & np.isfinite(y)
    across, down, label = x[drawn], y[drawn], legend_label(name)
    if across.size <= MOST_POINTS:
        size, alpha = (5, 0.8) if across.size <= 100 else (3.4, 0.45)
        (points,) = axes.plot(across, down, "o", ms=size, mew=0, color=color, alpha=alpha)
        points.set(label=label, rasterized=across.size * len(axes.figure.axes) > MOST_POINTS)
    else:
        across, down, counts = _one_per_cell(across, down)
        shades = 6
        shade_of = np.ceil(np.log(counts) / np.log(max(counts.max(), 8)) * (shades - 1))
        for shade in range(shades):
            chosen = shade_of == shade
            # From a tint of the colour for one point to a shade of it for the fullest cell.
            tone = [np.interp(shade, [0, 3, 5], [0.5 + c / 2, c, c / 2]) for c in to_rgb(color)]
            (points,) = axes.plot(across[chosen], down[chosen], "o", ms=4, mew=0, color=tone)
            points.set(rasterized=True, label=label if shade == 3 else None)
    for position, text in (notable or {}).items():
        if drawn[position]:
            mark(axes, x[position], y[position], text)
    return axes


def histogram(
    target: Target,
    edges: Values,
    heights: Values,
    *,
    name: str | None = None,
    color: str = PRIMARY,
    xlabel: str = "",
    ylabel: str = "",
) -> Axes:
    """Draw bins that are already counted. `edges` has one more entry than `heights`."""
    axes = canvas(target, xlabel=xlabel, ylabel=ylabel)
    axes.stairs(floats(heights), edges, fill=True, color=color, alpha=0.6, label=legend_label(name))
    return axes
