"""What the commands that call a service share: the client, and the exit codes."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import Any, NoReturn

from modelsieve import logs
from modelsieve.client.blocking import Core, Job
from modelsieve.errors import InputError, ModelsieveError, NotFoundError
from modelsieve.schemas.problems import Problem


class Exit(IntEnum):
    JOB_FAILED = 1
    BAD_INPUT = 2
    NO_SERVICE = 3
    INTERRUPTED = 130


@contextmanager
def connected(url: str | None, key: str | None, as_json: bool = False) -> Iterator[Core]:
    """Give a client of the service at `url`, or of a local one. An error ends the command."""
    logs.configure("ERROR")
    with ending_on_error(as_json), Core(url, key) as client:
        yield client


@contextmanager
def ending_on_error(as_json: bool = False) -> Iterator[None]:
    try:
        yield
    except ModelsieveError as error:
        code = Exit.BAD_INPUT if isinstance(error, InputError | NotFoundError) else Exit.NO_SERVICE
        _leave(code, Problem.of(error).model_dump(), as_json)
    except KeyboardInterrupt:
        _leave(Exit.INTERRUPTED, {"detail": "Interrupted."}, as_json)


def require_success(job: Job[Any, Any]) -> Job[Any, Any]:
    if job.status != "succeeded":
        detail = job.error.detail if job.error else f"Job {job.id} was cancelled."
        _leave(Exit.JOB_FAILED, {"detail": detail})
    return job


def _leave(code: Exit, problem: dict[str, Any], as_json: bool = False) -> NoReturn:
    if as_json:
        print(json.dumps({"error": problem}))
    print(f"Error: {problem['detail']}", file=sys.stderr)
    raise SystemExit(code)
