"""Writing an Excel file (ECMA-376, SpreadsheetML).

The libraries for this take a Python call for every cell. Here polars spells whole columns at once.
"""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from enum import IntEnum
from typing import IO, NamedTuple
from xml.sax.saxutils import quoteattr
from zipfile import ZIP_DEFLATED, ZipFile

import polars as pl
from isal import isal_zlib

from modelsieve.reports.pieces import pieces
from modelsieve.tables.columns import unnamed

_CELL_CHARACTERS = 32_767
_DAYS_BEFORE_1970 = 25_569
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"} | {
    chr(code): f"_x{code:04X}_" for code in (*range(9), *range(11, 32), 0xFFFE, 0xFFFF)
}
_NEEDS_CARE = r"[&<>\x00-\x1f\x{FFFE}\x{FFFF}]|_x|^ | $"
_OPEN, _CLOSE = "<c><v>", "</v></c>"
_SEPARATOR = "\x01"  # No text holds it, since it is escaped.

_HEAD = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f"{_SCHEMAS}/spreadsheetml/2006/main"
_RELATION = f"{_SCHEMAS}/officeDocument/2006/relationships"
_MEDIA = "application/vnd.openxmlformats-officedocument.spreadsheetml"
_FROZEN_HEADER = (
    '<sheetViews><sheetView workbookViewId="0"><pane ySplit="1" topLeftCell="A2" '
    'activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>'
)


class Style(IntEnum):
    """Positions in `cellXfs` below."""

    PLAIN, HEADER, WRAPPED, DATE, DATETIME = range(5)


_STYLES = f"""<styleSheet xmlns="{_MAIN}">
<numFmts count="2"><numFmt numFmtId="164" formatCode="yyyy-mm-dd"/>
<numFmt numFmtId="165" formatCode="yyyy-mm-dd hh:mm:ss"/></numFmts>
<fonts count="2"><font><sz val="11"/><name val="Calibri"/></font>
<font><b/><sz val="11"/><name val="Calibri"/></font></fonts>
<fills count="3"><fill><patternFill patternType="none"/></fill>
<fill><patternFill patternType="gray125"/></fill>
<fill><patternFill patternType="solid"><fgColor rgb="FFE6E9ED"/></patternFill></fill></fills>
<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>
<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>
<cellXfs count="5"><xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0"/>
<xf numFmtId="0" fontId="1" fillId="2" borderId="0" xfId="0" applyFont="1" applyFill="1"/>
<xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0" applyAlignment="1">
<alignment vertical="top" wrapText="1"/></xf>
<xf numFmtId="164" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/>
<xf numFmtId="165" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/></cellXfs>
<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles>
</styleSheet>"""


class _Cells(NamedTuple):
    """A column's cells with their tags, or its bare numbers."""

    values: pl.Expr
    is_bare: bool = False


class Book:
    """Sheets can be written in any order. They are shown in that of `names`."""

    def __init__(self, archive: ZipFile, names: list[str]) -> None:
        self._archive, self.names = archive, names

    def write_lines(self, name: str, lines: Sequence[tuple[str, Style]], width: float) -> None:
        frame = pl.DataFrame(lines, {"text": pl.String, "style": pl.Int64}, orient="row")
        rows = _rows(frame, [_Cells(_text_cell(pl.col("text"), pl.col("style")))], 1)
        self._write_sheet(name, [width], len(lines), "", [rows])

    def write_table(self, name: str, frame: pl.DataFrame, widths: Sequence[float]) -> None:
        def rows() -> Iterator[bytes]:
            names = pl.DataFrame({"name": frame.columns}, {"name": pl.String})
            header = names.select(_text_cell(pl.col("name"), Style.HEADER).str.join())
            yield _rows(header, [_Cells(pl.first())], 1)
            columns = pl.DataFrame([column.alias(str(i)) for i, column in enumerate(frame)])
            cells, first = [_cells(column) for column in columns], 2
            for piece in pieces(columns):
                yield _rows(piece, cells, first)
                first += piece.height

        self._write_sheet(name, widths, frame.height + 1, _FROZEN_HEADER, rows())

    def _write_sheet(
        self, name: str, widths: Sequence[float], height: int, view: str, rows: Iterable[bytes]
    ) -> None:
        if name not in self.names:
            self.names.append(name)
        widths = widths or [10]
        columns = "".join(
            f'<col min="{i}" max="{i}" width="{width}" customWidth="1"/>'
            for i, width in enumerate(widths, 1)
        )
        opening = (
            f'{_HEAD}<worksheet xmlns="{_MAIN}"><dimension ref="A1:{_letters(len(widths))}'
            f'{height}"/>{view}<cols>{columns}</cols><sheetData>'
        )
        with self._archive.open(f"xl/{_sheet_path(self.names.index(name) + 1)}", "w") as sheet:
            # zipfile has no option for another deflater, and zlib would take most of the time.
            sheet._compressor = isal_zlib.compressobj(1, wbits=-15)  # type: ignore[attr-defined]
            sheet.write(opening.encode())
            sheet.writelines(rows)
            sheet.write(b"</sheetData></worksheet>")


@contextmanager
def new_book(file: IO[bytes], first_sheet: str) -> Iterator[Book]:
    with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        yield (book := Book(archive, [first_sheet]))
        for path, text in _package(book.names).items():
            archive.writestr(path, _HEAD + text)


def _package(names: list[str]) -> dict[str, str]:
    """The parts that list the others. Each is named by its path under `xl/` and its type."""
    sheets = {_sheet_path(i): "worksheet" for i in range(1, len(names) + 1)}
    parts = sheets | {"styles.xml": "styles"}
    types = "".join(
        f'<Override PartName="/xl/{path}" ContentType="{_MEDIA}.{kind}+xml"/>'
        for path, kind in (parts | {"workbook.xml": "sheet.main"}).items()
    )
    listed = "".join(
        f'<sheet name={quoteattr(name)} sheetId="{i}" r:id="rId{i}"/>'
        for i, name in enumerate(names, 1)
    )
    return {
        "[Content_Types].xml": f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">'
        '<Default Extension="xml" ContentType="application/xml"/><Default Extension="rels" '
        f'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>{types}</Types>',
        "_rels/.rels": _relationships({"xl/workbook.xml": "officeDocument"}),
        "xl/_rels/workbook.xml.rels": _relationships(parts),
        "xl/workbook.xml": f'<workbook xmlns="{_MAIN}" xmlns:r="{_RELATION}">'
        f"<bookViews><workbookView/></bookViews><sheets>{listed}</sheets></workbook>",
        "xl/styles.xml": _STYLES,
    }


def _relationships(parts: dict[str, str]) -> str:
    links = "".join(
        f'<Relationship Id="rId{i}" Type="{_RELATION}/{kind}" Target="{path}"/>'
        for i, (path, kind) in enumerate(parts.items(), 1)
    )
    return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{links}</Relationships>'


def _sheet_path(number: int) -> str:
    return f"worksheets/sheet{number}.xml"


def _letters(column: int) -> str:
    """1 is A, and 27 is AA."""
    return _letters((column - 1) // 26) + chr(ord("A") + (column - 1) % 26) if column else ""


def _rows(frame: pl.DataFrame, cells: list[_Cells], first: int) -> bytes:
    """polars' CSV writer spells the numbers, and its separator becomes the tags between two.

    A cell with no address follows the one before, so an empty one must hold its place.
    """
    fields = [[pl.format('<row r="{}">', pl.int_range(first, first + frame.height))]]
    is_open = False
    for cell, is_bare in cells:
        if is_open and is_bare:
            fields.append([cell])
        else:
            tags = _CLOSE * is_open + _OPEN * is_bare
            fields[-1] += [pl.lit(tags), cell if is_bare else cell.fill_null("<c/>")]
        is_open = is_bare
    joined = (pl.concat_str(parts) if len(parts) > 1 else parts[0] for parts in fields)
    frame.select(field.alias(str(i)) for i, field in enumerate(joined)).write_csv(
        file := io.BytesIO(),
        include_header=False,
        separator=_SEPARATOR,
        line_terminator=_CLOSE * is_open + "</row>",
        quote_style="never",
    )
    return file.getvalue().replace(_SEPARATOR.encode(), (_CLOSE + _OPEN).encode())


def _cells(column: pl.Series) -> _Cells:
    """Excel has no dates before March 1900 and keeps 15 digits, so such values stay text."""
    kind, values, cell = column.dtype, unnamed(column), pl.col(column.name)
    if kind == pl.Boolean:
        return _Cells(pl.format('<c t="b"><v>{}</v></c>', cell.cast(pl.Int8)))
    if kind.is_float() or (kind.is_integer() and (values.cast(float).abs() < 1e15).all()):
        if not values.has_nulls() and values.is_finite().all():
            return _Cells(cell, is_bare=True)
        error, number = pl.lit('<c t="e"><v>#NUM!</v></c>'), pl.format(_OPEN + "{}" + _CLOSE, cell)
        return _Cells(pl.when(~cell.is_finite()).then(error).otherwise(number))
    if kind in (pl.Date, pl.Datetime) and (values.cast(pl.Date) >= date(1900, 3, 1)).all():
        style = Style.DATE if kind == pl.Date else Style.DATETIME
        days = cell.cast(pl.Datetime("us")).cast(pl.Int64) / 86_400e6 + _DAYS_BEFORE_1970
        return _Cells(pl.format(f'<c s="{style}"><v>{{}}</v></c>', days))
    texts = values.cast(pl.String)
    if not (texts.str.contains(_NEEDS_CARE) | (texts.str.len_bytes() > _CELL_CHARACTERS)).any():
        return _Cells(pl.format('<c t="inlineStr"><is><t>{}</t></is></c>', cell.cast(pl.String)))
    return _Cells(_text_cell(cell.cast(pl.String), Style.PLAIN))


def _text_cell(text: pl.Expr, style: pl.Expr | Style) -> pl.Expr:
    """Never a formula. Excel reads `_x0041_` as A, unless its underscore is itself so escaped."""
    text = text.str.head(_CELL_CHARACTERS).str.replace_all("_(x[0-9A-Fa-f]{4})", "_x005F_$1")
    return pl.format(
        '<c s="{}" t="inlineStr"><is><t xml:space="preserve">{}</t></is></c>',
        style if isinstance(style, pl.Expr) else pl.lit(int(style)),
        text.str.replace_many(_ESCAPES),
    )
