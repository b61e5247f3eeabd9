"""The service inside the caller's process, as an httpx transport: no port, and nothing left behind.

The application runs on a thread with its own event loop. Long jobs go to worker processes, which
start from a module of ours and so never import the caller's script.
"""

import asyncio
import atexit
import os
import shutil
import threading
import weakref
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import httpx

from modelsieve.errors import ModelsieveError


class LocalService(httpx.BaseTransport, httpx.AsyncBaseTransport):
    """Starts at its first request. Stops when closed or forgotten, or when Python exits."""

    def __init__(self) -> None:
        self._starting = threading.Lock()
        self._host: _Host | None = None

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        answer = self._started().ask(request)
        try:
            return answer.result()
        finally:
            answer.cancel()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        host = self._host or await asyncio.to_thread(self._started)
        return await asyncio.wrap_future(host.ask(request))

    def close(self) -> None:
        with self._starting:
            if self._host:
                self._host.close()

    async def aclose(self) -> None:
        await asyncio.to_thread(self.close)

    def _started(self) -> "_Host":
        with self._starting:
            if self._host is None:
                self._host = _Host()
                # The collector may run on the host's own thread, so this must not wait for it.
                weakref.finalize(self, self._host.stop)
            return self._host


class _Host:
    def __init__(self) -> None:
        from modelsieve.service.app import create_app
        from modelsieve.service.backend import Backend
        from modelsieve.settings import load_settings

        settings = load_settings(
            redis_url=None, blob_url=None, api_keys=[], root_path="", log_level="ERROR"
        )
        # A TemporaryDirectory would also be removed by the exit of a forked child.
        self._folder = Path(mkdtemp(prefix="modelsieve-"))
        settings = settings.model_copy(update={"data_dir": self._folder})
        self._backend = Backend(settings, on_demand=True)
        self._application = httpx.ASGITransport(create_app(self._backend))
        _blas_libraries()
        self._loop, self._stopping = asyncio.new_event_loop(), asyncio.Event()
        self._process = os.getpid()
        self._thread = threading.Thread(target=self._run, name="modelsieve", daemon=True)
        self._thread.start()
        atexit.register(self.close)

    def ask(self, request: httpx.Request) -> Future[httpx.Response]:
        if os.getpid() != self._process:
            raise ModelsieveError("This client belongs to another process. Make a new one here.")
        return asyncio.run_coroutine_threadsafe(self._answer(request), self._loop)

    def stop(self) -> None:
        if os.getpid() == self._process:
            with suppress(RuntimeError):  # The loop has closed already.
                self._loop.call_soon_threadsafe(self._stopping.set)

    def close(self) -> None:
        self.stop()
        self._thread.join()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())
        shutil.rmtree(self._folder, ignore_errors=True)
        atexit.unregister(self.close)

    async def _serve(self) -> None:
        async with self._backend.running():
            await self._stopping.wait()
            self._backend.waiters.close()

    async def _answer(self, request: httpx.Request) -> httpx.Response:
        with _ONE_BLAS_THREAD.held():
            response = await self._application.handle_async_request(request)
        content = await response.aread()
        return httpx.Response(response.status_code, headers=response.headers, content=content)


class _BlasLimit:
    """A threaded sum has other last digits, so BLAS has one thread while any request is served."""

    def __init__(self) -> None:
        self._lock, self._holders, self._limit = threading.Lock(), 0, ExitStack()

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._limit.enter_context(_blas_libraries().limit(limits=1))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._limit.close()


@cache
def _blas_libraries() -> Any:
    import scipy.linalg  # noqa: F401 (brings a BLAS of its own)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


_ONE_BLAS_THREAD = _BlasLimit()
