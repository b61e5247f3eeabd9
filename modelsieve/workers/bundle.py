"""Quick jobs of batches, claimed with one write and recorded with another."""

import threading
import time
from collections import deque
from collections.abc import Iterator

from modelsieve.workers.queue import Queue
from modelsieve.workers.steps import Lease, Step, unclaimed


class Bundle:
    """The tasks that a worker has claimed together: a batch's quick jobs, or any one task.

    Only the running task's lease is renewed. So a bundle lasts only `seconds`, and the watchdog
    of a task that lasts settles the rest at its first look.
    """

    def __init__(self, queue: Queue, leases: list[Lease], seconds: float) -> None:
        self._queue, self._waiting = queue, deque(leases)
        self._deadline, self._lock = time.monotonic() + seconds, threading.Lock()
        self._steps: list[Step] = []
        self.started = 0

    def __iter__(self) -> Iterator[Lease]:
        while lease := self._take():
            self.started += 1
            yield lease

    @property
    def is_over(self) -> bool:
        return not self._waiting or time.monotonic() > self._deadline

    def add(self, step: Step) -> None:
        with self._lock:
            self._steps.append(step)

    def settle(self) -> None:
        """Record what is done, and hand back what has not started."""
        with self._lock:
            self._steps += map(unclaimed, self._waiting)
            self._waiting.clear()
            self._queue.record(*self._steps)
            self._steps.clear()

    def _take(self) -> Lease | None:
        with self._lock:
            return self._waiting.popleft() if self._waiting else None
