"""The asynchronous core, which holds the logic of both clients."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar, Unpack

from modelsieve.client import options as keywords
from modelsieve.client.arguments import AnySpec, on_dataset, taking
from modelsieve.client.batches import AsyncBatch
from modelsieve.client.connection import Connection, Json, route
from modelsieve.client.jobs import AsyncJob
from modelsieve.client.links import AsyncLink, Link
from modelsieve.client.origins import Library, Origin
from modelsieve.client.session import Data, Session, is_stored
from modelsieve.client.work import AsyncWork, File
from modelsieve.errors import InputError
from modelsieve.schemas.base import Spec
from modelsieve.schemas.batches import Batch
from modelsieve.schemas.datasets import Dataset
from modelsieve.schemas.jobs import Job
from modelsieve.schemas.reading import ReadOptions
from modelsieve.schemas.reshaping import Join, Reshape

PATIENCE_SECONDS = 60

W = TypeVar("W", bound=AsyncWork)


class AsyncCore:
    """All of `AsyncClient` but its method for each kind, whose schemas are slow to load."""

    _link: ClassVar[type[Link]] = AsyncLink

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        progress: bool | None = None,
        patience: float = PATIENCE_SECONDS,
    ) -> None:
        self._connection = Connection(self._link, url, key, patience)
        self._session = Session(self._connection, progress)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Close the connections. A service in this process stops, and its data is gone."""
        await self._connection.link.close()

    async def submit(
        self,
        spec: AnySpec,
        data: Data | None = None,
        *,
        wait: bool = True,
        check: bool = True,
        idempotency_key: str | None = None,
        callback_url: str | None = None,
    ) -> AsyncJob[Any, Any]:
        """Run a spec of any kind, on `data` if it names no dataset.

        An interruption of this call cancels the job. With `wait` and `check`, a failure is raised.
        Retries are always safe; an `idempotency_key` lets a rerun of your program find the job.
        """
        headers = _headers(wait, idempotency_key, callback_url)
        return await self._run(AsyncJob, partial(on_dataset, spec), data, headers, wait, check)

    async def batch(
        self,
        specs: AnySpec | Sequence[AnySpec],
        data: Data | None = None,
        *,
        by: str | None = None,
        each: Mapping[str, Sequence[Any]] | None = None,
        wait: bool = True,
        check: bool = True,
        idempotency_key: str | None = None,
        callback_url: str | None = None,
    ) -> AsyncBatch:
        """Run a list of specs, or one spec `by` a column's groups or for `each` value of a field.

        A failed job fails no other: see `failures`. An error is raised only if all of them fail.
        """

        def body(dataset_id: str | None) -> Json:
            if isinstance(specs, Spec | Mapping):
                return {"by": by, "each": each, "spec": on_dataset(specs, dataset_id)}
            return {"by": by, "each": each, "jobs": [on_dataset(one, dataset_id) for one in specs]}

        headers = _headers(wait, idempotency_key, callback_url)
        return await self._run(AsyncBatch, body, data, headers, wait, check)

    async def job(self, id: str) -> AsyncJob[Any, Any]:
        """Fetch a job that was submitted earlier."""
        answer = await self._connection.json("GET", route("jobs", id))
        return AsyncJob(self._session, answer, Origin())

    async def jobs(
        self, dataset: Dataset | str | None = None, *, limit: int | None = None
    ) -> list[Job]:
        """List the stored jobs, or those on one dataset, newest first and with no results."""
        items = await self._listed("jobs", limit, dataset=dataset and _id_of(dataset))
        return [Job.model_validate(item) for item in items]

    async def batches(
        self, dataset: Dataset | str | None = None, *, limit: int | None = None
    ) -> list[Batch]:
        """List the stored batches, or those on one dataset, newest first."""
        items = await self._listed("batches", limit, dataset=dataset and _id_of(dataset))
        return [Batch.model_validate(item) for item in items]

    async def get_batch(self, id: str) -> AsyncBatch:
        """Fetch a batch that was submitted earlier."""
        answer = await self._connection.json("GET", route("batches", id))
        return AsyncBatch(self._session, answer, Origin())

    @taking(ReadOptions)
    async def upload(
        self, data: Data, name: str | None = None, **options: Unpack[keywords.ReadOptions]
    ) -> Dataset:
        """Store a frame or a file, to run several jobs on. See its `notes` for how it was read."""
        return await self._session.upload(data, {**options, "name": name} if name else options)

    async def dataset(self, id: str) -> Dataset:
        """Fetch a dataset that was stored earlier."""
        return Dataset.model_validate(await self._connection.json("GET", route("datasets", id)))

    async def datasets(self) -> list[Dataset]:
        """List the stored datasets, newest first."""
        return [Dataset.model_validate(item) for item in await self._listed("datasets")]

    async def table(self, dataset: Dataset | str, library: Library | None = None) -> Any:
        """Return a dataset's table, in the library that its data came in, or else polars."""
        id = _id_of(dataset)
        origin = self._session.origins.get(id, Origin()).without_index(library)
        return await self._session.table(route("datasets", id, "table.arrows"), origin)

    async def save_table(self, dataset: Dataset | str, file: File) -> None:
        """Save a dataset's table as Parquet or Excel if `file` ends so, and else as CSV."""
        suffix = Path(file).suffix.lower()
        name = "table" + (suffix if suffix in (".parquet", ".xlsx") else ".csv")
        content = await self._connection.content(route("datasets", _id_of(dataset), name))
        Path(file).write_bytes(content)

    async def rename(self, dataset: Dataset | str, name: str) -> Dataset:
        """Give a dataset a new name. Its id stays."""
        path = route("datasets", _id_of(dataset))
        answer = await self._connection.json("PATCH", path, body={"name": name})
        return Dataset.model_validate(answer)

    async def delete_dataset(self, dataset: Dataset | str) -> None:
        """Delete a dataset. Its jobs still run, and keep their results."""
        id = _id_of(dataset)
        await self._connection.request("DELETE", route("datasets", id))
        self._session.origins.pop(id, None)

    async def filter(
        self, data: Data, where: Sequence[keywords.ConditionOptions], name: str | None = None
    ) -> Dataset:
        """Make a new dataset of the rows that meet every condition."""
        return await self._derived(data, "filter", {"where": where, "name": name})

    async def derive(
        self, data: Data, columns: Mapping[str, str], name: str | None = None
    ) -> Dataset:
        """Make a new dataset with more columns, each given in SQL: `{"per_head": "sales / staff"}`.

        A model that uses them makes them itself, so its `predict` takes the raw columns.
        """
        return await self._derived(data, "derive", {"columns": columns, "name": name})

    @taking(Reshape)
    async def reshape(self, data: Data, **options: Unpack[keywords.ReshapeOptions]) -> Dataset:
        return await self._derived(data, "reshape", options)

    @taking(Join)
    async def join(
        self, data: Data, other: Data, **options: Unpack[keywords.JoinOptions]
    ) -> Dataset:
        async with self._session.stored(other, Origin()) as right:
            return await self._derived(data, "join", {**options, "dataset": right.id})

    async def _run(
        self,
        sort: type[W],
        body: Callable[[str | None], Json],
        data: Data | None,
        headers: Mapping[str, str | None],
        wait: bool,
        check: bool,
    ) -> W:
        """Submit a job or a batch, whose request `body` makes from the id of its dataset."""
        async with AsyncExitStack() as upload:
            stored = self._stored(data, headers["Idempotency-Key"])
            dataset_id, origin = await upload.enter_async_context(stored)
            async with sort._submitted(self._session, body(dataset_id), origin, headers) as work:
                # The upload is deleted before the wait, which a kill may end.
                await upload.aclose()
                return await work.wait(check=check) if wait else work

    async def _listed(self, things: str, limit: int | None = None, **query: Any) -> list[Json]:
        found: list[Json] = []
        while True:
            page = await self._connection.json("GET", route(things), query=query)
            found += page["items"]
            if page["next"] is None or (limit is not None and len(found) >= limit):
                return found[:limit]
            query["cursor"] = page["next"]

    async def _derived(self, data: Data, how: str, body: Mapping[str, Any]) -> Dataset:
        async with self._session.stored(data, Origin()) as source:
            path = route("datasets", source.id, how)
            dataset = await self._session.create(path, body=body)
        self._session.origins[dataset.id] = source.origin.without_index()
        return dataset

    @asynccontextmanager
    async def _stored(
        self, data: Data | None, idempotency_key: str | None
    ) -> AsyncIterator[tuple[str | None, Origin]]:
        if data is None:
            yield None, Origin()
            return
        if idempotency_key is not None and not is_stored(data):
            raise InputError(
                "idempotency_key: every upload is a new dataset, so a rerun would have another "
                "spec. Upload the data once, and pass its dataset."
            )
        async with self._session.stored(data, Origin()) as source:
            yield source.id, source.origin


def _id_of(dataset: Dataset | str) -> str:
    return dataset if isinstance(dataset, str) else dataset.id


def _headers(
    wait: bool, idempotency_key: str | None, callback_url: str | None
) -> dict[str, str | None]:
    return {
        "Prefer": None if wait else "respond-async",
        "Idempotency-Key": idempotency_key,
        "Callback-Url": callback_url,
    }
