"""Which columns serve as predictors when a spec names none, and which text is no factor."""

from collections.abc import Collection

import numpy as np
import polars as pl

from modelsieve.errors import InputError
from modelsieve.schemas.terms import Term
from modelsieve.stats.kernel import Floats
from modelsieve.tables.columns import column_type, numbers, unnamed

_MAX_LEVELS = 50
_SAMPLE = 1_000


def default_predictors(
    table: pl.DataFrame, response: pl.Series, reserved: Collection[str | None]
) -> list[Term]:
    y = numbers(response.head(_SAMPLE), "response")

    def serves(column: pl.Series) -> bool:
        present = len(column) - column.null_count()
        kind = column_type(column)
        if kind == "date" or 2 * present <= len(column):
            return False
        if kind == "text":
            refuse_stray_words(column, "predictors")
            return 1 < unnamed(column).drop_nulls().n_unique() <= min(_MAX_LEVELS, present / 2)
        x = numbers(column.head(_SAMPLE), "predictors")
        varies = (x[1:] > x[:-1]).any() or column.min() != column.max()
        return varies and not _is_log(x, y) and not _is_log(y, x)

    others = (c for c in table if c.name != response.name and c.name not in reserved)
    chosen: list[Term] = [column.name for column in others if serves(column)]
    if not chosen:
        raise InputError("predictors: no other column can serve by default. Name the terms.")
    return chosen


def refuse_stray_words(column: pl.Series, field: str) -> None:
    """Text whose distinct values are mostly numbers is a numeric column with a mistake in it."""
    values = unnamed(column).drop_nulls().unique(maintain_order=True)
    words = values.filter(values.str.strip_chars().cast(pl.Float64, strict=False).is_null())
    if 0 < 2 * len(words) < len(values):
        row = (unnamed(column) == words[0]).arg_true()[0]
        raise InputError(
            f"{field}: column {column.name!r} holds numbers, but row {row + 1} holds "
            f'{words[0]!r}. Correct or empty that cell, or for categories use {{"factor": ...}}.'
        )


def _is_log(logged: Floats, plain: Floats) -> bool:
    """Whether one column is the other's logarithm, natural or decimal, to two decimals."""
    both = (plain > 0) & ~np.isnan(logged)
    logs = np.log(plain[both])
    if len(logs) < 3 or np.ptp(logs) < 0.1:
        return False
    return any(np.abs(logged[both] - logs / base).max() < 0.0051 for base in (1, np.log(10)))
