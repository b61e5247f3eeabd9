"""Parts of a result as flat tables.

A nested object becomes several columns (`test_mse_mean`, `test_mse_sd`), and a list one cell.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl
from pydantic import BaseModel

Record = BaseModel | Mapping[str, Any]


def records(items: Iterable[Record], columns: Iterable[str] = ()) -> pl.DataFrame:
    """Return a table with a row for each item.

    `columns` picks and orders the columns, and heads a table with no rows.
    """
    rows = [_flat(item) for item in items]
    names = list(columns) or dict.fromkeys(name for row in rows for name in row)
    return pl.DataFrame([_column(name, [row.get(name) for row in rows]) for name in names])


def keyed(items: Mapping[Any, Any], key: str, value: str = "value") -> pl.DataFrame:
    """Return a table with a row for each entry of a mapping.

    A row has the entry's key, then its number (as `value`) or its object's fields. So a mapping of
    mappings, such as a correlation matrix, keeps its shape.
    """
    body = records(
        item if isinstance(item, BaseModel | Mapping) else {value: item} for item in items.values()
    )
    while key in body.columns:  # the other columns may be named by the user
        key += "_"
    return pl.DataFrame([_column(key, list(items)), *body.get_columns()])


def _flat(item: Record, prefix: str = "") -> dict[str, Any]:
    cells: dict[str, Any] = {}
    for name, value in dict(item).items():
        if isinstance(value, BaseModel | Mapping):
            cells |= _flat(value, f"{prefix}{name}_")
        elif isinstance(value, list | tuple):
            cells[f"{prefix}{name}"] = ", ".join(map(str, value))
        else:
            cells[f"{prefix}{name}"] = value
    return cells


def _column(name: str, values: list[Any]) -> pl.Series:
    column = pl.Series(values, strict=False)
    if column.dtype == pl.Null or column.dtype.is_float():
        column = column.cast(pl.Float64)
        column = column.set(~column.is_finite(), None)
    return column.alias(name)
