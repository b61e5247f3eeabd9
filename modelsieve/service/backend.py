"""What the routes work with, made once for each API process."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Annotated, TypeVar

from anyio import CapacityLimiter, to_thread
from fastapi import Depends, Request

from modelsieve.service.bodies import Uploads
from modelsieve.service.waiters import Waiters
from modelsieve.service.warmup import warm_up
from modelsieve.settings import Settings
from modelsieve.storage.store import Store
from modelsieve.workers.dispatch import Workforce
from modelsieve.workers.intake import Intake
from modelsieve.workers.local_pool import LocalPool
from modelsieve.workers.queue import Queue
from modelsieve.workers.sweeper import Sweeper

log = logging.getLogger(__name__)

V = TypeVar("V")


class Backend:
    """`on_demand` suits a server that lives for one job: it loads only what that job needs."""

    def __init__(self, settings: Settings, on_demand: bool = False) -> None:
        self.settings, self._on_demand = settings, on_demand
        self.store = Store(settings)
        self.workforce = _workforce(self.store, settings, on_demand)
        self.queue = Queue(self.store, self.workforce, settings)
        self.intake = Intake(self.store, self.queue, settings)
        self.waiters, self.uploads = Waiters(), Uploads(settings)
        self.warm = asyncio.Event()
        # Separate pools, so that neither kind of work holds up the other, or a status read.
        self._job_threads = CapacityLimiter(settings.inline_threads)
        self._file_threads = CapacityLimiter(settings.inline_threads)

    async def analyse(self, work: Callable[[], V]) -> V:
        await self.warm.wait()
        return await to_thread.run_sync(work, limiter=self._job_threads)

    async def convert(self, work: Callable[[], V]) -> V:
        """For reading uploads, and for writing tables, charts and reports."""
        await self.warm.wait()
        return await to_thread.run_sync(work, limiter=self._file_threads)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()

        def on_ended(job_id: str) -> None:
            if not loop.is_closed():
                loop.call_soon_threadsafe(self.waiters.wake, job_id)

        sweeper = Sweeper(self.store, self.queue, self.settings, self.workforce)
        self.workforce.start(on_ended)
        sweeper.start()
        warming = asyncio.create_task(self._warm_up())
        try:
            yield
        finally:
            warming.cancel()
            sweeper.stop()
            self.workforce.stop()

    async def _warm_up(self) -> None:
        if not self._on_demand:
            log.info("Loading the kernels. The first start compiles them, which takes a while.")
            try:
                await to_thread.run_sync(warm_up, abandon_on_cancel=True)
            except Exception:
                log.exception("The kernels cannot be loaded")
                os._exit(1)
            log.info("Ready")
        self.warm.set()


def _workforce(store: Store, settings: Settings, on_demand: bool) -> Workforce:
    if settings.redis_url:
        from modelsieve.workers.celery_dispatch import CeleryDispatch

        return CeleryDispatch(settings.redis_url)
    return LocalPool(store, settings, on_demand)


async def _backend(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    return backend


BackendOf = Annotated[Backend, Depends(_backend)]
