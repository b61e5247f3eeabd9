"""Laying a drawn figure out at any width.

matplotlib draws only the data. Panels are placed here by arithmetic on the widths of their labels,
which wrap, turn upright or thin out until they fit. So a chart is drawn once for both a page and a
phone, and its text keeps its size on each. Lengths are in points, from the top left.

matplotlib's constrained layout could place the panels, but it neither fits labels nor grows a
figure, which is most of this module. With it and its ticks, charts take three times as long.
"""

import math
from dataclasses import dataclass

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Annotation

from modelsieve.reports.charts.lettering import Lettering, width, wrapped
from modelsieve.reports.charts.style import AXIS, CELL, FONT_SIZE, GRID, NOTE, SMALL, VALUE, WIDTH
from modelsieve.reports.charts.ticks import Tick, names_of, shared_part, thinned, ticks_of

_EDGE, _GAP, _GUTTER = 3.0, 4.0, 12.0
_LINE, _SMALL_LINE = 1.3 * FONT_SIZE, 1.22 * SMALL
# The height that a chart asks for includes this much for each panel's text.
_TEXT_HEIGHT = 38.0
_TALLEST_SHAPE = 0.8  # A panel's height over its width, unless its rows have names.
_X_TICK_SPACING, _Y_TICK_SPACING, _FEWEST_TICKS = 40, 30, 4
# The most that names may take: a share of a panel's width, and a height under it.
_NAMES_SHARE, _UPRIGHT_ROOM = 0.42, 96.0
_MOST_NAMED_ROWS, _MOST_WRAPPED_ROWS = 70, 40
# An entry's width beside its text, and its height, under the legend's settings in `style`.
_LEGEND_KEY, _LEGEND_LINE = 3.3 * SMALL, 1.62 * SMALL


@dataclass(frozen=True)
class _Panel:
    axes: Axes
    title: str
    has_axes: bool


@dataclass(frozen=True)
class _Rectangle:
    left: float
    top: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.left + self.width

    @property
    def bottom(self) -> float:
        return self.top + self.height


@dataclass(frozen=True)
class _LeftMargin:
    """A _LeftMargin holds what stands to the left of a panel, and the height that it needs.

    Each tick comes with its lines of text, and `label` holds the lines of the axis's label.
    """

    height: float
    ticks: list[tuple[Tick, list[str]]]
    label: list[str]

    @property
    def width(self) -> float:
        widest = max((width(line) for _, lines in self.ticks for line in lines), default=0)
        label = len(self.label) * _LINE + _GAP if self.label else 0
        return label + widest + _GAP


class Layout:
    """A Layout takes the titles, labels and footnote off a figure, and sets them anew."""

    def __init__(self, figure: Figure) -> None:
        self._figure, self._note = figure, figure.get_supxlabel()
        self._panels = [_Panel(axes, axes.get_title(), axes.axison) for axes in figure.axes]
        spec = figure.axes[0].get_subplotspec() if figure.axes else None
        rows, self._columns = spec.get_geometry()[:2] if spec else (1, 1)
        self._height = max(72 * figure.get_figheight() / rows - _TEXT_HEIGHT, 24)
        self._keys = {
            label.strip(): handle
            for axes in figure.axes
            for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
        }
        self._added: list[Artist] = []
        figure.texts.clear()
        for axes in figure.axes:
            axes.title.set_visible(False)
            axes.set_axis_off()

    def arrange(self, inches: float) -> None:
        """Lay the figure out at this width, and make it as high as it then needs to be.

        A narrow figure has one column of panels fewer.
        """
        while self._added:
            self._added.pop().remove()
        self._width, self._lettering, self._omits_names = 72 * inches, Lettering(), False
        columns = self._columns if inches >= WIDTH else max(self._columns - 1, 1)
        room = (self._width - 2 * _EDGE - (columns - 1) * _GUTTER) / columns
        panels = self._panels
        margins = [
            self._left_margin(panel, room, i % columns == 0) for i, panel in enumerate(panels)
        ]
        indents = [
            max((margin.width for margin in margins[c::columns]), default=0) for c in range(columns)
        ]
        across = room - sum(indents) / columns - _GUTTER / columns
        lefts = [_EDGE + sum(indents[: c + 1]) + c * (across + _GUTTER) for c in range(columns)]

        top, boxes = _EDGE + self._add_legend(), []
        for first in range(0, len(panels), columns):
            row = range(first, min(first + columns, len(panels)))
            titles = [wrapped(panels[i].title, across + _GAP, FONT_SIZE, 3) for i in row]
            top += max(map(len, titles)) * _LINE + _GAP
            height, below = max(margins[i].height for i in row), 0.0
            for i, title, left, indent in zip(row, titles, lefts, indents, strict=False):
                self._write_title(title, left, top)
                boxes.append(box := _Rectangle(left, top, across, height))
                _fit_texts(panels[i].axes, box)
                if panels[i].has_axes:
                    self._write_left(panels[i].axes, margins[i], box, indent)
                    is_lowest = i + columns >= len(panels)
                    below = max(below, self._write_foot(panels[i].axes, box, indent, is_lowest))
            top += height + below + 2 * _GAP
        self._place(boxes, self._write_note(top) + _EDGE)

    def _place(self, boxes: list[_Rectangle], height: float) -> None:
        self._figure.set_size_inches(self._width / 72, height / 72)
        for panel, box in zip(self._panels, boxes, strict=True):
            x, y = box.left / self._width, 1 - box.bottom / height
            panel.axes.set_position((x, y, box.width / self._width, box.height / height))
        self._added.append(self._figure.add_artist(self._lettering))

    def _left_margin(self, panel: _Panel, room: float, is_first_column: bool) -> _LeftMargin:
        axes, first = panel.axes, self._panels[0].axes
        if not panel.has_axes:
            return _LeftMargin(self._height, [], [])
        if names_of(axes.yaxis):
            height, ticks = self._named_rows(axes, room)
        else:
            height = min(self._height, _TALLEST_SHAPE * room)
            found = ticks_of(axes.yaxis, max(int(height / _Y_TICK_SPACING), _FEWEST_TICKS))
            ticks = [(tick, [tick.text]) for tick in _spaced(found, height, SMALL)]
        if not is_first_column and axes.get_shared_y_axes().joined(axes, first):
            ticks = [(tick, []) for tick, _ in ticks]
        repeats = not is_first_column and axes.get_ylabel() == first.get_ylabel()
        label = [] if repeats else wrapped(axes.get_ylabel(), height + _LINE, FONT_SIZE)
        return _LeftMargin(height, ticks, label)

    def _named_rows(self, axes: Axes, room: float) -> tuple[float, list[tuple[Tick, list[str]]]]:
        """Return the height that gives each name room, and the names that are then written.

        Long names take two lines where the rows are few.
        """
        found, room = ticks_of(axes.yaxis, 0), _NAMES_SHARE * room
        are_long = any(width(tick.text) > room for tick in found)
        lines = 2 if are_long and len(found) <= _MOST_WRAPPED_ROWS else 1
        pitch = lines * _SMALL_LINE + 2 * (lines - 1)
        height = self._height
        if len(found) <= _MOST_NAMED_ROWS:
            height = max(height, (len(found) + 0.5) * pitch)
        kept = _spaced(found, height, pitch)
        self._omits_names |= len(kept) < len(found)
        return height, [(tick, wrapped(tick.text, room, SMALL, lines)) for tick in kept]

    def _write_title(self, lines: list[str], left: float, bottom: float) -> None:
        for k, line in enumerate(reversed(lines)):
            self._lettering.write(line, left, bottom - _GAP - (k + 0.4) * _LINE, 0, size=FONT_SIZE)

    def _write_left(self, axes: Axes, margin: _LeftMargin, box: _Rectangle, indent: float) -> None:
        for tick, lines in margin.ticks:
            y = box.bottom - tick.at * box.height
            if not names_of(axes.yaxis):
                self._lettering.rule((box.left, y), (box.right, y), GRID)
            for k, line in enumerate(lines):
                shift = (k - (len(lines) - 1) / 2) * _SMALL_LINE
                self._lettering.write(line, box.left - _GAP, y + shift, 1, color=tick.color)
        for k, line in enumerate(margin.label):
            x, y = box.left - indent + (k + 0.5) * _LINE, box.top + box.height / 2
            self._lettering.write(line, x, y, size=FONT_SIZE, upright=True)

    def _write_foot(self, axes: Axes, box: _Rectangle, indent: float, is_lowest: bool) -> float:
        """Write the ticks and the label under a panel, and return their height."""
        write, names = self._lettering.write, names_of(axes.xaxis)
        found = ticks_of(axes.xaxis, max(int(box.width / _X_TICK_SPACING), _FEWEST_TICKS))

        def middle_of(tick: Tick) -> float:
            """Return where a text goes, which at either end is moved in to stay in its column."""
            x, half = box.left + tick.at * box.width, width(tick.text) / 2
            return min(max(x, box.left - indent + half), box.right + _GUTTER / 2 - half)

        space = (3 if names and names.are_periods else 1.5) * _GAP
        ticks = thinned(found, [*map(middle_of, found)], [width(t.text) + space for t in found])
        y = box.bottom + _GAP
        if names and not names.are_periods and len(ticks) < len(found):
            y += self._write_upright(found, box, y)
        else:
            for tick in ticks:
                x = box.left + tick.at * box.width
                if not names or names.are_periods:
                    self._lettering.rule((x, box.top), (x, box.bottom), GRID)
                write(tick.text, middle_of(tick), y + _SMALL_LINE / 2)
            y += _SMALL_LINE + _GAP / 2
        self._lettering.rule((box.left, box.bottom), (box.right, box.bottom), AXIS)
        if is_lowest or len({panel.axes.get_xlabel() for panel in self._panels}) > 1:
            label = ", ".join(filter(None, (axes.get_xlabel(), shared_part(axes.xaxis))))
            for line in wrapped(label, box.width + indent, FONT_SIZE, 3):
                middle = min(box.left + box.width / 2, box.right - width(line, FONT_SIZE) / 2)
                write(line, middle, y + _LINE / 2, size=FONT_SIZE)
                y += _LINE
        return y - box.bottom

    def _write_upright(self, found: list[Tick], box: _Rectangle, top: float) -> float:
        """Write names upright under a panel, and return their height."""
        ticks = _spaced(found, box.width, _SMALL_LINE)
        self._omits_names |= len(ticks) < len(found)
        most_lines = 2 if box.width / len(found) > 2.2 * _SMALL_LINE else 1
        longest = 0.0
        for tick in ticks:
            lines = wrapped(tick.text, _UPRIGHT_ROOM, SMALL, most_lines)
            for k, line in enumerate(lines):
                x = box.left + tick.at * box.width + (k - (len(lines) - 1) / 2) * _SMALL_LINE
                self._lettering.write(line, x, top, 1, upright=True)
                longest = max(longest, width(line))
        return longest + _GAP

    def _write_note(self, top: float) -> float:
        """Write the footnote from `top` down, and return where it ends."""
        note = self._note
        if self._omits_names:
            note = f"{note} There is room to name only some.".strip()
        for line in wrapped(note, self._width - 2 * _EDGE, SMALL, 6):
            self._lettering.write(line, _EDGE, top + _SMALL_LINE / 2, 0, color=NOTE)
            top += _SMALL_LINE
        return top

    def _add_legend(self) -> float:
        """Put one legend above all panels, where it hides no data, and return its height."""
        if not self._keys:
            return 0
        room = self._width - 2 * _EDGE
        labels = [wrapped(label, room - _LEGEND_KEY, SMALL, 1)[0] for label in self._keys]
        widths = [width(label) + _LEGEND_KEY for label in labels]
        columns = len(labels) if sum(widths) <= room else max(int(room // max(widths)), 1)
        handles = list(self._keys.values())
        self._added.append(self._figure.legend(handles, labels, loc="upper center", ncols=columns))
        return math.ceil(len(labels) / columns) * _LEGEND_LINE + _GAP


def _spaced(ticks: list[Tick], length: float, pitch: float) -> list[Tick]:
    """Keep ticks that are at least `pitch` apart on an axis of this `length`."""
    return thinned(ticks, [length * tick.at for tick in ticks], [pitch] * len(ticks))


def _fit_texts(axes: Axes, box: _Rectangle) -> None:
    """Show a heat map's values if all of them fit, and widen the axis to hold those of bars."""
    low, high = axes.get_xlim()
    cells = [text for text in axes.texts if text.get_gid() == CELL]
    fit = all(width(text.get_text()) <= box.width / abs(high - low) - 2 for text in cells)
    for text in cells:
        text.set_visible(fit)
    for text in axes.texts:
        if text.get_gid() == VALUE and isinstance(text, Annotation):
            x, share = text.xy[0], min((width(text.get_text()) + _GAP) / box.width, 0.4)
            if text.get_horizontalalignment() == "left":
                high = max(high, low + (x - low) / (1 - share))
            else:
                low = min(low, high - (high - x) / (1 - share))
            axes.set_xlim(low, high)
