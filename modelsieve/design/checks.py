"""Holding a spec's terms against a table, at submission."""

import json
import math
import re
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
import polars as pl

from modelsieve.design.defaults import default_predictors, refuse_stray_words
from modelsieve.design.matrix import Design, build_design
from modelsieve.design.values import LARGEST, check_values
from modelsieve.errors import InputError, LimitError
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.terms import (
    Factor,
    Interaction,
    Log,
    Power,
    RegressionSpec,
    Response,
    SimpleTerm,
    Term,
    column_of,
    label,
    parts,
)
from modelsieve.stats.linear.least_squares import ROUNDING
from modelsieve.tables.columns import find_column, require_numeric

S = TypeVar("S", bound=RegressionSpec)


def check_regression(
    spec: S,
    table: pl.DataFrame,
    limits: Limits,
    *,
    intercept: bool = True,
    reserved: Sequence[str] = (),
) -> tuple[S, Design]:
    """The spec with its predictors filled in and its columns spelled right, and its design.

    At least two rows are left. Whether that is enough for the columns is the caller's to judge.
    `reserved` columns are never default predictors.
    """
    target = require_numeric(_find(table, column_of(spec.response), "response"), "response")
    response: Response = target.name if isinstance(spec.response, str) else Log(log=target.name)
    weights = None if spec.weights is None else _check_weights(table, spec.weights)
    predictors = spec.predictors
    if predictors is None:
        predictors = default_predictors(table, target, [*reserved, weights])
    predictors = _resolve_terms(table, predictors, "predictors")
    for i, term in enumerate(predictors):
        if target.name in map(column_of, parts(term)):
            raise InputError(f"predictors[{i}]: {target.name!r} is the response. Leave it out.")
    design = build_design(table, response, predictors, weights, intercept=intercept)
    _check_design(design, limits, "predictors")
    filled = {"response": response, "predictors": predictors, "weights": weights}
    return spec.model_copy(update=filled), design


def check_terms(
    table: pl.DataFrame, terms: Sequence[Term], limits: Limits, field: str
) -> tuple[list[Term], Design]:
    """As `check_regression`, for terms with no response."""
    resolved = _resolve_terms(table, terms, field)
    design = build_design(table, None, resolved)
    _check_design(design, limits, field)
    return resolved, design


def find_terms(
    table: pl.DataFrame, predictors: Sequence[Term], wanted: Sequence[Term], field: str
) -> list[int]:
    """The rising positions of terms among checked predictors. A term's label names it too."""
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
    return tuple(sorted(map(label, parts(term))))


def _resolve_terms(table: pl.DataFrame, terms: Sequence[Term], field: str) -> list[Term]:
    resolved = [_resolve(table, term, f"{field}[{i}]") for i, term in enumerate(terms)]
    seen: set[object] = set()
    for i, term in enumerate(resolved):
        names = {label(term), _key(term)}
        if names & seen:
            raise InputError(f"{field}[{i}]: {label(term)!r} is there twice. List it once.")
        seen |= names
    return resolved


def _resolve(table: pl.DataFrame, term: Term, field: str) -> Term:
    if not isinstance(term, Interaction):
        return _resolve_simple(table, term, field)
    product = Interaction(interact=[_resolve_simple(table, part, field) for part in term.interact])
    if len(set(_key(product))) < len(product.interact):
        raise InputError(f"{field}: {label(product)!r} repeats a term. For a square, use `power`.")
    return product


def _resolve_simple(table: pl.DataFrame, term: SimpleTerm, field: str) -> SimpleTerm:
    column = _find(table, column_of(term), field)
    if isinstance(term, str):
        if column.dtype == pl.String:
            refuse_stray_words(column, field)
        return column.name
    if isinstance(term, Factor):
        return Factor(factor=column.name)
    require_numeric(column, field)
    if isinstance(term, Log):
        return Log(log=column.name)
    return Power(power=column.name, degree=term.degree) if term.degree > 1 else column.name


def _find(table: pl.DataFrame, name: str, field: str) -> pl.Series:
    """A name written as in a formula, or as results label a term, is told the term's form."""
    try:
        return find_column(table, name, field)
    except InputError as error:
        term = _as_formula(name)
        if term is None or not set(map(column_of, parts(term))) <= set(table.columns):
            raise
        written = json.dumps(term.model_dump(), ensure_ascii=False)
        raise InputError(f"{error} For that term, write {written}.") from None


def _as_formula(text: str) -> Log | Power | Factor | Interaction | None:
    if found := re.fullmatch(r"(log|ln|factor|as\.factor|C)\(([^()]+)\)", text):
        return Log(log=found[2]) if found[1] in ("log", "ln") else Factor(factor=found[2])
    if found := re.fullmatch(r"([^^]+)(?:\^|\*\*)([2-9])", text):
        return Power(power=found[1], degree=int(found[2]))
    pieces: list[SimpleTerm] = [piece.strip() for piece in re.split("[:*]", text)]
    return Interaction(interact=pieces) if 2 <= len(pieces) <= 5 else None


def _check_weights(table: pl.DataFrame, name: str) -> str:
    column = require_numeric(find_column(table, name, "weights"), "weights")
    weights = column.cast(pl.Float64).to_numpy()
    wrong = (weights != 0) & ((weights < 1 / LARGEST) | (weights > LARGEST))
    if wrong.any():
        at = int(np.argmax(wrong))
        rule = "negative" if weights[at] < 0 else f"outside {1 / LARGEST:g} to {LARGEST:g}"
        raise InputError(
            f"weights: column {column.name!r} holds {weights[at]:g} in row {at + 1}, "
            f"but a weight cannot be {rule}."
        )
    return column.name


def _check_design(design: Design, limits: Limits, field: str) -> None:
    if design.n_rows < 2:
        raise InputError(f"{field}: {rows_left(design)}, and at least 2 are needed.")
    if design.response is not None:
        response = design.response
        size = check_values(design.columns[response.column], response, design.rows, "response")
        _check_size([size], response.column, "response")
        if np.ptp(design.y) <= 4 * ROUNDING * size:
            raise InputError(
                f"response: column {response.column!r} is constant on the rows that can be used, "
                "so there is nothing to explain. Choose another."
            )
    for i, term in enumerate(design.encoding.terms):
        where, sizes = f"{field}[{i}]", []
        for variable in term:
            if variable.levels is None:
                column = design.columns[variable.column]
                sizes.append(check_values(column, variable, design.rows, where))
            elif len(variable.levels) > limits.max_factor_levels:
                raise LimitError(
                    f"{where}: factor {variable.column!r} has {len(variable.levels):,} levels, and "
                    f"the limit is {limits.max_factor_levels:,}. Group them, or leave it out."
                )
        _check_size(sizes, design.labels[i], where)
    if design.n_columns > limits.max_columns:
        raise LimitError(
            f"{field}: the terms make {design.n_columns:,} columns, and the limit is "
            f"{limits.max_columns:,}. Use fewer terms or factor levels."
        )


def _check_size(sizes: list[float], name: str, field: str) -> None:
    size = math.prod(sizes)
    if all(sizes) and not 1 / LARGEST <= size <= LARGEST:
        raise InputError(
            f"{field}: the values of {name!r} are of size {size:g}, outside {1 / LARGEST:g} to "
            f"{LARGEST:g}. Rescale them."
        )


def rows_left(design: Design) -> str:
    """How many rows a design has, and which column cost it the most, as a clause."""
    total = design.n_rows + design.n_dropped
    if not design.n_dropped:
        return f"the table has {total:,} {'row' if total == 1 else 'rows'}"
    name, column = max(design.columns.items(), key=lambda item: item[1].null_count())
    cause = f"{name!r} misses {column.null_count():,}" if column.has_nulls() else "the rest weigh 0"
    return f"{design.n_rows:,} of {total:,} rows can be used ({cause})"
