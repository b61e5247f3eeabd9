"""This module chooses the predictors when a spec names none, and refuses text that is no factor."""

from collections.abc import Collection, Mapping, Sequence
from itertools import compress

import numpy as np
import polars as pl

from modelsieve.design.candidates import is_row_id, named_as_id
from modelsieve.design.giveaways import RESCALED
from modelsieve.design.missing import TOLERATED_LOSS
from modelsieve.errors import InputError
from modelsieve.schemas.terms import Calendar, Missing, Term, column_of, parts
from modelsieve.tables.calendar import telling_parts
from modelsieve.tables.cells import full_numbers
from modelsieve.tables.columns import column_type, numbers, unnamed

_MAX_LEVELS = 50
"""Text with more labels is likelier an id or a remark than a factor."""
_SAMPLE, _FIRST_ROWS = 1_000, 32
"""The rows that judge one column, and those that clear most columns of a wide table at once."""
_LEAST_VALUES = 10
"""With fewer values, a pattern in a column could well be chance."""
_FEW_CODES, _COMMON_SHARE = 10, 0.05
"""Among so few distinct values, a word in this share of the rows is a code and no mistake."""


def default_predictors(
    table: pl.DataFrame,
    giveaways: Mapping[str, str],
    reserved: Collection[str],
    imputing: bool,
    dates: Sequence[Term] = (),
) -> list[Term]:
    """Return every column that is not reserved and has no reason to be left out, then `dates`.

    The `giveaways` come with their reasons. They serve only if no other column does.
    """
    others = [name for name in table.columns if name not in reserved]
    sure = _plainly_usable(table)
    reasons = {n: _reason(table.get_column(n), imputing) for n in others if n not in sure}
    usable: list[Term] = [*(name for name in others if not reasons.get(name)), *dates]
    honest = [term for term in usable if column_of(parts(term)[0]) not in giveaways]
    chosen = honest or [t for t in usable if isinstance(t, str) and giveaways[t] != RESCALED]
    if not chosen:
        raise InputError("predictors: no other column can serve by default. Name the terms.")
    return chosen


def calendar_terms(table: pl.DataFrame, reserved: Collection[str]) -> list[Term]:
    """Return the weekday, month and hour of each column of dates, where they could tell anything.

    A date that is often missing is passed over, since its gaps may give the response away.
    """
    facts = zip(table.columns, table.dtypes, strict=True)
    dated = [table[name] for name, dtype in facts if dtype.is_temporal() and name not in reserved]
    return [
        Calendar(calendar=column.name, part=part)
        for column in dated
        if column.null_count() <= TOLERATED_LOSS * len(column)
        for part in telling_parts(unnamed(column))
        if f"{part}({column.name})" not in table.columns
    ]


def left_out(
    table: pl.DataFrame,
    giveaways: Mapping[str, str],
    reserved: Collection[str],
    imputing: bool,
    predictors: Sequence[Term],
) -> dict[str, str]:
    """Return why each other column is no predictor, if the predictors are the default ones.

    A worker gets them by name, so this does not ask whether the caller named them.
    """
    listed = {term for term in predictors if isinstance(term, str)}
    listed |= {term.calendar for term in predictors if isinstance(term, Calendar)}
    if not all(isinstance(term, str | Missing | Calendar) for term in predictors):
        return {}
    others = (table.get_column(n) for n in table.columns if n not in listed and n not in reserved)
    reasons = {}
    try:
        for column in others:
            if not (reason := giveaways.get(column.name) or _reason(column, imputing)):
                return {}
            reasons[column.name] = reason
    except InputError:
        return {}
    return reasons


def _plainly_usable(table: pl.DataFrame) -> set[str]:
    """Return the columns of numbers whose first rows already rule out every reason.

    Judging 10,000 columns one at a time would add about 0.3 s to a submission.
    """
    known = full_numbers(table)
    full = [name for name in table.columns if name in known]
    if not full or table.height < _LEAST_VALUES:
        return set()
    x = table[full].head(_FIRST_ROWS).to_numpy().astype(np.float64, copy=False)
    ordered = np.sort(x, axis=0)
    repeats = (ordered[1:] == ordered[:-1]).any(axis=0)
    usable = (ordered[0] < ordered[-1]) & (repeats | (x != np.floor(x)).any(axis=0))
    return set(compress(full, usable.tolist()))


def _reason(column: pl.Series, imputing: bool) -> str | None:
    """Return why a column cannot serve whatever the response is, or None if it can."""
    kind, present = column_type(column), column.count()
    sparse = 2 * present <= len(column)
    if kind == "date":
        return "dates"
    if sparse and (not imputing or present < _LEAST_VALUES):
        return "mostly empty"
    if kind == "text":
        if not sparse:
            refuse_stray_words(column, "predictors")
        labels = unnamed(column).drop_nulls().n_unique()
        if labels > min(_MAX_LEVELS, present / 2):
            return "mostly empty" if sparse else "too many different labels"
        empty_level = imputing and column.null_count() > TOLERATED_LOSS * len(column)
        return None if labels + empty_level > 1 else "constant"
    x = numbers(column.head(_SAMPLE), "predictors")
    if not ((x[1:] > x[:-1]).any() or column.min() != column.max()):
        return "mostly empty" if sparse else "constant"
    if is_row_id(column):
        return "row ids"
    return None


def refuse_stray_words(column: pl.Series, field: str) -> None:
    """Refuse text that is mostly numbers, since that is a numeric column with a mistake in it."""
    if str(column.min())[:1] > "9":  # Digits, signs and spaces sort before letters.
        return
    values = unnamed(column).drop_nulls().unique(maintain_order=True)
    words = values.filter(values.str.strip_chars().cast(pl.Float64, strict=False).is_null())
    if 0 < 2 * len(words) < len(values) and not _are_labels(column, values, words):
        row = (unnamed(column) == words[0]).arg_true()[0]
        raise InputError(
            f"{field}: column {column.name!r} holds numbers, but row {row + 1} holds "
            f'{words[0]!r}. Correct or empty that cell, or for categories use {{"factor": ...}}.'
        )


def _are_labels(column: pl.Series, values: pl.Series, words: pl.Series) -> bool:
    """Say whether such text holds labels: ids such as `207a`, or codes such as 0, 1, 2 and `3+`."""
    if named_as_id(column.name, plainly=True):
        return True
    least = max(_COMMON_SHARE * column.count(), 3)
    return len(values) <= _FEW_CODES and all((column == word).sum() >= least for word in words)
