"""What a job and a batch have in common: a status to wait for, cancel or raise."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from math import inf
from pathlib import Path
from typing import Any, ClassVar, Self

from modelsieve.client.connection import INTERRUPTIONS, Json, fresh_key, route
from modelsieve.client.errors import JobCancelledError, error_for
from modelsieve.client.origins import Library, Origin
from modelsieve.client.progress import is_watched, progress_bar
from modelsieve.client.session import Session
from modelsieve.schemas.jobs import Progress, Status
from modelsieve.schemas.problems import Problem

File = str | os.PathLike[str]
Units = str | float | Sequence[str | float]

# How long the service holds each request: short for a bar, and within a proxy's patience without.
_BAR_SECONDS, _QUIET_SECONDS = 0.5, 25
_LEAST_SECONDS_A_LOOK = 0.05


class WorkFacts(ABC):
    """What the last answer said of a job or batch. Reading it sends no request."""

    _noun: ClassVar[str]

    @property
    @abstractmethod
    def json(self) -> Json:
        """The service's answer, as it came."""

    @property
    @abstractmethod
    def error(self) -> Problem | None:
        """Why it failed."""

    @property
    def id(self) -> str:
        return str(self.json["id"])

    @property
    def status(self) -> Status:
        status: Status = self.json["status"]
        return status

    @property
    def done(self) -> bool:
        """Whether it has ended, in any way."""
        return self.status not in ("queued", "running")

    @property
    def progress(self) -> Progress:
        return Progress.model_validate(self.json["progress"])

    @property
    def tables(self) -> list[str]:
        """The names that `table` takes."""
        return list(self.json["tables"])

    def _raise_if_unsuccessful(self) -> None:
        if self.status == "cancelled":
            raise JobCancelledError(f"{self._noun.title()} {self.id} was cancelled.")
        if self.error:
            error = error_for(self.error)
            error.add_note(f"This ended {self._noun} {self.id}.")
            raise error


class AsyncWork(WorkFacts):
    _collection: ClassVar[str]

    def __init__(self, session: Session, answer: Json, origin: Origin) -> None:
        self._session, self._connection = session, session.connection
        self._answer, self._origin = answer, origin

    @classmethod
    @asynccontextmanager
    async def _submitted(
        cls, session: Session, body: Json, origin: Origin, headers: Mapping[str, str | None]
    ) -> AsyncIterator[Self]:
        """Submit work, and cancel it if an interruption comes before the block ends.

        Until then the caller has no handle on it, and so could not stop it.
        """
        connection, path, id = session.connection, route(cls._collection), None
        headers = {**headers, "Idempotency-Key": headers.get("Idempotency-Key") or fresh_key()}
        try:
            answer = await connection.json("POST", path, body=body, headers=headers)
            id = answer["id"]
            yield cls(session, answer, origin)
        except INTERRUPTIONS:
            if id is None:
                # It may have been accepted. Under the same key, a second request finds or makes it.
                headers["Prefer"] = "respond-async"
                again = await connection.tidy("POST", path, body=body, headers=headers)
                id = again.json()["id"] if again else None
            if id is not None:
                await connection.tidy("POST", route(cls._collection, id, "cancel"))
            raise

    @property
    def json(self) -> Json:
        return self._answer

    async def refresh(self) -> Self:
        """Ask for its status now."""
        self._answer = await self._connection.json("GET", self._route())
        return self

    async def wait(self, timeout: float | None = None, *, check: bool = True) -> Self:
        """Wait for its end, and with `check` raise its error if it failed or was cancelled.

        A `TimeoutError` or an interruption leaves it running.
        """
        if not self.done:
            await self._watch(time.monotonic() + (inf if timeout is None else timeout))
        if check:
            self._raise_if_unsuccessful()
        return self

    async def cancel(self) -> Self:
        """Stop it. If it has already ended, it stays as it is."""
        self._answer = await self._connection.json("POST", self._route("cancel"))
        return self

    async def delete(self) -> None:
        """Stop it, and remove it and its results from the service."""
        await self._connection.request("DELETE", self._route())

    async def table(self, name: str, library: Library | None = None) -> Any:
        """Return one of its `tables`, in the library that its data came in, or else polars."""
        origin = self._origin_of(name, library)
        return await self._session.table(self._route("tables", f"{name}.arrows"), origin)

    async def rows(self, table: str, limit: int | None = None) -> list[Json]:
        """Return one of its `tables` as a dict for each row, or for only the first `limit`."""
        path = self._route("tables", f"{table}.json")
        return list((await self._connection.json("GET", path, query={"limit": limit}))["rows"])

    async def save_table(self, name: str, file: File) -> None:
        """Save one of its `tables` as Parquet or JSON if `file` ends so, and else as CSV."""
        suffix = Path(file).suffix.lower()
        format = suffix if suffix in (".parquet", ".json") else ".csv"
        await self._download(file, "tables", name + format)

    async def _watch(self, deadline: float) -> None:
        shown = is_watched() if self._session.progress is None else self._session.progress
        with progress_bar(shown) as show:
            while True:
                asked_at = time.monotonic()
                hold = max(min(_BAR_SECONDS if shown else _QUIET_SECONDS, deadline - asked_at), 0)
                self._answer = await self._connection.json(
                    "GET", self._route(), headers={"Prefer": f"wait={hold:.3f}"}, deadline=deadline
                )
                if self.done:
                    return
                if time.monotonic() >= deadline:
                    raise TimeoutError(f"{self._noun.title()} {self.id} is still {self.status}.")
                show(f"{self.json.get('kind', self._noun)} {self.status}", self.progress)
                # A service that is stopping, or a proxy that drops `Prefer`, answers at once.
                if time.monotonic() - asked_at < _LEAST_SECONDS_A_LOOK:
                    await self._connection.link.sleep(min(hold, _BAR_SECONDS))

    async def _download(self, file: File | None, *steps: str, units: Units = ()) -> bytes:
        named = [units] if isinstance(units, str | int | float) else list(units)
        answer = await self._connection.request("GET", self._route(*steps), query={"unit": named})
        if file is not None:
            Path(file).write_bytes(answer.content)
        return answer.content

    def _origin_of(self, table: str, library: Library | None) -> Origin:
        return self._origin.without_index(library)

    def _route(self, *steps: str) -> str:
        return route(self._collection, self.id, *steps)
