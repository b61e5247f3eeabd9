"""Uploading, reading, reshaping and deleting tables."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from modelsieve.examples import EXAMPLES
from modelsieve.kinds import registry
from modelsieve.reports.exports import to_json
from modelsieve.schemas.datasets import Dataset, DatasetPage, ExampleDataset, ExampleList, Rows
from modelsieve.schemas.reading import ReadOptions
from modelsieve.schemas.reshaping import Join, Reshape
from modelsieve.service.access import Owner
from modelsieve.service.backend import Backend, BackendOf
from modelsieve.service.bodies import read_object
from modelsieve.service.problems import documented
from modelsieve.service.routes.common import Cursor, PageSize, json_answer, json_body
from modelsieve.tables.reading import Reading, read_table
from modelsieve.tables.reshaping import join, reshape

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


class UploadOptions(ReadOptions):
    name: str = Field("", max_length=200)
    """What to call the dataset, usually its file name."""


@router.post(
    "/datasets",
    status_code=201,
    response_model=Dataset,
    responses=documented(400, 413, 507),
    openapi_extra={"requestBody": {"required": True, "content": _UPLOAD}},
)
async def upload_dataset(
    request: Request, options: Annotated[UploadOptions, Query()], owner: Owner, backend: BackendOf
) -> Response:
    """Store a table from CSV, TSV, Excel, ODS, Parquet, Stata, SPSS, MATLAB or JSON.

    The answer's `notes` say what the reader decided.
    """
    async with backend.uploads.receive(request) as (content, file_name):
        name = options.name or file_name[:200] or "table"

        def store() -> Response:
            reading = read_table(content, name, options, backend.settings)
            return _created(backend, owner, name, reading)

        return await backend.convert(store)


@router.get("/datasets", response_model=DatasetPage)
def list_datasets(
    owner: Owner, backend: BackendOf, cursor: Cursor = None, limit: PageSize = 100
) -> Response:
    records, after = backend.store.datasets.page(owner, cursor, limit)
    return json_answer(DatasetPage(items=[record.public() for record in records], next=after))


@router.get("/datasets/{dataset_id}", response_model=Dataset, responses=documented(404))
def get_dataset(dataset_id: str, owner: Owner, backend: BackendOf) -> Response:
    return json_answer(backend.store.datasets.readable(owner, dataset_id).public())


@router.get("/datasets/{dataset_id}/rows", response_model=Rows, responses=documented(404))
async def get_rows(
    dataset_id: str,
    owner: Owner,
    backend: BackendOf,
    offset: Annotated[int, Query(ge=0, le=2**31)] = 0,
    limit: Annotated[int, Query(ge=0, le=100_000)] = 100,
) -> Response:
    """Rows as the service read them."""

    def read() -> bytes:
        datasets = backend.store.datasets
        return to_json(datasets.table(datasets.readable(owner, dataset_id).id).slice(offset, limit))

    return json_answer(await backend.convert(read))


@router.delete("/datasets/{dataset_id}", status_code=204, responses=documented(404))
def delete_dataset(dataset_id: str, owner: Owner, backend: BackendOf) -> None:
    """Jobs already accepted on it still run, and finished jobs keep their results."""
    backend.store.datasets.delete(backend.store.datasets.owned(owner, dataset_id).id)


@router.post(
    "/datasets/{dataset_id}/reshape",
    status_code=201,
    response_model=Dataset,
    responses=documented(404, 413, 507),
    openapi_extra=json_body("Reshape"),
)
async def reshape_dataset(
    request: Request, dataset_id: str, owner: Owner, backend: BackendOf
) -> Response:
    """Make a new dataset with one row a unit and period from one column a period, or back."""
    how = Reshape.model_validate(await read_object(request, backend.settings))

    def derive() -> Response:
        datasets = backend.store.datasets
        source = datasets.readable(owner, dataset_id)
        reading = reshape(datasets.table(source.id), how, backend.settings)
        return _created(backend, owner, how.name or f"{source.name[:190]} ({how.to})", reading)

    return await backend.convert(derive)


@router.post(
    "/datasets/{dataset_id}/join",
    status_code=201,
    response_model=Dataset,
    responses=documented(404, 413, 507),
    openapi_extra=json_body("Join"),
)
async def join_datasets(
    request: Request, dataset_id: str, owner: Owner, backend: BackendOf
) -> Response:
    """Make a new dataset from this one and another, matching rows on their keys."""
    how = Join.model_validate(await read_object(request, backend.settings))

    def derive() -> Response:
        datasets = backend.store.datasets
        left, right = (datasets.readable(owner, id) for id in (dataset_id, how.dataset))
        reading = join(datasets.table(left.id), datasets.table(right.id), how, backend.settings)
        return _created(backend, owner, how.name or f"{left.name} + {right.name}"[:200], reading)

    return await backend.convert(derive)


@router.get("/examples", response_model=ExampleList)
async def list_examples(owner: Owner, backend: BackendOf) -> Response:
    """Public tables that ship with the service, each with jobs to try."""
    specs = await backend.analyse(
        lambda: [dict(registry.kind(name).example) for name in registry.NAMES]
    )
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


def _created(backend: Backend, owner: str, name: str, reading: Reading) -> Response:
    record = backend.store.datasets.create(owner, name, reading.table, reading.notes)
    return json_answer(record.public(), 201, {"Location": f"/v1/datasets/{record.id}"})
