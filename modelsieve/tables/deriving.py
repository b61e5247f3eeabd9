"""This module makes new columns from expressions, and makes them again for new rows."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress

import polars as pl
from sqlglot import exp

from modelsieve.errors import InputError
from modelsieve.schemas.deriving import Derivation
from modelsieve.schemas.limits import Limits
from modelsieve.tables.columns import find_column, unnamed
from modelsieve.tables.expressions.evaluating import Budget, Evaluation
from modelsieve.tables.expressions.parsing import ExpressionError, name_of, parse
from modelsieve.tables.reading.finishing import Reading, finished, unique_names
from modelsieve.tables.reading.sizes import (
    CELL_BYTES,
    check_declared,
    check_repeated,
    check_unpacked,
    text_bytes,
)
from modelsieve.words import counted, shown

Levels = Mapping[str, list[str]]


def derive(
    table: pl.DataFrame, columns: Mapping[str, str], levels: Levels, limits: Limits
) -> tuple[Reading, list[Derivation]]:
    """Add a column for each expression, which may use those before it."""
    check_declared(table.height, table.width + len(columns), limits)
    budget, levels, size = Budget(), dict(levels), 0
    notes: list[str] = []
    derivations: list[Derivation] = []
    for written, expression in columns.items():
        name = _new_name(written, table)
        column, troubles = made_column(table, name, expression, budget)
        check_repeated(text := text_bytes(column), table.height)
        check_unpacked(size := size + text + CELL_BYTES * len(column), limits)
        used = (name_of(node) for node in parse(expression).find_all(exp.Column, bfs=False))
        inputs = list(dict.fromkeys(find_column(table, own, "").name for own in used))
        derivations.append(Derivation(name=name, expression=expression, inputs=inputs))
        notes += [f"Made {shown(name)} as {' '.join(expression.split())[:500]}.", *troubles]
        if not column.count():
            notes.append(f"{shown(name)} is missing in every row.")
        if column.dtype == pl.String and len(inputs) == 1 and inputs[0] in levels:
            labels = pl.Series(inputs[0], levels[inputs[0]]).to_frame()
            merged = unnamed(made_column(labels, name, expression, budget)[0]).cast(pl.String)
            order = pl.concat([merged, unnamed(column)]).drop_nulls().unique(maintain_order=True)
            levels[name] = order.to_list()
        table = table.hstack([column])
    return Reading(table, notes, levels), derivations


def made_column(
    table: pl.DataFrame, name: str, expression: str, budget: Budget | None = None
) -> tuple[pl.Series, list[str]]:
    """Return an expression's column, and notes on the rows in which it went wrong."""
    evaluation = Evaluation(table, budget or Budget())
    with _naming(name):
        column = evaluation.column(parse(expression))
    if column.dtype == pl.String:
        column = column.replace("", None)  # As in an upload.
    notes = [
        f"In {counted(int(rows.sum()), 'row')} of {shown(name)}, first in row "
        f"{rows.arg_true()[0] + 1:,}, {trouble}."
        for trouble, rows in evaluation.troubles.items()
        if rows.any()
    ]
    return finished(Reading(column.to_frame("x"), [])).table.to_series().alias(name), notes


def leading_to(names: Collection[str], derivations: list[Derivation]) -> list[Derivation]:
    """Return, in order, the derivations of these columns and of those that they are made from."""
    needed = set(names)
    for derivation in reversed(derivations):
        if derivation.name in needed:
            needed.update(derivation.inputs)
    return [derivation for derivation in derivations if derivation.name in needed]


def still_true(derivations: Iterable[Derivation], table: pl.DataFrame) -> list[Derivation]:
    """Return the derivations that give this table's columns.

    A join or a reshape may have dropped or renamed an input, or put another in its place.
    """
    kept: dict[str, Derivation] = {}
    for own in derivations:
        if own.name not in kept and {own.name, *own.inputs} <= set(table.columns):
            with suppress(InputError):
                made, _ = made_column(table, own.name, own.expression)
                if made.equals(table.get_column(own.name)):
                    kept[own.name] = own
    return list(kept.values())


def _new_name(written: str, table: pl.DataFrame) -> str:
    if not written.strip():
        raise InputError("columns: a new column needs a name.")
    name = unique_names([written])[0][0].strip()
    for other in table.columns:
        if other.casefold() == name.casefold():
            raise InputError(
                f"columns.{written}: there is a column {shown(other)} already. Choose a new name, "
                "so that a row to predict can only mean one of the two."
            )
    return name


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except ExpressionError as error:
        raise InputError(f"columns.{name}: {error}") from None
    except pl.exceptions.PolarsError as error:
        reason = str(error).partition("\n")[0][:200]
        raise InputError(f"columns.{name}: it cannot be worked out ({reason}).") from None
