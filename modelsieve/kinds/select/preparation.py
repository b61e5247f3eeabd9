"""Checking a `select` spec, and estimating its job."""

from functools import partial

import polars as pl

from modelsieve.design import rows_left
from modelsieve.errors import InputError
from modelsieve.kinds.base import Cost, Prepared
from modelsieve.kinds.fit.cost import Shape
from modelsieve.kinds.fit.preparation import check_errors
from modelsieve.kinds.select.checks import check_candidates, check_exhaustible, check_search
from modelsieve.kinds.select.outcome import run
from modelsieve.kinds.select.procedure import Procedure
from modelsieve.kinds.select.validation import plan_for_folds
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.select import Selection, SelectSpec
from modelsieve.stats.averaging import evidence
from modelsieve.stats.search import exhaustive, repeats, strategy
from modelsieve.stats.search.workload import FLOPS_PER_SECOND, PYTHON_CALL

_MOST_MODELS_BY_SIZE = 1e6


def prepare(
    spec: SelectSpec, table: pl.DataFrame, limits: Limits
) -> Prepared[SelectSpec, Selection]:
    spec, design = check_candidates(spec, table, limits)
    rows, predictors = rows_left(design), spec.predictors or []
    spec, procedure = check_search(spec, table, predictors, design, design.n_rows, rows, spec.top)
    if spec.by_size:
        if not procedure.plan.is_exhaustive:
            raise InputError(f"by_size: only an exhaustive search gives it, not `{spec.search}`.")
        check_exhaustible(procedure, "by_size", _MOST_MODELS_BY_SIZE)
    filled = {
        "validate_": spec.validate_ is not False,
        "standard_errors": check_errors(spec, design),
    }
    spec = spec.model_copy(update=filled)
    return Prepared(spec, _cost(spec, procedure), partial(run, spec, procedure))


def _cost(spec: SelectSpec, procedure: Procedure) -> Cost:
    design, workload, plan = procedure.design, procedure.workload, procedure.plan
    workload, shape = procedure.strained if spec.validate_ else workload, Shape.of(design)
    rank, listed = procedure.typical_rank, 0 if plan.models is None else len(plan.models)
    flops = strategy.cost(workload, plan) + len(plan.criteria) * (PYTHON_CALL + 4e4 * spec.top)
    flops += 4e4 * listed + evidence.cost(workload, rank) * spec.evidence
    sizes = (procedure.candidates.most + 1) * spec.by_size
    flops += sizes * exhaustive.proof_cost(workload)

    folds, fold = plan.folds * bool(spec.validate_), workload.in_folds(plan.folds)
    each = repeats.cost(fold, plan_for_folds(plan), procedure.n, batched=False)
    each += evidence.average_cost(fold, rank) * spec.evidence + procedure.resampling_cost
    flops += folds * (each + 4 * PYTHON_CALL) + bool(folds) * 20 * design.n_rows * shape.per_row

    # A winner has some of the columns, and any large factor.
    shape = shape._replace(per_row=min(shape.per_row // 2, rank) + 2)
    shape = shape if design.large_terms else shape._replace(width=shape.per_row)
    fit, others = shape.fitting(design.family), shape.estimating(design.family) * len(plan.criteria)
    resamples = spec.validate_ or not {"kfold", "mccv"}.isdisjoint(plan.criteria)
    return procedure.cost(
        flops + (fit.seconds + others) * FLOPS_PER_SECOND,
        copies=2 * resamples,
        held=fit.bytes,
    )
