"""Submitting, watching, cancelling and deleting jobs."""

import re
from contextlib import suppress
from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Header, Request, Response

from modelsieve import logs
from modelsieve.errors import UnavailableError
from modelsieve.schemas.jobs import Job, JobPage
from modelsieve.service.access import Owner
from modelsieve.service.backend import Backend, BackendOf
from modelsieve.service.bodies import read_object
from modelsieve.service.problems import documented
from modelsieve.service.routes.common import Cursor, PageSize, json_answer, json_body
from modelsieve.storage.jobs import JobRecord
from modelsieve.workers.intake import Submission

router = APIRouter(prefix="/v1/jobs", tags=["Jobs"], responses=documented(401, 403, 422, 503))

MAX_WAIT_SECONDS = 600

Prefer = Annotated[
    list[str],
    Header(
        default_factory=list,
        description="`wait=N` holds the answer until the job ends, for N seconds at most. "
        "`respond-async` queues even a quick job.",
    ),
]
IdempotencyKey = Annotated[
    str | None,
    Header(max_length=255, description="A retry with the same key returns the same job."),
]


@router.post(
    "",
    response_model=Job,
    response_description="The job has ended.",
    responses={202: {"model": Job, "description": "The job is queued or running."}}
    | documented(413, 429, 507),
    openapi_extra=json_body("Spec"),
)
async def submit_job(
    request: Request,
    owner: Owner,
    backend: BackendOf,
    prefer: Prefer,
    idempotency_key: IdempotencyKey = None,
) -> Response:
    """A quick job is answered at once, with its result. Any other is queued."""
    spec = await read_object(request, backend.settings)
    always_queue = any("respond-async" in line.lower() for line in prefer)
    submission = Submission(owner, spec, idempotency_key or None, always_queue)

    def submit() -> tuple[JobRecord, bytes]:
        job = backend.intake.submit(submission)
        return job, _with_result(backend, job)

    job, body = await backend.analyse(submit)
    logs.job_id.set(job.id)
    if job.is_open and (seconds := _wait_seconds(prefer)):
        # The job is accepted, and an outage now must not hide its id from the caller.
        with suppress(UnavailableError):
            job, body = await _awaited(backend, owner, job.id, seconds)
    headers = {"Location": f"/v1/jobs/{job.id}", **_retry_after(job)}
    return json_answer(body, 202 if job.is_open else 200, headers)


@router.get("", response_model=JobPage)
def list_jobs(
    owner: Owner, backend: BackendOf, cursor: Cursor = None, limit: PageSize = 100
) -> Response:
    records, after = backend.store.jobs.page(owner, cursor, limit)
    return json_answer(JobPage(items=[record.public() for record in records], next=after))


@router.get("/{job_id}", response_model=Job, responses=documented(404, 410))
async def get_job(job_id: str, owner: Owner, backend: BackendOf, prefer: Prefer) -> Response:
    job, body = await _awaited(backend, owner, job_id, _wait_seconds(prefer))
    return json_answer(body, headers=_retry_after(job))


@router.post("/{job_id}/cancel", response_model=Job, responses=documented(404, 410))
def cancel_job(job_id: str, owner: Owner, backend: BackendOf) -> Response:
    """Stop a queued or running job. One that has already ended stays as it is."""
    backend.queue.cancel(backend.store.jobs.owned(owner, job_id).id)
    return json_answer(_with_result(backend, backend.store.jobs.owned(owner, job_id)))


@router.delete("/{job_id}", status_code=204, responses=documented(404))
def delete_job(job_id: str, owner: Owner, backend: BackendOf) -> None:
    """Remove a job and its results, stopping it first if need be."""
    backend.queue.cancel(backend.store.jobs.owned(owner, job_id).id)
    backend.store.jobs.delete(job_id)


async def _awaited(
    backend: Backend, owner: str, job_id: str, seconds: float
) -> tuple[JobRecord, bytes]:
    def look() -> tuple[JobRecord, bytes]:
        job = backend.store.jobs.owned(owner, job_id)
        return job, _with_result(backend, job)

    with backend.waiters.watching(job_id, seconds) as wait:
        while True:
            job, body = await to_thread.run_sync(look)
            if not (job.is_open and await wait()):
                return job, body


def _with_result(backend: Backend, job: JobRecord) -> bytes:
    """The stored result goes out as it was written, with no parsing on the way."""
    result = b"null"
    if job.output:
        result = backend.store.blobs.head(job.outcome_key, job.output.result_bytes)
    envelope = job.public().model_dump_json(exclude={"result"}).encode()
    return b'%b,"result":%b}' % (envelope[:-1], result)


def _wait_seconds(prefer: list[str]) -> float:
    asked = re.search(r'\bwait\s*=\s*"?(\d+\.?\d*)', ",".join(prefer), re.IGNORECASE | re.ASCII)
    return min(float(asked[1]), MAX_WAIT_SECONDS) if asked else 0


def _retry_after(job: JobRecord) -> dict[str, str]:
    return {"Retry-After": "1"} if job.is_open else {}
