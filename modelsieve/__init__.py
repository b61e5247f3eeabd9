"""Which variables matter, which model to use, and how far to trust that choice.

with modelsieve.Client() as sieve:
    job = sieve.select(frame, response="y")
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from modelsieve.errors import InputError, LimitError, ModelsieveError, NotFoundError

_IMPORTING_PROCESS = os.getpid()
"""Any other process that has this module was forked."""

__all__ = [
    "AsyncBatch",
    "AsyncClient",
    "AsyncJob",
    "Batch",
    "Client",
    "InputError",
    "Job",
    "JobCancelledError",
    "LimitError",
    "LoadedModel",
    "ModelsieveError",
    "ModelsieveWarning",
    "NotFoundError",
    "UnexpectedAnswerError",
    "UnreachableError",
    "load_model",
]

if TYPE_CHECKING:
    from modelsieve.client.models import LoadedModel, load_model
    from modelsieve.client.public import (
        AsyncBatch,
        AsyncClient,
        AsyncJob,
        Batch,
        Client,
        Job,
        JobCancelledError,
        ModelsieveWarning,
        UnexpectedAnswerError,
        UnreachableError,
    )
else:

    def __getattr__(name):
        """The client loads on first use, since every process of the service imports this file."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = "models" if name in ("LoadedModel", "load_model") else "public"
        return getattr(import_module(f"modelsieve.client.{module}"), name)

    def __dir__():
        return __all__
