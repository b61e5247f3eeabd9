"""Local worker processes, each on its own pipe, so that one's death touches no other.

The pool writes the settings as one line and then a byte for each wake-up, and closes the pipe to
stop a worker. A worker writes a line when it is ready, has work to offer, or has ended a job.
"""

import logging
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

from modelsieve.errors import ModelsieveError
from modelsieve.settings import Settings
from modelsieve.storage.store import Store
from modelsieve.workers.queue import Queue
from modelsieve.workers.runner import worker_name

log = logging.getLogger(__name__)


class LocalPool:
    """With `on_demand`, processes start at the first offer and load only what their jobs need."""

    def __init__(self, store: Store, settings: Settings, on_demand: bool = False) -> None:
        self._store, self._settings, self._on_demand = store, settings, on_demand
        self._slots: list[threading.Thread] = []
        self._children: dict[subprocess.Popen[bytes], bool] = {}
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._on_ended: Callable[[str], None] = lambda job_id: None

    def start(self, on_ended: Callable[[str], None]) -> None:
        self._on_ended = on_ended
        if not self._on_demand:
            self._grow(self._settings.workers)

    def stop(self) -> None:
        with self._lock:
            self._stopped.set()
            children = list(self._children)
            for child in children:
                if not self._children[child]:
                    child.kill()
                elif child.stdin:
                    child.stdin.close()
        for child in children:
            with suppress(subprocess.TimeoutExpired):
                child.wait(5)
            child.kill()

    def size(self) -> int:
        with self._lock:
            return sum(self._children.values())

    def offer(self, job_id: str, tasks: int) -> None:
        self._grow(min(tasks, self._settings.workers))
        with self._lock:
            for child, ready in self._children.items():
                if ready and child.stdin:
                    with suppress(OSError, ValueError):
                        child.stdin.write(b".")

    def remind(self, job_id: str) -> None:
        self.offer(job_id, 1)

    def announce(self, job_id: str) -> None:
        self._on_ended(job_id)

    def _grow(self, size: int) -> None:
        with self._lock:
            while len(self._slots) < size:
                self._slots.append(threading.Thread(target=self._keep_slot_filled, daemon=True))
                self._slots[-1].start()

    def _keep_slot_filled(self) -> None:
        while child := self._spawn():
            self._listen(child)
            child.wait()
            with self._lock:
                was_ready = self._children.pop(child)
            if not self._stopped.is_set():
                log.warning(f"Worker {child.pid} ended with status {child.returncode}")
                self._reclaim(worker_name(child.pid))
            if not was_ready:
                self._stopped.wait(1)

    def _spawn(self) -> subprocess.Popen[bytes] | None:
        command = [sys.executable, "-P", "-m", "modelsieve.workers.local_worker"]
        with self._lock:
            if self._stopped.is_set():
                return None
            child = subprocess.Popen(
                [*command, "cold" if self._on_demand else "warm"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                bufsize=0,
            )
            self._children[child] = False
            assert child.stdin
            with suppress(OSError):
                child.stdin.write(self._settings.model_dump_json().encode() + b"\n")
            # A stalled worker's full pipe must not stall the API.
            os.set_blocking(child.stdin.fileno(), False)
        return child

    def _listen(self, child: subprocess.Popen[bytes]) -> None:
        assert child.stdout
        for line in child.stdout:
            match line.decode().split():
                case ["ready"]:
                    with self._lock:
                        self._children[child] = True
                case ["offer", job_id]:
                    self.offer(job_id, 1)
                case ["ended", job_id]:
                    self._on_ended(job_id)

    def _reclaim(self, worker: str) -> None:
        """The worker is known to be dead, so its task need not wait for the lease to run out."""
        queue = Queue(self._store, self, self._settings)
        with suppress(ModelsieveError):
            for job in self._store.jobs.listed("leased", 1000):
                if any(task.worker == worker for task in job.tasks):
                    queue.reclaim(job.id, lambda task: task.worker == worker)
