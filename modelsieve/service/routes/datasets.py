"""Uploading, reading, reshaping and deleting tables."""

from typing import IO, Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response

from modelsieve.errors import NotFoundError
from modelsieve.examples import EXAMPLES
from modelsieve.schemas.datasets import (
    Dataset,
    DatasetPage,
    ExampleDataset,
    ExampleList,
    Rows,
    Values,
)
from modelsieve.schemas.deriving import Preview
from modelsieve.service.access import Owner
from modelsieve.service.backend import Backend, BackendOf
from modelsieve.service.bodies import json_bytes
from modelsieve.service.handlers import datasets as handlers
from modelsieve.service.handlers.context import Handler
from modelsieve.service.handlers.datasets import DatasetFormat, Made, NewDataset, UploadOptions
from modelsieve.service.problems import documented
from modelsieve.service.routes.common import (
    IN_TURN,
    IdempotencyKey,
    file_answer,
    json_answer,
    json_body,
    location,
)
from modelsieve.service.routes.listing import Cursor, PageSize
from modelsieve.service.routes.results import file_route, inert

router = APIRouter(prefix="/v1", tags=["Datasets"], responses=documented(401, 403, 422, 503))

_FILE = {"type": "string", "format": "binary"}
_UPLOAD = {
    "application/json": {
        "schema": {"type": "object"},
        "examples": {
            "rows": {"value": {"rows": [{"x": 1, "y": 2.5}, {"x": 2, "y": 4.1}]}},
            "columns": {"value": {"columns": {"x": [1, 2], "y": [2.5, 4.1]}}},
        },
    },
    "multipart/form-data": {
        "schema": {"type": "object", "properties": {"file": _FILE}, "required": ["file"]}
    },
    "application/octet-stream": {"schema": _FILE},
}


async def _new_dataset(owner: Owner, idempotency_key: IdempotencyKey = None) -> NewDataset:
    return NewDataset(owner, idempotency_key or None)


New = Annotated[NewDataset, Depends(_new_dataset)]


def _derivation(schema_name: str) -> dict[str, Any]:
    """Return the documentation of a route that makes a dataset from another."""
    return {
        "status_code": 201,
        "response_model": Dataset,
        "responses": documented(404, 408, 413, 415, 507),
        "openapi_extra": json_body(schema_name),
    }


@router.post(
    "/datasets",
    status_code=201,
    response_model=Dataset,
    responses=documented(400, 404, 408, 413, 415, 507),
    openapi_extra={"requestBody": {"required": True, "content": _UPLOAD}},
)
async def upload_dataset(
    request: Request, options: Annotated[UploadOptions, Query()], new: New, backend: BackendOf
) -> Response:
    """Store a table from CSV, TSV, Excel, ODS, Parquet, Arrow, Stata, SPSS, MATLAB or JSON.

    The answer's `notes` say what the reader decided.
    """
    async with backend.uploads.receive(request) as (file, file_name):
        name = options.name or file_name[:200] or "table"
        made = await backend.run(request, "datasets", handlers.upload, new, file, name, options)
    return _created(request, made)


@router.get("/datasets", response_model=DatasetPage, dependencies=[IN_TURN])
def list_datasets(
    owner: Owner, backend: BackendOf, cursor: Cursor = None, limit: PageSize = 100
) -> Response:
    records, after = backend.store.datasets.page(owner, cursor, limit)
    return json_answer(DatasetPage(items=[record.public() for record in records], next=after))


@router.get("/datasets/{dataset_id}", response_model=Dataset, responses=documented(404))
def get_dataset(dataset_id: str, owner: Owner, backend: BackendOf) -> Response:
    return json_answer(backend.store.datasets.readable(owner, dataset_id).public())


@router.get("/dataset-keys/{key}", response_model=Dataset, responses=documented(404))
def get_dataset_by_key(key: str, owner: Owner, backend: BackendOf) -> Response:
    """The dataset that was made with this `Idempotency-Key`, for a caller that lost the answer."""
    if (record := backend.store.datasets.made_with(owner, key)) is None:
        raise NotFoundError("No dataset was made with this Idempotency-Key.")
    return json_answer(record.public())


@router.get("/datasets/{dataset_id}/rows", response_model=Rows, responses=documented(404))
async def get_rows(
    request: Request,
    dataset_id: str,
    owner: Owner,
    backend: BackendOf,
    offset: Annotated[int, Query(ge=0, le=2**31)] = 0,
    limit: Annotated[int, Query(ge=0, le=100_000)] = 100,
) -> Response:
    """Rows as the service read them."""
    return file_answer(
        await backend.run(request, "results", handlers.rows, owner, dataset_id, offset, limit)
    )


@router.get("/datasets/{dataset_id}/values", response_model=Values, responses=documented(404))
async def get_values(
    request: Request,
    dataset_id: str,
    owner: Owner,
    backend: BackendOf,
    column: Annotated[str, Query(max_length=10_000)],
    limit: Annotated[int, Query(ge=1, le=100_000)] = 100,
) -> Response:
    """The different values of one column."""
    return json_answer(
        await backend.run(request, "results", handlers.values, owner, dataset_id, column, limit)
    )


@router.get(
    "/datasets/{dataset_id}/table.{format}",
    **file_route("csv", "parquet", "xlsx", "arrows", errors=(404, 507)),
)
async def get_dataset_table(
    request: Request, dataset_id: str, format: DatasetFormat, owner: Owner, backend: BackendOf
) -> Response:
    """The whole table. Parquet and Arrow keep its types and its declared orders of labels."""
    file = await backend.run(request, "results", handlers.download, owner, dataset_id, format)
    return inert(file, format)


@router.patch(
    "/datasets/{dataset_id}",
    response_model=Dataset,
    responses=documented(404, 408, 413, 415, 507),
    openapi_extra=json_body("Rename"),
)
async def rename_dataset(
    request: Request, dataset_id: str, owner: Owner, backend: BackendOf
) -> Response:
    """Give a dataset a new name. Its id stays."""
    async with json_bytes(request, backend.settings) as body:
        dataset = await backend.run(request, "results", handlers.renamed, owner, dataset_id, body)
    return json_answer(dataset)


@router.delete(
    "/datasets/{dataset_id}", status_code=204, responses=documented(404), dependencies=[IN_TURN]
)
def delete_dataset(dataset_id: str, owner: Owner, backend: BackendOf) -> None:
    """Jobs already accepted on it still run, and finished jobs keep their results."""
    backend.store.datasets.delete(backend.store.datasets.owned(owner, dataset_id).id)


@router.post("/datasets/{dataset_id}/reshape", **_derivation("Reshape"))
async def reshape_dataset(
    request: Request, dataset_id: str, new: New, backend: BackendOf
) -> Response:
    """Make a new dataset with one row a unit and period from one column a period, or back."""
    return await _derived(request, backend, handlers.reshaped, new, dataset_id)


@router.post("/datasets/{dataset_id}/join", **_derivation("Join"))
async def join_datasets(
    request: Request, dataset_id: str, new: New, backend: BackendOf
) -> Response:
    """Make a new dataset from this one and another, matching rows on their keys."""
    return await _derived(request, backend, handlers.joined, new, dataset_id)


@router.post("/datasets/{dataset_id}/filter", **_derivation("Filter"))
async def filter_dataset(
    request: Request, dataset_id: str, new: New, backend: BackendOf
) -> Response:
    """Make a new dataset of the rows that meet every condition."""
    return await _derived(request, backend, handlers.filtered, new, dataset_id)


@router.post("/datasets/{dataset_id}/derive", **_derivation("Derive"))
async def derive_columns(
    request: Request, dataset_id: str, new: New, backend: BackendOf
) -> Response:
    """Make a new dataset with more columns. Models that use them predict from the raw ones."""
    return await _derived(request, backend, handlers.derived, new, dataset_id)


@router.post(
    "/datasets/{dataset_id}/derive/preview",
    response_model=Preview,
    responses=documented(404, 408, 413, 415),
    openapi_extra=json_body("Derive"),
)
async def preview_columns(
    request: Request, dataset_id: str, owner: Owner, backend: BackendOf
) -> Response:
    """What `derive` would make of the first 10,000 rows, or its error. Nothing is stored."""
    async with json_bytes(request, backend.settings) as body:
        file = await backend.run(request, "results", handlers.previewed, owner, dataset_id, body)
    return file_answer(file)


@router.get("/examples", response_model=ExampleList)
async def list_examples(request: Request, owner: Owner, backend: BackendOf) -> Response:
    """Public tables that ship with the service, each with jobs to try."""
    specs = [example["value"] for example in (await backend.catalogue(request)).examples.values()]
    items = [
        ExampleDataset(
            id=example.id,
            name=example.name,
            description=example.description,
            credit=example.credit,
            specs=[spec for spec in specs if spec.get("dataset") == example.id],
        )
        for example in EXAMPLES.values()
    ]
    return json_answer(ExampleList(items=items))


async def _derived(
    request: Request,
    backend: Backend,
    derive: Handler[[NewDataset, str, IO[bytes]], Made],
    new: NewDataset,
    source_id: str,
) -> Response:
    async with json_bytes(request, backend.settings) as body:
        made = await backend.run(request, "datasets", derive, new, source_id, body)
    return _created(request, made)


def _created(request: Request, made: Made) -> Response:
    id, dataset = made
    return json_answer(dataset, 201, location(request, f"/v1/datasets/{id}"))
