"""Checking a `select` spec, and estimating its job."""

from functools import partial

import polars as pl

from modelsieve.design import rows_left
from modelsieve.errors import InputError
from modelsieve.kinds.base import Cost, CrossValidated, Prepared
from modelsieve.kinds.fit.preparation import check_errors, design_cost
from modelsieve.kinds.select.checks import check_candidates, check_exhaustible, check_search
from modelsieve.kinds.select.cost import job_cost, search_seconds
from modelsieve.kinds.select.outcome import run
from modelsieve.kinds.select.procedure import Procedure
from modelsieve.kinds.select.shapes import shape_seconds
from modelsieve.kinds.select.study import splitter_of
from modelsieve.kinds.select.validation import draw_folds, plan_for_folds
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.select import Selection, SelectSpec

_MOST_MODELS_BY_SIZE = 1e6
_TERMS_OF_A_WINNER = 50


def prepare(
    spec: SelectSpec, table: pl.DataFrame, limits: Limits
) -> Prepared[SelectSpec, Selection]:
    if not spec.evidence:  # Only the evidence can find a shape.
        spec = spec.model_copy(update={"shapes": "straight"})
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
    folds = min(spec.folds, splitter_of(procedure.searched).most_folds) if spec.validate_ else 0
    draw = partial(draw_folds, procedure, spec.evidence)
    job = CrossValidated(folds, draw, partial(run, spec, procedure))
    return Prepared(spec, _cost(spec, procedure), job)


def _cost(spec: SelectSpec, procedure: Procedure) -> Cost:
    plan, design = procedure.plan, procedure.design
    searches = 1 + spec.by_size * procedure.candidates.most / len(plan.criteria)
    seconds = 0.03 + searches * search_seconds(procedure, plan)
    if spec.shapes == "auto":
        seconds += 2 * shape_seconds(design, design.n_rows)
    if procedure.candidates.kept:
        kept_columns = min(procedure.searched.encoding.starts[procedure.candidates.kept], 20)
        seconds += 2 * kept_columns * shape_seconds(design, design.n_rows)
    if spec.validate_:
        seconds += plan.folds * (0.004 + search_seconds(procedure, plan_for_folds(plan)))
    # The winner is fitted in full. Of very many terms it has few, and any large factor.
    if len(procedure.order) > _TERMS_OF_A_WINNER:
        design = design.subset(sorted({*design.large_terms, *procedure.order[:_TERMS_OF_A_WINNER]}))
    fit = design_cost(design)
    resamples = spec.validate_ or not {"kfold", "mccv"}.isdisjoint(plan.criteria)
    return job_cost(
        procedure,
        seconds + fit.seconds,
        copies=2 * resamples + 2 * (spec.shapes == "auto"),
        held=fit.bytes,
    )
