"""What the routes work with, made once for each API process."""

import asyncio
import logging
import os
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Annotated, get_args

from anyio import to_thread
from fastapi import Depends, Request

from modelsieve.errors import StorageError, StorageFullError, UnavailableError
from modelsieve.service.bodies import Uploads
from modelsieve.service.callbacks import Courier
from modelsieve.service.connections import while_connected
from modelsieve.service.handlers import datasets
from modelsieve.service.handlers.catalogue import Catalogue, describe_kinds
from modelsieve.service.handlers.context import Context, Handler, P, V
from modelsieve.service.processes.lanes import Lane, LaneName
from modelsieve.service.processes.pool import RequestProcesses
from modelsieve.service.waiters import Waiters
from modelsieve.settings import Settings
from modelsieve.storage.owners import owners_by_hash
from modelsieve.workers.dispatch import Workforce
from modelsieve.workers.local_pool import LocalPool
from modelsieve.workers.queue import Queue
from modelsieve.workers.sweeper import Sweeper

log = logging.getLogger(__name__)

# With two, one can wait for the disk while the other computes. More would only share the GIL.
_THREADS_A_TURN = 2


class Backend:
    """The store, the queue and the processes behind the routes.

    `on_demand` suits a server with one caller, in that caller's own process. It loads only what is
    asked for, and its handlers run on threads.
    """

    def __init__(self, settings: Settings, on_demand: bool = False) -> None:
        self.settings, self._on_demand, self._context = settings, on_demand, Context(settings)
        self.store, self.owners = self._context.store, owners_by_hash(settings.api_keys)
        self.workforce = self._workforce()
        self.queue = Queue(self.store, self.workforce, settings)
        self.waiters, self.uploads = Waiters(), Uploads(settings)
        self.warm = asyncio.Event()
        self._lanes = {name: Lane(settings.inline_threads) for name in get_args(LaneName)}
        self.turns: dict[tuple[str, object], asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(_THREADS_A_TURN)
        )
        self._processes: RequestProcesses | None = None
        self._catalogue: Catalogue | None = None
        self.store.records.compact()
        # An outage passes, and /readyz tells of it meanwhile. A refusal stops the start.
        with suppress(UnavailableError, StorageFullError):
            self.store.records.probe()
            self.store.update_listings()
            self.store.owners.follow_keys(settings.api_keys)
            self.workforce.probe()

    async def run(
        self,
        request: Request,
        lane: LaneName,
        handler: Handler[P, V],
        *arguments: P.args,
        **_: P.kwargs,
    ) -> V:
        """Have a request process call the handler, for as long as the client waits."""

        async def work() -> V:
            await self.warm.wait()
            if self._processes is None:
                return await to_thread.run_sync(partial(self._context.run, handler, *arguments))
            call = partial(self._processes.run, handler, *arguments)
            return await self._lanes[lane].run(getattr(request.state, "owner", ""), call)

        return await while_connected(request, work())

    async def catalogue(self, request: Request) -> Catalogue:
        self._catalogue = self._catalogue or await self.run(request, "results", describe_kinds)
        return self._catalogue

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()

        def on_ended(job_id: str) -> None:
            if not loop.is_closed():
                loop.call_soon_threadsafe(self.waiters.wake, job_id)

        self._processes = None if self._on_demand else RequestProcesses(self.settings)
        sweeper = Sweeper(self.store, self.queue, self.settings, self.workforce)
        self.workforce.start(on_ended)
        sweeper.start()
        warming = asyncio.create_task(self._warm_up())
        calling_back = asyncio.create_task(Courier(self.store.callbacks, self.settings).run())
        try:
            yield
        finally:
            warming.cancel()
            calling_back.cancel()
            sweeper.stop()
            self.workforce.stop()
            if self._processes:
                self._processes.stop()

    async def _warm_up(self) -> None:
        if self._processes:
            log.info("Loading the kernels. The first start compiles them, which takes a while.")
            try:
                with suppress(StorageError):
                    await self._processes.run(datasets.warm_up)
            except Exception:
                log.exception("The kernels cannot be loaded")
                os._exit(1)
            log.info("Ready")
        self.warm.set()

    def _workforce(self) -> Workforce:
        if self.settings.redis_url:
            from modelsieve.workers.celery_dispatch import CeleryDispatch

            return CeleryDispatch(self.settings.redis_url)
        return LocalPool(self.store, self.settings, self._on_demand)


async def _backend(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    return backend


BackendOf = Annotated[Backend, Depends(_backend)]
