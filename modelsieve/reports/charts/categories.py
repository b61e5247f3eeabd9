"""Charts with a row for each name, so that long labels stay level and readable."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from modelsieve import words
from modelsieve.reports.charts.frame import (
    Target,
    Values,
    canvas,
    floats,
    footnote,
    legend_label,
    message,
    note_cut,
    short,
    text_width,
)
from modelsieve.reports.charts.guides import reference as reference_line
from modelsieve.reports.charts.style import ACCENT, INK, PRIMARY, SMALL, color_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _rows(
    target: Target, labels: Sequence[object], xlabel: str, row_height: float, width: int = 40
) -> Axes:
    """Axes with the labels from top to bottom, at y = 0, 1, 2..."""
    axes = canvas(target, xlabel=xlabel, height=0.9 + row_height * max(len(labels), 2))
    axes.set_yticks(range(len(labels)), [short(label, width) for label in labels])
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.grid(False, axis="y")
    axes.spines["left"].set_visible(False)
    return axes


def bars(
    target: Target,
    labels: Sequence[object],
    values: Values | Mapping[str, Values],
    *,
    errors: Values | Mapping[str, Values] = None,
    highlight: Collection[object] = (),
    colors: Sequence[str] | None = None,
    percent: bool = False,
    ranked: bool = True,
    limit: int = 30,
    label_width: int = 40,
    xlabel: str = "",
) -> Axes:
    """A bar for each label, the largest in size first unless `ranked` is false.

    A mapping of `values` (and of `errors`, which are half-widths) gives a group of named bars
    for each label. `percent` writes shares from 0 to 1 as percentages.
    """
    groups: Mapping[Any, Values] = values if isinstance(values, Mapping) else {None: values}
    margins: Mapping[Any, Values] = errors if isinstance(errors, Mapping) else {None: errors}
    if not len(labels) or not groups:
        return message(target, "Nothing to draw.")
    lengths = floats(list(groups.values()))
    sizes = np.nan_to_num(np.abs(lengths)).sum(axis=0)
    order = np.argsort(-sizes, kind="stable") if ranked else np.arange(len(labels))
    order = order[: min(limit, max(120 // len(groups), 1))]
    shown = [labels[i] for i in order.tolist()]
    axes = _rows(target, shown, xlabel, 0.12 + 0.11 * len(groups), label_width)
    thickness = 0.72 / len(groups)
    write = words.percent if percent else words.number
    for position, name in enumerate(groups):
        y = np.arange(len(order)) + (position - (len(groups) - 1) / 2) * thickness
        length = lengths[position, order]
        fill = [ACCENT if label in highlight else color_of(position) for label in shown]
        fill = [colors[i] for i in order] if colors else fill
        axes.barh(y, np.nan_to_num(length), thickness, color=fill, label=legend_label(name))
        margin = np.zeros(len(order))
        if margins.get(name) is not None:
            margin = np.nan_to_num(floats(margins[name])[order])
            axes.hlines(y, length - margin, length + margin, color=INK, linewidth=1)
        if len(order) * len(groups) <= 48:
            for row, value, beyond in zip(y, length, margin, strict=True):
                _write_value(axes, row, value, beyond, write(value))
    axes.margins(x=0.12)
    if percent:
        axes.xaxis.set_major_formatter(_as_percent)
    if (lengths < 0).any():
        axes.axvline(0, color=INK, linewidth=0.8)
    note_cut(axes, len(order), len(labels), "largest" if ranked else "first")
    return axes


def _as_percent(share: float, _position: float) -> str:
    return f"{100 * share:g}%"


def _write_value(axes: Axes, row: float, value: float, beyond: float, text: str) -> None:
    side = -1 if value < 0 else 1
    axes.annotate(
        text,
        (np.nan_to_num(value) + side * beyond, row),
        xytext=(3 * side, 0),
        textcoords="offset points",
        ha="left" if side > 0 else "right",
        va="center_baseline",
        size=SMALL - 0.5,
        in_layout=False,
    )


def intervals(
    target: Target,
    labels: Sequence[object],
    estimates: Values,
    lower: Values,
    upper: Values,
    *,
    reference: float | None = None,
    highlight: Collection[object] = (),
    limit: int = 30,
    label_width: int = 40,
    xlabel: str = "",
) -> Axes:
    """A dot on a line for each label, in the order given, and a dashed line at `reference`."""
    if not len(labels):
        return message(target, "Nothing to draw.")
    shown = labels[:limit]
    axes = _rows(target, shown, xlabel, 0.24, label_width)
    y = np.arange(len(shown))
    colors = [ACCENT if label in highlight else PRIMARY for label in shown]
    axes.hlines(y, floats(lower)[:limit], floats(upper)[:limit], colors=colors, linewidth=1.7)
    axes.scatter(floats(estimates)[:limit], y, s=26, c=colors, zorder=3)
    reference_line(axes, x=reference)
    note_cut(axes, len(shown), len(labels))
    return axes


@dataclass(frozen=True)
class Box:
    """A box plot's numbers. `low` and `high` end the whiskers; `notch` bounds the median."""

    low: float
    q1: float
    median: float
    q3: float
    high: float
    notch: tuple[float, float] | None = None
    outliers: Values = ()

    @classmethod
    def of(cls, values: Values) -> Box:
        """Tukey's box, with McGill's notch."""
        data = floats(values)
        data = data[np.isfinite(data)]
        if not data.size:
            return cls(math.nan, math.nan, math.nan, math.nan, math.nan)
        q1, median, q3 = np.quantile(data, [0.25, 0.5, 0.75])
        inside = (data >= q1 - 1.5 * (q3 - q1)) & (data <= q3 + 1.5 * (q3 - q1))
        half = 1.58 * (q3 - q1) / math.sqrt(data.size)
        low, high = min(data[inside].min(), q1), max(data[inside].max(), q3)
        return cls(low, q1, median, q3, high, (median - half, median + half), data[~inside])


def boxes(
    target: Target,
    labels: Sequence[object],
    summaries: Sequence[Box],
    *,
    limit: int = 30,
    xlabel: str = "",
) -> Axes:
    """Box plots on one scale. For columns in different units, draw one in each of `panels`."""
    if not len(labels):
        return message(target, "Nothing to draw.")
    axes = _rows(target, labels[:limit], xlabel, 0.36)
    for row, box in enumerate(summaries[:limit]):
        left, right = box.notch or (box.median, box.median)
        waist = 0.14 if box.notch else 0.28
        x = floats([box.q1, left, box.median, right, box.q3])
        half = np.array([0.28, 0.28, waist, 0.28, 0.28])
        outline = [*x, *x[::-1]], [*(row - half), *(row + half)]
        axes.fill(*outline, facecolor="#cce3f0", edgecolor=PRIMARY, linewidth=1)
        whiskers = floats([box.low, box.q1, None, box.q3, box.high])
        axes.plot(whiskers, [row] * 5, color=PRIMARY, linewidth=1)
        axes.plot([x[2]] * 2, [row - waist, row + waist], color=ACCENT, solid_capstyle="butt")
        far = np.unique(floats(box.outliers))
        far = far[np.linspace(0, far.size - 1, min(far.size, 100), dtype=int)]
        axes.plot(far, [row] * far.size, "o", ms=3, mew=0, color=PRIMARY, alpha=0.55)
    note_cut(axes, min(limit, len(labels)), len(labels))
    return axes


def heatmap(
    target: Target,
    matrix: Values,
    rows: Sequence[object],
    columns: Sequence[object],
    *,
    limits: tuple[float, float] | None = None,
    percent: bool = False,
    name: str = "",
) -> Axes:
    """A matrix of any size. `limits` of the colour scale are (-1, 1) for correlations.

    Values are written in the cells while they fit. Past 50 rows or columns only some are labelled.
    """
    if not len(rows) or not len(columns):
        return message(target, "Nothing to draw.")
    values = floats(matrix)
    known = np.nan_to_num(values)
    reach = float(np.abs(known).max()) or 1.0
    low, high = limits or (-reach if known.min() < 0 else 0, reach)
    row_step, column_step = (math.ceil(len(labels) / 50) for labels in (rows, columns))
    across = [short(label, 24) for label in columns[::column_step]]
    longest = max(map(text_width, across))
    level = longest * len(across) <= 60
    height = min(0.9 + 0.32 * len(rows), 5.6) + (0 if level else 0.06 * longest)
    axes = canvas(target, height=max(height, 2))
    image = axes.imshow(
        values,
        cmap="RdBu_r" if low < 0 else "Blues",
        vmin=low,
        vmax=high,
        aspect="auto",
        interpolation="none" if max(values.shape) <= 500 else "auto",
    )
    size = SMALL if max(len(rows), len(columns)) <= 30 else 6.5
    down = [short(label, 28) for label in rows[::row_step]]
    axes.set_yticks(range(0, len(rows), row_step), down, size=size)
    axes.set_xticks(range(0, len(columns), column_step), across, size=size)
    axes.tick_params(axis="x", rotation=0 if level else 90)
    axes.grid(False)
    axes.spines[:].set_visible(False)
    write = words.percent if percent else (lambda v: f"{v:.2f}") if reach <= 10 else words.number
    if len(columns) <= 12 and len(rows) <= 20:
        for (row, column), value in np.ndenumerate(values):
            dark = abs(value) > 0.6 * max(high, -low)
            axes.text(
                column,
                row,
                write(value).replace("-", "−") if np.isfinite(value) else "",
                ha="center",
                va="center_baseline",
                size=SMALL - 1,
                color="white" if dark else INK,
                in_layout=False,
            )
    if max(row_step, column_step) > 1:
        footnote(axes, f"All {len(rows):,} by {len(columns):,} are drawn, and some are labelled.")
    scale = axes.figure.colorbar(image, ax=axes, label=short(name), fraction=0.04, pad=0.02)
    scale.ax.spines[:].set_visible(False)
    if percent:
        scale.ax.yaxis.set_major_formatter(_as_percent)
    return axes
