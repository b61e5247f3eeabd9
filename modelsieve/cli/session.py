"""What `run` and `demo` share: a service to call, a progress bar, and the exit codes."""

import json
import secrets
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from enum import IntEnum
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NoReturn

import httpx
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from modelsieve import logs
from modelsieve.cli.client import ApiError, Client, Json
from modelsieve.errors import ModelsieveError


class Exit(IntEnum):
    JOB_FAILED = 1
    BAD_INPUT = 2
    NO_SERVICE = 3
    INTERRUPTED = 130


def leave(code: Exit, problem: Mapping[str, Any], as_json: bool = False) -> NoReturn:
    if as_json:
        print(json.dumps({"error": problem}))
    print(f"Error: {problem['detail']}", file=sys.stderr)
    raise SystemExit(code)


@contextmanager
def connected(url: str | None, key: str | None, as_json: bool = False) -> Iterator[Client]:
    """A client of the service at `url`, or of a private one that leaves nothing behind."""
    with ExitStack() as stack:
        try:
            if url is None:
                key = secrets.token_hex(16)
                url = _start_private_service(stack, key)
            yield Client(url, key)
        except ModelsieveError as error:
            leave(Exit.BAD_INPUT, {"detail": str(error)}, as_json)
        except ApiError as error:
            code = Exit.BAD_INPUT if error.status in (400, 413, 422) else Exit.NO_SERVICE
            leave(code, error.problem, as_json)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            leave(Exit.NO_SERVICE, {"detail": f"{url} cannot be reached: {error}"}, as_json)
        except KeyboardInterrupt:
            leave(Exit.INTERRUPTED, {"detail": "Interrupted."}, as_json)


def _start_private_service(stack: ExitStack, key: str) -> str:
    from modelsieve.service.server import private_server
    from modelsieve.settings import load_settings

    folder = Path(stack.enter_context(TemporaryDirectory(prefix="modelsieve-")))
    settings = load_settings(
        data_dir=folder, redis_url=None, blob_url=None, api_keys=[key], log_level="ERROR"
    )
    logs.configure(settings.log_level)
    return stack.enter_context(private_server(settings))


def run_job(client: Client, spec: Mapping[str, Any]) -> Json:
    """Submit and wait, with a progress bar on standard error. Ctrl-C cancels the job."""
    columns = TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn()
    console = Console(stderr=True)
    with Progress(
        *columns,
        TimeElapsedColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    ) as bar:
        row = bar.add_task("submitting", total=None)

        def show(job: Json) -> None:
            done, total = job["progress"]["done"], job["progress"]["total"]
            bar.update(row, description=job["status"], completed=done, total=total)

        job = client.submit(spec)
        try:
            return client.wait(job, show)
        except KeyboardInterrupt:
            with suppress(httpx.HTTPError):
                client.http.post(f"/v1/jobs/{job['id']}/cancel")
            raise


def require_success(job: Json) -> Json:
    if job["status"] != "succeeded":
        leave(Exit.JOB_FAILED, job["error"] or {"detail": f"Job {job['id']} was cancelled."})
    return job
