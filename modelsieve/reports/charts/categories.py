"""Charts with a row for each name, so that long labels stay level and readable."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from modelsieve import words
from modelsieve.reports.charts.axes import (
    Target,
    Values,
    canvas,
    floats,
    legend_label,
    message,
    note_cut,
)
from modelsieve.reports.charts.guides import reference as reference_line
from modelsieve.reports.charts.style import ACCENT, INK, PRIMARY, SMALL, VALUE, color_of
from modelsieve.reports.charts.ticks import as_percent, name_ticks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BARS, _MOST_WRITTEN_VALUES, _MOST_OUTLIERS = 120, 48, 100


def rows(target: Target, labels: Sequence[object], xlabel: str, row_height: float) -> Axes:
    """Return axes with the labels from top to bottom, at y = 0, 1, 2..."""
    axes = canvas(target, xlabel=xlabel, height=0.6 + row_height * max(len(labels), 2))
    name_ticks(axes.yaxis, labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)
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
    xlabel: str = "",
) -> Axes:
    """Draw a bar for each label, the largest in size first unless `ranked` is false.

    A mapping of `values` (and of `errors`, which are half-widths) gives a group of named bars for
    each label. `percent` writes shares from 0 to 1 as percentages.
    """
    groups: Mapping[Any, Values] = values if isinstance(values, Mapping) else {None: values}
    margins: Mapping[Any, Values] = errors if isinstance(errors, Mapping) else {None: errors}
    if not len(labels) or not groups:
        return message(target, "Nothing to draw.")
    lengths = floats(list(groups.values()))
    sizes = np.nan_to_num(np.abs(lengths)).sum(axis=0)
    order = np.argsort(-sizes, kind="stable") if ranked else np.arange(len(labels))
    order = order[: min(limit, max(_MOST_BARS // len(groups), 1))]
    shown = [labels[i] for i in order.tolist()]
    axes = rows(target, shown, xlabel, 0.08 + 0.15 * len(groups))
    thickness = (0.72 if len(groups) == 1 else 0.82) / len(groups)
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
        if len(order) * len(groups) <= _MOST_WRITTEN_VALUES:
            for row, value, beyond in zip(y, length, margin, strict=True):
                _write_value(axes, row, value, beyond, write(value).replace("-", "−"))
    if percent:
        as_percent(axes.xaxis)
    if not sizes.any():
        axes.set_xlim(0, 1)
    if (lengths < 0).any():
        axes.axvline(0, color=INK, linewidth=0.8)
    note_cut(axes, len(order), len(labels), "largest" if ranked else "first")
    return axes


def _write_value(axes: Axes, row: float, value: float, beyond: float, text: str) -> None:
    """Write a bar's value past its end, and past an error bar that reaches `beyond` that."""
    side = -1 if value < 0 else 1
    axes.annotate(
        text,
        (np.nan_to_num(value) + side * beyond, row),
        xytext=(3 * side, 0),
        textcoords="offset points",
        ha="left" if side > 0 else "right",
        va="center_baseline",
        size=SMALL,
        gid=VALUE,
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
    xlabel: str = "",
) -> Axes:
    """Draw a dot on a line for each label, in order, and a dashed line at `reference`."""
    if not len(labels):
        return message(target, "Nothing to draw.")
    shown = labels[:limit]
    axes = rows(target, shown, xlabel, 0.24)
    y = np.arange(len(shown))
    colors = [ACCENT if label in highlight else PRIMARY for label in shown]
    axes.hlines(y, floats(lower)[:limit], floats(upper)[:limit], colors=colors, linewidth=1.7)
    axes.scatter(floats(estimates)[:limit], y, s=26, c=colors, zorder=3)
    reference_line(axes, x=reference)
    note_cut(axes, len(shown), len(labels))
    return axes


@dataclass(frozen=True)
class Box:
    """A Box holds a box plot's numbers.

    `low` and `high` end the whiskers, and `notch` bounds the median.
    """

    low: float
    q1: float
    median: float
    q3: float
    high: float
    notch: tuple[float, float] | None = None
    outliers: Values = ()

    @classmethod
    def of(cls, values: Values) -> Box:
        """Return Tukey's box of the values, with McGill's notch."""
        from matplotlib.cbook import boxplot_stats

        data = floats(values)
        (box,) = boxplot_stats(data[np.isfinite(data)])
        ends = box["whislo"], box["q1"], box["med"], box["q3"], box["whishi"]
        return cls(*ends, notch=(box["cilo"], box["cihi"]), outliers=box["fliers"])


def boxes(
    target: Target,
    labels: Sequence[object],
    summaries: Sequence[Box],
    *,
    limit: int = 30,
    xlabel: str = "",
) -> Axes:
    """Draw box plots on one scale. For columns in different units, use `panels`."""
    if not len(labels):
        return message(target, "Nothing to draw.")
    axes = rows(target, labels[:limit], xlabel, 0.36)
    for row, box in enumerate(summaries[:limit]):
        left, right = np.clip(floats(box.notch or (box.median,) * 2), box.q1, box.q3)
        waist = 0.14 if box.notch else 0.28
        x = floats([box.q1, left, box.median, right, box.q3])
        half = np.array([0.28, 0.28, waist, 0.28, 0.28])
        outline = [*x, *x[::-1]], [*(row - half), *(row + half)]
        axes.fill(*outline, facecolor="#cce3f0", edgecolor=PRIMARY, linewidth=1)
        whiskers = floats([box.low, box.q1, None, box.q3, box.high])
        axes.plot(whiskers, [row] * 5, color=PRIMARY, linewidth=1)
        axes.plot([x[2]] * 2, [row - waist, row + waist], color=ACCENT, solid_capstyle="butt")
        far = np.unique(floats(box.outliers))
        far = far[np.linspace(0, far.size - 1, min(far.size, _MOST_OUTLIERS), dtype=int)]
        axes.plot(far, [row] * far.size, "o", ms=3, mew=0, color=PRIMARY, alpha=0.55)
    note_cut(axes, min(limit, len(labels)), len(labels))
    return axes
