"""A table as text that fits the width of a printed page."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import median

import polars as pl

from modelsieve import words
from modelsieve.reports.charts.frame import text_width

MISSING = "–"
MOST_BLOCKS, MOST_REPEATED_ROWS = 3, 30
# In letters: a line of the page in normal, small and least type, and the longest unbroken cell.
NORMAL_LINE, SMALL_LINE, LONGEST_LINE, LONGEST_WORD = 100, 116, 136, 24


@dataclass(frozen=True)
class Column:
    name: str
    style: str
    cells: list[str]
    width: int


@dataclass(frozen=True)
class Typeset:
    """`blocks` stand one under another, each led by the first column. `cut` says what is shown."""

    blocks: list[list[Column]]
    n_rows: int
    cut: str

    @property
    def is_wide(self) -> bool:
        return any(_width(block) > NORMAL_LINE for block in self.blocks)

    @property
    def is_widest(self) -> bool:
        return any(_width(block) > SMALL_LINE for block in self.blocks)


def typeset(frame: pl.DataFrame, most_rows: int, headings: Mapping[str, str]) -> Typeset:
    """A table of up to `most_rows` is shown whole. Of a longer one, a fifth as many rows are."""
    shown = frame if frame.height <= most_rows else frame.head(most_rows // 5)
    blocks: list[list[Column]] = [[]]
    n_columns = 0
    for series in shown.iter_columns():
        column = _column(series.alias(headings.get(series.name, series.name)))
        if _width([*blocks[-1], column]) > LONGEST_LINE:
            if len(blocks) == MOST_BLOCKS or shown.height * len(blocks) > MOST_REPEATED_ROWS:
                break
            blocks.append(blocks[0][:1])
        blocks[-1].append(column)
        n_columns += 1
    sizes = (shown.height, frame.height, "rows"), (n_columns, frame.width, "columns")
    cuts = [f"{part:,} of {whole:,} {noun}" for part, whole, noun in sizes if part < whole]
    return Typeset(blocks, shown.height, " and ".join(cuts))


def _width(block: list[Column]) -> int:
    return sum(column.width + 2 for column in block)


def _column(column: pl.Series) -> Column:
    cells = _numbers(column) if column.dtype.is_float() else list(map(_word, column))
    longest, heading = max(map(text_width, cells), default=0), text_width(column.name)
    style = "number" if column.dtype.is_numeric() else "prose" if longest > LONGEST_WORD else "word"
    if heading > LONGEST_WORD:
        style += " long-name"
    return Column(column.name, style, cells, min(max(longest, heading * 9 // 8), LONGEST_WORD + 3))


def _word(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return MISSING if value is None else str(value)


def _numbers(column: pl.Series) -> list[str]:
    sizes = [abs(value) for value in column if value and math.isfinite(value)]
    decimals = _shared_decimals(sizes)
    # Four digits get no comma, since they may be a year.
    pattern = f"z{',' * (max(sizes, default=0) >= 10_000)}.{decimals}f"
    has_counts = any(size > 1 and size.is_integer() for size in sizes)

    def cell(value: float | None) -> str:
        if value is None:
            return MISSING
        if decimals is None:
            return words.number(value, 5 if abs(value) >= 1 else 3)
        text = format(value, pattern)
        if decimals and has_counts and value.is_integer():  # blanks keep it in line
            return text[: -decimals - 1] + "\N{PUNCTUATION SPACE}" + "\N{FIGURE SPACE}" * decimals
        return text

    return [cell(value).replace("-", "−") for value in column]


def _shared_decimals(sizes: list[float]) -> int | None:
    """Decimals that give the typical value three figures and the least two, if a few will do."""
    if not sizes or max(sizes) >= 1e12:
        return None
    typical, least = (math.floor(math.log10(size)) for size in (median(sizes), min(sizes)))
    # Large values that lie close together, such as criteria, differ only in their decimals.
    usual = 3 if least < 0 else 0 if least >= 2 and max(sizes) > min(sizes) + 1000 else 2
    needed = max(usual, 2 - typical, 1 - least)
    exact = (n for n in range(min(needed, 7)) if all(round(size, n) == size for size in sizes))
    return next(exact, needed if needed <= 6 else None)
