"""Stata and SPSS files, whose codes may carry labels."""

import io
from collections.abc import Callable
from typing import Any

import polars as pl
import pyreadstat

from modelsieve.schemas.limits import Limits
from modelsieve.schemas.reading import ReadOptions
from modelsieve.tables.reading.result import Reading
from modelsieve.tables.reading.sandbox import allow
from modelsieve.tables.reading.sizes import CELL_BYTES, check_declared, check_unpacked
from modelsieve.tables.reading.stored import from_stored
from modelsieve.words import quoted


def read_stata(content: bytes, options: ReadOptions, limits: Limits) -> Reading:
    return _read(pyreadstat.read_dta, content, options, limits)


def read_spss(content: bytes, options: ReadOptions, limits: Limits) -> Reading:
    return _read(pyreadstat.read_sav, content, options, limits)


def _read(
    read: Callable[..., Any], content: bytes, options: ReadOptions, limits: Limits
) -> Reading:
    settings = {"encoding": options.encoding, "output_format": "polars"}
    _, declared = read(io.BytesIO(content), metadataonly=True, **settings)
    rows = declared.number_rows or 0
    check_declared(rows, declared.number_columns, limits)
    row_bytes = sum(max(width, CELL_BYTES) for width in declared.variable_storage_width.values())
    check_unpacked(rows * row_bytes, limits)
    allow(max(rows * declared.number_columns * CELL_BYTES // 2, 4 * len(content)))
    table, metadata = read(io.BytesIO(content), **settings)

    labels = metadata.variable_value_labels if options.value_labels else {}
    columns, relabelled = [], []
    for column in table:
        if (text := _as_labels(column, labels.get(column.name, {}))) is not None:
            relabelled.append(column.name)
        columns.append(column if text is None else text)
    notes = []
    if relabelled:
        notes.append(
            f"Read value labels in place of codes in {quoted(relabelled)} (see value_labels)."
        )
    return from_stored(columns, notes, options, limits)


def _as_labels(column: pl.Series, labels: dict[Any, str]) -> pl.Series | None:
    """The labels if every value has its own. A scale labelled only at its ends stays numbers."""
    codes = column.drop_nulls().unique().to_list() if labels else []
    texts = [labels.get(code) for code in codes]
    if not codes or not all(texts) or len(set(texts)) < len(codes):
        return None
    return column.replace_strict(codes, texts, default=None, return_dtype=pl.String)
