"""A chart as an image file."""

from __future__ import annotations

import io
import threading
import warnings
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Literal

from modelsieve.reports.base import Chart
from modelsieve.reports.charts.frame import text_width
from modelsieve.reports.charts.style import HEIGHT, PALETTE, SETTINGS, WIDTH

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ImageFormat = Literal["svg", "png"]

# matplotlib's settings and font caches belong to the whole process.
_DRAWING = threading.Lock()


def render_chart(chart: Chart, format: ImageFormat) -> bytes:
    """An SVG holds its letters as outlines, so it looks the same with no font installed."""
    with _DRAWING:
        _load_font()
        import matplotlib as mpl
        from matplotlib.figure import Figure
        from matplotlib.layout_engine import ConstrainedLayoutEngine
        from matplotlib.rcsetup import cycler

        with mpl.rc_context(SETTINGS | {"axes.prop_cycle": cycler(color=PALETTE)}):
            figure = Figure((WIDTH, HEIGHT), layout="constrained")
            chart.draw(figure)
            _label_log_axes(figure)
            _lift_titles(figure)
            _add_legend(figure)
            # Left to `savefig`, the layout would cost a second pass over every artist.
            ConstrainedLayoutEngine().execute(figure)
            figure.set_layout_engine(None)
            file = io.BytesIO()
            if format == "svg":
                figure.savefig(file, format="svg", dpi=150, metadata={"Date": None})
            else:
                figure.savefig(file, format="png", dpi=200)
            return file.getvalue()


@cache
def _load_font() -> None:
    from matplotlib.font_manager import fontManager

    fontManager.addfont(str(files("noto_cjk_sans_otc") / "NotoSansCJK-Regular.ttc"))
    # A letter that no font has is drawn as a box, which tells the reader more than a log line.
    warnings.filterwarnings("ignore", r"Glyph \d+ .* missing from font")


def _label_log_axes(figure: Figure) -> None:
    """matplotlib writes powers of ten as mathtext, which is turned off for users' sake."""
    from matplotlib.ticker import LogLocator, NullLocator

    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            if axis.get_scale() in ("log", "symlog"):
                axis.set_major_formatter("{x:g}")
                axis.set_minor_locator(NullLocator())
                low, high = sorted(axis.get_view_interval())
                if axis.get_scale() == "log" and high < 100 * low:
                    axis.set_major_locator(LogLocator(subs=(1, 2, 5)))


def _lift_titles(figure: Figure) -> None:
    """A panel's title makes room for a multiplier such as 1e-5 over the axis."""
    for axes in figure.axes:
        if title := axes.get_title("left"):
            formatter = axes.yaxis.get_major_formatter()
            formatter.set_locs(list(axes.yaxis.get_majorticklocs()))
            if formatter.get_offset():
                axes.set_title(title, pad=16)


def _add_legend(figure: Figure) -> None:
    """One legend above all panels, where it hides no data."""
    if figure.legends or any(axes.get_legend() for axes in figure.axes):
        return
    entries = {
        label.strip(): handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if entries:
        widths = [text_width(label) + 7 for label in entries]
        columns = len(entries) if sum(widths) <= 110 else max(110 // max(widths), 1)
        figure.set_figheight(figure.get_figheight() + 0.22 * -(-len(entries) // columns))
        figure.legend(
            entries.values(),
            entries.keys(),
            loc="outside upper center",
            ncols=columns,
            handlelength=1.6,
            columnspacing=1.4,
        )
