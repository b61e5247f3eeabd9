"""CSV and its kin.

The `csv` module looks at the first and last rows, where titles and footnotes are, and mends rows
that are irregular. polars builds the columns.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from modelsieve.errors import InputError
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.reading import ReadOptions
from modelsieve.tables.reading import blocks, grid
from modelsieve.tables.reading.body import LONG_BYTES, FileLayout, read_body
from modelsieve.tables.reading.finishing import Reading
from modelsieve.tables.reading.footer import Footer
from modelsieve.tables.reading.header import Header, find_header
from modelsieve.tables.reading.lines import Row, is_empty
from modelsieve.tables.reading.sizes import check_shape
from modelsieve.tables.reading.splitter import (
    DELIMITERS,
    RowSplitter,
    find_delimiter,
    named_delimiter,
)

_TAIL_BYTES = 32_768


def read_delimited(data: bytes, options: ReadOptions, limits: Limits) -> Reading:
    declared = re.match(rb'"?sep=([^"\r\n\0\x80-\xff])"?(?=[\r\n])', data)
    if declared:
        data = data[declared.end() :]
    if options.delimiter:
        delimiter = named_delimiter(options.delimiter)
    elif declared:
        delimiter = declared[1].decode()
    else:
        delimiter = find_delimiter(data, (options.header_row or 1) - 1)

    if options.transpose:
        rows = list(islice(RowSplitter(data, delimiter, limits), 2 * limits.max_columns + 1000))
        check_shape(0, len(rows) // 2 - 499, limits)
        reading = grid.read_transposed(rows, delimiter, options, limits)
    else:
        reading = _read(data, delimiter, options, limits)
    if delimiter == "," or reading.table.width == 1:
        return reading
    name = next((name for name, sign in DELIMITERS.items() if sign == delimiter), repr(delimiter))
    return reading._replace(notes=[f"The delimiter is the {name}.", *reading.notes])


def _read(data: bytes, delimiter: str, options: ReadOptions, limits: Limits) -> Reading:
    splitter = RowSplitter(data, delimiter, limits)
    head = grid.head_of(splitter, options.header_row)
    header = find_header(head, options.header_row)
    header = _with_row_names(header, head[header.start :], data, delimiter)
    start = splitter.ends[header.start]
    stop, footer = _find_footer(data, start, delimiter, limits)
    names = header.names or [""] * len(head[header.start])
    layout = FileLayout(names, delimiter, options, grid.dash_is_zero(header, footer, options))

    def rows() -> Iterator[Row]:
        return islice(RowSplitter(data[:stop], delimiter, limits), header.start, None)

    try:
        source = list(blocks.cut(data, start, stop, len(names), delimiter))
        body = read_body(source, delimiter, layout, limits)
    except blocks.IrregularError:
        mended = list(blocks.rewritten(rows(), header.start + 1, len(names), delimiter))
        body = read_body(mended, blocks.REWRITTEN_DELIMITER, layout, limits)

    named = max((at for at, name in enumerate(header.names, 1) if name), default=len(names))
    if body.columns[named - 1].has_nulls() and _may_end_early(data, delimiter, body):
        numbered = enumerate(rows(), header.start + 1)
        if short := next((n for n, row in numbered if len(row) < named and not is_empty(row)), 0):
            note = f"Some rows end early, from row {short:,}. The last columns are missing there."
            body = replace(body, notes=[*body.notes, note])
    return grid.assemble(header, body, footer, options, limits)


def _may_end_early(data: bytes, delimiter: str, body: grid.Body) -> bool:
    """Say whether some row could be short. Counting delimiters spares a long file the search."""
    if len(data) < LONG_BYTES or not delimiter.isascii():
        return True
    rows = max(column.count() for column in body.columns)
    return blocks.count(data, delimiter) < (rows + 1) * (len(body.columns) - 1)


def _with_row_names(header: Header, rows: list[Row], data: bytes, delimiter: str) -> Header:
    """Add an empty name for the column of row names, which R leaves out of the header."""
    rows = [row for row in rows if row]
    like_r = delimiter in " \t" or data.startswith(b'"')
    if not (like_r and header.names and rows):
        return header
    longer = all(len(row) == len(header.names) + 1 for row in rows) and any(r[-1] for r in rows)
    if longer and len({row[0] for row in rows}) == len(rows):
        return replace(header, names=["", *header.names])
    return header


def _find_footer(data: bytes, start: int, delimiter: str, limits: Limits) -> tuple[int, Footer]:
    """Return the byte at which the body that begins at `start` ends, and the footer below it."""
    size = _TAIL_BYTES
    while size < min(len(data), 2**22) and data.count(b"\n", -size) < 12:
        size *= 4
    tail = data[max(start, len(data) - size) :]
    if start + len(tail) < len(data):
        # The first line is cut short, and may lie within a quoted cell.
        lines = tail.splitlines(keepends=True)[1:]
        quotes = sum(line.count(b'"') for line in lines)
        while quotes % 2:
            quotes -= lines.pop(0).count(b'"')
        tail = b"".join(lines)
    splitter = RowSplitter(tail, delimiter, limits)
    try:
        footer = grid.footer_of(list(splitter), 0, list)
    except InputError:
        return len(data), Footer(0, [])  # Reading from the top names the line at fault.
    return len(data) - len(tail) + splitter.ends[footer.stop], footer
