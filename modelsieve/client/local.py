"""The service inside the caller's process, as an httpx transport: no port, and nothing left behind.

The application runs on a thread with its own event loop. Long jobs go to worker processes, which
start from a module of ours and so never import the caller's script.
"""

import asyncio
import atexit
import io
import multiprocessing
import os
import shutil
import subprocess
import sys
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

from modelsieve import _IMPORTING_PROCESS
from modelsieve.errors import ModelsieveError

# A live thread pool needs about a millisecond for the probe.
_POLARS_PROBE_SECONDS = 2
_CLEANER = """
import shutil, signal, sys
for number in (signal.SIGINT, signal.SIGTERM):
    signal.signal(number, signal.SIG_IGN)
sys.stdin.read()
for _ in range(2):  # A worker that is stopping may add a file during the first pass.
    shutil.rmtree(sys.argv[1], ignore_errors=True)
"""


class LocalService(httpx.BaseTransport, httpx.AsyncBaseTransport):
    """The service starts at its first request, and stops when closed, forgotten or at exit."""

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
    """The running application, with its thread, its event loop and its temporary folder."""

    def __init__(self) -> None:
        require_live_polars("Client()")
        from modelsieve.service.app import create_app
        from modelsieve.service.backend import Backend
        from modelsieve.settings import load_settings

        settings = load_settings(
            redis_url=None, blob_url=None, api_keys=[], root_path="", log_level="ERROR"
        )
        self._folder = _TemporaryFolder()
        settings = settings.model_copy(update={"data_dir": self._folder.path})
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
            raise ModelsieveError(
                "This Client() runs its jobs in the parent process, which a forked child cannot "
                "reach. Share it between threads, or give the client a service's address."
            )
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
        self._folder.remove()
        atexit.unregister(self.close)

    async def _serve(self) -> None:
        async with self._backend.running():
            await self._stopping.wait()
            self._backend.waiters.close()

    async def _answer(self, request: httpx.Request) -> httpx.Response:
        with ONE_BLAS_THREAD.held():
            response = await self._application.handle_async_request(request)
        content = await response.aread()
        return httpx.Response(response.status_code, headers=response.headers, content=content)


class _TemporaryFolder:
    """A folder that goes with this process, however that ends.

    A signal runs no exit handler, and a library must not take over its program's signals. So a
    small process waits on a pipe from this one, and removes the folder when the pipe closes.
    """

    def __init__(self) -> None:
        self.path = Path(mkdtemp(prefix="modelsieve-"))
        self._cleaner = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _CLEANER, self.path],
            stdin=subprocess.PIPE,
            start_new_session=True,
        )

    def remove(self) -> None:
        """Remove it now. A forked child may hold the pipe open, so the cleaner is not asked."""
        shutil.rmtree(self.path, ignore_errors=True)
        with self._cleaner:
            self._cleaner.kill()


def require_live_polars(user: str) -> None:
    """Refuse a forked child whose parent had started polars' threads, since jobs would hang.

    polars does not tell whether they run, so it is given a tiny task.
    """
    is_child = os.getpid() != _IMPORTING_PROCESS or multiprocessing.parent_process()
    if not (is_child and (polars := sys.modules.get("polars"))):
        return

    def use_its_threads() -> None:
        polars.DataFrame({"x": [0]}).write_parquet(file := io.BytesIO())
        polars.read_parquet(file.getvalue())

    probe = threading.Thread(target=use_its_threads, daemon=True)
    probe.start()
    probe.join(_POLARS_PROBE_SECONDS)
    if probe.is_alive():
        raise ModelsieveError(
            f"{user} cannot run in this process, which was forked after polars had started its "
            'threads. Use `multiprocessing.get_context("spawn")`, or give a service\'s address.'
        )


class _BlasLimit:
    """Holds BLAS to one thread while any request is served: a threaded sum has other digits."""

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


ONE_BLAS_THREAD = _BlasLimit()
