"""Which columns of a wide table belong together, one under another."""

import re
from collections import Counter

import polars as pl

from modelsieve.tables.columns import column_type
from modelsieve.tables.periods.names import dated_names, shape
from modelsieve.tables.periods.text import MONTH_NAMES
from modelsieve.tables.reading.spelling import CODE_NAME, TIME_NAME


def period_columns(columns: list[pl.Series]) -> list[pl.Series]:
    """Return the columns in families whose names differ only in a period.

    A family with a name that is no period, such as `nir_998` to `nir_1700`, does not count.
    """
    dated = dated_names([column.name for column in columns])
    doubtful = {shape(column.name) for column in columns if column.name not in dated}
    dated = {name: own for name, own in dated.items() if shape(name) not in doubtful}
    # Yearly totals may stand among the quarters, or the change over 2020-2024 after the years.
    usual = Counter(type(own.period) for own in dated.values()).most_common(1)
    dated = {name: own for name, own in dated.items() if type(own.period) is usual[0][0]}
    sizes = Counter(own.stub for own in dated.values())
    names = {name for name, own in dated.items() if sizes[own.stub] > 1 or not own.stub}
    return [column for column in columns if column.name in names]


def amount_columns(columns: list[pl.Series]) -> list[pl.Series]:
    """Return the numeric columns, less those that identify a row."""
    numeric = [column for column in columns if column_type(column) == "number"]
    # Wavelengths, ages or months have names of one shape, which a key does not share.
    shapes = Counter(shape(column.name) for column in numeric)
    run, size = shapes.most_common(1)[0] if shapes else ("", 0)
    in_run = size > 2 and size >= len(numeric) - 3 and "#" in run
    places = {column.name: at for at, column in enumerate(columns)}
    run_start = min(places[c.name] for c in numeric if shape(c.name) == run) if in_run else 0
    last_text = max((at for at, c in enumerate(columns[:-1]) if c.dtype == pl.String), default=0)

    def is_key(column: pl.Series) -> bool:
        at = places[column.name]
        if not column.dtype.is_integer() or column.name.lower() in MONTH_NAMES:
            return False
        leads = at < run_start or at < last_text <= 3
        if leads or re.search(f"{CODE_NAME}|{TIME_NAME}", column.name):
            return True
        if (
            column is not numeric[0]
            or shapes[shape(column.name)] > 1
            or column.is_duplicated().any()
        ):
            return False
        one_width = column.cast(pl.String).str.len_bytes().n_unique() == 1
        among_fractions = all(other.dtype.is_float() for other in numeric[1:])
        counts_rows = at == 0 and len(column) > 3 and column.is_sorted()
        return (one_width and among_fractions) or counts_rows

    return [column for column in numeric if not is_key(column)] or numeric
