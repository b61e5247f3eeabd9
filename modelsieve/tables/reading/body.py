"""The body of a delimited file, parsed a block at a time.

Cells are text, for `inference` to judge. Only in a long file are the columns that begin with plain
numbers parsed as such. A block with anything else in them is looked at as text, and a column that
holds more than missing values there is left to `inference` after all.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any, cast

import polars as pl

from modelsieve.schemas.limits import Limits
from modelsieve.schemas.reading import DecimalMark, ReadOptions
from modelsieve.tables.reading import blocks, spelling
from modelsieve.tables.reading.cells import Cells
from modelsieve.tables.reading.finishing import unique_names
from modelsieve.tables.reading.grid import Body
from modelsieve.tables.reading.lines import Row
from modelsieve.tables.reading.sizes import CELL_BYTES, check_padding, check_shape, check_unpacked
from modelsieve.words import quoted

LONG_BYTES = 100_000
_SAMPLE_CELLS = 20_000

Types = dict[str, type[pl.DataType]]


@dataclass(frozen=True)
class FileLayout:
    """A FileLayout holds what the head and the foot of a file have told about its body."""

    names: Row
    delimiter: str
    options: ReadOptions
    dash_is_zero: bool

    @property
    def no_value(self) -> list[str]:
        """Return, in lower case, the cells that are missing among numbers."""
        words = {*spelling.MISSING_VALUE, *(word.lower() for word in self.options.missing_values)}
        return sorted(words - set(spelling.DASHES) if self.dash_is_zero else words)


@dataclass(frozen=True)
class _NumberPlan:
    """A _NumberPlan holds the columns to parse as numbers, and their decimal mark.

    `no_value` is each one's word for a missing number. Columns go by their positions, as text.
    """

    numbers: Types = field(default_factory=dict)
    mark: DecimalMark | None = None
    no_value: dict[str, str] = field(default_factory=dict)


def read_body(
    makers: list[blocks.Block], separator: str, layout: FileLayout, limits: Limits
) -> Body:
    """Parse the blocks into columns, or raise IrregularError if they need rewriting."""
    if not makers:
        return Body([pl.Series(dtype=pl.String)] * len(layout.names))
    width = len(layout.names)
    parser, plan = _Parser(width, separator), _NumberPlan()
    if len(first := makers[0]()) > LONG_BYTES:
        check_padding(blocks.count(first, "\n"), width, len(first))
        plan = _plan(parser.parse(first, plan, n_rows=max(10, _SAMPLE_CELLS // width)), layout)

    def read(make: blocks.Block) -> tuple[pl.DataFrame, set[str]]:
        block = make()
        check_padding(blocks.count(block, "\n"), width, len(block))
        return _with_numbers(parser.parse(block, _safe(plan, block, separator)), plan, layout)

    frames, misfits, rows = list[pl.DataFrame](), set[str](), 0
    # One block is scanned while polars parses another.
    with ThreadPoolExecutor(2) as pool, closing(cast(Any, pool.map(read, makers))) as results:
        for frame, found in results:
            frames.append(frame)
            misfits |= found
            rows += frame.height
            check_unpacked(rows * width * CELL_BYTES, limits)
            if rows > limits.max_rows:
                check_shape(sum(max(column.count() for column in f) for f in frames), 0, limits)

    columns = pl.concat(frames).get_columns()
    if again := sorted(map(int, misfits)):
        texts = pl.concat(parser.parse(make(), _NumberPlan(), columns=again) for make in makers)
        for at, column in zip(again, texts.get_columns(), strict=True):
            columns[at] = column
    plan = replace(plan, numbers={k: t for k, t in plan.numbers.items() if k not in misfits})
    return Body(
        columns, layout.delimiter, {plan.mark} if plan.mark else set(), _notes(plan, layout)
    )


@dataclass(frozen=True)
class _Parser:
    width: int
    separator: str

    def parse(self, block: bytes, plan: _NumberPlan, **only: Any) -> pl.DataFrame:
        """Parse a block as planned, or all as text if that fails."""
        try:
            return pl.read_csv(
                block,
                has_header=False,
                separator=self.separator,
                schema=dict.fromkeys(map(str, range(self.width)), pl.String) | plan.numbers,
                null_values={k: w for k, w in plan.no_value.items() if k in plan.numbers} or None,
                decimal_comma=plan.mark == "," and self.separator != ",",
                missing_columns="insert",
                **only,
            )[1:]
        except pl.exceptions.PolarsError:
            if not plan.numbers:
                raise blocks.IrregularError from None
            return self.parse(block, _NumberPlan())


def _plan(sample: pl.DataFrame, layout: FileLayout) -> _NumberPlan:
    """Plan to parse as numbers the columns whose first rows can be read in one way only."""
    cells = Cells(sample.get_columns(), [])
    token = cells.among(layout.no_value)
    absent = token | cells.mask(cells.text.is_null())
    codes = cells.code | cells.power_code

    def plain(pattern: str) -> list[bool]:
        fits = (cells.mask(cells.text.str.contains(pattern)) | absent) & ~codes
        return list(fits.all(axis=1) & ~absent.all(axis=1) & ~cells.may_be_sections)

    point, comma = cells.under_point, cells.under_comma
    numeric = (cells.number | absent).all(axis=1)
    proven: list[DecimalMark] = ["."] if (point & ~comma)[numeric].any() else []
    proven += [","] if (comma & ~point)[numeric].any() else []
    mark = layout.options.decimal or (proven[0] if len(proven) == 1 else None)
    assumed = mark or ("." if layout.delimiter == "," and not proven else None)
    whole = plain(spelling.WHOLE)
    fits = plain(f"^[+-]?{spelling.plain_number(assumed)}$") if assumed else whole
    as_text = set(layout.options.text_columns)
    numbers: Types = {
        str(column): pl.Int64 if whole[column] else pl.Float64
        for column, name in enumerate(unique_names(layout.names)[0])
        if fits[column] and name not in as_text
    }
    words = {str(c): cells.at(c, int(row.argmax())) for c, row in enumerate(token) if row.any()}
    return _NumberPlan(numbers, mark, words)


def _safe(plan: _NumberPlan, block: bytes, separator: str) -> _NumberPlan:
    """Return the plan without the columns that polars would misread in this block.

    It reads 007 as 7, and 1.234 as a fraction even among decimal commas.
    """
    codes = pl.Int64 in plan.numbers.values() and blocks.has_leading_zero(block, separator)
    points = plan.mark == "," and (separator == "," or b"." in block)
    safe = {k: t for k, t in plan.numbers.items() if not (codes if t is pl.Int64 else points)}
    return replace(plan, numbers=safe)


def _with_numbers(
    frame: pl.DataFrame, plan: _NumberPlan, layout: FileLayout
) -> tuple[pl.DataFrame, set[str]]:
    """Convert the planned columns that came as text, and name those that hold other words."""
    types = dict(zip(frame.columns, frame.dtypes, strict=True))
    pending = [key for key in plan.numbers if types[key] == pl.String]
    if not pending:
        return frame, set()
    frame = frame.with_columns(pl.col(pending).str.strip_chars(spelling.PADDING))
    # Files put end to end repeat their header, whose row is dropped later.
    is_header = pl.all_horizontal(pl.col(key) == layout.names[int(key)] for key in pending[:20])
    if len(pending) > 1:
        frame = frame.with_columns(pl.when(~is_header.fill_null(False)).then(pl.col(pending)))
    numbers, misfits = [], []
    for key in pending:
        cell = pl.col(key)
        if plan.numbers[key] is pl.Int64:
            digits: pl.Expr = pl.when(~cell.str.contains(spelling.CODE)).then(cell)
        else:
            digits = cell.str.replace_many({",": ".", ".": "!"}) if plan.mark == "," else cell
        numbers.append(digits.cast(plan.numbers[key], strict=False))
        others = cell.filter(numbers[-1].is_null()).drop_nulls().unique()
        misfits.append((~others.str.to_lowercase().is_in(layout.no_value)).any())
    found = frame.select(misfits).row(0, named=True)
    return frame.with_columns(numbers), {key for key, misfit in found.items() if misfit}


def _notes(plan: _NumberPlan, layout: FileLayout) -> list[str]:
    notes = []
    if plan.mark == "," and pl.Float64 in plan.numbers.values():
        notes.append("Read the comma as the decimal mark.")
    if words := {key: word for key, word in plan.no_value.items() if key in plan.numbers}:
        names = unique_names(layout.names)[0]
        columns = quoted(names[int(key)] for key in words)
        notes.append(f"Read {quoted(dict.fromkeys(words.values()))} as missing in {columns}.")
    return notes
