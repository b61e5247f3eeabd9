"""The chart kit: one style for every kind. Importing it does not import matplotlib.

A chart is a function of a figure. Each drawing function takes that figure, or axes to draw over,
and returns the axes:

    def draw(figure):
        axes = charts.scatter(figure, fitted, residuals, xlabel="Fitted", ylabel="Residual")
        charts.reference(axes, y=0)

    Chart("Residuals", draw, caption="A pattern here is something that the model misses.")
    Chart("Weights", lambda figure: charts.bars(figure, names, weights, percent=True))

Values are lists, arrays or polars series; None and NaN are left out. Labels are users' text as it
stands. Whatever has a name gets into the legend, which is added for you. The title is the
`Chart`'s, so set none. For anything else, take `canvas(figure)`, draw data on it with
matplotlib's methods, and name its places with `name_ticks`: `layout` sets all text around them.
"""

from modelsieve.reports.charts.axes import Values, canvas, footnote, message, panels, short
from modelsieve.reports.charts.categories import Box, bars, boxes, intervals, rows
from modelsieve.reports.charts.guides import diagonal, mark, reference, span
from modelsieve.reports.charts.matrices import color_key, heatmap
from modelsieve.reports.charts.series import curves, histogram, line, lines, scatter
from modelsieve.reports.charts.style import ACCENT, INK, MUTED, PALETTE, PRIMARY, color_of
from modelsieve.reports.charts.ticks import as_dates, as_percent, name_ticks

__all__ = [
    "ACCENT",
    "INK",
    "MUTED",
    "PALETTE",
    "PRIMARY",
    "Box",
    "Values",
    "as_dates",
    "as_percent",
    "bars",
    "boxes",
    "canvas",
    "color_key",
    "color_of",
    "curves",
    "diagonal",
    "footnote",
    "heatmap",
    "histogram",
    "intervals",
    "line",
    "lines",
    "mark",
    "message",
    "name_ticks",
    "panels",
    "reference",
    "rows",
    "scatter",
    "short",
    "span",
]
