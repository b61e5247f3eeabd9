"""Requests that wait for a job to end."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any

# An ending is announced. This slow second look only covers an announcement that was lost.
_SECOND_LOOK_SECONDS = 3


class Waiters:
    def __init__(self) -> None:
        self._events: dict[str, set[asyncio.Event]] = {}
        self._closing = False

    @contextmanager
    def watching(
        self, job_id: str, seconds: float
    ) -> Iterator[Callable[[], Coroutine[Any, Any, bool]]]:
        """Give `wait`, which returns True when the job is worth a look, or False at the end.

        Enter before the first look, so that an ending in between is not missed.
        """
        deadline, event = time.monotonic() + seconds, asyncio.Event()

        async def wait() -> bool:
            left = deadline - time.monotonic()
            if left <= 0 or self._closing:
                return False
            with suppress(TimeoutError):
                async with asyncio.timeout(min(left, _SECOND_LOOK_SECONDS)):
                    await event.wait()
            event.clear()
            return True

        self._events.setdefault(job_id, set()).add(event)
        try:
            yield wait
        finally:
            self._events[job_id].discard(event)
            if not self._events[job_id]:
                del self._events[job_id]

    def wake(self, job_id: str) -> None:
        for event in self._events.get(job_id, ()):
            event.set()

    def close(self) -> None:
        """Answer everyone now, so that a shutdown need not wait for them."""
        self._closing = True
        for job_id in self._events:
            self.wake(job_id)
