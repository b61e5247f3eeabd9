"""A table as the page sets it: its headings, its cells as text, and the key to its columns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import groupby

import polars as pl

from modelsieve import words
from modelsieve.reports.base import Column, Table
from modelsieve.reports.cells import NO_VALUE, cells
from modelsieve.reports.vocabulary import wording

SetCell = tuple[str, str, str]
"""A cell's style, its text, and what stands small beneath that."""

MOST_COLUMNS = 400
# In letters: a phone's line, a printed one in normal and in small type, and the longest whole cell.
PHONE_LINE, NORMAL_LINE, LONGEST_LINE, LONGEST_WORD = 44, 100, 132, 24


@dataclass(frozen=True)
class SetColumn:
    """A SetColumn holds a column's cells as text, and its width in letters."""

    wording: Column
    style: str
    cells: list[SetCell]
    width: int


@dataclass(frozen=True)
class Typeset:
    """A Typeset holds a table as text, ready for the page's template.

    `size` is that of the whole table, and `cut` says what is shown of a table past the limit.
    """

    columns: list[SetColumn]
    n_rows: int
    size: str
    cut: str

    @property
    def is_crowded(self) -> bool:
        return _width(self.columns) > PHONE_LINE

    @property
    def is_wide(self) -> bool:
        return _width(self.columns) > NORMAL_LINE

    @property
    def blocks(self) -> list[list[SetColumn]]:
        """Split the columns into blocks that fit on paper, each led by the first column."""
        blocks = [self.columns[:1]]
        for column in self.columns[1:]:
            if _width([*blocks[-1], column]) > LONGEST_LINE:
                blocks.append(self.columns[:1])
            blocks[-1].append(column)
        return blocks

    @property
    def key(self) -> list[tuple[str, str]]:
        """Return the entries of the key under the table. Columns of one meaning share one."""
        alike: dict[str, list[Column]] = {}
        for column in self.columns:
            if column.wording.meaning:
                alike.setdefault(column.wording.meaning, []).append(column.wording)
        return [(_name_in_key(columns), meaning) for meaning, columns in alike.items()]


def typeset(table: Table, most_cells: int) -> Typeset:
    """Build a table and set up to `most_cells` of it, leaving out columns with no values."""
    frame, made = table.view(table.build())
    named = {column.name: column for column in frame}
    worded = {name: worded_column(name, table, made) for name in named}
    inner = {name for column in worded.values() for name in column.beneath}
    names = [
        name
        for name in (named if table.shown is None else table.shown)
        if name in named and name not in inner and named[name].null_count() < frame.height
    ]
    n_columns = min(len(names), MOST_COLUMNS)
    n_rows = min(frame.height, most_cells // max(n_columns, 1))
    head = {name: column.head(n_rows) for name, column in named.items()}
    columns = [_column(name, head, worded) for name in names[:n_columns]]
    sizes = (n_rows, frame.height, "rows"), (n_columns, len(names), "columns")
    cuts = [f"{part:,} of {whole:,} {noun}" for part, whole, noun in sizes if part < whole]
    return Typeset(columns, n_rows, words.counted(frame.height, "row"), " and ".join(cuts))


def worded_column(name: str, table: Table, made: Mapping[str, Column]) -> Column:
    """Return a column's wording: the view's, the table's, the shared one, or its name."""
    own = made.get(name) or table.columns.get(name)
    shared = None if own or table.verbatim else wording(name, table.columns)
    return own or shared or Column(name)


def groups(columns: list[SetColumn]) -> list[tuple[str, int]]:
    """Return the upper line of headings, each with the number of columns that it spans."""
    runs = groupby(column.wording.group for column in columns)
    spans = [(group, len(list(run))) for group, run in runs]
    return spans if any(group for group, _ in spans) else []


def rows(columns: list[SetColumn]) -> Iterable[tuple[SetCell, ...]]:
    return zip(*(column.cells for column in columns), strict=True)


def _name_in_key(columns: list[Column]) -> str:
    headings = list(dict.fromkeys(column.heading for column in columns))
    if len(headings) > 1 and (over := {column.group for column in columns} - {""}):
        return words.listing(sorted(over))
    return f"{headings[0]} to {headings[-1]}" if len(headings) > 3 else " / ".join(headings)


def _beneath(ends: tuple[str, ...]) -> str:
    """Join the ends of a range, with "to" where a dash would be taken for a minus sign."""
    if NO_VALUE in ends:
        return ""
    return (" to " if "−" in "".join(ends) else "–").join(ends)


def _width(columns: list[SetColumn]) -> int:
    return sum(column.width + 2 for column in columns)


def _column(name: str, values: Mapping[str, pl.Series], worded: Mapping[str, Column]) -> SetColumn:
    column = worded[name]
    peers = [
        values[n] for n, other in worded.items() if column.scale and other.scale == column.scale
    ]
    texts = cells(values[name], column, peers)
    inner = zip(*(cells(values[other], worded[other]) for other in column.beneath), strict=True)
    small = list(map(_beneath, inner)) or [""] * len(texts)
    longest = max(map(words.text_width, [*texts, *small]), default=0)
    is_number = values[name].dtype.is_numeric()
    style = "number" if is_number else "prose" if longest > LONGEST_WORD else "word"
    heading = max(map(words.text_width, column.heading.split()), default=0)
    # A heading is bold, and so an eighth wider. Prose wraps.
    width = min(max(longest, heading * 9 // 8), LONGEST_WORD + 3)
    return SetColumn(
        column, style, [(style, *cell) for cell in zip(texts, small, strict=True)], width
    )
