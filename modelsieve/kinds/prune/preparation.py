"""This module checks a `prune`, and estimates what it will cost."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from modelsieve.design import Design, check_regression, regression_design, rows_left
from modelsieve.design.response import check_response
from modelsieve.errors import InputError
from modelsieve.kinds.base import Cost, Outcome, Prepared
from modelsieve.kinds.fit.groups import on_whole_table
from modelsieve.kinds.fit.preparation import (
    check_errors,
    check_label,
    check_width,
    design_cost,
)
from modelsieve.kinds.fit.rows import RowNames
from modelsieve.kinds.prune.outcome import prune_design, to_log
from modelsieve.kinds.prune.refits import absorbed_df, needs_refits
from modelsieve.kinds.select.evidence import evidence_cost
from modelsieve.schemas.fit import AskedErrors
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.prune import PruneSpec, Pruning
from modelsieve.schemas.terms import Log, ResponseTerm, Term
from modelsieve.stats.kernel import Ints, Progress
from modelsieve.stats.linear.prune import MIN_ROWS


def prepare(spec: PruneSpec, table: pl.DataFrame, limits: Limits) -> Prepared[PruneSpec, Pruning]:
    label = check_label(spec.label, table)
    spec, design = check_regression(spec, table, limits, reserved=[] if label is None else [label])
    check_width(design)
    effects = absorbed_df(design)
    beside = f" beside {effects:,} absorbed effects" if effects else ""
    if design.n_rows - effects < MIN_ROWS:
        raise InputError(
            f"predictors: {rows_left(design)}, and at least {MIN_ROWS} are needed{beside}."
        )
    if spec.max_vif is None and design.n_rows - effects <= design.n_columns + 1:
        raise InputError(
            f"max_vif: too few rows for {design.n_columns + 1:,} coefficients{beside}: "
            f"{rows_left(design)}. Set `max_vif`, so that terms are dropped first, or use fewer."
        )
    kind = check_errors(spec, design)
    spec = spec.model_copy(update={"label": label, "standard_errors": kind})
    return Prepared(spec, prune_cost(design, kind), partial(_run, spec, table, design))


def for_groups(spec: PruneSpec, table: pl.DataFrame, by: str, limits: Limits) -> PruneSpec:
    """Return the spec that a table's groups share, with the logs that the whole table calls for."""
    spec, design = on_whole_table(spec, table, by, limits)
    terms = spec.predictors
    if terms is None:
        terms = [name for name in design.labels if name in design.encoding.inputs]
    logged = to_log(design, spec.response, terms, spec.log_ratio)
    shared: dict[str, object] = {"log_ratio": None}
    if spec.response in logged:
        shared["response"] = Log(log=logged[0])
    if any(term in logged for term in terms):
        shared["predictors"] = [
            Log(log=t) if isinstance(t, str) and t in logged else t for t in terms
        ]
    return spec.model_copy(update=shared)


def prune_cost(design: Design, standard_errors: AskedErrors) -> Cost:
    n, p = design.n_rows, design.n_columns
    one, refits = design_cost(design), 0.0
    if needs_refits(design, "classical" if standard_errors == "auto" else standard_errors):
        # About half the terms leave, and a refit without diagnostics takes a third of a fit.
        refits = min(len(design.labels), n) / 6 * (5 if design.family.is_share else 1)
    seconds = (2.5 + refits) * one.seconds + 2e-9 * len(design.labels) * p * min(n, p)
    small = design.absorbing([t for t in design.absorbable if t in design.large_terms])
    weighing = evidence_cost(small) if small.n_columns else Cost(0, 0)
    memory = max(1.5 * one.bytes + 50.0 * p * min(n, p), weighing.bytes)
    return Cost(seconds + weighing.seconds, memory)


def _run(
    spec: PruneSpec, table: pl.DataFrame, design: Design, progress: Progress
) -> Outcome[Pruning]:
    return prune_design(
        partial(_rebuilt, spec, table, design),
        spec.response,
        spec.predictors or [],
        spec,
        errors=spec,
        evidence=spec,
        build_imputed=partial(
            _rebuilt, spec.model_copy(update={"missing": "impute"}), table, design
        ),
        names=RowNames.of(table, spec.label),
        progress=progress,
    )


def _rebuilt(
    spec: PruneSpec,
    table: pl.DataFrame,
    checked: Design,
    response: ResponseTerm,
    terms: Sequence[Term],
    rows: Ints | None,
) -> Design:
    """Return the design of other terms or rows, with all that checking the spec found out."""
    if rows is None and (response, terms) == (spec.response, spec.predictors):
        return checked
    spec = spec.model_copy(update={"response": response, "predictors": list(terms)})
    design = regression_design(spec, table, rows=rows)
    if design.n_rows > checked.n_rows:
        check_response(design)
    suspected = checked.suspected and checked.suspected.on(table, design.rows)
    return replace(
        design, suspected=suspected, family_reason=checked.family_reason, left_out=checked.left_out
    )
