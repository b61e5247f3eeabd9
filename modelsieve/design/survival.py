"""This module recognises a time beside its status, where a spec names only one as the response."""

import re
from typing import TypeVar

import polars as pl

from modelsieve.design.building import role_columns
from modelsieve.design.candidates import words_in
from modelsieve.errors import InputError
from modelsieve.responses.cox.status import are_codes
from modelsieve.schemas.terms import Duration, RegressionSpec, column_of, parts
from modelsieve.tables.cells import groups_of
from modelsieve.words import listing, shown

S = TypeVar("S", bound=RegressionSpec)

_ENDPOINT = "(os|pfs|dfs|rfs|efs|surv|survival|follow ?up|fu|death|event|overall|obs|observed)"
_TIME = re.compile(
    rf"({_ENDPOINT} ?)*(t ?)?(times?|days|weeks|months|duration|stop)( (to|in|of) )?"
    rf"( ?({_ENDPOINT}|days|weeks|months|years))*|({_ENDPOINT} )+years|[sd]time|lenfol|tte"
)
_STATUS = re.compile(
    rf"((is|has|vital|f|{_ENDPOINT}) ?)*(stat(us)?|event|died|dead|death|cens(or(ed|ing)?)?|cnsr)"
    r"( (event|observed|occurred|flag|indicator))?"
)
_START = re.compile("(t ?)?start( time)?|entry( time)?")
_LEAST_TIMES = 5


def with_survival(spec: S, table: pl.DataFrame) -> S:
    """Return the spec with a time and its status as the response, if it names one of such a pair.

    A column that the spec uses for anything else is no part of the pair.
    """
    name, is_plain = spec.response, spec.trials is None and spec.exposure is None and not spec.link
    if not isinstance(name, str) or spec.family not in ("auto", "cox") or not is_plain:
        return spec
    used = {column_of(part) for term in spec.predictors or () for part in parts(term)}
    used = {own.strip().casefold() for own in used | {*role_columns(spec)} - {name}}

    def named(pattern: re.Pattern[str]) -> list[pl.Series]:
        free = (own for own in table.columns if own.strip().casefold() not in used)
        return [table[own] for own in free if pattern.fullmatch(" ".join(words_in(own)))]

    words = " ".join(words_in(name))
    if not (_TIME.fullmatch(words) or _STATUS.fullmatch(words) or spec.family == "cox"):
        return spec
    times = [own.name for own in named(_TIME) if _holds_times(own)]
    statuses = [own.name for own in named(_STATUS) if _holds_codes(own)]
    if spec.family == "cox" and name not in statuses:
        times = [name]
    if name in times and statuses:
        time, status = name, _partner(name, statuses)
    elif name in statuses and times:
        time, status = _partner(name, times), name
    else:
        return spec
    starts = [own.name for own in named(_START) if own.dtype.is_numeric()]
    start = starts[0] if starts and "stop" in time.casefold() else None
    return spec.model_copy(update={"response": Duration(duration=time, status=status, start=start)})


def _holds_times(column: pl.Series) -> bool:
    return column.dtype.is_numeric() and column.n_unique() >= _LEAST_TIMES


def _holds_codes(column: pl.Series) -> bool:
    return 2 <= column.drop_nulls().n_unique() <= 3 and are_codes(groups_of(column))


def _partner(name: str, others: list[str]) -> str:
    """Return the one column that goes with this one, as `os_months` does with `os_status`."""
    alike = [own for own in others if set(words_in(own)) & set(words_in(name))]
    if len(found := alike or others) == 1:
        return found[0]
    raise InputError(
        f"response: {shown(name)} looks like part of a time to an event, whose other part may be "
        f'{listing(map(shown, found))}. Write {{"duration": ..., "status": ...}}, or name a '
        "`family`."
    )
