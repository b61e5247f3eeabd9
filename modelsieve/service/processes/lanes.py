"""Who goes next. Each sort of request has a lane of its own, in which long ones give way."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Coroutine
from typing import Any, Literal, TypeVar

LaneName = Literal["datasets", "jobs", "results"]

V = TypeVar("V")

_QUICK_SECONDS = 2
_LOOK_SECONDS = 0.1


class Lane:
    """Every request starts in one of `size` quick places, and moves to a long one if it lasts.

    With no long place free it stays, until another request needs its place. It is then stopped,
    and starts again when a long place is free. Owners take turns for the quick places.
    """

    def __init__(self, size: int) -> None:
        self._quick, self._long = asyncio.Semaphore(size), asyncio.Semaphore(size)
        self._waiting = 0
        self._turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def run(self, owner: str, work: Callable[[], Coroutine[Any, Any, V]]) -> V:
        self._waiting += 1
        try:
            # Only one request of each owner stands in the line.
            async with self._turns[owner]:
                await self._quick.acquire()
        finally:
            self._waiting -= 1
        running = asyncio.create_task(work())
        try:
            try:
                await asyncio.wait([running], timeout=_QUICK_SECONDS)
                while not running.done() and self._long.locked() and not self._waiting:
                    await asyncio.wait([running], timeout=_LOOK_SECONDS)
            finally:
                self._quick.release()
            if running.done():
                return running.result()
            stopped = self._long.locked() and running.cancel()
            async with self._long:
                return await (work() if stopped else running)
        finally:
            running.cancel()
