"""A request process's life: one call after another, beside a thread that holds it to its limits."""

import os
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from math import inf
from typing import Any, NoReturn

import psutil

from modelsieve import logs
from modelsieve.errors import LimitError, ModelsieveError
from modelsieve.service.handlers.context import Context, Handler
from modelsieve.service.processes.channel import Channel
from modelsieve.settings import Settings

_TICK_SECONDS = 0.05
# A process that keeps this much beyond its cached tables is replaced after its call.
_BLOAT_BYTES = 2**29


class OverrunError(LimitError):
    """A request process was stopped at a limit."""


@dataclass(frozen=True)
class Call:
    handler: Handler[..., Any]
    arguments: tuple[Any, ...]
    request_id: str | None


@dataclass(frozen=True)
class Reply:
    value: Any = None
    error: Exception | None = None
    spent: bool = False
    """The process is not to be used again."""


def serve(channel: Channel) -> None:
    channel.send(os.getpid())
    settings: Settings = channel.receive()
    logs.configure(settings.log_level)
    guard = _Guard(channel)
    context = Context(settings, guard.limit)
    idle_bytes = _resident_bytes()
    while True:
        reply = _answer(channel.receive(), context, settings.max_request_bytes)
        bloated = _resident_bytes() > idle_bytes + context.cached_bytes + _BLOAT_BYTES
        guard.send(Reply(reply.value, reply.error, reply.spent or bloated))
        del reply


def _answer(call: Call, context: Context, most_bytes: int) -> Reply:
    logs.request_id.set(call.request_id)
    logs.job_id.set(None)
    try:
        with context.limit(most_bytes, inf):
            return Reply(context.run(call.handler, *call.arguments))
    except ModelsieveError as error:
        return Reply(error=error)
    except MemoryError:
        return Reply(error=_out_of_memory(most_bytes), spent=True)
    except BaseException:  # A Rust panic is no Exception.
        return Reply(error=RuntimeError(traceback.format_exc()), spent=True)


class _Guard:
    def __init__(self, channel: Channel) -> None:
        self._channel, self._sending = channel, threading.Lock()
        self._limits: tuple[tuple[int, float, float], ...] = ()
        threading.Thread(target=self._watch, daemon=True).start()

    @contextmanager
    def limit(self, most_bytes: float, seconds: float) -> Iterator[None]:
        outer = self._limits
        self._limits = (*outer, (_resident_bytes(), most_bytes, time.monotonic() + seconds))
        try:
            yield
        finally:
            self._limits = outer

    def send(self, reply: Reply) -> None:
        with self._sending:
            self._channel.send(reply)

    def _watch(self) -> None:
        while not self._channel.is_closed():
            with self._sending:
                for bytes_at_start, most_bytes, deadline in self._limits:
                    if _resident_bytes() > bytes_at_start + most_bytes:
                        self._stop(_out_of_memory(most_bytes))
                    if time.monotonic() > deadline:
                        self._stop(OverrunError("This request ran past its time limit."))
            time.sleep(_TICK_SECONDS)
        os._exit(0)

    def _stop(self, error: OverrunError) -> NoReturn:
        with suppress(OSError):
            self._channel.send(Reply(error=error, spent=True))
        os._exit(1)


def _resident_bytes() -> int:
    return _this_process().memory_info().rss


@cache
def _this_process() -> psutil.Process:
    return psutil.Process()


def _out_of_memory(most_bytes: float) -> OverrunError:
    return OverrunError(
        f"This request ran out of memory; its limit is {most_bytes / 2**20:,.0f} MiB "
        "(MODELSIEVE_MAX_REQUEST_BYTES). Use fewer rows or columns, or raise the limit."
    )
