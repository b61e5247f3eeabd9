"""The rows at either end of a grid of cells, as the header and the footer are sought in them."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import zip_longest

from modelsieve.errors import InputError
from modelsieve.tables.periods.scale import YEAR
from modelsieve.tables.reading.spelling import PADDING, CellKind, kind_of

Row = list[str]

VALUES = (CellKind.NUMBER, CellKind.DATE)
YEAR_NAME = re.compile(rf"{YEAR}(?![0-9.,]|[-/][0-9]+[-/])")
_JUDGED_COLUMNS = 100


@dataclass(frozen=True)
class Line:
    """A Line holds the first cells of a row that is not empty, and that row's index."""

    index: int
    cells: Row

    @property
    def filled(self) -> Row:
        return [cell for cell in self.cells if cell]

    @property
    def text(self) -> str:
        return " ".join(self.filled)

    def at(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def lines_of(rows: list[Row]) -> list[Line]:
    lines = (
        Line(index, [cell.strip(PADDING) for cell in row[:_JUDGED_COLUMNS]])
        for index, row in enumerate(rows)
        if not is_empty(row)
    )
    return list(lines)


def first_lines(rows: list[Row]) -> list[Line]:
    if lines := lines_of(rows):
        return lines
    raise InputError("The file holds no table: it is empty.")


def margin_of(lines: list[Line]) -> int:
    """Return the first column that holds anything."""
    return min((c for line in lines for c, cell in enumerate(line.cells) if cell), default=0)


def is_empty(row: Row) -> bool:
    return not any(cell.strip(PADDING) for cell in row)


def value_columns(lines: list[Line]) -> dict[int, CellKind]:
    """Return the columns that hold mostly numbers or dates, and which of the two."""
    found = {}
    for column, cells in enumerate(zip_longest(*(x.cells for x in lines[:30]), fillvalue="")):
        kinds = Counter(map(kind_of, cells))
        kind = max(VALUES, key=kinds.__getitem__)
        if kinds[kind] and kinds[kind] >= kinds[CellKind.WORD]:
            found[column] = kind
    return found


def names_every(line: Line, values: dict[int, CellKind]) -> bool:
    """Say whether the line has a word or a year above every column of values."""
    cells = [cell for column in values if (cell := line.at(column))]
    return bool(cells) and (
        all(kind_of(cell) is CellKind.WORD for cell in cells) or are_years(cells)
    )


def are_years(cells: Row) -> bool:
    return len(cells) > 1 and all(map(YEAR_NAME.match, cells))
