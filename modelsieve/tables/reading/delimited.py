"""CSV and its kin.

The `csv` module splits the first and last rows, where titles and footnotes are. In a long file
polars splits the rest, and parses as it goes the columns that begin with plain numbers.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

import polars as pl

from modelsieve.errors import InputError
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.reading import ReadOptions
from modelsieve.tables.reading import bulk, grid
from modelsieve.tables.reading.footer import Footer
from modelsieve.tables.reading.header import Header, Row, find_header, is_empty
from modelsieve.tables.reading.records import (
    DELIMITERS,
    Records,
    find_delimiter,
    named_delimiter,
)
from modelsieve.tables.reading.result import Reading
from modelsieve.tables.reading.sizes import check_padding, check_shape
from modelsieve.words import counted, quoted

LONG_FILE_BYTES = 100_000
_TAIL_BYTES = 32_768
_CHUNK_CELLS = 500_000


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
        rows = list(islice(Records(data, delimiter, limits), 2 * limits.max_columns + 1000))
        check_shape(0, len(rows) // 2 - 499, limits)
        reading = grid.read_transposed(rows, delimiter, options, limits)
    else:
        reading = _read(data, delimiter, options, limits)
    if delimiter == "," or reading.table.width == 1:
        return reading
    name = next((name for name, sign in DELIMITERS.items() if sign == delimiter), repr(delimiter))
    return Reading(reading.table, [f"The delimiter is the {name}.", *reading.notes])


def _read(data: bytes, delimiter: str, options: ReadOptions, limits: Limits) -> Reading:
    records = Records(data, delimiter, limits)
    line_ends = [0]

    def noting_lines() -> Iterator[Row]:
        for row in records:
            line_ends.append(records.line)
            yield row

    head = grid.head_of(noting_lines(), options.header_row)
    header = find_header(head, options.header_row)
    header = _with_row_names(header, head[header.start :], data, delimiter)

    if len(data) < LONG_FILE_BYTES:
        rows = list(Records(data, delimiter, limits))
        footer = grid.footer_of(rows, header.start)
        body = _split_body(rows[header.start : footer.stop], header, delimiter, limits)
    else:
        skip = line_ends[header.start]
        data, footer = _without_footer(data, skip, delimiter, limits)
        body = bulk.read_body(data, skip, header, delimiter, options, limits) or _split_body(
            islice(Records(data, delimiter, limits), header.start, None), header, delimiter, limits
        )
    return grid.assemble(header, body, footer, options, limits)


def _with_row_names(header: Header, rows: list[Row], data: bytes, delimiter: str) -> Header:
    """R leaves the column of row names out of the header."""
    rows = [row for row in rows if row]
    like_r = delimiter in " \t" or data.startswith(b'"')
    if not (like_r and header.names and rows):
        return header
    longer = all(len(row) == len(header.names) + 1 for row in rows) and any(r[-1] for r in rows)
    if longer and len({row[0] for row in rows}) == len(rows):
        return replace(header, names=["", *header.names])
    return header


def _without_footer(data: bytes, skip: int, delimiter: str, limits: Limits) -> tuple[bytes, Footer]:
    size = _TAIL_BYTES
    while size < len(data) and size < 2**22 and data.count(b"\n", -size) < 12:
        size *= 4
    lines = data[-size:].splitlines(keepends=True)
    # The first line is cut short, and the header may lie within reach.
    above = data.count(b"\n", 0, -size) if size > len(data) // 8 else skip
    lines = lines[max(1, skip - above) :]
    quotes = sum(line.count(b'"') for line in lines)
    while quotes % 2:
        quotes -= lines.pop(0).count(b'"')
    records = Records(b"".join(lines), delimiter, limits)
    rows, ends = [], [0]
    try:
        for row in records:
            rows.append(row)
            ends.append(records.line)
    except InputError:
        return data, Footer(0, [])  # Reading from the top names the line at fault.
    footer = grid.footer_of(rows, 0)
    return data[: len(data) - sum(map(len, lines[ends[footer.stop] :]))], footer


def _split_body(rows: Iterable[Row], header: Header, delimiter: str, limits: Limits) -> grid.Body:
    """The rows as columns of text, built a chunk at a time to spare memory."""
    width = len(header.names)
    chunks: list[list[pl.Series]] = []
    chunk: list[Row] = []
    short: list[int] = []
    count = cells = 0
    for number, row in enumerate(rows, header.start + 1):
        width = width or len(row)
        if len(row) > width:
            if not is_empty(row[width:]):
                raise InputError(
                    f"Row {number:,} has {len(row):,} cells, but the table has {width:,} columns: "
                    f"{quoted(row, 8)}. Put quotation marks around cells that hold {delimiter!r}, "
                    "or give delimiter or header_row."
                )
            row = row[:width]
        elif len(row) < width and not is_empty(row) and any(header.names[len(row) :] or [True]):
            short.append(number)
        chunk.append(row)
        count, cells = count + bool(row), cells + len(row)
        if len(chunk) * width >= _CHUNK_CELLS:
            check_shape(count, 0, limits)
            check_padding(number, width, cells)
            chunks.append(grid.text_columns(chunk, width))
            chunk = []
    chunks.append(grid.text_columns(chunk, width))
    columns = chunks[0] if len(chunks) == 1 else [pl.concat(x) for x in zip(*chunks, strict=True)]
    notes = []
    if short:
        notes.append(
            f"{counted(len(short), 'row')} ended early, the first being row {short[0]:,}. "
            "The last columns are missing there."
        )
    return grid.Body(columns, delimiter, notes=notes)
