"""Local worker processes, each on its own pipe, so that one's death touches no other.

The pool writes the settings as one line and then a byte for each wake-up, and closes the pipe to
stop a worker. A worker writes a line when it is ready or was woken, has work to offer, or has
ended a job.
"""

import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from io import BufferedReader, RawIOBase
from math import inf
from typing import cast

from modelsieve.errors import ModelsieveError, UnavailableError
from modelsieve.settings import Settings
from modelsieve.storage.store import Store
from modelsieve.threads import ONE_THREAD
from modelsieve.workers.queue import Queue
from modelsieve.workers.runner import worker_name

log = logging.getLogger(__name__)

# A worker that answers no wake-up for this many leases is replaced.
_STALLED_LEASES = 6
# Whoever kills the whole service may reach its workers first. That is no death of theirs.
_SURVIVAL_SECONDS = 0.5


@dataclass
class _Child:
    process: "subprocess.Popen[bytes]"
    ready: bool = False
    unanswered_since: float = inf


class LocalPool:
    """The API's own workers. With `on_demand` they start at the first offer, unloaded."""

    def __init__(self, store: Store, settings: Settings, on_demand: bool = False) -> None:
        self._store, self._settings, self._on_demand = store, settings, on_demand
        self._slots: list[threading.Thread] = []
        self._children: list[_Child] = []
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._on_ended: Callable[[str], None] = lambda job_id: None

    def start(self, on_ended: Callable[[str], None]) -> None:
        self._on_ended = on_ended
        # One first, so that the service is ready sooner and a first start compiles less often.
        self._grow(0 if self._on_demand else 1)

    def stop(self) -> None:
        with self._lock:
            self._stopped.set()
            processes = [child.process for child in self._children]
            for child in self._children:
                if child.ready and child.process.stdin:
                    child.process.stdin.close()
                else:
                    child.process.kill()
        for process in processes:
            with suppress(subprocess.TimeoutExpired):
                process.wait(5)
            process.kill()

    def probe(self) -> None:
        if not (self._on_demand or self.size()):
            raise UnavailableError("No local worker is ready yet.")

    def size(self) -> int:
        overdue = time.monotonic() - self._settings.lease_seconds
        with self._lock:
            return sum(child.ready and child.unanswered_since > overdue for child in self._children)

    def offer(self, job_id: str, tasks: int) -> None:
        self._grow(min(tasks, self._settings.workers))
        now = time.monotonic()
        with self._lock:
            for child in self._children:
                if child.unanswered_since < now - _STALLED_LEASES * self._settings.lease_seconds:
                    child.process.kill()
                elif child.ready and child.process.stdin:
                    child.unanswered_since = min(child.unanswered_since, now)
                    with suppress(OSError, ValueError):
                        child.process.stdin.write(b".")

    def announce(self, job_id: str) -> None:
        self._on_ended(job_id)

    def _grow(self, size: int) -> None:
        with self._lock:
            while len(self._slots) < size:
                self._slots.append(threading.Thread(target=self._keep_slot_filled, daemon=True))
                self._slots[-1].start()

    def _keep_slot_filled(self) -> None:
        while not self._stopped.is_set():
            try:
                child = self._spawn()
            except OSError:
                log.exception("A worker cannot be started")
                self._stopped.wait(1)
                continue
            with child.process as process:
                self._listen(child)
                with self._lock:
                    self._children.remove(child)
            if not self._stopped.is_set():
                log.warning(f"Worker {process.pid} ended with status {process.returncode}")
                self._reclaim_soon(worker_name(process.pid))
            if not child.ready:
                self._stopped.wait(1)

    def _spawn(self) -> _Child:
        command = [sys.executable, "-P", "-m", "modelsieve.workers.local_worker"]
        process = subprocess.Popen(
            [*command, "cold" if self._on_demand else "warm"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            env=os.environ | ONE_THREAD,
        )
        assert process.stdin
        with suppress(OSError):
            process.stdin.write(self._settings.model_dump_json().encode() + b"\n")
        # A stalled worker's full pipe must not stall the API.
        os.set_blocking(process.stdin.fileno(), False)
        with self._lock:
            self._children.append(child := _Child(process))
            if self._stopped.is_set():
                process.kill()
        return child

    def _listen(self, child: _Child) -> None:
        assert child.process.stdout
        for line in BufferedReader(cast(RawIOBase, child.process.stdout)):
            match line.decode().split():
                case ["ready"]:
                    child.ready, child.unanswered_since = True, inf
                    self._grow(0 if self._on_demand else self._settings.workers)
                case ["offer", job_id]:
                    self.offer(job_id, 1)
                case ["ended", job_id]:
                    self._on_ended(job_id)

    def _reclaim_soon(self, worker: str) -> None:
        timer = threading.Timer(_SURVIVAL_SECONDS, self._reclaim, [worker])
        timer.daemon = True
        timer.start()

    def _reclaim(self, worker: str) -> None:
        """Requeue a dead worker's tasks now, without waiting for their leases to run out."""
        queue = Queue(self._store, self, self._settings)
        with suppress(ModelsieveError):
            for job in self._store.jobs.listed("leased", 1000):
                if any(task.worker == worker for task in job.tasks):
                    queue.reclaim(job.id, lambda task: task.worker == worker)
