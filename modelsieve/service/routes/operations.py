"""Probes and metrics. They hold no user's data, and need no key."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from modelsieve.errors import StartingError, StorageError, UnavailableError
from modelsieve.schemas.base import Result
from modelsieve.service.backend import BackendOf
from modelsieve.service.problems import documented
from modelsieve.stats.precompile import compile_progress

router = APIRouter(tags=["Operations"], responses=documented(403))


class Health(Result):
    status: str = "ok"


class Readiness(Health):
    workers: int
    """Worker processes that are ready. On Redis, jobs are accepted and wait while there is none."""


@router.get("/healthz")
async def check_health() -> Health:
    """The process answers."""
    return Health()


@router.get("/readyz", responses=documented(503))
def check_readiness(backend: BackendOf) -> Readiness:
    """The kernels are loaded, records and blobs can be written, and jobs can be run."""
    if not backend.warm.is_set():
        if progress := compile_progress():
            raise StartingError(f"The numeric code is being compiled: {progress} modules are done.")
        raise StartingError("The compiled numeric code is being loaded.")
    try:
        for part in (backend.store.records, backend.store.blobs, backend.workforce):
            part.probe()
        return Readiness(workers=backend.workforce.size())
    except StorageError as error:
        raise UnavailableError(str(error)) from error


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(request: Request) -> Response:
    """Prometheus metrics."""
    return Response(request.app.state.metrics.text(), media_type=CONTENT_TYPE_LATEST)
