"""A report's tables as one Excel workbook."""

import re
from collections.abc import Callable, Iterator
from datetime import date
from functools import partial
from typing import IO, Any

import polars as pl

from modelsieve.reports.base import Report
from modelsieve.reports.charts.frame import text_width
from modelsieve.tables.columns import unnamed

SHEET_ROWS, SHEET_COLUMNS, SHEET_NAME_LENGTH = 1_048_576, 16_384, 31
MOST_CELLS = 15_000_000
"""A larger table is named on the first sheet, with the advice to take it as CSV."""

_OPTIONS = {"constant_memory": True, "nan_inf_to_errors": True, "remove_timezone": True}


def write_workbook(file: IO[bytes], report: Report) -> None:
    """The answer and contents, then each table: one too large for a sheet runs on over several."""
    from xlsxwriter import Workbook

    with Workbook(file, _OPTIONS) as book:
        header = book.add_format({"bold": True, "bg_color": "#e6e9ed"})
        wrapped = book.add_format({"text_wrap": True, "valign": "top"})
        cover = book.add_worksheet("answer")
        contents = []
        for name, table in report.tables.items():
            frame = table.build()
            if frame.height * frame.width > MOST_CELLS:
                contents.append(f"{table.title}: too large for a workbook. Download {name}.csv.")
                continue
            for part in _sheet_sized(frame):
                sheet = book.add_worksheet(_sheet_name(book, name))
                _write_table(book, sheet, part, header)
                contents.append(f"{sheet.name}: {table.title}. {table.caption}".strip())

        cover.set_column(0, 0, 110)
        lines = [(report.title, header), *((sentence, wrapped) for sentence in report.answer())]
        lines += [("", None), ("Sheets", header), *((entry, wrapped) for entry in contents)]
        for row, (text, style) in enumerate(lines):
            _write_text(cover, row, 0, text, style)


def _sheet_sized(frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
    for left in range(0, frame.width or 1, SHEET_COLUMNS):
        block = pl.DataFrame(frame.get_columns()[left : left + SHEET_COLUMNS])
        for top in range(0, frame.height or 1, SHEET_ROWS - 1):
            yield block.slice(top, SHEET_ROWS - 1)


def _sheet_name(book: Any, name: str) -> str:
    """Excel bans some characters, ignores case, and keeps "History" for itself."""
    taken = {"history", *(sheet.name.lower() for sheet in book.worksheets())}
    stem = candidate = re.sub(r"[\[\]:*?/\\'\x00-\x1f]", "_", name)[:SHEET_NAME_LENGTH] or "table"
    copy = 1
    while candidate.lower() in taken:
        copy += 1
        candidate = f"{stem[: SHEET_NAME_LENGTH - 6]} ({copy})"
    return candidate


def _write_table(book: Any, sheet: Any, frame: pl.DataFrame, header: Any) -> None:
    for position, column in enumerate(frame.get_columns()):
        longest = max(text_width(str(cell)) for cell in [column.name, *column.head(100)])
        sheet.set_column(position, position, min(longest, 60) + 2)
        _write_text(sheet, 0, position, column.name, header)
    sheet.freeze_panes(1, 0)
    writers = [_cell_writer(book, sheet, unnamed(column)) for column in frame.get_columns()]
    for row, values in enumerate(frame.iter_rows(), start=1):
        for position, value in enumerate(values):
            if value is not None:
                writers[position](row, position, value)


def _cell_writer(book: Any, sheet: Any, column: pl.Series) -> Callable[[int, int, Any], Any]:
    """Excel has no dates before March 1900 and keeps 15 digits, so such values stay text."""
    kind = column.dtype
    if kind == pl.Boolean:
        return partial(sheet.write_boolean)
    if kind.is_float() or (kind.is_integer() and (column.cast(float).abs() < 1e15).all()):
        return partial(sheet.write_number)
    if kind in (pl.Date, pl.Datetime) and (column.cast(pl.Date) >= date(1900, 3, 1)).all():
        pattern = "yyyy-mm-dd" if kind == pl.Date else "yyyy-mm-dd hh:mm:ss"
        return partial(sheet.write_datetime, cell_format=book.add_format({"num_format": pattern}))
    return partial(_write_text, sheet)


def _write_text(sheet: Any, row: int, position: int, value: object, style: Any = None) -> None:
    text = str(value)
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would copy this into the file as markup. In pieces, it is escaped.
        sheet.write_rich_string(row, position, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, position, text, style)
