"""Messages between the API and the workers. Losing or repeating one only costs time."""

from collections.abc import Callable
from typing import Protocol


class Dispatch(Protocol):
    """Sends wake-ups. It never raises: the record is written, and the sweeper makes good."""

    def offer(self, job_id: str, tasks: int) -> None:
        """Wake up to `tasks` idle workers."""

    def announce(self, job_id: str) -> None:
        """Wake whoever waits for this job to end."""


class NoDispatch:
    """A dispatch that sends nothing, for a process whose parent sends the messages."""

    def offer(self, job_id: str, tasks: int) -> None:
        pass

    def announce(self, job_id: str) -> None:
        pass


class Workforce(Dispatch, Protocol):
    """The API's end: a local pool, or Celery."""

    def start(self, on_ended: Callable[[str], None]) -> None: ...

    def stop(self) -> None: ...

    def probe(self) -> None:
        """Raise a `StorageError` unless a job that is accepted now would reach a worker."""

    def size(self) -> int:
        """Return how many worker processes are ready."""
