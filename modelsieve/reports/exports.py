"""Tables as files."""

import io
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from modelsieve.errors import LimitError
from modelsieve.reports.base import Report
from modelsieve.reports.charts.frame import text_width

SHEET_ROWS, SHEET_COLUMNS, SHEET_NAME_LENGTH = 1_048_576, 16_384, 31
MOST_CELLS = 20_000_000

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


def _inert(text: pl.Series) -> pl.Series:
    runs = text.str.contains(_FORMULA) & ~text.str.contains(_SIGNED_NUMBER)
    return ("'" + text).zip_with(runs.fill_null(False), text).alias(text.name)


def to_json(frame: pl.DataFrame) -> bytes:
    return b'{"rows":%b}' % frame.write_json().encode()


def to_xlsx(report: Report) -> bytes:
    """The answer, then a sheet for each table. One too large for a sheet runs on over several."""
    from xlsxwriter import Workbook

    frames = {name: table.build() for name, table in report.tables.items()}
    cells = sum(frame.height * frame.width for frame in frames.values())
    if cells > MOST_CELLS:
        raise LimitError(
            f"The tables hold {cells:,} cells, and a workbook is limited to {MOST_CELLS:,}. "
            "Download each table as CSV instead."
        )
    file = io.BytesIO()
    options = {
        "constant_memory": True,
        "strings_to_formulas": False,
        "strings_to_urls": False,
        "nan_inf_to_errors": True,
        "remove_timezone": True,
        "default_date_format": "yyyy-mm-dd",
    }
    with Workbook(file, options) as book:
        bold = book.add_format({"bold": True, "bg_color": "#e6e9ed"})
        wrapped = book.add_format({"text_wrap": True, "valign": "top"})
        cover = book.add_worksheet("answer")
        cover.set_column(0, 0, 110)
        cover.write_string(0, 0, report.title, bold)
        for row, sentence in enumerate(report.answer(), start=1):
            cover.write_string(row, 0, sentence, wrapped)
        for name, frame in frames.items():
            for part in _sheet_sized(frame):
                _write_sheet(book, book.add_worksheet(_sheet_name(book, name)), part, bold)
    return file.getvalue()


def _sheet_sized(frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
    for left in range(0, frame.width or 1, SHEET_COLUMNS):
        for top in range(0, frame.height or 1, SHEET_ROWS - 1):
            yield frame[top : top + SHEET_ROWS - 1, left : left + SHEET_COLUMNS]


def _sheet_name(book: Any, name: str) -> str:
    """Excel bans some characters, ignores case, and keeps "History" for itself."""
    taken = {"history", *(sheet.name.lower() for sheet in book.worksheets())}
    stem = candidate = re.sub(r"[\[\]:*?/\\'\x00-\x1f]", "_", name)[:SHEET_NAME_LENGTH] or "table"
    copy = 1
    while candidate.lower() in taken:
        copy += 1
        candidate = f"{stem[: SHEET_NAME_LENGTH - 6]} ({copy})"
    return candidate


def _write_sheet(book: Any, sheet: Any, frame: pl.DataFrame, header: Any) -> None:
    moment = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
    writers = []
    for position, column in enumerate(frame.get_columns()):
        longest = max(text_width(str(cell)) for cell in [column.name, *column.head(100)])
        sheet.set_column(position, position, min(longest, 60) + 2)
        sheet.write_string(0, position, column.name, header)
        # `write` would take text in braces for an array formula, whatever the options say.
        write = sheet.write_string if column.dtype == pl.String else sheet.write
        writers.append((write, moment if column.dtype == pl.Datetime else None))
    sheet.freeze_panes(1, 0)
    for row, values in enumerate(frame.iter_rows(), start=1):
        for position, (value, (write, style)) in enumerate(zip(values, writers, strict=True)):
            if value is not None:
                write(row, position, value, style)
