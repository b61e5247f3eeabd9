"""A worker process's loop: claim a task, compute it, record what came of it."""

import logging
import os
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from modelsieve import logs
from modelsieve.errors import ModelsieveError, StorageError, UnavailableError
from modelsieve.settings import Settings
from modelsieve.storage.jobs import UNAPPRAISED_SECONDS
from modelsieve.storage.store import Store
from modelsieve.workers import steps
from modelsieve.workers.bundle import Bundle
from modelsieve.workers.preparation import prepare_stored, refuse_past_limits
from modelsieve.workers.queue import Queue
from modelsieve.workers.steps import Lease, Step
from modelsieve.workers.tasks import LostPartsError, appraise, compute
from modelsieve.workers.watchdog import Interrupted, Watchdog, out_of_memory

log = logging.getLogger(__name__)

_FIRST_BUNDLE = 8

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
        seconds = min(self._settings.part_seconds, self._settings.lease_seconds / 4)
        most = _FIRST_BUNDLE
        with suppress(StorageError):
            while not self._stopping() and (leases := self._queue.claim(self._name, most)):
                self._work_through(bundle := Bundle(self._queue, leases, seconds))
                # What is claimed but not reached in time has to be handed back.
                most = bundle.started + bundle.started // 2 + 1

    def _work_through(self, bundle: Bundle) -> None:
        try:
            for lease in bundle:
                logs.job_id.set(lease.job.id)
                logs.request_id.set(lease.job.request_id)
                watchdog = Watchdog(
                    self._queue, lease, self._settings, self._stopping, bundle.settle
                )
                with suppress(Interrupted), watchdog:
                    bundle.add(self._attempt(lease, watchdog))
                    if bundle.is_over:
                        _patiently(watchdog, bundle.settle, StorageError)
        finally:
            with suppress(StorageError):
                bundle.settle()

    def _attempt(self, lease: Lease, watchdog: Watchdog) -> Step:
        job, blobs, appraisal = lease.job, self._store.blobs, None
        fields = {"task": lease.index, "attempt": len(lease.task.attempts)}
        log.info("Task started", extra={"fields": fields})
        try:
            prepared = _patiently(
                watchdog, lambda: prepare_stored(job, self._store, self._settings)
            )
            if not job.appraised:
                refuse_past_limits(prepared.cost, self._settings)
                appraisal = appraise(prepared, self._settings.part_seconds)
                if prepared.cost.queue or appraisal.seconds > UNAPPRAISED_SECONDS:
                    return steps.rescheduled(lease, appraisal)
            computed = _patiently(
                watchdog, lambda: compute(job, lease.task, prepared, blobs, watchdog.progress)
            )
            output = _patiently(watchdog, lambda: computed.save(self._store, lease.blob_key))
        except SystemExit:
            self._queue.record(steps.released(lease))
            raise
        except LostPartsError as lost:
            return steps.released(lease, lost.indices)
        except Exception as error:
            return steps.failed(lease, as_failure(error, self._settings))
        return steps.finished(lease, watchdog.seconds, watchdog.latest, output, appraisal)


def _patiently(watchdog: Watchdog, step: Callable[[], V], *outages: type[ModelsieveError]) -> V:
    """Call `step` until storage is back, so that an outage loses no finished work."""
    while True:
        with suppress(UnavailableError, *outages):
            return step()
        watchdog.checkpoint()
        time.sleep(0.2)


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
