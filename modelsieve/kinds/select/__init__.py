"""The `select` kind."""

from functools import partial

import polars as pl

from modelsieve.design import rows_left
from modelsieve.errors import InputError
from modelsieve.kinds.base import Cost, Kind, Prepared
from modelsieve.kinds.fit import fit_cost, predict
from modelsieve.kinds.select.checks import check_candidates, check_exhaustible, check_search
from modelsieve.kinds.select.contest import Contest, design_of
from modelsieve.kinds.select.outcome import run
from modelsieve.kinds.select.report import report
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.select import Selection, SelectSpec
from modelsieve.stats.search import resampling, work

_CHEAP_FLOPS = 0.1 * work.FLOPS_PER_SECOND
_MOST_MODELS_VALIDATED = 2**30
_MOST_MODELS_BY_SIZE = 1e6


def check(spec: SelectSpec, table: pl.DataFrame, limits: Limits) -> SelectSpec:
    spec, design = check_candidates(spec, table, limits)
    rows = rows_left(design)
    spec, contest = check_search(spec, table, spec.predictors or [], design, design.n_rows, rows)
    if spec.by_size:
        if not contest.plan.is_exhaustive:
            raise InputError(f"by_size: only an exhaustive search gives it, not `{spec.search}`.")
        check_exhaustible(contest, "by_size", _MOST_MODELS_BY_SIZE)
    fold = contest.shape.in_folds(spec.folds)
    needs_full = spec.search == "backward" or "cp" in contest.plan.criteria
    possible = fold.n > contest.terms.starts[contest.terms.kept] and not (
        needs_full and fold.is_wide
    )
    if spec.validate_ and not possible:
        raise InputError(
            f"validate: a fold's {fold.n:,} training rows are too few for this search, since "
            f"{rows}. Use more `folds`, or turn it off."
        )
    if spec.validate_ is None:
        foreseeable = (
            not contest.plan.is_exhaustive or contest.terms.count <= _MOST_MODELS_VALIDATED
        )
        cheap = possible and foreseeable and _validation_flops(contest) <= _CHEAP_FLOPS
        spec = spec.model_copy(update={"validate_": bool(cheap)})
    return spec


def cost(spec: SelectSpec, table: pl.DataFrame) -> Cost:
    design = design_of(spec, table)
    contest = Contest.of(spec, design, design.n_rows, spec.top)
    shape, plan = contest.shape, contest.plan
    flops = work.search(shape, plan) + spec.top * (4e5 + shape.size * shape.rank**2 / 2)
    if spec.by_size:
        flops += (contest.terms.most + 1) * work.optimum(shape, plan)
    if spec.validate_:
        flops += _validation_flops(contest)
    fit = fit_cost(shape.n, shape.rank // 2)
    resamples = spec.validate_ or not {"kfold", "mccv"}.isdisjoint(plan.criteria)
    return contest.cost(
        flops + fit.seconds * work.FLOPS_PER_SECOND,
        copies=1 if resamples else 0,
        held=fit.bytes,
        queue=contest.may_take_long(1 + spec.by_size + plan.folds * bool(spec.validate_)),
    )


def _validation_flops(contest: Contest) -> float:
    plan = resampling.for_repeats(contest.plan)
    return plan.folds * work.repeat(
        contest.shape.in_folds(plan.folds), plan, contest.n, batched=False
    )


def prepare(
    spec: SelectSpec, table: pl.DataFrame, limits: Limits
) -> Prepared[SelectSpec, Selection]:
    spec = check(spec, table, limits)
    return Prepared(spec, cost(spec, table), partial(run, spec, table))


KIND = Kind(
    spec=SelectSpec,
    result=Selection,
    example={
        "kind": "select",
        "dataset": "example-wage",
        "response": "lwage",
        "predictors": [
            *("hours", "IQ", "KWW", "educ", "exper", "tenure"),
            *("age", "married", "black", "south", "urban"),
        ],
    },
    prepare=prepare,
    report=report,
    predict=predict,
)
