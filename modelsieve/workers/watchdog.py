"""The thread beside a running task: it renews the lease, and stops the task when it must."""

import logging
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

import psutil

from modelsieve.errors import LimitError, StorageError
from modelsieve.settings import Settings
from modelsieve.workers.queue import Queue
from modelsieve.workers.steps import Lease, failed, released

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.2
_GRACE_SECONDS = 3


class Interrupted(BaseException):
    """Raised inside a task that is no longer this worker's. No `except Exception` stops it."""


class Watchdog:
    def __init__(
        self,
        queue: Queue,
        lease: Lease,
        settings: Settings,
        stopping: Callable[[], bool],
        settle_others: Callable[[], None],
    ) -> None:
        self._settle_others = settle_others
        self._queue, self._lease, self._settings, self._stopping = queue, lease, settings, stopping
        self._started = time.monotonic()
        self._process = psutil.Process()
        self._memory_at_start = self._process.memory_info().rss
        self._interrupted_at: float | None = None
        self._over = threading.Event()
        self.latest = lease.task.progress

    def __enter__(self) -> Self:
        threading.Thread(target=self._watch, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def progress(self, done: int, total: int) -> None:
        self.latest = (int(min(done, total)), int(total))
        self.checkpoint()

    def checkpoint(self) -> None:
        if self._interrupted_at is not None:
            raise Interrupted

    def _watch(self) -> None:
        while not self._over.wait(_TICK_SECONDS):
            if self._interrupted_at is None:
                with suppress(StorageError):
                    if not self._may_go_on():
                        self._interrupted_at = time.monotonic()
            elif time.monotonic() > self._interrupted_at + _GRACE_SECONDS:
                self._replace_process("A stopped task did not return")

    def _may_go_on(self) -> bool:
        self._settle_others()
        if self._stopping():
            self._interrupted_at = time.monotonic()
            self._queue.record(released(self._lease))
            return False
        if self._process.memory_info().rss - self._memory_at_start > self._settings.max_job_bytes:
            try:
                self._queue.record(failed(self._lease, out_of_memory(self._settings)))
            finally:
                self._replace_process("A task passed its memory limit")
        limit = self._settings.max_job_seconds
        if self._lease.job.spent_seconds + self.seconds > limit:
            error = LimitError(
                f"The job ran past its limit of {limit:g} s (MODELSIEVE_MAX_JOB_SECONDS). "
                "Make it smaller, or raise the limit."
            )
            self._queue.record(failed(self._lease, error))
            return False
        return self._queue.renew(self._lease, self.latest)

    def _replace_process(self, why: str) -> None:
        """End this process, since native code cannot be interrupted. The pool starts another."""
        log.error(f"{why}; ending this process", extra={"fields": {"job_id": self._lease.job.id}})
        os._exit(1)


def out_of_memory(settings: Settings) -> LimitError:
    return LimitError(
        f"The job ran out of memory; its limit is {settings.max_job_bytes / 2**20:,.0f} MiB "
        "(MODELSIEVE_MAX_JOB_BYTES). Make it smaller, or raise the limit."
    )
