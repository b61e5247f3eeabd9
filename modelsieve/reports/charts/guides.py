"""Lines, ranges and marks that help to read a chart."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from modelsieve.reports.charts.axes import legend_label, short
from modelsieve.reports.charts.style import ACCENT, MUTED, SMALL

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DASHED: dict[str, Any] = {"linewidth": 1, "linestyle": (0, (4, 3))}


def reference(
    axes: Axes, *, x: Any = None, y: Any = None, name: str | None = None, color: str = MUTED
) -> None:
    """Draw a dashed line across the chart, at a threshold or at zero."""
    if x is not None:
        axes.axvline(x, color=color, label=legend_label(name), **_DASHED)
    if y is not None:
        axes.axhline(y, color=color, label=legend_label(name), **_DASHED)


def diagonal(axes: Axes, *, name: str | None = None) -> None:
    """Draw the line y = x over what is already there."""
    middle = sum(axes.get_xlim()) / 2
    axes.axline((middle, middle), slope=1, color=MUTED, label=legend_label(name), **_DASHED)


def span(
    axes: Axes, lower: Any, upper: Any, *, name: str | None = None, color: str = ACCENT
) -> None:
    """Shade a range of x. None stands for the chart's edge."""
    left, right = axes.get_xlim()
    lower, upper = left if lower is None else lower, right if upper is None else upper
    axes.axvspan(lower, upper, color=color, alpha=0.14, lw=0, zorder=0, label=legend_label(name))


def mark(
    axes: Axes, x: Any, y: Any, text: str = "", *, name: str | None = None, color: str = ACCENT
) -> None:
    """Ring one point, such as a winner or an outlier. `text` stands beside it."""
    label = legend_label(name)
    (ring,) = axes.plot([x], [y], "o", ms=8, mfc="none", mec=color, mew=1.5, label=label)
    if text:
        left, right = axes.get_xlim()
        side = -1 if np.ravel(ring.get_xydata())[0] > (left + right) / 2 else 1
        axes.annotate(
            short(text, 22),
            (x, y),
            xytext=(7 * side, 0),
            textcoords="offset points",
            ha="left" if side > 0 else "right",
            va="center",
            size=SMALL,
        )
