"""Every prediction goes through this module, so that a model always takes raw rows.

Beside its kind's record, a model's values may hold two entries about the columns that it uses:

    "derived": [{"name", "expression", "inputs"}], in the order in which they are made
    "text": {column: [the labels that an upload might read as something else]}
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from modelsieve.errors import InputError
from modelsieve.kinds.base import Kind, Model
from modelsieve.schemas.base import Predictions, PredictOptions, Spec
from modelsieve.schemas.deriving import Derivation
from modelsieve.tables.cells import level_names
from modelsieve.tables.columns import match_column, unnamed
from modelsieve.tables.deriving import leading_to, made_column
from modelsieve.tables.reading.written import Written, restored
from modelsieve.words import quoted, shown


def remembering(
    model: Model,
    spec: Spec,
    derivations: list[Derivation],
    text_columns: list[str],
    fragile_labels: Callable[[str], list[str]],
) -> Model:
    """Return the model with what it must know of its table's columns."""
    if not (derivations or text_columns):
        return model
    used = set(_words([spec.model_dump(), model.values]))
    derived = leading_to(used, derivations)
    used.update(name for derivation in derived for name in derivation.inputs)
    known = {
        "derived": [derivation.model_dump() for derivation in derived],
        "text": {name: fragile_labels(name) for name in text_columns if name in used},
    }
    return replace(model, values={**model.values, **{k: v for k, v in known.items() if v}})


def as_written(model: Model, table: pl.DataFrame, written: Callable[[], Written]) -> pl.DataFrame:
    """Return an uploaded table with the model's columns of text as its file spelled them."""
    if not (text := model.values.get("text")) or not (spellings := written()):
        return table
    columns = {column.name: column for column in table}
    for name, labels in text.items():
        if (column := match_column(table, name)) is not None and column.name in spellings:
            columns[column.name] = restored(column, spellings[column.name], labels)
    return pl.DataFrame(list(columns.values()))


def predict(
    kind: Kind[Any, Any], model: Model, table: pl.DataFrame, options: PredictOptions
) -> Predictions:
    """Predict a table's rows from a model of this kind, making its derived columns first."""
    assert kind.predict
    table, warnings, unmade = _with_derived(model, table)
    try:
        answer = kind.predict(model, table, options)
    except InputError as error:
        # A column that could not be made matters only if this model needs it.
        reasons = [reason for name, reason in unmade.items() if repr(name) in str(error)]
        raise InputError(" ".join([*reasons, str(error)])) from error
    return answer.model_copy(update={"warnings": warnings + answer.warnings})


def _with_derived(
    model: Model, table: pl.DataFrame
) -> tuple[pl.DataFrame, list[str], dict[str, str]]:
    """Return the table with the derived columns, warnings, and why any could not be made.

    A derived column that the rows bring along counts only where they lack what it is made from.
    """
    warnings: list[str] = []
    unmade: dict[str, str] = {}
    for own in map(
        Derivation.model_validate, model.values.get("derived", ()) if len(table) else ()
    ):
        found = {name: match_column(table, name) for name in own.inputs}
        given = match_column(table, own.name)
        if absent := [name for name, column in found.items() if column is None]:
            if given is None:
                reason = f"rows: {shown(own.name)} is made from {quoted(absent)}, which they lack."
                unmade[own.name] = " ".join([*filter(None, map(unmade.get, absent)), reason])
            continue
        # A code such as 12 may come as a number.
        text = model.values.get("text", ())
        inputs = [
            (level_names(unnamed(column)) if name in text else column).alias(name)
            for name, column in found.items()
            if column is not None
        ]
        made, notes = made_column(
            pl.DataFrame(inputs) if inputs else table, own.name, own.expression
        )
        if given is not None and _differs(unnamed(given), unnamed(made)):
            notes.append(f"The rows' own {shown(own.name)} is not {own.expression}, which is used.")
        warnings += notes
        others = [column for column in table if given is None or column.name != given.name]
        table = pl.DataFrame([*others, made])
    return table, warnings, unmade


def _differs(given: pl.Series, made: pl.Series) -> bool:
    if given.dtype.is_numeric() and made.dtype.is_numeric():
        return not given.is_close(made, rel_tol=1e-6).all()
    return (level_names(given) != level_names(made)).any()


def _words(value: Any) -> Iterator[str]:
    """Yield all the text in a record, among which are the names of the columns that it uses."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _words(item)
