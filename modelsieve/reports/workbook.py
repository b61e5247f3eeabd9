"""A report's tables as one Excel workbook."""

import re
from collections.abc import Iterator, Sequence
from typing import IO

import polars as pl

from modelsieve.reports import provenance
from modelsieve.reports.base import Provenance, Report, Table
from modelsieve.reports.charts.frame import text_width
from modelsieve.reports.pieces import text_bytes
from modelsieve.reports.typeset import worded_column
from modelsieve.reports.xlsx import Style, new_book

SHEET_ROWS, SHEET_COLUMNS, SHEET_NAME_LENGTH = 1_048_576, 16_384, 31
MOST_CELLS, MOST_TEXT_BYTES = 15_000_000, 2**27
"""A larger table is named on the first sheet, with the advice to take it as CSV."""


def write_workbook(file: IO[bytes], report: Report, source: Provenance) -> None:
    """The answer with its warnings and options, then each table, then the key to their columns."""
    with new_book(file, "answer") as book:
        contents: list[str] = []
        key: list[tuple[str, ...]] = []
        for name, table in report.tables.items():
            frame = table.build()
            if frame.height * frame.width > MOST_CELLS or text_bytes(frame).sum() > MOST_TEXT_BYTES:
                contents.append(f"{table.title}: too large for a workbook. Download {name}.csv.")
                continue
            for part in _sheet_sized(frame):
                sheet = _sheet_name(book.names, name)
                book.write_table(sheet, part, [_width(column) for column in part])
                contents.append(f"{sheet}: {table.title}.")
                key += _key(sheet, table, part)
        if key:
            columns = pl.DataFrame(key, ["sheet", "column", "heading", "meaning"], orient="row")
            sheet = _sheet_name(book.names, "key")
            book.write_table(sheet, columns, [22, 24, 32, 90])
            contents.append(f"{sheet}: What the columns mean.")
        book.write_lines("answer", _cover(report, source, contents), 110)


def _cover(report: Report, source: Provenance, contents: list[str]) -> list[tuple[str, Style]]:
    def worded(sentences: Sequence[str]) -> list[str]:
        return ["".join(provenance.in_words(sentence, source.spec)) for sentence in sentences]

    sections = [
        (report.title, worded(report.answer())),
        ("Warnings", worded(source.warnings)),
        ("Sheets", contents),
        ("How this was run", [": ".join(line) for line in provenance.origin(report, source)]),
        ("How the file was read", worded(source.dataset_notes)),
        ("Options", [": ".join(line) for line in provenance.options(source.spec)]),
    ]
    lines = []
    for heading, entries in sections:
        if entries:
            lines += [("", Style.PLAIN), (heading, Style.HEADER)]
            lines += [(entry, Style.WRAPPED) for entry in entries]
    return lines[1:]


def _key(sheet: str, table: Table, frame: pl.DataFrame) -> Iterator[tuple[str, ...]]:
    for name in frame.columns:
        column = worded_column(name, table, {})
        if column.heading != name or column.meaning:
            heading = ": ".join(filter(None, (column.group, column.heading)))
            yield sheet, name, heading, column.meaning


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
