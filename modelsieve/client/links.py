"""The only things that the two clients do differently: sending, sleeping and computing."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from functools import partial
from typing import IO, Any, Generic, TypeVar

import httpx

V = TypeVar("V")
H = TypeVar("H", httpx.Client, httpx.AsyncClient)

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


class _PerProcess(Generic[H]):
    """An HTTP client for each process.

    A forked child inherits its parent's open sockets, on which it would read others' answers.
    """

    def __init__(self, make: Callable[[], H]) -> None:
        self._make: Callable[[], H] = make
        self._http: H = make()
        self._process = os.getpid()

    @property
    def http(self) -> H:
        if self._process != os.getpid() and not self._http.is_closed:
            self._http, self._process = self._make(), os.getpid()
        return self._http


class AsyncLink(_PerProcess[httpx.AsyncClient]):
    """A link whose coroutines run on asyncio."""

    def __init__(self, **options: Any) -> None:
        super().__init__(partial(httpx.AsyncClient, **options))

    async def send(self, request: httpx.Request) -> httpx.Response:
        return await self.http.send(request)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def compute(self, work: Callable[[], V]) -> V:
        return await asyncio.to_thread(work)

    async def close(self) -> None:
        await self.http.aclose()


class BlockingLink(_PerProcess[httpx.Client]):
    """A link whose coroutines block and never suspend, so `finish` needs no event loop or thread.

    That lets the blocking client work inside a notebook's running loop, and after a fork.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(partial(httpx.Client, **options))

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
    """Return the value of a coroutine that waits only on a `BlockingLink`."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        value: V = end.value
        return value
    raise RuntimeError("A coroutine of the blocking client was suspended.")
