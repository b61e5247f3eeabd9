"""The `fam` kind."""

import math
from functools import partial

import numpy as np
import polars as pl

from modelsieve.design import build_design, check_regression, check_terms
from modelsieve.errors import InputError, LimitError
from modelsieve.kinds.base import Cost, Kind, Outcome, Prepared
from modelsieve.kinds.fam.inputs import read_inputs
from modelsieve.kinds.fam.model import predict
from modelsieve.kinds.fam.outcome import outcome
from modelsieve.kinds.fam.planning import filled_options, fit_cost, settings_of
from modelsieve.kinds.fam.report import report
from modelsieve.kinds.fpca.curves import check_curves, count_curves, fpca_cost
from modelsieve.schemas.fam import Fam, FamSpec
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.terms import RegressionSpec, column_of, parts
from modelsieve.stats.functional.pacing import stage, steady
from modelsieve.stats.functional.regression import METHODS, cross_validate, to_sample
from modelsieve.stats.kernel import Progress
from modelsieve.tables.columns import find_column
from modelsieve.tables.curves import resolve_source, source_columns

LEAST_CURVES = 10
MAX_COVARIATES = 200


def check(spec: FamSpec, table: pl.DataFrame, limits: Limits) -> FamSpec:
    source = resolve_source(spec.curves, table)
    if table.height < LEAST_CURVES:
        raise InputError(
            f"curves: too few. At least {LEAST_CURVES} are needed, and the table has "
            f"{table.height} rows."
        )
    column = find_column(table, column_of(spec.response), "response")
    if column.count() < 2:
        raise InputError(f"response: column {column.name!r} is empty in all rows, or all but one.")
    alone = RegressionSpec(kind="fam", dataset=spec.dataset, response=spec.response, predictors=[])
    response = check_regression(alone, table, limits)[0].response
    covariates, design = check_terms(table, spec.covariates, limits, "covariates")
    if design.n_columns > MAX_COVARIATES:
        raise LimitError(
            f"covariates: the terms make {design.n_columns:,} columns, and the limit is "
            f"{MAX_COVARIATES}. Use fewer terms or factor levels."
        )
    target = column_of(response)
    if target in source_columns(source):
        raise InputError(f"response: {target!r} is a column of the curves. Choose another.")
    for i, term in enumerate(covariates):
        if target in map(column_of, parts(term)):
            raise InputError(f"covariates[{i}]: {target!r} is the response. Leave it out.")
    resolved = {"curves": source, "response": response, "covariates": covariates}
    spec = spec.model_copy(update=resolved | filled_options(spec))

    inputs = read_inputs(spec, table)
    check_curves(inputs.curves, len(inputs.read.curves), LEAST_CURVES)
    n, width = inputs.covariates.shape
    if np.ptp(inputs.y) <= 1e-12 * np.abs(inputs.y).max():
        raise InputError(
            f"response: column {target!r} is constant, so there is nothing to explain."
        )
    if n - math.ceil(n / spec.folds) < max(spec.folds, width + 4):
        field, cure = (
            ("folds", "fewer folds") if spec.folds > width + 4 else ("covariates", "fewer")
        )
        raise InputError(
            f"{field}: {n:,} curves are too few for {spec.folds} folds and {width} columns of "
            f"covariates. Use {cure}."
        )
    return spec


def cost(spec: FamSpec, table: pl.DataFrame) -> Cost:
    n, width = (
        count_curves(spec.curves, table),
        build_design(table, None, spec.covariates).n_columns,
    )
    components = fpca_cost(spec.curves, table)
    fit = fit_cost(spec.method, settings_of(spec), n, min(spec.components, n), width)
    times = 1 + spec.validate_ * (spec.folds - 0.5)
    seconds = times * (components.seconds + fit.seconds)
    return Cost(seconds, 1.5 * components.bytes + fit.bytes, queue=True)


def run(spec: FamSpec, table: pl.DataFrame, progress: Progress) -> Outcome[Fam]:
    inputs, settings, progress = read_inputs(spec, table), settings_of(spec), steady(progress)
    data = inputs.curves, inputs.covariates, inputs.y, spec.components
    rounds = 1 + spec.validate_ * spec.folds
    first = stage(progress, 0, rounds)
    scaling, sample = to_sample(*data, stage(first, 0, 10))
    fit = METHODS[spec.method].fit(sample, settings, stage(first, 1, 10, span=9))
    validation = None
    if spec.validate_:
        rest = stage(progress, 1, rounds, span=spec.folds)
        validation = cross_validate(*data, spec.method, settings, rest)
    return outcome(spec, inputs, scaling, sample, fit, validation, stage(progress, 999, 1000))


def prepare(spec: FamSpec, table: pl.DataFrame, limits: Limits) -> Prepared[FamSpec, Fam]:
    spec = check(spec, table, limits)
    return Prepared(spec, cost(spec, table), partial(run, spec, table))


KIND = Kind(
    spec=FamSpec,
    result=Fam,
    example={
        "kind": "fam",
        "dataset": "example-meats",
        "curves": {"first": "x_001", "last": "x_100", "span": [850, 1050]},
        "response": "fat",
    },
    prepare=prepare,
    report=report,
    predict=predict,
)
