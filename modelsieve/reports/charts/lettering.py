"""Measuring text, and the one artist that draws all the text and rules around a chart's data.

Everything is in points, measured from the top left corner.
"""

from bisect import bisect_right
from collections import defaultdict
from functools import cache
from importlib.resources import files
from itertools import accumulate
from typing import NamedTuple

from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.ft2font import LoadFlags
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from modelsieve.reports.charts.axes import short
from modelsieve.reports.charts.style import FONTS, INK, SMALL
from modelsieve.words import text_width

fontManager.addfont(str(files("noto_cjk_sans_otc") / "NotoSansCJK-Regular.ttc"))

_MEASURED_AT = 100
_BREAKS_AFTER = " _:/,)"
# The distance from the middle of a line of text down to its baseline, as a share of its size.
_DROP = 0.36


@cache
def _advance(character: str) -> float:
    """Return a character's width as a share of its size, in the first font that has it."""
    font = get_font([findfont(FontProperties(family=[name])) for name in FONTS])
    font.set_size(_MEASURED_AT, 72)
    glyph = font.load_char(ord(character), LoadFlags.NO_HINTING)
    return glyph.linearHoriAdvance / 2**16 / _MEASURED_AT


def width(text: str, size: float = SMALL) -> float:
    """Return the width of a line of text."""
    return size * sum(map(_advance, text))


def fitted(text: str, room: float, size: float = SMALL) -> str:
    """Return the text without as much of its middle as it must lose to fit the room."""
    letters, line = text_width(text), text
    while letters > 3 and (over := width(line, size) / max(room, 1)) > 1:
        letters = max(min(int(letters / over), letters - 1), 3)
        line = short(text, letters)
    return line


def wrapped(text: str, room: float, size: float = SMALL, most_lines: int = 2) -> list[str]:
    """Break a text into lines that fit the room, between words where it can be.

    The last line is `fitted`. matplotlib's own wrapping breaks only at spaces, which Chinese lacks.
    """
    lines: list[str] = []
    while len(lines) < most_lines - 1 and width(text, size) > room:
        ends = list(accumulate(size * _advance(character) for character in text))
        most = max(bisect_right(ends, room), 1)
        breaks = (n for n in range(most, most // 2, -1) if text[n - 1] in _BREAKS_AFTER)
        end = next(breaks, most)
        lines.append(text[:end].rstrip())
        text = text[end:].lstrip()
    return [*lines, fitted(text, room, size)] if text else lines


class _PlacedText(NamedTuple):
    text: str
    x: float
    y: float
    size: float
    color: str
    upright: bool


class Lettering(Artist):
    """A Lettering draws all the text and rules around a chart's data, as one artist.

    matplotlib's ticks are five artists each, which would take most of a report's time.
    """

    def __init__(self) -> None:
        super().__init__()
        self.set_zorder(-1)
        self._lines: list[_PlacedText] = []
        self._rules: dict[str, list[tuple[float, float]]] = defaultdict(list)

    def write(
        self,
        text: str,
        x: float,
        y: float,
        align: float = 0.5,
        *,
        size: float = SMALL,
        color: str = INK,
        upright: bool = False,
    ) -> None:
        """Add a line of text, of which the share `align` comes before (x, y).

        Upright text reads upwards.
        """
        before, drop = align * width(text, size), _DROP * size
        x, y = (x + drop, y + before) if upright else (x - before, y + drop)
        self._lines.append(_PlacedText(text, x, y, size, color, upright))

    def rule(self, start: tuple[float, float], end: tuple[float, float], color: str) -> None:
        self._rules[color] += [start, end]

    def draw(self, renderer: RendererBase) -> None:
        scale = float(renderer.points_to_pixels(1.0))  # type: ignore[arg-type]
        height = renderer.get_canvas_width_height()[1]
        pen = renderer.new_gc()
        pen.set_linewidth(0.8)
        from_the_top = Affine2D().scale(scale, -scale).translate(0, height)
        for color, ends in self._rules.items():
            pen.set_foreground(color)
            path = Path(ends, [Path.MOVETO, Path.LINETO] * (len(ends) // 2))
            renderer.draw_path(pen, path, from_the_top)
        fonts = {size: FontProperties(size=size) for size in {line.size for line in self._lines}}
        for text, x, y, size, color, upright in self._lines:
            if text:
                pen.set_foreground(color)
                renderer.draw_text(pen, scale * x, scale * y, text, fonts[size], 90 * upright)
        pen.restore()
