"""Stata, SPSS and SAS files, whose numbers may carry labels or count periods."""

import io
import re
from collections.abc import Callable
from typing import Any

import polars as pl
import pyreadstat

from modelsieve.schemas.limits import Limits
from modelsieve.schemas.reading import ReadOptions
from modelsieve.tables.periods.counts import from_sas, from_spss, from_stata
from modelsieve.tables.reading.codes import without
from modelsieve.tables.reading.finishing import Reading
from modelsieve.tables.reading.sandbox import allow
from modelsieve.tables.reading.sizes import CELL_BYTES, check_declared, check_unpacked
from modelsieve.tables.reading.stored import from_stored
from modelsieve.words import quoted, shown

_NO_ANSWER = re.compile(
    r"(?i)refus|declin|prefer not|(?:do not|don.?t|does.?n.?t) know|no (?:answer|response|data)|"
    r"not (?:appl|avail|answ|asked|stated|known|in univ|reported|ascert)|inap|missing|unknown|"
    r"^(?:dk|na|n/a|niu|iap)\b|keine angabe|wei(?:ß|ss) nicht|verweig|ne sait|no sabe|"
    r"不知道|拒绝|不适用"
)


def read_stata(content: bytes, options: ReadOptions, limits: Limits) -> Reading:
    return _read(pyreadstat.read_dta, from_stata, content, options, limits)


def read_spss(content: bytes, options: ReadOptions, limits: Limits) -> Reading:
    return _read(pyreadstat.read_sav, from_spss, content, options, limits)


def read_sas(content: bytes, options: ReadOptions, limits: Limits) -> Reading:
    read = pyreadstat.read_xport if content.startswith(b"HEADER") else pyreadstat.read_sas7bdat
    return _read(read, from_sas, content, options, limits)


def _read(
    read: Callable[..., Any],
    in_time: Callable[[pl.Series, str], pl.Series],
    content: bytes,
    options: ReadOptions,
    limits: Limits,
) -> Reading:
    settings = {"encoding": options.encoding, "output_format": "polars"}
    _, declared = read(io.BytesIO(content), metadataonly=True, **settings)
    rows = declared.number_rows or 0
    check_declared(rows, declared.number_columns, limits)
    row_bytes = sum(max(width, CELL_BYTES) for width in declared.variable_storage_width.values())
    check_unpacked(rows * row_bytes, limits)
    allow(max(rows * declared.number_columns * CELL_BYTES // 2, 4 * len(content)))
    table, metadata = read(io.BytesIO(content), disable_datetime_conversion=True, **settings)

    columns, relabelled, notes = [], [], []
    for column in table:
        labels = metadata.variable_value_labels.get(column.name, {})
        if (text := _as_labels(column, labels)) is not None and options.value_labels:
            relabelled.append(column.name)
            column = text
        elif column.dtype.is_numeric():
            if text is None and options.missing_codes and (codes := _no_answers(column, labels)):
                column = without(column, codes)
                told = quoted(f"{code:.15g}: {labels[code]}" for code in codes)
                notes.append(f"Read {told} as missing in {shown(column.name)} (see missing_codes).")
            column = in_time(column, metadata.original_variable_types.get(column.name) or "")
        columns.append(column)
    if relabelled:
        notes.append(
            f"Read value labels in place of codes in {quoted(relabelled)} (see value_labels)."
        )
    return from_stored(columns, notes, options, limits)


def _as_labels(column: pl.Series, labels: dict[Any, str]) -> pl.Series | None:
    """Return the column as its labels if every value has its own, and else None.

    So a scale that is labelled only at its ends stays numbers.
    """
    codes = column.drop_nulls().unique().sort().to_list() if labels else []
    texts = [labels.get(code, "") for code in codes]
    if not codes or not all(texts) or len(set(texts)) < len(codes):
        return None
    return column.replace_strict(codes, texts, default=None, return_dtype=pl.String).cast(
        pl.Enum(texts)
    )


def _no_answers(column: pl.Series, labels: dict[Any, str]) -> list[float]:
    """Return the labelled values that are no amounts, by their words or by standing apart."""
    values = column.drop_nulls().unique().sort().cast(pl.Float64).to_list() if labels else []
    amounts = [value for value in values if value not in labels]

    def is_code(value: float) -> bool:
        if _NO_ANSWER.search(labels[value]):
            return True
        # "97 or more" and the end of a scale from -3 to 3 are amounts.
        if not amounts or re.search(r"(?i)\d|more|over|above|older|top", labels[value]):
            return False
        below = value < 0 <= amounts[0] and -value not in values[-1:]
        is_nines = bool(re.fullmatch(r"9*[6-9]", f"{value:.15g}"))
        return below or (is_nines and value > amounts[-1] + 2)

    return [value for value in values if value in labels and is_code(value)]
