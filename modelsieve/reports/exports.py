"""Tables as files."""

import io

import polars as pl

from modelsieve.reports.base import Report
from modelsieve.reports.workbook import write_workbook
from modelsieve.tables.columns import unnamed

# What a spreadsheet would run. A signed number, such as the level "-1", is only a number.
_FORMULA = r"^[\t\r]|^\s*[=+\-@]"
_SIGNED_NUMBER = r"^[+\-][0-9.]*$"


def to_csv(frame: pl.DataFrame) -> bytes:
    """UTF-8. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    header = pl.DataFrame([[name] for name in _inert(pl.Series(frame.columns, dtype=pl.String))])
    body = pl.DataFrame([_inert(c) if c.dtype == pl.String else c for c in frame.get_columns()])
    file = io.BytesIO()
    header.write_csv(file, include_header=False)
    body.write_csv(file, include_header=False)
    content = file.getvalue()
    # Excel takes a file with no byte order mark for the local code page.
    return content if content.isascii() else b"\xef\xbb\xbf" + content


def _inert(column: pl.Series) -> pl.Series:
    text = unnamed(column)
    runs = text.str.contains(_FORMULA) & ~text.str.contains(_SIGNED_NUMBER)
    return ("'" + text).zip_with(runs.fill_null(False), text).alias(column.name)


def to_json(frame: pl.DataFrame) -> bytes:
    return b'{"rows":%b}' % frame.write_json().encode()


def to_xlsx(report: Report) -> bytes:
    file = io.BytesIO()
    write_workbook(file, report)
    return file.getvalue()
