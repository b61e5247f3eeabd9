"""Axes to draw on, and the text around them."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from modelsieve.reports.charts.style import NOTE, WIDTH
from modelsieve.words import text_width

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Target: TypeAlias = "Figure | Axes"
Values: TypeAlias = Any
"""A list, an array or a polars series."""

_LONGEST_LABEL = 160


def floats(values: Values) -> NDArray[np.float64]:
    """Return the values as an array, with NaN for whatever cannot be drawn."""
    array = np.asarray(values, dtype=np.float64)
    return np.where(np.abs(array) < 1e300, array, np.nan)


def short(label: object, width: int = 36) -> str:
    """Return a label as one printable line of at most `width` letters.

    A long label loses its middle, since names often differ at the end.
    """
    text = " ".join("".join(c if c.isprintable() else " " for c in str(label)).split())
    if text_width(text) <= width:
        return text
    tail_width = width // 3
    head = sum(used < width - tail_width for used in accumulate(map(text_width, text)))
    tail = sum(used <= tail_width for used in accumulate(map(text_width, text[::-1])))
    return f"{text[:head]}…{text[len(text) - tail :]}"


def legend_label(name: str | None) -> str | None:
    # The space keeps matplotlib from hiding a name that starts with an underscore.
    return None if name is None else f" {short(name, 60)}"


def canvas(
    target: Target, *, xlabel: str = "", ylabel: str = "", height: float | None = None
) -> Axes:
    """Return the axes to draw on. `height`, in inches, applies only if they are made here."""
    from matplotlib.figure import Figure

    if isinstance(target, Figure):
        if height and not target.axes:
            target.set_figheight(height)
        target = target.axes[0] if target.axes else target.add_subplot()
    if xlabel:
        target.set_xlabel(short(xlabel, _LONGEST_LABEL))
    if ylabel:
        target.set_ylabel(short(ylabel, _LONGEST_LABEL))
    return target


def panels(
    figure: Figure,
    titles: Sequence[str],
    *,
    columns: int = 3,
    limit: int = 12,
    height: float = 1.9,
    sharex: bool = False,
    sharey: bool = False,
    xlabel: str = "",
    ylabel: str = "",
) -> list[Axes]:
    """Return small multiples, one for each of the first `limit` titles.

    There may be fewer panels than titles, so zip them with `strict=False`.
    """
    shown = titles[:limit]
    if not shown:
        message(figure, "Nothing to draw.")
        return []
    n_rows = math.ceil(len(shown) / columns)
    n_columns = math.ceil(len(shown) / n_rows)
    figure.set_size_inches(WIDTH, max(n_rows * height + 0.3, 2.8))
    made: list[Axes] = []
    for position, title in enumerate(shown):
        first = made[0] if made else None
        axes = figure.add_subplot(
            n_rows,
            n_columns,
            position + 1,
            sharex=first if sharex else None,
            sharey=first if sharey else None,
        )
        axes.set_title(short(title, _LONGEST_LABEL))
        made.append(canvas(axes, xlabel=xlabel, ylabel=ylabel))
    note_cut(figure, len(shown), len(titles))
    return made


def footnote(target: Target, text: str) -> None:
    """Put small print under the chart."""
    figure = target.get_figure(root=True)
    assert figure is not None
    figure.supxlabel(text)


def note_cut(target: Target, shown: int, total: int, which: str = "first") -> None:
    """Say under the chart how many of its items are shown, unless all are."""
    if shown < total:
        footnote(target, f"The {which} {shown} of {total:,} are shown.")


def message(target: Target, text: str) -> Axes:
    """Write a sentence in place of a chart that has nothing to show."""
    axes = canvas(target, height=0.8)
    axes.set_axis_off()
    lines = textwrap.fill(text, 46)  # As much as a phone's line holds.
    axes.text(0.5, 0.5, lines, ha="center", va="center", color=NOTE, transform=axes.transAxes)
    return axes
