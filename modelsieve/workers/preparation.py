"""From a spec and what is stored to a job that is ready to run."""

from functools import cache, lru_cache
from typing import Any

import polars as pl

from modelsieve.errors import ConflictError, InputError, LimitError, NotFoundError
from modelsieve.kinds import registry
from modelsieve.kinds.base import Cost, Model, Prepared
from modelsieve.kinds.predict.preparation import Source, prepare_with
from modelsieve.schemas.base import Spec
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.predict import EXAMPLE_JOB, PredictSpec
from modelsieve.stats.kernel import no_progress
from modelsieve.storage.jobs import JobRecord
from modelsieve.storage.store import Store
from modelsieve.tables.groups import Groups, grouped


def source_of(spec: Spec, owner: str, store: Store) -> str | None:
    """The job whose model the spec needs, which must be its owner's and have succeeded."""
    if not isinstance(spec, PredictSpec) or spec.job == EXAMPLE_JOB:
        return None
    try:
        store.jobs.owned(owner, spec.job).require_output()
    except (NotFoundError, ConflictError) as error:
        raise InputError(f"job: {error}") from error
    return spec.job


def prepare(
    name: str, spec: Spec, table: pl.DataFrame, store: Store, limits: Limits
) -> Prepared[Any, Any]:
    """`source_of` has let the spec through."""
    if isinstance(spec, PredictSpec):
        return prepare_with(_source(spec.job, store), spec, table)
    return registry.kind(name).prepare(spec, table, limits)


def prepare_stored(job: JobRecord, store: Store, limits: Limits) -> Prepared[Any, Any]:
    table = store.datasets.table(job.dataset) if job.dataset else pl.DataFrame()
    if job.member and job.member.group:
        column, group = job.member.group
        table = groups_of(store, job.dataset, column).take(table, group)
    spec = registry.kind(job.analysis).spec.model_validate(job.spec)
    return prepare(job.analysis, spec, table, store, limits)


@lru_cache(maxsize=2)
def groups_of(store: Store, dataset: str, column: str) -> Groups:
    return grouped(store.datasets.table(dataset).get_column(column))


def refuse_past_limits(cost: Cost, limits: Limits) -> None:
    if cost.seconds > limits.max_job_seconds:
        raise LimitError(
            f"This job would take about {cost.seconds:,.3g} s, and the limit is "
            f"{limits.max_job_seconds:g} s (MODELSIEVE_MAX_JOB_SECONDS). Use fewer "
            "replicates, columns or rows."
        )
    if cost.bytes > limits.max_job_bytes:
        raise LimitError(
            f"This job would need about {cost.bytes / 2**20:,.0f} MiB of memory, and the "
            f"limit is {limits.max_job_bytes / 2**20:,.0f} MiB (MODELSIEVE_MAX_JOB_BYTES). "
            "Use fewer columns, rows or replicates."
        )


def _source(id: str, store: Store) -> Source:
    """A job that is deleted stays for the predictions that were accepted on it."""
    if id == EXAMPLE_JOB:
        return Source(registry.kind("fit"), _example_model(store), registry.kind("fit").example)
    if (job := store.jobs.find(id)) is None:
        raise InputError(f"job: job {id} was deleted as this one was submitted.")
    return Source(registry.kind(job.analysis), store.models.of(job), job.spec, job.dataset_name)


@cache
def _example_model(store: Store) -> Model:
    fit = registry.kind("fit")
    spec = fit.spec.model_validate(fit.example)
    model = fit.prepare(spec, store.datasets.table(spec.dataset), Limits()).run(no_progress).model
    assert model
    return model
