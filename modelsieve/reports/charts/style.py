"""Colours, sizes and matplotlib's settings."""

from typing import Any

# Okabe and Ito's colours, which stay apart under every common colour blindness, then Tol's.
PALETTE = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#332288", "#999933", "#882255", "#555555"),
)
PRIMARY, ACCENT = PALETTE[:2]
INK, MUTED, GRID = "#1f2933", "#7b8794", "#e6e9ed"
MARKERS = "osD^vPX<>h"

WIDTH, HEIGHT = 7.0, 3.7  # inches: the text width of a printed page
FONT_SIZE, SMALL = 9.5, 8.5

SETTINGS: dict[Any, Any] = {
    "font.family": ["Noto Sans CJK SC", "DejaVu Sans"],
    "font.size": FONT_SIZE,
    "text.parse_math": False,
    "text.usetex": False,
    "text.hinting": "no_hinting",
    "text.color": INK,
    "axes.edgecolor": "#b8c0c8",
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": FONT_SIZE,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.formatter.limits": (-4, 7),
    "axes.formatter.offset_threshold": 6,
    "date.converter": "concise",
    "figure.constrained_layout.w_pad": 0.07,
    "figure.constrained_layout.h_pad": 0.06,
    "grid.color": GRID,
    "xtick.labelsize": SMALL,
    "ytick.labelsize": SMALL,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.bottom": False,
    "ytick.left": False,
    "xtick.color": INK,
    "ytick.color": INK,
    "lines.linewidth": 1.7,
    "lines.markersize": 4,
    "legend.frameon": False,
    "legend.fontsize": SMALL,
    "agg.path.chunksize": 10_000,
    "svg.fonttype": "path",
    "svg.hashsalt": "modelsieve",
}


def color_of(position: int) -> str:
    """The colour of the series at this position."""
    return PALETTE[position % len(PALETTE)]
