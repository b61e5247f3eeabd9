"""The blocking core, job and batch: each method is its asynchronous twin, run to its end."""

from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from modelsieve.client.asynchronous import PATIENCE_SECONDS, AsyncCore
from modelsieve.client.batches import AsyncBatch, BatchFacts
from modelsieve.client.connection import Json
from modelsieve.client.jobs import AsyncJob, JobFacts, R, S
from modelsieve.client.links import BlockingLink, finish
from modelsieve.client.work import AsyncWork, WorkFacts

P = ParamSpec("P")
V = TypeVar("V")


def _blocking(
    method: Callable[Concatenate[Any, P], Coroutine[Any, Any, V]],
) -> Callable[Concatenate[Any, P], V]:
    return _converting(method, lambda value: value)


def blocking_job(
    method: Callable[Concatenate[Any, P], Coroutine[Any, Any, AsyncJob[S, R]]],
) -> "Callable[Concatenate[Any, P], Job[S, R]]":
    return _converting(method, Job)


def _converting(
    method: Callable[Concatenate[Any, P], Coroutine[Any, Any, Any]], convert: Callable[[Any], V]
) -> Callable[Concatenate[Any, P], V]:
    @wraps(method, assigned=("__name__", "__doc__"))
    def call(self: Any, /, *arguments: P.args, **keywords: P.kwargs) -> V:
        return convert(finish(method(self._twin, *arguments, **keywords)))

    return call


class _Work(WorkFacts):
    def __init__(self, twin: AsyncWork) -> None:
        self._twin = twin

    @property
    def json(self) -> Json:
        return self._twin.json

    def refresh(self) -> Self:
        """Ask for its status now."""
        finish(self._twin.refresh())
        return self

    def wait(self, timeout: float | None = None, *, check: bool = True) -> Self:
        """Wait for its end, and with `check` raise its error if it failed or was cancelled."""
        finish(self._twin.wait(timeout, check=check))
        return self

    def cancel(self) -> Self:
        """Stop it. If it has already ended, it stays as it is."""
        finish(self._twin.cancel())
        return self

    delete = _blocking(AsyncWork.delete)
    table = _blocking(AsyncWork.table)
    rows = _blocking(AsyncWork.rows)
    save_table = _blocking(AsyncWork.save_table)


class Job(JobFacts[S, R], _Work):
    """A job on the service. In a notebook it shows its report."""

    _twin: AsyncJob[S, R]

    summary = _blocking(AsyncJob.summary)
    report = _blocking(AsyncJob.report)
    chart = _blocking(AsyncJob.chart)
    workbook = _blocking(AsyncJob.workbook)
    save_model = _blocking(AsyncJob.save_model)
    predict = _blocking(AsyncJob.predict)

    def _repr_html_(self) -> str | None:
        return self._twin._repr_html_()


class Batch(BatchFacts, _Work):
    """Many jobs under one id. Each of its tables stacks those of all its jobs."""

    _twin: AsyncBatch

    def jobs(self) -> list[Job[Any, Any]]:
        """Fetch every job with its result, in the order asked for, by a request for each."""
        return [Job(job) for job in finish(self._twin.jobs())]


class _BlockingTwin(AsyncCore):
    _link = BlockingLink


class Core:
    """All of `Client` but its method for each kind. The command line needs no more."""

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        progress: bool | None = None,
        patience: float = PATIENCE_SECONDS,
    ) -> None:
        self._twin = _BlockingTwin(url, key, progress=progress, patience=patience)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    close = _blocking(AsyncCore.close)

    upload = _blocking(AsyncCore.upload)
    dataset = _blocking(AsyncCore.dataset)
    datasets = _blocking(AsyncCore.datasets)
    table = _blocking(AsyncCore.table)
    save_table = _blocking(AsyncCore.save_table)
    rename = _blocking(AsyncCore.rename)
    delete_dataset = _blocking(AsyncCore.delete_dataset)
    filter = _blocking(AsyncCore.filter)
    derive = _blocking(AsyncCore.derive)
    reshape = _blocking(AsyncCore.reshape)
    join = _blocking(AsyncCore.join)

    submit = blocking_job(AsyncCore.submit)
    job = blocking_job(AsyncCore.job)
    jobs = _blocking(AsyncCore.jobs)

    batch = _converting(AsyncCore.batch, Batch)
    get_batch = _converting(AsyncCore.get_batch, Batch)
    batches = _blocking(AsyncCore.batches)
