"""What a finished job offers: predictions, tables, charts and its report, made when asked for."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeVar

from fastapi import APIRouter, Request, Response

from modelsieve.errors import ConflictError, InputError, NotFoundError
from modelsieve.kinds import registry
from modelsieve.kinds.base import Finished
from modelsieve.reports.base import Report
from modelsieve.reports.exports import to_csv, to_json, to_xlsx
from modelsieve.reports.images import render_chart
from modelsieve.reports.page import render_page
from modelsieve.schemas.base import Predictions
from modelsieve.schemas.jobs import PredictRequest, Summary
from modelsieve.service.access import Owner
from modelsieve.service.backend import Backend, BackendOf
from modelsieve.service.bodies import read_object
from modelsieve.service.problems import documented
from modelsieve.service.routes.common import json_answer, json_body
from modelsieve.storage.jobs import JobRecord, Output
from modelsieve.storage.outcomes import StoredTables, read_model
from modelsieve.tables.reading import table_from_rows

router = APIRouter(
    prefix="/v1/jobs/{job_id}",
    tags=["Results"],
    responses=documented(401, 403, 404, 409, 410, 422, 503),
)

V = TypeVar("V")

_MEDIA_TYPES = {
    "csv": "text/csv",
    "json": "application/json",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "svg": "image/svg+xml",
    "png": "image/png",
    "html": "text/html",
}
# Reports and charts hold users' text. Should any get through as markup, it still cannot run.
_INERT = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:"


def _file_route(*formats: str) -> dict[str, Any]:
    content: dict[str, Any] = {_MEDIA_TYPES[format]: {} for format in formats}
    return {"response_class": Response, "responses": {200: {"content": content}}}


@router.post(
    "/predict",
    response_model=Predictions,
    responses=documented(413),
    openapi_extra=json_body("PredictRequest"),
)
async def predict(request: Request, job_id: str, owner: Owner, backend: BackendOf) -> Response:
    """Predictions with intervals from the model of a `fit`, `select`, `prune` or `fam` job."""
    asked = PredictRequest.model_validate(await read_object(request, backend.settings))

    def work() -> Response:
        job, _ = _succeeded(backend, owner, job_id)
        apply, datasets = registry.kind(job.analysis).predict, backend.store.datasets
        with backend.store.blobs.reader(job.outcome_key) as file:
            model = read_model(file)
        if apply is None or model is None:
            raise InputError(f"This {job.spec['kind']} job has no model to predict with.")
        if asked.dataset is None:
            table = table_from_rows(asked.rows or [], backend.settings)
        else:
            table = datasets.table(datasets.readable(owner, asked.dataset).id)
        return json_answer(apply(model, table, asked))

    return await backend.analyse(work)


@router.get("/summary", response_model=Summary)
async def get_summary(job_id: str, owner: Owner, backend: BackendOf) -> Response:
    """The answer in plain sentences."""

    def render(job: JobRecord, report: Report) -> str:
        return Summary(sentences=report.answer()).model_dump_json()

    return await _rendered(backend, owner, job_id, "json", render)


@router.get("/tables/{name}.{format}", **_file_route("csv", "json"))
async def get_table(
    job_id: str, name: str, format: Literal["csv", "json"], owner: Owner, backend: BackendOf
) -> Response:
    """One of the job's `tables`."""

    def render(job: JobRecord, report: Report) -> bytes:
        table = _named(report.tables, name, "table").build()
        return to_csv(table) if format == "csv" else to_json(table)

    return await _rendered(backend, owner, job_id, format, render)


@router.get("/tables.xlsx", **_file_route("xlsx"))
async def get_workbook(job_id: str, owner: Owner, backend: BackendOf) -> Response:
    """Every table, one sheet each."""
    return await _rendered(backend, owner, job_id, "xlsx", lambda job, report: to_xlsx(report))


@router.get("/charts/{name}.{format}", **_file_route("svg", "png"))
async def get_chart(
    job_id: str, name: str, format: Literal["svg", "png"], owner: Owner, backend: BackendOf
) -> Response:
    """One of the job's `charts`."""

    def render(job: JobRecord, report: Report) -> bytes:
        return render_chart(_named(report.charts, name, "chart"), format)

    return await _rendered(backend, owner, job_id, format, render)


@router.get("/report", **_file_route("html"))
async def get_report(job_id: str, owner: Owner, backend: BackendOf) -> Response:
    """One self-contained page: the answer, tables, charts, decisions and the spec."""

    def render(job: JobRecord, report: Report) -> str:
        return render_page(
            report,
            spec=job.spec,
            warnings=job.public().warnings,
            dataset_name=job.dataset_name,
            dataset_notes=job.dataset_notes,
        )

    return await _rendered(backend, owner, job_id, "html", render)


async def _rendered(
    backend: Backend,
    owner: str,
    job_id: str,
    format: str,
    render: Callable[[JobRecord, Report], bytes | str],
) -> Response:
    def work() -> bytes | str:
        job, output = _succeeded(backend, owner, job_id)
        analysis = registry.kind(job.analysis)
        with backend.store.blobs.reader(job.outcome_key) as file:
            result = analysis.result.model_validate_json(file.read(output.result_bytes))
            finished = Finished(analysis.spec.model_validate(job.spec), result, StoredTables(file))
            return render(job, analysis.report(finished))

    content = await backend.convert(work)
    return Response(content, 200, {"Content-Security-Policy": _INERT}, _MEDIA_TYPES[format])


def _succeeded(backend: Backend, owner: str, job_id: str) -> tuple[JobRecord, Output]:
    job = backend.store.jobs.owned(owner, job_id)
    if job.output is None:
        advice = " Wait for it with `Prefer: wait=60`." if job.is_open else ""
        raise ConflictError(f"Job {job.id} has no result: its status is {job.status}.{advice}")
    return job, job.output


def _named(choices: Mapping[str, V], name: str, noun: str) -> V:
    if name not in choices:
        raise NotFoundError(f"This job has no {noun} {name!r}. It has: {', '.join(choices)}.")
    return choices[name]
