"""Checks a `fam` spec against its table, and prices the job."""

import math
from functools import partial

import numpy as np
import polars as pl

from modelsieve.design import check_regression, check_terms
from modelsieve.errors import InputError, LimitError
from modelsieve.kinds.base import Cost, CrossValidated, Prepared
from modelsieve.kinds.fam.inputs import Inputs, read_inputs
from modelsieve.kinds.fam.outcome import outcome
from modelsieve.kinds.fam.planning import filled_options, fits_cost, settings_of
from modelsieve.kinds.fpca.curves import check_curves, filled_source, fpca_cost
from modelsieve.schemas.fam import Fam, FamSpec
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.terms import RegressionSpec, Term, column_of, parts
from modelsieve.stats.functional.regression import predict_folds
from modelsieve.tables.columns import find_column, require_numeric
from modelsieve.tables.curves import CurveTable, read_curves, source_columns
from modelsieve.words import shown

LEAST_CURVES = 10
LEAST_IN_CLASS = 3
MAX_COVARIATES = 200


def prepare(spec: FamSpec, table: pl.DataFrame, limits: Limits) -> Prepared[FamSpec, Fam]:
    source = filled_source(spec.curves, table)
    if table.height < LEAST_CURVES:
        raise InputError(
            f"curves: too few. At least {LEAST_CURVES} are needed, and the table has "
            f"{table.height} rows."
        )
    read = read_curves(source, table)
    regression = _response(spec, table, read, limits)
    target = column_of(regression.response)
    if target in source_columns(source):
        raise InputError(f"response: {target!r} is a column of the curves. Choose another.")
    covariates = _covariates(spec, table, target, limits)
    filled = {name: getattr(regression, name) for name in ("response", "family", "event")}
    filled |= {"curves": source, "covariates": covariates, **filled_options(spec)}
    spec = spec.model_copy(update=filled)
    inputs = read_inputs(read, regression.model_copy(update={"predictors": covariates}), table)
    _check_subjects(spec, inputs)
    model = inputs.design.family, spec.components, spec.method, settings_of(spec)
    draw = partial(predict_folds, inputs.subjects, *model)
    run = CrossValidated(spec.folds * spec.validate_, draw, partial(outcome, spec, table, inputs))
    return Prepared(spec, _cost(spec, inputs), run)


def _response(
    spec: FamSpec, table: pl.DataFrame, read: CurveTable, limits: Limits
) -> RegressionSpec:
    """Return the regression on no terms, with its response, family and event settled."""
    column = find_column(table, column_of(spec.response), "response")
    if column.count() < 2:
        raise InputError(f"response: column {column.name!r} is empty in all rows, or all but one.")
    asked = RegressionSpec(
        kind="fam",
        dataset=spec.dataset,
        response=spec.response,
        predictors=[],
        family=spec.family,
        event=spec.event,
        missing="drop",
        cluster=False,
        time=False,
    )
    found = check_regression(asked, table, limits)[0]
    if found.family != "binomial":
        require_numeric(column, "response")
        return found.model_copy(update={"family": "gaussian", "link": "identity"})
    if spec.method != "auto":
        raise InputError(
            f"method: {spec.method} fits only a number, and {column.name!r} has two values. Use "
            'the method auto, or for a linear model of a 0/1 column `"family": "gaussian"`.'
        )
    if read.ids is not None and spec.event is None:  # The rarer value is that of fewer curves.
        rows = np.flatnonzero(column.is_not_null().to_numpy())
        curves = pl.DataFrame([column])[rows[np.unique(read.owners[rows], return_index=True)[1]]]
        if curves.to_series().alias("").n_unique() == 2:
            return check_regression(asked, curves, limits)[0]
    return found


def _covariates(spec: FamSpec, table: pl.DataFrame, target: str, limits: Limits) -> list[Term]:
    covariates, design = check_terms(table, spec.covariates, limits, "covariates")
    if design.n_columns > MAX_COVARIATES:
        raise LimitError(
            f"covariates: the terms make {design.n_columns:,} columns, and the limit is "
            f"{MAX_COVARIATES}. Use fewer terms or factor levels."
        )
    for i, term in enumerate(covariates):
        if target in map(column_of, parts(term)):
            raise InputError(f"covariates[{i}]: {target!r} is the response. Leave it out.")
    return covariates


def _check_subjects(spec: FamSpec, inputs: Inputs) -> None:
    y, (n, width) = inputs.subjects.y, inputs.subjects.covariates.shape
    check_curves(inputs.subjects.curves, len(inputs.read.curves), LEAST_CURVES)
    target = column_of(spec.response)
    if np.ptp(y) <= 1e-12 * np.abs(y).max():
        raise InputError(
            f"response: column {target!r} is constant, so there is nothing to explain."
        )
    if inputs.subjects.binary and min(y.sum(), n - y.sum()) < LEAST_IN_CLASS:
        raise InputError(
            f"response: column {target!r} is {shown(spec.event)} for {y.sum():,.0f} of {n:,} "
            f"curves, but each class needs at least {LEAST_IN_CLASS}."
        )
    if n - math.ceil(n / spec.folds) < max(spec.folds, width + 4):
        field = "folds" if spec.folds > width + 4 else "covariates"
        raise InputError(
            f"{field}: {n:,} curves are too few for {spec.folds} folds and {width} columns of "
            f"covariates. Use fewer {field}."
        )


def _cost(spec: FamSpec, inputs: Inputs) -> Cost:
    curves, (n, width) = inputs.subjects.curves, inputs.subjects.covariates.shape
    components = fpca_cost(curves)
    fit = fits_cost(n, min(spec.components, n), 1 + width, {spec.method: settings_of(spec)})
    rounds = 1 + spec.validate_ * spec.folds
    return Cost(
        rounds * (components.seconds + fit.seconds), components.bytes + fit.bytes, queue=True
    )
