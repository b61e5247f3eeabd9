"""What a client and its jobs share: the connection, and the datasets that frames become."""

import io
import os
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Protocol, TypeAlias

from modelsieve.client.connection import INTERRUPTIONS, Connection, fresh_key, route
from modelsieve.client.errors import warn
from modelsieve.client.origins import Origin
from modelsieve.errors import InputError
from modelsieve.schemas.datasets import Dataset

_DATASET_ID = re.compile(r"[0-9a-f]{24}|example-[a-z-]+")


class Frame(Protocol):
    """A table of pandas, polars or another library that narwhals knows."""

    @property
    def columns(self) -> Any: ...


Data: TypeAlias = Frame | Dataset | os.PathLike[str] | str | bytes
"""A frame, a file's path or bytes, or a stored dataset or its id."""


@dataclass(frozen=True)
class Source:
    """A dataset that a request is about to name."""

    id: str
    origin: Origin
    n_rows: int = 0
    n_columns: int = 0


class Session:
    def __init__(self, connection: Connection, progress: bool | None) -> None:
        self.connection, self.progress = connection, progress
        self.origins: dict[str, Origin] = {}

    async def upload(self, data: Data, options: Mapping[str, Any]) -> Dataset:
        in_utc = options.get("times") == "utc"
        file, name, origin = await self.connection.link.compute(lambda: _opened(data, in_utc))
        with file:
            query = {"name": name[:200], **options}
            dataset = await self.create(route("datasets"), file=file, query=query)
        if origin:
            self.origins[dataset.id] = origin
        return dataset

    async def create(self, path: str, **request: Any) -> Dataset:
        """Post a request that makes a dataset, which is deleted if an interruption hides its id."""
        key = fresh_key()
        try:
            headers = {"Idempotency-Key": key}
            answer = await self.connection.json("POST", path, headers=headers, **request)
            return Dataset.model_validate(answer)
        except INTERRUPTIONS:
            if made := await self.connection.tidy("GET", route("dataset-keys", key)):
                await self.connection.discard(route("datasets", made.json()["id"]))
            raise

    @asynccontextmanager
    async def stored(self, data: Data, usual: Origin) -> AsyncIterator[Source]:
        """Give the dataset that holds `data`, and delete it afterwards if it was uploaded here.

        A job that was accepted on it still runs. `usual` stands in for the origin of what never
        was a frame.
        """
        if isinstance(data, Dataset):
            yield Source(data.id, self.origins.get(data.id, usual), data.n_rows, len(data.columns))
        elif isinstance(data, str) and is_stored(data):
            yield Source(data, self.origins.get(data, usual))
        else:
            new = await self.upload(data, {})
            origin = self.origins.pop(new.id, usual)
            try:
                # A file needs decisions, but a frame's owner expects it to be taken as it is.
                warn([] if isinstance(data, str | bytes | os.PathLike) else new.notes)
                yield Source(new.id, origin, new.n_rows, len(new.columns))
            finally:
                await self.connection.discard(route("datasets", new.id))

    async def table(self, path: str, origin: Origin) -> Any:
        from modelsieve.client.frames import from_arrow

        content = await self.connection.content(path)
        return await self.connection.link.compute(lambda: from_arrow(content, origin))


def is_stored(data: Data) -> bool:
    if isinstance(data, str):
        return bool(_DATASET_ID.fullmatch(data)) and not Path(data).is_file()
    return isinstance(data, Dataset)


def _opened(data: Data, in_utc: bool) -> tuple[IO[bytes], str, Origin | None]:
    if isinstance(data, bytes):
        return io.BytesIO(data), "table", None
    if isinstance(data, str | os.PathLike):
        path = Path(data).expanduser()
        try:
            # A pipe cannot be read again for a retry.
            file = path.open("rb") if path.is_file() else io.BytesIO(path.read_bytes())
        except OSError as error:
            raise InputError(f"data: {path} cannot be read: {error.strerror}.") from error
        return file, path.name, None
    # Loaded only now, since polars and narwhals take longer to import than all the rest.
    from modelsieve.client.frames import to_arrow

    arrow, origin = to_arrow(data, in_utc=in_utc)
    return arrow, "data frame", origin
