"""Excel and OpenDocument workbooks."""

import datetime
import io
import tempfile
import zipfile
from typing import Any

import polars as pl
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from modelsieve.errors import InputError, LimitError, TooLargeError
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.reading import DecimalMark, ReadOptions
from modelsieve.tables.reading import grid
from modelsieve.tables.reading.finishing import Note, Reading
from modelsieve.tables.reading.header import find_header
from modelsieve.tables.reading.lines import Row
from modelsieve.tables.reading.sandbox import allow
from modelsieve.tables.reading.sizes import check_padding, check_unpacked
from modelsieve.words import quoted, shown

Values = list[list[Any]]

_MOST_OFFERED = 10


def read_workbook(content: bytes, options: ReadOptions, limits: Limits) -> Reading:
    size = _unpacked_size(content)
    check_unpacked(size, limits)
    allow(size)
    is_ods = b"opendocument" in content[:200]
    try:
        workbook = _open(content, is_ods)
        name, values = _choose_sheet(workbook, options.sheet, not is_ods, size)
    except PasswordError:
        raise InputError("The workbook has a password. Save a copy without one.") from None
    except CalamineError as error:
        if "limit" not in str(error).lower():
            raise
        raise TooLargeError(
            f"A sheet spans too many cells, perhaps for a stray one far from the table. {error}."
        ) from None
    try:
        reading = _read_sheet(values, options, limits)
    except LimitError:
        raise
    except InputError as error:
        offered = [other for other in workbook.sheet_names if other != name][:_MOST_OFFERED]
        if options.sheet is None:
            error.remedies = [*error.remedies, *({"options": {"sheet": x}} for x in offered)]
        raise error.followed_by(f"This is in sheet {shown(name)}.") from None
    others = [other for other in workbook.sheet_names if other != name]
    note = f"Read sheet {shown(name)}" + (f", not {quoted(others)}." if others else ".")
    return reading._replace(notes=[Note.of(note, sheets=workbook.sheet_names), *reading.notes])


def _open(content: bytes, is_ods: bool) -> CalamineWorkbook:
    try:
        return CalamineWorkbook.from_filelike(io.BytesIO(content))
    except CalamineError:
        if not is_ods:
            raise
    # Only when a file's name gives the format does calamine say what is wrong with it.
    with tempfile.NamedTemporaryFile(suffix=".ods") as file:
        file.write(content)
        file.flush()
        return CalamineWorkbook.from_path(file.name)


def _unpacked_size(content: bytes) -> int:
    if not content.startswith(b"PK"):
        return len(content)
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        names = archive.namelist()
        if "content.xml" not in names and not any(name.startswith("xl/") for name in names):
            raise InputError(
                f"This is a zip archive of {quoted(names)}, not a workbook. Unpack it and "
                "upload one table."
            )
        return sum(member.file_size for member in archive.infolist())


def _choose_sheet(
    workbook: CalamineWorkbook, wanted: str | None, merges: bool, size: int
) -> tuple[str, Values]:
    """Return the sheet asked for, or else the first visible one with two columns.

    That passes over covers. If no sheet has two columns, the longest is taken.
    """
    names = workbook.sheet_names
    if wanted is not None:
        numbered = {str(number): name for number, name in enumerate(names, 1)}
        folded = {name.strip().casefold(): name for name in names}
        name = (numbered | folded).get(wanted.strip().casefold())
        if name is None:
            raise InputError(f"sheet: there is no sheet {shown(wanted)}, only {quoted(names, 20)}.")
        return name, _values(workbook, name, merges, size)
    narrow = None
    for sheet in workbook.sheets_metadata:
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible:
            values = _values(workbook, sheet.name, merges, size)
            if sum(len(row) - row.count(None) > 1 for row in values[:1000]) > 1:
                return sheet.name, values
            if values and (narrow is None or len(values) > len(narrow[1])):
                narrow = sheet.name, values
    if narrow is None:
        raise InputError("The workbook holds no table: its sheets are empty.")
    return narrow


def _values(workbook: CalamineWorkbook, name: str, merges: bool, size: int) -> Values:
    """Return the cells from row 1, with a cell that spans several rows repeated in each."""
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=merges)
    if sheet.start is None:
        return []
    check_padding(sheet.height, sheet.width, size)
    top, left = sheet.start
    values: Values = [[]] * top + sheet.to_python(empty_as_none=True)
    for (first, column), (last, last_column) in sheet.merged_cell_ranges if merges else []:
        if column == last_column and top <= first and 0 <= column - left < sheet.width:
            for row in values[first + 1 : last + 1]:
                row[column - left] = values[first][column - left]
    return values


def _read_sheet(values: Values, options: ReadOptions, limits: Limits) -> Reading:
    mark = options.decimal or "."
    if options.transpose:
        cells = [[_text(value, mark) for value in row] for row in values]
        return grid.read_transposed(cells, "", options, limits)
    header = find_header(grid.head_of(map(_texts, values), options.header_row), options.header_row)
    footer = grid.footer_of(values, header.start, _texts)
    as_text = set(options.text_columns)
    names = iter(header.names)
    columns = [
        _column(cells, mark, next(names, "") in as_text)
        for cells in zip(*values[header.start : footer.stop], strict=True)
    ]
    # Beside stored fractions, a number typed as 1.234 is no thousand.
    stored = (column for column in columns if column.dtype == pl.Float64)
    fractions = any((column != column.round()).any() for column in stored)
    body = grid.Body(columns, marks={mark} if fractions else set())
    return grid.assemble(header, body, footer, options, limits)


def _column(cells: tuple[Any, ...], mark: DecimalMark, as_text: bool) -> pl.Series:
    if not as_text and set(map(type, cells)) <= {float, int, type(None)}:
        return pl.Series(cells, dtype=pl.Float64)
    return pl.Series([_text(cell, mark) for cell in cells], dtype=pl.String)


def _text(value: Any, mark: DecimalMark | None = None) -> str:
    if isinstance(value, float):
        return grid.unmistakable(value, mark)
    if isinstance(value, datetime.timedelta):
        return grid.unmistakable(value.total_seconds(), mark)
    return "" if value is None else str(value)


def _texts(row: list[Any]) -> Row:
    return [_text(value) for value in row]
