"""What the reader hands back: a table with distinct names and columns of six plain types."""

import math
import unicodedata
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple, Self

import polars as pl

from modelsieve.errors import InputError
from modelsieve.tables.reading.spelling import PADDING
from modelsieve.words import quoted, shown

EXACT_INTEGERS = 2**53
"""A float holds every whole number below this."""


class Reading(NamedTuple):
    """A Reading holds a table, and says in plain sentences what was decided in making it.

    `levels` has the order of each column's labels, where the file declares one. `written` has the
    cells' own text, in the columns where reading changed any.
    """

    table: pl.DataFrame
    notes: list[str]
    levels: Mapping[str, list[str]] = {}
    written: Mapping[str, pl.Series] = {}


class Note(str):
    """A Note is a sentence that also holds what it says as data, so both reach the dataset."""

    facts: dict[str, Any]

    @classmethod
    def of(cls, sentence: str, **facts: Any) -> Self:
        note = cls(sentence)
        note.facts = facts
        return note


def facts_in(notes: list[str], name: str) -> list[Any]:
    """Return the fact of this name from each note that has it."""
    return [note.facts[name] for note in notes if isinstance(note, Note) and name in note.facts]


def unique_names(written: list[str]) -> tuple[list[str], list[str]]:
    """Return distinct names that are not empty, and notes on those that had to be made up."""
    tidy = [_tidy_name(name) for name in written]
    taken, seen = set(tidy), Counter[str]()
    names: list[str] = []
    unnamed: list[str] = []
    renamed: list[str] = []
    for position, name in enumerate(tidy, 1):
        seen[name] += 1
        if name and seen[name] == 1:
            names.append(_working_name(name))
            continue
        new = f"{name}_{seen[name]}" if name else f"column_{position}"
        while new in taken:
            new += "_"
        taken.add(new)
        names.append(new)
        (renamed if name else unnamed).append(new)
    notes = []
    if unnamed and any(tidy):
        notes.append(f"Columns without a name are called {quoted(unnamed)}.")
    if renamed:
        notes.append(f"Columns with a repeated name are called {quoted(renamed)}.")
    return names, notes


def named_table(columns: list[pl.Series], written: list[str]) -> Reading:
    names, notes = unique_names(written)
    renamed = [column.alias(name) for column, name in zip(columns, names, strict=True)]
    return Reading(pl.DataFrame(renamed), notes)


def _working_name(name: str) -> str:
    """Return a name that polars will not take for a pattern.

    It takes `^a$` for one, so such a name ends in a space until `finished`.
    """
    return f"{name} " if name.startswith("^") and name.endswith("$") else name


def working_copy(table: pl.DataFrame) -> pl.DataFrame:
    """Return the table under names that are safe to compute on. `finished` restores them."""
    if all(_working_name(name) == name for name in table.columns):
        return table
    return pl.DataFrame([column.alias(_working_name(column.name)) for column in table])


def _tidy_name(name: str) -> str:
    if name.isascii() and name.isprintable():
        return name.strip()
    lines = (line.strip(PADDING) for line in name.splitlines())
    return unicodedata.normalize("NFC", " ".join(filter(None, lines)))


def finished(reading: Reading) -> Reading:
    """Return the table with plain types, no NaN or infinity, and whole numbers as integers."""
    columns, infinite = [], []
    for column in working_copy(reading.table).get_columns():
        column = _plain(column)
        if column.dtype == pl.Float64:
            if not math.isfinite(column.sum()):
                if column.is_infinite().any():
                    infinite.append(column.name)
                column = column.set(~column.is_finite().fill_null(True), None)
            column = _whole_if_possible(column)
        name = column.name
        columns.append(column.alias(name[:-1]) if name.endswith(" ") else column)
    notes = [f"Read infinite values as missing in {quoted(infinite)}."] if infinite else []
    return Reading(pl.DataFrame(columns), reading.notes + notes)


def _whole_if_possible(column: pl.Series) -> pl.Series:
    if any(value and not value.is_integer() for value in column.head(8).to_list()):
        return column
    values = column.drop_nulls().to_numpy()
    if len(values) and abs(values).max() < EXACT_INTEGERS and (values == values.round()).all():
        return column.cast(pl.Int64)
    return column


def _plain(column: pl.Series) -> pl.Series:
    """Return a column in one of the six types, or refuse it."""
    dtype = column.dtype
    if dtype in (pl.Float64, pl.Int64, pl.String, pl.Boolean):
        return column
    if dtype.is_integer() or (isinstance(dtype, pl.Decimal) and not dtype.scale):
        integers = column.cast(pl.Int64, strict=False)
        return integers if integers.count() == column.count() else column.cast(pl.String)
    if dtype.is_numeric() or dtype == pl.Null:
        return column.cast(pl.Float64)
    if dtype in (pl.Date, pl.Datetime):
        return _calendar(column)
    if dtype == pl.Duration:
        return column.dt.total_microseconds() / 1e6
    if dtype == pl.Binary:
        return _bytes_as_text(column)
    if dtype.is_nested() or dtype == pl.Object:
        raise InputError(f"Column {shown(column.name)} holds lists or records, not single values.")
    return column.cast(pl.String)


def _bytes_as_text(column: pl.Series) -> pl.Series:
    """Return bytes as the text that they hold, or else as hexadecimal digits.

    Sixteen bytes are written as a UUID.
    """
    with suppress(pl.exceptions.PolarsError):
        return column.cast(pl.String)
    groups = "^(.{8})(.{4})(.{4})(.{4})(.{12})$"
    return column.bin.encode("hex").str.replace(groups, "${1}-${2}-${3}-${4}-${5}")


def _calendar(column: pl.Series) -> pl.Series:
    """Return dates, or times with no zone, refusing years that Python cannot show."""
    if column.dtype == pl.Datetime:
        column = column.dt.replace_time_zone(None).dt.cast_time_unit("us")
    # The years 1 to 9999, in days from 1970, are all that Python can show.
    if not column.cast(pl.Date).to_physical().is_between(-719_162, 2_932_896).all():
        raise InputError(f"Column {shown(column.name)} holds a date outside the years 1 to 9999.")
    return column
