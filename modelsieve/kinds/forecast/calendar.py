"""Periods that a table spreads over columns, as in `year` beside `month`."""

import polars as pl

from modelsieve.design.candidates import finer_parts
from modelsieve.tables.columns import unnamed

_DIVISIONS = {
    ("quarter",): "{}Q{}",
    ("month",): "{}-{}",
    ("week",): "{}-W{}",
    ("month", "day"): "{}-{}-{}",
}


def period_column(table: pl.DataFrame, period: str, unit: str | None) -> pl.Series:
    """That column. If it is a year that repeats, then with the parts that tell its rows apart."""
    years, parts = table.get_column(period), calendar_parts(table, period)
    units = [] if unit is None else [table.get_column(unit)]
    if not parts or not _repeats([years, *units]):
        return years
    for names, form in _DIVISIONS.items():
        own = [parts[name] for name in names if name in parts]
        if len(own) == len(names) and not _repeats([years, *own, *units]):
            return _written(years, own, form).alias(period)
    return years


def calendar_parts(table: pl.DataFrame, period: str) -> dict[str, pl.Series]:
    """Where `period` is named as a year, the columns named as its quarter, month, week or day."""
    if finer_parts("year", [period]):
        return {}
    parts, left = {}, finer_parts(period, table.columns)
    for name in ("quarter", "month", "week", "day"):
        finer = finer_parts(name, left)
        if own := [column for column in left if column not in finer]:
            parts[name] = table.get_column(own[0])
        left = finer
    return parts


def _repeats(columns: list[pl.Series]) -> bool:
    keys = pl.DataFrame({str(k): unnamed(column) for k, column in enumerate(columns)})
    return keys.n_unique() < keys.height


def _written(years: pl.Series, parts: list[pl.Series], form: str) -> pl.Series:
    def text(column: pl.Series, digits: int = 0) -> pl.Series:
        whole = column.cast(pl.Int64, strict=False) if column.dtype.is_numeric() else column
        return unnamed(whole).cast(pl.String).str.zfill(digits)

    if len(parts) == 1 and not parts[0].dtype.is_numeric():  # "March 2019" or "Q3 2019"
        return text(parts[0]) + " " + text(years)
    digits = 1 if "Q" in form else 2
    return pl.select(pl.format(form, text(years), *(text(p, digits) for p in parts))).to_series()
