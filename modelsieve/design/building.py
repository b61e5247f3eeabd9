"""This module chooses the rows of a table that a design can use, and puts the design together."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from modelsieve.design.absorption import Absorbed, informative_rows
from modelsieve.design.dependence import Dependence
from modelsieve.design.design import Design
from modelsieve.design.encoding import Encoding, check_values, encoding_of
from modelsieve.design.matrix import Matrix
from modelsieve.errors import InputError
from modelsieve.responses.base import Response
from modelsieve.responses.registry import family_of, response_of, response_type
from modelsieve.schemas.terms import (
    Duration,
    Log,
    Missing,
    RegressionSpec,
    ResponseTerm,
    Term,
    column_of,
    parts,
)
from modelsieve.stats.kernel import Ints
from modelsieve.tables.cells import Cells, LazyColumns, empty_cells, known_full, spread_over
from modelsieve.tables.columns import as_numbers, column_type, find_column, require_dates, unnamed

_CENTRED_ON = 2_000


def build_design(
    table: pl.DataFrame,
    response: ResponseTerm | None,
    predictors: Sequence[Term] | None,
    weights: str | None = None,
    *,
    intercept: bool = True,
    rows: Ints | None = None,
) -> Design:
    """Return the Gaussian design of checked terms. No column is copied until it is needed.

    Rows that miss any value, or weigh nothing, are dropped. `rows` narrows it to those positions.
    """
    terms = predictors or []
    target, roles = response_of("gaussian"), named(weights)
    if response is not None:
        target = replace(target, column=column_of(response), log=isinstance(response, Log))
        roles = [target.column, *roles]
    columns = LazyColumns(table, [*_inputs(terms), *roles])
    used = _rows_with(columns, [*valued_inputs(terms), *roles], [weights], table.height)
    cells = Cells(columns, _narrowed(used, rows))
    encoding = encoding_of(terms, cells, intercept)
    return Design(encoding, cells, cells.rows, table.height - len(used), target, weights)


def response_in(spec: RegressionSpec) -> Response:
    """Return a spec's response. While its family is `auto`, the plainest that fits stands in."""
    name, term = spec.family, spec.response
    if name == "auto":
        name = "poisson" if implies_counts(spec) else "gaussian"
    return response_type(name)(
        family=family_of(name, spec.link),
        column=column_of(term),
        log=isinstance(term, Log),
        event=spec.event,
        trials=spec.trials,
        exposure=spec.exposure,
        status=term.status if isinstance(term, Duration) else None,
        start=term.start if isinstance(term, Duration) else None,
        strata=tuple(spec.absorb) if "strata" in response_type(name).takes else (),
    )


def implies_counts(spec: RegressionSpec) -> bool:
    """Say whether the options make counts of a response whose family is not named."""
    return spec.exposure is not None or (spec.link == "log" and spec.family == "auto")


def regression_design(
    spec: RegressionSpec, table: pl.DataFrame, *, intercept: bool = True, rows: Ints | None = None
) -> Design:
    """Return the design of a filled spec. `rows` narrows it to those positions."""
    return completed(unimputed_design(spec, table, intercept, rows), spec)


def completed(design: Design, spec: RegressionSpec) -> Design:
    """Return the design with any imputation that the spec asks for, and its response's lines."""
    encoding = design.encoding
    if spec.missing == "impute":
        encoding = encoding.imputing(design.cells)
    if classes := design.response.compared_classes:
        # Centred columns are clear of the classes' intercepts, which quick steps can then ignore.
        some = design.cells.take(spread_over(design.n_rows, _CENTRED_ON))
        means = Matrix(encoding, some).whole().mean(axis=0).tolist()
        centres = dict(zip(encoding.names, means, strict=True))
        encoding = replace(encoding, classes=classes, centres=centres)
    return design if encoding is design.encoding else replace(design, encoding=encoding)


def unimputed_design(
    spec: RegressionSpec, table: pl.DataFrame, intercept: bool, rows: Ints | None = None
) -> Design:
    """Return a spec's design with nothing imputed, so that its values can be checked first."""
    terms = spec.predictors or []
    columns = LazyColumns(table, [*_inputs(terms), *role_columns(spec)])
    used = usable_rows(spec, table, complete=spec.missing != "impute")
    cells = Cells(columns, _narrowed(used, rows))
    response, n_dropped, absorbed = response_in(spec), table.height - len(used), None
    if spec.absorb and not response.strata:
        before = len(cells)
        cells, absorbed = _absorb(spec.absorb, response, cells)
        n_dropped += before - len(cells)
    if spec.family != "auto" and len(cells):
        response = response.on(cells, spec.levels.get(response.column))
    cluster, second, *_ = *named(spec.cluster), None, None
    time, *_ = *named(spec.time), None
    return Design(
        encoding=encoding_of(terms, cells, intercept, spec.levels),
        cells=cells,
        rows=cells.rows,
        n_dropped=n_dropped,
        response=response,
        weights_column=spec.weights,
        weight_type="precision" if spec.weight_type == "auto" else spec.weight_type,
        strata_column=spec.strata,
        dependence=Dependence.of(cells, cluster, time, second),
        absorbed=absorbed,
    )


def named(columns: str | list[str] | bool | None) -> list[str]:
    """Return the columns that a field such as `cluster` names."""
    if isinstance(columns, str):
        return [columns]
    return columns if isinstance(columns, list) else []


def role_columns(spec: RegressionSpec) -> list[str]:
    """Return the columns that a spec reads for anything but its terms."""
    fields = spec.weights, spec.strata, spec.cluster, spec.time, spec.absorb
    return [*response_in(spec).columns, *(name for field in fields for name in named(field))]


def valued_inputs(terms: Sequence[Term]) -> list[str]:
    """Return the columns whose values the terms need. An indicator of gaps needs none."""
    every = (part for term in terms for part in parts(term) if type(part) is not Missing)
    return list(dict.fromkeys(map(column_of, every)))


def usable_rows(spec: RegressionSpec, table: pl.DataFrame, *, complete: bool) -> Ints:
    """Return the rows with a response and some weight, and if `complete` every predictor."""
    names = _needed(spec, complete)
    columns = LazyColumns(table, names)
    rows = _rows_with(columns, names, [spec.weights, spec.trials], table.height)
    counts = columns[column_of(spec.response)]
    if spec.exposure is None or not counts.dtype.is_numeric():
        return rows
    # Where nothing was exposed and nothing happened, there is nothing to learn.
    is_void = (as_numbers(columns[spec.exposure], rows) == 0) & (as_numbers(counts, rows) == 0)
    return np.asarray(rows[~is_void])


def _needed(spec: RegressionSpec, complete: bool) -> list[str]:
    return role_columns(spec) + (valued_inputs(spec.predictors or []) if complete else [])


def apply_encoding(encoding: Encoding, table: pl.DataFrame) -> Design:
    """Return the design of new rows, which has no response.

    Unless the encoding imputes, its `rows` leave out those that miss an input.
    """
    try:
        found = {name: find_column(table, name, "rows") for name in encoding.inputs}
    except InputError as error:
        needed = ", ".join(map(repr, encoding.inputs[:20])) + (
            ", ..." if len(encoding.inputs) > 20 else ""
        )
        raise InputError(f"{error} The model needs {needed}.") from None
    columns = {name: _readable(column) for name, column in found.items()}
    valued = [variable.column for variable in encoding.variables if not variable.indicator]
    rows = _rows_with(columns, [] if encoding.imputation else valued, [], table.height)
    for variable in encoding.variables:
        if variable.numeric:
            check_values(found[variable.column], variable, rows, "rows")
        elif variable.part and found[variable.column].count():
            require_dates(found[variable.column], "rows")
        elif variable.part:
            columns[variable.column] = columns[variable.column].cast(pl.Date)
    for feature in encoding.imputation.inputs if encoding.imputation else ():
        with suppress(InputError):  # A column that only helps to impute need not be given.
            helper = find_column(table, feature.column, "rows")
            if feature.level is not None or column_type(helper) != "text":
                columns.setdefault(feature.column, _readable(helper))
    return Design(encoding, Cells(columns, rows), rows, table.height - len(rows))


def _readable(column: pl.Series) -> pl.Series:
    """Return the column unnamed, and as numbers if it is wholly empty, whatever its type."""
    return unnamed(
        column if column.count() else pl.repeat(None, len(column), dtype=pl.Float64, eager=True)
    )


def _absorb(names: list[str], response: Response, cells: Cells) -> tuple[Cells, Absorbed]:
    """Drop the rows that the fixed effects alone would fit, and absorb the effects on the rest."""
    codes = np.stack([cells.groups(name).codes for name in names])
    kept = informative_rows(codes)
    n_singletons = int(np.count_nonzero(~kept))
    family = response.family
    if not family.is_least_squares and (bounds := family.at_bounds(response.read(cells))):
        kept = informative_rows(codes, bounds)
    n_separated = int(np.count_nonzero(~kept)) - n_singletons
    if not kept.all():
        cells = cells.where(kept)
    return cells, Absorbed.of(cells, names, n_singletons, n_separated)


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
    """Return the rows that have every `needed` column, and are above 0 in the `positive` ones."""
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
