"""From a grid of cells to a typed table: the steps that text files and workbooks share."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from modelsieve.errors import InputError
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.reading import DecimalMark, ReadOptions
from modelsieve.tables.reading.finishing import Reading, named_table
from modelsieve.tables.reading.footer import TAIL_ROWS, Footer, find_footer
from modelsieve.tables.reading.header import HEAD_ROWS, Header, under_titles
from modelsieve.tables.reading.inference import FileContext, infer_types
from modelsieve.tables.reading.lines import Row, first_lines, is_empty
from modelsieve.tables.reading.sizes import check_padding, check_shape
from modelsieve.tables.reading.spelling import EITHER_MARK, PADDING, TOTAL
from modelsieve.tables.reading.titles import first_table_line
from modelsieve.words import counted, quoted, shown

V = TypeVar("V")

_DASH_IS_ZERO = re.compile(
    r"(?i)destatis|genesis-tab|statistisches bundesamt|federal statistical office, wiesbaden|"
    r"(?:^|\s)[-–—] ?[=:]? ?(?:nil|zero|nichts vorhanden)\b"
)


@dataclass(frozen=True)
class Body:
    """A Body holds the cells between header and footer. Its columns may already be numbers."""

    columns: list[pl.Series]
    delimiter: str = ""
    marks: set[DecimalMark] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)


def head_of(rows: Iterable[Row], header_row: int | None) -> list[Row]:
    """Return enough of the first rows to find the header in: fewer when they are long."""
    head: list[Row] = []
    filled = cells = 0
    for row in rows:
        head.append(row)
        if len(head) > (header_row or 0):
            filled += not is_empty(row)
            cells += len(row)
        if filled >= HEAD_ROWS or (filled >= 12 and cells > 50_000) or len(head) > 1_100_000:
            break
    return head


def footer_of(rows: Sequence[V], start: int, as_text: Callable[[V], Row]) -> Footer:
    """Return the footer of a whole grid whose data begin at `start`.

    Only its last rows are made text.
    """
    stop = len(rows)
    while stop > start and is_empty(as_text(rows[stop - 1])):
        stop -= 1
    offset = max(start, stop - TAIL_ROWS)
    footer = find_footer([as_text(row) for row in rows[offset:stop]])
    return Footer(offset + footer.stop, footer.texts)


def dash_is_zero(header: Header, footer: Footer, options: ReadOptions) -> bool:
    """Say whether a dash means zero, by the option or else by the file's own legend."""
    legend = " ".join(header.titles + footer.texts)
    return options.dash == "zero" if options.dash else bool(_DASH_IS_ZERO.search(legend))


def read_transposed(
    rows: list[Row], delimiter: str, options: ReadOptions, limits: Limits
) -> Reading:
    """Read a grid that has one variable a row. Titles and footnotes still lie above and below."""
    lines = first_lines(head_of(rows, options.header_row))
    start = options.header_row - 1 if options.header_row else lines[first_table_line(lines)].index
    footer = footer_of(rows, start, list)
    variables = [row for row in rows[start : footer.stop] if not is_empty(row)]
    length = max(map(len, variables), default=0)
    check_shape(0, len(variables), limits)
    check_padding(len(variables), length, sum(map(len, variables)))
    named = int(options.header_row != 0)
    header = under_titles(
        [line for line in lines if line.index < start],
        [row[0] for row in variables] if named else [],
        named,
        ["Transposed: each row of the file is a column."],
    )
    columns = [pl.Series(row[named:] + [""] * (length - len(row))) for row in variables]
    return assemble(header, Body(columns, delimiter), footer, options, limits)


def assemble(
    header: Header, body: Body, footer: Footer, options: ReadOptions, limits: Limits
) -> Reading:
    """Name and type a body's columns, and drop the rows that are no data."""
    written = header.names + [""] * (len(body.columns) - len(header.names))
    kept = [
        (name, column)
        for name, column in zip(written, body.columns, strict=False)
        if name.strip(PADDING) or not _blank(column).all()
    ]
    if not kept or kept[0][1].is_empty():
        found = f" below the header ({quoted(filter(None, header.names))})" if header.names else ""
        raise InputError(f"The file has no rows of data{found}.")
    names = [name for name, _ in kept]
    table, name_notes, *_ = named_table([column for _, column in kept], names)
    table, rows, row_notes = _without_filler(table, names, header.titles)
    check_shape(table.height, table.width, limits)

    context = FileContext(
        options,
        rows + header.start + 1,
        body.delimiter,
        body.marks,
        dash_is_zero(header, footer, options),
        stores_text=not body.delimiter,
    )
    typed = infer_types(table, context)
    notes = header.notes + footer.notes + body.notes + name_notes + row_notes + typed.notes
    reading = typed._replace(notes=notes)
    if header.names and not kept[0][0]:
        reading = _stub_filled_down(reading)
    return _without_total(reading)


def _blank(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column.is_null()
    return (column.str.strip_chars(PADDING) == "").fill_null(True)


def _without_filler(
    table: pl.DataFrame, written: Row, titles: Row
) -> tuple[pl.DataFrame, NDArray[np.intp], list[str]]:
    """Drop empty rows and repeats of the header or title; also give the positions of the rest."""
    # Numbers are the quickest to rule a row out.
    columns = sorted(zip(table, written, strict=True), key=lambda pair: pair[0].dtype == pl.String)

    def rows_where(test: Callable[[pl.Series, str], pl.Series]) -> pl.Series:
        rows = test(*columns[0]).arg_true()
        for column, name in columns[1:]:
            if rows.is_empty():
                break
            rows = rows.filter(test(column.gather(rows), name))
        return rows

    dropped = {"empty row": rows_where(lambda column, _: _blank(column))}
    if table.width > 1 and any(written):
        headers = rows_where(_spells)
        headers = headers.filter(~headers.is_in(dropped["empty row"].implode()))
        dropped["repeated header row"] = headers
        if titles and len(headers):
            dropped["repeated title"] = _title_rows(table, headers, titles)
    keep = np.ones(table.height, bool)
    for rows in dropped.values():
        keep[rows.to_numpy()] = False
    notes = [f"Skipped {counted(len(rows), what)}." for what, rows in dropped.items() if len(rows)]
    if not keep.any():
        raise InputError("The file has no rows of data below the header.")
    return table.filter(keep) if notes else table, np.flatnonzero(keep), notes


def _spells(column: pl.Series, name: str) -> pl.Series:
    """Return whether each cell repeats the column's name."""
    if column.dtype == pl.String:
        return column.str.strip_chars(PADDING).fill_null("") == name
    number = pl.Series([name]).cast(pl.Float64, strict=False)[0]
    return column.is_null() if number is None else (column == number).fill_null(False)


def _title_rows(table: pl.DataFrame, headers: pl.Series, titles: Row) -> pl.Series:
    """Return the rows of the titles that a table of several pages repeats above each header."""
    above = {at - up for at in headers.head(10_000) for up in range(1, 2 * len(titles) + 2)}
    rows = sorted(row for row in above if row >= 0)
    texts = (
        " ".join(unmistakable(c, None) if isinstance(c, float) else str(c) for c in cells if c)
        for cells in table[rows].iter_rows()
    )
    found = [row for row, text in zip(rows, texts, strict=True) if text.strip() in titles]
    return pl.Series(found, dtype=pl.UInt32)


def _stub_filled_down(reading: Reading) -> Reading:
    """Repeat a label, such as the year, that is written only at the top of its run of rows."""
    table = reading.table
    if table.width < 3:
        return reading
    outer, inner = table.to_series(0), table.to_series(1)
    if outer[0] is None or 2 * outer.null_count() < len(outer) or inner.has_nulls():
        return reading
    filled = outer.forward_fill()
    if inner.is_unique().all() or pl.DataFrame([filled, inner]).is_duplicated().any():
        return reading
    note = f"Repeated each value of {shown(outer.name)} in the empty cells below it."
    written = {k: v.forward_fill() if k == outer.name else v for k, v in reading.written.items()}
    return Reading(table.with_columns(filled), [*reading.notes, note], written=written)


def _without_total(reading: Reading) -> Reading:
    """Drop a last row of sums, and warn of any other row that calls itself a total."""
    table = reading.table
    if pl.String not in table.dtypes or table.height < 3:
        return reading
    labels = table.to_series(table.dtypes.index(pl.String()))
    ends = [row for row in (table.height - 1, 0) if re.match(TOTAL, labels[row] or "")]
    if not ends or (labels == labels[ends[0]]).sum() > 1:
        return reading
    label = shown(labels[ends[0]])
    if ends[0] and any(_ends_in_sum(column) for column in table if column.dtype.is_numeric()):
        note = f"Skipped the last row, {label}, which is the sum of the others."
        written = {name: cells.head(-1) for name, cells in reading.written.items()}
        return Reading(table.head(-1), [*reading.notes, note], written=written)
    note = f"Row {ends[0] + 1:,}, {label}, was kept as data. Remove it if it sums up the others."
    return reading._replace(notes=[*reading.notes, note])


def _ends_in_sum(column: pl.Series) -> bool:
    last = column[-1]
    return bool(last) and abs(column.head(-1).cast(pl.Float64).sum() - last) <= 1e-3 * abs(last)


def unmistakable(number: float, mark: DecimalMark | None) -> str:
    """Write a number as text that reads back exactly, and under `mark` never as thousands."""
    text = repr(number).removesuffix(".0")
    if mark is None:
        return text
    return (text + "0" if re.match(EITHER_MARK, text) else text).replace(".", mark)
