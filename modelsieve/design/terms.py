"""This module finds the columns that terms name."""

import re
from collections.abc import Sequence

import polars as pl

from modelsieve.design.defaults import refuse_stray_words
from modelsieve.errors import InputError
from modelsieve.schemas.terms import (
    Calendar,
    Factor,
    Interaction,
    Log,
    Missing,
    Power,
    SimpleTerm,
    Spline,
    Term,
    column_of,
    label,
    parts,
)
from modelsieve.tables.cells import full_numbers
from modelsieve.tables.columns import find_column, require_dates, require_numeric


def find_terms(
    table: pl.DataFrame, predictors: Sequence[Term], wanted: Sequence[Term], field: str
) -> list[int]:
    """Return the rising positions of terms among checked predictors. A label names a term too."""
    by_label = {label(term): t for t, term in enumerate(predictors)}
    found = set()
    for term in wanted:
        position = by_label.get(label(term))
        if position is None:
            key = _key(_resolve(table, term, field))
            position = next((t for t, known in enumerate(predictors) if _key(known) == key), None)
        if position is None:
            raise InputError(f"{field}: {label(term)!r} is not among the predictors. Add it there.")
        found.add(position)
    return sorted(found)


def _key(term: Term) -> tuple[str, ...]:
    return (term,) if isinstance(term, str) else tuple(sorted(map(label, parts(term))))


def resolve_terms(table: pl.DataFrame, terms: Sequence[Term], field: str) -> list[Term]:
    """Return the terms with their columns spelled as in the table. Refuse one that repeats."""
    # Where the terms are most of the table, one look at all its columns is quicker than many.
    plain = full_numbers(table) if 4 * len(terms) > table.width else set()
    resolved = [
        term if isinstance(term, str) and term in plain else _resolve(table, term, f"{field}[{i}]")
        for i, term in enumerate(terms)
    ]
    seen: set[object] = set()
    for i, term in enumerate(resolved):
        names = {label(term), _key(term)}
        if names & seen:
            raise InputError(f"{field}[{i}]: {label(term)!r} is there twice. List it once.")
        seen |= names
    return resolved


def _resolve(table: pl.DataFrame, term: Term, field: str) -> Term:
    if isinstance(term, str) or not isinstance(term, Interaction):
        return _resolve_simple(table, term, field)
    product = Interaction(interact=[_resolve_simple(table, part, field) for part in term.interact])
    if len(set(_key(product))) < len(product.interact):
        raise InputError(f"{field}: {label(product)!r} repeats a term. For a square, use `power`.")
    return product


def _resolve_simple(table: pl.DataFrame, term: SimpleTerm, field: str) -> SimpleTerm:
    column = find_term_column(table, column_of(term), field)
    if isinstance(term, str):
        if column.dtype == pl.String:
            refuse_stray_words(column, field)
        return column.name
    if isinstance(term, Factor):
        return Factor(factor=column.name, baseline=term.baseline)
    if isinstance(term, Missing):
        return Missing(missing=column.name)
    if isinstance(term, Calendar):
        require_dates(column, field)
        return Calendar(calendar=column.name, part=term.part)
    if isinstance(term, Spline):
        if not column.dtype.is_temporal():
            require_numeric(column, field)
        return Spline(spline=column.name, df=term.df)
    require_numeric(column, field)
    if isinstance(term, Log):
        return Log(log=column.name)
    return Power(power=column.name, degree=term.degree) if term.degree > 1 else column.name


def find_term_column(table: pl.DataFrame, name: str, field: str) -> pl.Series:
    """Find a column. If the name is written as in a formula, the error says where that goes."""
    try:
        return find_column(table, name, field)
    except InputError as error:
        if not re.search(r"\w\(|[~:*^]", name):
            raise
        raise InputError(f"{error} To write terms as in R, use `formula`.") from None
