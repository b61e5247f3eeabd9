"""The API's end: request processes are made as calls need them, and kept while they are of use."""

import asyncio
import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import psutil

from modelsieve import logs
from modelsieve.errors import WorkerLostError
from modelsieve.service.handlers.context import Handler, V
from modelsieve.service.processes.channel import Channel
from modelsieve.service.processes.child import Call, Reply
from modelsieve.settings import Settings
from modelsieve.threads import ONE_THREAD

_IDLE_SECONDS = 30
# One waits for each call under way. The lanes keep their number far lower.
_MOST_THREADS = 1000
# The second is for the allocator inside polars, whose threads no forked child has anyway.
_NO_THREADS = ONE_THREAD | {"_RJEM_MALLOC_CONF": "background_thread:false"}


class _Process:
    def __init__(self, channel: Channel, settings: Settings) -> None:
        self.channel, self._process = channel, psutil.Process(channel.receive())
        self.expiry: asyncio.TimerHandle | None = None
        channel.send(settings)

    def exchange(self, call: Call) -> Reply:
        self.channel.send(call)
        reply: Reply = self.channel.receive()
        return reply

    def kill(self) -> None:
        """Kill the process, with any parser that it started."""
        with suppress(psutil.Error):
            # Finding its children takes a while, in which it must store nothing more.
            self._process.suspend()
            for process in (self._process, *self._process.children(recursive=True)):
                process.kill()
        self.channel.hang_up()


class RequestProcesses:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._forking = settings, threading.Lock()
        self._threads = ThreadPoolExecutor(_MOST_THREADS, "request")
        self._idle: list[_Process] = []
        self._stopped = False
        self._start_fork_server()

    async def run(self, handler: Handler[..., V], *arguments: Any) -> V:
        """Call a handler, again if its process dies. Cancelling this kills the process."""
        call = Call(handler, arguments, logs.request_id.get())
        for _ in range(2):
            with suppress(EOFError, OSError, psutil.Error):
                reply = await self._exchange(call)
                if reply.error:
                    raise reply.error
                value: V = reply.value
                return value
        raise WorkerLostError(
            "The process that served this request died twice, most likely for want of memory."
        )

    def stop(self) -> None:
        self._stopped = True
        self._stop_fork_server()
        for process in self._idle:
            process.kill()

    async def _exchange(self, call: Call) -> Reply:
        loop = asyncio.get_running_loop()
        process = self._take_idle() or await loop.run_in_executor(self._threads, self._fork)
        reusable = False
        try:
            reply = await loop.run_in_executor(self._threads, process.exchange, call)
            reusable = not reply.spent
            return reply
        finally:
            if reusable:
                self._keep(process)
            else:
                process.kill()

    def _take_idle(self) -> _Process | None:
        """Return the process used last, which is the likeliest to have the table in its cache."""
        while self._idle:
            process = self._idle.pop()
            if process.expiry:
                process.expiry.cancel()
            if not process.channel.is_closed():
                return process
        return None

    def _keep(self, process: _Process) -> None:
        def expire() -> None:
            if len(self._idle) > 1:
                self._idle.remove(process)
                process.kill()

        process.expiry = asyncio.get_running_loop().call_later(_IDLE_SECONDS, expire)
        self._idle.append(process)

    def _fork(self) -> _Process:
        with self._forking:
            try:
                return self._ask_fork_server()
            except (EOFError, OSError):
                if self._stopped:
                    raise
                self._stop_fork_server()
                self._start_fork_server()
                return self._ask_fork_server()

    def _ask_fork_server(self) -> _Process:
        ours, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(self._control, [b"."], [theirs.fileno()])
        return _Process(Channel(ours), self._settings)

    def _stop_fork_server(self) -> None:
        self._fork_server.kill()
        self._fork_server.wait()
        self._control.close()

    def _start_fork_server(self) -> None:
        self._control, theirs = socket.socketpair()
        with theirs:
            self._fork_server = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.fork_server"],
                stdin=theirs.fileno(),
                env=os.environ | _NO_THREADS,
            )
