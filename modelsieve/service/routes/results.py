"""What a finished job offers: predictions, tables, charts and its report, made when asked for."""

from typing import IO, Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from modelsieve.reports.images import ImageFormat
from modelsieve.schemas.base import Predictions
from modelsieve.schemas.jobs import Summary
from modelsieve.service.access import Owner
from modelsieve.service.backend import BackendOf
from modelsieve.service.bodies import json_bytes
from modelsieve.service.handlers import results as handlers
from modelsieve.service.problems import documented
from modelsieve.service.routes.common import file_answer, json_body

router = APIRouter(
    prefix="/v1/jobs/{job_id}",
    tags=["Results"],
    responses=documented(401, 403, 404, 409, 410, 422, 503, 507),
)

_MEDIA_TYPES = {
    "csv": "text/csv",
    "json": "application/json",
    "parquet": "application/vnd.apache.parquet",
    "arrows": "application/vnd.apache.arrow.stream",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "svg": "image/svg+xml",
    "png": "image/png",
    "html": "text/html",
    "model": "application/octet-stream",
}
# Reports and charts hold users' text. Should any get through as markup, it still cannot run.
_INERT = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:"

FirstRows = Annotated[int | None, Query(ge=1, le=2**31, description="Only the first rows.")]
Units = Annotated[
    list[str] | None,
    Query(description="For a forecast, a unit to draw in the chart `forecasts`. Give up to 12."),
]


def file_route(*formats: str, errors: tuple[int, ...] = ()) -> dict[str, Any]:
    content: dict[str, Any] = {_MEDIA_TYPES[format]: {} for format in formats}
    return {
        "response_class": Response,
        "responses": {200: {"content": content}} | documented(*errors),
    }


@router.post(
    "/predict",
    response_model=Predictions,
    responses=documented(408, 413, 415),
    openapi_extra=json_body("PredictRequest"),
)
async def predict(request: Request, job_id: str, owner: Owner, backend: BackendOf) -> Response:
    """Predictions with intervals from a job's model. For many rows, post a `predict` job."""
    async with json_bytes(request, backend.settings) as body:
        file = await backend.run(request, "results", handlers.predictions, owner, job_id, body)
    return file_answer(file)


@router.get("/model", **file_route("model"))
async def get_model(request: Request, job_id: str, owner: Owner, backend: BackendOf) -> Response:
    """The job's model as one file, from which `modelsieve.load_model` predicts with no service."""
    return inert(await backend.run(request, "results", handlers.model, owner, job_id), "model")


@router.get("/summary", response_model=Summary)
async def get_summary(request: Request, job_id: str, owner: Owner, backend: BackendOf) -> Response:
    """The answer in plain sentences."""
    return inert(await backend.run(request, "results", handlers.summary, owner, job_id), "json")


@router.get("/tables/{name}.{format}", **file_route("csv", "json", "parquet", "arrows"))
async def get_table(
    request: Request,
    job_id: str,
    name: str,
    format: handlers.DownloadFormat,
    owner: Owner,
    backend: BackendOf,
    limit: FirstRows = None,
) -> Response:
    """One of the job's `tables`."""
    file = await backend.run(request, "results", handlers.table, owner, job_id, name, format, limit)
    return inert(file, format)


@router.get("/tables.xlsx", **file_route("xlsx"))
async def get_workbook(request: Request, job_id: str, owner: Owner, backend: BackendOf) -> Response:
    """The answer and its warnings, then every table, one sheet each."""
    return inert(await backend.run(request, "results", handlers.workbook, owner, job_id), "xlsx")


@router.get("/charts/{name}.{format}", **file_route("svg", "png"))
async def get_chart(
    request: Request,
    job_id: str,
    name: str,
    format: ImageFormat,
    owner: Owner,
    backend: BackendOf,
    unit: Units = None,
) -> Response:
    """One of the job's `charts`."""
    file = await backend.run(
        request, "results", handlers.chart, owner, job_id, name, format, unit or []
    )
    return inert(file, format)


@router.get("/report", **file_route("html"))
async def get_report(
    request: Request, job_id: str, owner: Owner, backend: BackendOf, unit: Units = None
) -> Response:
    """One self-contained page: the answer, tables, charts, decisions and the spec."""
    file = await backend.run(request, "results", handlers.page, owner, job_id, unit or [])
    return inert(file, "html")


def inert(file: IO[bytes], format: str) -> Response:
    return file_answer(file, _MEDIA_TYPES[format], {"Content-Security-Policy": _INERT})
