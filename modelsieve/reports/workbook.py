"""A report's tables, or a dataset, as one Excel workbook.

rustpy-xlsxwriter writes the file. This module chooses the sheets and fits them to Excel's limits.
"""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from datetime import date
from typing import IO, BinaryIO, NamedTuple, cast

import polars as pl
from rustpy_xlsxwriter import Format, write_worksheets

from modelsieve import words
from modelsieve.errors import LimitError
from modelsieve.reports import provenance
from modelsieve.reports.base import Provenance, Report, Table
from modelsieve.reports.exports import row_text_bytes, texts_of
from modelsieve.reports.typeset import worded_column
from modelsieve.spool import Spool, no_room
from modelsieve.tables.columns import unnamed

# Excel's own limits.
SHEET_ROWS, SHEET_COLUMNS, SHEET_NAME_LENGTH, CELL_LENGTH = 1_048_576, 16_384, 31, 32_767
_FIRST_DAY, _LARGEST_WHOLE_NUMBER = date(1900, 3, 1), 10**15 - 1
_DAYS_BEFORE_1970 = 25_569

MOST_CELLS, MOST_TEXT_BYTES = 15_000_000, 2**27
"""A larger table is named on the first sheet, with the advice to take it as CSV."""
MOST_HELD_CELLS, MOST_HELD_TEXT_BYTES = 250_000, 2**23
"""A sheet up to this size, which takes about 30 MB, is held in memory. Others are streamed."""

_COVER, _COVER_WIDTH = "answer", 110
_WIDEST_COLUMN = 60


class _Sheet(NamedTuple):
    """A _Sheet holds cells that Excel can keep, with a width and a format for each column."""

    cells: pl.DataFrame
    widths: list[float]
    formats: list[Format]


def to_xlsx(report: Report, source: Provenance) -> IO[bytes]:
    """Return a workbook of the answer, then each table, then a key to their columns."""
    sheets: dict[str, _Sheet] = {}
    contents: list[str] = []
    key: list[tuple[str, ...]] = []
    for name, table in report.tables.items():
        frame = table.build()
        if _exceeds(frame, MOST_CELLS, MOST_TEXT_BYTES):
            contents.append(f"{table.title}: too large for a workbook. Download {name}.csv.")
            continue
        for part in _sheet_sized(frame):
            sheet_name = _sheet_name(list(sheets), name)
            sheets[sheet_name] = _sheet(part)
            contents.append(f"{sheet_name}: {table.title}.")
            key += _key(sheet_name, table, part)
    if key:
        sheet_name = _sheet_name(list(sheets), "key")
        headings = ["sheet", "column", "heading", "meaning"]
        sheets[sheet_name] = _sheet(pl.DataFrame(key, headings, orient="row"))
        contents.append(f"{sheet_name}: What the columns mean.")
    cover, heading_rows = _cover(report, source, contents)
    return _write({_COVER: cover} | sheets, heading_rows)


def table_to_xlsx(frame: pl.DataFrame) -> IO[bytes]:
    """Return a workbook of one table on one sheet, or refuse a table that Excel cannot hold."""
    if frame.height >= SHEET_ROWS or frame.width > SHEET_COLUMNS:
        limit = f"{SHEET_ROWS - 1:,} rows and {SHEET_COLUMNS:,} columns"
    elif _exceeds(frame, MOST_CELLS, MOST_TEXT_BYTES):
        limit = f"{MOST_CELLS:,} cells and {MOST_TEXT_BYTES // 2**20} MiB of text"
    elif any((text.str.len_chars() > CELL_LENGTH).any() for text in texts_of(frame)):
        limit = f"{CELL_LENGTH:,} characters a cell"
    else:
        return _write({"table": _sheet(frame)}, [])
    raise LimitError(f"A sheet holds at most {limit}. Download table.csv or table.parquet.")


def _write(sheets: dict[str, _Sheet], heading_rows: list[int]) -> IO[bytes]:
    heading = Format().set_bold().set_background_color("#E6E9ED")
    prose = Format().set_text_wrap().set_align("top")
    row_formats = {
        name: {row: heading if row in heading_rows else prose for row in range(1, len(cells) + 1)}
        for name, (cells, *_) in sheets.items()
        if name == _COVER
    }
    file = Spool()
    try:
        write_worksheets(
            [(name, sheet.cells) for name, sheet in sheets.items()],
            # Given a file object and not a path, the library builds the whole file in memory.
            cast(BinaryIO, file) if sys.platform == "win32" else f"/dev/fd/{file.fileno()}",
            column_widths={name: sheet.widths for name, sheet in sheets.items()},
            column_formats={name: sheet.formats for name, sheet in sheets.items()},
            dedupe_strings={name: _shares_text(sheet.cells) for name, sheet in sheets.items()},
            freeze_panes={name: {"row": 1} for name in sheets if name != _COVER},
            header_format=dict.fromkeys(sheets, heading),
            row_formats=row_formats,
            inf_value="Inf",
        )
    except BaseException as error:
        file.close()
        # A failed write comes as an OSError or as a Rust panic, with its code only in the text.
        if found := re.search(r"(?:os error |Os \{ code: )(\d+)", str(error)):
            code = int(found[1])
            raise no_room(OSError(code, os.strerror(code))) from error
        raise
    return file


def _shares_text(cells: pl.DataFrame) -> bool:
    """Say whether a sheet's text should go in the workbook's shared table, as Excel's own does.

    R's openxlsx reads an `&` rightly only from there. But such a sheet cannot be streamed, and the
    library takes shared text that starts with `<r>` for markup.
    """
    if _exceeds(cells, MOST_HELD_CELLS, MOST_HELD_TEXT_BYTES):
        return False
    return not any(text.str.starts_with("<r>").any() for text in texts_of(cells))


def _exceeds(frame: pl.DataFrame, cells: int, text_bytes: int) -> bool:
    return frame.height * frame.width > cells or int(row_text_bytes(frame).sum()) > text_bytes


def _cover(report: Report, source: Provenance, contents: list[str]) -> tuple[_Sheet, list[int]]:
    """Return the first sheet, and the rows of its headings."""

    def worded(sentences: Sequence[str]) -> list[str]:
        return ["".join(provenance.in_words(sentence, source.spec)) for sentence in sentences]

    sections = {
        "As a formula": list(filter(None, [report.formula()])),
        "Warnings": worded(source.warnings),
        "Sheets": contents,
        "How this was run": [": ".join(line) for line in provenance.origin(report, source)],
        "How the file was read": worded(source.dataset_notes),
        "Options": [": ".join(line) for line in provenance.options(source.spec)],
    }
    lines, heading_rows = [report.title, *worded(report.answer())], []
    for heading, entries in sections.items():
        if entries:
            heading_rows.append(len(lines) + 1)
            lines += ["", heading, *entries]
    title, *body = map(_cut, lines)
    cells = pl.Series(title, body, pl.String).to_frame()
    return _Sheet(cells, [_COVER_WIDTH], [Format()]), heading_rows


def _key(sheet_name: str, table: Table, frame: pl.DataFrame) -> Iterator[tuple[str, ...]]:
    """Yield a row of the key for each column whose name is not all there is to say."""
    for name in frame.columns:
        column = worded_column(name, table, {})
        if column.heading != name or column.meaning:
            heading = ": ".join(filter(None, (column.group, column.heading)))
            yield sheet_name, name, heading, column.meaning


def _sheet_sized(frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Yield the table in parts that each fit on a sheet, under a row of headings."""
    for left in range(0, frame.width or 1, SHEET_COLUMNS):
        block = pl.DataFrame(frame.get_columns()[left : left + SHEET_COLUMNS])
        for top in range(0, frame.height or 1, SHEET_ROWS - 1):
            yield block.slice(top, SHEET_ROWS - 1)


def _sheet_name(others: list[str], name: str) -> str:
    """Return a name that Excel allows and that no other sheet has.

    Excel bans some characters, ignores case, and keeps "History" for itself.
    """
    taken = {"history", _COVER, *(other.lower() for other in others)}
    stem = re.sub(r"[\[\]:*?/\\'\x00-\x1f]", "_", name)[:SHEET_NAME_LENGTH] or "table"
    candidate, copy = stem, 1
    while candidate.lower() in taken:
        copy += 1
        candidate = f"{stem[: SHEET_NAME_LENGTH - 6]} ({copy})"
    return candidate


def _sheet(frame: pl.DataFrame) -> _Sheet:
    columns, formats = [], []
    for position, column in enumerate(frame, 1):
        name = column.name
        if _cut(name) != name:  # Two names may differ only in what is cut off.
            name = _cut(f"{position}: {name}")
        values, format = _excel_values(unnamed(column))
        columns.append(values.alias(name))
        formats.append(format)
    return _Sheet(pl.DataFrame(columns), [_column_width(column) for column in frame], formats)


def _excel_values(values: pl.Series) -> tuple[pl.Series, Format]:
    """Return a column as Excel can hold it, and the format that shows it.

    Excel has no dates before March 1900 and keeps 15 digits, so such values become text.
    """
    kind = values.dtype
    if kind == pl.Boolean or kind.is_float():
        return values, Format()
    if kind.is_integer() and (values.cast(float).abs() <= _LARGEST_WHOLE_NUMBER).all():
        return values.cast(pl.Int64), Format()
    if kind in (pl.Date, pl.Datetime) and (values.cast(pl.Date) >= _FIRST_DAY).all():
        # The library's own conversion would drop the parts of a second.
        days = values.cast(pl.Datetime("us")).cast(pl.Int64) / 86_400e6 + _DAYS_BEFORE_1970
        pattern = "yyyy-mm-dd" if kind == pl.Date else "yyyy-mm-dd hh:mm:ss"
        return days, Format().set_num_format(pattern)
    texts = values.cast(pl.String)
    if (texts.str.len_bytes() > CELL_LENGTH).any():
        texts = texts.map_elements(_cut, pl.String)
    return texts, Format()


def _cut(text: str) -> str:
    """Return as much of a text as a cell holds. Excel counts in units of UTF-16."""
    return text.encode("utf-16-le")[: 2 * CELL_LENGTH].decode("utf-16-le", errors="ignore")


def _column_width(column: pl.Series) -> int:
    """Return a width, in letters, that shows the name and the first hundred cells."""
    texts = (str(cell)[:_WIDEST_COLUMN] for cell in [column.name, *column.head(100)])
    return min(max(map(words.text_width, texts)), _WIDEST_COLUMN) + 2
