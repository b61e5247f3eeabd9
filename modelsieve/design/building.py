"""Which rows of a table a design has, and putting the design together."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from modelsieve.design.absorption import Absorbed, informative_rows
from modelsieve.design.cells import Cells, Selection, empty_cells, known_full
from modelsieve.design.dependence import Dependence
from modelsieve.design.design import Design
from modelsieve.design.encoding import Encoding, as_variable, encoding_of
from modelsieve.design.values import check_values
from modelsieve.errors import InputError
from modelsieve.schemas.terms import Missing, RegressionSpec, Response, Term, column_of, parts
from modelsieve.stats.families.family import family_of
from modelsieve.stats.kernel import Bools, Ints
from modelsieve.tables.columns import as_numbers, column_type, find_column, unnamed


def build_design(
    table: pl.DataFrame,
    response: Response | None,
    predictors: Sequence[Term] | None,
    weights: str | None = None,
    *,
    intercept: bool = True,
    rows: Ints | None = None,
) -> Design:
    """The Gaussian design of checked terms. It copies no column until its matrix is asked for.

    Rows that miss any value, or weigh nothing, are dropped. `rows` narrows it to those positions.
    """
    terms = predictors or []
    target = None if response is None else as_variable(response)
    roles = [name for name in (target and target.column, weights) if name is not None]
    columns = Selection(table, [*_inputs(terms), *roles])
    used = _rows_with(columns, [*valued_inputs(terms), *roles], [weights], table.height)
    cells = Cells(columns, _narrowed(used, rows))
    encoding = encoding_of(terms, cells, intercept)
    return Design(encoding, cells, cells.rows, table.height - len(used), target, weights)


def regression_design(
    spec: RegressionSpec, table: pl.DataFrame, *, intercept: bool = True, rows: Ints | None = None
) -> Design:
    """The design of a spec that `check_regression` filled. `rows` narrows it to those positions."""
    return with_imputation(unimputed_design(spec, table, intercept, rows), spec)


def with_imputation(design: Design, spec: RegressionSpec) -> Design:
    if spec.missing != "impute":
        return design
    return replace(design, encoding=design.encoding.imputing(design.cells))


def unimputed_design(
    spec: RegressionSpec, table: pl.DataFrame, intercept: bool, rows: Ints | None = None
) -> Design:
    """Its values can be checked before anything is learnt from them."""
    terms = spec.predictors or []
    columns = Selection(table, [*_inputs(terms), *role_columns(spec)])
    needed = _needed(spec, complete=spec.missing != "impute")
    used = _rows_with(columns, needed, [spec.weights, spec.trials], table.height)
    cells = Cells(columns, _narrowed(used, rows))
    n_dropped, absorbed = table.height - len(used), None
    if spec.absorb:
        before = len(cells)
        cells, absorbed = _absorb(spec, cells)
        n_dropped += before - len(cells)
    family = family_of("gaussian" if spec.family == "auto" else spec.family, spec.link)
    cluster, second, *_ = *named(spec.cluster), None, None
    time, *_ = *named(spec.time), None
    return Design(
        encoding=encoding_of(terms, cells, intercept),
        cells=cells,
        rows=cells.rows,
        n_dropped=n_dropped,
        response=as_variable(spec.response),
        weights_column=spec.weights,
        family=family.name,
        link=family.link,
        event=spec.event,
        trials_column=spec.trials,
        exposure_column=spec.exposure,
        dependence=Dependence.of(cells, cluster, time, second),
        absorbed=absorbed,
    )


def named(columns: str | list[str] | bool | None) -> list[str]:
    """The columns that a field such as `cluster` names."""
    return columns if isinstance(columns, list) else [columns] if isinstance(columns, str) else []


def role_columns(spec: RegressionSpec) -> list[str]:
    """The columns that a spec reads for anything but its terms."""
    fields = spec.weights, spec.trials, spec.exposure, spec.cluster, spec.time, spec.absorb
    return [column_of(spec.response), *(name for field in fields for name in named(field))]


def valued_inputs(terms: Sequence[Term]) -> list[str]:
    """The columns whose values the terms need, which an indicator does not."""
    every = (part for term in terms for part in parts(term) if type(part) is not Missing)
    return list(dict.fromkeys(map(column_of, every)))


def usable_rows(spec: RegressionSpec, table: pl.DataFrame, *, complete: bool) -> Ints:
    """The rows that have a response and some weight, and if `complete` every predictor too."""
    names = _needed(spec, complete)
    return _rows_with(Selection(table, names), names, [spec.weights, spec.trials], table.height)


def _needed(spec: RegressionSpec, complete: bool) -> list[str]:
    return role_columns(spec) + (valued_inputs(spec.predictors or []) if complete else [])


def apply_encoding(encoding: Encoding, table: pl.DataFrame) -> Design:
    """The design of new rows, with no response.

    Unless the encoding imputes, its `rows` leave out those that miss an input.
    """
    try:
        found = {name: find_column(table, name, "rows") for name in encoding.inputs}
    except InputError as error:
        needed = ", ".join(map(repr, encoding.inputs[:20])) + ", ..." * (len(encoding.inputs) > 20)
        raise InputError(f"{error} The model needs {needed}.") from None
    columns = {name: _readable(column) for name, column in found.items()}
    valued = [variable.column for variable in encoding.variables if not variable.indicator]
    rows = _rows_with(columns, [] if encoding.imputation else valued, [], table.height)
    for variable in encoding.variables:
        if variable.numeric:
            check_values(found[variable.column], variable, rows, "rows")
    for feature in encoding.imputation.inputs if encoding.imputation else ():
        with suppress(InputError):  # A column that only helps to impute need not be given.
            helper = find_column(table, feature.column, "rows")
            if feature.level is not None or column_type(helper) != "text":
                columns.setdefault(feature.column, _readable(helper))
    return Design(encoding, Cells(columns, rows), rows, table.height - len(rows))


def _readable(column: pl.Series) -> pl.Series:
    """A column with no value in it can have any type."""
    return unnamed(
        column if column.count() else pl.repeat(None, len(column), dtype=pl.Float64, eager=True)
    )


def _absorb(spec: RegressionSpec, cells: Cells) -> tuple[Cells, Absorbed]:
    codes = np.stack([cells.groups(name).codes for name in spec.absorb])
    kept = informative_rows(codes)
    n_singletons = int(np.count_nonzero(~kept))
    if bounds := _bounds(spec, cells):
        kept = informative_rows(codes, bounds)
    n_separated = int(np.count_nonzero(~kept)) - n_singletons
    if not kept.all():
        cells = cells.where(kept)
    return cells, Absorbed.of(cells, spec.absorb, n_singletons, n_separated)


def _bounds(spec: RegressionSpec, cells: Cells) -> list[Bools]:
    """The rows whose response is at either end of its family's range."""
    name = column_of(spec.response)
    if spec.family == "binomial" and spec.trials is None:
        first = cells.groups(name).codes == 0
        return [first, ~first]
    if spec.family not in ("binomial", "poisson", "negative_binomial"):
        return []
    y = cells.numbers(name)
    return [y == 0] if spec.trials is None else [y == 0, y == cells.numbers(spec.trials)]


def _inputs(terms: Sequence[Term]) -> list[str]:
    return [column_of(part) for term in terms for part in parts(term)]


def _narrowed(used: Ints, rows: Ints | None) -> Ints:
    return used if rows is None else used[np.isin(used, rows)]


def _rows_with(
    columns: Mapping[str, pl.Series],
    needed: Iterable[str],
    positive: Iterable[str | None],
    height: int,
) -> Ints:
    incomplete = np.zeros(height, bool)
    full = known_full(columns)
    for name in needed:
        if name not in full and columns[name].has_nulls():
            incomplete |= empty_cells(columns[name])
    rows = np.flatnonzero(~incomplete)
    for weight in positive:
        if weight is not None:
            rows = rows[as_numbers(columns[weight], rows) > 0]
    return rows
