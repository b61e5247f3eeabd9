"""The `fit` kind. Other kinds fit their chosen model with `fit_design`, and share `predict`."""

from functools import partial

import polars as pl

from modelsieve.design import Design, build_design, check_regression, rows_left
from modelsieve.errors import InputError, LimitError
from modelsieve.kinds.base import Cost, Kind, Outcome, Prepared
from modelsieve.kinds.fit.model import predict
from modelsieve.kinds.fit.report import report
from modelsieve.kinds.fit.summary import fit_design
from modelsieve.schemas.fit import Fit, FitSpec
from modelsieve.schemas.limits import Limits
from modelsieve.stats.kernel import Progress
from modelsieve.stats.linear.least_squares import reduce, solve

__all__ = ["KIND", "check_width", "fit_cost", "fit_design", "predict"]

MAX_COLUMNS = 2_500


def check(spec: FitSpec, table: pl.DataFrame, limits: Limits) -> FitSpec:
    spec, design = check_regression(spec, table, limits, intercept=spec.intercept)
    size = design.n_columns + spec.intercept
    if not size:
        raise InputError("predictors: a model with no intercept needs at least one term.")
    check_width(design)
    # With as many coefficients as rows, only aliased columns can leave a degree of freedom.
    if design.n_rows < size or (design.n_rows == size and not solve(reduce(design.data)).df):
        raise InputError(
            f"predictors: too few rows. The model has {size:,} coefficients and needs more rows "
            f"than that, but {rows_left(design)}. Use fewer terms, or let `select` choose them."
        )
    return spec


def check_width(design: Design) -> None:
    if design.n_columns > MAX_COLUMNS:
        raise LimitError(
            f"predictors: the terms make {design.n_columns:,} columns, and one fit takes at most "
            f"{MAX_COLUMNS:,}. Use fewer terms or factor levels, or let `select` choose."
        )


def fit_cost(n_rows: int, n_columns: int) -> Cost:
    width = n_columns + 2
    seconds = 2e-3 + n_rows * (1.5e-7 + 4e-9 * width + 7e-11 * width**2) + 2e-10 * width**3
    return Cost(seconds, 3e7 + 200.0 * n_rows + 100.0 * width**2)


def cost(spec: FitSpec, table: pl.DataFrame) -> Cost:
    design = _design(spec, table)
    return fit_cost(design.n_rows, design.n_columns)


def run(spec: FitSpec, table: pl.DataFrame, progress: Progress) -> Outcome[Fit]:
    return fit_design(
        _design(spec, table),
        standard_errors=spec.standard_errors,
        confidence=spec.confidence,
        progress=progress,
    )


def _design(spec: FitSpec, table: pl.DataFrame) -> Design:
    return build_design(
        table, spec.response, spec.predictors, spec.weights, intercept=spec.intercept
    )


def prepare(spec: FitSpec, table: pl.DataFrame, limits: Limits) -> Prepared[FitSpec, Fit]:
    spec = check(spec, table, limits)
    return Prepared(spec, cost(spec, table), partial(run, spec, table))


KIND = Kind(
    spec=FitSpec,
    result=Fit,
    example={
        "kind": "fit",
        "dataset": "example-wage",
        "response": {"log": "wage"},
        "predictors": ["educ", "exper", "tenure", "IQ", "married", "urban"],
    },
    prepare=prepare,
    report=report,
    predict=predict,
)
