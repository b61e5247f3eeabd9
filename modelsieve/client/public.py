"""What `modelsieve` itself offers of the client."""

from modelsieve.client.batches import AsyncBatch
from modelsieve.client.blocking import Batch, Job
from modelsieve.client.errors import (
    JobCancelledError,
    ModelsieveWarning,
    UnexpectedAnswerError,
    UnreachableError,
)
from modelsieve.client.jobs import AsyncJob
from modelsieve.client.kinds import AsyncClient, Client

__all__ = [
    "AsyncBatch",
    "AsyncClient",
    "AsyncJob",
    "Batch",
    "Client",
    "Job",
    "JobCancelledError",
    "ModelsieveWarning",
    "UnexpectedAnswerError",
    "UnreachableError",
]
