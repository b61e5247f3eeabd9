"""A report's tables as one Excel workbook."""

import re
from collections.abc import Iterator, Sequence
from typing import IO

import polars as pl

from modelsieve.reports.base import Report
from modelsieve.reports.charts.frame import text_width
from modelsieve.reports.pieces import text_bytes
from modelsieve.reports.xlsx import Style, new_book

SHEET_ROWS, SHEET_COLUMNS, SHEET_NAME_LENGTH = 1_048_576, 16_384, 31
MOST_CELLS, MOST_TEXT_BYTES = 15_000_000, 2**27
"""A larger table is named on the first sheet, with the advice to take it as CSV."""


def write_workbook(
    file: IO[bytes], report: Report, warnings: Sequence[str], notes: Sequence[str]
) -> None:
    """The answer, warnings and contents, then each table: a large one runs on over several sheets.

    `notes` say how the data's file was read.
    """
    with new_book(file, "answer") as book:
        contents = []
        for name, table in report.tables.items():
            frame = table.build()
            if frame.height * frame.width > MOST_CELLS or text_bytes(frame).sum() > MOST_TEXT_BYTES:
                contents.append(f"{table.title}: too large for a workbook. Download {name}.csv.")
                continue
            for part in _sheet_sized(frame):
                sheet = _sheet_name(book.names, name)
                book.write_table(sheet, part, [_width(column) for column in part])
                contents.append(f"{sheet}: {table.title}. {table.caption}".strip())

        sections = [
            (report.title, report.answer()),
            ("Warnings", warnings),
            ("Sheets", contents),
            ("How the file was read", notes),
        ]
        lines = []
        for heading, entries in sections:
            if entries:
                lines += [("", Style.PLAIN), (heading, Style.HEADER)]
                lines += [(entry, Style.WRAPPED) for entry in entries]
        book.write_lines("answer", lines[1:], 110)


def _sheet_sized(frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
    for left in range(0, frame.width or 1, SHEET_COLUMNS):
        block = pl.DataFrame(frame.get_columns()[left : left + SHEET_COLUMNS])
        for top in range(0, frame.height or 1, SHEET_ROWS - 1):
            yield block.slice(top, SHEET_ROWS - 1)


def _sheet_name(names: list[str], name: str) -> str:
    """Excel bans some characters, ignores case, and keeps "History" for itself."""
    taken = {"history", *(other.lower() for other in names)}
    stem = candidate = re.sub(r"[\[\]:*?/\\'\x00-\x1f]", "_", name)[:SHEET_NAME_LENGTH] or "table"
    copy = 1
    while candidate.lower() in taken:
        copy += 1
        candidate = f"{stem[: SHEET_NAME_LENGTH - 6]} ({copy})"
    return candidate


def _width(column: pl.Series) -> int:
    longest = max(text_width(str(cell)[:60]) for cell in [column.name, *column.head(100)])
    return min(longest, 60) + 2
