"""The body of a delimited file as blocks of whole rows that polars splits as `csv` would.

Each block begins with a line end, since polars takes text that begins `x^` for a zlib stream.
"""

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from modelsieve.errors import InputError
from modelsieve.tables.reading.lines import Row, is_empty
from modelsieve.words import quoted

Block = Callable[[], bytes]
"""A function that makes a block when it is needed, so that the file is never held twice."""

BLOCK_BYTES = 2**22
REWRITTEN_DELIMITER = ";"
_BYTES_A_COLUMN = 2_000


class IrregularError(Exception):
    """An IrregularError says that rows need rewriting before polars can split them.

    The cause is a stray quotation mark, an old line end or extra cells.
    """


def cut(data: bytes, start: int, stop: int, width: int, delimiter: str) -> Iterator[Block]:
    """Yield the bytes from `start` to `stop` as blocks that end outside quotation marks."""
    if delimiter == " " or not delimiter.isascii():
        raise IrregularError
    while start < stop:
        end = _line_end(data, start + _size(width), stop)
        within_cell = data.find(b'"', start, end) >= 0 and count(data[start:end], '"') % 2
        while within_cell and end < stop:
            later = _line_end(data, end, stop)
            within_cell ^= data.count(b'"', end, later) % 2
            end = later
        yield partial(_regular, memoryview(data)[start:end], delimiter)
        start = end


def rewritten(rows: Iterable[Row], first: int, width: int, delimiter: str) -> Iterator[Block]:
    """Yield blocks of the rows that `csv` has split, which begin at row `first` of the file."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter=REWRITTEN_DELIMITER)
    for number, row in enumerate(rows, first):
        if len(row) > width and not is_empty(row[width:]):
            raise InputError(
                f"Row {number:,} has {len(row):,} cells, but the table has {width:,} columns: "
                f"{quoted(row, 8)}. Put quotation marks around cells that hold {delimiter!r}, "
                "or give delimiter or header_row."
            )
        writer.writerow(row[:width])
        if text.tell() > _size(width):
            yield partial(bytes, b"\n" + text.getvalue().encode())
            text.truncate(text.seek(0))
    yield partial(bytes, b"\n" + text.getvalue().encode())


def count(block: bytes, sign: str) -> int:
    """Count a sign as `bytes.count` does, but ten times as fast where it is common."""
    return sum(int(np.count_nonzero(part == ord(sign))) for part in _parts(block))


def has_leading_zero(block: bytes, delimiter: str) -> bool:
    """Say whether any cell begins with 0 and another digit."""
    openers = [ord(sign) for sign in (delimiter, "\n", '"', " ")]
    for part in _parts(block, overlap=2):
        # Line ends, quotation marks, tabs and commas all come before the minus sign.
        found = part[:-2] < ord("-")
        if delimiter >= "-":
            found |= part[:-2] == ord(delimiter)
        found &= part[1:-1] == ord("0")
        found &= part[2:] - ord("0") < 10
        if found.any() and np.isin(part[:-2][found], openers).any():
            return True
    return False


def _parts(block: bytes, overlap: int = 0) -> Iterator[np.ndarray]:
    """Yield views of the block that fit in the processor's cache."""
    view, size = np.frombuffer(block, np.uint8), 2**18
    return (view[at : at + size + overlap] for at in range(0, len(view), size))


def _size(width: int) -> int:
    return max(BLOCK_BYTES, width * _BYTES_A_COLUMN)


def _line_end(data: bytes, at: int, stop: int) -> int:
    return data.find(b"\n", at, stop) + 1 or stop


def _regular(rows: memoryview, delimiter: str) -> bytes:
    """Return the rows as a block, or raise IrregularError if polars would split them wrongly."""
    block = b"".join([b"\n", rows, b"\n" * (rows[-1] != ord("\n"))])
    view = np.frombuffer(block, np.uint8)
    if b"\r" in block and (view[np.flatnonzero(view == ord("\r")) + 1] != ord("\n")).any():
        raise IrregularError
    if b'"' in block:
        quotes = np.flatnonzero(view == ord('"'))
        edge = np.isin(np.arange(256), list(f'{delimiter}\r\n"'.encode()))
        if len(quotes) % 2 or not edge[view[np.append(quotes[::2] - 1, quotes[1::2] + 1)]].all():
            raise IrregularError
    return block
