"""Colours, sizes and matplotlib's settings."""

from typing import Any

# Okabe and Ito's colours, which stay apart under every common colour blindness, then Tol's.
PALETTE = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#332288", "#999933", "#882255", "#555555"),
)
PRIMARY, ACCENT = PALETTE[:2]
INK, NOTE, MUTED, AXIS, GRID = "#1f2933", "#52606d", "#7b8794", "#b8c0c8", "#e6e9ed"
MARKERS = "osD^vPX<>h"

WIDTH, HEIGHT = 7.0, 3.5  # inches: the text width of a printed page
PHONE_WIDTH = 3.6  # inches: on 350 pixels, the smallest text is 11 high
FONT_SIZE, SMALL = 9.5, 8.5
FONTS = ("Noto Sans CJK SC", "DejaVu Sans")

CELL, VALUE = "cell", "value"
"""The ids of texts that the layout makes room for: a heat map's and a bar's numbers."""

SETTINGS: dict[Any, Any] = {
    "font.family": list(FONTS),
    "font.size": FONT_SIZE,
    "text.parse_math": False,
    "text.usetex": False,
    "text.hinting": "no_hinting",
    "text.color": INK,
    "axes.titley": 1.0,
    "date.converter": "concise",
    "lines.linewidth": 1.7,
    "lines.markersize": 4,
    "legend.frameon": False,
    "legend.fontsize": SMALL,
    "legend.borderpad": 0,
    "legend.borderaxespad": 0.4,
    "legend.labelspacing": 0.4,
    "legend.handlelength": 1.5,
    "legend.handletextpad": 0.5,
    "legend.columnspacing": 1.2,
    "agg.path.chunksize": 10_000,
    "svg.fonttype": "path",
    "svg.hashsalt": "modelsieve",
}


def color_of(position: int) -> str:
    """Return the colour of the series at this position."""
    return PALETTE[position % len(PALETTE)]
