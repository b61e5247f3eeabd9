"""The Python client. Its logic is written as coroutines, and `blocking` runs them with no loop."""

from modelsieve.client.asynchronous import AsyncClient
from modelsieve.client.batches import AsyncBatch
from modelsieve.client.blocking import Batch, Client, Job
from modelsieve.client.errors import JobCancelledError, ModelsieveWarning, UnreachableError
from modelsieve.client.jobs import AsyncJob

__all__ = [
    "AsyncBatch",
    "AsyncClient",
    "AsyncJob",
    "Batch",
    "Client",
    "Job",
    "JobCancelledError",
    "ModelsieveWarning",
    "UnreachableError",
]
