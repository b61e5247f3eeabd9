"""The body of a long delimited file, split by polars."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from modelsieve.schemas.limits import Limits
from modelsieve.schemas.reading import DecimalMark, ReadOptions
from modelsieve.tables.reading import spelling
from modelsieve.tables.reading.cells import Cells
from modelsieve.tables.reading.grid import Body
from modelsieve.tables.reading.header import Header
from modelsieve.tables.reading.sizes import check_padding, check_shape

_SAMPLE_CELLS = 20_000
_SCAN_BYTES = 2**18
_PLAIN = r"^[+-]?(?:[0-9]+[{0}]?[0-9]*|[{0}][0-9]+)(?:[eE][+-]?[0-9]+)?$"
_NO_VALUE = ["NA", "NaN", "nan", "NULL", "null", "N/A", "..", "."]

Types = list[type[pl.DataType]]


@dataclass(frozen=True)
class _Plan:
    """How the first rows suggest that polars may parse each column."""

    types: Types
    no_value: list[str]
    mark: DecimalMark | None


def read_body(
    data: bytes, skip: int, header: Header, delimiter: str, options: ReadOptions, limits: Limits
) -> Body | None:
    """The rows after `skip` lines, or None if they are too irregular for polars."""
    start = data[:_SCAN_BYTES]
    if delimiter == " " or not delimiter.isascii() or start.count(b"\r") > start.count(b"\r\n") + 1:
        return None
    if f'{delimiter} "'.encode() in start:
        return None
    rows = _count(data, b"\n") + (not data.endswith(b"\n")) - skip
    if rows > limits.max_rows and b'"' not in data:
        check_shape(rows - data.count(b"\n\n") - data.count(b"\n\r\n"), 0, limits)
    if rows > limits.max_rows:
        return None
    width = len(header.names) or start.split(b"\n", skip + 1)[-2:][0].count(delimiter.encode()) + 1
    check_shape(0, width - 1, limits)
    check_padding(rows, width, len(data))

    def parse(types: Types, plan: _Plan | None = None, n_rows: int | None = None) -> pl.DataFrame:
        tokens = plan.no_value if plan else []
        numeric = {
            str(c): token for c, token in enumerate(tokens) if token and types[c] != pl.String
        }
        return pl.read_csv(
            data,
            has_header=False,
            separator=delimiter,
            skip_lines=skip,
            n_rows=n_rows,
            schema={str(column): dtype for column, dtype in enumerate(types)},
            null_values=numeric or None,
            decimal_comma=bool(plan and plan.mark == ","),
            missing_columns="insert",
        )

    try:
        sample = parse([pl.String] * width, n_rows=max(10, _SAMPLE_CELLS // width))
    except pl.exceptions.PolarsError:
        return None
    plan = _plan(sample, header, data, delimiter, options)
    for types in _attempts(plan.types, data, delimiter):
        try:
            columns = parse(types, plan).get_columns()
        except pl.exceptions.PolarsError:
            continue
        if (
            columns[-1].has_nulls()
            and any(header.names[-1:])
            and _has_short_rows(data, columns, delimiter)
        ):
            notes = ["Some rows ended early. The last columns are missing there."]
        else:
            notes = []
        if plan.mark == "," and pl.Float64 in types:
            notes.append("Read the comma as the decimal mark.")
        return Body(columns, delimiter, {plan.mark} if plan.mark else set(), notes)
    return None


def _plan(
    sample: pl.DataFrame, header: Header, data: bytes, delimiter: str, options: ReadOptions
) -> _Plan:
    if options.text or options.missing or sample.is_empty():
        return _Plan([pl.String] * sample.width, [], None)
    cells = Cells(sample.get_columns(), [])
    raw = pl.concat(sample.get_columns(), rechunk=True)
    token = cells.mask(raw.is_in(_NO_VALUE))
    absent = token | cells.mask(raw.is_null())

    def plain(pattern: str) -> np.ndarray:
        return (cells.mask(raw.str.contains(pattern)) | absent).all(axis=1) & ~absent.all(axis=1)

    whole = plain(spelling.WHOLE)
    point, comma = cells.under_point, cells.under_comma
    numeric = (point | comma | cells.missing).all(axis=1)
    proven: list[DecimalMark] = ["."] if (point & ~comma)[numeric].any() else []
    proven += [","] if (comma & ~point)[numeric].any() else []
    mark = options.decimal or (proven[0] if len(proven) == 1 else None)
    # Told of decimal commas, polars would still take the point in 1.234 for one.
    if mark == "," and (delimiter == "," or data.find(b".", sum(map(len, header.titles))) >= 0):
        mark = None
    if mark is None and delimiter == "," and not proven:
        fractional = plain(_PLAIN.format("."))
    else:
        fractional = plain(_PLAIN.format(mark)) if mark else np.zeros_like(whole)
    types: Types = [
        pl.Int64 if is_whole else pl.Float64 if is_fractional else pl.String
        for is_whole, is_fractional in zip(whole, fractional, strict=True)
    ]
    no_value = [cells.at(c, int(row.argmax())) if row.any() else "" for c, row in enumerate(token)]
    return _Plan(types, no_value, mark)


def _attempts(types: Types, data: bytes, delimiter: str) -> Iterator[Types]:
    """The planned types; then integers as text, which may turn out codes or fractions; then all."""
    if pl.Int64 in types and not _has_leading_zero(data, delimiter):
        yield types
    if pl.Float64 in types:
        yield [pl.String if dtype == pl.Int64 else dtype for dtype in types]
    yield [pl.String] * len(types)


def _chunks(data: bytes, overlap: int = 0) -> Iterator[np.ndarray]:
    """Views of the bytes that fit in the processor's cache."""
    view = np.frombuffer(data, np.uint8)
    return (view[at : at + _SCAN_BYTES + overlap] for at in range(0, len(view), _SCAN_BYTES))


def _count(data: bytes, byte: bytes) -> int:
    return sum(int(np.count_nonzero(chunk == byte[0])) for chunk in _chunks(data))


def _has_leading_zero(data: bytes, delimiter: str) -> bool:
    """Whether any cell begins with 0 and another digit."""
    for chunk in _chunks(data, overlap=2):
        before = chunk[:-2]
        opens = (before == ord(delimiter)) | (before == ord("\n")) | (before == ord('"'))
        if (opens & (chunk[1:-1] == ord("0")) & (chunk[2:] - ord("0") < 10)).any():
            return True
    return False


def _has_short_rows(data: bytes, columns: list[pl.Series], delimiter: str) -> bool:
    rows = (columns[0].is_not_null() | columns[-1].is_not_null()).sum()
    return _count(data, delimiter.encode()) < (rows + 1) * (len(columns) - 1)
