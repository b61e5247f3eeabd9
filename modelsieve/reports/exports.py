"""Tables as files, each written piece by piece to a spool."""

from typing import IO, Literal

import polars as pl

from modelsieve.reports.base import Provenance, Report
from modelsieve.reports.pieces import pieces, text_bytes
from modelsieve.reports.workbook import write_workbook
from modelsieve.spool import Spool, write_table
from modelsieve.tables.columns import unnamed

# What a spreadsheet would run. A signed number, such as the level "-1", is only a number.
_FORMULA = r"^[\t\r]|^\s*[=+\-@]"
_SIGNED_NUMBER = r"^[+\-][0-9.]*$"

TableFormat = Literal["csv", "json", "parquet"]


def export(frame: pl.DataFrame, format: TableFormat) -> IO[bytes]:
    return {"csv": to_csv, "json": to_json, "parquet": to_parquet}[format](frame)


def to_parquet(frame: pl.DataFrame) -> IO[bytes]:
    write_table(frame.write_parquet, file := Spool())
    return file


def to_csv(frame: pl.DataFrame) -> IO[bytes]:
    """UTF-8. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    names = pl.Series(frame.columns, dtype=pl.String)
    texts = [names, *(unnamed(column) for column in frame if column.dtype == pl.String)]
    is_ascii = all((text.str.len_bytes() == text.str.len_chars()).all() for text in texts)
    # Excel takes a file with no byte order mark for the local code page.
    file = Spool(b"" if is_ascii else b"\xef\xbb\xbf")
    header = pl.DataFrame([[name] for name in _inert(names)])
    file.write(header.write_csv(include_header=False).encode())
    for piece in pieces(frame):
        safe = pl.DataFrame([_inert(c) if c.dtype == pl.String else c for c in piece])
        file.write(safe.write_csv(include_header=False).encode())
    return file


def _inert(column: pl.Series) -> pl.Series:
    text = unnamed(column)
    runs = text.str.contains(_FORMULA) & ~text.str.contains(_SIGNED_NUMBER)
    return ("'" + text).zip_with(runs.fill_null(False), text).alias(column.name)


def to_json(frame: pl.DataFrame) -> IO[bytes]:
    file = Spool(b'{"rows":[')
    for index, piece in enumerate(pieces(frame)):
        file.write(b"," if index else b"")
        file.write(memoryview(piece.write_json().encode())[1:-1])
    file.write(b"]}")
    return file


def least_json_bytes(frame: pl.DataFrame) -> int:
    return frame.height * sum(len(name) + 5 for name in frame.columns) + int(
        text_bytes(frame).sum()
    )


def to_xlsx(report: Report, source: Provenance) -> IO[bytes]:
    file = Spool()
    write_workbook(file, report, source)
    return file
