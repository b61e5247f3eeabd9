"""What a finished job offers, made from its blob when someone asks."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import IO, Literal, TypeVar

import polars as pl
from pydantic_core import to_json as model_json

from modelsieve.errors import InputError, NotFoundError
from modelsieve.kinds import registry
from modelsieve.kinds.base import Finished
from modelsieve.kinds.model_file import ModelFile
from modelsieve.kinds.predicting import as_written, predict
from modelsieve.reports.base import Chart, Provenance, Report
from modelsieve.reports.exports import TableFormat, export
from modelsieve.reports.images import ImageFormat, render_chart
from modelsieve.reports.page import render_page
from modelsieve.reports.workbook import to_xlsx
from modelsieve.schemas.jobs import PredictRequest, Summary
from modelsieve.service.handlers.context import Context
from modelsieve.service.handlers.documents import read_object
from modelsieve.spool import Spool, write_table
from modelsieve.storage.jobs import JobRecord
from modelsieve.storage.outcomes import StoredTables
from modelsieve.tables.reading import table_from_rows

V = TypeVar("V")

DownloadFormat = Literal[TableFormat, "arrows"]


def predictions(context: Context, owner: str, job_id: str, body: IO[bytes]) -> IO[bytes]:
    asked = PredictRequest.model_validate(read_object(body, context.settings))
    job, datasets = context.store.jobs.owned(owner, job_id), context.store.datasets
    model, kind = context.store.models.of(job), registry.kind(job.analysis)
    if asked.dataset is None:
        table = table_from_rows(asked.rows or [], context.settings)
    else:
        id = datasets.readable(owner, asked.dataset).id
        table = as_written(model, datasets.table(id), partial(datasets.written, id))
    return Spool(model_json(predict(kind, model, table, asked), inf_nan_mode="null"))


def model(context: Context, owner: str, job_id: str) -> IO[bytes]:
    job = context.store.jobs.owned(owner, job_id)
    return Spool(ModelFile(job.analysis, job.spec, context.store.models.of(job)).to_bytes())


def summary(context: Context, owner: str, job_id: str) -> IO[bytes]:
    with _opened(context, owner, job_id) as (_, report):
        return Spool(model_json(Summary(sentences=report.summary())))


def table(
    context: Context, owner: str, job_id: str, name: str, format: DownloadFormat, limit: int | None
) -> IO[bytes]:
    with _opened(context, owner, job_id) as (_, report):
        frame = _named(report.tables, name, "table").build()
    return table_file(frame.slice(0, limit), format)


def table_file(frame: pl.DataFrame, format: DownloadFormat) -> IO[bytes]:
    """Return one of the exports, or the Arrow stream that the Python client reads."""
    if format != "arrows":
        return export(frame, format)
    write_table(partial(frame.write_ipc_stream, compression="lz4"), file := Spool())
    return file


def workbook(context: Context, owner: str, job_id: str) -> IO[bytes]:
    with _opened(context, owner, job_id) as (job, report):
        return to_xlsx(report, _provenance(job))


def chart(
    context: Context, owner: str, job_id: str, name: str, format: ImageFormat, units: list[str]
) -> IO[bytes]:
    with _opened(context, owner, job_id) as (_, report):
        found = _named(report.charts, name, "chart")
        if units:
            if name not in (by_unit := _unit_charts(report, units)):
                raise InputError(f"unit: the chart {name!r} is not drawn by unit. Leave it out.")
            found = by_unit[name]
        return Spool(render_chart(found, format))


def page(context: Context, owner: str, job_id: str, units: list[str]) -> IO[bytes]:
    with _opened(context, owner, job_id) as (job, report):
        charts = {**report.charts, **(_unit_charts(report, units) if units else {})}
        return Spool(render_page(replace(report, charts=charts), _provenance(job)).encode())


def _unit_charts(report: Report, units: list[str]) -> Mapping[str, Chart]:
    if report.unit_charts is None:
        raise InputError("unit: only a forecast of several units has charts by unit. Leave it out.")
    return report.unit_charts(units)


def _provenance(job: JobRecord) -> Provenance:
    spec, shown = registry.kind(job.analysis).spec.model_validate(job.spec), job.public()
    group = None
    if job.member and job.member.group:
        column, _ = job.member.group
        value = job.member.labels[column]
        group = f"{column} is {'missing' if value is None else value}"
    return Provenance(
        spec, shown.warnings, job.dataset_name, job.dataset_notes, job.id, shown.finished_at, group
    )


@contextmanager
def opened(context: Context, job: JobRecord) -> Iterator[Report]:
    output, kind = job.require_output(), registry.kind(job.analysis)
    with context.store.blobs.reader(job.outcome_key) as file:
        result = kind.result.model_validate_json(file.read(output.result_bytes))
        yield kind.report(Finished(kind.spec.model_validate(job.spec), result, StoredTables(file)))


@contextmanager
def _opened(context: Context, owner: str, job_id: str) -> Iterator[tuple[JobRecord, Report]]:
    job = context.store.jobs.owned(owner, job_id)
    with opened(context, job) as report:
        yield job, report


def _named(choices: Mapping[str, V], name: str, noun: str) -> V:
    if name not in choices:
        raise NotFoundError(f"This job has no {noun} {name!r}. It has: {', '.join(choices)}.")
    return choices[name]
