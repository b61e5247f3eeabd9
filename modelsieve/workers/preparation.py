"""From a spec and what is stored to a job that is ready to run."""

from contextlib import suppress
from functools import cache
from typing import Any, cast

import polars as pl
from cachetools import LRUCache, cached

from modelsieve.errors import ConflictError, InputError, LimitError, NotFoundError
from modelsieve.kinds import registry
from modelsieve.kinds.base import Cost, Model, Prepared
from modelsieve.kinds.predicting import as_written
from modelsieve.schemas.base import Spec
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.predict import EXAMPLE_JOB, PredictSpec
from modelsieve.schemas.terms import RegressionSpec
from modelsieve.stats.kernel import no_progress
from modelsieve.storage.jobs import JobRecord
from modelsieve.storage.store import Store
from modelsieve.tables.reading.written import Written, as_table, from_table

Group = tuple[str, int] | None
"""In a batch `by` a column: that column, and the position of one of its values."""


def source_of(spec: Spec, owner: str, store: Store) -> str | None:
    """Return the job whose model the spec needs, which must be its owner's and have succeeded."""
    if not isinstance(spec, PredictSpec) or spec.job == EXAMPLE_JOB:
        return None
    try:
        store.jobs.owned(owner, spec.job).require_output()
    except (NotFoundError, ConflictError) as error:
        raise InputError(f"job: {error}") from error
    return spec.job


def prepare(
    name: str, spec: Spec, table: pl.DataFrame, store: Store, limits: Limits, group: Group = None
) -> Prepared[Any, Any]:
    """Prepare a spec of any kind, once `source_of` has let it through."""
    if isinstance(spec, PredictSpec):
        return _prepare_prediction(spec, table, store, group)
    return registry.kind(name).prepare(_with_declared_levels(spec, store), table, limits)


def _with_declared_levels(spec: Spec, store: Store) -> Spec:
    """Add to a regression's spec the orders of labels that its file declares."""
    if not isinstance(spec, RegressionSpec):
        return spec
    return spec.model_copy(update={"levels": store.datasets.levels(spec.dataset) | spec.levels})


def prepare_stored(job: JobRecord, store: Store, limits: Limits) -> Prepared[Any, Any]:
    table = store.datasets.table(job.dataset) if job.dataset else pl.DataFrame()
    spec = registry.kind(job.analysis).spec.model_validate(job.spec)
    group = job.member.group if job.member else None
    if job.dataset and group:
        if not job.appraised:
            spec = _for_groups(job.analysis, spec, table, group[0], store, limits)
        table = _rows_of(group, table, job.dataset, store)
    return prepare(job.analysis, spec, table, store, limits, group)


def _rows_of(group: Group, table: pl.DataFrame, dataset_id: str, store: Store) -> pl.DataFrame:
    """Return a group's rows of a table that has a row for each of the dataset's."""
    return store.datasets.groups(dataset_id, group[0]).take(table, group[1]) if group else table


@cached(LRUCache(64), key=lambda name, spec, _, by, *__: (name, spec.model_dump_json(), by))
def _for_groups(
    name: str, spec: Spec, table: pl.DataFrame, by: str, store: Store, limits: Limits
) -> Spec:
    """Return the spec that all the groups' jobs share, which a worker decides only once."""
    if for_groups := registry.kind(name).for_groups:
        with suppress(InputError):  # Each job then names the fault as its own rows have it.
            return cast(Spec, for_groups(_with_declared_levels(spec, store), table, by, limits))
    return spec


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


def _prepare_prediction(
    spec: PredictSpec, table: pl.DataFrame, store: Store, group: Group
) -> Prepared[Any, Any]:
    """Prepare with a job's model, which a deletion leaves for the predictions accepted on it."""
    # Loaded only now: the API imports this module, and must not wait for any kernel to compile.
    from modelsieve.kinds.predict.preparation import Source, prepare_with

    if spec.job == EXAMPLE_JOB:
        source = Source(registry.kind("fit"), _example_model(store), registry.kind("fit").example)
    elif job := store.jobs.find(spec.job):
        kind = registry.kind(job.analysis)
        source = Source(kind, store.models.of(job), job.spec, job.dataset_name)
    else:
        raise InputError(f"job: job {spec.job} was deleted as this one was submitted.")

    def written() -> Written:
        cells = as_table(store.datasets.written(spec.dataset))
        return from_table(_rows_of(group, cells, spec.dataset, store)) if cells.width else {}

    return prepare_with(source, spec, as_written(source.model, table, written))


@cache
def _example_model(store: Store) -> Model:
    fit = registry.kind("fit")
    spec = fit.spec.model_validate(fit.example)
    model = fit.prepare(spec, store.datasets.table(spec.dataset), Limits()).run(no_progress).model
    assert model
    return model
