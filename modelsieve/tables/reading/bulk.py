"""The body of a long delimited file, split by polars."""

import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice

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
    """How polars is to parse each column."""

    types: Types
    no_value: list[str | None] = field(default_factory=list)
    """For each column of numbers, the word that stands for a missing one."""
    mark: DecimalMark | None = None

    def as_text(self, *dtypes: type[pl.DataType]) -> "_Plan":
        return replace(self, types=[pl.String if x in dtypes else x for x in self.types])


@dataclass(frozen=True)
class _Source:
    data: bytes
    skip: int
    delimiter: str

    def parse(self, plan: _Plan, rows: int | None = None) -> pl.DataFrame:
        words = {
            str(column): word
            for column, word in enumerate(plan.no_value)
            if word and plan.types[column] is not pl.String
        }
        return pl.read_csv(
            self.data,
            has_header=False,
            separator=self.delimiter,
            skip_lines=self.skip,
            n_rows=rows,
            schema={str(column): dtype for column, dtype in enumerate(plan.types)},
            null_values=words or None,
            decimal_comma=plan.mark == ",",
            missing_columns="insert",
        )

    def count_rows(self) -> int:
        """Lines less the empty ones and those within quoted cells."""
        scan = pl.scan_csv(
            self.data,
            has_header=False,
            separator=self.delimiter,
            skip_lines=self.skip,
            infer_schema=False,
        )
        empty = self.data.count(b"\n\n") + self.data.count(b"\n\r\n")
        return int(scan.select(pl.len()).collect().item()) - empty

    def body_has(self, sign: bytes) -> bool:
        stream = io.BytesIO(self.data)
        return self.data.find(sign, sum(map(len, islice(stream, self.skip)))) >= 0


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
    source = _Source(data, skip, delimiter)
    if rows > limits.max_rows:
        with suppress(pl.exceptions.PolarsError):
            check_shape(source.count_rows(), 0, limits)
        return None
    width = len(header.names) or start.split(b"\n", skip + 1)[-2:][0].count(delimiter.encode()) + 1
    check_shape(0, width - 1, limits)
    check_padding(rows, width, len(data))

    try:
        sample = source.parse(_Plan([pl.String] * width), max(10, _SAMPLE_CELLS // width))
    except pl.exceptions.PolarsError:
        return None
    for plan in _attempts(_plan(sample, source, options), source):
        with suppress(pl.exceptions.PolarsError):
            columns = source.parse(plan).get_columns()
            marks = {plan.mark} if plan.mark else set()
            return Body(columns, delimiter, marks, _notes(columns, plan, source, header))
    return None


def _notes(columns: list[pl.Series], plan: _Plan, source: _Source, header: Header) -> list[str]:
    notes = []
    if plan.mark == "," and pl.Float64 in plan.types:
        notes.append("Read the comma as the decimal mark.")
    if columns[-1].has_nulls() and any(header.names[-1:]):
        rows = int((columns[0].is_not_null() | columns[-1].is_not_null()).sum())
        if _count(source.data, source.delimiter.encode()) < (rows + 1) * (len(columns) - 1):
            notes.append("Some rows ended early. The last columns are missing there.")
    return notes


def _plan(sample: pl.DataFrame, source: _Source, options: ReadOptions) -> _Plan:
    """Parse as numbers the columns whose first rows can be read in one way only."""
    if options.text or options.missing or sample.is_empty():
        return _Plan([pl.String] * sample.width)
    delimiter = source.delimiter
    cells = Cells(sample.get_columns(), [])
    raw = pl.concat(sample.get_columns(), rechunk=True)
    token = cells.mask(raw.is_in(_NO_VALUE))
    absent = token | cells.mask(raw.is_null())

    def plain(pattern: str) -> np.ndarray:
        fits = cells.mask(raw.str.contains(pattern)) | absent
        return np.asarray(fits.all(axis=1) & ~absent.all(axis=1))

    whole = plain(spelling.WHOLE)
    point, comma = cells.under_point, cells.under_comma
    numeric = (point | comma | cells.missing).all(axis=1)
    proven: list[DecimalMark] = ["."] if (point & ~comma)[numeric].any() else []
    proven += [","] if (comma & ~point)[numeric].any() else []
    mark = options.decimal or (proven[0] if len(proven) == 1 else None)
    # Told of decimal commas, polars would still take the point in 1.234 for one.
    if mark == "," and (delimiter == "," or source.body_has(b".")):
        mark = None
    if mark is None and delimiter == "," and not proven:
        fractional = plain(_PLAIN.format("."))
    else:
        fractional = plain(_PLAIN.format(mark)) if mark else np.zeros_like(whole)
    types: Types = [
        pl.Int64 if is_whole else pl.Float64 if is_fractional else pl.String
        for is_whole, is_fractional in zip(whole, fractional, strict=True)
    ]
    words = [cells.at(c, int(row.argmax())) if row.any() else None for c, row in enumerate(token)]
    return _Plan(types, words, mark)


def _attempts(plan: _Plan, source: _Source) -> Iterator[_Plan]:
    """The plan; then allowing for a late NA, code or fraction; then with every column as text."""
    if pl.Int64 not in plan.types or not _has_leading_zero(source.data, source.delimiter):
        yield plan
    if pl.Float64 in plan.types:
        yield replace(plan.as_text(pl.Int64), no_value=[word or "NA" for word in plan.no_value])
    yield plan.as_text(pl.Int64, pl.Float64)


def _chunks(data: bytes, overlap: int = 0) -> Iterator[np.ndarray]:
    """Views of the bytes that fit in the processor's cache."""
    view = np.frombuffer(data, np.uint8)
    return (view[at : at + _SCAN_BYTES + overlap] for at in range(0, len(view), _SCAN_BYTES))


def _count(data: bytes, byte: bytes) -> int:
    return sum(int(np.count_nonzero(chunk == byte[0])) for chunk in _chunks(data))


def _has_leading_zero(data: bytes, delimiter: str) -> bool:
    """Whether any cell begins with 0 and another digit."""
    openers = [ord(sign) for sign in (delimiter, "\n", '"')]
    for chunk in _chunks(data, overlap=2):
        # Line ends, quotation marks, tabs and commas all come before the minus sign.
        found = chunk[:-2] < ord("-")
        if delimiter >= "-":
            found |= chunk[:-2] == ord(delimiter)
        found &= chunk[1:-1] == ord("0")
        found &= chunk[2:] - ord("0") < 10
        if found.any() and np.isin(chunk[:-2][found], openers).any():
            return True
    return False
