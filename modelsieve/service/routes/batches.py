"""Many jobs under one id: submitting, watching, cancelling, deleting, and stacked tables."""

from contextlib import suppress
from functools import partial

from anyio import to_thread
from fastapi import APIRouter, Request, Response

from modelsieve.errors import StorageError
from modelsieve.schemas.batches import Batch, BatchPage, Headings
from modelsieve.service.access import Owner
from modelsieve.service.backend import Backend, BackendOf
from modelsieve.service.bodies import json_bytes
from modelsieve.service.handlers import batches as handlers
from modelsieve.service.handlers.results import DownloadFormat
from modelsieve.service.problems import documented
from modelsieve.service.routes.common import IN_TURN, json_answer, json_body, location
from modelsieve.service.routes.listing import Cursor, OfDataset, PageSize
from modelsieve.service.routes.results import FirstRows, file_route, inert
from modelsieve.service.routes.submitting import Prefer, Submitted, awaited, wait_seconds
from modelsieve.storage.batches import BatchRecord

router = APIRouter(prefix="/v1/batches", tags=["Batches"], responses=documented(401, 403, 422, 503))


@router.post(
    "",
    response_model=Batch,
    response_description="Every job has ended.",
    responses={202: {"model": Batch, "description": "Jobs are queued or running."}}
    | documented(408, 413, 415, 429, 507),
    openapi_extra=json_body("BatchRequest"),
)
async def submit_batch(
    request: Request, submission: Submitted, backend: BackendOf, prefer: Prefer
) -> Response:
    """Queue a list of specs, or one spec for each group of rows or each value of a field."""
    async with json_bytes(request, backend.settings) as body:
        batch = await backend.run(request, "jobs", handlers.submit, submission, body)
    if batch.is_open:
        await to_thread.run_sync(backend.workforce.offer, batch.id, batch.size)
    # The batch is accepted, and an outage now must not hide its id from the caller.
    public = batch.public(batch.counts or {"queued": batch.size})
    with suppress(StorageError):
        batch = await _awaited(request, backend, batch.owner, batch.id, wait_seconds(prefer))
        public = await to_thread.run_sync(backend.store.batches.public, batch)
    status = 200 if public.finished_at else 202
    return _answer(public, status, location(request, f"/v1/batches/{batch.id}"))


@router.get("", response_model=BatchPage, dependencies=[IN_TURN])
def list_batches(
    owner: Owner,
    backend: BackendOf,
    cursor: Cursor = None,
    limit: PageSize = 100,
    dataset: OfDataset = None,
) -> Response:
    batches = backend.store.batches
    records, after = batches.page(owner, cursor, limit, (dataset,))
    items = [batches.public(record, with_jobs=False) for record in records]
    return json_answer(BatchPage(items=items, next=after))


@router.get("/{batch_id}", response_model=Batch, responses=documented(404))
async def get_batch(
    request: Request, batch_id: str, owner: Owner, backend: BackendOf, prefer: Prefer
) -> Response:
    batch = await _awaited(request, backend, owner, batch_id, wait_seconds(prefer))
    return _answer(await to_thread.run_sync(backend.store.batches.public, batch))


@router.post(
    "/{batch_id}/cancel", response_model=Batch, responses=documented(404), dependencies=[IN_TURN]
)
def cancel_batch(batch_id: str, owner: Owner, backend: BackendOf) -> Response:
    """Stop its queued and running jobs. Those that have ended keep their results."""
    batches = backend.store.batches
    backend.queue.cancel_batch(batches.owned(owner, batch_id).id)
    return _answer(batches.public(batches.owned(owner, batch_id)))


@router.delete("/{batch_id}", status_code=204, responses=documented(404), dependencies=[IN_TURN])
def delete_batch(batch_id: str, owner: Owner, backend: BackendOf) -> None:
    """Remove a batch with all its jobs, stopping them first if need be."""
    backend.queue.cancel_batch(backend.store.batches.owned(owner, batch_id).id)
    backend.store.batches.delete(batch_id)


@router.get(
    "/{batch_id}/tables/{name}.{format}",
    **file_route("csv", "json", "parquet", "arrows", errors=(404, 409, 410, 507)),
)
async def get_batch_table(
    request: Request,
    batch_id: str,
    name: str,
    format: DownloadFormat,
    owner: Owner,
    backend: BackendOf,
    limit: FirstRows = None,
) -> Response:
    """This table of every job that has it, stacked. The first columns say which job a row is of."""
    file = await backend.run(
        request, "results", handlers.table, owner, batch_id, name, format, limit
    )
    return inert(file, format)


@router.get(
    "/{batch_id}/headings/{name}", response_model=Headings, responses=documented(404, 409, 410)
)
async def get_batch_headings(
    request: Request, batch_id: str, name: str, owner: Owner, backend: BackendOf
) -> Response:
    """Words for the columns of a stacked table, to show it to people."""
    return json_answer(
        await backend.run(request, "results", handlers.headings, owner, batch_id, name)
    )


async def _awaited(
    request: Request, backend: Backend, owner: str, batch_id: str, seconds: float
) -> BatchRecord:
    look = partial(backend.store.batches.owned, owner, batch_id)
    return await awaited(request, backend, batch_id, seconds, look, lambda batch: batch.is_open)


def _answer(batch: Batch, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    retry = {} if batch.finished_at else {"Retry-After": "1"}
    return json_answer(batch, status, (headers or {}) | retry)
