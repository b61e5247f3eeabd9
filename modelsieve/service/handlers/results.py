"""What a finished job offers, made from its blob when someone asks."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Literal, TypeVar

from pydantic_core import to_json as model_json

from modelsieve.errors import ConflictError, InputError, NotFoundError
from modelsieve.kinds import registry
from modelsieve.kinds.base import Finished
from modelsieve.reports.base import Report
from modelsieve.reports.exports import to_csv, to_json, to_xlsx
from modelsieve.reports.images import ImageFormat, render_chart
from modelsieve.reports.page import render_page
from modelsieve.schemas.jobs import PredictRequest, Summary
from modelsieve.service.handlers.context import Context
from modelsieve.service.handlers.documents import read_object
from modelsieve.spool import Spool
from modelsieve.storage.jobs import JobRecord, Output
from modelsieve.storage.outcomes import StoredTables, read_model
from modelsieve.tables.reading import table_from_rows

TableFormat = Literal["csv", "json"]

V = TypeVar("V")


def predictions(context: Context, owner: str, job_id: str, body: IO[bytes]) -> IO[bytes]:
    asked = PredictRequest.model_validate(read_object(body, context.settings))
    job, _ = _succeeded(context, owner, job_id)
    predict, datasets = registry.kind(job.analysis).predict, context.store.datasets
    with context.store.blobs.reader(job.outcome_key) as file:
        model = read_model(file)
    if predict is None or model is None:
        raise InputError(f"This {job.spec['kind']} job has no model to predict with.")
    if asked.dataset is None:
        table = table_from_rows(asked.rows or [], context.settings)
    else:
        table = datasets.table(datasets.readable(owner, asked.dataset).id)
    return Spool(model_json(predict(model, table, asked), inf_nan_mode="null"))


def summary(context: Context, owner: str, job_id: str) -> IO[bytes]:
    with _opened(context, owner, job_id) as (_, report):
        return Spool(model_json(Summary(sentences=report.answer())))


def table(context: Context, owner: str, job_id: str, name: str, format: TableFormat) -> IO[bytes]:
    with _opened(context, owner, job_id) as (_, report):
        frame = _named(report.tables, name, "table").build()
    return to_csv(frame) if format == "csv" else to_json(frame)


def workbook(context: Context, owner: str, job_id: str) -> IO[bytes]:
    with _opened(context, owner, job_id) as (job, report):
        return to_xlsx(report, job.public().warnings, job.dataset_notes)


def chart(context: Context, owner: str, job_id: str, name: str, format: ImageFormat) -> IO[bytes]:
    with _opened(context, owner, job_id) as (_, report):
        return Spool(render_chart(_named(report.charts, name, "chart"), format))


def page(context: Context, owner: str, job_id: str) -> IO[bytes]:
    with _opened(context, owner, job_id) as (job, report):
        html = render_page(
            report,
            spec=job.spec,
            warnings=job.public().warnings,
            dataset_name=job.dataset_name,
            dataset_notes=job.dataset_notes,
        )
    return Spool(html.encode())


@contextmanager
def _opened(context: Context, owner: str, job_id: str) -> Iterator[tuple[JobRecord, Report]]:
    job, output = _succeeded(context, owner, job_id)
    kind = registry.kind(job.analysis)
    with context.store.blobs.reader(job.outcome_key) as file:
        result = kind.result.model_validate_json(file.read(output.result_bytes))
        finished = Finished(kind.spec.model_validate(job.spec), result, StoredTables(file))
        yield job, kind.report(finished)


def _succeeded(context: Context, owner: str, job_id: str) -> tuple[JobRecord, Output]:
    job = context.store.jobs.owned(owner, job_id)
    if job.output is None:
        advice = " Wait for it with `Prefer: wait=60`." if job.is_open else ""
        raise ConflictError(f"Job {job.id} has no result: its status is {job.status}.{advice}")
    return job, job.output


def _named(choices: Mapping[str, V], name: str, noun: str) -> V:
    if name not in choices:
        raise NotFoundError(f"This job has no {noun} {name!r}. It has: {', '.join(choices)}.")
    return choices[name]
