"""Finding where a table begins, below its titles, comments and export details."""

import re
from itertools import pairwise

from modelsieve.tables.reading.lines import (
    YEAR_NAME,
    Line,
    names_every,
    value_columns,
)
from modelsieve.tables.reading.spelling import CellKind, kind_of

_CAPTION = re.compile(r"(?i)(?:tab(?:le|elle|leau|la|\.)?|表) ?[0-9]")


def first_table_line(lines: list[Line]) -> int:
    """Return the position of the first line that is no title, comment or export detail."""
    counts = [len(line.filled) for line in lines]
    full = min(sorted(counts)[-2:])  # The second fullest, since one line may be a stray.
    if full <= 1:
        comments = (line.text.startswith("# ") for line in lines)
        return next((i for i, comment in enumerate(comments) if not comment), 0)
    top = next(i for i, count in enumerate(counts) if count >= 2 and 2 * count > full)
    for below in range(top + 1, min(top + 4, len(lines) - 1)):
        if _is_title(lines[below - 1], lines[below]) and heads_years(
            lines[below], lines[below + 1 :]
        ):
            return below
    for below in range(top + 1, min(top + 30, len(lines) - 1)):
        if not is_detail(lines[below - 1]):
            break
        if _ends_details(lines[top:below], lines[below], lines[below + 1 :]):
            return below
    return top


def heads_years(line: Line, below: list[Line]) -> bool:
    """Say whether the line has a run of years above columns that hold other numbers."""
    values = value_columns(below)
    cells = [cell for column in values if YEAR_NAME.match(cell := line.at(column))]
    if len(cells) < max(2, len(values) - 1) or any(
        sum(bool(YEAR_NAME.match(x.at(c))) for c in values) >= len(cells)
        for x in below[:5]
        if x.cells != line.cells
    ):
        return False
    steps = {int(after[:4]) - int(before[:4]) for before, after in pairwise(cells)}
    most = 10 if len(cells) > 2 else 1
    return steps <= set(range(1, most + 1)) or steps <= set(range(-most, 0))


def _is_title(line: Line, years: Line) -> bool:
    """Say whether a line above years is a title in several cells, rather than names for them."""
    if _CAPTION.match(line.cells[0]):
        return True
    if not line.cells[0] or len(line.filled) >= len(years.filled) + (not years.cells[0]):
        return False
    first = next((c for c, cell in enumerate(years.cells) if YEAR_NAME.match(cell)), 0)
    crowded = bool(line.at(first) and line.at(first + 1)) and line.at(first) != line.at(first + 1)
    return bool(years.cells[0]) or crowded or " " in line.cells[0]


def is_detail(line: Line) -> bool:
    """Say whether a line is a comment, or a label and its value: `Exported, 2024-05-01`."""
    labelled = not any(line.cells[2:]) and kind_of(line.cells[0]) is CellKind.WORD
    return labelled or line.text.startswith("#")


def _ends_details(details: list[Line], line: Line, below: list[Line]) -> bool:
    """Say whether the line is the header that follows a run of export details."""
    values = value_columns(below)
    if not names_every(line, values):
        return False
    wider = len(line.filled) > max(len(x.filled) for x in details)
    marked = all(x.text.startswith("#") or x.cells[0].endswith((":", "：")) for x in details)
    numbers = sum(kind_of(x.at(1)) is CellKind.NUMBER for x in details)
    apart = line.index > details[-1].index + 1 and 2 * numbers < len(details)
    return wider or marked or apart
