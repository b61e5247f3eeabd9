"""Makes good whatever a crash or a lost message left undone. Any number may run at once."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from modelsieve.errors import StorageError
from modelsieve.settings import Settings
from modelsieve.storage.collection import Collection
from modelsieve.storage.jobs import Task
from modelsieve.storage.store import Store
from modelsieve.workers.dispatch import Dispatch
from modelsieve.workers.queue import Queue

log = logging.getLogger(__name__)

_PERIOD_SECONDS = 1
_BATCH = 200
# A longer gap between two looks at the leases was an outage or a pause.
_GAP_SECONDS = 3
# After one, live workers get this long to renew the leases that ran out meanwhile.
_RECOVERY_SECONDS = 3


class Sweeper:
    def __init__(self, store: Store, queue: Queue, settings: Settings, dispatch: Dispatch) -> None:
        self._store, self._queue, self._settings, self._dispatch = store, queue, settings, dispatch
        self._stopped = threading.Event()
        self._watching_since = self._looked_at = time.time()

    def start(self) -> None:
        """Start sweeping. Recovery has a thread of its own, and never waits for the blob store."""
        store = self._store
        collections: list[Collection[Any]] = [store.batches, store.jobs, store.datasets]
        recovery = [self.reclaim_leases, self._offer_waiting_work]
        tidying = [
            self._close_batches,
            store.update_listings,
            partial(self._store.owners.follow_keys, self._settings.api_keys),
            *(partial(collection.empty_trash, _BATCH) for collection in collections),
            *(partial(self._expire, collection) for collection in collections),
        ]
        for steps in (recovery, tidying, [store.strays.sweep_if_due]):
            threading.Thread(target=self._repeat, args=[steps], name="sweeper", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def reclaim_leases(self) -> None:
        """Requeue the tasks whose lease has run out.

        A worker died alone if it fell silent while this sweeper was watching. One that was silent
        before may have gone down with the whole service. Its task is left a little longer, for a
        sweeper that knows better or for the worker to come back.
        """
        now = time.time()
        if now > self._looked_at + _GAP_SECONDS:
            self._watching_since = now

        def died_alone(task: Task) -> bool:
            return task.lease_until - self._settings.lease_seconds > self._watching_since

        def is_dead(task: Task) -> bool:
            grace = 0 if died_alone(task) else _RECOVERY_SECONDS
            return now > max(task.lease_until, self._watching_since) + grace

        try:
            for job in self._store.jobs.listed("leased", _BATCH, below=now):
                self._queue.reclaim(job.id, is_dead, died_alone)
        except StorageError:
            self._watching_since = time.time()
        self._looked_at = now

    def _offer_waiting_work(self) -> None:
        if head := self._queue.head():
            self._dispatch.offer(head.id, 1)

    def _close_batches(self) -> None:
        for batch in self._store.batches.listed("waiting", _BATCH):
            if batch.is_abandoned:
                self._store.batches.delete_if_abandoned(batch.id)
            elif batch.cancelled:
                self._queue.cancel_batch(batch.id)
            else:
                self._queue.close_batch(batch.id)

    def _expire(self, collection: Collection[Any]) -> None:
        if days := self._settings.retention_days:
            for record in collection.listed("aging", _BATCH, below=time.time() - days * 86400):
                collection.delete(record.id)

    def _repeat(self, steps: list[Callable[[], None]]) -> None:
        while not self._stopped.wait(_PERIOD_SECONDS):
            for step in steps:
                try:
                    with suppress(StorageError):
                        step()
                except Exception:
                    log.exception("A step of the sweep failed")
