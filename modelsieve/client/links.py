"""The only things that the two clients do differently: sending, sleeping and computing."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from typing import IO, Any, TypeVar

import httpx

V = TypeVar("V")

# In one piece, httpx would copy what is left of a body after every write.
_PIECE_BYTES = 2**18


class FileBody(httpx.SyncByteStream, httpx.AsyncByteStream):
    """A request's body, which a retry reads again from its start."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.size = file, file.seek(0, 2)

    def __iter__(self) -> Iterator[bytes]:
        self._file.seek(0)
        return iter(lambda: self._file.read(_PIECE_BYTES), b"")

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for piece in self:
            yield piece


class AsyncLink:
    def __init__(self, **options: Any) -> None:
        self.http = httpx.AsyncClient(**options)

    async def send(self, request: httpx.Request) -> httpx.Response:
        return await self.http.send(request)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def compute(self, work: Callable[[], V]) -> V:
        return await asyncio.to_thread(work)

    async def close(self) -> None:
        await self.http.aclose()


class BlockingLink:
    """Its coroutines block and never suspend, so `finish` needs no event loop or thread.

    That lets the blocking client work inside a notebook's running loop, and after a fork.
    """

    def __init__(self, **options: Any) -> None:
        self.http = httpx.Client(**options)

    async def send(self, request: httpx.Request) -> httpx.Response:
        return self.http.send(request)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def compute(self, work: Callable[[], V]) -> V:
        return work()

    async def close(self) -> None:
        self.http.close()


Link = AsyncLink | BlockingLink


def finish(coroutine: Coroutine[Any, Any, V]) -> V:
    """The value of a coroutine that waits only on a `BlockingLink`."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        value: V = end.value
        return value
    raise RuntimeError("A coroutine of the blocking client was suspended.")
