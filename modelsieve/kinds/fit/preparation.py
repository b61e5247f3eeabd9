"""This module checks a `fit`, and estimates what it will cost."""

from functools import partial

import polars as pl

from modelsieve.design import Design, check_regression, rows_left
from modelsieve.errors import InputError, LimitError
from modelsieve.kinds.base import Cost, Outcome, Prepared
from modelsieve.kinds.fit.estimating.covariance import default_errors, known_dependence
from modelsieve.kinds.fit.estimating.estimation import swept, unswept
from modelsieve.kinds.fit.outcome import fit_design
from modelsieve.kinds.fit.rows import RowNames
from modelsieve.schemas.fit import AskedErrors, ErrorOptions, Fit, FitSpec
from modelsieve.schemas.limits import Limits
from modelsieve.stats.kernel import Progress
from modelsieve.stats.linear.least_squares import reduce, solve
from modelsieve.tables.columns import find_column

MAX_COLUMNS = 2_500
"""A fit holds several square matrices of this order, and factorises them."""


def prepare(spec: FitSpec, table: pl.DataFrame, limits: Limits) -> Prepared[FitSpec, Fit]:
    label = check_label(spec.label, table)
    reserved = [] if label is None else [label]
    spec, design = check_regression(
        spec, table, limits, intercept=spec.intercept, reserved=reserved
    )
    if not (spec.intercept or design.family.has_intercept):
        # It has none to leave out, and its factors need their baselines all the same.
        return prepare(spec.model_copy(update={"intercept": True}), table, limits)
    _check_size(design)
    spec = spec.model_copy(update={"label": label, "standard_errors": check_errors(spec, design)})
    run = partial(_run, spec, design, RowNames.of(table, label))
    return Prepared(spec, design_cost(design), run)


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


def check_errors(options: ErrorOptions, design: Design) -> AskedErrors:
    """Return the errors asked for or the design's own, or `auto` where only the fit can tell."""
    kind = default_errors(design) if options.standard_errors == "auto" else options.standard_errors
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
    if kind == "survey" and design.weight_type != "sampling" and design.weights is not None:
        raise InputError('standard_errors: `survey` errors need `"weight_type": "sampling"`.')
    is_open = kind == "classical" or design.suspected is not None
    return "auto" if options.standard_errors == "auto" and is_open else kind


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
    spare = design.n_lines - size - effects
    # A table of counts may be saturated, since its variance needs no estimate.
    needed = int(not design.response.may_be_saturated)
    # With as many coefficients as rows, only aliased columns can leave a degree of freedom.
    if spare < 0 or (spare < needed and solve(reduce(swept(design, unswept(design)))).rank == size):
        counted = f"{size:,} coefficients" + (
            f" and {effects:,} absorbed effects" if effects else ""
        )
        advice = "Use fewer terms, or let `select` or `train` choose them."
        if not design.costly.keys().isdisjoint(design.encoding.inputs):
            advice += ' "missing": "impute" keeps the rows that miss a predictor.'
        raise InputError(
            f"predictors: too few rows. The model has {counted} and needs more rows than that, "
            f"but {rows_left(design)}. {advice}"
        )


def design_cost(design: Design) -> Cost:
    """Estimate `fit_design` as a few passes over the rows and a few factorisations."""
    n, width = design.n_lines, min(design.n_columns, design.n_lines) + 2
    # A pass meets a large factor as one code in each row, unless sweeping has made it dense.
    coded = 0 if design.absorbed else len(design.encoding.columns(design.large_terms))
    per_row = max(width - coded, 0) + 4 * len(design.large_terms)
    seconds = 0.01 + n * (3e-7 + 6e-9 * per_row + 8e-11 * per_row**2) + 2e-10 * width**3
    memory = 4e7 + 300.0 * n + 100.0 * width**2
    if design.family.couples_rows:  # Each step works on several dense copies of all the columns.
        seconds += 6e-8 * n * width + 4e-10 * n * width**2
        memory += 48.0 * n * width
    if (related := known_dependence(design)) is not None:
        groups = max(c.max() + 1 for c in (related.clusters, related.times) if c is not None)
        memory += 32.0 * per_row * (groups if related.second_cluster is None else n)
        memory += 100.0 * width**2
    if design.absorbed is not None:
        memory += 32.0 * min(n * width, 2**24)
    return Cost(seconds * (3 if related or design.absorbed or design.imputes else 1), memory)
