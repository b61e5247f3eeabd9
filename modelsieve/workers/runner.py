"""A worker process's loop: claim a task, compute it, record what came of it."""

import logging
import os
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import polars as pl

from modelsieve import logs
from modelsieve.errors import ModelsieveError, StorageError, UnavailableError
from modelsieve.settings import Settings
from modelsieve.storage.store import Store
from modelsieve.workers.queue import Lease, Queue
from modelsieve.workers.tasks import LostPartsError, compute, prepare
from modelsieve.workers.watchdog import Interrupted, Watchdog, out_of_memory

log = logging.getLogger(__name__)

V = TypeVar("V")


def worker_name(pid: int) -> str:
    return f"{socket.gethostname()}:{pid}"


class Runner:
    def __init__(
        self, store: Store, queue: Queue, settings: Settings, stopping: Callable[[], bool]
    ) -> None:
        self._store, self._queue, self._settings, self._stopping = store, queue, settings, stopping
        self._name = worker_name(os.getpid())

    def drain(self) -> None:
        """Work until nothing waits. Whichever job the wake-up named, the fairest goes first."""
        with suppress(StorageError):
            while not self._stopping() and (lease := self._queue.claim(self._name)):
                logs.job_id.set(lease.job.id)
                logs.request_id.set(lease.job.request_id)
                watchdog = Watchdog(self._queue, lease, self._settings, self._stopping)
                with suppress(Interrupted), watchdog:
                    self._attempt(lease, watchdog)

    def _attempt(self, lease: Lease, watchdog: Watchdog) -> None:
        def patiently(step: Callable[[], V], *outages: type[ModelsieveError]) -> V:
            """Storage that is away comes back: finished work waits for it, and is not lost."""
            while True:
                with suppress(UnavailableError, *outages):
                    return step()
                watchdog.checkpoint()
                time.sleep(0.2)

        job, blobs = lease.job, self._store.blobs
        fields = {"task": lease.index, "attempt": len(lease.task.attempts)}
        log.info("Task started", extra={"fields": fields})
        try:
            prepared = prepare(job, patiently(lambda: self._table(job.dataset)), self._settings)
            computed = patiently(
                lambda: compute(job, lease.task, prepared, blobs, watchdog.progress)
            )
            output = patiently(lambda: computed.save(blobs, lease.blob_key))
        except LostPartsError as lost:
            self._queue.release(lease, lost.indices)
        except Exception as error:
            failure = as_failure(error, self._settings)
            patiently(lambda: self._queue.fail(lease, failure), StorageError)
        except SystemExit:
            self._queue.release(lease)
            raise
        else:
            seconds, progress = watchdog.seconds, watchdog.latest
            patiently(lambda: self._queue.finish(lease, seconds, progress, output), StorageError)

    def _table(self, dataset: str | None) -> pl.DataFrame:
        return self._store.datasets.table(dataset) if dataset else pl.DataFrame()


def as_failure(error: Exception, settings: Settings) -> ModelsieveError:
    if isinstance(error, ModelsieveError):
        return error
    if isinstance(error, MemoryError):
        return out_of_memory(settings)
    log.error("The job raised an unexpected error", exc_info=error)
    return ModelsieveError(
        f"The job failed on a fault in modelsieve ({type(error).__name__}). "
        "The service's log has the details under this job's id."
    )
