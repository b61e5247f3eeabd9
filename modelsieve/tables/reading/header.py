"""Finding the column names among the first rows of a grid of cells."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise, zip_longest

from modelsieve.errors import InputError
from modelsieve.tables.periods.scale import YEAR
from modelsieve.tables.reading.lines import (
    VALUES,
    YEAR_NAME,
    Line,
    Row,
    are_years,
    first_lines,
    margin_of,
    names_every,
    value_columns,
)
from modelsieve.tables.reading.spelling import DASHES, PADDING, UNIT, CellKind, kind_of
from modelsieve.tables.reading.titles import first_table_line, heads_years, is_detail
from modelsieve.words import counted, quoted, shown

HEAD_ROWS = 200
"""How many rows, empty ones apart, are searched for the header."""
_UNIT_CELL = re.compile(
    rf"[(\[（].*[)\]）]|in .+|.*= ?100\)?|:?-{{3,}}:?|(?:{UNIT})(?:/\w+)?|\w{{1,4}}/\w{{1,4}}|"
    r"(?i:units?|einheit|单位|years?|days?|hours?|percent|persons?|number|count|index|anzahl|"
    r"prozent|dollars?|euros?|(?:thousand|million|billion|tonne)s?.*|(?:mio|mrd|tsd)\b.*)"
)


@dataclass(frozen=True)
class Header:
    names: Row
    """The names as written, which may be empty or repeated. There are none without a header."""
    start: int
    """The index of the first row below the header."""
    titles: Row = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def find_header(rows: list[Row], header_row: int | None) -> Header:
    """Return the header of a grid that begins with these rows.

    It is at `header_row`, counted from 1, if that is given.
    """
    lines = first_lines(rows)
    if header_row == 0:
        return Header([], lines[0].index)
    if header_row is None:
        top = first_table_line(lines)
        # A table of several pages repeats its header.
        if _is_data(lines[top], [x for x in lines[top + 1 :] if x.cells != lines[top].cells]):
            if top == 0 or lines[top - 1].text.startswith(("#", "%")):
                note = "The first row holds values, so the columns are numbered (see header_row)."
                return under_titles(lines[:top], [], lines[top].index, [note])
            top = _sparse_header(lines, top)
        block = _header_block(lines, top)
    else:
        top = next((i for i, line in enumerate(lines) if line.index == header_row - 1), -1)
        if top < 0:
            raise InputError(f"header_row: row {header_row} is empty or past the end of the file.")
        block = range(top, _header_block(lines, top).stop)

    units = [x for x in lines[block.start + 1 : block.stop] if _is_units(x)]
    units += [
        x for x in lines[top + 1 : block.stop] if _is_wording(lines[top], x) and x not in units
    ]
    levels = [x for x in lines[block.start : block.stop] if x not in units]
    if header_row:
        levels, units = levels[:1], levels[1:] + units
    while len(levels) > 1 and not _is_grouping(levels[-2], levels[-1]):
        if not _describes(levels[-2], levels[-1]):
            upper, lower = (f"row {x.index + 1} ({quoted(x.filled)})" for x in levels[-2:])
            raise InputError(
                f"header_row: the column names could be in {upper} or in {lower}. Give the row "
                "as header_row."
            )
        units.append(levels.pop())
    notes = [
        f"Row {x.index + 1} holds units or descriptions, not data: {quoted(x.filled)}."
        for x in units
    ]
    if len(levels) > 1:
        notes.append(
            f"The column names are made from rows {levels[0].index + 1} to {levels[-1].index + 1}."
        )
    names = _merged([[cell.strip(PADDING) for cell in rows[x.index]] for x in levels])
    return under_titles(lines[: block.start], names, lines[block.stop - 1].index + 1, notes)


def _is_data(line: Line, below: list[Line]) -> bool:
    """Say whether the table's first line is already data. Years and wavelengths can be names."""
    values = {c: kind for c, kind in value_columns(below).items() if line.at(c)}
    if not values or any(
        kind_of(line.at(c)) not in (k, CellKind.MISSING) for c, k in values.items()
    ):
        return False
    labels = [c for c, cell in enumerate(line.cells) if cell and c not in values]
    if any(line.at(c) == other.at(c) for c in labels for other in below):
        return True

    def years(of: Line) -> bool:
        return all(YEAR_NAME.match(of.at(column)) for column in values)

    if years(line) and not all(map(years, below[:5])):
        return False
    steps = _steps(line, values)
    if not steps:
        return True
    even = len(steps) >= 2 and max(steps) <= 1.05 * min(steps)
    if not any(_steps(other, values) for other in below[:5]) and len(below) > 1:
        if len(steps) >= 7 or (even and (len(steps) >= 3 or labels)):
            return False
    elif even and len(steps) >= 7 and steps != _steps(below[0], values):
        return False
    if not line.cells[0] and all(other.cells[0] for other in below):
        return False
    if labels or (even and not _steps(below[0], values)):
        raise InputError.offering(
            f"header_row: row {line.index + 1} ({quoted(line.filled)}) could be column names or "
            "data.",
            f"Give header_row={line.index + 1} for names, or header_row=0 for data.",
            {"header_row": line.index + 1},
            {"header_row": 0},
        )
    return True


def _steps(line: Line, columns: dict[int, CellKind]) -> list[float]:
    """Return the gaps between the line's numbers if they only rise or only fall."""
    try:
        numbers = [float(line.at(column).replace(",", ".")) for column in columns]
    except ValueError:
        return []
    steps = [after - before for before, after in pairwise(numbers)]
    one_way = all(step > 0 for step in steps) or all(step < 0 for step in steps)
    return [abs(step) for step in steps] if one_way else []


def _sparse_header(lines: list[Line], data: int) -> int:
    """Return the position of a header above `data` that names too few columns to stand out."""
    top = data - 1
    while top > 0 and _is_sparse_data(lines[top], lines[top - 1]):
        top -= 1
    if len(lines[top].cells) == 1:
        raise InputError(
            f"Row {lines[top].index + 1} ({shown(lines[top].text)}) has one cell, but row "
            f"{lines[data].index + 1} has {len(lines[data].cells)} and is not a header. Name "
            "every column, or give the delimiter."
        )
    return top


def _is_sparse_data(line: Line, above: Line) -> bool:
    return len(above.filled) > len(line.filled) or any(kind_of(c) in VALUES for c in line.cells)


def _header_block(lines: list[Line], top: int) -> range:
    """Return the header's lines, with group names above it and names or units below it."""
    stop = top + 1
    while stop < min(top + 4, len(lines) - 1) and _continues(lines[stop - 1 :]):
        stop += 1
    start = top
    margin = margin_of(lines[top:])
    while start > max(0, top - 2) and lines[start - 1].index == lines[start].index - 1:
        above, line = lines[start - 1], lines[start]
        if not any(above.cells[margin + 1 :]) or is_detail(above):
            break
        if not (_is_units(line) or _has_gaps(line)):
            break
        start -= 1
    return range(start, stop)


def _continues(lines: list[Line]) -> bool:
    """Say whether the second line still belongs to the header that the first is part of."""
    above, line, *below = lines
    values = value_columns(below)
    if _is_wording(above, line) and _stands_apart(line, below, values):
        return True
    ruled = not line.text.strip("".join(DASHES) + ": ")
    if ruled and values and (len(values) > 1 or not line.cells[0]):
        return True
    if _is_units(line) and all(kind_of(cell) is not CellKind.NUMBER for cell in line.filled):
        return any(kind_of(line.at(column)) is CellKind.WORD for column in values)
    cells = [cell for column in values if (cell := line.at(column))]
    if len(cells) < 2 or not names_every(line, values):
        return False
    if are_years(cells):
        repeated = len(set(cells)) < len(cells) or not line.cells[0]
        if repeated and _has_gaps(above):
            return not names_every(below[0], values)
        return len(below) > 1 and heads_years(line, below)
    labelled = len(line.filled) > len(cells)
    return not labelled or len(set(cells)) >= 3 or _is_grouping(above, line)


def _is_wording(names: Line, line: Line) -> bool:
    """Say whether the line spells out short names, as surveys do: `How old are you?` under `Q1`."""
    if all(cell.startswith('{"') for cell in line.filled):
        return True
    pairs = [(name, cell) for name, cell in zip(names.cells, line.cells, strict=False) if name]
    if _has_gaps(names) or any(kind_of(cell) in VALUES for _, cell in pairs):
        return False
    spelled = sum(
        len(cell) > len(name) and bool(re.search(r"[ ?？]|!!", cell)) for name, cell in pairs
    )
    terse = sum(" " not in name for name, _ in pairs)
    return 3 * spelled >= len(pairs) > 0 and 4 * terse >= 3 * len(pairs)


def _stands_apart(line: Line, below: list[Line], values: dict[int, CellKind]) -> bool:
    """Say whether a line of words is no row of data.

    A row with `not measured` in place of its numbers is still data.
    """
    cells = [line.at(column) for column in values]
    if any(kind_of(cell) is not CellKind.WORD for cell in cells) or len(set(cells)) < len(cells):
        return False
    marked = [c for c, cell in enumerate(line.cells) if re.search(r'[?？]$|!!|^\{"', cell)]
    if not marked:
        return len(cells) > 1
    return bool(values) or not any(x.at(c).endswith(("?", "？")) for c in marked for x in below)


def _is_units(line: Line) -> bool:
    """Say whether most of a line's cells are units."""
    cells = [cell for cell in line.filled if kind_of(cell) is not CellKind.MISSING or "---" in cell]
    units = [cell for cell in cells if len(cell) < 100 and _UNIT_CELL.fullmatch(cell)]
    return not cells or 2 * len(units) > len(cells)


def _has_gaps(line: Line) -> bool:
    """Say whether a line has an empty cell before its last, or repeats a cell."""
    inner = line.cells[: max((c for c, cell in enumerate(line.cells) if cell), default=0) + 1]
    return len(set(line.filled)) < len(inner)


def _is_grouping(above: Line, line: Line) -> bool:
    """Say whether the upper line names groups of the columns that the lower names one by one."""
    return len(set(above.filled)) < len(line.filled) or (_has_gaps(above) and _has_gaps(line))


def _describes(above: Line, line: Line) -> bool:
    """Say whether the lower line is plainly not the names: it has gaps or repeats, or is prose."""
    return len(set(line.filled)) < len(above.filled) or len(line.text) > 2 * len(above.text) + 20


def _merged(levels: list[Row]) -> Row:
    """Return the lowest names, each led by its group's where it is empty, repeated or a year."""
    names = levels[-1]
    for level in reversed(levels[:-1]):
        repeats = Counter(names)
        group, merged = "", []
        for above, name in zip_longest(level, names, fillvalue=""):
            group = above or group
            if not name or name == above:
                merged.append(above)
            else:
                vague = repeats[name] > 1 or re.fullmatch(YEAR, name)
                merged.append(f"{group} {name}".strip() if vague else name)
        names = merged
    return names


def under_titles(titles: list[Line], names: Row, start: int, notes: list[str]) -> Header:
    """Return a header, with a note of the titles that were skipped above it."""
    texts = [line.text for line in titles]
    if texts:
        notes = [
            f"Skipped {counted(len(texts), 'row')} above the table: {quoted(texts)}.",
            *notes,
        ]
    return Header(names, start, texts, notes)
