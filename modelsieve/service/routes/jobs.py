"""Submitting, watching, cancelling and deleting jobs."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from anyio import to_thread
from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse

from modelsieve import logs
from modelsieve.errors import StorageError, WorkerLostError
from modelsieve.schemas.jobs import Check, Job, JobPage
from modelsieve.service.access import Owner
from modelsieve.service.backend import Backend, BackendOf
from modelsieve.service.bodies import json_bytes
from modelsieve.service.handlers.jobs import check, submit
from modelsieve.service.problems import documented
from modelsieve.service.processes.child import OverrunError
from modelsieve.service.routes.common import IN_TURN, json_answer, json_body, location
from modelsieve.service.routes.listing import Cursor, OfBatch, OfDataset, PageSize
from modelsieve.service.routes.submitting import Prefer, Submitted, awaited, wait_seconds
from modelsieve.storage.jobs import JobRecord
from modelsieve.storage.outcomes import RESULT_PIECE_BYTES, result_piece

router = APIRouter(prefix="/v1/jobs", tags=["Jobs"], responses=documented(401, 403, 422, 503))


@router.post(
    "",
    response_model=Job,
    response_description="The job has ended.",
    responses={202: {"model": Job, "description": "The job is queued or running."}}
    | documented(408, 413, 415, 429, 507),
    openapi_extra=json_body("Spec"),
)
async def submit_job(
    request: Request, submission: Submitted, backend: BackendOf, prefer: Prefer
) -> Response:
    """A quick job is answered at once, with its result. Any other is queued."""
    async with json_bytes(request, backend.settings) as body:
        try:
            job, opening = await backend.run(request, "jobs", submit, submission, body)
        except (OverrunError, WorkerLostError):
            if submission.always_queue:
                raise
            # It may have been misjudged as quick or small.
            queued = replace(submission, always_queue=True)
            job, opening = await backend.run(request, "jobs", submit, queued, body)
    logs.job_id.set(job.id)
    if tasks := job.claimable():
        await to_thread.run_sync(backend.workforce.offer, job.id, len(tasks))
    if job.is_open and (seconds := wait_seconds(prefer)):
        # The job is accepted, and an outage now must not hide its id from the caller.
        with suppress(StorageError):
            job, opening = await _awaited(request, backend, job.owner, job.id, seconds)
    status = 202 if job.is_open else 200
    return _answer(backend, job, opening, status, location(request, f"/v1/jobs/{job.id}"))


@router.post(
    "/check",
    response_model=Check,
    responses=documented(408, 413, 415, 507),
    openapi_extra=json_body("Spec"),
)
async def check_job(request: Request, owner: Owner, backend: BackendOf) -> Response:
    """Hold a spec against its table, fill in its defaults and estimate it, but run nothing."""
    async with json_bytes(request, backend.settings) as body:
        return json_answer(await backend.run(request, "jobs", check, owner, body))


@router.get("", response_model=JobPage, dependencies=[IN_TURN])
def list_jobs(
    owner: Owner,
    backend: BackendOf,
    cursor: Cursor = None,
    limit: PageSize = 100,
    dataset: OfDataset = None,
    batch: OfBatch = None,
) -> Response:
    records, after = backend.store.jobs.page(owner, cursor, limit, (dataset, batch))
    return json_answer(JobPage(items=[record.public() for record in records], next=after))


@router.get("/{job_id}", response_model=Job, responses=documented(404, 410))
async def get_job(
    request: Request, job_id: str, owner: Owner, backend: BackendOf, prefer: Prefer
) -> Response:
    return _answer(backend, *await _awaited(request, backend, owner, job_id, wait_seconds(prefer)))


@router.post(
    "/{job_id}/cancel", response_model=Job, responses=documented(404, 410), dependencies=[IN_TURN]
)
def cancel_job(job_id: str, owner: Owner, backend: BackendOf) -> Response:
    """Stop a queued or running job. One that has already ended stays as it is."""
    backend.queue.cancel(backend.store.jobs.owned(owner, job_id).id)
    return _answer(backend, *_look(backend, owner, job_id))


@router.delete("/{job_id}", status_code=204, responses=documented(404), dependencies=[IN_TURN])
def delete_job(job_id: str, owner: Owner, backend: BackendOf) -> None:
    """Remove a job and its results, stopping it first if need be."""
    backend.queue.cancel(backend.store.jobs.owned(owner, job_id).id)
    backend.store.jobs.delete(job_id)


def _look(backend: Backend, owner: str, job_id: str) -> tuple[JobRecord, bytes]:
    job = backend.store.jobs.owned(owner, job_id)
    return job, result_piece(backend.store.blobs, job)


async def _awaited(
    request: Request, backend: Backend, owner: str, job_id: str, seconds: float
) -> tuple[JobRecord, bytes]:
    look = partial(_look, backend, owner, job_id)
    return await awaited(request, backend, job_id, seconds, look, lambda found: found[0].is_open)


def _answer(
    backend: Backend,
    job: JobRecord,
    opening: bytes,
    status: int = 200,
    headers: dict[str, str] | None = None,
) -> Response:
    """Answer with a job and its stored result, unparsed. `opening` is the result's first piece."""
    headers = (headers or {}) | ({"Retry-After": "1"} if job.is_open else {})
    envelope = job.public().model_dump_json(exclude={"result"}).encode()
    start = b'%b,"result":%b' % (envelope[:-1], opening)
    rest = range(len(opening), job.output.result_bytes if job.output else 0)
    if not rest:
        return json_answer(start + b"}", status, headers)

    def pieces() -> Iterator[bytes]:
        yield start
        for offset in rest[::RESULT_PIECE_BYTES]:
            yield result_piece(backend.store.blobs, job, offset)
        yield b"}"

    headers["Content-Length"] = str(len(start) + len(rest) + 1)
    return StreamingResponse(pieces(), status, headers, "application/json")
