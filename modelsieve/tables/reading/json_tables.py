"""Tables written as JSON: a list of rows, or a list of values for each column."""

import math
import re
from typing import Any

import numpy as np
import polars as pl
from pydantic_core import from_json

from modelsieve.errors import InputError, LimitError
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.reading import ReadOptions
from modelsieve.tables.reading import spelling
from modelsieve.tables.reading.dates import read_dates
from modelsieve.tables.reading.finishing import Reading, unique_names
from modelsieve.tables.reading.grid import unmistakable
from modelsieve.tables.reading.inference import FileContext, infer_types
from modelsieve.tables.reading.sizes import check_padding, check_shape
from modelsieve.tables.reading.stored import turned
from modelsieve.words import quoted, shown

Columns = list[tuple[str, list[Any]]]
_SHAPES = 'Send {"rows": [{"a": 1}, ...]}, {"columns": {"a": [1, ...]}} or a list of rows.'


def is_json(data: bytes) -> bool:
    return bool(
        re.match(rb'\s*(?:(?:```|//).*\s+)?(?:\{|\[\s*(?:[\[{\]"]|$|[-\d.]+\s*,))', data[:4096])
    )


def read_json(data: bytes, options: ReadOptions, limits: Limits) -> Reading:
    columns = _columns(_parse(data, limits), limits)
    if not columns or not columns[0][1]:
        raise InputError(f"The JSON holds no rows. {_SHAPES}")
    table, notes, *_ = _table(columns, limits)
    if options.transpose:
        return turned(table, options, limits)

    # Beside real numbers, quotation marks around digits are meant: they make labels.
    labels = []
    if any(dtype.is_numeric() for dtype in table.dtypes):
        labels = [
            column.name
            for column, (_, values) in zip(table, columns, strict=True)
            if column.dtype == pl.String
            and column.str.contains("^[0-9]+$").all()
            and all(isinstance(value, str | None) for value in values)
        ]
    if labels:
        notes.append(f"Kept digits in quotation marks as text in {quoted(labels)}.")
    rows = np.arange(1, table.height + 1)
    context = FileContext(options, rows, ",", dash_is_zero=options.dash == "zero", stores_text=True)
    typed = infer_types(table, context, labels)
    return typed._replace(notes=notes + typed.notes)


def frame_from_rows(rows: list[Any], limits: Limits) -> pl.DataFrame:
    """Return a table of the values as they were sent.

    Only ISO dates, which JSON has no type for, are converted.
    """
    columns = _from_records(rows, limits)
    if rows and not columns:
        raise InputError("rows: the rows have no values.")
    return pl.DataFrame([_with_dates(column) for column in _table(columns, limits).table])


def _table(columns: Columns, limits: Limits) -> Reading:
    names, notes = unique_names([name for name, _ in columns])
    series = [_series(n, values, limits) for n, (_, values) in zip(names, columns, strict=True)]
    return Reading(pl.DataFrame(series), notes)


def _with_dates(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column
    column = column.str.strip_chars(spelling.PADDING).str.normalize("NFC").replace("", None)
    if column.count() and column.str.contains(spelling.DATES[0]).all():
        dates, _ = read_dates(column, ReadOptions())
        return dates if dates.count() == column.count() else column
    return column


def _parse(data: bytes, limits: Limits) -> Any:
    if re.match(rb"\s*\{[^\n]*\}\s*\n\s*\{", data[: 2**20]):
        data = b"[" + b",\n".join(line for line in data.splitlines() if line.strip()) + b"]"
    try:
        return from_json(data, cache_strings="keys")
    except ValueError as error:
        if "recursion limit" in str(error):
            raise _too_deep(limits) from None
        raise InputError(f"The JSON is not valid: {error}.") from None


def _columns(body: Any, limits: Limits) -> Columns:
    if isinstance(body, list):
        return _from_records(body, limits)
    if not isinstance(body, dict):
        raise InputError(f"The JSON is not a table. {_SHAPES}")
    names, rows = body.get("columns"), body.get("rows", body.get("data"))
    if isinstance(rows, list) and isinstance(names, list) and rows and isinstance(rows[0], list):
        return _from_records([names, *rows], limits)
    if isinstance(rows, list) and (not rows or isinstance(rows[0], dict | list) or len(body) == 1):
        if isinstance(names, dict):
            raise InputError("The JSON has both rows and columns. Send one of them.")
        return _from_records(rows, limits)
    columns = names if isinstance(names, dict) else body
    for name, values in columns.items():
        if not isinstance(values, list):
            _check_depth(values, limits)
            raise InputError(f"In the JSON, {shown(name)} is not a list of values. {_SHAPES}")
    lengths = {len(values): name for name, values in columns.items()}
    if len(lengths) > 1:
        sizes = " but ".join(f"{shown(name)} has {n:,}" for n, name in list(lengths.items())[:2])
        raise InputError(f"Every column needs the same number of values: {sizes}.")
    check_shape(max(lengths, default=0), len(columns), limits)
    return list(columns.items())


def _from_records(rows: list[Any], limits: Limits) -> Columns:
    if rows and isinstance(rows[0], list):
        return _from_lists(rows, limits)
    check_shape(len(rows), 0, limits)
    names: dict[str, Any] = {}
    for number, row in enumerate(rows, 1):
        if not isinstance(row, dict):
            raise InputError(f"rows: row {number:,} is not an object. {_SHAPES}")
        names.update(row)
    check_shape(0, len(names), limits)
    check_padding(len(rows), len(names), sum(map(len, rows)))
    return [(name, [row.get(name) for row in rows]) for name in names]


def _from_lists(rows: list[Any], limits: Limits) -> Columns:
    width = len(rows[0])
    for number, row in enumerate(rows, 1):
        if not isinstance(row, list) or len(row) != width:
            raise InputError(f"rows: row {number:,} is not a list of {width:,} like the first.")
    named = all(isinstance(name, str) for name in rows[0])
    check_shape(len(rows) - named, width, limits)
    return [
        (values[0] if named else "", list(values[named:])) for values in zip(*rows, strict=True)
    ]


def _series(name: str, values: list[Any], limits: Limits) -> pl.Series:
    types = set(map(type, values)) - {type(None)}
    if types <= {int, float} and types != {int}:
        try:
            column = pl.Series(name, values, dtype=pl.Float64)
            if math.isfinite(column.sum()):
                return column
        except (OverflowError, TypeError):
            pass
    elif len(types) == 1 and types <= {int, bool, str}:
        try:
            return pl.Series(
                name, values, dtype={int: pl.Int64, bool: pl.Boolean, str: pl.String}[types.pop()]
            )
        except (OverflowError, TypeError, UnicodeError):
            pass
    cells = [_text(value, name, number, limits) for number, value in enumerate(values, 1)]
    column = pl.Series(name, cells, dtype=pl.String)
    return column.cast(pl.Float64) if float in types and types <= {int, float} else column


def _text(value: Any, name: str, number: int, limits: Limits) -> str | None:
    """Write a value of a column of mixed types as a CSV file would have it."""
    if value is None:
        return None
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if isinstance(value, float) and math.isfinite(value):
        return unmistakable(value, ".")
    if isinstance(value, int) and abs(value) < 10**308:
        return str(value)
    where = f"Row {number:,} of column {shown(name)}"
    if isinstance(value, int | float):
        raise InputError(f"{where} is not a finite number. Write null for a missing value.")
    _check_depth(value, limits)
    raise InputError(f"{where} holds a list or an object, not a single value.")


def _check_depth(value: Any, limits: Limits) -> None:
    level = [value]
    # A cell already lies within a row and a list of rows.
    for _ in range(limits.max_json_depth - 2):
        nested = (
            x.values() if isinstance(x, dict) else x for x in level if isinstance(x, dict | list)
        )
        level = [item for items in nested for item in items]
    if any(isinstance(item, dict | list) for item in level):
        raise _too_deep(limits)


def _too_deep(limits: Limits) -> LimitError:
    return LimitError(
        f"The JSON is nested more than {limits.max_json_depth} deep (MODELSIEVE_MAX_JSON_DEPTH)."
    )
