"""Keeping the rows of a table that meet some conditions."""

from collections.abc import Sequence

import polars as pl

from modelsieve.errors import InputError
from modelsieve.schemas.filtering import Condition, Filter, Value
from modelsieve.schemas.reading import ReadOptions
from modelsieve.tables.columns import column_type, find_column, unnamed
from modelsieve.tables.periods import as_periods
from modelsieve.tables.reading import Reading
from modelsieve.tables.reading.dates import read_dates
from modelsieve.tables.reading.written import Written
from modelsieve.words import counted, quoted, shown


def filter_rows(table: pl.DataFrame, request: Filter, written: Written | None = None) -> Reading:
    keep, notes = pl.repeat(True, table.height, eager=True), []
    for at, condition in enumerate(request.where):
        field = f"where[{at}]"
        column = find_column(table, condition.column, f"{field}.column")
        if (listed := condition.in_ or condition.not_in) is None:
            keep &= _within(column, condition, field).fill_null(False)
        else:
            form = "in" if condition.in_ else "not_in"
            cells, values = _comparable(column, listed, f"{field}.{form}")
            keep &= cells.is_in(values.implode(), nulls_equal=True) == (form == "in")
            if len(absent := values.filter(~values.is_in(cells.implode(), nulls_equal=True))):
                notes.append(f"No row has {quoted(absent)} in {shown(column.name)}.")
        if not keep.any():
            raise InputError(
                f"{field}: no row is left. Column {shown(column.name)} holds "
                f"{quoted(unnamed(column).drop_nulls().unique().sort().head(1000))}."
            )
    kept = f"Kept {int(keep.sum()):,} of {counted(table.height, 'row')}."
    spellings = {name: unnamed(cells).filter(keep) for name, cells in (written or {}).items()}
    return Reading(table.filter(keep), [kept, *notes], written=spellings)


def _within(column: pl.Series, condition: Condition, field: str) -> pl.Series:
    """Return whether each cell lies in the condition's range, ends included."""
    cells, ends = _comparable(column, [condition.lower, condition.upper], field)
    if cells.dtype == pl.String:
        cells, ends = _in_time_order(cells.alias(column.name), ends, field)
    lower, upper = ends
    if (
        isinstance(condition.upper, str)
        and cells.dtype == pl.Datetime
        and ":" not in condition.upper
    ):
        # A last day counts to its end.
        upper = ends.dt.offset_by("1d").dt.offset_by("-1us")[1]
    inside = cells.is_not_null()
    if lower is not None:
        inside &= cells >= lower
    if upper is not None:
        inside &= cells <= upper
    return inside


def _in_time_order(cells: pl.Series, ends: pl.Series, field: str) -> tuple[pl.Series, pl.Series]:
    """Return the cells and a range's ends as positions in time.

    Text has a range only where it is periods, such as 2019Q3.
    """
    written = pl.concat([cells, ends]).drop_nulls().unique(maintain_order=True)
    periods = as_periods(written)
    if periods is None:
        raise InputError(
            f"{field}: column {shown(cells.name)} is text. Give its values as `in`, or if they are "
            "periods, write `lower` and `upper` as the column does."
        )
    position = periods.position
    first, second = (
        unnamed(x).replace_strict(written, position, default=None) for x in (cells, ends)
    )
    return first, second


def _comparable(
    column: pl.Series, values: Sequence[Value | None], field: str
) -> tuple[pl.Series, pl.Series]:
    """Return the column and the values in one type, or refuse a value of another."""
    kind, cells = column_type(column), unnamed(column)
    text = pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)
    if kind == "text":
        return cells, text
    if kind == "date":
        cells, typed = (
            x.cast(pl.Datetime("us")) for x in (cells, read_dates(text, ReadOptions())[0])
        )
    elif kind == "boolean":
        typed = text.str.to_lowercase().replace_strict({"true": True, "false": False}, default=None)
    else:
        typed = text.cast(cells.dtype, strict=False)
        if typed.count() < text.count():
            cells, typed = cells.cast(pl.Float64), text.cast(pl.Float64, strict=False)
    if len(odd := text.filter(typed.is_null()).drop_nulls()):
        raise InputError(
            f"{field}: {shown(odd[0])} is no {kind}, as column {shown(column.name)} is."
        )
    return cells, typed
