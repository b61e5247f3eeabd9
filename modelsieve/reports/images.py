"""A chart as an image file."""

import io
import threading
import warnings
from collections.abc import Sequence
from functools import cache
from typing import Literal

from modelsieve.reports.base import Chart
from modelsieve.reports.charts.style import HEIGHT, PALETTE, SETTINGS, WIDTH

ImageFormat = Literal["svg", "png"]

# matplotlib's settings and font caches belong to the whole process.
_DRAWING = threading.Lock()


def render_chart(chart: Chart, format: ImageFormat) -> bytes:
    """Return a chart as an image of the usual width.

    An SVG holds its letters as outlines, so it looks the same with no font installed.
    """
    return render_at_widths(chart, format, [WIDTH])[0]


def render_at_widths(
    chart: Chart, format: ImageFormat, inches: Sequence[float], background: str = "white"
) -> list[bytes]:
    """Draw a chart once, and return an image of it laid out for each width."""
    with _DRAWING:
        import matplotlib as mpl
        from matplotlib.figure import Figure
        from matplotlib.rcsetup import cycler

        from modelsieve.reports.charts.layout import Layout

        _allow_missing_letters()
        with mpl.rc_context(SETTINGS | {"axes.prop_cycle": cycler(color=PALETTE)}):
            figure = Figure((WIDTH, HEIGHT), facecolor=background)
            chart.draw(figure)
            layout, images = Layout(figure), []
            for width in inches:
                layout.arrange(width)
                file = io.BytesIO()
                if format == "svg":
                    figure.savefig(file, format="svg", dpi=150, metadata={"Date": None})
                else:
                    figure.savefig(file, format="png", dpi=200)
                images.append(file.getvalue())
            return images


@cache
def _allow_missing_letters() -> None:
    """Silence the warning about a letter that no font has. The reader sees a box instead."""
    warnings.filterwarnings("ignore", r"Glyph \d+ .* missing from font")
