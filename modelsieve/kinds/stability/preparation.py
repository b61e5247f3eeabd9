"""Checking a `stability` spec, and estimating its job."""

from functools import partial

import polars as pl

from modelsieve.design import rows_left
from modelsieve.errors import InputError
from modelsieve.kinds.base import Cost, Prepared, Replicated
from modelsieve.kinds.select.checks import check_candidates, check_replicates, check_search
from modelsieve.kinds.select.cost import job_cost, search_seconds
from modelsieve.kinds.select.procedure import Procedure
from modelsieve.kinds.select.tally import QUEUED_FROM
from modelsieve.kinds.stability.outcome import summarise
from modelsieve.kinds.stability.replicates import draw
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.stability import Stability, StabilitySpec


def prepare(
    spec: StabilitySpec, table: pl.DataFrame, limits: Limits
) -> Prepared[StabilitySpec, Stability]:
    check_replicates(spec.replicates, limits)
    if spec.train_size > 1 and spec.train_size % 1:
        raise InputError("train_size: give a whole number of rows, or a fraction below 1.")
    spec, design = check_candidates(spec, table, limits)
    n = _distinct_rows(spec, design.n_rows)
    if spec.resample == "bootstrap":
        rows = f"a resample holds about {n:,} different rows, as {rows_left(design)}"
        if n < 2:
            raise InputError(f"resample: too few rows, since {rows}.")
    else:
        rows = f"`train_size` takes {n:,}, where {rows_left(design)}"
        if not 2 <= n < design.n_rows:
            raise InputError(f"train_size: 2 rows are needed to fit on and 1 to test, but {rows}.")
    spec, procedure = check_search(spec, table, spec.predictors or [], design, n, rows)
    run = Replicated(
        spec.replicates, partial(draw, spec, procedure), partial(summarise, spec, procedure)
    )
    return Prepared(spec, _cost(spec, procedure), run)


def _cost(spec: StabilitySpec, procedure: Procedure) -> Cost:
    plan, recorded = procedure.plan.for_repeats(), 200 + 10 * len(procedure.candidates)
    if spec.resample == "bootstrap":
        recorded += 24 * procedure.width
    return job_cost(
        procedure,
        0.01 + spec.replicates * search_seconds(procedure, plan),
        copies=3,
        held=spec.replicates * len(plan.criteria) * recorded,
        queue=spec.replicates >= QUEUED_FROM,
    )


def _distinct_rows(spec: StabilitySpec, n_rows: int) -> int:
    if spec.resample == "bootstrap":
        return round(n_rows * (1 - (1 - 1 / n_rows) ** n_rows))
    return round(spec.train_size * (n_rows if spec.train_size < 1 else 1))
