"""This module chooses the predictors when a spec names none, and refuses text that is no factor."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import compress

import numpy as np
import polars as pl

from modelsieve.design.candidates import named_as_id, numbers_the_rows
from modelsieve.design.missing import TOLERATED_LOSS
from modelsieve.errors import InputError
from modelsieve.schemas.terms import Calendar, Missing, Term
from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.tables.calendar import telling_parts
from modelsieve.tables.cells import full_numbers, groups_of
from modelsieve.tables.columns import column_type, numbers, unnamed

_MAX_LEVELS = 50
"""Text with more labels is likelier an id or a remark than a factor."""
_SAMPLE, _FIRST_ROWS = 1_000, 32
"""The rows that judge one column, and those that clear most columns of a wide table at once."""
_LEAST_VALUES = 10
"""With fewer values, a pattern in a column could well be chance."""
_FEW_CODES, _COMMON_SHARE = 10, 0.05
"""Among so few distinct values, a word in this share of the rows is a code and no mistake."""
_TWO_DECIMALS = 0.0051
"""Rounding to two decimals moves a number by less than this."""


def default_predictors(
    table: pl.DataFrame,
    response: str,
    reserved: Collection[str],
    imputing: bool,
    dates: Sequence[Term] = (),
) -> list[Term]:
    """Return every column that is not reserved and has no reason to be left out, then `dates`."""
    others = [name for name in table.columns if name not in reserved]
    sure = _plainly_usable(table, table.get_column(response))
    doubtful = (table.get_column(name) for name in others if name not in sure)
    reasons = dict(_reasons(doubtful, table.get_column(response), imputing))
    chosen: list[Term] = [name for name in others if not reasons.get(name)]
    chosen += dates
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
    response: str,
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
        for name, reason in _reasons(others, table.get_column(response), imputing):
            if reason is None:
                return {}
            reasons[name] = reason
    except InputError:
        return {}
    return reasons


def _plainly_usable(table: pl.DataFrame, response: pl.Series) -> set[str]:
    """Return the columns of numbers whose first rows already rule out every reason.

    Judging 10,000 columns one at a time would add about 0.3 s to a submission.
    """
    known = full_numbers(table)
    full = [name for name in table.columns if name in known]
    if not full or len(response) < _LEAST_VALUES:
        return set()
    x = table[full].head(_FIRST_ROWS).to_numpy().astype(np.float64, copy=False)
    ordered = np.sort(x, axis=0)
    repeats = (ordered[1:] == ordered[:-1]).any(axis=0)
    usable = (ordered[0] < ordered[-1]) & (repeats | (x != np.floor(x)).any(axis=0))
    if column_type(response) in ("number", "boolean"):
        y = numbers(response.head(_FIRST_ROWS), "response")[:, None]
        usable &= ~_could_be_log(x, y) & ~_could_be_log(y, x)
    return set(compress(full, usable.tolist()))


def _reasons(
    columns: Iterable[pl.Series], response: pl.Series, imputing: bool
) -> Iterator[tuple[str, str | None]]:
    """Yield each column's name with the reason why it cannot serve, or None if it can."""
    numeric = column_type(response) in ("number", "boolean")
    y = numbers(response.head(_SAMPLE), "response") if numeric else None

    outcomes = None
    if imputing and unnamed(response).head(_SAMPLE).n_unique() <= 3:
        codes, values = groups_of(unnamed(response))
        outcomes = codes if len(values) == 2 else None

    def reason(column: pl.Series) -> str | None:
        kind, present = column_type(column), column.count()
        sparse = 2 * present <= len(column)
        if kind == "date":
            return "dates"
        if sparse and (not imputing or present < _LEAST_VALUES):
            return "mostly empty"
        if outcomes is not None and column.has_nulls() and _tells_response(column, outcomes):
            return "empty exactly where the response has one of its values"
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
        if y is not None and (_is_log(x, y) or _is_log(y, x)):
            return "the response on another scale"
        if _is_row_id(column, x):
            return "row ids"
        return None

    return ((column.name, reason(column)) for column in columns)


def _tells_response(column: pl.Series, outcomes: Ints) -> bool:
    """Say whether a column's gaps give away the outcome, as a reason for leaving tells who left."""
    known = outcomes >= 0
    empty = unnamed(column).is_null().to_numpy()[known]
    agree = empty == (outcomes[known] == 1)
    return len(agree) >= _LEAST_VALUES and bool(agree.all() or not agree.any())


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


def _is_row_id(column: pl.Series, first: Floats) -> bool:
    if len(first) < _LEAST_VALUES or not (first % 1 == 0).all():
        return False
    return numbers_the_rows(column.name, first) and unnamed(column).n_unique() == len(column)


def _could_be_log(logged: Floats, plain: Floats) -> Bools:
    """Say for each column whether no row rules out that it is the logarithm of the other."""
    logs = np.log(np.where(plain > 0, plain, np.nan))
    gaps = np.minimum(np.abs(logged - logs), np.abs(logged - logs / np.log(10)))
    return np.asarray(~(gaps >= _TWO_DECIMALS).any(axis=0) & ~(plain <= 0).all(axis=0))


def _is_log(logged: Floats, plain: Floats) -> bool:
    """Say whether one column is the other's logarithm, natural or decimal, to two decimals."""
    both = (plain > 0) & ~np.isnan(logged)
    logs = np.log(plain[both])
    if len(logs) < 3 or np.ptp(logs) < 0.1:
        return False
    return any(np.abs(logged[both] - logs / base).max() < _TWO_DECIMALS for base in (1, np.log(10)))
