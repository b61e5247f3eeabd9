"""Checking a `fit`, and what it will cost."""

from functools import partial

import polars as pl

from modelsieve.design import Design, check_regression, rows_left
from modelsieve.errors import InputError, LimitError
from modelsieve.kinds.base import Cost, Outcome, Prepared
from modelsieve.kinds.fit.covariance import default_errors, known_dependence
from modelsieve.kinds.fit.estimation import swept, unswept
from modelsieve.kinds.fit.held_out import FOLDS, refits_folds
from modelsieve.kinds.fit.outcome import fit_design
from modelsieve.kinds.fit.rows import RowNames
from modelsieve.options import FamilyName, StandardErrors
from modelsieve.schemas.fit import ErrorOptions, Fit, FitSpec
from modelsieve.schemas.limits import Limits
from modelsieve.stats.kernel import Progress
from modelsieve.stats.linear.least_squares import reduce, solve
from modelsieve.tables.columns import find_column

MAX_COLUMNS = 2_500


def prepare(spec: FitSpec, table: pl.DataFrame, limits: Limits) -> Prepared[FitSpec, Fit]:
    label = check_label(spec.label, table)
    reserved = [] if label is None else [label]
    spec, design = check_regression(
        spec, table, limits, intercept=spec.intercept, reserved=reserved
    )
    _check_size(design)
    spec = spec.model_copy(update={"label": label, "standard_errors": check_errors(spec, design)})
    run = partial(_run, spec, design, RowNames.of(table, label))
    return Prepared(spec, design_cost(design, spec.standard_errors), run)


def _run(spec: FitSpec, design: Design, names: RowNames, progress: Progress) -> Outcome[Fit]:
    return fit_design(
        design,
        standard_errors=spec.standard_errors,
        lags=spec.lags,
        confidence=spec.confidence,
        names=names,
        progress=progress,
    )


def check_label(label: str | None, table: pl.DataFrame) -> str | None:
    return None if label is None else find_column(table, label, "label").name


def check_errors(options: ErrorOptions, design: Design) -> StandardErrors:
    """The standard errors asked for, or else the design's own."""
    kind = options.standard_errors or default_errors(design)
    if kind == "cluster" and design.clusters is None:
        raise InputError(
            "standard_errors: `cluster` errors need `cluster`, the column whose values mark the "
            "rows that belong together."
        )
    if kind == "hac" and design.times is None:
        raise InputError(
            "standard_errors: `hac` errors need `time`, the column that puts the rows in order."
        )
    if options.lags is not None and kind != "hac":
        raise InputError(
            f"lags: only `hac` errors have lags, and these are `{kind}`. Leave it out."
        )
    return kind


def check_width(design: Design) -> None:
    if design.n_columns > MAX_COLUMNS:
        raise LimitError(
            f"predictors: the terms make {design.n_columns:,} columns, and one fit takes at most "
            f"{MAX_COLUMNS:,}. Use fewer terms or factor levels, `absorb` the large factors, or "
            "let `select` choose."
        )


def _check_size(design: Design) -> None:
    size = design.n_columns + design.encoding.intercept
    if not size:
        raise InputError("predictors: a model with no intercept needs at least one term.")
    check_width(design)
    effects = 0 if design.absorbed is None else design.absorbed.df
    spare = design.n_rows - size - effects
    # A table of counts may be saturated, since its variance needs no estimate.
    needed = int(design.family != "poisson" and design.trials is None)
    # With as many coefficients as rows, only aliased columns can leave a degree of freedom.
    if spare < 0 or (spare < needed and solve(reduce(swept(design, unswept(design)))).rank == size):
        counted = f"{size:,} coefficients" + f" and {effects:,} absorbed effects" * bool(effects)
        raise InputError(
            f"predictors: too few rows. The model has {counted} and needs more rows than that, "
            f"but {rows_left(design)}. Use fewer terms, or let `select` choose them."
        )


def fit_cost(n_rows: int, n_columns: int, family: FamilyName = "gaussian") -> Cost:
    """Of `fit_design` with classical errors."""
    width = n_columns + 2
    seconds = 5e-3 + n_rows * (1.5e-7 + 4e-9 * width + 7e-11 * width**2) + 2e-10 * width**3
    memory = 4e7 + 200.0 * n_rows + 100.0 * width**2
    seconds += 3e-4 * min(n_columns, 100)
    if family == "gaussian":
        return Cost(seconds, memory)
    seconds += estimate_seconds(n_rows, n_columns, family) + 2e-7 * n_rows
    if family == "binomial" and refits_folds(n_rows, n_columns):
        seconds += FOLDS * estimate_seconds(n_rows, n_columns, family)
    return Cost(seconds, memory + 100.0 * n_rows)


def estimate_seconds(n_rows: int, n_columns: int, family: FamilyName) -> float:
    """Of the estimates alone."""
    width = n_columns + 2
    step = 3e-4 + n_rows * (5e-8 + 3e-9 * width + 3e-11 * width**2) + 1e-10 * width**3
    if family == "negative_binomial":
        return 8 * (step + 2e-7 * n_rows)
    return step * (1 if family == "gaussian" else 5)


def design_cost(design: Design, standard_errors: StandardErrors | None) -> Cost:
    """With what robust errors and absorbed effects add."""
    n, width = design.n_rows, design.n_columns + 2
    cost = fit_cost(n, min(design.n_columns, n), design.family)
    seconds, memory = cost.seconds, cost.bytes
    related = known_dependence(design)
    if related is not None or standard_errors != "classical":
        seconds += 2 * estimate_seconds(n, min(design.n_columns, n), "gaussian")
    if related is not None:
        groups = related.clusters if standard_errors != "hac" else None
        groups = related.times if groups is None else groups
        assert groups is not None
        seconds += 1e-9 * width**2 * min(n, 50 * width)
        memory += 32.0 * width * (groups.max() + 1) + 16.0 * width * min(n, 50 * width)
    if design.absorbed is not None:
        sweeps = 1 if design.family == "gaussian" else 8
        seconds += sweeps * 1e-8 * n * width * len(design.absorbed.columns) ** 2
        memory += 8.0 * n * width * (1 if design.family == "gaussian" else 4)
    return Cost(seconds, memory)
