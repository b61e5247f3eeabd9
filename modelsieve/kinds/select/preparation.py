"""Checking a `select` spec, and estimating its job."""

from functools import partial

import polars as pl

from modelsieve.design import rows_left
from modelsieve.errors import InputError
from modelsieve.kinds.base import Cost, Prepared
from modelsieve.kinds.fit import fit_cost
from modelsieve.kinds.select.checks import check_candidates, check_exhaustible, check_search
from modelsieve.kinds.select.outcome import run
from modelsieve.kinds.select.procedure import Procedure
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.select import Selection, SelectSpec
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
    spec = spec.model_copy(update={"validate_": spec.validate_ is not False})
    return Prepared(spec, _cost(spec, procedure), partial(run, spec, procedure))


def _cost(spec: SelectSpec, procedure: Procedure) -> Cost:
    workload, plan = procedure.workload, procedure.plan
    listed = len(plan.criteria) * spec.top if plan.models is None else len(plan.models)
    flops = strategy.cost(workload, plan) + len(plan.criteria) * PYTHON_CALL + 4e4 * listed
    sizes = (procedure.candidates.most + 1) * spec.by_size
    flops += sizes * exhaustive.proof_cost(workload)
    folds = plan.folds * bool(spec.validate_)
    fold = workload.in_folds(plan.folds)
    flops += folds * repeats.cost(fold, plan.for_repeats(), procedure.n, batched=False)
    fit = fit_cost(workload.n, workload.rank // 2)
    resamples = spec.validate_ or not {"kfold", "mccv"}.isdisjoint(plan.criteria)
    return procedure.cost(
        flops + fit.seconds * FLOPS_PER_SECOND,
        copies=1 if resamples else 0,
        held=fit.bytes,
        queue=procedure.may_take_long(folds + sizes),
    )
