"""What the formats that store their own types have in common."""

import polars as pl

from modelsieve.errors import InputError
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.reading import ReadOptions
from modelsieve.tables.reading.codes import without
from modelsieve.tables.reading.finishing import Reading, finished, named_table, working_copy
from modelsieve.tables.reading.grid import read_transposed
from modelsieve.tables.reading.inference import check_text_columns
from modelsieve.tables.reading.sizes import check_declared
from modelsieve.tables.reading.spelling import PADDING

MOST_LEVELS = 1_000
"""More categories than a factor may have are names, whose order says nothing."""


def from_stored(
    columns: list[pl.Series], notes: list[str], options: ReadOptions, limits: Limits
) -> Reading:
    """Make a table of columns that keep their types. Text is trimmed, and empty text is missing."""
    if not columns or columns[0].is_empty():
        raise InputError("The file has no rows of data.")
    check_declared(len(columns[0]), len(columns), limits)
    table, name_notes, *_ = named_table(columns, [column.name for column in columns])
    check_text_columns(options, table.columns)
    reading = finished(Reading(table, notes + name_notes))
    if options.transpose:
        transposed = turned(working_copy(reading.table), options, limits)
        return transposed._replace(notes=reading.notes + transposed.notes)
    as_text, absent = set(options.text_columns), list({"", *options.missing_values})
    tidy = [
        _trimmed(column.cast(pl.String), absent)
        if column.dtype == pl.String or column.name in as_text
        else column
        for column in working_copy(reading.table)
    ]
    levels = {
        name.removesuffix(" "): [label.strip(PADDING) for label in dtype.categories]
        for name, dtype in table.schema.items()
        if isinstance(dtype, pl.Enum) and len(dtype.categories) <= MOST_LEVELS
    }
    return Reading(pl.DataFrame(tidy), reading.notes, levels)


def turned(table: pl.DataFrame, options: ReadOptions, limits: Limits) -> Reading:
    """Read a table that has one variable a row."""
    check_declared(table.width, table.height, limits)
    rows = table.cast(pl.String).fill_null("").rows()
    return read_transposed([table.columns, *map(list, rows)], ",", options, limits)


def _trimmed(text: pl.Series, absent: list[str]) -> pl.Series:
    if text.str.contains(f"^[{PADDING}]|[{PADDING}]$").any():
        text = text.str.strip_chars(PADDING)
    return without(text, absent)
