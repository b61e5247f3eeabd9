"""Makes good whatever a crash or a lost message left undone. Any number may run at once."""

import logging
import threading
import time

from modelsieve.errors import ModelsieveError
from modelsieve.settings import Settings
from modelsieve.storage.store import Store
from modelsieve.workers.dispatch import Dispatch
from modelsieve.workers.queue import Queue

log = logging.getLogger(__name__)

_PERIOD_SECONDS = 1
_BATCH = 200
# After an outage or a pause, live workers get this long to renew the leases that ran out meanwhile.
_RECOVERY_SECONDS = 3


class Sweeper:
    def __init__(self, store: Store, queue: Queue, settings: Settings, dispatch: Dispatch) -> None:
        self._store, self._queue, self._settings, self._dispatch = store, queue, settings, dispatch
        self._stopped = threading.Event()
        self._trust_leases_from, self._swept_at = 0.0, time.time()

    def start(self) -> None:
        threading.Thread(target=self._loop, name="sweeper", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def sweep(self) -> None:
        now, jobs = time.time(), self._store.jobs
        if now > self._swept_at + _RECOVERY_SECONDS:
            self._trust_leases_from = now + _RECOVERY_SECONDS
        if now >= self._trust_leases_from:
            for job in jobs.listed("leased", _BATCH, below=now):
                self._queue.reclaim(job.id, lambda task: task.lease_until < now)
        if head := self._queue.head():
            self._dispatch.offer(head.id, 1)
        for collection in (jobs, self._store.datasets):
            collection.empty_trash(_BATCH)
            if days := self._settings.retention_days:
                for record in collection.listed("aging", _BATCH, below=now - days * 86400):
                    collection.delete(record.id)
        self._store.records.flush()
        self._swept_at = time.time()

    def _loop(self) -> None:
        while not self._stopped.wait(_PERIOD_SECONDS):
            try:
                self.sweep()
            except ModelsieveError:
                self._trust_leases_from = time.time() + _RECOVERY_SECONDS
            except Exception:
                log.exception("The sweep failed")
