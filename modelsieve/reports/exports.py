"""A table as a CSV, JSON or Parquet file, written to a spool piece by piece."""

from collections.abc import Iterator
from itertools import pairwise
from typing import IO, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from modelsieve.spool import Spool, write_table
from modelsieve.tables.columns import unnamed

TableFormat = Literal["csv", "json", "parquet"]

PIECE_BYTES = 2**24
"""At most about this much of a file is in memory at once, however long the table is."""
_PIECE_BYTES_A_COLUMN = 2**18
"""A narrow table's pieces stay in the processor's cache, which nearly halves the time of JSON."""
_NUMBER_BYTES = 24  # The longest that a float is written.

# A spreadsheet would run such text. A signed number, such as the level "-1", is only a number.
_FORMULA = r"^[\t\r]|^\s*[=+\-@]"
_SIGNED_NUMBER = r"^[+\-][0-9.]*$"


def export(frame: pl.DataFrame, format: TableFormat) -> IO[bytes]:
    return {"csv": to_csv, "json": to_json, "parquet": to_parquet}[format](frame)


def to_parquet(frame: pl.DataFrame) -> IO[bytes]:
    file = Spool()
    write_table(frame.write_parquet, file)
    return file


def to_csv(frame: pl.DataFrame) -> IO[bytes]:
    """Return the table as CSV in UTF-8, with no text that a spreadsheet would run as a formula."""
    texts = texts_of(frame)
    is_ascii = all((text.str.len_bytes() == text.str.len_chars()).all() for text in texts)
    # Excel takes a file with no byte order mark for the local code page.
    file = Spool(b"" if is_ascii else b"\xef\xbb\xbf")
    header = pl.DataFrame([[name] for name in _inert(pl.Series(frame.columns, dtype=pl.String))])
    file.write(header.write_csv(include_header=False).encode())
    for piece in pieces(frame):
        safe = pl.DataFrame([_inert(c) if c.dtype == pl.String else c for c in piece])
        file.write(safe.write_csv(include_header=False).encode())
    return file


def _inert(column: pl.Series) -> pl.Series:
    """Return the column with an apostrophe before each text that looks like a formula."""
    text = unnamed(column)
    runs = text.str.contains(_FORMULA) & ~text.str.contains(_SIGNED_NUMBER)
    return ("'" + text).zip_with(runs.fill_null(False), text).alias(column.name)


def to_json(frame: pl.DataFrame) -> IO[bytes]:
    """Return the table as `{"rows": [...]}`, with an object for each row."""
    file = Spool(b'{"rows":[')
    for index, piece in enumerate(pieces(frame)):
        file.write(b"," if index else b"")
        file.write(memoryview(piece.write_json().encode())[1:-1])  # Without its brackets.
    file.write(b"]}")
    return file


def least_json_bytes(frame: pl.DataFrame) -> int:
    """Return a lower bound on the size of `to_json`, without writing it."""
    keys = sum(len(name) + len('"":0,') for name in frame.columns)
    return frame.height * keys + int(row_text_bytes(frame).sum())


def pieces(frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Yield runs of rows that take up to `PIECE_BYTES`, even with a name beside every cell."""
    sizes = row_text_bytes(frame) + sum(len(name) + _NUMBER_BYTES for name in frame.columns)
    most = min(PIECE_BYTES, _PIECE_BYTES_A_COLUMN * max(frame.width, 1))
    starts = np.flatnonzero(np.diff(sizes.cumsum() // most, prepend=-1)).tolist()
    for start, end in pairwise([*starts, frame.height]):
        yield frame.slice(start, end - start)


def row_text_bytes(frame: pl.DataFrame) -> NDArray[np.int64]:
    """Return the bytes of text in each row.

    The table's own size is no guide: in memory many cells can share a text that a file repeats.
    """
    sizes = np.zeros(frame.height, np.int64)
    for column in frame:
        if column.dtype == pl.String:
            sizes += unnamed(column).str.len_bytes().fill_null(0).to_numpy()
    return sizes


def texts_of(frame: pl.DataFrame) -> list[pl.Series]:
    """Return all the text in a table: its names, then each column of text."""
    names = pl.Series(frame.columns, dtype=pl.String)
    return [names, *(unnamed(column) for column in frame if column.dtype == pl.String)]
